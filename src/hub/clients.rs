//! The connected clients. The hub never waits for one: a client that falls behind is left out
//! until it has caught up, and is then given the present state.

use std::collections::{BTreeMap, HashSet};

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::api::{UPDATES, Update};
use crate::rpc::{Fault, Id, Json, Message};
use crate::session::SessionId;

pub type ClientId = u64;
/// A reply, or why a command was refused.
pub type Reply = Result<Json, String>;

/// Lines that may wait for one client. Updates take only a few, so that replies find room.
pub const OUTBOX: usize = 1024;
const MAX_BEHIND: usize = 32;
const REFUSED: i64 = 1;

#[derive(Clone)]
pub struct Caller {
    pub client: ClientId,
    pub id: Option<Id>,
}

#[derive(Clone, Copy, PartialEq)]
enum Feed {
    None,
    Live,
    /// It is owed the present state.
    Behind,
}

struct Client {
    outbox: mpsc::Sender<String>,
    writing: JoinHandle<()>,
    is_agent: bool,
    feed: Feed,
    watching: HashSet<SessionId>,
}

impl Client {
    fn backlog(&self) -> usize {
        self.outbox.max_capacity() - self.outbox.capacity()
    }

    fn feed(&mut self, updates: &[&Json]) {
        if self.backlog() >= MAX_BEHIND {
            self.feed = Feed::Behind;
        } else if !updates.is_empty() {
            self.outbox.try_send(Message::notification(UPDATES, &updates).to_line()).ok();
        }
    }
}

#[derive(Default)]
pub struct Clients(BTreeMap<ClientId, Client>);

impl Clients {
    pub fn add(
        &mut self,
        id: ClientId,
        outbox: mpsc::Sender<String>,
        writing: JoinHandle<()>,
        is_agent: bool,
    ) {
        self.0.insert(
            id,
            Client { outbox, writing, is_agent, feed: Feed::None, watching: HashSet::new() },
        );
    }

    pub fn remove(&mut self, id: ClientId) {
        self.0.remove(&id);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_agent(&self, id: ClientId) -> bool {
        self.0.get(&id).is_none_or(|client| client.is_agent)
    }

    pub fn attach(&mut self, id: ClientId) {
        self.0.entry(id).and_modify(|client| client.feed = Feed::Behind);
    }

    pub fn watch(&mut self, id: ClientId, sessions: Vec<SessionId>) {
        self.0.entry(id).and_modify(|client| client.watching = sessions.into_iter().collect());
    }

    pub fn is_watched(&self, session: SessionId) -> bool {
        self.0
            .values()
            .any(|client| client.feed == Feed::Live && client.watching.contains(&session))
    }

    pub fn any_behind(&self) -> bool {
        self.0.values().any(|client| client.feed == Feed::Behind)
    }

    pub fn reply(&mut self, caller: Caller, reply: Reply) {
        let Some((client, id)) = self.0.get(&caller.client).zip(caller.id) else { return };
        let outcome = reply.map_err(|cause| Fault::new(REFUSED, cause));
        if client.outbox.try_send(Message::Response { id, outcome }.to_line()).is_err() {
            // It asks and does not read. Closing our end tells it so.
            client.writing.abort();
        }
    }

    pub fn publish(&mut self, updates: &[Update]) {
        let mut encoded: Vec<Option<Json>> = vec![None; updates.len()];
        for client in self.0.values_mut().filter(|client| client.feed == Feed::Live) {
            let wanted = updates.iter().zip(&mut encoded).filter(|(update, _)| match update {
                Update::Changes { session, .. } => client.watching.contains(session),
                _ => true,
            });
            let batch: Vec<&Json> = wanted
                .map(|(update, json)| &*json.get_or_insert_with(|| Json::of(update)))
                .collect();
            client.feed(&batch);
        }
    }

    pub fn publish_to(&mut self, id: ClientId, update: &Update) {
        if let Some(client) = self.0.get_mut(&id).filter(|client| client.feed == Feed::Live) {
            client.feed(&[&Json::of(update)]);
        }
    }

    /// Gives the present state to each client that is owed it and has read all else.
    pub fn catch_up(&mut self, present: impl Fn() -> Vec<Update>) {
        for client in self
            .0
            .values_mut()
            .filter(|client| client.feed == Feed::Behind && client.backlog() == 0)
        {
            client.feed = Feed::Live;
            client.feed(&Vec::from_iter(present().iter().map(Json::of)).iter().collect::<Vec<_>>());
        }
    }

    /// Resolves when what is queued has been written.
    pub async fn close(self) {
        for writing in self.0.into_values().map(|client| client.writing).collect::<Vec<_>>() {
            writing.await.ok();
        }
    }
}
