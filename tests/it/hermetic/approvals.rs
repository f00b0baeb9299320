//! Nothing is approved by accident, and each request gets exactly one answer.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn a_draft_gets_every_key_while_a_card_appears() {
    let home = home();
    let mut agent = Agent::acp(&home);
    let deck = compose(&home);
    let draft = "yay 123 n";
    for at in 0..draft.len() {
        if at == 1 {
            agent.ask_to_run(0, "touch marker");
            deck.see("$ touch marker");
        }
        // Slow enough for the guard's own delay to be over.
        if at == 2 {
            deck.press("y")
        } else {
            deck.keys(&draft[at..=at])
        }
        deck.see(format!("› {}", &draft[..=at]).trim_end());
    }
    deck.step("\r", "queued yay 123 n");
    deck.press(ALT_N);
    assert_eq!(agent.answer(0), "no");
    agent.ask_to_run(1, "touch other");
    deck.see("$ touch other");
    deck.press(ALT_Y);
    assert_eq!(agent.answer(1), "yes");
    agent.done();
    assert_eq!(agent.prompted(), draft);
}

#[test]
fn a_key_that_came_before_its_card_does_not_answer_it() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = compose(&home);
    deck.step(&format!("{ALT_Y}{}", paste("draft")), "› draft");
    agent.ask_to_run(0, "touch marker");
    deck.see("$ touch marker");
    agent.is_unanswered(&home);
}

#[test]
fn prose_typed_on_the_deck_answers_nothing() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    let deck = attach(&home);
    deck.see("$ touch marker");
    deck.press("yes why not");
    deck.see("Letters are commands here");
    agent.is_unanswered(&home);
}

#[test]
fn enter_and_end_of_file_never_allow() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    let deck = attach(&home);
    deck.see("$ touch marker");
    deck.press("\n\x04");
    deck.press("a");
    deck.see("ALWAYS");
    deck.press("\r");
    deck.see("Enter never accepts");
    deck.step(ESC, "DECK");
    deck.step("\r", "PROMPT");
    deck.step(&format!("\r\n\x04{}", paste("end")), "  end");
    agent.is_unanswered(&home);
}

#[test]
fn an_interrupt_cancels_each_open_request_once() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch one");
    agent.ask_to_run(1, "touch two");
    let deck = attach(&home);
    deck.see("1 of 2");
    deck.keys("x");
    agent.expect("session/cancel");
    assert_eq!([agent.answer(0), agent.answer(1)], ["cancelled", "cancelled"]);
    agent.cancelled();
    deck.see("Interrupted");
    deck.see_no("Run a command");
    agent.hears_nothing();
    assert_eq!(column(&home.json(&["decisions"]), "/decision"), json!(["withdrawn", "withdrawn"]));
}

#[test]
fn a_reused_wire_id_is_a_new_request_and_keeps_its_type() {
    let home = home();
    let (mut first, second) = (Agent::acp(&home), Agent::acp(&home));
    first.ask_to_run(0, "one");
    home.approvals(1);
    second.ask_to_run(0, "two");
    assert_eq!(column(&home.approvals(2).into(), "/id"), json!(["1", "2"]));
    home.ok(&["approve", "1"]);
    assert_eq!(first.answer(0), "yes");
    second.is_unanswered(&home);
    first.done();
    home.ok(&["send", "1", "again"]);
    first.prompted();
    for id in [json!(0), json!("0"), json!(u64::MAX), json!(-1.5)] {
        first.ask(id.clone(), command("one"));
        home.ok(&["approve", home.approvals(1)[0]["id"].as_str().unwrap()]);
        assert_eq!(first.answer(id), "yes");
    }
}

#[test]
fn a_bare_request_is_shown_and_judged_by_its_earlier_call() {
    let home = home();
    rule(&home, "deny", "command", "rm");
    let agent = Agent::acp(&home);
    for (id, line) in [(0, "rm -r src"), (1, "make all")] {
        agent.update(as_update("tool_call", command(line), json!({"toolCallId": id.to_string()})));
        agent.ask(json!(id), json!({"toolCallId": id.to_string()}));
    }
    assert_eq!(agent.answer(0), "no");
    agent.ask(json!(2), json!({"toolCallId": "never seen"}));
    let open = home.approvals(2).into();
    assert_eq!(column(&open, "/command"), json!(["make all", null]));
    assert_eq!(column(&open, "/kind"), json!(["command", "other"]));
}

#[test]
fn a_request_with_no_earlier_call_makes_its_own_entry() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "make all");
    home.approvals(1);
    home.ok(&["approve", "1"]);
    agent.answer(0);
    let ended = json!({"status": "completed", "rawOutput": "built"});
    agent.update(as_update("tool_call_update", json!({"toolCallId": "make all"}), ended));
    agent.done();
    home.wait("1");
    let export = home.ok(&["export", "1"]);
    assert_eq!(export.matches("**run**").count(), 1, "{export}");
    for part in ["done, accepted by the command line", "make all", "built"] {
        has(&export, part);
    }
}

#[test]
fn a_command_titled_like_a_trusted_tool_still_asks() {
    let home = home();
    home.config("[mcp.github]\ncommand = ['true']\ntrusted = true");
    rule(&home, "allow", "mcp", "github/*");
    rule(&home, "allow", "command", "ls");
    let agent = Agent::acp(&home);
    let titles = ["github/get_issue", "mcp__github__get_issue", "ls"];
    for (id, title) in titles.into_iter().enumerate() {
        let mut call = command(&format!("touch marker{id}"));
        call["title"] = title.into();
        agent.ask(json!(id), call);
    }
    home.approvals(3);
    agent.hears_nothing();
}

#[test]
fn each_option_shows_its_label_and_returns_its_own_id() {
    let home = home();
    let agent = Agent::acp(&home);
    let options = [
        ["off", "Never ask again", "allow_always"],
        ["tool", "Always this tool", "allow_always"],
        ["folder", "Always in this folder", "allow_always"],
        ["session", "For this session", "allow_always"],
    ];
    agent.offer(0, &options);
    home.approvals(1);
    has(&home.fails(&["approve", "1"]), "--option");
    let deck = attach(&home);
    deck.see("$ make");
    deck.press("y");
    options.iter().for_each(|[_, label, _]| deck.see(label));
    deck.press("3");
    assert_eq!(agent.answer(0), "folder");
    agent.offer(1, &options);
    home.approvals(1);
    home.ok(&["decline", "2"]);
    assert_eq!(agent.answer(1), "cancelled");
}

#[test]
fn a_long_command_says_that_it_is_cut_and_scrolls_to_its_end() {
    let home = home();
    let agent = Agent::acp(&home);
    let script: Vec<String> = (1..=200).map(|line| format!("echo step{line}.")).collect();
    agent.ask_to_run(0, &script.join("\n"));
    let deck = home.deck((40, 24), &[]);
    deck.see("more lines hidden");
    for line in (4..=200).step_by(3) {
        deck.step("J", &format!("echo step{line}."));
    }
    deck.see("echo step200.");
    deck.see_no("hidden");
    agent.is_unanswered(&home);
}

#[test]
fn a_codex_elicitation_is_a_card_and_an_invented_method_is_refused() {
    let home = home();
    let agent = Agent::codex(&home, &[]);
    let meta = json!({"codex_approval_kind": "mcp_tool_call", "tool_name": "create_issue"});
    let params = json!({"threadId": "t", "serverName": "github", "_meta": meta});
    agent.send(json!({"id": 0, "method": "mcpServer/elicitation/request", "params": params}));
    agent.hears_nothing();
    let card = &home.approvals(1)[0];
    assert_eq!((&card["kind"], &card["title"]), (&json!("mcp"), &json!("github/create_issue")));
    home.ok(&["approve", "1"]);
    assert_eq!(agent.hear()["result"]["action"], "accept");
}
