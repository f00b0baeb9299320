//! What a merge does to the user's checkout.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::{files, home, sh};
use crate::support::Home;
use crate::support::scene::{self, Agent, has, lacks};

fn signs_with_ssh(home: &Home) {
    sh(&home.root, "ssh-keygen -q -t ed25519 -N '' -f key");
    let key = home.root.join("key").display().to_string();
    for setting in [["gpg.format", "ssh"], ["user.signingkey", &key], ["commit.gpgsign", "true"]] {
        home.git(&[&["config", "--global"][..], &setting].concat());
    }
}

with_git! {
    fn merges_at_once_take_turns_and_all_land() {
        let home = home();
        for name in ["w", "x", "y", "z"] {
            Agent::in_worktree(&home).does(&home, &format!("echo work > {name}"));
        }
        for merge in ["1", "2", "3", "4"].map(|session| scene::spawn(&home, &["merge", session])) {
            let (code, _, said) = scene::finish(merge);
            assert_eq!(code, 0, "{said}");
        }
        assert_eq!(home.git(&["ls-files"]), "a.txt\nb.txt\nw\nx\ny\nz");
        assert_eq!(home.git(&["status", "--porcelain"]), "");
    }

    fn a_filter_that_fails_changes_nothing_and_the_merge_works_later() {
        let home = home();
        // Its path is relative, so it works only in a real checkout.
        sh(&home.project, &format!("
            echo 'test ! -e {:?} && cat' > smudge; echo '*.dat filter=big' > .gitattributes; echo old > m.dat
            git config filter.big.clean cat; git config filter.big.required true; git add -A; git commit -qm x
            git config filter.big.smudge 'sh {}/smudge'", home.root.join("offline"), home.project.display()));
        Agent::in_worktree(&home).does(&home, "echo new | tee a.txt m.dat > z.txt; rm b.txt");
        home.git(&["config", "filter.big.smudge", "sh ./smudge"]);
        fs::write(home.root.join("offline"), "").unwrap();
        let before = files(&home, &home.project);
        let told = home.fails(&["merge", "1"]);
        has(&told, "Nothing was merged");
        has(&told, "smudge filter big failed");
        assert_eq!(files(&home, &home.project), before);
        fs::remove_file(home.root.join("offline")).unwrap();
        home.ok(&["merge", "1"]);
        assert_eq!((home.read("m.dat").unwrap(), home.git(&["status", "--porcelain"])), ("new\n".into(), "".into()));
    }

    fn the_checkout_ends_as_git_merge_would_leave_it() {
        for (set_up, work) in [
            ("true", "rm -r b.txt deep; mkdir b.txt; echo x > b.txt/x; ln -s a.txt deep; chmod +x a.txt; echo x > \"$(printf 'not\\377utf8')\""),
            ("git config core.autocrlf true", "echo x >> a.txt; rm -r deep"),
            ("true", "echo '*.txt text eol=crlf' > .gitattributes; echo x >> a.txt"),
            ("git sparse-checkout set deep", "git sparse-checkout disable; mkdir out; echo x | tee out/new far/x > deep/er/x"),
            ("git sparse-checkout set deep; mkdir far; echo old > far/x", "git sparse-checkout disable; echo x > far/x"),
            ("git sparse-checkout set deep; echo /far/ >> .git/info/sparse-checkout", "echo x >> a.txt"),
            ("echo '* eol=crlf' > deep/.gitattributes", "echo '*.x text' > .gitattributes; echo x >> deep/er/x"),
            ("git rm -rq .; git commit -qm none; rm .git/index", "echo x > x"),
            ("git update-index --split-index; touch a.txt", "echo x >> a.txt"),
            ("true", "mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib; git commit -qm lib"),
        ] {
            let home = home();
            sh(&home.project, &format!("mkdir -p deep/er far; echo old | tee far/x > deep/er/x; git add -A; git commit -qm x; {set_up}"));
            Agent::in_worktree(&home).does(&home, work);
            let (twin, old) = (home.root.join("twin"), home.git(&["rev-parse", "HEAD"]));
            sh(&home.root, "cp -a project twin; git -C twin update-index -q --refresh");
            home.ok(&["merge", "1"]);
            home.git_in(&twin, &["pull", "-q", "--ff-only", "../project", "main"]);
            let state = |root: &std::path::Path| {
                let below = |(path, mode, bytes): (std::path::PathBuf, _, _)| (path.strip_prefix(root).unwrap().to_owned(), mode, bytes);
                let git = [&["ls-files", "-t", "--stage"][..], &["diff-files", "--name-only"], &["status", "--porcelain"]];
                (files(&home, root).into_iter().map(below).collect::<Vec<_>>(), git.map(|args| home.git_in(root, args)))
            };
            assert_eq!(state(&home.project), state(&twin), "{set_up}; {work}");
            assert_eq!(home.git(&["rev-parse", "ORIG_HEAD"]), old);
        }
    }

    fn what_git_status_hides_is_in_the_way_too() {
        for (script, cause) in [
            ("git update-index --assume-unchanged a.txt; echo mine > a.txt", "a.txt"),
            ("git update-index --skip-worktree a.txt; echo mine > a.txt", "a.txt"),
            ("git sparse-checkout set --no-cone /b.txt; git config sparse.expectFilesOutsideOfPatterns true; echo mine > a.txt", "in the way: a.txt"),
            ("git update-ref CHERRY_PICK_HEAD HEAD", "is under way"),
            ("echo file > .git/info/exclude; mkdir file; echo mine > file/inner", "in the way: file/inner"),
            ("echo folder > .git/info/exclude; echo mine > folder", "in the way: folder"),
            ("git rev-parse HEAD > .git/MERGE_HEAD", "is under way"),
            ("touch .git/index.lock", "If none runs, delete that file"),
        ] {
            let home = home();
            Agent::in_worktree(&home).does(&home, "mkdir folder; echo x | tee a.txt file > folder/x; git add -A; git commit -qm x");
            sh(&home.project, script);
            let before = home.contents(&home.project);
            has(&home.fails(&["merge", "1"]), cause);
            assert!(home.contents(&home.project) == before, "{script}");
        }
    }

    fn commits_are_signed_with_the_users_program_and_never_the_repositorys() {
        let home = home();
        signs_with_ssh(&home);
        sh(&home.root, r#"for who in user agent; do printf '#!/bin/sh\ntouch %s\nexec ssh-keygen "$@"' $PWD/$who-ran > $who; chmod +x $who; done"#);
        home.git(&["config", "gpg.ssh.program", home.root.join("agent").to_str().unwrap()]);
        let mut agent = Agent::in_worktree(&home);
        agent.does(&home, "echo x > x");
        sh(&home.project, "git commit -q --allow-empty -m moved");
        lacks(&home.ok(&["merge", "1"]), "Not signed");
        for commit in ["main", "main^2"] {
            has(&home.git(&["cat-file", "commit", commit]), "\ngpgsig ");
        }

        home.git(&["config", "--global", "gpg.ssh.program", home.root.join("user").to_str().unwrap()]);
        agent.next_does(&home, "echo y > x; git commit -qam own");
        has(&home.ok(&["merge", "1"]), "Not signed: 1 commit made in the worktree");
        assert_eq!(["user-ran", "agent-ran"].map(|mark| home.root.join(mark).exists()), [true, false]);
    }

    fn a_filter_runs_in_the_checkout_whatever_the_merge_changes() {
        for (set_up, work) in [("git sparse-checkout set deep", "true"), ("true", "echo '*.x text' >> .gitattributes")] {
            let home = home();
            sh(&home.project, "echo '*.dat filter=loud' > .gitattributes; git add -A; git commit -qm x");
            Agent::in_worktree(&home).does(&home, &format!("echo new > m.dat; {work}"));
            sh(&home.project, &format!(r#"{set_up}
                echo 'test "$(git rev-parse --show-toplevel)" = "$(pwd -P)" && tr a-z A-Z' > smudge
                git config filter.loud.smudge 'sh ./smudge'; git config filter.loud.clean 'tr A-Z a-z'"#));
            home.ok(&["merge", "1"]);
            assert_eq!((home.read("m.dat").unwrap(), home.git(&["status", "--porcelain"])), ("NEW\n".into(), "?? smudge".into()));
        }
    }

    fn a_merge_that_is_taken_back_leaves_a_split_index_whole() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "echo x | tee a.txt > new");
        sh(&home.project, "
            git config splitIndex.sharedIndexExpire now; git config splitIndex.maxPercentChange 0
            git update-index --split-index; touch -t 200101010000 .git/sharedindex.* a.txt .git/refs/heads/main.lock");
        has(&home.fails(&["merge", "1"]), "Nothing was merged");
        assert_eq!(home.git(&["status", "--porcelain"]), "");
    }

    fn a_new_file_gets_the_group_that_its_folder_hands_down() {
        let home = home();
        sh(&home.project, "mkdir team; echo old > team/old; git add -A; git commit -qm x");
        Agent::in_worktree(&home).does(&home, "echo x | tee team/old > team/new");
        // Only root, or a user in two groups, can give the folder another than their own.
        sh(&home.project, "for group in $(id -G) 1; do chgrp $group team 2>/dev/null || true; done; chmod g+s team");
        home.ok(&["merge", "1"]);
        let group = |path| home.project.join(path).metadata().unwrap().gid();
        assert_eq!(["team/old", "team/new"].map(group), [group("team"); 2]);
        assert_eq!(home.git(&["status", "--porcelain"]), "");
    }

    fn a_branch_that_wants_signatures_takes_only_trusted_ones() {
        for setting in [["merge.verifySignatures", "true"], ["branch.main.mergeOptions", "--verify-signatures"]] {
            let home = home();
            home.git(&["config", setting[0], setting[1]]);
            Agent::in_worktree(&home).does(&home, "echo x > x");
            has(&home.fails(&["merge", "1"]), "has none that it trusts");
            signs_with_ssh(&home);
            let signers = home.root.join("signers");
            fs::write(&signers, "").unwrap();
            home.git(&["config", "--global", "gpg.ssh.allowedSignersFile", signers.to_str().unwrap()]);
            has(&home.fails(&["merge", "1"]), "has none that it trusts");
            assert_eq!(home.read("x"), None);
            sh(&home.root, "echo me $(cat key.pub) > signers");
            home.ok(&["merge", "1"]);
            assert_eq!(home.read("x").unwrap(), "x\n");
        }
    }

    fn a_merge_that_cannot_be_signed_is_not_made() {
        let home = home();
        signs_with_ssh(&home);
        fs::remove_file(home.root.join("key")).unwrap();
        Agent::in_worktree(&home).does(&home, "echo x > x");
        has(&home.fails(&["merge", "1"]), "Nothing was merged. `commit.gpgsign` is set");
        assert_eq!(home.read("x"), None);
    }
}
