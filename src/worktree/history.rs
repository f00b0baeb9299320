//! Which turns of a session changed files, and what of that was taken back.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::{Error, refuse};
use super::{Checkout, Comparison, Store, Witness, some_of};

/// A copy shares the lists that grow with the turns, so it costs little.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub checkout: Option<Checkout>,
    /// The turn whose first checkpoint is stored, and whose second is not.
    pub open: Option<Turn>,
    pub turns: Arc<Vec<Turn>>,
    /// The turns that have no checkpoint.
    pub unrecorded: Arc<Vec<u32>>,
    /// In the order in which they were undone.
    pub undone: Vec<u32>,
    /// The undone turns that the agent knows of.
    pub told: Vec<u32>,
    /// The reverts that stand, oldest first.
    pub reverts: Vec<Revert>,
    /// With one, the running turn's changes are told apart from those of others.
    pub witness: Option<Witness>,
}

/// Some hunks or files that the user took back between two turns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revert {
    pub number: u32,
    pub after_turn: u32,
    /// This many turns were undone then, which tells what a redo is about.
    pub undone: usize,
    /// What was taken back, for a sentence.
    pub what: String,
}

impl Revert {
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::Revert { number: self.number, after_turn: self.after_turn }
    }
}

/// One stored pair of manifests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Checkpoint {
    Turn(u32),
    Revert { number: u32, after_turn: u32 },
}

impl Checkpoint {
    pub fn turn(self) -> u32 {
        let (Checkpoint::Turn(turn) | Checkpoint::Revert { after_turn: turn, .. }) = self;
        turn
    }

    pub(super) fn files(self) -> [String; 3] {
        ["before", "after", "others"].map(|part| match self {
            Checkpoint::Turn(number) => format!("turn-{number}.{part}"),
            Checkpoint::Revert { number, .. } => format!("revert-{number}.{part}"),
        })
    }
}

/// One way of changing files back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Retraction {
    Undo(u32),
    Redo(u32),
    Revert(Revert),
    Unrevert(Revert),
    /// Takes back this turn and all that followed it.
    Rewind(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub number: u32,
    pub began: Timestamp,
    /// The commit that was checked out as it began.
    pub head: Option<String>,
    /// A few of its files, for a sentence.
    pub files: String,
    /// Why some of its changes may not be the agent's.
    pub doubt: Option<String>,
}

impl History {
    /// The turn that an undo, or the undoing of an undo, is about, or else why there is none.
    pub fn pick(&self, number: Option<u32>, redo: bool) -> Result<&Turn, String> {
        let is_undone = |turn: &Turn| self.undone.contains(&turn.number);
        let number = match (number, redo) {
            (Some(number), _) => number,
            (None, true) => *self.undone.last().ok_or("No turn of this session is undone.")?,
            (None, false) => {
                let last =
                    self.turns.iter().rfind(|turn| !is_undone(turn) && !turn.files.is_empty());
                last.ok_or("There is nothing to undo: no turn has changes in a checkpoint.")?.number
            }
        };
        match self.turns.iter().find(|turn| turn.number == number) {
            None => Err(format!("Turn {number} has no changes in a checkpoint.")),
            Some(turn) if turn.files.is_empty() => {
                Err(format!("Turn {number} changed only what a checkpoint does not cover."))
            }
            Some(turn) if is_undone(turn) == redo => Ok(turn),
            Some(_) if redo => Err(format!("Turn {number} is not undone.")),
            Some(_) => Err(format!("Turn {number} is already undone.")),
        }
    }

    /// The revert that a redo puts back, unless a turn was undone since.
    pub fn revert_to_redo(&self) -> Option<&Revert> {
        self.reverts.last().filter(|revert| revert.undone >= self.undone.len())
    }

    /// The turns and reverts that stand from this turn on, in the order in which they happened.
    pub fn standing_from(&self, first: u32) -> Vec<Checkpoint> {
        let turns = self.turns.iter().map(|turn| turn.number);
        let turns = turns.filter(|number| !self.undone.contains(number)).map(Checkpoint::Turn);
        let all = turns.chain(self.reverts.iter().map(Revert::checkpoint));
        let mut standing = Vec::from_iter(all.filter(|it| it.turn() >= first));
        standing.sort_by_key(|it| it.turn());
        standing
    }

    /// When the first turn with changes began, from this one on.
    pub fn began_from(&self, first: u32) -> Timestamp {
        let turn = self.turns.iter().find(|turn| turn.number >= first);
        turn.map_or(Timestamp::MAX, |turn| turn.began)
    }

    pub fn note(&mut self, done: &Retraction) {
        match *done {
            Retraction::Undo(turn) if self.undone.contains(&turn) => {}
            Retraction::Undo(turn) => self.undone.push(turn),
            Retraction::Redo(turn) => self.undone.retain(|number| *number != turn),
            Retraction::Revert(ref revert) => self.reverts.push(revert.clone()),
            Retraction::Unrevert(ref revert) => self.reverts.retain(|other| other != revert),
            Retraction::Rewind(first) => {
                self.reverts.retain(|revert| revert.after_turn < first);
                let later = self.standing_from(first);
                self.undone.extend(later.into_iter().rev().map(Checkpoint::turn));
            }
        }
    }

    /// The turns that have something to show.
    pub fn numbers(&self) -> Vec<u32> {
        self.turns.iter().chain(&self.open).map(|turn| turn.number).collect()
    }

    /// What one turn changed, or else the whole session.
    pub async fn changes(&self, store: &Store, turn: Option<u32>) -> Result<Comparison, Error> {
        let running = self.open.as_ref().map(|open| open.number);
        match turn {
            Some(_) if turn == running => return store.turn_so_far(self.witness.clone()).await,
            Some(number) if self.numbers().contains(&number) => return store.turn(number).await,
            Some(number) if self.unrecorded.contains(&number) => {
                refuse!("Turn {number} has no checkpoint, so its changes are unknown.");
            }
            Some(_) => return Ok(Comparison::default()),
            None => {}
        }
        if let Some(checkout) = self.checkout.as_ref().filter(|checkout| checkout.is_set_up) {
            checkout.verify(store).await?;
            return store.since_start().await;
        }
        // In a shared folder, what happened between turns is not the session's.
        let mut all = Comparison::default();
        store.add_up(&mut all, &self.standing_from(0)).await?;
        if running.is_some() {
            all.extend(store.turn_so_far(self.witness.clone()).await?);
        } else if let Some(number) = all.removed_turns.last().filter(|_| all.files.is_empty()) {
            return Err(Error::CheckpointRemoved(*number));
        }
        Ok(all)
    }

    /// Why the sum of a session's turns may not be all that it changed.
    pub fn gaps(&self) -> Option<String> {
        let numbers: Vec<String> = self.unrecorded.iter().map(u32::to_string).collect();
        (self.checkout.is_none() && !numbers.is_empty())
            .then(|| format!("Left out, for want of a checkpoint: turn {}.", some_of(&numbers)))
    }

    /// What the agent has yet to hear of undoing and restoring. It then counts as told.
    pub fn take_news(&mut self) -> String {
        if self.told == self.undone {
            return String::new();
        }
        let news = |turn: &Turn| {
            let Turn { number, files, .. } = turn;
            match (self.undone.contains(number), self.told.contains(number)) {
                (true, false) => Some(format!(
                    "[I undid the changes that you made to files in turn {number}. These are \
                     again as they were before it: {files}.]\n\n"
                )),
                (false, true) => Some(format!(
                    "[I restored the changes from turn {number} that I had undone: {files}.]\n\n"
                )),
                _ => None,
            }
        };
        let news = self.turns.iter().filter_map(news).collect();
        self.told.clone_from(&self.undone);
        news
    }
}
