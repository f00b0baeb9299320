//! The processes of outside agents: which commands are theirs, and which conversations they hold.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use super::{claude, codex, homes};
use crate::config::{Env, Paths};
use crate::platform::Process;
use crate::session::{Native, Terminal};

/// Each agent sets one of these for its commands, which keep it even when they detach.
const COMMAND_MARKS: [&str; 4] = ["CLAUDE_PID", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE_PID"];
const RESUME_ARGUMENTS: [&str; 4] = ["--resume", "-r", "--session", "-s"];

#[derive(Clone)]
pub struct Agents {
    paths: Paths,
    /// These have reached us by a hook or a plugin, or we them as a daemon.
    met: Arc<Mutex<Vec<Process>>>,
}

impl Agents {
    pub fn new(paths: Paths) -> Agents {
        Agents { paths, met: Arc::default() }
    }

    pub(super) fn note(&self, process: Process) {
        let mut met = self.met.lock().unwrap_or_else(PoisonError::into_inner);
        if !met.contains(&process) {
            met.retain(|known| known.is_running());
            met.push(process);
        }
    }

    /// Whether an outside agent has started the first of these processes, which its ancestors
    /// follow. It reads the disk, since that command may be the very one that started the hub.
    pub fn have_started(&self, lineage: &[u32]) -> bool {
        let mut known = self.met.lock().unwrap_or_else(PoisonError::into_inner).clone();
        for home in homes::watched(Native::Claude, &self.paths) {
            known.extend(claude::registered(&home).iter().map(claude::Entry::process));
        }
        let own_home = std::env::var("HOME").ok();
        let is_agent = |process: Process| {
            known.iter().any(|agent| agent.pid == process.pid && agent.is_running())
                || program_of(process).is_some() && process.variable("HOME") == own_home
        };
        let mut processes = lineage.iter().copied().map(Process::with_id);
        let is_marked = |it: Process| COMMAND_MARKS.iter().any(|name| it.variable(name).is_some());
        processes.next().is_some_and(is_marked) || processes.any(is_agent)
    }
}

/// The agent that a process is, by its name or by that of the script which `node` runs.
pub(super) fn program_of(process: Process) -> Option<Native> {
    let words = process.words();
    let mut names = words.iter().filter(|word| !word.starts_with('-'));
    let mut next = || Path::new(names.next()?).file_stem()?.to_str();
    match next()? {
        "node" | "bun" => Native::named(next()?),
        name => Native::named(name),
    }
}

/// The agents that are running in a terminal of their own, as far as that shows with no set-up.
pub fn running(env: &Env) -> Vec<Native> {
    let in_terminal = |native: &Native| match (native, homes::home_in(*native, env)) {
        (Native::Claude, Some(home)) => {
            claude::registered(&home).iter().any(|it| it.has_terminal())
        }
        (Native::Codex, Some(home)) => codex::is_in_use(&home),
        _ => Process::all().any(|process| {
            let home = crate::config::variable(env, "HOME").and_then(|home| home.to_str());
            program_of(process) == Some(*native)
                && process.variable("HOME").as_deref() == home
                && process.variable("WATCHDECK_SESSION").is_none()
        }),
    };
    Native::ALL.into_iter().filter(in_terminal).collect()
}

/// Refuses a conversation that a terminal still has, since two writers would lose turns. Codex
/// has a lock of its own.
pub fn check_free(
    native: Native,
    thread: &str,
    last: Option<&Terminal>,
    env: &Env,
) -> Result<(), String> {
    let holder = match native {
        Native::Codex => None,
        Native::Claude => {
            let entries = homes::home_in(native, env).map(|home| claude::registered(&home));
            let holds = |entry: &claude::Entry| entry.session_id == thread && entry.has_terminal();
            entries.into_iter().flatten().find(holds).map(|entry| entry.process())
        }
        Native::Gemini | Native::Opencode => {
            let resumes =
                |pair: &[String]| RESUME_ARGUMENTS.contains(&&*pair[0]) && pair[1] == thread;
            let holds = |it: &Process| {
                it.words().windows(2).any(resumes) && program_of(*it) == Some(native)
            };
            let last = last.and_then(|terminal| terminal.process).filter(|it| it.is_running());
            last.or_else(|| Process::all().find(holds))
        }
    };
    holder.map_or(Ok(()), |Process { pid, .. }| {
        Err(format!(
            "{native}'s own program has this conversation open, as process {pid}, and two writers \
             would lose turns. Quit it there, then resume the session."
        ))
    })
}
