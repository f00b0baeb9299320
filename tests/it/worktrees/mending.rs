//! Worktrees that cannot be made or removed, and the advice about them.

use std::fs;

use super::{home, resume, said, sh};
use crate::support::scene::{Agent, has, lacks};

with_git! {
    fn a_filter_that_fails_leaves_no_branch_and_the_session_goes_on_later() {
        let home = home();
        sh(&home.project, "
            echo 'b.txt filter=big' > .gitattributes; git add -A; git commit -qm x
            git config filter.big.clean cat; git config filter.big.smudge false; git config filter.big.required true");
        has(&home.fails(&["new", "-a", "acp", "--worktree"]), "No worktree was made");
        assert_eq!(home.git(&["branch"]), "* main");
        assert_eq!(home.contents(&home.root.join("deck/data/worktrees")), []);
        home.git(&["config", "filter.big.smudge", "cat"]);
        resume(&home, "1");
        assert_eq!(home.git_in(&home.folder("1"), &["branch", "--show-current"]), "watchdeck/acp-1");
    }

    fn a_read_only_ignored_folder_goes_with_its_worktree() {
        let home = home();
        sh(&home.project, "echo cache > .gitignore; git add -A; git commit -qm x");
        Agent::in_worktree(&home).does(&home, "mkdir -p cache/in; echo x > cache/in/x; chmod -R a-w cache");
        lacks(&said(&home, &["stop", "1"]), "worktree");
        assert_eq!(home.git(&["branch"]), "* main");
        assert_eq!(home.contents(&home.root.join("deck/data/worktrees")), []);
    }

    fn a_locked_worktree_stays() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "git worktree lock .");
        has(&said(&home, &["stop", "1"]), "It is locked");
        assert!(home.folder("1").join("a.txt").exists());
    }

    fn a_new_journal_leaves_the_old_ones_worktrees_alone() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "echo precious > x");
        let old = home.folder("1");
        home.ok(&["hub", "stop"]);
        sh(&home.root.join("deck/data"), "mv journal.db* checkpoints ../..");
        Agent::in_worktree(&home).does(&home, "test ! -e x");
        home.ok(&["stop", "1"]);
        assert_eq!(home.git(&["branch", "--format=%(refname:short)"]), "main\nwatchdeck/acp-1");
        assert_eq!(fs::read_to_string(old.join("x")).unwrap(), "precious\n");
    }

    fn the_advice_for_a_broken_worktree_mends_it() {
        for (damage, keeps_files) in [
            ("rm -r $W", false),
            ("rm -r $W; git worktree prune", false),
            ("rm $W/.git", true),
            ("rm -r .git/worktrees", true),
            ("rm -r .git/worktrees; git branch -qD watchdeck/acp-1", true),
        ] {
            let home = home();
            Agent::in_worktree(&home).does(&home, "echo x > x; git add x; git commit -qm x; echo y > y");
            home.ok(&["hub", "stop"]);
            sh(&home.project, &format!("W={:?}; {damage}", home.folder("1")));
            let told = home.fails(&["resume", "1"]);
            sh(&home.project, &format!("{{ {}; }} >/dev/null 2>&1", told.split('`').nth(1).unwrap()));
            let _puppet = resume(&home, "1");
            assert_eq!(home.wait("1"), "idle");
            home.ok(&["merge", "1"]);
            assert_eq!((home.read("x").is_some(), home.read("y").is_some()), (true, keeps_files), "{damage}");
        }
    }

    fn a_worktree_that_was_deleted_leaves_only_a_branch_with_work() {
        for (script, branches) in [("true", 1), ("git commit -q --allow-empty -m work", 2)] {
            let home = home();
            Agent::in_worktree(&home).does(&home, script);
            fs::remove_dir_all(home.folder("1")).unwrap();
            home.ok(&["stop", "1"]);
            assert_eq!(home.git(&["branch"]).lines().count(), branches);
        }
    }
}
