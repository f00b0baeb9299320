//! One set of approval rules for every agent: request in, verdict out.
//!
//! Allowing is strict and refusing is generous. An allow rule covers only what is fully
//! understood, while a deny or ask rule catches whatever can be seen. Judging reads the disk.

mod cover;
mod danger;
mod glob;
pub mod import;
mod judge;
mod learn;
mod place;
mod programs;
mod reads;
mod scan;
mod sensitive;
mod shell;
mod splitter;
mod suggest;
#[cfg(test)]
mod tests;
mod warnings;
mod whereabouts;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use judge::judge;
pub use learn::{Answered, Lesson, Requested, learn};
pub use place::{Place, Target};
pub use scan::is_computed;
pub use shell::{parts, unwrap_shell};
pub use suggest::suggest;
pub use warnings::{Risk, text_warnings, warnings};
pub use whereabouts::{Whereabouts, folders_entered};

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
    /// Commands that only read inside the session's folder.
    Reads,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub action: Action,
    pub pattern: Pattern,
    /// Absolute. The rule applies only to sessions whose folder is in it.
    pub project: Option<PathBuf>,
    /// A warning stops this allow rule, unless its own words earn that warning.
    #[serde(default)]
    pub unless_warned: bool,
    /// This allow rule covers no further words of a command.
    #[serde(default)]
    pub exact: bool,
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
    pub const READS_MEANS: &str = "ls, cat, grep, git diff and their like, inside the session's \
        folder. Secrets, and anything that writes, still ask.";

    /// Its key in the config.
    pub fn key(&self) -> &'static str {
        match self {
            Pattern::Command(_) => "command",
            Pattern::Edit(_) => "edit",
            Pattern::Mcp(_) => "mcp",
            Pattern::Reads => "reads",
        }
    }

    /// `reads` has none.
    pub fn text(&self) -> Option<&str> {
        match self {
            Pattern::Command(text) | Pattern::Edit(text) | Pattern::Mcp(text) => Some(text),
            Pattern::Reads => None,
        }
    }

    pub fn with_text(&self, text: String) -> Pattern {
        match self {
            Pattern::Command(_) => Pattern::Command(text),
            Pattern::Edit(_) => Pattern::Edit(text),
            Pattern::Mcp(_) => Pattern::Mcp(text),
            Pattern::Reads => Pattern::Reads,
        }
    }
}

impl Rule {
    pub fn new(action: Action, pattern: Pattern) -> Rule {
        Rule { action, pattern, project: None, unless_warned: false, exact: false }
    }

    /// An allow rule that the user has not written: one that we suggest, import or learn.
    pub fn suggested(pattern: Pattern) -> Rule {
        Rule { unless_warned: true, ..Rule::new(Action::Allow, pattern) }
    }

    pub fn heeds_warnings(&self) -> bool {
        self.unless_warned || self.pattern == Pattern::Reads
    }

    /// Whether the two are the same but for `unless_warned` and `exact`.
    pub fn is_like(&self, other: &Rule) -> bool {
        (self.action, &self.pattern, &self.project)
            == (other.action, &other.pattern, &other.project)
    }

    /// Why an allow rule lets more through than a reader may expect.
    fn width(&self) -> Option<&'static str> {
        let Pattern::Command(text) = &self.pattern else { return None };
        let words =
            shell::rule_words(text).ok().filter(|_| self.action == Action::Allow && !self.exact)?;
        let before_options = words.iter().take_while(|word| !programs::is_option(word)).count();
        let known = programs::programs();
        let is_bare = [&known.toolboxes, &known.never_suggested].iter().any(|it| it.has(&words));
        if known.runs_anything(&words[..before_options])
            && words[before_options..].iter().all(|it| programs::is_option(it))
        {
            Some("wide: runs anything")
        } else if !self.unless_warned && danger::further_words_may_warn(&words) {
            Some("wide: no warning stops it")
        } else if danger::is_dangerous(&words) {
            Some("wide: destroys with no card")
        } else {
            is_bare.then_some("wide: all that it can do")
        }
    }

    pub fn is_wide(&self) -> bool {
        self.width().is_some()
    }

    /// How it differs from a rule with only these words, for a list of rules.
    pub fn remark(&self) -> &'static str {
        match self.width() {
            Some(why) => why,
            None if self.exact => "these words only",
            None if self.unless_warned && self.pattern != Pattern::Reads => "unless warned",
            None => "",
        }
    }

    pub fn applies_in(&self, place: &Place) -> bool {
        self.project.as_deref().is_none_or(|project| place.is_in(project))
    }

    /// Says why the pattern could never match, and what to write instead.
    pub fn validate(&self) -> Result<(), String> {
        let is_for_allowing = self.heeds_warnings() || self.exact;
        if is_for_allowing && self.action != Action::Allow {
            return Err("`reads`, `unless_warned` and `exact` go only with the action allow".into());
        }
        if self.exact && !matches!(self.pattern, Pattern::Command(_)) {
            return Err("`exact` goes only with `command`".into());
        }
        match &self.pattern {
            Pattern::Reads => Ok(()),
            Pattern::Command(text) => shell::rule_words(text).map(drop),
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
        formatter.write_str(self.key())?;
        self.text().map_or(Ok(()), |text| write!(formatter, " {text:?}"))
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
