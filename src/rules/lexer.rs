//! The small part of the shell language that an allow rule may cover.
//!
//! That is plain words, quotes without expansions, redirections that touch no file, and `&&`,
//! `||`, `;`, `|` or a new line between commands. Everything else is refused, by name.

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use super::quoted;

/// What the lexer does not understand, worded to follow "it has".
pub type Obstacle = &'static str;

const EXPANSION: Obstacle = "a variable or a substitution";
const OPEN_QUOTE: Obstacle = "a quote that is not closed";
const REDIRECTION: Obstacle = "a redirection to or from a file";
const STRAY_OPERATOR: Obstacle = "an operator with no command beside it";
const WILDCARD: Obstacle = "a wildcard";

/// Words that begin or modify a compound command in sh, bash or zsh.
pub const KEYWORDS: &[&str] = &[
    "!",
    "[[",
    "]]",
    "{",
    "}",
    "case",
    "coproc",
    "do",
    "done",
    "elif",
    "else",
    "end",
    "esac",
    "fi",
    "for",
    "foreach",
    "function",
    "if",
    "in",
    "nocorrect",
    "noglob",
    "repeat",
    "select",
    "then",
    "time",
    "until",
    "while",
];

/// The words of each command in `script`.
pub fn commands(script: &str) -> Result<Vec<Vec<String>>, Obstacle> {
    Lexer::new(script).run().map(|lexer| lexer.commands)
}

/// The script inside exactly `bash -lc '…'` or the like, or else the command as it is.
pub fn unwrap_shell(command: &str) -> Cow<'_, str> {
    if let Ok(lexer) = Lexer::new(command).run()
        && !lexer.redirected
        && let [words] = lexer.commands.as_slice()
        && let Some(script) = shell_script(words)
    {
        return Cow::Owned(script.to_owned());
    }
    Cow::Borrowed(command)
}

/// The script that these words hand to the system's shell, if they do only that.
pub fn shell_script(words: &[String]) -> Option<&str> {
    const SYSTEM_FOLDERS: &[&str] = &[
        "/bin/",
        "/usr/bin/",
        "/usr/local/bin/",
        "/opt/homebrew/bin/",
        "/run/current-system/sw/bin/",
    ];
    let [program, flag, script] = words else { return None };
    let name = SYSTEM_FOLDERS.iter().find_map(|folder| program.strip_prefix(folder));
    let is_shell = matches!(name.unwrap_or(program), "sh" | "bash" | "zsh");
    let is_option = script.starts_with(['-', '+']);
    (is_shell && matches!(flag.as_str(), "-c" | "-lc") && !is_option).then_some(script)
}

/// The words of a command rule, or what is wrong with it.
pub fn rule_words(pattern: &str) -> Result<Vec<String>, String> {
    let shown = || quoted(pattern);
    match commands(pattern) {
        Ok(commands) if commands.len() > 1 => {
            Err(format!("{} is several commands; write one rule for each", shown()))
        }
        Ok(mut commands) => commands.pop().ok_or_else(|| {
            "the command is empty; write its first words, as in \"cargo test\"".to_owned()
        }),
        Err(WILDCARD) => Err(format!(
            "{} has a wildcard; leave it out, since a rule already covers any further words",
            shown()
        )),
        Err(obstacle) => Err(format!(
            "{} has {obstacle}; write only the command's first words, with any special \
             character in single quotes",
            shown()
        )),
    }
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    /// `Some` from a word's first character, so that `''` counts as a word.
    word: Option<String>,
    /// The last operator needs a command after it.
    expecting: bool,
    redirected: bool,
}

impl<'a> Lexer<'a> {
    fn new(script: &'a str) -> Lexer<'a> {
        Lexer { rest: script, ..Lexer::default() }
    }

    fn run(mut self) -> Result<Lexer<'a>, Obstacle> {
        while let Some(c) = self.next() {
            match c {
                ' ' | '\t' => self.end_word()?,
                '\n' => self.end_line()?,
                ';' => self.end_command(false)?,
                '&' if self.eat("&") => self.end_command(true)?,
                '&' if self.rest.starts_with('>') => return Err(REDIRECTION),
                '&' => return Err("a background job"),
                '|' => {
                    self.eat("|");
                    self.end_command(true)?;
                }
                '1' | '2' if self.word.is_none() && self.eat(">") => self.harmless_target('>')?,
                '<' | '>' => self.redirection(c)?,
                '\'' => self.single_quotes()?,
                '"' => self.double_quotes()?,
                '\\' => self.escape()?,
                _ => self.unquoted(c)?,
            }
        }
        self.end_line()?;
        if self.expecting { Err(STRAY_OPERATOR) } else { Ok(self) }
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn at_word_end(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with([' ', '\t', '\n', ';', '&', '|'])
    }

    fn push(&mut self, c: char) {
        self.word.get_or_insert_default().push(c);
    }

    fn unquoted(&mut self, c: char) -> Result<(), Obstacle> {
        let so_far = self.word.as_deref().unwrap_or("");
        match c {
            '$' | '`' => return Err(EXPANSION),
            '*' | '?' | '[' | ']' => return Err(WILDCARD),
            '(' | ')' | '{' | '}' => return Err("parentheses or braces"),
            '!' => return Err("an unquoted !"),
            '#' if self.word.is_none() => return Err("a comment"),
            '~' if so_far.is_empty() || so_far.ends_with(['=', ':']) => {
                return Err("a ~ for the shell to expand");
            }
            // zsh expands `=name` to a program's path, and `^name` to every other file.
            '=' | '^' if so_far.is_empty() && !self.at_word_end() => return Err(EXPANSION),
            _ if c.is_control() || c.is_whitespace() => return Err("an unusual character"),
            _ => self.push(c),
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<(), Obstacle> {
        match self.next() {
            Some('\n') if self.word.is_none() => {}
            Some('\n') | None => return Err("a backslash that ends a line in mid-word"),
            Some(c) => self.push(c),
        }
        Ok(())
    }

    fn single_quotes(&mut self) -> Result<(), Obstacle> {
        let (text, rest) = self.rest.split_once('\'').ok_or(OPEN_QUOTE)?;
        self.word.get_or_insert_default().push_str(text);
        self.rest = rest;
        Ok(())
    }

    fn double_quotes(&mut self) -> Result<(), Obstacle> {
        self.word.get_or_insert_default();
        loop {
            match self.next().ok_or(OPEN_QUOTE)? {
                '"' => return Ok(()),
                '$' | '`' => return Err(EXPANSION),
                '\\' => match self.next().ok_or(OPEN_QUOTE)? {
                    '\n' => {}
                    c @ ('$' | '`' | '"' | '\\') => self.push(c),
                    c => {
                        self.push('\\');
                        self.push(c);
                    }
                },
                c => self.push(c),
            }
        }
    }

    fn redirection(&mut self, arrow: char) -> Result<(), Obstacle> {
        // A number that touches the arrow may be a descriptor or a word, depending on the shell.
        if self.word.as_ref().is_some_and(|word| word.bytes().all(|byte| byte.is_ascii_digit())) {
            return Err(REDIRECTION);
        }
        self.end_word()?;
        self.harmless_target(arrow)
    }

    /// Accepts only joining stdout and stderr, and `/dev/null`.
    fn harmless_target(&mut self, arrow: char) -> Result<(), Obstacle> {
        let joins = arrow == '>' && (self.eat("&1") || self.eat("&2"));
        if !joins {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
        }
        let harmless = (joins || self.eat("/dev/null")) && self.at_word_end();
        self.redirected = true;
        if harmless && !self.words.is_empty() { Ok(()) } else { Err(REDIRECTION) }
    }

    fn end_word(&mut self) -> Result<(), Obstacle> {
        let Some(word) = self.word.take() else { return Ok(()) };
        if self.words.is_empty() && word.contains('=') {
            return Err("an assignment");
        }
        if self.words.is_empty() && KEYWORDS.contains(&word.as_str()) {
            return Err("a shell keyword");
        }
        self.words.push(word);
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), Obstacle> {
        self.end_word()?;
        if self.words.is_empty() { Ok(()) } else { self.end_command(false) }
    }

    fn end_command(&mut self, expecting: bool) -> Result<(), Obstacle> {
        self.end_word()?;
        if self.words.is_empty() {
            return Err(STRAY_OPERATOR);
        }
        self.commands.push(std::mem::take(&mut self.words));
        self.expecting = expecting;
        Ok(())
    }
}
