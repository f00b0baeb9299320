//! Who waits for a reply, and of what type that reply must be.

use std::marker::PhantomData;

use serde::Serialize;

use crate::api::{Refusal, Request};
use crate::rpc::Json;

/// The number of one connection to the hub.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(pub u64);

/// One request of one client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller {
    pub client: ClientId,
    pub call: u64,
}

impl Caller {
    /// Ties the caller to the reply type that its request names.
    pub fn of<R: Request>(self, _request: &R) -> ReplyTo<R::Reply> {
        ReplyTo { caller: self, reply: PhantomData }
    }

    #[cfg(test)]
    pub fn expecting<T>(self) -> ReplyTo<T> {
        ReplyTo { caller: self, reply: PhantomData }
    }

    pub fn refuse(self, refusal: Refusal) -> Reply {
        Reply { caller: self, outcome: Err(refusal) }
    }
}

/// A caller that is owed a `T`.
#[derive(Debug)]
pub struct ReplyTo<T> {
    pub caller: Caller,
    reply: PhantomData<fn(T)>,
}

impl<T> Clone for ReplyTo<T> {
    fn clone(&self) -> ReplyTo<T> {
        *self
    }
}

impl<T> Copy for ReplyTo<T> {}

impl<T: Serialize> ReplyTo<T> {
    pub fn with(self, outcome: Result<T, Refusal>) -> Reply {
        Reply { caller: self.caller, outcome: outcome.map(|value| Json::of(&value)) }
    }
}

#[derive(Debug)]
pub struct Reply {
    pub caller: Caller,
    pub outcome: Result<Json, Refusal>,
}
