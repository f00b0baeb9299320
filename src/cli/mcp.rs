//! `watchdeck mcp`.

use anyhow::Result;
use clap::Subcommand;

use super::Client;

#[derive(Subcommand)]
pub enum McpVerb {}

impl Client {
    pub(super) async fn mcp(&self, verb: McpVerb) -> Result<()> {
        match verb {}
    }
}
