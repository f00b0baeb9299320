//! One task in two worktrees, and a turn taken back.

use super::session::{Rig, Session, assert_has};
use crate::support::Home;

real! {
    fn two_agents_are_compared_and_one_is_merged() {
        let home = Rig(Home::new());
        home.real("codex").real("claude").repository(&[("a.txt", "one\n")]);
        home.git(&["config", "user.name", "Tester"]);
        home.git(&["config", "user.email", "tester@localhost"]);
        let task = "run basename $PWD > made.txt";
        let deck = home.deck((160, 40), &["-a", "codex", "-a", "claude", "--worktree", "-p", task]);
        deck.see("2 need you");
        for agent in ["codex", "claude"] {
            assert_eq!(Session { home: &home, id: agent.into() }.finish("approve").len(), 1);
        }
        deck.press("\x1b");
        deck.see("DECK");
        deck.press("1");
        deck.press("=");
        deck.see("watchdeck/run-basename-pwd-made-txt-2");
        deck.see("+ project-codex-1");
        deck.see("+ project-claude-2");
        deck.until("both costs", |screen| screen.matches("2k in · 400 out").count() == 2);
        deck.step("t", "Check each one");
        deck.prompt("grep codex made.txt");
        deck.see("✓ passed");
        deck.see("✗ failed");
        deck.step("W", "Merge it?");
        deck.press("\r");
        deck.see("✓ merged");
        assert_eq!(home.read("made.txt").unwrap(), "project-codex-1\n");

        let folders = ["codex", "claude"].map(|agent| home.folder(agent));
        home.ok(&["stop", "codex"]);
        assert_has(String::from_utf8(home.run(&["stop", "claude"]).stderr).unwrap(), "was kept");
        assert_eq!(folders.map(|folder| folder.join("made.txt").exists()), [false, true]);
    }

    fn a_command_is_undone_and_the_model_hears_of_it() {
        let home = Rig::with("codex");
        home.repository(&[("a.txt", "one\n"), ("b.txt", "bee\n")]);
        home.write("a.txt", "staged\n");
        home.git(&["add", "a.txt"]);
        let session = home.start("codex", &[]);
        session.until("state", "idle");
        let before = home.contents(&home.project);
        session.accept("run echo x > a.txt; chmod +x a.txt; rm b.txt; touch c.txt", &["command"]);
        assert!(home.has("c.txt"));
        session.ok("undo", &["--yes"]);
        assert_eq!(home.contents(&home.project), before);
        session.unasked("say fine");
        assert_has(home.last_model_request(), "I undid the changes");
    }
}
