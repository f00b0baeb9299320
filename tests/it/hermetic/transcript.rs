//! Reading a pane: scrolling, searching, folding, the mouse and the clipboard.

use serde_json::json;

use crate::support::Deck;
use crate::support::scene::*;

fn say_rows(agent: &Agent, rows: std::ops::Range<u32>) {
    agent.say(&rows.map(|row| format!("row {row}.\n\n")).collect::<String>());
}

fn rows_in_view(screen: &str) -> Vec<u32> {
    screen.split("row ").skip(1).filter_map(|rest| rest.split_once('.')?.0.parse().ok()).collect()
}

/// The column and row where a text starts, counted from 1 as the mouse does.
fn place_of(deck: &Deck, text: &str) -> (usize, usize) {
    deck.see(text);
    let rows: Vec<String> = deck.terminal.lock().unwrap().0.screen().rows(0, 120).collect();
    let found = rows
        .iter()
        .zip(1..)
        .find_map(|(line, row)| Some((line[..line.find(text)?].chars().count() + 1, row)));
    found.unwrap()
}

fn mouse(button: u8, (column, row): (usize, usize), end: char) -> String {
    format!("\x1b[<{button};{column};{row}{end}")
}

#[test]
fn a_view_that_is_scrolled_back_holds_still_while_text_streams() {
    let home = home();
    let agent = Agent::acp(&home);
    say_rows(&agent, 0..100);
    let deck = attach(&home);
    deck.see("row 99.");
    deck.step(PAGE_UP, "G follows");
    let before = rows_in_view(&deck.screen());
    for batch in 1..50 {
        say_rows(&agent, batch * 100..batch * 100 + 100);
        agent.update(as_update("tool_call", command("ls"), json!({"status": "completed"})));
    }
    agent.done();
    deck.see("○ idle");
    assert!(!before.is_empty() && rows_in_view(&deck.screen()) == before, "{}", deck.screen());
    deck.step("G", "row 4999.");
}

#[test]
fn search_goes_from_match_to_match_in_text_that_is_not_loaded() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.say("the first Needle\n\n");
    say_rows(&agent, 0..10_000);
    agent.say("the second needle\n\n");
    say_rows(&agent, 10_000..10_040);
    agent.say("the third needle\n\n");
    say_rows(&agent, 10_040..20_000);
    let deck = attach(&home);
    deck.see("row 19999.");
    deck.step("/", "FIND");
    deck.step("needle\r", "the third needle");
    deck.step("\r", "the second needle");
    deck.step("\r", "the first Needle");
    deck.step("\r", "no earlier match");
    deck.step(DOWN, "the second needle");
    deck.step(DOWN, "the third needle");
    deck.step(&format!("{}\r", paste("ss")), "is not in this session");
}

#[test]
fn a_closed_session_is_found_in_the_history_and_by_search() {
    let home = home();
    let agent = Agent::acp_with(&home, &["-a", "acp", "--name", "earlier"]);
    agent.say("a rare word\n\n");
    say_rows(&agent, 0..200);
    agent.done();
    home.wait("1");
    home.ok(&["stop", "1"]);
    let deck = home.deck((120, 32), &[]);
    deck.see("Start a session");
    deck.step("H", "earlier  go");
    deck.step("\r", "row 199.");
    deck.step("X", "Start a session");
    deck.step("F", "Search all sessions");
    deck.step("rare\r", "earlier  a rare word");
    deck.step("\r", "row 1.");
    deck.see("a rare word");
}

#[test]
fn the_mouse_focuses_scrolls_unfolds_and_copies_but_never_answers() {
    let home = home();
    let (left, right) = (Agent::acp(&home), Agent::acp(&home));
    say_rows(&left, 0..100);
    right.say("copy these words");
    let ended = json!({"status": "completed", "rawOutput": "folded away"});
    right.update(as_update("tool_call", command("cat notes"), ended));
    let deck = attach(&home);
    let click = |text| {
        let place = place_of(&deck, text);
        mouse(0, place, 'M') + &mouse(0, place, 'm')
    };
    deck.step(&mouse(64, place_of(&deck, "row 99."), 'M'), "follows");
    deck.see_no("row 99.");
    deck.step(&mouse(65, (10, 10), 'M'), "row 99.");

    deck.step(&click("cat notes"), "folded away");
    deck.see("┏ 2");
    let from = place_of(&deck, "these");
    let to = (from.0 + 10, from.1);
    deck.keys(&[mouse(0, from, 'M'), mouse(32, to, 'M'), mouse(0, to, 'm')].concat());
    deck.sent("\x1b]52;c;dGhlc2Ugd29yZHM=");

    right.ask_to_run(0, "make");
    deck.press(&click("y accept"));
    deck.step("i", "PROMPT");
    right.is_unanswered(&home);
}

#[test]
fn a_key_copies_a_message_or_one_of_its_code_blocks() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.say("Try:\n\n```sh\nmake all\n```\n");
    let deck = attach(&home);
    deck.see("make all");
    deck.step("C", "Code block 1");
    deck.keys(&format!("{DOWN}\r"));
    deck.sent("\x1b]52;c;bWFrZSBhbGw");
    agent.update(as_update("tool_call", command("ls"), json!({"status": "completed"})));
    agent.say("All **done**");
    deck.see("All done");
    deck.keys("C");
    deck.sent("\x1b]52;c;QWxsICoqZG9uZSoq");
}

#[test]
fn reasoning_and_output_are_folded_until_asked_for() {
    let home = home();
    let agent = Agent::acp(&home);
    let thought = json!({"type": "text", "text": "The gist\n\nThe detail"});
    agent.update(json!({"sessionUpdate": "agent_thought_chunk", "content": thought}));
    let ended = json!({"status": "completed", "rawOutput": "The output"});
    agent.update(as_update("tool_call", command("ls -l"), ended));
    let deck = attach(&home);
    deck.see("∴ The gist");
    deck.see("ls -l");
    lacks(&deck.screen(), "The output");
    deck.step("o", "The output");
    lacks(&deck.screen(), "The detail");
    deck.step("O", "The detail");
}
