//! A `disk` diff is what the agent writes.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::session::{Rig, id, text};

fn the_diff_gives_the_bytes_that_are_written(agent: &str) {
    let home = Rig::with(agent);
    let session = home.start(agent, &[]);
    for (name, before, step) in [
        ("indented", "    one\r\n    two\r\n", r"edit PATH '    two' '    TWO\n    2'"),
        ("crlf", "one\r\ntwo\r\n", r"write PATH one\nTWO\n"),
        ("marked", "\u{feff}one\ntwo\n", r"write PATH one\nTWO\n"),
    ] {
        let path = home.project.join(name);
        home.write(name, before);
        let read = format!("call Read {}\n", json!({"file_path": path}));
        let read = if agent == "claude" { &read } else { "" };
        let card = session.ask(&format!("{read}{}", step.replace("PATH", path.to_str().unwrap())));
        assert_eq!(card["check"], "disk", "{card}");
        home.ok(&["approve", id(&card)]);
        session.finish("decline");
        let written = home.read(name);

        home.write(name, before);
        let patch = home.root.join("card.patch");
        fs::write(&patch, text(&card["diff"])).unwrap();
        let mut git = Command::new("git");
        git.arg("apply").arg(patch).current_dir(&home.project).env_clear().envs(home.env());
        assert!(git.status().unwrap().success(), "{card}");
        assert_eq!(home.read(name), written, "{card}");
    }
}

for_agents!(the_diff_gives_the_bytes_that_are_written: codex, claude, gemini, opencode);
