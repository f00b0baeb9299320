//! Being told: the user's command, the bell and the title.

use serde_json::{Value, json};

use crate::support::scene::*;

#[test]
fn the_notify_command_runs_with_no_deck_and_gets_its_data_as_data() {
    let home = home();
    let script = r#"cd "$WATCHDECK_CWD"; cat >$WATCHDECK_EVENT.json; printenv WATCHDECK_MESSAGE >$WATCHDECK_EVENT"#;
    home.config(&format!("[notify]\ncommand = {}", json!(["sh", "-c", script])));
    let agent = Agent::acp_with(&home, &["-a", "acp", "--name", "job"]);
    let line = "echo $(touch \"$HOME/project/ran\")";
    agent.ask_to_run(0, line);
    assert_eq!(written(&home, "waiting"), line);
    let data: Value = serde_json::from_str(&written(&home, "waiting.json")).unwrap();
    assert_eq!((&data["name"], &data["session"]), (&json!("job"), &json!("1")));
    agent.is_unanswered(&home);
    agent.done();
    written(&home, "finished");
    drop(agent);
    has(&written(&home, "failed"), "The agent exited");
    assert_eq!(home.read("ran"), None);
}

/// A title ends with the same byte.
fn bells(output: &str) -> usize {
    output.matches('\x07').count() - output.matches("\x1b]0;").count()
}

#[test]
fn a_request_rings_the_bell_and_sets_the_title() {
    let home = home();
    home.config("[notify]\ndesktop = true");
    let agent = Agent::acp(&home);
    let deck = attach(&home);
    deck.sent("\x1b]0;1 working · watchdeck\x07");
    assert_eq!(bells(&deck.output()), 0);
    agent.ask_to_run(0, "make");
    deck.sent("\x1b]0;1 needs you · watchdeck\x07");
    deck.sent("\x1b]9;watchdeck: acp needs you");
    assert_eq!(bells(&deck.output()), 1);
    agent.is_unanswered(&home);
    agent.done();
    deck.sent("\x1b]9;watchdeck: acp is done");
}

#[test]
fn the_bell_and_the_title_can_be_turned_off() {
    let home = home();
    home.config("[notify]\nbell = false\ntitle = false");
    let agent = Agent::acp(&home);
    let deck = attach(&home);
    agent.ask_to_run(0, "make");
    deck.see("$ make");
    deck.step("i", "PROMPT");
    assert!(!deck.output().contains('\x07'));
}
