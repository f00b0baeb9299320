//! Mode, model and effort. A running turn keeps its own, so a change holds from the next one.

use std::collections::BTreeMap;

use serde_json::Map;

use super::modes::{ASKING, OWN_MODES, PLAN, Preset, Requester, preset};
use super::sandbox::{self, Trial};
use super::wire::calls::{
    CollaborationKind, CollaborationMode, CollaborationSettings, Reviewer, SandboxMode,
    StartThread, UpdateSettings,
};
use super::wire::notifications::ThreadSettings;
use super::wire::replies::{Effort, Modality, Model, OpenedThread, WorkspaceWrite};
use super::{Call, Codex, non_empty};
use crate::agent::connection::Port;
use crate::agent::{not_offered, our_modes};
use crate::session::{AgentMode, Asks, Control, Controls, Event, Level, Mode, Pick, SlashCommand};

#[derive(Default)]
pub struct Settings {
    /// The rows of `model/list`.
    pub models: Vec<Model>,
    /// What the thread runs with.
    pub model: String,
    /// The model just replaced. Before the new one sees its prompt, this one may compact for it.
    pub outgoing_model: Option<String>,
    /// This model answers in place of `model` until the turn ends.
    pub rerouted_model: Option<String>,
    effort: String,
    pub mode: AgentMode,
    /// Codex has confirmed that the thread has this preset's approvals and sandbox.
    pub confirmed: Option<&'static Preset>,
    pub is_planning: bool,
    /// A sub-agent keeps the sandbox that it began in, so an earlier mode still matters.
    pub was_ever_writable: bool,
    /// The user's own options for that sandbox, which naming it would otherwise reset.
    pub workspace_write: WorkspaceWrite,
    pub service_tier: Option<String>,
    /// What the next turn is to change.
    pub next: BTreeMap<String, String>,
}

impl Settings {
    pub fn has_changes(&self) -> bool {
        !self.next.is_empty()
    }

    pub fn next_mode(&self) -> Option<String> {
        self.next.get(Control::MODE).cloned()
    }

    fn next_model(&self) -> &str {
        self.next.get(Control::MODEL).unwrap_or(&self.model)
    }

    fn listed(&self, model: &str) -> Option<&Model> {
        self.models.iter().find(|row| row.model == model)
    }

    /// The efforts that a model offers. An empty `effort` stands for the model's default.
    fn effort_control(&self, model: &str, effort: &str) -> Control {
        let row = self.listed(model);
        let default = row.map_or("", |row| &row.default_reasoning_effort);
        let efforts = row.into_iter().flat_map(|row| &row.supported_reasoning_efforts);
        let pick = |effort: &Effort| Pick::new(&effort.reasoning_effort, "", &effort.description);
        Control {
            id: Control::EFFORT.into(),
            label: "Effort".into(),
            current: if effort.is_empty() { default } else { effort }.into(),
            picks: efforts.map(pick).collect(),
        }
    }

    /// A model that is not listed gets the benefit of the doubt.
    pub fn takes_images(&self) -> bool {
        let kinds = self.listed(self.next_model()).and_then(|row| row.input_modalities.as_ref());
        kinds.is_none_or(|kinds| kinds.contains(&Modality::Image))
    }
}

impl Codex {
    /// The thread always opens read-only: opening it writable would make Codex record the folder
    /// as trusted in the user's own config. A looser mode is applied by the first turn.
    pub(super) fn thread_settings(&mut self) -> Result<StartThread, String> {
        let mode = self.opening.mode().to_owned();
        let preset = preset(&mode).ok_or_else(|| {
            format!("Could not set the mode: {}", not_offered(&self.mode_control(), &mode))
        })?;
        let approval = if preset.sandbox == ASKING.sandbox { preset } else { &ASKING }.approval;
        self.settings.next = self.opening.settings.clone();
        self.settings.next.remove(Control::MODE);
        if preset.sandbox != ASKING.sandbox || mode == PLAN {
            self.settings.next.insert(Control::MODE.into(), mode);
        }
        Ok(StartThread {
            cwd: self.opening.cwd.clone(),
            approval_policy: approval,
            approvals_reviewer: Reviewer::User,
            sandbox: SandboxMode::ReadOnly,
            config: Map::from_iter([("tools.update_plan.enabled".into(), true.into())]),
            model: self.settings.next.remove(Control::MODEL),
        })
    }

    /// Believes the reply over the request, since an administrator's policy can overrule us.
    pub(super) fn read_thread(&mut self, reply: &OpenedThread) {
        self.settings.model.clone_from(&reply.model);
        self.settings.effort.clone_from(&reply.reasoning_effort);
        self.settings.service_tier = non_empty(&reply.service_tier);
        self.read_mode(&reply.approvals, &reply.sandbox);
    }

    /// Codex reports each change, whether it was ours or another client's.
    pub(super) fn read_settings(&mut self, reported: &ThreadSettings) {
        if !reported.model.is_empty() {
            self.settings.model.clone_from(&reported.model);
        }
        self.settings.effort.clone_from(&reported.effort);
        self.settings.service_tier = non_empty(&reported.service_tier);
        self.settings.is_planning =
            reported.collaboration_mode.mode.0 == Some(CollaborationKind::Plan);
        self.read_mode(&reported.approvals, &reported.sandbox_policy);
    }

    /// Forgets an effort to start with that the model does not offer, and says why.
    pub(super) fn drop_unoffered_effort(&mut self) -> Option<String> {
        let cause = self.objection(Control::EFFORT, self.settings.next.get(Control::EFFORT)?)?;
        self.settings.next.remove(Control::EFFORT);
        Some(format!("Could not set the effort: {cause}"))
    }

    /// Why a control cannot take a value, if it cannot.
    fn objection(&self, control: &str, value: &str) -> Option<String> {
        match control {
            Control::MODE => {
                preset(value).is_none().then(|| not_offered(&self.mode_control(), value))
            }
            Control::MODEL => None,
            // Codex does not check an effort, so a wrong one would fail only at the model.
            Control::EFFORT => {
                let offered = self.settings.effort_control(self.settings.next_model(), "");
                let is_offered = offered.picks.iter().any(|pick| pick.value == value);
                (!offered.picks.is_empty() && !is_offered).then(|| not_offered(&offered, value))
            }
            _ => Some(format!("Codex has no {control} to set; it has mode, model and effort")),
        }
    }

    pub(super) fn set(&mut self, control: String, value: String, port: &mut Port) {
        if let Some(cause) = self.objection(&control, &value) {
            return port.emit(Event::NotSet { control, value, cause });
        }
        if control == Control::MODE && value == Mode::SANDBOX {
            return self.call(
                sandbox::trial(&self.opening),
                Call::Trial(Trial::BeforeSetting),
                port,
            );
        }
        self.take_setting(control, value, port);
    }

    pub(super) fn sandbox_tried(
        &mut self,
        trial: Trial,
        outcome: Result<(), String>,
        port: &mut Port,
    ) {
        let (control, value) = (Control::MODE.to_owned(), Mode::SANDBOX.to_owned());
        match (trial, outcome) {
            (Trial::BeforeOpening, Ok(())) => self.open_thread(port),
            (Trial::BeforeOpening, Err(cause)) => port.emit(Event::Broken(cause)),
            (Trial::BeforeSetting, Err(cause)) => {
                port.emit(Event::NotSet { control, value, cause })
            }
            (Trial::BeforeSetting, Ok(())) => {
                // A new process gets a folder for temporary files, and ends what ran unconfined.
                if self.opening.mode() != Mode::SANDBOX {
                    port.emit(Event::NeedsRestart);
                }
                self.take_setting(control, value, port);
            }
        }
    }

    fn take_setting(&mut self, control: String, value: String, port: &mut Port) {
        let is_mode = control == Control::MODE;
        let only_ours = Mode::is_ours(&value) && self.settings.is_in(&ASKING);
        if is_mode && only_ours {
            self.settings.next.remove(&control);
        } else {
            if self.turn.is_some() {
                port.notice(Level::Info, format!("The {control} is {value} from the next turn"));
            }
            self.settings.next.insert(control.clone(), value.clone());
        }
        if is_mode && self.needs_confirming(&value) {
            self.request_mode(value, Requester::User, port);
        } else {
            self.setting_taken(control, value, port);
        }
        self.publish_settings(port);
    }

    pub(super) fn setting_taken(&mut self, control: String, value: String, port: &mut Port) {
        self.opening.settings.insert(control.clone(), value.clone());
        port.emit(Event::Set { control, value });
    }

    /// Takes what has changed, for Codex to be told before the turn runs.
    pub(super) fn apply_settings(&mut self, port: &mut Port) -> UpdateSettings {
        let mut params = UpdateSettings { thread_id: self.thread.clone(), ..Default::default() };
        let settings = &mut self.settings;
        let was_planning = settings.is_planning;
        settings.outgoing_model = None;
        for (control, value) in std::mem::take(&mut settings.next) {
            match (control.as_str(), preset(&value)) {
                (Control::MODE, Some(preset)) => {
                    preset.fill(&mut params, &settings.workspace_write, &self.opening);
                    settings.mode = preset.mode();
                    settings.is_planning = preset.name == PLAN;
                    settings.was_ever_writable |= preset.sandbox != ASKING.sandbox;
                    settings.confirmed.take_if(|confirmed| !confirmed.permits_as(preset));
                }
                (Control::MODEL, _) => {
                    params.model = Some(value.clone());
                    settings.outgoing_model = Some(std::mem::replace(&mut settings.model, value));
                }
                (Control::EFFORT, _) => {
                    params.effort = Some(value.clone());
                    settings.effort = value;
                }
                _ => {}
            }
        }
        if was_planning || settings.is_planning {
            params.collaboration_mode = Some(CollaborationMode {
                mode: if settings.is_planning {
                    CollaborationKind::Plan
                } else {
                    CollaborationKind::Default
                },
                settings: CollaborationSettings {
                    model: settings.model.clone(),
                    reasoning_effort: non_empty(&settings.effort),
                },
            });
        }
        self.publish_settings(port);
        params
    }

    /// A running turn keeps what it began with; between turns, what counts is the next one's.
    fn upcoming(&self, control: &str) -> Option<&String> {
        self.settings.next.get(control).filter(|_| self.turn.is_none())
    }

    fn mode(&self) -> AgentMode {
        let upcoming = self.upcoming(Control::MODE).and_then(|name| preset(name));
        let mut mode = upcoming.map_or_else(|| self.settings.mode.clone(), Preset::mode);
        let is_confirmed = preset(&mode.name).is_some_and(|it| self.settings.has_confirmed(it));
        if mode.asks == Asks::EditsAndCommands && !is_confirmed {
            mode.asks = Asks::Unknown;
        }
        mode
    }

    fn mode_control(&self) -> Control {
        let own = OWN_MODES.iter().map(|preset| Pick::new(preset.name, "", preset.help));
        let picks = our_modes(true).into_iter().chain(own).collect();
        Control { id: Control::MODE.into(), label: "Mode".into(), current: self.mode().name, picks }
    }

    pub(super) fn publish_settings(&self, port: &mut Port) {
        if self.thread.is_empty() {
            return;
        }
        let model = self.upcoming(Control::MODEL).unwrap_or(&self.settings.model);
        let effort = self.upcoming(Control::EFFORT).unwrap_or(&self.settings.effort);
        let pick = |row: &Model| Pick::new(&row.model, &row.display_name, &row.description);
        let model_control = Control {
            id: Control::MODEL.into(),
            label: "Model".into(),
            current: model.clone(),
            picks: self.settings.models.iter().map(pick).collect(),
        };
        let controls =
            vec![self.mode_control(), model_control, self.settings.effort_control(model, effort)];
        let commands = [
            ("compact", "Summarise the conversation to free context"),
            ("review", "Review the uncommitted changes"),
        ];
        let command = |(name, about): (&str, &str)| SlashCommand {
            name: name.into(),
            description: about.into(),
        };
        port.emit(Event::Controls(Controls { controls, commands: commands.map(command).into() }));
        port.emit(Event::Mode(self.mode()));
        let model = self.settings.rerouted_model.as_ref().unwrap_or(model);
        if !model.is_empty() {
            port.emit(Event::Model(model.clone()));
        }
    }
}
