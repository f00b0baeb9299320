//! What a person should notice before answering a request.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::danger::{Danger, dangers};
use super::programs::programs;
use super::reads::{Reach, is_unknown_search, reach};
use super::scan::{commands_in, resembles, scan};
use super::sensitive::Sensitivity;
use super::shell::{Plan, Step, unwrap_shell};
use super::{Place, Subject, Target, quoted};

/// Commands and words of a script that are looked up on the disk. Others are judged by name alone.
const MAX_RESOLVED: usize = 1_024;
/// A script that searches more files than this is not checked, and so is warned of.
pub(super) const MAX_SEARCHED: usize = 100_000;
const MAX_WARNINGS: usize = 8;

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
    /// An option has the command run a program, as in "rg --pre runs another program".
    RunsAnother(String),
    /// The text holds a secret of this kind. The secret itself is never repeated.
    Secret(String),
    HiddenCharacter(char),
    Outside(String),
    RunsOutside(String),
    Sensitive(String, Sensitivity),
    /// A search through a folder would show what this file holds.
    SearchesSecret(String),
    UncheckedSearch,
    /// There are more than a card has room for.
    More,
}

impl Risk {
    /// No rule's words can spell it out.
    pub(super) fn is_found_on_disk(&self) -> bool {
        matches!(self, Risk::SearchesSecret(_) | Risk::UncheckedSearch)
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Risk::Destructive(effect) => write!(out, "destructive: {effect}"),
            Risk::RunsAnother(effect) => out.write_str(effect),
            Risk::SearchesSecret(path) => {
                write!(out, "also searches {}, which {}", quoted(path), Sensitivity::Secret)
            }
            Risk::UncheckedSearch => write!(out, "this search could not be checked for secrets"),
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
        Subject::Command { text, cwd } => command_warnings(text, cwd, place),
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

fn command_warnings(text: &str, cwd: Option<&Target>, place: &Place) -> Vec<Risk> {
    let mut warnings = script_risks(text, place);
    if let Some(cwd) = cwd.filter(|cwd| !place.is_in_project(cwd)) {
        warnings.push(Risk::RunsOutside(cwd.name()));
    }
    let folder = cwd.map_or(place.folder(), |cwd| &cwd.absolute);
    let steps = match Plan::of(text, folder, place) {
        Ok(plan) => plan.steps,
        Err(_) => guessed_steps(&unwrap_shell(text), folder, place),
    };
    let mut files_left = MAX_SEARCHED;
    let (near, far) = steps.split_at(steps.len().min(MAX_RESOLVED));
    warnings.extend(
        near.iter().flat_map(|step| step_risks(&step.unwrapped(place), place, &mut files_left)),
    );
    warnings.extend(far.iter().flat_map(|step| step_risks(step, &place.without_disk(), &mut 0)));
    warnings
}

/// The steps of a script that is not understood, as far as they can be seen.
fn guessed_steps(script: &str, folder: &Path, place: &Place) -> Vec<Step> {
    let at_home = |word: String| {
        let below = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| word.strip_prefix(home));
        let path = below.zip(place.home()).map(|(below, home)| home.join(below));
        path.map_or(word.clone(), |path| path.display().to_string())
    };
    let step = |words: Vec<String>| Step {
        words: words.into_iter().map(at_home).collect(),
        folder: folder.to_owned(),
        ..Step::default()
    };
    let scan = scan(script);
    let outputs = scan.files.into_iter().map(at_home).collect();
    let redirections = Step { outputs, ..step(vec!["true".into()]) };
    scan.commands.into_iter().map(step).chain([redirections]).collect()
}

/// The risks in a script's text that are in none of its commands' own words.
pub(super) fn script_risks(text: &str, place: &Place) -> Vec<Risk> {
    let script = unwrap_shell(text);
    let step = Step { folder: place.folder().to_owned(), ..Step::default() };
    let documented = scan(&script).documented;
    let first_danger = |command| dangers(command, &step, place).into_iter().next();
    let dangers = documented.iter().filter_map(|command| first_danger(command));
    text_warnings(&script).into_iter().chain(dangers.map(|danger| danger.risk)).collect()
}

pub(super) fn step_dangers(step: &Step, place: &Place) -> Vec<Danger> {
    commands_in(&step.words).iter().flat_map(|command| dangers(command, step, place)).collect()
}

pub(super) fn step_risks(step: &Step, place: &Place, files_left: &mut usize) -> Vec<Risk> {
    let commands = commands_in(&step.words);
    let first_danger = |command| dangers(command, step, place).into_iter().next();
    let mut risks: Vec<Risk> =
        commands.iter().filter_map(|command| Some(first_danger(command)?.risk)).collect();
    let mut paths: Vec<(&str, bool)> = step.inputs.iter().map(|it| (it.as_str(), false)).collect();
    paths.extend(step.outputs.iter().map(|path| (path.as_str(), true)));
    let found;
    if let Some(Reach { paths: read, risk }) = reach(step, place, files_left) {
        paths.extend(read.into_iter().map(|path| (path, false)));
        found = risk;
    } else {
        found = is_unknown_search(step).then_some(Risk::UncheckedSearch);
        for command in &commands {
            let changes = programs().change_files.iter().any(|name| resembles(command, name));
            let named = command[1..].iter().filter_map(|word| possible_path(word, step));
            paths.extend(named.map(|path| (path, changes)));
        }
    }
    let without_disk = place.without_disk();
    for (index, (path, is_changed)) in paths.into_iter().enumerate() {
        let place = if index < MAX_RESOLVED { place } else { &without_disk };
        risks.extend(named_path_risks(path, is_changed, step, place));
    }
    risks.into_iter().chain(found).collect()
}

fn named_path_risks(path: &str, is_changed: bool, step: &Step, place: &Place) -> Vec<Risk> {
    let target = step.resolve(path, place);
    let is_device = target.absolute.starts_with("/dev") || target.written.starts_with("/dev");
    let is_outside = is_changed && target.relative.is_none() && !is_device;
    let outside =
        (is_outside && !place.is_temporary(&target)).then(|| Risk::Outside(target.name()));
    // To read git's data or an agent's notes does no harm.
    let matters = |kind: &Sensitivity| {
        is_changed || matches!(kind, Sensitivity::Secret | Sensitivity::OwnSettings)
    };
    let below_home = place.home().and_then(|home| Path::new(path).strip_prefix(home).ok());
    let name = below_home.map_or(path.to_owned(), |below| format!("~/{}", below.display()));
    let sensitive = target.sensitivity.filter(matters).map(|kind| Risk::Sensitive(name, kind));
    outside.into_iter().chain(sensitive).collect()
}

/// The path in `.env`, `--file=.env` or curl's `@.env`. A sentence is none, unless it is a file.
fn possible_path<'a>(word: &'a str, step: &Step) -> Option<&'a str> {
    let is_file = step.folder.join(word).symlink_metadata().is_ok();
    let path =
        if is_file || word.starts_with('/') { word } else { word.rsplit(['=', '@']).next()? };
    let is_sentence = !is_file && word.matches(' ').count() > usize::from(word.contains('/'));
    (!path.is_empty() && !path.starts_with('-') && !path.contains('\n') && !is_sentence)
        .then_some(path)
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
