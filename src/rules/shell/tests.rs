use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tempfile::TempDir;

use super::*;
use crate::rules::Place;
use crate::rules::scan::scan;
use crate::testing::seeded;

#[track_caller]
fn check(script: &str, expected: &[&[&str]]) {
    assert_eq!(plain_commands(script).unwrap(), expected, "{script:?}");
}

#[test]
fn words_quotes_and_operators_are_split_as_the_shell_does() {
    check("a 'b c' \"d\\\"\"e '' \\; HEAD~1", &[&["a", "b c", "d\"e", "", ";", "HEAD~1"]]);
    check("a && b ||\n c | d; e\n\\f", &[&["a"], &["b"], &["c"], &["d"], &["e"], &["f"]]);
    check("a 2>&1 >/dev/null b 2> /dev/null </dev/null \\\n c>&2", &[&["a", "b", "c"]]);
    check(" \n", &[]);
}

#[test]
fn nothing_else_is_plain() {
    #[rustfmt::skip]
    let scripts = [
        "a $b", "a \"$(b)\"", "a `b`", "a >f", "a >>/dev/null", "a >/dev/null2", "a >/dev/null/../f",
        "a 2>&1x", "a 3>&1", "a <<E", "a <(b)", "a &", "a &>/dev/null b", "a |& b", "a *", "a {b,c}",
        "a ~", "a b=~", "A=1 a", "! a", "time a", "(a)", "a # b", "a 'b", "a \\", "a &&", "; a",
        "a ;; b", "a\rb", "a =b",
    ];
    for script in scripts {
        assert!(plain_commands(script).is_err(), "{script:?}");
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
newline=$'\n' stand_in=$'\x1e'
record() { local IFS=$'\x1f' line; line="$*"; printf '%s\n' "${line//$newline/$stand_in}" >>"$record"; return "$code"; }
one() { record one "$@"; }
two() { record two "$@"; }
cat() { local line; while IFS= read -r line; do printf '%s\n' "$line"; done; }
PATH=$PWD/nothing
number=0
while IFS= read -r -d '' -u 3 script; do
    record=$PWD/../logs/$((number++))
    for code in 0 1; do (eval "$script"); done
done 3<../scripts
"#;

fn scripts() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let plain = prop::sample::select(vec![
        " ", " ", " ", " x", "y", " -z", "1", "2", "é", "\t", "'a b'", "\"c d\"", "''", "\\;", "\\ ",
        " 2>&1", " >/dev/null", "'$x'", "\"\\$\\y\"", "'\n'", " \\\n",
    ]);
    #[rustfmt::skip]
    let understood = prop::sample::select(vec![
        " x*", " */?", " [x]", " ~", " ~/a", " $v", "\"$v\"", "${v}", " $HOME", " # two\n", "@{0}", " !", " \"a$\"",
        " &>/dev/null", " </dev/null", " <<'E'\n$(two) it's\nE\n", " <<E\ntwo\nE\n", " <<-\\E\n\ttwo\n\tE\n",
        " \"$(cat <<'E'\n`two` (it's) \"$v\" \\\n\nE\n)\"",
    ]);
    #[rustfmt::skip]
    let tricky = prop::sample::select(vec![
        "\\", "'", "\"", "\n", "\\\n", "#", "*", "?", "[xy]", "{x,y}", "{", "}", "~", "!", "&", "|", ";",
        "=", ":", "^", "%", "$x", "$(two)", "`two`", "(", ")", ">", "<", ">&", "2>", "\r", "if", " then",
        "$", "<<E", "<<'E'", "\nE\n", "\nE)", "\"$(cat <<'E'\n", "\nE\n)\"", "\"$(two)\"", ":h", "[1]", " done", " fi",
    ]);
    #[rustfmt::skip]
    let program = prop::sample::select(vec![
        "one ", "one ", "two ", "two ", "\\one ", "'two' ", "o\"n\"e ", "one", "x=1 one ", "! one ",
        "time one ", "if one ", "coproc one ", "CI=1 one ", "v=a; one ", "v='b c'; two ", "v=x* && one ",
    ]);
    let argument = prop_oneof![4 => plain, 2 => understood, 1 => tricky];
    let simple = (program, prop::collection::vec(argument, 0..5))
        .prop_map(|(program, arguments)| format!("{program}{}", arguments.concat()));
    #[rustfmt::skip]
    let frame = prop::sample::select(vec![
        "@", "@", "@", "@", "( @ )", "for v in p 'q r'; do @; done", "for v in x*\ndo @\ndone",
        "if two; then @; else one e; fi", "@ <<E | two p\ntwo it's\nE\none h", "@ <<'E'\n$(two q)\nE\none h",
    ]);
    let command = (frame, simple).prop_map(|(frame, simple)| frame.replace('@', &simple));
    let operator = prop::sample::select(vec![" && ", "||", ";", " | ", "\n", "&&\n", "|\n"]);
    (command.clone(), prop::collection::vec((operator, command), 0..3)).prop_map(|(first, rest)| {
        rest.into_iter().fold(first, |script, (operator, command)| script + operator + &command)
    })
}

/// Otherwise an allow rule could cover a command that a deny rule fails to see.
#[test]
fn the_generous_scan_sees_whatever_is_plain() {
    let (strategy, mut runner) = (scripts(), TestRunner::deterministic());
    for _ in 0..5_000 {
        let script = strategy.new_tree(&mut runner).unwrap().current();
        let seen = scan(&script).commands;
        for words in plain_commands(&script).unwrap_or_default() {
            assert!(seen.contains(&words), "{script:?}: {words:?} is not in {seen:?}");
        }
    }
}

/// Whether the step has these words, perhaps with more matches of its wildcards.
fn foresees(step: &Step, ran: &str) -> bool {
    let sure = |words: Vec<String>| {
        Vec::from_iter(words.into_iter().filter(|it| !step.matched.contains(it)))
    };
    let ran = ran.split('\x1f').map(|word| word.replace('\x1e', "\n")).collect();
    sure(ran) == sure(step.words.clone())
}

fn check_against(shell: &[&str]) {
    let root = TempDir::new().unwrap();
    let root = root.path().canonicalize().unwrap();
    let (folder, logs) = (root.join("folder"), root.join("logs"));
    fs::create_dir_all(folder.join("xs")).unwrap();
    fs::create_dir(&logs).unwrap();
    for name in ["x", "xs/é"] {
        fs::write(folder.join(name), "for a wildcard to find").unwrap();
    }
    let place = Place::new(&folder, Some(&root), &[], false);
    let (strategy, mut runner) = (scripts(), TestRunner::new(seeded(1_000)));
    let cases = runner.config().cases as usize;
    let is_recorded =
        |step: &Step| ["one", "two"].contains(&&*step.words[0]) && step.inputs.is_empty();
    let accepted: Vec<(Plan, String)> =
        std::iter::repeat_with(|| strategy.new_tree(&mut runner).unwrap().current())
            .filter_map(|script| Some((Plan::of(&script, &folder, &place).ok()?, script)))
            .filter(|(plan, _)| plan.steps.iter().all(is_recorded))
            .take(cases)
            .collect();
    for (shape, fewest) in
        [("&&", 50), ("$(cat", 20), ("<<E", 10), ("for v", 50), ("x*", 50), ("$v", 20)]
    {
        assert!(accepted.iter().filter(|(_, it)| it.contains(shape)).count() > fewest, "{shape}");
    }

    let input: String = accepted.iter().map(|(_, script)| format!("{script}\0")).collect();
    fs::write(root.join("scripts"), input).unwrap();
    let mut command = Command::new(shell[0]);
    command.args(&shell[1..]).args(["-c", RECORDER]).env_remove("BASH_ENV").env("HOME", &root);
    command.current_dir(&folder).stdin(Stdio::null()).output().unwrap();
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "a script made a file");

    let mut exact = 0;
    for (number, (plan, script)) in accepted.iter().enumerate() {
        let log = fs::read_to_string(logs.join(number.to_string())).unwrap_or_default();
        let ran: BTreeSet<&str> = log.split_terminator('\n').collect();
        for line in &ran {
            let is_foreseen = plan.steps.iter().any(|step| foresees(step, line));
            assert!(is_foreseen, "{script:?} ran {line:?}, which is not in {:?}", plan.steps);
        }
        exact += usize::from(plan.steps.iter().all(|step| ran.iter().any(|it| foresees(step, it))));
    }
    // A plan may hold a step that needs one command to fail and another to succeed.
    assert!(exact > cases / 2, "only {exact} scripts ran all of their plan");
}

#[test]
fn bash_runs_only_the_commands_that_the_plan_foresees() {
    check_against(&["bash", "--norc"]);
}

#[test]
#[ignore = "needs zsh"]
fn zsh_runs_only_the_commands_that_the_plan_foresees() {
    check_against(&["zsh", "-f"]);
}
