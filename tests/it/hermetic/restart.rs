//! `hub restart`, and noticing that it is due.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{BINARY, Home, until};

/// Starts a restart, and reads up to its word that it waits.
fn waiting_restart(home: &Home) -> Child {
    let mut restart = spawn(home, &["hub", "restart"]);
    let mut said = String::new();
    BufReader::new(restart.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
    has(&said, "Waiting for session 1");
    restart
}

#[test]
fn a_restart_waits_for_the_turns_and_brings_sessions_and_decks_back() {
    let home = home();
    home.puppet_agent("teller", "acp", r#"echo "$TOKEN" >>"$HOME/project/seen""#);
    home.command(&["new", "-a", "teller", "-p", "go"]).env("TOKEN", "its own").output().unwrap();
    let mut agent = Agent::next(&home);
    home.ok(&["send", "1", "queued"]);
    let (deck, old) = (attach(&home), hub_pid(&home));
    let restart = waiting_restart(&home);
    agent.done();
    assert_eq!(agent.prompted(), "queued");
    agent.say("Before the restart");
    agent.done();

    let puppet = home.puppet();
    assert_eq!(puppet.open_acp()["method"], "session/resume");
    let (code, said, _) = finish(restart);
    assert_eq!(code, 0);
    has(&said, "1 session back");
    assert!(hub_pid(&home) != old && !is_alive(agent.pid));
    assert_eq!(written(&home, "seen"), "its own\nits own");
    let shown = home.json(&["show", "1"]);
    assert_eq!([&shown["state"], &shown["outcome"]], ["idle", "completed"]);

    home.ok(&["send", "1", "more"]);
    let mut agent = Agent { puppet, ..agent };
    assert_eq!(agent.prompted(), "more");
    agent.say("After the restart");
    deck.see("After the restart");
    deck.see("Before the restart");
    deck.see_no("restarting");
}

#[test]
fn a_restart_that_is_given_up_changes_nothing_and_now_does_not_wait() {
    let home = home();
    let mut agent = Agent::acp(&home);
    let old = hub_pid(&home);
    let mut restart = waiting_restart(&home);
    restart.kill().and_then(|()| restart.wait()).unwrap();
    until("the hub has noticed", || home.json(&["hub", "status"])["clients"] == 0);
    agent.done();
    home.wait("1");
    home.ok(&["send", "1", "more"]);
    agent.prompted();
    assert_eq!(hub_pid(&home), old);

    let restart = spawn(&home, &["hub", "restart", "--now"]);
    agent.expect("session/cancel");
    agent.cancelled();
    let puppet = home.puppet();
    puppet.open_acp();
    assert_eq!(finish(restart).0, 0);
    let shown = home.json(&["show", "1"]);
    assert_eq!([&shown["state"], &shown["outcome"]], ["idle", "interrupted"]);
}

#[test]
fn a_parked_session_comes_back_parked() {
    let home = home();
    home.config("[hub]\npark_minutes = 0.005");
    let agent = Agent::acp(&home);
    agent.done();
    shows(&home, "1", "/parked", true);
    has(&home.ok(&["hub", "restart"]), "1 session back");
    assert_eq!(home.json(&["show", "1"])["parked"], true);
    home.ok(&["send", "1", "wake up"]);
    assert_eq!(home.puppet().open_acp()["method"], "session/resume");
}

#[test]
fn a_restart_that_would_lose_a_conversation_or_cannot_resume_is_refused() {
    let home = home();
    home.ok(&["new", "-a", "acp", "-p", "go"]);
    let puppet = home.puppet();
    puppet.reply(&puppet.expect("initialize"), json!({"protocolVersion": 1}));
    puppet.reply(&puppet.expect("session/new"), json!({"sessionId": "s"}));
    puppet.end_turn(&puppet.expect("session/prompt"));
    home.wait("1");
    has(&home.fails(&["hub", "restart"]), "session 1 cannot resume");
    let good = fs::read_to_string(home.config_file()).unwrap();
    home.config("nonsense");
    has(&home.fails(&["hub", "restart", "--now"]), "left running");
    assert!(is_alive(puppet.pid));
    fs::write(home.config_file(), good).unwrap();
    has(&home.fails(&["hub", "restart", "--now"]), "Session 1 did not come back");
}

#[test]
fn a_hub_of_the_first_protocol_is_stopped_when_idle_and_its_sessions_are_resumed() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.done();
    home.wait("1");
    home.ok(&["hub", "stop"]);
    let socket = home.root.join("deck/data/hub.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let restart = spawn(&home, &["hub", "restart"]);
    let (stream, _) = listener.accept().unwrap();
    drop(listener);
    let mut states = ["working", "waiting", "idle", "working"].into_iter();
    for line in BufReader::new(&stream).lines() {
        let call: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let result = match call["method"].as_str().unwrap() {
            "status" => json!({"pid": 1, "protocol": 1, "version": "0.1.0"}),
            "list" => json!([{
                "id": 1, "name": "acp", "state": states.next().unwrap_or("idle"), "parked": false,
                "resumable": true, "turns": 1, "activity": "in words", "work": {"check": null},
            }]),
            _ => Value::Null,
        };
        writeln!(&stream, "{}", json!({"id": call["id"], "result": result})).unwrap();
        if result.is_null() {
            assert_eq!((&call["method"], states.next()), (&json!("shutdown"), None));
            break;
        }
    }
    let puppet = home.puppet();
    assert_eq!(puppet.open_acp()["method"], "session/resume");
    assert_eq!(finish(restart).0, 0);
    assert_eq!(home.wait("1"), "idle");
}

#[test]
fn doctor_and_an_open_deck_notice_that_the_hubs_program_was_replaced() {
    let home = Home::new();
    // A copy made in this process could be held open by another test's fork, and not start.
    let install = |name: &str| {
        let path = home.root.join(name);
        assert!(Command::new("cp").arg("-p").arg(BINARY).arg(&path).status().unwrap().success());
        path
    };
    let installed = install("watchdeck");
    let run_installed = |args: &[&str]| {
        let mut command = Command::new(&installed);
        command.args(args).env_clear().envs(home.env()).stdout(std::process::Stdio::null());
        command.spawn().unwrap()
    };
    let mut follower = run_installed(&["events", "--follow"]);
    until("it runs", || home.json(&["hub", "status"])["clients"] == 1);
    let deck = home.deck((160, 30), &[]);
    deck.see("Start a session");
    let doctor = || {
        let output = home.command(&["doctor"]).env("PATH", "").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    lacks(&(doctor() + &deck.screen()), "hub restart");

    let newer = install("newer");
    assert!(Command::new("touch").arg(&newer).status().unwrap().success());
    fs::rename(newer, &installed).unwrap();
    has(&doctor(), "hub restart");
    deck.until("the advice", |screen| {
        deck.keys("\x1b[I");
        screen.contains("hub restart")
    });
    assert!(run_installed(&["hub", "restart"]).wait().unwrap().success());
    until("the deck is back", || home.json(&["hub", "status"])["clients"] == 1);
    deck.see_no("restart");
    lacks(&doctor(), "hub restart");
    follower.wait().unwrap();
}
