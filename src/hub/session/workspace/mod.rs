//! A session's folder: its worktree, its checkpoints, and what the agent has yet to hear of them.

mod outcomes;
mod tasks;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::authorship::Authorship;
use super::effects::{Action, Step};
use super::folder_jobs::{CheckJob, CheckOutcome, FolderJob, Task};
use crate::api::{Origin, Refusal};
use crate::config::{Config, Followed};
use crate::journal::List;
use crate::session::{Checked, Exit, PullRequest, Work};
use crate::worktree::{Checkout, Comparison, History, Naming, Revert, Turn};
pub use outcomes::Milestone;
use tasks::Tasks;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredWorkspace {
    pub work: Work,
    pub checkout: Option<Checkout>,
    /// The first checkpoint of this turn is stored, and its second is not.
    pub open_turn: Option<Turn>,
    pub undone: Vec<u32>,
    pub told: Vec<u32>,
    pub reverts: Vec<Revert>,
    pub news: Vec<String>,
    pub allowed_hooks: Vec<String>,
    /// When a task began that changes the repository, and whose end is not known yet.
    pub unfinished: Option<Timestamp>,
}

#[derive(Default)]
pub struct Workspace {
    work: Work,
    history: History,
    pub authorship: Authorship,
    /// What the agent is to hear with the next prompt.
    news: Vec<String>,
    /// The seals of the changed hooks that the user has seen and let run.
    allowed_hooks: Vec<String>,
    pub tasks: Tasks,
    /// A check counts as running until its process has gone, also after it was cancelled.
    is_checking: bool,
    /// git runs in the environment of the last client that could change the session.
    origin: Option<Arc<Origin>>,
    /// A failure that repeats in every turn is shown once.
    last_complaint: Option<String>,
}

impl Workspace {
    pub fn restore(stored: StoredWorkspace, turns: Vec<Turn>, unrecorded: Vec<u32>) -> Workspace {
        let StoredWorkspace {
            mut work,
            checkout,
            open_turn,
            undone,
            told,
            reverts,
            news,
            allowed_hooks,
            unfinished,
        } = stored;
        work.check.take_if(|check| check.passed.is_none());
        let (turns, unrecorded) = (Arc::new(turns), Arc::new(unrecorded));
        let history = History {
            checkout,
            open: open_turn,
            turns,
            unrecorded,
            undone,
            told,
            reverts,
            witness: None,
        };
        let mut tasks = Tasks::restore(unfinished);
        if let Some(Naming::After(task)) = history.checkout.as_ref().map(|it| &it.naming) {
            tasks.schedule(Task::NameBranch(task.clone()));
        }
        Workspace { work, history, news, allowed_hooks, tasks, ..Workspace::default() }
    }

    pub fn stored(&self) -> StoredWorkspace {
        StoredWorkspace {
            work: self.work.clone(),
            checkout: self.history.checkout.clone(),
            open_turn: self.history.open.clone(),
            undone: self.history.undone.clone(),
            told: self.history.told.clone(),
            reverts: self.history.reverts.clone(),
            news: self.news.clone(),
            allowed_hooks: self.allowed_hooks.clone(),
            unfinished: self.tasks.unfinished(),
        }
    }

    pub fn work(&self) -> &Work {
        &self.work
    }

    pub fn checkout(&self) -> Option<&Checkout> {
        self.history.checkout.as_ref()
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn allowed_hooks(&self) -> &[String] {
        &self.allowed_hooks
    }

    pub fn origin(&self) -> Option<&Arc<Origin>> {
        self.origin.as_ref()
    }

    pub fn has_open_turn(&self) -> bool {
        self.history.open.is_some()
    }

    pub fn has_checkpoints(&self) -> bool {
        !self.history.turns.is_empty()
    }

    pub fn name_branch(&mut self, task: &str) {
        let checkout = self.history.checkout.as_mut();
        if let Some(checkout) = checkout.filter(|it| it.naming == Naming::AwaitsTask) {
            checkout.naming = Naming::After(task.into());
            self.tasks.schedule(Task::NameBranch(task.into()));
        }
    }

    /// Takes a newer state of the pull request, unless another one has taken its place.
    pub fn note_pull_request(&mut self, found: PullRequest) {
        if let Some(known) = self.work.pull_request.as_mut().filter(|it| it.url == found.url) {
            *known = found;
        }
    }

    pub fn is_checking(&self) -> bool {
        self.is_checking
    }

    pub fn use_origin(&mut self, origin: &Arc<Origin>) {
        self.origin = Some(Arc::clone(origin));
    }

    /// A plain folder may have become a repository since the session last ran.
    pub fn learn_root(&mut self, root: Option<PathBuf>) {
        self.work.root = self.work.root.take().or(root);
    }

    pub fn settle_in(&mut self, project: PathBuf, root: Option<PathBuf>) {
        self.work.project = project;
        self.learn_root(root);
    }

    /// Starts the next task, unless one is running.
    pub fn advance(&mut self, cwd: &Path, config: &Followed, step: &mut Step) {
        let Some(task) = self.tasks.start_next(step.now) else { return };
        let is_shared = self.history.checkout.is_none();
        let witness = self.has_open_turn().then(|| self.authorship.witness(is_shared)).flatten();
        step.act(Action::Folder(Box::new(FolderJob {
            task,
            began: step.now,
            root: self.work.root.clone().unwrap_or_default(),
            cwd: cwd.to_owned(),
            project: self.work.project.clone(),
            history: History { witness, ..self.history.clone() },
            config: config.clone(),
            origin: self.origin.clone(),
            guest: None,
        })));
    }

    /// The session is about to run again, so its worktree is no longer one that was left behind.
    pub fn reopen(&mut self) {
        self.work.kept = None;
    }

    pub fn cancel_preparing(&mut self, step: &mut Step) {
        self.tasks.abandon(|task| matches!(task, Task::MakeWorktree | Task::SetUpWorktree));
        step.act(Action::CancelFolderCommand);
    }

    pub fn tidy(&mut self) {
        if self.history.checkout.is_some() {
            self.tasks.schedule(Task::TidyWorktree);
        }
    }

    pub fn takes_checkpoints(&self, config: &Config) -> bool {
        self.work.root.is_some() && config.checkpoints.enabled
    }

    pub fn begin_turn(&mut self, number: u32, config: &Config, step: &mut Step) {
        self.outdate_check();
        self.authorship.turn_began(step.now);
        if self.takes_checkpoints(config) {
            return self.tasks.schedule(Task::BeginTurn { number, began: step.now });
        }
        if self.work.root.is_some() {
            self.note_unrecorded(number, step);
        }
        self.tasks.schedule(Task::HoldPrompt);
    }

    /// Forgets a turn whose prompt never reached the agent.
    pub fn abandon_turn(&mut self, number: u32) {
        self.tasks.abandon(|task| match task {
            Task::BeginTurn { number: theirs, .. } => *theirs == number,
            task => matches!(task, Task::HoldPrompt),
        });
        self.history.open.take_if(|open| open.number == number);
    }

    pub fn end_turn(&mut self) {
        if self.tasks.is_beginning_turn() || self.has_open_turn() || self.history.checkout.is_some()
        {
            self.tasks.schedule(Task::EndTurn);
        } else {
            self.authorship.take_doubt(Path::new(""), &Comparison::default());
        }
    }

    pub fn add_time(&mut self, millis: u64) {
        self.work.millis += millis;
    }

    pub fn tell_later(&mut self, news: &str) {
        self.news.push(bracketed(news));
    }

    pub fn news(&self) -> &[String] {
        &self.news
    }

    /// The agent goes back to when this was the news. It will never know of the rewound turns.
    pub fn go_back(&mut self, news: Vec<String>, is_rewound: impl Fn(u32) -> bool) {
        self.news = news;
        self.history.told =
            self.history.undone.iter().copied().filter(|it| is_rewound(*it)).collect();
    }

    /// What a fork has to hear of the user's work on the files of these turns.
    pub fn news_for_fork(
        &self,
        knows: impl Fn(u32) -> bool,
        is_rewound: impl Fn(u32) -> bool,
    ) -> Vec<String> {
        let mut history = self.history.clone();
        history.told =
            history.undone.iter().copied().filter(|it| !knows(*it) || is_rewound(*it)).collect();
        let reverts = self.history.reverts.iter().filter(|revert| knows(revert.after_turn));
        let reverts = reverts.map(|revert| bracketed(&reverted(revert)));
        [history.take_news()].into_iter().chain(reverts).filter(|news| !news.is_empty()).collect()
    }

    pub fn take_over_news(&mut self, news: Vec<String>) {
        self.news.extend(news);
    }

    /// What the agent has yet to hear of the user's work on its files. It then counts as told.
    pub fn take_news(&mut self) -> String {
        self.history.take_news() + &std::mem::take(&mut self.news).concat()
    }

    fn note_unrecorded(&mut self, turn: u32, step: &mut Step) {
        if !self.history.unrecorded.ends_with(&[turn]) {
            Arc::make_mut(&mut self.history.unrecorded).push(turn);
            step.store_entry(List::UnrecordedTurns, turn, &());
        }
    }

    fn outdate_check(&mut self) {
        if let Some(check) = &mut self.work.check {
            check.outdated = true;
        }
    }

    pub fn start_check(&mut self, job: CheckJob, step: &mut Step) -> Result<(), Refusal> {
        if self.is_checking {
            return Err(Refusal::CheckRunning(step.id));
        }
        self.is_checking = true;
        self.work.check = Some(Checked {
            command: job.command.clone(),
            passed: None,
            how: String::new(),
            millis: 0,
            outdated: false,
        });
        step.act(Action::Check(Box::new(job)));
        Ok(())
    }

    pub fn cancel_check(&mut self, step: &mut Step) {
        if self.work.check.take_if(|check| check.passed.is_none()).is_some() {
            step.act(Action::CancelCheck);
        }
    }

    pub fn check_ended(&mut self, outcome: &CheckOutcome) {
        self.is_checking = false;
        match (outcome, &mut self.work.check) {
            (CheckOutcome::Ran { exit, millis }, Some(check)) => {
                check.passed = Some(*exit == Exit::Code(0));
                check.how = exit.to_string();
                check.millis = *millis;
            }
            _ => self.work.check = None,
        }
    }
}

fn reverted(revert: &Revert) -> String {
    format!(
        "I reverted {}. Do not bring that back, and read a file before you edit it.",
        revert.what
    )
}

/// News stands apart from the prompt that it comes with.
fn bracketed(news: &str) -> String {
    format!("[{news}]\n\n")
}
