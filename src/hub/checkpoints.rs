//! A checkpoint before and after each turn, and what they allow: a diff, and an undo.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use jiff::Timestamp;
use serde_json::json;

use super::Hub;
use super::api::{Changes, Undo};
use super::clients::Caller;
use super::flush::Batch;
use super::session::Session;
use crate::session::{Header, Intent, Level, SessionId, Size};
use crate::text::count;
use crate::worktree::{Comparison, Turn, some_of};

/// How many of the others that worked in the same folder are named.
const NAMED: usize = 3;
const HEAD_MOVED: &str = "Commits were made or merged since this turn began, and they stay. What \
    is undone of them becomes an uncommitted change, which a later commit or merge carries on.";

/// What the hub knows about the turn that is being checkpointed.
#[derive(Default)]
pub struct Watch {
    /// The turn has begun, and its prompt waits for the first checkpoint.
    pub held_prompt: Option<String>,
    /// How many ended turns wait for their second checkpoint.
    pub sealing: usize,
    /// The files that the agent's edits account for.
    pub edited: HashSet<PathBuf>,
    /// Who else has worked in the folder.
    pub company: BTreeSet<String>,
    /// A failure that repeats in every turn is shown once.
    complaint: Option<String>,
    wants_seal: bool,
}

impl Watch {
    fn take_doubt(&mut self, root: &Path, changes: &Comparison) -> Option<String> {
        let (edited, company) =
            (std::mem::take(&mut self.edited), std::mem::take(&mut self.company));
        let unexplained: Vec<_> =
            changes.files.keys().filter(|path| !edited.contains(&root.join(path))).collect();
        if !company.is_empty() {
            let who = Vec::from_iter(company).join(" and ");
            Some(format!(
                "This folder was also open to {who} during the turn. Those changes cannot be \
                 told apart from the agent's."
            ))
        } else if !unexplained.is_empty() {
            Some(format!(
                "No edit by the agent accounts for {}. If you changed files during the turn, your \
                 changes cannot be told apart from those of its commands.",
                some_of(&unexplained)
            ))
        } else {
            None
        }
    }
}

impl Session {
    fn takes_checkpoints(&self) -> bool {
        self.record.header.work.root.is_some() && self.chores.settings.enabled
    }

    /// The first checkpoint reads every file, which can be done while the agent starts.
    pub fn warm_up_checkpoints(&mut self) {
        if self.takes_checkpoints() && self.record.header.turns == 0 {
            self.chore(|store, _| async move { store.begin_turn().await }, |_, _, _| {});
        }
    }

    /// For a turn that has just begun. The agent gets its prompt once the folder is recorded.
    pub fn open_turn(&mut self, prompt: Option<String>, batch: &mut Batch) {
        if let Some(setting) = &mut self.setting {
            setting.config.refresh().ok();
            self.chores.settings = setting.config.config.checkpoints;
        }
        self.outdate_check();
        self.watch.held_prompt = prompt;
        let records = self.takes_checkpoints();
        if !records && self.record.header.work.root.is_some() {
            self.record.history.unrecorded.push(self.record.header.turns);
        }
        if !records && self.chores.are_done() {
            return self.release_prompt(batch);
        }
        self.record.header.activity = records.then(|| Header::CHECKPOINTING.into());
        self.watch.wants_seal = records;
        let (number, began) = (self.record.header.turns, Timestamp::now());
        let work = move |store: crate::worktree::Store, _| async move {
            if !records {
                return Ok(None);
            }
            let (taken, head) = tokio::join!(store.begin_turn(), store.head());
            taken.map(|()| head)
        };
        self.chore(work, move |session, taken, batch| {
            match taken {
                Ok(head) if records => {
                    session.record.history.open =
                        Some(Turn { number, began, head, ..Turn::default() })
                }
                Ok(_) => {}
                Err(cause) => session.complain(number, cause),
            }
            if session.record.header.turns == number {
                session
                    .record
                    .header
                    .activity
                    .take_if(|activity| activity == Header::CHECKPOINTING);
                session.release_prompt(batch);
            }
        });
    }

    fn release_prompt(&mut self, batch: &mut Batch) {
        let Some(prompt) = self.watch.held_prompt.take() else { return };
        // An agent knows its own commands only at the start of a prompt.
        let news =
            if prompt.starts_with('/') { String::new() } else { self.record.history.take_news() };
        self.record.has_history = true;
        self.order(Intent::Prompt(news + &prompt), batch);
    }

    fn complain(&mut self, turn: u32, cause: String) {
        self.record.history.unrecorded.push(turn);
        if self.watch.complaint.replace(cause.clone()).as_ref() != Some(&cause) {
            self.notice(
                Level::Warning,
                format!("No checkpoint, so no undo for this turn. {cause}"),
            );
        }
    }

    /// For a turn that has just ended. The session is not idle until this is done.
    pub fn seal_turn(&mut self) {
        let never_ran = self.watch.held_prompt.take().is_some();
        if never_ran && std::mem::take(&mut self.watch.wants_seal) {
            let forget =
                |session: &mut Session, _, _: &mut Batch| session.record.history.open = None;
            return self.chore(|_, _| async { Ok(()) }, forget);
        }
        let was_recorded =
            std::mem::take(&mut self.watch.wants_seal) || self.record.history.open.is_some();
        if never_ran || !was_recorded && self.record.history.checkout.is_none() {
            return;
        }
        self.watch.sealing += 1;
        self.chore(
            |store, mut history| async move {
                let changes = match &history.open {
                    Some(open) => store.end_turn(open.number).await?,
                    None => Comparison::default(),
                };
                if changes.files.is_empty() && history.open.is_some() {
                    return Ok((changes, None));
                }
                history.turns.extend(history.open.take());
                let all = async { store.diffs(&history.changes(&store, None).await?).await };
                Ok((changes, all.await.ok().map(|diffs| Size::of(&diffs))))
            },
            |session, sealed, _| {
                session.watch.sealing -= 1;
                let open = session.record.history.open.take();
                let number = open.as_ref().map_or(session.record.header.turns, |open| open.number);
                let (changes, size) =
                    sealed.map_err(|cause| session.complain(number, cause)).unwrap_or_default();
                let doubt = session.watch.take_doubt(&session.root().unwrap_or_default(), &changes);
                let work = &mut session.record.header.work;
                work.size = size.unwrap_or(work.size);
                if let Some(turn) = open.filter(|_| changes != Comparison::default()) {
                    let files = some_of(&Vec::from_iter(changes.files.keys()));
                    session.record.history.turns.push(Turn { files, doubt, ..turn });
                }
            },
        );
    }

    fn outdate_check(&mut self) {
        self.record.header.work.check.iter_mut().for_each(|check| check.outdated = true);
    }

    pub fn show_changes(&mut self, turn: Option<u32>, caller: &Caller) -> Result<(), String> {
        let root = self.root()?;
        let (header, history) = (&self.record.header, &self.record.history);
        if turn.is_some_and(|turn| turn == 0 || turn > header.turns) {
            return Err(format!(
                "Session {} has had {}.",
                header.id,
                count(header.turns as usize, "turn")
            ));
        }
        if turn.is_some() || history.checkout.is_none() {
            self.check_recorded()?;
        }
        let work = move |store, history: crate::worktree::History| async move {
            let changes = history.changes(&store, turn).await?;
            let (diffs, turns) = (store.diffs(&changes).await?, history.numbers());
            let mixed = (!changes.mixed.is_empty()).then(|| {
                let paths = some_of(&Vec::from_iter(&changes.mixed));
                format!("Changes made between turns show too, in {paths}.")
            });
            let remarks = [left_out(&changes), mixed, history.gaps().filter(|_| turn.is_none())];
            Ok(Changes {
                root,
                turn,
                turns,
                diffs,
                remarks: remarks.into_iter().flatten().collect(),
            })
        };
        self.errand(caller, work, move |session, changes, _| {
            if turn.is_none() {
                session.record.header.work.size = Size::of(&changes.diffs);
            }
            changes
        })
    }

    fn check_recorded(&self) -> Result<(), String> {
        if !self.chores.settings.enabled && self.record.history.turns.is_empty() {
            return Err(
                "Checkpoints are switched off in the config, so no changes were recorded.".into()
            );
        }
        Ok(())
    }

    /// Refuses while the agent may be changing files.
    pub fn check_at_rest(&self, before: &str) -> Result<(), String> {
        if self.in_turn() || self.is_live() && self.has_work() {
            let id = self.id();
            return Err(format!(
                "Session {id} is in a turn. Wait for it or interrupt it, then {before}."
            ));
        }
        Ok(())
    }

    fn undo(
        &mut self,
        undo: Undo,
        mut remarks: Vec<String>,
        caller: &Caller,
    ) -> Result<(), String> {
        let root = self.root()?;
        self.check_at_rest("undo")?;
        self.check_recorded()?;
        let Undo { turn, redo, applies } = undo;
        let work = move |store: crate::worktree::Store, history: crate::worktree::History| async move {
            let Turn { number, began, head, doubt, .. } = history.pick(turn, redo)?.clone();
            if history.checkout.as_ref().is_some_and(|checkout| !checkout.exists) {
                return Err("Its worktree was removed when the session was closed.".into());
            }
            let changes = store.turn(number).await?;
            remarks.extend(doubt.filter(|_| !redo).into_iter().chain(left_out(&changes)));
            if !redo && store.head().await != head {
                remarks.push(HEAD_MOVED.into());
            }
            let steps = store.still_to_do(if redo { changes } else { changes.reversed() }).await?;
            let diffs = store.diffs(&steps).await?;
            if applies {
                store
                    .restore(
                        &steps,
                        UNIX_EPOCH + began.duration_since(Timestamp::UNIX_EPOCH).unsigned_abs(),
                    )
                    .await?;
            }
            Ok((
                number,
                Changes { root, turn: Some(number), turns: history.numbers(), diffs, remarks },
            ))
        };
        self.errand(caller, work, move |session, (number, changes), batch| {
            if applies {
                session.record_undo(number, redo, changes.diffs.len(), batch);
            }
            changes
        })?;
        if applies {
            self.chore(
                |store, history| async move { store.diffs(&history.changes(&store, None).await?).await },
                |session, diffs, _| {
                    diffs.iter().for_each(|diffs| session.record.header.work.size = Size::of(diffs))
                },
            );
        }
        Ok(())
    }

    fn record_undo(&mut self, turn: u32, redo: bool, files: usize, batch: &mut Batch) {
        let undone = &mut self.record.history.undone;
        undone.retain(|number| *number != turn);
        undone.extend((!redo).then_some(turn));
        self.outdate_check();
        batch.event(self.id(), if redo { "redo" } else { "undo" }, json!({"turn": turn}));
        let what = if redo { "restored" } else { "undone" };
        self.notice(Level::Info, format!("Turn {turn} was {what}: {}", count(files, "file")));
    }
}

fn left_out(changes: &Comparison) -> Option<String> {
    let paths = Vec::from_iter(&changes.uncovered);
    (!paths.is_empty()).then(|| {
        format!(
            "Also changed, but too large, unreadable or ignored for a checkpoint: {}.",
            some_of(&paths)
        )
    })
}

impl Hub {
    pub(super) fn undo(
        &mut self,
        id: SessionId,
        undo: Undo,
        caller: &Caller,
    ) -> Result<(), String> {
        let root = self.load(id)?.root()?;
        let others = self.working_in(&root).filter(|other| other.id() != id);
        let remarks = others
            .map(|other| {
                format!("Session {} is working in this folder now.", other.record.header.name)
            })
            .collect();
        let applies = undo.applies;
        self.load(id)?.undo(undo, remarks, caller)?;
        if applies {
            self.keep_company(&root, &format!("an undo in session {id}"));
        }
        Ok(())
    }

    fn working_in(&mut self, root: &Path) -> impl Iterator<Item = &mut Session> {
        self.sessions.values_mut().filter(move |session| {
            session.record.header.work.root.as_deref() == Some(root) && session.in_turn()
        })
    }

    /// Tells the turns that are running in a checkout that something else changes it too.
    pub(super) fn keep_company(&mut self, root: &Path, who: &str) {
        for session in self.working_in(root) {
            session.watch.company.insert(who.into());
        }
    }

    /// Tells the turns that are running in one checkout of each other.
    pub(super) fn note_company(&mut self) {
        let mut rooms: BTreeMap<&Path, Vec<_>> = BTreeMap::new();
        for session in self.sessions.values_mut() {
            let is_working = session.in_turn() || session.watch.sealing > 0;
            let header = &session.record.header;
            if let Some(root) = header.work.root.as_deref().filter(|_| is_working) {
                rooms.entry(root).or_default().push((&header.name, &mut session.watch.company));
            }
        }
        for room in rooms.values_mut().filter(|room| room.len() > 1) {
            let names: Vec<&String> = room.iter().map(|(name, _)| *name).take(NAMED + 1).collect();
            for (own, company) in room.iter_mut().filter(|(_, company)| company.len() < NAMED) {
                let others = names.iter().filter(|name| *name != own).take(NAMED);
                company.extend(others.map(|name| format!("session {name}")));
            }
        }
    }
}
