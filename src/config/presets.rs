//! The agents that need no configuration.

use super::{Agent, Protocol};

struct Preset {
    name: &'static str,
    command: &'static [&'static str],
    install: &'static str,
}

const fn preset(
    name: &'static str,
    command: &'static [&'static str],
    install: &'static str,
) -> Preset {
    Preset { name, command, install }
}

const PRESETS: &[Preset] = &[
    preset("codex", &["codex", "app-server"], "npm install -g @openai/codex"),
    preset("claude", &["claude-agent-acp"], "npm install -g @agentclientprotocol/claude-agent-acp"),
    preset("gemini", &["gemini", "--acp"], "npm install -g @google/gemini-cli"),
    preset("opencode", &["opencode", "acp"], "npm install -g opencode-ai"),
    preset("auggie", &["auggie", "--acp"], "npm install -g @augmentcode/auggie"),
    preset("copilot", &["copilot", "--acp", "--stdio"], "install the GitHub Copilot CLI"),
    preset("cursor", &["cursor-agent", "acp"], "install the Cursor CLI"),
    preset("droid", &["droid", "exec", "--output-format", "acp"], "install Factory Droid"),
    preset("junie", &["junie", "--acp=true"], "install the Junie CLI"),
    preset("kimi", &["kimi", "acp"], "install the Kimi CLI"),
    preset("kiro", &["kiro-cli-chat", "acp"], "install the Kiro CLI"),
    preset("qwen", &["qwen", "--acp"], "npm install -g @qwen-code/qwen-code"),
    preset("vibe", &["vibe-acp"], "install Mistral Vibe"),
];

pub fn names() -> Vec<&'static str> {
    PRESETS.iter().map(|preset| preset.name).collect()
}

pub fn find(name: &str) -> Option<Agent> {
    let preset = PRESETS.iter().find(|preset| preset.name.eq_ignore_ascii_case(name))?;
    Some(Agent {
        name: preset.name.into(),
        preset: Some(preset.name),
        protocol: if preset.name == "codex" { Protocol::Codex } else { Protocol::Acp },
        command: preset.command.iter().map(|&word| word.into()).collect(),
        install: Some(preset.install),
        ..Agent::default()
    })
}
