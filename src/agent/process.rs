//! The hub's side of a keeper and the agent under it.

use std::ffi::OsString;
use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Stdio;

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use super::Diagnostics;
use super::keeper::{self, Report};
use super::spout::Spout;
use crate::platform::{self, Mark};
use crate::session::Exit;

/// A start leaves at least some of these free, so that the hub can still store, and be told to stop.
const SPARE_DESCRIPTORS: u64 = 24;

pub struct Pipes {
    pub input: pipe::Sender,
    pub output: Spout,
}

/// Dropping it ends the agent and its descendants, as the hub's death would.
pub struct Process {
    pub pid: u32,
    keeper: Child,
    mark: Option<Mark>,
    reports: Lines<BufReader<OwnedReadHalf>>,
    lifeline: OwnedWriteHalf,
    stderr: JoinHandle<()>,
    exit: Option<Exit>,
}

impl Process {
    pub async fn spawn(
        command: &[String],
        env: &[(OsString, OsString)],
        cwd: &Path,
        diagnostics: &Diagnostics,
    ) -> io::Result<(Process, Pipes)> {
        platform::check_spare_descriptors(SPARE_DESCRIPTORS).map_err(io::Error::other)?;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let (agent_input, input) = io::pipe()?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut control, descriptors) =
            (SendAncillaryBuffer::new(&mut space), [agent_input.as_fd()]);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&ours, &[IoSlice::new(b"\n")], &mut control, SendFlags::empty())?;

        let mut keeper = Command::new(platform::own_program())
            .args(["keeper", "--"])
            .args(command)
            .env_clear()
            .envs(env.iter().cloned())
            .current_dir(cwd)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (output, mut errors) =
            keeper.stdout.take().zip(keeper.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let diagnostics = diagnostics.clone();
        let stderr = tokio::spawn(async move {
            let mut buffer = vec![0; 8 << 10];
            while let Ok(count @ 1..) = errors.read(&mut buffer).await {
                diagnostics.stderr(&buffer[..count]);
            }
        });

        ours.set_nonblocking(true)?;
        let (reports, lifeline) = UnixStream::from_std(ours)?.into_split();
        let mut reports = BufReader::new(reports).lines();
        let (pid, mark) =
            match reports.next_line().await?.and_then(|line| serde_json::from_str(&line).ok()) {
                Some(Report::Started { pid, mark }) => (pid, mark),
                Some(Report::NotStarted { cause }) => return Err(io::Error::other(cause)),
                _ => return Err(io::Error::other("its keeper ended at once")),
            };
        let output = Spout::new(output.into_owned_fd()?)?;
        let pipes = Pipes { input: pipe::Sender::from_owned_fd(input.into())?, output };
        Ok((Process { pid, keeper, mark, reports, lifeline, stderr, exit: None }, pipes))
    }

    /// Signals its process group, as a terminal would.
    pub fn signal(&self, signal: Signal) {
        if let Some(group) = i32::try_from(self.pid).ok().and_then(Pid::from_raw) {
            kill_process_group(group, signal).ok();
        }
    }

    /// Has the keeper end the agent, after the grace that follows closing its stdin.
    pub async fn end(&mut self) {
        self.lifeline.shutdown().await.ok();
    }

    /// Resolves when the agent and all its descendants are gone, with how the agent went.
    /// It can be cancelled and awaited again.
    pub async fn gone(&mut self) -> Exit {
        while let Ok(Some(line)) = self.reports.next_line().await {
            if let Ok(Report::Ended { exit }) = serde_json::from_str(&line) {
                self.exit = Some(exit);
            }
        }
        let has_cleaned_up = self.keeper.wait().await.is_ok_and(|status| status.success());
        if let Some(mark) = self.mark.filter(|_| !has_cleaned_up) {
            tokio::task::spawn_blocking(move || keeper::end_bearers(mark)).await.ok();
        }
        let exit = self.exit.take();
        exit.unwrap_or_else(|| {
            // Somebody killed the keeper, and the agent must not run on unwatched.
            if self.mark.is_none() {
                self.signal(Signal::KILL);
            }
            Exit::KeeperDied
        })
    }

    pub async fn stderr_closed(&mut self) {
        (&mut self.stderr).await.ok();
    }
}
