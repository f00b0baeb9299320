//! An `[agents.NAME]` table, and its checks.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::file::{Amount, Fault, Scalar, command, expand_home, fixed_word};
use super::mistake::unknown;
use super::{Address, Agent, Protocol, nearest, presets};
use crate::rpc::websocket::{self, Options};
use crate::session::{Control, Mode};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentTable {
    preset: Option<Spanned<String>>,
    protocol: Option<Spanned<String>>,
    #[serde(deserialize_with = "command")]
    command: Option<Vec<String>>,
    env: BTreeMap<String, Scalar>,
    mode: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    remote: Option<bool>,
    fallback: Option<Spanned<String>>,
    url: Option<Spanned<String>>,
    token_env: Option<String>,
    token_file: Option<String>,
    ca_file: Option<String>,
    plain_token: bool,
    connect_timeout: Option<Amount>,
    call_timeout: Option<Amount>,
}

impl AgentTable {
    /// `names` are those of all agents, for `fallback`.
    pub fn into_agent(self, name: &Spanned<String>, names: &[&str]) -> Result<Agent, Fault> {
        let preset = match &self.preset {
            Some(preset) => Some(presets::find(preset.as_ref().trim()).ok_or_else(|| {
                (preset.span(), unknown("preset", preset.as_ref(), &presets::names()))
            })?),
            None => presets::find(name.as_ref()),
        };
        let implied = if self.url.is_some() { Protocol::Codex } else { Protocol::Acp };
        let mut agent = preset.unwrap_or(Agent { protocol: implied, ..Agent::default() });
        agent.name.clone_from(name.as_ref());
        agent.configured = true;
        if let Some(word) = &self.protocol {
            agent.protocol = fixed_word(
                "protocol",
                word,
                &[("acp", Protocol::Acp), ("codex", Protocol::Codex)],
            )?;
        }
        agent.address = self.address(name, agent.protocol)?;
        let is_elsewhere =
            agent.address.as_ref().is_some_and(|to| websocket::is_local(&to.url) == Ok(false));
        agent.remote = self.remote.unwrap_or(is_elsewhere);
        if let Some(fallback) = &self.fallback {
            let known: Vec<(&str, &str)> = names.iter().map(|&name| (name, name)).collect();
            agent.fallback = Some(fixed_word("agent", fallback, &known)?.to_owned());
        }
        agent.env = self.env.into_iter().map(|(name, value)| (name, value.0)).collect();
        let mode = self.mode.map(|mode| {
            Some(mode.to_lowercase()).filter(|ours| Mode::is_ours(ours)).unwrap_or(mode)
        });
        let settings =
            [(Control::MODE, mode), (Control::MODEL, self.model), (Control::EFFORT, self.effort)];
        agent.settings =
            settings.into_iter().filter_map(|(id, value)| Some((id.into(), value?))).collect();
        if let Some(command) = self.command {
            agent.install = agent.install.filter(|_| command.first() == agent.command.first());
            agent.command = command;
        }
        if agent.command.is_empty() && agent.address.is_none() {
            let hint = nearest(name.as_ref(), &presets::names())
                .map(|near| format!("; or did you mean the preset `{near}`?"));
            return Err((
                name.span(),
                format!(
                    "this agent needs a `command`, a `url` or a `preset`{}",
                    hint.unwrap_or_default()
                ),
            ));
        }
        Ok(agent)
    }

    fn address(
        &self,
        name: &Spanned<String>,
        protocol: Protocol,
    ) -> Result<Option<Address>, Fault> {
        let seconds = |given: Option<Amount>, usual| {
            given.map_or(usual, |Amount(seconds)| Duration::from_secs_f64(seconds.max(0.1)))
        };
        let usual = Options::default();
        let options = Options {
            connect_timeout: seconds(self.connect_timeout, usual.connect_timeout),
            call_timeout: seconds(self.call_timeout, usual.call_timeout),
            ca_file: self.ca_file.as_deref().map(expand_home),
            plain_token: self.plain_token,
        };
        let (token_env, token_file) =
            (self.token_env.clone(), self.token_file.as_deref().map(expand_home));
        let Some(url) = &self.url else {
            let needs_url = options != usual || token_env.is_some() || token_file.is_some();
            return if needs_url {
                Err((
                    name.span(),
                    "tokens, timeouts and `ca_file` are for an agent with a `url`".into(),
                ))
            } else {
                Ok(None)
            };
        };
        websocket::is_local(url.as_ref().trim()).map_err(|cause| (url.span(), cause))?;
        let cause = if protocol != Protocol::Codex {
            "only Codex listens at an address; reach an ACP agent with a `command` such as ssh"
        } else if self.command.is_some() {
            "an agent has a `url` or a `command`, not both"
        } else if token_env.is_some() && token_file.is_some() {
            "give `token_env` or `token_file`, not both"
        } else if [&token_file, &options.ca_file]
            .into_iter()
            .flatten()
            .any(|file| file.is_relative())
        {
            "write the full path of `token_file` and `ca_file`, or start it with ~/"
        } else {
            return Ok(Some(Address {
                url: url.as_ref().trim().to_owned(),
                token_env,
                token_file,
                options,
            }));
        };
        Err((url.span(), cause.into()))
    }
}
