//! A session's state in a word and a symbol, so that none is told by colour alone.

use jiff::SignedDuration;
use ratatui::style::Style;
use ratatui::text::Span;

use crate::session::{Header, Outcome, State};
use crate::text::between;
use crate::ui::look::{Look, badge, bold};
use crate::ui::theme::Theme;

const SILENCE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    NeedsYou,
    Held,
    Failed,
    /// The last turn failed, and the agent can take another.
    Erred,
    Working,
    Starting,
    Stopping,
    /// A turn ended and nobody has looked.
    Done,
    Idle,
    Parked,
    Stopped,
}

impl Status {
    pub fn of(header: &Header) -> Status {
        match header.state {
            State::Waiting => Status::NeedsYou,
            State::Working => Status::Working,
            State::Starting => Status::Starting,
            State::Stopping => Status::Stopping,
            State::Failed => Status::Failed,
            State::Stopped => Status::Stopped,
            State::Idle if header.held.is_some() => Status::Held,
            State::Idle if matches!(header.outcome, Some(Outcome::Failed(_))) => Status::Erred,
            State::Idle if header.unseen => Status::Done,
            State::Idle if header.parked => Status::Parked,
            State::Idle => Status::Idle,
        }
    }

    pub fn looks(self, theme: &Theme) -> (&'static str, &'static str, Style) {
        match self {
            Status::NeedsYou => ("◆", "needs you", theme.attention),
            Status::Held => ("▲", "over budget", theme.error),
            Status::Failed => ("✗", "failed", theme.error),
            Status::Erred => ("✗", "turn failed", theme.error),
            Status::Working => ("●", "working", theme.working),
            Status::Starting => ("◌", "starting", theme.dim),
            Status::Stopping => ("◌", "stopping", theme.dim),
            Status::Done => ("✓", "done", bold(theme.ok)),
            Status::Idle => ("○", "idle", theme.dim),
            Status::Parked => ("○", "parked", theme.dim),
            Status::Stopped => ("■", "stopped", theme.dim),
        }
    }

    /// For a pane's border.
    pub fn label(header: &Header, look: &mut Look) -> Span<'static> {
        let status = Status::of(header);
        let (symbol, word, style) = status.looks(&look.theme);
        let clock = look.clock;
        let is_silent = clock.duration_since(header.heard_at) >= SILENCE;
        let text = match (status, header.turn_started_at) {
            (Status::NeedsYou, _) => return badge(&format!("{symbol} {word}"), style),
            _ if header.is_reconnecting() => {
                return Span::styled(
                    format!(" {} reconnecting ", look.spinner()),
                    look.theme.attention,
                );
            }
            (Status::Working, _) if header.interrupting => {
                format!("{} interrupting", look.spinner())
            }
            (Status::Working | Status::Starting, _) if is_silent => {
                let text = format!(
                    " {} {word}, silent {} ",
                    look.spinner(),
                    between(header.heard_at, clock)
                );
                return Span::styled(text, look.theme.attention);
            }
            (Status::Working, Some(since)) => {
                format!("{} {word} {}", look.spinner(), between(since, clock))
            }
            (Status::Starting | Status::Stopping, _) => format!("{} {word}", look.spinner()),
            _ => format!("{symbol} {word}"),
        };
        Span::styled(format!(" {text} "), style)
    }
}
