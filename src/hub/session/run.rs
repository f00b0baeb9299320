//! Where a session stands with its agent's process.

#[derive(Clone, Debug, PartialEq)]
pub enum Run {
    Stopped,
    /// The text says why, with the last lines of the agent's stderr.
    Failed(String),
    /// The session's worktree is being made, verified or set up.
    Preparing,
    /// The agent's program is being looked for.
    Launching,
    Starting(Process),
    Ready(Process),
    /// The connection to the agent dropped, for this reason.
    Reconnecting(Process, String),
    /// The process was ended to save memory or to change a setting. Work brings it back.
    Parked,
    Ending(Process, After),
    /// The session has left the journal, and takes no more input.
    Removed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Process {
    /// An agent at an address has no process id.
    pub pid: Option<u32>,
    /// A setting has changed that only a new process takes.
    pub is_outdated: bool,
}

/// What follows the end of a process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum After {
    Stop,
    Park,
    /// The agent could not go on, and its exit brings the cause.
    Fail,
}

impl Run {
    /// The process, from its launch until its exit.
    pub fn process(&self) -> Option<Process> {
        match self {
            Run::Launching => Some(Process::default()),
            Run::Starting(process)
            | Run::Ready(process)
            | Run::Reconnecting(process, _)
            | Run::Ending(process, _) => Some(*process),
            Run::Stopped | Run::Failed(_) | Run::Preparing | Run::Parked | Run::Removed => None,
        }
    }

    pub fn change_process(&mut self, change: impl FnOnce(&mut Process)) {
        if let Run::Starting(process)
        | Run::Ready(process)
        | Run::Reconnecting(process, _)
        | Run::Ending(process, _) = self
        {
            change(process);
        }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self, Run::Stopped | Run::Failed(_) | Run::Removed)
    }

    pub fn is_ready(&self) -> bool {
        matches!(self, Run::Ready(_))
    }

    /// Whether the agent has opened its conversation, and has not been told to end.
    pub fn takes_orders(&self) -> bool {
        matches!(self, Run::Ready(_) | Run::Reconnecting(..))
    }

    pub fn is_parked(&self) -> bool {
        matches!(self, Run::Parked | Run::Ending(_, After::Park))
    }

    pub fn is_stopping(&self) -> bool {
        matches!(self, Run::Ending(_, After::Stop | After::Fail))
    }

    pub fn failure(&self) -> Option<&String> {
        match self {
            Run::Failed(cause) => Some(cause),
            _ => None,
        }
    }
}
