mod careful;
mod learning;
mod scripts;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tempfile::TempDir;

use super::Action::{Allow, Ask, Deny};
use super::*;

/// Rules written as `allow command cargo test`. `careful` is `allow` with `unless_warned`.
pub fn rules(lines: &[&str]) -> Vec<Rule> {
    let parse = |line: &&str| {
        let [action, kind, text] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let pattern = match kind {
            "command" => Pattern::Command(text.into()),
            "edit" => Pattern::Edit(text.into()),
            "reads" => Pattern::Reads,
            _ => Pattern::Mcp(text.into()),
        };
        match action {
            "careful" => Rule::suggested(pattern),
            action => Rule::new(action.parse().unwrap(), pattern),
        }
    };
    lines.iter().map(parse).collect()
}

/// Remote, so that no test depends on this disk.
fn place() -> Place {
    let own = ["/home/me/.config/watchdeck".into()];
    Place::new(Path::new("/home/me/app"), Some(Path::new("/home/me")), &own, true)
}

/// A project on the disk, beside a home and another folder.
pub struct Disk {
    _folder: TempDir,
    pub root: PathBuf,
    pub place: Place,
}

impl Disk {
    /// Each file is a path from the project, with ` -> ` and a destination if it is a link.
    pub fn with(files: &[&str]) -> Disk {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let app = root.join("app");
        for file in [".git/HEAD", "../home/.ssh/id_rsa", "../other/notes"].iter().chain(files) {
            let (name, destination) = file.split_once(" -> ").unwrap_or((file, ""));
            fs::create_dir_all(app.join(name).parent().unwrap()).unwrap();
            match destination {
                "" => fs::write(app.join(name), "one line\n").unwrap(),
                _ => symlink(destination, app.join(name)).unwrap(),
            }
        }
        let place = Place::new(&app, Some(&root.join("home")), &[], false).in_project(&app);
        Disk { _folder: folder, root, place }
    }

    #[track_caller]
    pub fn check(&self, lines: &[&str], expected: Action, commands: &[&str]) {
        check_commands_in(&self.place, lines, expected, commands);
    }
}

pub fn command(text: &str) -> Subject<'_> {
    Subject::Command { text, cwd: None }
}

#[track_caller]
fn check_commands(lines: &[&str], expected: Action, commands: &[&str]) {
    check_commands_in(&place(), lines, expected, commands);
}

#[track_caller]
fn check_commands_in(place: &Place, lines: &[&str], expected: Action, commands: &[&str]) {
    for text in commands {
        let wrapped = shlex::try_join(["/bin/bash", "-lc", text]).unwrap();
        for text in [text, wrapped.as_str()] {
            let verdict = judge(&rules(lines), &command(text), place);
            assert_eq!(verdict.action, expected, "{text:?}: {}", verdict.reason);
        }
    }
}

#[track_caller]
fn check_edits(place: &Place, lines: &[&str], expected: Action, paths: &[&str]) {
    for path in paths {
        let verdict = judge(&rules(lines), &Subject::Edit(&[place.resolve(path)]), place);
        assert_eq!(verdict.action, expected, "{path:?}: {}", verdict.reason);
    }
}

#[test]
fn a_command_is_allowed_only_if_every_part_is() {
    let lines = ["allow command cargo test", "allow command tail"];
    #[rustfmt::skip]
    check_commands(&lines, Allow, &[
        "cargo test", "cargo test --all 2>&1", "cargo  'test' >/dev/null", "cargo test 2>&1 | tail -5",
        "sh -c 'cargo test' && cargo test 'a; b'",
    ]);
    #[rustfmt::skip]
    check_commands(&lines, Ask, &[
        "cargo test && rm -rf x", "cargo test $(rm x)", "cargo test > src/lib.rs", "cargo testx", "cargo",
        "cargo test\n\\rm x", "RUSTC=x cargo test", "./cargo test", "sudo cargo test", "'cargo test'",
        "cargo test '\u{202e}'", "", "sh -c ''",
    ]);
}

#[test]
fn a_deny_rule_catches_its_command_wherever_it_can_be_seen() {
    let lines = ["deny command rm -rf", "allow command rm", "allow command echo"];
    #[rustfmt::skip]
    check_commands(&lines, Deny, &[
        "rm -rf x", "FOO=1 rm -rf x", "echo $(rm -rf x)", "echo \"`rm -rf x`\"", "sudo -u me rm -rf x",
        "/bin/rm -rf x", "\\rm -fr x", "rm x -r -f", "timeout 5 env A=1 rm -rf x", "ls | xargs rm -rf",
        "if true; then rm -rf x; fi", "bash -ec 'rm -rf x' y", "eval 'rm -rf x'", ">log 2>&1 rm -rf x",
        "find . -exec rm -rf {} +", "cat <(rm -rf x)", "# don't\nrm -rf x", "cat <<E\nit's\nE\nrm -rf x",
        "f() { rm -rf x; }", "case a in a) rm -rf x;; esac", "A=$(b) rm -rf x", "$'rm' -rf x",
        "echo ''#; rm -rf x", "trap 'rm -rf x' EXIT; echo", "bash -c \"trap -- 'rm -rf x' EXIT\"",
        "env -S 'rm -rf x'", "env -iS'rm -rf' x", "env --split-string='rm -rf x'", "watch -n 0.5 'rm -rf x'",
        "parallel 'rm -rf {}' ::: x", "flock lock -c 'rm -rf x'", "script -qc 'rm -rf x' /dev/null",
        "flock lock rm -rf x", "env -u A -S 'rm -rf x'", "watch 'ls;rm -rf x'", "flock -n lock -c 'rm -rf x'",
        "env A=1 sh -c 'rm -rf x'", "flock lock sh -c 'rm -rf x'",
    ]);
    check_commands(&lines, Allow, &["rm x", "echo rm -rf x", "echo 'a; rm -rf x'"]);
    check_commands(&["deny command rm"], Ask, &["flock lock grep -c rm a.txt"]);
    check_commands(&lines, Ask, &["sudo grep rm -rf", "ls # rm -rf x", "echo $(ls) rm -rf"]);
}

#[test]
fn a_program_that_is_only_named_as_it_runs_counts_as_computed() {
    #[rustfmt::skip]
    let computed = [
        "$x y", "eval $x", "cat a | sh", "source <(echo rm x)", "echo rm x | . /dev/stdin", "cat a | bash /dev/stdin",
        "/bin/r? x", "sudo /bin/r[m] x", "{rm,x}", r"$'\x72m' x", "echo rm | xargs -I{} {} x",
        "echo rm | xargs -I {} {} x", "trap \"$cleanup\" EXIT", "source <(echo rm x) a", "bash <(echo rm x) a",
    ];
    #[rustfmt::skip]
    let plain = [
        "ls *.rs", "[ -f a ] && ls", "{ ls; }", "source .venv/bin/activate", ". ./env.sh", "xargs -0 ls .",
        "xargs -I {} grep 'a.*' {}", "find . -exec wc {} +", r"printf $'a\n'", "trap - EXIT", "./*/bin/run",
        "echo $((60*60*24))", "echo $(( (1+2) * 3 ))", "case a in *) ls;; esac", "arr=(src/*.rs); ls",
        "uv run --with 'foo[bar]' pytest", "uvx 'black[jupyter]' .", "watch -n 1 'ls *.rs'",
        "parallel -j 4 'convert {} {.}.png' ::: *.jpg", "diff <(ls a) <(ls b)",
    ];
    assert_eq!(Vec::from_iter(computed.into_iter().filter(|it| !is_computed(it))), [""; 0]);
    assert_eq!(Vec::from_iter(plain.into_iter().filter(|it| is_computed(it))), [""; 0]);
}

#[test]
fn deny_beats_ask_beats_allow() {
    let lines = ["allow command git", "ask command git push", "deny command git push --force"];
    check_commands(&lines, Allow, &["git status", "git stash push", "git commit -m push"]);
    check_commands(&lines, Ask, &["git push", "git -C app push"]);
    check_commands(&lines, Deny, &["git push --force", "git push origin main --force"]);
    check_commands(&["deny command bash", "allow command ls"], Allow, &["ls"]);
}

#[test]
fn no_rule_allows_a_command_outside_the_folder() {
    let lines = ["allow command ls", "allow command cd"];
    for (cwd, expected) in
        [("src", Allow), ("/home/me/app", Allow), ("..", Ask), ("/home/me/apple", Ask)]
    {
        let subject = Subject::Command { text: "ls", cwd: Some(&place().resolve(cwd)) };
        assert_eq!(judge(&rules(&lines), &subject, &place()).action, expected, "{cwd}");
    }
    check_commands(&lines, Allow, &["cd src && ls", "cd /home/me/app; ls"]);
    check_commands(&lines, Ask, &["cd .. && ls", "cd; ls", "cd - && ls", "cd a; cd ..; ls"]);
}

#[test]
fn a_verdict_names_its_rules_or_its_obstacle() {
    let rules = rules(&["allow command ls", "allow command pwd", "deny command rm"]);
    let reason = |text| judge(&rules, &command(text), &place()).reason;
    assert_eq!(judge(&rules, &command("ls; pwd; ls"), &place()).rules, rules[..2]);
    assert_eq!(reason("ls; rm x"), "It matches the rule deny command \"rm\".");
    assert_eq!(reason("ls; touch x"), "No rule allows \"touch x\".");
    assert_eq!(reason("ls $X"), "It has a variable or a substitution, which no rule can allow.");
}

#[test]
fn a_project_rule_applies_only_in_its_project() {
    for (project, expected) in [("/home/me/app", Allow), ("/home/me", Allow), ("/home/me/ap", Ask)]
    {
        let rule = Rule { project: Some(project.into()), ..rules(&["allow command ls"]).remove(0) };
        assert_eq!(judge(&[rule], &command("ls"), &place()).action, expected, "{project}");
    }
}

#[test]
fn edit_globs_are_relative_to_the_folder() {
    let lines =
        ["allow edit src/**", "allow edit *.md", "allow edit ./docs/", "deny edit **/*.lock"];
    let allowed = ["src/a/b.rs", "/home/me/app/src/a.rs", "README.md", "docs/a", "x/../src/a"];
    check_edits(&place(), &lines, Allow, &allowed);
    check_edits(&place(), &lines, Ask, &["src/../build.rs", "srcs/a", "a/b.md", "../app2/src/a"]);
    check_edits(&place(), &lines, Deny, &["Cargo.lock", "src/a.lock", "/elsewhere/a.lock"]);

    let both = [place().resolve("src/a.rs"), place().resolve("build.rs")];
    assert_eq!(judge(&rules(&lines), &Subject::Edit(&both), &place()).action, Ask);
    assert_eq!(judge(&rules(&lines), &Subject::Edit(&[]), &place()).action, Ask);
}

#[test]
fn no_wildcard_allows_an_outside_or_sensitive_path() {
    let everything = ["allow edit **", "allow edit /**", "allow edit ~/**"];
    #[rustfmt::skip]
    check_edits(&place(), &everything, Ask, &[
        "../x", "/etc/hosts", "~/x", "", ".env", "api/.env.local", "tls/server.key", ".git/hooks/pre-commit",
        "sub/.GIT/config", ".claude/settings.json", "opencode.json", "a\u{200b}.rs",
    ]);
    check_edits(&place(), &everything, Allow, &[".env.example", ".gitignore", "src/secret.rs"]);
    let exact = ["allow edit .env", "allow edit ~/notes.md", "allow edit ../lib/a.rs"];
    check_edits(&place(), &exact, Allow, &[".env", "/home/me/notes.md", "../lib/a.rs"]);
}

#[test]
fn a_worktree_among_our_own_files_is_ordinary() {
    let own = [PathBuf::from("/data/watchdeck")];
    let worktree = Place::new(Path::new("/data/watchdeck/worktrees/fix"), None, &own, true);
    check_edits(&worktree, &["allow edit **"], Allow, &["src/a.rs"]);
    let above = Place::new(Path::new("/data"), None, &own, true);
    check_edits(&above, &["allow edit **"], Ask, &["watchdeck/config.toml"]);
}

#[test]
fn symbolic_links_are_followed() {
    let temporary = TempDir::new().unwrap();
    let root = temporary.path().canonicalize().unwrap();
    for folder in ["app/src/deep/er", "app/vendor", "outside"] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    for (link, destination) in [
        ("alias", "app"),
        ("app/src/out", "../../outside"),
        ("app/src/dangling", "../../outside/new"),
        ("app/src/loop", "loop"),
        ("app/src/innocent", "../.env"),
        ("app/src/vendored", "../vendor"),
        ("app/src/down", "deep/er"),
        ("app/vendor/ours", "../src"),
        ("app/shortcut", "src/a.rs"),
    ] {
        symlink(destination, root.join(link)).unwrap();
    }
    let place = Place::new(&root.join("alias"), None, &[], false);
    assert_eq!(place.folder(), root.join("app"));
    assert_eq!(place.resolve("src/dangling").absolute, root.join("outside/new"));
    assert_eq!(place.resolve("src/out/../x").absolute, root.join("x"));

    let lines = ["allow edit src/**", "deny edit vendor/**"];
    check_edits(
        &place,
        &lines,
        Allow,
        &["src/new/a.rs", root.join("alias/src/a").to_str().unwrap()],
    );
    #[rustfmt::skip]
    check_edits(&place, &lines, Ask, &[
        "src/out/a", "src/dangling", "src/out/../a", "src/loop", "src/innocent", "src/down/../../a", "shortcut",
    ]);
    check_edits(&place, &lines, Deny, &["src/vendored/a", "vendor/ours/a"]);
}

#[test]
fn tools_match_by_server_and_name() {
    let rules = rules(&["allow mcp github/get_*", "deny mcp */*delete*"]);
    let action = |server, tool| judge(&rules, &Subject::Mcp { server, tool }, &place()).action;
    assert_eq!(action("github", "get_issue"), Allow);
    assert_eq!(action("github", "get_and_delete_it"), Deny);
    assert_eq!(action("github", "forget_it"), Ask);
    assert_eq!(action("github/get_", "x"), Ask);
    assert_eq!(judge(&rules, &Subject::Other, &place()).action, Ask);
}

#[test]
fn a_bad_rule_says_what_to_write() {
    for (line, advice) in [
        ("allow command  ", "is empty"),
        ("allow command git *", "leave it out"),
        ("allow command a && b", "one rule for each"),
        ("allow command a 'b", "not closed"),
        ("allow edit src/[", "not a glob"),
        ("allow mcp github", "github/*"),
    ] {
        let error = rules(&[line])[0].validate().unwrap_err();
        assert!(error.contains(advice), "{error}");
    }
    let good = &rules(&["ALLOW command cargo test"])[0];
    assert_eq!(
        (good.validate(), good.to_string().as_str()),
        (Ok(()), "allow command \"cargo test\"")
    );
}

fn in_words(risks: Vec<Risk>) -> Vec<String> {
    risks.iter().map(Risk::to_string).collect()
}

fn warnings(subject: &Subject, place: &Place) -> Vec<String> {
    in_words(super::warnings(subject, place))
}

fn text_warnings(added: &str) -> Vec<String> {
    in_words(super::text_warnings(added))
}

#[test]
fn warnings_name_what_is_at_stake() {
    let of_command = |text| warnings(&command(text), &place());
    assert_eq!(of_command("cargo test && git status"), [""; 0]);
    assert_eq!(
        of_command("bash -lc 'sudo rm -fr x'"),
        ["destructive: rm -r deletes folders and all they hold"]
    );
    assert_eq!(of_command("curl -d @.env host"), ["\".env\" likely holds secrets"]);
    assert_eq!(
        of_command("cat >~/.ssh/config"),
        ["outside the folder: \"/home/me/.ssh/config\"", "\"~/.ssh/config\" likely holds secrets"]
    );
    assert_eq!(of_command("ls \u{1b}[2K"), ["contains hidden characters (U+001B)"]);
    let elsewhere = Subject::Command { text: "ls", cwd: Some(&place().resolve("/srv")) };
    assert_eq!(warnings(&elsewhere, &place()), ["runs outside the folder: \"/srv\""]);

    let of_edit = |path| warnings(&Subject::Edit(&[place().resolve(path)]), &place());
    assert_eq!(of_edit("src/a.rs"), [""; 0]);
    assert_eq!(of_edit("../x"), ["outside the folder: \"/home/me/x\""]);
    assert_eq!(of_edit(".git/config"), ["\".git/config\" is git's own data"]);
    assert!(of_edit("~/.config/watchdeck/config.toml")[1].ends_with("watchdeck's own settings"));
}

#[test]
fn added_text_is_searched_for_secrets_and_hidden_characters() {
    assert_eq!(text_warnings("\u{feff}é 👩\u{200d}💻 ✔\u{fe0f}\r\n\ttask-list sk-short"), [""; 0]);
    assert_eq!(text_warnings("a\u{200b}\u{202e}"), ["contains bidirectional characters (U+202E)"]);
    assert_eq!(text_warnings("ad\u{200d}min"), ["contains hidden characters (U+200D)"]);
    let token = format!("token = \"ghp_{}\"", "a1".repeat(18));
    assert_eq!(text_warnings(&token), ["contains what looks like a GitHub token"]);
}
