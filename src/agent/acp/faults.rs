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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn blocks(code: i64, message: &str, data: Value) -> bool {
        let mut fault = Fault::new(code, message);
        fault.data = Some(data).filter(|data| !data.is_null());
        blocks_later_turns(&fault)
    }

    #[test]
    fn a_quota_or_a_sign_in_blocks_and_an_ordinary_error_does_not() {
        assert!(blocks(-32000, "Authentication required", Value::Null));
        assert!(blocks(429, "Try again later", Value::Null));
        assert!(blocks(-32603, "Internal error: resets 3pm", json!({"errorKind": "rate_limit"})));
        assert!(blocks(-32603, "Internal error", json!({"details": "insufficient_quota"})));
        assert!(!blocks(-32603, "Internal error: bad", json!({"errorKind": "invalid_request"})));
        assert!(!blocks(-32000, "The disk is full", Value::Null));
    }
}
