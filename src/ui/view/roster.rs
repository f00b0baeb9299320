//! The list of all sessions, by project: what each is doing or asking, for how long and at what cost.

use std::collections::BTreeMap;
use std::path::Path;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::edges::pull_mark;
use super::{Canvas, Status, Summary};
use crate::config::{RosterMode, tilde};
use crate::cost::{Source, Totals};
use crate::session::{Header, SessionId};
use crate::text::{truncate_left, width};
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Look, bold, put, put_ends, row, span};
use crate::ui::mouse::Region;
use crate::ui::pane::Pane;

/// Any narrower, and a pane beside the roster would be too narrow to answer in.
const NARROWEST_SCREEN: u16 = 78;
/// From this width on, a row has room for the branch.
const WIDE: u16 = 46;

#[derive(Default)]
pub struct Roster {
    /// What the user has chosen with the key, which beats the config.
    pub chosen: Option<RosterMode>,
    pub filter: String,
    pub has_room: bool,
    pub is_shown: bool,
    /// Some outside sessions have a row and no pane.
    pub lists_more: bool,
}

/// One row of the list.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    /// The heading above this session, which is the first of its project.
    Project(SessionId),
    Session(SessionId),
    Detail(SessionId),
    Gap,
}

impl Roster {
    /// Its width on this screen, or `None` if it has no room there.
    pub fn width_on(screen: Rect) -> Option<u16> {
        (screen.width >= NARROWEST_SCREEN).then(|| (screen.width / 5 * 2).clamp(32, 54))
    }
}

/// The sessions that match every word of the filter, by project and then by number.
pub fn listed<'a>(panes: &'a BTreeMap<SessionId, Pane>, filter: &str) -> Vec<&'a Header> {
    let filter = filter.to_lowercase();
    let matches = |header: &&Header| {
        let (number, status) = (header.number.to_string(), Status::of(header).word());
        let source = if header.source().is_own() { "" } else { "outside" };
        let (project, branch) = (header.project_name(), header.branch().unwrap_or_default());
        let words = [
            &number,
            &header.name,
            &header.topic,
            &header.agent,
            &*project,
            branch,
            status,
            source,
        ];
        let words = words.join(" ").to_lowercase();
        filter.split_whitespace().all(|wanted| words.contains(wanted))
    };
    let mut headers: Vec<&Header> =
        panes.values().map(|pane| &pane.header).filter(matches).collect();
    headers
        .sort_by_cached_key(|it| (it.project_name().to_lowercase(), &it.work.project, it.number));
    headers
}

/// Every session has a row. Spare rows go to the details of those that matter most.
pub fn entries(headers: &[&Header], height: usize) -> Vec<Entry> {
    let groups = || headers.chunk_by(|a, b| a.work.project == b.work.project);
    let mut by_urgency = headers.to_vec();
    by_urgency.sort_by_key(|header| Status::of(header));
    let spare = height.saturating_sub(headers.len() + groups().count());
    let has_gaps = spare + 1 >= headers.len() + groups().count();
    by_urgency.truncate(spare);
    let mut entries = Vec::new();
    for group in groups() {
        entries.extend((has_gaps && !entries.is_empty()).then_some(Entry::Gap));
        entries.push(Entry::Project(group[0].id));
        for header in group {
            entries.push(Entry::Session(header.id));
            let has_detail = by_urgency.iter().any(|it| it.id == header.id);
            entries.extend(has_detail.then_some(Entry::Detail(header.id)));
        }
    }
    entries
}

impl Canvas<'_> {
    pub(super) fn draw_roster(&mut self, filter: &str, area: Rect, buffer: &mut Buffer) {
        // No filter hides a request.
        let matching: Vec<SessionId> = listed(self.panes, filter).iter().map(|it| it.id).collect();
        let mut headers = listed(self.panes, "");
        headers.retain(|it| matching.contains(&it.id) || Status::of(it) == Status::NeedsYou);
        let height = usize::from(area.height);
        let mut is_cut = !filter.is_empty();
        while entries(&headers, 0).len() + usize::from(is_cut) > height && !headers.is_empty() {
            let calm = |&at: &usize| (Some(headers[at].id) != self.focus, Status::of(headers[at]));
            headers.remove((0..headers.len()).max_by_key(calm).unwrap_or_default());
            is_cut = true;
        }
        let left_out = self.panes.len() - headers.len();
        let entries = entries(&headers, height.saturating_sub(is_cut.into()));
        self.draw_roster_entries(&entries, self.focus, area, buffer);
        if is_cut {
            let theme = &self.look.theme;
            let note = match filter {
                "" => format!(" {left_out} more"),
                _ => format!(" “{filter}” hides {left_out}"),
            };
            let hint = [self.look.hint(Scope::Deck, Action::FindSession, "find ")];
            let hint = self.look.hints(&hint, theme.accent, area.width.into());
            put_ends(span(&note, theme.dim).into(), hint, row(area, height.max(1) - 1), buffer);
        }
    }

    pub fn draw_roster_entries(
        &mut self,
        entries: &[Entry],
        current: Option<SessionId>,
        area: Rect,
        buffer: &mut Buffer,
    ) {
        let shown = self.tiling.shown();
        for (entry, line) in entries.iter().zip(area.rows()) {
            let (Entry::Project(id) | Entry::Session(id) | Entry::Detail(id)) = *entry else {
                continue;
            };
            let Some(Pane { header, .. }) = self.panes.get(&id) else { continue };
            let inside = Rect { x: line.x + 1, width: line.width.saturating_sub(2), ..line };
            if *entry == Entry::Project(id) {
                self.draw_project(&header.work.project, header, inside, buffer);
                continue;
            }
            if current == Some(id) {
                self.look.select(line, buffer);
            } else if shown.contains(&id) {
                put(Line::styled("▏", self.look.theme.faint), line, buffer);
            }
            let summary = Summary::of(header, self.cards);
            match entry {
                Entry::Session(_) => draw_session(header, &summary, inside, buffer, self.look),
                _ => draw_detail(header, &summary, inside, buffer, self.look),
            }
            self.mouse.regions.push((line, id, Region::Other));
        }
    }

    fn draw_project(&self, project: &Path, first: &Header, area: Rect, buffer: &mut Buffer) {
        let (theme, name) = (&self.look.theme, first.project_name());
        let headers = || self.panes.values().map(|pane| &pane.header);
        let mut totals = Totals::default();
        headers().filter(|it| it.work.project == project).for_each(|it| totals += &it.totals);
        let has_namesake =
            headers().any(|it| it.work.project != project && it.project_name() == name);
        let name = if has_namesake { tilde(project) } else { name.into_owned() };
        let cost = short_cost(&totals);
        let rule = usize::from(area.width).saturating_sub(width(&name) + width(&cost) + 2);
        let heading = vec![
            span(&name, bold(theme.accent)),
            span(&format!(" {}", "─".repeat(rule)), theme.faint),
        ];
        put_ends(heading.into(), span(&cost, theme.dim).into(), area, buffer);
    }
}

/// A cost to the cent, with a `+` if some of it is in no dollars.
fn short_cost(totals: &Totals) -> String {
    let Some(usd) = totals.priced() else { return totals.cost_label() };
    let estimate = if totals.source() == Source::Estimated { "~" } else { "" };
    let more = if totals.unpriced > 0 || !totals.other.is_empty() { "+" } else { "" };
    format!("{estimate}${:.2}{more}", usd.units())
}

fn draw_session(
    header: &Header,
    summary: &Summary,
    area: Rect,
    buffer: &mut Buffer,
    look: &mut Look,
) {
    let age = look.age(summary.since);
    let (theme, status) = (&look.theme, summary.status);
    let (symbol, _, style) = status.looks(theme);
    let title = match status {
        Status::NeedsYou => bold(theme.attention),
        _ if status.is_at_rest() => theme.dim,
        _ => Style::new(),
    };
    let left = vec![
        span(symbol, style),
        span(&format!("{:>3} ", header.number), theme.dim),
        span(if header.source().is_own() { "" } else { "↗ " }, theme.accent),
        span(header.title(), title),
    ];
    let mut right =
        Line::from_iter(summary.alarm.map(|alarm| span(&format!("{alarm} "), theme.error)));
    right.extend(
        header.work.pull_request.iter().flat_map(|pull| [pull_mark(pull, theme), " ".into()]),
    );
    right.push_span(span(&format!("{age:>3}"), theme.dim));
    if area.width > 32 && summary.alarm.is_none() || area.width >= WIDE {
        right.push_span(span(&format!(" {:>6}", short_cost(&header.totals)), theme.money));
    }
    put_ends(left.into(), right, area, buffer);
}

fn draw_detail(header: &Header, summary: &Summary, area: Rect, buffer: &mut Buffer, look: &Look) {
    let theme = &look.theme;
    let style = match summary.status {
        Status::NeedsYou | Status::Question => Style::new(),
        status if status.is_failure() => theme.error,
        _ => theme.dim,
    };
    let gist = Line::from(span(&format!("     {}", summary.gist), style));
    let room = usize::from(area.width).saturating_sub(gist.width() + 3);
    let room = if area.width >= WIDE { room.max(14) } else { room };
    let branch = header.branch().filter(|branch| area.width >= WIDE || width(branch) <= room);
    let branch = branch.map(|it| format!(" {}", truncate_left(it, room)));
    put_ends(gist, Line::from_iter(branch.map(|it| span(&it, theme.dim.italic()))), area, buffer);
}
