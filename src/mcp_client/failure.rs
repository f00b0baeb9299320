//! rmcp's errors in plain words, and what may be tried after each.

use std::error::Error;

use rmcp::model::{ErrorCode, ErrorData, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::stdio::Ending;

const CLOSED: &str = "the server closed the connection";

pub struct Failure {
    pub cause: String,
    pub remedy: Remedy,
    /// Empty, or lines to append to a message.
    pub stderr: String,
}

pub enum Remedy {
    /// It may be an older server.
    Fallback,
    /// The server named its versions.
    OneOf(Vec<ProtocolVersion>),
    /// This key of the config is at fault.
    Setting(&'static str),
    None,
}

impl Failure {
    pub fn new(cause: String, remedy: Remedy) -> Failure {
        Failure { cause, remedy, stderr: String::new() }
    }

    pub fn of(method: &str, error: &ClientInitializeError) -> Failure {
        use ClientInitializeError::*;
        let (cause, remedy) = match error {
            LegacyFallbackFailed { discover, fallback } => {
                let (first, second) =
                    (Failure::of(method, discover), Failure::of("initialize", fallback));
                return Failure { cause: format!("{}\n{}", first.cause, second.cause), ..second };
            }
            NoCompatibleProtocolVersion { server_supported, .. } => {
                ("the version was refused".into(), Remedy::OneOf(server_supported.clone()))
            }
            JsonRpcError(error) => (refusal(error), remedy_for(error)),
            TransportError { error, .. } => transport(error),
            ConnectionClosed(_) => (CLOSED.into(), Remedy::Fallback),
            ExpectedInitResponse(_) | ExpectedInitResult(_) => {
                ("the answer is no result of this method".into(), Remedy::Fallback)
            }
            ResponseTooLarge { max_line_length } => (too_large(*max_line_length), Remedy::None),
            other => (other.to_string(), Remedy::Fallback),
        };
        Failure::new(format!("{method}: {cause}"), remedy)
    }

    /// How a process went is news only if it went by itself.
    pub fn after(mut self, Ending { how, last_lines }: Ending) -> Failure {
        if self.cause.ends_with(CLOSED) {
            self.cause += &format!(" and {how}");
        }
        if !last_lines.is_empty() {
            self.stderr = format!("\nIts stderr ended with:\n{last_lines}");
        }
        self
    }
}

pub fn describe(error: &ServiceError) -> String {
    match error {
        ServiceError::McpError(error) => refusal(error),
        ServiceError::TransportSend(error) => transport(error).0,
        ServiceError::TransportClosed => CLOSED.into(),
        ServiceError::UnexpectedResponse => "the answer is no result of this method".into(),
        ServiceError::ResponseTooLarge { max_line_length } => too_large(*max_line_length),
        other => other.to_string(),
    }
}

fn too_large(limit: usize) -> String {
    format!("the answer is larger than {} MiB", limit >> 20)
}

fn refusal(error: &ErrorData) -> String {
    format!("{} (error {})", error.message, error.code.0)
}

fn remedy_for(error: &ErrorData) -> Remedy {
    match error.code {
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION => {
            let listed = error.data.as_ref().map(|data| data["supported"].clone());
            Remedy::OneOf(serde_json::from_value(listed.unwrap_or_default()).unwrap_or_default())
        }
        // Only a server of the new era sends these.
        ErrorCode::HEADER_MISMATCH | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY => Remedy::None,
        _ => Remedy::Fallback,
    }
}

fn transport(error: &DynamicTransportError) -> (String, Remedy) {
    use StreamableHttpError::*;
    let refused = |status| {
        let cause = format!("the server wants a token, or refused ours (HTTP {status})");
        (cause, Remedy::Setting("token_env"))
    };
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(AuthRequired(_)) => refused(401),
        Some(InsufficientScope(_)) => refused(403),
        Some(UnexpectedServerResponse(text)) if text.starts_with("HTTP 401") => refused(401),
        Some(UnexpectedServerResponse(text)) if text.starts_with("HTTP 403") => refused(403),
        Some(Client(error)) if error.is_connect() => {
            (format!("cannot connect: {}", root_cause(error)), Remedy::Setting("url"))
        }
        Some(Client(error)) => (root_cause(error), Remedy::Fallback),
        Some(TransportChannelClosed) | None => (CLOSED.into(), Remedy::Fallback),
        Some(other) => (other.to_string(), Remedy::Fallback),
    }
}

/// The outer errors say only that a request failed, and to which URL.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
