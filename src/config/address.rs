//! An agent that is reached over WebSocket.

use std::path::PathBuf;

use super::{Env, variable};
use crate::rpc::websocket::Options;

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub url: String,
    pub token_env: Option<String>,
    pub token_file: Option<PathBuf>,
    pub options: Options,
}

impl Address {
    pub fn token(&self, env: &Env) -> Result<Option<String>, String> {
        let (token, source) = match (&self.token_env, &self.token_file) {
            (Some(name), _) => (
                variable(env, name).map(|value| value.to_string_lossy().into_owned()),
                format!("the variable {name}"),
            ),
            (_, Some(file)) => {
                (std::fs::read_to_string(file).ok(), format!("the file {}", file.display()))
            }
            (None, None) => return Ok(None),
        };
        let token = token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned());
        token
            .filter(|token| !token.is_empty())
            .map(Some)
            .ok_or_else(|| format!("{source} holds no token"))
    }
}
