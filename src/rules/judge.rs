//! Deny beats ask beats allow, and no match asks.

use std::path::Path;

use super::glob::{PathPattern, matches_tool};
use super::lexer::{self, Obstacle, unwrap_shell};
use super::scan::{resembles, scan};
use super::warnings::hidden_character;
use super::{Action, Pattern, Place, Rule, Subject, Target, Verdict, quoted};

/// How many shells within shells are looked through.
const MAX_NESTING: usize = 4;
/// Each `cd` may fail, which doubles the folders that a script could be in.
const MAX_FOLDERS: usize = 16;

/// The rules that allow a request, or the sentence that says why none does.
type Cover<'a> = Result<Vec<&'a Rule>, String>;

pub fn judge(rules: &[Rule], subject: &Subject, place: &Place) -> Verdict {
    let applies = |rule: &&Rule| rule.applies_in(place);
    let (allowing, restricting): (Vec<&Rule>, Vec<&Rule>) =
        rules.iter().filter(applies).partition(|rule| rule.action == Action::Allow);

    let mut caught = catching(restricting, subject, place);
    if caught.iter().any(|rule| rule.action == Action::Deny) {
        caught.retain(|rule| rule.action == Action::Deny);
        return decided(Action::Deny, &caught);
    }
    if !caught.is_empty() {
        return decided(Action::Ask, &caught);
    }
    let cover = match *subject {
        Subject::Command { text, cwd } => cover_command(&allowing, text, cwd, place),
        Subject::Edit(targets) => cover_edit(&allowing, targets, place),
        Subject::Mcp { server, tool } => cover_tool(&allowing, server, tool),
        Subject::Other => Err("No rule can cover this kind of request.".into()),
    };
    match cover {
        Ok(rules) => decided(Action::Allow, &rules),
        Err(reason) => Verdict { action: Action::Ask, rules: Vec::new(), reason },
    }
}

fn decided(action: Action, deciding: &[&Rule]) -> Verdict {
    let mut rules: Vec<Rule> = Vec::new();
    for &rule in deciding {
        if !rules.contains(rule) {
            rules.push(rule.clone());
        }
    }
    let names: Vec<String> = rules.iter().map(Rule::to_string).collect();
    let noun = if rules.len() == 1 { "rule" } else { "rules" };
    Verdict { action, reason: format!("It matches the {noun} {}.", names.join(" and ")), rules }
}

/// The deny and ask rules that match any part of the request.
fn catching<'a>(mut rules: Vec<&'a Rule>, subject: &Subject, place: &Place) -> Vec<&'a Rule> {
    let commands = match subject {
        Subject::Command { text, .. } if !rules.is_empty() => scan(&unwrap_shell(text)).commands,
        _ => Vec::new(),
    };
    rules.retain(|rule| match (&rule.pattern, subject) {
        (Pattern::Command(pattern), Subject::Command { .. }) => lexer::rule_words(pattern)
            .is_ok_and(|words| commands.iter().any(|command| resembles(command, &words))),
        (Pattern::Edit(pattern), Subject::Edit(targets)) => PathPattern::new(pattern, place)
            .is_some_and(|pattern| {
                let mut paths = targets.iter().flat_map(|t| [&t.written, &t.entry, &t.absolute]);
                paths.any(|path| pattern.matches(path))
            }),
        (Pattern::Mcp(pattern), Subject::Mcp { server, tool }) => {
            matches_tool(pattern, server, tool)
        }
        _ => false,
    });
    rules
}

/// Every command that the text would run, looking through `bash -c`.
pub fn parts(script: &str) -> Result<Vec<Vec<String>>, Obstacle> {
    if hidden_character(script).is_some() {
        return Err("hidden characters");
    }
    nested_parts(script, 0)
}

fn nested_parts(script: &str, depth: usize) -> Result<Vec<Vec<String>>, Obstacle> {
    let mut parts = Vec::new();
    for words in lexer::commands(script)? {
        match lexer::shell_script(&words) {
            Some(_) if depth == MAX_NESTING => return Err("too many shells within shells"),
            Some(inner) => parts.extend(nested_parts(inner, depth + 1)?),
            None => parts.push(words),
        }
    }
    Ok(parts)
}

fn cover_command<'a>(
    rules: &[&'a Rule],
    text: &str,
    cwd: Option<&Target>,
    place: &Place,
) -> Cover<'a> {
    if let Some(cwd) = cwd.filter(|cwd| cwd.relative.is_none()) {
        return Err(format!("It would run outside the folder, in {}.", quoted(&cwd.name())));
    }
    let parts =
        parts(text).map_err(|obstacle| format!("It has {obstacle}, which no rule can allow."))?;
    if parts.is_empty() {
        return Err("The command is empty.".into());
    }
    let prefixes: Vec<(&Rule, Vec<String>)> = rules
        .iter()
        .filter_map(|&rule| match &rule.pattern {
            Pattern::Command(pattern) => Some((rule, lexer::rule_words(pattern).ok()?)),
            _ => None,
        })
        .collect();
    let covering = parts.iter().map(|words| {
        let found = prefixes.iter().find(|(_, prefix)| words.starts_with(prefix));
        found.map(|(rule, _)| *rule).ok_or_else(|| no_rule(&words.join(" ")))
    });
    let rules = covering.collect::<Cover>()?;
    if !stays_inside(&parts, cwd.map_or(place.folder(), |cwd| &cwd.absolute), place) {
        return Err("It changes to a folder that may be outside the session's.".into());
    }
    Ok(rules)
}

fn stays_inside(parts: &[Vec<String>], start: &Path, place: &Place) -> bool {
    let mut folders = vec![start.to_owned()];
    for words in parts.iter().filter(|words| matches!(words[0].as_str(), "cd" | "pushd" | "popd")) {
        let [_, destination] = words.as_slice() else { return false };
        if destination.starts_with(['-', '+']) || folders.len() >= MAX_FOLDERS {
            return false;
        }
        for folder in folders.clone() {
            let target = place.resolve(&folder.join(destination).to_string_lossy());
            if target.relative.is_none() {
                return false;
            }
            folders.push(target.absolute);
        }
    }
    true
}

fn cover_edit<'a>(rules: &[&'a Rule], targets: &[Target], place: &Place) -> Cover<'a> {
    if targets.is_empty() {
        return Err("The edit names no file.".into());
    }
    let patterns: Vec<(&Rule, PathPattern)> = rules
        .iter()
        .filter_map(|&rule| match &rule.pattern {
            Pattern::Edit(pattern) => Some((rule, PathPattern::new(pattern, place)?)),
            _ => None,
        })
        .collect();
    let mut covering = Vec::new();
    for target in targets {
        for path in [&target.absolute, &target.entry] {
            let name = path.strip_prefix(place.folder()).unwrap_or(path).to_string_lossy();
            let caution = caution(target, path, place);
            let found = patterns.iter().find(|(_, pattern)| match caution {
                Some(_) => pattern.names(path) && !is_ambiguous(target, place),
                None => pattern.matches(path),
            });
            covering.push(match (found, caution) {
                (Some((rule, _)), _) => *rule,
                (None, None) => return Err(no_rule(&name)),
                (None, Some(caution)) => {
                    return Err(format!(
                        "{} {caution}, so no wildcard can allow it.",
                        quoted(&name)
                    ));
                }
            });
        }
    }
    Ok(covering)
}

/// It seems to be inside the folder, but might lead elsewhere.
fn is_ambiguous(target: &Target, place: &Place) -> bool {
    target.relative.is_none() && target.absolute.starts_with(place.folder())
}

/// Why only a rule that spells out this path may allow it.
fn caution(target: &Target, path: &Path, place: &Place) -> Option<String> {
    if target.relative.is_none() || !path.starts_with(place.folder()) || path == place.folder() {
        Some("is outside the folder".into())
    } else if hidden_character(&path.to_string_lossy()).is_some() {
        Some("has hidden characters".into())
    } else {
        target.sensitivity.map(|sensitivity| sensitivity.to_string())
    }
}

fn cover_tool<'a>(rules: &[&'a Rule], server: &str, tool: &str) -> Cover<'a> {
    let found = rules.iter().find(
        |rule| matches!(&rule.pattern, Pattern::Mcp(pattern) if matches_tool(pattern, server, tool)),
    );
    found.map(|rule| vec![*rule]).ok_or_else(|| no_rule(&format!("{server}/{tool}")))
}

fn no_rule(what: &str) -> String {
    format!("No rule allows {}.", quoted(what))
}
