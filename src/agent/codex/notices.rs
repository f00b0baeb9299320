//! The words for what Codex reports beside the conversation.

use super::non_empty;
use super::wire::items::TurnError;
use super::wire::notifications::{HookEntryKind, HookRun, HookStatus, LimitKind};

pub const SAFETY_BUFFERING: &str = "The provider is holding the response for a safety check";

pub fn cause(error: &TurnError) -> String {
    let message = non_empty(&error.message).unwrap_or_else(|| "The turn failed".into());
    let details = [&error.additional_details, &error.misalignment.detailed_explanation];
    let parts: Vec<String> =
        [message].into_iter().chain(details.into_iter().filter_map(|d| non_empty(d))).collect();
    let way_out =
        if error.is_unauthorized() { ". To sign in again, run `codex login`." } else { "" };
    format!("{}{way_out}", parts.join(": "))
}

pub fn with_details(summary: String, details: String) -> String {
    let mut lines = vec![summary, details];
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

/// Whether a deprecation is about our own call, which the user can do nothing about.
pub fn is_about_our_call(summary: &str) -> bool {
    summary.contains("excludeTurns")
}

/// A hook that went well and had nothing to tell the user gets no notice.
pub fn hook(run: &HookRun) -> Option<String> {
    let entries = run.entries.iter().filter(|entry| entry.kind != HookEntryKind::Context);
    let said: Vec<&str> = entries.map(|entry| entry.text.as_str()).collect();
    let verb = match run.status {
        HookStatus::Failed => "failed",
        HookStatus::Blocked => "blocked it",
        HookStatus::Stopped => "stopped the turn",
        HookStatus::Unknown if said.is_empty() => return None,
        HookStatus::Unknown => "says",
    };
    let colon = if said.is_empty() { "" } else { ": " };
    Some(format!("A {} hook {verb}{colon}{}", run.event_name, said.join("\n")))
}

pub fn limit(reached: LimitKind, balance: &str) -> String {
    let what = match reached {
        LimitKind::WorkspaceOwnerCreditsDepleted | LimitKind::WorkspaceMemberCreditsDepleted => {
            "The workspace is out of credits"
        }
        LimitKind::WorkspaceOwnerUsageLimitReached
        | LimitKind::WorkspaceMemberUsageLimitReached => "The workspace's usage limit is reached",
        LimitKind::Unknown => "The account's rate limit is reached",
    };
    match balance {
        "" => what.into(),
        _ => format!("{what} (credits left: {balance})"),
    }
}
