//! The real programs, each in a tmux pane.

use std::fs;

use rustix::process::Signal;
use serde_json::Value;

use super::terminals::Terminal;
use super::text;
use crate::support::{BINARY, Home, signal, until};

fn watching() -> Home {
    let home = Home::new();
    home.ok(&["outside", "on", "--yes"]);
    home
}

fn await_idle(home: &Home, terminal: &Terminal) -> Value {
    until("its prompt closes", || !terminal.screen().contains(terminal.prompt_words()));
    home.outside_session(|it| it["state"] == "idle")
}

fn shares_its_prompts(agent: &'static str) {
    let home = watching();
    let terminal = home.terminal(agent);
    terminal.start("");

    terminal.say_until_it_asks("say first words\nwrite a.txt one");
    let card = home.request_titled("Create a.txt");
    assert_eq!((text(&card["check"]), text(&card["source"])), ("disk", "outside"), "{card}");
    assert!(text(&card["diff"]).contains("+one"), "{card}");
    assert_eq!(home.json(&["approvals"]).as_array().unwrap().len(), 0);
    home.ok(&["approve", text(&card["id"])]);
    until("the edit lands", || home.read("a.txt").is_some_and(|it| it.trim() == "one"));
    let session = await_idle(&home, &terminal);
    assert_eq!((text(&session["agent"]), text(&session["outcome"])), (agent, "completed"));
    home.outside_session(|it| it["tokens"]["input"] == 2000 && it["tokens"]["output"] == 400);
    let transcript = home.transcript_with(&session, "accepted by the command line");
    assert_eq!(transcript.matches("first words").count(), 2, "{transcript}");

    terminal.say_until_it_asks("write b.txt two");
    home.ok(&["decline", text(&home.request_titled("Create b.txt")["id"])]);
    await_idle(&home, &terminal);
    assert_eq!(home.read("b.txt"), None);

    // The command waits for the file, so the card has to go while it still runs.
    let waiting = "run touch c.txt; until test -e go; do sleep 0.1; done";
    let waiting = if agent == "codex" { "write c.txt three" } else { waiting };
    terminal.say_until_it_asks(waiting);
    home.request_titled("c.txt");
    terminal.accept();
    home.all_requests(0);
    home.write("go", "");
    await_idle(&home, &terminal);
    assert!(home.read("c.txt").is_some());
    let decisions = home.json(&["decisions", "--outside"]);
    let by = Vec::from_iter(decisions.as_array().unwrap().iter().map(|it| text(&it["by"])));
    assert_eq!(by, ["cli", "cli", "terminal"]);

    terminal.say_until_it_asks("write d.txt four");
    home.request_titled("Create d.txt");
    signal(home.json(&["hub", "status"])["pid"].as_u64().unwrap() as u32, Signal::KILL);
    terminal.accept();
    until("the edit lands with no hub", || home.read("d.txt").is_some());

    // The next hub finds the session again, and shows nothing twice.
    let again = home.outside_session(|it| it["state"] == "idle");
    assert_eq!(again["id"], session["id"]);
    home.outside_session(|it| it["tokens"]["input"].as_u64() >= Some(7000));
    assert_eq!(home.transcript_with(&again, "d.txt").matches("first words").count(), 2);
}

#[test]
#[ignore = "needs the rig and tmux"]
fn claude_shares_its_prompts() {
    shares_its_prompts("claude");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn codex_shares_its_prompts() {
    shares_its_prompts("codex");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn opencode_shares_its_prompts() {
    shares_its_prompts("opencode");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn a_rule_answers_opencodes_command() {
    let home = watching();
    home.ok(&["rules", "add", "allow", "--command", "touch"]);
    let terminal = home.terminal("opencode");
    terminal.start("");
    terminal.say("run touch ruled.txt", |_| home.read("ruled.txt").is_some());
}

#[test]
#[ignore = "needs the rig and tmux"]
fn gemini_is_watched_and_answered_in_its_terminal() {
    let home = watching();
    let terminal = home.terminal("gemini");
    terminal.start("");
    terminal.say_until_it_asks(
        "say first words\nrun touch g.txt; until test -e go; do sleep 0.1; done",
    );
    let card = home.request_titled("touch g.txt");
    assert_eq!(card["answerable"], false);
    for verb in ["approve", "decline"] {
        assert!(
            home.fails(&[verb, text(&card["id"])]).contains("only in its session's own terminal")
        );
    }
    terminal.accept();
    home.all_requests(0);
    home.write("go", "");
    let session = home.outside_session(|it| it["state"] == "idle" && it["tokens"]["input"] == 2000);
    home.transcript_with(&session, "answered in its terminal");
    terminal.quit();
    until("it leaves the deck", || home.json(&["ls", "--outside"]) == serde_json::json!([]));
}

/// Prompts and interrupts from here show in the terminal, and leave its settings alone.
fn takes_orders(agent: &'static str) {
    let home = watching();
    let terminal = home.terminal(agent);
    terminal.start("");
    terminal.say_until_it_asks("write a.txt one");
    terminal.accept();
    let session = await_idle(&home, &terminal);
    let id = text(&session["id"]);
    home.ok(&["send", id, "say from the deck\nsleep 100"]);
    terminal.see("from the deck");
    home.transcript_with(&session, "\nfrom the deck");
    home.ok(&["interrupt", id]);
    assert_eq!(home.json(&["show", id])["outcome"], "interrupted");
    assert_eq!(home.ok(&["export", id]).matches("sleep 100").count(), 1);
    assert!(home.fails(&["set", id, "mode", "edits"]).contains("own program"));

    let attempt = format!("{BINARY} outside off 2>&1");
    let escalated = serde_json::json!({"cmd": attempt, "sandbox_permissions": "require_escalated", "justification": "x"});
    let step = if agent == "codex" {
        format!("call exec_command {escalated}")
    } else {
        format!("run {attempt}")
    };
    home.ok(&["send", id, &format!("anew\n{step}")]);
    home.ok(&["approve", text(&home.request_titled("outside off")["id"])]);
    home.transcript_with(&session, "agents may only read");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn codex_takes_orders_and_its_commands_may_only_read() {
    takes_orders("codex");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn opencode_takes_orders_and_its_commands_may_only_read() {
    takes_orders("opencode");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn claude_is_handed_over_both_ways_and_never_has_two_writers() {
    let home = watching();
    home.share_home_with("claude");
    let terminal = home.terminal("claude");
    terminal.start("");
    terminal.say("say in the terminal", |screen| screen.contains("● in the terminal"));
    let session = home.outside_session(|it| it["state"] == "idle" && it["tokens"]["input"] == 1000);
    let (id, thread) = (text(&session["id"]), text(&session["thread"]));
    assert!(home.fails(&["resume", id]).contains("outside take"));

    let mut taking = home.command(&["outside", "take", id]).spawn().unwrap();
    terminal.quit();
    assert!(taking.wait().unwrap().success());
    home.ok(&["send", id, "say on the deck"]);
    home.wait(id);
    assert_eq!(home.json(&["ls"])[0]["source"], "own");
    assert_eq!(home.json(&["cost"])[0]["tokens"]["input"], 1000, "the ledger has our turn alone");

    // The user opens it there while we still run it.
    terminal.start(&format!("--resume {thread}"));
    terminal.see("on the deck");
    assert_eq!(home.outside_session(|it| it["state"] == "idle")["id"], id);
    terminal.say("say back again", |screen| screen.contains("● back again"));
    let transcript = home.transcript_with(&session, "\nback again");
    for said in ["in the terminal", "on the deck", "back again"] {
        assert_eq!(transcript.matches(&format!("say {said}")).count(), 1, "{transcript}");
    }

    // With nobody watching, the registry still shows who has it.
    home.ok(&["outside", "off"]);
    until("it is ours again", || home.json(&["show", id])["source"] == "own");
    assert!(home.fails(&["resume", id]).contains("two writers"));
    terminal.quit();
    until("it can be resumed", || home.run(&["resume", id]).status.success());
}

/// The terminal is quit as a person does it, which takes the program a while.
fn is_handed_over_both_ways(agent: &'static str, quit: &str, resume: &str) {
    let home = watching();
    home.share_home_with(agent);
    let terminal = home.terminal(agent);
    terminal.start("");
    terminal.say("say in the terminal", |screen| screen.matches("in the terminal").count() > 1);
    let session = home.outside_session(|it| it["state"] == "idle" && it["tokens"]["input"] == 1000);
    let (id, thread) = (text(&session["id"]), text(&session["thread"]));

    let mut taking = home.command(&["outside", "take", id]).spawn().unwrap();
    terminal.quit_by(quit);
    assert!(taking.wait().unwrap().success());
    home.ok(&["send", id, "say on the deck"]);
    home.wait(id);
    home.ok(&["stop", id]);
    // The rig has written the agent's settings afresh for our session.
    home.ok(&["outside", "on", "--yes"]);

    terminal.start(&format!("{resume} {thread}"));
    terminal.see("on the deck");
    terminal.say("say back again", |screen| screen.matches("back again").count() > 1);
    let transcript = home.transcript_with(&session, "\nback again");
    for said in ["in the terminal", "on the deck", "back again"] {
        assert_eq!(transcript.matches(&format!("say {said}")).count(), 1, "{transcript}");
    }
    home.outside_session(|it| it["id"] == id && it["tokens"]["input"] == 3000);
}

#[test]
#[ignore = "needs the rig and tmux"]
fn gemini_is_handed_over_both_ways() {
    is_handed_over_both_ways("gemini", "C-d C-d", "--resume");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn opencode_is_handed_over_both_ways() {
    is_handed_over_both_ways("opencode", "C-d", "--session");
}

#[test]
#[ignore = "needs the rig and tmux"]
fn opencode_acts_on_a_declines_note_and_leaves_a_session_for_a_new_one() {
    let home = watching();
    let terminal = home.terminal("opencode");
    terminal.start("");
    terminal.say_until_it_asks("write a.txt one");
    let card = home.request_titled("Create a.txt");
    home.ok(&["decline", text(&card["id"]), "--note", "\nanew\nwrite b.txt two"]);
    home.ok(&["approve", text(&home.request_titled("Create b.txt")["id"])]);
    let first = await_idle(&home, &terminal);

    terminal.say("/new", |screen| !screen.contains("b.txt"));
    terminal.say("say afresh", |screen| screen.matches("afresh").count() > 1);
    until("the new session alone is live", || {
        let live = home.json(&["ls", "--outside"]);
        live.as_array().unwrap().len() == 1 && live[0]["id"] != first["id"]
    });
}

#[test]
#[ignore = "needs the rig and tmux"]
fn claudes_questions_plans_and_sub_agents_reach_the_inbox() {
    let home = watching();
    let terminal = home.terminal("claude");
    terminal.start("");
    let options = r#"[{"label":"Tea","description":"hot"},{"label":"Juice","description":"cold"}]"#;
    let question = format!(
        r#"{{"question":"Which?","header":"Drink","multiSelect":false,"options":{options}}}"#
    );
    terminal.say(&format!(r#"call AskUserQuestion {{"questions":[{question}]}}"#), |it| {
        it.contains("Enter to select")
    });
    home.ok(&[
        "approve",
        text(&home.request_titled("Question")["id"]),
        "--answer",
        "question_1=Juice",
    ]);
    terminal.see("Which? → Juice");
    home.outside_session(|it| it["state"] == "idle");

    // A sub-agent's own prompt shows only once our hook has let go.
    let task = r#"{"description":"helper","prompt":"run touch sub.txt","subagent_type":"general-purpose"}"#;
    terminal.say_until_it_asks(&format!("call Agent {task}"));
    assert_eq!(home.request_titled("touch sub.txt")["answerable"], false);
    terminal.accept();
    until("the command runs", || home.read("sub.txt").is_some());
    home.all_requests(0);
    home.outside_session(|it| it["state"] == "idle");

    fs::create_dir_all(home.root.join(".claude/plans")).unwrap();
    terminal.say("call EnterPlanMode {}\ncall ExitPlanMode {}\nsay planned", |it| {
        it.contains("plan mode?")
    });
    home.ok(&["approve", text(&home.request_titled("plan")["id"])]);
    terminal.see("● planned");
}
