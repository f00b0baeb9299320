//! What watchdeck finds out and sets up before it starts an agent.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::scene::{has, lacks, written};

#[test]
fn gemini_trusts_a_worktree_only_of_a_trusted_repository() {
    if !Home::has_git_for("gemini_trusts_a_worktree_only_of_a_trusted_repository") {
        return;
    }
    for (level, told) in [("TRUST_FOLDER", "true"), ("DO_NOT_TRUST", "unset")] {
        let home = Home::new();
        home.repository(&[("a.txt", "a\n")]);
        let prelude = r#"echo "${GEMINI_CLI_TRUST_WORKSPACE-unset}" >"$HOME/project/told""#;
        home.puppet_agent("gemini", "acp", prelude);
        fs::create_dir(home.root.join(".gemini")).unwrap();
        let rules = json!({home.project.to_str().unwrap(): level});
        fs::write(home.root.join(".gemini/trustedFolders.json"), rules.to_string()).unwrap();
        let session = home.ok(&["new", "-a", "gemini", "--worktree"]);
        let puppet = home.puppet();
        puppet.open_acp();
        home.wait(&session);
        assert_eq!(written(&home, "told"), told);
        let check = if told == "true" { lacks } else { has };
        check(&home.ok(&["export", &session]), "does not trust this folder");
    }
}

/// The status that `doctor` gives an opencode whose `debug` runs this shell code.
fn opencode_with(debug: &str) -> Value {
    let home = Home::new();
    let opened = json!({"sessionId": "s", "modes": {"currentModeId": "build", "availableModes": [{"id": "build", "name": "Build"}]}});
    let greeting = json!({"agentInfo": {"name": "OpenCode", "version": "2.2.5"}});
    let script = format!(
        r#"if [ "$1" = debug ]; then {debug}; exit; fi
        read call; echo '{{"id":1,"result":{greeting}}}'
        read call; echo '{{"id":2,"result":{opened}}}'; read call"#
    );
    home.config(&format!(
        "[agents.opencode]\ncommand = {}",
        json!(["sh", "-c", script, "sh", "acp"])
    ));
    let findings: Value = serde_json::from_slice(&home.run(&["doctor", "--json"]).stdout).unwrap();
    let is_it = |finding: &&Value| finding["check"] == "agent opencode";
    findings.as_array().unwrap().iter().find(is_it).unwrap()["status"].clone()
}

#[test]
fn opencode_counts_as_asking_only_if_its_probe_comes_back() {
    let echoes = r#"echo "[{\"id\":\"build\",${OPENCODE_CONFIG_CONTENT#?}]""#;
    assert_eq!(opencode_with(echoes), "ok");
    assert_eq!(opencode_with(r#"echo '[{"id":"build","permissions":[]}]'"#), "note");
    assert_eq!(opencode_with("echo something new"), "note");
}

#[test]
fn opencodes_files_are_read_where_it_answers_no_probe() {
    let home = Home::new();
    let script = r#"[ "$1" = debug ] || echo "$OPENCODE_PERMISSION" >told"#;
    home.config(&format!("[agents.opencode]\ncommand = {}", json!(["sh", "-c", script, "sh"])));
    home.write("opencode.json", r#"{"permission": {"bash": {"*": "allow", "rm *": "deny"}}}"#);
    home.run(&["new", "-a", "opencode"]);
    has(&written(&home, "told"), r#""bas?":{"*":"ask","rm *":"deny"}"#);
}

#[test]
fn a_stdio_server_is_handed_over_by_its_absolute_path() {
    let home = Home::new();
    home.puppet_agent("acp", "acp", "").config("[mcp.tools]\ncommand = ['cat', '-u']");
    home.ok(&["new", "-a", "acp"]);
    let server = home.puppet().open_acp()["params"]["mcpServers"][0].take();
    let program = server["command"].as_str().unwrap();
    assert!(program.starts_with('/') && program.ends_with("/cat"), "{server}");
    assert_eq!(server["args"], json!(["-u"]));
}

#[test]
fn a_presets_older_program_is_started_where_only_it_is_installed() {
    let home = Home::new();
    home.write("bin/kiro-cli-chat", "#!/bin/sh\necho \"$1\" >started\n");
    let bin = home.project.join("bin");
    fs::set_permissions(bin.join("kiro-cli-chat"), fs::Permissions::from_mode(0o755)).unwrap();
    home.config(&format!("[agents.kiro]\nenv.PATH = {}", json!(bin)));
    home.run(&["new", "-a", "kiro"]);
    assert_eq!(written(&home, "started"), "acp");
}
