//! What is known of programs and variables, from `assets/rules/programs.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Programs {
    pub wrappers: Names,
    pub launchers: Names,
    pub shells: Names,
    pub interpreters: Names,
    pub unbounded: Names,
    pub never_suggested: Names,
    pub word_by_word: Names,
    pub built_folders: Vec<String>,
    pub package_options: Names,
    pub bare: Names,
    pub toolboxes: Names,
    pub groups: Names,
    pub not_groups: Names,
    pub prose_takers: Names,
    pub change_files: Names,
    variables: Variables,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Variables {
    harmless: Vec<String>,
    harmless_settings: Vec<String>,
    of_scripts: Vec<String>,
}

/// Each is a program's name, perhaps with further words.
#[derive(Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Names(Vec<Vec<String>>);

impl From<Vec<String>> for Names {
    fn from(lines: Vec<String>) -> Names {
        Names(lines.iter().map(|line| line.split(' ').map(str::to_owned).collect()).collect())
    }
}

impl Names {
    /// How many of the command's first words are one of the names.
    pub fn length_in(&self, command: &[impl AsRef<str>]) -> Option<usize> {
        self.iter().find(|name| begins(command, name)).map(Vec::len)
    }

    pub fn begin(&self, command: &[impl AsRef<str>]) -> bool {
        self.length_in(command).is_some()
    }

    pub fn has(&self, command: &[impl AsRef<str>]) -> bool {
        self.iter().any(|name| name.len() == command.len() && begins(command, name))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Vec<String>> {
        self.0.iter()
    }
}

fn begins(command: &[impl AsRef<str>], name: &[String]) -> bool {
    let mut words = command.iter().map(AsRef::as_ref);
    let mut words = words.next().map(unversioned_name).into_iter().chain(words);
    name.iter().all(|wanted| words.next().is_some_and(|word| wanted == "*" || wanted == word))
}

pub fn programs() -> &'static Programs {
    static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
        toml::from_str(include_str!("../../assets/rules/programs.toml")).expect("a built-in table")
    });
    &PROGRAMS
}

impl Programs {
    /// Whether the command is a shell that runs the file which it is given.
    pub fn runs_file(&self, words: &[String]) -> bool {
        words.first().is_some_and(|it| it == "source" || it == ".") || self.shells.begin(words)
    }

    /// Whether these are just the words of something that runs whatever follows them.
    pub fn runs_anything(&self, words: &[String]) -> bool {
        [&self.wrappers, &self.launchers, &self.shells, &self.interpreters, &self.unbounded]
            .iter()
            .any(|names| names.has(words))
    }

    /// Whether a command may be given this variable.
    pub fn may_set(&self, name: &str, value: &str) -> bool {
        let Variables { harmless, harmless_settings, .. } = &self.variables;
        let is_word = value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:=*".contains(c));
        is_word && harmless.iter().any(|known| known == name)
            || harmless_settings.contains(&format!("{name}={value}"))
    }

    /// Whether a script may keep a value under this name. If the name were exported already, the
    /// value would reach every later program.
    pub fn is_script_variable(&self, name: &str) -> bool {
        matches!(name.as_bytes(), [letter] if letter.is_ascii_alphabetic())
            || self.variables.of_scripts.iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// `rm` for `/bin/rm`.
pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// `python` for `/usr/bin/python3.12`.
fn unversioned_name(word: &str) -> &str {
    match program_name(word) {
        "." => ".",
        name => name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
    }
}

pub fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}
