//! `watchdeck run`: one turn with no screen.

use std::io::{Read, Write};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{signal, until};

#[test]
fn each_policy_answers_as_it_says() {
    let home = home();
    rule(&home, "allow", "command", "cargo test");
    rule(&home, "deny", "command", "rm");
    let policies: [(&[&str], _); 3] = [
        (&[], ["yes", "no", "no"]),
        (&["--approve", "all"], ["yes", "yes", "no"]),
        (&["--approve", "none"], ["no", "no", "no"]),
    ];
    for (policy, expected) in policies {
        let run = spawn(&home, &[&["run", "-a", "acp", "go"], policy].concat());
        let agent = Agent::next(&home);
        let answers = ["cargo test 2>&1", "make", "rm x"].map(|line| {
            agent.ask_to_run(0, line);
            agent.answer(0)
        });
        assert_eq!(answers, expected, "{policy:?}");
        agent.ask_question(1);
        assert_eq!(agent.hear()["result"]["action"], "decline");
        agent.done();
        let (code, _, messages) = finish(run);
        assert_eq!(code, 0);
        has(&messages, "run rm x");
    }
}

#[test]
fn the_reply_is_printed_as_it_streams_and_equals_the_whole_text() {
    let home = home();
    let mut run = spawn(&home, &["run", "-a", "acp", "go"]);
    let agent = Agent::next(&home);
    let thought = json!({"type": "text", "text": "not printed"});
    agent.update(json!({"sessionUpdate": "agent_thought_chunk", "content": thought}));
    let block = |n| {
        format!(
            "## Part {n}\n\nSome **wörds** 日本 {n}\n\n```rust\nlet x = {n};\n```\n\n- a\n- b\n\n"
        )
    };
    let text: Vec<char> = (0..400).map(block).collect::<String>().chars().collect();
    let mut stdout = run.stdout.take().unwrap();
    for piece in text.chunks(997) {
        piece.chunks(7).for_each(|chunk| agent.say(&String::from_iter(chunk)));
        let expected = String::from_iter(piece);
        let mut printed = vec![0; expected.len()];
        stdout.read_exact(&mut printed).unwrap();
        assert_eq!(String::from_utf8_lossy(&printed), expected);
    }
    agent.update(as_update("tool_call", command("ls"), json!({"status": "completed"})));
    agent.say("The end");
    agent.done();
    assert_eq!(std::io::read_to_string(stdout).unwrap(), "\nThe end\n");
    assert_eq!(finish(run).0, 0);
}

#[test]
fn the_prompt_can_come_from_stdin_and_the_result_as_json() {
    let home = home();
    let mut command = home.command(&["run", "-a", "acp", "--json", "--name", "job"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut run = command.spawn().unwrap();
    run.stdin.take().unwrap().write_all(b"two\nlines\n").unwrap();
    let agent = Agent::next(&home);
    assert_eq!(agent.prompt["params"]["prompt"][0]["text"], "two\nlines");
    assert_eq!(column(&home.json(&["ls"]), "/name"), json!(["job"]));
    agent.say("Hello");
    agent.done_using(1000, 100);
    let (code, printed, _) = finish(run);
    let session: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!((code, &session["reply"]), (0, &json!("Hello")));
    assert_eq!(session["cost"]["usd"], 0.02);
    assert_eq!(home.wait("job"), "stopped");
    assert!(!is_alive(agent.pid));
}

#[test]
fn a_failed_turn_or_agent_exits_with_one() {
    let home = home();
    let run = spawn(&home, &["run", "-a", "acp", "go"]);
    let agent = Agent::next(&home);
    agent.send(json!({"id": agent.prompt["id"], "error": {"code": 500, "message": "on fire"}}));
    let (code, printed, message) = finish(run);
    assert_eq!((code, printed.as_str()), (1, ""));
    has(&message, "on fire");

    home.config("[agents.dies]\ncommand = ['sh', '-c', 'echo no licence >&2; exit 3']");
    home.config("[agents.absent]\ncommand = ['no-such-agent']");
    has(&home.fails(&["run", "-a", "dies", "go"]), "code 3\nno licence");
    has(&home.fails(&["run", "-a", "absent", "go"]), "`no-such-agent` was not found");
    has(&home.fails(&["run", "-a", "absnet", "go"]), "absent");
    has(&home.fails(&["run", "-a", "acp", "-C", "nowhere", "go"]), "nowhere");
    assert_eq!(home.json(&["ls"]), json!([]));
}

#[test]
fn a_usage_error_exits_with_two_and_starts_nothing() {
    let home = home();
    let mistakes: [&[&str]; 7] = [
        &["run", "go"],
        &["run", "-a", "acp"],
        &["run", "-a", "acp", "--approve", "some", "go"],
        &["run", "-a", "acp", "--budget", "lots", "go"],
        &["cost", "--since", "whenever"],
        &["-p", "go"],
        &["frobnicate"],
    ];
    for args in mistakes {
        let (code, printed, message) = finish(spawn(&home, args));
        assert!(code == 2 && printed.is_empty() && !message.is_empty(), "{args:?}: {message}");
    }
    has(&home.fails(&[]), "needs a terminal");
    assert_eq!(home.ok(&["hub", "status"]), "not running");
}

#[test]
fn a_run_that_is_ended_takes_its_agent_with_it() {
    let home = home();
    for ending in [Signal::INT, Signal::TERM, Signal::KILL] {
        let mut run = spawn(&home, &["run", "-a", "acp", "go"]);
        let agent = Agent::next(&home);
        signal(run.id(), ending);
        agent.expect("session/cancel");
        agent.cancelled();
        assert!(!run.wait().unwrap().success());
        until("the agent has gone", || !is_alive(agent.pid));
    }
}

#[test]
fn a_run_whose_hub_dies_fails() {
    let home = home();
    let run = spawn(&home, &["run", "-a", "acp", "go"]);
    let _agent = Agent::next(&home);
    signal(hub_pid(&home), Signal::KILL);
    let (code, _, message) = finish(run);
    assert_eq!(code, 1);
    has(&message, "The hub has stopped");
}
