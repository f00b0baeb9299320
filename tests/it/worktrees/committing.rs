//! `commit` and `merge --verify`, with the user's hooks.

use super::{give_identity, said, sh, write_hook};
use crate::support::scene::{self, Agent, attach, has, is_alive, lacks, written};
use crate::support::{Home, until};

fn home() -> Home {
    let home = super::home();
    give_identity(&home);
    home
}

const NO_DEBUG: &str =
    "if git diff --cached | grep -q debug; then echo 'a debug line is left'; exit 1; fi";

with_git! {
    fn only_the_sessions_files_are_committed_and_staged_work_stays_staged() {
        let home = home();
        sh(&home.project, "echo staged > b.txt; git add b.txt; echo more >> b.txt; echo mine > mine; echo mine > star");
        write_hook(&home, "commit-msg", "echo 'Checked: yes' >> \"$1\"");
        Agent::acp(&home).does(&home, "rm a.txt; echo new > 'st*'; echo new > ./-n");
        let refusal = home.fails(&["commit", "1"]);
        has(&refusal, "This commits 3 files on main");
        has(&refusal, "The message: go");
        has(&home.ok(&["commit", "1", "--yes", "-m", "#1 $(touch ran) `x`\n\nBody"]), "Committed 3 files on main");
        assert_eq!(home.git(&["show", "--name-status", "--format=%an: %B"]), "User: #1 $(touch ran) `x`\n\nBody\nChecked: yes\n\n\nA\t-n\nD\ta.txt\nA\tst*");
        assert_eq!(home.git(&["status", "--porcelain"]), "MM b.txt\n?? mine\n?? star");
        assert_eq!(home.git(&["show", ":b.txt"]), "staged");
        has(&home.fails(&["commit", "1", "--yes"]), "Nothing to commit");
    }

    fn the_users_own_changes_in_a_file_of_the_session_are_named_or_protected() {
        let home = home();
        sh(&home.project, "echo mine >> a.txt; git add a.txt");
        Agent::acp(&home).does(&home, "echo agent >> a.txt; echo agent >> b.txt");
        has(&home.fails(&["commit", "1", "--yes"]), "Another version of a.txt is staged");
        home.git(&["restore", "--staged", "a.txt"]);
        has(&home.fails(&["commit", "1"]), "changes that are not the session's: a.txt.");
    }

    fn a_refusing_hook_leaves_all_as_it_was_and_one_key_hands_its_words_to_the_agent() {
        let home = home();
        write_hook(&home, "pre-commit", NO_DEBUG);
        let mut agent = Agent::acp(&home);
        agent.does(&home, "echo debug > new.txt");
        has(&home.fails(&["commit", "1", "--yes"]), "a debug line is left");
        assert_eq!(home.git(&["status", "--porcelain"]), "?? new.txt");

        let deck = attach(&home);
        deck.step("+", "Your hooks run: pre-commit");
        deck.keys(&scene::paste(" on"));
        deck.see("go on");
        deck.press("\r");
        deck.see("hand this to the agent");
        deck.press("A");
        has(&agent.prompted(), "a debug line is left");
        agent.does(&home, "echo clean > new.txt");
        deck.press("+");
        deck.see("› go on");
        deck.press("\r");
        deck.see("Committed 1 file on main");
        assert_eq!(home.git(&["log", "-1", "--format=%s"]), "go on");
    }

    fn what_the_session_has_planted_is_shown_before_it_runs() {
        let planted = "printf '#!/bin/sh\\ntouch ran\\n' > $file; chmod +x $file";
        for (before, plant, shown) in [
            ("true", format!("file=.git/hooks/pre-commit; {planted}"), "| touch ran"),
            ("git config core.hooksPath .githooks", format!("mkdir .githooks; file=.githooks/post-commit; {planted}"), ".githooks/post-commit was changed"),
            (&*format!("mkdir old; file=old/pre-commit; {planted}"), "git config core.hooksPath old".into(), "core.hookspath = old"),
            (&*format!("mkdir old; file=old/pre-commit; {planted}"), "rm -rf .git/hooks; ln -s ../old .git/hooks".into(), "| touch ran"),
            (&*format!("file=tool; {planted}"), "git config core.fsmonitor ./tool".into(), "core.fsmonitor = ./tool"),
        ] {
            let home = home();
            sh(&home.project, before);
            Agent::acp(&home).does(&home, &format!("echo x > a.txt; {plant}"));
            let refusal = home.fails(&["commit", "1", "--yes"]);
            has(&refusal, shown);
            has(&refusal, "--run-changed-hooks");
            assert_eq!(home.read("ran"), None, "{plant}");
            home.ok(&["commit", "1", "--yes", "--run-changed-hooks"]);
            assert!(home.read("ran").is_some(), "{plant}");
        }
    }

    fn the_deck_shows_a_changed_hook_and_runs_only_what_it_has_shown() {
        let home = home();
        Agent::acp(&home).does(&home, "echo x > a.txt");
        write_hook(&home, "pre-commit", "touch first");
        let deck = attach(&home);
        deck.step("+", "You see that next");
        deck.press("\r");
        deck.see("touch first");
        write_hook(&home, "pre-commit", "touch second");
        deck.press("r");
        deck.see("changed since you last looked");
        assert_eq!(home.git(&["status", "--porcelain"]), " M a.txt");
    }

    fn a_hook_cannot_answer_requests_and_an_interrupt_ends_it() {
        let home = home();
        let script = format!("{} rename 1 taken 2> said; echo $$ > pid; exec sleep 600", crate::support::BINARY);
        write_hook(&home, "pre-commit", &script);
        Agent::acp(&home).does(&home, "echo x > new.txt");
        let committing = scene::spawn(&home, &["commit", "1", "--yes"]);
        let pid = written(&home, "pid").parse().unwrap();
        has(&written(&home, "said"), "agents may only read");
        home.ok(&["interrupt", "1"]);
        has(&scene::finish(committing).2, "Nothing was committed");
        until("the hook has ended", || !is_alive(pid));
        assert_eq!(home.git(&["status", "--porcelain"]), "?? new.txt\n?? pid\n?? said");
        assert!(!home.project.join(".git/index.lock").exists());
    }

    fn an_interrupted_hook_gets_the_time_to_put_back_what_it_has_stashed() {
        let home = home();
        write_hook(&home, "pre-commit", "trap 'sleep 0.5; echo back > ../stash; exit 1' INT; echo $$ > ../pid; sleep 600");
        Agent::acp(&home).does(&home, "echo x > a.txt");
        let committing = scene::spawn(&home, &["commit", "1", "--yes"]);
        written(&home, "../pid");
        home.ok(&["interrupt", "1"]);
        has(&scene::finish(committing).2, "Nothing was committed");
        assert_eq!(home.read("../stash").as_deref(), Some("back\n"));
    }

    fn the_commit_is_of_the_files_as_they_are_whatever_the_agent_did_to_the_index() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "
            git rm -q --cached b.txt; echo b.txt > .gitignore; git mv a.txt c.txt; mkdir a.txt; echo x > a.txt/x");
        home.ok(&["commit", "1", "--yes"]);
        assert_eq!(home.git(&["ls-tree", "-r", "--name-only", "watchdeck/acp-1"]), ".gitignore\na.txt/x\nc.txt");
        assert_eq!(home.git_in(&home.folder("1"), &["status", "--porcelain"]), "");
        let deck = attach(&home);
        deck.step("W", "Merge it?");
        lacks(&deck.screen(), "go (acp)");
    }

    fn what_a_hook_adds_is_named_and_leaves_no_old_version_staged() {
        let home = home();
        write_hook(&home, "pre-commit", "echo formatted > a.txt; git add -u");
        home.write("b.txt", "mine\n");
        Agent::acp(&home).does(&home, "echo x > a.txt");
        has(&home.ok(&["commit", "1", "--yes"]), "A hook has put more into the commit: b.txt");
        assert_eq!((home.git(&["show", ":a.txt"]), home.git(&["status", "--porcelain"])), ("formatted".into(), String::new()));
    }

    fn hooks_that_will_not_run_are_named() {
        let home = home();
        write_hook(&home, "pre-commit", "exit 1");
        Agent::acp(&home).does(&home, "echo x > a.txt; chmod -x .git/hooks/pre-commit");
        has(&home.fails(&["commit", "1"]), "not executable while the session worked: pre-commit");
        sh(&home.project, "git config core.hooksPath .own");
        scene::write_script(&home.project.join(".own/commit-msg"), "exit 1");
        Agent::in_worktree(&home).does(&home, "echo x > b.txt");
        has(&home.fails(&["commit", "2"]), "The project's `setup` can install them: commit-msg");
    }

    fn only_a_real_change_to_what_hooks_run_asks_and_only_once() {
        let home = home();
        home.git(&["config", "core.autocrlf", "true"]);
        home.write("package.json", "{\"version\": 1, \"lint-staged\": {\"*\": \"true\"}}\r\n");
        home.commit(&home.project, "package");
        write_hook(&home, "pre-commit", "true");
        let mut agent = Agent::acp(&home);
        let replace = |old, new| format!("sed 's/{old}/{new}/' package.json > new; mv new package.json");
        agent.does(&home, &replace("1", "2"));
        lacks(&said(&home, &["commit", "1", "--yes"]), "Committed whole");
        agent.next_does(&home, &replace("true", "touch ran"));
        has(&home.fails(&["commit", "1", "--yes"]), "touch ran");
        home.ok(&["commit", "1", "--yes", "--run-changed-hooks"]);
        agent.next_does(&home, &replace("2", "3"));
        home.ok(&["commit", "1", "--yes"]);
    }

    fn a_commit_is_signed_as_the_user_has_set_it() {
        let home = home();
        sh(&home.root, "ssh-keygen -q -t ed25519 -N '' -f key");
        let settings = format!("[user]\nname = U\nemail = u@localhost\nsigningkey = {}/key\n[gpg]\nformat = ssh\n[commit]\ngpgsign = true\n", home.root.display());
        std::fs::write(home.root.join(".gitconfig"), settings).unwrap();
        Agent::acp(&home).does(&home, "echo x > a.txt");
        home.ok(&["commit", "1", "--yes"]);
        has(&home.git(&["cat-file", "commit", "HEAD"]), "BEGIN SSH SIGNATURE");
    }

    fn a_verified_merge_runs_the_hooks_and_a_plain_one_says_that_it_did_not() {
        let home = home();
        write_hook(&home, "pre-commit", NO_DEBUG);
        write_hook(&home, "post-merge", "pwd > ../merged-in");
        let mut agent = Agent::in_worktree(&home);
        agent.does(&home, "echo debug > new.txt");
        has(&home.fails(&["merge", "1", "--verify"]), "a debug line is left");
        assert_eq!((home.read("new.txt"), &home.json(&["show", "1"])["merged"]), (None, &false.into()));

        agent.next_does(&home, "echo clean > new.txt");
        lacks(&said(&home, &["merge", "1", "--verify", "-m", "Add a clean file"]), "skipped");
        assert_eq!(home.git(&["log", "-1", "--format=%s"]), "Add a clean file");
        assert_eq!(written(&home, "../merged-in"), home.project.to_str().unwrap());
        attach(&home).see("↳ merged");
        assert_eq!(home.json(&["show", "1"])["merged"], true);

        agent.next_does(&home, "echo debug > new.txt");
        has(&said(&home, &["merge", "1"]), "Your hooks were skipped: pre-commit, post-merge");
        assert_eq!(home.read("new.txt").unwrap(), "debug\n");
    }

    fn the_deck_names_a_branch_after_its_task_and_a_script_keeps_the_agents_name() {
        let home = home();
        let deck = home.deck((120, 32), &["-a", "acp", "--worktree"]);
        let puppet = home.puppet();
        puppet.open_acp();
        deck.see("watchdeck/acp-1");
        deck.prompt("Retry failed uploads, with a limit on the number of tries");
        let agent = Agent { prompt: puppet.expect("session/prompt"), puppet, session: "1".into() };
        deck.see("project:watchdeck/retry-failed-uploads-with-a-1");
        agent.does(&home, "git branch --show-current > branch");
        let _scripted = Agent::in_worktree(&home);
        let branches = home.git(&["branch", "--format=%(refname:short)"]);
        assert_eq!(branches, "main\nwatchdeck/acp-2\nwatchdeck/retry-failed-uploads-with-a-1");
        has(&home.ok(&["merge", "1"]), "Merged watchdeck/retry-failed-uploads-with-a-1");
        assert_eq!(home.read("branch").unwrap(), "watchdeck/retry-failed-uploads-with-a-1\n");
    }
}
