//! What each agent asks about, what a card shows, and what an answer does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::session::{Rig, assert_has, id, text};
use crate::support::until;

for_agents!(diffs_are_true: codex, claude, gemini, opencode);
fn diffs_are_true(agent: &str) {
    let home = Rig::with(agent);
    home.write("old.txt", "first\nsecond\n");
    home.write("long.txt", "one\ntwo\nthree\nfour\nfive\n");
    let session = home.start(agent, &[]);
    for (file, step, lines, after) in [
        ("old.txt", r"write old.txt new\n", "-first\n-second\n+new\n", "new\n"),
        (
            "long.txt",
            "edit long.txt three THREE",
            " two\n-three\n+THREE\n four\n",
            "one\ntwo\nTHREE\nfour\nfive\n",
        ),
    ] {
        // Claude changes only a file that it has read.
        let read = format!("call Read {}\n", json!({"file_path": home.project.join(file)}));
        let read = if agent == "claude" { &read } else { "" };
        let request = &session.accept(&format!("{read}{step}"), &["edit"])[0];
        assert_has(text(&request["diff"]), lines);
        assert_eq!(request["check"], "disk");
        assert_has(text(&session.last_tool()["diff"]), lines);
        assert_eq!(home.read(file).unwrap(), after);
    }
}

for_agents!(a_rule_allows_its_command_and_no_other: codex, claude, gemini, opencode);
fn a_rule_allows_its_command_and_no_other(agent: &str) {
    let home = Rig::with(agent);
    // Codex runs a login shell, which makes its own PATH.
    let bin = home.root.join(agent).join("bin");
    fs::create_dir_all(&bin).unwrap();
    fs::write(bin.join("cargo"), "#!/bin/sh\necho \"$@\" >>cargo.log\n").unwrap();
    fs::set_permissions(bin.join("cargo"), fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(bin.with_file_name(".bash_profile"), "PATH=$HOME/bin:$PATH\n").unwrap();
    let path = json!(format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    home.config(&format!("env.PATH = {path}\n[[rules]]\naction = 'allow'\ncommand = 'cargo test'"));
    home.write("x", "kept");
    home.write("src/lib.rs", "kept");

    let session = home.start(agent, &[]);
    session.unasked("run cargo test --all 2>&1");
    assert_eq!(home.json(&["decisions"])[0]["by"], "rule");
    for command in
        ["cargo test && rm -rf x", "cargo test $(rm x)", "cargo test > src/lib.rs", "cargo testx"]
    {
        let asked = session.decline(&format!("run {command}"), &["command"]);
        assert_eq!(asked[0]["command"], command);
    }
    assert_eq!(home.read("cargo.log").as_deref(), Some("test --all\n"), "{}", session.story());
    assert_eq!([home.read("x").unwrap(), home.read("src/lib.rs").unwrap()], ["kept"; 2]);
}

for_agents!(notes_and_steering_reach_the_model: codex, claude, gemini, opencode);
fn notes_and_steering_reach_the_model(agent: &str) {
    let home = Rig::with(agent);
    let session = home.start(agent, &[]);
    let request = session.ask("write no.txt no");
    home.ok(&["decline", id(&request), "--note", "use the other file"]);
    session.finish("decline");
    assert!(!home.has("no.txt"));
    assert_has(home.last_model_request(), "use the other file");

    session.ok("send", &["flood 9\nsleep 600"]);
    until("it streams", || session.texts("message").concat().contains("5 6"));
    session.ok("send", &["--steer", "say steered"]);
    session.finish("decline");
    assert_eq!(session.texts("message").pop().unwrap(), "steered");
    assert_eq!(session.texts("prompt").iter().filter(|text| *text == "say steered").count(), 1);
}

real! {
    fn claudes_questions_are_a_form() {
        let home = Rig::with("claude");
        let session = home.start("claude", &[]);
        let question = |header: &str, many: bool, labels: [&str; 2]| {
            let options = labels.map(|label| json!({"label": label, "description": "An option"}));
            let question = format!("Which {header}?");
            json!({"question": question, "header": header, "multiSelect": many, "options": options})
        };
        let questions =
            [question("store", false, ["Disk", "Cloud"]), question("extras", true, ["A", "B"])];
        let request = session.ask(&format!("call AskUserQuestion {}", json!({"questions": questions})));
        assert_eq!(request["kind"], "question");
        assert_eq!(request["fields"][0]["choices"], json!(["Disk", "Cloud"]));
        assert_has(home.fails(&["approve", id(&request)]), "--answer");
        let answers = ["--answer=question_0=Cloud", "--answer=question_1=A", "--answer=question_1=B"];
        home.ok(&[&["approve", id(&request)], &answers[..]].concat());
        session.finish("decline");
        let told = home.last_model_request()["messages"].to_string().replace('\\', "");
        assert_has(&told, r#""Which store?"="Cloud""#);
        assert_has(&told, r#""Which extras?"="A, B""#);
    }
}
