//! Signing in, paged lists and Cursor's own requests.

use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{Home, Puppet};

fn refuse_to_open(home: &Home, methods: Value) -> Puppet {
    let puppet = home.puppet();
    let agent = json!({"protocolVersion": 1, "authMethods": methods});
    puppet.reply(&puppet.expect("initialize"), agent);
    let error = json!({"code": -32000, "message": "Authentication required"});
    puppet.send(json!({"id": puppet.expect("session/new")["id"], "error": error}));
    puppet
}

fn methods() -> Value {
    json!([
        {"id": "tui", "name": "In a terminal", "type": "terminal", "args": ["login", "--web"]},
        {"id": "browser", "name": "In a browser"},
    ])
}

fn decide(home: &Home, words: &[&str]) {
    home.ok(&[words, &[home.approvals(1)[0]["id"].as_str().unwrap()]].concat());
}

#[test]
fn the_user_picks_a_way_to_sign_in_and_the_session_opens() {
    let home = home();
    home.ok(&["new", "-a", "acp", "-p", "go"]);
    let puppet = refuse_to_open(&home, methods());
    decide(&home, &["approve", "--option", "1"]);
    let call = puppet.expect("authenticate");
    assert_eq!(call["params"]["methodId"], "browser");
    puppet.reply(&call, json!({}));
    puppet.reply(&puppet.expect("session/new"), json!({"sessionId": "s"}));
    puppet.expect("session/prompt");
}

#[test]
fn with_a_decline_or_no_user_the_error_says_what_to_run() {
    let home = home();
    home.ok(&["new", "-a", "acp"]);
    let _declined = refuse_to_open(&home, methods());
    decide(&home, &["decline"]);
    has(&shows(&home, "1", "/state", "failed").to_string(), "`login --web`");

    let run = spawn(&home, &["run", "-a", "acp", "--approve", "all", "go"]);
    assert_eq!(refuse_to_open(&home, methods()).try_hear(), None);
    has(&finish(run).2, "`login --web`");
}

#[test]
fn threads_reads_every_page() {
    let home = home();
    let listing = spawn(&home, &["threads", "-a", "acp", "--json"]);
    let puppet = home.puppet();
    let agent = json!({"agentCapabilities": {"sessionCapabilities": {"list": {}}}});
    puppet.reply(&puppet.expect("initialize"), agent);
    let first = json!({"sessions": [{"sessionId": "a"}], "nextCursor": "more"});
    puppet.reply(&puppet.expect("session/list"), first);
    let call = puppet.expect("session/list");
    assert_eq!(call["params"]["cursor"], "more");
    puppet.reply(&call, json!({"sessions": [{"sessionId": "b"}]}));
    let threads = serde_json::from_str(&finish(listing).1).unwrap();
    assert_eq!(column(&threads, "/id"), json!(["a", "b"]));
}

#[test]
fn cursors_questions_and_plans_are_cards() {
    let home = home();
    let agent = Agent::acp(&home);
    let outcome = || agent.hear()["result"]["outcome"].take();
    let options = json!([{"id": "r", "label": "Red"}, {"id": "g", "label": "Green"}]);
    let params = json!({"questions": [{"id": "colour", "prompt": "Which?", "options": options}]});
    agent.send(json!({"id": 0, "method": "cursor/ask_question", "params": params}));
    decide(&home, &["approve", "--answer", "colour=g"]);
    let answers = json!([{"questionId": "colour", "selectedOptionIds": ["g"]}]);
    assert_eq!(outcome(), json!({"outcome": "answered", "answers": answers}));

    let plan = json!({"id": 1, "method": "cursor/create_plan", "params": {"plan": "1. Paint"}});
    for (word, result) in [("approve", "accepted"), ("decline", "rejected")] {
        agent.send(plan.clone());
        decide(&home, &[word]);
        assert_eq!(outcome(), json!({"outcome": result}));
    }
    agent.send(plan);
    home.approvals(1);
    agent.done();
    assert_eq!(outcome(), json!({"outcome": "cancelled"}));
}
