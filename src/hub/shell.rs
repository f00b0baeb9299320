//! A command of the user's, such as a set-up or a check, shown in a transcript as it runs.

use std::path::PathBuf;
use std::time::Instant;

use tokio::io::AsyncReadExt;
use tokio::sync::{mpsc, watch};

use super::relay::Heard;
use crate::agent::{Diagnostics, Process};
use crate::config::Env;
use crate::session::{Event, SessionId, Text, Tool, ToolCall, ToolKind, ToolStatus};
use crate::worktree::without_repository;

const SUCCESS: &str = "exited with code 0";

pub struct Shell {
    pub session: SessionId,
    /// What the command is for, to stand before it in the transcript.
    pub purpose: &'static str,
    pub folder: PathBuf,
    pub env: Env,
    pub heard: mpsc::Sender<Heard>,
    /// The command is ended when the other end is dropped.
    pub wanted: watch::Receiver<()>,
}

pub struct Ran {
    pub passed: bool,
    pub how: String,
    pub millis: u64,
}

impl Shell {
    pub async fn run(mut self, line: &str) -> Ran {
        let (started, key) = (Instant::now(), format!("\0{}", jiff::Timestamp::now()));
        let title = format!("{}: {line}", self.purpose);
        let call = |status, exit_code| {
            let tool = Tool {
                kind: ToolKind::Run,
                title: title.clone(),
                status,
                exit_code,
                ..Tool::default()
            };
            Event::Tool(Box::new(ToolCall { key: key.clone(), tool, ..ToolCall::default() }))
        };
        self.tell(call(ToolStatus::Running, None)).await;
        let how =
            self.stream(line, &key).await.unwrap_or_else(|error| format!("did not start: {error}"));
        let passed = how == SUCCESS && self.wanted.has_changed().is_ok();
        let code = how.strip_prefix("exited with code ").and_then(|code| code.parse().ok());
        self.tell(call(if passed { ToolStatus::Done } else { ToolStatus::Failed }, code)).await;
        Ran { passed, how, millis: started.elapsed().as_millis() as u64 }
    }

    async fn tell(&self, event: Event) {
        self.heard
            .send(Heard { session: self.session, events: vec![(event, Vec::new())] })
            .await
            .ok();
    }

    /// It runs what an agent has written, so it gets a keeper and, with that, the hub's guard.
    async fn stream(&mut self, line: &str, key: &str) -> std::io::Result<String> {
        let command = ["sh".into(), "-c".into(), format!("exec 2>&1 </dev/null\n{line}")];
        let mut env = without_repository(&self.env);
        env.push(("PWD".into(), self.folder.clone().into()));
        let (mut process, mut pipes) =
            Process::spawn(&command, &env, &self.folder, &Diagnostics::default()).await?;
        let mut bytes = Vec::with_capacity(16 << 10);
        loop {
            tokio::select! {
                read = pipes.output.read_buf(&mut bytes) => if !matches!(read, Ok(1..)) { break },
                _ = self.wanted.changed() => break,
            }
            // A character may be cut in two at the end.
            let cut = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            let text = String::from_utf8_lossy(&bytes[..bytes.len() - cut]).into_owned();
            bytes.drain(..bytes.len() - cut);
            self.tell(Event::Output { key: key.into(), text: Text::Append(text) }).await;
        }
        tokio::select! {
            how = process.gone() => return Ok(how),
            _ = self.wanted.changed() => process.end().await,
        }
        Ok(process.gone().await)
    }
}
