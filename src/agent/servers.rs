//! The configured MCP servers, in the form that each protocol takes them.

use serde_json::{Value, json};

use crate::config::{McpServer, McpTransport};

/// A server with the token that this session's environment has for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Handed {
    pub server: McpServer,
    pub token: Option<String>,
}

impl Handed {
    /// Nothing, if it is on HTTP and the agent does not take those.
    pub(super) fn for_acp(&self, takes_http: bool) -> Option<Value> {
        let name = &self.server.name;
        let pair = |(name, value): (&str, &str)| json!({"name": name, "value": value});
        match &self.server.transport {
            McpTransport::Stdio { command, env } => {
                let env: Value = env.iter().map(|(name, value)| pair((name, value))).collect();
                Some(
                    json!({"name": name, "command": command.first(), "args": command.get(1..), "env": env}),
                )
            }
            McpTransport::Http { url, .. } => {
                let headers: Value = self
                    .token
                    .iter()
                    .map(|token| pair(("Authorization", &format!("Bearer {token}"))))
                    .collect();
                takes_http
                    .then(|| json!({"type": "http", "name": name, "url": url, "headers": headers}))
            }
        }
    }

    /// A key and value for a thread's `config`. Left to itself, Codex believes any read-only hint.
    pub(super) fn for_codex(&self) -> (String, Value) {
        let mut table = match &self.server.transport {
            McpTransport::Stdio { command, env } => {
                json!({"command": command.first(), "args": command.get(1..), "env": env})
            }
            McpTransport::Http { url, token_env: Some(name) } => {
                json!({"url": url, "bearer_token_env_var": name})
            }
            McpTransport::Http { url, token_env: None } => json!({"url": url}),
        };
        table["default_tools_approval_mode"] = "prompt".into();
        (format!("mcp_servers.{}", self.server.name), table)
    }
}
