//! The keeper: our own binary, run as an agent's parent. Agents start commands in new process
//! sessions, so only a subreaper can find, end and reap them all.
//!
//! Its stdin is a socket to the hub. The agent's stdin arrives over it, reports go back as lines,
//! and its end, by a stop or by the hub's death, ends the agent.

use std::ffi::OsString;
use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use rustix::process::{
    Pid, Signal, WaitOptions, kill_process, kill_process_group, setsid, test_kill_process_group,
    wait,
};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::platform::{self, Mark};
use crate::session::Exit;

/// Codex can take two seconds to leave after its stdin closes.
const EOF_GRACE: Duration = Duration::from_secs(3);
const TERM_GRACE: Duration = Duration::from_secs(1);
const KILL_INTERVAL: Duration = Duration::from_millis(20);
const ORPHAN_INTERVAL: Duration = Duration::from_millis(100);
/// A process that even KILL does not end, such as another user's, is left after this long.
const GIVE_UP: Duration = Duration::from_secs(10);

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Report {
    Started { pid: u32, mark: Option<Mark> },
    NotStarted { cause: String },
    Ended { exit: Exit },
}

struct Keeper {
    hub: UnixStream,
    agent: Pid,
    agent_ended: bool,
    /// Where orphans do not come to us, they are found by this.
    mark_of_orphans: Option<Mark>,
    /// Readable after a child has ended.
    children: UnixStream,
}

/// Whether a keeper of this hub is among a process's ancestors, or was before it was orphaned.
pub fn has_our_keeper(lineage: &[u32]) -> bool {
    let is_marked = |pid: &u32| Mark::of(*pid).is_some_and(Mark::is_of_this_hub);
    lineage.windows(2).any(|pair| pair[1] == std::process::id() && may_be_keeper(pair[0]))
        || !platform::ADOPTS_ORPHANS && lineage.iter().any(is_marked)
}

/// Whether a process is a keeper, of this hub or of any other. One that cannot be read may be.
fn may_be_keeper(pid: u32) -> bool {
    platform::first_argument(pid).map_or(true, |word| word.is_some_and(|word| word == "keeper"))
}

/// Does the clean-up of a keeper that was killed, and blocks until it is done.
pub(super) fn end_bearers(mark: Mark) {
    let started = Instant::now();
    while let left @ [_, ..] = mark.bearers().as_slice()
        && started.elapsed() < GIVE_UP
    {
        signal_each(left, Signal::KILL);
        std::thread::sleep(KILL_INTERVAL);
    }
}

fn signal_each(processes: &[u32], signal: Signal) {
    for pid in processes.iter().filter_map(|&pid| Pid::from_raw(pid.try_into().ok()?)) {
        kill_process(pid, signal).ok();
    }
}

pub fn keep(command: &[OsString]) -> io::Result<()> {
    setsid().ok();
    platform::adopt_orphans()?;
    let hub = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (children, stop) = (on_signals(&[SIGCHLD])?, on_signals(&[SIGTERM, SIGINT, SIGHUP])?);
    let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let input = receive_descriptor(&hub)?;
    let mut command = Command::new(program);
    let mark = Mark::put_on(&mut command);
    let spawned = command.args(arguments).stdin(input).process_group(0).spawn();
    // The command holds the agent's stdin, which the hub must see closed once the agent has gone.
    drop(command);
    let agent = match spawned {
        Ok(agent) => agent,
        Err(error) => {
            report(&hub, &Report::NotStarted { cause: error.to_string() });
            return Ok(());
        }
    };
    report(&hub, &Report::Started { pid: agent.id(), mark });
    // Holding the agent's stdout open would hide from the hub that the agent has closed it.
    rustix::stdio::dup2_stdout(std::fs::File::options().write(true).open("/dev/null")?)?;
    let (agent, mark_of_orphans) =
        (Pid::from_child(&agent), mark.filter(|_| !platform::ADOPTS_ORPHANS));
    let mut keeper = Keeper { hub, agent, agent_ended: false, mark_of_orphans, children };
    keeper.watch(&stop);
    keeper.end_everything();
    Ok(())
}

impl Keeper {
    fn watch(&mut self, stop: &UnixStream) {
        while self.reap() && !self.agent_ended {
            let mut sources =
                [&self.children, &self.hub, stop].map(|fd| PollFd::new(fd, PollFlags::IN));
            poll(&mut sources, None).ok();
            if sources[1..].iter().any(|source| !source.revents().is_empty()) {
                return;
            }
        }
    }

    fn end_everything(&mut self) {
        self.reap_until(EOF_GRACE, |keeper| keeper.agent_ended);
        if self.is_any_left() {
            self.signal_all(Signal::TERM);
            self.reap_until(TERM_GRACE, |_| false);
        }
        let started = Instant::now();
        while self.is_any_left() && started.elapsed() < GIVE_UP {
            self.signal_all(Signal::KILL);
            self.reap_until(KILL_INTERVAL, |_| false);
        }
    }

    fn orphans(&self) -> Vec<u32> {
        self.mark_of_orphans.map(Mark::bearers).unwrap_or_default()
    }

    fn is_any_left(&mut self) -> bool {
        self.reap()
            || !platform::ADOPTS_ORPHANS && test_kill_process_group(self.agent).is_ok()
            || !self.orphans().is_empty()
    }

    /// Waits until `done`, until no process is left, or for `limit`.
    fn reap_until(&mut self, limit: Duration, done: impl Fn(&Keeper) -> bool) {
        let deadline = Instant::now() + limit;
        while self.is_any_left() && !done(self) {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { return };
            // No signal tells of an orphan's end.
            let left = if platform::ADOPTS_ORPHANS { left } else { left.min(ORPHAN_INTERVAL) };
            let timeout = Timespec::try_from(left).unwrap_or_default();
            poll(&mut [PollFd::new(&self.children, PollFlags::IN)], Some(&timeout)).ok();
        }
    }

    /// Collects the children that have ended, and tells whether any is left.
    fn reap(&mut self) -> bool {
        while matches!(self.children.read(&mut [0; 64]), Ok(1..)) {}
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.agent => {
                    self.agent_ended = true;
                    let exit = match status.terminating_signal() {
                        Some(signal) => Exit::Signal(signal),
                        None => Exit::Code(status.exit_status().unwrap_or(-1)),
                    };
                    report(&self.hub, &Report::Ended { exit });
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn signal_all(&self, signal: Signal) {
        // Once the agent is reaped its id can be reused, which only its living group prevents.
        if !self.agent_ended || !platform::ADOPTS_ORPHANS {
            kill_process_group(self.agent, signal).ok();
        }
        signal_each(&[platform::descendants(std::process::id()), self.orphans()].concat(), signal);
    }
}

fn on_signals(signals: &[i32]) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    for &signal in signals {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// The hub may be gone, and the clean-up must go on all the same.
fn report(mut hub: &UnixStream, report: &Report) {
    hub.write_all((serde_json::to_string(report).unwrap_or_default() + "\n").as_bytes()).ok();
}

fn receive_descriptor(hub: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(hub, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())?;
    let received = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    let descriptor = received.ok_or_else(|| io::Error::other("only the hub starts a keeper"))?;
    fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
    Ok(descriptor)
}
