//! opencode in its own terminal, whose events our plugin relays. It greets us with each session's
//! past, and takes answers, prompts and interrupts.

mod conversation;

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use self::conversation::Conversation;
use super::listener::read_json;
use super::{Announcer, terminal_of};
use crate::agent::{Order, some_text, text};
use crate::platform::Process;
use crate::session::Native;

/// A request that comes before its call waits this long for it.
const CALL_WAIT: Duration = Duration::from_secs(5);

/// Follows the sessions of one opencode process, until that hangs up.
pub async fn follow(
    stream: BufReader<UnixStream>,
    agent: Option<Process>,
    announcer: Announcer,
) -> Option<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let mut reader = BufReader::new(&mut reader);
    let (orders, mut unsent) = mpsc::channel::<Value>(64);
    let mut tasks = JoinSet::new();
    tasks.spawn(async move {
        loop {
            writer.write_all(format!("{}\n", unsent.recv().await?).as_bytes()).await.ok()?;
        }
    });
    let mut followed: HashMap<String, mpsc::Sender<Value>> = HashMap::new();
    loop {
        let message = read_json(&mut reader).await?;
        while tasks.try_join_next().is_some() {}
        let root = some_text(&message["root"])?;
        if message["session"].is_object() {
            let (follower, messages) = mpsc::channel(4096);
            tasks.spawn(follow_session(
                message,
                agent,
                messages,
                orders.clone(),
                announcer.clone(),
            ));
            followed.insert(root, follower);
        } else if message["left"] == true {
            followed.remove(&root);
        } else if let Some(follower) = followed.get(&root) {
            follower.send(message).await.ok();
        }
    }
}

async fn follow_session(
    past: Value,
    agent: Option<Process>,
    mut messages: mpsc::Receiver<Value>,
    plugin: mpsc::Sender<Value>,
    announcer: Announcer,
) -> Option<()> {
    let (root, folder) = (text(&past["root"]), some_text(&past["session"]["directory"])?);
    let mut link =
        announcer.announce(terminal_of(Native::Opencode, agent), root, folder.into()).await?;
    let mut conversation = Conversation::new(root);
    link.send(conversation.read_past(&past, link.since)).await;
    drop(past);
    let mut batch = Vec::new();
    let mut waited_by = None;
    loop {
        waited_by =
            conversation.awaits_call().then(|| waited_by.unwrap_or(Instant::now() + CALL_WAIT));
        tokio::select! {
            () = sleep_until(waited_by.unwrap_or_else(Instant::now)), if waited_by.is_some() => {
                link.send(conversation.ask_early()).await;
            }
            count = messages.recv_many(&mut batch, 256) => {
                (count > 0).then_some(())?;
                link.send(batch.drain(..).flat_map(|message| conversation.read(&message)).collect()).await;
                for order in conversation.take_due_orders() {
                    plugin.send(order).await.ok()?;
                }
            }
            order = link.orders.recv() => {
                let Order::Do(intent) = order? else { return None };
                match conversation.order_for(intent) {
                    Ok(Some(order)) => plugin.send(order).await.ok()?,
                    Ok(None) => {}
                    Err(event) => link.send(vec![*event]).await,
                }
            }
        }
    }
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(messages: &[Value]) -> Vec<crate::session::Event> {
    let mut conversation = Conversation::new("root");
    let read = |message: &Value| match message["session"].is_object() {
        true => conversation.read_past(message, None),
        false => conversation.read(message),
    };
    let events = Vec::from_iter(messages.iter().filter(|it| it["root"].is_string()).flat_map(read));
    events.into_iter().chain(conversation.ask_early()).collect()
}
