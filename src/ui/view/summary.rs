//! A session in one line, for the roster, the inbox and the digest.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Status;
use crate::session::{ApprovalId, Ask, Asks, Header, Outcome};
use crate::text::reveal;
use crate::ui::card::Card;

pub struct Summary {
    pub status: Status,
    /// What it is doing or asking, or how its turn ended.
    pub gist: String,
    /// Since when it has been in this state.
    pub since: Timestamp,
    /// Its agent does not ask, or has not.
    pub alarm: Option<&'static str>,
}

impl Summary {
    pub fn of(header: &Header, cards: &BTreeMap<ApprovalId, Card>) -> Summary {
        let status = Status::of(header);
        let request = header.pending.first().and_then(|id| cards.get(id)).map(|it| &it.approval);
        let error = header.outcome.as_ref().and_then(Outcome::error);
        let gist = match (status, request) {
            (_, Some(request)) => {
                let mark = if matches!(request.ask, Ask::Command { .. }) { "$ " } else { "" };
                Some(format!("{mark}{}", reveal(&request.title)))
            }
            (Status::Held | Status::AtQuota, _) => header.held.clone(),
            (Status::Failed, _) => header.failure.clone(),
            (Status::Working | Status::Starting, _) => {
                header.activity.as_ref().map(ToString::to_string).or(header.doing.clone())
            }
            (Status::Merged, _) => Some(format!(
                "merged into {}",
                header.work.merges_into.as_deref().unwrap_or_default()
            )),
            _ if let Some(pull) =
                header.work.pull_request.as_ref().filter(|_| status.is_at_rest()) =>
            {
                Some(pull.label())
            }
            _ if header.outcome == Some(Outcome::Interrupted) => Some("interrupted".into()),
            _ => error.cloned().or(Some(header.last_words.line.clone())),
        };
        let gist = gist.as_deref().and_then(|gist| gist.lines().next()).unwrap_or(status.word());
        let began = request.map(|request| request.asked_at).or(header.turn_started_at);
        let alarm = match header.mode.asks {
            _ if header.unasked > header.tolerated => Some("ran unasked"),
            _ if !header.state.is_live() => None,
            Asks::Nothing => Some("won't ask"),
            Asks::Perhaps => Some("may not ask"),
            _ => None,
        };
        let since = began.or(header.last_completed_at).unwrap_or(header.created_at);
        Summary { status, gist: gist.to_owned(), since, alarm }
    }
}
