//! opencode 2, whose rules are one list for each of its agents.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CONFIG_CONTENT, PROBE, debug, json_variable, matches, merge};
use crate::agent::driver::Launch;
use crate::agent::list;

const TOOLS: [&str; 2] = ["edit", "shell"];

/// One of opencode's agents, with all the rules that hold for it.
#[derive(Deserialize)]
pub struct Agent {
    id: String,
    permissions: Vec<Rule>,
}

#[derive(Deserialize, Serialize)]
struct Rule {
    action: String,
    resource: String,
    effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum Effect {
    Allow,
    Ask,
    Deny,
}

fn ask(action: &str) -> Rule {
    Rule { action: action.into(), resource: "*".into(), effect: Effect::Ask }
}

/// `--standalone` keeps opencode from its background service, which has another environment.
pub async fn probe(launch: &Launch) -> Option<Vec<Agent>> {
    let mut content = json_variable(launch, CONFIG_CONTENT);
    append(&mut content, &[], vec![ask(PROBE)]);
    let text = debug(launch, &["agents", "--standalone"], (CONFIG_CONTENT, content)).await?;
    serde_json::from_str(&text[text.find('[')?..]).ok()
}

pub fn has_probe(agents: &[Agent]) -> bool {
    agents.iter().flat_map(|agent| &agent.permissions).any(|rule| rule.action == PROBE)
}

pub fn set_variable(launch: &mut Launch, agents: &[Agent]) {
    let mut content = json_variable(launch, CONFIG_CONTENT);
    let servers = super::server_names(launch);
    // The global rules hold for an agent that is defined while the session runs.
    if let Some(first) = agents.first() {
        append(&mut content, &[], asking_rules(&first.permissions, &servers));
    }
    for agent in agents {
        append(&mut content, &["agents", &agent.id], asking_rules(&agent.permissions, &servers));
    }
    launch.env.push((CONFIG_CONTENT.into(), content.to_string().into()));
}

/// Adds rules after those that the settings hold under these keys.
fn append(content: &mut Value, keys: &[&str], rules: Vec<Rule>) {
    let held = keys.iter().fold(&*content, |table, key| &table[key]);
    let mut all = list(&held["permissions"]).to_vec();
    all.extend(rules.iter().map(|rule| json!(rule)));
    let layer = keys.iter().rfold(json!({"permissions": all}), |inner, key| json!({*key: inner}));
    merge(content, layer);
}

/// The agent's rules for each guarded tool in their order, with every "allow" turned into "ask".
/// opencode names an MCP server's tool `SERVER_TOOL`.
fn asking_rules(own: &[Rule], servers: &[&str]) -> Vec<Rule> {
    let of_servers = servers.iter().map(|server| format!("{server}_*"));
    let mut rules = Vec::new();
    for tool in TOOLS.map(String::from).into_iter().chain(of_servers) {
        rules.push(ask(&tool));
        for rule in own {
            let denies = rule.effect == Effect::Deny;
            let action = match tool.strip_suffix('*') {
                _ if matches(&rule.action, &tool) => tool.clone(),
                Some(prefix) if rule.action.starts_with(prefix) => rule.action.clone(),
                Some(prefix) if denies && rule.action.starts_with('*') => {
                    format!("{prefix}{}", rule.action.replacen("*_", "*", 1))
                }
                _ => continue,
            };
            let effect = if denies { Effect::Deny } else { Effect::Ask };
            rules.push(Rule { action, resource: rule.resource.clone(), effect });
        }
    }
    rules
}

#[test]
fn allows_become_asks_and_denies_keep_their_force() {
    let own = json!([
        {"action": "*", "resource": "*", "effect": "allow"},
        {"action": "edit", "resource": "*", "effect": "deny"},
        {"action": "shell", "resource": "touch banned*", "effect": "deny"},
        {"action": "hub_rm", "resource": "*", "effect": "deny"},
        {"action": "webfetch", "resource": "*", "effect": "deny"},
    ]);
    let rules = asking_rules(&Vec::deserialize(&own).unwrap(), &["hub"]);
    let effect = |action: &str, resource: &str| {
        let covers =
            |rule: &&Rule| matches(&rule.action, action) && matches(&rule.resource, resource);
        rules.iter().rfind(covers).map(|rule| json!(rule.effect))
    };
    assert_eq!(effect("shell", "touch x"), Some(json!("ask")));
    assert_eq!(effect("shell", "touch banned"), Some(json!("deny")));
    assert_eq!(effect("edit", "a.txt"), Some(json!("deny")));
    assert_eq!(effect("hub_get", "*"), Some(json!("ask")));
    assert_eq!(effect("hub_rm", "*"), Some(json!("deny")));
    assert_eq!(effect("webfetch", "*"), None);
}
