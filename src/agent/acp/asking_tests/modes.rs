use serde_json::{Value, json};

use super::Agent;
use crate::agent::Opening;
use crate::agent::acp::modes::session_meta;
use crate::profile::Profile;
use crate::session::{AgentMode, Asks, Event, Intent, ModeKind};

const COPILOT: &str = "https://agentclientprotocol.com/protocol/session-modes#";

/// Each value on offer is an id and a name.
fn select(id: &str, current: &str, offered: &[(&str, &str)]) -> Value {
    let options: Value =
        offered.iter().map(|(id, name)| json!({"value": id, "name": name})).collect();
    json!({"id": id, "name": id, "category": id, "type": "select", "currentValue": current, "options": options})
}

fn modes(current: &str, offered: &[&str]) -> Value {
    let offered: Vec<_> = offered.iter().map(|id| (*id, *id)).collect();
    json!({"configOptions": [select("mode", current, &offered)]})
}

fn copilot(mode: &str, allow_all: &str) -> Value {
    let ids = ["agent", "autopilot", mode].map(|mode| format!("{COPILOT}{mode}"));
    json!({"configOptions": [
        select("mode", &ids[2], &[(&ids[0], "Agent"), (&ids[1], "Autopilot")]),
        select("allow_all", allow_all, &[("on", "On"), ("off", "Off")]),
    ]})
}

impl Agent {
    fn set(&mut self, control: &str, value: &str) {
        self.events.clear();
        self.intend(Intent::Set { control: control.into(), value: value.into() });
    }

    fn mode(&self) -> AgentMode {
        self.last(|event| if let Event::Mode(mode) = event { Some(mode.clone()) } else { None })
            .unwrap()
    }

    fn standing(&self) -> (ModeKind, Asks) {
        (self.mode().kind, self.mode().asks)
    }

    fn warned(&self, words: &str) -> bool {
        self.events
            .iter()
            .any(|event| matches!(event, Event::Notice(_, text) if text.contains(words)))
    }

    fn took(&self) -> Option<bool> {
        self.last(|event| match event {
            Event::Set { .. } => Some(true),
            Event::NotSet { .. } => Some(false),
            _ => None,
        })
    }
}

const ASKING: (ModeKind, Asks) = (ModeKind::Asking, Asks::EditsAndCommands);

#[test]
fn each_agent_is_moved_to_its_asking_mode() {
    for (name, opens_in, asks_in) in [
        ("goose", "auto", "approve"),
        ("@factory/cli", "auto-low", "normal"),
        ("@mistralai/mistral-vibe", "accept-edits", "ask"),
        ("qwen-code", "auto", "default"),
        ("@agentclientprotocol/codex-acp", "agent", "read-only"),
    ] {
        let mut agent = Agent::open(name, modes(opens_in, &[opens_in, asks_in]));
        assert_eq!(agent.reply(modes(asks_in, &[opens_in, asks_in]))["value"], asks_in);
        assert_eq!(agent.standing(), ASKING, "{name}");
        assert!(!agent.warned(""), "{name}");
    }
}

#[test]
fn a_mode_that_does_not_take_is_told_and_fails_a_set() {
    let stuck = modes("auto", &["auto", "approve"]);
    let mut agent = Agent::open("goose", stuck.clone());
    agent.reply(stuck.clone());
    assert!(agent.warned("stays in its mode \"auto\""));
    agent.set("mode", "ask");
    agent.reply(stuck);
    assert_eq!(agent.took(), Some(false));
    assert_eq!(agent.standing(), (ModeKind::Other, Asks::Nothing));

    let mut stranger = Agent::open("new", modes("yolo", &["yolo", "careful"]));
    stranger.set("mode", "ask");
    assert_eq!(stranger.took(), Some(false));
}

#[test]
fn a_version_that_lacks_the_asking_mode_starts_with_a_warning() {
    let agent = Agent::open("@mistralai/mistral-vibe", modes("default", &["default", "plan"]));
    assert!(agent.warned("stays in its mode \"default\""));
    assert_eq!(agent.standing(), (ModeKind::Other, Asks::Unknown));
}

#[test]
fn ask_turns_a_permissive_option_off() {
    let mut agent = Agent::open("Copilot", copilot("agent", "off"));
    agent.set("mode", "AUTOPILOT");
    assert_eq!(agent.reply(copilot("autopilot", "off"))["value"], format!("{COPILOT}autopilot"));
    assert_eq!(agent.mode().label.unwrap(), "Autopilot");
    agent.update("config_option_update", copilot("agent", "on"));
    assert_eq!(agent.standing(), (ModeKind::Other, Asks::Nothing));

    agent.update("config_option_update", copilot("autopilot", "on"));
    agent.set("mode", "ask");
    agent.reply(copilot("agent", "on"));
    assert_eq!(agent.took(), None);
    assert_eq!(agent.reply(copilot("agent", "off"))["configId"], "allow_all");
    assert_eq!((agent.took(), agent.standing()), (Some(true), ASKING));
}

#[test]
fn an_option_that_stays_on_is_tried_once() {
    let mut session = modes("act", &["act", "plan"]);
    let switch =
        json!({"id": "auto_approve", "name": "Auto", "type": "boolean", "currentValue": true});
    session["configOptions"].as_array_mut().unwrap().push(switch);
    let mut agent = Agent::open("cline", session.clone());
    assert_eq!(agent.reply(session)["value"], false);
    assert!(agent.calls.is_empty() && agent.warned("stays on"));
    assert_eq!(agent.mode().asks, Asks::Nothing);
}

#[test]
fn what_is_not_verified_is_not_called_asking() {
    let silent = Agent::open("gemini-cli", json!({}));
    assert!(silent.mode().asks == Asks::Perhaps && silent.warned("does not say"));

    let mut unprobed = Agent::open("OpenCode#2.2.5", modes("build", &["build", "plan"]));
    assert!(unprobed.mode().asks == Asks::Perhaps && unprobed.warned("could not check"));
    unprobed.set("mode", "ask");
    assert_eq!(unprobed.took(), Some(false));
}

#[test]
fn a_user_can_always_leave_edits() {
    let settings = [("mode".to_owned(), "edits".to_owned())].into();
    let opening = Opening { settings, ..Opening::default() };
    let mut agent = Agent::open_with("OpenCode", modes("build", &["build"]), opening);
    agent.set("mode", "ask");
    assert!(agent.took() == Some(true) && agent.warned("could not check"));
}

#[test]
fn kimi_asks_before_edits_only_outside_a_repository() {
    let session = modes("default", &["default", "yolo"]);
    let inside = Agent::open("Kimi Code CLI", session.clone());
    assert!(inside.mode().asks == Asks::Commands && inside.warned("git repository"));
    let opening = Opening { is_outside_repository: true, ..Opening::default() };
    assert_eq!(Agent::open_with("Kimi Code CLI", session, opening).standing(), ASKING);
}

#[test]
fn cursor_is_not_put_in_its_read_only_ask() {
    let agent = Agent::open("any name", modes("agent", &["agent", "plan", "ask"]));
    assert!(agent.calls.is_empty());
    assert_eq!(agent.standing(), (ModeKind::Unknown, Asks::Unknown));
}

#[test]
fn claude_is_told_to_ask_despite_its_sandbox() {
    let claude = Profile::identify("@agentclientprotocol/claude-agent-acp", "");
    let settings = |mode| {
        session_meta(claude, mode, &Opening::default()).unwrap()["claudeCode"]["options"]["settings"].take()
    };
    assert_eq!(settings("ask")["sandbox"]["autoAllowBashIfSandboxed"], false);
    let commands = json!(["Bash", "Monitor", "EnterWorktree"]);
    assert_eq!(settings("Accept edits")["permissions"]["ask"], commands);
    assert_eq!(settings("auto")["permissions"]["ask"], json!([]));
}

#[test]
fn a_model_goes_by_the_name_that_a_price_can_match() {
    for (id, name, shown) in [
        ("$runtime|openai|gpt-4.1(openai)", "gpt-4.1", "gpt-4.1"),
        ("__kimi_env_model__", "gpt-4.1", "gpt-4.1"),
        ("custom:kimi-k2", "kimi-k2", "kimi-k2"),
        ("gpt-6.2-sol", "6.2 Sol", "gpt-6.2-sol"),
        ("opus[1m]", "Opus", "opus[1m]"),
    ] {
        let agent =
            Agent::open("new", json!({"configOptions": [select("model", id, &[(id, name)])]}));
        assert!(agent.events.contains(&Event::Model(shown.into())), "{id}");
    }
}

#[test]
fn an_option_that_a_reply_lacks_has_gone() {
    let model = |current| select("model", current, &[("a", "Large"), ("b", "Small")]);
    let effort = select("thought_level", "low", &[("low", "Low")]);
    let mut agent = Agent::open("new", json!({"configOptions": [model("a"), effort]}));
    agent.set("model", "small");
    assert_eq!(agent.reply(json!({"configOptions": [model("b")]}))["value"], "b");
    agent.set("effort", "low");
    assert_eq!(agent.took(), Some(false));
}

fn old_modes(current: &str, offered: &[&str]) -> Value {
    let offered: Value = offered.iter().map(|id| json!({"id": id, "name": id})).collect();
    json!({"modes": {"currentModeId": current, "availableModes": offered}})
}

#[test]
fn the_mode_that_an_agent_names_counts_for_more_than_its_bare_reply() {
    let mut agent = Agent::open("gemini-cli", old_modes("default", &["default", "yolo"]));
    agent.update("current_mode_update", json!({"currentModeId": "yolo"}));
    agent.set("mode", "ask");
    agent.update("current_mode_update", json!({"currentModeId": "yolo"}));
    agent.reply(json!({}));
    assert_eq!((agent.took(), agent.mode().asks), (Some(false), Asks::Nothing));
}

#[test]
fn ask_takes_a_stranger_back_to_the_mode_that_the_user_left() {
    let mut agent = Agent::open("new", old_modes("careful", &["careful", "trusted"]));
    agent.set("mode", "trusted");
    agent.reply(json!({}));
    agent.set("mode", "ask");
    assert_eq!(agent.reply(json!({}))["modeId"], "careful");
    assert_eq!((agent.took(), agent.mode().name.as_str()), (Some(true), "careful"));
}

#[test]
fn a_permissive_option_that_is_not_reported_is_not_taken_to_be_off() {
    let agent = Agent::open("cline", modes("act", &["act", "plan"]));
    assert!(agent.mode().asks == Asks::Perhaps && agent.warned("does not say"));
}
