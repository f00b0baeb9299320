//! Requests, decisions and rules from the command line.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn an_overwrite_shows_what_it_destroys_and_its_decision_is_recorded() {
    let home = home();
    home.write("notes.txt", "precious\n");
    let agent = Agent::acp(&home);
    agent.ask(json!(0), edit(&home, "notes.txt", None, "new\n"));
    let card = &home.approvals(1)[0];
    assert_eq!((&card["kind"], &card["title"]), (&json!("edit"), &json!("Overwrite notes.txt")));
    has(card["diff"].as_str().unwrap(), "-precious\n+new\n");
    has(&home.ok(&["approvals"]), "-precious");
    assert_eq!(home.wait("1"), "waiting");
    let decision = home.json(&["approve", "1"]);
    assert_eq!(agent.answer(0), "yes");
    assert_eq!([&decision["decision"], &decision["by"]], ["accepted", "cli"]);
    assert_eq!(decision["diff"], card["diff"]);
    assert_eq!(home.json(&["decisions"]), json!([decision]));
    has(&home.ok(&["decisions"]), "accepted  the command line  Overwrite notes.txt");
    has(&home.fails(&["decline", "1"]), "already accepted");
    has(&home.fails(&["approve", "2"]), "no request 2");
    agent.hears_nothing();
}

#[test]
fn an_option_is_chosen_by_its_number() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.offer(0, &[["all", "Always", "allow_always"], ["never", "Never", "reject_always"]]);
    home.approvals(1);
    has(&home.ok(&["approvals"]), "option 2: Never");
    for number in ["0", "3"] {
        has(&home.fails(&["approve", "1", "--option", number]), "no option");
    }
    assert_eq!(home.json(&["approve", "1", "--option", "2"])["decision"], "declined");
    assert_eq!(agent.answer(0), "never");
}

#[test]
fn a_question_takes_only_a_whole_and_valid_answer() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_question(0);
    assert_eq!(home.approvals(1)[0]["fields"][0]["choices"], json!(["red", "green"]));
    has(&home.fails(&["approve", "1"]), "colour, label");
    has(&home.fails(&["approve", "1", "--answer", "colour=red"]), "label");
    home.fails(&["approve", "1", "--answer", "colour=blue", "--answer", "label=x"]);
    home.ok(&["approve", "1", "--answer", "colour=green", "--answer", "label=hush=hush"]);
    let content = json!({"colour": "green", "label": "hush=hush"});
    assert_eq!(agent.hear()["result"], json!({"action": "accept", "content": content}));
    lacks(&home.json(&["decisions"]).to_string(), "hush");
}

#[test]
fn a_note_reaches_acp_as_the_next_prompt_and_codex_as_steering() {
    let home = home();
    let mut acp = Agent::acp(&home);
    acp.ask_to_run(0, "make");
    home.approvals(1);
    home.ok(&["decline", "1", "--note", "use ninja"]);
    assert_eq!(acp.answer(0), "no");
    acp.done();
    has(&acp.prompted(), "use ninja");

    let codex = Agent::codex(&home, &[]);
    let params = json!({"threadId": "t", "itemId": "c", "command": "make"});
    codex.send(
        json!({"id": 0, "method": "item/commandExecution/requestApproval", "params": params}),
    );
    home.approvals(1);
    home.ok(&["decline", "2", "--note", "use meson"]);
    assert_eq!(codex.hear()["result"]["decision"], "decline");
    has(&codex.expect("turn/steer").to_string(), "use meson");
    assert_eq!(column(&home.json(&["decisions"]), "/note"), json!(["use ninja", "use meson"]));
}

#[test]
fn a_check_prints_the_verdict_first_and_starts_no_hub() {
    let home = home();
    rule(&home, "allow", "command", "cargo test");
    rule(&home, "allow", "edit", "**");
    rule(&home, "deny", "command", "rm");
    for (kind, text, verdict) in [
        ("--command", "cargo test --all 2>&1", "allow"),
        ("--command", "cargo test && rm -rf x", "deny"),
        ("--command", "cargo test > src/lib.rs", "ask"),
        ("--command", "cargo testx", "ask"),
        ("--edit", "src/lib.rs", "allow"),
        ("--edit", "../outside", "ask"),
        ("--edit", ".git/config", "ask"),
    ] {
        let printed = home.ok(&["rules", "check", kind, text]);
        assert_eq!(printed.split_whitespace().next(), Some(verdict), "{text}");
    }
    assert_eq!(
        column(&home.json(&["rules", "list"]), "/action"),
        json!(["allow", "allow", "deny"])
    );
    assert_eq!(home.ok(&["hub", "status"]), "not running");
}

#[test]
fn a_rule_counts_from_when_it_is_added_until_it_is_removed() {
    let home = home();
    home.config("# My own words");
    let before = std::fs::read_to_string(home.config_file()).unwrap();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make all");
    home.approvals(1);
    home.ok(&["rules", "add", "allow", "--command", "make"]);
    assert_eq!(agent.answer(0), "yes");
    assert_eq!(home.json(&["decisions"])[0]["by"], "rule");
    has(&home.ok(&["rules", "list"]), "everywhere");
    home.ok(&["rules", "remove", "allow", "--command", "make"]);
    has(&home.fails(&["rules", "remove", "allow", "--command", "make"]), "no rule");
    assert_eq!(std::fs::read_to_string(home.config_file()).unwrap().trim_end(), before.trim_end());
    agent.ask_to_run(0, "make more");
    agent.is_unanswered(&home);
}

#[test]
fn a_sessions_rule_covers_no_other_session() {
    let home = home();
    let (own, other) = (Agent::acp(&home), Agent::acp(&home));
    home.ok(&["rules", "add", "allow", "--command", "make", "--session", "1"]);
    own.ask_to_run(0, "make");
    other.ask_to_run(0, "make");
    assert_eq!(own.answer(0), "yes");
    other.is_unanswered(&home);
    assert_eq!(column(&home.json(&["rules", "list"]), "/session"), json!(["1"]));
}

#[test]
fn no_rule_allows_while_the_config_has_a_mistake() {
    let home = home();
    rule(&home, "allow", "command", "make");
    let agent = Agent::acp(&home);
    rule(&home, "dney", "command", "make");
    agent.ask_to_run(0, "make");
    agent.is_unanswered(&home);
}
