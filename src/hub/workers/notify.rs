//! The user's own command for being told. Its data never passes through a shell string.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use crate::agent::Diagnostics;
use crate::hub::session::Notification;

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// A command that hangs must not pile up.
static RUNNING: Semaphore = Semaphore::const_new(32);

pub async fn run(notification: Notification, diagnostics: Diagnostics) {
    let trouble = match tokio::time::timeout(TIME_LIMIT, run_command(notification)).await {
        Ok(Ok(status)) if status.success() => return,
        Ok(Ok(status)) => status.to_string(),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it was ended after a minute".into(),
    };
    diagnostics.note(&format!("the notify command failed: {trouble}"));
}

async fn run_command(
    Notification { command, origin, fields }: Notification,
) -> io::Result<ExitStatus> {
    let _slot = RUNNING.try_acquire().map_err(io::Error::other)?;
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let data = json!(fields);
    let variables = data.as_object().into_iter().flatten().map(|(name, value)| {
        (format!("WATCHDECK_{}", name.to_uppercase()), value.as_str().unwrap_or_default())
    });
    let mut child = Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(origin.env.iter().cloned())
        .envs(variables)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    if let Some(mut input) = child.stdin.take() {
        input.write_all(format!("{data}\n").as_bytes()).await.ok();
    }
    child.wait().await
}
