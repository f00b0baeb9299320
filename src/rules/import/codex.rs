//! A Codex `.rules` file. It is a Starlark program, of which calls with literal values are read.

use serde::Deserialize;

use super::Entry;
use crate::rules::shell::rule_text;
use crate::rules::{Action, Pattern};

/// Alternatives multiply, and each combination is a rule here.
const MAX_COMBINATIONS: usize = 64;

#[derive(Deserialize)]
struct PrefixRule {
    pattern: Vec<Token>,
    decision: Option<Decision>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Token {
    Word(String),
    AnyOf(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Allow,
    Prompt,
    Forbidden,
}

pub fn codex_rules(text: &str) -> Vec<Entry> {
    statements(text.trim_start_matches('\u{feff}')).iter().map(translate).collect()
}

/// One statement with no comments, as it is written and with `:` for each `=`.
#[derive(Default)]
struct Statement {
    written: String,
    as_json: String,
}

fn statements(text: &str) -> Vec<Statement> {
    let (mut all, mut open) = (Vec::new(), Statement::default());
    let (mut depth, mut quote, mut is_escaped, mut in_comment) = (0_usize, None, false, false);
    for c in text.chars().chain(['\n']) {
        in_comment = c != '\n' && (in_comment || c == '#' && quote.is_none());
        match (quote, c) {
            _ if in_comment => continue,
            (Some(end), _) if c == end && !is_escaped => quote = None,
            (Some(_), _) => {}
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ')' | ']' | '}') => depth = depth.saturating_sub(1),
            (None, '\n') if depth == 0 => {
                all.push(std::mem::take(&mut open));
                continue;
            }
            (None, _) => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        open.written.push(c);
        open.as_json.push(if c == '=' && quote.is_none() { ':' } else { c });
    }
    all.push(open);
    all.retain(|statement| !statement.written.trim().is_empty());
    all
}

fn translate(statement: &Statement) -> Entry {
    let written = statement.written.split_whitespace().collect::<Vec<_>>().join(" ");
    // An indented call belongs to a condition or a loop.
    let arguments = statement.as_json.trim_end().strip_prefix("prefix_rule(");
    let arguments = arguments.and_then(|arguments| arguments.strip_suffix(')'));
    let named = |it: &str| {
        format!("{}{it}", if it.trim_start().starts_with('[') { "pattern:" } else { "" })
    };
    let rule = arguments
        .map(named)
        .and_then(|it| json5::from_str::<PrefixRule>(&format!("{{{it}}}")).ok());
    let Some(PrefixRule { pattern, decision }) = rule else {
        let note = "only a prefix_rule with literal values is read; Codex still applies it";
        let action = if written.contains("forbidden") { Action::Deny } else { Action::Allow };
        return Entry::new(action, written, Err(note.into()));
    };
    let action = match decision {
        None | Some(Decision::Allow) => Action::Allow,
        Some(Decision::Prompt) => Action::Ask,
        Some(Decision::Forbidden) => Action::Deny,
    };
    let shown = |token: &Token| token.words().join("|");
    let written = pattern.iter().map(shown).collect::<Vec<_>>().join(" ");
    Entry::new(action, written, commands(&pattern))
}

impl Token {
    fn words(&self) -> &[String] {
        match self {
            Token::Word(word) => std::slice::from_ref(word),
            Token::AnyOf(words) => words,
        }
    }
}

fn commands(pattern: &[Token]) -> Result<Vec<Pattern>, String> {
    let mut commands: Vec<Vec<String>> = vec![Vec::new()];
    for token in pattern {
        let longer = |start: &Vec<String>| {
            let with = |word: &String| [start.as_slice(), std::slice::from_ref(word)].concat();
            token.words().iter().map(with).collect::<Vec<_>>()
        };
        commands = commands.iter().flat_map(longer).collect();
        if commands.is_empty() || commands.len() > MAX_COMBINATIONS {
            return Err(format!("it must stand for 1 to {MAX_COMBINATIONS} commands"));
        }
    }
    // We judge the commands inside `bash -lc`, so such a rule would never match.
    if commands.iter().map(|words| rule_text(words)).any(|it| crate::rules::unwrap_shell(&it) != it)
    {
        return Err("it is a whole script, and a rule here is the words of one command".into());
    }
    Ok(commands.iter().map(|words| Pattern::Command(rule_text(words))).collect())
}
