//! What a session is handed besides its prompt: MCP servers and images.

use std::path::PathBuf;

use serde_json::json;

use crate::support::{Home, RIG, until};

#[test]
fn servers_reach_both_protocols_and_their_secrets_reach_no_log() {
    let home = Home::new();
    home.puppet_agent("acp", "acp", "").puppet_agent("cdx", "codex", "");
    home.config("[hub]\nwire_log = true\n[mcp.notes]\ncommand = 'notes --stdio'\nenv = { KEY = 'hush-hush' }");
    home.ok(&["new", "-a", "acp"]);
    let acp = home.puppet();
    let expected = json!([{"name": "notes", "command": "notes", "args": ["--stdio"], "env": [{"name": "KEY", "value": "hush-hush"}]}]);
    assert_eq!(acp.open_acp()["params"]["mcpServers"], expected);
    home.ok(&["new", "-a", "cdx"]);
    let codex = home.puppet();
    let table = &codex.open_codex()["params"]["config"]["mcp_servers.notes"];
    assert_eq!(
        (&table["command"], &table["default_tools_approval_mode"]),
        (&json!("notes"), &json!("prompt"))
    );
    for session in ["1", "2"] {
        assert_eq!(home.wait(session), "idle");
        let log =
            std::fs::read_to_string(home.root.join(format!("deck/data/wire/{session}.jsonl")))
                .unwrap();
        assert!(log.contains("--stdio") && !log.contains("hush-hush"), "{log}");
    }
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn a_read_only_tool_passes_unasked_only_on_a_trusted_server() {
    for agent in ["codex", "claude", "opencode"] {
        let home = Home::new();
        let installed: PathBuf =
            home.env().into_iter().find(|(name, _)| *name == "RIG_DIR").unwrap().1;
        let script =
            installed.join("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
        // A server that is slow to start must still serve the first turn.
        let slowly = r#"sleep 2; exec "$0" "$@""#;
        let command =
            json!(["sh", "-c", slowly, format!("{RIG}/offline"), "node", script, "stdio"]);
        home.real(agent).config(&format!(
            "[mcp.known]\ncommand = {command}\ntrusted = true\n[mcp.unknown]\ncommand = {command}"
        ));
        home.config("[[rules]]\naction = 'deny'\nmcp = 'known/get-e*'");
        // opencode ends its turn at a decline, so that comes last.
        let steps = r#"mcp known echo {"message": "first"}
                       mcp unknown echo {"message": "second"}
                       mcp known get-env {}"#;
        home.ok(&["new", "-a", agent, "-p", steps]);
        assert_eq!(home.wait("1"), "waiting", "{}", home.ok(&["export", "1"]));
        let request = home.approvals(1).remove(0);
        assert_eq!((&request["kind"], &request["title"]), (&json!("mcp"), &json!("unknown/echo")));
        let reason = request["reason"].as_str().unwrap();
        assert!(
            reason.contains("Echoes") && reason.contains("(not trusted): read-only"),
            "{reason}"
        );
        until("the arguments show", || {
            home.approvals(1)[0]["detail"].to_string().contains("second")
        });
        home.ok(&["approve", request["id"].as_str().unwrap()]);
        assert_eq!(home.wait("1"), "idle");
        let decisions = home.json(&["decisions"]);
        let decided: Vec<_> = decisions
            .as_array()
            .unwrap()
            .iter()
            .map(|one| json!([one["title"], one["decision"], one["by"]]))
            .collect();
        assert_eq!(
            decided,
            [
                json!(["known/echo", "accepted", "trust"]),
                json!(["unknown/echo", "accepted", "cli"]),
                json!(["known/get-env", "declined", "rule"])
            ]
        );
        assert!(home.ok(&["export", "1"]).contains("Echo: first"));
    }
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn every_real_agent_takes_a_prompt_with_an_image() {
    let home = Home::new();
    std::fs::copy(
        concat!(env!("CARGO_MANIFEST_DIR"), "/screenshots/narrow.png"),
        home.project.join("shot.png"),
    )
    .unwrap();
    for agent in ["codex", "claude", "gemini", "opencode"] {
        let output = home.real(agent).run(&["run", "-a", agent, "Look at shot.png."]);
        assert!(
            output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("Attached shot.png"),
            "{agent}: {output:?}"
        );
    }
}
