//! Quota on the deck: the windows in the top bar, and the offer to go on at a reset.

use ratatui::text::Line;

use super::app::App;
use super::keymap::Action;
use super::look::{Look, span};
use crate::api::request;
use crate::session::{AtLimit, Header, Level, Quota, Window};
use crate::text::truncate;

const GAUGE_CELLS: usize = 5;
const LONGEST_NAME: usize = 24;

/// How much is said of the windows, from the most to the least.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Detail {
    EveryWindow,
    Gauges,
    Pace,
    Figures,
    Fullest,
}

/// A window that is about to run out matters more than a fuller one that will last.
fn most_pressing<'a>(windows: &'a [Window], look: &Look) -> Option<&'a Window> {
    let urgency = |it: &Window| {
        let used = it.limit.used_percent;
        (used >= 100.0, it.runs_out_at(look.clock).is_some(), (used * 10.0) as u64)
    };
    windows.iter().max_by_key(|window| urgency(window))
}

fn line(quota: &Quota, detail: Detail, look: &Look) -> Line<'static> {
    let (theme, all) = (&look.theme, quota.windows());
    let shown: Vec<&Window> = match detail {
        Detail::EveryWindow => all.iter().collect(),
        Detail::Fullest => most_pressing(all, look).into_iter().collect(),
        _ => all
            .chunk_by(|a, b| a.agent == b.agent)
            .filter_map(|it| most_pressing(it, look))
            .collect(),
    };
    let (mut line, mut last_agent) = (Line::default(), None);
    for window in shown {
        let used = window.limit.used_percent;
        let name = match last_agent.replace(&window.agent) == Some(&window.agent) {
            true => window.label(),
            false => format!("{} {}", window.agent, window.label()),
        };
        line.extend((line.width() > 0).then(|| span(" · ", theme.faint)));
        line.push_span(span(&format!("{} ", truncate(&name, LONGEST_NAME)), theme.dim));
        if detail <= Detail::Gauges {
            line.extend(look.gauge(used / 100.0, GAUGE_CELLS));
            line.push_span(" ");
        }
        line.push_span(span(
            &window.limit.percentage(),
            if used >= 90.0 { theme.error } else { theme.dim },
        ));
        let outlook = match window.runs_out_at(look.clock) {
            Some(at) => Some(format!(" runs out at {}", look.local_time(at))),
            None if used >= 100.0 => Some(format!(" until {}", look.local_time(window.ends_at()))),
            None => None,
        };
        line.extend(
            outlook.filter(|_| detail <= Detail::Pace).map(|it| span(&it, theme.attention)),
        );
    }
    line
}

/// As much of the windows as fits.
pub fn summary(quota: &Quota, room: usize, look: &Look) -> Line<'static> {
    use Detail::*;
    let lines = [EveryWindow, Gauges, Pace, Figures, Fullest].map(|it| line(quota, it, look));
    lines.into_iter().find(|line| line.width() <= room).unwrap_or_default()
}

/// What a pane says of a session that is at a limit, and the keys that it offers.
pub fn offer(limit: AtLimit, look: &Look) -> (String, Vec<(Action, &'static str)>) {
    let time = look.local_time(limit.resets_at);
    let text = match limit {
        AtLimit { goes_on: true, .. } => format!("It goes on at {time}, when the quota resets."),
        AtLimit { is_held: true, .. } => format!("Held by [quota] stop_at until {time}."),
        _ => format!("The quota is used up until {time}."),
    };
    let label = if limit.goes_on { "cancel that" } else { "go on at the reset" };
    (text, Vec::from_iter(limit.can_go_on.then_some((Action::GoOnAtReset, label))))
}

pub fn toggle_going_on(app: &mut App, header: &Header) {
    match header.at_limit.filter(|limit| limit.can_go_on) {
        Some(limit) => {
            app.command(request::GoOnAtReset { session: header.id, goes_on: !limit.goes_on });
        }
        None => app.say(Level::Info, "No quota has cut its last turn short."),
    }
}

/// Has the hub look at Codex's own logs, which may know of its quota before any session does.
pub fn ask(app: &mut App) {
    if !app.demo {
        let request = request::Quota { origin: app.origin.clone() };
        app.effects.push(super::app::Effect::Tell(request.into()));
    }
}
