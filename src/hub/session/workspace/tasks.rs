//! The tasks on a session's folder. They run one after another, so a slow `git` holds up that
//! session and nothing else.

use std::collections::VecDeque;

use jiff::Timestamp;

use crate::hub::session::effects::{Action, Step};
use crate::hub::session::folder_jobs::{Retract, Task};

struct RunningTask {
    task: Task,
    /// The turn or the start that the task was for has been given up.
    is_abandoned: bool,
}

#[derive(Default)]
pub struct Tasks {
    waiting: VecDeque<Task>,
    running: Option<RunningTask>,
    /// When a task began that changes the repository, and whose end is not known yet.
    unfinished: Option<Timestamp>,
}

impl Tasks {
    /// The first task finds out what became of one that the last hub left unfinished.
    pub(super) fn restore(unfinished: Option<Timestamp>) -> Tasks {
        let waiting = unfinished.into_iter().map(Task::Recover).collect();
        Tasks { waiting, running: None, unfinished }
    }

    pub(super) fn unfinished(&self) -> Option<Timestamp> {
        self.unfinished
    }

    /// Whether the next hub would have to learn what became of a task.
    pub fn has_unfinished_change(&self) -> bool {
        self.unfinished.is_some()
    }

    /// The tasks that are under way or to come, but for one that was abandoned.
    fn wanted(&self) -> impl Iterator<Item = &Task> {
        let running = self.running.iter().filter(|running| !running.is_abandoned);
        running.map(|running| &running.task).chain(&self.waiting)
    }

    pub fn any(&self) -> bool {
        self.running.is_some() || !self.waiting.is_empty()
    }

    pub fn holds_prompt(&self) -> bool {
        self.wanted().any(|task| matches!(task, Task::BeginTurn { .. } | Task::HoldPrompt))
    }

    pub fn is_beginning_turn(&self) -> bool {
        self.wanted().any(|task| matches!(task, Task::BeginTurn { .. }))
    }

    pub fn is_ending_turn(&self) -> bool {
        self.wanted().any(|task| matches!(task, Task::EndTurn))
    }

    /// No prompt may begin meanwhile, since it would go to the old conversation.
    pub fn is_rewinding(&self) -> bool {
        self.wanted().any(|task| match task {
            Task::Retract { what: Retract::Rewind { applies, .. }, .. } => *applies,
            task => matches!(task, Task::Recover(_)),
        })
    }

    /// Ends the hook or the push that runs, if one does.
    pub fn cancel_shipping(&self, step: &mut Step) {
        if self.running.as_ref().is_some_and(|running| matches!(running.task, Task::Ship(..))) {
            step.act(Action::CancelFolderCommand);
        }
    }

    pub fn is_being_deleted(&self) -> bool {
        self.wanted().any(|task| matches!(task, Task::DeleteCheckpoints(_)))
    }

    pub fn schedule(&mut self, task: Task) {
        self.waiting.push_back(task);
    }

    pub(super) fn schedule_first(&mut self, task: Task) {
        self.waiting.push_front(task);
    }

    pub(super) fn abandon(&mut self, is_needless: impl Fn(&Task) -> bool) {
        self.waiting.retain(|task| !is_needless(task));
        if let Some(running) = &mut self.running {
            running.is_abandoned |= is_needless(&running.task);
        }
    }

    /// Returns the task that is to run now, unless one is running.
    pub(super) fn start_next(&mut self, now: Timestamp) -> Option<Task> {
        while self.running.is_none() {
            let task = self.waiting.pop_front()?;
            if matches!(task, Task::HoldPrompt) {
                continue;
            }
            if task.changes_repository() {
                self.unfinished = Some(now);
            }
            self.running = Some(RunningTask { task: task.clone(), is_abandoned: false });
            return Some(task);
        }
        None
    }

    /// Returns whether the task that ran was still wanted.
    pub(super) fn finish(&mut self) -> bool {
        self.unfinished = None;
        self.running.take().is_some_and(|running| !running.is_abandoned)
    }
}
