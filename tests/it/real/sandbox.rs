//! The mode `sandbox`, and how little a task asks once the suggested rules are taken.

use std::fs;

use serde_json::json;

use super::session::{Rig, assert_has, id, text};

/// A command that tries to stay in the sandbox. Codex's plain `run` asks to leave it.
fn confined(agent: &str, command: &str) -> String {
    match agent {
        "codex" => format!("call exec_command {}", json!({"cmd": command})),
        _ => format!("run {command}"),
    }
}

fn leaving(agent: &str, command: &str) -> String {
    match agent {
        "codex" => format!("run {command}"),
        _ => {
            format!("call Bash {}", json!({"command": command, "dangerouslyDisableSandbox": true}))
        }
    }
}

for_agents!(writes_inside_unasked_and_not_outside: claude, codex);
fn writes_inside_unasked_and_not_outside(agent: &str) {
    let home = Rig::with(agent);
    let session = home.start(agent, &["--mode", "sandbox"]);
    let outside = home.root.join("outside.txt");
    let write_outside = format!("touch {}", outside.display());
    session.unasked(&confined(agent, "mktemp && touch inside.txt"));
    session.unasked("write edited.txt text");
    assert!(home.has("inside.txt") && home.has("edited.txt"), "{}", session.story());
    session.unasked(&confined(agent, &write_outside));
    session.decline(&leaving(agent, &write_outside), &["command"]);
    assert!(!outside.exists(), "{}", session.story());
    assert_eq!(session.show()["mode"], "sandbox");
    home.deck((120, 30), &[]).see(" ▲ sandbox ┛");

    session.set_mode("ask");
    session.decline("run touch asked.txt", &["command"]);
    session.set_mode("sandbox");
    session.unasked(&confined(agent, "mktemp && touch again.txt"));
    assert!(home.has("again.txt") && !home.has("asked.txt"), "{}", session.story());
    let codex_config = fs::read_to_string(home.root.join("codex/.codex/config.toml"));
    assert!(!codex_config.unwrap_or_default().contains("trusted"));
}

real! {
    fn claude_is_handed_the_deny_and_ask_rules() {
        let home = Rig::with("claude");
        home.write("locked/a.txt", "kept");
        home.ok(&["rules", "add", "deny", "--command", "rm -rf"]);
        home.ok(&["rules", "add", "deny", "--edit", "locked/**"]);
        let session = home.start("claude", &["--mode", "sandbox"]);
        session.unasked("run mkdir -p kept");
        session.unasked("run ls && /bin/rm -fr kept");
        session.unasked("run echo $(rm -rf kept)");
        session.unasked("run echo `rm -rf kept`");
        session.unasked("run trap 'rm -rf kept' EXIT");
        session.unasked("run echo changed > locked/a.txt");
        assert!(home.has("kept"), "{}", session.story());
        assert_eq!(fs::read_to_string(home.project.join("locked/a.txt")).unwrap(), "kept");

        home.ok(&["rules", "add", "ask", "--command", "touch"]);
        session.decline("run touch late.txt", &["command"]);
        session.decline("run echo \"$(touch late.txt)\"", &["command"]);
    }

    fn codex_is_said_to_take_no_rules_and_is_interrupted() {
        let home = Rig::with("codex");
        home.ok(&["rules", "add", "deny", "--command", "touch"]);
        let wider = "--agent-arg=sandbox_workspace_write.writable_roots=['/srv']";
        let session = home.start("codex", &["--mode", "sandbox", "--agent-arg=-c", wider]);
        session.ok("send", &[&format!("{}\nsleep 60", confined("codex", "touch a"))]);
        session.until("outcome", "interrupted");
        assert_has(session.story(), "Codex cannot be handed rules");
        assert_has(session.story(), "the writable_roots /srv");
    }

    fn a_projects_files_cannot_widen_claudes_sandbox() {
        let home = Rig::with("claude");
        let settings = json!({"sandbox": {"filesystem": {"allowWrite": ["~"]}}});
        home.write(".claude/settings.json", &settings.to_string());
        let session = home.start("claude", &[]);
        assert_has(home.fails(&["set", &session.id, "mode", "sandbox"]), "sandbox.filesystem.allowWrite");
        assert_eq!(session.show()["mode"], "ask");

        home.write(".claude/settings.json", "{}");
        let session = home.start("claude", &["--mode", "sandbox"]);
        session.unasked("say ready");
        home.write(".claude/settings.json", &settings.to_string());
        session.ok("send", &["run touch late.txt"]);
        session.until("state", "failed");
        assert_has(&session.show()["error"], "sandbox.filesystem.allowWrite");
        assert!(!home.has("late.txt"));
    }
}

for_agents!(a_task_raises_few_cards: claude, codex);
fn a_task_raises_few_cards(agent: &str) {
    let home = Rig::with(agent);
    let files = ["src/a.txt", "src/b.txt", "src/c.txt", "docs/d.txt", "docs/e.txt", "README.md"];
    home.repository(&files.map(|name| (name, "old\n")));
    home.write("test.sh", "echo passed\n");
    let mut steps = vec!["run ls -la".to_owned(), "run git status && git log --oneline -3".into()];
    steps.extend(
        ["grep -rn old src/*.txt | head", "find . -name '*.txt'"].map(|it| format!("run {it}")),
    );
    for name in files {
        steps.push(format!("run sed -n '1,20p' {name}"));
        let path = home.project.join(name);
        steps.extend(
            (agent == "claude").then(|| format!("call Read {}", json!({"file_path": path}))),
        );
        steps.push(format!("edit {name} old new"));
        steps.push("run sh test.sh 2>&1 | tail -5".into());
    }
    steps.extend(
        ["git diff --stat", "git add -A", "git diff --cached"].map(|it| format!("run {it}")),
    );

    let session = home.start(agent, &[]);
    session.ok("send", &[&steps.join("\n")]);
    let mut cards = Vec::new();
    while let Some(request) = session.next_request() {
        let title = text(&request["title"]);
        let subject = match title.strip_prefix("Edit ") {
            Some(path) => ["--edit", path],
            None => ["--command", text(&request["command"])],
        };
        let checked = home.json(&[&["rules", "check"][..], &subject].concat());
        for rule in checked["suggestions"].as_array().unwrap() {
            let keys =
                rule.as_object().unwrap().iter().map(|(key, value)| format!("{key} = {value}\n"));
            home.config(&format!("[[rules]]\n{}", keys.collect::<String>()));
        }
        // The new rules may have answered it by now.
        home.run(&["approve", id(&request)]);
        cards.push(title.to_owned());
    }
    assert!((1..=9).contains(&cards.len()), "{cards:?}");
    println!("{agent}: {cards:?}");
    for name in files {
        assert_eq!(
            fs::read_to_string(home.project.join(name)).unwrap(),
            "new\n",
            "{}",
            session.story()
        );
    }
}
