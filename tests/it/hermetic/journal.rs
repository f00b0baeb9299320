//! A journal that cannot be used is explained, and left as it is.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use crate::support::scene::*;
use crate::support::{BINARY, Home, poll, signal, until};

/// A journal with one session in it, and no hub.
fn stored(home: &Home) -> PathBuf {
    let agent = Agent::acp(home);
    agent.say("Worth keeping");
    agent.done();
    home.wait("1");
    home.ok(&["hub", "stop"]);
    home.root.join("deck/data/journal.db")
}

#[track_caller]
fn refused(spoil: impl Fn(&mut Vec<u8>), words: &str) {
    let home = home();
    let file = stored(&home);
    let good = fs::read(&file).unwrap();
    let mut bytes = good.clone();
    spoil(&mut bytes);
    fs::write(&file, &bytes).unwrap();
    let message = home.fails(&["new", "-a", "acp"]);
    for part in [words, "journal.db", "left as it is"] {
        has(&message, part);
    }
    assert!(fs::read(&file).unwrap() == bytes, "the file was changed");
    fs::write(&file, good).unwrap();
    has(&home.ok(&["export", "1"]), "Worth keeping");
}

#[test]
fn a_damaged_journal_is_refused_untouched() {
    refused(|bytes| bytes[..16].fill(b'x'), "damaged");
    refused(|bytes| bytes[4096..].fill(0xa5), "damaged");
    refused(|bytes| bytes.truncate(10_000), "damaged");
}

#[test]
fn a_newer_journal_is_refused_untouched() {
    // SQLite keeps `user_version` at this offset.
    refused(|bytes| bytes[60..64].copy_from_slice(&99u32.to_be_bytes()), "format 99");
}

#[test]
fn a_full_disk_is_explained_and_nothing_is_approved_unrecorded() {
    let home = home();
    stored(&home);
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 2000; exec "$0" new -a acp -p go"#, BINARY]);
    limited.env_clear().envs(home.env()).current_dir(&home.project);
    assert!(limited.output().unwrap().status.success());
    let agent = Agent::next(&home);
    agent.ask_to_run(0, "touch marker");
    home.approvals(1);
    let deck = attach(&home);
    agent.say(&format!("{}\n\n", "x".repeat(998)).repeat(2500));
    deck.see("the disk is full");
    has(&home.ok(&["hub", "status"]), "the disk is full");
    has(&home.fails(&["approve", "1"]), "the disk is full");
    agent.hears_nothing();
    drop(deck);
    home.ok(&["hub", "stop"]);
    until("the agent has gone", || !is_alive(agent.pid));
    has(&home.ok(&["export", "1"]), "Worth keeping");
    assert_eq!(home.wait("2"), "stopped");
    assert_eq!(home.json(&["decisions"])[0]["decision"], "withdrawn");
}

/// Starts a hub that can write only 1 MB to a file, and keeps it alive until the child is ended.
fn start_small_hub(home: &Home) -> Child {
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 2000; exec "$0" events --follow"#, BINARY]);
    let follower = limited.env_clear().envs(home.env()).stdout(Stdio::null()).spawn().unwrap();
    until("it runs", || home.json(&["hub", "status"])["clients"] == 1);
    follower
}

fn fill_disk(agent: &Agent) {
    agent.say(&format!("{}\n\n", "x".repeat(998)).repeat(2500));
}

#[test]
fn on_a_full_disk_a_stop_ends_the_agent_and_nobody_waits_in_silence() {
    let home = home();
    home.repository(&[("a.txt", "one\n")]);
    let mut follower = start_small_hub(&home);
    let agent = Agent::acp(&home);
    let waiting = spawn(&home, &["wait", "1"]);
    fill_disk(&agent);
    let (code, _, said) = finish(waiting);
    assert_eq!(code, 1);
    has(&said, "the disk is full");
    has(&home.fails(&["stop", "1"]), "told to stop all the same");
    until("the agent has gone", || !is_alive(agent.pid));
    home.ok(&["hub", "stop"]);
    follower.wait().unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_prompt_that_waits_for_room_is_not_reported_as_failed_and_arrives_once() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let home = home();
    let mut agent = Agent::acp(&home);
    agent.done();
    home.wait("1");
    let deck = compose(&home);
    let hub = Pid::from_raw(hub_pid(&home) as i32);
    let allow = |current| prlimit(hub, Resource::Fsize, Rlimit { current, maximum: None }).unwrap();
    // The deck has the hub store that the turn was seen, and then nothing.
    deck.see("idle");
    home.ok(&["show", "1"]);
    allow(Some(0));
    let sent = home.run(&["send", "1", "from a script"]);
    assert!(sent.status.success(), "{sent:?}");
    has(&String::from_utf8_lossy(&sent.stderr), "goes out once it is stored");
    allow(None);
    assert_eq!(agent.prompted(), "from a script");

    deck.see_no("the disk is full");
    allow(Some(0));
    deck.prompt("from the deck");
    deck.see("goes out once it is stored");
    lacks(&deck.screen(), "from the deck");
    allow(None);
    agent.done();
    assert_eq!(agent.prompted(), "from the deck");
    assert_eq!(home.json(&["show", "1"])["queued"], 0);
}

#[test]
fn on_a_full_disk_a_run_says_so_and_ends_with_its_agent() {
    let home = home();
    let mut follower = start_small_hub(&home);
    let run = spawn(&home, &["run", "-a", "acp", "--json", "go"]);
    let agent = Agent::next(&home);
    fill_disk(&agent);
    let (code, _, said) = finish(run);
    assert_eq!(code, 1);
    has(&said, "the disk is full");
    until("the agent has gone", || !is_alive(agent.pid));
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

#[test]
fn a_run_does_not_outlive_sigterm_when_the_hub_hangs() {
    let home = home();
    let mut run = spawn(&home, &["run", "-a", "acp", "go"]);
    let agent = Agent::next(&home);
    let hub = hub_pid(&home);
    signal(hub, Signal::STOP);
    signal(run.id(), Signal::TERM);
    let status = poll(|| run.try_wait().unwrap());
    signal(hub, Signal::CONT);
    assert_eq!(status.expect("it is still running").code(), Some(1));
    until("the agent has gone", || !is_alive(agent.pid));
}

#[test]
fn a_run_does_not_outlive_sigterm_when_nobody_reads_its_output() {
    let home = home();
    let mut run = spawn(&home, &["run", "-a", "acp", "go"]);
    let agent = Agent::next(&home);
    agent.say(&format!("{}\n\n", "x".repeat(998)).repeat(500));
    let waiting = || rustix::io::ioctl_fionread(run.stdout.as_ref().unwrap()).unwrap();
    until("the pipe is nearly full", || waiting() > 50_000);
    signal(run.id(), Signal::TERM);
    assert_eq!(poll(|| run.try_wait().unwrap()).expect("it is still running").code(), Some(1));
    assert!(!is_alive(agent.pid));
}
