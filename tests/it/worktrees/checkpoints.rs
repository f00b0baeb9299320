//! Checkpoints lean on the repository, and must be exact where its blobs are not the files.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use serde_json::json;

use super::{files, home, said, sh};
use crate::support::Home;
use crate::support::scene::{self, Agent, column, has, lacks};

/// With this many, git's index is asked about the files, which are otherwise just read.
const CROWD: &str = "mkdir crowd; for n in $(seq 100); do echo $n > crowd/$n; done";
/// The index is trusted only for files that are older than it.
const SETTLE: &str = "git status -s >/dev/null; touch -t 203701010000 .git/index";
const REWRITE: &str = "
    git checkout -q --orphan other; git rm -rqf --cached .; git commit -q --allow-empty -m anew
    git branch -qM main; git reflog expire --expire=now --all; git gc -q --prune=now";

fn stored_bytes(home: &Home) -> usize {
    home.contents(&home.root.join("deck/data/checkpoints")).iter().map(|file| file.2.len()).sum()
}

fn has_blob(home: &Home, blob: &str) -> bool {
    home.git(&["cat-file", "--batch-all-objects", "--batch-check"]).contains(blob)
}

/// Has a turn run this script, runs `then`, and demands that undo and redo are exact.
#[track_caller]
fn round_trip(home: &Home, script: &str, then: &str) {
    let before = files(home, &home.project);
    let agent = Agent::acp(home);
    agent.does(home, script);
    sh(&home.project, then);
    let after = files(home, &home.project);
    assert!(before != after);
    lacks(&said(home, &["undo", &agent.session, "--yes"]), "for a checkpoint");
    assert_eq!(files(home, &home.project), before);
    home.ok(&["undo", &agent.session, "--redo", "--yes"]);
    assert_eq!(files(home, &home.project), after);
}

fn prepared(script: &str) -> Home {
    let home = home();
    sh(&home.project, &format!("{CROWD}\n{script}\n{SETTLE}"));
    home
}

with_git! {
    fn converted_line_endings_come_back_as_they_were() {
        let made = r"printf 'a\nb\n' > lf; printf 'a\r\nb\r\n' > crlf; printf 'a\r\nb\n' > mixed; git add -A 2>/dev/null; git commit -qm x";
        for setting in ["git config core.autocrlf true", "git config core.autocrlf input", "echo '* text eol=crlf' > .gitattributes"] {
            let home = prepared(&format!("{setting}; {made}"));
            round_trip(&home, "echo x | tee lf crlf > mixed", "");
        }
        let home = prepared("git add -A; git commit -qm x; rm a.txt; git -c core.autocrlf=true checkout -q a.txt; grep -q \"$(printf '\\r')\" a.txt");
        round_trip(&home, "echo x > a.txt", "");
    }

    fn filtered_files_come_back_as_they_were_and_no_filter_runs() {
        let home = prepared(r"
            git config filter.rot.clean 'touch ../ran; tr a-z n-za-m'; git config filter.rot.smudge 'touch ../ran; tr a-z n-za-m'
            git config filter.strip.clean 'grep -v output'
            printf 'secret filter=rot\nbook filter=strip\nid ident\nwide working-tree-encoding=UTF-16LE\n' > .gitattributes
            echo plain > secret; printf 'code\noutput\n' > book; echo '$Id: x $' > id; printf 'a\0\n\0' > wide
            git add -A; git commit -qm x");
        fs::remove_file(home.root.join("ran")).unwrap();
        round_trip(&home, "echo x | tee secret book id > wide", "");
        assert!(!home.root.join("ran").exists());
    }

    fn a_turn_is_undone_after_history_is_rewritten_and_pruned() {
        let work = "echo x > a.txt; rm -r crowd";
        for packing in ["true", "git gc -q"] {
            let during = format!("{work}\n{REWRITE}");
            for (script, then) in [(work, REWRITE), (&during, "")] {
                let home = prepared(&format!("git add -A; git commit -qm x; {packing}"));
                let blob = home.git(&["rev-parse", "HEAD:a.txt"]);
                round_trip(&home, script, then);
                assert!(!has_blob(&home, &blob));
            }
        }
    }

    fn a_file_whose_blob_was_pruned_between_turns_is_copied() {
        let home = prepared("git add -A; git commit -qm x");
        Agent::acp(&home).does(&home, "true");
        let blob = home.git(&["rev-parse", "HEAD:a.txt"]);
        sh(&home.project, REWRITE);
        assert!(!has_blob(&home, &blob));
        round_trip(&home, "rm -r a.txt crowd", "");
    }

    fn every_form_of_index_and_a_submodule_are_read() {
        for form in [
            "git update-index --index-version 4",
            "echo x > added; git add -N added; git update-index --assume-unchanged a.txt; echo hidden > a.txt",
            "git update-index --split-index",
            "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm x",
            "git checkout -qb side; echo 1 > a.txt; git commit -qam 1; git checkout -q main; echo 2 > a.txt; git commit -qam 2; ! git merge side >/dev/null",
            "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library lib; git commit -qm lib",
        ] {
            let home = prepared(&format!("git add -A; git commit -qm x; {form}"));
            round_trip(&home, "for f in a.txt crowd/7 crowd/70 lib/crowd/8; do ! test -e $f || echo changed > $f; done", "");
        }
    }

    fn a_change_that_keeps_size_and_time_is_seen() {
        let home = prepared("git add -A; git commit -qm x; chmod 640 crowd/2");
        round_trip(&home, "cp -p crowd/1 ../was; echo 9 > crowd/1; touch -r ../was crowd/1; chmod 604 crowd/2", "");
    }

    fn a_turn_that_changes_most_files_is_undone_and_so_is_an_earlier_one() {
        let home = prepared("git add -A; git commit -qm x");
        let before = files(&home, &home.project);
        let mut agent = Agent::acp(&home);
        agent.does(&home, "for f in crowd/*; do echo more >> $f; done");
        agent.next_does(&home, "cp -r crowd moved; rm -r crowd");
        agent.next_does(&home, "echo x > moved/5");
        for _ in 0..3 {
            home.ok(&["undo", "1", "--yes"]);
        }
        assert_eq!(files(&home, &home.project), before);
    }

    fn sessions_keep_what_changed_and_share_the_rest_until_the_last_is_removed() {
        let home = prepared("
            head -c 3000000 /dev/urandom > tracked; git add -A; git commit -qm x
            head -c 1000000 /dev/urandom > untracked");
        for number in 1..=3 {
            Agent::acp(&home).does(&home, &format!("echo {number} > a.txt"));
        }
        let stored = stored_bytes(&home);
        assert!((1_000_000..1_100_000).contains(&stored), "{stored}");
        let remove = |session| ["stop", "rm"].map(|verb| home.ok(&[verb, session]));
        remove("1");
        round_trip(&home, "rm untracked", "");
        remove("4");
        assert!(stored_bytes(&home) < 100_000);
        home.ok(&["undo", "3", "--yes"]);
        assert_eq!(home.read("a.txt").unwrap(), "2\n");
        remove("2");
        remove("3");
        assert_eq!(stored_bytes(&home), 0);
    }

    fn a_removed_or_damaged_checkpoint_is_said_and_the_next_turn_has_one() {
        let home = home();
        let mut agent = Agent::acp(&home);
        agent.does(&home, "echo x > a.txt");
        let checkpoints = home.root.join("deck/data/checkpoints");
        fs::write(checkpoints.join("1/blobs").join(home.git(&["rev-parse", "HEAD:a.txt"])), "other").unwrap();
        has(&home.fails(&["undo", "1", "--yes"]), "is damaged");
        fs::remove_dir_all(checkpoints).unwrap();
        for args in [&["undo", "1", "--yes"][..], &["diff", "1"]] {
            has(&home.fails(args), "The checkpoint of turn 1 was removed");
        }
        agent.next_does(&home, "echo y > a.txt");
        has(&said(&home, &["diff", "1"]), "its checkpoint was removed: turn 1");
        home.ok(&["undo", "1", "--yes"]);
        assert_eq!(home.read("a.txt").unwrap(), "x\n");
    }

    fn gc_leaves_a_worktree_all_that_it_needs() {
        let home = home();
        home.config(&format!("[projects.{:?}]\nsetup = 'echo made > provided'", home.project));
        Agent::in_worktree(&home).does(&home, "echo x > a.txt");
        home.ok(&["stop", "1"]);
        home.ok(&["gc", "--days", "0", "--yes"]);
        has(&home.ok(&["diff", "1"]), "-three\n+x");
        home.ok(&["merge", "1"]);
        assert_eq!([home.read("a.txt"), home.read("provided")], [Some("x\n".into()), None]);
        home.ok(&["stop", "1"]);
        home.ok(&["gc", "--days", "0", "--yes"]);
        assert_eq!(stored_bytes(&home), 0);
        has(&home.fails(&["diff", "1", "--turn", "1"]), "The checkpoint of turn 1 was removed");
    }

    fn below_a_home_that_is_a_repository_only_the_sessions_folder_is_covered() {
        for ignored in ["deck", "*"] {
            let home = scene::home();
            sh(&home.root, &format!("
                git init -q; echo rc > .bashrc; git add .bashrc; git commit -qm x; echo '{ignored}' > .gitignore
                mkdir .ssh; echo PRIVATE > .ssh/key; mkdir project/sub; echo old > project/sub/a; git add -f project/sub/a"));
            let agent = Agent::acp_with(&home, &["-a", "acp", "-C", "sub"]);
            agent.does(&home, "echo new > a; echo more >> ../../.bashrc");
            assert_eq!(column(&home.json(&["diff", "1"])["files"], "/path"), json!(["project/sub/a"]));
            let stored = home.contents(&home.root.join("deck/data/checkpoints"));
            assert!(!stored.iter().any(|file| String::from_utf8_lossy(&file.2).contains("PRIVATE")));
            home.ok(&["undo", "1", "--yes"]);
            assert_eq!(home.read("sub/a").unwrap(), "old\n");
        }
    }

    fn checkpoints_and_worktrees_are_private_in_an_open_data_folder() {
        let home = home();
        let data = home.root.join("deck/data");
        let open = |folder: &Path| fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
        let modes = || ["checkpoints", "worktrees"].map(|name| data.join(name).metadata().unwrap().mode() & 0o777);
        fs::create_dir_all(&data).unwrap();
        open(&data);
        Agent::in_worktree(&home).does(&home, "echo x > x");
        assert_eq!(modes(), [0o700; 2]);
        home.ok(&["hub", "stop"]);
        open(&data.join("checkpoints"));
        open(&data.join("worktrees"));
        home.ok(&["ls"]);
        assert_eq!(modes(), [0o700; 2]);
    }
}

#[test]
#[ignore = "needs git-lfs"]
fn files_in_lfs_are_undone_and_merged() {
    let home = prepared("
        git lfs install --local --skip-repo >/dev/null; echo '*.bin filter=lfs -text' > .gitattributes
        head -c 300000 /dev/urandom > big.bin; git add -A; git commit -qm x");
    has(&home.git(&["show", "HEAD:big.bin"]), "git-lfs.github.com");
    Agent::in_worktree(&home).does(&home, "echo more >> big.bin; echo new > new.bin");
    home.ok(&["merge", "1"]);
    for name in ["big.bin", "new.bin"] {
        has(&home.git(&["show", &format!("HEAD:{name}")]), "git-lfs.github.com");
        assert!(
            fs::read(home.project.join(name)).unwrap()
                == fs::read(home.folder("1").join(name)).unwrap()
        );
    }
    assert_eq!(home.git(&["status", "--porcelain"]), "");
    sh(&home.project, SETTLE);
    round_trip(&home, "echo x > big.bin; rm new.bin; rm -r .git/lfs/objects", "");
}
