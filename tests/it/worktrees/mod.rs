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

mod keeping;
mod merging;
mod screens;
mod starting;
mod undoing;

use std::path::Path;
use std::process::Command;

use crate::support::Home;
use crate::support::scene::{self, Agent};

/// A home whose project has `a.txt` and `b.txt` committed.
fn home() -> Home {
    let home = scene::home();
    home.repository(&[("a.txt", "one\ntwo\nthree\n"), ("b.txt", "bee\n")]);
    home
}

fn sh(folder: &Path, script: &str) {
    let status = Command::new("sh").args(["-ec", script]).current_dir(folder).status().unwrap();
    assert!(status.success(), "{script}");
}

impl Agent {
    fn in_worktree(home: &Home) -> Agent {
        Agent::acp_with(home, &["-a", "acp", "--worktree"])
    }

    /// Runs a script in its folder, as an agent's command would, and ends the turn.
    fn does(&self, home: &Home, script: &str) {
        sh(&home.folder(&self.session), script);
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

/// Stdout and stderr of a command that must succeed.
#[track_caller]
fn said(home: &Home, args: &[&str]) -> String {
    let output = home.run(args);
    assert!(output.status.success(), "{args:?}: {output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
