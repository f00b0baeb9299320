//! The modes on offer, and which of them Codex has confirmed.

use super::settings::Settings;
use super::wire::calls::{
    ApprovalPolicy, PlainSandbox, Reviewer, SandboxKind, SandboxPolicy, UpdateSettings,
    WritableSandbox,
};
use super::wire::replies::{self, Approvals, Sandbox, WorkspaceWrite};
use super::{Call, Codex};
use crate::agent::connection::{Port, explain};
use crate::agent::{Opening, some_text, text};
use crate::rpc::Fault;
use crate::session::{AgentMode, Asks, Control, Event, Level, Mode, ModeKind};

pub const PLAN: &str = "plan";

pub struct Preset {
    pub name: &'static str,
    pub help: &'static str,
    pub approval: ApprovalPolicy,
    pub sandbox: SandboxKind,
    asks: Asks,
}

pub const ASKING: Preset = Preset {
    name: Mode::ASK,
    help: "",
    approval: ApprovalPolicy::OnRequest,
    sandbox: SandboxKind::ReadOnly,
    asks: Asks::EditsAndCommands,
};

pub const SANDBOX: Preset = Preset {
    name: Mode::SANDBOX,
    sandbox: SandboxKind::WorkspaceWrite,
    asks: Asks::OutsideSandbox,
    ..ASKING
};

pub const OWN_MODES: [Preset; 4] = [
    Preset {
        name: "untrusted",
        help: "Stricter than ask: even a command that only reads asks",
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
        help: "Codex's own sandbox, as wide as its config makes it, with /tmp",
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
    pub fn permits_as(&self, other: &Preset) -> bool {
        self.approval == other.approval && self.sandbox == other.sandbox && self.asks == other.asks
    }

    pub fn fill(&self, params: &mut UpdateSettings, options: &WorkspaceWrite, opening: &Opening) {
        params.approval_policy = Some(self.approval);
        params.approvals_reviewer = Some(Reviewer::User);
        params.sandbox_policy = Some(self.policy(options.clone(), opening));
    }

    /// `options` are the user's own, which our `sandbox` does not take over.
    pub fn policy(&self, mut options: WorkspaceWrite, opening: &Opening) -> SandboxPolicy {
        if self.name == SANDBOX.name {
            options = WorkspaceWrite {
                network_access: false,
                exclude_slash_tmp: true,
                exclude_tmpdir_env_var: opening.sandbox.temporary.is_none(),
                ..options
            };
        }
        match self.sandbox {
            SandboxKind::WorkspaceWrite => SandboxPolicy::WorkspaceWrite(WritableSandbox {
                network_access: options.network_access,
                exclude_slash_tmp: options.exclude_slash_tmp,
                exclude_tmpdir_env_var: options.exclude_tmpdir_env_var,
            }),
            kind => SandboxPolicy::Plain(PlainSandbox { kind }),
        }
    }

    pub fn mode(&self) -> AgentMode {
        let kind = match self.name {
            Mode::ASK => ModeKind::Asking,
            Mode::SANDBOX => ModeKind::Sandboxed,
            _ => ModeKind::Other,
        };
        AgentMode { label: None, name: self.name.into(), asks: self.asks, kind }
    }
}

pub fn preset(mode: &str) -> Option<&'static Preset> {
    let mut others = OWN_MODES.iter().chain([&SANDBOX]);
    if Mode::is_ours(mode) { Some(&ASKING) } else { others.find(|other| other.name == mode) }
}

/// Who waits to hear whether Codex takes a mode.
#[derive(Clone, Copy, PartialEq)]
pub enum Requester {
    User,
    /// The mode was set during a turn, and the user has been answered.
    Nobody,
}

impl Settings {
    pub fn has_confirmed(&self, preset: &Preset) -> bool {
        self.confirmed.is_some_and(|confirmed| confirmed.permits_as(preset))
    }

    pub fn is_in(&self, preset: &Preset) -> bool {
        self.mode.name == preset.name && self.has_confirmed(preset)
    }

    /// Whether the sandbox of our own thread, or of a sub-agent's, is known to forbid writing.
    pub fn is_read_only(&self, of_child: bool) -> bool {
        self.confirmed.is_some_and(|confirmed| confirmed.sandbox == SandboxKind::ReadOnly)
            && !(of_child && self.was_ever_writable)
    }

    /// Codex has accepted a call with this mode. If it has since reported another, that counts.
    pub fn mode_taken(&mut self, mode: Option<&str>) {
        if let Some(taken) = mode.and_then(preset).filter(|taken| taken.name == self.mode.name) {
            self.confirmed = Some(taken);
        }
    }

    /// The next turn must try the mode again, or it would run in the old one.
    pub fn mode_not_taken(&mut self, mode: Option<String>) {
        if let Some(mode) = mode {
            self.next.entry(Control::MODE.into()).or_insert(mode);
        }
    }
}

impl Codex {
    pub(super) fn read_mode(&mut self, approvals: &Approvals, sandbox: &Sandbox) {
        let approval = &approvals.approval_policy;
        let is_user = approvals.approvals_reviewer.value.0 == Some(Reviewer::User);
        let reviewer = some_text(&approvals.approvals_reviewer.json).filter(|_| !is_user);
        let fits = |preset: &&Preset| {
            approval.value.0 == Some(preset.approval)
                && sandbox.kind.value.0 == Some(preset.sandbox)
        };
        let settings = &mut self.settings;
        let planning = preset(PLAN).filter(|_| settings.is_planning);
        let is_strict = sandbox.network_access == false && sandbox.exclude_slash_tmp;
        let is_wanted = settings.mode.name == SANDBOX.name;
        let ours = [Some(&ASKING), (is_strict && is_wanted).then_some(&SANDBOX)];
        let mut presets = planning.into_iter().chain(ours.into_iter().flatten()).chain(&OWN_MODES);
        settings.confirmed = presets.find(fits).filter(|_| reviewer.is_none());
        settings.was_ever_writable |= sandbox.kind.value.0 != Some(SandboxKind::ReadOnly);
        settings.mode = match (reviewer, settings.confirmed) {
            (Some(name), _) => {
                AgentMode { label: None, name, asks: Asks::Nothing, kind: ModeKind::Other }
            }
            (_, Some(preset)) => preset.mode(),
            _ if approval.json.is_null() => {
                let asked = preset(self.opening.mode()).unwrap_or(&ASKING);
                AgentMode { asks: Asks::Unknown, ..asked.mode() }
            }
            _ => AgentMode {
                label: None,
                name: format!("{} {}", text(&approval.json), text(&sandbox.kind.json)),
                asks: Asks::Perhaps,
                kind: ModeKind::Other,
            },
        };
    }

    /// Between turns, a mode that asks is put to Codex at once, so that the pane can vouch for it.
    pub(super) fn needs_confirming(&self, mode: &str) -> bool {
        let is_unconfirmed = |preset: &Preset| {
            preset.asks == Asks::EditsAndCommands && !self.settings.has_confirmed(preset)
        };
        self.turn.is_none() && !self.thread.is_empty() && preset(mode).is_some_and(is_unconfirmed)
    }

    pub(super) fn confirm_next_mode(&mut self, port: &mut Port) {
        if let Some(mode) = self.settings.next_mode().filter(|mode| self.needs_confirming(mode)) {
            self.request_mode(mode, Requester::Nobody, port);
        }
    }

    pub(super) fn request_mode(&mut self, mode: String, requester: Requester, port: &mut Port) {
        let Some(preset) = preset(&mode) else { return };
        let mut params = UpdateSettings { thread_id: self.thread.clone(), ..Default::default() };
        preset.fill(&mut params, &self.settings.workspace_write, &self.opening);
        self.call(params, Call::SetMode(mode, requester), port);
    }

    pub(super) fn mode_answered(
        &mut self,
        mode: String,
        requester: Requester,
        fault: Option<Fault>,
        port: &mut Port,
    ) {
        let Some(fault) = fault else {
            // A turn that has begun meanwhile sets a mode of its own.
            if self.turn.is_none() {
                self.settings.confirmed = preset(&mode);
            }
            self.publish_settings(port);
            return self.mode_deferred(mode, requester, port);
        };
        if replies::is_unknown_method(&fault) {
            return self.mode_deferred(mode, requester, port);
        }
        let cause = format!("Codex did not take the mode {mode}: {}", explain(&fault));
        if requester == Requester::Nobody {
            return port.notice(Level::Error, cause);
        }
        if self.settings.next.get(Control::MODE) == Some(&mode) {
            self.settings.next.remove(Control::MODE);
        }
        self.publish_settings(port);
        port.emit(Event::NotSet { control: Control::MODE.into(), value: mode, cause });
    }

    /// Codex has not refused the mode, and the next turn starts with it.
    pub(super) fn mode_deferred(&mut self, mode: String, requester: Requester, port: &mut Port) {
        if requester == Requester::User {
            self.setting_taken(Control::MODE.into(), mode, port);
        }
    }
}
