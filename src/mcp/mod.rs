//! MCP in both directions. This is the only module that knows rmcp.

mod client;
mod inspection;
mod server;

pub use client::{Answer, call, inspect, place};
pub use inspection::{Field, Inspection, ToolInfo};
pub use server::{serve, served_tools};

fn identity() -> rmcp::model::Implementation {
    rmcp::model::Implementation::new("watchdeck", env!("CARGO_PKG_VERSION"))
}
