//! A real agent's own program in a tmux pane, through the rig. It shares the test's home.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Home, RIG, poll, until};

pub struct Terminal<'a> {
    home: &'a Home,
    agent: &'static str,
    /// Codex's daemon outlives its terminal, so its model runs in a window of its own.
    api: String,
}

impl Home {
    /// Has watchdeck's own sessions of this agent keep their conversations where its terminal does.
    pub fn share_home_with(&self, agent: &str) {
        let mut command =
            json!(["env", "HOME=/", format!("{RIG}/agent"), "--stock", agent, self.root]);
        command.as_array_mut().unwrap().extend((agent == "opencode").then(|| "acp".into()));
        self.config(&format!("[agents.{agent}]\ncommand = {command}"));
    }

    pub fn terminal(&self, agent: &'static str) -> Terminal<'_> {
        let mut terminal = Terminal { home: self, agent, api: String::new() };
        let server = ["new-session", "-d", "-x", "140", "-y", "45", "-n", "api"];
        let first = match agent {
            "codex" => format!("python3 -B {RIG}/responses_api.py"),
            _ => "cat".into(),
        };
        let mut start = terminal.command(&format!("{RIG}/offline"));
        start
            .args(["tmux", "-f", "/dev/null", "-S"])
            .arg(terminal.socket())
            .args(server)
            .arg(first);
        assert!(start.status().unwrap().success(), "tmux did not start");
        if agent == "codex" {
            let url = || terminal.tmux(&["capture-pane", "-p", "-t", "api"]).trim().to_owned();
            terminal.api = poll(|| Some(url()).filter(|url| url.starts_with("http"))).unwrap();
        }
        terminal
    }
}

impl Terminal<'_> {
    fn socket(&self) -> std::path::PathBuf {
        self.home.root.join("tmux")
    }

    /// The rig refuses to use the caller's own home.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.home.env()).env("HOME", "/").current_dir(&self.home.project);
        command
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        let output = self.command("tmux").arg("-S").arg(self.socket()).args(args).output().unwrap();
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn line(&self, args: &str) -> String {
        format!(
            "RIG_API='{}' exec {RIG}/native {} {} {args}",
            self.api,
            self.agent,
            self.home.root.display()
        )
    }

    pub fn start(&self, args: &str) {
        self.tmux(&["new-window", "-n", "agent", &self.line(args)]);
        self.see(match self.agent {
            "claude" => "❯",
            "codex" => "? for shortcuts",
            "gemini" => "Type your message",
            _ => "ctrl+p",
        });
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-t", "agent"])
    }

    #[track_caller]
    pub fn see(&self, text: &str) {
        let seen = poll(|| self.screen().contains(text).then_some(()));
        assert!(seen.is_some(), "{} does not show {text:?}:\n{}", self.agent, self.screen());
    }

    /// Presses the key until it shows, since these programs drop one that comes just after a paste
    /// or a new prompt.
    #[track_caller]
    fn press_until(&self, key: &str, has_counted: impl Fn(&str) -> bool) {
        let counted = poll(|| {
            for key in key.split(' ') {
                self.tmux(&["send-keys", "-t", "agent", key]);
            }
            (0..40).find(|_| {
                std::thread::sleep(Duration::from_millis(50));
                has_counted(&self.screen())
            })
        });
        assert!(counted.is_some(), "{} took no {key}:\n{}", self.agent, self.screen());
    }

    pub fn paste(&self, text: &str) {
        let before = self.screen();
        self.tmux(&["set-buffer", text, ";", "paste-buffer", "-p", "-t", "agent"]);
        until("the paste shows", || self.screen() != before);
    }

    /// Sends a prompt, until `is_taken` says that the agent has it.
    #[track_caller]
    pub fn say(&self, prompt: &str, is_taken: impl Fn(&str) -> bool) {
        self.paste(prompt);
        self.press_until("Enter", is_taken);
    }

    /// These words are on the screen while the agent's own prompt is.
    pub fn prompt_words(&self) -> &'static str {
        match self.agent {
            "claude" => "Do you want to",
            "codex" => "Would you like to",
            "gemini" => "Allow once",
            _ => "Permission required",
        }
    }

    #[track_caller]
    pub fn say_until_it_asks(&self, prompt: &str) {
        self.paste(prompt);
        let before = self.screen();
        self.press_until("Enter", |screen| screen != before);
        self.see(self.prompt_words());
    }

    #[track_caller]
    pub fn accept(&self) {
        self.see(self.prompt_words());
        self.press_until("Enter", |screen| !screen.contains(self.prompt_words()));
    }

    /// Keys are used, since Enter after a pasted `/quit` can run a suggestion that is out of date.
    #[track_caller]
    pub fn quit_by(&self, keys: &str) {
        until("the turn's hooks have ended", || !self.screen().contains("Executing Hook"));
        self.press_until(keys, str::is_empty);
    }

    pub fn quit(&self) {
        self.tmux(&["kill-window", "-t", "agent"]);
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
        for name in ["daemon-updater.pid", "daemon.pid"] {
            let file = self.home.root.join(".codex/app-server-daemon").join(name);
            let noted: Value =
                serde_json::from_slice(&fs::read(file).unwrap_or_default()).unwrap_or_default();
            let pid = noted["pid"].as_i64().and_then(|pid| Pid::from_raw(pid as i32));
            pid.and_then(|pid| kill_process(pid, Signal::KILL).ok());
        }
    }
}
