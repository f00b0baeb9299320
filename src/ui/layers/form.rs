//! An agent's question as a small form. Enter moves on; only `y` or Alt-y sends.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;
use serde_json::{Map, Value};

use super::dialogs::{draw_field, inner_width};
use super::{Common, Flow, Layer, common, stepped};
use crate::session::{Answer, ApprovalId, Field, FieldKind, Form, Level, Pick};
use crate::ui::app::App;
use crate::ui::card::marked;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, bold, cells, fixed_hints, scrolled_to, span};
use crate::ui::text::{self, Row, plain, wrap};
use crate::ui::view::Canvas;
use crate::ui::view::edges::mention;

/// Somewhere that the cursor can be.
#[derive(Clone, Copy, PartialEq)]
enum Spot {
    Pick { field: usize, pick: usize },
    Text { field: usize },
    Send,
}

struct Filled {
    field: Field,
    picks: Vec<Pick>,
    chosen: Vec<usize>,
    editor: Option<Editor>,
}

impl Filled {
    fn new(field: Field) -> Filled {
        let picks = match &field.kind {
            FieldKind::YesOrNo => vec![Pick::new("true", "Yes", ""), Pick::new("false", "No", "")],
            kind => kind.picks().to_vec(),
        };
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let defaults: Vec<String> = match &field.default {
            Some(Value::Array(values)) => values.iter().map(word).collect(),
            default => default.iter().map(word).collect(),
        };
        let chosen = (0..picks.len()).filter(|&at| defaults.contains(&picks[at].value)).collect();
        let mut editor = match field.kind {
            FieldKind::Text { .. } | FieldKind::Number { .. } => {
                Some(Editor::one_line(&defaults.concat()))
            }
            FieldKind::One { other: true, .. } => Some(Editor::one_line("")),
            _ => None,
        };
        if let (Some(editor), FieldKind::Text { secret: true }) = (&mut editor, &field.kind) {
            editor.mask();
        }
        Filled { field, picks, chosen, editor }
    }

    fn is_many(&self) -> bool {
        matches!(self.field.kind, FieldKind::Many { .. })
    }

    fn value(&self) -> Result<Option<Value>, String> {
        let typed = self.editor.as_ref().map(Editor::text).filter(|text| !text.is_empty());
        let mut chosen = self.chosen.iter().map(|&at| self.picks[at].value.clone());
        let value = match self.is_many() && !self.chosen.is_empty() {
            true => Some(Ok(chosen.collect())),
            false => typed.or(chosen.next()).map(|text| self.field.read(&text)),
        };
        let value = value.or(self.field.required.then(|| Err("this needs an answer".into())));
        value.transpose().map_err(|cause| format!("{}: {cause}", self.field.label))
    }
}

pub struct FormDialog {
    id: ApprovalId,
    message: String,
    fields: Vec<Filled>,
    spots: Vec<Spot>,
    current: usize,
    first: usize,
}

impl FormDialog {
    pub fn new(id: ApprovalId, form: Form) -> FormDialog {
        let fields: Vec<Filled> = form.fields.into_iter().map(Filled::new).collect();
        let spots_of = |(field, filled): (usize, &Filled)| {
            let picks = (0..filled.picks.len()).map(move |pick| Spot::Pick { field, pick });
            picks.chain(filled.editor.is_some().then_some(Spot::Text { field }))
        };
        let spots = fields.iter().enumerate().flat_map(spots_of).chain([Spot::Send]).collect();
        FormDialog { id, message: form.message, fields, spots, current: 0, first: 0 }
    }

    fn editor(&mut self) -> Option<&mut Editor> {
        let Spot::Text { field } = self.spots[self.current] else { return None };
        self.fields[field].editor.as_mut()
    }

    fn leave_field(&mut self, field: usize) {
        let is_later = |spot: &Spot| !matches!(*spot, Spot::Pick { field: at, .. } | Spot::Text { field: at } if at <= field);
        self.current = self.spots.iter().position(is_later).unwrap_or(self.current);
    }

    fn send(&self, key: &Key, app: &mut App) -> Flow {
        let values = self.fields.iter().filter_map(|filled| {
            filled.value().map(|value| Some((filled.field.id.clone(), value?))).transpose()
        });
        match values.collect::<Result<Map<_, _>, _>>() {
            Ok(values) if app.answer(self.id, Answer::Form(values.clone()), key) => {
                return Flow::Close;
            }
            Ok(_) => {}
            Err(complaint) => app.say(Level::Warning, complaint),
        }
        Flow::Stay
    }

    fn rows(&self, width: usize, look: &Look) -> Vec<(Row, Option<Spot>)> {
        let theme = &look.theme;
        let loose = |rows: Vec<Row>| rows.into_iter().map(|row| (row, None));
        let mut rows: Vec<_> = loose(plain(&self.message, Style::new(), width)).collect();
        for (field, filled) in self.fields.iter().enumerate() {
            rows.extend((!rows.is_empty()).then(|| (Row::default(), None)));
            let heading = [
                span(&filled.field.label, theme.heading),
                span(&format!("  {}", filled.field.help), Style::new()),
            ];
            rows.extend(loose(wrap(&heading, width)));
            for (pick, offered) in filled.picks.iter().enumerate() {
                let is_chosen = filled.chosen.contains(&pick);
                let mark = [[" ○ ", " ● "], [" ☐ ", " ☑ "]][usize::from(filled.is_many())]
                    [usize::from(is_chosen)];
                let words = [
                    span(&offered.label, Style::new()),
                    span(&format!("  {}", offered.help), theme.dim),
                ];
                let lines = marked(
                    Span::styled(mark, if is_chosen { theme.ok } else { theme.dim }),
                    wrap(&words, width.saturating_sub(5)),
                );
                rows.extend(lines.into_iter().map(|row| (row, Some(Spot::Pick { field, pick }))));
            }
            rows.extend(
                filled.editor.is_some().then(|| (Row::default(), Some(Spot::Text { field }))),
            );
        }
        let send = Row {
            line: vec![
                span(" y ", bold(theme.attention)),
                span("Send these answers", Style::new()),
            ]
            .into(),
            ..Row::default()
        };
        rows.extend([(Row::default(), None), (send, Some(Spot::Send))]);
        rows
    }
}

impl Layer for FormDialog {
    fn name(&self) -> &'static str {
        "QUESTION"
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let mut hints = fixed_hints(&[("↑↓", "move"), ("enter", "choose")]);
        match self.spots[self.current] {
            // The hint would begin with Esc, which closes the form.
            Spot::Text { .. } if !app.look.keymap.sends_alt => {}
            Spot::Text { .. } => hints.push(app.look.hint(Scope::Composer, Action::Accept, "send")),
            _ => hints.push(app.look.hint(Scope::Deck, Action::Accept, "send")),
        }
        hints
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        let spot = self.spots[self.current];
        let scope = if self.editor().is_some() { Scope::Composer } else { Scope::Deck };
        match (common(key), spot) {
            _ if app.look.keymap.action(scope, &key.event) == Some(Action::Accept) => {
                return self.send(key, app);
            }
            (Common::Cancel, _) => return Flow::Close,
            (Common::Move(step), _) => self.current = stepped(self.current, step, self.spots.len()),
            (Common::Confirm, Spot::Text { field }) => self.leave_field(field),
            (Common::Confirm, Spot::Send) => {
                app.say(Level::Info, "Enter never answers. Press y to send.")
            }
            (_, Spot::Text { .. }) => {
                self.editor().into_iter().for_each(|editor| editor.key(key.event))
            }
            (common, Spot::Pick { field, pick })
                if common == Common::Confirm || key.text() == Some(' ') =>
            {
                let filled = &mut self.fields[field];
                if !filled.is_many() {
                    filled.chosen = vec![pick];
                    filled.editor.iter_mut().for_each(|editor| editor.set_text(""));
                    self.leave_field(field);
                } else if filled.chosen.extract_if(.., |chosen| *chosen == pick).count() == 0 {
                    filled.chosen.push(pick);
                }
            }
            _ if key.text().is_some() => app.guard.disarm(key.at),
            _ => {}
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.editor().into_iter().for_each(|editor| editor.paste(text));
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if app.is_open(self.id) {
            return Flow::Stay;
        }
        // What was being typed for this form must not reach another card.
        app.guard.disarm(app.now);
        Flow::Close
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let Some(card) = canvas.cards.get(&self.id) else { return };
        let (look, width, spot) =
            (&mut *canvas.look, inner_width(76, screen), self.spots[self.current]);
        let rows = self.rows(width.into(), look);
        let name = canvas.panes.get(&card.approval.session).map(|pane| mention(&pane.header));
        let area = look.dialog(
            &format!("{} · {}", card.approval.title, name.unwrap_or_default()),
            (width, cells(rows.len())),
            screen,
            buffer,
        );
        let at = rows.iter().rposition(|(_, of)| *of == Some(spot)).unwrap_or_default();
        self.first = scrolled_to(at, if self.current == 0 { 0 } else { self.first }, area.height);
        for ((row, of), line) in rows.iter().skip(self.first).zip(area.rows()) {
            if *of == Some(spot) {
                look.select(line, buffer);
            }
            let indented = line.inner(Margin::new(1, 0));
            match of.and_then(|of| {
                if let Spot::Text { field } = of { Some(&mut self.fields[field]) } else { None }
            }) {
                Some(Filled { editor: Some(editor), picks, .. }) => {
                    draw_field(
                        editor,
                        *of == Some(spot),
                        if picks.is_empty() { "" } else { "Or write your own" },
                        indented,
                        buffer,
                        look,
                    );
                }
                _ => text::paint(row, if of.is_some() { indented } else { line }, buffer),
            }
        }
        if area.width >= 18 && area.height >= 3 {
            canvas.legible.saw(&card.approval);
        }
    }
}
