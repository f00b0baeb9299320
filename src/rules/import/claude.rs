//! The `permissions` of a Claude Code settings file.

use std::path::Path;

use serde::Deserialize;

use super::Entry;
use crate::rules::shell::{rule_text, rule_words};
use crate::rules::{Action, Pattern};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
}

/// To Claude, a path with one leading slash starts at `base`: the project, or the file's folder.
pub fn claude_settings(text: &str, base: &Path) -> Result<Vec<Entry>, String> {
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(Vec::new());
    }
    let settings: Settings = json5::from_str(text).map_err(|error| error.to_string())?;
    let Permissions { allow, ask, deny } = settings.permissions;
    let lists = [(Action::Deny, deny), (Action::Ask, ask), (Action::Allow, allow)];
    let entries = lists.into_iter().flat_map(|(action, list)| {
        list.into_iter().map(move |written| translate(action, written, base))
    });
    Ok(entries.collect())
}

fn translate(action: Action, written: String, base: &Path) -> Entry {
    let whole = written.trim();
    let (tool, inside) =
        whole.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((whole, ""));
    let inside = inside.replace("\\(", "(").replace("\\)", ")");
    let is_exact = tool == "Bash" && !inside.trim().ends_with('*');
    let patterns = match tool {
        "Bash" => command(action, inside.trim()).map(|it| vec![it]),
        "Edit" | "MultiEdit" | "NotebookEdit" | "Write" => files(action, &inside, base),
        "Read" | "Glob" | "Grep" => {
            Err("no rule here is about reading; Claude still applies it".into())
        }
        _ => match tool.strip_prefix("mcp__").filter(|_| inside.is_empty()) {
            Some(name) => {
                let (server, tool) = name.split_once("__").unwrap_or((name, "*"));
                Ok(vec![Pattern::Mcp(format!("{server}/{tool}"))])
            }
            None => Err("no rule here is about this tool; Claude still applies it".into()),
        },
    };
    let mut entry = Entry::new(action, written.clone(), patterns);
    for rule in entry.outcome.iter_mut().flatten() {
        rule.exact = is_exact && action == Action::Allow;
    }
    entry
}

/// `Bash(npm run deploy*)` does, and `Bash(npm run deploy *)` does not.
pub(super) fn ends_within_a_word(written: &str) -> bool {
    let inside = written.trim().strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')'));
    inside.and_then(|it| it.trim().strip_suffix('*')).is_some_and(|it| !it.ends_with([':', ' ']))
}

fn command(action: Action, inside: &str) -> Result<Pattern, String> {
    // `ls*` is also `lsof`, which a rule here leaves out.
    let words = inside.strip_suffix(":*").unwrap_or(inside.trim_end_matches('*')).trim_end();
    let words = match (action, words) {
        (_, "") => return Err("no rule here stands for every command".into()),
        (Action::Allow, _) => rule_words(words).ok().filter(|_| !words.contains('*')),
        // A rule that refuses finds its options anywhere, and sees a `~` as it is written.
        _ => shlex::split(&words.replace(" * -", " -")).filter(|words| {
            !words
                .iter()
                .any(|word| word.contains('*') || ["&&", "||", ";", "|"].contains(&&**word))
        }),
    };
    let words = words.ok_or("a rule here has the first words of one command, and no wildcard")?;
    Ok(Pattern::Command(rule_text(&words)))
}

fn files(action: Action, glob: &str, base: &Path) -> Result<Vec<Pattern>, String> {
    let is_anchored = glob.trim_end_matches('/').contains('/');
    let glob = match (glob.strip_prefix("//"), glob.strip_prefix('/')) {
        _ if glob.starts_with('!') => return Err("no rule here makes an exception".into()),
        _ if matches!(glob, "" | "*" | "**") => "**".into(),
        (Some(absolute), _) => format!("/{absolute}"),
        (_, Some(below)) => format!("{}/{below}", globset::escape(&base.to_string_lossy())),
        _ if is_anchored => glob.trim_start_matches("./").to_owned(),
        // As in `.gitignore`, a bare name counts at any depth.
        _ => format!("**/{glob}"),
    };
    // The name may be a folder's, and what refuses it must refuse all that it holds.
    let may_be_folder = action != Action::Allow && !glob.ends_with(['*', '/']);
    let below = may_be_folder.then(|| format!("{glob}/**"));
    Ok([glob].into_iter().chain(below).map(Pattern::Edit).collect())
}
