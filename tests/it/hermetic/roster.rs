//! Many sessions: telling them apart, and coming back to them.

use serde_json::json;

use crate::support::Home;
use crate::support::scene::*;

fn start(home: &Home, task: &str) -> Agent {
    let session = home.ok(&["new", "-a", "acp", "-p", task]);
    Agent { session, ..Agent::next(home) }
}

fn finish_with(home: &Home, agent: &Agent, words: &str) {
    agent.say(words);
    agent.done_using(1000, 100);
    home.wait(&agent.session);
}

#[test]
fn a_pane_is_titled_by_task_project_and_branch_until_it_is_named() {
    let home = home();
    home.repository(&[("a.txt", "a")]);
    let agent = start(&home, "Fix the login");
    let deck = attach(&home);
    deck.see("1 Fix the login · project:main · acp");
    home.git(&["checkout", "-qb", "login"]);
    agent.done();
    deck.see("project:login");
    home.ok(&["rename", "1", "mine"]);
    deck.see("1 mine · project:login");
}

#[test]
fn a_number_stays_while_its_session_is_on_the_deck() {
    let home = home();
    let agents = ["first", "second"].map(|task| start(&home, task));
    finish_with(&home, &agents[0], "ok");
    let deck = attach(&home);
    deck.see("2 second");
    deck.press("X");
    deck.see_no("1 first");
    deck.see("2 second");
    let _third = start(&home, "third");
    attach(&home).see("1 third");
}

#[test]
fn a_request_takes_a_pane_and_the_roster_shows_the_rest() {
    let home = home();
    let agents = ["one", "two", "three", "four", "five"].map(|task| start(&home, task));
    let deck = home.deck((100, 30), &[]);
    deck.see("project ──");
    deck.see("╭ 2 two");
    agents[4].ask_to_run(0, "touch marker");
    deck.see("5 to answer");
    deck.step("b", " 4 ● four");
    deck.step("f", "SESSIONS");
    deck.step(&paste("thr"), "› thr");
    deck.step("\r", "┏ 3 three");
}

#[test]
fn coming_back_shows_what_has_happened_since() {
    let home = home();
    let mut agents = ["alpha", "beta"].map(|task| start(&home, task));
    finish_with(&home, &agents[0], "Seen before.");
    let mut deck = attach(&home);
    deck.see("Seen before.");
    deck.see("1 idle");
    deck.step("q", "Leave watchdeck?");
    deck.press("d");
    assert_eq!(deck.exit_code(), 0);

    home.ok(&["send", "1", "more"]);
    agents[0].prompted();
    finish_with(&home, &agents[0], "All tests pass.");
    finish_with(&home, &agents[1], "Two ways. Which do you want?\n\n1. This\n2. That");
    let deck = attach(&home);
    deck.see("since you looked: 1 waiting for you, 1 finished, ~$0.040 spent");
    deck.see("── new since");
    deck.see("? asks you");
    deck.step("w", "DIGEST");
    deck.step(ESC, "DECK");
    deck.step("\t", "┏ 2 beta");
    deck.step(" ", "? 2 beta · project");
    assert!(home.json(&["search", "tests"])[0]["at"].is_string());
}

#[test]
fn routine_calls_and_long_prompts_fold_and_a_failure_does_not() {
    let home = home();
    let lines: Vec<String> = (1..=30).map(|number| format!("wish {number}")).collect();
    let agent = start(&home, &lines.join("\n"));
    let ended = |call, status| as_update("tool_call", call, json!({"status": status}));
    for name in ["a.rs", "b.rs", "c.rs"] {
        agent
            .update(ended(json!({"toolCallId": name, "kind": "read", "title": name}), "completed"));
    }
    agent.update(ended(json!({"toolCallId": "x", "kind": "read", "title": "gone.rs"}), "failed"));
    let deck = attach(&home);
    for part in ["⋯ 30 lines", "✓ read 3 files", "✗ read  gone.rs"] {
        deck.see(part);
    }
    deck.see_no("a.rs");
    deck.press("[");
    deck.press("[");
    deck.step("o", "✓ read  a.rs");
    deck.step("O", "wish 29");
}

#[test]
fn the_demos_crowd_has_a_past_and_a_card_shows_its_added_line() {
    let home = Home::new();
    let temporary = [("TMPDIR", home.project.to_str().unwrap())];
    let mut deck = home.deck_with((100, 30), &["demo", "--crowd"], &temporary);
    for part in ["◆ 5", "billing ──", "Render invoices", "+         self.lock().entry(token)"]
    {
        deck.see(part);
    }
    deck.step("w", "The connection to the model was lost.");
    deck.step(ESC, "DECK");
    deck.keys("q");
    assert_eq!(deck.exit_code(), 0);
    assert_eq!(std::fs::read_dir(&home.project).unwrap().count(), 0);
}
