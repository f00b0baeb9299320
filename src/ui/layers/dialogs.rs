//! The small dialogs: one line of text, a choice by letter, and a short wait.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{Common, Flow, Layer, common};
use crate::text::reveal;
use crate::ui::app::App;
use crate::ui::card::{command_rows, prefixed};
use crate::ui::editor::Editor;
use crate::ui::input::{Input, Key};
use crate::ui::keymap::Action;
use crate::ui::look::{Hint, Look, bold, cells, fixed_hints, put, put_rows, span, take_top};
use crate::ui::text::{Row, plain, wrap};
use crate::ui::view::Canvas;

pub const WIDTH: u16 = 64;

/// The width inside a dialog that would like to be this wide.
pub fn inner_width(wanted: u16, screen: Rect) -> u16 {
    wanted.min(screen.width.saturating_sub(4))
}

/// A text field with its mark. It has the cursor if it is `active`.
pub fn draw_field(
    editor: &mut Editor,
    active: bool,
    placeholder: &str,
    area: Rect,
    buffer: &mut Buffer,
    look: &mut Look,
) {
    buffer.set_style(area, look.theme.surface);
    put(
        span("›", if active { bold(look.theme.accent) } else { look.theme.faint }).into(),
        area,
        buffer,
    );
    let field = Rect { x: area.x + 2, width: area.width.saturating_sub(2), ..area };
    let cursor = editor.draw(Style::new(), field, buffer);
    if editor.is_empty() {
        put(span(placeholder, look.theme.dim).into(), field, buffer);
    }
    if active {
        look.cursor = cursor;
    }
}

type Submit = Box<dyn Fn(&mut App, &str) -> Result<(), String>>;

pub struct LineDialog {
    title: String,
    about: String,
    editor: Editor,
    /// The text is still the suggestion, which typing replaces.
    is_offered: bool,
    complaint: String,
    submit: Submit,
}

impl LineDialog {
    /// If `submit` fails, the dialog stays and shows why.
    pub fn new(
        title: &str,
        about: &str,
        text: &str,
        submit: impl Fn(&mut App, &str) -> Result<(), String> + 'static,
    ) -> LineDialog {
        let editor = Editor::one_line(text);
        LineDialog {
            title: title.into(),
            about: about.into(),
            editor,
            is_offered: !text.is_empty(),
            complaint: String::new(),
            submit: Box::new(submit),
        }
    }

    /// The text is the user's own, so typing adds to it.
    pub fn for_editing(self) -> LineDialog {
        LineDialog { is_offered: false, ..self }
    }
}

impl Layer for LineDialog {
    fn name(&self) -> &'static str {
        "TEXT"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        fixed_hints(&[("enter", "done"), ("ctrl-u", "clear")])
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match common(key) {
            Common::Cancel => return Flow::Close,
            Common::Confirm => match (self.submit)(app, self.editor.text().trim()) {
                Ok(()) => return Flow::Close,
                Err(complaint) => self.complaint = complaint,
            },
            _ => {
                if std::mem::take(&mut self.is_offered) && key.text().is_some() {
                    self.editor.set_text("");
                }
                self.editor.key(key.event);
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        match std::mem::take(&mut self.is_offered) {
            true => self.editor.set_text(text),
            false => self.editor.paste(text),
        }
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let (look, width) = (&mut *canvas.look, inner_width(WIDTH, screen));
        let about = plain(&self.about, look.theme.dim, width.into());
        let complaint = plain(&self.complaint, look.theme.error, width.into());
        let mut area = look.dialog(
            &self.title,
            (width, cells(about.len() + 1 + complaint.len())),
            screen,
            buffer,
        );
        put_rows(&about, take_top(&mut area, about.len()), buffer);
        let field = take_top(&mut area, 1);
        draw_field(&mut self.editor, true, "", field, buffer, look);
        if self.is_offered {
            let offered = Rect {
                x: field.x + 2,
                width: cells(crate::text::width(&self.editor.text())),
                ..field
            };
            buffer.set_style(offered.intersection(field), look.theme.selection);
        }
        put_rows(&complaint, area, buffer);
    }
}

type Act = Box<dyn FnOnce(&mut App)>;

pub struct Confirm {
    title: String,
    question: String,
    command: Option<&'static str>,
    text: Option<LongText>,
    options: Vec<(char, &'static str, Act)>,
}

/// A text that may need scrolling.
#[derive(Default)]
struct LongText {
    text: String,
    first: usize,
    /// No option counts until the end has been in view.
    is_unread: bool,
}

impl LongText {
    /// Its rows within this height. A last row says how many more there are.
    fn rows(&mut self, width: usize, height: usize, look: &Look) -> Vec<Row> {
        let lines = self.text.lines().map(|line| {
            wrap(
                &[span(&reveal(&line.replace('\t', "    ")), Style::new())],
                width.saturating_sub(2),
            )
        });
        let all = prefixed(lines.flatten().collect(), |_| span("│ ", look.theme.faint));
        let height = if all.len() > height { height.saturating_sub(1).max(1) } else { height };
        self.first = self.first.min(all.len().saturating_sub(height));
        let (above, below) = (self.first, all.len().saturating_sub(self.first + height));
        self.is_unread &= below > 0;
        let mut rows = Vec::from_iter(all.into_iter().skip(above).take(height));
        let duty = if self.is_unread { " Read to the end first." } else { "" };
        let more =
            (above + below > 0).then(|| format!("↑ {above} ↓ {below} more. ↑↓ scroll.{duty}"));
        rows.extend(
            more.into_iter().flat_map(|more| plain(&more, look.theme.attention, width)).take(1),
        );
        rows
    }
}

impl Confirm {
    pub fn new(title: &str, question: &str) -> Confirm {
        Confirm {
            title: title.into(),
            question: question.into(),
            command: None,
            text: None,
            options: Vec::new(),
        }
    }

    /// Shows the command that would run below the question, as a card would.
    pub fn command(self, command: &'static str) -> Confirm {
        Confirm { command: Some(command), ..self }
    }

    /// Shows a text of any length below the question.
    pub fn text(self, text: &str) -> Confirm {
        Confirm { text: Some(LongText { text: text.into(), ..LongText::default() }), ..self }
    }

    /// As [`Confirm::text`], from its end.
    pub fn output(self, text: &str) -> Confirm {
        Confirm {
            text: Some(LongText { text: text.into(), first: usize::MAX, is_unread: false }),
            ..self
        }
    }

    /// As [`Confirm::text`], for a text that must be seen in full before an option counts.
    pub fn must_read(self, text: &str) -> Confirm {
        Confirm { text: Some(LongText { text: text.into(), first: 0, is_unread: true }), ..self }
    }

    pub fn option(
        mut self,
        key: char,
        label: &'static str,
        act: impl FnOnce(&mut App) + 'static,
    ) -> Confirm {
        self.options.push((key, label, Box::new(act)));
        self
    }
}

impl Layer for Confirm {
    fn name(&self) -> &'static str {
        "CONFIRM"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        Vec::new()
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        if let Common::Move(rows) = common(key) {
            return self.wheel(rows, app);
        }
        match self.options.iter().position(|(letter, ..)| key.text() == Some(*letter)) {
            Some(_) if self.text.as_ref().is_some_and(|text| text.is_unread) => return Flow::Stay,
            Some(index) if !key.rushed => self.options.swap_remove(index).2(app),
            // Prose that opened this by chance must not go on to answer it.
            _ if key.text().is_some() => app.guard.disarm(key.at),
            _ if common(key) == Common::Cancel => {}
            _ => return Flow::Stay,
        }
        Flow::Close
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.text.iter_mut().for_each(|text| text.first = text.first.saturating_add_signed(rows));
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let longest =
            self.text.iter().flat_map(|it| it.text.lines()).chain(self.command).map(str::len).max();
        let wanted = cells(longest.unwrap_or_default() + 2).clamp(52, 96);
        let (look, width) = (&mut *canvas.look, inner_width(wanted, screen));
        let mut question = plain(&self.question, Style::new(), width.into());
        if let Some(command) = self.command {
            question.push(Row::default());
            question.extend(command_rows(command, width.into(), look));
        }
        if let Some(text) = &mut self.text {
            let room =
                usize::from(screen.height).saturating_sub(question.len() + self.options.len() + 7);
            question.push(Row::default());
            question.extend(text.rows(width.into(), room.max(2), look));
        }
        let mut area = look.dialog(
            &self.title,
            (width, cells(question.len() + self.options.len() + 2)),
            screen,
            buffer,
        );
        put_rows(&question, take_top(&mut area, question.len() + 1), buffer);
        let options = self
            .options
            .iter()
            .map(|(key, label, _)| (key.to_string(), *label))
            .chain([("esc".into(), "cancel")]);
        for ((key, label), row) in options.zip(area.rows()) {
            put(
                Line::from(vec![
                    span(&format!("{key:>3}  "), bold(look.theme.accent)),
                    span(label, Style::new()),
                ]),
                row,
                buffer,
            );
        }
    }
}

/// Holds what is typed while a new session's pane is on its way.
#[derive(Default)]
pub struct Awaiting(Vec<Input>);

impl Layer for Awaiting {
    fn name(&self) -> &'static str {
        "STARTING"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        Vec::new()
    }

    fn dims_behind(&self) -> bool {
        false
    }

    fn key(&mut self, key: &Key, _: Option<Action>, _: &mut App) -> Flow {
        self.0.push(Input::Key(*key));
        if common(key) == Common::Cancel { Flow::Close } else { Flow::Stay }
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.0.push(Input::Paste(text.into()));
        Flow::Stay
    }

    fn draw(&mut self, _: &mut Canvas, _: Rect, _: &mut Buffer) {}

    fn typed_ahead(&self) -> Option<Vec<Input>> {
        Some(self.0.clone())
    }
}
