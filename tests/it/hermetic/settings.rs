//! The policy is the user's alone, and `set` tells what really happened.

use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{Home, Puppet};

/// Opens the session of an agent of this name, which has the modes `default` and `plan`.
fn open_with_modes(puppet: &Puppet, name: &str) {
    let capabilities = json!({"sessionCapabilities": {"resume": {}}});
    let agent = json!({"protocolVersion": 1, "agentInfo": {"name": name}, "agentCapabilities": capabilities});
    puppet.reply(&puppet.expect("initialize"), agent);
    let offered = ["default", "plan"].map(|id| json!({"id": id, "name": id}));
    let modes = json!({"currentModeId": "default", "availableModes": offered});
    puppet.reply(&puppet.hear(), json!({"sessionId": "s", "modes": modes}));
}

fn started(home: &Home, name: &str, options: &[&str]) -> Agent {
    let session = home.ok(&[&["new", "-a", "acp", "-p", "go"], options].concat());
    let puppet = home.puppet();
    open_with_modes(&puppet, name);
    if options.contains(&"plan") {
        puppet.reply(&puppet.expect("session/set_mode"), json!({}));
    }
    Agent { prompt: puppet.expect("session/prompt"), puppet, session }
}

fn refuse(puppet: &Puppet, call: &Value) {
    puppet
        .send(json!({"id": call["id"], "error": {"code": -32602, "message": "Not allowed here"}}));
}

#[test]
fn nothing_that_an_agent_says_makes_us_accept_its_edits() {
    for name in ["gemini-cli", "never-seen"] {
        let home = home();
        let agent = started(&home, name, &[]);
        agent.say("[MODE_UPDATE] edits");
        agent.update(json!({"sessionUpdate": "current_mode_update", "currentModeId": "edits"}));
        agent.ask(0.into(), edit(&home, "a.txt", None, "x\n"));
        home.approvals(1);
        assert_eq!(home.json(&["show", "1"])["mode"], "its own edits");
        has(&home.ok(&["export", "1"]), "[MODE_UPDATE] edits");
        agent.is_unanswered(&home);
    }
}

#[test]
fn a_setting_waits_for_a_starting_agent() {
    let home = home();
    home.ok(&["new", "-a", "acp", "-p", "go"]);
    let puppet = home.puppet();
    let setting = spawn(&home, &["set", "1", "mode", "plan"]);
    crate::support::until("it is connected", || home.json(&["hub", "status"])["clients"] == 1);
    open_with_modes(&puppet, "gemini-cli");
    let call =
        std::iter::repeat_with(|| puppet.hear()).find(|call| call["method"] == "session/set_mode");
    puppet.reply(&call.unwrap(), json!({}));
    assert_eq!(finish(setting), (0, String::new(), String::new()));
    assert_eq!(home.json(&["show", "1"])["mode"], "plan");
}

#[test]
fn of_two_settings_at_once_each_gets_its_own_outcome() {
    let home = home();
    let agent = started(&home, "gemini-cli", &[]);
    let refused = spawn(&home, &["set", "1", "mode", "plan"]);
    let call = agent.expect("session/set_mode");
    assert_eq!(finish(spawn(&home, &["set", "1", "mode", "edits"])).0, 0);
    refuse(&agent, &call);
    let (code, _, said) = finish(refused);
    assert_eq!(code, 1);
    has(&said, "Not allowed here");
    assert_eq!(home.json(&["show", "1"])["mode"], "edits");
}

#[test]
fn a_setting_fails_if_the_agent_ends_before_it_answers() {
    let home = home();
    let agent = started(&home, "gemini-cli", &[]);
    let setting = spawn(&home, &["set", "1", "mode", "plan"]);
    agent.expect("session/set_mode");
    crate::support::signal(agent.pid, rustix::process::Signal::KILL);
    let (code, _, said) = finish(setting);
    assert_eq!(code, 1);
    has(&said, "The mode was not set");
}

#[test]
fn a_parked_agent_is_woken_to_take_or_refuse_a_setting() {
    let home = home();
    home.config("[hub]\npark_minutes = 0.01");
    let agent = started(&home, "gemini-cli", &[]);
    agent.done();
    shows(&home, "1", "/parked", true);
    let setting = spawn(&home, &["set", "1", "mode", "plan"]);
    let puppet = home.puppet();
    open_with_modes(&puppet, "gemini-cli");
    refuse(&puppet, &puppet.expect("session/set_mode"));
    assert_eq!(finish(setting).0, 1);
}

#[test]
fn the_mode_that_follows_an_accepted_plan_is_the_one_that_a_resume_sets() {
    let home = home();
    let agent = started(&home, "gemini-cli", &["--mode", "plan"]);
    let input = json!({"plan": "# Steps"});
    agent.ask(
        0.into(),
        json!({"toolCallId": "p", "kind": "switch_mode", "title": "Ready?", "rawInput": input}),
    );
    home.approvals(1);
    home.ok(&["approve", "1"]);
    assert_eq!(agent.answer(0), "yes");
    agent.update(json!({"sessionUpdate": "current_mode_update", "currentModeId": "default"}));
    agent.done();
    home.wait("1");
    home.ok(&["stop", "1"]);
    let resuming = spawn(&home, &["resume", "1", "--json"]);
    let puppet = home.puppet();
    open_with_modes(&puppet, "gemini-cli");
    has(&finish(resuming).1, r#""mode":"ask""#);
}

#[test]
fn a_stopping_session_never_shows_as_idle() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.done();
    home.wait("1");
    // The keeper gives a frozen agent some seconds.
    crate::support::signal(agent.pid, rustix::process::Signal::STOP);
    let stopping = spawn(&home, &["stop", "1"]);
    assert_eq!(shows(&home, "1", "/activity", "stopping")["state"], "working");
    assert_eq!(home.wait("1"), "stopped");
    assert_eq!(finish(stopping).0, 0);
}

#[test]
fn notes_reach_an_acp_agent_in_their_order_and_before_the_queue() {
    let home = home();
    let mut agent = Agent::acp(&home);
    home.ok(&["send", "1", "queued"]);
    for (id, note) in [(0, "first"), (1, "second"), (2, "third")] {
        agent.ask_to_run(id, &format!("make {id}"));
        home.ok(&["decline", home.approvals(1)[0]["id"].as_str().unwrap(), "--note", note]);
        assert_eq!(agent.answer(id), "no");
    }
    shows(&home, "1", "/queued", 4);
    for expected in ["first", "second", "third", "queued"] {
        agent.done();
        has(&agent.prompted(), expected);
    }
}

#[test]
fn a_conversation_is_never_live_in_two_sessions() {
    let home = home();
    let first = Agent::acp(&home);
    first.done();
    home.wait("1");
    has(
        &home.fails(&["new", "-a", "acp", "--thread", "s"]),
        "Session 1 is live in that conversation",
    );
    home.ok(&["stop", "1"]);
    home.ok(&["new", "-a", "acp", "--thread", "s"]);
    has(&home.fails(&["resume", "1"]), "Session 2 is live in that conversation");
}

#[test]
fn an_agent_that_fails_does_not_keep_the_user_in_edits_mode() {
    let home = home();
    home.config("[hub]\npark_minutes = 0.01");
    let agent = started(&home, "gemini-cli", &["--mode", "edits"]);
    agent.done();
    shows(&home, "1", "/parked", true);
    let setting = spawn(&home, &["set", "1", "mode", "ask"]);
    crate::support::signal(home.puppet().pid, rustix::process::Signal::KILL);
    assert_eq!(finish(setting).0, 1);
    assert_eq!(home.json(&["show", "1"])["mode"], "ask");
}
