//! Moves frames between Codex's daemon and the dialect that is a guest in one of its threads.

use std::time::Instant;

use jiff::Timestamp;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::codex::Codex;
use super::connection::{Connection, START_TIMEOUT};
use super::{Order, images};
use crate::rpc::websocket::Socket;
use crate::rpc::{Framer, Message};
use crate::session::{Event, Intent};

pub struct Visit {
    pub thread: String,
    pub folder: std::path::PathBuf,
    pub is_fork: bool,
    /// The transcript has what was completed up to this time.
    pub since: Option<Timestamp>,
}

/// Runs until the thread closes, the daemon goes or the session lets go. Hanging up leaves the
/// thread and its requests as they are.
pub async fn join(
    Socket { mut reader, mut writer, .. }: Socket,
    Visit { thread, folder, is_fork, since }: Visit,
    orders: &mut mpsc::Receiver<Order>,
    events: &mpsc::Sender<Vec<Event>>,
) {
    let dialect = Box::new(Codex::as_guest(thread, since, is_fork));
    let mut connection = Connection::speaking(dialect, START_TIMEOUT, Instant::now());
    // A reply holds the whole thread, which can be longer than an agent's message may be.
    let (mut framer, mut buffer) = (Framer::with_limit(usize::MAX), Vec::new());
    loop {
        for message in connection.take_messages() {
            // Codex takes an error for a decline, and would close the user's own prompt.
            if !matches!(message, Message::Response { outcome: Err(_), .. }) {
                writer.write_all(message.to_line().as_bytes()).await.ok();
            }
        }
        let mut batch = connection.take_events();
        let is_over = batch.iter().any(|event| matches!(event, Event::Broken(_)));
        batch.retain(|event| !matches!(event, Event::Log(_)));
        if !batch.is_empty() && events.send(batch).await.is_err() || is_over {
            return;
        }
        let deadline = connection.deadline();
        tokio::select! {
            order = orders.recv() => {
                let Some(Order::Do(intent)) = order else { return };
                if let Intent::Prompt(text) | Intent::Steer { text, .. } = &intent {
                    connection.attach(images::load(text, &folder).await);
                }
                connection.handle_intent(intent, Instant::now());
            }
            read = reader.read_buf(&mut buffer) => {
                let Ok(1..) = read else { return };
                framer.feed(&buffer, |frame| connection.handle_frame(frame, Instant::now()));
                buffer.clear();
            }
            () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                connection.handle_timeout(Instant::now());
            }
        }
    }
}
