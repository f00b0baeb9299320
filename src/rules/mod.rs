//! One set of approval rules for every agent: request in, verdict out.
//!
//! Allowing is strict and refusing is generous. An allow rule covers only what is fully
//! understood, while a deny or ask rule catches whatever can be seen. Only `place` reads the disk.

mod danger;
mod glob;
mod judge;
mod lexer;
mod place;
mod scan;
mod sensitive;
mod suggest;
#[cfg(test)]
mod tests;
mod warnings;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use judge::{judge, parts};
pub use lexer::unwrap_shell;
pub use place::{Place, Target};
pub use scan::is_computed;
pub use suggest::suggest;
pub use warnings::{Risk, text_warnings, warnings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// The first words of a command.
    Command(String),
    /// A glob, relative to the session's folder.
    Edit(String),
    /// `server/tool`, where `*` stands for any text.
    Mcp(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub action: Action,
    pub pattern: Pattern,
    /// Absolute. The rule applies only to sessions whose folder is in it.
    pub project: Option<PathBuf>,
}

/// What an agent asks to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject<'a> {
    Command { text: &'a str, cwd: Option<&'a Target> },
    Edit(&'a [Target]),
    Mcp { server: &'a str, tool: &'a str },
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub action: Action,
    /// The rules that decided. Empty when the request asks for want of one.
    pub rules: Vec<Rule>,
    /// One sentence, free of control characters.
    pub reason: String,
}

/// The rules for a session in this project. A worktree lies outside its repository's folder, so
/// the rules that cover the whole project lose their scope.
pub fn for_project(rules: impl IntoIterator<Item = Rule>, project: &Path) -> Vec<Rule> {
    let widen = |rule: Rule| Rule {
        project: rule.project.filter(|scope| !project.starts_with(scope)),
        ..rule
    };
    rules.into_iter().map(widen).collect()
}

impl Pattern {
    /// Its key in the config.
    pub fn key(&self) -> &'static str {
        match self {
            Pattern::Command(_) => "command",
            Pattern::Edit(_) => "edit",
            Pattern::Mcp(_) => "mcp",
        }
    }

    pub fn text(&self) -> &str {
        let (Pattern::Command(text) | Pattern::Edit(text) | Pattern::Mcp(text)) = self;
        text
    }

    pub fn text_mut(&mut self) -> &mut String {
        let (Pattern::Command(text) | Pattern::Edit(text) | Pattern::Mcp(text)) = self;
        text
    }
}

impl Rule {
    pub fn applies_in(&self, place: &Place) -> bool {
        self.project.as_deref().is_none_or(|project| place.is_in(project))
    }

    /// Says why the pattern could never match, and what to write instead.
    pub fn validate(&self) -> Result<(), String> {
        match &self.pattern {
            Pattern::Command(text) => lexer::rule_words(text).map(drop),
            Pattern::Edit(text) => glob::validate(text),
            Pattern::Mcp(text) => match text.split_once('/') {
                Some((server, tool)) if !server.is_empty() && !tool.is_empty() => Ok(()),
                _ => Err(format!(
                    "{} does not name a server and a tool; write both, as in \"github/get_*\" or \
                     \"github/*\"",
                    quoted(text)
                )),
            },
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Action::Allow => "allow",
            Action::Ask => "ask",
            Action::Deny => "deny",
        })
    }
}

impl FromStr for Action {
    type Err = String;

    fn from_str(word: &str) -> Result<Action, String> {
        [Action::Allow, Action::Ask, Action::Deny]
            .into_iter()
            .find(|action| action.to_string().eq_ignore_ascii_case(word))
            .ok_or_else(|| format!("{} is not an action; write allow, ask or deny", quoted(word)))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {:?}", self.key(), self.text())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.action, self.pattern)
    }
}

/// Someone else's text, made short and safe to put in a sentence.
fn quoted(text: &str) -> String {
    const LONGEST: usize = 80;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}", format!("{}…", &text[..end])),
        None => format!("{text:?}"),
    }
}
