//! One command that a script may run, with its words as the program would get them.

use std::path::PathBuf;

use crate::rules::programs::programs;
use crate::rules::{Place, Target};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// Never empty.
    pub words: Vec<String>,
    /// These words came from a wildcard, so that their number and order are not certain.
    pub matched: Vec<String>,
    /// Where it runs, as the shell names it: with no link followed.
    pub folder: PathBuf,
    /// The files that it is redirected from, and to.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The temporary files that the script has surely written afresh by then.
    pub own_files: Vec<PathBuf>,
}

impl Step {
    pub fn resolve(&self, path: &str, place: &Place) -> Target {
        place.resolve(&self.folder.join(path).to_string_lossy())
    }

    /// The same step without what changes nothing about it: `timeout 60`, `env CI=1`,
    /// `git --no-pager`, `git -C` into the project, or `pnpm --filter`.
    pub fn unwrapped(&self, place: &Place) -> Step {
        let mut step = self.clone();
        loop {
            let words: Vec<&str> = step.words.iter().take(4).map(String::as_str).collect();
            let is_harmless = |word: &str| {
                word.split_once('=').is_some_and(|(name, value)| programs().may_set(name, value))
            };
            let is_time = |word: &str| word.trim_end_matches(['s', 'm']).parse::<u32>().is_ok();
            let dropped = match words[..] {
                _ if words.iter().take(3).any(|word| step.matched.iter().any(|it| it == word)) => {
                    return step;
                }
                ["timeout", time, program, ..] if is_time(time) && is_program(program) => 0..2,
                ["env", setting, _, ..] if is_harmless(setting) => 1..2,
                ["env", program, ..] if is_program(program) => 0..1,
                ["git", "--no-pager" | "-P", _, ..] => 1..2,
                ["git", "-C", folder, _] if place.is_in_project(&step.resolve(folder, place)) => {
                    step.folder = step.resolve(folder, place).absolute;
                    1..3
                }
                [_, _, name, _] if programs().package_options.begin(&words) && is_package(name) => {
                    1..3
                }
                _ => return step,
            };
            step.words.drain(dropped);
        }
    }
}

fn is_package(word: &str) -> bool {
    !word.starts_with(['-', '/']) && !word.contains("../")
}

fn is_program(word: &str) -> bool {
    !word.starts_with('-') && !word.contains('=')
}
