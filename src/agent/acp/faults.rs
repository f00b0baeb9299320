//! What an agent's error means for the turns after it. ACP has a code only for signing in.

use crate::agent::connection::explain;
use crate::agent::text;
use crate::rpc::Fault;

pub const AUTH_REQUIRED: i64 = -32000;

/// Gemini passes the model's HTTP status on as the error's code.
const BLOCKING_STATUSES: [i64; 3] = [401, 402, 429];
/// Claude names these in the error's `data.errorKind`.
const BLOCKING_KINDS: [&str; 7] = [
    "rate_limit",
    "billing_error",
    "account_on_hold",
    "authentication_failed",
    "oauth_org_not_allowed",
    "verification_required",
    "cloud_credential_error",
];
/// Other agents pass on only the provider's words.
const BLOCKING_WORDS: [&str; 12] = [
    "quota",
    "rate limit",
    "ratelimit",
    "usage limit",
    "usagelimit",
    "too many requests",
    "credit balance",
    "insufficient credits",
    "unauthorized",
    "authentication",
    "invalid api key",
    "incorrect api key",
];

fn says_any(fault: &Fault, words: &[&str]) -> bool {
    let cause = explain(fault).to_lowercase().replace(['_', '-'], " ");
    words.iter().any(|word| cause.contains(word))
}

/// JSON-RPC gives the same code to any server error, so the words must agree with it.
pub fn is_about_sign_in(fault: &Fault) -> bool {
    let words = ["auth", "key", "login", "log in", "sign"];
    fault.code == 401 || fault.code == AUTH_REQUIRED && says_any(fault, &words)
}

/// Whether the fault is a quota, a rate limit or a missing sign-in.
pub fn blocks_later_turns(fault: &Fault) -> bool {
    let kind = fault.data.as_ref().map(|data| text(&data["errorKind"])).unwrap_or_default();
    is_about_sign_in(fault)
        || BLOCKING_STATUSES.contains(&fault.code)
        || BLOCKING_KINDS.contains(&kind)
        || says_any(fault, &BLOCKING_WORDS)
}
