//! A clonable client whose background reader routes replies by id.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};

use super::{Fault, Frame, Framer, Json, Message};

pub const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const QUEUE: usize = 64;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the connection closed")]
    Connection,
    #[error("`{method}` got no reply in {} s", .after.as_secs())]
    Timeout { method: String, after: Duration },
    #[error(transparent)]
    Rpc(#[from] Fault),
}

/// Calls that await their reply; `None` once the peer has gone.
type Waiting = Option<HashMap<u64, oneshot::Sender<Result<Json, Fault>>>>;

#[derive(Default)]
struct Calls {
    last_id: AtomicU64,
    waiting: Mutex<Waiting>,
}

impl Calls {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(&self, id: u64) -> Option<oneshot::Sender<Result<Json, Fault>>> {
        self.waiting().as_mut()?.remove(&id)
    }
}

/// The connection closes when the last clone is dropped.
#[derive(Clone)]
pub struct Client {
    calls: Arc<Calls>,
    outgoing: mpsc::Sender<Message>,
}

impl Client {
    /// Also returns the peer's requests and notifications, in order. They must be read or the
    /// receiver dropped, since replies queue behind them.
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
        framer: Framer,
    ) -> (Client, mpsc::Receiver<Message>) {
        let calls = Arc::new(Calls::default());
        *calls.waiting() = Some(HashMap::new());
        let (outgoing, to_write) = mpsc::channel(QUEUE);
        let (deliver, incoming) = mpsc::channel(QUEUE);
        let (shared, refusals) = (Arc::clone(&calls), outgoing.downgrade());
        tokio::spawn(async move {
            tokio::select! {
                () = read(reader, framer, &shared, deliver, refusals) => {}
                () = write(writer, to_write) => {}
            }
            *shared.waiting() = None;
        });
        (Client { calls, outgoing }, incoming)
    }

    pub async fn call(&self, method: &str, params: &impl Serialize) -> Result<Json, Error> {
        self.call_timeout(method, params, CALL_TIMEOUT).await
    }

    pub async fn call_timeout(
        &self,
        method: &str,
        params: &impl Serialize,
        limit: Duration,
    ) -> Result<Json, Error> {
        let id = self.calls.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (sender, reply) = oneshot::channel();
        self.calls.waiting().as_mut().ok_or(Error::Connection)?.insert(id, sender);
        let exchange = async {
            self.send(Message::request(id, method, params)).await?;
            Ok(reply.await.map_err(|_| Error::Connection)??)
        };
        let outcome = tokio::time::timeout(limit, exchange).await;
        self.calls.take(id);
        outcome.map_err(|_| Error::Timeout { method: method.to_owned(), after: limit })?
    }

    pub async fn notify(&self, method: &str, params: &impl Serialize) -> Result<(), Error> {
        self.send(Message::notification(method, params)).await
    }

    async fn send(&self, message: Message) -> Result<(), Error> {
        self.outgoing.send(message).await.map_err(|_| Error::Connection)
    }
}

async fn write(mut writer: impl AsyncWrite + Unpin, mut messages: mpsc::Receiver<Message>) {
    while let Some(message) = messages.recv().await {
        if writer.write_all(message.to_line().as_bytes()).await.is_err() {
            return;
        }
    }
}

async fn read(
    mut reader: impl AsyncRead + Unpin,
    mut framer: Framer,
    calls: &Calls,
    deliver: mpsc::Sender<Message>,
    refusals: mpsc::WeakSender<Message>,
) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = reader.read(&mut buffer).await {
        let mut frames = Vec::new();
        framer.feed(&buffer[..count], |frame| frames.push(frame));
        for frame in frames {
            let message = match frame {
                Frame::Message(message) => Some(message),
                Frame::Junk(junk, line) => {
                    tracing::warn!("skipped a line that is {junk}: {line}");
                    None
                }
                Frame::Skipped(skipped) => {
                    if let Some((refusal, peer)) = skipped.refusal().zip(refusals.upgrade()) {
                        peer.send(refusal).await.ok();
                    }
                    skipped.failed_reply()
                }
            };
            match message {
                Some(Message::Response { id, outcome }) => {
                    if let Some(caller) = id.number().and_then(|id| calls.take(id)) {
                        caller.send(outcome).ok();
                    }
                }
                Some(message) => drop(deliver.send(message).await),
                None => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tokio::io::{AsyncBufReadExt, BufReader, DuplexStream};

    use super::*;

    struct Peer(BufReader<DuplexStream>);

    impl Peer {
        async fn hear(&mut self) -> Value {
            let mut line = String::new();
            self.0.read_line(&mut line).await.unwrap();
            serde_json::from_str(&line).unwrap()
        }

        async fn say(&mut self, message: Value) {
            self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
        }
    }

    fn connect() -> (Client, mpsc::Receiver<Message>, Peer) {
        let (ours, theirs) = tokio::io::duplex(4096);
        let (reader, writer) = tokio::io::split(ours);
        let (client, incoming) = Client::new(reader, writer, Framer::default());
        (client, incoming, Peer(BufReader::new(theirs)))
    }

    #[tokio::test]
    async fn replies_find_their_calls_and_requests_are_not_taken_for_replies() {
        let (client, mut incoming, mut peer) = connect();
        let clone = client.clone();
        let (first, second, ()) =
            tokio::join!(client.call("a", &()), clone.call("b", &()), async {
                let (a, b) = (peer.hear().await, peer.hear().await);
                peer.say(json!({"id": a["id"], "method": "theirs"})).await;
                peer.say(json!({"id": b["id"], "error": {"code": 5, "message": "no"}})).await;
                peer.say(json!({"id": a["id"], "result": "yes"})).await;
            });
        assert_eq!(first.unwrap().value(), "yes");
        assert_eq!(second, Err(Error::Rpc(Fault::new(5, "no"))));
        assert_eq!(incoming.recv().await, Some(Message::request(1, "theirs", &())));
        client.notify("note", &()).await.unwrap();
        assert_eq!(peer.hear().await, json!({"jsonrpc": "2.0", "method": "note", "params": {}}));
    }

    #[tokio::test]
    async fn a_timeout_names_the_method_and_its_id_is_not_used_again() {
        let (client, _incoming, mut peer) = connect();
        let error = client.call_timeout("slow", &(), Duration::from_secs(1)).await.unwrap_err();
        assert_eq!(error.to_string(), "`slow` got no reply in 1 s");
        let (reply, ()) = tokio::join!(client.call("next", &()), async {
            for _ in 0..2 {
                let call = peer.hear().await;
                peer.say(json!({"id": call["id"], "result": call["method"]})).await;
            }
        });
        assert_eq!(reply.unwrap().value(), "next");
    }

    #[tokio::test]
    async fn every_waiting_call_fails_when_the_peer_goes() {
        let (client, _incoming, mut peer) = connect();
        let (a, b, ()) = tokio::join!(client.call("a", &()), client.call("b", &()), async move {
            peer.hear().await;
            peer.hear().await;
        });
        assert_eq!((a, b), (Err(Error::Connection), Err(Error::Connection)));
        assert_eq!(client.call("c", &()).await, Err(Error::Connection));
    }
}
