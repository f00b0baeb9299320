//! JSON-RPC 2.0, one object a line. Nothing here knows a method name.

mod client;
mod framer;
mod message;
mod skim;
pub mod websocket;

pub use client::{CALL_TIMEOUT, Client, Error};
pub use framer::{Frame, Framer, shorten};
pub use message::{Fault, Id, Json, Message};
