//! Sessions in worktrees side by side: what each did, what it cost, and whether it passes a check.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Widget};

use super::{ChangesScreen, Flow, Layer, LineDialog, stepped, travel};
use crate::api::{Changes, Shipment, request};
use crate::cost::short_count;
use crate::session::{Checked, Header, Level, SessionId, Size};
use crate::text::{count, duration};
use crate::ui::app::{App, Slot};
use crate::ui::card::line_counts;
use crate::ui::diff::DiffRows;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{
    Hint, Look, bold, on_border, put, put_ends, put_rows, row, scrolled_to, span, take_top,
};
use crate::ui::shipping;
use crate::ui::text::plain;
use crate::ui::view::{Canvas, Status};

const MIN_COLUMN: u16 = 36;

struct Member {
    session: SessionId,
    changes: Slot<Changes>,
    /// The session's turns, and whether it was busy, when its changes were asked for.
    asked_at: Option<(u32, bool)>,
    /// With the width that they are laid out for.
    rows: Option<(u16, DiffRows)>,
}

pub struct CompareScreen {
    members: Vec<Member>,
    current: usize,
    first: usize,
    scroll: usize,
}

impl CompareScreen {
    /// The session's group; or, if it started alone, every worktree of the same project.
    pub fn open(app: &mut App, focused: &Header) {
        let headers = || app.panes.values().map(|pane| &pane.header);
        let group = focused.work.group;
        let mut members: Vec<_> =
            headers().filter(|other| group.is_some() && other.work.group == group).collect();
        if members.len() < 2 {
            members = headers()
                .filter(|other| {
                    other.work.group.is_some() && other.work.project == focused.work.project
                })
                .collect();
        }
        if members.is_empty() {
            let advice = "No session of this project has a worktree. Start a group with `watchdeck -a A -a B --worktree -p PROMPT`.";
            return app.say(Level::Info, advice);
        }
        let current = members.iter().position(|header| header.id == focused.id).unwrap_or(0);
        let member = |header: &&Header| Member {
            session: header.id,
            changes: Slot::default(),
            asked_at: None,
            rows: None,
        };
        let members = members.iter().map(member).collect();
        app.open(CompareScreen { members, current, first: 0, scroll: 0 });
    }

    fn columns(&self, screen: Rect) -> usize {
        self.members.len().min((screen.width / MIN_COLUMN).max(1).into())
    }

    fn ask_for_check(&self, header: &Header, app: &mut App) {
        app.reload_config();
        let last = header.work.check.as_ref().map(|check| check.command.clone());
        let offered = last.or(app.config.project(&header.work.project).check).unwrap_or_default();
        let sessions: Vec<SessionId> = self.members.iter().map(|member| member.session).collect();
        let about = "A shell command, such as cargo test. It runs at the top of each worktree, and its output goes to that session's pane.";
        app.open(LineDialog::new("Check each one", about, &offered, move |app, command| {
            if command.is_empty() {
                return Err("Write the command to run".into());
            }
            for &session in &sessions {
                app.command(request::Check {
                    session,
                    command: command.into(),
                    origin: app.origin.clone(),
                });
            }
            Ok(())
        }));
    }
}

fn check_line(check: Option<&Checked>, look: &mut Look) -> Vec<Span<'static>> {
    let Some(check) = check else {
        let key = look.keymap.key(Scope::Compare, Action::Check);
        return vec![span(&format!("{key} runs one"), look.theme.faint)];
    };
    let (mark, style) = match check.passed {
        None => (look.spinner(), look.theme.working),
        Some(_) if check.outdated => ("○", look.theme.dim),
        Some(true) => ("✓", bold(look.theme.ok)),
        Some(false) => ("✗", bold(look.theme.error)),
    };
    let time = check.passed.map(|_| format!(" · {}", duration(check.millis))).unwrap_or_default();
    vec![
        span(&format!("{mark} {}", check.word()), style),
        span(&format!("{time} · {}", check.command), look.theme.dim),
    ]
}

fn facts(header: &Header, look: &mut Look) -> Vec<Line<'static>> {
    let Header { work, totals, .. } = header;
    let (check, theme) = (check_line(work.check.as_ref(), look), &look.theme);
    let Size { files, added, removed } = work.size;
    let text = |text: &str| vec![span(text, Style::new())];
    let mut branch = text(work.branch.as_deref().unwrap_or_default());
    branch.extend(header.is_merged().then(|| span("  ✓ merged", bold(theme.ok))));
    let mark = totals.token_mark();
    let tokens = format!(
        "{} in · {} out{mark}",
        short_count(totals.tokens.input),
        short_count(totals.tokens.output)
    );
    let facts = [
        (
            "agent",
            text(&format!("{} {}", header.agent, header.model.as_deref().unwrap_or_default())),
        ),
        ("branch", branch),
        (
            "changes",
            [text(&format!("{}  ", count(files, "file"))), line_counts(added, removed, theme)]
                .concat(),
        ),
        (
            "time",
            text(&format!("{} in {}", duration(work.millis), count(header.turns as usize, "turn"))),
        ),
        ("tokens", text(&tokens)),
        ("cost", vec![span(&totals.cost_label(), bold(theme.money))]),
        ("check", check),
    ];
    let line = |(label, value): (&str, Vec<Span<'static>>)| {
        Line::from_iter([span(&format!("{label:9}"), theme.dim)].into_iter().chain(value))
    };
    facts.into_iter().map(line).collect()
}

impl Member {
    fn refresh(&mut self, app: &mut App) {
        let now = app
            .panes
            .get(&self.session)
            .map(|pane| (pane.header.turns, pane.header.state.is_busy()));
        if std::mem::replace(&mut self.asked_at, now) != now {
            (self.changes, self.rows) = (Slot::default(), None);
            app.fill(&self.changes, request::Diff { session: self.session, turn: None });
        }
    }

    /// Returns how far its diff can be scrolled.
    fn draw_diff(
        &mut self,
        scroll: usize,
        area: Rect,
        buffer: &mut Buffer,
        look: &mut Look,
    ) -> usize {
        let state = self.changes.borrow();
        let (message, style) = match &*state {
            None => (format!("{} Reading the worktree…", look.spinner()), look.theme.dim),
            Some(Err(cause)) => (cause.clone(), look.theme.error),
            Some(Ok(Changes { diffs, .. })) if diffs.is_empty() => {
                ("No changes.".into(), look.theme.dim)
            }
            Some(Ok(Changes { diffs, .. })) => {
                self.rows.take_if(|(width, _)| *width != area.width);
                let (_, rows) = self.rows.get_or_insert_with(|| {
                    (area.width, DiffRows::new(diffs, area.width.into(), true))
                });
                let height = usize::from(area.height);
                let most = rows.len().saturating_sub(height);
                let first = scroll.min(most);
                put_rows(
                    &rows.rows(diffs, first..first + height, &look.theme, &mut look.highlighter),
                    area,
                    buffer,
                );
                return most;
            }
        };
        put_rows(&plain(&message, style, area.width.into()), area, buffer);
        0
    }
}

impl Layer for CompareScreen {
    fn name(&self) -> &'static str {
        "COMPARE"
    }

    fn scope(&self) -> Scope {
        Scope::Compare
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let hint = |action, label| app.look.hint(Scope::Compare, action, label);
        let pair = |first, second, label: &str| {
            (format!("{} {}", hint(first, "").0, hint(second, "").0), label.into())
        };
        vec![
            pair(Action::Left, Action::Right, "choose"),
            hint(Action::Open, "review"),
            hint(Action::Check, "check all"),
            hint(Action::Merge, "merge"),
            pair(Action::Down, Action::Up, "scroll"),
        ]
    }

    fn key(&mut self, _: &Key, action: Option<Action>, app: &mut App) -> Flow {
        let chosen =
            self.members.get(self.current).and_then(|member| app.panes.get(&member.session));
        let Some(header) = chosen.map(|pane| pane.header.clone()) else { return Flow::Close };
        match action {
            Some(Action::Back) => {
                app.focus_on(header.id);
                return Flow::Close;
            }
            Some(Action::Left) => self.current = stepped(self.current, -1, self.members.len()),
            Some(Action::Right) => self.current = stepped(self.current, 1, self.members.len()),
            Some(Action::Open | Action::Changes) => ChangesScreen::open(app, header.id),
            Some(Action::Check) => self.ask_for_check(&header, app),
            Some(Action::Merge) => shipping::offer(app, header.id, Shipment::VerifiedMerge),
            _ => return self.wheel(travel(action, 20).unwrap_or_default(), app),
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.scroll = self.scroll.saturating_add_signed(rows);
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, screen: Rect) -> Flow {
        self.members.retain(|member| app.panes.contains_key(&member.session));
        let total = self.members.len();
        if total == 0 {
            return Flow::Close;
        }
        let columns = self.columns(screen);
        self.current = stepped(self.current, 0, total);
        self.first = scrolled_to(self.current, self.first, columns as u16).min(total - columns);
        for member in &mut self.members[self.first..][..columns] {
            member.refresh(app);
        }
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, mut screen: Rect, buffer: &mut Buffer) {
        let total = self.members.len();
        let Some(chosen) = self.members.get(self.current) else { return };
        let columns = self.columns(screen);
        let (theme, topic) = (&canvas.look.theme, &canvas.panes[&chosen.session].header.topic);
        let place = if columns < total {
            format!("{} of {total} ", self.current + 1)
        } else {
            String::new()
        };
        let task = Line::from(vec![span(" › ", bold(theme.accent)), span(topic, Style::new())]);
        put_ends(task, span(&place, theme.dim).into(), take_top(&mut screen, 1), buffer);

        let areas = Layout::horizontal(vec![Constraint::Fill(1); columns]).split(screen);
        let mut most = 0;
        for ((index, member), &area) in
            self.members.iter_mut().enumerate().skip(self.first).zip(areas.iter())
        {
            let (header, look) = (&canvas.panes[&member.session].header, &mut *canvas.look);
            let (kind, border, name) = match index == self.current {
                true => (BorderType::Thick, look.theme.accent, look.theme.accent),
                false => (BorderType::Rounded, look.theme.faint, Style::new()),
            };
            Block::bordered().border_type(kind).border_style(border).render(area, buffer);
            // The task is the same in each column, so a session without a name goes by its agent.
            let who = if header.title() == header.name { &header.name } else { &header.agent };
            let name = span(&format!(" {} {who} ", header.number), bold(name));
            put_ends(
                on_border(name.into()),
                Status::label(header, look).into(),
                row(area.inner(Margin::new(1, 0)), 0),
                buffer,
            );
            let mut inside = area.inner(Margin::new(2, 1));
            for line in facts(header, look).into_iter().chain([Line::default()]) {
                put(line, take_top(&mut inside, 1), buffer);
            }
            most = most.max(member.draw_diff(self.scroll, inside, buffer, look));
        }
        self.scroll = self.scroll.min(most);
    }
}
