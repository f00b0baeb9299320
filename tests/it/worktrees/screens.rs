use super::home;
use crate::support::scene::{Agent, ESC, attach, has, numbered, write_script, written};
use crate::support::until;

with_git! {
    fn comments_collect_outlive_the_deck_and_go_as_one_prompt() {
        let home = home();
        let mut agent = Agent::in_worktree(&home);
        agent.does(&home, "printf 'a new line\\nanother\\n' > new.txt");
        let deck = attach(&home);
        deck.see("project:watchdeck/acp-1");
        deck.see(" 1 file +2 ");
        deck.step("D", "a new line");
        deck.step("c", "Comment for the agent");
        deck.prompt("Why this");
        deck.see("◆ Why this");
        deck.press("j");
        deck.press("c");
        deck.see("> another");
        deck.prompt("And this?");
        deck.see("send 2 comments");
        agent.hears_nothing();
        drop(deck);

        let deck = attach(&home);
        deck.step("D", "◆ And this?");
        deck.step("c", "An empty comment is removed");
        deck.prompt(" one?");
        deck.see("◆ Why this one?");
        deck.press("S");
        deck.see("Send 2 comments?");
        deck.press("s");
        let prompt = agent.prompted();
        has(&prompt, "new.txt, line 1:\n> a new line\n\nWhy this one?\n\nAbout new.txt, line 2:\n> another\n\nAnd this?");
        deck.see_no("◆ And this?");
    }

    fn a_hunk_is_found_copied_opened_and_reverted_and_a_file_is_seen_until_it_changes() {
        let home = home();
        home.write("n.txt", &numbered(&[]));
        let mut agent = Agent::acp(&home);
        agent.does(&home, &format!("printf '{}' > n.txt", numbered(&[2, 15, 28])));
        let editor = home.root.join("vim");
        write_script(&editor, "echo \"$1\" > ../opened");
        let deck = home.deck_with((120, 40), &[], &[("EDITOR", editor.to_str().unwrap())]);
        deck.see("i to write a prompt");
        deck.step("D", "hunk 1/3");
        deck.step("/", "Search the changes");
        deck.prompt("ine 15");
        deck.see("hunk 2/3");
        deck.press("C");
        deck.sent("\x1b]52;c;bGluZSAxMgpsaW5lIDEzCmxpbmUgMTQKTElORSAxNQps");
        deck.press("e");
        assert_eq!(written(&home, "../opened"), "+15");
        deck.see("hunk 2/3");
        deck.press("x");
        deck.see_no("LINE 15");
        assert_eq!(home.read("n.txt").unwrap(), numbered(&[2, 28]));
        deck.press("v");
        deck.see("✓ seen");
        agent.next_does(&home, "echo more >> n.txt");
        deck.see("+ more");
        deck.see_no("✓ seen");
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
