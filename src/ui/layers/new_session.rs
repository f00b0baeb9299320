//! The dialog that starts a session.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::dialogs::{draw_field, inner_width};
use super::picker::{Entry, Picker};
use super::setup::{Readiness, agents_here, offer_install};
use super::suggest::{Suggestions, folders};
use super::{Common, Flow, Layer, common, stepped};
use crate::api::{NewSession, Origin, request};
use crate::config::{Agent, expand_home, tilde};
use crate::session::{Control, Mode, Thread};
use crate::ui::app::App;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, name_of};
use crate::ui::look::{
    Hint, bold, cells, fixed_hints, put, put_rows, scrolled_to, span, take_bottom,
};
use crate::ui::text::plain;
use crate::ui::view::Canvas;
use crate::worktree::branches;

const LISTED: usize = 9;
const FIELDS: [(&str, &str); 5] = [
    ("Folder", ""),
    ("Name", "optional"),
    ("Mode", "as configured, or ask"),
    ("Model", "as configured, or the agent's own"),
    ("Base", "the branch that is checked out"),
];
const FOLDER: usize = 0;
const MODE: usize = 2;
const MODEL: usize = 3;
const BASE: usize = 4;

pub struct NewSessionDialog {
    agents: Vec<(Agent, Readiness)>,
    current: usize,
    first: usize,
    fields: [Editor; FIELDS.len()],
    /// The text field that has the keys, or else the list has them.
    field: Option<usize>,
    suggestions: Suggestions,
    worktree: bool,
    complaint: String,
    /// An install has ended, so the agents are to be looked for again.
    is_stale: Rc<Cell<bool>>,
}

impl NewSessionDialog {
    pub fn open(app: &mut App) {
        app.reload_config();
        let folder = app.folder.clone().unwrap_or_else(|| tilde(&app.origin.folder));
        let mut fields = FIELDS.map(|_| Editor::one_line(""));
        fields[FOLDER].set_text(&folder);
        app.open(NewSessionDialog {
            agents: agents_here(app),
            current: 0,
            first: 0,
            fields,
            field: None,
            suggestions: Suggestions::default(),
            worktree: false,
            complaint: String::new(),
            is_stale: Rc::default(),
        });
    }

    fn folder(&self, origin: &Origin) -> PathBuf {
        origin.folder.join(expand_home(self.fields[FOLDER].text().trim()))
    }

    /// Only a worktree can start from another branch.
    fn has_worktree(&self) -> bool {
        self.worktree || !self.fields[BASE].is_empty()
    }

    /// The number of the live session that already works in the chosen folder, if any.
    fn occupant(&self, canvas: &Canvas) -> Option<u32> {
        let folder = self.folder(canvas.origin);
        let other = canvas.panes.values().find(|pane| pane.header.occupies(&folder))?;
        Some(other.header.number)
    }

    /// All the values that the active field is known to take.
    fn values(&self, app: &App) -> Vec<String> {
        let Some((agent, _)) = self.agents.get(self.current) else { return Vec::new() };
        // Only an agent that is running says which modes and models it has.
        let reported = |id: &str| {
            let panes = app.panes.values().filter(|pane| pane.header.agent == agent.name);
            let mut controls = panes.flat_map(|pane| &pane.controls.controls);
            let control = controls.find(|control| control.id == id)?;
            Some(control.picks.iter().map(|pick| pick.value.clone()).collect())
        };
        match self.field {
            Some(MODE) => reported(Control::MODE)
                .unwrap_or_else(|| vec![Mode::ASK.into(), Mode::EDITS.into()]),
            Some(MODEL) => reported(Control::MODEL).unwrap_or_default(),
            _ if agent.remote => Vec::new(),
            Some(FOLDER) => folders(&self.fields[FOLDER].text(), &app.origin.folder),
            Some(BASE) => branches(&self.folder(&app.origin), &app.origin.env),
            _ => Vec::new(),
        }
    }

    fn enter(&mut self, field: Option<usize>, app: &App) {
        self.field = field;
        self.suggestions = Suggestions::new(self.values(app));
    }

    fn edited(&mut self, field: usize, app: &App) {
        if field == FOLDER {
            self.enter(Some(field), app);
        }
        self.suggestions.narrow(self.fields[field].text());
    }

    /// Tab completes what was typed, and with nothing to complete goes to the next field.
    fn tab(&mut self, app: &App) {
        match self.field.zip(self.suggestions.completion()) {
            Some((field, (text, is_whole))) => {
                self.fields[field].set_text(&text);
                if is_whole { self.enter(self.field, app) } else { self.edited(field, app) }
            }
            None => {
                let next = self.field.map_or(0, |field| field + 1);
                self.enter(Some(next).filter(|&next| next < FIELDS.len()), app)
            }
        }
    }

    fn session(&self, app: &App) -> Result<NewSession, String> {
        let (agent, readiness) = self.agents.get(self.current).ok_or("There is no agent")?;
        if let Some(cause) = readiness.cause() {
            return Err(cause.into());
        }
        let given =
            |field: &Editor| Some(field.text().trim().to_owned()).filter(|it| !it.is_empty());
        let [cwd, name, mode, model, base] = self.fields.each_ref().map(given);
        let folder = self.folder(&app.origin);
        if !agent.remote && !folder.is_dir() {
            return Err(format!("There is no folder {}", cwd.unwrap_or_default()));
        }
        if let Some(base) = &base
            && !branches(&folder, &app.origin.env).contains(base)
        {
            return Err(format!("That folder's repository has no local branch {base}"));
        }
        let settings = [(Control::MODE, mode), (Control::MODEL, model)].into_iter();
        Ok(NewSession {
            agent: agent.name.clone(),
            cwd,
            name,
            settings: settings.filter_map(|(id, value)| Some((id.into(), value?))).collect(),
            worktree: self.has_worktree(),
            base,
            ..NewSession::default()
        })
    }

    fn confirm(&mut self, resumes: bool, app: &mut App) -> Flow {
        if let Some((agent, readiness)) = self.agents.get(self.current)
            && let Some((cause, command)) = readiness.cause().zip(agent.install_command())
        {
            let is_stale = Rc::clone(&self.is_stale);
            offer_install(app, agent, cause, command, move |_| is_stale.set(true));
            return Flow::Stay;
        }
        match self.session(app) {
            Ok(session) if resumes => carry_on(app, session),
            Ok(session) => app.start_session(session),
            Err(complaint) => {
                self.complaint = complaint;
                return Flow::Stay;
            }
        }
        Flow::Close
    }
}

fn carry_on(app: &mut App, session: NewSession) {
    let (agent, cwd) = (session.agent.clone(), session.cwd.clone().unwrap_or_default());
    let title = format!("Conversations of {agent}");
    let words = ("carry on", "The agent has no conversation in that folder");
    Picker::open_with(
        app,
        &title,
        words,
        request::Threads { agent, cwd, origin: app.origin.clone() },
        move |app, threads: Vec<Thread>| {
            let entry = |Thread { id, title, updated_at }| {
                let (session, when) = (
                    NewSession { thread: Some(id), ..session.clone() },
                    updated_at.map(|at| app.look.local_time(at)),
                );
                Entry::new(&title, "", &when.unwrap_or_default(), move |app, _| {
                    app.start_session(session.clone())
                })
            };
            threads.into_iter().map(entry).collect()
        },
    );
}

impl Layer for NewSessionDialog {
    fn name(&self) -> &'static str {
        "NEW"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        let is_missing = |(agent, readiness): &(Agent, Readiness)| {
            readiness.cause().and(agent.install_command()).is_some()
        };
        let installs = self.agents.get(self.current).is_some_and(is_missing);
        fixed_hints(&[
            ("enter", if installs { "install" } else { "start" }),
            ("↑↓", if self.field.is_some() { "choose" } else { "agent" }),
            (
                "tab",
                if self.suggestions.completion().is_some() { "complete" } else { "next field" },
            ),
            ("ctrl-t", "worktree"),
            ("ctrl-r", "carry on an earlier conversation"),
        ])
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        let resumes = name_of(&key.event) == "ctrl-r";
        self.complaint.clear();
        match (key.event.code, common(key), self.field) {
            (_, Common::Cancel, _) => return Flow::Close,
            _ if name_of(&key.event) == "ctrl-t" => {
                self.worktree = !self.has_worktree();
                self.fields[BASE].set_text("");
            }
            (_, common, _) if common == Common::Confirm || resumes => {
                return self.confirm(resumes, app);
            }
            (KeyCode::Tab, ..) => self.tab(app),
            (KeyCode::BackTab, _, field) => {
                self.enter(field.unwrap_or(FIELDS.len()).checked_sub(1), app)
            }
            (_, Common::Move(step), Some(field)) => {
                if let Some(value) = self.suggestions.step(step) {
                    self.fields[field].set_text(value);
                }
            }
            (_, Common::Move(step), None) => return self.wheel(step, app),
            (_, _, Some(field)) => {
                self.fields[field].key(key.event);
                self.edited(field, app);
            }
            (KeyCode::Char('j'), ..) => return self.wheel(1, app),
            (KeyCode::Char('k'), ..) => return self.wheel(-1, app),
            (KeyCode::Char(initial), ..) => {
                let mut round = (self.current + 1..self.agents.len()).chain(0..self.current);
                self.current = round
                    .find(|&at| self.agents[at].0.name.starts_with(initial))
                    .unwrap_or(self.current);
            }
            _ => {}
        }
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if self.is_stale.take() {
            let chosen = self.agents.get(self.current).map(|(agent, _)| agent.name.clone());
            self.agents = agents_here(app);
            let is_chosen = |(agent, _): &(Agent, _)| Some(&agent.name) == chosen.as_ref();
            self.current = self.agents.iter().position(is_chosen).unwrap_or_default();
            if let Some((agent, readiness)) = self.agents.get(self.current)
                && readiness.cause().is_some()
            {
                let program = agent.program();
                self.complaint = format!(
                    "`{program}` is still not on PATH. Add its folder, and open watchdeck again."
                );
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, app: &mut App) -> Flow {
        if let Some(field) = self.field {
            self.fields[field].paste(text);
            self.edited(field, app);
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.current = stepped(self.current, rows, self.agents.len());
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let (mark, about, style) = match (self.has_worktree(), self.occupant(canvas)) {
            (true, _) => ("☑", "its own branch and folder".into(), canvas.look.theme.ok),
            (false, None) => {
                ("☐", "ctrl-t gives it its own branch and folder".into(), canvas.look.theme.dim)
            }
            (false, Some(number)) => (
                "☐",
                format!("session {number} works here too: ctrl-t keeps them apart"),
                canvas.look.theme.attention,
            ),
        };
        let (look, width) = (&mut *canvas.look, inner_width(76, screen));
        let complaint = plain(&self.complaint, look.theme.error, width.into());
        let height = self.agents.len().min(LISTED) + 3 + FIELDS.len() + complaint.len();
        let mut area = look.dialog("New session", (width, cells(height)), screen, buffer);
        put_rows(&complaint, take_bottom(&mut area, complaint.len()), buffer);
        let offered = take_bottom(&mut area, 1);
        put(self.suggestions.line(&look.theme, offered.width.into()), offered, buffer);
        let toggle =
            vec![span("Worktree  ", look.theme.dim), span(&format!("{mark} {about}"), style)];
        put(toggle.into(), take_bottom(&mut area, 1), buffer);
        let fields = take_bottom(&mut area, FIELDS.len());
        let gap = take_bottom(&mut area, 1);
        self.first = scrolled_to(self.current, self.first, area.height);
        let below = self.agents.len().saturating_sub(self.first + usize::from(area.height));
        if below > 0 {
            put(span(&format!("  ↓ {below} more"), look.theme.dim).into(), gap, buffer);
        }
        for ((index, (agent, readiness)), row) in
            self.agents.iter().enumerate().skip(self.first).zip(area.rows())
        {
            if index == self.current {
                look.select(row, buffer);
            }
            let theme = &look.theme;
            let (mark, mark_style, name_style, about) = match (readiness, agent.install) {
                (Readiness::Installed, _) => {
                    ("✓", theme.ok, bold(Style::new()), agent.whereabouts())
                }
                (Readiness::LacksAdapter { adapted, .. }, _) => {
                    let about = format!("{adapted} is installed, but not its adapter");
                    ("▲", theme.attention, bold(Style::new()), about)
                }
                (_, Some(step)) => ("○", theme.faint, theme.dim, step.to_owned()),
                (_, None) => {
                    ("✗", theme.error, theme.dim, format!("{} was not found", agent.program()))
                }
            };
            let line = [
                span(&format!(" {mark} "), mark_style),
                span(&format!("{:11} ", agent.name), name_style),
                span(&about, theme.dim),
            ];
            put(Line::from(line.to_vec()), row.inner(Margin::new(1, 0)), buffer);
        }
        for (index, ((label, placeholder), row)) in
            FIELDS.into_iter().zip(fields.rows()).enumerate()
        {
            put(span(label, look.theme.dim).into(), row, buffer);
            let field = Rect { x: row.x + 10, width: row.width.saturating_sub(10), ..row }
                .intersection(row);
            draw_field(
                &mut self.fields[index],
                self.field == Some(index),
                placeholder,
                field,
                buffer,
                look,
            );
        }
    }
}
