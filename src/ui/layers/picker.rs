//! A list to choose from, narrowed by typing. Nothing in a picker answers a request.

use std::cell::RefCell;
use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::dialogs::{draw_field, inner_width};
use super::{Common, Flow, Layer, common, stepped};
use crate::api::Request;
use crate::text::{clean, truncate, width};
use crate::ui::app::{App, Slot};
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::Action;
use crate::ui::look::{
    Hint, cells, fixed_hints, put_ends, put_rows, scrolled_to, span, take_bottom, take_top,
};
use crate::ui::pane::fuzzy;
use crate::ui::text::plain;
use crate::ui::view::Canvas;

const WIDTH: u16 = 92;
const MAX_ROWS: usize = 16;
/// The list keeps this many rows before any go to the text below it.
const FEWEST_ROWS: usize = 5;
const MAX_ROWS_BELOW: usize = 4;
const MAX_LABEL: usize = 48;

type Act = Rc<dyn Fn(&mut App, &Key)>;

pub struct Entry {
    label: String,
    detail: String,
    /// Stands at the right end: a key, a time, a state.
    mark: String,
    kind: Kind,
    act: Act,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Plain,
    /// Its mark is a warning.
    Warning,
    /// It adds something, and stands above the others.
    Offer,
}

impl Entry {
    pub fn new(
        label: &str,
        detail: &str,
        mark: &str,
        act: impl Fn(&mut App, &Key) + 'static,
    ) -> Entry {
        let short = |text: &str| clean(&text[..text.floor_char_boundary(400)]).into_owned();
        let (label, detail) = (short(label), short(detail));
        Entry { label, detail, mark: mark.into(), kind: Kind::Plain, act: Rc::new(act) }
    }

    /// What a row of this width cannot show whole, if its labels take `labels` cells.
    fn cut_text(&self, labels: usize, row: usize) -> Option<String> {
        let mark = if self.mark.is_empty() { 0 } else { width(&self.mark) + 1 };
        let room = row.saturating_sub(3 + mark);
        if self.detail.is_empty() {
            return (width(&self.label) > room).then(|| self.label.clone());
        }
        if width(&self.label) > labels.min(room) {
            return Some(format!("{} · {}", self.label.trim_start(), self.detail));
        }
        (labels + 2 + width(&self.detail) > room).then(|| self.detail.clone())
    }

    pub fn warning(self) -> Entry {
        Entry { kind: Kind::Warning, ..self }
    }

    pub fn offer(self) -> Entry {
        Entry { kind: Kind::Offer, ..self }
    }
}

/// The entries of an open picker, for what arrives later.
#[derive(Clone)]
pub struct Entries(Slot<Vec<Entry>>);

impl Entries {
    pub fn append(&self, more: impl IntoIterator<Item = Entry>) {
        if let Some(Ok(entries)) = &mut *self.0.borrow_mut() {
            entries.extend(more);
            entries.sort_by_key(|entry| entry.kind != Kind::Offer);
        }
    }
}

pub struct Picker {
    title: String,
    /// What Enter does, and what to say when there is nothing to choose.
    words: (&'static str, &'static str),
    entries: Slot<Vec<Entry>>,
    filter: Editor,
    pub current: usize,
    first: usize,
}

impl Picker {
    pub fn new(title: &str, words: (&'static str, &'static str), entries: Vec<Entry>) -> Picker {
        let entries = Rc::new(RefCell::new(Some(Ok(entries))));
        Picker {
            title: title.into(),
            words,
            entries,
            filter: Editor::one_line(""),
            current: 0,
            first: 0,
        }
    }

    /// Opens at once, and fills when the hub has replied.
    pub fn open_with<R: Request>(
        app: &mut App,
        title: &str,
        words: (&'static str, &'static str),
        request: R,
        entries: impl FnOnce(&App, R::Reply) -> Vec<Entry> + 'static,
    ) {
        let picker = Picker::new(title, words, Vec::new());
        let slot = Rc::clone(&picker.entries);
        slot.take();
        app.try_call(request, move |app, reply| {
            *slot.borrow_mut() = Some(reply.map(|reply| entries(app, reply)))
        });
        app.open(picker);
    }

    pub fn entries(&self) -> Entries {
        Entries(Rc::clone(&self.entries))
    }

    fn matching(&self, entries: &[Entry]) -> Vec<usize> {
        let texts: Vec<String> =
            entries.iter().map(|entry| format!("{} {}", entry.label, entry.detail)).collect();
        fuzzy(&self.filter.text(), texts.iter().map(String::as_str))
    }
}

impl Layer for Picker {
    fn name(&self) -> &'static str {
        "CHOOSE"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        fixed_hints(&[("↑↓", "move"), ("enter", self.words.0)])
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match common(key) {
            Common::Cancel => return Flow::Close,
            Common::Move(step) => return self.wheel(step, app),
            Common::Confirm => {
                let chosen = self.entries.borrow().as_ref().and_then(|entries| {
                    let entries = entries.as_ref().ok()?;
                    let matching = self.matching(entries);
                    Some(Rc::clone(&entries[*matching.get(self.current).or(matching.last())?].act))
                });
                if let Some(act) = chosen {
                    act(app, key);
                    return Flow::Close;
                }
            }
            Common::Other => {
                self.filter.key(key.event);
                self.current = 0;
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.filter.paste(text);
        self.current = 0;
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.current = self.current.saturating_add_signed(rows);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let (look, slot) = (&mut *canvas.look, Rc::clone(&self.entries));
        let state = slot.borrow();
        let (entries, message, style): (&[Entry], _, _) = match &*state {
            None => (&[], format!("{} Asking…", look.spinner()), look.theme.dim),
            Some(Err(cause)) => (&[], cause.clone(), look.theme.error),
            Some(Ok(entries)) if entries.is_empty() => (&[], self.words.1.into(), look.theme.dim),
            Some(Ok(entries)) => (entries, "Nothing matches".into(), look.theme.dim),
        };
        let widest = |text: fn(&Entry) -> &str| {
            entries.iter().map(|entry| width(text(entry))).max().unwrap_or_default()
        };
        let labels = widest(|entry| &entry.label).min(MAX_LABEL);
        let wanted =
            cells(labels + widest(|entry| &entry.detail) + widest(|entry| &entry.mark) + 7)
                .clamp(56, WIDTH);
        let inside = inner_width(wanted, screen);
        let message = plain(&message, style, inside.into());
        let rows = entries.len().clamp(message.len().min(MAX_ROWS), MAX_ROWS);
        let rest = |entry: &Entry| entry.cut_text(labels, inside.into());
        let longest = entries.iter().filter_map(rest).max_by_key(|text| width(text));
        let dim = look.theme.dim;
        let in_full = |text: String| plain(&text, dim, inside.into());
        // The same rows are kept for every entry, so that the list holds still.
        let below = longest.map_or(0, |text| 1 + in_full(text).len().min(MAX_ROWS_BELOW));
        let mut area = look.dialog(&self.title, (inside, cells(rows + 1 + below)), screen, buffer);
        let below = if area.height > cells(below + rows.min(FEWEST_ROWS)) { below } else { 0 };
        let mut below = take_bottom(&mut area, below);
        take_top(&mut below, 1);
        draw_field(&mut self.filter, true, "Type to narrow", take_top(&mut area, 1), buffer, look);
        let matching = self.matching(entries);
        if matching.is_empty() {
            put_rows(&message, area, buffer);
            return;
        }
        self.current = stepped(self.current, 0, matching.len());
        self.first = scrolled_to(self.current, self.first, area.height);
        let current = rest(&entries[matching[self.current]]);
        put_rows(&current.map(in_full).unwrap_or_default(), below, buffer);
        for ((index, &at), row) in matching.iter().enumerate().skip(self.first).zip(area.rows()) {
            let Entry { label, detail, mark, kind, .. } = &entries[at];
            if index == self.current {
                look.select(row, buffer);
            }
            let label = if detail.is_empty() { label.into() } else { truncate(label, labels) };
            let padded = format!(" {label}{}  ", " ".repeat(labels.saturating_sub(width(&label))));
            let (of_label, of_mark) = match kind {
                Kind::Plain => (Style::new(), look.theme.accent),
                Kind::Warning => (Style::new(), look.theme.attention),
                Kind::Offer => (look.theme.ok, look.theme.ok),
            };
            let line = Line::from(vec![span(&padded, of_label), span(detail, look.theme.dim)]);
            put_ends(line, span(mark, of_mark).into(), row.inner(Margin::new(1, 0)), buffer);
        }
    }
}
