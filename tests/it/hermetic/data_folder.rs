//! A hub whose files are deleted, or whose config is being saved, and the room that it takes.

use std::fs;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;

use serde_json::json;

use crate::support::scene::*;
use crate::support::{Home, until};

fn data(home: &Home, name: &str) -> PathBuf {
    home.root.join("deck/data").join(name)
}

#[test]
fn a_deleted_socket_and_lock_come_back_and_no_second_hub_starts() {
    let home = home();
    let agent = Agent::acp(&home);
    let hub = hub_pid(&home);
    for names in [&["hub.sock"][..], &["hub.lock", "hub.sock"]] {
        names.iter().for_each(|name| fs::remove_file(data(&home, name)).unwrap());
        assert_eq!(home.json(&["show", "1"])["state"], "working");
        assert_eq!(hub_pid(&home), hub);
    }
    assert!(fs::File::open(data(&home, "hub.lock")).unwrap().try_lock().is_err());
    fs::remove_file(data(&home, "hub.sock")).unwrap();
    home.ok(&["hub", "stop"]);
    assert!(!is_alive(agent.pid));
}

#[test]
fn a_hub_whose_folder_has_gone_stops_and_leaves_the_next_one_alone() {
    let home = home();
    home.repository(&[("a.txt", "one\n")]);
    let agent = Agent::acp(&home);
    let (deck, old) = (attach(&home), hub_pid(&home));
    fs::rename(data(&home, ""), home.root.join("moved")).unwrap();
    let next = Agent::acp(&home);
    let new = hub_pid(&home);
    deck.see("The hub has stopped.");
    deck.see("deleted or moved");
    until("the old hub has gone with its agent", || !is_alive(old) && !is_alive(agent.pid));
    assert_eq!(hub_pid(&home), new);
    home.write("a.txt", "two\n");
    next.done();
    home.wait(&next.session);
    has(&home.ok(&["diff", &next.session]), "+two");
}

#[test]
fn a_hub_never_removes_a_socket_that_is_not_its_own() {
    let home = home();
    let agent = Agent::acp(&home);
    let hub = hub_pid(&home);
    let other = UnixListener::bind(data(&home, "other.sock")).unwrap();
    fs::rename(data(&home, "other.sock"), data(&home, "hub.sock")).unwrap();
    until("the hub has gone with its agent", || !is_alive(hub) && !is_alive(agent.pid));
    UnixStream::connect(data(&home, "hub.sock")).unwrap();
    drop(other);
}

#[test]
fn a_config_that_is_being_saved_lifts_no_rule_and_a_lasting_change_does() {
    let home = home();
    let plain = fs::read_to_string(home.config_file()).unwrap();
    rule(&home, "deny", "command", "make");
    let whole = fs::read_to_string(home.config_file()).unwrap();
    let agent = Agent::acp(&home);
    for (id, cut) in [(0, Some("")), (2, None), (4, Some(plain.as_str()))] {
        match cut {
            Some(text) => fs::write(home.config_file(), text).unwrap(),
            None => fs::remove_file(home.config_file()).unwrap(),
        }
        // However slowly the test runs, the change stays a fresh one.
        let ahead = std::time::SystemTime::now() + std::time::Duration::from_secs(3600);
        let changed = if cut.is_some() { home.config_file() } else { home.root.join("deck") };
        fs::File::open(changed).unwrap().set_modified(ahead).unwrap();
        agent.ask_to_run(id, "make");
        assert_eq!(agent.answer(id), "no");
        fs::write(home.config_file(), &whole).unwrap();
        agent.ask_to_run(id + 1, "make");
        assert_eq!(agent.answer(id + 1), "no");
    }
    // This command waits until the change has settled.
    fs::write(home.config_file(), &plain).unwrap();
    home.ok(&["rules", "add", "allow", "--command", "make"]);
    agent.ask_to_run(6, "make");
    assert_eq!(agent.answer(6), "yes");
}

#[test]
fn a_budget_that_has_left_the_config_lifts_by_itself_once_that_has_settled() {
    let home = home();
    let plain = fs::read_to_string(home.config_file()).unwrap();
    home.config("[budget]\nsession_tokens = 100");
    let mut agent = Agent::acp(&home);
    home.ok(&["send", "1", "queued"]);
    agent.done_using(100, 10);
    agent.expect("session/cancel");
    fs::write(home.config_file(), &plain).unwrap();
    // A deck makes the hub read the file, once.
    let _deck = attach(&home);
    assert_eq!(agent.prompted(), "queued");
}

/// A stopped session whose turn changed `a.txt` and said this much.
fn finished(home: &Home, options: &[&str], kilobytes: usize) -> String {
    let agent = Agent::acp_with(home, &[&["-a", "acp"], options].concat());
    let folder = PathBuf::from(home.json(&["show", &agent.session])["cwd"].as_str().unwrap());
    fs::write(folder.join("a.txt"), format!("by {}\n", agent.session)).unwrap();
    agent.say(&format!("{}\n\n", "word ".repeat(200)).repeat(kilobytes));
    agent.done_using(100, 10);
    home.wait(&agent.session);
    home.ok(&["stop", &agent.session]);
    agent.session
}

fn disk_finding(home: &Home) -> String {
    // Doctor would start the puppets, for which nobody speaks.
    let mut doctor = home.command(&["doctor", "--json"]);
    let other = home.root.join("other");
    fs::create_dir_all(&other).unwrap();
    std::os::unix::fs::symlink(data(home, ""), other.join("data")).ok();
    let output = doctor.env("WATCHDECK_HOME", other).env("PATH", "").output().unwrap();
    let findings: Vec<serde_json::Value> = serde_json::from_slice(&output.stdout).unwrap();
    let disk = findings.iter().find(|finding| finding["check"] == "disk").unwrap();
    disk["detail"].as_str().unwrap().to_owned()
}

fn journal_bytes(home: &Home) -> u64 {
    ["journal.db", "journal.db-wal"]
        .iter()
        .flat_map(|name| data(home, name).metadata())
        .map(|file| file.len())
        .sum()
}

#[test]
fn doctor_names_what_takes_the_room_and_rm_gives_it_back() {
    let home = home();
    finished(&home, &[], 1);
    finished(&home, &["--name", "chatty"], 3000);
    has(&disk_finding(&home), "session 2 (chatty): transcript 3.");
    assert!(journal_bytes(&home) > 3_000_000);
    home.ok(&["rm", "2"]);
    assert!(journal_bytes(&home) < 300_000, "{} bytes", journal_bytes(&home));
    lacks(&disk_finding(&home), "chatty");
    has(&home.ok(&["export", "1"]), "word word");
    has(&home.ok(&["cost"]), "chatty");
}

#[test]
fn gc_removes_old_checkpoints_only_when_told_and_nothing_else() {
    let home = home();
    home.repository(&[("a.txt", "one\n")]);
    finished(&home, &["--worktree"], 1);
    finished(&home, &[], 1);
    let live = Agent::acp(&home);
    home.write("a.txt", "live\n");
    live.done();
    home.wait("3");
    let spend = home.ok(&["cost"]);

    assert_eq!(home.json(&["gc", "--yes"]), json!([]));
    let listed = home.json(&["gc", "--days", "0"]);
    assert_eq!(
        [column(&listed, "/session"), column(&listed, "/removed")],
        [json!(["2"]), json!([false])]
    );
    has(&String::from_utf8_lossy(&home.run(&["gc", "--days", "0"]).stderr), "add --yes");
    has(&home.ok(&["diff", "2"]), "+by 2");

    let mut asking = home.in_terminal((100, 24), &["gc", "--days", "0"], &[]);
    asking.see("[y/N]");
    asking.keys("y\r");
    assert_eq!(asking.exit_code(), 0);
    assert_eq!(home.json(&["gc", "--days", "0"]), json!([]));
    home.fails(&["undo", "2", "--yes"]);
    has(&home.ok(&["export", "2"]), "word word");
    assert_eq!(home.ok(&["cost"]), spend);
    has(&home.ok(&["diff", "1"]), "+by 1");
    home.ok(&["undo", "3", "--yes"]);
    assert_eq!(home.read("a.txt").unwrap(), "by 2\n");
}

#[test]
fn gc_removes_the_checkpoints_that_a_lost_journal_has_left() {
    let home = home();
    home.repository(&[("a.txt", "one\n")]);
    finished(&home, &[], 1);
    home.ok(&["hub", "stop"]);
    fs::remove_file(data(&home, "journal.db")).unwrap();
    let removed = home.json(&["gc", "--yes"]);
    assert_eq!(
        [column(&removed, "/name"), column(&removed, "/removed")],
        [json!([null]), json!([true])]
    );
    assert!(!data(&home, "checkpoints/1").exists());
}
