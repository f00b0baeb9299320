//! An accept counts only for the card that its sender has seen.

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use serde_json::json;

use crate::support::scene::*;
use crate::support::{BINARY, Home};

/// A request to edit `a.txt`, whose file has changed since it was listed.
fn stale_edit(home: &Home) -> Agent {
    home.write("a.txt", "one\n");
    let agent = Agent::acp(home);
    agent.ask(0.into(), edit(home, "a.txt", None, "two\n"));
    assert_eq!(home.approvals(1)[0]["revision"], 0);
    home.write("a.txt", "the user's own work\n");
    agent
}

/// Runs commands as an interactive shell does, in a terminal of their own. `$0` is watchdeck.
fn in_terminal(home: &Home, script: &str) {
    let terminal = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut shell = CommandBuilder::new("bash");
    shell.args(["-mc", &format!("{script}; exit"), BINARY]);
    shell.cwd(&home.project);
    shell.env_clear();
    home.env().into_iter().for_each(|(name, value)| shell.env(name, value));
    terminal.slave.spawn_command(shell).unwrap().wait().unwrap();
}

#[test]
fn in_my_terminal_a_prompt_that_polls_has_not_shown_me_the_diff_and_a_pager_has() {
    let home = home();
    let agent = stale_edit(&home);
    in_terminal(&home, r#"open=$("$0" approvals --json); "$0" approve 1 2>said"#);
    has(&home.read("said").unwrap(), "Look again");
    in_terminal(&home, r#""$0" approvals | cat >listed; "$0" approve 1"#);
    assert_eq!(agent.answer(0), "yes");
}

#[test]
fn a_named_revision_is_refused_once_the_card_has_changed_whoever_has_listed_it() {
    let home = home();
    let agent = stale_edit(&home);
    assert_eq!(home.approvals(1)[0]["revision"], 1);
    has(&home.ok(&["approvals"]), "(revision 1)");
    has(&home.fails(&["approve", "1", "--revision", "0"]), "now at revision 1");
    agent.hears_nothing();
    assert_eq!(home.json(&["approve", "1", "--revision", "1"])["revision"], 1);
    assert_eq!(agent.answer(0), "yes");
}

#[test]
fn a_listing_in_another_terminal_is_not_mine() {
    let home = home();
    let agent = stale_edit(&home);
    in_terminal(&home, r#""$0" approvals >listed"#);
    has(&home.read("listed").unwrap(), "own work");
    has(&home.fails(&["approve", "1"]), "Look again");
    home.approvals(1);
    home.ok(&["approve", "1"]);
    assert_eq!(agent.answer(0), "yes");
}

#[test]
fn a_card_that_gains_arguments_has_a_new_revision() {
    let home = home();
    let agent = Agent::acp(&home);
    let identity = json!({"gemini-cli": {"mcp": {"server_name": "db", "tool_name": "query"}}});
    let call = json!({"toolCallId": "c", "kind": "other", "title": "", "_meta": identity});
    agent.ask(0.into(), call.clone());
    assert_eq!(home.approvals(1)[0]["revision"], 0);
    agent.update(as_update("tool_call_update", call, json!({"rawInput": {"sql": "DROP TABLE t"}})));
    crate::support::until("it has the arguments", || home.approvals(1)[0]["revision"] == 1);
    has(&home.approvals(1)[0].to_string(), "DROP TABLE");
    has(&home.fails(&["approve", "1", "--revision", "0"]), "has changed since it was shown");
    agent.is_unanswered(&home);
}

#[test]
fn a_card_that_gains_a_warning_has_a_new_revision_and_one_that_loses_it_has_not() {
    let home = home();
    let (first, second) = (Agent::acp(&home), Agent::acp(&home));
    first.ask(0.into(), edit(&home, "a.txt", None, "first\n"));
    assert_eq!(home.approvals(1)[0]["revision"], 0);
    second.ask(0.into(), edit(&home, "a.txt", None, "second\n"));
    home.approvals(2);
    let card = home.approvals(2).remove(0);
    has(&card["warnings"].to_string(), "also wants to change a.txt");
    assert_eq!(card["revision"], 1);
    has(&home.fails(&["approve", "1", "--revision", "0"]), "has changed since it was shown");
    home.ok(&["decline", "2"]);
    home.ok(&["approve", "1", "--revision", "1"]);
    assert_eq!(first.answer(0), "yes");
}
