//! What has finished, failed, changed and been spent since the user last looked.

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::dialogs::inner_width;
use super::{Flow, Layer, stepped, travel};
use crate::cost::{Money, Source, Totals};
use crate::session::{SessionId, Size};
use crate::text::count;
use crate::ui::app::App;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, cells, put_ends, put_rows, row, scrolled_to, span, take_top};
use crate::ui::text::plain;
use crate::ui::view::{Canvas, Status, Summary, edges};

const WIDTH: u16 = 96;

struct Happening {
    session: SessionId,
    title: String,
    project: String,
    status: Status,
    gist: String,
    at: Timestamp,
    /// All that the session has changed, if that is not what the user last saw.
    changed: Size,
    spent: Money,
    estimate: &'static str,
}

pub struct Digest {
    happenings: Vec<Happening>,
    /// The earliest time at which the user last looked at one of them.
    since: Option<Timestamp>,
    /// The mark before the sum, which is `~` if any cost is an estimate.
    estimate: &'static str,
    is_partly_unpriced: bool,
    current: usize,
    first: usize,
}

impl Digest {
    pub fn of(app: &App) -> Digest {
        let (mut happenings, mut since, mut totals) = (Vec::new(), None, Totals::default());
        for header in app.panes.values().map(|pane| &pane.header) {
            let known = app.attention.known_of(header);
            let has_ended = header.last_completed_at > Some(known.at);
            let spent = Money(header.totals.usd.0.saturating_sub(known.usd.0).max(0));
            if !has_ended && header.items <= known.items && spent == Money::ZERO {
                continue;
            }
            let Summary { status, gist, since: at, .. } = Summary::of(header, &app.cards);
            let looked_at = known.at.max(header.created_at);
            since = Some(since.unwrap_or(looked_at).min(looked_at));
            totals += &header.totals;
            happenings.push(Happening {
                session: header.id,
                title: format!("{:>3} {}", header.number, header.title()),
                project: header.project_name().into_owned(),
                status: if has_ended { Status::of_ending(header) } else { status },
                gist,
                at,
                changed: Some(header.work.size).filter(|it| *it != known.size).unwrap_or_default(),
                spent,
                estimate: estimate_mark(&header.totals),
            });
        }
        happenings.sort_by_key(|it| (it.status == Status::Working, it.status, it.at));
        let estimate = estimate_mark(&totals);
        let is_partly_unpriced = totals.unpriced > 0 || !totals.other.is_empty();
        Digest { happenings, since, estimate, is_partly_unpriced, current: 0, first: 0 }
    }

    /// Whether a turn has ended, which is more than a user sees by looking at the deck.
    pub fn has_endings(&self) -> bool {
        let is_ending =
            |status| matches!(status, Status::Done | Status::Question) || status.is_failure();
        self.happenings.iter().any(|it| is_ending(it.status))
    }

    /// All of it in one sentence.
    pub fn headline(&self) -> String {
        let with = |is_it: fn(Status) -> bool| {
            self.happenings.iter().filter(|it| is_it(it.status)).count()
        };
        let counts = [
            (with(|it| matches!(it, Status::NeedsYou | Status::Question)), "waiting for you"),
            (with(Status::is_failure), "failed"),
            (with(|it| it == Status::Done), "finished"),
            (with(|it| it == Status::Working), "still working"),
        ];
        let counts = counts.iter().filter(|(number, _)| *number > 0);
        let mut parts: Vec<String> =
            counts.map(|(number, what)| format!("{number} {what}")).collect();
        let files = self.happenings.iter().map(|it| it.changed.files).sum();
        parts.extend((files > 0).then(|| format!("{} changed", count(files, "file"))));
        let spent = self.happenings.iter().fold(Money::ZERO, |sum, it| sum + it.spent);
        let least = if self.is_partly_unpriced { "at least " } else { "" };
        parts.extend(
            (spent > Money::ZERO).then(|| format!("{least}{}{spent} spent", self.estimate)),
        );
        parts.join(", ")
    }

    fn draw_happening(&self, index: usize, area: Rect, buffer: &mut Buffer, canvas: &Canvas) {
        let (look, it) = (&*canvas.look, &self.happenings[index]);
        let (symbol, _, style) = it.status.looks(&look.theme);
        let lines = [row(area, 0), row(area, 1)];
        lines
            .into_iter()
            .filter(|_| index == self.current)
            .for_each(|line| look.select(line, buffer));
        let [top, bottom] = lines.map(|line| line.inner(Margin::new(1, 0)));
        let title = vec![
            span(symbol, style),
            span(&it.title, bold(Style::new())),
            span(&format!(" · {}", it.project), look.theme.dim),
        ];
        put_ends(title.into(), span(&look.local_time(it.at), look.theme.dim).into(), top, buffer);
        let mut facts = Line::from(edges::size(it.changed, look));
        let spent = format!("  {}{}", it.estimate, it.spent);
        facts.extend((it.spent > Money::ZERO).then(|| span(&spent, look.theme.money)));
        let style = if it.status.is_failure() { look.theme.error } else { Style::new() };
        let facts = if area.width < 60 { Line::default() } else { facts };
        put_ends(span(&format!("     {}", it.gist), style).into(), facts, bottom, buffer);
    }
}

fn estimate_mark(totals: &Totals) -> &'static str {
    if totals.source() == Source::Estimated { "~" } else { "" }
}

impl Layer for Digest {
    fn name(&self) -> &'static str {
        "DIGEST"
    }

    fn scope(&self) -> Scope {
        Scope::Page
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let hints = [(Action::Open, "go to it"), (Action::Down, "next"), (Action::Up, "previous")];
        hints.map(|(action, label)| app.look.hint(Scope::Page, action, label)).into()
    }

    fn key(&mut self, _: &Key, action: Option<Action>, app: &mut App) -> Flow {
        match (action, travel(action, 6), self.happenings.get(self.current)) {
            (_, Some(step), _) => return self.wheel(step, app),
            (Some(Action::Open), _, Some(happening)) => app.focus_on(happening.session),
            (Some(Action::Back | Action::Open), ..) => app.attention.digest_was_read(),
            _ => return Flow::Stay,
        }
        Flow::Close
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.current = stepped(self.current, rows, self.happenings.len());
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let look = &*canvas.look;
        let width = inner_width(if self.happenings.is_empty() { 44 } else { WIDTH }, screen);
        let (title, headline) = match self.since {
            Some(since) => (format!("Since {}", look.local_time(since)), self.headline()),
            None => ("Digest".into(), "Nothing has happened since you last looked.".into()),
        };
        let headline = plain(&headline, bold(Style::new()), width.into());
        let above = headline.len() + usize::from(!self.happenings.is_empty());
        let mut area =
            look.dialog(&title, (width, cells(above + 2 * self.happenings.len())), screen, buffer);
        let below = self
            .happenings
            .len()
            .saturating_sub(usize::from(area.height).saturating_sub(above) / 2);
        let more = if below > self.first {
            format!("↓ {} more", below - self.first)
        } else {
            String::new()
        };
        put_ends(Line::default(), span(&more, look.theme.dim).into(), row(area, above - 1), buffer);
        put_rows(&headline, take_top(&mut area, above), buffer);
        self.first = scrolled_to(self.current, self.first, area.height / 2);
        for index in self.first..self.happenings.len() {
            self.draw_happening(index, take_top(&mut area, 2), buffer, canvas);
        }
    }
}
