//! The dialog that starts a session.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::dialogs::{draw_field, inner_width};
use super::picker::{Entry, Picker};
use super::{Common, Flow, Layer, common, stepped};
use crate::api::{NewSession, request};
use crate::config::{Agent, expand_home, tilde};
use crate::session::Thread;
use crate::ui::app::App;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, name_of};
use crate::ui::look::{
    Hint, bold, cells, fixed_hints, put, put_rows, scrolled_to, span, take_bottom,
};
use crate::ui::text::plain;
use crate::ui::view::Canvas;

const LISTED: usize = 9;
const FIELDS: [(&str, &str); 2] = [("Folder", ""), ("Name", "the agent's name")];

pub struct NewSessionDialog {
    /// Each agent, and why it cannot start if it cannot.
    agents: Vec<(Agent, Result<(), String>)>,
    current: usize,
    first: usize,
    fields: [Editor; 2],
    /// The text field that has the keys, or else the list has them.
    field: Option<usize>,
    worktree: bool,
    complaint: String,
}

impl NewSessionDialog {
    pub fn open(app: &mut App) {
        app.reload_config();
        let checked = |agent: &Agent| {
            (
                agent.clone(),
                agent.check_installed(&agent.environment(&app.origin.env), &app.origin.folder),
            )
        };
        // The demo's spend is not recorded, so no real agent may run in it.
        let mut agents: Vec<_> = app
            .config
            .agents
            .iter()
            .filter(|agent| agent.configured || !app.demo)
            .map(checked)
            .collect();
        agents.sort_by_key(|(_, installed)| installed.is_err());
        let folder = app.folder.clone().unwrap_or_else(|| tilde(&app.origin.folder));
        let fields = [Editor::one_line(&folder), Editor::one_line("")];
        app.open(NewSessionDialog {
            agents,
            current: 0,
            first: 0,
            fields,
            field: None,
            worktree: false,
            complaint: String::new(),
        });
    }

    /// The live session that already works in the chosen folder, if any.
    fn occupant<'a>(&self, canvas: &'a Canvas) -> Option<&'a str> {
        let folder = canvas.origin.folder.join(expand_home(self.fields[0].text().trim()));
        let other = canvas.panes.values().find(|pane| pane.header.occupies(&folder))?;
        Some(&other.header.name)
    }

    fn session(&self, app: &App) -> Result<NewSession, String> {
        let (agent, installed) = self.agents.get(self.current).ok_or("There is no agent")?;
        installed.clone()?;
        let [folder, name] = self.fields.each_ref().map(|field| field.text().trim().to_owned());
        if !agent.remote && !app.origin.folder.join(expand_home(&folder)).is_dir() {
            return Err(format!("There is no folder {folder}"));
        }
        let name = Some(name).filter(|name| !name.is_empty());
        Ok(NewSession {
            agent: agent.name.clone(),
            cwd: Some(folder),
            name,
            worktree: self.worktree,
            ..NewSession::default()
        })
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
        fixed_hints(&[
            ("enter", "start"),
            ("↑↓", "agent"),
            ("tab", "next field"),
            ("ctrl-t", "worktree"),
            ("ctrl-r", "carry on an earlier conversation"),
        ])
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        let resumes = name_of(&key.event) == "ctrl-r";
        self.complaint.clear();
        match (key.event.code, common(key), self.field) {
            (_, Common::Cancel, _) => return Flow::Close,
            _ if name_of(&key.event) == "ctrl-t" => self.worktree ^= true,
            (_, common, _) if common == Common::Confirm || resumes => match self.session(app) {
                Ok(session) => {
                    if resumes {
                        carry_on(app, session)
                    } else {
                        app.start_session(session)
                    }
                    return Flow::Close;
                }
                Err(complaint) => self.complaint = complaint,
            },
            (KeyCode::Tab, _, field) => {
                self.field =
                    field.map_or(Some(0), |at| Some(at + 1).filter(|&at| at < FIELDS.len()))
            }
            (KeyCode::BackTab, _, field) => {
                self.field = field.unwrap_or(FIELDS.len()).checked_sub(1)
            }
            (_, Common::Move(step), _) => return self.wheel(step, app),
            (_, _, Some(field)) => self.fields[field].key(key.event),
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

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.field.into_iter().for_each(|field| self.fields[field].paste(text));
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.current = stepped(self.current, rows, self.agents.len());
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let (mark, about, style) = match (self.worktree, self.occupant(canvas)) {
            (true, _) => ("☑", "its own branch and folder".into(), canvas.look.theme.ok),
            (false, None) => {
                ("☐", "ctrl-t gives it its own branch and folder".into(), canvas.look.theme.dim)
            }
            (false, Some(name)) => (
                "☐",
                format!("{name} works in this folder too: ctrl-t keeps them apart"),
                canvas.look.theme.attention,
            ),
        };
        let (look, width) = (&mut *canvas.look, inner_width(76, screen));
        let complaint = plain(&self.complaint, look.theme.error, width.into());
        let height = self.agents.len().min(LISTED) + 2 + FIELDS.len() + complaint.len();
        let mut area = look.dialog("New session", (width, cells(height)), screen, buffer);
        put_rows(&complaint, take_bottom(&mut area, complaint.len()), buffer);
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
        for ((index, (agent, installed)), row) in
            self.agents.iter().enumerate().skip(self.first).zip(area.rows())
        {
            if index == self.current {
                look.select(row, buffer);
            }
            let theme = &look.theme;
            let (mark, mark_style, name_style, about) = match (installed, agent.install) {
                (Ok(()), _) => ("✓", theme.ok, bold(Style::new()), agent.whereabouts()),
                (Err(_), Some(step)) => ("○", theme.faint, theme.dim, step.to_owned()),
                (Err(_), None) => {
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
