//! Picking a thread up after a dropped connection. The server replays no missed notification, so
//! what happened meanwhile is read from the whole thread in the reply to `thread/resume`.

use super::wire::calls::JoinThread;
use super::wire::items::{ItemStatus, Turn, TurnStatus};
use super::wire::replies::OpenedThread;
use super::{Call, Codex};
use crate::agent::connection::Port;
use crate::session::{Level, Outcome};

impl Codex {
    /// Nothing that was sent is sent again. The server repeats the requests that are still open.
    pub(super) fn lose_connection(&mut self, port: &mut Port) {
        self.sent.clear();
        for call in std::mem::take(&mut self.calls).into_values() {
            let call = if let Call::Retry(call, _) = call { *call } else { call };
            match call {
                Call::Steer(text) => port.notice(
                    Level::Warning,
                    format!("This may not have arrived, and was not sent again: {text}"),
                ),
                Call::SetMode(mode, requester) => self.mode_deferred(mode, requester, port),
                _ => {}
            }
        }
        self.cancel_requests_of(None, port);
        self.deferred.get_or_insert_default();
    }

    pub(super) fn catch_up(&mut self, turns: &[Turn], port: &mut Port) {
        let is_rejoining = self.deferred.is_some();
        let is_new = |turn: &&Turn| {
            !self.old_turns.contains(&turn.id) && !self.seen_turns.contains(&turn.id)
        };
        let own_turn = self.turn.as_ref().filter(|turn| turn.outcome.is_none());
        let ours = match own_turn.map(|turn| turn.id.as_deref()) {
            Some(Some(id)) => turns.iter().find(|turn| turn.id == id),
            Some(None) => turns.last().filter(is_new),
            None => turns.last().filter(|turn| turn.status == TurnStatus::InProgress),
        };
        self.old_turns.extend(turns.iter().map(|turn| turn.id.clone()));
        let Some(turn) = ours else {
            if self.waits_for_children() {
                return;
            }
            let cause =
                "The connection dropped before the server had this prompt. It was not sent again.";
            return self.end_turn(Outcome::Failed(cause.into()), port);
        };
        let interrupting =
            self.turn.as_ref().is_some_and(|turn| turn.interrupting && turn.id.is_some());
        self.turn_started(turn.id.clone(), port);
        // On a first open, the transcript may hold the finished items already.
        self.replay(&self.thread.clone(), turn, is_rejoining, port);
        if turn.status != TurnStatus::InProgress {
            self.turn_completed(turn, port);
        } else if interrupting {
            self.interrupt(port);
        }
    }

    fn replay(&mut self, thread: &str, turn: &Turn, finished_too: bool, port: &mut Port) {
        for item in &turn.items {
            let is_finished = item.status != ItemStatus::InProgress;
            if !self.finished_items.contains(&item.id) && (finished_too || !is_finished) {
                self.item(thread, item, is_finished, port);
            }
        }
    }

    /// A sub-agent's thread has to be joined by itself.
    pub(super) fn rejoin_children(&mut self, port: &mut Port) {
        let running = self.children.iter().filter(|(_, child)| child.turn.is_some());
        let threads: Vec<String> = running.map(|(thread, _)| thread.clone()).collect();
        for thread in threads {
            self.call(JoinThread { thread_id: thread.clone() }, Call::Child(thread), port);
        }
    }

    pub(super) fn catch_up_child(
        &mut self,
        thread: &str,
        mut reply: OpenedThread,
        port: &mut Port,
    ) {
        let turn = reply.thread.turns.pop().unwrap_or_default();
        self.replay(thread, &turn, true, port);
        self.child_turn(thread, (turn.status == TurnStatus::InProgress).then_some(turn.id), port);
    }
}
