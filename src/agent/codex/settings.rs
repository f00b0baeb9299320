//! Mode, model and effort. Codex takes them with each turn, so a change waits for the next one.

use std::collections::BTreeMap;

use serde_json::Map;

use super::wire::calls::{
    ApprovalPolicy, CollaborationKind, CollaborationMode, CollaborationSettings, Reviewer,
    SandboxKind, SandboxMode, SandboxPolicy, StartThread, StartTurn,
};
use super::wire::replies::{Effort, Modality, Model, ModelPage, OpenedThread};
use super::{Codex, non_empty};
use crate::agent::connection::Port;
use crate::agent::{not_offered, our_modes, some_text, text};
use crate::session::{
    AgentMode, Asks, Control, Controls, Event, Level, Mode, ModeKind, Pick, SlashCommand,
};

const PLAN: &str = "plan";

struct Preset {
    name: &'static str,
    help: &'static str,
    approval: ApprovalPolicy,
    sandbox: SandboxKind,
    asks: Asks,
}

const ASKING: Preset = Preset {
    name: Mode::ASK,
    help: "",
    approval: ApprovalPolicy::OnRequest,
    sandbox: SandboxKind::ReadOnly,
    asks: Asks::EditsAndCommands,
};

const OWN_MODES: [Preset; 4] = [
    Preset {
        name: "untrusted",
        help: "Ask before every command, even one that only reads",
        approval: ApprovalPolicy::Untrusted,
        ..ASKING
    },
    Preset {
        name: PLAN,
        help: "Work out a plan with you; it still asks before a change",
        ..ASKING
    },
    Preset {
        name: "workspace-write",
        help: "Edit and run commands in this folder unasked; ask to leave the sandbox",
        approval: ApprovalPolicy::OnRequest,
        sandbox: SandboxKind::WorkspaceWrite,
        asks: Asks::Nothing,
    },
    Preset {
        name: "danger-full-access",
        help: "No sandbox, and never ask",
        approval: ApprovalPolicy::Never,
        sandbox: SandboxKind::DangerFullAccess,
        asks: Asks::Nothing,
    },
];

impl Preset {
    fn mode(&self) -> AgentMode {
        let kind = if self.name == ASKING.name { ModeKind::Asking } else { ModeKind::Other };
        AgentMode { label: None, name: self.name.into(), asks: self.asks, kind }
    }
}

fn preset(mode: &str) -> Option<&'static Preset> {
    if Mode::is_ours(mode) { Some(&ASKING) } else { OWN_MODES.iter().find(|own| own.name == mode) }
}

#[derive(Default)]
pub struct Settings {
    /// The rows of `model/list`.
    models: Vec<Model>,
    /// What the thread runs with.
    pub model: String,
    /// The model just replaced. Before the new one sees its prompt, this one may compact for it.
    pub outgoing_model: Option<String>,
    effort: String,
    mode: AgentMode,
    pub service_tier: Option<String>,
    /// What the next turn is to change.
    next: BTreeMap<String, String>,
}

impl Settings {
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
        let settings = &mut self.settings;
        settings.model.clone_from(&reply.model);
        settings.effort.clone_from(&reply.reasoning_effort);
        settings.service_tier = non_empty(&reply.service_tier);
        let approval = &reply.approval_policy;
        let sandbox = &reply.sandbox.kind;
        let is_user = reply.approvals_reviewer.value.0 == Some(Reviewer::User);
        let reviewer = some_text(&reply.approvals_reviewer.json).filter(|_| !is_user);
        let asked = self.opening.mode();
        let fits = |preset: &&Preset| {
            approval.value.0 == Some(preset.approval) && sandbox.value.0 == Some(preset.sandbox)
        };
        settings.mode = match (reviewer, [&ASKING].into_iter().chain(&OWN_MODES).find(fits)) {
            (Some(name), _) => {
                AgentMode { label: None, name, asks: Asks::Nothing, kind: ModeKind::Other }
            }
            (_, Some(preset)) => preset.mode(),
            _ if approval.json.is_null() => {
                AgentMode { asks: Asks::Unknown, ..preset(asked).unwrap_or(&ASKING).mode() }
            }
            _ => AgentMode {
                label: None,
                name: format!("{} {}", text(&approval.json), text(&sandbox.json)),
                asks: Asks::Perhaps,
                kind: ModeKind::Other,
            },
        };
    }

    pub(super) fn read_models(&mut self, page: ModelPage, port: &mut Port) {
        self.settings.models = page.data.into_iter().filter(|model| !model.hidden).collect();
        self.publish_settings(port);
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
        let only_ours = Mode::is_ours(&value) && self.settings.mode.kind == ModeKind::Asking;
        if control == Control::MODE && only_ours {
            self.settings.next.remove(&control);
        } else {
            if self.turn.is_some() {
                port.notice(Level::Info, format!("The {control} is {value} from the next turn"));
            }
            self.settings.next.insert(control.clone(), value.clone());
        }
        self.opening.settings.insert(control.clone(), value.clone());
        port.emit(Event::Set { control, value });
        self.publish_settings(port);
    }

    /// Adds what has changed to the params of `turn/start`.
    pub(super) fn apply_settings(&mut self, params: &mut StartTurn, port: &mut Port) {
        let settings = &mut self.settings;
        let was_planning = settings.mode.name == PLAN;
        settings.outgoing_model = None;
        for (control, value) in std::mem::take(&mut settings.next) {
            match (control.as_str(), preset(&value)) {
                (Control::MODE, Some(preset)) => {
                    params.approval_policy = Some(preset.approval);
                    params.approvals_reviewer = Some(Reviewer::User);
                    params.sandbox_policy = Some(SandboxPolicy { kind: preset.sandbox });
                    settings.mode = preset.mode();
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
        let is_planning = settings.mode.name == PLAN;
        if was_planning || is_planning {
            params.collaboration_mode = Some(CollaborationMode {
                mode: if is_planning {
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
    }

    /// A running turn keeps what it began with; between turns, what counts is the next one's.
    fn upcoming(&self, control: &str) -> Option<&String> {
        self.settings.next.get(control).filter(|_| self.turn.is_none())
    }

    fn mode(&self) -> AgentMode {
        let upcoming = self.upcoming(Control::MODE).and_then(|name| preset(name));
        upcoming.map_or_else(|| self.settings.mode.clone(), Preset::mode)
    }

    fn mode_control(&self) -> Control {
        let own = OWN_MODES.iter().map(|preset| Pick::new(preset.name, "", preset.help));
        let picks = our_modes().into_iter().chain(own).collect();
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
        if !model.is_empty() {
            port.emit(Event::Model(model.clone()));
        }
    }
}
