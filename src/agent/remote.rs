//! An agent at a `ws://` or `wss://` address. Its turns run on when the connection drops, so the
//! session reconnects and picks them up.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::driver::{Driver, Launch, Order, Peer};
use crate::config::Address;
use crate::rpc::websocket::{self, ConnectError, Socket};
use crate::session::Event;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

struct Connected(JoinHandle<String>);

impl Peer for Connected {
    /// Closing its input has closed the connection.
    async fn end(&mut self) {}

    async fn gone(&mut self) -> String {
        (&mut self.0).await.unwrap_or_default()
    }
}

/// The token is read anew each time, so that one that was replaced in its file is picked up.
async fn connect(address: &Address, launch: &Launch) -> Result<Socket, ConnectError> {
    let token = address.token(&launch.env).map_err(ConnectError::Setting)?;
    let mut options = address.options.clone();
    options.ca_file = options.ca_file.or(crate::config::variable(&launch.env, "SSL_CERT_FILE")
        .filter(|_| address.url.starts_with("wss:"))
        .map(Into::into));
    websocket::connect(&address.url, token.as_deref(), &options).await
}

/// Returns why it ended.
pub async fn supervise(
    address: &Address,
    launch: &Launch,
    orders: &mut mpsc::Receiver<Order>,
    events: &mpsc::Sender<Vec<Event>>,
) -> String {
    let mut driver = Driver::new(launch, events);
    let mut pause = Duration::ZERO;
    loop {
        let attempt = async {
            sleep(pause).await;
            connect(address, launch).await
        };
        let cause = match driver.obey_until(attempt, orders).await {
            None => return "It was stopped".into(),
            Some(Err(error)) if !driver.has_been_ready() || !error.may_pass() => {
                return format!("Cannot connect to {}: {error}", address.url);
            }
            Some(Err(error)) => error.to_string(),
            Some(Ok(Socket { mut reader, writer, ended })) => {
                let connected_at = Instant::now();
                let cause =
                    driver.converse(&mut Connected(ended), writer, &mut reader, orders).await;
                match driver.take_failure() {
                    Some(failure) => return failure,
                    None if driver.is_stopping() || !driver.has_been_ready() => {
                        return format!("The connection to {} ended: {cause}", address.url);
                    }
                    None if connected_at.elapsed() > LONGEST_PAUSE => pause = Duration::ZERO,
                    None => {}
                }
                cause
            }
        };
        pause = (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        driver.connection_lost(cause).await;
    }
}
