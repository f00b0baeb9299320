//! Reverting hunks and files, and changes that are not the session's.

use serde_json::json;

use super::{home, said};
use crate::support::Home;
use crate::support::scene::{self, Agent, as_update, column, has, lacks, numbered};

/// An agent that has changed three hunks of `n.txt`, and `b.txt`.
fn after_three_hunks(options: &[&str]) -> (Home, Agent) {
    let home = home();
    home.write("n.txt", &numbered(&[]));
    home.commit(&home.project, "numbers");
    let agent = Agent::acp_with(&home, &[&["-a", "acp"], options].concat());
    agent.does(&home, &format!("printf '{}' > n.txt; echo x > b.txt", numbered(&[2, 15, 28])));
    (home, agent)
}

with_git! {
    fn a_hunk_is_reverted_told_and_put_back() {
        for options in [&[][..], &["--worktree"]] {
            let (home, mut agent) = after_three_hunks(options);
            let read = || std::fs::read_to_string(home.folder("1").join("n.txt")).unwrap();
            has(&home.fails(&["undo", "1", "--path", "n.txt", "--hunks", "2"]), "add --yes");
            assert_eq!(read(), numbered(&[2, 15, 28]));
            home.ok(&["undo", "1", "--path", "n.txt", "--hunks", "2", "--yes"]);
            assert_eq!(read(), numbered(&[2, 28]));
            lacks(&home.ok(&["diff", "1"]), "LINE 15");
            scene::shows(&home, "1", "/changes/added", 3);
            has(&agent.next_does(&home, "true"), "I reverted 1 hunk of n.txt, at line 15.");

            has(&home.fails(&["undo", "1", "--yes"]), "Put that back first");
            home.ok(&["hub", "stop"]);
            home.ok(&["undo", "1", "--redo", "--yes"]);
            assert_eq!(read(), numbered(&[2, 15, 28]));
            home.ok(&["undo", "1", "--yes"]);
            assert_eq!(read(), numbered(&[]));
        }
    }

    fn a_revert_that_was_put_back_at_once_is_no_news() {
        let (home, mut agent) = after_three_hunks(&[]);
        home.ok(&["undo", "1", "--path", "b.txt", "--yes"]);
        assert_eq!(home.git(&["status", "--porcelain"]), " M n.txt");
        home.ok(&["undo", "1", "--redo", "--yes"]);
        assert_eq!(agent.next_does(&home, "true"), "more");
    }

    fn what_the_user_has_written_since_survives_a_revert_or_stops_it() {
        let (home, _agent) = after_three_hunks(&[]);
        home.write("n.txt", &format!("mine\n{}", numbered(&[2, 15, 28]).replace("LINE 28", "also mine")));
        home.ok(&["undo", "1", "--path", "n.txt", "--hunks", "2", "--yes"]);
        let expected = format!("mine\n{}", numbered(&[2, 28]).replace("LINE 28", "also mine"));
        assert_eq!(home.read("n.txt").unwrap(), expected);
        has(&home.fails(&["undo", "1", "--turn", "1", "--path", "n.txt", "--hunks", "3", "--yes"]), "changed since");
        assert_eq!(home.read("n.txt").unwrap(), expected);
    }

    fn a_path_is_taken_as_people_type_it() {
        let home = home();
        Agent::acp(&home).does(&home, "mkdir -p src/deep; echo 1 > src/one; echo 2 > src/deep/two; echo x > a.txt");
        let reverted = |folder: &str, path: &str| {
            let mut command = home.command(&["undo", "1", "--json", "--path", path]);
            let output = command.current_dir(home.project.join(folder)).output().unwrap();
            column(&serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["files"], "/path")
        };
        let absolute = home.project.join("src/one");
        for (folder, path) in [("", "src/one"), ("", "./src/one"), ("src", "one"), ("src/deep", "../one"), ("src", "src/one"), ("", absolute.to_str().unwrap())] {
            assert_eq!(reverted(folder, path), json!(["src/one"]), "{path} in {folder}");
        }
        assert_eq!(reverted("src/deep", "."), json!(["src/deep/two"]));
        assert_eq!(reverted("", "src/"), json!(["src/deep/two", "src/one"]));
        has(&home.fails(&["undo", "1", "--path", "b.txt"]), "b.txt is not among the session's changes");
        has(&home.fails(&["undo", "1", "--path", "src", "--hunks", "1"]), "counted in one file");
        has(&home.fails(&["undo", "1", "--path", "a.txt", "--hunks", "2"]), "a.txt has 1 hunk");
    }

    fn a_hunk_of_a_file_that_is_no_utf8_is_not_rewritten() {
        let home = home();
        let write = |changed| format!("printf 'caf\\351\\n{}' > n.txt", numbered(changed));
        super::sh(&home.project, &write(&[]));
        let before = std::fs::read(home.project.join("n.txt")).unwrap();
        Agent::acp(&home).does(&home, &write(&[2, 28]));
        has(&home.fails(&["undo", "1", "--path", "n.txt", "--hunks", "1", "--yes"]), "not UTF-8");
        home.ok(&["undo", "1", "--path", "n.txt", "--yes"]);
        assert_eq!(std::fs::read(home.project.join("n.txt")).unwrap(), before);
    }

    fn a_change_by_no_tool_call_is_shown_apart_and_neither_counted_nor_shipped_nor_rewound() {
        let home = home();
        super::give_identity(&home);
        let agent = Agent::acp(&home);
        let edit = scene::edit(&home, "b.txt", Some("bee\n"), "agent\n");
        home.write("b.txt", "agent\n");
        home.write("a.txt", "by the user\n");
        agent.update(as_update("tool_call", edit, json!({"status": "completed"})));
        agent.done();
        assert_eq!(home.wait("1"), "idle");
        let files = home.json(&["diff", "1"])["files"].clone();
        assert_eq!((column(&files, "/path"), column(&files, "/accounted")), (json!(["b.txt", "a.txt"]), json!([true, false])));
        has(&said(&home, &["diff", "1", "--stat"]), "by no tool call");
        assert_eq!(home.json(&["show", "1"])["changes"]["files"], 1);

        assert_eq!(home.json(&["commit", "1", "--yes"])["files"], json!(["b.txt"]));
        has(&said(&home, &["rewind", "1", "--yes"]), "Left as they are");
        assert_eq!([home.read("a.txt").unwrap(), home.read("b.txt").unwrap()], ["by the user\n", "bee\n"]);
    }

    fn another_sessions_edit_is_not_credited_to_a_command_that_ran_meanwhile() {
        let home = home();
        let (runner, editor) = (Agent::acp(&home), Agent::acp(&home));
        home.write("b.txt", "edited\n");
        let edit = scene::edit(&home, "b.txt", Some("bee\n"), "edited\n");
        editor.update(as_update("tool_call", edit, json!({"status": "completed"})));
        editor.done();
        assert_eq!(home.wait("2"), "idle");
        runner.does(&home, "echo ran > a.txt");
        let accounted = column(&home.json(&["diff", "1"])["files"], "/accounted");
        assert_eq!(accounted, json!([true, false]));
    }
}
