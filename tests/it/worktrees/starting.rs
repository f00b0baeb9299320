use std::fs;

use serde_json::json;

use super::{home, said, sh};
use crate::support::scene::{self, Agent, has, lacks, shows, written};

with_git! {
    fn a_session_gets_its_own_branch_and_folder_in_the_data_folder() {
        let home = home();
        home.write("sub/c.txt", "sea\n");
        home.commit(&home.project, "second");
        let options = ["-a", "acp", "--worktree", "-C", "sub", "--name=-my fix/..x"];
        let agent = Agent::acp_with(&home, &options);
        let folder = home.folder("1");
        assert!(folder.starts_with(home.root.join("deck")) && folder.ends_with("sub"), "{folder:?}");
        assert_eq!(home.git_in(&folder, &["branch", "--show-current"]), "watchdeck/my-fix-x-1");

        agent.does(&home, "echo more >> c.txt; echo new > './-odd name'");
        home.commit(&folder, "by the agent");
        sh(&folder, "rm ../b.txt");
        let diff = home.json(&["diff", "1"]);
        let paths = scene::column(&diff["files"], "/path");
        assert_eq!(paths, json!(["b.txt", "sub/-odd name", "sub/c.txt"]));
        assert_eq!(home.json(&["show", "1"])["changes"], json!({"files": 3, "added": 2, "removed": 1}));
        assert_eq!(home.git(&["status", "--porcelain"]), "");
    }

    fn a_folder_that_can_have_no_worktree_says_why() {
        let home = scene::home();
        has(&home.fails(&["new", "-a", "acp", "--worktree"]), "is not in a git repository");
        home.git(&["init", "-q"]);
        has(&home.fails(&["new", "-a", "acp", "--worktree"]), "has no commit yet");
    }

    fn a_detached_head_gives_a_worktree_with_nothing_to_merge_into() {
        let home = home();
        home.git(&["checkout", "-q", "--detach"]);
        Agent::in_worktree(&home).does(&home, "echo x > x");
        has(&home.ok(&["export", "1"]), "HEAD was detached");
        has(&home.fails(&["merge", "1"]), "git merge watchdeck/acp-1");
    }

    fn files_are_copied_and_the_setup_runs_before_the_agent_starts() {
        let home = home();
        home.write(".env", "KEY=secret\n");
        let gate = home.root.join("gate");
        let setup = format!("echo installing; until [ -e {gate:?} ]; do sleep 0.02; done; cp .env built");
        home.config(&format!("[projects.{:?}]\ncopy = ['.env', 'absent']\nsetup = '{setup}'", home.project));
        home.ok(&["new", "-a", "acp", "--worktree", "-p", "go"]);
        let deck = scene::attach(&home);
        deck.see("│ installing");
        assert_eq!(home.json(&["show", "1"])["state"], "starting");
        fs::write(gate, "").unwrap();

        Agent::next(&home).does(&home, "test -s built; echo x > x");
        assert_eq!(scene::column(&home.json(&["diff", "1"])["files"], "/path"), json!(["x"]));
        home.ok(&["merge", "1"]);
        assert_eq!(home.git(&["ls-files"]), "a.txt\nb.txt\nx");
    }

    fn a_failed_setup_starts_no_agent_and_runs_again_on_resume() {
        let home = home();
        let gate = home.root.join("gate");
        home.config(&format!("[projects.{:?}]\nsetup = 'cat {gate:?}'", home.project));
        home.run(&["new", "-a", "acp", "--worktree"]);
        shows(&home, "1", "/state", "failed");
        has(&home.ok(&["export", "1"]), "set-up command exited with code 1");
        fs::write(gate, "").unwrap();
        let resuming = scene::spawn(&home, &["resume", "1"]);
        let puppet = home.puppet();
        puppet.open_acp();
        assert_eq!(scene::finish(resuming).0, 0);
        assert_eq!(home.wait("1"), "idle");
    }

    fn a_second_session_in_a_folder_is_advised_to_use_a_worktree() {
        let home = home();
        lacks(&said(&home, &["new", "-a", "acp"]), "worktree");
        home.ok(&["new", "-a", "acp"]);
        lacks(&home.ok(&["export", "1"]), "worktree");
        has(&home.ok(&["export", "2"]), "worktree");
    }

    fn a_slow_git_holds_up_its_own_session_only() {
        let home = home();
        let tools = home.root.join("bin");
        fs::create_dir(&tools).unwrap();
        let (mark, gate) = (home.project.join("entered"), home.root.join("gate"));
        let script = format!(
            "#!/bin/sh\necho in > {mark:?}\nuntil [ -e {gate:?} ]; do sleep 0.02; done\nPATH=${{PATH#*:}} exec git \"$@\""
        );
        fs::write(tools.join("git"), script).unwrap();
        sh(&tools, "chmod +x git");
        let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        let mut slow = home.command(&["new", "-a", "acp", "--worktree"]).env("PATH", path).stdout(std::process::Stdio::null()).spawn().unwrap();
        written(&home, "entered");

        let deck = scene::attach(&home);
        let other = Agent::acp(&home);
        other.say("still talking");
        deck.see("still talking");
        other.does(&home, "true");
        assert_eq!(home.json(&["show", "1"])["state"], "starting");
        fs::write(gate, "").unwrap();
        let puppet = home.puppet();
        puppet.open_acp();
        assert!(slow.wait().unwrap().success());
        assert_eq!(home.wait("1"), "idle");
    }

    fn hooks_do_not_run() {
        let home = home();
        let hook = format!("printf '#!/bin/sh\\ntouch %s' {:?} > $hook; chmod +x $hook", home.root.join("ran"));
        sh(&home.project, &format!("mkdir -p .git/hooks; cd .git/hooks; for hook in post-checkout post-merge reference-transaction; do {hook}; done"));
        Agent::in_worktree(&home).does(&home, "echo x > x");
        home.ok(&["merge", "1"]);
        assert!(!home.root.join("ran").exists());
        home.git(&["branch", "proof"]);
        assert!(home.root.join("ran").exists());
    }
}
