//! The tool calls of a session, by the agent's ids.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::ToolCallUpdate;
use serde_json::Value;

use super::call::{Known, Occasion};
use super::{Acp, arguments};
use crate::agent::connection::Port;
use crate::agent::some_text;
use crate::profile::Profile;
use crate::session::ToolStatus;

/// How many calls are remembered for late updates.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Tools {
    /// Each call is kept with its place in the order of all calls.
    known: HashMap<String, (u64, Known)>,
    count: u64,
}

impl Tools {
    /// Ends the calls that are open when their turn ends. A turn waits for its sub-agents, so
    /// those in the background are done.
    pub fn abandon_open(&mut self, port: &mut Port) {
        for (_, known) in self.known.values_mut().filter(|(_, known)| known.row.status.is_open()) {
            known.row.status = match std::mem::take(&mut known.is_in_background) {
                true => ToolStatus::Done,
                false => ToolStatus::Abandoned,
            };
            port.emit(known.event(None));
        }
    }

    /// An interrupt stops the sub-agents too, so they will not be done when the turn ends.
    pub fn interrupt_background(&mut self) {
        for (_, known) in self.known.values_mut() {
            known.is_in_background = false;
        }
    }

    pub fn key_of(&self, id: &str) -> Option<String> {
        self.known.get(id).map(|(_, known)| known.key.clone())
    }

    /// The call with this id. An id that comes back after its call ended names a new call.
    fn entry(&mut self, id: &str, occasion: Occasion) -> &mut Known {
        let is_over = |known: &Known| occasion != Occasion::Updated && !known.row.status.is_open();
        if self.known.get(id).is_none_or(|(_, known)| is_over(known)) {
            self.count += 1;
            let count = self.count;
            if self.known.len() >= 2 * REMEMBERED {
                self.known.retain(|_, (order, known)| {
                    let age = (count - *order) as usize;
                    age < REMEMBERED || known.row.status.is_open() && age < 4 * REMEMBERED
                });
            }
            self.known.insert(id.to_owned(), (count, Known::new(format!("tool {count}"))));
        }
        &mut self.known.entry(id.to_owned()).or_default().1
    }

    /// The name of the sub-agent that an update comes from, which is the task that it was given.
    fn sub_agent(&self, raw: &Value, profile: &Profile) -> Option<String> {
        let at = |pointer: &Option<String>| some_text(raw.pointer(pointer.as_ref()?)?);
        let of_parent = |id: String| {
            let parent = self.known.get(&id).map(|(_, parent)| &parent.input);
            let task = parent.and_then(|input| arguments::reason(input, &profile.tools.arguments));
            task.unwrap_or_else(|| "sub-agent".into())
        };
        at(&profile.tools.sub_agent_at).or_else(|| at(&profile.tools.parent_at).map(of_parent))
    }

    pub fn merge(
        &mut self,
        mut update: ToolCallUpdate,
        occasion: Occasion,
        by: Option<&str>,
        profile: &Profile,
        port: &mut Port,
    ) -> &Known {
        let raw = serde_json::to_value(&update).unwrap_or_default();
        let by = self.sub_agent(&raw, profile).or(by.map(str::to_owned));
        let id = &*update.tool_call_id.0;
        let is_late = profile.tools.announces_late
            && occasion == Occasion::Announced
            && self.known.get(id).is_some_and(|(_, known)| known.awaits_announcement());
        let known = self.entry(id, if is_late { Occasion::Updated } else { occasion });
        if is_late {
            update.fields.status = None;
        }
        known.by = known.by.take().or(by);
        for event in known.merge(update, &raw, occasion, profile) {
            port.emit(event);
        }
        known
    }
}

impl Acp {
    pub(super) fn tool_update(
        &mut self,
        update: ToolCallUpdate,
        announced: bool,
        by: Option<&str>,
        port: &mut Port,
    ) {
        let before = self.tools.count;
        let occasion = if announced { Occasion::Announced } else { Occasion::Updated };
        let known = self.tools.merge(update, occasion, by, self.profile, port);
        let ended = (!known.row.status.is_open()).then(|| known.key.clone());
        if self.tools.count != before {
            self.stream.end();
        }
        if let Some(turn) = &mut self.turn {
            turn.used_tools = true;
        }
        if let Some(key) = ended {
            self.cancel_requests_about(&key, port);
        }
    }
}
