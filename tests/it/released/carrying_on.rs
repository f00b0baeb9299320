//! Work that a release began goes on: undoing, merging, and resuming with all that was set.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{recover, with_each_home};
use crate::support::Home;
use crate::support::scene::{Agent, column, edit, has, lacks, shows, spawn, written};

/// Resumes an ACP session, and returns its agent once that has been asked for this thread.
#[track_caller]
fn resume_acp(home: &Home, session: &str, thread: &str) -> Agent {
    let resuming = spawn(home, &["resume", session]);
    let puppet = home.puppet();
    let opening = puppet.open_acp();
    assert_eq!(opening["method"], "session/resume");
    assert_eq!(opening["params"]["sessionId"], thread);
    assert_eq!(opening["params"]["cwd"], json!(home.project));
    assert!(resuming.wait_with_output().unwrap().status.success());
    Agent { puppet, session: session.into(), prompt: Value::Null }
}

/// Resumes a Codex session. Returns its agent, and the params with which the thread was opened.
#[track_caller]
pub fn resume_codex(home: &Home, session: &str, thread: &str) -> (Agent, Value) {
    let resuming = spawn(home, &["resume", session]);
    let puppet = home.puppet();
    let mut opening = loop {
        let call = puppet.hear();
        if call["method"].as_str().unwrap().starts_with("thread/") {
            break call;
        } else if !call["id"].is_null() {
            puppet.reply(&call, json!({}));
        }
    };
    assert_eq!(opening["method"], "thread/resume");
    assert_eq!(opening["params"]["threadId"], thread);
    let opened = json!({
        "thread": {"id": thread},
        "model": "gpt-6.3-astra",
        "approvalPolicy": opening["params"]["approvalPolicy"],
        "sandbox": {"type": "readOnly"},
    });
    puppet.reply(&opening, opened);
    assert!(resuming.wait_with_output().unwrap().status.success());
    (Agent { puppet, session: session.into(), prompt: Value::Null }, opening["params"].take())
}

/// Takes Codex's next turn as `new`, and returns its params.
#[track_caller]
pub fn start_turn(agent: &Agent) -> Value {
    let mut call = agent.expect("turn/start");
    agent.reply(&call, json!({"turn": {"id": "new"}}));
    call["params"].take()
}

/// Every file and link in the project's `assets`, with its bytes and, but for a link, its mode.
fn assets(home: &Home) -> Vec<(String, u32, Vec<u8>)> {
    let folder = home.project.join("assets");
    let entry = |(path, mode, bytes): (PathBuf, u32, Vec<u8>)| {
        let name = path.strip_prefix(&folder).unwrap().display().to_string();
        (name, if path.is_symlink() { 0 } else { mode }, bytes)
    };
    home.contents(&folder).into_iter().map(entry).collect()
}

#[test]
fn what_a_release_drove_does_not_count_again_from_the_agents_logs() {
    with_each_home("what_a_release_drove_does_not_count_again_from_the_agents_logs", |_, home| {
        let session = home.json(&["show", "1"]);
        let header = json!({"type": "session_meta", "payload": {"id": session["thread"]}});
        let response = |id: &str, input: u64, at: &Value| {
            let usage = json!({"input_tokens": input, "output_tokens": 0});
            let payload = json!({"response_id": id, "usage": usage});
            json!({"type": "token_usage_record", "timestamp": at, "payload": payload})
        };
        let ours = response("ours", 500, &session["created_at"]);
        let later = response("later", 7, &json!("2099-01-01T00:00:00Z"));
        home.write("../.codex/sessions/log.jsonl", &format!("{header}\n{ours}\n{later}\n"));
        let output = home.run(&["cost", "--outside", "--json"]);
        let rows: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
        let outside: Value = rows.into_iter().filter(|row| row["source"] == "outside").collect();
        assert_eq!(column(&outside, "/tokens/input"), json!([7]));
        has(&String::from_utf8_lossy(&output.stderr), "1 session that release 0.1.0 removed");
    });
}

#[test]
fn an_old_turn_is_undone_and_redone_byte_for_byte() {
    with_each_home("an_old_turn_is_undone_and_redone_byte_for_byte", |_, home| {
        let after = home.contents(&home.project);
        home.ok(&["undo", "notes", "--yes"]);
        let before: [(&str, u32, &[u8]); 5] = [
            ("binary", 0o100_644, b"\0\xff"),
            ("dos.txt", 0o100_644, b"dos\r\nlines\r\n"),
            ("link", 0, b"dos.txt"),
            ("private", 0o100_600, b"secret\n"),
            ("tool", 0o100_750, b"run\n"),
        ];
        assert_eq!(
            assets(home),
            before.map(|(name, mode, bytes)| (name.into(), mode, bytes.into()))
        );
        home.ok(&["undo", "notes", "--redo", "--yes"]);
        assert_eq!(home.contents(&home.project), after);

        // The release undid turn 3 and then turn 5.
        for (turn, name, text) in [(5, "index.txt", "index\n"), (3, "draft.txt", "draft\n")] {
            assert_eq!(home.read(name), None);
            assert_eq!(home.json(&["undo", "notes", "--redo", "--yes"])["turn"], turn);
            assert_eq!(home.read(name).unwrap(), text);
        }
        has(&home.fails(&["diff", "notes", "--turn", "4"]), "has no checkpoint");
    });
}

#[test]
fn an_old_worktree_is_merged_and_then_removed() {
    with_each_home("an_old_worktree_is_merged_and_then_removed", |_, home| {
        let folder = home.folder("retry");
        home.ok(&["stop", "retry"]);
        assert!(folder.join("pause.txt").exists(), "unmerged work was removed");

        home.ok(&["merge", "retry"]);
        assert_eq!(home.read("retry.txt").unwrap(), "three times\nwith a pause\n");
        assert_eq!(home.git(&["show", "main:pause.txt"]), "two seconds");
        assert_eq!(home.git(&["show", "main:rival.txt"]), "try again");
        has(&home.git(&["log", "--format=%s", "main"]), "Add a retry");
        assert_eq!(home.read("notes.txt").unwrap(), "tidy\n");

        home.ok(&["rm", "retry"]);
        assert!(!folder.exists());
        assert_eq!(home.git(&["branch", "--list", "watchdeck/cx-1"]), "");
    });
}

#[test]
fn an_old_acp_session_resumes_with_its_settings_queue_and_news() {
    with_each_home("an_old_acp_session_resumes_with_its_settings_queue_and_news", |_, home| {
        let mut agent = resume_acp(home, "notes", "thread-notes");
        assert_eq!(written(home, "../agent-arg"), "--verbose");
        let setting = agent.expect("session/set_model");
        assert_eq!(setting["params"]["modelId"], "claude-sonnet-5-5");
        agent.reply(&setting, json!({}));

        let first = agent.prompted();
        has(&first, "in turn 5. These are again as they were before it: index.txt");
        lacks(&first, "turn 3");
        assert!(first.ends_with("First in the queue"), "{first}");
        assert_eq!(agent.prompt["params"]["sessionId"], "thread-notes");

        agent.ask(1.into(), edit(home, "notes.txt", None, "tidier\n"));
        assert_eq!(agent.answer(1), "yes");
        agent.ask_to_run(2, "make docs");
        assert_eq!(agent.answer(2), "yes");
        agent.ask_to_run(0, "make deploy");
        agent.is_unanswered(home);
        let decisions = home.json(&["decisions"]);
        let decided = |pointer| column(&decisions, pointer).as_array().unwrap().clone();
        assert!(decided("/by").ends_with(&[json!("mode"), json!("rule"), json!("cli")]));
        agent.done();

        let rest = "and longer than its preview, ".repeat(6);
        assert_eq!(agent.prompted(), format!("Second in the queue, {rest}to the end"));
        agent.done();
        assert_eq!(home.wait("notes"), "idle");
        let session = home.json(&["show", "notes"]);
        assert_eq!([&session["turns"], &session["queued"]], [7, 0]);
        assert_eq!(session["mode"], "edits");
    });
}

#[test]
fn an_old_codex_session_resumes_and_pays_only_for_new_tokens() {
    with_each_home("an_old_codex_session_resumes_and_pays_only_for_new_tokens", |_, home| {
        let (agent, opening) = resume_codex(home, "retry", "thread-retry");
        assert_eq!(opening["cwd"], json!(home.folder("retry")));
        assert_eq!(opening["approvalPolicy"], "untrusted");
        home.ok(&["send", "retry", "more"]);
        let params = start_turn(&agent);
        assert_eq!([&params["input"][0]["text"], &params["effort"]], ["more", "high"]);

        // The thread stood at 10,000 in, 4,000 cached and 1,000 out, and a sub-agent had a tenth.
        // The last response is less than the growth, so only the stored total gives the sum.
        let turn = ("thread-retry", "new");
        agent.codex_usage(turn, [110_000, 4000, 11_000], [50_000, 0, 5000]);
        fs::write(home.folder("retry").join("later.txt"), "later\n").unwrap();
        agent.codex_turn(turn, "completed");
        assert_eq!(home.wait("retry"), "idle");
        let session = home.json(&["show", "retry"]);
        assert_eq!([&session["tokens"]["input"], &session["tokens"]["output"]], [111_000, 11_100]);
        assert_eq!(session["cost"]["usd"], 2.1804);
        assert_eq!(session["check"]["result"], "outdated");
        let paths = |args: &[&str]| column(&home.json(args)["files"], "/path");
        assert_eq!(paths(&["diff", "retry", "--turn", "3"]), json!(["later.txt"]));
        assert_eq!(paths(&["diff", "retry"]), json!(["later.txt", "pause.txt", "retry.txt"]));

        // Only the cost screen shows rate limits and the context's history.
        let deck = home.deck((160, 45), &[]);
        deck.see("retry");
        deck.step("$", "42% used");
        deck.see("cx 7-day limit");
        // It is the dearest session, and so the first row.
        deck.see("OVER TIME");
        deck.press("\r");
        deck.see("3.3k of 258k · 1 compaction");
    });
}

#[test]
fn an_old_budget_holds_its_session_until_it_is_raised() {
    with_each_home("an_old_budget_holds_its_session_until_it_is_raised", |_, home| {
        let (agent, opening) = resume_codex(home, "capped", "thread-capped");
        assert_eq!(opening["model"], "gpt-6.3-astra");
        assert_eq!(home.wait("capped"), "idle");
        has(&home.fails(&["send", "capped", "more"]), "budget");
        agent.hears_nothing();

        home.ok(&["budget", "capped", "5"]);
        assert_eq!(start_turn(&agent)["input"][0]["text"], "Held back");
        shows(home, "capped", "/held", Value::Null);
    });
}

#[test]
fn a_session_that_an_old_hub_died_in_is_undone_and_resumed() {
    with_each_home("a_session_that_an_old_hub_died_in_is_undone_and_resumed", |_, home| {
        recover(home);
        home.ok(&["undo", "crashed", "--yes"]);
        assert_eq!(home.read("half.txt"), None);
        let mut agent = resume_acp(home, "crashed", "thread-crashed");
        let prompt = agent.prompted();
        has(&prompt, "half.txt");
        assert!(prompt.ends_with("After the crash"), "{prompt}");
        // It was never in `edits` mode, and has no rule of its own.
        agent.ask(0.into(), edit(home, "notes.txt", None, "tidier\n"));
        agent.is_unanswered(home);
        agent.ask_to_run(0, "make docs");
        agent.is_unanswered(home);
    });
}

#[test]
fn no_old_id_is_used_again() {
    with_each_home("no_old_id_is_used_again", |_, home| {
        recover(home);
        let last_event = home.json(&["events"]).as_array().unwrap().last().unwrap()["seq"].clone();
        // Session 9 was removed, and request 13 was open at the crash.
        let agent = Agent::acp(home);
        assert_eq!(agent.session, "10");
        agent.ask_to_run(0, "make");
        assert_eq!(home.approvals(1)[0]["id"], "14");
        let events = home.json(&["events", "--after", &last_event.to_string()]);
        assert_eq!([&events[0]["session"], &events[0]["type"]], ["10", "state"]);
    });
}

#[test]
fn the_deck_has_the_old_sessions_that_were_open() {
    with_each_home("the_deck_has_the_old_sessions_that_were_open", |_, home| {
        let deck = home.deck((240, 60), &[]);
        for open in ["1 retry", "2 rival", "capped", "broken", "Ask it again", "crashed"] {
            deck.see(open);
        }
        for closed in ["notes", "List the files", "removed"] {
            lacks(&deck.screen(), closed);
        }
    });
}
