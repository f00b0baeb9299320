//! Keeps what a server was given in confidence out of what we repeat of its words.

use reqwest::Url;
use serde_json::Value;

use super::http;
use crate::config::{Env, McpServer, McpTransport};
use crate::text::truncate;

const HIDDEN: &str = "[hidden]";
/// A shorter value is a flag or a number, and hiding it would garble the message.
const SHORTEST_SECRET: usize = 8;
const LONGEST_LINE: usize = 400;
const MOST_LINES: usize = 30;

pub struct Secrets {
    token: Option<String>,
    /// Values from the config that may be secret, or may be a path that a result should name.
    suspects: Vec<String>,
}

impl Secrets {
    pub fn of(server: &McpServer, env: &Env) -> Secrets {
        let (token, mut suspects): (_, Vec<String>) = match &server.transport {
            McpTransport::Stdio { env, .. } => (None, env.values().cloned().collect()),
            McpTransport::Http { url, token_env } => {
                let url = Url::parse(url).ok();
                let query = url.iter().flat_map(Url::query_pairs).map(|(_, value)| value.into());
                let password = url.as_ref().and_then(Url::password).map(str::to_owned);
                let token = token_env.as_ref().and_then(|name| http::token(name, env));
                (token, query.chain(password).collect())
            }
        };
        suspects.retain(|value| value.len() >= SHORTEST_SECRET);
        Secrets { token, suspects }
    }

    /// Also bounds the message, after the hiding so that no cut leaves half a secret.
    pub fn hide_in_error(&self, cause: &str) -> String {
        let secrets = self.token.iter().chain(&self.suspects);
        let cause = secrets.fold(cause.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        let mut lines: Vec<_> = cause.lines().map(|line| truncate(line, LONGEST_LINE)).collect();
        if lines.len() > MOST_LINES {
            lines.splice(MOST_LINES / 2..lines.len() - MOST_LINES / 2, ["…".into()]);
        }
        lines.join("\n")
    }

    pub fn hide_in(&self, value: Value) -> Value {
        let Some(token) = &self.token else { return value };
        match value {
            Value::String(text) => text.replace(token, HIDDEN).into(),
            Value::Array(items) => items.into_iter().map(|item| self.hide_in(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, value)| (name, self.hide_in(value))).collect()
            }
            other => other,
        }
    }
}
