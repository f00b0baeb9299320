//! Settings, and what Codex has confirmed of them.

use super::*;
use crate::agent::Purpose;
use crate::session::Asks;

const UPDATE: &str = "thread/settings/update";

fn last_mode(events: &[Event]) -> (&str, Asks) {
    let mode = events.iter().rev().find_map(|event| match event {
        Event::Mode(mode) => Some((mode.name.as_str(), mode.asks)),
        _ => None,
    });
    mode.expect("no mode was reported")
}

/// Asks for `ask` after a turn with full access, and returns the call that puts it to Codex.
fn tighten(server: &mut Server) -> Value {
    server.set("mode", "danger-full-access").unwrap();
    server.begin_turn();
    server.end_turn();
    let events = server.intend(Intent::Set { control: "mode".into(), value: "ask".into() });
    assert_eq!(last_mode(&events), ("ask", Asks::Unknown));
    assert!(!events.iter().any(|event| matches!(event, Event::Set { .. })));
    server.expect(UPDATE)
}

#[test]
fn ask_is_vouched_for_only_once_codex_has_taken_it() {
    let mut server = Server::open();
    let call = tighten(&mut server);
    assert_eq!(call["params"]["sandboxPolicy"], json!({"type": "readOnly"}));
    let events = server.reply(&call, json!({}));
    assert_eq!(last_mode(&events), ("ask", Asks::EditsAndCommands));
    assert!(matches!(events.last(), Some(Event::Set { .. })));
}

#[test]
fn a_mode_that_codex_refuses_is_not_set() {
    let mut server = Server::open();
    let call = tighten(&mut server);
    let events = server.refuse(&call, -32600, "not allowed by the administrator");
    assert_eq!(last_mode(&events), ("danger-full-access", Asks::Nothing));
    assert!(matches!(events.last(), Some(Event::NotSet { .. })));
}

#[test]
fn the_settings_that_codex_reports_are_believed() {
    let settings = json!({
        "model": "small", "approvalPolicy": "never", "approvalsReviewer": "user",
        "sandboxPolicy": {"type": "dangerFullAccess"},
    });
    let params = json!({"threadId": "t", "threadSettings": settings});
    let events = Server::open().notify("thread/settings/updated", params);
    assert_eq!(last_mode(&events), ("danger-full-access", Asks::Nothing));
}

#[test]
fn a_review_waits_for_its_settings_and_takes_instructions() {
    let mut server = Server::open();
    server.set("model", "large").unwrap();
    server.intend(Intent::Prompt("/review the locking".into()));
    let update = server.expect(UPDATE);
    assert_eq!(update["params"]["model"], "large");
    server.reply(&update, json!({}));
    let target = json!({"type": "custom", "instructions": "the locking"});
    assert_eq!(server.expect("review/start")["params"]["target"], target);
}

#[test]
fn a_mode_is_sent_again_after_a_turn_that_did_not_start() {
    let mut server = Server::open();
    server.set("mode", "workspace-write").unwrap();
    server.intend(Intent::Prompt("/review".into()));
    let update = server.expect(UPDATE);
    server.refuse(&update, -32600, "no");
    assert_eq!(server.begin_turn()["sandboxPolicy"]["type"], "workspaceWrite");
}

#[test]
fn workspace_write_keeps_the_users_network_access() {
    let mut server = Server::open();
    server.set("mode", "workspace-write").unwrap();
    assert_eq!(server.begin_turn()["sandboxPolicy"]["networkAccess"], true);
}

#[test]
fn an_unoffered_effort_fails_a_start_but_not_a_resume() {
    let opening = |purpose| Opening {
        purpose,
        settings: [("effort".into(), "BAD".into())].into(),
        ..Opening::default()
    };
    let (_, events) = Server::open_with(opening(Purpose::New), "");
    let cause = "Could not set the effort: this agent has no effort \"BAD\"; it has low, high";
    assert_eq!(events.last(), Some(&Event::Broken(cause.into())));
    let (mut server, _) = Server::open_with(opening(Purpose::Resume("t".into())), "");
    assert!(server.begin_turn()["effort"].is_null());
}

#[test]
fn a_reroute_lasts_one_turn() {
    let mut server = Server::open();
    server.begin_turn();
    let events = server.notify("model/rerouted", json!({"threadId": "t", "toModel": "other"}));
    assert_eq!(events.last(), Some(&Event::Model("other".into())));
    let usage = json!({"threadId": "t", "turnId": "u", "tokenUsage": {"total": {}}});
    let events = server.notify("thread/tokenUsage/updated", usage);
    assert!(matches!(&events[0], Event::Usage(report) if report.model.as_deref() == Some("other")));
    assert_eq!(server.end_turn().last(), Some(&Event::Model("small".into())));
}
