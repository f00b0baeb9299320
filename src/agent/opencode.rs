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
const MAX_CONFIG_BYTES: u64 = 16 << 20;

pub async fn make_it_ask(launch: &mut Launch) {
    let config = match timeout(CALL_TIMEOUT, resolved_config(launch)).await {
        Ok(Some(config)) => config,
        _ => {
            launch.diagnostics.note("`debug config` gave nothing, so opencode's files were read");
            config_from_files(launch)
        }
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
    let spawned = Process::spawn(&command, &launch.env, &launch.local_folder, &launch.diagnostics);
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
        let names_tool =
            |name: &String| Glob::new(name).is_ok_and(|g| g.compile_matcher().is_match(tool));
        let mut rules = Map::from_iter([("*".to_owned(), json!("ask"))]);
        let entries = layers.iter().flat_map(|layer| as_rules(layer));
        for (_, patterns) in entries.filter(|(name, _)| names_tool(name)) {
            for (pattern, action) in as_rules(&patterns) {
                rules.shift_remove(&pattern);
                rules.insert(pattern, json!(if action == "deny" { "deny" } else { "ask" }));
            }
        }
        (key.to_owned(), Value::from(rules))
    };
    TOOLS.map(for_tool).into_iter().collect()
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
