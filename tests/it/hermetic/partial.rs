//! Accepting part of an edit, or an amended one.

use std::os::unix::fs::PermissionsExt;

use crate::support::scene::{self, Agent, ESC, attach, has, lacks, numbered, write_script};
use crate::support::{Deck, Home, until};

/// An agent that asks to change three hunks of `a.txt`.
fn asking(home: &Home) -> Agent {
    home.write("a.txt", &numbered(&[]));
    let agent = Agent::acp(home);
    agent.ask(0.into(), scene::edit(home, "a.txt", None, &numbered(&[2, 15, 28])));
    home.approvals(1);
    agent
}

/// The agent is refused, and this is the prompt that it gets next.
fn note_to(agent: &mut Agent) -> String {
    agent.expect("session/cancel");
    assert_eq!(agent.answer(0), "no");
    agent.cancelled();
    agent.prompted()
}

fn deck_with_editor(home: &Home, script: &str) -> Deck {
    let editor = home.root.join("editor");
    write_script(&editor, script);
    home.deck_with((120, 32), &[], &[("EDITOR", editor.to_str().unwrap())])
}

#[test]
fn chosen_hunks_are_written_recorded_and_told() {
    let home = scene::home();
    let mut agent = asking(&home);
    let file = home.project.join("a.txt");
    has(&home.fails(&["approve", "1", "--hunks", "1,4"]), "has 3 hunks");
    let mode = file.metadata().unwrap().permissions().mode();
    let decision = home.json(&["approve", "1", "--hunks", "1, 3"]);
    assert_eq!(home.read("a.txt").unwrap(), numbered(&[2, 28]));
    assert_eq!(file.metadata().unwrap().permissions().mode(), mode);
    let (written, note) = (decision["written"].as_str().unwrap(), note_to(&mut agent));
    for text in [written, &note] {
        has(text, "+LINE 2\n");
        has(text, "+LINE 28\n");
        lacks(text, "LINE 15");
    }
    has(&note, "2 of 3 hunks applied; I left out your change at old line 15");
    has(&home.ok(&["decisions"]), "accepted in part (2 of 3 hunks)");
}

#[test]
fn nothing_is_written_over_a_file_that_has_changed() {
    let home = scene::home();
    let agent = asking(&home);
    home.write("a.txt", "mine\n");
    has(&home.fails(&["approve", "1", "--hunks", "1"]), "has changed since");
    assert_eq!(home.read("a.txt").unwrap(), "mine\n");
    agent.is_unanswered(&home);
}

#[test]
fn a_command_has_no_part_to_accept() {
    let home = scene::home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make");
    home.approvals(1);
    has(&home.fails(&["approve", "1", "--hunks", "1"]), "cannot be accepted in part");
    agent.is_unanswered(&home);
}

#[test]
fn a_hunk_that_was_dropped_in_the_review_stays_dropped_on_the_deck() {
    let home = scene::home();
    let mut agent = asking(&home);
    let deck = attach(&home);
    deck.see("pick hunks");
    deck.step("d", "hunk 1/3");
    deck.step("]", "hunk 2/3");
    deck.press("x");
    deck.see("2 of 3 hunks");
    deck.step(ESC, "DECK");
    deck.see_no("LINE 15");
    deck.press("a");
    deck.see("A rule would accept all of this edit");
    deck.press("y");
    has(&note_to(&mut agent), "2 of 3 hunks");
    assert_eq!(home.read("a.txt").unwrap(), numbered(&[2, 28]));
}

#[test]
fn an_amendment_is_shown_before_it_is_written() {
    let home = scene::home();
    let mut agent = asking(&home);
    let deck = deck_with_editor(
        &home,
        "sed 's/LINE 15/my own/' \"$1\" > \"$1.new\"; mv \"$1.new\" \"$1\"",
    );
    deck.see("e amend");
    deck.press("e");
    deck.see("accept amended");
    assert_eq!(home.read("a.txt").unwrap(), numbered(&[]));
    deck.press("y");
    has(&note_to(&mut agent), "+my own\n");
    assert_eq!(home.read("a.txt").unwrap(), numbered(&[2, 15, 28]).replace("LINE 15", "my own"));
}

#[test]
fn an_amendment_outlives_its_request() {
    let home = scene::home();
    let _agent = asking(&home);
    let editor = home.root.join("editor");
    write_script(&editor, "echo my own > \"$1\"");
    let env = [("EDITOR", editor.to_str().unwrap()), ("TMPDIR", home.root.to_str().unwrap())];
    let deck = home.deck_with((160, 32), &[], &env);
    deck.see("e amend");
    deck.press("e");
    deck.see("accept amended");
    home.ok(&["decline", "1"]);
    deck.see("Your version is in");
    let is_kept =
        |entry: std::fs::DirEntry| std::fs::read(entry.path()).is_ok_and(|it| it == b"my own\n");
    until("the text is kept", || home.root.read_dir().unwrap().flatten().any(is_kept));
    assert_eq!(home.read("a.txt").unwrap(), numbered(&[]));
}
