//! Commands that destroy something or run another program, by `assets/rules/dangers.toml`.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use super::programs::{Names, is_option, program_name};
use super::scan::{has_option, resembles};
use super::shell::Step;
use super::{Place, Risk};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    destroys: Vec<Entry>,
    runs: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    effect: String,
    commands: Names,
    #[serde(default)]
    holding: Vec<String>,
    #[serde(default)]
    starting: Vec<String>,
    #[serde(default)]
    containing: Vec<String>,
    #[serde(default)]
    unless: Vec<String>,
    #[serde(default)]
    despite: Vec<String>,
    #[serde(default)]
    of_files: bool,
    #[serde(default)]
    spares_temporary: bool,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/rules/dangers.toml")).expect("a built-in table")
});

#[derive(PartialEq)]
pub struct Danger {
    pub risk: Risk,
    /// The command has operands beyond the words that make it dangerous.
    pub names_its_object: bool,
}

/// All that is dangerous about a command within this step, with the most telling first.
pub fn dangers(command: &[String], step: &Step, place: &Place) -> Vec<Danger> {
    let kinds =
        [(&TABLE.destroys, Risk::Destructive as fn(_) -> _), (&TABLE.runs, Risk::RunsAnother)];
    let mut found = Vec::new();
    for (entries, risk) in kinds {
        for entry in entries {
            for pattern in entry.commands.iter() {
                if let Some(named) = entry.named_in(command, pattern, step, place) {
                    let risk = risk(format!("{named} {}", entry.effect));
                    let names_its_object = operands(command).count() > operands(pattern).count();
                    found.push(Danger { risk, names_its_object });
                }
            }
        }
    }
    found
}

/// Whether these words alone are dangerous, wherever they run.
pub fn is_dangerous(words: &[String]) -> bool {
    !dangers(words, &Step::default(), &Place::new(Path::new("/"), None, &[], true)).is_empty()
}

/// Whether a command that begins with these words may be one of the table's.
pub fn further_words_may_warn(words: &[String]) -> bool {
    let patterns = TABLE.destroys.iter().flat_map(|entry| entry.commands.iter());
    patterns
        .filter(|pattern| pattern[0] == program_name(&words[0]))
        .any(|pattern| operands(pattern).zip(operands(words)).all(|(wanted, word)| wanted == word))
}

fn operands(command: &[String]) -> impl Iterator<Item = &String> {
    command[1..].iter().filter(|word| !is_option(word))
}

impl Entry {
    /// The words that make the command dangerous, if it is.
    fn named_in(
        &self,
        command: &[String],
        pattern: &[String],
        step: &Step,
        place: &Place,
    ) -> Option<String> {
        // `mkfs.ext4` is `mkfs`.
        let program = program_name(&command[0]).split('.').next().filter(|it| *it == pattern[0])?;
        let is_argument = |word: &&String| program != "cargo" || !word.starts_with('+');
        let respelled =
            command[1..].iter().filter(is_argument).flat_map(|word| respell(word, pattern));
        let command: Vec<String> = [program.to_owned()].into_iter().chain(respelled).collect();
        let arguments = &command[1..];
        let has_any = |options: &[String]| options.iter().any(|it| has_option(arguments, it));
        if !resembles(&command, pattern) || has_any(&self.unless) && !has_any(&self.despite) {
            return None;
        }
        let named = pattern.join(" ");
        let mut files = operands(&command).skip(operands(pattern).count()).peekable();
        let is_temporary = |path: &String| {
            !step.matched.contains(path)
                && !path.contains(['*', '$', '{'])
                && place.is_temporary(&step.resolve(path, place))
        };
        if self.of_files {
            let exists = |path: &String| {
                path.starts_with(':')
                    || path.contains(['*', '?', '['])
                    || !place.is_remote() && step.folder.join(path).exists()
            };
            return files.any(exists).then(|| format!("{named} of a file"));
        }
        if self.spares_temporary && files.peek().is_some() && files.all(is_temporary) {
            return None;
        }
        if [&self.holding, &self.starting, &self.containing].iter().all(|list| list.is_empty()) {
            return Some(named);
        }
        let telling = arguments.iter().find_map(|word| self.telling_part(word))?;
        Some(format!("{named} with {:?}", telling.trim()))
    }

    fn telling_part(&self, word: &str) -> Option<&String> {
        let value = word
            .strip_prefix("-X")
            .or(word.strip_prefix("--").and_then(|it| it.rsplit('=').next()));
        let value = value.unwrap_or(word);
        let lowercase = word.to_lowercase();
        (self.holding.iter().find(|it| it.eq_ignore_ascii_case(value)))
            .or_else(|| self.starting.iter().find(|it| word.starts_with(*it)))
            .or_else(|| self.containing.iter().find(|it| lowercase.contains(*it)))
    }
}

/// The word, and the pattern's options that it stands for: `--har` is `--hard`, `-uqvnf` has `-f`.
fn respell(word: &str, pattern: &[String]) -> Vec<String> {
    let name = word.split('=').next().unwrap_or(word);
    let letters = name.strip_prefix('-').filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric()));
    let means = |option: &&String| match option.strip_prefix('-') {
        Some(long) if long.starts_with('-') => name.len() > 3 && option.starts_with(name),
        Some(letter) if letter.len() == 1 => letters.is_some_and(|it| it.contains(letter)),
        _ => name.strip_prefix('-') == Some(option),
    };
    let meant = pattern.iter().filter(|option| is_option(option)).filter(means);
    meant.cloned().chain([word.to_owned()]).collect()
}
