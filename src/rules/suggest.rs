//! Allow rules to offer for a request: wide enough to be useful, never a blank cheque.

use super::cover::{Part, Understood};
use super::danger::is_dangerous;
use super::programs::{is_option, programs};
use super::shell::rule_text;
use super::{Action, Pattern, Place, Rule, Subject, Target, judge};

/// A longer command is not likely to come again word for word.
const LONGEST_EXACT: usize = 60;

/// The rules that, all together and beside those in force, would allow the request. There are none
/// if it is allowed already, or if no safe rule would do.
pub fn suggest(in_force: &[Rule], subject: &Subject, place: &Place) -> Vec<Rule> {
    let allowing: Vec<&Rule> = (in_force.iter())
        .filter(|rule| rule.action == Action::Allow && rule.applies_in(place))
        .collect();
    let is_allowed = |subject: &Subject, more: &[Rule]| {
        judge(&[in_force, more].concat(), subject, place).action == Action::Allow
    };
    let wanted = match *subject {
        Subject::Command { text, cwd } => Understood::of(text, cwd, place)
            .ok()
            .and_then(|command| for_command(&command, &allowing, place)),
        Subject::Edit(targets) => {
            let is_open = |it: &&Target| !is_allowed(&Subject::Edit(std::slice::from_ref(it)), &[]);
            Some(targets.iter().filter(is_open).map(for_file).collect())
        }
        Subject::Mcp { server, tool } => {
            let is_literal = !server.contains(['*', '/']) && !tool.contains('*');
            let rule = Rule::suggested(Pattern::Mcp(format!("{server}/{tool}")));
            (is_literal && !is_allowed(subject, &[])).then(|| vec![rule])
        }
        Subject::Other => None,
    };
    let mut rules = Vec::new();
    for rule in wanted.unwrap_or_default() {
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    if !rules.is_empty() && is_allowed(subject, &rules) { rules } else { Vec::new() }
}

fn for_file(target: &Target) -> Rule {
    let path = target.relative.as_ref().filter(|_| target.sensitivity.is_none());
    let glob = match path.and_then(|path| path.to_str()?.split_once('/')) {
        Some((folder, _)) => format!("{}/**", globset::escape(folder)),
        None => globset::escape(&target.name()),
    };
    Rule::suggested(Pattern::Edit(glob))
}

fn for_command(command: &Understood, allowing: &[&Rule], place: &Place) -> Option<Vec<Rule>> {
    if command.cover(allowing).is_ok() {
        return None;
    }
    let mut rules: Vec<Rule> = Vec::new();
    // An aid needs a rule only where no other step's rule takes it along.
    for wants_aids in [false, true] {
        for part in command.parts.iter().filter(|part| part.is_aid(place) == wants_aids) {
            let known: Vec<&Rule> = allowing.iter().copied().chain(&rules).collect();
            if command.cover(&known).is_err() && command.rule_for(part, &known).is_err() {
                rules.push(for_part(part)?);
            }
        }
    }
    Some(rules)
}

fn for_part(part: &Part) -> Option<Rule> {
    if part.only_reads && part.risks.is_empty() {
        return Some(Rule::suggested(Pattern::Reads));
    }
    let step = &part.unwrapped;
    let rule = |words: &[String]| Rule::suggested(Pattern::Command(rule_text(words)));
    let width = match width(&step.words) {
        _ if step.words[0] == "cd" => Width::Words(1),
        _ if step.words[0] == "rm" && !only_clears_builds(&step.words) => Width::NoRule,
        _ if step.words[0] != "rm" && !part.risks.is_empty() => Width::NoRule,
        // `git clean -n` is harmless, and a rule for `git clean` would spell the danger out.
        Width::Words(length) if is_dangerous(&step.words[..length]) => Width::Exact,
        width => width,
    };
    let length = if let Width::Words(length) = width { length } else { step.words.len() };
    let words = &step.words[..length];
    let is_repeatable = rule_text(words).len() <= LONGEST_EXACT
        && !words.iter().any(|word| word.contains('\n') || step.matched.contains(word));
    match width {
        Width::Words(_) if is_repeatable => Some(rule(words)),
        Width::Exact if is_repeatable => Some(Rule { exact: true, ..rule(words) }),
        _ => None,
    }
}

fn only_clears_builds(words: &[String]) -> bool {
    let is_built = |path: &String| {
        let name = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let is_near = !path.starts_with('/') && !path.contains("..");
        is_near && programs().built_folders.iter().any(|built| built == name)
    };
    words[1..].iter().filter(|word| !is_option(word)).all(is_built)
}

/// How much of a command a rule must spell out.
#[derive(Clone, Copy)]
enum Width {
    Words(usize),
    Exact,
    /// It does whatever its arguments say.
    NoRule,
}

impl Width {
    fn after(self, count: usize) -> Width {
        if let Width::Words(length) = self { Width::Words(count + length) } else { self }
    }
}

fn width(words: &[String]) -> Width {
    let known = programs();
    let operand = |index: usize| words.get(index).filter(|word| !word.starts_with(['-', '+']));
    let is_barred = [&known.wrappers, &known.unbounded, &known.never_suggested];
    if words.is_empty() || is_barred.iter().any(|names| names.begin(words)) {
        Width::NoRule
    } else if let Some(length) = known.launchers.length_in(words) {
        let after_dashes = words.iter().position(|word| word == "--").map(|at| at + 1);
        // After any other option, the next word may be its value and not the program.
        let first = (length..words.len()).find(|&at| !["-y", "--yes"].contains(&&*words[at]));
        let start = first.filter(|&at| operand(at).is_some()).or(after_dashes);
        start.map_or(Width::NoRule, |start| width(&words[start..]).after(start))
    } else if known.shells.begin(words) || known.interpreters.begin(words) {
        match words.get(1).map(String::as_str) {
            Some("-m") if operand(2).is_some() => width(&words[2..]).after(2),
            Some("--version" | "-V") if words.len() == 2 => Width::Exact,
            _ => operand(1)
                .filter(|it| !it.starts_with("/dev/"))
                .map_or(Width::NoRule, |_| Width::Words(2)),
        }
    } else if known.word_by_word.begin(words) {
        Width::Exact
    } else if known.bare.begin(words) {
        Width::Words(1)
    } else {
        through_subcommand(words)
    }
}

/// Any other program may take a subcommand, so the rule reaches to the word that would be one.
fn through_subcommand(words: &[String]) -> Width {
    let known = programs();
    let mut named = vec![words[0].as_str()];
    let mut may_be_a_value = false;
    for (index, word) in words.iter().enumerate().skip(1) {
        if is_option(word) || word.starts_with('+') {
            may_be_a_value = is_option(word) && !word.contains('=');
            continue;
        }
        let is_program = known.runs_anything(&words[index..=index])
            || !known.toolboxes.begin(words) && known.toolboxes.begin(&words[index..]);
        if std::mem::take(&mut may_be_a_value) && !is_program {
            continue;
        }
        named.push(word);
        let is_group = known.groups.has(&named) && !known.not_groups.has(&named);
        if known.launchers.has(&named) {
            return width(&words[index + 1..]).after(index + 1);
        } else if known.unbounded.has(&named) || known.never_suggested.has(&named) {
            return Width::NoRule;
        } else if is_program && word != "." && !is_group {
            return match width(&words[index..]) {
                Width::NoRule if index + 1 == words.len() => Width::Exact,
                width => width.after(index),
            };
        } else if !is_group && named.len() == 2 && word.contains('/') && index + 1 < words.len() {
            // A path is no subcommand, so what follows it may be one.
            return Width::Exact;
        } else if !is_group {
            return Width::Words(index + 1);
        }
    }
    Width::Exact
}
