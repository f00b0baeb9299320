use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tempfile::TempDir;

use super::*;
use crate::testing::seeded;

#[track_caller]
fn check(script: &str, expected: &[&[&str]]) {
    assert_eq!(commands(script).unwrap(), expected, "{script:?}");
}

#[test]
fn words_quotes_and_operators_are_split_as_the_shell_does() {
    check("a 'b c' \"d\\\"\"e '' \\; HEAD~1", &[&["a", "b c", "d\"e", "", ";", "HEAD~1"]]);
    check("a && b ||\n c | d; e\n\\f", &[&["a"], &["b"], &["c"], &["d"], &["e"], &["f"]]);
    check("a 2>&1 >/dev/null b 2> /dev/null </dev/null \\\n c>&2", &[&["a", "b", "c"]]);
    check(" \n", &[]);
}

#[test]
fn everything_else_is_refused() {
    #[rustfmt::skip]
    let scripts = [
        "a $b", "a \"$(b)\"", "a `b`", "a >f", "a >>/dev/null", "a >/dev/null2", "a >/dev/null/../f",
        "a 2>&1x", "a 3>&1", "a <<E", "a <(b)", "a &", "a &>/dev/null b", "a |& b", "a *", "a {b,c}",
        "a ~", "a b=~", "A=1 a", "! a", "time a", "(a)", "a # b", "a 'b", "a \\", "a &&", "; a",
        "a ;; b", "a\rb", "a =b",
    ];
    for script in scripts {
        assert!(commands(script).is_err(), "{script:?}");
    }
}

#[test]
fn only_an_exact_shell_wrapper_is_unwrapped() {
    assert_eq!(unwrap_shell("/bin/bash -lc 'touch a'"), "touch a");
    assert_eq!(unwrap_shell("zsh -c ls"), "ls");
    assert_eq!(
        unwrap_shell(r#"/bin/bash -lc "echo 'a' \"b\" "'$HOME!'"#),
        r#"echo 'a' "b" $HOME!"#
    );
    for command in [
        "./bash -c ls",
        "/tmp/bin/bash -c ls",
        "bash -c ls extra",
        "bash -ic ls",
        "bash -c ls; rm x",
        "bash -c ls >f",
        "bash -c \"$X\"",
    ] {
        assert_eq!(unwrap_shell(command), command);
    }
}

#[test]
fn whatever_shlex_quotes_is_unwrapped() {
    let piece = prop::sample::select("a '\"\\$`!^\n*é=~#".chars().collect::<Vec<_>>());
    let scripts = prop::collection::vec(piece, 0..12).prop_map(String::from_iter);
    let mut runner = TestRunner::deterministic();
    for _ in 0..2_000 {
        let script = scripts.new_tree(&mut runner).unwrap().current();
        let command = shlex::try_join(["/bin/bash", "-lc", &script]).unwrap();
        assert_eq!(unwrap_shell(&command), script);
    }
}

/// Runs each script twice, with every command succeeding and then failing, so that both sides of
/// `&&` and `||` are seen. No program can be found: the only commands are these functions.
const RECORDER: &str = r#"
record() { local IFS=$'\x1f'; printf '%s\n' "${*//$'\n'/$'\x1e'}" >>"$log"; return "$status"; }
one() { record one "$@"; }
two() { record two "$@"; }
PATH=$PWD/nothing
number=0
while IFS= read -r -d '' -u 3 script; do
    log=$PWD/../logs/$((number++))
    for status in 0 1; do eval "$script"; done
done 3<../scripts
"#;

fn scripts() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let plain = prop::sample::select(vec![
        " ", " ", " ", " x", "y", " -z", "1", "2", "é", "\t", "'a b'", "\"c d\"", "''", "\\;", "\\ ",
        " 2>&1", " >/dev/null", "'$x'", "\"\\$\\y\"", "'\n'", " \\\n",
    ]);
    #[rustfmt::skip]
    let tricky = prop::sample::select(vec![
        "\\", "'", "\"", "\n", "\\\n", "#", "*", "?", "[xy]", "{x,y}", "{", "}", "~", "!", "&", "|", ";",
        "=", ":", "^", "%", "$x", "$(two)", "`two`", "(", ")", ">", "<", ">&", "2>", "\r", "if", " then",
    ]);
    #[rustfmt::skip]
    let program = prop::sample::select(vec![
        "one ", "one ", "two ", "two ", "\\one ", "'two' ", "o\"n\"e ", "one", "x=1 one ", "! one ",
        "time one ", "if one ", "coproc one ",
    ]);
    let argument = prop_oneof![4 => plain, 1 => tricky];
    let command = (program, prop::collection::vec(argument, 0..6))
        .prop_map(|(program, arguments)| format!("{program}{}", arguments.concat()));
    let operator = prop::sample::select(vec![" && ", "||", ";", " | ", "\n", "&&\n", "|\n"]);
    (command.clone(), prop::collection::vec((operator, command), 0..3)).prop_map(|(first, rest)| {
        rest.into_iter().fold(first, |script, (operator, command)| script + operator + &command)
    })
}

/// Otherwise an allow rule could cover a command that a deny rule fails to see.
#[test]
fn the_generous_scan_sees_whatever_the_lexer_does() {
    let (strategy, mut runner) = (scripts(), TestRunner::deterministic());
    for _ in 0..5_000 {
        let script = strategy.new_tree(&mut runner).unwrap().current();
        let seen = crate::rules::scan::scan(&script).commands;
        for words in commands(&script).unwrap_or_default() {
            assert!(seen.contains(&words), "{script:?}: {words:?} is not in {seen:?}");
        }
    }
}

#[test]
fn bash_runs_exactly_the_commands_that_the_lexer_sees() {
    let (strategy, mut runner) = (scripts(), TestRunner::new(seeded(1_000)));
    let cases = runner.config().cases as usize;
    let accepted: Vec<_> =
        std::iter::repeat_with(|| strategy.new_tree(&mut runner).unwrap().current())
            .filter_map(|script| Some((commands(&script).ok()?, script)))
            .filter(|(commands, _)| {
                commands.iter().all(|words| ["one", "two"].contains(&&*words[0]))
            })
            .take(cases)
            .collect();
    assert!(accepted.iter().filter(|(commands, _)| commands.len() > 1).count() > 200);

    let root = TempDir::new().unwrap();
    let (folder, logs) = (root.path().join("folder"), root.path().join("logs"));
    fs::create_dir(&folder).unwrap();
    fs::create_dir(&logs).unwrap();
    fs::write(folder.join("x"), "for a wildcard to find").unwrap();
    let input: String = accepted.iter().map(|(_, script)| format!("{script}\0")).collect();
    fs::write(root.path().join("scripts"), input).unwrap();
    let output = Command::new("bash")
        .args(["--norc", "-c", RECORDER])
        .env_remove("BASH_ENV")
        .env("HOME", root.path())
        .current_dir(&folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "a script made a file");

    for (number, (commands, script)) in accepted.iter().enumerate() {
        let log = fs::read_to_string(logs.join(number.to_string())).unwrap();
        let ran: BTreeSet<String> = log.split_terminator('\n').map(str::to_owned).collect();
        let seen = commands.iter().map(|words| words.join("\x1f").replace('\n', "\x1e"));
        assert_eq!(ran, seen.collect(), "{script:?}");
    }
}
