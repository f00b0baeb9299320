//! The official SDKs as our peers. Each runs with no environment and no network but loopback.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::scripted::{LEGACY, MODERN};
use super::server::{ask_to_run, be_interrupted, home_with_agent, spend};
use super::{each, named};
use crate::support::{BINARY, Home, RIG};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp");

fn rig_dir(home: &Home) -> String {
    home.env().iter().find(|(name, _)| *name == "RIG_DIR").unwrap().1.display().to_string()
}

fn path_with_node(home: &Home) -> String {
    format!("{}/node/bin:{}", rig_dir(home), std::env::var("PATH").unwrap())
}

fn offline(home: &Home, args: &[&str]) -> Command {
    let mut command = Command::new(format!("{RIG}/offline"));
    command.args(args).env_clear().envs(home.env()).env("PATH", path_with_node(home));
    command.current_dir(&home.project).stdin(Stdio::null()).stdout(Stdio::piped());
    command
}

fn add_peer(home: &Home, program: &str, script: &str) {
    let (offline, path) = (format!("{RIG}/offline"), format!("PATH={}", path_with_node(home)));
    let command = json!([offline, "env", "-i", path, program, script]);
    home.config(&format!("[mcp.peer]\ncommand = {command}"));
}

#[track_caller]
fn check_everything(listed: &Value) {
    assert_eq!(listed["revision"], LEGACY, "{listed}");
    assert_eq!(listed["identity"]["name"], "mcp-servers/everything");
    assert!(listed["instructions"].as_str().unwrap().contains("Everything"));
    let environment = named(&listed["tools"], "get-env");
    assert_eq!([&environment["read_only"], &environment["open_world"]], [true, false]);
    assert_eq!(named(&listed["tools"], "toggle-simulated-logging")["read_only"], false);
}

#[track_caller]
fn check_python(version: &str, revision: &str) {
    let home = Home::new();
    let python = format!("{}/python-mcp-{version}/bin/python", rig_dir(&home));
    add_peer(&home, &python, &format!("{SCRIPTS}/python_server.py"));
    let listed = &home.json(&["mcp", "list"])[0];
    assert_eq!(listed["revision"], revision);
    assert_eq!([&listed["identity"]["name"], &listed["instructions"]], ["sums", "Adds numbers."]);
    assert_eq!(each(&listed["tools"], "name"), ["add", "forget"]);
    assert_eq!([0, 1].map(|index| &listed["tools"][index]["read_only"]), [true, false]);
    assert_eq!(home.ok(&["mcp", "call", "peer", "add", r#"{"a": 2, "b": 40}"#]), "42");
}

#[test]
#[ignore = "needs the real peers: run tests/rig/install"]
fn server_everything_on_stdio() {
    let home = Home::new();
    add_peer(&home, "node", &format!("{}/node_modules/.bin/mcp-server-everything", rig_dir(&home)));
    check_everything(&home.json(&["mcp", "list"])[0]);
    assert_eq!(home.ok(&["mcp", "call", "peer", "echo", r#"{"message": "hi"}"#]), "Echo: hi");
}

#[test]
#[ignore = "needs the real peers: run tests/rig/install"]
fn server_everything_on_streamable_http() {
    let home = Home::new();
    home.config("[mcp.peer]\nurl = 'http://127.0.0.1:3001/mcp'");
    let args = [&format!("{SCRIPTS}/everything_over_http"), BINARY, "mcp", "list", "--json"];
    let output = offline(&home, &args).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    check_everything(&serde_json::from_slice::<Value>(&output.stdout).unwrap()[0]);
}

#[test]
#[ignore = "needs the real peers: run tests/rig/install"]
fn the_python_sdk_that_ignores_discovery() {
    check_python("1.9.3", "2025-03-26");
}

#[test]
#[ignore = "needs the real peers: run tests/rig/install"]
fn the_python_sdk_of_the_new_era() {
    check_python("2.4.1", MODERN);
}

#[test]
#[ignore = "needs the real peers: run tests/rig/install"]
fn the_typescript_client_calls_every_tool() {
    let home = home_with_agent();
    let session = json!({"session": "job"});
    let calls = [
        ("start_session", json!({"agent": "a", "name": "job", "prompt": "Find the needle"})),
        ("wait_for_session", session.clone()),
        ("send_prompt", json!({"session": "job", "prompt": "Build it"})),
        ("wait_for_session", session.clone()),
        ("list_requests", json!({})),
        ("list_sessions", json!({})),
        ("interrupt_session", session.clone()),
        ("read_transcript", json!({"session": "job", "limit": 1})),
        ("read_costs", json!({"since": "7d"})),
        ("search", json!({"text": "needle"})),
    ];
    let script = format!("{SCRIPTS}/typescript_client.mjs");
    let client = offline(&home, &["node", &script, BINARY, &json!(calls).to_string()]).spawn();
    let agent = home.puppet();
    agent.open_acp();
    let prompt = agent.expect("session/prompt");
    spend(&agent, 0.5);
    agent.end_turn(&prompt);
    let prompt = agent.expect("session/prompt");
    ask_to_run(&agent, 1, "make");
    be_interrupted(&agent, &prompt);

    let output = client.unwrap().wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    let called: BTreeSet<&str> = calls.iter().map(|(name, _)| *name).collect();
    assert_eq!(BTreeSet::from_iter(each(&seen["tools"], "name")), called);
    let read_only = |name| &named(&seen["tools"], name)["annotations"]["readOnlyHint"];
    assert_eq!([read_only("search"), read_only("send_prompt")], [true, false]);
    for result in seen["results"].as_array().unwrap() {
        assert_eq!(result["isError"], false, "{result}");
    }
    let result = |index: usize| &seen["results"][index]["structuredContent"];
    assert_eq!([1, 3, 6].map(|index| &result(index)["state"]), ["idle", "waiting", "idle"]);
    assert_eq!(each(&result(4)["requests"], "command"), ["make"]);
    assert_eq!(each(&result(5)["sessions"], "name"), ["job"]);
    assert_eq!(result(7)["items"].as_array().unwrap().len(), 1);
    assert_eq!(result(8)["total"]["cost"]["usd"], 0.5);
    assert_eq!(each(&result(9)["hits"], "text"), ["Find the needle"]);
}
