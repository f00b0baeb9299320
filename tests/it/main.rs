//! Tests of the real binary. Those that need the real agents are ignored unless asked for:
//! run `tests/rig/install`, then `cargo test -- --include-ignored`.

mod agents;
mod hermetic;
mod layers;
mod mcp;
mod outside;
mod real;
mod released;
mod remote;
mod support;
mod worktrees;
