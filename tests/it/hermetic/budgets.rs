//! Budgets, which the hub enforces with no deck attached.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn a_budget_warns_then_interrupts_holds_and_refuses_until_it_is_raised() {
    let home = home();
    let agent = Agent::codex(&home, &["--budget", "1"]);
    home.ok(&["send", "1", "queued"]);
    agent.codex_usage(PARENT, [79_000, 0, 0], [79_000, 0, 0]);
    shows(&home, "1", "/cost/usd", 0.79);
    lacks(&home.ok(&["export", "1"]), "budget");
    agent.codex_usage(PARENT, [80_000, 0, 0], [1000, 0, 0]);
    shows(&home, "1", "/cost/usd", 0.8);
    has(&home.ok(&["export", "1"]), "$0.80 of the session budget of $1 is used");
    agent.hears_nothing();

    agent.codex_usage(PARENT, [100_000, 0, 0], [20_000, 0, 0]);
    agent.reply(&agent.expect("turn/interrupt"), json!({}));
    agent.reply(&agent.expect("thread/backgroundTerminals/clean"), json!({}));
    agent.codex_turn(PARENT, "interrupted");
    assert_eq!(home.wait("1"), "idle");
    assert_eq!(home.json(&["show", "1"])["queued"], 1);
    has(&home.fails(&["send", "1", "more"]), "session budget of $1");
    agent.hears_nothing();

    home.ok(&["budget", "1", "5"]);
    has(&agent.expect("turn/start").to_string(), "queued");
}

#[test]
fn the_daily_budget_holds_every_session_and_outlives_the_hub() {
    let home = home();
    home.config("[budget]\ndaily_usd = 1");
    let (spender, other) = (Agent::acp(&home), Agent::acp(&home));
    spender.done_using(100_000, 0);
    other.expect("session/cancel");
    other.cancelled();
    has(&home.fails(&["send", "2", "more"]), "daily budget of $1");
    home.ok(&["hub", "stop"]);

    home.ok(&["new", "-a", "acp", "-p", "held"]);
    let puppet = home.puppet();
    puppet.open_acp();
    let mut agent = Agent { puppet, ..other };
    assert_eq!(home.wait("3"), "idle");
    agent.hears_nothing();
    home.ok(&["budget", "today", "2"]);
    assert_eq!(agent.prompted(), "held");
}

#[test]
fn a_budget_in_tokens_is_raised_from_the_deck() {
    let home = home();
    home.config("[budget]\nsession_tokens = 1000");
    let mut agent = Agent::acp(&home);
    agent.done_using(900, 100);
    agent.expect("session/cancel");
    let deck = compose(&home);
    deck.see("over budget");
    deck.prompt("one more");
    deck.see("Raise it with");
    deck.see("› one more");
    deck.step(ESC, "DECK");
    deck.step("B", "2000 tokens");
    deck.keys("\r");
    deck.see_no("over budget");
    deck.step("i", "PROMPT");
    deck.keys("\r");
    assert_eq!(agent.prompted(), "one more");
}

#[test]
fn a_run_that_meets_its_budget_fails_and_names_it() {
    let home = home();
    let run = spawn(&home, &["run", "-a", "acp", "--budget", "0.25", "go"]);
    let agent = Agent::next(&home);
    agent.update(json!({"sessionUpdate": "usage_update", "cost": {"amount": 0.3}}));
    agent.expect("session/cancel");
    agent.cancelled();
    let (code, _, message) = finish(run);
    assert_eq!(code, 1);
    has(&message, "budget of $0.25");
}

#[test]
fn typing_replaces_the_offered_amount() {
    let home = home();
    let _agent = Agent::acp_with(&home, &["-a", "acp", "--budget", "0.25"]);
    let deck = attach(&home);
    deck.step("B", "› 0.25");
    deck.keys("5\r");
    shows(&home, "1", "/budget/usd", 5.0);
}

#[test]
fn a_session_under_another_config_neither_lifts_nor_lowers_the_daily_budget_of_the_rest() {
    for (own, other, is_held) in [("daily_usd = 1", "", true), ("", "daily_usd = 1", false)] {
        let home = home();
        let agents = std::fs::read_to_string(home.config_file()).unwrap();
        home.config(&format!("[budget]\n{own}"));
        let first = Agent::acp(&home);
        let elsewhere = home.root.join("elsewhere");
        std::fs::create_dir(&elsewhere).unwrap();
        std::fs::write(elsewhere.join("config.toml"), format!("{agents}[budget]\n{other}"))
            .unwrap();
        std::os::unix::fs::symlink(home.root.join("deck/data"), elsewhere.join("data")).unwrap();
        let mut new = home.command(&["new", "-a", "acp"]);
        assert!(new.env("WATCHDECK_HOME", &elsewhere).status().unwrap().success());
        let second = home.puppet();
        second.open_acp();
        first.done_using(100_000, 0);
        home.wait("1");
        assert_eq!(home.json(&["show", "1"])["held"].is_string(), is_held);
        has(&home.fails(&["send", "2", "more"]), "daily budget of $1");
    }
}

#[test]
fn the_daily_budget_counts_once_a_mistake_that_the_hub_started_with_is_mended() {
    let home = home();
    let spender = Agent::acp(&home);
    spender.done_using(100_000, 0);
    home.wait("1");
    home.ok(&["hub", "stop"]);
    let good = std::fs::read_to_string(home.config_file()).unwrap() + "[budget]\ndaily_usd = 1\n";
    home.config("[budget");
    // A follower of the events keeps this one hub alive.
    let mut follower = spawn(&home, &["events", "--follow"]);
    crate::support::until("it runs", || home.json(&["hub", "status"])["clients"] == 1);
    std::fs::write(home.config_file(), good).unwrap();
    let resuming = spawn(&home, &["resume", "1"]);
    let puppet = home.puppet();
    puppet.open_acp();
    assert_eq!(finish(resuming).0, 0);
    has(&home.fails(&["send", "1", "more"]), "daily budget of $1");
    follower.kill().and_then(|()| follower.wait()).unwrap();
}
