//! Odd output from an agent is shown or logged, and never hangs a session.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn a_silent_agent_says_so_and_is_offered_cancel_then_kill() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.say("One moment");
    let deck = attach(&home);
    deck.see("working, silent");
    agent.hears_nothing();
    deck.step("x", "stop the agent instead");
    agent.expect("session/cancel");
    deck.step("x", "Stop the agent?");
    deck.step("s", "■ stopped");
    while let Some(message) = agent.try_hear() {
        assert_eq!(message["method"], "session/cancel");
    }
}

#[test]
fn an_unknown_update_is_logged_and_the_turn_goes_on() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.update(json!({"sessionUpdate": "weather_report", "sky": "grey"}));
    agent.update(json!(17));
    agent.notify("invented/notice", json!([1]));
    let content = json!({"type": "text", "text": "still here", "mood": "fine"});
    agent.update(json!({"sessionUpdate": "agent_message_chunk", "content": content, "extra": 1}));
    agent.done();
    assert_eq!(home.wait("1"), "idle");
    has(&home.ok(&["export", "1"]), "still here");
    has(&home.ok(&["log", "1"]), "weather_report");
}

#[test]
fn a_sub_agent_can_ask_and_does_not_end_its_parents_turn() {
    let home = home();
    let agent = Agent::codex(&home, &[]);
    agent.codex_turn(CHILD, "inProgress");
    let params = json!({"threadId": "child", "itemId": "c", "command": "make child"});
    agent.send(
        json!({"id": 0, "method": "item/commandExecution/requestApproval", "params": params}),
    );
    assert_eq!(home.approvals(1)[0]["command"], "make child");
    home.ok(&["approve", "1"]);
    assert_eq!(agent.hear()["result"]["decision"], "accept");
    agent.codex_turn(CHILD, "completed");
    agent.codex_usage(PARENT, [10, 0, 0], [10, 0, 0]);
    assert_eq!(shows(&home, "1", "/tokens/input", 10)["state"], "working");
    agent.codex_turn(PARENT, "completed");
    assert_eq!(home.wait("1"), "idle");
}

#[test]
fn a_final_error_fails_the_turn_once_with_or_without_its_completion() {
    let home = home();
    let agent = Agent::codex(&home, &[]);
    let deck = attach(&home);
    let error =
        |retry| json!({"threadId": "t", "willRetry": retry, "error": {"message": "overloaded"}});
    agent.notify("error", error(true));
    deck.see("retrying: overloaded");
    agent.notify("error", error(false));
    deck.see("turn failed");
    agent.codex_turn(PARENT, "failed");
    agent.codex_usage(PARENT, [10, 0, 0], [10, 0, 0]);
    let shown = shows(&home, "1", "/tokens/input", 10);
    assert_eq!((&shown["state"], &shown["error"]), (&json!("idle"), &json!("overloaded")));
    assert_eq!(home.ok(&["events"]).matches(r#""outcome":"failed""#).count(), 1);
}

#[test]
fn a_thirty_megabyte_result_in_a_replay_is_kept_as_a_head_and_a_tail() {
    let home = home();
    home.ok(&["new", "-a", "acp", "--thread", "s"]);
    let agent = home.puppet();
    agent.reply(&agent.expect("initialize"), json!({"agentCapabilities": {"loadSession": true}}));
    let load = agent.expect("session/load");
    let ended = json!({"status": "completed", "rawOutput": "first BULK last"});
    let update = as_update("tool_call", command("cat big"), ended);
    let line = json!({"method": "session/update", "params": {"sessionId": "s", "update": update}});
    let bulk = format!("{}\\n", "x".repeat(998)).repeat(30_000);
    agent.write(format!("{line}\n").replace("BULK", &bulk).as_bytes());
    agent.say("after it");
    agent.reply(&load, json!({}));
    assert_eq!(home.wait("1"), "idle");
    let export = home.ok(&["export", "1"]);
    assert!(export.len() < 2 << 20, "{} bytes", export.len());
    assert!(["first", "not kept", "last", "after it"].iter().all(|part| export.contains(part)));
}

#[test]
fn a_request_that_is_nested_too_deep_fails_and_does_not_hang() {
    let home = home();
    let agent = Agent::acp(&home);
    let deep = "[".repeat(200) + &"]".repeat(200);
    let line = format!(r#"{{"id":7,"method":"session/request_permission","params":{deep}}}"#);
    agent.write(format!("{line}\n").as_bytes());
    let reply = agent.hear();
    assert!(reply["id"] == 7 && reply["error"].is_object(), "{reply}");
    agent.done();
    assert_eq!(home.wait("1"), "idle");
    has(&home.ok(&["export", "1"]), "Skipped a message");
}

#[test]
fn a_banner_on_stdout_goes_to_the_log() {
    let home = home();
    home.puppet_agent("chatty", "acp", r#"printf 'Welcome to Chatty\n\n{"level":1}\n\377\n'"#);
    let agent = Agent::acp_with(&home, &["-a", "chatty"]);
    agent.done();
    assert_eq!(home.wait("1"), "idle");
    has(&home.ok(&["log", "1"]), "Welcome to Chatty");
    lacks(&home.ok(&["export", "1"]), "Welcome to Chatty");
}

#[test]
fn a_megabyte_of_stderr_is_drained_into_a_bounded_tail() {
    let home = home();
    home.puppet_agent("noisy", "acp", "{ yes noise | head -c 1000000; echo the end; } >&2");
    let agent = Agent::acp_with(&home, &["-a", "noisy"]);
    agent.done();
    assert_eq!(home.wait("1"), "idle");
    let log = home.ok(&["log", "1"]);
    assert!(log.len() < 100_000 && log.contains("bytes cut") && log.contains("the end"));
}

#[test]
fn an_empty_list_of_mcp_servers_is_still_sent() {
    let home = home();
    home.ok(&["new", "-a", "acp"]);
    let params = &home.puppet().open_acp()["params"];
    assert_eq!((&params["mcpServers"], &params["cwd"]), (&json!([]), &json!(home.project)));
}
