//! The window that the deck holds of a transcript, and the user's place in it.
//!
//! It holds only parts near what is on screen. A place is a part and a row within it, so nothing
//! here depends on how long the transcript is.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::items::{can_fold, is_long_text};
use crate::diff::FileDiff;
use crate::session::{Body, Change, Glance, Item, Part, Position, Prose};
use crate::ui::text::Row;

/// How many parts are kept on each side of the view, once twice as many have gathered.
const KEPT_AROUND: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub at: Position,
    pub row: usize,
}

/// The rows in view, each as its place and the rows of its part.
pub type Drawn = Vec<(Place, Rc<[Row]>)>;

#[derive(Default)]
pub struct Scrollback {
    pub(super) parts: BTreeMap<Position, Part>,
    pub(super) rows: HashMap<Position, Rc<[Row]>>,
    pub(super) size: (u16, u16),
    /// The top row, or nothing while the view follows the end.
    pub(super) anchor: Option<Place>,
    /// Rows still to be scrolled by, which takes a layout and perhaps a page from the hub.
    pub(super) unscrolled: isize,
    /// The view must not move, because text is being selected.
    pub(super) held: bool,
    pub(super) drawn: Drawn,
    pub(super) selected: Option<u32>,
    /// Text to mark, and whether the view has yet to move to its row.
    pub(super) sought: Option<(String, bool)>,
    pub(super) wanted: Option<Position>,
    /// What was last asked for, and whether its page has come.
    asked: Option<(Position, bool)>,
    all_unfolded: bool,
    /// Items that differ from `all_unfolded`.
    flipped: HashSet<u32>,
    /// The items of runs that the user has opened.
    opened: HashSet<u32>,
    /// The first item that the user had not seen, and when they last looked.
    pub(super) new_since: Option<(u32, Timestamp)>,
}

impl Scrollback {
    pub fn apply(&mut self, changes: Vec<Change>) {
        for Change { at, part } in changes {
            if let Part::Head(item) = &part {
                let whole = Position::head(at.item)..=Position { part: u32::MAX, ..at };
                let is_gone = |at: &Position, _: &mut Part| !item.has_part(at.part);
                self.parts.extract_if(whole, is_gone).for_each(drop);
                // Prose looks the same whatever its head says, so streaming it lays out no row twice.
                if item.body != Body::Prose(Prose::Message) {
                    self.rows.retain(|cached, _| cached.item != at.item);
                }
                self.rows.remove(&Position::head(at.item.saturating_add(1)));
            }
            self.rows.remove(&at);
            self.parts.insert(at, part);
        }
        self.evict();
    }

    pub fn apply_page(&mut self, changes: Vec<Change>) {
        self.apply(changes);
        self.asked = self.asked.map(|(at, _)| (at, true));
    }

    fn evict(&mut self) {
        if self.parts.len() < 4 * KEPT_AROUND {
            return;
        }
        let centre = self.anchor.map_or(Position::END, |top| top.at);
        // Folded rows can stand for many parts, and all that is in view must stay.
        let top = self.drawn.first().map_or(centre, |(place, _)| centre.min(place.at));
        let bottom = self.drawn.last().map_or(centre, |(place, _)| centre.max(place.at));
        let first = self
            .parts
            .range(..top)
            .nth_back(KEPT_AROUND)
            .map_or(Position::default(), |(at, _)| *at);
        let last = self.parts.range(bottom..).nth(KEPT_AROUND).map_or(Position::END, |(at, _)| *at);
        self.parts.retain(|at, _| (first..=last).contains(at) || *at == Position::head(first.item));
        self.rows.retain(|at, _| self.parts.contains_key(at));
        self.asked.take_if(|(_, has_come)| *has_come);
    }

    pub fn forget_layout(&mut self) {
        self.rows.clear();
    }

    /// Drops the text and keeps the place.
    pub fn forget(&mut self) {
        (self.parts, self.rows, self.drawn, self.asked) = Default::default();
    }

    /// What to ask the hub for. One page is on its way at a time, and none is asked for twice running.
    pub fn take_wanted(&mut self, items: u32) -> Option<Position> {
        let is_cold = self.parts.is_empty() && items > 0;
        let start = || self.anchor.map_or(Position::END, |top| top.at);
        let wanted = self.wanted.take().or(is_cold.then(start))?;
        let is_new = self.asked.is_none_or(|(at, has_come)| has_come && at != wanted);
        is_new.then(|| self.asked.insert((wanted, false)).0)
    }

    pub(super) fn item(&self, id: u32) -> Option<&Item> {
        match self.parts.get(&Position::head(id))? {
            Part::Head(item) => Some(item),
            Part::Text(_) => None,
        }
    }

    pub(super) fn is_unfolded(&self, id: u32) -> bool {
        self.all_unfolded != self.flipped.contains(&id)
    }

    pub(super) fn is_opened(&self, id: u32) -> bool {
        self.opened.contains(&id)
    }

    /// Whether the item is a prompt that is shown as one row unless it is unfolded.
    pub(super) fn is_long_prompt(&self, id: u32) -> bool {
        let is_long = |item: &Item| match self.parts.get(&Position { item: id, part: 1 }) {
            Some(Part::Text(first)) => item.segments > 1 || is_long_text(&first.text, self.size.0),
            _ => item.segments > 1,
        };
        self.item(id).is_some_and(|item| item.body == Body::Prose(Prose::Prompt) && is_long(item))
    }

    fn can_fold(&self, id: u32) -> bool {
        self.item(id).is_some_and(can_fold) || self.is_long_prompt(id)
    }

    /// Draws a line above what has come since the user last looked.
    pub fn mark_new_since(&mut self, seen: Glance, items: u32) {
        let line = (1..items).contains(&seen.items).then_some((seen.items, seen.at));
        if std::mem::replace(&mut self.new_since, line) != line {
            self.rows.clear();
        }
    }

    pub fn is_following(&self) -> bool {
        self.anchor.is_none() || self.held
    }

    pub fn page(&self) -> isize {
        (self.size.1 as isize - 2).max(1)
    }

    pub fn scroll(&mut self, rows: isize) {
        self.unscrolled = self.unscrolled.saturating_add(rows);
    }

    pub fn follow(&mut self) {
        (self.anchor, self.unscrolled) = (None, 0);
        self.clear_marks();
    }

    pub fn clear_marks(&mut self) {
        (self.selected, self.sought) = (None, None);
    }

    /// Goes to a part, and with `text` to the row in it that has it.
    pub fn jump(&mut self, at: Position, text: Option<String>) {
        if text.is_some() && !self.is_unfolded(at.item) {
            self.flip(at.item);
        }
        (self.anchor, self.unscrolled) = (Some(Place { at, row: 0 }), 0);
        self.sought = text.map(|text| (text.to_lowercase(), true));
    }

    pub fn hold(&mut self, held: bool) {
        if held && self.anchor.is_none() {
            (self.held, self.anchor) = (true, self.drawn.first().map(|(place, _)| *place));
        } else if !held && std::mem::take(&mut self.held) {
            self.anchor = None;
        }
    }

    /// The selected item, or else the last on screen that will do.
    fn current(&self, will_do: impl Fn(u32, &Item) -> bool) -> Option<u32> {
        let last = self.drawn.last()?.0.at.item;
        let earlier = self
            .parts
            .range(..=Position::head(last))
            .rev()
            .filter(|(at, _)| at.part == 0)
            .map(|(at, _)| at.item);
        let fits = |id: &u32| self.item(*id).is_some_and(|item| will_do(*id, item));
        self.selected.map_or_else(|| earlier.into_iter().find(fits), |id| Some(id).filter(fits))
    }

    pub fn select(&mut self, step: i32, items: u32) {
        let Some(((first, _), (last, _))) = self.drawn.first().zip(self.drawn.last()) else {
            return;
        };
        let id = self
            .selected
            .map_or(last.at.item, |id| id.saturating_add_signed(step).min(items.saturating_sub(1)));
        let id = match self.run_of(id) {
            Some(run) if self.selected == Some(*run.start()) && run.end() + 1 < items => {
                run.end() + 1
            }
            run => run.map_or(id, |run| *run.start()),
        };
        if self.selected.replace(id).is_some()
            && !(first.at..=last.at).contains(&Position::head(id))
        {
            self.anchor = Some(Place { at: Position::head(id), row: 0 });
        }
    }

    fn flip(&mut self, id: u32) {
        if !self.flipped.remove(&id) {
            self.flipped.insert(id);
        }
        self.rows.retain(|at, _| at.item != id);
    }

    /// What unfolds opens downwards, so that the row that was chosen stays where it is.
    fn fold(&mut self, id: u32) {
        let top = self.drawn.first().map(|(place, _)| *place);
        let run = self.run_of(id);
        let head = Position::head(run.as_ref().map_or(id, |run| *run.start()));
        self.anchor = top.map(|top| top.min(Place { at: head, row: 0 }));
        match run {
            Some(run) => self.opened.extend(run),
            None => self.flip(id),
        }
    }

    pub fn fold_current(&mut self) {
        self.current(|id, _| self.can_fold(id)).into_iter().for_each(|id| self.fold(id));
    }

    pub fn fold_all(&mut self) {
        self.all_unfolded ^= true;
        self.flipped.clear();
        self.opened.clear();
        self.rows.clear();
    }

    pub fn click(&mut self, row: usize) {
        let clicked = self.drawn.get(row).map(|(place, _)| place.at.item);
        if let Some(id) = clicked.filter(|&id| self.can_fold(id)) {
            self.fold(id);
        }
    }

    pub fn current_text_item(&self) -> Option<u32> {
        self.current(|_, item| {
            item.segments > 0
                && (self.selected.is_some() || item.body == Body::Prose(Prose::Message))
        })
    }

    pub fn current_diffs(&self) -> Option<Vec<FileDiff>> {
        let diffs = |item: &Item| match &item.body {
            Body::Tool(tool) if !tool.diffs.is_empty() => Some(tool.diffs.clone()),
            _ => None,
        };
        diffs(self.item(self.current(|_, item| diffs(item).is_some())?)?)
    }

    /// The short prompts among the parts that are held, oldest first.
    pub fn prompts(&self) -> Vec<String> {
        let is_prompt = |item: &Item| item.body == Body::Prose(Prose::Prompt) && item.segments == 1;
        let prompt = |(at, part): (&Position, &Part)| match part {
            Part::Text(segment) if self.item(at.item).is_some_and(is_prompt) => {
                Some(segment.text.clone())
            }
            _ => None,
        };
        self.parts.iter().filter_map(prompt).collect()
    }
}
