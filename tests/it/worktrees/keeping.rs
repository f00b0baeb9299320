use std::fs;

use rustix::process::Signal;

use super::{home, said, sh};
use crate::support::scene::{self, Agent, has, shows};
use crate::support::signal;

with_git! {
    fn uncommitted_work_outlives_a_killed_hub() {
        let home = home();
        let _agent = Agent::in_worktree(&home);
        let folder = home.folder("1");
        sh(&folder, "echo precious >> a.txt");
        signal(scene::hub_pid(&home), Signal::KILL);
        shows(&home, "1", "/state", "stopped");
        has(&home.ok(&["diff", "1"]), "+precious");
        has(&home.ok(&["diff", "1", "--turn", "1"]), "+precious");
        has(&said(&home, &["rm", "1"]), "uncommitted work in a.txt");
        has(&fs::read_to_string(folder.join("a.txt")).unwrap(), "precious");
    }

    fn closing_keeps_each_kind_of_work_and_says_where() {
        let commit = "git -c user.name=A -c user.email=a@localhost commit -qam work";
        for (script, kept) in [
            ("echo x > new.txt".to_owned(), "uncommitted work in new.txt"),
            ("git update-index --assume-unchanged a.txt; echo x > a.txt".into(), "uncommitted work in a.txt"),
            ("git update-index --skip-worktree a.txt; echo x > a.txt".into(), "uncommitted work in a.txt"),
            ("echo x > a.txt; git add a.txt".into(), "uncommitted work in a.txt"),
            (format!("echo x > a.txt; {commit}"), "1 unmerged commit"),
            (format!("git checkout -q --detach; echo x > a.txt; {commit}"), "1 unmerged commit"),
        ] {
            let home = home();
            Agent::in_worktree(&home).does(&home, &script);
            let folder = home.folder("1");
            let before = home.contents(&folder);
            for verb in ["stop", "rm"] {
                let told = said(&home, &[verb, "1"]);
                has(&told, kept);
                has(&told, "worktrees/project-acp-1");
            }
            assert_eq!(home.contents(&folder), before);
            has(&home.git(&["branch"]), "watchdeck/acp-1");
        }
    }

    fn a_worktree_with_no_work_goes_and_comes_back_on_resume() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "true");
        let folder = home.folder("1");
        home.ok(&["stop", "1"]);
        assert!(!folder.exists());
        assert_eq!(home.git(&["branch"]), "* main");

        let resuming = scene::spawn(&home, &["resume", "1"]);
        assert_eq!(home.puppet().open_acp()["params"]["cwd"], folder.to_str().unwrap());
        assert_eq!(scene::finish(resuming).0, 0);
        assert_eq!(home.git_in(&folder, &["branch", "--show-current"]), "watchdeck/acp-1");
    }

    fn an_edited_copy_of_an_ignored_file_is_work() {
        let home = home();
        home.write(".gitignore", ".env\n");
        home.commit(&home.project, "ignore");
        home.write(".env", "A=1\n");
        home.config(&format!("[projects.{:?}]\ncopy = ['.env']", home.project));
        Agent::in_worktree(&home).does(&home, "echo B=2 >> .env");
        has(&said(&home, &["stop", "1"]), "uncommitted work in .env");
    }

    fn repairs_after_a_failed_set_up_are_work() {
        let home = home();
        home.write(".env", "A=1\n");
        home.config(&format!("[projects.{:?}]\ncopy = ['.env']\nsetup = 'touch made; test -f fix'", home.project));
        home.ok(&["new", "-a", "acp", "--worktree"]);
        assert_eq!(home.wait("1"), "failed");
        sh(&home.folder("1"), "touch fix; echo B=2 >> .env");
        let resuming = scene::spawn(&home, &["resume", "1"]);
        let puppet = home.puppet();
        puppet.open_acp();
        assert_eq!(scene::finish(resuming).0, 0);
        has(&said(&home, &["stop", "1"]), "uncommitted work in .env, fix.");
        assert_eq!(fs::read_to_string(home.folder("1").join(".env")).unwrap(), "A=1\nB=2\n");
    }

    fn a_worktree_stays_while_another_session_works_in_it() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "true");
        let folder = home.folder("1");
        let _guest = Agent::acp_with(&home, &["-a", "acp", "-C", folder.to_str().unwrap()]);
        has(&said(&home, &["stop", "1"]), "session 2 works in it");
        home.ok(&["stop", "2"]);
        home.ok(&["rm", "1"]);
        assert!(!folder.exists());
    }

    fn a_folder_that_git_no_longer_knows_is_not_resumed_in() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "echo x > x");
        home.ok(&["stop", "1"]);
        fs::remove_dir_all(home.project.join(".git/worktrees")).unwrap();
        has(&home.fails(&["resume", "1"]), "git no longer knows");
        has(&said(&home, &["rm", "1"]), "was kept");
        assert!(home.root.join("deck/data/worktrees/project-acp-1/x").exists());
    }

    fn a_killed_run_leaves_a_worktree_that_another_session_works_in() {
        let home = home();
        let mut run = scene::spawn(&home, &["run", "-a", "acp", "--worktree", "go"]);
        let _owner = Agent::next(&home);
        let folder = home.folder("1");
        let _guest = Agent::acp_with(&home, &["-a", "acp", "-C", folder.to_str().unwrap()]);
        run.kill().and_then(|()| run.wait()).unwrap();
        crate::support::until("it is closed", || home.ok(&["show", "1"]).contains("was kept"));
        has(&home.ok(&["show", "1"]), "session 2 works in it");
        assert!(folder.join("a.txt").exists());
    }

    fn stopping_the_hub_leaves_a_runs_worktree_to_a_session_that_can_be_resumed_in_it() {
        let home = home();
        let run = scene::spawn(&home, &["run", "-a", "acp", "--worktree", "go"]);
        let _owner = Agent::next(&home);
        let folder = home.folder("1");
        let _guest = Agent::acp_with(&home, &["-a", "acp", "-C", folder.to_str().unwrap()]);
        home.ok(&["hub", "stop"]);
        scene::finish(run);
        assert!(folder.join("a.txt").exists());
    }
}
