//! A process that does on disk what Claude does: an entry in the registry, and a transcript.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::text;
use crate::support::Home;

pub struct StandIn<'a> {
    home: &'a Home,
    folder: PathBuf,
    /// A shell, which runs the lines that it is sent.
    process: Child,
    pub thread: String,
}

impl Home {
    pub fn stand_in(&self, folder: PathBuf) -> StandIn<'_> {
        let mut shell = Command::new("sh");
        shell.env_clear().envs(self.env()).current_dir(&self.project).stdin(Stdio::piped());
        let process =
            shell.envs([("TMUX", "/tmp/its-server,1,0"), ("TMUX_PANE", "%7")]).spawn().unwrap();
        fs::create_dir_all(folder.join("sessions")).unwrap();
        fs::create_dir_all(folder.join("projects/-project")).unwrap();
        let claude =
            StandIn { home: self, folder, thread: format!("thread-{}", process.id()), process };
        claude.set_status("idle");
        claude
    }
}

impl StandIn<'_> {
    pub fn set_status(&self, status: &str) {
        let (pid, now) = (self.process.id(), jiff::Timestamp::now().as_millisecond());
        let entry = json!({
            "pid": pid, "sessionId": self.thread, "cwd": self.home.project, "kind": "interactive",
            "entrypoint": "cli", "status": status, "statusUpdatedAt": now, "waitingFor": "permission prompt",
        });
        fs::write(self.folder.join(format!("sessions/{pid}.json")), entry.to_string()).unwrap();
    }

    pub fn append(&self, bytes: &str) {
        let transcript = self.folder.join(format!("projects/-project/{}.jsonl", self.thread));
        File::options()
            .create(true)
            .append(true)
            .open(transcript)
            .unwrap()
            .write_all(bytes.as_bytes())
            .unwrap();
    }

    pub fn line(&self, role: &str, content: Value) -> String {
        let now = jiff::Timestamp::now().to_string();
        let usage = json!({"input_tokens": 100, "output_tokens": 10});
        let message =
            json!({"id": now, "model": "claude-opus-5-5", "content": content, "usage": usage});
        format!("{}\n", json!({"type": role, "uuid": now, "timestamp": now, "message": message}))
    }

    pub fn begin_turn(&self, prompt: &str) {
        self.append(&self.line("user", prompt.into()));
        self.set_status("busy");
    }

    pub fn end_turn(&self, words: &str) {
        self.append(&self.line("assistant", json!([{"type": "text", "text": words}])));
        self.append("{\"type\":\"system\",\"subtype\":\"turn_duration\"}\n");
        self.set_status("idle");
    }

    pub fn call(&self, id: &str, tool: &str, input: &Value) {
        self.append(&self.line(
            "assistant",
            json!([{"type": "tool_use", "id": id, "name": tool, "input": input}]),
        ));
    }

    pub fn finish(&self, id: &str) {
        self.append(
            &self.line(
                "user",
                json!([{"type": "tool_result", "tool_use_id": id, "content": "fine"}]),
            ),
        );
    }

    /// Runs the hook that the settings name.
    pub fn hook(&self, mut payload: Value, env: &[(&str, &str)]) -> Child {
        let settings: Value =
            serde_json::from_slice(&fs::read(self.folder.join("settings.json")).unwrap()).unwrap();
        let hook = &settings["hooks"]["PermissionRequest"][0]["hooks"][0];
        let mut command = Command::new(text(&hook["command"]));
        command
            .args(hook["args"].as_array().unwrap().iter().map(text))
            .env_clear()
            .envs(env.iter().copied());
        let mut hook = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        payload["hook_event_name"] = "PermissionRequest".into();
        payload["session_id"] = self.thread.clone().into();
        payload["cwd"] = json!(self.home.project);
        hook.stdin.take().unwrap().write_all(payload.to_string().as_bytes()).unwrap();
        hook
    }

    pub fn ask(&self, id: &str, command: &str) -> Child {
        let input = json!({"command": command});
        self.call(id, "Bash", &input);
        self.set_status("waiting");
        self.hook(json!({"tool_name": "Bash", "tool_input": input}), &[])
    }

    #[cfg(target_os = "linux")]
    pub fn run(&mut self, line: &str) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// The decision that a hook prints, which is null if it prints nothing.
#[track_caller]
pub fn decision_of(hook: Child) -> Value {
    let output = hook.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    match output.stdout.is_empty() {
        true => Value::Null,
        false => serde_json::from_slice::<Value>(&output.stdout).unwrap()["hookSpecificOutput"]["decision"].take(),
    }
}
