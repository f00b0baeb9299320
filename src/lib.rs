//! watchdeck supervises several coding agents side by side in one terminal.
//!
//! Its interface is the command line. The library has one entry point, [`main`];
//! `docs/architecture.md` describes the modules behind it.

#![forbid(unsafe_code)]

mod agent;
mod api;
mod bill;
mod cli;
mod client;
mod config;
mod cost;
mod demo;
mod diff;
mod entry;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod hub;
mod ids;
mod journal;
mod mcp_client;
mod mcp_server;
mod outside;
mod platform;
mod profile;
mod rpc;
mod rules;
mod session;
#[cfg(test)]
mod testing;
mod text;
mod ui;
mod worktree;

pub use entry::main;
