//! A session's life from the command line.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::scene::*;

#[test]
fn prompts_queue_and_wait_returns_after_the_last() {
    let home = home();
    assert_eq!(home.ok(&["new", "-a", "acp", "--name", "job"]), "1");
    let puppet = home.puppet();
    assert_eq!(home.json(&["show", "job"])["state"], "starting");
    puppet.open_acp();
    assert_eq!(home.wait("job"), "idle");
    home.ok(&["send", "job", "first"]);
    assert_eq!(home.json(&["send", "1", "second"])["queued"], 1);
    let (code, state, _) = finish(spawn(&home, &["wait", "job", "--timeout", "0.01"]));
    assert_eq!((code, state.as_str()), (1, "working\n"));
    let wait = spawn(&home, &["wait", "job", "--json"]);
    let mut agent = Agent { puppet, session: "1".into(), prompt: Value::Null };
    for text in ["first", "second"] {
        assert_eq!(agent.prompted(), text);
        agent.done_using(100, 10);
    }
    let session: Value = serde_json::from_str(&finish(wait).1).unwrap();
    let expected = json!({
        "id": "1", "name": "job", "agent": "acp", "model": "claude-opus-5-5", "cwd": home.project,
        "state": "idle", "pending": 0, "thread": "s", "pid": agent.pid,
        "tokens": {"input": 200, "cache_read": 0, "cache_write": 0, "output": 20, "reasoning": 0, "partial": false, "unverified": true},
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&session[key], value, "{key}");
    }
    has(&home.ok(&["show", "job"]), "200 in (0 cached), 20 out");
    has(&home.fails(&["new", "-a", "acp", "--name", "job"]), "already named");
    has(&home.fails(&["show", "nobody"]), "no session");
    has(&home.fails(&["send", "9", "hello"]), "no session");
}

#[test]
fn interrupt_returns_once_the_turn_has_ended() {
    let home = home();
    let agent = Agent::acp(&home);
    let interrupt = spawn(&home, &["interrupt", "1", "--json"]);
    agent.expect("session/cancel");
    agent.cancelled();
    let session: Value = serde_json::from_str(&finish(interrupt).1).unwrap();
    assert_eq!((&session["state"], &session["outcome"]), (&json!("idle"), &json!("interrupted")));
    home.ok(&["interrupt", "1"]);
    agent.expect("session/cancel");
}

#[test]
fn codex_resumes_after_the_hub_with_its_settings_and_no_doubled_tokens() {
    let home = home();
    let agent = Agent::codex(&home, &[]);
    agent.codex_usage(PARENT, [1000, 0, 100], [1000, 0, 100]);
    agent.codex_turn(PARENT, "completed");
    home.wait("1");
    home.ok(&["hub", "stop"]);
    assert!(!is_alive(agent.pid));
    has(&home.fails(&["send", "1", "hello"]), "watchdeck resume 1");

    let resume = spawn(&home, &["resume", "1"]);
    let agent = Agent { puppet: home.puppet(), ..agent };
    let opening = agent.open_codex();
    assert_eq!(opening["method"], "thread/resume");
    assert_eq!(opening["params"]["approvalPolicy"], "on-request");
    agent.codex_usage(PARENT, [1000, 0, 100], [1000, 0, 100]);
    assert_eq!(finish(resume).0, 0);
    home.ok(&["send", "1", "more"]);
    agent.reply(&agent.expect("turn/start"), json!({"turn": {"id": "u2"}}));
    agent.codex_usage(("t", "u2"), [3000, 0, 300], [2000, 0, 200]);
    agent.codex_turn(("t", "u2"), "completed");
    home.wait("1");
    let session = home.json(&["show", "1"]);
    assert_eq!(
        (&session["tokens"]["input"], &session["cost"]["usd"]),
        (&json!(3000), &json!(0.06))
    );
}

#[test]
fn a_replay_on_resume_doubles_no_message() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.say("Said once");
    agent.done();
    home.wait("1");
    home.ok(&["stop", "1"]);
    let resume = spawn(&home, &["resume", "1"]);
    let agent = home.puppet();
    agent.reply(&agent.expect("initialize"), json!({"agentCapabilities": {"loadSession": true}}));
    let load = agent.expect("session/load");
    agent.say("Said once");
    agent.reply(&load, json!({}));
    assert_eq!(finish(resume).0, 0);
    assert_eq!(home.ok(&["export", "1"]).matches("Said once").count(), 1);
}

#[test]
fn an_agent_that_cannot_resume_says_so_and_keeps_its_transcript() {
    let home = home();
    home.ok(&["new", "-a", "acp", "-p", "go"]);
    let agent = home.puppet();
    agent.reply(&agent.expect("initialize"), json!({"protocolVersion": 1}));
    agent.reply(&agent.expect("session/new"), json!({"sessionId": "s"}));
    let prompt = agent.expect("session/prompt");
    agent.say("Remember me");
    agent.end_turn(&prompt);
    home.wait("1");
    home.ok(&["stop", "1"]);
    has(&home.fails(&["resume", "1"]), "cannot resume");
    let resume = spawn(&home, &["resume", "1", "--afresh"]);
    let agent = home.puppet();
    assert_eq!(agent.open_acp()["method"], "session/new");
    assert_eq!(finish(resume).0, 0);
    has(&home.ok(&["export", "1"]), "Remember me");
}

#[test]
fn a_stopped_session_is_listed_found_and_exported_until_it_is_removed() {
    let home = home();
    let agent = Agent::acp_with(&home, &["-a", "acp", "--name", "job"]);
    agent.say("The Flux");
    agent.say("capacitor is 日本語");
    let ended = json!({"status": "completed", "rawOutput": "``` inside"});
    agent.update(as_update("tool_call", command("ls"), ended));
    agent.done();
    home.wait("job");
    has(&home.ok(&["ls"]), "job   acp    idle");
    has(&home.fails(&["rm", "job"]), "watchdeck stop 1");
    assert_eq!(home.json(&["stop", "job"])["state"], "stopped");
    assert_eq!(home.json(&["ls"]), json!([]));
    assert_eq!(column(&home.json(&["ls", "--all"]), "/state"), json!(["stopped"]));

    for (words, hits) in [("fluxcap IS", 1), ("本語", 1), ("flux absent", 0), ("\"(*", 0)] {
        assert_eq!(home.json(&["search", words]).as_array().unwrap().len(), hits, "{words}");
    }
    has(&home.ok(&["search", "flux"]), "job   The Fluxcapacitor");
    let markdown = home.ok(&["export", "job"]);
    for part in ["# job", "> go", "The Fluxcapacitor", "````text\n``` inside\n````"] {
        has(&markdown, part);
    }
    let lines = home.ok(&["export", "job", "--format", "jsonl"]);
    let items = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(column(&items, "/type"), json!(["prompt", "message", "tool"]));

    home.ok(&["rm", "job"]);
    assert_eq!(
        [home.json(&["ls", "--all"]), home.json(&["search", "flux"])],
        [json!([]), json!([])]
    );
    home.fails(&["export", "1"]);
    assert_eq!(home.ok(&["new", "-a", "acp"]), "2");
}

#[test]
fn events_are_numbered_and_can_be_followed() {
    let home = home();
    let mut follower = spawn(&home, &["events", "--follow"]);
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make");
    agent.is_unanswered(&home);
    agent.done_using(10, 1);
    home.wait("1");
    let events = home.json(&["events"]);
    let events = events.as_array().unwrap();
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines().take(events.len());
    let followed: Vec<Value> =
        lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert_eq!(&followed, events);
    assert!(events.iter().zip(1..).all(|(event, seq)| event["seq"] == seq));
    let kinds = events.iter().map(|event| &event["type"]).filter(|kind| *kind != "state");
    assert_eq!(kinds.collect::<Vec<_>>(), ["prompt", "request", "decision", "usage", "turn"]);
    assert_eq!(home.json(&["events", "--after", "2"]), json!(events[2..]));
}

#[test]
fn no_control_byte_of_an_agent_is_printed() {
    let home = home();
    let nasty = "evil\x1b[2J\x1b]0;t\x07\r\x08\u{9b}\u{202e}\x7f!";
    let run = spawn(&home, &["run", "-a", "acp", "go"]);
    let agent = Agent::next(&home);
    nasty.chars().for_each(|character| agent.say(&character.to_string()));
    agent.ask_to_run(0, nasty);
    agent.answer(0);
    agent.write(format!("{nasty}\n").as_bytes());
    agent.send(json!({"id": agent.prompt["id"], "error": {"code": 1, "message": nasty}}));
    let (_, printed, messages) = finish(run);
    let mut outputs = vec![printed, messages];

    let agent = Agent::acp(&home);
    agent.write(format!("{nasty}\n").as_bytes());
    agent.update(json!({"sessionUpdate": "session_info_update", "title": nasty}));
    agent.ask_to_run(0, nasty);
    agent.ask(json!(1), edit(&home, nasty, None, nasty));
    home.approvals(2);
    for words in [
        "ls --all",
        "ls --json",
        "show 2",
        "show 1 --json",
        "export 1",
        "export 2",
        "export 1 --format jsonl",
        "search evil",
        "events",
        "approvals",
        "approvals --json",
        "decisions",
        "log 2",
    ] {
        outputs.push(home.ok(&words.split(' ').collect::<Vec<_>>()));
    }
    for output in outputs {
        has(&output, "evil");
        let acts = |character: char| {
            character.is_control() && character != '\n' || character == '\u{202e}'
        };
        assert!(!output.contains(acts), "{output:?}");
    }
}

#[test]
fn a_mistake_in_the_config_names_its_line_and_the_right_spelling() {
    let home = crate::support::Home::new();
    home.config("[budget]\ndaily_usb = 4");
    let message = home.fails(&["new", "-a", "codex"]);
    for part in ["config.toml", "2", "daily_usb", "daily_usd"] {
        has(&message, part);
    }
}

#[test]
fn a_setting_waits_for_the_agent_to_start() {
    let home = home();
    home.ok(&["new", "-a", "cx"]);
    let setting = spawn(&home, &["set", "1", "mode", "edits"]);
    shows(&home, "1", "/state", "starting");
    crate::support::until("it has reached the hub", || {
        home.json(&["hub", "status"])["clients"] != 0
    });
    let puppet = home.puppet();
    puppet.open_codex();
    assert_eq!(finish(setting).0, 0);
    assert_eq!(home.json(&["show", "1"])["mode"], "edits");
}
