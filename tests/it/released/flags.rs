//! Every command line that a release's help allows still works. The help's prose may change.

use std::collections::{BTreeMap, BTreeSet};

use super::{Release, assert_caught};
use crate::support::Home;

/// What one help page says of a command's syntax.
#[derive(Default)]
struct Syntax {
    /// What may be written. A later version may add to it.
    offers: BTreeSet<String>,
    /// What must be written. A later version may not add to it.
    demands: BTreeSet<String>,
}

/// The entries of a page by section, each with its wrapped lines joined.
fn entries(page: &str) -> BTreeMap<&str, Vec<String>> {
    let mut sections = BTreeMap::<&str, Vec<String>>::new();
    let mut heading = "";
    for line in page.lines().filter(|line| !line.trim().is_empty()) {
        let text = line.trim_start();
        let indent = line.len() - text.len();
        let section = sections.entry(heading).or_default();
        match section.last_mut() {
            _ if indent == 0 => heading = line,
            Some(entry) if indent > 6 => *entry += &format!("  {text}"),
            _ => section.push(text.to_owned()),
        }
    }
    sections
}

/// The text in an entry's `[label: …]`.
fn bracketed(entry: &str, label: &str) -> Option<String> {
    let entry = entry.split_whitespace().collect::<Vec<_>>().join(" ");
    Some(entry.split_once(&format!("[{label}: "))?.1.split_once(']')?.0.to_owned())
}

impl Syntax {
    fn of(page: &str) -> Syntax {
        let mut syntax = Syntax::default();
        for (heading, entries) in entries(page) {
            for (index, entry) in entries.iter().enumerate() {
                let head = entry.split("  ").next().unwrap();
                let name = match heading {
                    "Commands:" => format!("command {head}"),
                    "Arguments:" => syntax.argument(index + 1, head),
                    _ if head.starts_with('-') => syntax.option(head),
                    _ => continue,
                };
                for value in bracketed(entry, "possible values").iter().flat_map(|v| v.split(", "))
                {
                    syntax.offers.insert(format!("{name} takes {value}"));
                }
                if let Some(default) = bracketed(entry, "default") {
                    syntax.offers.insert(format!("{name} defaults to {default}"));
                }
                syntax.offers.insert(name);
            }
        }
        let usage = page.lines().find_map(|line| line.strip_prefix("Usage: ")).expect("no usage");
        // In a choice such as `<--edit <PATH>|--mcp <TOOL>>`, only the first word stands for it.
        for word in usage.split(' ').filter(|word| word.trim_start_matches('<').starts_with("--")) {
            syntax.demands.insert(format!("option {}", word.trim_start_matches('<')));
        }
        syntax
    }

    /// Takes in `<SESSION>...` or `[PROMPT]`, and returns its name.
    fn argument(&mut self, position: usize, head: &str) -> String {
        let name = format!("argument {position}, {}", head.trim_matches(['<', '>', '[', ']', '.']));
        if head.starts_with('<') {
            self.demands.insert(name.clone());
        }
        if head.ends_with("...") {
            self.offers.insert(format!("{name} repeats"));
        }
        name
    }

    /// Takes in `-a, --agent <AGENT>` or `--json`, and returns its name.
    fn option(&mut self, head: &str) -> String {
        let (flags, value) = head.split_once(" <").unzip();
        let flags = flags.unwrap_or(head);
        let (short, long) = flags.split_once(", ").unwrap_or(("", flags));
        let name = format!("option {long}");
        if !short.is_empty() {
            self.offers.insert(format!("{name} is also {short}"));
        }
        self.offers
            .insert(format!("{name} has {} value", if value.is_some() { "a" } else { "no" }));
        name
    }
}

fn compare(command: &str, old: &str, new: &str) -> Vec<String> {
    let (old, new) = (Syntax::of(old), Syntax::of(new));
    assert!(old.offers.contains("option --help"), "the old help of {command} was misread");
    let lost = old.offers.difference(&new.offers).map(|offer| format!("has lost: {offer}"));
    let added = new.demands.difference(&old.demands).map(|demand| format!("now needs {demand}"));
    lost.chain(added).map(|fault| format!("`{command}` {fault}")).collect()
}

/// Each command line in `help.txt`, with the page that it printed.
fn pages(help: &str) -> BTreeMap<&str, &str> {
    let pages = help.strip_prefix("$ ").unwrap().split("\n$ ");
    pages.map(|page| page.split_once('\n').unwrap()).collect()
}

#[test]
fn every_command_keeps_its_flags_arguments_values_and_defaults() {
    let home = Home::new();
    for release in Release::all() {
        let mut faults = Vec::new();
        for (command, old) in pages(&release.read("help.txt")) {
            let args: Vec<&str> = command.split(' ').skip(1).collect();
            faults.extend(compare(command, old, &home.ok(&args)));
        }
        release.assert_kept(&faults);
    }
}

#[test]
fn a_changed_flag_is_caught_and_a_new_one_is_not() {
    let help = Release::all()[0].read("help.txt");
    let check = |command: &str, from: &str, to: &str| {
        let old = pages(&help)[command];
        assert!(old.contains(from), "no {from:?} in:\n{old}");
        compare(command, old, &old.replace(from, to))
    };
    let run = "watchdeck run -h";
    assert_eq!(check(run, "Options:\n", "Options:\n      --new <N>  New [default: 1]\n"), [""; 0]);
    assert_eq!(check(run, "all, none]", "all, some, none]"), [""; 0]);
    assert_eq!(check(run, "The agent to start", "Other words"), [""; 0]);
    for (command, from, to, fault) in [
        ("watchdeck -h", "  undo ", "  back ", "lost: command undo"),
        (run, "--effort", "--thinking", "lost: option --effort"),
        (run, "-a, --agent", "    --agent", "--agent is also -a"),
        (run, "--worktree  ", "--worktree <B>  ", "--worktree has no value"),
        (run, "--thread <ID>", "--thread", "--thread has a value"),
        (run, "all, none]", "all]", "--approve takes none"),
        (run, "[default: rules]", "[default: all]", "--approve defaults to rules"),
        (run, "[PROMPT]", "<PROMPT>", "now needs argument 1, PROMPT"),
        (run, "[OPTIONS]", "[OPTIONS] --name <NAME>", "now needs option --name"),
        ("watchdeck search -h", "<TEXT>...", "<TEXT>", "TEXT repeats"),
        ("watchdeck rename -h", "  <SESSION>  ", "  <NAME>  ", "lost: argument 1, SESSION"),
    ] {
        assert_caught(&check(command, from, to), fault);
    }
}
