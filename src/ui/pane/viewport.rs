//! Lays out and paints the rows of a scrollback that are in view, and no others.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use unicode_segmentation::UnicodeSegmentation;

use super::items::{
    Shape, first_shown, folded_prompt, head_rows, new_since_row, segment_rows, spacer,
};
use super::runs::Run;
use super::scrollback::{Drawn, Place, Scrollback};
use crate::session::{Body, Item, Part, Position, Prose, ToolStatus};
use crate::text::width;
use crate::ui::look::{Look, cells, row};
use crate::ui::text::{self, Row};

/// How many rows stay above a search hit.
const LEAD_IN: isize = 2;
const MAX_LAID_OUT: usize = 256;

/// Why a walk through the rows cannot go on.
#[derive(PartialEq)]
enum Stop {
    End,
    /// The hub is being asked for the next part.
    Missing,
}

struct Walk<'a> {
    scrollback: &'a mut Scrollback,
    look: &'a mut Look,
    items: u32,
    /// The run that was last found, since a walk meets its items one after another.
    run: Option<Run>,
}

impl Walk<'_> {
    fn run_of(&mut self, id: u32) -> Option<Run> {
        if !self.run.as_ref().is_some_and(|run| run.contains(&id)) {
            self.run = Some(self.scrollback.run_of(id)?);
        }
        self.run.clone()
    }

    /// The rows between an item and the one before. Tool calls in a row stand together.
    fn rows_above(&self, id: u32, item: &Item) -> Vec<Row> {
        let (scrollback, width) = (&*self.scrollback, usize::from(self.scrollback.size.0));
        let is_tool = |item: &Item| matches!(item.body, Body::Tool(_));
        let is_prompt = item.body == Body::Prose(Prose::Prompt);
        let before = id.checked_sub(1).map(|before| scrollback.item(before).is_some_and(is_tool));
        let joins = before.map_or(!is_prompt, |follows_tool| follows_tool && is_tool(item));
        let line = scrollback.new_since.filter(|(first_new, _)| *first_new == id);
        let line = line.map(|(_, since)| new_since_row(since, width, self.look));
        let spacer =
            (!joins && (line.is_none() || is_prompt)).then(|| spacer(item, width, self.look));
        line.into_iter().chain(spacer).collect()
    }

    fn missing(&mut self, at: Position) -> Stop {
        self.scrollback.wanted.get_or_insert(at);
        Stop::Missing
    }

    /// The item's segments that show, and the gap among them where output was cut.
    fn shown(&mut self, id: u32, wanted: Position) -> Result<(u32, u32, u32), Stop> {
        let unfolded = self.scrollback.is_unfolded(id);
        let is_in_run = self.run_of(id).is_some();
        let is_cut_short = !unfolded && self.scrollback.is_long_prompt(id);
        let shown = self.scrollback.item(id).map(|item| match item.segments {
            last if is_in_run => (last + 1, last, item.cut),
            _ if is_cut_short => (1, 1, 0),
            last => (first_shown(item, unfolded), last, item.cut),
        });
        shown.ok_or_else(|| self.missing(wanted))
    }

    fn after(&mut self, at: Position) -> Result<Position, Stop> {
        let (first, last, cut) = self.shown(at.item, at)?;
        let part = at.part.saturating_add(1).max(first);
        let part = if (Item::KEPT + 1..=Item::KEPT + cut).contains(&part) {
            Item::KEPT + cut + 1
        } else {
            part
        };
        match at.item + 1 {
            _ if part <= last => Ok(Position { part, ..at }),
            next if next < self.items => Ok(Position::head(next)),
            _ => Err(Stop::End),
        }
    }

    fn before(&mut self, at: Position) -> Result<Position, Stop> {
        let at = match at.part {
            0 => Position { item: at.item.checked_sub(1).ok_or(Stop::End)?, part: u32::MAX },
            _ => at,
        };
        let (first, last, cut) = self.shown(at.item, at)?;
        let part = (at.part - 1).min(last);
        let part =
            if (Item::KEPT + 1..=Item::KEPT + cut).contains(&part) { Item::KEPT } else { part };
        Ok(Position { part: if part < first { 0 } else { part }, ..at })
    }

    fn rows(&mut self, at: Position) -> Result<Rc<[Row]>, Stop> {
        let run = self.run_of(at.item);
        let scrollback = &*self.scrollback;
        // A run's row depends on its other items, so it is never kept.
        if let Some((run, item)) = run.zip(scrollback.item(at.item)) {
            if at != Position::head(*run.start()) {
                return Ok(Rc::default());
            }
            let row = scrollback.run_row(&run, scrollback.size.0.into(), self.look);
            return Ok(self.rows_above(at.item, item).into_iter().chain([row]).collect());
        }
        if let Some(rows) = scrollback.rows.get(&at) {
            return Ok(Rc::clone(rows));
        }
        let Some(item) = scrollback.item(at.item) else { return Err(self.missing(at)) };
        let shape =
            Shape { width: scrollback.size.0.into(), unfolded: scrollback.is_unfolded(at.item) };
        let is_cut_short = !shape.unfolded && scrollback.is_long_prompt(at.item);
        let rows: Rc<[Row]> = match scrollback.parts.get(&at) {
            _ if at.part > 0
                && (at.part < first_shown(item, shape.unfolded) || !item.has_part(at.part)) =>
            {
                Rc::default()
            }
            Some(Part::Text(first)) if is_cut_short => (at.part == 1)
                .then(|| folded_prompt(item, first, shape.width, self.look))
                .into_iter()
                .collect(),
            Some(Part::Text(segment)) => {
                segment_rows(item, at.part, segment, shape, self.look).into()
            }
            Some(Part::Head(_)) => {
                let above = self.rows_above(at.item, item);
                above.into_iter().chain(head_rows(item, shape, self.look)).collect()
            }
            None => return Err(self.missing(at)),
        };
        let spins = at.part == 0
            && matches!(&item.body, Body::Tool(tool) if tool.status == ToolStatus::Running);
        if !spins {
            self.scrollback.rows.insert(at, Rc::clone(&rows));
        }
        Ok(rows)
    }

    /// Moves a place by up to this many rows, and returns how many are left over and why.
    fn travel(&mut self, place: &mut Place, rows: isize) -> Result<(), (isize, Stop)> {
        let mut offset = (place.row as isize).saturating_add(rows);
        while offset < 0 {
            place.row = 0;
            let at = self.before(place.at).map_err(|stop| (offset, stop))?;
            offset += self.rows(at).map_err(|stop| (offset, stop))?.len() as isize;
            place.at = at;
        }
        loop {
            let length =
                self.rows(place.at).map_err(|stop| (offset - place.row as isize, stop))?.len();
            place.row = offset.unsigned_abs().min(length.saturating_sub(1));
            if offset < length as isize {
                return Ok(());
            }
            let at = self.after(place.at).map_err(|stop| (offset - place.row as isize, stop))?;
            (*place, offset) = (Place { at, row: 0 }, offset - length as isize);
        }
    }

    /// The top of the view that shows the transcript's end.
    fn top_of_end(&mut self, height: usize) -> Place {
        let mut place = Place { at: Position::head(self.items), row: 0 };
        self.travel(&mut place, -(height as isize)).ok();
        place
    }

    /// The rows from `top` on, and whether the transcript ends within them.
    fn collect(&mut self, top: Place, height: usize) -> (Drawn, bool) {
        let (mut found, mut place) = (Vec::new(), top);
        while place.at.item < self.items
            && let Ok(rows) = self.rows(place.at)
        {
            for row in place.row..rows.len() {
                if found.len() == height {
                    return (found, false);
                }
                found.push((Place { row, ..place }, Rc::clone(&rows)));
            }
            match self.after(place.at) {
                Ok(at) => place = Place { at, row: 0 },
                Err(stop) => return (found, stop == Stop::End),
            }
        }
        (found, place.at.item >= self.items)
    }

    /// Once the part with a search hit is there, goes to the row that has it.
    fn find_sought(&mut self, top: &mut Place) {
        let Some((text, true)) = self.scrollback.sought.clone() else { return };
        let Ok(rows) = self.rows(top.at) else { return };
        top.row = rows
            .iter()
            .rposition(|row| row.line.to_string().to_lowercase().contains(&text))
            .unwrap_or_default();
        self.scrollback.sought = Some((text, false));
        self.scrollback.unscrolled = -LEAD_IN;
    }

    fn lay_out(&mut self, height: usize) {
        let is_still = self.scrollback.anchor.is_none() && self.scrollback.unscrolled >= 0;
        if !is_still {
            let mut top = self.scrollback.anchor.unwrap_or_else(|| self.top_of_end(height));
            self.find_sought(&mut top);
            // A narrower or folded part has fewer rows than when the place was set.
            top.row =
                self.rows(top.at).map_or(top.row, |rows| top.row.min(rows.len().saturating_sub(1)));
            self.scrollback.unscrolled = match self.travel(&mut top, self.scrollback.unscrolled) {
                Err((left, Stop::Missing)) => left,
                _ => 0,
            };
            let (rows, ends) = self.collect(top, height);
            if !ends || self.scrollback.held {
                (self.scrollback.anchor, self.scrollback.drawn) = (Some(top), rows);
                return;
            }
        }
        let top = self.top_of_end(height);
        self.scrollback.drawn = self.collect(top, height).0;
        (self.scrollback.anchor, self.scrollback.unscrolled) = (None, 0);
    }
}

impl Scrollback {
    /// `selection` is the first and last cell that the mouse has marked, as row and column.
    pub fn draw(
        &mut self,
        items: u32,
        selection: Option<[(u16, u16); 2]>,
        area: Rect,
        buffer: &mut Buffer,
        look: &mut Look,
    ) {
        if self.size.0 != area.width || self.rows.len() > MAX_LAID_OUT {
            self.rows.clear();
        }
        self.size = (area.width, area.height);
        if area.is_empty() {
            return self.drawn.clear();
        }
        Walk { scrollback: self, look, items, run: None }.lay_out(area.height.into());
        for (index, (place, rows)) in self.drawn.iter().enumerate() {
            let (shown, line) = (&rows[place.row], row(area, index));
            text::paint(shown, line, buffer);
            let is_spacer =
                place.at.part == 0 && (shown.line.spans.is_empty() || shown.gutter == area.width);
            if self.selected == Some(place.at.item) && !is_spacer {
                look.select(Rect { x: line.x.saturating_sub(1), width: 1, ..line }, buffer);
            }
            if let Some((sought, _)) = &self.sought {
                let lower = shown.line.to_string().to_lowercase();
                for (start, found) in lower.match_indices(sought.as_str()) {
                    let x = line.x.saturating_add(cells(width(&lower[..start])));
                    let hit = Rect { x, width: cells(width(found)), ..line }.intersection(line);
                    buffer.set_style(hit, look.theme.attention.add_modifier(Modifier::REVERSED));
                }
            }
            if let Some(columns) = selection.and_then(|span| selected_columns(span, cells(index))) {
                let marked = Rect {
                    x: line.x + columns.start,
                    width: columns.end.min(line.width).saturating_sub(columns.start),
                    ..line
                };
                buffer.set_style(marked.intersection(line), look.theme.selection);
            }
        }
    }

    /// The text of the marked cells, without decoration and with soft wraps joined.
    pub fn text_between(&self, span: [(u16, u16); 2]) -> String {
        let mut copied = String::new();
        for (index, (place, rows)) in self.drawn.iter().enumerate() {
            let Some(columns) = selected_columns(span, cells(index)) else { continue };
            let shown = &rows[place.row];
            if cells(index) > span[0].0 && !shown.continues {
                copied.truncate(copied.trim_end_matches(' ').len());
                copied.push('\n');
            }
            let mut column = 0;
            for grapheme in shown.line.to_string().graphemes(true) {
                if column >= shown.gutter && columns.contains(&column) {
                    copied.push_str(grapheme);
                }
                column += cells(width(grapheme));
            }
        }
        copied.trim_end().to_owned()
    }
}

fn selected_columns([from, to]: [(u16, u16); 2], row: u16) -> Option<std::ops::Range<u16>> {
    let columns =
        if row == from.0 { from.1 } else { 0 }..if row == to.0 { to.1 + 1 } else { u16::MAX };
    (from.0..=to.0).contains(&row).then_some(columns)
}
