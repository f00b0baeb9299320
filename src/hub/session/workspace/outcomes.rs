//! What the end of each task changes in the workspace, and what the transcript says of it.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::{Workspace, bracketed, reverted};
use crate::api::{Refusal, Shipped};
use crate::hub::caller::ReplyTo;
use crate::hub::session::effects::Step;
use crate::hub::session::folder_jobs::{FolderOutcome, ShipOutcome, Task};
use crate::journal::List;
use crate::session::{Level, Occurrence, Size, Transcript};
use crate::text::count;
use crate::worktree::{Checkout, Comparison, Naming, Recovered, Retraction, Turn, some_of};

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

impl Workspace {
    /// Takes the outcome of the running task. `turns` is how many the session has had.
    pub fn task_ended(
        &mut self,
        outcome: FolderOutcome,
        turns: u32,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<Milestone> {
        let is_wanted = self.tasks.finish();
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
                    if checkout.heritage.take_if(|_| outcome.is_ok()).is_some() {
                        self.tasks.schedule(Task::Measure);
                    }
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
            self.tasks.schedule(Task::SetUpWorktree);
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
        self.tasks.schedule_first(Task::Measure);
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

    fn complain(&mut self, turn: u32, cause: String, transcript: &mut Transcript, step: &mut Step) {
        self.note_unrecorded(turn, step);
        if self.last_complaint.as_ref() != Some(&cause) {
            let text = format!("No checkpoint, so no undo for this turn. {cause}");
            transcript.notice(Level::Warning, text, step.now);
            self.last_complaint = Some(cause);
        }
    }
}

fn answer<T: Serialize>(reply: ReplyTo<T>, outcome: Result<T, String>, step: &mut Step) {
    step.reply(reply, outcome.map_err(Refusal::Workspace));
}
