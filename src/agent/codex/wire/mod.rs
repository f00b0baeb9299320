//! The messages of the Codex app-server, with only the fields that we use.
//!
//! `check` compares every type here with Codex's own schema. It finds a type by following the
//! fields from a method, so nothing has to be listed for it. `lenient` has the rules for a type
//! that we read. A type that we send derives `Deserialize` in tests, so that `check` can build it.

pub mod answers;
pub mod calls;
#[cfg(test)]
mod check;
pub mod items;
mod lenient;
pub mod notifications;
pub mod replies;
pub mod requests;

pub use lenient::WithJson;
