//! What the user has set, what the agent reports, and the values that are on their way to it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::effects::Step;
use crate::api::{Refusal, SetOutcome, Update};
use crate::hub::caller::ReplyTo;
use crate::session::{
    AgentMode, Asks, Control, Controls, Intent, Mode, ModeKind, Pick, Policy, SessionId,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredSettings {
    policy: Policy,
    /// The value of each control but the mode, to be set again in every new process.
    values: BTreeMap<String, String>,
    model: Option<String>,
    agent_mode: AgentMode,
}

/// A move to another definition of the agent. The session becomes the new one's only once that
/// has opened the conversation, so a switch that fails leaves it resumable on the old.
pub struct Switch {
    pub agent: String,
    values: BTreeMap<String, String>,
}

/// A value that the user has asked for, and the agent has neither taken nor refused.
struct Pending {
    control: String,
    value: String,
    reply: ReplyTo<SetOutcome>,
    is_sent: bool,
}

#[derive(Default)]
pub struct Settings {
    stored: StoredSettings,
    controls: Controls,
    pending: Vec<Pending>,
    switch: Option<Switch>,
    /// The user has accepted a plan, with an option that allows more than that or not.
    accepted_plan: Option<bool>,
}

impl Settings {
    pub fn new(mut values: BTreeMap<String, String>) -> Settings {
        let policy = values.remove(Control::MODE).map(Policy::from).unwrap_or_default();
        let model = values.get(Control::MODEL).cloned();
        Settings::restore(StoredSettings { policy, values, model, ..StoredSettings::default() })
    }

    pub fn restore(stored: StoredSettings) -> Settings {
        Settings { stored, ..Settings::default() }
    }

    pub fn stored(&self) -> &StoredSettings {
        &self.stored
    }

    pub fn model(&self) -> Option<&String> {
        self.stored.model.as_ref()
    }

    pub fn shown_mode(&self) -> Mode {
        self.stored.policy.shown_with(&self.stored.agent_mode)
    }

    pub fn is_in_sandbox(&self) -> bool {
        self.stored.agent_mode.kind == ModeKind::Sandboxed
    }

    /// A sandbox is set up as a process starts, so with none the policy says what the next prompt gets.
    pub fn process_ended(&mut self, step: &mut Step) {
        let (kind, asks) =
            match (self.stored.policy == Policy::Sandbox, self.stored.agent_mode.kind) {
                (true, ModeKind::Asking) => (ModeKind::Sandboxed, Asks::OutsideSandbox),
                (false, ModeKind::Sandboxed) => (ModeKind::Asking, Asks::EditsAndCommands),
                _ => return,
            };
        self.stored.agent_mode = AgentMode { kind, asks, ..self.stored.agent_mode.clone() };
        step.publish(self.controls_update(step.id));
    }

    /// A user who is leaving `edits` wants no more edits accepted, whenever the agent replies.
    pub fn accepts_edits(&self) -> bool {
        let is_leaving = |set: &Pending| {
            set.control == Control::MODE && ![Mode::EDITS, Mode::SANDBOX].contains(&&*set.value)
        };
        self.stored.policy.accepts_edits(&self.stored.agent_mode)
            && !self.pending.iter().any(is_leaving)
    }

    /// The values that the next process is to start with.
    pub fn for_launch(&self) -> BTreeMap<String, String> {
        let mut values =
            self.switch.as_ref().map_or(&self.stored.values, |switch| &switch.values).clone();
        values.insert(Control::MODE.into(), self.stored.policy.clone().into());
        values
    }

    /// The controls for a client, whose mode is the one that the header shows.
    pub fn controls_update(&self, session: SessionId) -> Update {
        let mut controls = self.controls.clone();
        for control in controls.controls.iter_mut().filter(|control| control.id == Control::MODE) {
            control.current = self.shown_mode().name;
        }
        Update::Controls { session, controls }
    }

    /// Whether the user chose one of our policies, or a mode of the agent's that asks as well.
    pub fn expects_asking(&self) -> bool {
        let AgentMode { asks, kind, .. } = self.stored.agent_mode;
        !matches!(self.stored.policy, Policy::AgentsOwn(_))
            || asks == Asks::EditsAndCommands
            || kind == ModeKind::Asking
    }

    pub fn plan_accepted(&mut self, allows_more: bool) {
        self.accepted_plan = Some(allows_more);
    }

    /// A resume must not set the planning that the user has ended. The agent's next mode is kept
    /// only if the user chose to allow more, and never if it would stop asking about commands.
    fn leave_planning(&mut self, next: &AgentMode, allows_more: bool) {
        if let Policy::AgentsOwn(_) = self.stored.policy {
            let is_kept = allows_more && next.asks == Asks::Commands && !Mode::is_ours(&next.name);
            self.stored.policy =
                if is_kept { Policy::AgentsOwn(next.name.clone()) } else { Policy::Ask };
        }
    }

    pub fn turn_ended(&mut self) {
        self.accepted_plan = None;
    }

    pub fn report_model(&mut self, model: String) {
        self.stored.model = Some(model);
    }

    pub fn report_mode(&mut self, mode: AgentMode, step: &mut Step) {
        if self.stored.agent_mode != mode {
            if let Some(allows_more) = self.accepted_plan.take() {
                self.leave_planning(&mode, allows_more);
            }
            self.stored.agent_mode = mode;
            step.publish(self.controls_update(step.id));
        }
    }

    pub fn report_controls(&mut self, controls: Controls, step: &mut Step) {
        if self.controls != controls {
            self.controls = controls;
            step.publish(self.controls_update(step.id));
        }
    }

    /// Prompts wait while this holds, so that they run with what was set before them.
    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn ask_for(&mut self, control: String, value: String, reply: ReplyTo<SetOutcome>) {
        self.pending.push(Pending { control, value, reply, is_sent: false });
    }

    pub fn send_pending(&mut self, step: &mut Step) {
        for set in self.pending.iter_mut().filter(|set| !set.is_sent) {
            set.is_sent = true;
            step.order(Intent::Set { control: set.control.clone(), value: set.value.clone() });
        }
    }

    /// The agent that the values went to will never answer, so the next one gets them again.
    pub fn resend_pending(&mut self) {
        for set in &mut self.pending {
            set.is_sent = false;
        }
    }

    pub fn refuse_pending(&mut self, cause: Option<&String>, step: &mut Step) {
        for Pending { control, value, reply, .. } in self.pending.drain(..) {
            // An agent that fails must not keep the user from the strictest policy.
            if control == Control::MODE && value == Mode::ASK {
                self.stored.policy = Policy::Ask;
            }
            step.reply(reply, Err(Refusal::EndedBeforeSet { control, cause: cause.cloned() }));
        }
    }

    /// Takes the agent's answer. It changes only a value that the user has asked for.
    pub fn answered(
        &mut self,
        control: String,
        value: String,
        refusal: Option<String>,
        step: &mut Step,
    ) {
        let is_it = |set: &Pending| set.is_sent && set.control == control && set.value == value;
        let Some(index) = self.pending.iter().position(is_it) else { return };
        let reply = self.pending.remove(index).reply;
        match refusal {
            Some(cause) => step.reply(reply, Err(Refusal::Agent(cause))),
            None => {
                self.put(control, value, step);
                step.reply(reply, Ok(SetOutcome::Taken));
            }
        }
    }

    /// Keeps a value for the next process, unless the last one is known not to offer it.
    pub fn store(
        &mut self,
        control: String,
        value: String,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let known = &self.controls.controls;
        let picks = known.iter().filter(|known| known.id == control).flat_map(|known| &known.picks);
        let is_named = |pick: &&Pick| {
            [&pick.value, &pick.label].iter().any(|word| word.eq_ignore_ascii_case(&value))
        };
        let exact = picks.clone().find(|pick| pick.value == value);
        let value = exact
            .or_else(|| picks.clone().find(is_named))
            .map_or(value.clone(), |pick| pick.value.clone());
        match known.iter().find(|known| known.id == control) {
            None if !known.is_empty() => return Err(Refusal::NoControl(control)),
            // Agents take model names that they do not list.
            Some(known)
                if control != Control::MODEL
                    && known.picks.iter().all(|pick| pick.value != value) =>
            {
                return Err(Refusal::NotOffered { control, value });
            }
            _ => {}
        }
        self.put(control, value, step);
        self.process_ended(step);
        Ok(())
    }

    fn put(&mut self, control: String, value: String, step: &mut Step) {
        if control == Control::MODE {
            self.stored.policy = value.into();
            step.publish(self.controls_update(step.id));
        } else {
            self.stored.values.insert(control, value);
        }
    }

    pub fn switch(&self) -> Option<&Switch> {
        self.switch.as_ref()
    }

    /// What the old definition chose goes with it. The user's choices stay, and so does the policy.
    pub fn begin_switch(
        &mut self,
        agent: String,
        old_defaults: Option<&BTreeMap<String, String>>,
        new_defaults: &BTreeMap<String, String>,
    ) {
        let mut values = self.stored.values.clone();
        values.retain(|key, value| old_defaults.is_none_or(|old| old.get(key) != Some(value)));
        values.extend(new_defaults.clone());
        values.remove(Control::MODE);
        self.switch = Some(Switch { agent, values });
    }

    /// Returns the agent that the session has moved to.
    pub fn complete_switch(&mut self) -> Option<String> {
        let Switch { agent, values } = self.switch.take()?;
        self.stored.values = values;
        Some(agent)
    }

    /// Returns the agent that the session will not move to after all.
    pub fn abandon_switch(&mut self) -> Option<String> {
        self.switch.take().map(|switch| switch.agent)
    }
}
