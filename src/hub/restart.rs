//! The hub's side of a restart: it waits for a moment when nothing is at work, and hands the
//! client all that the next hub needs to bring the sessions back.

use super::caller::{ClientId, Reply, ReplyTo};
use super::session::Session;
use super::sessions::Sessions;
use crate::api::{Refusal, Returning};

#[derive(Default)]
pub enum Restart {
    #[default]
    Unwanted,
    Wanted {
        reply: ReplyTo<Vec<Returning>>,
        at_once: bool,
    },
    /// The sessions are stopping, and the reply goes out when the next hub can start.
    Begun(Reply),
}

impl Restart {
    pub fn want(&mut self, reply: ReplyTo<Vec<Returning>>, at_once: bool) -> Result<(), Refusal> {
        if !matches!(self, Restart::Unwanted) {
            return Err(Refusal::Restarting);
        }
        *self = Restart::Wanted { reply, at_once };
        Ok(())
    }

    /// Nobody would bring the sessions back for a client that has gone.
    pub fn forget_client(&mut self, client: ClientId) {
        if matches!(self, Restart::Wanted { reply, .. } if reply.caller.client == client) {
            *self = Restart::Unwanted;
        }
    }

    /// Tells whether the hub is to stop now. The error is the reply of a restart that is given up.
    pub fn begin_if_due(&mut self, sessions: &Sessions) -> Result<bool, Reply> {
        let Restart::Wanted { reply, at_once } = *self else { return Ok(false) };
        if !at_once {
            if let Some(bound) = sessions.iter().find(|session| session.is_lost_by_restart()) {
                *self = Restart::Unwanted;
                return Err(reply.with(Err(Refusal::LostByRestart(bound.id()))));
            }
            if sessions.iter().any(Session::holds_restart_up) {
                return Ok(false);
            }
        }
        let returning = sessions.iter().filter_map(Session::returning).collect();
        *self = Restart::Begun(reply.with(Ok(returning)));
        Ok(true)
    }

    /// Gives up a restart that still waits, and returns its reply.
    pub fn refuse(&mut self, refusal: Refusal) -> Option<Reply> {
        let Restart::Wanted { reply, .. } = *self else { return None };
        *self = Restart::Unwanted;
        Some(reply.with(Err(refusal)))
    }

    pub fn into_reply(self) -> Option<Reply> {
        match self {
            Restart::Begun(reply) => Some(reply),
            Restart::Unwanted | Restart::Wanted { .. } => None,
        }
    }
}
