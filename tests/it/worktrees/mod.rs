//! Worktrees, merging and undoing, with the real `git` and scripted agents.

/// Makes a test of each function, which is skipped if git is too old.
macro_rules! with_git {
    ($(fn $name:ident() $body:block)+) => {$(
        #[test]
        fn $name() {
            if crate::support::Home::has_git_for(stringify!($name)) {
                $body
            }
        }
    )+};
}

mod checkpoints;
mod committing;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod faults;
mod keeping;
mod landing;
mod layouts;
mod mending;
mod merging;
mod pull_requests;
mod reverting;
mod reviewing;
mod rewinding;
mod screens;
mod starting;
mod undoing;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::support::scene::{self, Agent, as_update};
use crate::support::{Home, Puppet};

/// A home whose project has `a.txt` and `b.txt` committed.
fn home() -> Home {
    let home = scene::home();
    home.repository(&[("a.txt", "one\ntwo\nthree\n"), ("b.txt", "bee\n")]);
    home
}

/// Its git has an identity, and no other setting of the user's.
fn sh(folder: &Path, script: &str) {
    let identity = ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"];
    let mut sh = Command::new("sh");
    sh.envs(identity.map(|name| (format!("GIT_{name}"), "test")))
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    let status = sh.args(["-ec", script]).current_dir(folder).status().unwrap();
    assert!(status.success(), "{script}");
}

/// All that is in a checkout, but for git's own folder.
fn files(home: &Home, root: &Path) -> Vec<(PathBuf, u32, Vec<u8>)> {
    let mut files = home.contents(root);
    files.retain(|(path, ..)| !path.starts_with(root.join(".git")));
    files
}

/// Resumes an ACP session, which must get as far as its agent.
fn resume(home: &Home, session: &str) -> Puppet {
    let resuming = scene::spawn(home, &["resume", session]);
    let puppet = home.puppet();
    puppet.open_acp();
    assert_eq!(scene::finish(resuming).0, 0);
    puppet
}

impl Agent {
    fn in_worktree(home: &Home) -> Agent {
        Agent::acp_with(home, &["-a", "acp", "--worktree"])
    }

    /// Runs a script in its folder, as an agent's command would, and ends the turn.
    fn does(&self, home: &Home, script: &str) {
        sh(&home.folder(&self.session), script);
        self.update(as_update(
            "tool_call",
            scene::command("script"),
            json!({"status": "completed"}),
        ));
        self.done();
        assert_eq!(home.wait(&self.session), "idle");
    }

    /// As [`Agent::does`] in a new turn. Returns the prompt as the agent got it.
    fn next_does(&mut self, home: &Home, script: &str) -> String {
        home.ok(&["send", &self.session, "more"]);
        let prompt = self.prompted();
        self.does(home, script);
        prompt
    }
}

/// Gives the user's own git a name to commit under.
fn give_identity(home: &Home) {
    std::fs::write(home.root.join(".gitconfig"), "[user]\nname = User\nemail = user@localhost\n")
        .unwrap();
}

fn write_hook(home: &Home, name: &str, script: &str) {
    scene::write_script(&home.project.join(".git/hooks").join(name), script);
}

/// Stdout and stderr of a command that must succeed.
#[track_caller]
fn said(home: &Home, args: &[&str]) -> String {
    let output = home.run(args);
    assert!(output.status.success(), "{args:?}: {output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
