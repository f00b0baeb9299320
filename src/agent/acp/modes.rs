//! What an agent asks about in each of its modes, and how sure we are of it.

use serde_json::{Value, json};

use super::Acp;
use crate::agent::Opening;
use crate::profile::Profile;
use crate::session::{AgentMode, Asks, Control, Mode, ModeKind};

pub fn asks_in(profile: &Profile, mode: &str, launched_asking: bool) -> Asks {
    let asking = &profile.asking;
    if asking.needs_launch {
        return if launched_asking { Asks::EditsAndCommands } else { Asks::Perhaps };
    }
    match asking.modes.get(mode) {
        Some(asks) => *asks,
        None if asking.mode.as_deref() == Some(mode) => Asks::EditsAndCommands,
        None => asks_by_name(mode),
    }
}

/// Agents share the names of their permissive modes, and a false alarm is the lesser fault.
fn asks_by_name(mode: &str) -> Asks {
    let name = mode.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    if says(&["accept", "auto"]) && says(&["edit"]) {
        Asks::Commands
    } else if says(&["yolo", "bypass", "auto", "full", "danger"]) {
        Asks::Nothing
    } else {
        Asks::Unknown
    }
}

/// The `_meta` for opening a session in this mode. Claude's ask list beats the user's allow rules
/// and keeps their deny rules.
pub fn session_meta(profile: &Profile, mode: &str, opening: &Opening) -> Option<Value> {
    let mut meta = profile.session_meta.clone()?;
    if let Some(list) = &profile.asking.list {
        *meta.pointer_mut(&list.at)? = match asks_by_name(mode) {
            Asks::Commands => json!(list.commands),
            Asks::Nothing => json!([]),
            _ => json!([list.commands.as_slice(), &list.edits].concat()),
        };
    }
    if is_sandbox(profile, mode) {
        super::sandbox::turn_on(&mut meta, opening);
    }
    Some(meta)
}

/// Another agent may have a mode of its own with that name.
pub fn is_sandbox(profile: &Profile, mode: &str) -> bool {
    mode == Mode::SANDBOX && profile.asking.has_claude_sandbox
}

/// Why an agent may not ask although the user chose one of our policies.
pub(super) enum Doubt {
    /// The agent is still in this other mode.
    OtherMode(String),
    /// The permissive option with this label is on.
    OptionOn(String),
    /// The agent has not said which mode it is in, or how a permissive option is set.
    Unconfirmed,
    /// The launch could not be shown to make the agent ask.
    Unprobed,
    EditsUnasked,
    /// This setting of the project may answer before we do.
    Answered(String),
}

impl std::fmt::Display for Doubt {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Doubt::OtherMode(mode) => write!(out, "it stays in its mode \"{mode}\""),
            Doubt::OptionOn(label) => write!(out, "its option \"{label}\" stays on"),
            Doubt::Unconfirmed => write!(out, "it does not say which mode it is in"),
            Doubt::Unprobed => write!(out, "watchdeck could not check that its settings take hold"),
            Doubt::Answered(setting) => {
                write!(
                    out,
                    "{setting} may answer for you, past your deny rules too. Remove it and restart the session, unless you trust it"
                )
            }
            Doubt::EditsUnasked => {
                write!(out, "in a git repository it edits files unasked, where no rule sees them")
            }
        }
    }
}

impl Acp {
    /// The agent's mode that stands for one of our policies, if we know of one.
    pub(super) fn mode_for_policy<'a>(&'a self, policy: &'a str) -> Option<&'a str> {
        let asking = self.profile.asking.mode.as_deref();
        let is_offered = |mode: &&str| self.settings.offers_mode(mode);
        // A version that we have not tested may lack the profile's mode. If it opens in one that
        // skips approvals, it is put in its ordinary one, or else refused.
        let ordinary = || ["default", Mode::ASK].into_iter().find(is_offered).or(asking);
        let wanted = Some(asking.unwrap_or(policy)).filter(is_offered);
        let left = self.settings.progress.left_mode.as_deref().filter(|_| asking.is_none());
        wanted.or_else(|| ordinary().filter(|_| self.looks_permissive())).or(left)
    }

    fn looks_permissive(&self) -> bool {
        let asks = self.settings.mode().map(|mode| asks_in(self.profile, mode, false));
        matches!(asks, Some(Asks::Nothing | Asks::Commands))
    }

    /// The options that keep the agent from asking, each with the value that would let it.
    pub(super) fn permissive_options(&self) -> impl Iterator<Item = (&Control, &'static str)> {
        self.profile.asking.options.iter().filter_map(|(id, asking)| {
            let control = self.settings.control(id)?;
            (control.current != *asking).then_some((control, asking.as_str()))
        })
    }

    fn edits_unasked(&self) -> bool {
        self.profile.asking.edits_unasked_in_repository && !self.opening.is_outside_repository
    }

    pub(super) fn doubt(&self) -> Option<Doubt> {
        let asking = &self.profile.asking;
        let is_elsewhere = match &asking.mode {
            Some(wanted) => self.settings.mode().is_some_and(|mode| mode != wanted),
            None => self.looks_permissive(),
        };
        let lacks_mode =
            asking.mode.is_some() && self.settings.mode().is_none() && !asking.has_no_modes;
        if is_elsewhere {
            self.settings.current_name(Control::MODE).map(Doubt::OtherMode)
        } else if let Some((option, _)) = self.permissive_options().next() {
            Some(Doubt::OptionOn(option.label.clone()))
        } else if lacks_mode || asking.options.keys().any(|id| self.settings.control(id).is_none())
        {
            Some(Doubt::Unconfirmed)
        } else if asking.needs_launch && !self.opening.launched_asking {
            Some(Doubt::Unprobed)
        } else if let Some(setting) = self.opening.answering_settings.get(&self.profile.name) {
            Some(Doubt::Answered(setting.clone()))
        } else {
            self.edits_unasked().then_some(Doubt::EditsUnasked)
        }
    }

    pub(super) fn mode(&self) -> AgentMode {
        let asking = self.profile.asking.mode.as_deref();
        let name = self.settings.mode().or(asking);
        let mut label = self.settings.current_name(Control::MODE);
        let mut asks =
            asks_in(self.profile, name.unwrap_or_default(), self.opening.launched_asking);
        let mut kind = match asking {
            None => ModeKind::Unknown,
            Some(_) if name != asking => ModeKind::Other,
            Some(_) if asks == Asks::Unknown => ModeKind::Unknown,
            Some(_) => ModeKind::Asking,
        };
        if let Some((option, _)) = self.permissive_options().next() {
            if kind != ModeKind::Other {
                label = Some(option.label.clone());
            }
            asks = Asks::Nothing;
            kind = ModeKind::Other;
        } else if matches!(self.doubt(), Some(Doubt::Unconfirmed)) {
            asks = Asks::Perhaps;
        } else if asks == Asks::EditsAndCommands && self.edits_unasked() {
            asks = Asks::Commands;
        } else if kind == ModeKind::Asking && is_sandbox(self.profile, self.opening.mode()) {
            asks = Asks::OutsideSandbox;
            kind = ModeKind::Sandboxed;
        }
        if asks != Asks::Nothing && self.opening.answering_settings.contains_key(&self.profile.name)
        {
            asks = Asks::Perhaps;
        }
        let name = name.unwrap_or(Mode::NONE).to_owned();
        AgentMode { label: label.filter(|label| *label != name), name, asks, kind }
    }
}
