//! The background process: one of it, private, and never in the way.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::mpsc::channel;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{signal, until};

#[test]
fn starts_at_once_give_one_hub() {
    let home = home();
    let starts: Vec<_> = (0..6).map(|_| spawn(&home, &["new", "-a", "acp"])).collect();
    let mut results: Vec<_> = starts.into_iter().map(finish).collect();
    results.sort();
    assert_eq!(results, Vec::from_iter((1..=6).map(|id| (0, format!("{id}\n"), String::new()))));
    assert_eq!(home.json(&["hub", "status"])["live_sessions"], 6);
}

#[test]
fn an_unused_hub_leaves_and_the_next_command_starts_another() {
    let home = home();
    assert_eq!(home.json(&["hub", "status"]), json!({"running": false, "pid": null}));
    let agent = Agent::acp(&home);
    let hub = hub_pid(&home);
    agent.done();
    home.ok(&["stop", "1"]);
    until("the hub has left", || !is_alive(hub));
    assert!(!home.root.join("deck/data/hub.sock").exists());
    assert_eq!(home.ok(&["hub", "status"]), "not running");
    assert_eq!(home.wait("1"), "stopped");
}

#[test]
fn an_idle_agent_is_parked_and_wakes_for_the_next_prompt() {
    let home = home();
    home.config("[hub]\npark_minutes = 0.01");
    let agent = Agent::acp(&home);
    agent.done_using(100, 10);
    assert_eq!(shows(&home, "1", "/parked", true)["state"], "idle");
    until("the agent has gone", || !is_alive(agent.pid));
    home.ok(&["send", "1", "wake up"]);
    let puppet = home.puppet();
    let opening = puppet.open_acp();
    assert_eq!(opening["method"], "session/resume");
    assert_eq!(opening["params"]["sessionId"], "s");
    let mut agent = Agent { puppet, ..agent };
    assert_eq!(agent.prompted(), "wake up");
    agent.done_using(100, 10);
    assert_eq!(home.wait("1"), "idle");
    assert_eq!(home.json(&["show", "1"])["tokens"]["input"], 200);
}

#[test]
fn a_session_wakes_with_its_own_ssh_agent_while_that_lives_and_then_with_the_newest() {
    let home = home();
    home.config("[hub]\npark_minutes = 0.005");
    home.puppet_agent("teller", "acp", r#"echo "${SSH_AUTH_SOCK##*/}" >>"$HOME/project/seen""#);
    let [first, second] = ["first", "second"].map(|name| UnixListener::bind(home.root.join(name)));
    let turn_from = |login: &str, args: &[&str]| {
        let output = home.command(args).env("SSH_AUTH_SOCK", home.root.join(login)).output();
        assert!(output.unwrap().status.success());
        let agent = Agent::next(&home);
        agent.done();
        shows(&home, "1", "/parked", true);
    };
    turn_from("first", &["new", "-a", "teller", "-p", "go"]);
    turn_from("second", &["send", "1", "go"]);
    second.as_ref().unwrap().set_nonblocking(true).unwrap();
    // The file stays, as that of a killed agent does.
    drop(first);
    until("nobody holds it", || UnixStream::connect(home.root.join("first")).is_err());
    turn_from("gone", &["send", "1", "go"]);
    assert_eq!(written(&home, "seen"), "first\nfirst\nsecond");
    assert!(second.unwrap().accept().is_err(), "watchdeck connected to the ssh agent");
}

#[test]
fn an_agent_is_not_parked_while_a_command_runs() {
    let home = home();
    home.config("[hub]\npark_minutes = 0.01");
    let busy = Agent::codex(&home, &[]);
    let item = |status| {
        let item = json!({
            "type": "commandExecution", "id": "c", "command": "serve", "processId": "7", "status": status
        });
        json!({"threadId": "t", "item": item})
    };
    busy.notify("item/started", item("inProgress"));
    busy.codex_turn(PARENT, "completed");
    home.wait("1");
    // This one went idle later, so once it is parked the other's time is up too.
    let idle = Agent::acp(&home);
    idle.done();
    shows(&home, "2", "/parked", true);
    assert_eq!(home.json(&["show", "1"])["parked"], false);
    busy.notify("item/completed", item("completed"));
    shows(&home, "1", "/parked", true);
}

#[test]
fn of_two_decks_only_the_first_answer_counts() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    let decks = [attach(&home), attach(&home)];
    decks.iter().for_each(|deck| deck.see("$ touch marker"));
    // Both answer before either can hear of the other.
    let hub = hub_pid(&home);
    signal(hub, Signal::STOP);
    decks[0].press("n");
    decks[1].keys("y");
    decks.iter().for_each(|deck| deck.see_no("Run a command"));
    signal(hub, Signal::CONT);
    let (loser, verdict) = if agent.answer(0) == "no" { (1, "declined") } else { (0, "accepted") };
    decks[loser].see(&format!("already {verdict}"));
    agent.hears_nothing();
    assert_eq!(column(&home.json(&["decisions"]), "/decision"), json!([verdict]));
    has(&home.fails(&["approve", "1"]), "already");

    agent.ask_to_run(1, "touch other");
    decks.iter().for_each(|deck| deck.see("$ touch other"));
    decks[1].press("y");
    decks[0].see_no("Run a command");
    assert_eq!(agent.answer(1), "yes");
}

#[test]
fn a_request_outlives_a_killed_deck() {
    let home = home();
    let deck = home.deck((100, 30), &["-a", "acp", "-p", "go"]);
    let agent = Agent::next(&home);
    agent.say("Shown before");
    agent.ask_to_run(0, "touch marker");
    deck.see("$ touch marker");
    signal(deck.pid(), Signal::KILL);
    let deck = attach(&home);
    deck.see("Shown before");
    deck.see("$ touch marker");
    deck.press("y");
    assert_eq!(agent.answer(0), "yes");
}

#[test]
fn only_the_user_can_open_the_data_however_long_its_path() {
    let home = home();
    let long = home.root.join("a-long-folder-name".repeat(10));
    fs::rename(home.root.join("deck"), &long).unwrap();
    std::os::unix::fs::symlink(&long, home.root.join("deck")).unwrap();
    for args in [&["new", "-a", "acp"][..], &["show", "1"]] {
        let output = home.command(args).env("WATCHDECK_HOME", &long).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let mode = |name| fs::metadata(long.join("data").join(name)).unwrap().permissions().mode();
    assert_eq!(mode("") & 0o777, 0o700);
    for name in ["hub.sock", "hub.log", "journal.db", "journal.db-wal", "journal.db-shm"] {
        assert_eq!(mode(name) & 0o777, 0o600, "{name}");
    }
}

#[test]
fn an_older_hub_is_explained_and_left_running() {
    let home = home();
    let socket = home.root.join("deck/data/hub.sock");
    fs::create_dir(socket.parent().unwrap()).unwrap();
    let (listener, (note, methods)) = (UnixListener::bind(&socket).unwrap(), channel());
    let mut old = std::process::Command::new("sleep").arg("600").spawn().unwrap();
    let status = json!({"pid": old.id(), "protocol": 0, "version": "0.0.1", "live_sessions": 3});
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                let call: Value = serde_json::from_str(&line).unwrap();
                note.send(call["method"].clone()).ok();
                writeln!(&stream, "{}", json!({"id": call["id"], "result": status})).ok();
            }
        }
    });
    let (told, status) = (home.run(&["ls"]), home.json(&["hub", "status"]));
    let was_left = old.try_wait().unwrap().is_none();
    old.kill().and_then(|()| old.wait()).unwrap();
    assert!(was_left && told.status.code() == Some(1) && status["version"] == "0.0.1");
    for part in ["0.0.1", "3 live sessions", "watchdeck hub restart", "watchdeck hub stop"] {
        has(&String::from_utf8_lossy(&told.stderr), part);
    }
    let mut deck = home.deck((200, 24), &[]);
    assert_eq!(deck.exit_code(), 1);
    deck.see("watchdeck hub stop");
    assert!(methods.try_iter().all(|method| method == "status"));
    home.ok(&["hub", "stop"]);
    assert_eq!(methods.try_iter().last().unwrap(), "shutdown");
}

#[test]
fn a_session_gets_its_clients_environment_and_none_reaches_the_disk() {
    let home = home();
    let prelude = r#"echo "$ONLY_FIRST|$TOKEN|$PWD" >"$HOME/project/seen$WATCHDECK_SESSION""#;
    home.puppet_agent("teller", "acp", prelude);
    home.write("sub/file", "");
    let new = || home.command(&["new", "-a", "teller", "-p", "go"]);
    new().env("ONLY_FIRST", "stale").env("TOKEN", "hush-one").output().unwrap();
    let first = Agent::next(&home);
    new().env("TOKEN", "hush-two").current_dir(home.project.join("sub")).output().unwrap();
    let second = Agent::next(&home);
    let project = home.project.display();
    assert_eq!(written(&home, "seen1"), format!("stale|hush-one|{project}"));
    assert_eq!(written(&home, "seen2"), format!("|hush-two|{project}/sub"));
    first.done();
    second.done();
    home.wait("2");
    for entry in fs::read_dir(home.root.join("deck/data")).unwrap().flatten() {
        let bytes = fs::read(entry.path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&bytes).contains("hush-"), "{entry:?}");
    }
}

#[test]
fn a_frozen_deck_holds_nobody_up_and_catches_up() {
    let home = home();
    let agent = Agent::acp(&home);
    let (frozen, live) = (attach(&home), attach(&home));
    agent.say("start\n\n");
    frozen.see("start");
    signal(frozen.pid(), Signal::STOP);
    // Each round is its own update, and together they are more than any buffer on the way holds.
    for round in 0..80 {
        agent.say(&format!("{}round {round}.\n\n", "some more words\n\n".repeat(400)));
        live.see(&format!("round {round}."));
    }
    agent.ask_to_run(0, "touch marker");
    live.see("$ touch marker");
    signal(frozen.pid(), Signal::CONT);
    frozen.see("round 79.");
    frozen.see("$ touch marker");
    frozen.press("y");
    assert_eq!(agent.answer(0), "yes");
}

#[test]
fn an_agent_that_does_not_read_holds_up_no_other() {
    let home = home();
    let deaf = Agent::acp(&home);
    deaf.done();
    signal(deaf.pid, Signal::STOP);
    (0..2).for_each(|_| _ = home.ok(&["send", "1", &"long ".repeat(20_000)]));
    let other = Agent::acp(&home);
    other.done();
    assert_eq!(home.wait("2"), "idle");
    signal(deaf.pid, Signal::CONT);
}
