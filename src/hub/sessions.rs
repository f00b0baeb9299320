//! The sessions in memory: which of them have had input, and what each needs to know of the others.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use jiff::Timestamp;

use super::pace::UNWATCHED;
use super::session::{DailySpend, Effects, Input, MAX_LIVE, NAMED_COMPANY, Session};
use crate::api::Refusal;
use crate::session::{ApprovalId, Event, SessionId, Warning};
use crate::text::printable;

const MAX_NAME: usize = 64;

struct Slot {
    session: Session,
    saved_at: Instant,
    deadline: Option<Instant>,
    /// The checkout in which the session was last seen at work.
    room: Option<PathBuf>,
}

/// These are the sessions on the deck or in use, and for a moment any that a command names.
#[derive(Default)]
pub struct Sessions {
    slots: BTreeMap<SessionId, Slot>,
    /// These sessions are advanced and saved at the next flush.
    changed: BTreeSet<SessionId>,
    /// These sessions have new text and nothing else, which can wait a little.
    streaming: BTreeSet<SessionId>,
    /// These sessions were saved since the last commit, and may leave memory after the next.
    saved: BTreeSet<SessionId>,
    deadlines: BTreeSet<(Instant, SessionId)>,
    /// The sessions that are at work in each checkout.
    rooms: BTreeMap<PathBuf, BTreeSet<SessionId>>,
}

/// Whether an input, unless it has effects, only adds to the transcript.
fn is_text(input: &Input) -> bool {
    matches!(
        input,
        Input::Agent(Event::Prose { .. } | Event::Output { .. } | Event::Notice(..))
            | Input::Tool(..)
    )
}

impl Sessions {
    pub fn get(&self, id: SessionId) -> Option<&Session> {
        self.slots.get(&id).map(|slot| &slot.session)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Session> {
        self.slots.values().map(|slot| &slot.session)
    }

    pub fn ids(&self, wanted: impl Fn(&Session) -> bool) -> Vec<SessionId> {
        self.iter().filter(|session| wanted(session)).map(Session::id).collect()
    }

    pub fn insert(&mut self, session: Session, now: Instant) {
        self.changed.insert(session.id());
        self.slots
            .insert(session.id(), Slot { session, saved_at: now, deadline: None, room: None });
    }

    /// Gives a session one input. A session that has left memory has no use for any but a command.
    pub fn handle(
        &mut self,
        id: SessionId,
        input: Input,
        effects: &mut Effects,
    ) -> Result<(), Refusal> {
        let session = &mut self.slots.get_mut(&id).ok_or(Refusal::NoSession(id))?.session;
        let (is_text, writes) = (is_text(&input), effects.writes.len());
        let outcome = session.handle(input, Timestamp::now(), effects);
        let can_wait = is_text && effects.writes.len() == writes;
        if can_wait { &mut self.streaming } else { &mut self.changed }.insert(id);
        outcome
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn changed(&self) -> impl Iterator<Item = &Session> {
        self.changed.iter().filter_map(|id| self.get(*id))
    }

    /// Has the text of these sessions stored at the next flush, for a command that reads it.
    pub fn hurry(&mut self, wanted: impl Fn(SessionId) -> bool) {
        self.changed.extend(self.streaming.extract_if(.., |id| wanted(*id)));
    }

    pub fn wake_those_moved_by(&mut self, day: &DailySpend) {
        self.changed.extend(self.ids(|session| session.is_moved_by(day)));
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.deadlines.first().map(|(due, _)| *due)
    }

    pub fn wake_those_due(&mut self, now: Instant) {
        while let Some((_, id)) = self.deadlines.first().filter(|(due, _)| *due <= now).copied() {
            self.deadlines.pop_first();
            self.changed.insert(id);
        }
    }

    /// Takes the text whose time has come into the next flush. Returns how many watched sessions
    /// have text, and when the rest is due.
    pub fn take_due_text(
        &mut self,
        now: Instant,
        is_watched: impl Fn(SessionId) -> bool,
    ) -> (usize, Option<Instant>) {
        let due = |id: &SessionId| self.slots.get(id).map_or(now, |slot| slot.saved_at + UNWATCHED);
        let watched = self.streaming.iter().filter(|id| is_watched(**id)).count();
        let is_due =
            |id: &SessionId| is_watched(*id) || due(id) <= now || self.changed.contains(id);
        let taken: Vec<SessionId> = self.streaming.extract_if(.., is_due).collect();
        self.changed.extend(taken);
        (watched, self.streaming.iter().map(due).min())
    }

    /// Advances and saves each session that has had input, and no other.
    pub fn save_changed(&mut self, day: &DailySpend, now: Instant, effects: &mut Effects) {
        let clock = Timestamp::now();
        for id in std::mem::take(&mut self.changed) {
            self.renumber(id);
            let Some(slot) = self.slots.get_mut(&id) else { continue };
            slot.session.advance(day, clock, effects);
            slot.session.save(clock, effects);
            slot.saved_at = now;
            if let Some(old) = slot.deadline {
                self.deadlines.remove(&(old, id));
            }
            let left = |due: Timestamp| due.duration_since(clock).try_into().unwrap_or_default();
            slot.deadline = slot.session.deadline().and_then(|due| now.checked_add(left(due)));
            self.deadlines.extend(slot.deadline.map(|due| (due, id)));
            self.saved.insert(id);
            self.introduce_company(id, effects);
        }
    }

    /// A session that comes onto the deck gets the lowest number that is free.
    fn renumber(&mut self, id: SessionId) {
        if self.get(id).is_some_and(Session::has_wrong_number) {
            let free = self.free_number();
            self.slots.entry(id).and_modify(|slot| slot.session.renumber(free));
        }
    }

    fn free_number(&self) -> u32 {
        let taken: BTreeSet<u32> = self.iter().map(Session::number).collect();
        (1..=u32::MAX).find(|number| !taken.contains(number)).unwrap_or_default()
    }

    /// Tells the sessions that are at work in one checkout of each other.
    fn introduce_company(&mut self, id: SessionId, effects: &mut Effects) {
        let Some(slot) = self.slots.get_mut(&id) else { return };
        let room = slot.session.working_root();
        let has_moved = room != slot.room.as_deref();
        if has_moved
            && let Some(old) = std::mem::replace(&mut slot.room, room.map(Path::to_owned))
            && let Some(members) = self.rooms.get_mut(&old)
        {
            members.remove(&id);
            self.rooms.retain(|_, members| !members.is_empty());
        }
        let Some(room) = slot.room.clone() else { return };
        let members = self.rooms.entry(room).or_default();
        members.insert(id);
        let others = members.iter().copied().filter(|other| *other != id);
        let heard = others.clone().take(NAMED_COMPANY).map(|other| (id, other));
        let told = others.take(if has_moved { usize::MAX } else { 0 }).map(|other| (other, id));
        for (listener, about) in heard.chain(told).collect::<Vec<_>>() {
            let who = format!("session {}", self.slots[&about].session.name());
            self.tell_of_company(listener, who, effects);
        }
    }

    /// Company is not stored, so it makes no session a changed one.
    fn tell_of_company(&mut self, id: SessionId, who: String, effects: &mut Effects) {
        if let Some(slot) = self.slots.get_mut(&id) {
            slot.session.handle(Input::Company(who), Timestamp::now(), effects).ok();
        }
    }

    pub fn working_in(&self, root: &Path) -> impl Iterator<Item = &Session> {
        self.rooms.get(root).into_iter().flatten().filter_map(|id| self.get(*id))
    }

    /// Tells the sessions that are at work in a checkout that something else changes it too.
    pub fn announce(&mut self, root: &Path, who: &str, except: SessionId, effects: &mut Effects) {
        let others = self.working_in(root).map(Session::id).filter(|id| *id != except);
        for id in others.collect::<Vec<_>>() {
            self.tell_of_company(id, who.into(), effects);
        }
    }

    /// Lets the sessions go that are stored and no longer needed, and returns them.
    pub fn evict(&mut self) -> Vec<Session> {
        let mut gone = Vec::new();
        for id in std::mem::take(&mut self.saved) {
            let is_needless = |session: &Session| {
                session.is_removed() || !session.is_open() && !session.is_in_use()
            };
            if self.get(id).is_some_and(is_needless) {
                gone.extend(self.slots.remove(&id).map(|slot| slot.session));
            }
        }
        gone
    }

    /// Outside sessions do not count, since the hub runs no process for them.
    pub fn live_count(&self) -> usize {
        self.iter().filter(|session| session.is_live() && !session.is_outside()).count()
    }

    pub fn has_room(&self) -> bool {
        self.live_count() < MAX_LIVE
    }

    pub fn live_named(&self, name: &str) -> impl Iterator<Item = &Session> {
        self.iter().filter(move |session| session.is_live() && session.name() == name)
    }

    fn is_taken(&self, name: &str, by_other_than: SessionId) -> bool {
        self.live_named(name).any(|other| other.id() != by_other_than)
    }

    /// The name, with the id after it if another live session has it.
    pub fn unique_name(&self, name: &str, id: SessionId) -> String {
        if self.is_taken(name, id) { format!("{name}-{id}") } else { name.to_owned() }
    }

    /// Checks a name that the user gave.
    pub fn check_name(&self, name: &str, id: SessionId) -> Result<String, Refusal> {
        let name = name.trim();
        let is_printable = printable(name) == name && !name.contains(['\n', '\t']);
        if name.is_empty() || name.chars().count() > MAX_NAME || !is_printable {
            Err(Refusal::BadName(MAX_NAME))
        } else if name.bytes().all(|byte| byte.is_ascii_digit()) {
            Err(Refusal::NameIsNumber(name.into()))
        } else if self.is_taken(name, id) {
            Err(Refusal::NameTaken(name.into()))
        } else {
            Ok(name.into())
        }
    }

    fn live_others(&self, id: SessionId) -> impl Iterator<Item = &Session> {
        self.iter().filter(move |other| other.is_live() && other.id() != id)
    }

    /// A warning for each other live session that has changed one of these files or wants to.
    pub fn clashes(&self, id: SessionId, files: &[PathBuf]) -> Vec<Warning> {
        let clash = |other: &Session| files.iter().find_map(|file| other.clash_over(file));
        self.live_others(id).filter_map(clash).collect()
    }

    pub fn edited_by_others(&self, id: SessionId, since: Timestamp) -> HashSet<PathBuf> {
        let others = self.iter().filter(|other| other.id() != id);
        others.flat_map(|other| other.edited_since(since)).cloned().collect()
    }

    /// Another session, live or still on the deck, that needs this one's worktree.
    pub fn guest_of(&self, id: SessionId) -> Option<SessionId> {
        let folder = &self.get(id)?.checkout()?.folder;
        let may_run = |other: &&Session| other.id() != id && (other.is_live() || other.is_open());
        self.iter().filter(may_run).find(|other| other.depends_on(folder)).map(Session::id)
    }

    /// Another live session that is in this conversation. Simple agents give every conversation
    /// the same id, so an id counts as shared only where a user has named it.
    pub fn holder_of(
        &self,
        (thread, is_adopted): (&str, bool),
        id: SessionId,
    ) -> Option<SessionId> {
        let is_same =
            |(theirs, was_named): (&str, bool)| theirs == thread && (is_adopted || was_named);
        self.live_others(id).find(|other| other.thread().is_some_and(is_same)).map(Session::id)
    }

    /// The session that has this conversation: a live one first, then the newest.
    pub fn in_thread(&self, thread: &str) -> Option<SessionId> {
        let has_it = |it: &&Session| it.thread().is_some_and(|(theirs, _)| theirs == thread);
        self.iter().filter(has_it).max_by_key(|it| it.is_live()).map(Session::id)
    }

    pub fn asker_of(&self, approval: ApprovalId) -> Option<SessionId> {
        let asks = |session: &&Session| session.approvals().any(|open| open.id == approval);
        self.iter().find(asks).map(Session::id)
    }
}
