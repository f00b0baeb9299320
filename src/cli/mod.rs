//! The command line: a client of the hub, like the deck.

pub(crate) mod approvals;
mod args;
pub(crate) mod cost;
mod doctor;
pub(crate) mod export;
mod mcp;
pub(crate) mod output;
mod rules;
mod run;
mod sessions;
mod work;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use self::args::{Cli, HubVerb, Options, Verb};
use crate::config::Paths;
use crate::hub::api::{Command, NewSession, Origin, Undo};
use crate::hub::{self, Link};
use crate::session::{Control, Header, Mode};
use crate::text::printable;
use crate::{agent, demo, ui};

/// Runs the program with this process's arguments.
///
/// The exit code is 0 for success, 2 for a usage error and 1 for any other failure.
pub fn main() -> ExitCode {
    let Err(error) = dispatch(Cli::parse()) else { return ExitCode::SUCCESS };
    if let Some(usage) = error.downcast_ref::<clap::Error>() {
        usage.exit();
    }
    // Whoever read our output has all that they wanted.
    if error.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    writeln!(io::stderr(), "watchdeck: {}", printable(&format!("{error:#}"))).ok();
    ExitCode::FAILURE
}

fn usage_error(message: &str) -> anyhow::Error {
    Cli::command().error(ErrorKind::MissingRequiredArgument, message).into()
}

fn dispatch(cli: Cli) -> Result<()> {
    match cli.command {
        Some(Verb::Keeper { command }) => Ok(agent::keeper::keep(&command)?),
        Some(Verb::DemoAgent { name, project }) => demo::act(&name, &project),
        Some(Verb::Hub(HubVerb::Serve { data, config })) => hub::serve(&Paths { config, data }),
        Some(Verb::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "watchdeck", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Some(Verb::Man) => Ok(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())?),
        Some(Verb::Demo) => block_on(demo::open()),
        Some(verb) => block_on(async { Client { paths: Paths::find()? }.obey(verb).await }),
        None => block_on(open_deck(cli)),
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}

async fn open_deck(Cli { agents, prompt, options, .. }: Cli) -> Result<()> {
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
    let sessions = agents.iter().enumerate().map(session).collect();
    ui::open(ui::Start { paths: Paths::find()?, sessions, folder: options.cwd, demo: false }).await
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
}

impl Client {
    async fn hub(&self) -> Result<Link> {
        Ok(Link::connect(&self.paths).await?.0)
    }

    async fn find(&self, name: &str) -> Result<(Link, Header)> {
        let hub = self.hub().await?;
        let header = hub.call(Command::Find { name: name.to_owned() }).await?;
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
                let text = read_prompt(prompt)?;
                self.change(&named.session, form.json, |session| Command::Send {
                    session,
                    text,
                    steer,
                    wake: None,
                })
                .await
            }
            Verb::Interrupt { named, form } => {
                self.change(&named.session, form.json, |session| Command::Interrupt { session })
                    .await
            }
            Verb::Stop { named, form } => self.stop(&named.session, form).await,
            Verb::Rm(named) => self.remove(&named.session).await,
            Verb::Diff { named, turn, stat, form } => {
                self.diff(&named.session, turn, stat, form).await
            }
            Verb::Undo { named, turn, redo, yes, form } => {
                self.undo(&named.session, Undo { turn, redo, applies: yes }, form).await
            }
            Verb::Merge { named, form } => self.merge(&named.session, form).await,
            Verb::Compare { sessions, check, form } => self.compare(&sessions, check, form).await,
            Verb::Rename { named, name } => {
                self.change(&named.session, false, |session| Command::Rename { session, name })
                    .await
            }
            Verb::Set { named, option, value } => {
                let (hub, header) = self.find(&named.session).await?;
                hub.call::<Header>(Command::WaitForStart { session: header.id }).await?;
                self.change(&named.session, false, |session| Command::Set {
                    session,
                    control: option,
                    value,
                })
                .await
            }
            Verb::Budget { session, amount: budget } if session == "today" => {
                self.hub().await?.call(Command::SetBudget { session: None, budget }).await
            }
            Verb::Budget { session, amount: budget } => {
                self.change(&session, false, |session| Command::SetBudget {
                    session: Some(session),
                    budget,
                })
                .await
            }
            Verb::Wait { named, timeout, form } => self.wait(&named.session, timeout, form).await,
            Verb::Resume { named, afresh, form } => {
                self.restart(&named.session, form, |session, origin| Command::Resume {
                    session,
                    origin,
                    afresh,
                })
                .await
            }
            Verb::Switch { named, agent, form } => {
                self.restart(&named.session, form, |session, origin| Command::Switch {
                    session,
                    agent,
                    origin,
                })
                .await
            }
            Verb::Ls { all, form } => self.list(all, form).await,
            Verb::Show { named, form } => self.show(&named.session, form).await,
            Verb::Log(named) => self.log(&named.session).await,
            Verb::Export { named, format } => self.export(&named.session, format).await,
            Verb::Search { text, form } => self.search(text.join(" "), form).await,
            Verb::Events { follow, after, json } => self.events(after, follow, json).await,
            Verb::Threads { agent, cwd, form } => self.threads(agent, cwd, form).await,
            Verb::Approvals(form) => self.approvals(form).await,
            Verb::Approve { id, option, answers, form } => {
                self.approve(id, option, &answers, form).await
            }
            Verb::Decline { id, note, form } => self.decline(id, note, form).await,
            Verb::Decisions(form) => self.decisions(form).await,
            Verb::Mcp(verb) => self.mcp(verb).await,
            Verb::Doctor(form) => self.doctor(form).await,
            Verb::Rules(verb) => self.rules(verb).await,
            Verb::Cost { by, since, session, form, csv } => {
                self.cost(by, since, session, form, csv).await
            }
            Verb::Hub(HubVerb::Status(form)) => self.hub_status(form).await,
            Verb::Hub(HubVerb::Stop) => self.hub_stop().await,
            Verb::Demo
            | Verb::Man
            | Verb::Completions { .. }
            | Verb::Keeper { .. }
            | Verb::DemoAgent { .. }
            | Verb::Hub(HubVerb::Serve { .. }) => {
                unreachable!("these need no hub, and `dispatch` takes them")
            }
        }
    }
}
