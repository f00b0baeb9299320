//! watchdeck supervises several coding agents side by side in one terminal.
//!
//! Its interface is the command line. The library has one entry point, [`main`];
//! `docs/architecture.md` describes the modules behind it.

#![forbid(unsafe_code)]

mod agent;
mod ancestry;
mod cli;
mod config;
mod cost;
mod demo;
mod diff;
mod hub;
mod journal;
mod mcp;
mod rpc;
mod rules;
mod session;
#[cfg(test)]
mod testing;
mod text;
mod ui;
mod worktree;

pub use cli::main;
