//! The deck as a whole: starting, failing, leaving, and the demo.

use std::fs;
use std::os::unix::fs::symlink;

use rustix::process::Signal;
use serde_json::json;

use crate::support::scene::*;
use crate::support::{Home, signal, until};

#[test]
fn the_demo_obeys_its_answers_and_leaves_nothing() {
    let home = Home::new();
    let mut deck =
        home.deck_with((180, 40), &["demo"], &[("TMPDIR", home.project.to_str().unwrap())]);
    deck.see("DEMO");
    let scratch = fs::read_dir(&home.project).unwrap().next().unwrap().unwrap().path();
    let file = |name| fs::read_to_string(scratch.join("shop").join(name)).unwrap();
    deck.see("Edit docs/limits.md");
    deck.step("3", "┏ 3");
    deck.press("y");
    until("the edit lands", || file("docs/limits.md").contains("25 MB"));
    deck.see("Edit src/upload.rs");
    deck.step("2", "┏ 2");
    deck.press("n");
    deck.see("No problem");
    lacks(&file("src/upload.rs"), "retry(");
    deck.keys("q");
    assert_eq!(deck.exit_code(), 0);
    assert_eq!(fs::read_dir(&home.project).unwrap().count(), 0);
    assert!(!home.root.join("deck").exists());
}

#[test]
fn each_agent_on_the_command_line_gets_the_prompt() {
    let home = home();
    let deck = home.deck((120, 32), &["-a", "acp", "-a", "acp", "-p", "hello"]);
    let agents = [Agent::next(&home), Agent::next(&home)];
    for (agent, reply) in agents.iter().zip(["one says", "two says"]) {
        assert_eq!(agent.prompt["params"]["prompt"][0]["text"], "hello");
        agent.say(reply);
        agent.done_using(1000, 100);
        deck.see(reply);
    }
    // The one without the focus finished unseen.
    for part in ["PROMPT", "1 idle", "1 done", "1.1k tokens, unverified", "~$0.040"] {
        deck.see(part);
    }
}

#[test]
fn what_is_typed_straight_after_the_new_session_dialog_is_its_prompt() {
    let home = home();
    let deck = home.deck((120, 32), &[]);
    deck.see("Start a session");
    deck.step("c", "New session");
    deck.step(&format!("\t\t{}", paste("job")), "› job");
    deck.keys(&format!("\r{}\r", paste("typed ahead")));
    assert_eq!(Agent::next(&home).prompt["params"]["prompt"][0]["text"], "typed ahead");
    deck.see("1 job");
}

#[test]
fn a_crash_shows_its_cause_takes_its_card_and_restarts_with_a_key() {
    let home = home();
    home.puppet_agent("frail", "acp", "echo out of cheese >&2");
    let agent = Agent::acp_with(&home, &["-a", "frail"]);
    agent.ask_to_run(0, "make");
    let deck = attach(&home);
    deck.see("Run a command");
    signal(agent.pid, Signal::KILL);
    for part in ["✗ failed", "SIGKILL", "out of cheese", "R restart"] {
        deck.see(part);
    }
    deck.see_no("Run a command");
    deck.keys("R");
    let again = home.puppet();
    assert_eq!(again.open_acp()["method"], "session/resume");
    assert_eq!(home.wait("1"), "idle");
    deck.see_no("R restart");
}

#[test]
fn a_missing_program_is_named_and_its_prompt_goes_out_after_a_restart() {
    let home = home();
    let program = home.root.join("later");
    home.puppet_agent("late", "acp", "");
    let config = fs::read_to_string(home.config_file()).unwrap();
    fs::write(home.config_file(), config.replace("[\"sh\"", &format!("[{}", json!(program))))
        .unwrap();
    let deck = home.deck((160, 32), &["-a", "late", "-p", "kept"]);
    deck.see("was not found");
    symlink("/bin/sh", &program).unwrap();
    deck.step(ESC, "DECK");
    deck.keys("R");
    assert_eq!(Agent::next(&home).prompt["params"]["prompt"][0]["text"], "kept");
}

#[test]
fn leaving_asks_whether_to_detach_or_stop() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make");
    let mut deck = attach(&home);
    deck.step("q", "One session is live");
    deck.step(ESC, "DECK");
    deck.step("q", "One session is live");
    deck.keys("d");
    assert_eq!(deck.exit_code(), 0);
    deck.sent("Left 1 session running");
    agent.is_unanswered(&home);
    agent.done();

    let mut deck = attach(&home);
    deck.step("q", "One session is live");
    deck.keys("s");
    assert_eq!(deck.exit_code(), 0);
    assert!(!is_alive(agent.pid));
    deck.sent("\x1b[?1049l");
    lacks(&deck.output(), "Left 1 session");
    assert_eq!(home.wait("1"), "stopped");
}

#[test]
fn a_deck_outlives_its_hub_and_a_prompt_resumes_the_session() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.say("Still readable");
    agent.done();
    let deck = compose(&home);
    deck.see("Still readable");
    home.ok(&["hub", "stop"]);
    for part in ["The hub has stopped", "■ stopped", "Still readable"] {
        deck.see(part);
    }
    deck.prompt("carry on");
    let agent = Agent::next(&home);
    agent.say("Back again");
    deck.see("Back again");
    deck.see("Still readable");
    deck.see_no("The hub has stopped");
}

#[test]
fn sessions_that_do_not_fit_are_listed_and_come_back_whole() {
    let home = home();
    let agents = [(); 4].map(|()| Agent::acp(&home));
    let deck = home.deck((80, 24), &[]);
    deck.see("4 working");
    agents[3].say("said while hidden");
    agents[3].ask_to_run(0, "make");
    deck.see("◆  4 go");
    deck.step("\t", "said while hidden");
    deck.see("$ make");
}

#[test]
fn the_help_and_the_palette_follow_the_keymap() {
    let home = home();
    home.config("[keys]\nzoom = 'w'");
    let _agent = Agent::acp(&home);
    let deck = home.deck((170, 50), &[]);
    deck.see("i to write a prompt");
    deck.step("?", "w  Zoom");
    deck.step(ESC, "DECK");
    deck.step(":", "Commands");
    deck.step("rename\r", "TEXT");
    deck.step(&format!("\x15{}\r", paste("better")), "1 better");
    assert_eq!(home.json(&["show", "1"])["name"], "better");
}
