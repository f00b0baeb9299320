//! What hangs or grows must hold up nothing else, and be written only when it changes.

use std::fs;
use std::process::Command;

use crate::support::scene::*;

#[test]
fn a_config_that_cannot_be_read_just_now_holds_up_only_what_needs_it() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make");
    home.approvals(1);
    // A read of a named pipe waits for a writer, as one on a network drive waits for the network.
    let (file, text) = (home.config_file(), fs::read_to_string(home.config_file()).unwrap());
    let pipe = home.root.join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    fs::rename(&pipe, &file).unwrap();
    let sending = spawn(&home, &["send", "1", "next"]);
    let mut writer = fs::File::options().write(true).open(&file).unwrap();

    home.ok(&["approve", "1"]);
    assert_eq!(agent.answer(0), "yes");
    agent.say("Still streaming");
    crate::support::until("the text is stored", || home.ok(&["export", "1"]).contains("Still"));
    assert_eq!(home.json(&["show", "1"])["queued"], 0);

    fs::write(&pipe, &text).unwrap();
    fs::rename(&pipe, &file).unwrap();
    std::io::Write::write_all(&mut writer, text.as_bytes()).unwrap();
    drop(writer);
    assert_eq!(finish(sending).0, 0);
    assert_eq!(home.json(&["show", "1"])["queued"], 1);
}

#[test]
fn a_sessions_record_holds_neither_its_queue_nor_its_turns() {
    let home = home();
    home.repository(&[("a.txt", "0\n")]);
    let mut agent = Agent::acp(&home);
    let record_bytes = || -> i64 {
        let journal = rusqlite::Connection::open(home.root.join("deck/data/journal.db")).unwrap();
        journal.query_row("SELECT length(record) FROM sessions", [], |row| row.get(0)).unwrap()
    };
    let mut sizes = Vec::new();
    for turn in 1..=12 {
        home.write("a.txt", &format!("{turn}\n"));
        home.ok(&["send", "1", "more"]);
        agent.done_using(100, 10);
        agent.prompted();
        sizes.push(record_bytes());
    }
    home.ok(&["send", "1", &"long ".repeat(20_000)]);
    sizes.push(record_bytes());
    assert!(sizes.iter().all(|size| size - sizes[0] < 100), "{sizes:?}");
}
