use serde_json::json;

use super::{home, said, sh};
use crate::support::scene::{self, Agent, column, has, lacks};

with_git! {
    fn a_printed_diff_keeps_crlf_and_no_other_control() {
        let home = home();
        Agent::acp(&home).does(&home, r"printf 'one\r\n\033[2Jtwo\rthree\n' > new.txt");
        has(&home.ok(&["diff", "1"]), "+one\r\n+twothree");
    }

    fn a_turn_is_undone_byte_for_byte_and_the_repository_is_never_written() {
        let home = home();
        sh(&home.project, r"
            echo '* text=auto eol=lf' > .gitattributes
            printf 'dos\r\nlines\r\n' > crlf.txt; printf '\0\377' > binary; ln -s a.txt link
            mkdir deep empty; echo x > deep/tool; chmod 750 deep/tool; chmod 700 deep; echo s > private; chmod 600 private
            echo staged >> a.txt; git add a.txt deep; echo unstaged >> a.txt");
        let before = home.contents(&home.project);
        Agent::acp(&home).does(&home, r"
            echo changed > a.txt; echo unix > crlf.txt; printf '\1' >> binary; chmod 644 private
            rm -r deep link b.txt; mkdir -p b.txt/in new/folder; echo y > b.txt/in/y; echo z > new/folder/'-z z'
            ln -s /etc link; echo e > empty/e; echo n > $(printf 'not\377utf8')");
        let after = home.contents(&home.project);

        has(&home.fails(&["undo", "1"]), "add --yes");
        assert!(home.contents(&home.project) == after);
        home.ok(&["undo", "1", "--yes"]);
        assert_eq!(home.contents(&home.project), before);
        home.ok(&["undo", "1", "--redo", "--yes"]);
        assert_eq!(home.contents(&home.project), after);
    }

    fn only_that_turn_is_undone_and_the_agent_is_told_once() {
        let home = home();
        let mut agent = Agent::acp(&home);
        agent.does(&home, "echo first > a.txt");
        home.write("mine", "between turns\n");
        agent.next_does(&home, "echo second > b.txt");
        let paths = |args: &[&str]| column(&home.json(args)["files"], "/path");
        assert_eq!(paths(&["diff", "1"]), json!(["a.txt", "b.txt"]));
        assert_eq!(paths(&["diff", "1", "--turn", "2"]), json!(["b.txt"]));

        home.ok(&["undo", "1", "--turn", "1", "--yes"]);
        assert_eq!(home.git(&["status", "--porcelain"]), " M b.txt\n?? mine");
        has(&agent.next_does(&home, "true"), "in turn 1. These are again as they were before it: a.txt");
        assert_eq!(agent.next_does(&home, "true"), "more");
    }

    fn a_file_that_has_changed_since_stops_the_whole_undo() {
        let home = home();
        Agent::acp(&home).does(&home, "echo x > a.txt; echo x > b.txt");
        home.write("b.txt", "mine\n");
        has(&home.fails(&["undo", "1", "--yes"]), "have changed since: b.txt");
        assert_eq!(home.read("a.txt").unwrap(), "x\n");
    }

    fn what_a_diff_cannot_vouch_for_is_said() {
        let home = home();
        sh(&home.project, r"echo .env > .gitignore; echo A > .env; printf 'caf\351' > latin");
        let mut agent = Agent::acp(&home);
        agent.does(&home, r"echo first >> a.txt; mv .env saved; printf 'caf\350' > latin");
        sh(&home.project, "echo mine >> a.txt");
        agent.next_does(&home, "echo second >> a.txt");
        agent.next_does(&home, "head -c 11534336 /dev/zero >large");
        home.config("[checkpoints]\nenabled = false");
        agent.next_does(&home, "echo unseen > b.txt");

        let all = said(&home, &["diff", "1"]);
        for part in ["checkpoint: .env, large.", "between turns show too, in a.txt", "checkpoint: turn 4", "Binary"] {
            has(&all, part);
        }
        has(&home.fails(&["diff", "1", "--turn", "4"]), "has no checkpoint");
        has(&home.fails(&["undo", "1", "--turn", "3", "--yes"]), "does not cover");
        has(&said(&home, &["undo", "1", "--yes"]), "Turn 2 was undone");
    }

    fn company_in_the_folder_is_named() {
        let home = home();
        let (first, second) = (Agent::acp(&home), Agent::acp_with(&home, &["-a", "acp", "--name", "other"]));
        second.does(&home, "echo x > b.txt");
        first.does(&home, "echo x > a.txt");
        let preview = home.fails(&["undo", "1"]);
        has(&preview, "session other");
        has(&preview, "cannot be told apart");
    }

    fn ignored_and_large_files_are_left_alone() {
        let home = home();
        home.config("[checkpoints]\nmax_file_mb = 0.001");
        sh(&home.project, "echo log > .gitignore; seq 1000 > large");
        Agent::acp(&home).does(&home, "echo x > log; echo x >> large; echo x > small");
        has(&said(&home, &["undo", "1", "--yes"]), "for a checkpoint: large");
        assert_eq!([home.read("log"), home.read("small")], [Some("x\n".into()), None]);
        assert!(home.read("large").unwrap().ends_with("1000\nx\n"));
    }

    fn a_repository_with_no_commit_has_checkpoints_until_the_session_is_removed() {
        let home = scene::home();
        home.git(&["init", "-q"]);
        Agent::acp(&home).does(&home, "echo x > x");
        home.ok(&["hub", "stop"]);
        home.ok(&["undo", "1", "--yes"]);
        assert_eq!(home.read("x"), None);
        let checkpoints = home.root.join("deck/data/checkpoints/1");
        assert!(checkpoints.exists());
        home.ok(&["rm", "1"]);
        assert!(!checkpoints.exists());
    }

    fn with_no_checkpoints_it_says_why() {
        let home = scene::home();
        Agent::acp(&home).does(&home, "echo x > x");
        has(&home.fails(&["undo", "1", "--yes"]), "was not in a git repository");
        home.repository(&[]).config("[checkpoints]\nenabled = false");
        Agent::acp(&home).does(&home, "echo y > y");
        for verb in ["diff", "undo"] {
            has(&home.fails(&[verb, "2"]), "switched off");
        }
        lacks(&format!("{:?}", home.contents(&home.root.join("deck/data")).iter().map(|file| &file.0).collect::<Vec<_>>()), "checkpoints/2");
    }

    fn an_undo_follows_the_config_also_after_its_session_has_left_memory() {
        let home = home();
        home.config("[checkpoints]\nmax_file_mb = 20");
        Agent::acp(&home).does(&home, "head -c 11000000 /dev/zero > large");
        home.ok(&["stop", "1"]);
        home.ok(&["hub", "stop"]);
        home.ok(&["undo", "1", "--yes"]);
        assert!(!home.project.join("large").exists());
    }

    fn the_size_of_a_sessions_changes_follows_each_turn_undo_and_redo() {
        let home = home();
        let mut agent = Agent::acp(&home);
        let has_size = |[files, added, removed]: [u32; 3]| {
            let size = serde_json::json!({"files": files, "added": added, "removed": removed});
            scene::shows(&home, "1", "/changes", size);
        };
        agent.does(&home, "echo four >> a.txt; echo x > x");
        has_size([2, 2, 0]);
        agent.next_does(&home, "echo five >> a.txt; rm x b.txt");
        has_size([2, 2, 1]);
        home.ok(&["undo", "1", "--yes"]);
        has_size([2, 2, 0]);
        agent.next_does(&home, "echo y > y");
        has_size([3, 3, 0]);
        home.ok(&["undo", "1", "--redo", "--yes"]);
        has_size([3, 3, 1]);
    }
}
