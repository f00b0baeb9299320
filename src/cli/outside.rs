//! `watchdeck outside`: watching the sessions in the agents' own programs, and handing them over.

use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, bail};
use clap::Subcommand;

use super::Client;
use super::args::{Form, Named};
use super::output::{agrees, print, print_json, print_table, remark};
use crate::api::objects::OutsideObject;
use crate::api::request;
use crate::client::Link;
use crate::config::{Config, find_program, tilde};
use crate::outside::setup::{CONSEQUENCES, Home, Setup, Standing};
use crate::session::Native;
use crate::text::count;

#[derive(Subcommand)]
pub enum OutsideVerb {
    /// Show what would be added to the agents' settings, and add it if you agree
    On {
        /// Add it without asking
        #[arg(short, long)]
        yes: bool,
    },
    /// Stop watching, and remove what was added
    Off,
    /// Tell whether outside sessions are watched, and how far each agent is set up
    Status(Form),
    /// Wait until a session's terminal has let go of it, and carry it on in watchdeck
    Take {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        form: Form,
    },
    /// Stop one of watchdeck's sessions, and carry it on here in the agent's own program
    Open(Named),
}

pub(super) async fn obey(client: &Client, verb: OutsideVerb) -> Result<()> {
    let env = client.origin().env;
    let setup = Setup::new(&client.paths, &env);
    match verb {
        OutsideVerb::On { yes } => turn_on(client, &setup, yes).await,
        OutsideVerb::Off => turn_off(client, &setup).await,
        OutsideVerb::Status(form) => status(client, &setup, form).await,
        OutsideVerb::Take { named, form } => take(client, &named.session, form).await,
        OutsideVerb::Open(named) => open(client, &named.session).await,
    }
}

fn fail_with(complaints: &[String]) -> Result<()> {
    if complaints.is_empty() { Ok(()) } else { bail!("{}", complaints.join("\n")) }
}

async fn turn_on(client: &Client, setup: &Setup<'_>, yes: bool) -> Result<()> {
    for part in setup.preview(Config::load(&client.paths.config)?.watches_outside) {
        print(&part.heading)?;
        part.text.lines().try_for_each(|line| print(format!("    {line}").trim_end()))?;
        print("")?;
    }
    print(CONSEQUENCES)?;
    if !yes && !io::stdin().is_terminal() {
        bail!("Nothing was changed. Add --yes to agree with no terminal.");
    }
    if !yes && !agrees("Add all that?")? {
        bail!("Nothing was changed.");
    }
    client.hub().await?.call(request::WatchOutside { watch: true }).await?;
    let complaints = setup.add();
    print(
        "Outside sessions are watched. A running gemini or opencode joins after its next start.",
    )?;
    fail_with(&complaints)
}

async fn turn_off(client: &Client, setup: &Setup<'_>) -> Result<()> {
    // A mistake in our own config must not keep our hooks in the agents' settings.
    let (changed, complaints) = setup.remove();
    changed
        .iter()
        .try_for_each(|file| print(&format!("Removed watchdeck from {}", tilde(file))))?;
    client.hub().await?.call(request::WatchOutside { watch: false }).await?;
    print("Outside sessions are not watched.")?;
    fail_with(&complaints)
}

async fn status(client: &Client, setup: &Setup<'_>, form: Form) -> Result<()> {
    let watch = Config::load(&client.paths.config)?.watches_outside;
    let mut sessions = None;
    if Link::find(&client.paths).await?.is_some() {
        let live = client.hub().await?.call(request::List { all: false, outside: true }).await?;
        sessions = Some(live.iter().filter(|header| header.held_by().is_some()).count());
    }
    let homes = setup.known_homes().into_iter().map(|home| (setup.standing(&home), home));
    if form.json {
        return print_json(&OutsideObject::new(watch, sessions, homes));
    }
    print(&match (watch, sessions) {
        (true, Some(sessions)) => format!("on, with {}", count(sessions, "outside session")),
        (true, None) => "on, but the hub is not running. Opening the deck starts it.".into(),
        (false, _) => "off. `watchdeck outside on` shows what it would add.".into(),
    })?;
    let row = |(standing, home): (Standing, Home)| {
        let words = match standing {
            Standing::Ready if home.native == Native::Codex => "needs nothing".into(),
            Standing::Ready => "set up".into(),
            Standing::Outdated => "out of date: run `watchdeck outside on`".into(),
            Standing::Missing => "not set up".into(),
            Standing::Unusable(cause) => cause,
        };
        vec![home.native.to_string(), tilde(&home.file().unwrap_or(home.folder)), words]
    };
    print_table(&["AGENT", "SETTINGS", "STATE"], homes.map(row))
}

async fn take(client: &Client, name: &str, form: Form) -> Result<()> {
    let (hub, header) = client.find(name).await?;
    if let Some(terminal) = header.held_by() {
        remark(&format!("{} Ctrl-C gives up.", terminal.native.how_to_let_go()));
        hub.call(request::WaitForRelease { session: header.id }).await?;
    }
    let resume = |session, origin| request::Resume { session, origin, afresh: false };
    client.restart(&header.id.to_string(), form, resume).await
}

async fn open(client: &Client, name: &str) -> Result<()> {
    let (hub, header) = client.find(name).await?;
    let config = Config::load(&client.paths.config)?;
    let agent = config.agent(&header.agent).map_err(anyhow::Error::msg)?;
    let env = agent.environment(&client.origin().env);
    if let Some(native) =
        agent.native().filter(|it| find_program(it.name(), &env, &header.cwd).is_none())
    {
        bail!("`{native}` was not found on PATH, so the session stays here.");
    }
    let words = hub.call(request::HandOver { session: header.id }).await?;
    let (program, arguments) = words.split_first().context("The hub named no program")?;
    let error = Command::new(program).args(arguments).envs(env).current_dir(&header.cwd).exec();
    Err(error)
        .with_context(|| format!("Cannot run `{}` in {}", words.join(" "), tilde(&header.cwd)))
}
