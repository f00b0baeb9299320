//! `watchdeck doctor`: what works, what does not, and how to fix each.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use futures_util::future::{join, join_all};
use serde::Serialize;
use tokio::sync::mpsc;

use super::args::Form;
use super::output::{print, print_json};
use super::{Client, space};
use crate::agent::{self, Launch, Opening};
use crate::api::{Origin, PROTOCOL, request};
use crate::client::{Link, upgrade_advice};
use crate::config::{Agent, Config, McpServer, Paths, find_program, tilde};
use crate::mcp_client;
use crate::profile::Profile;
use crate::session::{Asks, Control, Event, Level, Mode, Policy};
use crate::text::count;

const LITTLE_ROOM: u64 = 100_000_000;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Health {
    Ok,
    /// Nothing is broken, but something is missing or worth knowing.
    Note,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    status: Health,
    detail: String,
}

fn finding(check: &str, status: Health, detail: impl Into<String>) -> Finding {
    Finding { check: check.into(), status, detail: detail.into() }
}

fn judged(check: &str, outcome: Result<String, String>) -> Finding {
    outcome.map_or_else(
        |cause| finding(check, Health::Problem, cause),
        |detail| finding(check, Health::Ok, detail),
    )
}

impl Client {
    pub(super) async fn doctor(&self, form: Form) -> Result<()> {
        let origin = self.origin();
        let config = Config::load(&self.paths.config).map_err(|mistake| mistake.to_string());
        let described = config.clone().and_then(|config| {
            (self.check_looks)(&config, &self.paths).map_err(|error| error.to_string())?;
            let exists = if self.paths.config.exists() {
                count(config.rules.len(), "rule")
            } else {
                "no file, and none is needed".into()
            };
            Ok(format!("{}: {exists}", tilde(&self.paths.config)))
        });
        let mut findings = vec![judged("config", described)];
        findings.extend(check_hub(&self.paths).await);
        if let Ok(config) = &config {
            let servers = join_all(config.mcp.iter().map(|server| check_server(server, &origin)));
            let (agents, servers) = join(check_agents(config, &origin), servers).await;
            findings.extend(agents.into_iter().chain(servers));
        }
        findings.extend([check_git(&origin), check_terminal()]);
        if form.json { print_json(&findings) } else { print_findings(&findings) }?;
        match findings.iter().filter(|finding| finding.status == Health::Problem).count() {
            0 => Ok(()),
            problems => bail!("{} found", count(problems, "problem")),
        }
    }
}

/// Starting a hub is the test of the data folder, the journal and the socket.
async fn check_hub(paths: &Paths) -> Vec<Finding> {
    let hub = match Link::connect(paths).await {
        Ok((hub, _)) => hub,
        Err(error) => return vec![finding("hub", Health::Problem, format!("{error:#}"))],
    };
    let sessions = count(hub.status().live_sessions, "live session");
    let detail = format!("protocol {PROTOCOL}, {sessions}, data in {}", tilde(&paths.data));
    let state = match (&hub.status().trouble, upgrade_advice(hub.status())) {
        (Some(trouble), _) => finding("hub", Health::Problem, trouble),
        (None, Some(advice)) => finding("hub", Health::Note, format!("{detail}\n{advice}")),
        (None, None) => finding("hub", Health::Ok, detail),
    };
    let disk = match hub.call(request::Usage {}).await {
        Ok(usage) if usage.free.is_some_and(|free| free < LITTLE_ROOM) => {
            let detail = format!("{}\nThe disk is nearly full.", space::describe(&usage));
            finding("disk", Health::Note, detail)
        }
        Ok(usage) => finding("disk", Health::Ok, space::describe(&usage)),
        Err(error) => finding("disk", Health::Note, format!("It was not measured. {error:#}")),
    };
    vec![state, disk]
}

fn print_findings(findings: &[Finding]) -> Result<()> {
    let widest =
        findings.iter().map(|finding| finding.check.chars().count()).max().unwrap_or_default();
    findings.iter().try_for_each(|Finding { check, status, detail }| {
        let mark = ["ok  ", "note", "FAIL"][*status as usize];
        print(&format!(
            "{mark}  {check:widest$}  {}",
            detail.replace('\n', &format!("\n{:1$}", "", widest + 8))
        ))
    })
}

async fn check_agents(config: &Config, origin: &Origin) -> Vec<Finding> {
    let is_installed = |agent: &Agent| {
        agent.check_installed(&agent.environment(&origin.env), &origin.folder).is_ok()
    };
    let (present, absent): (Vec<&Agent>, Vec<&Agent>) =
        config.agents.iter().partition(|agent| agent.configured || is_installed(agent));
    let mut findings = join_all(present.iter().map(|agent| check_agent(agent, origin))).await;
    if present.is_empty() {
        let ways: Vec<String> = absent
            .iter()
            .take(4)
            .map(|agent| format!("for {}, {}", agent.name, agent.how_to_install()))
            .collect();
        findings.push(finding(
            "agents",
            Health::Problem,
            format!("None is installed. To get one:\n{}", ways.join("\n")),
        ));
    } else if !absent.is_empty() {
        let names: Vec<&str> = absent.iter().map(|agent| agent.name.as_str()).collect();
        findings.push(finding(
            "agents",
            Health::Note,
            format!("not installed: {}", names.join(", ")),
        ));
    }
    findings
}

/// Opens a conversation and sends no prompt, so it costs nothing.
async fn check_agent(agent: &Agent, origin: &Origin) -> Finding {
    let cwd = if agent.remote { "/".into() } else { origin.folder.display().to_string() };
    let launch = Launch::new(
        agent.clone(),
        &origin.env,
        &origin.folder,
        Opening { cwd, settings: agent.settings.clone(), ..Opening::default() },
    );
    let ((orders, taken), (events, mut heard)) = (mpsc::channel(1), mpsc::channel(1));
    tokio::spawn(agent::run(launch, taken, events));
    let policy = agent.settings.get(Control::MODE).cloned().map(Policy::from).unwrap_or_default();
    let (mut orders, mut mode, mut outcome) = (Some(orders), Mode::default(), None);
    let mut notes = Vec::new();
    while let Some(batch) = heard.recv().await {
        for event in batch {
            match event {
                Event::Mode(reported) => mode = policy.shown_with(&reported),
                Event::Notice(Level::Warning, text) => notes.push(text),
                Event::SignedOut(cause) | Event::Exited { cause } => {
                    outcome = outcome.or(Some(Err(cause)));
                }
                Event::Ready { version, .. } if orders.take().is_some() => {
                    outcome = outcome.or(Some(Ok(version)));
                }
                _ => {}
            }
        }
    }
    let check = format!("agent {}", agent.name);
    let version = match outcome.unwrap_or_else(|| Err("It gave no answer".into())) {
        Ok(version) => version,
        Err(cause) => return finding(&check, Health::Problem, cause),
    };
    let number = version.as_ref().map(|version| format!("{version} ")).unwrap_or_default();
    let mut detail = format!("{number}starts in mode \"{}\"", mode.name);
    let caution = mode.asks.caution().filter(|_| mode.asks != Asks::OutsideSandbox);
    detail.extend(caution.map(|caution| format!(", in which {caution}")));
    let untested = version.and_then(|version| untested(agent, &version));
    let status = if caution.is_some() || untested.is_some() { Health::Note } else { Health::Ok };
    notes.extend(untested);
    finding(&check, status, [vec![detail], notes].concat().join("\n"))
}

/// The remark on a version of a preset's agent that watchdeck was not tested with.
fn untested(agent: &Agent, version: &str) -> Option<String> {
    match Profile::tested_versions(agent.preset?).as_slice() {
        [] => Some(format!("Version {version} is untested, as is every other.")),
        tested if tested.contains(&version) => None,
        tested => Some(format!("Version {version} is untested. Tested: {}.", tested.join(", "))),
    }
}

async fn check_server(server: &McpServer, origin: &Origin) -> Finding {
    let inspected = mcp_client::inspect(server, &origin.env, &origin.folder).await;
    let way_out = |cause| format!("{cause}\nCorrect [mcp.{}] in the config.", server.name);
    judged(
        &format!("mcp {}", server.name),
        inspected.map(|found| count(found.tools.len(), "tool")).map_err(way_out),
    )
}

fn check_git(origin: &Origin) -> Finding {
    let asked = find_program("git", &origin.env, &origin.folder)
        .and_then(|git| std::process::Command::new(git).arg("--version").output().ok());
    match asked.filter(|output| output.status.success()) {
        Some(output) => judge_git(String::from_utf8_lossy(&output.stdout).trim()),
        None => finding(
            "git",
            Health::Note,
            "It is not on PATH. Install it for worktrees, diff and undo.",
        ),
    }
}

fn judge_git(version: &str) -> Finding {
    let numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    if numbers.take(2).lt([2, 38]) {
        return finding(
            "git",
            Health::Note,
            format!("{version}. Upgrade to 2.38 to merge worktrees."),
        );
    }
    finding("git", Health::Ok, version)
}

fn check_terminal() -> Finding {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let Some((columns, rows)) =
        crossterm::terminal::size().ok().filter(|_| std::io::stdout().is_terminal())
    else {
        return finding(
            "terminal",
            Health::Note,
            "The output is not a terminal, so none was checked.",
        );
    };
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
    let notes = [
        (
            variable("TERM").is_none_or(|term| term == "dumb"),
            "TERM names no terminal. Set it, for example to xterm-256color.",
        ),
        (columns < 80 || rows < 24, "The deck is meant for 80x24 or more. Enlarge the window."),
        (
            !locale.to_lowercase().contains("utf"),
            "The locale is not UTF-8. Set LANG=C.UTF-8, or `ascii = true` under [ui].",
        ),
        (
            variable("COLORTERM").is_none(),
            "Colours are reduced. If the terminal has true colour, set COLORTERM=truecolor.",
        ),
        (
            variable("TMUX").is_some(),
            "In tmux, copying needs `set -g set-clipboard on`, and desktop notices `set -g allow-passthrough on`.",
        ),
    ];
    let notes: Vec<&str> =
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect();
    let status = if notes.is_empty() { Health::Ok } else { Health::Note };
    finding(
        "terminal",
        status,
        [format!("{columns}x{rows}"), notes.join("\n")].join("\n").trim_end(),
    )
}

#[test]
fn a_git_that_cannot_merge_is_noted() {
    let advises = |version| judge_git(version).detail.contains("Upgrade");
    assert!(advises("git version 2.37.9") && advises("git version 2.9.0"));
    assert!(!advises("git version 2.38.0") && !advises("git version 3.0.1 (Apple Git-1)"));
}

#[test]
fn an_untested_version_is_named() {
    let agent = Agent { preset: Some("opencode"), ..Agent::default() };
    assert_eq!(untested(&agent, "2.2.5"), None);
    let remark = "Version 3.0.0 is untested. Tested: 1.19.5, 2.2.5.";
    assert_eq!(untested(&agent, "3.0.0").unwrap(), remark);
    assert_eq!(untested(&Agent::default(), "3.0.0"), None);
}
