//! Starting an agent: its definition from the config as it is now, its program, and its folder.

use std::path::Path;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use super::Reporter;
use super::relay::Relay;
use crate::agent::{self, Diagnostics, Handed, Launch, Opening, Order, Purpose};
use crate::api::{Refusal, request};
use crate::config::{Paths, home_dir, project_of, root_of};
use crate::hub::configs::Configs;
use crate::hub::creation::session_folder;
use crate::hub::session::{Input, LaunchJob, Launched};
use crate::hub::ssh_agents::SshAgents;
use crate::outside;
use crate::rules::Place;
use crate::session::{Event, Thread};
use crate::worktree;

#[derive(Clone)]
pub struct Launcher {
    pub paths: Paths,
    pub configs: Configs,
    pub diagnostics: Diagnostics,
    pub ssh_agents: SshAgents,
    pub reporter: Reporter,
}

impl Launcher {
    /// Runs the agent from start to end. The last input that the session gets is `Exited`.
    pub async fn run(self, job: LaunchJob, orders: mpsc::Receiver<Order>) {
        let launcher = self.clone();
        let prepared = spawn_blocking(move || launcher.prepare(job)).await;
        match prepared.unwrap_or_else(|panic| Err(panic.to_string())) {
            Ok((launch, launched, relay)) => {
                self.reporter.send(vec![Input::Launched(launched)]).await;
                let (events, relayed) = mpsc::channel(1);
                tokio::spawn(agent::run(launch, orders, events));
                relay.run(relayed).await;
            }
            Err(cause) => self.reporter.send(vec![Input::Agent(Event::Exited { cause })]).await,
        }
    }

    fn prepare(self, job: LaunchJob) -> Result<(Launch, Launched, Relay), String> {
        let LaunchJob { agent, agent_args, origin, mut opening, in_worktree, taken_from } = job;
        let session = self.reporter.session;
        let config = self.configs.read(&origin.config).config;
        let mut agent = config.agent(&agent)?.clone();
        agent.command.extend(agent_args);
        let cwd = Path::new(&opening.cwd).to_owned();
        if !agent.remote && !cwd.is_dir() {
            return Err(format!("Its folder {} no longer exists", cwd.display()));
        }
        if let (Some(native), Purpose::Resume(thread) | Purpose::Adopt(thread)) =
            (agent.native(), &opening.purpose)
        {
            outside::check_free(
                native,
                thread,
                taken_from.as_ref(),
                &agent.environment(&origin.env),
            )?;
        }
        let own = Paths { config: origin.config.clone(), data: self.paths.data.clone() }.own();
        let place = Place::new(&cwd, home_dir().as_deref(), &own, agent.remote);
        let mut launched = Launched {
            place: Arc::new(place.in_project(&project_of(&cwd))),
            fallback: agent.fallback.clone(),
            root: if agent.remote { None } else { root_of(&cwd) },
            warnings: Vec::new(),
        };
        let mut env = origin.env.clone();
        self.ssh_agents.renew(&mut env);
        for server in &config.mcp {
            match Handed::new(server, &env) {
                Ok(handed) => opening.servers.push(handed),
                Err(cause) => launched.warnings.push(cause),
            }
        }
        let mut launch = Launch::new(agent, &env, &origin.folder, opening);
        if in_worktree {
            launch.env = worktree::without_repository(&launch.env);
        }
        launch.agent.check_installed(&launch.env, &launch.local_folder)?;
        launch.env.push(("WATCHDECK_SESSION".into(), session.to_string().into()));
        launch.diagnostics = self.diagnostics;
        launch.wire_log = config.wire_log.then(|| self.paths.wire_log(session));
        let relay = Relay::new(&launch, Arc::clone(&launched.place), self.configs, self.reporter);
        Ok((launch, launched, relay))
    }
}

/// Starts the agent just to ask it, with no session.
pub async fn list_threads(
    request: request::Threads,
    configs: Configs,
) -> Result<Vec<Thread>, Refusal> {
    let request::Threads { agent, cwd, origin } = request;
    let prepare = move || -> Result<Launch, Refusal> {
        let config = configs.read(&origin.config);
        let agent = config.current()?.agent(&agent).map_err(Refusal::Config)?.clone();
        let cwd = session_folder(Some(&cwd), &origin, agent.remote)?.display().to_string();
        let opening = Opening { cwd, purpose: Purpose::List, ..Opening::default() };
        Ok(Launch::new(agent, &origin.env, &origin.folder, opening))
    };
    let launch =
        spawn_blocking(prepare).await.map_err(|panic| Refusal::Bug(panic.to_string()))??;
    let (_stops_it_when_dropped, orders) = mpsc::channel(1);
    let (events, mut heard) = mpsc::channel(1);
    tokio::spawn(agent::run(launch, orders, events));
    while let Some(batch) = heard.recv().await {
        for event in batch {
            match event {
                Event::Threads(threads) => return Ok(threads),
                Event::Broken(cause) | Event::Exited { cause } => {
                    return Err(Refusal::Agent(cause));
                }
                _ => {}
            }
        }
    }
    Err(Refusal::Agent("The agent gave no list".into()))
}
