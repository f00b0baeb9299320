use super::{home, said, sh};
use crate::support::scene::{Agent, has};

const COMMIT: &str = "git -c user.name=A -c user.email=a@localhost commit -qam work";

with_git! {
    fn committed_and_uncommitted_work_joins_a_branch_that_has_moved() {
        let home = home();
        let mut agent = Agent::in_worktree(&home);
        let folder = home.folder("1");
        agent.does(&home, "echo x > 'a name'");
        home.commit(&folder, "by the agent");
        agent.next_does(&home, "rm b.txt; echo y > ./-y; chmod +x ./-y");
        home.write("theirs", "moved on\n");
        home.commit(&home.project, "by the user");
        home.write("a.txt", "a local change elsewhere\n");

        has(&home.ok(&["merge", "1"]), "into main: 3 files");
        assert_eq!(home.git(&["ls-files"]), "-y\na name\na.txt\ntheirs");
        has(&home.git(&["ls-files", "-s", "--", "-y"]), "100755");
        assert_eq!(home.git(&["status", "--porcelain"]), " M a.txt");
        has(&home.ok(&["merge", "1"]), "Nothing to merge");
        assert_eq!(home.ok(&["events"]).matches(r#""type":"merge""#).count(), 1);
        home.ok(&["stop", "1"]);
        assert!(!folder.exists());
    }

    fn a_conflict_or_a_local_change_in_the_way_changes_nothing() {
        for (script, cause) in [
            ("echo mine > a.txt; git -c user.name=A -c user.email=a@localhost commit -qam mine", "conflicts with main in a.txt"),
            ("echo mine > a.txt", "in the way: a.txt"),
            ("echo mine > new", "in the way: new"),
            ("echo mine > new; echo new > .gitignore", "in the way: new"),
        ] {
            let home = home();
            Agent::in_worktree(&home).does(&home, "echo theirs > a.txt; echo theirs > new");
            sh(&home.project, script);
            let state = || {
                let mut files = [home.contents(&home.project), home.contents(&home.folder("1"))].concat();
                files.retain(|(path, ..)| !path.starts_with(home.project.join(".git/objects")));
                files
            };
            let before = state();
            has(&home.fails(&["merge", "1"]), cause);
            assert!(state() == before, "{script}");
        }
    }

    fn it_goes_into_the_branch_that_it_started_from_and_not_the_current_one() {
        let home = home();
        let agent = Agent::in_worktree(&home);
        has(&home.fails(&["merge", "1"]), "is in a turn");
        agent.does(&home, "echo x > x");
        home.git(&["checkout", "-q", "-b", "other"]);
        home.ok(&["merge", "1"]);
        assert_eq!((home.git(&["show", "main:x"]), home.read("x")), ("x".into(), None));
    }

    fn what_is_merged_is_what_git_would_commit() {
        let home = home();
        sh(&home.project, "mkdir real config; echo x > real/x; ln -s real link; echo 1 > config/app; echo A > .env");
        home.commit(&home.project, "more");
        home.write("config/secret", "key\n");
        home.config(&format!("[projects.{:?}]\ncopy = ['config']", home.project));
        Agent::in_worktree(&home).does(&home, "
            git rm -q --cached .env; echo .env > .gitignore; echo KEY > .env
            rm link; cp -r real link; echo 2 > config/app; echo more >> config/secret
            git update-index --assume-unchanged b.txt; echo hidden > b.txt");
        home.ok(&["merge", "1"]);
        assert_eq!(home.git(&["ls-files"]), ".gitignore\na.txt\nb.txt\nconfig/app\nlink/x\nreal/x");
        assert_eq!([home.read("config/app").unwrap(), home.read("b.txt").unwrap()], ["2\n", "hidden\n"]);
    }

    fn what_a_sparse_worktree_leaves_out_is_not_deleted() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "git sparse-checkout set --no-cone /a.txt; echo x > a.txt");
        has(&home.ok(&["merge", "1"]), "1 file. Written: a.txt.");
        assert_eq!(home.read("b.txt").unwrap(), "bee\n");
    }

    fn a_head_that_lacks_some_of_the_branch_is_refused() {
        let home = home();
        Agent::in_worktree(&home).does(&home, &format!("echo x > a.txt; {COMMIT}; git checkout -q HEAD~"));
        has(&home.fails(&["merge", "1"]), "lacks commits of watchdeck/acp-1");
    }

    fn work_inside_a_submodule_is_neither_merged_nor_lost() {
        let fill = "git -c protocol.file.allow=always submodule -q update --init";
        let uncarried = "a submodule or nested repository has changes";
        for (script, refusal, kept) in [
            ("echo x > lib/new".to_owned(), uncarried, "uncommitted work in lib"),
            (format!("{fill}; echo x > lib/a.txt"), uncarried, "uncommitted work in lib"),
            (format!("{fill}; cd lib; echo x > a.txt; {COMMIT}; cd ..; {COMMIT}"), "Push that commit", "1 unmerged commit"),
        ] {
            let home = home();
            let library = home.root.join("library");
            home.git(&["clone", "-q", ".", library.to_str().unwrap()]);
            home.git(&["submodule", "-q", "add", library.to_str().unwrap(), "lib"]);
            home.commit(&home.project, "add a submodule");
            Agent::in_worktree(&home).does(&home, &script);
            has(&home.ok(&["export", "1"]), "Submodules start empty");
            has(&said(&home, &["diff", "1"]), "for a checkpoint: lib");
            has(&home.fails(&["merge", "1"]), refusal);
            has(&said(&home, &["stop", "1"]), kept);
        }
    }
}
