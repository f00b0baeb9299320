//! What the tools do: a few commands to the hub, and the objects that the command line prints.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::objects::{
    self, ApprovalObject, HitObject, SessionObject, SpendObject, TotalsObject,
};
use crate::api::{NewSession, Origin, request};
use crate::client::Link;
use crate::config::Paths;
use crate::cost::{self, By, Query, Statement};
use crate::session::{Control, Header, SessionId};

/// Clients commonly give up on a call after a minute.
const DEFAULT_WAIT_SECONDS: u64 = 50;

fn session_object(header: &Header) -> Value {
    json!(SessionObject::from(header))
}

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
        self.hub.call(request::Find { name: self.text("session") }).await
    }

    async fn as_it_is(&self, session: SessionId) -> Result<Value> {
        Ok(session_object(&self.hub.call(request::Find { name: session.to_string() }).await?))
    }
}

pub async fn list_sessions(call: Call) -> Result<Value> {
    let all = call.get("all").unwrap_or(false);
    let headers = call.hub.call(request::List { all, outside: false }).await?;
    Ok(json!({"sessions": objects::each::<_, SessionObject>(&headers)}))
}

pub async fn list_requests(call: Call) -> Result<Value> {
    let approvals = call.hub.call(request::Approvals { reader: None, outside: false }).await?;
    Ok(json!({"requests": objects::each::<_, ApprovalObject>(&approvals)}))
}

pub async fn read_costs(call: Call) -> Result<Value> {
    let by = call.get("by").unwrap_or(By::Session);
    let since =
        call.get("since").map(|text: String| cost::since(&text, Timestamp::now())).transpose();
    let since = since.map_err(|way_out| anyhow!("`since`: {way_out}"))?;
    // A removed session has no header, and its spend is still there under its id.
    let session = match call.get("session").map(|name: String| name.parse()) {
        Some(Ok(id)) => Some(id),
        Some(Err(_)) => Some(call.session().await?.id),
        None => None,
    };
    let zone = TimeZone::system().iana_name().map(str::to_owned);
    let query = Query { by: vec![by], since, session, zone, buckets: Vec::new() };
    let Statement { total, groups, .. } = call.hub.call(request::Spend { query }).await?;
    let groups = Vec::from_iter(groups.values().flatten().map(|group| SpendObject::new(by, group)));
    Ok(json!({"total": TotalsObject::from(&total.totals), "groups": groups}))
}

pub async fn search(call: Call) -> Result<Value> {
    let hits = call.hub.call(request::Search { text: call.text("text"), outside: false }).await?;
    Ok(json!({"hits": objects::each::<_, HitObject>(&hits)}))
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
    let header = call.hub.call(request::New { session, origin: call.origin }).await?;
    if let Some(cause) = &header.failure {
        bail!("Session {} failed. {cause}", header.id);
    }
    Ok(session_object(&header))
}

pub async fn send_prompt(call: Call) -> Result<Value> {
    let before = call.session().await?;
    let (session, text) = (before.id, call.text("prompt"));
    call.hub.call(request::Send { session, text, steer: false, wake: None }).await?;
    // The prompt was taken, so nothing that goes wrong from here on is a failure.
    Ok(call.as_it_is(session).await.unwrap_or_else(|_| session_object(&before)))
}

pub async fn wait_for_session(call: Call) -> Result<Value> {
    let session = call.session().await?.id;
    let limit = Duration::from_secs(call.get("timeout_seconds").unwrap_or(DEFAULT_WAIT_SECONDS));
    match tokio::time::timeout(limit, call.hub.call(request::Wait { session })).await {
        Ok(header) => Ok(session_object(&header?)),
        Err(_) => call.as_it_is(session).await,
    }
}

pub async fn interrupt_session(call: Call) -> Result<Value> {
    let session = call.session().await?.id;
    call.hub.call(request::Interrupt { session }).await?;
    call.as_it_is(session).await
}
