//! `cost --outside` against the scripted model's own log, for what the terminal programs write.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::session::{Rig, counts, responses, text};
use crate::support::{RIG, until};

/// Runs the agent's own program to its end, in the home that its sessions in watchdeck have.
fn native(home: &Rig, agent: &str, args: &[&str], prompt: &str) {
    let mut command = Command::new(format!("{RIG}/native"));
    command.args(["--stock", agent]).arg(home.root.join(agent)).args(args);
    command.env_clear().envs(home.env()).env("MOCK_LOG", home.model_log());
    command.current_dir(&home.project).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(prompt.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Asserts that the bill holds each of the model's responses once, and returns its rows.
#[track_caller]
fn check_bill(home: &Rig, agent: &str) -> Vec<Value> {
    let mut command = home.command(&["cost", "--outside", "--by", "sub-agent", "--json"]);
    let output = command.env("HOME", home.root.join(agent)).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let sum = |kind: usize| rows.iter().map(|row| counts(&row["tokens"])[kind]).sum::<u64>();
    let made = match agent {
        // Requests for titles are in no count: opencode's never, Claude's not while we drive it.
        "claude" | "opencode" => home.turn_requests().len(),
        _ => fs::read_to_string(home.model_log()).unwrap().lines().count(),
    };
    assert_eq!([0, 1, 2].map(sum), responses(made as u64), "{}", json!(rows));
    rows
}

fn with_sub_agent(agent: &str) -> String {
    let calls = match agent {
        "claude" => {
            r#"Agent {"description":"d","prompt":"say child","subagent_type":"general-purpose"}"#
        }
        "codex" => concat!(
            r#"collaboration.spawn_agent {"task_name":"child","message":"say child"}"#,
            "\ncall collaboration.wait_agent {\"timeout_ms\":600000}"
        ),
        "gemini" => r#"invoke_agent {"agent_name":"generalist","prompt":"say child"}"#,
        _ => r#"task {"description":"d","prompt":"say child","subagent_type":"general"}"#,
    };
    format!("call {calls}\nsay parent")
}

for_agents!(each_response_counts_once: codex, claude, gemini, opencode);
fn each_response_counts_once(agent: &str) {
    let home = Rig::with(agent);
    fs::create_dir_all(home.root.join(agent)).unwrap();
    let start: &[&str] = match agent {
        "claude" => &["-p"],
        "codex" => &["exec", "--skip-git-repo-check"],
        "gemini" => &["--yolo"],
        _ => &["run"],
    };
    native(&home, agent, start, &with_sub_agent(agent));
    let rows = check_bill(&home, agent);
    assert!(rows.iter().any(|row| row["sub_agent"] != "main"), "{}", json!(rows));
    let thread = text(&rows[0]["thread"]);

    // The conversation comes to watchdeck, and goes back.
    let session = home.start(agent, &["--thread", thread]);
    session.unasked("say here");
    session.ok("stop", &[]);
    session.ok("rm", &[]);
    let (resume, fork): (&[&str], &[&str]) = match agent {
        "claude" => (&["--resume", thread], &["--resume", thread, "--fork-session"]),
        "codex" => (&["resume", thread, "-"], &["fork", thread, "-"]),
        // Gemini cannot fork.
        "gemini" => (&["--resume", thread], &[]),
        _ => (&["--session", thread], &["--session", thread, "--fork"]),
    };
    native(&home, agent, &[start, resume].concat(), "say there");
    native(&home, agent, &[start, fork].concat(), "say apart");

    let rows = check_bill(&home, agent);
    let of = |wanted: &dyn Fn(&Value) -> bool| {
        Vec::from_iter(rows.iter().filter(|row| wanted(row)).map(|row| counts(&row["tokens"])))
    };
    assert_eq!(of(&|row| row["source"] == "own"), [responses(1)]);
    assert_eq!(of(&|row| row["source"] == "outside" && row["thread"] != thread), [responses(1)]);
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn a_review_that_codex_tells_nothing_of_counts_from_its_log() {
    let home = Rig::with("codex");
    let session = home.start("codex", &[]);
    session.unasked("say hello");
    session.unasked("/review say fine");
    session.ok("stop", &[]);
    check_bill(&home, "codex");
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn claudes_background_sub_agents_and_compactions_count_on_both_sides_of_a_hand_over() {
    let home = Rig::with("claude");
    let session = home.start("claude", &[]);
    let rows = |flags: &[&str]| {
        let mut command = home.command(&[&["cost", "--by", "sub-agent", "--json"], flags].concat());
        let output = command.env("HOME", home.root.join("claude")).output().unwrap();
        serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap()
    };
    let dollars = || rows(&[]).iter().filter_map(|row| row["cost"]["usd"].as_f64()).sum::<f64>();
    session.ok("send", &[&with_sub_agent("claude")]);
    until("the sub-agent is counted", || rows(&[]).iter().any(|row| row["sub_agent"] == "d"));
    until("it has reported back", || {
        // A quick sub-agent's report joins the running turn, and a slow one's starts another.
        let requests = home.turn_requests();
        let of_parent = responses(requests.len() as u64 - 1);
        json!(requests).to_string().contains("<result>child</result>")
            && rows(&[]).iter().any(|row| counts(&row["tokens"]) == of_parent)
    });
    session.until("state", "idle");

    let before = dollars();
    session.unasked("/compact");
    assert!(dollars() > before);
    assert!(rows(&[]).iter().all(|row| row["tokens"]["partial"] == true), "{}", json!(rows(&[])));
    session.unasked("say more");
    session.ok("stop", &[]);

    let requests = || fs::read_to_string(home.model_log()).unwrap().lines().count() as u64;
    let ours = requests();
    let thread = home.json(&["show", &session.id])["thread"].take();
    native(&home, "claude", &["-p", "--resume", text(&thread)], "/compact");
    let outside = rows(&["--outside"]).into_iter().filter(|row| row["source"] == "outside");
    assert_eq!(
        Vec::from_iter(outside.map(|row| counts(&row["tokens"]))),
        [responses(requests() - ours)]
    );
}
