//! Taking changes back: a turn, some files or hunks, or all from one turn on.

use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use jiff::Timestamp;

use super::folder::{left_out, shown};
use crate::api::{Changes, Portion, Undo};
use crate::diff::{CONTEXT, FileDiff};
use crate::hub::session::{FolderJob, Retract};
use crate::text::count;
use crate::worktree::{Comparison, Error, Retraction, Reversal, Revert, Store, some_of};

const HEAD_MOVED: &str = "Commits were made or merged since this turn began, and they stay. What \
    is undone of them becomes an uncommitted change, which a later commit or merge carries on.";

pub struct Retractor<'a> {
    pub job: &'a FolderJob,
    pub store: &'a Store,
}

struct Plan {
    what: Retraction,
    steps: Comparison,
    turn: Option<u32>,
    /// The changes that go back began at this time.
    since: Timestamp,
    remarks: Vec<String>,
}

fn refused<T>(words: String) -> Result<T, Error> {
    Err(Error::Refused(words))
}

impl Retractor<'_> {
    pub async fn run(
        &self,
        wish: Retract,
        mut remarks: Vec<String>,
    ) -> Result<(Changes, Option<Retraction>), Error> {
        let (store, history, applies) = (self.store, &self.job.history, wish.applies());
        if history.checkout.as_ref().is_some_and(|checkout| !checkout.exists) {
            return refused("Its worktree was removed when the session was closed.".into());
        }
        let mut plan = match wish {
            Retract::Undo(Undo { turn: None, redo: true, .. })
                if let Some(revert) = history.revert_to_redo() =>
            {
                self.unrevert(revert).await?
            }
            Retract::Undo(undo) => self.undo(undo).await?,
            Retract::Revert { portion, after_turn } => self.revert(portion, after_turn).await?,
            Retract::Rewind { turn, .. } => self.rewind(turn).await?,
        };
        remarks.append(&mut plan.remarks);
        plan.steps.unaccounted.clear();
        let reversal =
            Reversal::of(store, plan.steps).await.map_err(|cause| reworded(cause, &plan.what))?;
        let changes = shown(&reversal.steps, self.job, store).await?;
        if let Retraction::Revert(revert) = &mut plan.what {
            if changes.diffs.is_empty() {
                return refused("That is reverted already.".into());
            }
            revert.what = described(&changes.diffs);
            if applies {
                store.record(revert.checkpoint(), &reversal.steps).await?;
            }
        }
        if applies {
            let left = reversal.apply(store, &plan.what, plan.since, self.job.began).await?;
            remarks.extend(left.map(|left| left.as_leftover()));
        }
        let changes = Changes { turn: plan.turn, remarks, ..changes };
        Ok((changes, applies.then_some(plan.what)))
    }

    async fn undo(&self, Undo { turn, redo, .. }: Undo) -> Result<Plan, Error> {
        let (store, history) = (self.store, &self.job.history);
        let turn = history.pick(turn, redo).map_err(Error::Refused)?;
        let (number, changes) = (turn.number, store.turn(turn.number).await?);
        for revert in history.reverts.iter().filter(|revert| revert.after_turn >= number) {
            let reverted = store.recorded(revert.checkpoint()).await?;
            if reverted.files.keys().any(|path| changes.files.contains_key(path)) {
                return refused(format!(
                    "After turn {number} you reverted {}. Put that back first with a redo, or rewind.",
                    revert.what
                ));
            }
        }
        let mut remarks = Vec::from_iter(turn.doubt.clone().filter(|_| !redo));
        remarks.extend(left_out(&changes));
        if !redo && store.head().await != turn.head {
            remarks.push(HEAD_MOVED.into());
        }
        let (what, steps) = match redo {
            true => (Retraction::Redo(number), changes),
            false => (Retraction::Undo(number), changes.reversed()),
        };
        Ok(Plan { what, steps, turn: Some(number), since: turn.began, remarks })
    }

    async fn unrevert(&self, revert: &Revert) -> Result<Plan, Error> {
        let steps = self.store.recorded(revert.checkpoint()).await?.reversed();
        let what = Retraction::Unrevert(revert.clone());
        Ok(Plan { what, steps, turn: None, since: Timestamp::MAX, remarks: Vec::new() })
    }

    async fn revert(&self, portion: Portion, after_turn: u32) -> Result<Plan, Error> {
        let (Portion { turn, paths, hunks, version, .. }, history) = (portion, &self.job.history);
        if let Some(turn) = turn.filter(|turn| history.undone.contains(turn)) {
            return refused(format!("Turn {turn} is already undone."));
        }
        let mut changes = history.changes(self.store, turn).await?;
        let paths = paths.iter().map(|path| self.located(path, &changes, turn));
        let paths = paths.collect::<Result<Vec<_>, _>>()?;
        changes.files.retain(|path, _| paths.iter().any(|wanted| path.starts_with(wanted)));
        if version.is_some_and(|seen| changes.files.keys().any(|it| changes.version_of(it) != seen))
        {
            return refused("That file has changed since it was shown. Look at it again.".into());
        }
        let is_foreign =
            |path: &&PathBuf| changes.mixed.contains(*path) || changes.unaccounted.contains(*path);
        let foreign = Vec::from_iter(changes.files.keys().filter(is_foreign));
        let remarks = (!foreign.is_empty()).then(|| {
            format!("Not all of this may be the session's work, in {}.", some_of(&foreign))
        });
        let number = history.reverts.last().map_or(1, |last| last.number + 1);
        let revert =
            Revert { number, after_turn, undone: history.undone.len(), what: String::new() };
        Ok(Plan {
            what: Retraction::Revert(revert),
            steps: self.store.reverting(changes, hunks).await?,
            turn,
            since: history.began_from(turn.unwrap_or_default()),
            remarks: remarks.into_iter().collect(),
        })
    }

    /// A path as the diffs name it, or else as it leads from the client's folder.
    fn located(
        &self,
        given: &Path,
        changes: &Comparison,
        turn: Option<u32>,
    ) -> Result<PathBuf, Error> {
        let here = self.job.origin.as_ref().map_or(&self.job.cwd, |origin| &origin.folder);
        let below_root = |folder: &PathBuf| {
            let mut path = PathBuf::new();
            for part in folder.join(given).components() {
                if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
            }
            Some(path.strip_prefix(&self.job.root).ok()?.to_owned())
        };
        // `.` means the client's folder, where the top of the checkout would take every change.
        let is_dotted = given.starts_with(".") || given.starts_with("..");
        let folders = if is_dotted { [here, &self.job.root] } else { [&self.job.root, here] };
        let folders = &folders[..if is_dotted && here.starts_with(&self.job.root) { 1 } else { 2 }];
        let has_changed =
            |wanted: &PathBuf| changes.files.keys().any(|path| path.starts_with(wanted));
        folders.iter().copied().filter_map(below_root).find(has_changed).ok_or_else(|| {
            let among = turn
                .map_or("the session's changes".into(), |it| format!("the changes of turn {it}"));
            Error::Refused(format!(
                "{} is not among {among}. `watchdeck diff --stat` lists them.",
                given.display()
            ))
        })
    }

    async fn rewind(&self, turn: u32) -> Result<Plan, Error> {
        let (store, history) = (self.store, &self.job.history);
        let mut later = Comparison::default();
        store.add_up(&mut later, &history.standing_from(turn)).await?;
        if let Some(removed) = later.removed_turns.first() {
            return Err(Error::CheckpointRemoved(*removed));
        }
        let mixed = Vec::from_iter(later.mixed.iter().filter(|it| later.files.contains_key(*it)));
        if !mixed.is_empty() {
            return Err(reworded(
                Error::ChangedSince(mixed.into_iter().cloned().collect()),
                &Retraction::Rewind(turn),
            ));
        }
        let mut remarks = Vec::from_iter(left_out(&later));
        if !later.unaccounted.is_empty() {
            let paths = some_of(&Vec::from_iter(&later.unaccounted));
            remarks
                .push(format!("Left as they are, since no tool call accounts for them: {paths}."));
        }
        let first = history.turns.iter().find(|it| it.number >= turn);
        if let Some(first) = first
            && first.head != store.head().await
        {
            remarks.push(HEAD_MOVED.into());
        }
        let (what, steps) = (Retraction::Rewind(turn), later.credited().reversed());
        Ok(Plan { what, steps, turn: Some(turn), since: history.began_from(turn), remarks })
    }
}

/// Undoing later turns is no way out of a rewind's trouble.
fn reworded(cause: Error, what: &Retraction) -> Error {
    match (cause, what) {
        (Error::ChangedSince(paths), Retraction::Rewind(_)) => Error::Refused(format!(
            "Nothing was rewound, because changes that are not the session's would be lost in {}. \
             Rewind the conversation alone (--keep-files), and revert the agent's hunks or undo its \
             turns one by one.",
            some_of(&paths)
        )),
        (cause, _) => cause,
    }
}

/// Such as "1 hunk of a.rs, at line 12".
fn described(steps: &[FileDiff]) -> String {
    let paths = some_of(&Vec::from_iter(steps.iter().map(|file| &file.path)));
    let ([file], false) = (steps, steps.iter().any(|file| file.modes.contains(&None))) else {
        return format!("the changes to {paths}");
    };
    let first_change = |hunk: Range<usize>| file.lines[hunk].iter().find(|it| it.is_change());
    let lines =
        file.hunks(CONTEXT).into_iter().filter_map(first_change).map(|it| it.new.to_string());
    match Vec::from_iter(lines) {
        none if none.is_empty() => format!("the changes to {paths}"),
        lines => format!("{} of {paths}, at line {}", count(lines.len(), "hunk"), some_of(&lines)),
    }
}
