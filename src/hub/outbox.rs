//! Store first, then tell. Effects wait here until their writes are in the journal.

use std::collections::BTreeMap;

use super::caller::{Caller, ClientId, Reply, ReplyTo};
use super::session::{Action, Effects};
use crate::agent::Order;
use crate::api::{Access, Refusal, Update};
use crate::journal::Write;
use crate::session::{Intent, Part, SessionId};

/// While the journal cannot be written, agents are held back once this much text waits.
const MAX_UNSTORED_BYTES: usize = 32 << 20;
const HEAD_BYTES: usize = 1024;

#[derive(Default)]
pub struct Outbox {
    pub effects: Effects,
    /// The callers whose reply is to come through here.
    awaited: BTreeMap<Caller, Access>,
    /// These callers' prompts are among the writes.
    prompters: Vec<ReplyTo<Option<String>>>,
    /// Why the journal cannot be written.
    trouble: Option<String>,
    /// The actions that an earlier failed commit has already looked at.
    held: Vec<(SessionId, Action)>,
    /// How many writes have been measured, and their size.
    unstored: (usize, usize),
}

/// The effects that may now leave the hub.
#[derive(Default)]
pub struct Released {
    pub actions: Vec<(SessionId, Action)>,
    pub updates: Vec<Update>,
    pub replies: Vec<Reply>,
    /// The commit stored at least one numbered event.
    pub has_events: bool,
}

/// What becomes of an action while the journal cannot be written.
enum Gate {
    /// The action changes nothing of the user's, so it needs no record.
    Open,
    /// The action ends work, which must be possible whatever the disk does.
    Halt,
    Closed,
}

fn gate(action: &Action) -> Gate {
    match action {
        Action::LookAtPullRequest(_)
        | Action::Launch(_)
        | Action::Inspect(_)
        | Action::Judge(_)
        | Action::LookForCommands(_) => Gate::Open,
        Action::Order(Order::Stop | Order::Do(Intent::Interrupt))
        | Action::CancelFolderCommand
        | Action::CancelRun
        | Action::CancelCheck => Gate::Halt,
        Action::Order(_)
        | Action::Folder(_)
        | Action::Check(_)
        | Action::Run(_)
        | Action::WritePart(_)
        | Action::Notify(_) => Gate::Closed,
    }
}

impl Outbox {
    pub fn trouble(&self) -> Option<&String> {
        self.trouble.as_ref()
    }

    pub fn has_room(&self) -> bool {
        self.unstored.1 < MAX_UNSTORED_BYTES
    }

    /// Promises a caller exactly one reply, whether or not the commits succeed.
    pub fn expect(&mut self, caller: Caller, access: Access) {
        self.awaited.insert(caller, access);
    }

    /// The prompt will go out however long its commit takes, so its caller is never told that it
    /// failed, which would have it sent twice.
    pub fn note_prompt(&mut self, reply: ReplyTo<Option<String>>) {
        self.prompters.push(reply);
    }

    /// Takes the removals out of the writes, with all that they would delete again.
    pub fn take_removals(&mut self) -> Vec<SessionId> {
        let removal = |write: &Write| if let Write::Remove(id) = write { Some(*id) } else { None };
        let removed: Vec<SessionId> = self.effects.writes.iter().filter_map(removal).collect();
        if !removed.is_empty() {
            self.effects.writes.retain(|write| !removed.iter().any(|id| write.goes_with(*id)));
            self.unstored = (0, 0);
        }
        removed
    }

    /// Lets the held actions of these sessions go with no record.
    pub fn release(&mut self, wanted: impl Fn(SessionId) -> bool) -> Vec<(SessionId, Action)> {
        self.held.extract_if(.., |(id, _)| wanted(*id)).collect()
    }

    pub fn forget_client(&mut self, client: ClientId) {
        self.awaited.retain(|caller, _| caller.client != client);
    }

    /// All writes are stored, so everything goes out.
    pub fn committed(&mut self) -> Released {
        let Effects { writes, updates, actions, mut replies, spent, readings } =
            std::mem::take(&mut self.effects);
        self.effects.spent = spent;
        self.effects.readings = readings;
        self.trouble = None;
        self.prompters.clear();
        self.unstored = (0, 0);
        replies.retain(|reply| self.awaited.remove(&reply.caller).is_some());
        Released {
            actions: std::mem::take(&mut self.held).into_iter().chain(actions).collect(),
            updates,
            replies,
            has_events: writes.iter().any(|write| matches!(write, Write::Event { .. })),
        }
    }

    /// The writes stay for the next try. Every caller is told now, since that try may never succeed.
    pub fn failed(&mut self, trouble: String) -> Released {
        let mut released = Released::default();
        for (session, action) in std::mem::take(&mut self.effects.actions) {
            self.pass_or_hold(session, action, &mut released);
        }
        let refused = self.effects.replies.drain(..).filter(|reply| reply.outcome.is_err());
        released
            .replies
            .extend(refused.filter(|reply| self.awaited.remove(&reply.caller).is_some()));
        for reply in self.prompters.drain(..) {
            if self.awaited.remove(&reply.caller).is_some() {
                let words = "The prompt was taken, and goes out once it is stored.";
                released.replies.push(reply.with(Ok(Some(format!("{words} {trouble}")))));
            }
        }
        for (caller, access) in std::mem::take(&mut self.awaited) {
            released.replies.push(caller.refuse(match access {
                Access::Read => Refusal::Journal(trouble.clone()),
                Access::Change | Access::Free => Refusal::NotStored(trouble.clone()),
                Access::Halt => Refusal::HaltNotStored(trouble.clone()),
            }));
        }
        let (measured, bytes) = self.unstored;
        let more: usize = self.effects.writes[measured..].iter().map(size_of_write).sum();
        self.unstored = (self.effects.writes.len(), bytes + more);
        self.trouble = Some(trouble);
        released
    }

    fn pass_or_hold(&mut self, session: SessionId, action: Action, released: &mut Released) {
        if matches!(action, Action::Launch(_)) {
            // The held orders were for an earlier process.
            self.held.retain(|(id, held)| *id != session || !matches!(held, Action::Order(_)));
        }
        match gate(&action) {
            Gate::Open => released.actions.push((session, action)),
            Gate::Closed => self.held.push((session, action)),
            Gate::Halt => {
                // The halt is repeated after held work, which would otherwise start and run on.
                if self.held.iter().any(|(id, _)| *id == session) {
                    self.held.push((session, action.clone()));
                }
                released.actions.push((session, action));
            }
        }
    }
}

fn size_of_write(write: &Write) -> usize {
    match write {
        Write::Part { change, .. } => match &change.part {
            Part::Text(segment) => segment.text.len(),
            Part::Head(_) => HEAD_BYTES,
        },
        _ => HEAD_BYTES,
    }
}
