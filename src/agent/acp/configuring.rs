//! Setting an agent's controls, and checking that each value took.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::modes::{Doubt, asks_in, is_sandbox, session_meta};
use super::{Acp, Call, Phase};
use crate::agent::connection::Port;
use crate::agent::{Purpose, not_offered, our_modes};
use crate::profile::Profile;
use crate::session::{Asks, Control, Controls, Event, Level, Mode, ModeKind, Pick};

#[derive(Default)]
pub struct Progress {
    /// What is still to be set before the session is ready.
    wanted: VecDeque<(String, String)>,
    /// The changes that wait for a reply, oldest first.
    open: Vec<Change>,
    /// The last mode that took was our `edits`.
    is_in_edits: bool,
    /// The mode that the user left for one of the agent's own.
    pub left_mode: Option<String>,
}

/// A value that the user asked for. One of our policies can take several calls.
struct Change {
    control: String,
    value: String,
    /// The value is one of our modes, and none of the agent's.
    is_policy: bool,
    /// The control and the value of each call so far, as the agent knows them.
    sent: Vec<(String, String)>,
    /// The agent has named its mode since the call, which counts for more than a bare reply.
    has_heard_mode: bool,
}

impl Acp {
    pub(super) fn configure(&mut self, session: &Value, port: &mut Port) {
        self.settings.read(session);
        if !self.profile.is_known() {
            let by_modes = Profile::identify_by_modes(|mode| self.settings.offers_mode(mode));
            self.profile = by_modes.unwrap_or(self.profile);
        }
        let mut values = self.opening.settings.clone();
        values.remove(Control::MODE);
        let wanted = &mut self.settings.progress.wanted;
        // The model decides which efforts there are, and may reset the mode.
        wanted.extend(values.remove_entry(Control::MODEL));
        wanted.extend(values);
        wanted.push_back((Control::MODE.into(), self.opening.mode().into()));
        self.set_next(port);
    }

    fn set_next(&mut self, port: &mut Port) {
        match self.settings.progress.wanted.pop_front() {
            Some((control, value)) => self.set(control, value, port),
            None => self.become_ready(port),
        }
    }

    pub(super) fn set(&mut self, control: String, value: String, port: &mut Port) {
        let is_policy =
            control == Control::MODE && (Mode::is_ours(&value) || is_sandbox(self.profile, &value));
        let change = Change { control, value, is_policy, sent: Vec::new(), has_heard_mode: false };
        let is_first_own = self.settings.progress.left_mode.is_none() && !change.is_policy;
        if change.control == Control::MODE && is_first_own {
            self.settings.progress.left_mode = self.settings.mode().map(str::to_owned);
        }
        self.advance(change, port);
    }

    pub(super) fn hear_mode(&mut self, mode: &str) {
        // An agent's first word on the mode that it opened in may cross our call.
        let is_news = self.phase == Phase::Ready || self.settings.mode() != Some(mode);
        let mut open = self.settings.progress.open.iter_mut();
        if let Some(change) = open.find(|change| change.control == Control::MODE) {
            change.has_heard_mode |= is_news;
        }
        self.settings.set_current(Control::MODE, mode);
    }

    pub(super) fn was_set(
        &mut self,
        control: String,
        value: String,
        outcome: Result<Value, String>,
        port: &mut Port,
    ) {
        let open = &mut self.settings.progress.open;
        let is_it = |change: &Change| change.control == control && change.value == value;
        let Some(change) = open.iter().position(is_it).map(|index| open.remove(index)) else {
            return;
        };
        match outcome {
            Ok(reply) => {
                if let Some((id, wire)) = change.sent.last()
                    && !(id == Control::MODE && change.has_heard_mode)
                {
                    self.settings.set_current(id, wire);
                }
                self.settings.read(&reply);
                self.advance(change, port);
            }
            Err(cause) => self.conclude(change, Err(cause), port),
        }
    }

    /// Makes the change's next call, or concludes it.
    fn advance(&mut self, mut change: Change, port: &mut Port) {
        let step = match self.next_step(&change) {
            Ok(step) => step,
            Err(cause) => return self.conclude(change, Err(cause), port),
        };
        let call = step.as_ref().and_then(|(id, wire)| self.settings.call_for(id, wire));
        let Some((method, mut params)) = call else {
            let outcome = self.verify(&change, port);
            return self.conclude(change, outcome, port);
        };
        params["sessionId"] = json!(self.session);
        let call = Call::Set { control: change.control.clone(), value: change.value.clone() };
        self.calls.insert(port.call(method, params), call);
        change.sent.extend(step);
        self.settings.progress.open.push(change);
    }

    /// The control to set next, and its value. No control is set twice for one change.
    fn next_step(&self, change: &Change) -> Result<Option<(String, String)>, String> {
        if change.sent.is_empty()
            && let Some(wire) = self.first_value(change)?
        {
            return Ok(Some((change.control.clone(), wire.to_owned())));
        }
        let is_untried = |control: &Control| change.sent.iter().all(|(id, _)| *id != control.id);
        let mut options = self.permissive_options().filter(|_| change.is_policy);
        let option = options.find(|(control, _)| is_untried(control));
        Ok(option.map(|(control, asking)| (control.id.clone(), asking.to_owned())))
    }

    /// The value as the agent knows it, unless there is nothing to send.
    fn first_value<'a>(&'a self, change: &'a Change) -> Result<Option<&'a str>, String> {
        let Change { control: id, value, .. } = change;
        if id == Control::MODE && value == Mode::SANDBOX {
            match &self.opening.sandbox.obstacle {
                Some(obstacle) if change.is_policy => return Err(obstacle.clone()),
                _ if change.is_policy || self.settings.offers_mode(value) => {}
                _ => return Err("only Claude and Codex have one; `edits` is the nearest".into()),
            }
        }
        let wire = match change.is_policy {
            true => self.mode_for_policy(value),
            false => Some(self.settings.resolve(id, value)),
        };
        let Some(wire) = wire else { return Ok(None) };
        let Some(control) = self.settings.control(id) else {
            return match id.as_str() {
                _ if change.is_policy => Ok(None),
                Control::MODE => Err(not_offered(&self.mode_control(), value)),
                _ => Err(format!("this agent has no {id} to set")),
            };
        };
        // Agents take model names that they do not list, so those are theirs to refuse.
        if id != Control::MODEL && !control.picks.iter().any(|pick| pick.value == wire) {
            let offered = if id == Control::MODE { &self.mode_control() } else { control };
            return Err(not_offered(offered, wire));
        }
        Ok((control.current != wire).then_some(wire))
    }

    /// Fails if a mode did not take. Where failing would do harm, it warns instead.
    fn verify(&self, change: &Change, port: &mut Port) -> Result<(), String> {
        let is_starting = self.phase == Phase::Configuring;
        if !change.is_policy {
            let wanted = self.settings.resolve(&change.control, &change.value);
            let missed = change.control == Control::MODE && self.settings.mode() != Some(wanted);
            return match self.settings.current_name(Control::MODE) {
                Some(mode) if missed && !is_starting => Err(Doubt::OtherMode(mode).to_string()),
                _ => Ok(()),
            };
        }
        let Some(doubt) = self.doubt() else { return Ok(()) };
        // A refusal would leave the hub accepting edits for a user who wants that no more.
        let leaves_edits = self.settings.progress.is_in_edits
            && change.value == Mode::ASK
            && self.mode().kind != ModeKind::Other;
        let is_of_every_mode = matches!(doubt, Doubt::EditsUnasked | Doubt::Answered(_));
        if !(is_starting || leaves_edits || is_of_every_mode) {
            return Err(doubt.to_string());
        }
        port.notice(Level::Warning, format!("This agent may act without asking: {doubt}"));
        Ok(())
    }

    fn conclude(&mut self, change: Change, outcome: Result<(), String>, port: &mut Port) {
        let Change { control, value, .. } = change;
        let is_starting = self.phase == Phase::Configuring;
        match outcome {
            Ok(()) => self.took_effect(control, value, port),
            Err(cause) => {
                let complaint = format!("Could not set the {control} to \"{value}\": {cause}");
                // A model that has gone must not lock the user out of an old conversation.
                let resuming = matches!(self.opening.purpose, Purpose::Resume(_));
                if is_starting && (control == Control::MODE || !resuming) {
                    return port.emit(Event::Broken(complaint));
                }
                port.emit(Event::NotSet { control, value, cause: complaint });
            }
        }
        if is_starting { self.set_next(port) } else { self.publish_settings(port) }
    }

    fn took_effect(&mut self, control: String, value: String, port: &mut Port) {
        if control == Control::MODEL {
            self.usage.model = None;
        }
        if control == Control::MODE {
            self.settings.progress.is_in_edits = value == Mode::EDITS;
            self.settings.progress.left_mode.take_if(|_| Mode::is_ours(&value));
            let meta = |mode: &str| session_meta(self.profile, mode, &self.opening);
            if meta(&value) != meta(self.opening.mode()) {
                port.emit(Event::NeedsRestart);
            }
        }
        port.emit(Event::Set { control, value });
    }

    fn mode_control(&self) -> Control {
        let own = self.settings.control(Control::MODE).into_iter().flat_map(|mode| &mode.picks);
        let asking = self.profile.asking.mode.as_deref();
        let others =
            own.filter(|pick| Some(pick.value.as_str()) != asking && !Mode::is_ours(&pick.value));
        // An agent describes its "accept edits" much as we do ours, which the rules still see.
        let set_apart = |pick: &Pick| {
            let difference = match asks_in(self.profile, &pick.value, false) {
                Asks::Commands => "Your rules see no edit. ",
                Asks::Nothing => "Your rules may see nothing. ",
                _ => "",
            };
            Pick { help: format!("{difference}{}", pick.help), ..pick.clone() }
        };
        let has_sandbox = self.profile.asking.has_claude_sandbox;
        let picks = our_modes(has_sandbox).into_iter().chain(others.map(set_apart)).collect();
        Control { id: Control::MODE.into(), label: "Mode".into(), current: self.mode().name, picks }
    }

    pub(super) fn publish_settings(&self, port: &mut Port) {
        if self.phase != Phase::Ready {
            return;
        }
        let others = self.settings.controls().filter(|control| control.id != Control::MODE);
        let controls = [self.mode_control()].into_iter().chain(others.cloned()).collect();
        port.emit(Event::Controls(Controls { controls, commands: self.settings.commands.clone() }));
        port.emit(Event::Mode(self.mode()));
        let model = self.usage.model.clone().or(self.settings.model());
        if let Some(model) = model.filter(|model| model != "default") {
            port.emit(Event::Model(model));
        }
    }
}
