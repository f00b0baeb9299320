//! A session's folder: its worktree, its checkpoints, and the tasks that work on them. The tasks
//! run one after another, so a slow `git` holds up that session and nothing else.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::authorship::Authorship;
use super::effects::{Action, Step};
use super::folder_jobs::{
    CheckJob, CheckOutcome, FolderJob, FolderOutcome, Retract, ShipOutcome, Task,
};
use crate::api::{Origin, Refusal, Shipped};
use crate::config::{Config, Followed};
use crate::hub::caller::ReplyTo;
use crate::journal::List;
use crate::session::{Checked, Exit, Level, Occurrence, PullRequest, Size, Transcript, Work};
use crate::text::count;
use crate::worktree::{
    Checkout, Comparison, History, Naming, Recovered, Retraction, Revert, Turn, some_of,
};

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

/// What the end of a task means for the session as a whole.
pub enum Milestone {
    WorktreeReady,
    WorktreeFailed(String),
    /// This many files went back to before this turn, and the conversation is to follow.
    Rewound {
        turn: u32,
        files: usize,
    },
    PullRequestOpened,
    BranchNamed,
    Deleted,
}

struct RunningTask {
    task: Task,
    /// The turn or the start that the task was for has been given up.
    is_abandoned: bool,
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
    waiting: VecDeque<Task>,
    running: Option<RunningTask>,
    unfinished: Option<Timestamp>,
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
        let naming = history.checkout.as_ref().and_then(|checkout| match &checkout.naming {
            Naming::After(task) => Some(Task::NameBranch(task.clone())),
            Naming::Settled | Naming::AwaitsTask => None,
        });
        let waiting = unfinished.into_iter().map(Task::Recover).chain(naming).collect();
        Workspace {
            work,
            history,
            news,
            allowed_hooks,
            waiting,
            unfinished,
            ..Workspace::default()
        }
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
            unfinished: self.unfinished,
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

    /// Whether the next hub would have to learn what became of a task.
    pub fn has_unfinished_change(&self) -> bool {
        self.unfinished.is_some()
    }

    pub fn has_checkpoints(&self) -> bool {
        !self.history.turns.is_empty()
    }

    /// The tasks that are under way or to come, but for one that was abandoned.
    fn tasks(&self) -> impl Iterator<Item = &Task> {
        let running = self.running.iter().filter(|running| !running.is_abandoned);
        running.map(|running| &running.task).chain(&self.waiting)
    }

    pub fn has_tasks(&self) -> bool {
        self.running.is_some() || !self.waiting.is_empty()
    }

    pub fn holds_prompt(&self) -> bool {
        self.tasks().any(|task| matches!(task, Task::BeginTurn { .. } | Task::HoldPrompt))
    }

    pub fn is_beginning_turn(&self) -> bool {
        self.tasks().any(|task| matches!(task, Task::BeginTurn { .. }))
    }

    pub fn is_ending_turn(&self) -> bool {
        self.tasks().any(|task| matches!(task, Task::EndTurn))
    }

    /// No prompt may begin meanwhile, since it would go to the old conversation.
    pub fn is_rewinding(&self) -> bool {
        self.tasks().any(|task| match task {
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

    pub fn name_branch(&mut self, task: &str) {
        let checkout = self.history.checkout.as_mut();
        if let Some(checkout) = checkout.filter(|it| it.naming == Naming::AwaitsTask) {
            checkout.naming = Naming::After(task.into());
            self.schedule(Task::NameBranch(task.into()));
        }
    }

    /// Takes a newer state of the pull request, unless another one has taken its place.
    pub fn note_pull_request(&mut self, found: PullRequest) {
        if let Some(known) = self.work.pull_request.as_mut().filter(|it| it.url == found.url) {
            *known = found;
        }
    }

    pub fn is_being_deleted(&self) -> bool {
        self.tasks().any(|task| matches!(task, Task::DeleteCheckpoints(_)))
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

    pub fn schedule(&mut self, task: Task) {
        self.waiting.push_back(task);
    }

    fn abandon(&mut self, is_needless: impl Fn(&Task) -> bool) {
        self.waiting.retain(|task| !is_needless(task));
        if let Some(running) = &mut self.running {
            running.is_abandoned |= is_needless(&running.task);
        }
    }

    /// Starts the next task, unless one is running.
    pub fn advance(&mut self, cwd: &Path, config: &Followed, step: &mut Step) {
        while self.running.is_none()
            && let Some(task) = self.waiting.pop_front()
        {
            if matches!(task, Task::HoldPrompt) {
                continue;
            }
            if task.changes_repository() {
                self.unfinished = Some(step.now);
            }
            let is_shared = self.history.checkout.is_none();
            let witness =
                self.has_open_turn().then(|| self.authorship.witness(is_shared)).flatten();
            self.running = Some(RunningTask { task: task.clone(), is_abandoned: false });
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
    }

    /// The session is about to run again, so its worktree is no longer one that was left behind.
    pub fn reopen(&mut self) {
        self.work.kept = None;
    }

    pub fn cancel_preparing(&mut self, step: &mut Step) {
        self.abandon(|task| matches!(task, Task::MakeWorktree | Task::SetUpWorktree));
        step.act(Action::CancelFolderCommand);
    }

    pub fn tidy(&mut self) {
        if self.history.checkout.is_some() {
            self.schedule(Task::TidyWorktree);
        }
    }

    pub fn takes_checkpoints(&self, config: &Config) -> bool {
        self.work.root.is_some() && config.checkpoints.enabled
    }

    pub fn begin_turn(&mut self, number: u32, config: &Config, step: &mut Step) {
        self.outdate_check();
        self.authorship.turn_began(step.now);
        if self.takes_checkpoints(config) {
            return self.schedule(Task::BeginTurn { number, began: step.now });
        }
        if self.work.root.is_some() {
            self.note_unrecorded(number, step);
        }
        self.schedule(Task::HoldPrompt);
    }

    /// Forgets a turn whose prompt never reached the agent.
    pub fn abandon_turn(&mut self, number: u32) {
        self.abandon(|task| match task {
            Task::BeginTurn { number: theirs, .. } => *theirs == number,
            task => matches!(task, Task::HoldPrompt),
        });
        self.history.open.take_if(|open| open.number == number);
    }

    pub fn end_turn(&mut self) {
        if self.is_beginning_turn() || self.has_open_turn() || self.history.checkout.is_some() {
            self.schedule(Task::EndTurn);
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

    fn complain(&mut self, turn: u32, cause: String, transcript: &mut Transcript, step: &mut Step) {
        self.note_unrecorded(turn, step);
        if self.last_complaint.as_ref() != Some(&cause) {
            let text = format!("No checkpoint, so no undo for this turn. {cause}");
            transcript.notice(Level::Warning, text, step.now);
            self.last_complaint = Some(cause);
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

    /// Takes the outcome of the running task. `turns` is how many the session has had.
    pub fn task_ended(
        &mut self,
        outcome: FolderOutcome,
        turns: u32,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<Milestone> {
        let is_wanted = self.running.take().is_some_and(|running| !running.is_abandoned);
        self.unfinished = None;
        match outcome {
            FolderOutcome::Recovered(recovered) => {
                return self.recovered(recovered, turns, transcript, step);
            }
            FolderOutcome::WarmedUp | FolderOutcome::Measured(Err(_)) => {}
            FolderOutcome::TurnBegun { .. } if !is_wanted => {}
            FolderOutcome::TurnBegun { turn: Ok(turn), .. } => self.history.open = Some(turn),
            FolderOutcome::TurnBegun { number, turn: Err(cause) } => {
                self.complain(number, cause, transcript, step);
            }
            FolderOutcome::TurnEnded(ended) => self.turn_ended(ended, turns, transcript, step),
            FolderOutcome::Measured(Ok(size)) => self.work.size = size,
            FolderOutcome::WorktreeMade(Ok((checkout, remarks))) => {
                for remark in remarks {
                    transcript.notice(Level::Warning, remark, step.now);
                }
                return self.worktree_made(checkout, is_wanted);
            }
            FolderOutcome::WorktreeMade(Err(cause)) => {
                return is_wanted.then_some(Milestone::WorktreeFailed(cause));
            }
            FolderOutcome::WorktreeSetUp { copied, outcome } => {
                if let Some((checkout, copied)) = self.history.checkout.as_mut().zip(copied) {
                    checkout.copied = copied;
                    checkout.is_set_up = outcome.is_ok();
                    let inherited = checkout.heritage.take_if(|_| outcome.is_ok());
                    self.waiting.extend(inherited.map(|_| Task::Measure));
                }
                let milestone =
                    outcome.map_or_else(Milestone::WorktreeFailed, |()| Milestone::WorktreeReady);
                return is_wanted.then_some(milestone);
            }
            FolderOutcome::WorktreeTidied { kept } => self.tidied(kept, transcript, step),
            FolderOutcome::CheckpointsDeleted(reply, deleted) => {
                let milestone = deleted.is_ok().then_some(Milestone::Deleted);
                answer(reply, deleted.map(|()| self.work.kept.clone()), step);
                return milestone;
            }
            FolderOutcome::CheckpointsDropped(reply, dropped) => answer(reply, dropped, step),
            FolderOutcome::Diffed(reply, changes) => {
                if let Some(all) = changes.as_ref().ok().filter(|changes| changes.turn.is_none()) {
                    self.work.size = Size::of(all.credited());
                }
                answer(reply, changes, step);
            }
            FolderOutcome::BranchNamed(named) => {
                if let Some(checkout) = &mut self.history.checkout {
                    checkout.naming = Naming::Settled;
                    checkout.branch = named.unwrap_or(checkout.branch.clone());
                    self.work.branch = Some(checkout.branch.clone());
                }
                return Some(Milestone::BranchNamed);
            }
            FolderOutcome::Retracted(reply, outcome) => {
                let done = outcome.as_ref().ok().and_then(|(changes, what)| {
                    self.retracted(what.as_ref()?, changes.diffs.len(), transcript, step)
                });
                answer(reply, outcome.map(|(changes, _)| changes), step);
                return done;
            }
            FolderOutcome::Shipped(reply, outcome) => {
                return self.shipped(reply, *outcome, turns, transcript, step);
            }
        }
        None
    }

    /// Catches up with what became of the task that the last hub died in.
    fn recovered(
        &mut self,
        recovered: Result<Option<Recovered>, String>,
        turns: u32,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<Milestone> {
        match recovered {
            Ok(None) => {}
            Ok(Some(Recovered::Undone { what, files })) => {
                return self.retracted(&what, files, transcript, step);
            }
            Ok(Some(Recovered::Merged(words))) => self.merged(words, turns, transcript, step),
            Ok(Some(Recovered::WorktreeMade(checkout))) => {
                self.worktree_made(checkout, false);
            }
            Ok(Some(Recovered::TakenBack(words))) | Err(words) => {
                transcript.notice(Level::Warning, words, step.now);
            }
        }
        None
    }

    fn turn_ended(
        &mut self,
        ended: Result<(Comparison, Option<Size>), String>,
        turns: u32,
        transcript: &mut Transcript,
        step: &mut Step,
    ) {
        let open = self.history.open.take();
        let (changes, size) = ended.unwrap_or_else(|cause| {
            let number = open.as_ref().map_or(turns, |open| open.number);
            self.complain(number, cause, transcript, step);
            Default::default()
        });
        let root = self.work.root.as_deref().unwrap_or(Path::new(""));
        let doubt = self.authorship.take_doubt(root, &changes);
        self.work.size = size.unwrap_or(self.work.size);
        if let Some(turn) = open.filter(|_| changes != Comparison::default()) {
            let turn =
                Turn { files: some_of(&Vec::from_iter(changes.files.keys())), doubt, ..turn };
            step.store_entry(List::CheckpointedTurns, turn.number, &turn);
            Arc::make_mut(&mut self.history.turns).push(turn);
        }
    }

    fn worktree_made(&mut self, checkout: Checkout, is_wanted: bool) -> Option<Milestone> {
        self.work.branch = Some(checkout.branch.clone());
        self.work.merges_into.clone_from(&checkout.from);
        let is_set_up = self.history.checkout.insert(checkout).is_set_up;
        if is_wanted && !is_set_up {
            self.schedule(Task::SetUpWorktree);
        }
        (is_wanted && is_set_up).then_some(Milestone::WorktreeReady)
    }

    fn tidied(&mut self, kept: Option<String>, transcript: &mut Transcript, step: &mut Step) {
        match (&kept, &mut self.history.checkout) {
            (None, Some(checkout)) => {
                checkout.exists = false;
                checkout.is_set_up = false;
            }
            (Some(why), _) if kept != self.work.kept => {
                transcript.notice(Level::Warning, why.clone(), step.now);
            }
            _ => {}
        }
        self.work.kept = kept;
    }

    fn retracted(
        &mut self,
        what: &Retraction,
        files: usize,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<Milestone> {
        self.history.note(what);
        self.outdate_check();
        self.work.merged_after = None;
        self.waiting.push_front(Task::Measure);
        let counted = count(files, "file");
        let (occurrence, text) = match *what {
            Retraction::Rewind(turn) => return Some(Milestone::Rewound { turn, files }),
            Retraction::Undo(turn) => {
                (Occurrence::Undo { turn }, format!("Turn {turn} was undone: {counted}"))
            }
            Retraction::Redo(turn) => {
                (Occurrence::Redo { turn }, format!("Turn {turn} was restored: {counted}"))
            }
            Retraction::Revert(ref revert) => {
                self.tell_later(&reverted(revert));
                let files = revert.what.clone();
                (Occurrence::Revert { files, redo: false }, format!("Reverted {}", revert.what))
            }
            Retraction::Unrevert(ref revert) => {
                let (files, untold) = (revert.what.clone(), bracketed(&reverted(revert)));
                if self.news.pop_if(|news| *news == untold).is_none() {
                    self.tell_later(&format!("I put back what I had reverted: {files}."));
                }
                (Occurrence::Revert { files, redo: true }, format!("Put back {}", revert.what))
            }
        };
        step.log(occurrence);
        transcript.notice(Level::Info, text, step.now);
        None
    }

    fn shipped(
        &mut self,
        reply: ReplyTo<Shipped>,
        outcome: ShipOutcome,
        turns: u32,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<Milestone> {
        answer(reply, outcome.reply, step);
        self.allowed_hooks.extend(outcome.allowed_hooks);
        if let Some((commit, words)) = outcome.commit {
            self.work.committed_after = Some(turns);
            step.log(Occurrence::Commit { commit });
            transcript.notice(Level::Info, words, step.now);
        }
        outcome.merged.into_iter().for_each(|words| self.merged(words, turns, transcript, step));
        let opened = self.work.pull_request.insert(outcome.pull_request?);
        step.log(Occurrence::PullRequest { url: opened.url.clone() });
        transcript.notice(
            Level::Info,
            format!("Pushed {} for {}", opened.branch, opened.url),
            step.now,
        );
        Some(Milestone::PullRequestOpened)
    }

    fn merged(&mut self, words: String, turns: u32, transcript: &mut Transcript, step: &mut Step) {
        self.work.merged_after = Some(turns);
        self.work.kept = None;
        step.log(Occurrence::Merge { into: self.work.merges_into.clone() });
        transcript.notice(Level::Info, words, step.now);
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

fn answer<T: Serialize>(reply: ReplyTo<T>, outcome: Result<T, String>, step: &mut Step) {
    step.reply(reply, outcome.map_err(Refusal::Workspace));
}
