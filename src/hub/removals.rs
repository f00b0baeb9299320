//! `rm` and `gc` on their way. They free room, so they pass the writes that wait for room.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::caller::{Caller, Reply};
use crate::api::Refusal;
use crate::journal::{self, Journal};
use crate::rpc::Json;
use crate::session::SessionId;
use crate::text::bytes;

const RETRY: Duration = Duration::from_secs(5);
const WORTH_TELLING: u64 = 1_000_000;

#[derive(Default)]
pub struct Removals {
    /// Each caller waits for this session's files to go.
    callers: BTreeMap<Caller, SessionId>,
    /// These sessions are removed, and the journal has yet to hear of it.
    unstored: BTreeSet<SessionId>,
    /// These replies wait until the journal has shrunk.
    replies: Vec<Reply>,
    next_step: Option<Instant>,
}

impl Removals {
    /// Carries on with what the last hub left unfinished.
    pub fn load(journal: &Journal, now: Instant) -> Result<Removals, journal::Error> {
        Ok(Removals { next_step: journal.has_removals()?.then_some(now), ..Removals::default() })
    }

    pub fn expect(&mut self, caller: Caller, session: SessionId) {
        self.callers.insert(caller, session);
    }

    pub fn awaits_workers(&self) -> bool {
        !self.callers.is_empty()
    }

    pub fn awaits(&self, session: SessionId) -> bool {
        self.callers.values().any(|awaited| *awaited == session)
    }

    pub fn has_removed(&self, session: SessionId) -> bool {
        self.unstored.contains(&session)
    }

    pub fn has_replies(&self) -> bool {
        !self.replies.is_empty()
    }

    pub fn next_step(&self) -> Option<Instant> {
        self.next_step
    }

    /// Takes the sessions that have left, and our callers' replies. Returns those that are due now.
    pub fn take(
        &mut self,
        removed: &[SessionId],
        replies: &mut Vec<Reply>,
        journal: &Journal,
        now: Instant,
    ) -> Vec<Reply> {
        if !removed.is_empty() {
            self.unstored.extend(removed);
            self.next_step = Some(now);
            // A failure comes again in the first step, which tells the caller.
            self.store(journal).ok();
        }
        let mut due = Vec::new();
        for reply in std::mem::take(replies) {
            match self.callers.remove(&reply.caller) {
                None => replies.push(reply),
                Some(id) if removed.contains(&id) && reply.outcome.is_ok() => {
                    self.replies.push(reply);
                }
                Some(_) => due.push(reply),
            }
        }
        due
    }

    fn store(&mut self, journal: &Journal) -> Result<(), journal::Error> {
        while let Some(&session) = self.unstored.first() {
            journal.remove(session)?;
            self.unstored.remove(&session);
        }
        Ok(())
    }

    /// Takes one step if that is due. Once there is no other, returns the replies.
    pub fn step(&mut self, journal: &Journal, now: Instant) -> Option<Vec<Reply>> {
        self.next_step.take_if(|due| *due <= now)?;
        match self.store(journal).and_then(|()| journal.free_some()) {
            Ok(true) => {
                self.next_step = Some(now);
                None
            }
            Ok(false) => {
                let unreturned = journal.unreturned_bytes().unwrap_or_default();
                Some(self.replies.drain(..).map(|reply| owning_up(reply, unreturned)).collect())
            }
            Err(error) => {
                self.next_step = Some(now + RETRY);
                let refuse =
                    |reply: Reply| reply.caller.refuse(Refusal::NotFreed(error.to_string()));
                Some(self.replies.drain(..).map(refuse).collect())
            }
        }
    }
}

/// Adds to the reply of an `rm` that the disk has not got its room back.
fn owning_up(reply: Reply, unreturned: u64) -> Reply {
    if unreturned < WORTH_TELLING {
        return reply;
    }
    let kept = reply.outcome.ok().and_then(|kept| kept.decode::<Option<String>>().ok()).flatten();
    let words = format!(
        "The journal has {} free to use again. It is from an older release, and shrinks only once a \
         hub has started with room for two copies of the rest.",
        bytes(unreturned)
    );
    let lines = Vec::from_iter(kept.into_iter().chain([words]));
    Reply { caller: reply.caller, outcome: Ok(Json::of(&lines.join("\n"))) }
}
