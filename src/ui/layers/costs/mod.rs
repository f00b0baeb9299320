//! The cost screen: all sessions over a period, one session turn by turn, or an outside one by day.

mod charts;
mod figures;
mod table;

use jiff::{Timestamp, ToSpan};
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use self::figures::Figures;
use self::table::Table;
use super::{Flow, Layer, stepped, travel};
use crate::api::request;
use crate::config::tilde;
use crate::cost::{By, Group, Query, Statement, day_start, short_count};
use crate::session::{Context, Header, Position, Quota, Reading, SessionId};
use crate::text::truncate;
use crate::ui::app::{App, Slot};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, badge, bold, put_ends, put_rows, span, take_bottom, take_top};
use crate::ui::text::{Row, plain};
use crate::ui::view::Canvas;

const PERIODS: [(&str, i64); 3] = [("Today", 1), ("7 days", 7), ("30 days", 30)];
const CHART_ROWS: usize = 10;

#[derive(Default)]
pub struct CostScreen {
    period: usize,
    /// The row that is opened: a session of ours, or one from an agent's logs.
    opened: Option<Group>,
    is_own_only: bool,
    figures: Figures,
    context: Slot<Vec<Option<Context>>>,
    buckets: Vec<Timestamp>,
    quota: Quota,
    sessions: Table,
    turns: Table,
}

impl CostScreen {
    fn forget(&mut self) {
        self.figures = Figures::default();
        self.context = Slot::default();
    }

    fn opened_session(&self) -> Option<SessionId> {
        self.opened.as_ref()?.session
    }

    fn ask_if_stale(&mut self, app: &mut App) {
        // The demo looks at nothing outside its own home.
        let reads_logs = !self.is_own_only && !app.demo && self.opened_session().is_none();
        if !self.figures.is_stale(app, reads_logs) {
            return;
        }
        let days = PERIODS[self.period].1;
        let day = |back| day_start(app.look.clock, back, &app.look.zone);
        self.buckets = match days {
            1 => day(0).series(1.hour()).take_while(|&hour| hour < day(-1)).collect(),
            _ => (0..days).rev().map(day).collect(),
        };
        let thread =
            self.opened.as_ref().and_then(|row| Some(row.outside.as_ref()?.thread.clone()));
        let query = match &self.opened {
            Some(Group { session: Some(session), .. }) => {
                app.fill(&self.context, request::ContextHistory { session: *session });
                Query {
                    by: vec![By::Turn, By::Model, By::SubAgent],
                    session: Some(*session),
                    ..Query::default()
                }
            }
            Some(_) => Query {
                by: vec![By::Day, By::Model, By::SubAgent],
                since: self.buckets.first().copied(),
                buckets: self.buckets.clone(),
                ..Query::default()
            },
            None => Query {
                by: vec![By::Session, By::Model, By::Agent, By::Project],
                since: self.buckets.first().copied(),
                buckets: self.buckets.clone(),
                ..Query::default()
            },
        };
        self.figures.ask(app, query, thread, reads_logs);
    }

    fn table(&mut self) -> &mut Table {
        if self.opened.is_some() { &mut self.turns } else { &mut self.sessions }
    }

    fn heading(&self, total: &Group, width: usize, look: &Look) -> (Line<'static>, Line<'static>) {
        let theme = &look.theme;
        let tab = |(index, (name, _)): (usize, &(&str, i64))| match index == self.period {
            true => badge(name, theme.accent),
            false => span(&format!(" {name} "), theme.dim),
        };
        let mut left = Line::from(" ");
        if self.opened_session().is_none() {
            left.extend(PERIODS.iter().enumerate().map(tab));
            left.extend(self.opened.is_some().then(|| span(" ", theme.dim)));
        }
        let name = |row| truncate(table::label(row).trim_start(), width / 3).into_owned();
        left.extend(self.opened.as_ref().map(|row| badge(&name(row), theme.accent)));
        if total.totals.tokens.total() == 0 {
            return (left, Line::default());
        }
        let mut facts = vec![format!(" · {} tokens", short_count(total.totals.tokens.total()))];
        if let Some(rate) = total.hit_rate().filter(|_| total.saved.0 > 0) {
            facts.push(format!(" · cache hit {:.0}%", rate * 100.0));
            facts.push(format!(", saved ~{}", total.saved));
        }
        // The facts give way, because only the tabs tell which period the figures are for.
        let mut right = Line::from(span(&total.totals.cost_label(), bold(theme.money)));
        for fact in facts {
            let fact = span(&fact, theme.dim);
            if left.width() + right.width() + fact.width() + 2 > width {
                break;
            }
            right.push_span(fact);
        }
        right.push_span(span(" ", theme.dim));
        (left, right)
    }

    fn draw_charts(&self, statement: &Statement, area: Rect, buffer: &mut Buffer, look: &Look) {
        let lists: &[(By, &str)] = match self.opened {
            Some(_) => &[(By::Model, "By model"), (By::SubAgent, "By sub-agent")],
            None => {
                &[(By::Model, "By model"), (By::Agent, "By agent"), (By::Project, "By project")]
            }
        };
        let lists = &lists[..lists.len().min(usize::from(area.width.saturating_sub(40) / 28))];
        let widths =
            [Constraint::Fill(3)].into_iter().chain(lists.iter().map(|_| Constraint::Fill(2)));
        let boxes = Layout::horizontal(widths).split(area);
        match (self.opened_session(), &*self.context.borrow()) {
            (None, _) => {
                charts::spend(&statement.total.curve, &self.buckets, boxes[0], buffer, look)
            }
            (_, Some(Ok(history))) => charts::context(history, boxes[0], buffer, look),
            _ => charts::context(&[], boxes[0], buffer, look),
        }
        for (&(by, title), &area) in lists.iter().zip(&boxes[1..]) {
            charts::shares(
                title,
                statement.groups.get(&by).map_or(&[], Vec::as_slice),
                area,
                buffer,
                look,
            );
        }
    }
}

/// What the marks on the screen mean, and how to price what has no price.
fn notes(statement: &Statement, canvas: &Canvas, width: usize) -> Vec<Row> {
    let (theme, totals) = (&canvas.look.theme, &statement.total.totals);
    let mut notes = Vec::new();
    if totals.estimated > 0 {
        notes.push("~ estimated at API rates, which a subscription does not pay; base rates where an agent reports only a turn's sum.");
    }
    notes.extend(totals.partial.then_some("+ the agent reports only part of its tokens."));
    notes.extend(totals.unverified.then_some("? nobody has measured how the agent counts."));
    let mut sessions = statement.groups.get(&By::Session).into_iter().flatten();
    notes.extend(sessions.any(|it| it.outside.is_some()).then_some("↗ from the agent's own logs."));
    let mut rows = plain(&notes.join("  "), theme.dim, width);
    if let Some(note) = statement.notes.first() {
        let more =
            if statement.notes.len() > 1 { " `watchdeck cost --outside` has more." } else { "" };
        rows.extend(plain(&format!("{note}{more}"), theme.attention, width));
    }
    let mut models = statement.groups.get(&By::Model).into_iter().flatten();
    if let Some(model) = models.find(|model| model.totals.unpriced > 0) {
        let how = format!(
            "To price {0}, add [prices.\"{0}\"] with input and output to {1}.",
            model.name,
            tilde(&canvas.origin.config)
        );
        rows.extend(plain(&how, theme.attention, width));
    }
    rows
}

impl Layer for CostScreen {
    fn name(&self) -> &'static str {
        "COSTS"
    }

    fn scope(&self) -> Scope {
        Scope::Costs
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let hint = |action, label| app.look.hint(Scope::Costs, action, label);
        let is_outside = self.sessions.chosen.as_ref().is_some_and(|row| row.outside.is_some());
        let mut hints = Vec::from_iter(match (&self.opened, is_outside) {
            (None, false) => Some(hint(Action::Open, "turn by turn")),
            (None, true) => Some(hint(Action::Open, "day by day")),
            (Some(row), _) => row.session.map(|_| hint(Action::Open, "go to the turn")),
        });
        hints.extend(self.opened_session().is_none().then(|| hint(Action::Period, "period")));
        if self.opened.is_none() && !app.demo {
            let label = if self.is_own_only { "add outside" } else { "own only" };
            hints.push(hint(Action::OwnSpendOnly, label));
        }
        hints.extend([
            hint(Action::Sort, "sort"),
            hint(Action::Down, "down"),
            hint(Action::Up, "up"),
        ]);
        hints
    }

    fn key(&mut self, _: &Key, action: Option<Action>, app: &mut App) -> Flow {
        match (action, self.table().chosen.clone()) {
            (Some(Action::Back), _) if self.opened.take().is_none() => return Flow::Close,
            (Some(Action::Back), _) => self.forget(),
            (Some(Action::OwnSpendOnly), _) if self.opened.is_none() => {
                self.is_own_only = !self.is_own_only;
                self.forget();
            }
            (Some(Action::Period), _) if self.opened_session().is_none() => {
                self.period = (self.period + 1) % PERIODS.len();
                self.forget();
            }
            (Some(Action::Sort), _) => self.table().sort_by_next(),
            (
                Some(Action::Open),
                Some(Group { session: Some(session), turn: Some((_, item)), .. }),
            ) => {
                app.show_session(session, Some((Position::head(item), None)));
                return Flow::Close;
            }
            (Some(Action::Open), Some(row)) if self.opened.is_none() => {
                self.opened = Some(row);
                self.turns = Table::in_order();
                self.forget();
            }
            _ => return self.wheel(travel(action, 12).unwrap_or_default(), app),
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        let table = self.table();
        table.current = stepped(table.current, rows, usize::MAX);
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        self.ask_if_stale(app);
        self.quota.clone_from(app.hub.quota());
        // The hub forgets a window at its reset, and a session keeps the last figure that it heard.
        let mut headers = Vec::from_iter(app.panes.values().map(|pane| &pane.header));
        headers.sort_by_key(|header| std::cmp::Reverse(header.heard_at));
        for Header { agent, heard_at, last_completed_at, rate_limits, .. } in headers {
            let (agent, limits) = (agent.clone(), rate_limits.clone());
            self.quota.fill_in(Reading {
                agent,
                at: last_completed_at.unwrap_or(*heard_at),
                limits,
            });
        }
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, mut screen: Rect, buffer: &mut Buffer) {
        self.figures.keep_waking(canvas.look);
        let (look, slot, nothing) = (&*canvas.look, self.figures.shown(), Statement::default());
        let state = slot.borrow();
        let (statement, message) = match &*state {
            Some(Ok(statement)) => (statement, "Nothing was spent in this time."),
            Some(Err(cause)) => (&nothing, cause.as_str()),
            None => (&nothing, ""),
        };
        let (left, right) = self.heading(&statement.total, screen.width.into(), look);
        put_ends(left, right, take_top(&mut screen, 1), buffer);
        let indented = |area: Rect| Rect { x: area.x + 1, ..area }.intersection(area);
        let room = screen.width.saturating_sub(2).into();
        let mut notes = notes(statement, canvas, room);
        if let Some(lack) = self.figures.lack() {
            notes.extend(plain(&lack, look.theme.attention, room));
        }
        put_rows(&notes, indented(take_bottom(&mut screen, notes.len())), buffer);
        let windows = self.quota.windows();
        charts::quota(windows, indented(take_bottom(&mut screen, windows.len())), buffer, look);
        let charts = usize::from(screen.height.saturating_sub(8)).min(CHART_ROWS);
        if charts >= 6 {
            self.draw_charts(statement, take_top(&mut screen, charts), buffer, look);
        }
        let (by, title) = match &self.opened {
            Some(row) if row.outside.is_some() => (By::Day, " Days "),
            Some(_) => (By::Turn, " Turns "),
            None => (By::Session, " Sessions "),
        };
        let inside =
            look.frame(span(title, bold(Style::new())).into(), look.theme.faint, screen, buffer);
        let groups = statement.groups.get(&by).map_or(&[][..], Vec::as_slice);
        if groups.is_empty() {
            put_rows(&plain(message, look.theme.dim, inside.width.into()), inside, buffer);
        }
        let titled = |group: &Group| {
            let pane = group.session.and_then(|session| canvas.panes.get(&session));
            let name = pane.map_or(group.name.as_str(), |pane| pane.header.title()).to_owned();
            Group { name, ..group.clone() }
        };
        self.table().draw(&groups.iter().map(titled).collect::<Vec<_>>(), inside, buffer, look);
    }
}
