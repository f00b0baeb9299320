//! Store first, then tell: the one path from a change to clients and agents, and its timing.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::api::Update;
use super::clients::{Caller, Reply};
use super::lifecycle::Process;
use super::notify::Notification;
use super::{Hub, Until};
use crate::agent::Order;
use crate::cost::Totals;
use crate::journal::Write;
use crate::rpc::Json;
use crate::session::{Part, SessionId, State};

pub const LAST_SESSION: &str = "last_session";
pub const LAST_APPROVAL: &str = "last_approval";

const FRAME: Duration = Duration::from_millis(16);
/// Nobody reads several streams at once, so together they get fewer frames.
const SHARED_FRAME: Duration = Duration::from_millis(40);
/// While only text is waiting, agents are heard this often, and not at each chunk.
const REST: Duration = Duration::from_millis(5);
/// Text that no client is looking at is stored in larger batches.
const UNWATCHED: Duration = Duration::from_millis(250);
const CATCH_UP: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
/// Search is indexed once nothing has been stored for this long.
const QUIET: Duration = Duration::from_secs(1);
const INDEX_PAUSE: Duration = Duration::from_millis(10);
/// While the journal cannot be written, agents are held back once this much text waits.
const MAX_UNSAVED: usize = 32 << 20;

/// What has happened since the last commit, and what may happen only after the next.
#[derive(Default)]
pub struct Batch {
    pub writes: Vec<Write>,
    pub updates: Vec<Update>,
    pub orders: Vec<(mpsc::Sender<Order>, Order)>,
    pub replies: Vec<(Caller, Reply)>,
    pub notifications: Vec<Notification>,
    /// The sum of the ledger entries that the day's total does not hold yet.
    pub spent: Totals,
    unsaved_bytes: usize,
}

impl Batch {
    /// Adds to the numbered events that `watchdeck events` prints.
    pub fn event(&mut self, session: SessionId, kind: &str, fields: Value) {
        let mut event =
            json!({"at": Timestamp::now(), "session": session.to_string(), "type": kind});
        if let (Value::Object(event), Value::Object(fields)) = (&mut event, fields) {
            event.extend(fields);
        }
        self.writes.push(Write::Event { session, event });
    }

    pub fn has_room(&self) -> bool {
        self.unsaved_bytes < MAX_UNSAVED
    }
}

/// When each periodic job is next due. With nothing to do, none is, and the hub sleeps.
pub struct Pace {
    flushed_at: Instant,
    frame: Duration,
    flush: Option<Instant>,
    rest: Option<Instant>,
    index: Option<Instant>,
    pub tend: Option<Instant>,
}

pub fn sooner(due: &mut Option<Instant>, at: Instant) {
    *due = Some(due.map_or(at, |due| due.min(at)));
}

impl Pace {
    pub fn new(now: Instant) -> Pace {
        Pace {
            flushed_at: now,
            frame: FRAME,
            flush: None,
            rest: None,
            index: Some(now + QUIET),
            tend: None,
        }
    }

    pub fn next(&self) -> Option<Instant> {
        [self.flush, self.rest, self.index, self.tend].into_iter().flatten().min()
    }

    pub fn flush_now(&mut self) {
        self.flush = Some(self.flushed_at);
    }

    pub fn flush_text(&mut self, watched: bool) {
        sooner(&mut self.flush, self.flushed_at + if watched { self.frame } else { UNWATCHED });
    }

    pub fn rest(&mut self, now: Instant) {
        self.rest = self.flush.filter(|due| *due > now).map(|due| due.min(now + REST));
    }

    pub fn is_resting(&self) -> bool {
        self.rest.is_some()
    }
}

impl Hub {
    pub(super) fn keep_time(&mut self, now: Instant) {
        self.pace.rest.take_if(|end| *end <= now);
        if self.pace.tend.take_if(|due| *due <= now).is_some() {
            self.tend(now);
            self.pace.flush_now();
        }
        if self.pace.flush.is_some_and(|due| due <= now) {
            self.flush_due(now, false);
        }
        if self.pace.index.take_if(|due| *due <= now).is_some() && self.trouble.is_none() {
            match self.journal.index_some() {
                Ok(more) => self.pace.index = more.then(|| Instant::now() + INDEX_PAUSE),
                Err(error) => tracing::warn!("cannot index: {error}"),
            }
        }
    }

    pub(super) fn flush(&mut self, now: Instant) {
        self.flush_due(now, true);
    }

    fn flush_due(&mut self, now: Instant, everything: bool) {
        (self.pace.flushed_at, self.pace.flush) = (now, None);
        self.enforce_budgets();
        self.advance_sessions();
        let mut streams = 0;
        for (&id, session) in &mut self.sessions {
            let can_wait =
                !everything && !self.clients.is_watched(id) && now < session.saved_at + UNWATCHED;
            if can_wait && session.only_text_changed() {
                sooner(
                    &mut self.pace.flush,
                    (session.saved_at + UNWATCHED).max(now + self.pace.frame),
                );
                continue;
            }
            let changes = session.transcript.take_changes();
            if !changes.is_empty() {
                session.saved_at = now;
                streams += usize::from(self.clients.is_watched(id));
                for change in &changes {
                    self.batch.unsaved_bytes += match &change.part {
                        Part::Text(segment) => segment.text.len(),
                        Part::Head(_) => 1024,
                    };
                    self.batch.writes.push(Write::Part { session: id, change: change.clone() });
                }
                self.batch.updates.push(Update::Changes { session: id, changes });
            }
            session.save(&mut self.batch);
        }
        self.pace.frame = if streams > 1 { SHARED_FRAME } else { FRAME };
        let has_events = self.batch.writes.iter().any(|write| matches!(write, Write::Event { .. }));
        if self.commit(now) {
            self.release(has_events, now);
        }
        let is_used = self.clients.len() > 0
            || self.sessions.values().any(super::Session::is_in_use)
            || self.trouble.is_some();
        self.unused_since = (!is_used).then(|| self.unused_since.unwrap_or(now));
    }

    /// Tells whether all is stored. If not, the batch is kept and tried again.
    fn commit(&mut self, now: Instant) -> bool {
        if self.batch.writes.is_empty() {
            return true;
        }
        let trouble = self.journal.commit(&self.batch.writes).err().map(|error| error.to_string());
        if trouble != self.trouble {
            self.trouble = trouble;
            tracing::warn!("journal trouble: {:?}", self.trouble);
            self.clients.publish(&[Update::Trouble(self.trouble.clone())]);
        }
        let Some(trouble) = &self.trouble else {
            self.pace.index = Some(now + QUIET);
            return true;
        };
        self.pace.flush = Some(now + RETRY);
        for (caller, _) in self.batch.replies.drain(..) {
            self.clients.reply(
                caller,
                Err(format!("{trouble} This command takes effect once it is stored.")),
            );
        }
        // Stopping an agent needs no record, and must work whatever the disk does.
        for (agent, order) in self.batch.orders.extract_if(.., |(_, order)| order.only_halts()) {
            agent.try_send(order).ok();
        }
        false
    }

    fn release(&mut self, has_events: bool, now: Instant) {
        let batch = std::mem::take(&mut self.batch);
        for (agent, order) in batch.orders {
            agent.try_send(order).ok();
        }
        self.clients.publish(&batch.updates);
        let (sessions, day) = (&self.sessions, &self.day);
        self.clients.catch_up(|| {
            let open = || sessions.values().filter(|session| session.record.header.open);
            let mut present = vec![Update::Reset(open().map(|session| session.id()).collect())];
            present.extend(open().flat_map(|session| session.present()));
            present.extend([Update::Today(day.published.clone()), Update::Trouble(None)]);
            present
        });
        if self.clients.any_behind() {
            sooner(&mut self.pace.flush, now + CATCH_UP);
        }
        for (caller, reply) in batch.replies {
            self.clients.reply(caller, reply);
        }
        for (caller, until) in std::mem::take(&mut self.waiters) {
            match self.outcome(until, has_events) {
                Some(reply) => self.clients.reply(caller, reply),
                None => self.waiters.push((caller, until)),
            }
        }
        batch.notifications.into_iter().for_each(Notification::send);
        self.sessions.retain(|_, session| session.record.header.open || session.is_in_use());
    }

    /// The reply that a waiter is owed, if its time has come.
    fn outcome(&self, until: Until, has_events: bool) -> Option<Reply> {
        let id = match until {
            Until::HubGone => return None,
            Until::EventAfter(_) if !has_events => return None,
            Until::EventAfter(seq) => {
                let events = self.journal.events_after(seq).map_err(|error| error.to_string());
                return Some(events.map(|events| Json::of(&events)));
            }
            Until::NotBusy(id)
            | Until::Started(id)
            | Until::TurnOver(id, _)
            | Until::Stopped(id)
            | Until::Housed(id)
            | Until::Checked(id)
            | Until::Settled(id) => id,
        };
        let Some(session) = self.sessions.get(&id) else {
            return Some(Err(format!("Session {id} was removed")));
        };
        let header = &session.record.header;
        let reached = match until {
            Until::Settled(_) => match &session.process {
                Some(process) if process.unsettled > 0 => false,
                Some(Process { refusal: Some(cause), .. }) => return Some(Err(cause.clone())),
                _ => true,
            },
            Until::Started(_) => header.state != State::Starting,
            Until::TurnOver(_, turn) => {
                header.turns > turn || !session.in_turn() && session.watch.sealing == 0
            }
            Until::Stopped(_) => {
                !session.is_ending()
                    && (session.chores.are_done() || session.record.history.checkout.is_none())
            }
            Until::Housed(_) => header.work.branch.is_some() || !session.is_preparing(),
            Until::Checked(_) => session.checking.is_none(),
            _ => !header.state.is_busy(),
        };
        reached.then(|| Ok(Json::of(header)))
    }
}
