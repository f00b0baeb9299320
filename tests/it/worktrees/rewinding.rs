//! Rewinding and forking, with an agent that can do neither itself.

use super::{home, said};
use crate::support::scene::{self, Agent, attach, has, lacks};
use crate::support::{Home, until};

/// Turn N has the prompt `step N`, writes N into `a.txt`, makes the file `made-N` and answers `did N`.
fn after_three_turns(options: &[&str]) -> (Home, Agent) {
    let home = home();
    home.ok(&[&["new", "-a", "acp", "-p", "step 1"], options].concat());
    let mut agent = Agent::next(&home);
    for turn in 1..=3 {
        if turn > 1 {
            home.ok(&["send", "1", &format!("step {turn}")]);
            agent.prompted();
        }
        agent.say(&format!("did {turn}"));
        agent.does(&home, &format!("echo {turn} > a.txt; touch made-{turn}"));
    }
    (home, agent)
}

/// Sends a prompt to a session that starts a new conversation for it, and returns the agent with what it got.
fn woken(home: &Home, session: &str, prompt: &str) -> (Agent, String) {
    home.ok(&["send", session, prompt]);
    let agent = Agent { session: session.into(), ..Agent::next(home) };
    let text = agent.prompt["params"]["prompt"][0]["text"].as_str().unwrap().to_owned();
    (agent, text)
}

fn listing(home: &Home, session: &str) -> String {
    let folder = home.folder(session);
    let made = (1..=4).filter(|turn| folder.join(format!("made-{turn}")).exists());
    format!(
        "{:?} {}",
        Vec::from_iter(made),
        std::fs::read_to_string(folder.join("a.txt")).unwrap().trim()
    )
}

with_git! {
    fn files_and_conversation_go_back_and_the_later_turns_stay_readable() {
        let (home, _agent) = after_three_turns(&[]);
        has(&home.fails(&["rewind", "1", "--turn", "2"]), "add --yes");
        assert_eq!(listing(&home, "1"), "[1, 2, 3] 3");
        let printed = said(&home, &["rewind", "1", "--turn", "2", "--yes"]);
        has(&printed, "so it gets a recap");
        has(&printed, "step 2");
        assert_eq!(listing(&home, "1"), "[1] 1");
        has(&home.ok(&["export", "1"]), "did 3");
        has(&home.fails(&["rewind", "1", "--turn", "3", "--yes"]), "was rewound already");

        let (agent, prompt) = woken(&home, "1", "step 4");
        for kept in ["step 1", "did 1", "step 4"] {
            has(&prompt, kept);
        }
        for gone in ["step 2", "did 3", "I undid"] {
            lacks(&prompt, gone);
        }
        agent.does(&home, "touch made-4");
        home.ok(&["rewind", "1", "--yes"]);
        let (agent, prompt) = woken(&home, "1", "again");
        has(&prompt, "did 1");
        lacks(&prompt, "step 4");
        lacks(&prompt, "step 2");
        agent.does(&home, "true");
        home.ok(&["rewind", "1", "--turn", "1", "--yes"]);
        assert_eq!(home.git(&["status", "--porcelain"]), "");
        assert_eq!(woken(&home, "1", "anew").1, "anew");
    }

    fn a_rewind_loses_nothing_that_the_user_wrote() {
        let (home, mut agent) = after_three_turns(&[]);
        home.write("a.txt", "mine\n");
        has(&home.fails(&["rewind", "1", "--yes"]), "would be lost in a.txt");
        agent.next_does(&home, "echo 4 >> a.txt");
        has(&home.fails(&["rewind", "1", "--turn", "3", "--yes"]), "would be lost in a.txt");
        assert_eq!(agent.next_does(&home, "true"), "more");

        home.ok(&["rewind", "1", "--turn", "3", "--keep-files", "--yes"]);
        assert_eq!(listing(&home, "1"), "[1, 2, 3] mine\n4");
        has(&woken(&home, "1", "next").1, "kept the files");
    }

    fn a_change_of_the_users_under_a_waiting_edit_is_not_rewound() {
        let home = home();
        let agent = Agent::acp(&home);
        let edit = scene::edit(&home, "a.txt", Some("one\n"), "ONE\n");
        agent.ask(0.into(), edit.clone());
        home.approvals(1);
        home.write("a.txt", "one\ntwo\nthree\nmine\n");
        until("the card is stale", || home.approvals(1)[0]["check"] == "stale");
        home.ok(&["approve", "1"]);
        home.write("a.txt", "ONE\ntwo\nthree\nmine\n");
        agent.update(scene::as_update("tool_call_update", edit, serde_json::json!({"status": "completed"})));
        agent.done();
        assert_eq!(home.wait("1"), "idle");
        has(&home.fails(&["rewind", "1", "--yes"]), "would be lost in a.txt");
        has(&home.fails(&["undo", "1", "--path", "a.txt"]), "Not all of this may be the session's work");
    }

    fn an_ignored_file_that_the_agent_has_edited_is_named() {
        let home = home();
        super::sh(&home.project, "echo .env > .gitignore; echo A > .env");
        let agent = Agent::acp(&home);
        home.write(".env", "B\n");
        let edit = scene::edit(&home, ".env", Some("A\n"), "B\n");
        agent.update(scene::as_update("tool_call", edit, serde_json::json!({"status": "completed"})));
        agent.does(&home, "true");
        has(&said(&home, &["rewind", "1", "--yes"]), "ignored for a checkpoint: .env");
    }

    fn after_rewinds_and_in_forks_the_agent_hears_all_that_is_true_of_its_files_and_no_more() {
        let (home, _agent) = after_three_turns(&[]);
        home.ok(&["rewind", "1", "--yes"]);
        let (mut agent, _) = woken(&home, "1", "step 4");
        agent.does(&home, "touch made-3 made-4");
        home.ok(&["undo", "1", "--path", "made-4", "--yes"]);
        has(&agent.next_does(&home, "true"), "I reverted the changes to made-4");
        home.ok(&["rewind", "1", "--yes"]);
        let (agent, prompt) = woken(&home, "1", "again");
        has(&prompt, "I reverted the changes to made-4");
        lacks(&prompt, "I undid");
        agent.does(&home, "touch last");

        home.ok(&["undo", "1", "--yes"]);
        home.write("b.txt", "mine\n");
        home.ok(&["fork", "1", "--worktree", "-p", "aside"]);
        let fork = Agent { session: "2".into(), ..Agent::next(&home) };
        fork.does(&home, "true");
        has(&home.ok(&["export", "2"]), "count as this session's work: b.txt\n");
        home.ok(&["rewind", "2", "--yes"]);
        let (_fork, again) = woken(&home, "2", "aside");
        for prompt in [fork.prompt["params"]["prompt"][0]["text"].as_str().unwrap(), &again] {
            for news in ["as they were before it: last", "I reverted the changes to made-4", "You now work in"] {
                has(prompt, news);
            }
        }
    }

    fn a_turn_with_no_checkpoint_is_not_passed_over() {
        let home = scene::home();
        Agent::acp(&home).does(&home, "touch made");
        has(&home.fails(&["rewind", "1", "--yes"]), "--keep-files");
        has(&home.fails(&["rewind", "1", "--turn", "2", "--yes"]), "has had 1 turn");
        home.ok(&["rewind", "1", "--keep-files", "--yes"]);
        assert!(home.read("made").is_some());
    }

    fn the_deck_puts_the_rewound_prompt_into_the_composer() {
        let (home, _agent) = after_three_turns(&[]);
        let deck = attach(&home);
        deck.step("Z", " 3  step 3");
        deck.step(scene::DOWN, "Rewind to before");
        deck.step("\r", "to before turn 2");
        deck.see("made-3");
        deck.press("Z");
        deck.see("PROMPT");
        deck.see("no longer knows turns 2 to 3");
        assert_eq!(listing(&home, "1"), "[1] 1");
        deck.keys("\r");
        let prompt = Agent::next(&home).prompt;
        assert!(prompt["params"]["prompt"][0]["text"].as_str().unwrap().ends_with("\n\nstep 2"));
    }

    fn a_fork_has_the_files_as_they_were_and_leaves_its_source_alone() {
        for options in [&[][..], &["--worktree"]] {
            let (home, _agent) = after_three_turns(options);
            assert_eq!(home.ok(&["fork", "1", "--turn", "2", "--worktree", "-p", "aside"]), "2");
            let fork = Agent { session: "2".into(), ..Agent::next(&home) };
            let prompt = fork.prompt["params"]["prompt"][0]["text"].as_str().unwrap();
            has(prompt, "did 2");
            has(prompt, "You now work in");
            lacks(prompt, "step 3");
            assert_eq!([listing(&home, "1"), listing(&home, "2")], ["[1, 2, 3] 3", "[1, 2] 2"]);
            fork.does(&home, "true");
            has(&home.ok(&["diff", "2", "--stat"]), "made-2");

            home.ok(&["rewind", "1", "--turn", "2", "--yes"]);
            home.ok(&["fork", "1", "--turn", "3", "--worktree"]);
            let puppet = home.puppet();
            puppet.open_acp();
            assert_eq!(home.wait("3"), "idle");
            assert_eq!([listing(&home, "1"), listing(&home, "3")], ["[1] 1", "[1, 2, 3] 3"]);
        }
    }

    fn another_agent_takes_over_only_once_the_recap_was_shown() {
        let (home, _agent) = after_three_turns(&[]);
        let refusal = home.fails(&["fork", "1", "-a", "cx"]);
        has(&refusal, "did 3");
        has(&refusal, "add --yes");
        assert_eq!(home.ok(&["fork", "1", "-a", "cx", "--yes", "-p", "go on"]), "2");
        let codex = home.puppet();
        assert_eq!(codex.open_codex()["method"], "thread/start");
        has(&codex.expect("turn/start").to_string(), "did 3");
    }

    fn a_recap_leaves_out_what_the_user_ran() {
        let (home, mut agent) = after_three_turns(&[]);
        home.ok(&["compare", "1", "--check", "echo private"]);
        home.ok(&["send", "1", "step 4"]);
        agent.prompted();
        agent.does(&home, "true");
        has(&home.ok(&["export", "1"]), "echo private");
        let recap = home.fails(&["fork", "1", "-a", "cx"]);
        has(&recap, "step 4");
        lacks(&recap, "private");
    }

    fn an_agent_whose_fork_fails_gets_the_recap() {
        let home = home();
        let agent = Agent::codex(&home, &[]);
        agent.codex_turn(scene::PARENT, "completed");
        assert_eq!(home.wait("1"), "idle");
        home.ok(&["fork", "1", "-p", "aside"]);
        let codex = home.puppet();
        let fork = loop {
            let call = codex.hear();
            match &call["id"] {
                _ if call["method"] == "thread/fork" => break call,
                id if id.is_null() => {}
                _ => codex.reply(&call, serde_json::json!({})),
            }
        };
        assert_eq!([&fork["params"]["threadId"], &fork["params"]["lastTurnId"]], ["t", "u"]);
        codex.send(serde_json::json!({"id": fork["id"], "error": {"code": -32600, "message": "no rollout"}}));
        assert_eq!(codex.open_codex()["method"], "thread/start");
        has(&codex.expect("turn/start").to_string(), "This is a recap");
        has(&home.ok(&["export", "2"]), "no rollout");
    }
}
