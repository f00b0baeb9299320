//! Deny beats ask beats allow, and no match asks.

use std::path::Path;

use super::cover::Understood;
use super::glob::{PathPattern, matches_tool};
use super::scan::{commands_in, resembles, scan};
use super::shell::{self, Plan, unwrap_shell};
use super::warnings::hidden_character;
use super::{Action, Pattern, Place, Rule, Subject, Target, Verdict, quoted};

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
        Subject::Command { text, cwd } => {
            Understood::of(text, cwd, place).and_then(|command| command.cover(&allowing))
        }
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
        Subject::Command { text, cwd } if !rules.is_empty() => visible_commands(text, *cwd, place),
        _ => Vec::new(),
    };
    rules.retain(|rule| match (&rule.pattern, subject) {
        (Pattern::Command(pattern), Subject::Command { .. }) => shell::rule_words(pattern)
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

/// The commands as they are written, and with their variables and wildcards filled in.
fn visible_commands(text: &str, cwd: Option<&Target>, place: &Place) -> Vec<Vec<String>> {
    let scan = scan(&unwrap_shell(text));
    let plan = Plan::of(text, cwd.map_or(place.folder(), |cwd| &cwd.absolute), place);
    let steps = plan.map(|plan| plan.steps).unwrap_or_default();
    let planned = steps.iter().flat_map(|step| {
        // A wildcard may also stand for its matches alone.
        let is_pattern =
            |word: &&String| step.matched.contains(word) && word.contains(['*', '?', '[']);
        let matches: Vec<String> =
            step.words.iter().filter(|it| !is_pattern(it)).cloned().collect();
        commands_in(&matches)
    });
    scan.commands.into_iter().chain(scan.documented).chain(planned).collect()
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
