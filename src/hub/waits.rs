//! The replies that wait for something beyond any one session.

use serde_json::Value;

use super::caller::{ClientId, Reply, ReplyTo};
use super::session::{Effects, Input, Viewer};
use super::sessions::Sessions;
use crate::api::Refusal;
use crate::journal::Journal;
use crate::session::{Approval, SessionId};

/// What is to follow once some sessions have inspected their requests.
pub enum AfterInspection {
    Acknowledge(ReplyTo<()>),
    /// The list is printed for this viewer, if for any.
    List(ReplyTo<Vec<Approval>>, Option<Viewer>),
}

#[derive(Default)]
pub struct Waits {
    /// Each session is listed with the number of the inspection that it has to finish.
    inspections: Vec<(Vec<(SessionId, u32)>, AfterInspection)>,
    events: Vec<(i64, ReplyTo<Vec<Value>>)>,
    shutdown: Vec<ReplyTo<()>>,
}

/// The open requests of all sessions, oldest first.
pub fn open_approvals(sessions: &Sessions) -> Vec<Approval> {
    let mut approvals: Vec<Approval> =
        sessions.iter().flat_map(|session| session.approvals().cloned()).collect();
    approvals.sort_by_key(|approval| approval.id);
    approvals
}

impl Waits {
    /// Waits for the inspections that these sessions were just asked for.
    pub fn for_inspections(
        &mut self,
        ids: &[SessionId],
        sessions: &Sessions,
        then: AfterInspection,
    ) {
        let wanted = |id: &SessionId| Some((*id, sessions.get(*id)?.wanted_inspection()));
        self.inspections.push((ids.iter().filter_map(wanted).collect(), then));
    }

    pub fn for_event_after(&mut self, seq: i64, reply: ReplyTo<Vec<Value>>) {
        self.events.push((seq, reply));
    }

    pub fn for_shutdown(&mut self, reply: ReplyTo<()>) {
        self.shutdown.push(reply);
    }

    pub fn forget_client(&mut self, client: ClientId) {
        self.events.retain(|(_, reply)| reply.caller.client != client);
    }

    pub fn answer_inspected(&mut self, sessions: &mut Sessions, effects: &mut Effects) {
        let has_finished = |(id, number): &(SessionId, u32)| {
            sessions.get(*id).is_none_or(|session| session.has_finished_inspection(*number))
        };
        let done = self.inspections.extract_if(.., |(wanted, _)| wanted.iter().all(has_finished));
        for (_, then) in done.collect::<Vec<_>>() {
            match then {
                AfterInspection::Acknowledge(reply) => effects.replies.push(reply.with(Ok(()))),
                AfterInspection::List(reply, viewer) => {
                    effects.replies.push(reply.with(Ok(open_approvals(sessions))));
                    if let Some(viewer) = viewer {
                        for id in sessions.ids(|session| session.has_requests()) {
                            sessions.handle(id, Input::Listed(viewer), effects).ok();
                        }
                    }
                }
            }
        }
    }

    /// The replies to those who follow the events, after a commit that stored some.
    pub fn answer_followers(&mut self, journal: &Journal) -> Vec<Reply> {
        let answer = |(seq, reply): (i64, ReplyTo<Vec<Value>>)| {
            reply.with(journal.events_after(seq).map_err(Refusal::from))
        };
        self.events.drain(..).map(answer).collect()
    }

    pub fn answer_shutdown(self) -> impl Iterator<Item = Reply> {
        self.shutdown.into_iter().map(|reply| reply.with(Ok(())))
    }
}
