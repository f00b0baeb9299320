//! An MCP server that is handed to every agent.

use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq)]
pub struct McpServer {
    pub name: String,
    pub transport: McpTransport,
    /// Its read-only hints are believed.
    pub trusted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum McpTransport {
    Stdio {
        command: Vec<String>,
        env: BTreeMap<String, String>,
    },
    /// `token_env` names the variable that holds its bearer token.
    Http {
        url: String,
        token_env: Option<String>,
    },
}
