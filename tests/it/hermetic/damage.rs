//! An edit that may damage a file is left to a person.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn neither_a_rule_nor_edits_mode_accepts_an_edit_that_may_damage_a_file() {
    let home = home();
    rule(&home, "allow", "edit", "allowed*");
    rule(&home, "deny", "edit", "denied");
    let agent = Agent::acp_with(&home, &["-a", "acp", "--mode", "edits"]);
    let ask = |name: &str, before: &[u8], has_diff: bool| {
        let path = home.project.join(name);
        std::fs::write(&path, before).unwrap();
        let bare = json!({"toolCallId": name, "kind": "edit", "locations": [{"path": path}]});
        agent.ask(0.into(), if has_diff { edit(&home, name, Some("b"), "B") } else { bare });
    };
    ask("plain", b"a\nb\n", true);
    assert_eq!(agent.answer(0), "yes");
    ask("denied", b"\xe9\nb\n", true);
    assert_eq!(agent.answer(0), "no");
    for (name, has_diff) in [("ordinary", true), ("allowed", true), ("allowed-unseen", false)] {
        ask(name, b"\xe9\nb\n", has_diff);
        has(&home.approvals(1)[0]["warnings"].to_string(), "may be damaged: it is not UTF-8");
        agent.is_unanswered(&home);
    }
}
