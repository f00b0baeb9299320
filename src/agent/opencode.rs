//! Makes opencode ask before edits and commands, for one process and with no file written.
//!
//! In opencode the last matching rule wins, so a blanket "ask" would also soften the user's
//! denies. We read their rules first and restate those after ours.

use std::path::{Path, PathBuf};

use globset::Glob;
use serde_json::{Map, Value, json};
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::driver::Launch;
use super::process::Process;
use crate::config::variable;
use crate::rpc::CALL_TIMEOUT;

const PERMISSION: &str = "OPENCODE_PERMISSION";
const CONFIG_CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
/// Each tool, and a pattern for its name: a key that the user has used would keep its old place.
const TOOLS: [(&str, &str); 2] = [("edit", "edi?"), ("bash", "bas?")];
/// A rule for no tool. If it comes back, our variables reach opencode, which ssh for one prevents.
const PROBE: &str = "watchdeck-probe";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

pub async fn make_it_ask(launch: &mut Launch) {
    let config = match timeout(CALL_TIMEOUT, resolved_config(launch)).await {
        Ok(Some(config)) if config["permission"][PROBE].is_null() => {
            return launch.diagnostics.note(
                "the command does not pass OPENCODE_PERMISSION on, so opencode keeps its own settings",
            );
        }
        Ok(Some(config)) => config,
        _ if launch.agent.remote => {
            return launch
                .diagnostics
                .note("`debug config` gave nothing, so opencode keeps its own settings");
        }
        _ => {
            launch.diagnostics.note("`debug config` gave nothing, so opencode's files were read");
            config_from_files(launch)
        }
    };
    let servers: Vec<&str> =
        launch.opening.servers.iter().map(|handed| handed.server.name.as_str()).collect();
    let asking_rules = |layers: &[&Value]| {
        let mut rules = asking_rules(layers);
        rules.extend(servers.iter().flat_map(|server| server_rules(server, layers)));
        rules
    };
    let mut permission = as_rules(&json_variable(launch, PERMISSION));
    permission.extend(asking_rules(&[&config["permission"]]));
    let mut content = json_variable(launch, CONFIG_CONTENT);
    // An agent's own rules come after the global ones, so they need ours once more.
    for (name, agent) in config["agent"].as_object().into_iter().flatten() {
        if !as_rules(&agent["permission"]).is_empty() {
            let rules = asking_rules(&[&config["permission"], &agent["permission"]]);
            merge(&mut content, json!({"agent": {name: {"permission": rules}}}));
        }
    }
    launch.env.push((PERMISSION.into(), json!(permission).to_string().into()));
    if content.is_object() {
        launch.env.push((CONFIG_CONTENT.into(), content.to_string().into()));
    }
    launch.opening.launched_asking = true;
}

async fn resolved_config(launch: &Launch) -> Option<Value> {
    let acp = launch.agent.command.iter().rposition(|word| word == "acp")?;
    let command = [&launch.agent.command[..acp], &["debug".into(), "config".into()]].concat();
    let mut probing = as_rules(&json_variable(launch, PERMISSION));
    probing.insert(PROBE.into(), "ask".into());
    let env =
        [launch.env.as_slice(), &[(PERMISSION.into(), json!(probing).to_string().into())]].concat();
    let spawned = Process::spawn(&command, &env, &launch.local_folder, &launch.diagnostics);
    let (mut process, pipes) = spawned.await.ok()?;
    drop(pipes.input);
    let mut text = String::new();
    pipes.output.take(MAX_CONFIG_BYTES).read_to_string(&mut text).await.ok()?;
    process.gone().await;
    serde_json::from_str(&text[text.find('{')?..]).ok()
}

fn json_variable(launch: &Launch, name: &str) -> Value {
    variable(&launch.env, name).map(|text| parse_jsonc(&text.to_string_lossy())).unwrap_or_default()
}

/// For a wrapper that cannot be asked for `debug config`: the usual files, weakest first.
fn config_from_files(launch: &Launch) -> Value {
    let path = |name| variable(&launch.env, name).map(PathBuf::from);
    let global = path("XDG_CONFIG_HOME").or(path("HOME").map(|home| home.join(".config")));
    let in_folder =
        |folder: &Path| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
    let mut files: Vec<PathBuf> =
        global.iter().flat_map(|dir| in_folder(&dir.join("opencode"))).collect();
    files.extend(path("OPENCODE_CONFIG"));
    let mut project: Vec<&Path> = launch.local_folder.ancestors().collect();
    if let Some(root) = project.iter().position(|folder| folder.join(".git").exists()) {
        project.truncate(root + 1);
    }
    files.extend(project.iter().rev().flat_map(|folder| in_folder(folder)));
    files.extend(project.iter().flat_map(|folder| in_folder(&folder.join(".opencode"))));

    let mut config = json!({});
    let texts = files.iter().filter(|file| file.is_file()).flat_map(std::fs::read_to_string);
    let from_variables = [
        json_variable(launch, CONFIG_CONTENT),
        json!({"permission": json_variable(launch, PERMISSION)}),
    ];
    for mut layer in texts.map(|text| parse_jsonc(&text)).chain(from_variables) {
        if layer.is_object() {
            layer["permission"] = as_rules(&layer["permission"]).into();
            merge(&mut config, layer);
        }
    }
    config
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

/// A bare action stands for that action on everything.
fn as_rules(value: &Value) -> Map<String, Value> {
    match value {
        Value::Object(rules) => rules.clone(),
        Value::String(_) => Map::from_iter([("*".to_owned(), value.clone())]),
        _ => Map::new(),
    }
}

/// The user's rules for each tool in their order, with every "allow" turned into "ask".
fn asking_rules(layers: &[&Value]) -> Map<String, Value> {
    let for_tool = |(tool, key): (&str, &str)| {
        let mut rules = Map::from_iter([("*".to_owned(), json!("ask"))]);
        let entries = layers.iter().flat_map(|layer| as_rules(layer));
        for (_, patterns) in entries.filter(|(name, _)| matches(name, tool)) {
            for (pattern, action) in as_rules(&patterns) {
                rules.shift_remove(&pattern);
                rules.insert(pattern, json!(if action == "deny" { "deny" } else { "ask" }));
            }
        }
        (key.to_owned(), Value::from(rules))
    };
    TOOLS.map(for_tool).into_iter().collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name))
}

/// The same for the tools of an MCP server, each of which opencode names `SERVER_TOOL`.
fn server_rules(server: &str, layers: &[&Value]) -> Map<String, Value> {
    let (prefix, all) = (format!("{server}_"), format!("{server}_***"));
    let mut rules = Map::from_iter([(all.clone(), json!("ask"))]);
    for (name, patterns) in layers.iter().flat_map(|layer| as_rules(layer)) {
        let denies = as_rules(&patterns).values().any(|action| action == "deny");
        let key = match name.strip_prefix(&prefix) {
            _ if name.ends_with('*') && matches(&name, &prefix) => all.clone(),
            Some(tool) => format!("{server}?{tool}"),
            None if denies && name.starts_with('*') => format!("{prefix}*{name}"),
            None if denies && name.starts_with(&server[..1]) && name.contains('*') => {
                name.replacen('*', "***", 1)
            }
            None => continue,
        };
        rules.shift_remove(&key);
        rules.insert(key, json!(if denies { "deny" } else { "ask" }));
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(user: Value, edit: &str, bash: &str) {
        let rules = json!(asking_rules(&[&user])).to_string();
        assert_eq!(rules, format!(r#"{{"edi?":{edit},"bas?":{bash}}}"#));
    }

    #[test]
    fn a_handed_server_asks_but_for_the_tools_that_the_user_denies() {
        let rules = |user: Value| json!(server_rules("hub", &[&user])).to_string();
        assert_eq!(rules(json!({"edit": "deny"})), r#"{"hub_***":"ask"}"#);
        assert_eq!(
            rules(json!({"*": "deny", "hub_get": "allow"})),
            r#"{"hub_***":"deny","hub?get":"ask"}"#
        );
        assert_eq!(rules(json!({"*_rm": "deny"})), r#"{"hub_***":"ask","hub_**_rm":"deny"}"#);
    }

    #[test]
    fn allows_become_asks_and_denies_keep_their_force() {
        let (ask, deny) = (r#"{"*":"ask"}"#, r#"{"*":"deny"}"#);
        check(Value::Null, ask, ask);
        check(json!("allow"), ask, ask);
        check(json!("deny"), deny, deny);
        check(json!({"*": "deny", "edit": "allow"}), ask, deny);
        check(json!({"edit": "allow", "*": "deny"}), deny, deny);
        let bash = json!({"bash": {"*": "allow", "git *": "deny", "git log*": "allow"}});
        check(bash, ask, r#"{"*":"ask","git *":"deny","git log*":"ask"}"#);
    }
}
