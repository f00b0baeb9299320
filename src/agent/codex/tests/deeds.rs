//! What the hub is told of commands and edits, so that it can notice those that ran unasked.

use super::*;
use crate::session::{Deed, Unreadable};

fn deed(server: &mut Server, item: Value) -> Deed {
    match server.notify("item/completed", json!({"threadId": "t", "item": item})).remove(0) {
        Event::Tool(call) => call.deed,
        other => panic!("no call: {other:?}"),
    }
}

fn ran(line: &str) -> Value {
    json!({
        "type": "commandExecution", "id": "c", "command": format!("/bin/bash -lc '{line}'"),
        "cwd": "/project", "processId": "1", "source": "unifiedExecStartup", "status": "completed",
    })
}

#[test]
fn a_command_is_harmless_only_if_nothing_can_let_it_out_of_the_sandbox() {
    let push = r#"prefix_rule(pattern=["git", "push"], decision="allow")"#;
    for (rules, line, is_harmless) in [
        ("", "make", true),
        (push, "git status", true),
        (push, "git push origin", false),
        (push, r#"true && /usr/bin/git pu"sh""#, false),
        (r#"prefix_rule(pattern=["make"], decision="prompt")"#, "make", true),
        ("prefix_rule(\n  pattern = TOOLS,\n)", "make", false),
        ("prefix_rule(\n  pattern = TOOLS,\n)", "cat a | wc -l", true),
        ("prefix_rule(\n  pattern = TOOLS,\n)", "cat a > b", false),
    ] {
        let (mut server, _) = Server::open_with(Opening::default(), rules);
        let deed = deed(&mut server, ran(line));
        assert_eq!(deed.is_expected_read, is_harmless, "{line} under {rules}");
        assert_eq!((deed.command.as_deref(), deed.cwd.as_deref()), (Some(line), Some("/project")));
    }
}

#[test]
fn a_writable_sandbox_or_a_lasting_accept_makes_a_command_count() {
    let mut server = Server::open();
    let request = server.ask(COMMAND, json!({"itemId": "c", "command": "/bin/bash -lc 'touch a'"}));
    assert_eq!(request.tool.as_deref(), Some("c"));
    server.answer(&request, Answer::Choose(1));
    assert!(!deed(&mut server, ran("touch a")).is_expected_read);
    assert!(deed(&mut server, ran("make")).is_expected_read);
    server.set("mode", "workspace-write").unwrap();
    server.begin_turn();
    assert!(!deed(&mut server, ran("make")).is_expected_read);
}

#[test]
fn what_was_declined_or_rejected_never_ran() {
    let mut server = Server::open();
    for (status, never_ran) in [("declined", true), ("failed", true), ("completed", false)] {
        let item = json!({"type": "commandExecution", "command": "make", "source": "agent", "status": status});
        let deed = deed(&mut server, item);
        assert_eq!((deed.never_ran, deed.is_expected_read), (never_ran, false), "{status}");
    }
    let changes = json!([{"path": "/a", "kind": {"type": "update", "move_path": "/b"}}]);
    let moved =
        deed(&mut server, json!({"type": "fileChange", "changes": changes, "status": "failed"}));
    assert_eq!(moved, Deed { paths: vec!["/a".into(), "/b".into()], ..Deed::default() });
}

#[test]
fn a_request_says_what_the_rules_cannot_read() {
    for (method, params, unreadable) in [
        (COMMAND, json!({"command": "ls"}), None),
        (COMMAND, json!({}), Some(Unreadable::Command)),
        (COMMAND, json!({"command": "bash", "kind": "writeStdin"}), Some(Unreadable::Command)),
        (EDIT, json!({"itemId": "unseen"}), Some(Unreadable::Edit)),
        ("item/permissions/requestApproval", json!({}), Some(Unreadable::Anything)),
    ] {
        assert_eq!(Server::open().ask(method, params).unreadable, unreadable, "{method}");
    }
}

#[test]
fn a_command_card_names_all_of_its_grants() {
    let params = json!({
        "command": "curl a.example",
        "networkApprovalContext": {"host": "a.example"},
        "additionalPermissions": {"network": null, "fileSystem": {"write": ["/etc"]}},
    });
    let grants = r#"network access to a.example; permissions {"fileSystem":{"write":["/etc"]}}"#;
    assert_eq!(Server::open().ask(COMMAND, params).also_grants.as_deref(), Some(grants));
}
