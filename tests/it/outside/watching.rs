//! What the hub makes of an outside session, with a stand-in for Claude and the real hook.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::stand_in::{StandIn, decision_of};
use super::text;
#[cfg(target_os = "linux")]
use crate::support::{BINARY, poll};
use crate::support::{Home, signal, until};

fn at_work(home: &Home) -> (StandIn<'_>, Value) {
    let claude = home.stand_in(home.root.join(".claude"));
    home.ok(&["outside", "on", "--yes"]);
    claude.begin_turn("Mend the zanzibar test");
    (claude, home.outside_session(|it| it["state"] == "working"))
}

fn hub_pid(home: &Home) -> u32 {
    home.json(&["hub", "status"])["pid"].as_u64().unwrap() as u32
}

#[test]
fn a_script_sees_nothing_of_an_outside_session_unless_it_asks() {
    let home = Home::new();
    let (claude, session) = at_work(&home);
    let hook = claude.ask("a", "make");
    home.ok(&["decline", text(&home.request_titled("make")["id"]), "--note", "use just"]);
    let decision = decision_of(hook);
    assert_eq!(decision["behavior"], "deny");
    assert!(text(&decision["message"]).ends_with(": use just"), "{decision}");
    let waiting = claude.ask("b", "make all");
    home.request_titled("make all");

    for list in [
        &["ls"][..],
        &["ls", "--all"],
        &["approvals"],
        &["decisions"],
        &["events"],
        &["search", "zanzibar"],
    ] {
        assert_eq!(home.json(list), json!([]), "{list:?}");
        assert_ne!(home.json(&[list, &["--outside"]].concat()), json!([]), "{list:?}");
    }
    assert_eq!(home.json(&["show", text(&session["id"])])["tokens"]["input"], 200);
    assert_eq!(home.json(&["cost"]), json!([]));
    assert_eq!(home.json(&["hub", "status"])["live_sessions"], 0);
    assert!(home.fails(&["show", "claude"]).contains("no session"));
    home.ok(&["approve", text(&home.request_titled("make all")["id"])]);
    assert_eq!(decision_of(waiting)["behavior"], "allow", "a request's id needs no flag");
}

#[test]
fn rules_answer_an_outside_request_and_tell_of_what_ran_past_them() {
    let home = Home::new();
    home.config("[[rules]]\naction = \"allow\"\ncommand = \"make\"\n[[rules]]\naction = \"deny\"\ncommand = \"rm\"");
    let (claude, session) = at_work(&home);
    assert_eq!(decision_of(claude.ask("a", "make")), json!({"behavior": "allow"}));
    assert_eq!(decision_of(claude.ask("b", "rm x"))["behavior"], "deny");
    let input = json!({"command": "make", "dangerouslyDisableSandbox": true});
    let wider = claude.hook(json!({"tool_name": "Bash", "tool_input": input}), &[]);
    home.ok(&["decline", text(&home.request_titled("make")["id"])]);
    assert_eq!(decision_of(wider)["behavior"], "deny");

    claude.call("c", "Bash", &json!({"command": "rm y"}));
    claude.finish("c");
    home.transcript_with(&session, "\"rm y\" ran unasked, though it matches the rule");
    assert_eq!(home.outside_session(|it| it["unasked"] == 1)["outcome"], Value::Null);
}

#[test]
fn the_card_goes_and_the_hook_ends_when_the_terminal_answers() {
    let home = Home::new();
    let (claude, session) = at_work(&home);
    let hook = claude.ask("a", "make");
    let card = home.request_titled("make");
    claude.set_status("busy");
    assert_eq!(decision_of(hook), Value::Null);
    assert!(
        home.fails(&["approve", text(&card["id"])]).contains("already answered in its terminal")
    );

    let mut hook = claude.ask("b", "make all");
    home.request_titled("make all");
    hook.kill().unwrap();
    hook.wait().unwrap();
    claude.set_status("busy");
    home.all_requests(0);

    // The terminal's yes was a moment before our no.
    let hook = claude.ask("c", "make late");
    home.ok(&["decline", text(&home.request_titled("make late")["id"])]);
    decision_of(hook);
    claude.finish("c");
    home.transcript_with(&session, "the answer from here did not count");
}

#[test]
fn a_sub_agents_hook_waits_for_the_rules_and_for_no_person() {
    let home = Home::new();
    home.config("[[rules]]\naction = \"deny\"\ncommand = \"rm\"");
    let (claude, _) = at_work(&home);
    claude.set_status("waiting");
    let ask = |command| {
        claude.hook(
            json!({"agent_id": "x", "tool_name": "Bash", "tool_input": {"command": command}}),
            &[],
        )
    };
    assert_eq!(decision_of(ask("rm x"))["behavior"], "deny");
    assert_eq!(decision_of(ask("make")), Value::Null);
    let card = home.request_titled("make");
    assert_eq!((&card["answerable"], &card["options"]), (&json!(false), &json!([])));
}

#[test]
fn a_hook_prints_nothing_on_any_fault() {
    let home = Home::new();
    let (claude, _) = at_work(&home);
    let payload = json!({"tool_name": "Bash", "tool_input": {"command": "make"}});
    assert_eq!(
        decision_of(claude.hook(payload.clone(), &[("WATCHDECK_SESSION", "1")])),
        Value::Null
    );
    let garbled =
        home.run(&["hook", "claude", home.root.join("deck/data/outside.sock").to_str().unwrap()]);
    assert_eq!((garbled.status.code(), garbled.stdout, garbled.stderr), (Some(0), vec![], vec![]));
    assert_eq!(home.json(&["decisions", "--outside"]), json!([]));

    let waiting = claude.ask("a", "make");
    home.request_titled("make");
    let hub = hub_pid(&home);
    signal(hub, Signal::STOP);
    assert_eq!(decision_of(claude.hook(payload.clone(), &[])), Value::Null);
    signal(hub, Signal::KILL);
    assert_eq!(decision_of(waiting), Value::Null);
    assert_eq!(decision_of(claude.hook(payload, &[])), Value::Null);

    // The next hub has no hook to answer by, and says where the prompt is.
    assert_eq!(home.request_titled("make")["answerable"], false);
}

#[test]
fn a_transcript_is_shown_once_through_torn_lines_restarts_and_a_return() {
    let home = Home::new();
    let (claude, session) = at_work(&home);
    let line = claude.line("assistant", json!([{"type": "text", "text": "Hälfte"}]));
    let (first, second) = line.split_at(line.find('H').unwrap());
    claude.append(&format!("not json\n{{\"type\":\"novel\"}}\n{first}"));
    home.transcript_with(&session, "Could not read 1 line");
    claude.append(second);
    claude.end_turn("All done");
    home.outside_session(|it| it["state"] == "idle" && it["outcome"] == "completed");

    home.ok(&["hub", "stop"]);
    claude.begin_turn("And the next");
    claude.end_turn("Also done");
    let again = home.outside_session(|it| it["state"] == "idle");
    assert_eq!((&again["id"], &again["tokens"]["input"]), (&session["id"], &json!(300)));
    let transcript = home.transcript_with(&again, "Also done");
    for words in ["Hälfte", "All done", "And the next"] {
        assert_eq!(transcript.matches(words).count(), 1, "{words} in {transcript}");
    }
    assert!(
        !transcript.contains("Interrupted") && !transcript.contains("unexpectedly"),
        "{transcript}"
    );

    drop(claude);
    until("it leaves", || home.json(&["ls", "--outside"]) == json!([]));
    assert_eq!(home.json(&["ls", "--all", "--outside"])[0]["state"], "stopped");
}

#[test]
fn only_what_an_outside_session_can_do_is_done() {
    let home = Home::new();
    let (_claude, session) = at_work(&home);
    let id = text(&session["id"]);
    let refused = [
        &["send", id, "hi"][..],
        &["interrupt", id],
        &["stop", id],
        &["resume", id],
        &["rm", id],
        &["set", id, "mode", "edits"],
        &["budget", id, "1"],
        &["undo", id, "--yes"],
    ];
    for command in refused {
        assert!(home.fails(command).contains("runs in claude's own program"), "{command:?}");
    }
    home.ok(&["hub", "restart"]);
    assert_eq!(home.outside_session(|it| it["state"] == "working")["id"], id);
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_of_an_outside_agent_may_only_read() {
    let home = Home::new();
    let (mut claude, _) = at_work(&home);
    let hook = claude.ask("a", "make");
    let id = home.request_titled("make")["id"].take();
    let approve = format!("{BINARY} approve {}", text(&id));
    let detached = format!("(CLAUDE_PID=$$ setsid -f sh -c 'sleep 0.2; exec {approve}')");
    let read = format!("{BINARY} approvals --outside");
    for (line, says) in
        [(&approve, "may only read"), (&detached, "may only read"), (&read, "$ make")]
    {
        fs::remove_file(home.project.join("said")).ok();
        claude.run(&format!("{line} >said 2>&1"));
        let said = poll(|| home.read("said").filter(|said| said.contains(says)));
        assert!(said.is_some(), "{line}: {:?}", home.read("said"));
    }
    home.all_requests(1);

    home.ok(&["outside", "off"]);
    assert_eq!(decision_of(hook), Value::Null);
    claude.run(&format!("{BINARY} budget today 5 && touch allowed"));
    until("it is no agent of ours", || home.read("allowed").is_some());
}

#[test]
fn the_folder_of_outside_on_is_watched_by_a_hub_that_lacks_its_variable() {
    let home = Home::new();
    let folder = home.root.join("work-claude");
    let claude = home.stand_in(folder.clone());
    let on = home
        .command(&["outside", "on", "--yes"])
        .env("CLAUDE_CONFIG_DIR", &folder)
        .output()
        .unwrap();
    assert!(on.status.success(), "{on:?}");
    home.ok(&["hub", "stop"]);
    claude.begin_turn("Hello");
    home.outside_session(|it| it["topic"] == "Hello");
    home.ok(&["outside", "off"]);
    assert!(!folder.join("settings.json").exists());
    until("the hub leaves", || !home.root.join("deck/data/hub.sock").exists());
}

#[test]
fn a_session_of_ours_opens_in_the_agents_own_program() {
    let home = Home::new();
    let (claude, session) = at_work(&home);
    let (id, thread) = (text(&session["id"]), claude.thread.clone());
    let program = home.root.join("stand-ins/claude");
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    fs::write(&program, "#!/bin/sh\necho \"$PWD $*\"\n").unwrap();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(home.fails(&["outside", "open", id]).contains("runs in claude's own program"));
    drop(claude);
    until("it has ended", || home.json(&["show", id])["state"] == "stopped");
    assert_eq!(
        home.ok(&["outside", "open", id]),
        format!("{} --resume {thread}", home.project.display())
    );
}
