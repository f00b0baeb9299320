//! The configured MCP servers, in the form that each protocol takes them.

use std::path::Path;

use serde_json::{Value, json};

use crate::config::{Env, McpServer, McpTransport, find_program, variable};
use crate::rpc::websocket;

/// A server with the token that this session's environment has for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Handed {
    pub server: McpServer,
    token: Option<String>,
    /// The absolute path of a stdio server's program, which ACP asks for.
    program: Option<String>,
}

impl Handed {
    /// Fails with the reason why the agent is not to have this server.
    pub fn new(server: &McpServer, env: &Env) -> Result<Handed, String> {
        let McpTransport::Http { url, token_env: Some(name) } = &server.transport else {
            return Ok(Handed { server: server.clone(), token: None, program: None });
        };
        let left_out = |why: &str| format!("The MCP server {} was left out: {why}", server.name);
        if url.starts_with("http:")
            && websocket::is_local(&url.replacen("http", "ws", 1)) != Ok(true)
        {
            return Err(left_out("its token would cross the network in clear; use https://"));
        }
        let token =
            variable(env, name).and_then(|token| token.to_str()).filter(|token| !token.is_empty());
        let token =
            token.ok_or_else(|| left_out(&format!("the variable {name} holds no token")))?;
        Ok(Handed { server: server.clone(), token: Some(token.to_owned()), program: None })
    }

    /// Looks for a stdio server's program as the agent would. One that is not found stays as written.
    pub(super) fn find_program(&mut self, agents_env: &Env, folder: &Path) {
        let McpTransport::Stdio { command, env } = &self.server.transport else { return };
        let own = env.iter().map(|(name, value)| (name.into(), value.into()));
        let env: Env = agents_env.iter().cloned().chain(own).collect();
        let found = command.first().and_then(|program| find_program(program, &env, folder));
        self.program = found.and_then(|path| path.to_str().map(str::to_owned));
    }

    /// Nothing, if it is on HTTP and the agent does not take those.
    pub(super) fn for_acp(&self, takes_http: bool) -> Option<Value> {
        let name = &self.server.name;
        let pair = |(name, value): (&str, &str)| json!({"name": name, "value": value});
        match &self.server.transport {
            McpTransport::Stdio { command, env } => {
                let env: Value = env.iter().map(|(name, value)| pair((name, value))).collect();
                let program = self.program.as_ref().or(command.first());
                Some(
                    json!({"name": name, "command": program, "args": command.get(1..), "env": env}),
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
