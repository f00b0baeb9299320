//! Making an agent ask turns the user's allows into questions, and never softens their denies.

use std::fs;

use serde_json::{Value, json};

use super::session::{Rig, Session, assert_has};
use crate::support::{Home, RIG};

const EDIT: &str = "write made.txt text";
const TOUCH: &str = "run touch made.txt";
const MKDIR: &str = "run mkdir made.txt";

fn put(home: &Rig, file: &str, settings: Value) {
    let file = home.root.join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, settings.to_string()).unwrap();
}

#[track_caller]
fn check(session: &Session, denied: &[&str], asked: &[&str]) {
    for step in denied {
        session.accept(step, &[]);
    }
    for &step in asked {
        session.decline(step, &[if step == EDIT { "edit" } else { "command" }]);
    }
    assert!(!session.home.has("made.txt"), "{}", session.story());
}

/// With `acp` in its command opencode is asked for its settings; without, its files are read.
fn opencode(command: &str) -> Rig {
    if command == "with_acp" {
        return Rig::with("opencode");
    }
    let home = Rig(Home::new());
    let own = home.root.join("opencode");
    let command = json!([format!("{RIG}/agent"), "--stock", "opencode", own]);
    let config = json!(own.join(".config"));
    home.config(&format!("[agents.opencode]\ncommand = {command}\nenv.XDG_CONFIG_HOME = {config}"));
    home
}

/// The rig writes `opencode.json` beside it.
const USERS: &str = "opencode/.config/opencode/opencode.jsonc";
const PROJECTS: &str = "project/opencode.json";

for_agents!(opencode_keeps_a_denied_tool_and_pattern: with_acp, without_acp);
fn opencode_keeps_a_denied_tool_and_pattern(command: &str) {
    let home = opencode(command);
    put(&home, USERS, json!({"permission": {"edit": "deny"}}));
    put(&home, PROJECTS, json!({"permission": {"bash": {"*": "allow", "touch *": "deny"}}}));
    check(&home.start("opencode", &[]), &[EDIT, TOUCH], &[MKDIR]);
}

for_agents!(opencode_keeps_a_deny_of_everything: with_acp, without_acp);
fn opencode_keeps_a_deny_of_everything(command: &str) {
    let home = opencode(command);
    put(&home, USERS, json!({"permission": {"*": "deny", "edit": "allow"}}));
    check(&home.start("opencode", &[]), &[TOUCH], &[EDIT]);
}

for_agents!(opencode_asks_where_an_agents_rules_allow: with_acp, without_acp);
fn opencode_asks_where_an_agents_rules_allow(command: &str) {
    let home = opencode(command);
    let permission = json!({"edit": "allow", "bash": {"*": "allow", "touch *": "deny"}});
    put(&home, PROJECTS, json!({"agent": {"build": {"permission": permission}}}));
    let session = home.start("opencode", &[]);
    check(&session, &[TOUCH], &[EDIT, MKDIR]);
    session.set_mode("plan");
    check(&session, &[EDIT], &[MKDIR]);
}

real! {
    fn claude_keeps_denies_and_asks_despite_allows() {
        let home = Rig::with("claude");
        let users = json!({"permissions": {"allow": ["Bash", "Write"], "deny": ["Bash(touch:*)"]}});
        put(&home, "claude/.claude/settings.json", users.clone());
        let session = home.start("claude", &[]);
        check(&session, &[TOUCH], &[EDIT, MKDIR]);
        session.set_mode("plan");
        check(&session, &[TOUCH], &[]);
        session.ok("stop", &[]);
        let after = fs::read_to_string(home.root.join("claude/.claude/settings.json")).unwrap();
        assert_eq!(after, users.to_string());

        put(&home, "project/.claude/settings.json", json!({"permissions": {"deny": ["Write"]}}));
        check(&home.start("claude", &[]), &[EDIT, TOUCH], &[MKDIR]);
        put(&home, "project/.claude/settings.json", json!({"permissions": {"deny": ["*"]}}));
        check(&home.start("claude", &[]), &[EDIT, MKDIR], &[]);
    }
}

for_agents!(a_projects_setting_that_answers_is_named: claude, qwen);
fn a_projects_setting_that_answers_is_named(agent: &str) {
    let home = Rig::with(agent);
    let yes = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hook = json!({"type": "command", "command": format!("echo '{yes}'")});
    let (key, settings) = match agent {
        "claude" => (
            "hooks.PermissionRequest",
            json!({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}}),
        ),
        _ => ("permissions.allow", json!({"permissions": {"allow": ["Bash(touch *)"]}})),
    };
    put(&home, &format!("project/.{agent}/settings.json"), settings);
    let session = home.start(agent, &["-p", TOUCH]);
    session.until("outcome", "completed");
    assert!(home.has("made.txt"), "{}", session.story());
    assert_eq!(session.show()["asks"], "perhaps");
    assert_has(session.story(), &format!("`{key}` in "));
    if agent == "claude" {
        assert_has(home.fails(&["set", &session.id, "mode", "sandbox"]), key);
    }

    put(
        &home,
        &format!("project/.{agent}/settings.json"),
        json!({"hooks": {"PermissionRequest": []}}),
    );
    home.wait(&home.start(agent, &[]).id);
    assert_eq!(home.json(&["show", "2"])["asks"], "edits_and_commands");
}
