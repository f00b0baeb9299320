//! A command of the user's, such as a set-up or a check, shown in a transcript as it runs.

use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::sync::watch;
use tokio::time::sleep_until;

use super::Reporter;
use crate::agent::{Diagnostics, Process};
use crate::api::Ran;
use crate::config::Env;
use crate::hub::session::{CheckJob, CheckOutcome, Input, RunJob};
use crate::session::{Event, Exit, Text, Tool, ToolCall, ToolKind, ToolStatus};
use crate::text::printable;
use crate::worktree::without_repository;

/// This much of the end of a command's output can be handed to an agent.
const MAX_KEPT: usize = 16 << 10;

/// The purpose of a command that the user has typed.
const TYPED: &str = "you";
/// A command that is cancelled gets Ctrl-C, and this long to tidy up. pre-commit, for one, puts the
/// user's unstaged work back on that signal and on no other.
const TIDYING: Duration = Duration::from_secs(10);
/// The keeper ends all that is left once the shell has gone, so an interrupted shell stays.
const LINGER: &str = "trap 'exec >/dev/null 2>&1; sleep 10; exit 130' INT";

#[derive(Clone)]
pub struct Shell {
    pub reporter: Reporter,
    /// The command is ended when the other end is dropped.
    pub wanted: watch::Receiver<()>,
}

impl Shell {
    pub fn is_wanted(&self) -> bool {
        self.wanted.has_changed().is_ok()
    }

    pub async fn check(mut self, job: CheckJob) {
        let started = Instant::now();
        let outcome = if tokio::fs::metadata(&job.root).await.is_ok_and(|root| root.is_dir()) {
            let exit = self.run("check", &job.command, &job.root, &job.origin.env).await.exit;
            CheckOutcome::Ran { exit, millis: started.elapsed().as_millis() as u64 }
        } else {
            CheckOutcome::FolderGone
        };
        self.reporter.send(vec![Input::CheckEnded(outcome)]).await;
    }

    pub async fn own_command(mut self, job: RunJob) {
        let ran = self.run(TYPED, &job.command, &job.cwd, &job.origin.env).await;
        self.reporter.send(vec![Input::Ran(ran)]).await;
    }

    /// `purpose` stands before the command in the transcript.
    pub async fn run(&mut self, purpose: &str, line: &str, folder: &Path, env: &Env) -> Ran {
        self.run_as(purpose, line, line, folder, env).await
    }

    /// `shown` is the command as people know it, and `line` is what runs.
    pub async fn run_as(
        &mut self,
        purpose: &str,
        shown: &str,
        line: &str,
        folder: &Path,
        env: &Env,
    ) -> Ran {
        let key = format!("\0{}", jiff::Timestamp::now());
        let call = |status, exit_code| {
            let (title, is_typed) = (format!("{purpose}: {shown}"), purpose == TYPED);
            let tool = Tool {
                kind: ToolKind::Run,
                title,
                status,
                exit_code,
                is_typed,
                is_users: true,
                ..Tool::default()
            };
            let call = ToolCall { key: key.clone(), tool, ..ToolCall::default() };
            vec![Input::UserCommand(Box::new(call))]
        };
        self.reporter.send(call(ToolStatus::Running, None)).await;
        let mut output = String::new();
        let exit = self.stream(line, &key, folder, env, &mut output).await;
        let exit = exit.unwrap_or_else(|error| Exit::NotStarted(error.to_string()));
        let (status, code) = match exit {
            Exit::Code(0) if self.is_wanted() => (ToolStatus::Done, Some(0)),
            Exit::Code(code) => (ToolStatus::Failed, Some(code.into())),
            _ => (ToolStatus::Failed, None),
        };
        self.reporter.send(call(status, code)).await;
        Ran { command: shown.into(), exit, output: printable(&output).trim_end().into() }
    }

    /// The command runs what an agent has written, so it gets a keeper and, with that, the guard.
    async fn stream(
        &mut self,
        line: &str,
        key: &str,
        folder: &Path,
        env: &Env,
        kept: &mut String,
    ) -> std::io::Result<Exit> {
        let command = ["sh".into(), "-c".into(), format!("exec 2>&1 </dev/null; {LINGER}\n{line}")];
        let mut env = without_repository(env);
        env.push(("PWD".into(), folder.into()));
        let (mut process, mut pipes) =
            Process::spawn(&command, &env, folder, &Diagnostics::default()).await?;
        let mut bytes = Vec::with_capacity(16 << 10);
        let mut given_up_at = None;
        loop {
            tokio::select! {
                read = pipes.output.read_buf(&mut bytes) => if !matches!(read, Ok(1..)) { break },
                _ = self.wanted.changed(), if given_up_at.is_none() => {
                    process.signal(Signal::INT);
                    given_up_at = Some(Instant::now() + TIDYING);
                }
                () = sleep_until(given_up_at.unwrap_or_else(Instant::now).into()), if given_up_at.is_some() => break,
            }
            // A character may be cut in two at the end.
            let cut = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            let text = String::from_utf8_lossy(&bytes[..bytes.len() - cut]).into_owned();
            bytes.drain(..bytes.len() - cut);
            *kept += &text;
            if kept.len() > MAX_KEPT {
                kept.replace_range(..kept.ceil_char_boundary(kept.len() - MAX_KEPT), "[…]");
            }
            let output = Event::Output { key: key.into(), text: Text::Append(text) };
            self.reporter.send(vec![Input::Agent(output)]).await;
        }
        tokio::select! {
            exit = process.gone() => return Ok(exit),
            _ = self.wanted.changed() => process.signal(Signal::TERM),
        }
        process.end().await;
        Ok(process.gone().await)
    }
}
