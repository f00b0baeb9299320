//! MCP in both directions. This is the only module that knows rmcp.

mod client;
mod inspection;

pub use client::{Answer, call, inspect, place};
pub use inspection::{Inspection, ToolInfo};

fn identity() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new("watchdeck", env!("CARGO_PKG_VERSION"))
}
