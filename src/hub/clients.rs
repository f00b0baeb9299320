//! The connected clients. The hub never waits for one: a client that falls behind is left out
//! until it has caught up, and is then given the present state.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::caller::{Caller, ClientId, Reply};
use crate::api::{Refusal, UPDATES, Update};
use crate::platform::ProcessFamily;
use crate::rpc::{Fault, Id, Json, Message};
use crate::session::{Decider, SessionId};

/// This many lines may wait for one client. Updates take only a few, so that replies find room.
pub const MAX_LINES: usize = 1024;
const MAX_BEHIND: usize = 32;
const REFUSED: i64 = 1;

/// A client's socket, and what the system says of the process at its other end.
pub struct Connection {
    pub lines: mpsc::Sender<String>,
    pub writing: JoinHandle<()>,
    pub is_agent: bool,
    pub family: ProcessFamily,
}

#[derive(Clone, Copy, PartialEq)]
enum Feed {
    None,
    Live,
    /// The client is owed the present state.
    Behind,
}

struct Client {
    connection: Connection,
    /// The id that the reply to each unanswered call is to carry.
    calls: HashMap<u64, Id>,
    last_call: u64,
    feed: Feed,
    watching: HashSet<SessionId>,
}

impl Client {
    fn backlog(&self) -> usize {
        self.connection.lines.max_capacity() - self.connection.lines.capacity()
    }

    fn feed(&mut self, updates: &[&Json]) {
        if self.backlog() >= MAX_BEHIND {
            self.feed = Feed::Behind;
        } else if !updates.is_empty() {
            self.connection.lines.try_send(Message::notification(UPDATES, &updates).to_line()).ok();
        }
    }
}

/// A reply as a line for the socket.
pub fn response(id: Id, outcome: Result<Json, Refusal>) -> String {
    let outcome = outcome.map_err(|refusal| Fault {
        data: Some(json!(refusal)),
        ..Fault::new(REFUSED, refusal.to_string())
    });
    Message::Response { id, outcome }.to_line()
}

#[derive(Default)]
pub struct Clients(BTreeMap<ClientId, Client>);

impl Clients {
    pub fn add(&mut self, id: ClientId, connection: Connection) {
        let (calls, watching) = Default::default();
        self.0.insert(id, Client { connection, calls, last_call: 0, feed: Feed::None, watching });
    }

    /// Numbers a request. One with no id wants no reply.
    pub fn begin_call(&mut self, id: ClientId, reply_id: Option<Id>) -> Caller {
        let Some(client) = self.0.get_mut(&id) else { return Caller { client: id, call: 0 } };
        client.last_call += 1;
        client.calls.extend(reply_id.map(|reply_id| (client.last_call, reply_id)));
        Caller { client: id, call: client.last_call }
    }

    /// Who decides when this client answers a request. No client can claim to be anyone else.
    pub fn decider(&self, id: ClientId) -> (Decider, ProcessFamily) {
        let client = self.0.get(&id);
        let is_deck = client.is_some_and(|client| client.feed != Feed::None);
        let family = client.map(|client| client.connection.family).unwrap_or_default();
        (if is_deck { Decider::Deck } else { Decider::CommandLine }, family)
    }

    pub fn remove(&mut self, id: ClientId) {
        self.0.remove(&id);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_agent(&self, id: ClientId) -> bool {
        self.0.get(&id).is_none_or(|client| client.connection.is_agent)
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

    pub fn reply(&mut self, Reply { caller, outcome }: Reply) {
        let Some(client) = self.0.get_mut(&caller.client) else { return };
        let Some(id) = client.calls.remove(&caller.call) else { return };
        if client.connection.lines.try_send(response(id, outcome)).is_err() {
            // The client asks and does not read. Closing our end tells it so.
            client.connection.writing.abort();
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
        for writing in
            self.0.into_values().map(|client| client.connection.writing).collect::<Vec<_>>()
        {
            writing.await.ok();
        }
    }
}
