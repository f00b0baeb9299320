//! The command line: a client of the hub, like the deck.

mod approvals;
mod args;
mod cost;
mod doctor;
mod export;
mod going_back;
mod hub;
mod mcp;
mod output;
mod outside;
mod quota;
mod rules;
mod run;
mod sessions;
mod shipping;
mod space;
mod work;

use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap::error::ErrorKind;

use self::args::Options;
pub use self::args::{Cli, HubVerb, Verb};
pub use self::mcp::McpVerb;
pub use self::output::{print_json, remark};
use crate::api::{NewSession, Origin, Portion, Shipment, Undo, request};
use crate::client::Link;
use crate::config::{CheckLooks, Paths};
use crate::session::{Control, Header, Mode};

pub async fn obey(verb: Verb, paths: Paths, check_looks: CheckLooks) -> Result<()> {
    Client { paths, check_looks }.obey(verb).await
}

fn usage_error(message: &str) -> anyhow::Error {
    Cli::command().error(ErrorKind::MissingRequiredArgument, message).into()
}

/// The sessions that the deck is to start with, and the folder for later ones.
pub fn deck_sessions(arguments: Cli) -> Result<(Vec<NewSession>, Option<String>)> {
    let Cli { agents, prompt, options, .. } = arguments;
    let only_folder = Options { cwd: options.cwd.clone(), ..Options::default() };
    if agents.is_empty() && (prompt.is_some() || options != only_folder) {
        return Err(usage_error("these options are for a new session; name its agent with -a"));
    }
    let prompt = prompt.map(|prompt| read_prompt(Some(prompt))).transpose()?;
    let session = |(index, agent): (usize, &String)| {
        let mut session = new_session(agent, options.clone(), prompt.clone());
        if agents.len() > 1 {
            session.name = session.name.map(|name| format!("{name}-{}", index + 1));
        }
        session
    };
    Ok((agents.iter().enumerate().map(session).collect(), options.cwd))
}

fn new_session(agent: &str, options: Options, prompt: Option<String>) -> NewSession {
    let Options { cwd, name, model, effort, mode, worktree, budget, agent_args, thread } = options;
    let mode = mode
        .map(|mode| Some(mode.to_lowercase()).filter(|ours| Mode::is_ours(ours)).unwrap_or(mode));
    let settings = [(Control::MODEL, model), (Control::EFFORT, effort), (Control::MODE, mode)];
    NewSession {
        agent: agent.to_owned(),
        settings: settings
            .into_iter()
            .filter_map(|(id, value)| Some((id.into(), value?)))
            .collect(),
        budget: budget.unwrap_or_default(),
        cwd,
        name,
        worktree,
        agent_args,
        thread,
        prompt,
        ..NewSession::default()
    }
}

fn read_prompt(given: Option<String>) -> Result<String> {
    let prompt = match given {
        Some(prompt) if prompt != "-" => prompt,
        None if io::stdin().is_terminal() => String::new(),
        _ => io::read_to_string(io::stdin())
            .context("Cannot read the prompt from stdin")?
            .trim_end()
            .to_owned(),
    };
    if prompt.trim().is_empty() {
        return Err(usage_error("the prompt is empty; give it as an argument or on stdin"));
    }
    Ok(prompt)
}

struct Client {
    paths: Paths,
    check_looks: CheckLooks,
}

impl Client {
    async fn hub(&self) -> Result<Link> {
        Ok(Link::connect(&self.paths).await?.0)
    }

    async fn find(&self, name: &str) -> Result<(Link, Header)> {
        let hub = self.hub().await?;
        let header = hub.call(request::Find { name: name.to_owned() }).await?;
        Ok((hub, header))
    }

    fn origin(&self) -> Origin {
        Origin::here(&self.paths)
    }

    async fn obey(&self, verb: Verb) -> Result<()> {
        match verb {
            Verb::Run { agent, options, approve, form, prompt } => {
                self.run(new_session(&agent, options, Some(read_prompt(prompt)?)), approve, form)
                    .await
            }
            Verb::New { agent, options, prompt, form } => {
                let prompt = prompt.map(|prompt| read_prompt(Some(prompt))).transpose()?;
                self.start(new_session(&agent, options, prompt), form).await
            }
            Verb::Send { named, prompt, steer, form } => {
                self.send(&named.session, read_prompt(prompt)?, steer, form).await
            }
            Verb::Interrupt { named, form } => {
                self.change(&named.session, form.json, |session| request::Interrupt { session })
                    .await
            }
            Verb::Stop { named, form } => self.stop(&named.session, form).await,
            Verb::Rm(named) => self.remove(&named.session).await,
            Verb::Gc { days, yes, form } => space::gc(&self.hub().await?, days, yes, form).await,
            Verb::Diff { named, turn, stat, form } => {
                self.diff(&named.session, turn, stat, form).await
            }
            Verb::Undo { named, turn, paths, hunks, yes, form, .. } if !paths.is_empty() => {
                let portion = Portion { turn, paths, hunks, version: None, applies: yes };
                self.revert(&named.session, portion, form).await
            }
            Verb::Undo { named, turn, redo, yes, form, .. } => {
                self.undo(&named.session, Undo { turn, redo, applies: yes }, form).await
            }
            Verb::Rewind(args) => going_back::rewind(self, args).await,
            Verb::Fork(args) => going_back::fork(self, args).await,
            Verb::Review(args) => going_back::review(self, args).await,
            Verb::Commit(args) => shipping::ship(self, Shipment::Commit, args).await,
            Verb::Pr(args) => shipping::ship(self, Shipment::PullRequest, args).await,
            Verb::Merge { named, message, verify, run_changed_hooks, form } => {
                let args =
                    shipping::ShipArgs { named, message, yes: true, run_changed_hooks, form };
                shipping::merge(self, verify, args).await
            }
            Verb::Compare { sessions, check, form } => self.compare(&sessions, check, form).await,
            Verb::Rename { named, name } => {
                self.change(&named.session, false, |session| request::Rename { session, name })
                    .await
            }
            Verb::Set { named, option, value } => self.set(&named.session, option, value).await,
            Verb::Budget { session, amount: budget } if session == "today" => {
                self.hub().await?.call(request::SetBudget { session: None, budget }).await
            }
            Verb::Budget { session, amount: budget } => {
                self.change(&session, false, |session| request::SetBudget {
                    session: Some(session),
                    budget,
                })
                .await
            }
            Verb::Wait { named, timeout, form } => self.wait(&named.session, timeout, form).await,
            Verb::Resume { named, at_reset: true, form, .. } => {
                self.go_on_at_reset(&named.session, form).await
            }
            Verb::Resume { named, afresh, form, .. } => {
                self.restart(&named.session, form, |session, origin| request::Resume {
                    session,
                    origin,
                    afresh,
                })
                .await
            }
            Verb::Switch { named, agent, form } => {
                self.restart(&named.session, form, |session, origin| request::Switch {
                    session,
                    agent,
                    origin,
                })
                .await
            }
            Verb::Ls { all, outside, form } => self.list(all, outside, form).await,
            Verb::Show { named, form } => self.show(&named.session, form).await,
            Verb::Log(named) => self.log(&named.session).await,
            Verb::Export { named, format } => self.export(&named.session, format).await,
            Verb::Search { text, breadth, form } => {
                self.search(text.join(" "), breadth.outside, form).await
            }
            Verb::Events { follow, after, breadth, json } => {
                self.events(after, follow, breadth.outside, json).await
            }
            Verb::Threads { agent, cwd, form } => self.threads(agent, cwd, form).await,
            Verb::Approvals { breadth, form } => self.approvals(breadth.outside, form).await,
            Verb::Approve { id, revision, hunks, form, .. } if !hunks.is_empty() => {
                self.approve_hunks(id, revision, hunks, form).await
            }
            Verb::Approve { id, revision, option, answers, form, .. } => {
                self.approve(id, revision, option, &answers, form).await
            }
            Verb::Decline { id, note, form } => self.decline(id, note, form).await,
            Verb::Decisions { breadth, form } => self.decisions(breadth.outside, form).await,
            Verb::Outside(verb) => outside::obey(self, verb).await,
            Verb::Mcp(verb) => self.mcp(verb).await,
            Verb::Doctor(form) => self.doctor(form).await,
            Verb::Rules(verb) => self.rules(verb).await,
            Verb::Cost { by, since, session, form, csv, outside } => {
                self.cost(cost::Rows { by, outside }, since, session, form, csv).await
            }
            Verb::Quota(form) => self.quota(form).await,
            Verb::Hub(HubVerb::Status(form)) => hub::status(&self.paths, form).await,
            Verb::Hub(HubVerb::Stop) => hub::stop(&self.paths).await,
            Verb::Hub(HubVerb::Restart { now }) => hub::restart(&self.paths, now).await,
            Verb::Demo { .. }
            | Verb::Man
            | Verb::Hook { .. }
            | Verb::Completions { .. }
            | Verb::Keeper { .. }
            | Verb::DemoAgent { .. }
            | Verb::Hub(HubVerb::Serve { .. }) => {
                unreachable!("the entry takes these")
            }
        }
    }
}
