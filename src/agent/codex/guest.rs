//! A thread that runs in Codex's own terminal, which we join through its daemon. A guest sends no
//! settings, and answers a request only with what the user or a rule has decided.
//!
//! A subscriber keeps a thread loaded and locked, so a guest is one only during a turn.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::wire::calls::{JoinThread, LeaveThread, Params};
use super::wire::items::{Item, ItemKind, ItemStatus, TurnStatus};
use super::wire::notifications::ThreadStatusKind;
use super::wire::replies::OpenedThread;
use super::{Call, Codex, non_empty};
use crate::agent::connection::{Dialect, Port, explain};
use crate::rpc::Fault;
use crate::session::{Event, Level, Outcome, Prose, Text};

/// A conversation is first shown from this many turns back.
const HISTORY_TURNS: usize = 100;
const LINGER: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq)]
enum Standing {
    #[default]
    Away,
    Joining,
    Joined,
}

#[derive(Default)]
pub struct Guest {
    /// The transcript has what was completed up to this time.
    since: Option<Timestamp>,
    standing: Standing,
    is_ready: bool,
    /// The thread's first total is all its own: it is no fork, and we have not counted it before.
    counts_first_total: bool,
    shown: HashSet<String>,
    /// The session has shown these prompts already, and Codex will repeat them.
    own_prompts: Vec<String>,
}

impl Guest {
    pub fn new(since: Option<Timestamp>, is_fork: bool) -> Guest {
        Guest { since, counts_first_total: since.is_none() && !is_fork, ..Guest::default() }
    }

    pub fn is_joined(&self) -> bool {
        self.standing == Standing::Joined
    }

    pub fn take_first_total(&mut self) -> bool {
        std::mem::take(&mut self.counts_first_total)
    }

    pub fn note_own_prompt(&mut self, text: &str) {
        self.own_prompts.push(text.to_owned());
    }

    /// Whether the item is news. A prompt is shown here, since it was typed elsewhere.
    pub fn admit(&mut self, item: &Item, completed: bool, is_child: bool, port: &mut Port) -> bool {
        let at = item.completed_at_ms.and_then(|at| Timestamp::from_millisecond(at).ok());
        if self.shown.contains(&item.id) || at.is_some() && at <= self.since {
            return false;
        }
        if !completed {
            return true;
        }
        self.shown.insert(item.id.clone());
        at.into_iter().for_each(|at| port.emit(Event::Recorded(at)));
        if let (ItemKind::UserMessage { content }, false) = (&item.kind, is_child) {
            let text = Vec::from_iter(content.iter().map(|block| block.text.as_str())).join("\n");
            match self.own_prompts.iter().position(|own| *own == text) {
                Some(index) => drop(self.own_prompts.remove(index)),
                None => {
                    let (key, text) = (item.id.clone(), Text::Append(text));
                    port.emit(Event::Prose { key, kind: Prose::Prompt, by: None, text });
                }
            }
        }
        true
    }
}

impl Codex {
    pub(super) fn join(&mut self, port: &mut Port) {
        let Some(guest) = self.guest.as_mut().filter(|it| it.standing == Standing::Away) else {
            return;
        };
        guest.standing = Standing::Joining;
        self.call(JoinThread { thread_id: self.thread.clone() }, Call::Join, port);
    }

    pub(super) fn joined(&mut self, outcome: Result<Value, Fault>, port: &mut Port) {
        let Some(guest) = &mut self.guest else { return };
        let reply = match outcome {
            Ok(result) => JoinThread::reply(&result),
            Err(fault) => return port.emit(Event::Broken(explain(&fault))),
        };
        guest.standing = Standing::Joined;
        let is_first = !std::mem::replace(&mut guest.is_ready, true);
        self.read_thread(&reply);
        self.publish_settings(port);
        non_empty(&reply.thread.name).into_iter().for_each(|it| port.emit(Event::Titled(it)));
        self.show_turns(&reply, is_first, port);
        match self.deferred.take() {
            Some(intents) => intents.into_iter().for_each(|intent| self.intent(intent, port)),
            None if self.turn.is_none() => self.leave_soon(port),
            None => {}
        }
    }

    /// At the first join, the finished turns are history. Later they are turns that we missed.
    fn show_turns(&mut self, reply: &OpenedThread, is_first: bool, port: &mut Port) {
        let (thread, turns) = (self.thread.clone(), &reply.thread.turns);
        let mut turns = &turns[turns.len().saturating_sub(HISTORY_TURNS)..];
        if is_first {
            if turns.len() < reply.thread.turns.len() {
                port.notice(Level::Info, format!("Only the last {HISTORY_TURNS} turns are shown"));
            }
            let finished = turns.iter().take_while(|it| it.status != TurnStatus::InProgress);
            let (history, running) = turns.split_at(finished.count());
            history
                .iter()
                .flat_map(|it| &it.items)
                .for_each(|it| self.item(&thread, it, true, port));
            self.old_turns.extend(history.iter().map(|turn| turn.id.clone()));
            let version = self.version.clone();
            let thread = thread.clone();
            port.emit(Event::Ready { thread, version, resumable: true, meters_mid_turn: true });
            turns = running;
        }
        for turn in turns {
            if self.old_turns.contains(&turn.id) || self.seen_turns.contains(&turn.id) {
                continue;
            }
            self.turn_started(turn.id.clone(), port);
            for item in &turn.items {
                let is_streaming =
                    turn.status == TurnStatus::InProgress && item.completed_at_ms.is_none();
                let is_finished = item.status != ItemStatus::InProgress && !is_streaming;
                self.item(&thread, item, is_finished, port);
            }
            if turn.status != TurnStatus::InProgress {
                self.turn_completed(turn, port);
            }
        }
    }

    /// The thread's usage and the next queued turn come just after a reply or a turn's end.
    pub(super) fn leave_soon(&mut self, port: &mut Port) {
        self.calls.insert(port.alarm(LINGER), Call::Leave);
    }

    pub(super) fn leave(&mut self, port: &mut Port) {
        let Some(guest) = self.guest.as_mut().filter(|guest| guest.is_joined()) else { return };
        guest.standing = Standing::Away;
        for thread_id in self.children.keys().chain([&self.thread]).cloned() {
            port.call(LeaveThread::METHOD, json!(LeaveThread { thread_id }));
        }
    }

    pub(super) fn status_changed(&mut self, thread: &str, kind: ThreadStatusKind, port: &mut Port) {
        match kind {
            _ if self.guest.is_none() => {}
            ThreadStatusKind::Active if thread == self.thread => self.join(port),
            ThreadStatusKind::NotLoaded if thread == self.thread => {
                self.end_turn(Outcome::Interrupted, port);
                port.emit(Event::Broken("Codex has closed the conversation".into()));
            }
            _ => {}
        }
    }
}
