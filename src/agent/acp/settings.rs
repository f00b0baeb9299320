//! Modes, models and config options, which agents offer in three different ways.

use std::collections::VecDeque;

use agent_client_protocol_schema::v1::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory as Category,
    SessionConfigSelectOptions as Options, SessionModeState,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::modes::{asks_in, session_meta};
use super::{Acp, Call, Phase};
use crate::agent::connection::Port;
use crate::agent::{Purpose, list, not_offered, our_modes, text};
use crate::session::{
    AgentMode, Asks, Control, Controls, Event, Mode, ModeKind, Pick, SlashCommand,
};

/// The call that sets a control.
#[derive(Clone)]
enum Setter {
    Mode,
    Model,
    Select(String),
    Switch(String),
}

#[derive(Default)]
pub struct Settings {
    controls: Vec<(Control, Setter)>,
    pub commands: Vec<SlashCommand>,
    /// What is still to be set before the session is ready.
    wanted: VecDeque<(String, String)>,
}

impl Settings {
    fn get(&self, id: &str) -> Option<&(Control, Setter)> {
        self.controls.iter().find(|(control, _)| control.id == id)
    }

    fn current(&self, id: &str) -> Option<&str> {
        self.get(id).map(|(control, _)| control.current.as_str())
    }

    pub fn mode(&self) -> Option<&str> {
        self.current(Control::MODE)
    }

    pub fn offers_mode(&self, mode: &str) -> bool {
        let picks = self.get(Control::MODE).into_iter().flat_map(|(control, _)| &control.picks);
        picks.into_iter().any(|pick| pick.value == mode)
    }

    pub fn model(&self) -> Option<String> {
        self.current(Control::MODEL).map(str::to_owned)
    }

    pub fn set_current(&mut self, id: &str, value: &str) {
        if let Some((control, _)) = self.controls.iter_mut().find(|(control, _)| control.id == id) {
            value.clone_into(&mut control.current);
        }
    }

    fn put(&mut self, id: &str, label: &str, current: &str, picks: Vec<Pick>, setter: Setter) {
        self.controls.retain(|(control, _)| control.id != id);
        let control =
            Control { id: id.into(), label: label.into(), current: current.into(), picks };
        self.controls.push((control, setter));
    }

    /// Takes in whatever a reply says about settings.
    fn read(&mut self, reply: &Value) {
        if let Ok(modes) = SessionModeState::deserialize(&reply["modes"]) {
            let picks = modes.available_modes.iter().map(|mode| {
                Pick::new(&mode.id.0, &mode.name, mode.description.as_deref().unwrap_or_default())
            });
            self.put(
                Control::MODE,
                "Mode",
                &modes.current_mode_id.0,
                picks.collect(),
                Setter::Mode,
            );
        }
        if let Some(current) = reply["models"]["currentModelId"].as_str() {
            let picks = list(&reply["models"]["availableModels"]).iter().map(|model| {
                Pick::new(
                    text(&model["modelId"]),
                    text(&model["name"]),
                    text(&model["description"]),
                )
            });
            self.put(Control::MODEL, "Model", current, picks.collect(), Setter::Model);
        }
        let options = list(&reply["configOptions"]).iter();
        self.read_options(options.filter_map(|option| Deserialize::deserialize(option).ok()));
    }

    pub fn read_options(&mut self, options: impl IntoIterator<Item = SessionConfigOption>) {
        for option in options {
            let wire_id = option.id.0.to_string();
            let id = match option.category {
                Some(Category::Mode) => Control::MODE,
                Some(Category::Model) => Control::MODEL,
                Some(Category::ThoughtLevel) => Control::EFFORT,
                _ => &option.id.0,
            };
            match option.kind {
                SessionConfigKind::Select(select) => {
                    let offered = match select.options {
                        Options::Ungrouped(offered) => offered,
                        Options::Grouped(all) => all.into_iter().flat_map(|g| g.options).collect(),
                        _ => Vec::new(),
                    };
                    let picks = offered.iter().map(|one| {
                        let help = one.description.as_deref().unwrap_or_default();
                        Pick::new(&one.value.0, &one.name, help)
                    });
                    let (current, setter) = (&select.current_value.0, Setter::Select(wire_id));
                    self.put(id, &option.name, current, picks.collect(), setter);
                }
                SessionConfigKind::Boolean(switch) => {
                    let picks = vec![Pick::new("true", "On", ""), Pick::new("false", "Off", "")];
                    let current = switch.current_value.to_string();
                    self.put(id, &option.name, &current, picks, Setter::Switch(wire_id));
                }
                _ => {}
            }
        }
    }
}

impl Acp {
    pub(super) fn configure(&mut self, session: &Value, port: &mut Port) {
        self.settings.read(session);
        let mut wanted = self.opening.settings.clone();
        wanted.remove(Control::MODE);
        // The model decides which efforts there are, and may reset the mode.
        self.settings.wanted.extend(wanted.remove_entry(Control::MODEL));
        self.settings.wanted.extend(wanted);
        self.settings.wanted.push_back((Control::MODE.into(), self.opening.mode().into()));
        self.set_next(port);
    }

    fn set_next(&mut self, port: &mut Port) {
        match self.settings.wanted.pop_front() {
            Some((control, value)) => self.set(control, value, port),
            None => self.become_ready(port),
        }
    }

    pub(super) fn set(&mut self, control: String, value: String, port: &mut Port) {
        match self.setting_call(&control, &value) {
            Ok(Some((method, mut params))) => {
                params["sessionId"] = json!(self.session);
                self.calls.insert(port.call(method, params), Call::Set { control, value });
            }
            Ok(None) => self.was_set(control, value, Ok(Value::Null), port),
            Err(cause) => self.was_set(control, value, Err(cause), port),
        }
    }

    /// The value as the agent knows it. Our own modes mean nothing to an unknown agent.
    fn wire_value<'a>(&self, control: &str, value: &'a str) -> Option<&'a str> {
        let is_ours = control == Control::MODE && Mode::is_ours(value);
        let offers = |(mode, _): &(Control, Setter)| mode.picks.iter().any(|p| p.value == value);
        match self.profile.asking.mode.as_deref() {
            _ if !is_ours => Some(value),
            None if self.settings.get(control).is_some_and(offers) => Some(value),
            // An agent that opens in a mode that skips approvals is put in its ordinary one.
            None if self
                .settings
                .mode()
                .is_some_and(|mode| asks_in(self.profile, mode, false) != Asks::Unknown) =>
            {
                let offered =
                    self.settings.get(control).into_iter().flat_map(|(mode, _)| &mode.picks);
                offered
                    .map(|pick| pick.value.as_str())
                    .any(|mode| mode == "default")
                    .then_some("default")
            }
            asking => asking,
        }
    }

    fn setting_call(&self, id: &str, value: &str) -> Result<Option<(&'static str, Value)>, String> {
        let Some(wire) = self.wire_value(id, value) else { return Ok(None) };
        let Some((control, setter)) = self.settings.get(id) else {
            return match id {
                Control::MODE if Mode::is_ours(value) => Ok(None),
                Control::MODE => Err(not_offered(&self.mode_control(), value)),
                _ => Err(format!("this agent has no {id} to set")),
            };
        };
        // Agents take model names that they do not list, so those are theirs to refuse.
        if id != Control::MODEL && !control.picks.iter().any(|pick| pick.value == wire) {
            let offered = if id == Control::MODE { &self.mode_control() } else { control };
            return Err(not_offered(offered, wire));
        }
        let option = "session/set_config_option";
        Ok((control.current != wire).then(|| match setter {
            Setter::Mode => ("session/set_mode", json!({"modeId": wire})),
            Setter::Model => ("session/set_model", json!({"modelId": wire})),
            Setter::Select(id) => (option, json!({"configId": id, "value": wire})),
            Setter::Switch(id) => {
                (option, json!({"configId": id, "type": "boolean", "value": wire == "true"}))
            }
        }))
    }

    pub(super) fn was_set(
        &mut self,
        control: String,
        value: String,
        outcome: Result<Value, String>,
        port: &mut Port,
    ) {
        let configuring = self.phase == Phase::Configuring;
        match outcome {
            Ok(reply) => {
                if let Some(wire) = self.wire_value(&control, &value) {
                    self.settings.set_current(&control, wire);
                }
                self.settings.read(&reply);
                self.took_effect(&control, value, port);
            }
            Err(cause) => {
                let complaint = format!("Could not set the {control} to \"{value}\": {cause}");
                // A model that has gone must not lock the user out of an old conversation.
                let resuming = matches!(self.opening.purpose, Purpose::Resume(_));
                if configuring && (control == Control::MODE || !resuming) {
                    return port.emit(Event::Broken(complaint));
                }
                port.emit(Event::NotSet { control, value, cause: complaint });
            }
        }
        if configuring { self.set_next(port) } else { self.publish_settings(port) }
    }

    fn took_effect(&mut self, control: &str, value: String, port: &mut Port) {
        if control == Control::MODEL {
            self.usage.model = None;
        }
        let meta = |mode: &str| session_meta(self.profile, mode);
        if control == Control::MODE && meta(&value) != meta(self.opening.mode()) {
            port.emit(Event::NeedsRestart);
        }
        port.emit(Event::Set { control: control.to_owned(), value });
    }

    fn mode(&self) -> AgentMode {
        let (current, asking) = (self.settings.mode(), self.profile.asking.mode.as_deref());
        let launched_asking = self.opening.launched_asking;
        let name = current.or(asking);
        let kind = match asking {
            None => ModeKind::Unknown,
            Some(_) if name == asking => ModeKind::Asking,
            Some(_) => ModeKind::Other,
        };
        let asks = asks_in(self.profile, name.unwrap_or_default(), launched_asking);
        AgentMode { label: None, name: name.unwrap_or("own settings").to_owned(), asks, kind }
    }

    fn mode_control(&self) -> Control {
        let own = self.settings.get(Control::MODE).into_iter().flat_map(|(mode, _)| &mode.picks);
        let is_new = |pick: &&Pick| {
            Some(pick.value.as_str()) != self.profile.asking.mode.as_deref()
                && !Mode::is_ours(&pick.value)
        };
        let picks = our_modes().into_iter().chain(own.filter(is_new).cloned()).collect();
        Control { id: Control::MODE.into(), label: "Mode".into(), current: self.mode().name, picks }
    }

    pub(super) fn publish_settings(&self, port: &mut Port) {
        if self.phase != Phase::Ready {
            return;
        }
        let others = self.settings.controls.iter().map(|(control, _)| control.clone());
        let mut controls = vec![self.mode_control()];
        controls.extend(others.filter(|control| control.id != Control::MODE));
        port.emit(Event::Controls(Controls { controls, commands: self.settings.commands.clone() }));
        port.emit(Event::Mode(self.mode()));
        let model = self.usage.model.clone().or(self.settings.model());
        if let Some(model) = model.filter(|model| model != "default") {
            port.emit(Event::Model(model));
        }
    }
}
