use super::{home, said, sh};
use crate::support::scene::{Agent, has};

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

    fn work_inside_a_submodule_is_neither_merged_nor_lost() {
        let home = home();
        let library = home.root.join("library");
        home.git(&["clone", "-q", ".", library.to_str().unwrap()]);
        home.git(&["submodule", "-q", "add", library.to_str().unwrap(), "lib"]);
        home.commit(&home.project, "add a submodule");
        let agent = Agent::in_worktree(&home);
        has(&home.ok(&["export", "1"]), "Submodules start empty");
        home.git_in(&home.folder("1"), &["submodule", "-q", "update", "--init"]);
        agent.does(&home, "echo x > lib/a.txt");
        has(&home.fails(&["merge", "1"]), "a submodule or nested repository has changes");
        has(&said(&home, &["stop", "1"]), "uncommitted work in lib");
    }
}
