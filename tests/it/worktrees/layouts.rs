//! Checkouts that lie apart from git's own folder.

use std::fs;

use super::{home, sh};
use crate::support::Home;
use crate::support::scene::{Agent, has};

/// Each script runs beside the project, and turns it into another kind of checkout.
const SUBMODULE: &str = "
    mv project origin; git init -q .
    git -c protocol.file.allow=always submodule -q add ./origin project";
const SEPARATE: &str = "git -C project init -q --separate-git-dir ../store";
const SEPARATE_AND_HIDDEN: &str =
    "mkdir store; git -C project init -q --separate-git-dir ../store/.git";
const LINKED: &str = "
    mv project first; git -C first checkout -qb other
    git -C first worktree add -q ../project main";
const LINKED_TO_BARE: &str = "
    git clone -q --bare project store; rm -rf project
    git -C store worktree add -q ../project main";
const FILES_ELSEWHERE: &str =
    "mkdir files; mv project/*.txt files; git -C project config core.worktree $PWD/files";

/// The session's checkout leaves `main` to the repository's first one.
const SWAP_BRANCHES: &str = "
    git -C project checkout -q --detach; git -C first checkout -q main";

/// A session with work to merge, in a project of this layout.
fn working_in(layout: &str) -> Home {
    let home = home();
    sh(&home.root, layout);
    Agent::in_worktree(&home).does(&home, "echo new | tee a.txt > merged; rm b.txt");
    home
}

/// Every file of this name, but for those in the session's worktree.
fn places_of(home: &Home, name: &str) -> String {
    let skipped = home.folder("1");
    let find = format!("find . -samefile {skipped:?} -prune -o -name {name} -print > found");
    sh(&home.root, &find);
    fs::read_to_string(home.root.join("found")).unwrap()
}

#[track_caller]
fn check_lands(home: &Home, checkout: &str, files: &str) {
    has(&home.ok(&["merge", "1"]), "3 files");
    assert_eq!(places_of(home, "merged"), format!("./{files}/merged\n"));
    assert_eq!(fs::read_to_string(home.root.join(files).join("a.txt")).unwrap(), "new\n");
    assert_eq!(home.git_in(&home.root.join(checkout), &["status", "--porcelain"]), "");
    home.ok(&["stop", "1"]);
    assert_eq!(home.git(&["branch", "--list", "watchdeck/*"]), "");
}

with_git! {
    fn a_merge_lands_in_the_checkout_and_never_in_gits_folder() {
        for layout in [SUBMODULE, SEPARATE, SEPARATE_AND_HIDDEN, LINKED, LINKED_TO_BARE] {
            check_lands(&working_in(layout), "project", "project");
        }
        check_lands(&working_in(FILES_ELSEWHERE), "project", "files");
    }

    fn it_lands_in_a_submodule_from_a_worktree_of_that_submodule() {
        let home = working_in(&format!("{SUBMODULE}
            git mv project first; git -C first checkout -qb other
            git -C first worktree add -q ../project main"));
        sh(&home.root, SWAP_BRANCHES);
        check_lands(&home, "first", "first");
    }

    fn a_checkout_that_git_cannot_find_gets_no_merge() {
        let home = working_in(&format!("{SEPARATE}; {LINKED}"));
        sh(&home.root, SWAP_BRANCHES);
        let old = home.git(&["rev-parse", "main"]);
        has(&home.fails(&["merge", "1"]), "Check out another branch in that checkout");
        assert_eq!((home.git(&["rev-parse", "main"]), places_of(&home, "merged")), (old, "".into()));
        sh(&home.root, "git -C first checkout -q other");
        home.ok(&["merge", "1"]);
        assert_eq!(home.git(&["show", "main:merged"]), "new");
    }

    fn an_undo_changes_the_checkout_and_never_gits_folder() {
        for layout in [SUBMODULE, SEPARATE, LINKED] {
            let home = home();
            sh(&home.root, layout);
            Agent::acp(&home).does(&home, "echo new | tee a.txt > made; rm b.txt");
            home.ok(&["undo", "1", "--yes"]);
            assert_eq!(home.git(&["status", "--porcelain"]), "", "{layout}");
        }
    }
}

with_git! {
    fn worktrees_stay_out_of_application_support_whose_space_breaks_build_tools() {
        let home = home();
        let support = home.root.join("Library/Application Support/watchdeck");
        fs::create_dir_all(&support).unwrap();
        fs::rename(home.config_file(), support.join("config.toml")).unwrap();
        let run = |args: &[&str]| {
            let output = home.command(args).env("WATCHDECK_HOME", &support).output().unwrap();
            assert!(output.status.success(), "{output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        let shown = run(&["new", "-a", "acp", "--worktree", "--json"]);
        run(&["hub", "stop"]);
        has(&shown, &format!("{}/.watchdeck/worktrees/project-acp-1", home.root.display()));
    }
}
