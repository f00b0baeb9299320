//! A generous reading of any shell text: every command that can be seen in it.
//!
//! This is for refusing and warning only. It may see a command that would not run, and it cannot
//! see one that is computed, so it must never be used to allow.

use super::programs::{is_option, program_name, programs};
use super::shell::KEYWORDS;
use super::splitter::{Splitter, takes_prose};

/// How deep to follow scripts within scripts, as in `sh -c` and `eval`.
const MAX_DEPTH: usize = 4;
/// How many programs to look for among the words of one command.
const MAX_PROGRAMS: usize = 16;

#[derive(Default)]
pub struct Scan {
    /// Each starts at its program. `sudo rm x` is here twice: whole, and as `rm x`.
    pub commands: Vec<Vec<String>>,
    /// The targets of redirections.
    pub files: Vec<String>,
    /// The commands among the lines of here-documents that something may run.
    pub documented: Vec<Vec<String>>,
    has_open_program: bool,
}

pub fn scan(script: &str) -> Scan {
    let mut scan = Scan::default();
    scan.read(script, 0);
    scan
}

/// The commands within one whose words are known: itself, and any that it starts.
pub fn commands_in(words: &[String]) -> Vec<Vec<String>> {
    let mut scan = Scan::default();
    scan.take_command(words, 0);
    scan.commands.into_iter().chain(scan.documented).collect()
}

/// Whether a program's name or a script is only made when the text runs, so that no rule sees it.
pub fn is_computed(script: &str) -> bool {
    let scan = scan(script);
    scan.has_open_program || scan.commands.iter().any(|command| computes(command))
}

fn computes(command: &[String]) -> bool {
    let name = program_name(&command[0]);
    let is_flag = |word: &String| flag_letters(word).is_some() || word == "-";
    let reads_input = command[1..].iter().all(is_flag) || has_option(&command[1..], "-s");
    name.contains('$') || name == "eval" || (programs().shells.begin(command) && reads_input)
}

fn is_stream(path: &str) -> bool {
    path == "/dev/stdin" || path.starts_with('/') && path.contains("/fd/")
}

/// Whether what the words finally run is left to a wildcard, to `xargs`, or to a stream. Past the
/// first program that is no wrapper, such words are more likely its arguments.
fn leaves_program_open(words: &[String]) -> bool {
    let is_leading = |&start: &usize| {
        let (known, command) = (programs(), &words[start..]);
        let is_placeholder = start > 0 && words[start - 1] == "-I";
        !is_placeholder && !known.wrappers.begin(command) && !known.launchers.begin(command)
    };
    let Some(start) = program_positions(words).find(is_leading) else { return false };
    let (program, file) = (words[start].as_str(), words.get(start + 1));
    let runs_file = programs().runs_file(&words[start..]);
    // Any other word with a wildcard is more likely arithmetic, an array's item or a `case` pattern.
    let is_pattern = program.starts_with('/') && program_name(program).contains(['*', '?', '[']);
    is_pattern || program.starts_with('{') || runs_file && file.is_some_and(|it| is_stream(it))
}

/// Whether a word names something that may take text for commands.
fn may_run_text(word: &String) -> bool {
    let name = std::slice::from_ref(word);
    let known = programs();
    !word.contains(char::is_whitespace)
        && (known.shells.has(name) || ["eval", "source", "ssh", "xargs"].contains(&word.as_str()))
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

/// The letters of `-rf`. Anything longer is more likely a word, like `-delete`.
fn flag_letters(word: &str) -> Option<&str> {
    let letters = word.strip_prefix('-')?;
    let is_cluster = letters.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_cluster && (1..=4).contains(&letters.len())).then_some(letters)
}

pub fn has_option(arguments: &[String], option: &str) -> bool {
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
        let split = Splitter::split(script);
        self.files.extend_from_slice(&split.files);
        self.has_open_program |= split.has_substituted_program;
        for words in &split.commands {
            self.take_command(words, depth);
        }
        let uses_written_file = |words: &Vec<String>| {
            let only_keeps =
                takes_prose(words) || ["cat", "git", "rm", "tee"].contains(&&*words[0]);
            !only_keeps && words.iter().any(|word| split.files.contains(word) && word.contains('.'))
        };
        let runs_text = split.has_substituted_program
            || !split.documents.is_empty() && split.commands.iter().any(uses_written_file)
            || split.commands.iter().any(|words| {
                words.iter().any(may_run_text) || words[0].contains(['$', '/']) || words[0] == "."
            });
        let documents = split.documents.iter().filter(|document| runs_text || !document.is_prose);
        for body in documents.map(|document| document.body).filter(|_| depth < MAX_DEPTH) {
            // An apostrophe would hide the lines after it.
            for text in [body].into_iter().chain(body.lines()) {
                let mut inner = Scan::default();
                inner.read(text, if text.len() < body.len() { MAX_DEPTH - 1 } else { depth + 1 });
                self.documented.extend(inner.commands.into_iter().chain(inner.documented));
            }
        }
    }

    fn take_command(&mut self, words: &[String], depth: usize) {
        let mut may_nest = depth < MAX_DEPTH;
        self.has_open_program |= leaves_program_open(words);
        for start in program_positions(words).take(MAX_PROGRAMS) {
            self.commands.push(words[start..].to_vec());
            if may_nest && let Some(script) = inner_script(&words[start..]) {
                self.read(&script, depth + 1);
                may_nest = false;
            }
        }
    }
}

/// Where a program may be named: first, or after keywords, assignments, wrappers and launchers.
fn program_positions(words: &[String]) -> impl Iterator<Item = usize> {
    let (mut expecting, mut after_option, mut launcher_end) = (true, false, 0);
    words.iter().enumerate().filter_map(move |(index, word)| {
        if index < launcher_end {
            return None;
        }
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
        let launcher = programs().launchers.length_in(&words[index..]);
        launcher_end = index + launcher.unwrap_or_default();
        let is_lock = words[..index].last().is_some_and(|before| program_name(before) == "flock");
        expecting = may_be_a_value
            || is_lock
            || launcher.is_some()
            || programs().wrappers.begin(&words[index..]);
        Some(index)
    })
}

fn inner_script(command: &[String]) -> Option<String> {
    let (program, arguments) = command.split_first()?;
    match program_name(program) {
        "eval" => Some(arguments.join(" ")),
        "trap" => arguments.iter().find(|word| !is_option(word)).cloned(),
        "env" => split_string(arguments),
        // These hand their words to a shell, so one word may be a whole command.
        "parallel" | "watch" => {
            let operand = |word: &String| !is_option(word) && word.parse::<f32>().is_err();
            let start = arguments.iter().position(operand)?;
            arguments[start].contains([' ', ';', '|', '&']).then(|| arguments[start..].join(" "))
        }
        "flock" => {
            match arguments.iter().skip_while(|word| is_option(word)).collect::<Vec<_>>()[..] {
                [_, flag, script] if flag == "-c" || flag == "--command" => Some(script.clone()),
                _ => None,
            }
        }
        name if programs().shells.begin(command) || name == "script" => {
            let is_flag = |word: &String| {
                word == "--command" || flag_letters(word).is_some_and(|it| it.contains('c'))
            };
            let flag = arguments.iter().position(is_flag)?;
            arguments[flag..].iter().find(|word| !is_option(word)).cloned()
        }
        _ => None,
    }
}

/// The command that `env -S` makes of one word and those after it.
fn split_string(arguments: &[String]) -> Option<String> {
    let is_value = |index: usize| index > 0 && matches!(&*arguments[index - 1], "-u" | "-C");
    let mut own =
        arguments.iter().enumerate().take_while(|(at, it)| is_option(it) || is_value(*at));
    own.find_map(|(index, word)| {
        let start = match word.strip_prefix("--split-string") {
            Some(value) => value.trim_start_matches('='),
            None => word.split_once('S').filter(|_| is_option(word) && !word.starts_with("--"))?.1,
        };
        Some(format!("{start} {}", arguments[index + 1..].join(" ")))
    })
}
