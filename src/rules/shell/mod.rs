//! The part of the shell language that an allow rule may cover. Everything else is refused, by name.
//!
//! `parser` reads a script, and `plan` works out each command that it may run. What is accepted
//! means the same to bash and to zsh, or fails in one of them.

mod here_document;
mod parser;
mod plan;
mod step;
mod syntax;
#[cfg(test)]
mod tests;
mod wildcards;
mod words;

use std::borrow::Cow;

pub use here_document::{HereDocument, substituted_text};
pub use plan::Plan;
pub use step::Step;

use self::syntax::Node;
use super::quoted;
use super::warnings::hidden_character;

/// What is not understood, worded to follow "it has".
pub type Obstacle = &'static str;

const ASSIGNMENT: Obstacle = "an assignment";
const BRACKETS: Obstacle = "parentheses or braces";
const EXPANSION: Obstacle = "a variable or a substitution";
const HIDDEN: Obstacle = "hidden characters";
const KEYWORD: Obstacle = "a shell keyword";
const OPEN_QUOTE: Obstacle = "a quote that is not closed";
const REDIRECTION: Obstacle = "a redirection to or from a file";
const TILDE: Obstacle = "a ~ for the shell to expand";
const TOO_DEEP: Obstacle = "too many shells within shells";
const WILDCARD: Obstacle = "a wildcard";

/// How many shells within shells are looked through.
const MAX_SHELLS: usize = 4;

/// Words that begin or modify a compound command in sh, bash or zsh.
#[rustfmt::skip]
pub const KEYWORDS: &[&str] = &[
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "end", "esac", "fi",
    "for", "foreach", "function", "if", "in", "nocorrect", "noglob", "repeat", "select", "then",
    "time", "until", "while",
];

/// The words of each command in a script that has only plain words, quotes and operators.
fn plain_commands(script: &str) -> Result<Vec<Vec<String>>, Obstacle> {
    let parsed = parser::parse(script)?;
    parsed.beyond_plain.map_or(Ok(()), Err)?;
    let nodes = parsed.script.iter().flat_map(|link| &link.pipeline);
    let words = |node: &Node| match node {
        Node::Command(command) => command.words.iter().map(|word| word.literal()).collect(),
        _ => None,
    };
    nodes.map(words).collect::<Option<_>>().ok_or(EXPANSION)
}

/// Every command that a plain script would run, looking through `bash -c`.
pub fn parts(script: &str) -> Result<Vec<Vec<String>>, Obstacle> {
    if hidden_character(script).is_some() { Err(HIDDEN) } else { nested_parts(script, 0) }
}

fn nested_parts(script: &str, depth: usize) -> Result<Vec<Vec<String>>, Obstacle> {
    let mut parts = Vec::new();
    for words in plain_commands(script)? {
        match shell_script(&words) {
            Some(_) if depth == MAX_SHELLS => return Err(TOO_DEEP),
            Some(inner) => parts.extend(nested_parts(inner, depth + 1)?),
            None => parts.push(words),
        }
    }
    Ok(parts)
}

/// The script inside exactly `bash -lc '…'` or the like, or else the command as it is.
pub fn unwrap_shell(command: &str) -> Cow<'_, str> {
    if parser::parse(command).is_ok_and(|parsed| !parsed.is_redirected)
        && let Ok([words]) = plain_commands(command).as_deref()
        && let Some(script) = shell_script(words)
    {
        return Cow::Owned(script.to_owned());
    }
    Cow::Borrowed(command)
}

/// The script that these words hand to the system's shell, if they do only that.
fn shell_script(words: &[String]) -> Option<&str> {
    const SYSTEM_FOLDERS: &[&str] = &[
        "/bin/",
        "/usr/bin/",
        "/usr/local/bin/",
        "/opt/homebrew/bin/",
        "/run/current-system/sw/bin/",
    ];
    let [program, flag, script] = words else { return None };
    let name = SYSTEM_FOLDERS.iter().find_map(|folder| program.strip_prefix(folder));
    let is_shell = matches!(name.unwrap_or(program), "sh" | "bash" | "zsh");
    let is_option = script.starts_with(['-', '+']);
    (is_shell && matches!(flag.as_str(), "-c" | "-lc") && !is_option).then_some(script)
}

/// The words of a command rule, or what is wrong with it.
pub fn rule_words(pattern: &str) -> Result<Vec<String>, String> {
    let shown = || quoted(pattern);
    match plain_commands(pattern) {
        Ok(commands) if commands.len() > 1 => {
            Err(format!("{} is several commands; write one rule for each", shown()))
        }
        Ok(mut commands) => commands.pop().ok_or_else(|| {
            "the command is empty; write its first words, as in \"cargo test\"".to_owned()
        }),
        Err(WILDCARD) => Err(format!(
            "{} has a wildcard; leave it out, since a rule already covers any further words",
            shown()
        )),
        Err(obstacle) => Err(format!(
            "{} has {obstacle}; write only the command's first words, with any special \
             character in single quotes",
            shown()
        )),
    }
}

/// The text of a rule that has these words.
pub fn rule_text(words: &[String]) -> String {
    let quote = |word: &String| {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./:,+@=".contains(c);
        if word.is_empty() || word.starts_with('=') || !word.chars().all(is_plain) {
            format!("'{}'", word.replace('\'', r"'\''"))
        } else {
            word.clone()
        }
    };
    words.iter().map(quote).collect::<Vec<_>>().join(" ")
}
