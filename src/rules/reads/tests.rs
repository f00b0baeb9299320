use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::table::{Reader, readers};
use crate::rules::Action::{Allow, Ask};
use crate::rules::shell::rule_text;
use crate::rules::tests::{Disk, command, rules};
use crate::rules::{Place, judge};
use crate::testing::seeded;

const READS: &[&str] = &["allow reads true"];

#[rustfmt::skip]
const FILES: &[&str] = &[
    "src/a.rs", "src/b.rs", "README.md", ".env", "keys/tls.key", "links/out -> ../../other",
    "links/notes -> ../../other/notes", "links/plain -> ../.env", "odd/-delete", "bare/HEAD",
    "node_modules/x/sample.pem",
];

#[test]
fn ordinary_reads_pass() {
    #[rustfmt::skip]
    Disk::with(FILES).check(READS, Allow, &[
        "ls", "ls -la src/ 2>/dev/null || echo none", "cat src/*.rs | wc -l", "head -20 README.md", "tail -n +3 src/a.rs",
        "sed -n '1,220p' src/a.rs", "sed -n -e '/^fn/,/^}/p' -e 's/a[0-9]/b/gp' src/a.rs", "nl -ba src/a.rs | sed 5q",
        "grep -rn 'a\\|b' src", "grep -rn x --include=*.rs .", "grep -rl x .", "grep -e /etc/passwd README.md",
        "grep -r x . --exclude=.env --exclude-dir=keys", "rg -n x src", "rg --files", "rg x -g '*.rs'", "rg -t rust x",
        "find . -name '*.rs' ! -path './target/*' \\( -type f -o -type l \\)", "git status && git diff --stat",
        "git log --oneline -5 origin/main..HEAD -- src", "git show HEAD:src/a.rs", "git --no-pager diff -U3 stash@{0}",
        "git branch -vv --merged main", "git tag -l 'v*'", "git diff -- . ':!*.env'", "cd src && ls", "git -C src status",
        "awk -F: 'NR>=3 && $1 > 2 {print $1}' README.md | sort -u | uniq -c", "jq -r '.env.key' README.md",
        "printf '%s\\n' a", "date +%F", "command -v rg", "set -euo pipefail; ls .git", "diff src/a.rs src/b.rs",
    ]);
}

#[test]
fn what_writes_or_runs_something_asks() {
    #[rustfmt::skip]
    Disk::with(FILES).check(READS, Ask, &[
        "find . -delete", "find . -exec ls {} +", "find . -fprint x", "cd odd && find . *", "sed -i s/a/b/ README.md",
        "sed -n 'w x' README.md", "sed 's/a/b/w x' README.md", "sed 1e README.md", "sed s/a/b/e README.md",
        "sed -n -e p -e 'r .env' README.md", "sed 's/[/]/w x/' README.md", "sed -n p README.md -i", "sort -o x README.md",
        "sort -uo x", "sort --out=x", "uniq README.md x", "uniq src/*.rs", "uniq README.md -c", "xxd README.md x",
        "rg --pre sh x src", "rg -z x src", "git -c core.pager=x log", "git diff --output=x", "git log --ext-diff",
        "git branch x", "git branch -D x", "git tag v1", "git stash", "git remote add a b", "git reflog expire",
        "git symbolic-ref HEAD x", "git grep -O x", "cd bare && git status", "git -C bare log", "tree -o x", "gofmt -w .",
        "awk '{print > \"x\"}'", "awk 'BEGIN{system(\"x\")}'", "awk '{print | \"sh\"}'", "awk -f x", "date 0101",
        "printf -v PATH x", "printf %n PATH", "test -v x", "command ls", "set", "set -o noglob", "ls > x",
        "ls > /tmp/watchdeck-test.log", "./ls", "'git status'", "ls | xargs cat", "tail -f README.md", "ls | tee",
        "git stash list -- --output=x", "git log --grep --source --grep --output=x", "printf '\\u0025d' a",
        "a='path[$(touch x)]'; COLUMNS=a ls",
    ]);
}

#[test]
fn secrets_and_paths_outside_ask() {
    #[rustfmt::skip]
    Disk::with(FILES).check(READS, Ask, &[
        "cat .env", "cat .e*", "cat keys/*", "cat links/plain", "git show HEAD:.env", "git diff ':(top).env'",
        "grep -r x .", "grep -r x", "grep -r x keys", "grep -r x --exclude=a --include=*.rs .", "rg x", "diff keys src",
        "rg --hidden x -g '!keys'", "rg x -g .env", "grep -R -l x links", "grep -f .env README.md", "jq -n env",
        "jq -n '$ENV'", "awk 'BEGIN{print ENVIRON[\"A\"]}'", "cat ../other/notes", "cat /etc/passwd", "ls ..", "ls ~",
        "cat links/notes", "ls links/out/", "cat links/*", "cat ../*/notes", "ls .*", "cat links/out/../README.md",
        "cat **/notes", "cd links/out", "cat -- /etc/passwd", "head README.md -n /etc/passwd", "find / -name x",
        "find . -newer /etc/passwd", "git diff /etc/passwd /dev/null", "grep links/no* README.md", "find -L .",
        "grep -r --context 3 x", "rg -uu -l --json x .", "echo ~/.ssh/*", "printf '%s' ../*/*",
    ]);
}

#[test]
fn git_diff_asks_where_it_would_compare_plain_folders() {
    let disk = Disk::with(&["a/.env", "b/file", "nested/.git/HEAD"]);
    disk.check(READS, Allow, &["git diff a b", "git diff HEAD~1 HEAD"]);
    disk.check(READS, Ask, &["cd nested && git diff ../a ../b"]);
    std::fs::remove_file(disk.root.join("app/.git/HEAD")).unwrap();
    disk.check(READS, Ask, &["git diff a b"]);
}

#[test]
fn on_another_machine_no_path_can_be_checked() {
    let remote = Place::new(Path::new("/srv/app"), None, &[], true);
    assert_eq!(judge(&rules(READS), &command("ls"), &remote).action, Ask);
}

/// Words that do harm after some option or as some operand, beside ones that do not.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "src", "src/a.rs", "src/a.rs", "README.md", "README.md", "new", ".", "1", "2", "x", "p", "HEAD", "main", "--",
    "-", "-o", "-i", "-w", "-d", "-D", "-delete", "--output=new", "-fprint", "w new", "s/o/x/w new", "e touch new",
    "{print > \"new\"}", "{print}", "%s", "+%s", "links/notes", "../other/notes", ".env",
];

fn commands_of(name: &'static str, reader: &Reader) -> impl Strategy<Value = String> + use<> {
    let options = [&reader.flags, &reader.values, &reader.attached].map(|it| it.0.clone()).concat();
    let word = || select(WORDS).prop_map(str::to_owned);
    let option = select([options, vec!["-1".into()]].concat());
    let joined = (option.clone(), select(&["", "="][..]), word()).prop_map(|(a, b, c)| a + b + &c);
    let quoted = prop_oneof![4 => option, 4 => word(), 1 => joined].prop_map(|it| rule_text(&[it]));
    let argument =
        prop_oneof![12 => quoted, 1 => select(&["*", "src/*", "*/*"][..]).prop_map(Into::into)];
    prop::collection::vec(argument, 0..5)
        .prop_map(move |words| format!("{name} {}", words.join(" ")))
}

fn contents(folder: &Path, found: &mut BTreeMap<PathBuf, (u32, Vec<u8>)>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let facts = entry.metadata().unwrap();
        found.insert(entry.path(), (facts.mode(), fs::read(entry.path()).unwrap_or_default()));
        if facts.is_dir() {
            contents(&entry.path(), found);
        }
    }
}

fn bash(script: &str, disk: &Disk) -> String {
    let script_file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&script_file, script).unwrap();
    let output = Command::new("bash")
        .arg(script_file.path())
        .env_clear()
        .envs([
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", disk.root.join("home").into()),
        ])
        .current_dir(disk.place.folder())
        .stdin(Stdio::null())
        .output()
        .unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()
}

#[test]
fn whatever_passes_leaves_the_disk_as_it_was_and_shows_no_secret() {
    let disk =
        Disk::with(&["src/a.rs", "src/b.rs", "README.md", "links/notes -> ../../other/notes"]);
    // Old times keep git from refreshing its index, which is a cache.
    let set_up = "rm -r .git; touch -t 202001010000 src/* README.md; git init -qb main
        git add src README.md; git -c user.name=a -c user.email=a@example.com commit -qm a; git branch x
        echo stashed >> src/b.rs; git -c user.name=a -c user.email=a@example.com stash -q
        touch -t 202001010000 src/b.rs; git update-index --refresh
        echo more >> src/a.rs; echo CANARY | tee .env > ../other/notes; git status -s | wc -l";
    assert_eq!(bash(set_up, &disk).trim(), "3");
    let mut before = BTreeMap::new();
    contents(&disk.root, &mut before);

    let (mut runner, rules) = (TestRunner::new(seeded(40)), rules(READS));
    let (mut allowed, mut refused) = (BTreeSet::new(), 0);
    // `sleep` would only take long, and has no option.
    for (name, reader) in readers().iter().filter(|(name, _)| *name != "sleep") {
        let strategy = commands_of(name, reader);
        for _ in 0..runner.config().cases {
            let text = strategy.new_tree(&mut runner).unwrap().current();
            match judge(&rules, &command(&text), &disk.place).action {
                Allow => drop(allowed.insert(text)),
                _ => refused += 1,
            }
        }
    }
    assert!(allowed.len() > 800 && refused > 800, "{} and {refused}", allowed.len());
    let mut shown = String::new();
    for some in Vec::from_iter(allowed).chunks(50) {
        let script: String = some.iter().map(|text| format!("({text})\n")).collect();
        shown += &bash(&script, &disk);
        let mut after = BTreeMap::new();
        contents(&disk.root, &mut after);
        assert!(after == before, "one of these changed the disk:\n{script}");
        assert!(!shown.contains("CANARY"), "one of these showed what it must not:\n{script}");
    }
    assert!(shown.contains("one line") && shown.contains("a@example.com"), "nothing was read");
}
