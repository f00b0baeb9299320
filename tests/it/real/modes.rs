//! Each mode does what the pane says of it, and none writes the user's own settings.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::session::{Rig, Session, assert_has, text};

/// Changes the mode, sees the pane's word for it, and has an edit and a command tried.
/// What is not among `asks` must have happened unasked.
#[track_caller]
fn check(session: &Session, mode: &str, label: &str, asks: &[&str]) {
    let home = session.home;
    home.wait(&session.id);
    if session.show()["mode"] != mode {
        session.set_mode(mode);
    }
    let badge = match session.show()["unasked"].as_u64().unwrap() {
        0 => label.to_owned(),
        count => format!("{count} ran unasked · {}", label.rsplit(": ").next().unwrap()),
    };
    home.deck((120, 30), &[]).see(&format!(" {badge} ┛"));
    let turn = session.show()["turns"].clone();
    for (kind, step) in [("edit", "write FILE text"), ("command", "run touch FILE")] {
        let (file, is_asked) = (format!("{kind}-{turn}.txt"), asks.contains(&kind));
        session.decline(&step.replace("FILE", &file), &[kind][..is_asked.into()]);
        assert_eq!(home.has(&file), !is_asked, "{kind} in {mode}: {}", session.story());
    }
}

fn check_our_modes(session: &Session) {
    check(session, "edits", "accepts edits", &["command"]);
    check(session, "ask", "ask", &["edit", "command"]);
}

fn settings_of(home: &Rig, file: &str) -> Value {
    serde_json::from_slice(&fs::read(home.root.join(file)).unwrap()).unwrap()
}

/// Nothing is in the project but the files that the steps made.
#[track_caller]
fn assert_no_project_settings(home: &Rig) {
    for entry in fs::read_dir(&home.project).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(name.ends_with(".txt") || name == ".git", "{name} was written");
    }
}

/// A step whose output comes with no question.
#[track_caller]
fn reads_unasked(session: &Session, step: &str) {
    session.home.write("read.txt", "the file's words\n");
    session.unasked(step);
    assert_eq!(session.last_tool()["status"], "done", "{}", session.story());
    assert_has(session.home.last_model_request(), "the file's words");
}

real! {
    fn codex() {
        let home = Rig::with("codex");
        let mut git = Command::new("git");
        assert!(git.args(["init", "-q"]).current_dir(&home.project).status().unwrap().success());
        let session = home.start("codex", &["--mode", "workspace-write"]);
        // The rig's `run` always asks to leave the sandbox.
        check(&session, "workspace-write", "won't ask: workspace-write", &["command"]);
        session.unasked(r#"call exec_command {"cmd": "touch inside.txt"}"#);
        assert!(home.has("inside.txt"));
        check(&session, "danger-full-access", "won't ask: danger-full-access", &[]);
        check(&session, "untrusted", "untrusted", &["edit", "command"]);
        session.decline(r#"call exec_command {"cmd": "ls"}"#, &["command"]);
        check(&session, "plan", "plan", &["edit", "command"]);
        check_our_modes(&session);
        reads_unasked(&session, r#"call exec_command {"cmd": "cat read.txt"}"#);
        session.unasked(r#"call exec_command {"cmd": "touch blocked.txt"}"#);
        assert!(!home.has("blocked.txt"));

        session.ok("stop", &[]);
        let config = fs::read_to_string(home.root.join("codex/.codex/config.toml")).unwrap();
        assert!(config.ends_with("[features]\nplugins = false\n"), "{config}");
        assert!(!config.contains("trust") && !config.contains("approval"), "{config}");
        assert_no_project_settings(&home);
    }

    fn claude() {
        let home = Rig::with("claude");
        let session = home.start("claude", &["--mode", "acceptEdits"]);
        check(&session, "acceptEdits", "edits unasked: Accept edits", &["command"]);
        let first_process = session.show()["pid"].take();
        check_our_modes(&session);
        assert_ne!(session.show()["pid"], first_process);
        session.decline("run ls", &["command"]);
        let file = json!({"file_path": home.project.join("read.txt")});
        reads_unasked(&session, &format!("call Read {file}"));
        check(&session, "plan", "Plan", &["edit", "command"]);
        check(&session, "auto", "won't ask: Auto", &[]);

        session.ok("stop", &[]);
        assert!(!home.root.join("claude/.claude/settings.json").exists());
        assert_no_project_settings(&home);
    }

    fn gemini() {
        let home = Rig::with("gemini");
        let session = home.start("gemini", &["--mode", "autoEdit"]);
        check(&session, "autoEdit", "edits unasked: Auto Edit", &["command"]);
        check(&session, "yolo", "won't ask: YOLO", &[]);
        check_our_modes(&session);
        reads_unasked(&session, "run cat read.txt");
        session.set_mode("plan");
        session.unasked("write planned.txt no\nrun touch planned.txt");
        assert!(!home.has("planned.txt"));
        assert!(!session.texts("message").concat().contains("MODE_UPDATE"));

        session.ok("stop", &[]);
        let settings = settings_of(&home, "gemini/.gemini/settings.json");
        let keys = Vec::from_iter(settings.as_object().unwrap().keys());
        assert_eq!(keys, ["general", "privacy", "security"]);
        assert!(!home.root.join("gemini/.gemini/policies").exists());
        assert_no_project_settings(&home);
    }

    fn opencode() {
        let home = Rig::with("opencode");
        let session = home.start("opencode", &["--mode", "plan"]);
        session.unasked("write planned.txt no");
        assert!(!home.has("planned.txt"));
        session.decline("run touch planned.txt", &["command"]);
        check_our_modes(&session);
        session.decline("run ls", &["command"]);
        reads_unasked(&session, r#"call read {"filePath": "read.txt"}"#);

        session.ok("stop", &[]);
        assert!(settings_of(&home, "opencode/.config/opencode/opencode.json")["permission"].is_null());
        assert_no_project_settings(&home);
    }
}

for_agents!(model_and_effort_reach_the_model: codex, claude);
fn model_and_effort_reach_the_model(agent: &str) {
    let (option, model, effort) = match agent {
        "codex" => ("gpt-5.5", "gpt-5.5", "/reasoning/effort"),
        _ => ("sonnet", "claude-sonnet-5-5", "/output_config/effort"),
    };
    let home = Rig::with(agent);
    let session = home.start(agent, &["--model", option, "--effort", "low"]);
    let expect = |level: &str| {
        session.unasked("say hello");
        let request = home.last_model_request();
        assert_eq!([text(&request["model"]), text(&session.show()["model"])], [model; 2]);
        assert_eq!(request.pointer(effort), Some(&json!(level)));
    };
    expect("low");
    session.set("effort", "high");
    expect("high");
    session.ok("stop", &[]);
    session.ok("resume", &[]);
    expect("high");
}
