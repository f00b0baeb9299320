//! The user's own command for being told. Its data never passes through a shell string.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::flush::Batch;
use super::session::{Session, preview};
use crate::agent::Diagnostics;
use crate::text::printable;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// A command that hangs must not pile up.
static RUNNING: Semaphore = Semaphore::const_new(32);

pub struct Notification {
    command: Command,
    data: Value,
    diagnostics: Diagnostics,
}

impl Session {
    /// `event` is `waiting`, `finished`, `failed` or `budget`.
    pub fn tell_user(&mut self, event: &str, message: &str, batch: &mut Batch) {
        let Some(setting) = self.setting.as_mut().filter(|_| self.approve.is_none()) else {
            return;
        };
        setting.config.refresh().ok();
        let words = setting.config.config.notify.command.as_deref();
        let Some((program, arguments)) = words.and_then(<[String]>::split_first) else { return };
        let header = &self.record.header;
        let fields = [
            ("event", event.to_owned()),
            ("session", header.id.to_string()),
            ("name", header.name.clone()),
            ("agent", header.agent.clone()),
            ("cwd", header.cwd.display().to_string()),
            ("message", preview(&printable(message))),
        ];
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(setting.origin.env.iter().cloned());
        command.envs(
            fields
                .iter()
                .map(|(name, value)| (format!("WATCHDECK_{}", name.to_uppercase()), value)),
        );
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let data = fields.into_iter().map(|(name, value)| (name, json!(value))).collect();
        batch.notifications.push(Notification {
            command,
            data,
            diagnostics: self.diagnostics.clone(),
        });
    }
}

impl Notification {
    pub fn send(mut self) {
        tokio::spawn(async move {
            let run = async {
                let _slot = RUNNING.try_acquire().map_err(std::io::Error::other)?;
                let mut child = self.command.spawn()?;
                if let Some(mut input) = child.stdin.take() {
                    input.write_all(format!("{}\n", self.data).as_bytes()).await.ok();
                }
                child.wait().await
            };
            let trouble = match tokio::time::timeout(TIME_LIMIT, run).await {
                Ok(Ok(status)) if status.success() => return,
                Ok(Ok(status)) => status.to_string(),
                Ok(Err(error)) => error.to_string(),
                Err(_) => "it was ended after a minute".into(),
            };
            self.diagnostics.note(&format!("the notify command failed: {trouble}"));
        });
    }
}
