//! The agents that need no configuration.

use super::Agent;
use crate::profile::Profile;

pub fn names() -> Vec<&'static str> {
    Profile::presets().map(|preset| preset.name.as_str()).collect()
}

pub fn find(name: &str) -> Option<Agent> {
    let preset = Profile::presets().find(|preset| preset.name.eq_ignore_ascii_case(name))?;
    Some(Agent {
        name: preset.name.clone(),
        preset: Some(&preset.name),
        protocol: preset.protocol,
        command: preset.command.clone(),
        install: Some(&preset.install),
        ..Agent::default()
    })
}
