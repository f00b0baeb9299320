//! Work that no prompt asked for, and what else Claude tells beside ACP.

use serde_json::{Value, json};

use super::counting::{named, tokens};
use crate::support::scene::*;

const CLAUDE: &str = "@agentclientprotocol/claude-agent-acp";

fn raw(agent: &Agent, thread: &str, mut message: Value) {
    message["session_id"] = thread.into();
    agent.notify("_claude/sdkMessage", json!({"sessionId": "s", "message": message}));
}

fn state(agent: &Agent, thread: &str, state: &str) {
    let message = json!({"type": "system", "subtype": "session_state_changed", "state": state});
    raw(agent, thread, message);
}

/// One response of 1000 tokens in and 100 out, which costs $0.02.
fn respond(agent: &Agent, thread: &str) {
    let start = json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}});
    let end = json!({"type": "message_delta", "usage": {"output_tokens": 100}});
    for event in [start, end] {
        raw(agent, thread, json!({"type": "stream_event", "event": event}));
    }
}

fn cost(agent: &Agent, amount: f64) {
    agent.update(json!({"sessionUpdate": "usage_update", "cost": {"amount": amount}}));
}

#[test]
fn claudes_own_cycle_is_a_turn_that_is_interrupted_and_charged_once() {
    let home = home();
    let mut agent = named(&home, CLAUDE, &[]);
    agent.done_using(0, 0);
    state(&agent, "s", "running");
    respond(&agent, "s");
    assert_eq!(shows(&home, "1", "/tokens/input", 1000)["state"], "working");
    home.ok(&["send", "1", "next"]);
    let interrupt = spawn(&home, &["interrupt", "1"]);
    agent.expect("session/cancel");
    cost(&agent, 0.02);
    state(&agent, "s", "idle");

    assert_eq!(agent.prompted(), "next");
    respond(&agent, "s");
    state(&agent, "s", "idle");
    assert_eq!(shows(&home, "1", "/tokens/input", 2000)["state"], "working");
    cost(&agent, 0.04);
    agent.done_using(1000, 100);
    let shown = shows(&home, "1", "/state", "idle");
    assert_eq!(json!([shown["turns"], shown["cost"]["usd"]]), json!([3, 0.04]));
    assert_eq!(tokens(&home), [2000, 200]);
    finish(interrupt);
}

#[test]
fn an_unknown_agents_call_outside_a_prompt_is_a_turn_that_ends_by_itself() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.done();
    agent.update(as_update("tool_call", command("make"), json!({"status": "in_progress"})));
    assert_eq!(shows(&home, "1", "/turns", 2)["state"], "working");
    agent.update(as_update("tool_call_update", command("make"), json!({"status": "completed"})));
    assert_eq!(shows(&home, "1", "/state", "idle")["outcome"], "completed");

    agent.ask_to_run(0, "make install");
    home.approvals(1);
    home.ok(&["interrupt", "1"]);
    agent.expect("session/cancel");
    assert_eq!(agent.answer(0), "cancelled");
    assert_eq!(shows(&home, "1", "/state", "idle")["outcome"], "interrupted");
    home.ok(&["interrupt", "1"]);
    agent.expect("session/cancel");
}

#[test]
fn a_budget_stops_claudes_sub_agent_which_is_named_in_the_ledger() {
    let home = home();
    let agent = named(&home, CLAUDE, &["--budget", "0.04"]);
    respond(&agent, "s");
    cost(&agent, 0.02);
    for id in ["first", "first", "second"] {
        let response = json!({
            "id": id, "model": "claude-opus-5-5", "content": [{"type": "tool_use"}],
            "usage": {"input_tokens": 1000, "output_tokens": 1},
        });
        let message = json!({
            "type": "assistant", "parent_tool_use_id": "call", "task_description": "survey",
            "message": response,
        });
        raw(&agent, "s", message);
    }
    agent.expect("session/cancel");
    cost(&agent, 0.06);
    agent.done_using(1000, 100);
    assert_eq!(shows(&home, "1", "/state", "idle")["cost"]["usd"], 0.06);
    let rows = home.json(&["cost", "--by", "sub-agent"]);
    assert_eq!(column(&rows, "/sub_agent"), json!(["main", "survey"]));
    assert_eq!(column(&rows, "/tokens/input"), json!([1000, 2000]));
    assert_eq!(rows[1]["tokens"]["partial"], true);
}

#[test]
fn a_cleared_conversation_keeps_its_cost_and_is_not_the_one_resumed() {
    let home = home();
    let agent = named(&home, CLAUDE, &[]);
    respond(&agent, "s");
    cost(&agent, 0.02);
    respond(&agent, "fresh");
    respond(&agent, "fresh");
    cost(&agent, 0.04);
    agent.done_using(3000, 300);
    assert_eq!(shows(&home, "1", "/state", "idle")["cost"]["usd"], 0.06);
    assert_eq!(tokens(&home), [3000, 300]);
    home.ok(&["stop", "1"]);
    let resume = spawn(&home, &["resume", "1"]);
    assert_eq!(home.puppet().open_acp()["params"]["sessionId"], "fresh");
    finish(resume);
}

#[test]
fn claudes_retries_and_quota_are_shown() {
    let home = home();
    let agent = named(&home, CLAUDE, &[]);
    let limit = json!({"status": "allowed", "rateLimitType": "five_hour", "utilization": 0.5});
    agent.update(json!({"sessionUpdate": "usage_update", "_meta": {"_claude/rateLimit": limit}}));
    respond(&agent, "s");
    let retry = json!({
        "type": "system", "subtype": "api_retry", "attempt": 2, "max_retries": 10,
        "error_status": 429, "error": "rate_limit",
    });
    raw(&agent, "s", retry);
    let deck = attach(&home);
    deck.see("rate limit (429), attempt 2 of 10");
    deck.step("$", "5-hour limit");
    deck.see("50% used");
}
