//! Rules with `unless_warned`, the warnings that stop them, and the suggestions that have it.

use super::*;

#[test]
fn a_warning_stops_a_careful_rule() {
    let disk = Disk::with(&["src/a.rs", ".env"]);
    let prefixes = ["git", "gh", "npm", "cat", "rg", "find", "doppler", "mkdir", "go test", "grep"];
    let lines = prefixes.map(|prefix| format!("careful command {prefix}"));
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    #[rustfmt::skip]
    disk.check(&lines, Ask, &[
        "git push --force", "git push -uqvnf", "git push --force-w origin", "git push origin +main", "git push origin :old",
        "git reset --har", "git checkout -- .", "git checkout src/a.rs", "git checkout main src", "git branch -D x",
        "git stash clear", "git worktree remove --force x", "git filter-branch", "git restore -SW a", "git rebase -x ls",
        "git config core.hooksPath x", "git -c core.pager=x log", "gh api x -X DELETE", "gh api --method=delete x",
        "gh api -XPUT x", "gh repo delete --yes", "gh pr merge 1", "npm publish", "cat ~/.ssh/id_rsa", "cat .e*",
        "rg --pre x y", "find . -name x -o -delete", "doppler run -- rm -rf src", "mkdir ~/x", "mkdir .git/hooks",
        "git log --output=x", "grep -rz x .", "cat /proc/self/environ", "git checkout '*.rs'", "git checkout HEAD :/",
        "git checkout --pathspec-from-file=x", "git switch --force-create main", "git clean -fd -e -n", "git clean -fd -en",
        "go test -exec x", "grep -r token ~", "git commit -m ghp_a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1a1",
    ]);
    #[rustfmt::skip]
    disk.check(&lines, Allow, &[
        "git push -u origin main", "git checkout main", "git checkout -b src", "git restore --staged a", "git clean -n",
        "git branch -d x", "git add .claude/settings.json", "git commit -m 'ignore .env'", "gh api x -f a=patch",
        "npm publish --dry-run", "git config --get core.hooksPath", "mkdir /tmp/watchdeck-test", "npm rm x",
    ]);
}

#[test]
fn a_careful_rule_covers_the_very_thing_that_it_spells_out() {
    let disk = Disk::with(&[".env"]);
    let lines = ["git push --force-with-lease", "rm -f a.txt", "cat .env", "unlink"];
    let lines = lines.map(|prefix| format!("careful command {prefix}"));
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    let spelled = ["git push --force-with-lease origin x", "rm -f a.txt", "cat .env", "unlink a"];
    disk.check(&lines, Allow, &spelled);
    #[rustfmt::skip]
    disk.check(&lines, Ask, &[
        "git push --force-with-lease --force", "git push --force-with-lease --delete x", "rm -f a.txt b.txt",
        "rm -f a.txt -r /home/user/x", "cat .env ~/.ssh/id_rsa", "unlink ../other/notes",
    ]);
}

#[test]
fn noise_earns_no_warning() {
    let disk = Disk::with(&[]);
    #[rustfmt::skip]
    let quiet = [
        "cat .claude/skills/a/SKILL.md", "sed -n 1p ~/.codex/skills/a.md", "ls .git", "grep -r x . --exclude-dir=.git",
        "cargo test > /tmp/watchdeck-test.log", "rm -rf /tmp/watchdeck-test", "grep process.env.key a", "jq .key a",
        "git commit -F - <<'EOF'\na > / b\nEOF", "find . -not -path './.git/*' -exec wc {} +",
    ];
    for text in quiet {
        assert_eq!(warnings(&command(text), &disk.place), [""; 0], "{text}");
    }
    let neighbour = format!("rm -rf {}", disk.root.join("other").display());
    for text in
        ["rm -rf /tmp/*", "rm -rf /tmp", &neighbour, "cat ~/.codex/auth.json", "cp a .git/b"]
    {
        assert_ne!(warnings(&command(text), &disk.place), [""; 0], "{text}");
    }
}

fn names(rules: Vec<Rule>) -> Vec<String> {
    assert!(rules.iter().all(|rule| rule.unless_warned && rule.validate().is_ok()), "{rules:?}");
    let name = |rule: &Rule| {
        format!("{}{}", if rule.exact { "=" } else { "" }, rule.pattern.text().unwrap_or("reads"))
    };
    rules.iter().map(name).collect()
}

#[test]
fn suggestions_are_useful_but_never_a_blank_cheque() {
    let disk = Disk::with(&[]);
    let cases: &[(&str, &[&str])] = &[
        ("/bin/bash -lc 'cargo test --all 2>&1'", &["cargo test"]),
        ("cd web && npm run build -- -w | tail -3", &["npm run build", "reads"]),
        ("sed -n '1,220p' a", &["reads"]),
        ("python3 -m pytest -q", &["python3 -m pytest"]),
        ("bash scripts/ci.sh fast", &["bash scripts/ci.sh"]),
        ("git -C app add .", &["git add"]),
        ("env CI=1 pnpm --filter web test", &["pnpm test"]),
        ("mise run lint", &["mise run lint"]),
        ("rtk git log -3", &["rtk git log"]),
        ("doppler run -p x -- bun test a", &["doppler run -p x -- bun test"]),
        ("gh repo view --json name", &["gh repo view"]),
        ("unknown deploy now", &["unknown deploy"]),
        ("unknown --flag", &["=unknown --flag"]),
        ("make", &["=make"]),
        ("git clean -n", &["=git clean -n"]),
        ("npm publish --dry-run", &["=npm publish --dry-run"]),
        ("cargo +nightly fmt", &["cargo +nightly fmt"]),
        ("unknown npm test", &["unknown npm test"]),
        ("unknown /tmp/lock make", &["=unknown /tmp/lock make"]),
        ("rm -rf build", &["=rm -rf build"]),
    ];
    for (text, expected) in cases {
        assert_eq!(names(suggest(&[], &command(text), &disk.place)), *expected, "{text}");
    }
    #[rustfmt::skip]
    let unbounded = [
        "python3 -c 'print(1)'", "python3.12", "bash", "sudo ls", "uv run python", "cargo test > log", "rm a.txt",
        "cargo test && python3 -c 1", "git push --force", "tmux new x", "psql -c x", "git config a b", "cat .env",
        "sed -i s/a/b/ c", "watchdeck approve 1", "rtk", "conda run -n base pytest", "printf %d 3",
    ];
    for text in unbounded {
        assert_eq!(suggest(&[], &command(text), &disk.place), [], "{text}");
    }
}

#[test]
fn only_what_is_missing_is_suggested_and_only_if_it_would_do() {
    let disk = Disk::with(&[]);
    let of =
        |lines: &[&str], subject: &Subject| names(suggest(&rules(lines), subject, &disk.place));
    let tests = command("cargo test | tail");
    assert_eq!(of(&["allow reads true"], &tests), ["cargo test"]);
    assert_eq!(of(&["allow reads true", "allow command cargo"], &tests), [""; 0]);
    assert_eq!(of(&["ask command cargo"], &tests), [""; 0]);

    let files =
        ["src/a/b.rs", "api/.env", "app/[id].tsx", "{a}.md"].map(|it| disk.place.resolve(it));
    assert_eq!(
        of(&["allow edit app/**"], &Subject::Edit(&files)),
        ["src/**", "api/.env", "[{]a[}].md"]
    );
    assert_eq!(of(&[], &Subject::Mcp { server: "docs", tool: "get" }), ["docs/get"]);
}

#[test]
fn wide_rules_are_known() {
    let is_wide = |line| rules(&[line])[0].is_wide();
    for line in [
        "allow command git",
        "allow command git push",
        "careful command python3",
        "careful command bash -lc",
        "careful command git",
        "careful command git clean",
    ] {
        assert!(is_wide(line), "{line}");
    }
    for line in ["careful command git push", "allow command git status", "deny command git"] {
        assert!(!is_wide(line), "{line}");
    }
}
