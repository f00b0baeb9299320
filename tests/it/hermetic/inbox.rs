//! Answering on the deck: the inbox, the review, rules, notes and forms.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn ten_requests_take_ten_keys() {
    let home = home();
    let agents = [Agent::acp(&home), Agent::acp(&home)];
    for id in 0..10 {
        agents[id % 2].ask_to_run(id as u32, &format!("make part{id}"));
        home.approvals(id + 1);
    }
    let deck = attach(&home);
    deck.step(" ", "10 waiting");
    for id in 0..10 {
        // Once in the list, and once on its card.
        deck.until("its card", |screen| screen.matches(&format!("make part{id}")).count() == 2);
        let (key, answer) = if id % 3 == 0 { ("n", "no") } else { ("y", "yes") };
        deck.press(key);
        assert_eq!(agents[id % 2].answer(id), answer);
    }
    deck.see("Nothing needs you");
}

#[test]
fn the_selection_holds_still_while_requests_come_and_go() {
    let home = home();
    let agent = Agent::acp(&home);
    (1..=3).for_each(|id| agent.ask_to_run(id, &format!("make part{id}")));
    let deck = attach(&home);
    deck.step(" ", "3 waiting");
    deck.keys("j");
    let is_second = |screen: &str| screen.matches("make part2").count() == 2;
    deck.until("the second card", is_second);
    home.ok(&["decline", "1"]);
    agent.answer(1);
    agent.ask_to_run(0, "make part4");
    deck.until("the same card", |screen| screen.contains("part4") && is_second(screen));
    home.ok(&["decline", "2"]);
    agent.answer(2);
    deck.see("no longer open");
    // This key was meant for the request that went.
    deck.press("y");
    deck.press("j");
    deck.see("Run a command");
    deck.press("n");
    assert_eq!(agent.answer(3), "no");
    agent.is_unanswered(&home);
}

#[test]
fn the_review_shows_a_fragment_in_its_file_and_accepts() {
    let home = home();
    let lines: String = (1..=60).map(|line| format!("line {line}.\n")).collect();
    home.write("a.txt", &lines);
    let agent = Agent::acp(&home);
    agent.ask(json!(0), edit(&home, "a.txt", Some("line 30.\n"), "changed\n"));
    let deck = attach(&home);
    deck.see("Edit a.txt +1 −1");
    deck.step("d", "REVIEW");
    deck.see("line 29.");
    deck.see_no("line 25.");
    deck.step("+", "line 25.");
    let is_split = |screen: &str| {
        screen.lines().any(|row| row.contains("line 30.") && row.contains("changed"))
    };
    let was_split = is_split(&deck.screen());
    deck.keys("s");
    deck.until("the other layout", |screen| is_split(screen) != was_split);
    deck.press("y");
    assert_eq!(agent.answer(0), "yes");
    deck.see("DECK");
}

#[test]
fn a_file_that_changes_under_a_card_is_flagged_and_shown_anew() {
    let home = home();
    home.write("a.txt", "before\n");
    let agent = Agent::acp(&home);
    agent.ask(json!(0), edit(&home, "a.txt", None, "theirs\n"));
    let deck = attach(&home);
    deck.see("before");
    home.write("a.txt", "my own work\n");
    deck.see("Stale");
    deck.see("my own work");
    assert_eq!(home.approvals(1)[0]["check"], "stale");
    deck.press("y");
    assert_eq!(agent.answer(0), "yes");
}

#[test]
fn cards_warn_of_what_is_easily_missed() {
    let home = home();
    std::os::unix::fs::symlink(&home.root, home.project.join("link")).unwrap();
    let (agent, other) = (Agent::acp(&home), Agent::acp(&home));
    other.ask(json!(0), edit(&home, "shared.txt", None, "b\n"));
    let deck = attach(&home);
    deck.see("Create shared.txt");
    let write = |name| edit(&home, name, None, "a\n");
    for (call, warning) in [
        (write("link/out.txt"), "outside"),
        (write(".env"), "secret"),
        (write(".git/hooks/pre-commit"), "git"),
        (write("shared.txt"), "also wants to change"),
        (edit(&home, "bidi.txt", None, "a\u{202e}b\n"), "bidirectional"),
        (command("rm -rf build"), "delet"),
    ] {
        agent.ask(json!(0), call);
        let card = &home.approvals(2)[1];
        let warnings = card["warnings"].as_array().unwrap().iter().flat_map(|one| one.as_str());
        let found = warnings.into_iter().find(|text| text.to_lowercase().contains(warning));
        let start: String =
            found.unwrap_or_else(|| panic!("{warning}: {card}")).chars().take(30).collect();
        deck.see(&format!("▲ {start}"));
        home.ok(&["decline", card["id"].as_str().unwrap()]);
        agent.answer(0);
    }
}

#[test]
fn a_rule_is_edited_and_saved_from_a_card_and_revoked_on_the_rules_screen() {
    let home = home();
    home.config("# My own words");
    let config = || std::fs::read_to_string(home.config_file()).unwrap();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "cargo test --all");
    let deck = attach(&home);
    deck.see("$ cargo test --all");
    deck.press("a");
    deck.see("allow command");
    deck.step("e", "nothing is saved yet");
    deck.step(&format!("\x15{}\r", paste("cargo")), "edit the rule");
    deck.press("9");
    assert_eq!(agent.answer(0), "yes");
    deck.see("Saved for everywhere");
    has(&config(), "command = \"cargo\"\n");
    has(&config(), "# My own words");
    agent.ask_to_run(1, "cargo build");
    assert_eq!(agent.answer(1), "yes");
    deck.see("by rule");

    deck.press("P");
    deck.see("▌ allow command");
    deck.step("\r", "Revoke this rule?");
    deck.step("r", "There are no rules");
    lacks(&config(), "cargo");
    agent.ask_to_run(0, "cargo build");
    agent.is_unanswered(&home);
}

#[test]
fn a_note_is_typed_without_answering_and_then_declines() {
    let home = home();
    let mut agent = Agent::acp(&home);
    agent.ask_to_run(0, "make");
    let deck = attach(&home);
    deck.see("$ make");
    deck.press("N");
    deck.see("Decline with a note");
    deck.press("y");
    deck.step("ou must not", "you must not");
    deck.keys("\r");
    assert_eq!(agent.answer(0), "no");
    agent.done();
    has(&agent.prompted(), "you must not");
}

#[test]
fn a_form_is_sent_only_when_whole_and_never_by_enter() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_question(0);
    let deck = attach(&home);
    deck.see("Which paint?");
    deck.press("y");
    deck.see("Send these answers");
    deck.press("y");
    deck.see("Colour: this needs an answer");
    deck.step(&format!("{DOWN}\r"), "● green");
    deck.step("yay", "yay");
    deck.keys("\r");
    deck.press("\r");
    deck.see("Enter never answers");
    deck.press("y");
    let content = json!({"colour": "green", "label": "yay"});
    assert_eq!(agent.hear()["result"], json!({"action": "accept", "content": content}));
}

#[test]
fn tab_goes_to_the_session_that_waits_and_a_card_takes_no_focus() {
    let home = home();
    let (_first, second) = (Agent::acp(&home), Agent::acp(&home));
    let deck = attach(&home);
    second.ask_to_run(0, "make");
    deck.see("2 to answer");
    deck.press("y");
    deck.see("┏ 1");
    deck.press("\t");
    deck.see("┏ 2");
    deck.press("n");
    assert_eq!(second.answer(0), "no");
}

#[test]
fn edits_mode_takes_a_confirmation_and_covers_only_edits_in_the_folder() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = attach(&home);
    deck.step("m", "Mode of “go”");
    deck.step(&format!("{}\r", paste("edits")), "Change the mode?");
    deck.press("y");
    deck.see("accepts edits");
    agent.ask(json!(1), edit(&home, "a.txt", None, "a\n"));
    assert_eq!(agent.answer(1), "yes");
    for call in [edit(&home, "../a.txt", None, "a\n"), command("make")] {
        agent.ask(json!(0), call);
        agent.is_unanswered(&home);
    }
}

#[test]
fn a_long_card_scrolls_in_the_always_menu() {
    let home = home();
    let agent = Agent::acp(&home);
    let script: Vec<String> = (1..=30).map(|line| format!("echo step{line}.")).collect();
    agent.ask_to_run(0, &script.join("\n"));
    let deck = attach(&home);
    deck.see("step1.");
    deck.press("a");
    deck.see("ALWAYS");
    deck.step("J", "↑ 3");
    agent.is_unanswered(&home);
}

#[test]
fn an_ended_turn_in_the_inbox_follows_its_session() {
    let home = home();
    let mut agent = Agent::acp(&home);
    agent.say("Shall I go on?");
    agent.done();
    let deck = attach(&home);
    deck.see("asks you");
    deck.step(" ", "0 waiting");
    let list = |screen: &str| String::from_iter(screen.lines().flat_map(|it| it.chars().take(30)));
    deck.until("the question", |screen| list(screen).contains("Shall I go on?"));
    home.ok(&["send", "1", "yes"]);
    agent.prompted();
    agent.say("All finished.");
    agent.done();
    deck.until("the new ending", |screen| list(screen).contains("All finished."));
}
