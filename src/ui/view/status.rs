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
    /// The last turn ended on a question.
    Question,
    Held,
    AtQuota,
    Failed,
    /// The last turn failed, and the agent can take another.
    Erred,
    Working,
    Starting,
    Stopping,
    /// A turn ended and nobody has looked.
    Done,
    Idle,
    /// All that it has done was merged.
    Merged,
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
            State::Idle | State::Stopped if header.is_merged() => Status::Merged,
            State::Stopped => Status::Stopped,
            State::Idle if header.at_limit.is_some_and(|limit| limit.is_held) => Status::AtQuota,
            State::Idle if header.held.is_some() => Status::Held,
            State::Idle if matches!(header.outcome, Some(Outcome::Failed(_))) => Status::Erred,
            State::Idle
                if header.outcome == Some(Outcome::Completed) && header.last_words.is_question =>
            {
                Status::Question
            }
            State::Idle if header.unseen => Status::Done,
            State::Idle if header.parked => Status::Parked,
            State::Idle => Status::Idle,
        }
    }

    /// How its last turn ended, even if it has since been in view or been stopped.
    pub fn of_ending(header: &Header) -> Status {
        match (Status::of(header), &header.outcome) {
            (status, Some(Outcome::Failed(_))) if status.is_at_rest() => Status::Erred,
            (status, Some(Outcome::Completed)) if status.is_at_rest() => Status::Done,
            (status, _) => status,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Status::NeedsYou => "needs you",
            Status::Question => "asks you",
            Status::Held => "over budget",
            Status::AtQuota => "at quota",
            Status::Failed => "failed",
            Status::Erred => "turn failed",
            Status::Working => "working",
            Status::Starting => "starting",
            Status::Stopping => "stopping",
            Status::Done => "done",
            Status::Idle => "idle",
            Status::Merged => "merged",
            Status::Parked => "parked",
            Status::Stopped => "stopped",
        }
    }

    pub fn looks(self, theme: &Theme) -> (&'static str, &'static str, Style) {
        let (symbol, style) = match self {
            Status::NeedsYou => ("◆", theme.attention),
            Status::Question => ("?", bold(theme.attention)),
            Status::Held | Status::AtQuota => ("▲", theme.error),
            Status::Failed | Status::Erred => ("✗", theme.error),
            Status::Working => ("●", theme.working),
            Status::Starting | Status::Stopping => ("◌", theme.dim),
            Status::Done => ("✓", bold(theme.ok)),
            Status::Idle | Status::Parked => ("○", theme.dim),
            Status::Merged => ("↳", theme.ok),
            Status::Stopped => ("■", theme.dim),
        };
        (symbol, self.word(), style)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Status::Held | Status::AtQuota | Status::Failed | Status::Erred)
    }

    pub fn is_at_rest(self) -> bool {
        self >= Status::Idle
    }

    /// A session takes the pane of one with a higher figure. Most are equal, so that panes seldom change.
    pub fn urgency(self) -> u8 {
        match self {
            Status::NeedsYou => 0,
            _ if self.is_at_rest() => 2,
            _ => 1,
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
