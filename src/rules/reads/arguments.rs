//! A reader's words, sorted into options, text and paths. One that is not known fails it.

use super::table::{Operands, Options, Reader, readers};
use crate::rules::programs::is_option;
use crate::rules::shell::Step;

pub struct Reading<'a> {
    pub reader: &'static Reader,
    /// Each option, with its value if it has one.
    pub options: Vec<(String, &'a str)>,
    pub paths: Vec<&'a str>,
}

impl<'a> Reading<'a> {
    /// `None` unless the step is a reader's, with only harmless options.
    pub fn of(step: &'a Step) -> Option<Reading<'a>> {
        let named = |length: usize| {
            let words = step.words.get(..length).filter(|it| !it.concat().contains(' '))?;
            Some((readers().get(&words.join(" "))?, &step.words[length..]))
        };
        let (reader, arguments) = (1..=3).rev().find_map(named)?;
        let mut reading = Reading { reader, options: Vec::new(), paths: Vec::new() };
        let operands = match reader.operands {
            Operands::Anything => arguments.iter().map(String::as_str).collect(),
            _ => reading.take_options(arguments)?,
        };
        // A wildcard's matches may be any number of words, which is safe only among paths.
        let is_matched = |word: &str| step.matched.iter().any(|matched| matched == word);
        let is_sure = !reading.options.iter().any(|(_, value)| is_matched(value))
            && reading.first(&operands).is_none_or(|first| !is_matched(first));
        // git reads its words in several passes, and a later one may take any of them for an option.
        let values = reading.options.iter().map(|(_, value)| value);
        let is_sure =
            is_sure && !(step.words[0] == "git" && values.chain(&operands).any(|it| is_option(it)));
        reading.take_operands(&operands).filter(|()| is_sure).map(|()| reading)
    }

    pub fn has_any(&self, options: &Options) -> bool {
        self.options.iter().any(|(name, _)| options.has(name))
    }

    pub fn values_of(&self, options: &'static Options) -> impl Iterator<Item = &'a str> {
        self.options.iter().filter(|(name, _)| options.has(name)).map(|(_, value)| *value)
    }

    /// Returns the operands.
    fn take_options(&mut self, mut words: &'a [String]) -> Option<Vec<&'a str>> {
        let mut operands = Vec::new();
        while let [word, rest @ ..] = words {
            let is_late = !self.reader.permutes && !operands.is_empty();
            let mut length = 1;
            if word == "--" && !is_late && !self.reader.unclustered {
                operands.extend(rest.iter().map(String::as_str));
                break;
            } else if !is_option(word) {
                operands.push(word.as_str());
            } else {
                let known = self.options.len();
                length += usize::from(self.take_option(word, rest.first())?);
                // After an operand, GNU programs see an option where the others see more operands.
                if is_late {
                    let is_first = |(name, _): &(String, _)| self.reader.first_in.has(name);
                    let is_telling = |(name, _): &(String, _)| self.reader.needs.has(name);
                    if self.options[known..].iter().any(|it| is_first(it) || is_telling(it)) {
                        return None;
                    }
                    operands.extend(words.iter().take(length).map(String::as_str));
                }
            }
            words = words.get(length..).unwrap_or_default();
        }
        Some(operands)
    }

    /// Tells whether the option takes the next word.
    fn take_option(&mut self, word: &'a str, next: Option<&'a String>) -> Option<bool> {
        let Reader { flags, values, attached, .. } = self.reader;
        let next = next.map_or("", String::as_str);
        if self.reader.counts && word[1..].bytes().all(|byte| byte.is_ascii_digit()) {
            return Some(false);
        }
        if word.starts_with("--") || self.reader.unclustered {
            let split = word.split_once('=').filter(|_| word.starts_with("--"));
            let (name, value, takes_next) = match split {
                Some((name, value)) if values.has(name) || attached.has(name) => {
                    (name, value, false)
                }
                None if values.has(word) => (word, next, true),
                None if flags.has(word) || attached.has(word) => (word, "", false),
                _ => return None,
            };
            self.options.push((name.to_owned(), value));
            return Some(takes_next);
        }
        for (at, letter) in word.char_indices().skip(1) {
            let (name, rest) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
            if flags.has(&name) {
                self.options.push((name, ""));
            } else if values.has(&name) || attached.has(&name) {
                let takes_next = rest.is_empty() && values.has(&name);
                self.options.push((name, if takes_next { next } else { rest }));
                return Some(takes_next);
            } else {
                return None;
            }
        }
        Some(false)
    }

    /// The operand that is a pattern or a script, if one is.
    fn first(&self, operands: &[&'a str]) -> Option<&'a str> {
        let is_operand = self.reader.first.is_some() && !self.has_any(&self.reader.first_in);
        operands.first().copied().filter(|_| is_operand)
    }

    fn take_operands(&mut self, operands: &[&'a str]) -> Option<()> {
        let reader = self.reader;
        let first = self.first(operands);
        let rest = &operands[usize::from(first.is_some())..];
        let is_harmless = |script| reader.first.is_none_or(|kind| kind.is_harmless(script));
        let may_have_operands = reader.operands != Operands::None
            && (reader.lists_with.is_empty() || self.has_any(&reader.lists_with));
        let holds = self.values_of(&reader.first_in).chain(first).all(is_harmless)
            && (reader.needs.is_empty() || self.has_any(&reader.needs))
            && (rest.is_empty() || may_have_operands)
            && reader.most.is_none_or(|most| rest.len() <= most);
        match reader.operands {
            Operands::Paths => self.paths.extend(rest),
            Operands::Revisions => self.paths.extend(rest.iter().flat_map(|word| paths_in(word))),
            Operands::Text | Operands::Anything | Operands::None => {}
        }
        holds.then_some(())
    }
}

/// What git may take for a path in a word such as `main:src/a.rs`. `:!name` only keeps a file out.
fn paths_in(revision: &str) -> Vec<&str> {
    if [":!", ":^", ":(exclude)"].iter().any(|magic| revision.starts_with(magic)) {
        return Vec::new();
    }
    let after = |mark: char| revision.match_indices(mark).map(|(at, _)| &revision[at + 1..]);
    [revision].into_iter().chain(after(':')).chain(after(')')).collect()
}
