//! opencode 1, whose rules are tables of patterns by tool.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::{CONFIG_CONTENT, PROBE, debug, json_variable, matches, merge, parse_jsonc};
use crate::agent::driver::Launch;
use crate::config::variable;

const PERMISSION: &str = "OPENCODE_PERMISSION";
const BUILT_IN_AGENTS: [(&str, &str); 4] =
    [("build", "primary"), ("plan", "primary"), ("general", "subagent"), ("explore", "subagent")];
/// Each tool, and a pattern for its name: a key that the user has used would keep its old place.
const TOOLS: [(&str, &str); 2] = [("edit", "edi?"), ("bash", "bas?")];

/// The resolved settings, with our probe among them if the variable reached opencode.
pub async fn probe(launch: &Launch) -> Option<Value> {
    let mut probing = as_rules(&json_variable(launch, PERMISSION));
    probing.insert(PROBE.into(), "ask".into());
    let text = debug(launch, &["config"], (PERMISSION, probing.into())).await?;
    serde_json::from_str(&text[text.find('{')?..]).ok()
}

pub fn has_probe(config: &Value) -> bool {
    !config["permission"][PROBE].is_null()
}

pub fn set_variables(launch: &mut Launch, config: &Value) {
    let (rules, agents) = settings(config, &super::server_names(launch));
    let mut permission = as_rules(&json_variable(launch, PERMISSION));
    permission.extend(rules);
    let mut content = json_variable(launch, CONFIG_CONTENT);
    merge(&mut content, json!({"agent": agents}));
    launch.env.push((PERMISSION.into(), json!(permission).to_string().into()));
    launch.env.push((CONFIG_CONTENT.into(), content.to_string().into()));
}

/// Our global rules, and our settings for each of opencode's agents.
///
/// opencode passes no sub-agent's request on over ACP, and waits for the answer for ever. So a
/// sub-agent is denied what others ask for, and an agent that has both roles is no sub-agent.
fn settings(config: &Value, servers: &[&str]) -> (Map<String, Value>, Map<String, Value>) {
    let configured = config["agent"].as_object().into_iter().flat_map(Map::keys);
    let mut roles = BTreeMap::from(BUILT_IN_AGENTS);
    for name in configured {
        let role = roles.entry(name).or_insert("all");
        *role = config["agent"][name]["mode"].as_str().unwrap_or(role);
    }
    let both_roles = roles.iter().filter(|(_, role)| **role == "all");
    let banned: Map<String, Value> =
        both_roles.map(|(name, _)| (name.to_string(), "deny".into())).collect();
    let rules_for = |layers: &[&Value]| {
        let mut rules = asking_rules(layers);
        rules.extend(servers.iter().flat_map(|server| server_rules(server, layers)));
        if !banned.is_empty() {
            rules.insert("tas?".into(), banned.clone().into());
        }
        rules
    };
    let mut agents = Map::new();
    for (name, role) in roles {
        let own = &config["agent"][name]["permission"];
        // An agent's own rules come after the global ones, so they need ours once more.
        let mut rules = rules_for(&[&config["permission"], own]);
        if role == "subagent" {
            for (_, actions) in rules.iter_mut().filter(|(tool, _)| *tool != "tas?") {
                *actions = "deny".into();
            }
        } else if as_rules(own).is_empty() {
            continue;
        }
        agents.insert(name.to_owned(), json!({"permission": rules}));
    }
    (rules_for(&[&config["permission"]]), agents)
}

/// For a wrapper that cannot be asked for `debug config`: the usual files, weakest first.
pub fn config_from_files(launch: &Launch) -> Value {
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
    fn no_sub_agent_is_left_to_ask() {
        let own = json!({"mine": {"mode": "subagent"}, "both": {}, "build": {}});
        let (rules, agents) = settings(&json!({"agent": own}), &["hub"]);
        assert_eq!(rules["tas?"], json!({"both": "deny"}));
        assert_eq!(Vec::from_iter(agents.keys()), ["explore", "general", "mine"]);
        for tool in ["bas?", "edi?", "hub_***"] {
            assert!(agents.values().all(|agent| agent["permission"][tool] == "deny"), "{tool}");
        }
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
