//! A journal that cannot be used is explained, and left as it is.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::scene::*;
use crate::support::{BINARY, Home, until};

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
