use super::home;
use crate::support::scene::{Agent, ESC, attach, has};
use crate::support::until;

with_git! {
    fn a_comment_on_a_line_becomes_a_prompt() {
        let home = home();
        let mut agent = Agent::in_worktree(&home);
        agent.does(&home, "echo 'a new line' > new.txt");
        let deck = attach(&home);
        deck.see("project:watchdeck/acp-1");
        deck.see(" 1 file +1 ");
        deck.step("D", "a new line");
        deck.step("c", "Comment for the agent");
        deck.prompt("Why this?");
        let prompt = agent.prompted();
        has(&prompt, "new.txt, line 1:\n> a new line\n\nWhy this?");
    }

    fn an_undo_is_shown_before_it_is_done() {
        let home = home();
        Agent::acp(&home).does(&home, "echo 'a new line' > new.txt");
        let deck = attach(&home);
        deck.step("U", "Undoing turn 1");
        deck.see("a new line");
        deck.step(ESC, "DECK");
        assert!(home.read("new.txt").is_some());
        deck.step("U", "Undoing turn 1");
        deck.press("U");
        until("the file has gone", || home.read("new.txt").is_none());
        deck.see("Reverted 1 file");
    }

    fn a_merge_says_first_what_it_would_delete() {
        let home = home();
        let agent = Agent::in_worktree(&home);
        home.write("mine", "on main\n");
        home.commit(&home.project, "by the user");
        agent.does(&home, "git merge -q main");
        has(&super::said(&home, &["undo", "1", "--yes"]), "Commits were made or merged");
        let deck = attach(&home);
        deck.step("W", "Deleted: mine");
        deck.step(ESC, "DECK");
        assert!(home.read("mine").is_some());
    }

    fn the_dialog_starts_a_session_in_a_worktree() {
        let home = home();
        let deck = home.deck((120, 32), &[]);
        deck.press("c");
        deck.see("worktree");
        deck.press("\x14");
        deck.prompt("acp");
        let opening = home.puppet().open_acp();
        has(opening["params"]["cwd"].as_str().unwrap(), "worktrees/project-acp-1");
    }
}
