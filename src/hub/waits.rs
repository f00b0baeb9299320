//! The replies that wait for something beyond any one session.

use serde_json::Value;

use super::caller::{ClientId, Reply, ReplyTo};
use super::session::{Effects, Input, Session, Viewer};
use super::sessions::Sessions;
use crate::api::{Refusal, request};
use crate::journal::Journal;
use crate::session::{Approval, SessionId};

/// What is to follow once some sessions have inspected their requests.
pub enum AfterInspection {
    Acknowledge(ReplyTo<()>),
    /// The list is printed for this viewer, if for any.
    List {
        reply: ReplyTo<Vec<Approval>>,
        viewer: Option<Viewer>,
        outside: bool,
    },
}

#[derive(Default)]
pub struct Waits {
    /// Each session is listed with the number of the inspection that it has to finish.
    inspections: Vec<(Vec<(SessionId, u32)>, AfterInspection)>,
    events: Vec<(request::Events, ReplyTo<Vec<Value>>)>,
    shutdown: Vec<ReplyTo<()>>,
}

/// The open requests of all sessions, oldest first.
pub fn open_approvals(sessions: &Sessions, with_outside: bool) -> Vec<Approval> {
    let mut approvals: Vec<Approval> =
        sessions.iter().flat_map(|session| session.approvals().cloned()).collect();
    approvals.retain(|approval| approval.source.is_listed(with_outside));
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

    pub fn for_events(&mut self, wanted: request::Events, reply: ReplyTo<Vec<Value>>) {
        self.events.push((wanted, reply));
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
                AfterInspection::List { reply, viewer, outside } => {
                    effects.replies.push(reply.with(Ok(open_approvals(sessions, outside))));
                    if let Some(viewer) = viewer {
                        let is_listed =
                            |it: &Session| it.has_requests() && (outside || !it.is_outside());
                        for id in sessions.ids(is_listed) {
                            sessions.handle(id, Input::Listed(viewer), effects).ok();
                        }
                    }
                }
            }
        }
    }

    /// The replies to those who follow the events, after a commit that stored some.
    pub fn answer_followers(&mut self, journal: &Journal) -> Vec<Reply> {
        let mut replies = Vec::new();
        self.events.retain(|(wanted, reply)| {
            let page = journal.events_after(wanted.after, wanted.outside).map_err(Refusal::from);
            let waits_on = page.as_ref().is_ok_and(Vec::is_empty);
            replies.extend((!waits_on).then(|| reply.with(page)));
            waits_on
        });
        replies
    }

    pub fn answer_shutdown(self) -> impl Iterator<Item = Reply> {
        self.shutdown.into_iter().map(|reply| reply.with(Ok(())))
    }
}
