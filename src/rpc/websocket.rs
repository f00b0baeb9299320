//! WebSocket as a transport. Each text frame is one line, so all that reads lines works over it.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::UnixStream;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::http::{HeaderValue, Uri, header};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{Connector, WebSocketStream};

use super::CALL_TIMEOUT;

/// Above the framer's limit, so that an overlong message is skipped and does not end the connection.
const MAX_FRAME: usize = 256 << 20;
const PIPE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
    /// Certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// A token may go to another host without TLS.
    pub plain_token: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            connect_timeout: Duration::from_secs(10),
            call_timeout: CALL_TIMEOUT,
            ca_file: None,
            plain_token: false,
        }
    }
}

/// No variant holds the token.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the server refused the token (HTTP {0}); check `token_env` or `token_file`")]
    Token(u16),
    #[error("the connection was refused; check that the server runs and listens there")]
    Refused,
    #[error("its certificate was not accepted ({0}); to trust a private authority, set `ca_file`")]
    Certificate(String),
    #[error("it did not answer in {:?}", .0)]
    Timeout(Duration),
    #[error("{0}")]
    Setting(String),
    #[error("{0}")]
    Other(String),
}

impl ConnectError {
    /// Whether trying again could help.
    pub fn may_pass(&self) -> bool {
        matches!(self, ConnectError::Refused | ConnectError::Timeout(_) | ConnectError::Other(_))
    }
}

impl From<tungstenite::Error> for ConnectError {
    fn from(error: tungstenite::Error) -> ConnectError {
        match error {
            tungstenite::Error::Http(reply) => match reply.status().as_u16() {
                status @ (401 | 403) => ConnectError::Token(status),
                status => ConnectError::Other(format!(
                    "it answered HTTP {status} and opened no WebSocket"
                )),
            },
            tungstenite::Error::Io(io) => match io.get_ref().and_then(|inner| inner.downcast_ref())
            {
                Some(rustls::Error::InvalidCertificate(cause)) => {
                    ConnectError::Certificate(cause.to_string())
                }
                _ if io.kind() == std::io::ErrorKind::ConnectionRefused => ConnectError::Refused,
                _ => ConnectError::Other(io.to_string()),
            },
            other => ConnectError::Other(other.to_string()),
        }
    }
}

pub struct Socket {
    pub reader: DuplexStream,
    /// Dropping it closes the connection.
    pub writer: DuplexStream,
    /// Ends when the connection does, with the reason.
    pub ended: JoinHandle<String>,
}

/// Whether the address is on this machine, or why it is no address.
pub fn is_local(url: &str) -> Result<bool, String> {
    let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("ws" | "wss")));
    let authority = uri
        .as_ref()
        .and_then(Uri::authority)
        .ok_or("write it as ws://HOST:PORT or wss://HOST:PORT")?;
    if authority.as_str().contains('@') {
        return Err(
            "leave the password out of the address, and use `token_env` or `token_file`".into()
        );
    }
    let host = authority.host().trim_matches(['[', ']']);
    Ok(host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()))
}

pub async fn connect(
    url: &str,
    token: Option<&str>,
    options: &Options,
) -> Result<Socket, ConnectError> {
    let is_private = is_local(url).map_err(ConnectError::Setting)? || url.starts_with("wss:");
    let mut request = url.into_client_request()?;
    if let Some(token) = token {
        if !is_private && !options.plain_token {
            let cause = "the token would cross the network in clear; use wss://, or set `plain_token = true`";
            return Err(ConnectError::Setting(cause.into()));
        }
        let bearer = HeaderValue::try_from(format!("Bearer {token}"));
        let mut bearer = bearer
            .map_err(|_| ConnectError::Setting("the token is not one line of text".into()))?;
        bearer.set_sensitive(true);
        request.headers_mut().insert(header::AUTHORIZATION, bearer);
    }
    let connecting = tokio_tungstenite::connect_async_tls_with_config(
        request,
        Some(limits()),
        true,
        connector(options)?,
    );
    let (stream, _) = timeout(options.connect_timeout, connecting)
        .await
        .map_err(|_| ConnectError::Timeout(options.connect_timeout))??;
    // A dead connection must be noticed before any call on it times out.
    Ok(as_lines(stream, options.call_timeout / 2))
}

/// Opens a WebSocket on a Unix socket that is connected already.
pub async fn open_local(stream: UnixStream) -> Result<Socket, ConnectError> {
    let opening =
        tokio_tungstenite::client_async_with_config("ws://localhost/", stream, Some(limits()));
    let (stream, _) =
        timeout(CALL_TIMEOUT, opening).await.map_err(|_| ConnectError::Timeout(CALL_TIMEOUT))??;
    Ok(as_lines(stream, CALL_TIMEOUT * 2))
}

fn limits() -> WebSocketConfig {
    WebSocketConfig::default().max_message_size(Some(MAX_FRAME)).max_frame_size(Some(MAX_FRAME))
}

fn as_lines(
    stream: WebSocketStream<impl AsyncRead + AsyncWrite + Send + Unpin + 'static>,
    patience: Duration,
) -> Socket {
    let ((reader, incoming), (writer, outgoing)) =
        (tokio::io::duplex(PIPE_BYTES), tokio::io::duplex(PIPE_BYTES));
    Socket { reader, writer, ended: tokio::spawn(carry(stream, incoming, outgoing, patience)) }
}

#[expect(deprecated, reason = "the provider that rustls prefers needs CMake to build")]
fn connector(options: &Options) -> Result<Option<Connector>, ConnectError> {
    rustls::crypto::ring::default_provider().install_default().ok();
    let Some(file) = &options.ca_file else { return Ok(None) };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(
        CertificateDer::pem_file_iter(file).into_iter().flatten().flatten(),
    );
    if roots.is_empty() {
        return Err(ConnectError::Setting(format!(
            "{} holds no readable PEM certificate",
            file.display()
        )));
    }
    let config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    Ok(Some(Connector::Rustls(Arc::new(config))))
}

async fn carry(
    stream: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    mut incoming: DuplexStream,
    outgoing: DuplexStream,
    patience: Duration,
) -> String {
    let (mut sink, mut frames) = stream.split();
    let receive = async {
        loop {
            let mut line = match timeout(patience, frames.next()).await {
                Err(_) => return format!("nothing came for {patience:?}"),
                Ok(Some(Err(error))) => return error.to_string(),
                Ok(None | Some(Ok(Message::Close(_)))) => {
                    return "the server closed the connection".into();
                }
                Ok(Some(Ok(frame @ (Message::Text(_) | Message::Binary(_))))) => {
                    Vec::from(frame.into_data())
                }
                Ok(Some(Ok(_))) => continue,
            };
            // In JSON a raw newline is only white space.
            line.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b' ');
            line.push(b'\n');
            incoming.write_all(&line).await.ok();
        }
    };
    let send = async {
        let mut lines = BufReader::new(outgoing).lines();
        let mut pings = tokio::time::interval(patience / 3);
        loop {
            let frame = tokio::select! {
                _ = pings.tick() => Message::Ping(Default::default()),
                line = lines.next_line() => line.ok().flatten().map_or(Message::Close(None), Message::text),
            };
            let is_last = frame.is_close();
            match sink.send(frame).await {
                Err(error) => return error.to_string(),
                Ok(()) if is_last => return "it was closed".into(),
                Ok(()) => {}
            }
        }
    };
    tokio::select! {
        cause = receive => cause,
        cause = send => cause,
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;
    use crate::rpc::{Client, Error, Framer};

    #[tokio::test]
    async fn the_client_calls_over_a_websocket_and_fails_at_once_when_it_closes() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("ws://{}", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let mut peer =
                tokio_tungstenite::accept_async(listener.accept().await.unwrap().0).await.unwrap();
            while !peer.next().await.unwrap().unwrap().is_text() {}
            peer.send(Message::text("{\n\"id\": 1,\n\"result\": 7}")).await.unwrap();
            while !peer.next().await.unwrap().unwrap().is_text() {}
        });
        let socket = connect(&url, Some("t"), &Options::default()).await.unwrap();
        let (client, _incoming) = Client::new(socket.reader, socket.writer, Framer::default());
        assert_eq!(client.call("first", &()).await.unwrap().value(), 7);
        assert_eq!(client.call("second", &()).await, Err(Error::Connection));
    }

    #[test]
    fn only_loopback_counts_as_this_machine() {
        for url in ["ws://localhost:1", "ws://127.0.0.2", "wss://[::1]:4/path"] {
            assert_eq!(is_local(url), Ok(true), "{url}");
        }
        assert_eq!(is_local("ws://localhost.invalid"), Ok(false));
        for url in ["http://localhost", "localhost:1", "ws://me:secret@localhost"] {
            assert!(is_local(url).is_err_and(|cause| !cause.contains("secret")), "{url}");
        }
    }
}
