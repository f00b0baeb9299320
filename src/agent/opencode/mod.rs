//! Makes opencode ask before edits and commands, for one process and with no file written.
//!
//! In opencode the last matching rule wins, so a blanket "ask" would also soften the user's
//! denies. We read their rules first and restate those after ours.

mod version1;
mod version2;

use globset::Glob;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::Diagnostics;
use super::connection::START_TIMEOUT;
use super::driver::Launch;
use super::process::Process;
use crate::config::variable;

const CONFIG_CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
/// A rule for no tool. If it comes back, our variables reach opencode, which ssh for one prevents.
const PROBE: &str = "watchdeck-probe";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// What opencode printed about its settings.
enum Probed {
    Config(Value),
    Agents(Vec<version2::Agent>),
}

pub async fn make_it_ask(launch: &mut Launch) {
    let doubt = match timeout(START_TIMEOUT, probe(launch)).await.ok().flatten() {
        Some(Probed::Agents(agents)) if version2::has_probe(&agents) => {
            version2::set_variable(launch, &agents);
            None
        }
        Some(Probed::Config(config)) if version1::has_probe(&config) => {
            version1::set_variables(launch, &config);
            None
        }
        Some(Probed::Agents(_)) => Some(
            "the command does not pass OPENCODE_CONFIG_CONTENT on, so opencode keeps its own settings",
        ),
        Some(Probed::Config(_)) => Some(
            "the command does not pass OPENCODE_PERMISSION on, so opencode keeps its own settings",
        ),
        None if launch.agent.remote => {
            Some("`debug config` gave nothing, so opencode keeps its own settings")
        }
        None => {
            let config = version1::config_from_files(launch);
            version1::set_variables(launch, &config);
            Some("`debug config` gave nothing, so opencode's files were read")
        }
    };
    match doubt {
        Some(doubt) => launch.diagnostics.note(doubt),
        None => launch.opening.launched_asking = true,
    }
}

/// Version 2 goes first. Version 1 only refuses its probe, whereas version 1's probe would make
/// version 2 start its background service, or report the settings of one that is running.
async fn probe(launch: &Launch) -> Option<Probed> {
    match version2::probe(launch).await {
        Some(agents) => Some(Probed::Agents(agents)),
        None => version1::probe(launch).await.map(Probed::Config),
    }
}

/// What the agent's command prints with `debug` and these words in place of `acp`.
/// A local wrapper with no such word gets them at its end.
async fn debug(launch: &Launch, words: &[&str], (name, value): (&str, Value)) -> Option<String> {
    let mut command = launch.agent.command.clone();
    match command.iter().rposition(|word| word == "acp") {
        Some(acp) => command.truncate(acp),
        None if launch.agent.remote => return None,
        None => {}
    }
    command.extend(["debug"].iter().chain(words).map(|word| word.to_string()));
    let env = [launch.env.as_slice(), &[(name.into(), value.to_string().into())]].concat();
    // The help text with which opencode refuses a probe would hide a later error in its stderr.
    let unread = Diagnostics::default();
    let (mut process, pipes) =
        Process::spawn(&command, &env, &launch.local_folder, &unread).await.ok()?;
    drop(pipes.input);
    let mut text = String::new();
    pipes.output.take(MAX_CONFIG_BYTES).read_to_string(&mut text).await.ok()?;
    process.gone().await;
    Some(text)
}

fn server_names(launch: &Launch) -> Vec<&str> {
    launch.opening.servers.iter().map(|handed| handed.server.name.as_str()).collect()
}

fn json_variable(launch: &Launch, name: &str) -> Value {
    variable(&launch.env, name).map(|text| parse_jsonc(&text.to_string_lossy())).unwrap_or_default()
}

fn parse_jsonc(text: &str) -> Value {
    json5::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

fn merge(into: &mut Value, layer: Value) {
    match (into, layer) {
        (Value::Object(into), Value::Object(layer)) => {
            for (key, value) in layer {
                merge(into.entry(key).or_insert(Value::Null), value);
            }
        }
        (into, layer) => *into = layer,
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
}
