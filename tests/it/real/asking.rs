//! Settings and versions under which an agent would not ask, or would never be answered.

use std::fs;

use serde_json::json;

use super::session::Rig;
use crate::support::{Home, RIG};

real! {
    fn claude_asks_with_its_sandbox_on_in_every_settings_file() {
        let home = Rig::with("claude");
        let settings = json!({"sandbox": {"enabled": true, "autoAllowBashIfSandboxed": true}});
        for file in ["claude/.claude/settings", "project/.claude/settings", "project/.claude/settings.local"] {
            let file = home.root.join(format!("{file}.json"));
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, settings.to_string()).unwrap();
        }
        let session = home.start("claude", &[]);
        session.decline("run touch made.txt", &["command"]);
        assert!(!home.has("made.txt"));
    }

    fn opencodes_sub_agent_is_refused_and_does_not_hang() {
        let home = Rig::with("opencode");
        let task = json!({"description": "part", "subagent_type": "general", "prompt": "run touch made.txt"});
        home.start("opencode", &[]).unasked(&format!("call task {task}"));
        assert!(!home.has("made.txt"));
    }

    fn opencode2_asks_despite_allows_and_keeps_denies() {
        let home = Rig(Home::new());
        let command = json!([format!("{RIG}/agent"), "--stock", "opencode2", home.root.join("own"), "acp"]);
        home.config(&format!("[agents.opencode]\ncommand = {command}"));
        let permission = json!({"bash": {"*": "allow", "touch banned*": "deny"}});
        let build = json!({"permission": {"edit": "allow"}});
        home.write("opencode.json", &json!({"permission": permission, "agent": {"build": build}}).to_string());
        let session = home.start("opencode", &[]);
        session.accept("run touch banned", &[]);
        session.accept("run touch made.txt\nwrite edited.txt text", &["command", "edit"]);
        assert!(!home.has("banned") && home.has("made.txt"), "{}", session.story());
        session.ok("stop", &[]);
        assert_eq!(home.agent_processes(), [""; 0]);
    }
}
