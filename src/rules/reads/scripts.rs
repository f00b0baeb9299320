//! The small languages of readers. Each can write, run or reveal something, so only a part passes.

use serde::Deserialize;

/// What a reader's first operand is.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum First {
    Pattern,
    Format,
    Date,
    ShellOption,
    Sed,
    Awk,
    Jq,
}

impl First {
    pub fn is_harmless(self, text: &str) -> bool {
        match self {
            First::Pattern => true,
            First::Format => only_prints_strings(text),
            // Any other operand sets the clock.
            First::Date => text.starts_with('+'),
            First::ShellOption => matches!(text, "errexit" | "nounset" | "pipefail"),
            First::Sed => Sed { rest: text }.script().is_some(),
            First::Awk => awk_only_prints(text),
            First::Jq => jq_only_filters(text),
        }
    }
}

/// `-v` and `%n` set a variable, and zsh works a `%d` out as arithmetic, which can run a command.
fn only_prints_strings(format: &str) -> bool {
    let is_string = |after: &str| {
        after.trim_start_matches(|c: char| c.is_ascii_digit() || "-.".contains(c)).starts_with('s')
    };
    // zsh also takes a `%` that is written as an escape.
    let is_plain_escape = |after: &str| after.starts_with(['n', 't', 'r', '"']);
    !format.starts_with('-')
        && format.replace("\\\\", "").split('\\').skip(1).all(is_plain_escape)
        && format.replace("%%", "").split('%').skip(1).all(is_string)
}

fn awk_only_prints(program: &str) -> bool {
    #[rustfmt::skip]
    const REACHING_OUT: &[&str] = &[
        "system", "getline", "ENVIRON", "ARGV", "ARGC", "SYMTAB", "PROCINFO", "extension", "@", "\\\n",
    ];
    // Before the first `print`, `>` compares and `|` is part of a pattern.
    let printing = program.find("print").map_or("", |start| &program[start..]);
    !REACHING_OUT.iter().any(|word| program.contains(word))
        && !printing.replace("||", "").contains('|')
        && printing.split('>').skip(1).all(|after| after.starts_with('='))
}

fn jq_only_filters(filter: &str) -> bool {
    const REACHING_OUT: &[&str] = &["env", "ENV", "import", "include", "modulemeta"];
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    REACHING_OUT.iter().flat_map(|word| filter.match_indices(word)).all(|(at, word)| {
        let (before, after) = (&filter[..at], &filter[at + word.len()..]);
        before.ends_with(|c| c == '.' || is_name(c)) || after.starts_with(is_name)
    })
}

/// Reads addresses, the commands that print or skip lines, and `s` without `w` or `e`.
struct Sed<'a> {
    rest: &'a str,
}

impl Sed<'_> {
    fn skip(&mut self, skipped: impl Fn(char) -> bool) -> bool {
        let before = self.rest.len();
        self.rest = self.rest.trim_start_matches(skipped);
        self.rest.len() < before
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn script(&mut self) -> Option<()> {
        loop {
            // An address is made of these and of patterns.
            self.skip(|c| c.is_ascii_digit() || " \t\n;{}$,+~!".contains(c));
            match self.next() {
                None => return Some(()),
                Some('/') => {
                    self.delimited('/', true)?;
                    continue;
                }
                Some('s') => {
                    let delimiter = self.next().filter(|c| "/|#,:@".contains(*c))?;
                    self.delimited(delimiter, true)?;
                    self.delimited(delimiter, false)?;
                    self.skip(|c| c.is_ascii_digit() || "gpiI".contains(c));
                }
                Some('p' | 'd' | 'q' | 'n' | 'N' | 'l' | '=') => {}
                Some(_) => return None,
            }
            self.skip(|c| c == ' ');
            (self.rest.is_empty() || self.rest.starts_with([';', '\n', '}'])).then_some(())?;
        }
    }

    /// Versions of sed disagree on where a pattern ends if brackets hold its delimiter or a backslash.
    fn delimited(&mut self, delimiter: char, is_pattern: bool) -> Option<()> {
        loop {
            match self.next()? {
                '\n' => return None,
                '\\' => drop(self.next()?),
                '[' if is_pattern => self.brackets(delimiter)?,
                c if c == delimiter => return Some(()),
                _ => {}
            }
        }
    }

    fn brackets(&mut self, delimiter: char) -> Option<()> {
        self.rest = self.rest.strip_prefix('^').unwrap_or(self.rest);
        self.rest = self.rest.strip_prefix(']').unwrap_or(self.rest);
        loop {
            match self.next()? {
                ']' => return Some(()),
                '[' if self.rest.starts_with(':') && delimiter != ':' => {
                    self.next();
                    self.skip(|c| c.is_ascii_lowercase());
                    self.rest = self.rest.strip_prefix(":]")?;
                }
                '\\' if self.rest.starts_with('t') => {}
                '[' | '\\' | '\n' => return None,
                c if c == delimiter => return None,
                _ => {}
            }
        }
    }
}
