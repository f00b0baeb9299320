//! Modes, models and config options, which agents offer in three different ways.

use agent_client_protocol_schema::v1::{
    SessionConfigKind, SessionConfigOption, SessionConfigOptionCategory as Category,
    SessionConfigSelectOptions as Options, SessionModeState,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::configuring::Progress;
use crate::agent::{list, text};
use crate::session::{Control, Pick, SlashCommand};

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
    pub(super) progress: Progress,
}

impl Settings {
    fn get(&self, id: &str) -> Option<&(Control, Setter)> {
        self.controls.iter().find(|(control, _)| control.id == id)
    }

    pub fn control(&self, id: &str) -> Option<&Control> {
        self.get(id).map(|(control, _)| control)
    }

    pub fn controls(&self) -> impl Iterator<Item = &Control> {
        self.controls.iter().map(|(control, _)| control)
    }

    fn current(&self, id: &str) -> Option<&str> {
        self.control(id).map(|control| control.current.as_str())
    }

    /// The name that the agent gives people for a control's current value.
    pub fn current_name(&self, id: &str) -> Option<String> {
        let control = self.control(id)?;
        let pick = control.picks.iter().find(|pick| pick.value == control.current);
        Some(pick.map_or(&control.current, |pick| &pick.label).clone())
    }

    /// The id of the value that the user means by an id or a name, in any letter case.
    pub fn resolve<'a>(&'a self, id: &str, given: &'a str) -> &'a str {
        let picks = self.control(id).map_or(&[][..], |control| &control.picks);
        let only = |is_it: &dyn Fn(&Pick) -> bool| {
            let mut found = picks.iter().filter(|pick| is_it(pick));
            found.next().filter(|_| found.next().is_none())
        };
        only(&|pick| pick.value == given)
            .or_else(|| only(&|pick| pick.value.eq_ignore_ascii_case(given)))
            .or_else(|| only(&|pick| pick.label.to_lowercase() == given.to_lowercase()))
            .map_or(given, |pick| &pick.value)
    }

    /// The method and parameters that give a control this value.
    pub fn call_for(&self, id: &str, value: &str) -> Option<(&'static str, Value)> {
        let option = "session/set_config_option";
        Some(match &self.get(id)?.1 {
            Setter::Mode => ("session/set_mode", json!({"modeId": value})),
            Setter::Model => ("session/set_model", json!({"modelId": value})),
            Setter::Select(id) => (option, json!({"configId": id, "value": value})),
            Setter::Switch(id) => {
                (option, json!({"configId": id, "type": "boolean", "value": value == "true"}))
            }
        })
    }

    pub fn mode(&self) -> Option<&str> {
        self.current(Control::MODE)
    }

    pub fn offers_mode(&self, mode: &str) -> bool {
        let picks = self.get(Control::MODE).into_iter().flat_map(|(control, _)| &control.picks);
        picks.into_iter().any(|pick| pick.value == mode)
    }

    /// The model as a price list names it. That is its id, unless the id is the agent's own
    /// invention and the name is a plain model name.
    pub fn model(&self) -> Option<String> {
        let id = self.current(Control::MODEL)?;
        let is_plain = |name: &str| {
            name.starts_with(|first: char| first.is_ascii_alphanumeric())
                && name.chars().all(|one| one.is_ascii_alphanumeric() || "-._/".contains(one))
        };
        let is_plain_name =
            |name: &String| is_plain(name) && !name.contains(|one: char| one.is_ascii_uppercase());
        let name = self.current_name(Control::MODEL).filter(is_plain_name);
        Some(name.filter(|_| !is_plain(id)).unwrap_or_else(|| id.to_owned()))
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
    pub fn read(&mut self, reply: &Value) {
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
        if let Some(options) = reply["configOptions"].as_array() {
            let options = options.iter();
            self.read_options(options.filter_map(|option| Deserialize::deserialize(option).ok()));
        }
    }

    /// Each list of options is complete, so one that it lacks has gone. The mode stays, because
    /// forgetting a permissive one would hide it.
    pub fn read_options(&mut self, options: impl IntoIterator<Item = SessionConfigOption>) {
        self.controls.retain(|(control, setter)| {
            control.id == Control::MODE || matches!(setter, Setter::Model)
        });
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
