//! What the tools do: a few commands to the hub, and the objects that the command line prints.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use jiff::tz::TimeZone;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::cli::approvals::approval_object;
use crate::cli::cost;
use crate::cli::output::{cost_object, hit_object, session_object, tokens_object};
use crate::config::Paths;
use crate::cost::{By, Query, Statement};
use crate::hub::Link;
use crate::hub::api::{Command, NewSession, Origin};
use crate::journal::Hit;
use crate::session::{Approval, Control, Header, SessionId};

/// Clients commonly give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 50;

/// Each call connects afresh, so the server outlives a hub and keeps none alive.
pub struct Call {
    pub hub: Link,
    origin: Origin,
    arguments: Value,
}

impl Call {
    pub async fn open(paths: &Paths, arguments: Value) -> Result<Call> {
        Ok(Call { hub: Link::connect(paths).await?.0, origin: Origin::here(paths), arguments })
    }

    /// The arguments have been checked against the tool's parameters.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.arguments.get(name)?).ok()
    }

    fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default()
    }

    pub async fn session(&self) -> Result<Header> {
        self.hub.call(Command::Find { name: self.text("session") }).await
    }

    async fn as_it_is(&self, session: SessionId) -> Result<Value> {
        Ok(session_object(&self.hub.call(Command::Find { name: session.to_string() }).await?))
    }
}

pub async fn list_sessions(call: Call) -> Result<Value> {
    let all = call.get("all").unwrap_or(false);
    let headers: Vec<Header> = call.hub.call(Command::List { all }).await?;
    Ok(json!({"sessions": headers.iter().map(session_object).collect::<Value>()}))
}

pub async fn list_requests(call: Call) -> Result<Value> {
    let approvals: Vec<Approval> = call.hub.call(Command::Approvals { shows: false }).await?;
    Ok(json!({"requests": approvals.iter().map(approval_object).collect::<Value>()}))
}

pub async fn read_costs(call: Call) -> Result<Value> {
    let by = call.get("by").unwrap_or(By::Session);
    let since = call.get("since").map(|text: String| cost::since(&text)).transpose();
    let since = since.map_err(|way_out| anyhow!("`since`: {way_out}"))?;
    // A removed session has no header, and its spend is still there under its id.
    let session = match call.get("session").map(|name: String| name.parse()) {
        Some(Ok(id)) => Some(id),
        Some(Err(_)) => Some(call.session().await?.id),
        None => None,
    };
    let zone = TimeZone::system().iana_name().map(str::to_owned);
    let query = Query { by: vec![by], since, session, zone, buckets: Vec::new() };
    let Statement { total, groups } = call.hub.call(Command::Spend(query)).await?;
    Ok(json!({
        "total": {"tokens": tokens_object(&total.totals), "cost": cost_object(&total.totals)},
        "groups": groups.values().flatten().map(|group| cost::object(by, group)).collect::<Value>(),
    }))
}

pub async fn search(call: Call) -> Result<Value> {
    let hits: Vec<Hit> = call.hub.call(Command::Search { text: call.text("text") }).await?;
    Ok(json!({"hits": hits.iter().map(hit_object).collect::<Value>()}))
}

pub async fn start_session(call: Call) -> Result<Value> {
    let model = call.get("model").map(|model| (Control::MODEL.to_owned(), model));
    let session = Box::new(NewSession {
        agent: call.text("agent"),
        prompt: call.get("prompt"),
        cwd: call.get("cwd"),
        name: call.get("name"),
        settings: model.into_iter().collect(),
        worktree: call.arguments["worktree"] == true,
        ..NewSession::default()
    });
    let header: Header = call.hub.call(Command::New { session, origin: call.origin }).await?;
    if let Some(cause) = &header.failure {
        bail!("Session {} failed. {cause}", header.id);
    }
    Ok(session_object(&header))
}

pub async fn send_prompt(call: Call) -> Result<Value> {
    let (session, text) = (call.session().await?.id, call.text("prompt"));
    call.hub.call::<IgnoredAny>(Command::Send { session, text, steer: false, wake: None }).await?;
    call.as_it_is(session).await
}

pub async fn wait_for_session(call: Call) -> Result<Value> {
    let session = call.session().await?.id;
    let limit = Duration::from_secs(call.get("timeout_seconds").unwrap_or(DEFAULT_WAIT_SECONDS));
    match tokio::time::timeout(limit, call.hub.call(Command::Wait { session })).await {
        Ok(header) => Ok(session_object(&header?)),
        Err(_) => call.as_it_is(session).await,
    }
}

pub async fn interrupt_session(call: Call) -> Result<Value> {
    let session = call.session().await?.id;
    call.hub.call::<IgnoredAny>(Command::Interrupt { session }).await?;
    call.as_it_is(session).await
}
