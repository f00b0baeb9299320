//! The menu behind `a`: the agent's own options, or a rule of ours. A digit chooses; Enter never does.

use std::path::{Path, PathBuf};

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::dialogs::{draw_field, inner_width};
use super::{Common, Flow, Layer, common, stepped};
use crate::api::request;
use crate::config::{project_of, tilde};
use crate::rules::{Pattern, Rule};
use crate::session::{Answer, Approval, ApprovalId, Level};
use crate::text::reveal;
use crate::ui::app::App;
use crate::ui::card::{Card, marked};
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, cells, fixed_hints, put, scrolled_to, span, take_top};
use crate::ui::text::{self, Row, wrap};
use crate::ui::theme::Theme;
use crate::ui::view::Canvas;

const CARD_ROWS: usize = 9;
const READS: &str = "all that only reads in the folder, except secrets";

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Session,
    Project,
    Everywhere,
}

const REACHES: [Reach; 3] = [Reach::Session, Reach::Project, Reach::Everywhere];

/// The reaches keep their digits, however many options the agent has.
const FIRST_REACH_DIGIT: usize = 7;

pub struct AlwaysMenu {
    id: ApprovalId,
    /// A copy, since the pane behind shows the card at another size and would undo its scrolling.
    card: Card,
    choices: usize,
    /// The repository that the menu names, and that a rule for the project is saved with.
    project: PathBuf,
    /// The rules that would be saved: all together they allow the request.
    patterns: Vec<(Rule, Editor)>,
    editing: Option<usize>,
    current: usize,
    first: usize,
    /// The options that the last frame showed whole.
    in_view: Vec<usize>,
}

impl AlwaysMenu {
    pub fn new(approval: &Approval, folder: &Path) -> AlwaysMenu {
        let suggested = approval.suggestions.iter().filter(|_| approval.once().is_some());
        let field = |rule: &Rule| Editor::one_line(rule.pattern.text().unwrap_or(READS));
        let patterns = suggested.map(|rule| (rule.clone(), field(rule))).collect();
        AlwaysMenu {
            id: approval.id,
            card: Card::new(approval.clone()),
            choices: approval.choices.len(),
            project: project_of(folder),
            patterns,
            editing: None,
            current: 0,
            first: 0,
            in_view: Vec::new(),
        }
    }

    fn count(&self) -> usize {
        self.choices + if self.patterns.is_empty() { 0 } else { REACHES.len() }
    }

    fn digit(&self, index: usize) -> Option<usize> {
        match index.checked_sub(self.choices) {
            Some(reach) => Some(FIRST_REACH_DIGIT + reach),
            None => Some(index + 1).filter(|digit| *digit < FIRST_REACH_DIGIT),
        }
    }

    fn choose(&self, index: usize, key: &Key, app: &mut App) -> Flow {
        if !self.in_view.contains(&index) || !app.may_answer(self.id, key) {
            return Flow::Stay;
        }
        let Some(reach) = index.checked_sub(self.choices).map(|at| REACHES[at]) else {
            app.answer(self.id, Answer::Choose(index), key);
            return Flow::Close;
        };
        let Some(pane) =
            app.cards.get(&self.id).and_then(|card| app.panes.get(&card.approval.session))
        else {
            return Flow::Close;
        };
        let project = (reach == Reach::Project).then(|| self.project.clone());
        let rule = |(suggested, editor): &(Rule, Editor)| {
            let pattern = suggested.pattern.with_text(editor.text().trim().to_owned());
            // A user who shortens an exact rule means its further words too.
            let exact = suggested.exact && pattern == suggested.pattern;
            Rule { pattern, exact, project: project.clone(), ..suggested.clone() }
        };
        let rules: Vec<Rule> =
            self.patterns.iter().filter(|(_, editor)| !editor.is_empty()).map(rule).collect();
        if let Err(complaint) = rules.iter().try_for_each(Rule::validate) {
            app.say(Level::Warning, complaint);
            return Flow::Stay;
        }
        let (id, session) = (self.id, (reach == Reach::Session).then_some(pane.header.id));
        let scope = match reach {
            Reach::Session => "this session",
            Reach::Project => "this project",
            Reach::Everywhere => "everywhere",
        };
        let names: Vec<String> = rules.iter().map(Rule::to_string).collect();
        let saved = format!("Saved for {scope}: {}", names.join(", "));
        app.call(
            request::AddRules { rules, session, config: app.origin.config.clone() },
            move |app, ()| match app.is_open(id) {
                true => app.say(
                    Level::Warning,
                    format!("{saved}. It does not cover this request, which still waits."),
                ),
                false => app.say(Level::Info, saved),
            },
        );
        Flow::Close
    }

    /// Each row with the option that it belongs to, or the pattern whose field it is.
    fn rows(
        &self,
        approval: &Approval,
        theme: &Theme,
        width: usize,
    ) -> Vec<(Row, Option<usize>, Option<usize>)> {
        let heading = |text: &str| {
            wrap(&[span(text, theme.dim)], width).into_iter().map(|row| (row, None, None))
        };
        let option = |index: usize, label: &str| {
            let digit = span(
                &self.digit(index).map_or("    ".into(), |digit| format!(" {digit}  ")),
                bold(theme.attention),
            );
            let rows =
                marked(digit, wrap(&[span(&reveal(label), Style::new())], width.saturating_sub(6)));
            rows.into_iter().map(move |row| (row, Some(index), None))
        };
        let mut rows = Vec::from_iter(heading("The agent's own options"));
        rows.extend(
            approval
                .choices
                .iter()
                .enumerate()
                .flat_map(|(index, choice)| option(index, &choice.label)),
        );
        if self.patterns.is_empty() {
            return rows;
        }
        rows.extend(
            heading("").chain(heading("Or save a watchdeck rule, which holds for every agent")),
        );
        rows.extend((0..self.patterns.len()).map(|index| (Row::default(), None, Some(index))));
        let is_exact = |(rule, editor): &(Rule, Editor)| {
            rule.exact && rule.pattern.text() == Some(editor.text().trim())
        };
        let note = match self.patterns.iter().filter(|it| is_exact(it)).count() {
            0 => "A request with a warning will still ask.",
            exact if exact == self.patterns.len() => "It covers exactly these words.",
            _ => "A request with another warning will still ask.",
        };
        let note =
            marked(span("  ", theme.dim), text::plain(note, theme.dim, width.saturating_sub(2)));
        rows.extend(note.into_iter().map(|row| (row, None, None)));
        let project = tilde(&self.project);
        let labels = ["for this session", &format!("for this project, {project}"), "everywhere"];
        rows.extend(
            labels.iter().zip(self.choices..).flat_map(|(label, index)| option(index, label)),
        );
        rows
    }
}

impl Layer for AlwaysMenu {
    fn name(&self) -> &'static str {
        "ALWAYS"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        match self.editing {
            Some(_) => fixed_hints(&[("enter", "done; nothing is saved yet")]),
            None if self.patterns.is_empty() => {
                fixed_hints(&[("1-9", "choose"), ("↑↓ y", "move and choose")])
            }
            None => fixed_hints(&[
                ("1-9", "choose"),
                ("e", "edit the rule"),
                ("↑↓ y", "move and choose"),
            ]),
        }
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match (self.editing, common(key), key.text()) {
            (Some(_), Common::Cancel, _) => self.editing = None,
            (Some(at), Common::Confirm | Common::Move(_), _) => {
                self.editing = Some(at + 1).filter(|&at| at < self.patterns.len())
            }
            // `reads` has no words to edit. It is either kept or left out.
            (Some(at), ..) if self.patterns[at].0.pattern == Pattern::Reads => {
                let field = &mut self.patterns[at].1;
                field.set_text(if field.is_empty() { READS } else { "" });
            }
            (Some(at), ..) => self.patterns[at].1.key(key.event),
            (None, Common::Cancel, _) => return Flow::Close,
            (None, Common::Move(step), _) => {
                self.current = stepped(self.current, step, self.count())
            }
            (None, Common::Confirm, _) => {
                app.say(Level::Info, "Enter never accepts. Press the option's number, or y.")
            }
            (None, _, Some('y')) => return self.choose(self.current, key, app),
            (None, _, Some(digit @ '1'..='9')) => {
                let wanted = Some(digit as usize - '0' as usize);
                if let Some(index) = (0..self.count()).find(|index| self.digit(*index) == wanted) {
                    return self.choose(index, key, app);
                }
            }
            (None, _, Some('e')) if !self.patterns.is_empty() => self.editing = Some(0),
            (None, _, Some(_)) => match app.look.keymap.action(Scope::Deck, &key.event) {
                Some(Action::CardDown) => self.card.scroll(3),
                Some(Action::CardUp) => self.card.scroll(-3),
                _ => app.guard.disarm(key.at),
            },
            _ => {}
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.editing.into_iter().for_each(|at| self.patterns[at].1.paste(text));
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if app.is_open(self.id) {
            return Flow::Stay;
        }
        // What was being typed for this menu must not reach another card.
        app.guard.disarm(app.now);
        Flow::Close
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let Some(card) = canvas.cards.get(&self.id) else { return };
        let (shown, present) = (&self.card.approval, &card.approval);
        if shown.revision != present.revision || shown.warnings != present.warnings {
            self.card = Card::new(card.approval.clone());
        }
        let width = inner_width(76, screen);
        let rows = self.rows(&card.approval, &canvas.look.theme, width.into());
        let (card, look) = (&mut self.card, &mut *canvas.look);
        let card_rows = card.fit(width, CARD_ROWS, look);
        let mut area =
            look.dialog("Always…", (width, cells(card_rows + rows.len())), screen, buffer);
        let card_rows = card_rows.min(usize::from(area.height).saturating_sub(rows.len()).max(4));
        if card.draw("", &[], take_top(&mut area, card_rows), buffer, look) {
            canvas.legible.saw(&card.approval);
        }
        let is_current = |(_, option, field): &(Row, _, _)| {
            self.editing.map_or(*option == Some(self.current), |at| *field == Some(at))
        };
        self.first = scrolled_to(
            rows.iter().rposition(is_current).unwrap_or_default(),
            self.first,
            area.height,
        );
        let shown = self.first..self.first + usize::from(area.height);
        let is_whole = |option: &usize| {
            rows.iter().enumerate().all(|(at, row)| row.1 != Some(*option) || shown.contains(&at))
        };
        self.in_view = (0..self.count()).filter(is_whole).collect();
        for ((row, option, field), line) in rows.iter().skip(self.first).zip(area.rows()) {
            if *option == Some(self.current) && self.editing.is_none() {
                look.select(line, buffer);
            }
            text::paint(
                row,
                if option.is_some() { line.inner(Margin::new(1, 0)) } else { line },
                buffer,
            );
            if let Some(at) = *field {
                let (Rule { pattern, .. }, editor) = &mut self.patterns[at];
                put(
                    Line::from(span(&format!("  allow {}", pattern.key()), look.theme.ok)),
                    line,
                    buffer,
                );
                let field = Rect { x: line.x + 16, ..line }.intersection(line);
                draw_field(editor, self.editing == Some(at), "left out", field, buffer, look);
            }
        }
    }
}
