//! Splits any shell text into commands, as well as can be done without understanding it.

use std::mem::take;
use std::path::Path;

use super::programs::{is_option, programs};
use super::scan::resembles;
use super::shell::{HereDocument, substituted_text};

/// A file with one of these endings is not a script.
const PROSE_FILES: &[&str] = &["adoc", "log", "markdown", "md", "mdx", "rst", "txt"];

#[derive(Default)]
pub struct Splitter<'a> {
    pub commands: Vec<Vec<String>>,
    pub files: Vec<String>,
    pub documents: Vec<Document<'a>>,
    pub has_substituted_program: bool,
    rest: &'a str,
    current: Partial<'a>,
    /// The commands that a substitution or a subshell has interrupted.
    outer: Vec<Partial<'a>>,
    /// The bodies of these follow the present line, and are prose or not.
    announced: Vec<(HereDocument<'a>, bool)>,
}

pub struct Document<'a> {
    pub body: &'a str,
    /// Its own command does not run it, nor pass it to one that might.
    pub is_prose: bool,
}

#[derive(Default)]
struct Partial<'a> {
    words: Vec<String>,
    files: Vec<String>,
    documents: Vec<HereDocument<'a>>,
    word: String,
    /// The word has begun with quotes, even if it is still empty.
    quoted: bool,
    in_double_quotes: bool,
    in_backticks: bool,
    /// The next word is the target of a redirection.
    redirecting: bool,
}

impl<'a> Splitter<'a> {
    pub fn split(script: &'a str) -> Splitter<'a> {
        let mut splitter = Splitter { rest: script, ..Splitter::default() };
        while let Some(c) = splitter.next() {
            splitter.take(c);
        }
        while !splitter.outer.is_empty() {
            splitter.close();
        }
        splitter.end_command(false);
        splitter
    }

    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, wanted: &[char]) -> bool {
        self.rest.strip_prefix(wanted).inspect(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, c: char) {
        self.current.quoted |= matches!(c, '\'' | '"');
        match c {
            '\\' => self.escape(),
            '`' if self.current.in_backticks => self.close(),
            '`' => self.substitute(true),
            '$' if self.eat(&['(']) => self.dollar_parenthesis(),
            '"' => self.current.in_double_quotes ^= true,
            _ if self.current.in_double_quotes => self.current.word.push(c),
            _ => self.unquoted(c),
        }
    }

    fn escape(&mut self) {
        let Some(c) = self.next().filter(|c| *c != '\n') else { return };
        if self.current.in_double_quotes && !matches!(c, '$' | '`' | '"' | '\\') {
            self.current.word.push('\\');
        }
        self.current.word.push(c);
    }

    fn dollar_parenthesis(&mut self) {
        let is_argument = self.current.in_double_quotes && !self.current.words.is_empty();
        match substituted_text(self.rest).filter(|_| is_argument) {
            Some((body, rest)) => {
                self.current.word += body;
                self.documents.push(Document { body, is_prose: takes_prose(&self.current.words) });
                self.rest = rest;
            }
            None => self.substitute(false),
        }
    }

    fn unquoted(&mut self, c: char) {
        match c {
            '\'' => {
                let (text, rest) = self.rest.split_once('\'').unwrap_or((self.rest, ""));
                self.current.word += text;
                self.rest = rest;
            }
            // Escapes in `$'…'` can spell anything, so that word keeps its `$` and counts as computed.
            '$' if self.rest.starts_with(['\'', '"']) && !has_escapes(self.rest) => {}
            '#' if self.current.word.is_empty() && !self.current.quoted => {
                self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
            }
            '(' => self.open(false),
            ')' => {
                self.close();
                // What follows `name()` is a new command.
                if self.rest.starts_with(char::is_whitespace) && self.current.words.is_empty() {
                    self.end_command(false);
                }
            }
            '<' | '>' => self.redirection(c),
            '|' => {
                let is_pipe = !self.eat(&['|']);
                self.end_command(is_pipe);
            }
            ';' | '&' => self.end_command(false),
            '\n' => self.end_line(),
            ' ' | '\t' | '\r' => self.end_word(),
            _ => self.current.word.push(c),
        }
    }

    fn redirection(&mut self, arrow: char) {
        if self.current.word.bytes().all(|byte| byte.is_ascii_digit()) {
            self.current.word.clear();
        }
        self.end_word();
        if arrow == '<' && self.eat(&['<']) && !self.eat(&['<']) {
            // Within `${…}`, these arrows are only text.
            let is_in_braces = |word: &String| word.rfind("${") > word.rfind('}');
            let is_arrow = !self.current.words.iter().any(is_in_braces);
            match HereDocument::announced(self.rest).filter(|_| is_arrow) {
                Some((document, rest)) => {
                    self.current.documents.push(document);
                    self.rest = rest;
                    return;
                }
                None => self.keep_rest_as_document(),
            }
        }
        self.eat(&['&', '|']);
        self.current.redirecting = !self.rest.starts_with('(');
        let words = &self.current.words;
        // What a shell gets for `<(…)` is the name of a stream.
        if !self.current.redirecting && words.len() == 1 && programs().runs_file(words) {
            self.current.words.push("/dev/fd/63".into());
        }
    }

    fn end_line(&mut self) {
        self.end_command(false);
        for (document, is_prose) in take(&mut self.announced) {
            let Some((body, rest)) = document.lines(self.rest) else {
                return self.keep_rest_as_document();
            };
            // The shell runs the substitutions in a body whose delimiter has no quotes.
            self.documents.push(Document { body, is_prose: is_prose && document.is_data(body) });
            self.rest = rest;
        }
    }

    /// Where a here-document's end is unclear, each later line may be a command.
    fn keep_rest_as_document(&mut self) {
        if self.documents.last().is_none_or(|last| last.body.len() < self.rest.len()) {
            self.documents.push(Document { body: self.rest, is_prose: false });
        }
    }

    fn substitute(&mut self, in_backticks: bool) {
        let Partial { words, word, redirecting, .. } = &self.current;
        self.has_substituted_program |= words.is_empty() && word.is_empty() && !redirecting;
        // A folder that is partly computed must not pass for the rest of its name.
        if !redirecting && words.iter().any(|word| changes_folder(word)) {
            self.current.word.push('$');
        }
        self.open(in_backticks);
    }

    fn open(&mut self, in_backticks: bool) {
        self.outer.push(take(&mut self.current));
        self.current.in_backticks = in_backticks;
    }

    fn close(&mut self) {
        self.end_command(false);
        self.current = self.outer.pop().unwrap_or_default();
    }

    fn end_word(&mut self) {
        let quoted = take(&mut self.current.quoted);
        match take(&mut self.current.word) {
            word if word.is_empty() && !quoted => {}
            word if take(&mut self.current.redirecting) => self.current.files.push(word),
            word => self.current.words.push(word),
        }
    }

    fn end_command(&mut self, is_piped: bool) {
        self.end_word();
        self.current.redirecting = false;
        let (words, files) = (take(&mut self.current.words), take(&mut self.current.files));
        let next: Vec<String> = self.rest.split_whitespace().take(2).map(str::to_owned).collect();
        // What a subshell or a substitution prints may go anywhere.
        let is_piped = is_piped || !self.outer.is_empty();
        let is_prose = keeps_as_prose(&words, &files)
            && (!is_piped
                || !matches!(words[0].as_str(), "cat" | "tee")
                || self.outer.is_empty() && takes_prose(&next));
        self.announced.extend(self.current.documents.drain(..).map(|it| (it, is_prose)));
        self.files.extend(files);
        if !words.is_empty() {
            self.commands.push(words);
        }
    }
}

pub fn changes_folder(program: &str) -> bool {
    matches!(program, "cd" | "pushd")
}

fn has_escapes(quoted: &str) -> bool {
    let inside = quoted.strip_prefix('\'').and_then(|rest| rest.split('\'').next());
    inside.is_some_and(|text| text.contains('\\'))
}

/// Whether the command, perhaps after a launcher, takes text as a message and never runs it.
pub fn takes_prose(words: &[String]) -> bool {
    let start = programs().launchers.length_in(words).unwrap_or_default();
    programs().prose_takers.iter().any(|taker| resembles(&words[start..], taker))
}

/// Whether the command takes its input as prose, or copies it only to files of prose.
fn keeps_as_prose(words: &[String], files: &[String]) -> bool {
    let is_prose_file = |path: &String| {
        let ending = Path::new(path).extension().and_then(|ending| ending.to_str());
        ending.is_some_and(|ending| PROSE_FILES.contains(&ending)) || path == "/dev/null"
    };
    match words {
        [program, rest @ ..] if program == "cat" || program == "tee" => {
            rest.iter().filter(|word| !is_option(word)).chain(files).all(is_prose_file)
        }
        _ => takes_prose(words),
    }
}
