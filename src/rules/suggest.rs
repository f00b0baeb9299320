//! Allow patterns to offer for a request: wide enough to be useful, never a blank cheque.

use super::danger::destruction;
use super::judge::parts;
use super::scan::{is_shell, is_wrapper, program_name};
use super::{Pattern, Subject, Target};

/// Programs that run whatever their arguments say. Compared without a version, as in `python3.12`.
#[rustfmt::skip]
const INTERPRETERS: &[&str] = &[
    ".", "awk", "eval", "lua", "node", "osascript", "perl", "php", "pwsh", "python", "ruby", "source",
];
/// Programs whose second word says what they do.
#[rustfmt::skip]
const TOOLBOXES: &[&str] = &[
    "apt", "apt-get", "aws", "brew", "bun", "bundle", "bunx", "cargo", "composer", "deno", "docker",
    "dotnet", "gcloud", "gh", "git", "go", "gradle", "gradlew", "helm", "just", "kubectl", "make",
    "mix", "mvn", "npm", "npx", "pip", "pnpm", "podman", "poetry", "rake", "rustup", "swift",
    "systemctl", "terraform", "uv", "uvx", "watchdeck", "yarn",
];
/// Second words that still leave the real choice to the third.
const GROUPS: &[&str] = &["compose", "dlx", "exec", "issue", "pip", "pr", "run", "tool", "x"];
/// Programs that are harmless or not depending on their arguments.
#[rustfmt::skip]
const OPEN_ENDED: &[&str] = &[
    "chmod", "chown", "cp", "curl", "find", "kill", "ln", "mv", "rsync", "scp", "sed", "tee", "wget",
];

/// For a command, one pattern for each part, and none if no rule could allow it. For an edit or a
/// tool, alternatives.
pub fn suggest(subject: &Subject) -> Vec<Pattern> {
    let candidates: Vec<Pattern> = match *subject {
        Subject::Command { text, .. } => {
            let parts = parts(text).unwrap_or_default();
            parts.iter().filter_map(|words| prefix(words)).map(command_pattern).collect()
        }
        Subject::Edit(targets) => {
            let files = targets.iter().map(|target| globset::escape(&target.name()));
            targets.iter().filter_map(top_folder).chain(files).map(Pattern::Edit).collect()
        }
        Subject::Mcp { server, .. } if server.contains(['*', '/']) => Vec::new(),
        Subject::Mcp { server, tool } => {
            vec![Pattern::Mcp(format!("{server}/{tool}")), Pattern::Mcp(format!("{server}/*"))]
        }
        Subject::Other => Vec::new(),
    };
    let mut patterns = Vec::new();
    for pattern in candidates {
        if !patterns.contains(&pattern) {
            patterns.push(pattern);
        }
    }
    patterns
}

fn top_folder(target: &Target) -> Option<String> {
    let path = target.relative.as_ref().filter(|_| target.sensitivity.is_none())?.to_str()?;
    let (folder, _) = path.split_once('/')?;
    Some(format!("{}/**", globset::escape(folder)))
}

fn command_pattern(words: &[String]) -> Pattern {
    let quote = |word: &String| {
        let is_plain = |c: char| c.is_alphanumeric() || "-_./:,+@=".contains(c);
        if word.is_empty() || word.starts_with('=') || !word.chars().all(is_plain) {
            format!("'{}'", word.replace('\'', r"'\''"))
        } else {
            word.clone()
        }
    };
    Pattern::Command(words.iter().map(quote).collect::<Vec<_>>().join(" "))
}

fn unversioned_name(word: &str) -> &str {
    match program_name(word) {
        "." => ".",
        name => name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
    }
}

fn is_interpreter(name: &str) -> bool {
    is_shell(name) || INTERPRETERS.contains(&name)
}

fn runs_anything(name: &str) -> bool {
    is_wrapper(name) || is_interpreter(name) || name == "ssh"
}

fn prefix(words: &[String]) -> Option<&[String]> {
    let name = unversioned_name(&words[0]);
    let operand = |index: usize| {
        let word = words.get(index)?.as_str();
        (!word.starts_with(['-', '+']) && !runs_anything(unversioned_name(word))).then_some(word)
    };
    let length = if is_interpreter(name) {
        let script = if name == "python" && words.get(1)? == "-m" { 2 } else { 1 };
        operand(script).map(|_| script + 1)?
    } else if runs_anything(name) {
        return None;
    } else if destruction(words).is_some() || OPEN_ENDED.contains(&name) {
        (words.len() > 1).then_some(words.len())?
    } else if TOOLBOXES.contains(&name) {
        match operand(1) {
            Some(group) if GROUPS.contains(&group) && name != "cargo" => operand(2).map(|_| 3)?,
            Some(_) => 2,
            None if name == "make" => words.len(),
            None => operand(words.len() - 1).filter(|_| words.len() > 1).map(|_| words.len())?,
        }
    } else {
        1
    };
    Some(&words[..length])
}
