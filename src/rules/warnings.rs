//! What a person should notice before answering a request.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::danger::destruction;
use super::lexer::unwrap_shell;
use super::scan::{program_name, scan};
use super::sensitive::Sensitivity;
use super::{Place, Subject, Target, quoted};

/// Words of a command that are looked up on the disk. The rest are judged by name alone.
const MAX_RESOLVED_WORDS: usize = 64;
const MAX_WARNINGS: usize = 8;
/// Programs whose arguments are files that they may change.
const CHANGE_FILES: &[&str] = &[
    "chmod", "chown", "cp", "dd", "install", "ln", "mkdir", "mv", "rm", "rmdir", "rsync", "shred",
    "tee", "touch", "truncate", "unlink",
];

/// How tokens begin, how many characters at least follow, and what they are.
const TOKENS: &[(&str, usize, &str)] = &[
    ("AKIA", 16, "an AWS access key"),
    ("ghp_", 30, "a GitHub token"),
    ("gho_", 30, "a GitHub token"),
    ("ghs_", 30, "a GitHub token"),
    ("github_pat_", 30, "a GitHub token"),
    ("glpat-", 20, "a GitLab token"),
    ("xoxb-", 20, "a Slack token"),
    ("xoxp-", 20, "a Slack token"),
    ("AIza", 35, "a Google API key"),
    ("sk_live_", 20, "a Stripe key"),
    ("sk-", 32, "an API key"),
    ("npm_", 36, "an npm token"),
];

/// A danger in a command, a path or a text. Its words are free of control characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    /// The command destroys something, as in "rm deletes files".
    Destructive(String),
    /// The text holds a secret of this kind. The secret itself is never repeated.
    Secret(String),
    HiddenCharacter(char),
    Outside(String),
    RunsOutside(String),
    Sensitive(String, Sensitivity),
    /// There are more than a card has room for.
    More,
}

impl fmt::Display for Risk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Risk::Destructive(effect) => write!(out, "destructive: {effect}"),
            Risk::Secret(kind) => write!(out, "contains what looks like {kind}"),
            Risk::HiddenCharacter(character) => {
                let kind = if is_bidirectional(*character) { "bidirectional" } else { "hidden" };
                write!(out, "contains {kind} characters (U+{:04X})", u32::from(*character))
            }
            Risk::Outside(path) => write!(out, "outside the folder: {}", quoted(path)),
            Risk::RunsOutside(path) => write!(out, "runs outside the folder: {}", quoted(path)),
            Risk::Sensitive(path, sensitivity) => write!(out, "{} {sensitivity}", quoted(path)),
            Risk::More => write!(out, "and more"),
        }
    }
}

pub fn warnings(subject: &Subject, place: &Place) -> Vec<Risk> {
    let found = match *subject {
        Subject::Command { text, cwd } => command_warnings(&unwrap_shell(text), cwd, place),
        Subject::Edit(targets) => targets.iter().flat_map(path_warnings).collect(),
        Subject::Mcp { server, tool } => {
            [server, tool].into_iter().filter_map(hidden_warning).collect()
        }
        Subject::Other => Vec::new(),
    };
    let mut warnings = Vec::new();
    for warning in found {
        if warnings.contains(&warning) {
            continue;
        }
        if warnings.len() == MAX_WARNINGS {
            warnings.push(Risk::More);
            break;
        }
        warnings.push(warning);
    }
    warnings
}

/// The risks in the text that an edit adds.
pub fn text_warnings(added: &str) -> Vec<Risk> {
    let added = added.strip_prefix('\u{feff}').unwrap_or(added);
    let secret = secret_in(added).map(|kind| Risk::Secret(kind.into()));
    hidden_warning(added).into_iter().chain(secret).collect()
}

fn path_warnings(target: &Target) -> Vec<Risk> {
    let name = target.name();
    let mut warnings = Vec::new();
    if target.relative.is_none() {
        warnings.push(Risk::Outside(name.clone()));
    }
    warnings.extend(target.sensitivity.map(|sensitivity| Risk::Sensitive(name, sensitivity)));
    warnings.extend(hidden_warning(&target.written.to_string_lossy()));
    warnings
}

fn command_warnings(script: &str, cwd: Option<&Target>, place: &Place) -> Vec<Risk> {
    let scan = scan(script);
    let mut warnings = text_warnings(script);
    let destroyed = scan.commands.iter().filter_map(|command| destruction(command));
    warnings.extend(destroyed.map(Risk::Destructive));
    if let Some(cwd) = cwd.filter(|cwd| cwd.relative.is_none()) {
        warnings.push(Risk::RunsOutside(cwd.name()));
    }
    let start = cwd.map_or(place.folder(), |cwd| &cwd.absolute);
    let arguments = scan.commands.iter().flat_map(|command| &command[1..]);
    let changing =
        scan.commands.iter().filter(|command| CHANGE_FILES.contains(&program_name(&command[0])));
    let changed: Vec<&String> =
        changing.flat_map(|command| &command[1..]).take(MAX_RESOLVED_WORDS).collect();
    let paths = scan.files.iter().chain(arguments).filter_map(|word| possible_path(word));
    for (index, path) in paths.enumerate() {
        let target = match path.strip_prefix("$HOME/").or_else(|| path.strip_prefix("~/")) {
            _ if index >= MAX_RESOLVED_WORDS => None,
            Some(rest) => Some(place.resolve(&format!("~/{rest}"))),
            None => Some(place.resolve(&start.join(path).to_string_lossy())),
        };
        let is_written =
            scan.files.iter().any(|file| file == path) || changed.iter().any(|word| *word == path);
        if let Some(target) =
            target.as_ref().filter(|target| is_written && target.relative.is_none())
            && !target.absolute.starts_with("/dev")
            && !target.written.starts_with("/dev")
        {
            warnings.push(Risk::Outside(target.name()));
        }
        let sensitivity =
            target.map_or_else(|| Sensitivity::of(Path::new(path)), |target| target.sensitivity);
        warnings.extend(sensitivity.map(|sensitivity| Risk::Sensitive(path.into(), sensitivity)));
    }
    warnings
}

/// The path in `.env`, `--file=.env` or curl's `@.env`.
fn possible_path(word: &str) -> Option<&str> {
    let path = word.rsplit(['=', '@']).next()?;
    (!path.is_empty() && !path.starts_with('-') && !path.contains('\n')).then_some(path)
}

fn hidden_warning(text: &str) -> Option<Risk> {
    let bidirectional = text.chars().find(|c| is_bidirectional(*c));
    bidirectional.or_else(|| hidden_character(text)).map(Risk::HiddenCharacter)
}

fn is_bidirectional(c: char) -> bool {
    matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The first character that a reader would not see, or that would change how others are seen.
pub fn hidden_character(text: &str) -> Option<char> {
    let mut chars = text.chars().peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next() {
        let hidden = match c {
            '\n' | '\t' => false,
            '\r' => chars.peek() != Some(&'\n'),
            // Emoji and several scripts need these after their own characters.
            '\u{200c}' | '\u{200d}' => previous.is_ascii() || previous == c,
            '\u{fe0e}' | '\u{fe0f}' => previous.is_ascii_alphabetic() || previous == c,
            '\u{ad}'
            | '\u{34f}'
            | '\u{115f}'
            | '\u{1160}'
            | '\u{180e}'
            | '\u{200b}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{2060}'..='\u{206f}'
            | '\u{3164}'
            | '\u{fe00}'..='\u{fe0d}'
            | '\u{feff}'
            | '\u{ffa0}'
            | '\u{fff9}'..='\u{fffb}'
            | '\u{e0000}'..='\u{e0fff}' => true,
            _ => c.is_control() || is_bidirectional(c),
        };
        if hidden {
            return Some(c);
        }
        previous = c;
    }
    None
}

fn secret_in(text: &str) -> Option<&'static str> {
    if text.lines().any(|line| line.contains("-----BEGIN ") && line.contains("PRIVATE KEY")) {
        return Some("a private key");
    }
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').find_map(|word| {
        TOKENS.iter().find_map(|&(prefix, length, name)| {
            let rest = word.strip_prefix(prefix)?;
            // Identifiers and placeholders are seldom this mixed.
            let random = rest.contains(|c: char| c.is_ascii_digit())
                && rest.contains(|c: char| c.is_ascii_alphabetic());
            (rest.len() >= length && random).then_some(name)
        })
    })
}
