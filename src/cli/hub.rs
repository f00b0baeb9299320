//! Commands about the hub itself. Each works on a hub of an older release too.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;

use super::args::Form;
use super::output::{print, print_json, remark};
use crate::api::objects::HubObject;
use crate::api::{Origin, PROTOCOL, Refusal, Returning, request};
use crate::client::{Link, upgrade_advice};
use crate::config::{Config, Paths};
use crate::session::{SessionId, State};
use crate::text::count;

/// Hubs have had `restart` since this protocol.
const RESTARTS_ITSELF: u32 = 2;
const POLL_PAUSE: Duration = Duration::from_millis(200);
/// Agents that start together slow each other down, up to their time limit.
const STARTS_AT_ONCE: usize = 8;

pub async fn status(paths: &Paths, form: Form) -> Result<()> {
    let status = Link::find(paths).await?.map(|hub| hub.status().clone());
    if form.json {
        return print_json(&HubObject::from(status));
    }
    let Some(status) = status else { return print("not running") };
    let sessions = count(status.live_sessions, "live session");
    let clients = count(status.clients, "client");
    print(&format!(
        "running as process {}, version {}, with {sessions} and {clients}",
        status.pid, status.version
    ))?;
    upgrade_advice(&status).inspect(|advice| remark(advice));
    status.trouble.map_or(Ok(()), |trouble| print(&trouble))
}

pub async fn stop(paths: &Paths) -> Result<()> {
    let Some(hub) = Link::find(paths).await? else {
        remark("The hub is not running.");
        return Ok(());
    };
    if let Some(trouble) = &hub.status().trouble {
        remark(&format!("{trouble} What the hub could not store ends with it."));
    }
    hub.shut_down().await
}

pub async fn restart(paths: &Paths, at_once: bool) -> Result<()> {
    let Some(old) = Link::find(paths).await? else {
        remark("The hub is not running. The next command starts it.");
        return Ok(());
    };
    if old.status().protocol > PROTOCOL {
        bail!("The hub is newer than this watchdeck, and was left running. Use the newer one.");
    }
    if let Some(trouble) = &old.status().trouble {
        bail!("The hub was left running, since it would lose what it could not store. {trouble}");
    }
    if let Err(mistake) = Config::load(&paths.config) {
        bail!("The hub was left running, since no session could start again. {mistake}");
    }
    let busy =
        Vec::from_iter(list(&old).await?.iter().filter(|it| it.is_busy()).map(Listed::label));
    if !at_once && !busy.is_empty() {
        let busy = busy.join(", ");
        remark(&format!("Waiting for {busy}. Ctrl-C gives up, and --now interrupts the turns."));
    }
    let returning = match old.status().protocol {
        RESTARTS_ITSELF.. => old.call(request::Restart { at_once }).await?,
        _ => stop_when_idle(&old, at_once, Origin::here(paths)).await?,
    };
    bring_back(paths, returning).await
}

/// The fields of a session that hubs of every release list.
#[derive(Deserialize)]
struct Listed {
    id: SessionId,
    name: String,
    state: State,
    parked: bool,
    resumable: bool,
    turns: u32,
    work: Value,
}

impl Listed {
    fn is_busy(&self) -> bool {
        let is_checking = self.work["check"].get("passed").is_some_and(Value::is_null);
        self.state.is_live() && self.state != State::Idle || is_checking
    }

    fn label(&self) -> String {
        let why = if self.state == State::Waiting { ", which needs an answer" } else { "" };
        format!("session {} ({}{why})", self.id, self.name)
    }
}

async fn list(hub: &Link) -> Result<Vec<Listed>> {
    Ok(hub.call_untyped(request::List { all: false, outside: false }.into()).await?.decode()?)
}

/// An old hub cannot hand the sessions' environments over, so they get this client's.
async fn stop_when_idle(hub: &Link, at_once: bool, origin: Origin) -> Result<Vec<Returning>> {
    let mut was_idle = false;
    let sessions = loop {
        let sessions = list(hub).await?;
        let is_idle = !sessions.iter().any(Listed::is_busy);
        // A `run` is idle for a moment before it stops.
        if at_once || is_idle && was_idle {
            break sessions;
        }
        was_idle = is_idle;
        tokio::time::sleep(POLL_PAUSE).await;
    };
    let live = || sessions.iter().filter(|session| session.state.is_live());
    if let Some(bound) = live().find(|it| !at_once && it.turns > 0 && !it.resumable) {
        bail!(Refusal::LostByRestart(bound.id));
    }
    hub.shut_down().await?;
    let returning = |session: &Listed| Returning {
        session: session.id,
        origin: origin.clone(),
        parked: session.parked,
        queue_held: false,
    };
    Ok(live().map(returning).collect())
}

async fn bring_back(paths: &Paths, returning: Vec<Returning>) -> Result<()> {
    let ids = Vec::from_iter(returning.iter().map(|it| it.session.to_string())).join(", ");
    let hub = match Link::connect(paths).await {
        Ok((hub, _)) => hub,
        Err(cause) if ids.is_empty() => return Err(cause),
        Err(cause) => bail!("{cause:#}\nThese sessions are stopped until you resume them: {ids}."),
    };
    let bring = async |returning: Returning| {
        (returning.session, hub.call(request::BringBack { returning }).await)
    };
    let mut outcomes = futures_util::stream::iter(returning).map(bring).buffered(STARTS_AT_ONCE);
    let (mut back, mut lost) = (0, 0);
    while let Some((id, outcome)) = outcomes.next().await {
        match outcome.map_err(|cause| format!("{cause:#}")).map(|it| (it.failure, it.state)) {
            Ok((None, state)) => back += usize::from(state.is_live()),
            Ok((Some(cause), _)) | Err(cause) => {
                lost += 1;
                remark(&format!("Session {id} did not come back. {cause}"));
            }
        }
    }
    let (pid, version) = (hub.status().pid, &hub.status().version);
    let back = count(back, "session");
    print(&format!("restarted as process {pid}, version {version}, with {back} back"))?;
    if lost > 0 {
        bail!("{} did not come back", count(lost, "session"));
    }
    Ok(())
}
