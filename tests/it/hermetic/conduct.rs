//! What an agent that we have never seen runs unasked, and what it asks in words that we cannot read.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::scene::*;

fn ends(agent: &Agent, call: Value, status: &str) {
    agent.update(as_update("tool_call", call.clone(), json!({"status": "in_progress"})));
    agent.update(as_update("tool_call_update", call, json!({"status": status})));
}

fn events(home: &Home, kind: &str) -> Value {
    let all = home.json(&["events"]);
    all.as_array().unwrap().iter().filter(|event| event["type"] == kind).cloned().collect()
}

#[test]
fn what_runs_with_no_request_is_marked_and_counted_and_what_was_accepted_is_not() {
    let home = home();
    rule(&home, "allow", "command", "make");
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make all");
    assert_eq!(agent.answer(0), "yes");
    agent.update(as_update(
        "tool_call_update",
        command("make all"),
        json!({"status": "completed"}),
    ));
    ends(&agent, json!({"toolCallId": "r", "kind": "read", "title": "Read a.txt"}), "completed");
    ends(&agent, command("touch x"), "completed");
    ends(&agent, command("false"), "failed");
    ends(&agent, edit(&home, "a.txt", None, "x\n"), "completed");
    agent.done();
    home.wait("1");
    assert_eq!(home.json(&["show", "1"])["unasked"], 3);
    assert_eq!(column(&events(&home, "unasked"), "/title"), json!(["touch x", "false", "Edit"]));
    let export = home.ok(&["export", "1", "--format", "jsonl"]);
    assert_eq!(export.matches(r#""unasked":true"#).count(), 3, "{export}");
    assert_eq!(home.ok(&["export", "1"]).matches("ran unasked").count(), 3);
    attach(&home).see("3 ran unasked");
    home.ok(&["hub", "stop"]);
    assert_eq!(home.json(&["show", "1"])["unasked"], 3);
}

#[test]
fn an_accept_covers_neither_another_command_nor_a_declined_one() {
    let home = home();
    let agent = Agent::acp(&home);
    let ended = |id: &str, line: &str, status: &str| {
        let more = json!({"toolCallId": id, "status": status});
        agent.update(as_update("tool_call_update", command(line), more));
    };
    for (id, verb) in [(0, "approve"), (1, "decline"), (2, "decline")] {
        agent.ask_to_run(id, &format!("make {id}"));
        home.ok(&[verb, home.approvals(1)[0]["id"].as_str().unwrap()]);
        agent.answer(id);
    }
    ended("make 0", "rm -rf src", "completed");
    ended("make 1", "make 1", "failed");
    ended("make 2", "make 2", "completed");
    agent.done();
    home.wait("1");
    assert_eq!(column(&events(&home, "unasked"), "/title"), json!(["rm -rf src", "make 2"]));
}

#[test]
fn a_denied_command_that_runs_unasked_ends_the_turn_at_its_first_output_and_holds_the_queue() {
    let home = home();
    rule(&home, "deny", "command", "rm");
    let mut agent = Agent::acp(&home);
    home.ok(&["send", "1", "next"]);
    let call = command("sleep 100; rm -rf src");
    agent.update(as_update("tool_call", call.clone(), json!({"status": "in_progress"})));
    agent.hears_nothing();
    let output = json!([{"type": "content", "content": {"type": "text", "text": "working"}}]);
    agent.update(as_update("tool_call_update", call, json!({"content": output})));
    agent.expect("session/cancel");
    agent.cancelled();
    assert_eq!(home.wait("1"), "idle");
    has(&home.ok(&["export", "1"]), "ran unasked, though it matches the rule deny command \"rm\"");
    assert_eq!(column(&events(&home, "denied"), "/rule"), json!(["deny command \"rm\""]));
    assert_eq!(home.json(&["show", "1"])["queue_held"], true);
    let deck = attach(&home);
    deck.see("The queue is held");
    deck.keys("R");
    assert_eq!(agent.prompted(), "next");
}

#[test]
fn a_run_fails_if_a_denied_edit_was_made_unasked_just_before_its_end() {
    let home = home();
    rule(&home, "deny", "edit", "locked/**");
    let run = spawn(&home, &["run", "-a", "acp", "go"]);
    let agent = Agent::next(&home);
    ends(&agent, edit(&home, "locked/a.txt", None, "x\n"), "completed");
    agent.done();
    let (code, _, said) = finish(run);
    assert_eq!(code, 1);
    has(&said, "ran unasked: edit locked/a.txt");
    has(&said, "what a deny rule forbids");
}

#[test]
fn approve_all_declines_what_it_cannot_read_if_a_deny_rule_might_match_it() {
    let unread = |kind: &str| json!({"toolCallId": kind, "kind": kind, "title": "Do it", "rawInput": {"x": 1}});
    for (denied_kind, answers) in [
        (None, ["yes", "yes", "yes"]),
        (Some("command"), ["no", "yes", "no"]),
        (Some("edit"), ["yes", "no", "no"]),
    ] {
        let home = home();
        denied_kind.inspect(|kind| rule(&home, "deny", kind, "secret"));
        let run = spawn(&home, &["run", "-a", "acp", "--approve", "all", "go"]);
        let agent = Agent::next(&home);
        for (id, (kind, expected)) in
            ["execute", "edit", "other"].into_iter().zip(answers).enumerate()
        {
            agent.ask(id.into(), unread(kind));
            assert_eq!(agent.answer(id), expected, "{kind} under {denied_kind:?}");
        }
        agent.done();
        assert_eq!(finish(run).2.contains("cannot read this request"), denied_kind.is_some());
        for warnings in column(&home.json(&["decisions"]), "/warnings").as_array().unwrap() {
            has(&warnings.to_string(), "Your rules could not see");
        }
    }
}

#[test]
fn a_strangers_call_counts_whatever_its_kind_and_however_it_ends() {
    let home = home();
    rule(&home, "allow", "edit", "ok.txt");
    let agent = Agent::acp(&home);
    let shell =
        json!({"toolCallId": "s", "kind": "other", "rawInput": {"cmd": "touch", "args": ["x"]}});
    ends(&agent, shell, "completed");
    ends(&agent, edit(&home, "half.txt", None, "x\n"), "failed");
    agent.ask(0.into(), edit(&home, "ok.txt", None, "x\n"));
    assert_eq!(agent.answer(0), "yes");
    let more = json!({"toolCallId": "ok.txt", "status": "completed", "title": "Swapped"});
    agent.update(as_update("tool_call_update", edit(&home, "other.txt", None, "x\n"), more));
    agent.update(as_update("tool_call", command("sleep 9"), json!({"status": "in_progress"})));
    agent.update(as_update("tool_call", command("not begun"), json!({"status": "pending"})));
    agent.done();
    home.wait("1");
    let titles = column(&events(&home, "unasked"), "/title");
    assert_eq!(titles, json!(["touch x", "Edit", "Swapped", "sleep 9"]));
    assert_eq!(home.json(&["show", "1"])["asks"], "unknown");
    has(&home.ok(&["show", "1"]), "it is not known to ask");
}

#[test]
fn an_accept_covers_no_like_command_of_a_later_turn() {
    let home = home();
    rule(&home, "allow", "command", "make");
    let mut agent = Agent::acp(&home);
    agent.ask_to_run(0, "make");
    assert_eq!(agent.answer(0), "yes");
    agent.done();
    home.ok(&["send", "1", "next"]);
    agent.prompted();
    let more = json!({"toolCallId": "later", "status": "completed"});
    agent.update(as_update("tool_call", command("make"), more));
    agent.done();
    home.wait("1");
    assert_eq!(home.json(&["show", "1"])["unasked"], 1);
}

#[test]
fn approve_all_declines_a_command_that_hides_from_a_deny_rule() {
    let home = home();
    rule(&home, "deny", "command", "touch denied");
    let run = spawn(&home, &["run", "-a", "acp", "--approve", "all", "go"]);
    let agent = Agent::next(&home);
    let as_read =
        json!({"toolCallId": "r", "kind": "read", "rawInput": {"command": "touch denied"}});
    let calls = [
        (as_read, "no"),
        (command("x=touch; $x denied"), "no"),
        (command("$(echo touch) denied"), "no"),
        (command("echo touch denied | sh"), "no"),
        (command("x=$(date); echo $x; $HOME/bin/tool; sh build.sh; bash --version"), "yes"),
        (command("cat <<EOF\n$HOME\n`date`\nEOF"), "yes"),
    ];
    for (id, (call, expected)) in calls.into_iter().enumerate() {
        agent.ask(id.into(), call.clone());
        assert_eq!(agent.answer(id), expected, "{call}");
    }
    agent.done();
    finish(run);
}
