//! Moving a session to another definition of its agent.

use serde_json::json;

use super::{Server, offline};
use crate::support::{Home, RIG, signal};

#[test]
fn a_crash_offers_the_fallback_with_one_key_and_nothing_is_sent_again() {
    let home = Home::new();
    home.puppet_agent("first", "acp", "")
        .config("fallback = 'second'")
        .puppet_agent("second", "acp", "");
    let deck = home.deck((100, 30), &["-a", "first", "-p", "only once"]);
    let first = home.puppet();
    first.open_acp();
    first.expect("session/prompt");
    signal(first.pid, rustix::process::Signal::KILL);
    deck.see("switch to second");
    deck.keys("\x1b>");
    let second = home.puppet();
    let opening = second.open_acp();
    assert_eq!(
        (&opening["method"], &opening["params"]["sessionId"]),
        (&json!("session/resume"), &json!("s"))
    );
    deck.see("Switched from first to second");
    home.ok(&["send", "1", "the next"]);
    assert_eq!(second.expect("session/prompt")["params"]["prompt"][0]["text"], "the next");
}

#[test]
fn after_a_switch_that_fails_the_session_resumes_on_the_old_agent() {
    let home = Home::new();
    home.puppet_agent("good", "acp", "")
        .config("[agents.bad]\ncommand = ['sh', '-c', 'echo no key >&2; exit 3']");
    home.ok(&["new", "-a", "good", "-p", "hello"]);
    let agent = home.puppet();
    agent.open_acp();
    agent.end_turn(&agent.expect("session/prompt"));
    assert_eq!(home.wait("1"), "idle");
    assert!(home.fails(&["switch", "1", "codex"]).contains("another protocol"));
    let error = home.fails(&["switch", "1", "bad"]);
    assert!(error.contains("can be resumed on good") && error.contains("no key"), "{error}");
    let mut resuming = home.command(&["resume", "1"]).spawn().unwrap();
    let agent = home.puppet();
    assert_eq!(agent.open_acp()["method"], "session/resume");
    assert!(resuming.wait().unwrap().success());
    assert_eq!(home.json(&["show", "1"])["agent"], "good");
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn real_codex_switched_in_mid_turn_reaches_the_new_endpoint_with_its_history() {
    if !offline() {
        return;
    }
    for provider in ["scripted", "other"] {
        let home = Home::new();
        let log = home.root.join("requests.jsonl");
        let (_api, url) = Server::model_api(&log);
        let defined = format!("model_providers.{provider}={{name=\"second\",base_url=\"{url}\"}}");
        let chosen = format!("model_provider=\"{provider}\"");
        let command = json!([
            format!("{RIG}/agent"),
            "--stock",
            "codex",
            home.root.join("codex"),
            "-c",
            defined,
            "-c",
            chosen
        ]);
        home.real("codex")
            .config(&format!("[agents.second]\npreset = 'codex'\ncommand = {command}"));
        home.ok(&["new", "-a", "codex", "-p", "say remember the pineapple"]);
        assert_eq!(home.wait("1"), "idle");
        home.ok(&["send", "1", "run touch never"]);
        assert_eq!(home.wait("1"), "waiting");
        let before = home.json(&["show", "1"]);

        let after = home.json(&["switch", "1", "second"]);
        assert_eq!(
            (&after["agent"], &after["state"], &after["pending"]),
            (&json!("second"), &json!("idle"), &json!(0))
        );
        assert_eq!(
            after["thread"] == before["thread"],
            provider == "scripted",
            "only another provider id forks"
        );
        assert!(!log.exists(), "nothing is sent unasked");
        home.ok(&["send", "1", "write b.txt new\\n"]);
        home.ok(&["approve", home.approvals(1)[0]["id"].as_str().unwrap()]);
        assert_eq!(home.wait("1"), "idle");
        assert!(std::fs::read_to_string(&log).unwrap().contains("remember the pineapple"));
        assert_eq!((home.read("never"), home.read("b.txt")), (None, Some("new\n".into())));
        let spend = home.json(&["cost", "--by", "agent"]);
        let inputs: Vec<_> = spend
            .as_array()
            .unwrap()
            .iter()
            .map(|row| json!([row["agent"], row["tokens"]["input"]]))
            .collect();
        assert_eq!(inputs, [json!(["codex", 2000]), json!(["second", 2000])]);
    }
}
