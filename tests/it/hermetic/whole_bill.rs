//! `cost --outside` and the cost screen. The readers themselves are tested in `src/bill`.

use std::io::Write;

use jiff::{SignedDuration, Timestamp};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{Home, signal, until};

/// Logs a response as Codex does, in the rollout of this thread.
fn log_response(home: &Home, thread: &str, prompt: &str, input: u64, at: Timestamp) {
    let file = home.root.join(format!(".codex/sessions/{thread}.jsonl"));
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    let mut file = std::fs::File::options().append(true).create(true).open(file).unwrap();
    let usage = json!({"input_tokens": input, "output_tokens": 0});
    let id = format!("{thread} {input}");
    for (kind, payload) in [
        ("session_meta", json!({"id": thread, "cwd": home.project})),
        ("event_msg", json!({"type": "user_message", "message": prompt})),
        (
            "token_usage_record",
            json!({"response_id": id, "model": "gpt-6.3-astra", "usage": usage}),
        ),
    ] {
        writeln!(file, r#"{{"timestamp":"{at}","type":"{kind}","payload":{payload}}}"#).unwrap();
    }
}

fn inputs(home: &Home, options: &[&str]) -> Value {
    column(&home.json(&[&["cost"], options].concat()), "/tokens/input")
}

/// Codex's thread `t` in mid-turn, with one response in both the ledger and its own log.
fn spend_here(home: &Home) -> Agent {
    let agent = Agent::codex(home, &[]);
    log_response(home, "t", "go", 1000, Timestamp::now());
    agent.codex_usage(PARENT, [1000, 0, 0], [1000, 0, 0]);
    shows(home, "1", "/tokens/input", 1000);
    agent
}

#[test]
fn a_conversation_that_changes_hands_counts_once_also_after_rm() {
    let home = home();
    log_response(&home, "t", "before", 20, Timestamp::now() - SignedDuration::from_secs(2));
    log_response(&home, "other", "elsewhere", 300, Timestamp::now());
    let agent = spend_here(&home);
    let plain = home.ok(&["cost"]);
    assert_eq!(inputs(&home, &["--outside"]), json!([1000, 20, 300]));
    agent.codex_turn(PARENT, "completed");
    assert_eq!(home.wait("1"), "idle");
    drop(agent);
    home.ok(&["stop", "1"]);
    log_response(&home, "t", "after", 4, Timestamp::now() + SignedDuration::from_millis(1));
    assert_eq!(inputs(&home, &["--outside", "--session", "1"]), json!([1000, 24]));
    home.ok(&["rm", "1"]);

    let rows = home.json(&["cost", "--outside"]);
    assert_eq!(column(&rows, "/tokens/input"), json!([1000, 24, 300]));
    assert_eq!(column(&rows, "/source"), json!(["own", "outside", "outside"]));
    assert_eq!(column(&rows, "/thread"), json!([null, "t", "other"]));
    assert_eq!(column(&rows, "/session"), json!(["1", null, null]));
    assert_eq!(inputs(&home, &["--outside", "--session", "oth"]), json!([300]));
    for by in ["project", "model"] {
        assert_eq!(inputs(&home, &["--outside", "--by", by]), json!([1324]));
    }
    assert_eq!(home.ok(&["cost"]), plain);
    assert_eq!(home.json(&["cost"])[0].get("source"), None);
}

#[test]
fn a_hub_that_died_does_not_keep_a_conversation_for_its_own() {
    let home = home();
    let _agent = spend_here(&home);
    let hub = hub_pid(&home);
    signal(hub, Signal::KILL);
    until("the hub has gone", || !is_alive(hub));
    log_response(&home, "t", "later", 5, Timestamp::now() + SignedDuration::from_secs(10));
    assert_eq!(inputs(&home, &["--outside"]), json!([1000, 5]));
}

#[test]
fn a_logs_text_stays_text_and_its_faults_are_told() {
    let home = home();
    log_response(&home, "t", "=1+1 \u{1b}]0;x\u{7}", 1000, Timestamp::now());
    home.write("../.claude/projects/shop/odd.jsonl", "not JSON\n");
    let output = home.run(&["cost", "--outside"]);
    let [table, notes] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    has(&table, "~$0.010");
    has(&table, "tokens partial");
    lacks(&table, "\u{1b}");
    has(&notes, "odd.jsonl could not be read");
    has(&home.ok(&["cost", "--outside", "--csv"]), "\"'=1+1");
}

#[test]
fn the_cost_screen_adds_outside_sessions_and_the_demo_does_not() {
    let home = home();
    log_response(&home, "other", "Tidy the docs", 300_000, Timestamp::now());
    let demo = home.deck((160, 45), &["demo"]);
    demo.see("DEMO");
    demo.see("DECK");
    demo.step("$", "OVER TIME");
    lacks(&demo.screen(), "own logs");
    drop(demo);

    let _agent = spend_here(&home);
    let deck = attach(&home);
    deck.step("$", "↗ codex Tidy the docs");
    deck.see("~$3.01");
    deck.step("\r", " Days ");
    deck.see("~$3.00");
    deck.step("q", "↗ codex Tidy the docs");
    deck.step("o", "add outside");
    deck.see("~$0.010");
    lacks(&deck.screen(), "Tidy the docs");
}
