//! A generous reading of any shell text: every command that can be seen in it.
//!
//! This is for refusing and warning only. It may see a command that would not run, and it cannot
//! see one that is computed, so it must never be used to allow.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

use super::lexer::KEYWORDS;

/// How deep to follow `sh -c` and `eval`.
const MAX_DEPTH: usize = 4;
/// How many programs to look for among the words of one command.
const MAX_PROGRAMS: usize = 16;

#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "builtin", "busybox", "caffeinate", "chronic", "command", "doas", "env", "exec", "ionice", "nice",
    "nohup", "parallel", "setsid", "stdbuf", "strace", "sudo", "time", "timeout", "watch", "xargs",
];
const SHELLS: &[&str] = &["bash", "dash", "fish", "ksh", "sh", "su", "zsh"];

#[derive(Default)]
pub struct Scan {
    /// Each starts at its program. `sudo rm x` is here twice: whole, and as `rm x`.
    pub commands: Vec<Vec<String>>,
    /// The targets of redirections.
    pub files: Vec<String>,
    has_substituted_program: bool,
}

pub fn scan(script: &str) -> Scan {
    let mut scan = Scan::default();
    scan.read(script, 0);
    // An apostrophe in a here-document would hide the lines after it.
    if script.contains("<<") {
        script.lines().for_each(|line| scan.read(line, 0));
    }
    scan
}

/// Whether a program's name or a script is only made when the text runs, so that no rule sees it.
pub fn is_computed(script: &str) -> bool {
    // The lines of a here-document are data.
    let end = script.find("<<").and_then(|start| Some(start + script[start..].find('\n')?));
    let scan = scan(&script[..end.unwrap_or(script.len())]);
    let hides = |command: &Vec<String>| {
        let name = program_name(&command[0]);
        let is_flag = |word: &String| flag_letters(word).is_some() || word == "-";
        let reads_input = command[1..].iter().all(is_flag) || has_option(&command[1..], "-s");
        name.contains('$') || name == "eval" || (is_shell(name) && reads_input)
    };
    scan.has_substituted_program || scan.commands.iter().any(hides)
}

/// `rm` for `/bin/rm`.
pub fn program_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// Whether the program's job is to run another that is named in its arguments.
pub fn is_wrapper(name: &str) -> bool {
    WRAPPERS.contains(&name)
}

pub fn is_shell(name: &str) -> bool {
    SHELLS.contains(&name)
}

/// Whether `command` does what `pattern` names, wherever its options are: `git push -f` is also
/// `/usr/bin/git -C app push origin -uf`.
pub fn resembles(command: &[String], pattern: &[impl AsRef<str>]) -> bool {
    let ([program, arguments @ ..], [wanted, rest @ ..]) = (command, pattern) else { return false };
    let (options, operands): (Vec<&str>, Vec<&str>) =
        rest.iter().map(AsRef::as_ref).partition(|word| is_option(word));
    let is_rm = program_name(program) == "rm";
    let respelled: Vec<String> =
        arguments.iter().filter(|_| is_rm).map(|word| rm_option(word)).collect();
    let has = |option: &&str| {
        has_option(arguments, option) || is_rm && has_option(&respelled, &rm_option(option))
    };
    program_name(program) == program_name(wanted.as_ref())
        && options.iter().all(has)
        && starts_with_operands(arguments, &operands)
}

/// `rm` has several spellings for the options that people write deny rules about.
fn rm_option(word: &str) -> String {
    match word {
        "--recursive" => "-r".into(),
        "--force" => "-f".into(),
        _ => word.replace('R', "r"),
    }
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

/// The letters of `-rf`. Anything longer is more likely a word, like `-delete`.
fn flag_letters(word: &str) -> Option<&str> {
    let letters = word.strip_prefix('-')?;
    let is_cluster = letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_cluster && (1..=4).contains(&letters.len())).then_some(letters)
}

fn has_option(arguments: &[String], option: &str) -> bool {
    let has_flag =
        |flag| arguments.iter().filter_map(|a| flag_letters(a)).any(|a| a.contains(flag));
    arguments.iter().any(|word| word == option || word.split('=').next() == Some(option))
        || flag_letters(option).is_some_and(|flags| flags.len() < 4 && flags.chars().all(has_flag))
}

fn starts_with_operands(arguments: &[String], mut operands: &[&str]) -> bool {
    let mut may_be_a_value = false;
    for word in arguments {
        match operands {
            [] => break,
            [next, rest @ ..] if next == word => operands = rest,
            _ if is_option(word) || may_be_a_value => {}
            _ => return false,
        }
        may_be_a_value = is_option(word) && !word.contains('=');
    }
    operands.is_empty()
}

impl Scan {
    fn read(&mut self, script: &str, depth: usize) {
        let mut splitter = Splitter::default();
        splitter.split(script);
        self.files.append(&mut splitter.files);
        self.has_substituted_program |= splitter.has_substituted_program;
        for words in &splitter.commands {
            let mut may_nest = depth < MAX_DEPTH;
            for start in program_positions(words).take(MAX_PROGRAMS) {
                self.commands.push(words[start..].to_vec());
                if may_nest && let Some(script) = inner_script(&words[start..]) {
                    self.read(&script, depth + 1);
                    may_nest = false;
                }
            }
        }
    }
}

/// Where a program may be named: first, or after keywords, assignments and wrappers.
fn program_positions(words: &[String]) -> impl Iterator<Item = usize> {
    let (mut expecting, mut after_option) = (true, false);
    words.iter().enumerate().filter_map(move |(index, word)| {
        let may_be_a_value = std::mem::replace(&mut after_option, is_option(word));
        if matches!(word.as_str(), "-exec" | "-execdir" | "-ok") {
            (expecting, after_option) = (true, false);
        }
        let is_setting = index > 0 && word.starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let is_assignment = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let is_keyword = KEYWORDS.contains(&word.as_str());
        if !expecting || is_setting || is_assignment || is_keyword {
            return None;
        }
        expecting = may_be_a_value || is_wrapper(program_name(word));
        Some(index)
    })
}

fn inner_script(command: &[String]) -> Option<String> {
    let (program, arguments) = command.split_first()?;
    match program_name(program) {
        "eval" => Some(arguments.join(" ")),
        name if is_shell(name) => {
            let flag =
                arguments.iter().position(|a| flag_letters(a).is_some_and(|a| a.contains('c')))?;
            arguments[flag..].iter().find(|word| !is_option(word)).cloned()
        }
        _ => None,
    }
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Vec<String>>,
    files: Vec<String>,
    has_substituted_program: bool,
    current: Partial,
    /// The commands that a substitution or a subshell has interrupted.
    outer: Vec<Partial>,
}

#[derive(Default)]
struct Partial {
    words: Vec<String>,
    word: String,
    /// The word has begun with quotes, even if it is still empty.
    quoted: bool,
    in_double_quotes: bool,
    in_backticks: bool,
    /// The next word is the target of a redirection.
    redirecting: bool,
}

impl Splitter {
    fn split(&mut self, script: &str) {
        let mut chars = script.chars().peekable();
        while let Some(c) = chars.next() {
            self.current.quoted |= matches!(c, '\'' | '"');
            match c {
                '\\' => self.escape(chars.next()),
                '`' if self.current.in_backticks => self.close(),
                '`' => self.substitute(true),
                '$' if chars.next_if_eq(&'(').is_some() => self.substitute(false),
                '"' => self.current.in_double_quotes ^= true,
                _ if self.current.in_double_quotes => self.current.word.push(c),
                _ => self.unquoted(c, &mut chars),
            }
        }
        while !self.outer.is_empty() {
            self.close();
        }
        self.end_command();
    }

    fn escape(&mut self, escaped: Option<char>) {
        let Some(c) = escaped.filter(|c| *c != '\n') else { return };
        if self.current.in_double_quotes && !matches!(c, '$' | '`' | '"' | '\\') {
            self.current.word.push('\\');
        }
        self.current.word.push(c);
    }

    fn unquoted(&mut self, c: char, chars: &mut Peekable<Chars>) {
        match c {
            '\'' => self.current.word.extend(chars.take_while(|c| *c != '\'')),
            '$' if matches!(chars.peek(), Some('\'' | '"')) => {}
            '#' if self.current.word.is_empty() && !self.current.quoted => {
                while chars.next_if(|c| *c != '\n').is_some() {}
            }
            '(' => self.open(false),
            ')' => {
                self.close();
                // What follows `name()` is a new command.
                if chars.peek().is_some_and(|c| c.is_whitespace()) && self.current.words.is_empty()
                {
                    self.end_command();
                }
            }
            '<' | '>' => {
                if self.current.word.bytes().all(|byte| byte.is_ascii_digit()) {
                    self.current.word.clear();
                }
                self.end_word();
                chars.next_if(|c| matches!(c, '&' | '|'));
                self.current.redirecting = chars.peek() != Some(&'(');
            }
            ';' | '&' | '|' | '\n' => self.end_command(),
            ' ' | '\t' | '\r' => self.end_word(),
            _ => self.current.word.push(c),
        }
    }

    fn substitute(&mut self, in_backticks: bool) {
        let Partial { words, word, redirecting, .. } = &self.current;
        self.has_substituted_program |= words.is_empty() && word.is_empty() && !redirecting;
        self.open(in_backticks);
    }

    fn open(&mut self, in_backticks: bool) {
        self.outer.push(take(&mut self.current));
        self.current.in_backticks = in_backticks;
    }

    fn close(&mut self) {
        self.end_command();
        self.current = self.outer.pop().unwrap_or_default();
    }

    fn end_word(&mut self) {
        let quoted = take(&mut self.current.quoted);
        match take(&mut self.current.word) {
            word if word.is_empty() && !quoted => {}
            word if take(&mut self.current.redirecting) => self.files.push(word),
            word => self.current.words.push(word),
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.current.redirecting = false;
        if !self.current.words.is_empty() {
            self.commands.push(take(&mut self.current.words));
        }
    }
}
