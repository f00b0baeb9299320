//! Claude's sandbox: the settings that turn it on, and that bring our rules' commands to us.

use serde_json::{Value, json};

use crate::agent::Opening;
use crate::agent::connection::Port;
use crate::rules::{Action, Pattern, Rule, parts};
use crate::session::Level;

/// Changes the `_meta` that opens a session. Its ask list keeps `Bash`, which then holds only for a
/// command outside the sandbox, and beats the user's allow rules there.
pub fn turn_on(meta: &mut Value, opening: &Opening) {
    let rules = &opening.sandbox.rules;
    let settings = &mut meta["claudeCode"]["options"]["settings"];
    let unwritable: Vec<String> = rules.iter().filter_map(|it| denied_path(it, opening)).collect();
    settings["sandbox"] = json!({
        "enabled": true,
        "autoAllowBashIfSandboxed": true,
        "failIfUnavailable": true,
        "filesystem": {"denyWrite": unwritable},
    });
    if let Some(asks) = settings["permissions"]["ask"].as_array_mut() {
        asks.extend(rules.iter().flat_map(asking_entries).map(Value::from));
    }
}

/// Claude is told to ask about a denied command too, and about more than the rule's very words.
/// The rules then decide as in any mode, and the decision is recorded.
fn asking_entries(rule: &Rule) -> Vec<String> {
    let Pattern::Command(text) = &rule.pattern else { return Vec::new() };
    let words = parts(text).unwrap_or_default().into_iter().next().unwrap_or_default();
    let Some(program) = words.first().and_then(|word| word.rsplit('/').next()) else {
        return vec!["Bash(*)".into()];
    };
    let is_plain =
        |word: &&String| word.chars().all(|c| c.is_alphanumeric() || "-_.:/".contains(c));
    let operands = words[1..].iter().filter(|word| !word.starts_with('-')).filter(is_plain);
    let operands: String = operands.map(|word| format!("{word}*")).collect();
    let ends =
        [Some(format!("{program} *{operands}")), operands.is_empty().then(|| program.into())];
    let starts = ["", "* ", "*/", "*'", "*\"", "*\\(", "*`"];
    let entries = |end: String| starts.map(|start| format!("Bash({start}{end})"));
    ends.into_iter().flatten().flat_map(entries).collect()
}

/// The sandbox can keep commands from a file or a whole folder, and knows no other pattern.
fn denied_path(rule: &Rule, opening: &Opening) -> Option<String> {
    let (Action::Deny, Pattern::Edit(glob)) = (rule.action, &rule.pattern) else { return None };
    let path = glob.strip_suffix("/**").unwrap_or(glob).trim_end_matches('/');
    // Commands cannot write outside the folder in any case.
    let is_plain = !path.contains(['*', '?', '[', '{']) && !path.starts_with('~');
    is_plain.then(|| std::path::Path::new(&opening.cwd).join(path).display().to_string())
}

/// Says what this sandbox does not do.
pub fn explain(opening: &Opening, port: &mut Port) {
    let rules = opening.sandbox.rules.iter();
    let is_unheld = |rule: &&Rule| {
        matches!(rule.pattern, Pattern::Edit(_)) && denied_path(rule, opening).is_none()
    };
    let unheld: Vec<String> = rules.filter(is_unheld).map(Rule::to_string).collect();
    port.notice(Level::Info, crate::agent::SANDBOX_MEANS);
    if !unheld.is_empty() {
        let rules = unheld.join(", ");
        let text =
            format!("These rules hold for Claude's edits, and not for its commands: {rules}");
        port.notice(Level::Warning, text);
    }
    for widening in &opening.sandbox.widenings {
        port.notice(
            Level::Warning,
            format!("The sandbox may be wider than this folder: {widening}"),
        );
    }
}
