//! The times in which a session's process had a conversation open. What the agent logged in them
//! is in the ledger, so it must not count again as spend outside watchdeck.

use jiff::Timestamp;

use super::effects::Step;
use crate::journal::Write;
use crate::session::Provenance;

#[derive(Default)]
pub struct Driving(Option<(String, Timestamp)>);

impl Driving {
    /// Notes the conversation that the process now has open.
    pub fn begin(&mut self, thread: &str, step: &mut Step) {
        // The ledger gets nothing from a terminal that we only watch.
        if step.source == Provenance::Outside {
            return;
        }
        // A `/clear` is heard of only once its new conversation is under way.
        let since = match &self.0 {
            Some((known, _)) if known == thread => return,
            Some((_, since)) => *since,
            None => step.now,
        };
        self.end(step);
        step.write(Write::DrivingBegan { session: step.id, thread: thread.into(), since });
        self.0 = Some((thread.into(), since));
    }

    pub fn end(&mut self, step: &mut Step) {
        if self.0.take().is_some() {
            step.write(Write::DrivingEnded { session: step.id, until: step.now });
        }
    }
}
