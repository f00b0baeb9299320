//! Commands about sessions.

use std::time::Duration;

use anyhow::{Result, bail};

use super::Client;
use super::args::Form;
use super::output::{print, print_json, print_session, print_sessions, print_table, remark};
use crate::api::objects::{self, HitObject};
use crate::api::{NewSession, Origin, Request, SetOutcome, request};
use crate::config::tilde;
use crate::cost::short_count;
use crate::session::{Control, Header, Mode, SessionId, Thread};
use crate::text::{count, local_time};

fn ensure_started(header: &Header) -> Result<()> {
    match &header.failure {
        Some(cause) => bail!("Session {} failed. {cause}", header.id),
        None => Ok(()),
    }
}

impl Client {
    pub(super) async fn start(&self, session: NewSession, form: Form) -> Result<()> {
        let (hub, has_worktree) = (self.hub().await?, session.worktree);
        let mut header =
            hub.call(request::New { session: Box::new(session), origin: self.origin() }).await?;
        if has_worktree {
            header = hub.call(request::WaitForWorktree { session: header.id }).await?;
        } else if header.work.root.is_some() && header.reviews.is_none() {
            let all = hub.call(request::List { all: false, outside: true }).await?;
            let other =
                all.iter().find(|other| other.id != header.id && other.occupies(&header.cwd));
            other.inspect(|other| remark(&other.crowding()));
        }
        if form.json { print_session(&header) } else { print(&header.id.to_string()) }?;
        ensure_started(&header)
    }

    /// Sends a command about one session, and with `json` prints the session as it then is.
    pub(super) async fn change<R: Request>(
        &self,
        name: &str,
        json: bool,
        command: impl FnOnce(SessionId) -> R,
    ) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        hub.call(command(header.id)).await?;
        if json {
            print_session(&hub.call(request::Find { name: header.id.to_string() }).await?)?;
        }
        Ok(())
    }

    pub(super) async fn send(
        &self,
        name: &str,
        text: String,
        steer: bool,
        form: Form,
    ) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let warning =
            hub.call(request::Send { session: header.id, text, steer, wake: None }).await?;
        warning.inspect(|warning| remark(warning));
        if form.json {
            // The prompt was taken, so nothing that goes wrong from here on is a failure.
            let now = hub.call(request::Find { name: header.id.to_string() }).await;
            print_session(&now.unwrap_or(header))?;
        }
        Ok(())
    }

    pub(super) async fn set(&self, name: &str, control: String, value: String) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let wants_asking = control == Control::MODE && Mode::is_ours(&value.to_lowercase());
        if hub.call(request::Set { session: header.id, control, value }).await?
            == SetOutcome::Stored
        {
            remark(
                "The session is not running, so its agent takes or refuses this when it is resumed.",
            );
        } else if wants_asking {
            let header = hub.call(request::Find { name: header.id.to_string() }).await?;
            if let Some(caution) = header.mode.asks.caution() {
                remark(&format!("The mode is set, but {caution}."));
            }
        }
        Ok(())
    }

    pub(super) async fn stop(&self, name: &str, form: Form) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let header = hub.call(request::Stop { session: header.id, close: true }).await?;
        header.work.kept.iter().for_each(|kept| remark(kept));
        if form.json { print_session(&header) } else { Ok(()) }
    }

    pub(super) async fn remove(&self, name: &str) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let kept = hub.call(request::Remove { session: header.id }).await?;
        kept.inspect(|kept| remark(kept));
        Ok(())
    }

    pub(super) async fn wait(&self, name: &str, limit: Option<Duration>, form: Form) -> Result<()> {
        let (hub, mut header) = self.find(name).await?;
        if header.state.is_busy() {
            let waiting = hub.call(request::Wait { session: header.id });
            header = match tokio::time::timeout(limit.unwrap_or(Duration::MAX), waiting).await {
                Ok(header) => header?,
                Err(_) => hub.call(request::Find { name: header.id.to_string() }).await?,
            };
        }
        if form.json { print_session(&header) } else { print(&header.state.to_string()) }?;
        if header.state.is_busy() {
            bail!("Timed out: session {} is still {}", header.id, header.state);
        }
        Ok(())
    }

    pub(super) async fn restart<R: Request<Reply = Header>>(
        &self,
        name: &str,
        form: Form,
        command: impl FnOnce(SessionId, Origin) -> R,
    ) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let header = hub.call(command(header.id, self.origin())).await?;
        if form.json {
            print_session(&header)?;
        }
        ensure_started(&header)
    }

    pub(super) async fn list(&self, all: bool, outside: bool, form: Form) -> Result<()> {
        let headers = self.hub().await?.call(request::List { all, outside }).await?;
        if form.json {
            return print_sessions(&headers);
        }
        if headers.is_empty() {
            remark(if all {
                "There are no sessions."
            } else {
                "No session is running. --all lists stopped ones."
            });
        }
        let row = |header: &Header| {
            vec![
                header.id.to_string(),
                header.name.clone(),
                format!(
                    "{}{}",
                    header.agent,
                    if header.source().is_own() { "" } else { " (outside)" }
                ),
                header.state.to_string(),
                short_count(header.totals.tokens.total()),
                header.totals.cost_label(),
                tilde(&header.cwd),
                crate::text::truncate(&crate::text::clean(&header.topic), 50).into_owned(),
            ]
        };
        print_table(
            &[">ID", "NAME", "AGENT", "STATE", ">TOKENS", ">COST", "FOLDER", "TOPIC"],
            headers.iter().map(row),
        )
    }

    pub(super) async fn show(&self, name: &str, form: Form) -> Result<()> {
        let (_, header) = self.find(name).await?;
        if form.json {
            return print_session(&header);
        }
        let (totals, tokens, size) = (&header.totals, header.totals.tokens, header.work.size);
        let partial = if totals.partial { " (partial: the agent leaves some out)" } else { "" };
        let unverified =
            if totals.unverified { " (unverified: nobody has measured this agent)" } else { "" };
        let estimate = if totals.estimated > 0 { " (estimated at API rates)" } else { "" };
        let queue_held =
            if header.queue_held { " (held: `watchdeck resume` sends them)" } else { "" };
        let caution = header.mode.asks.caution().filter(|_| header.state.is_live());
        let lines = [
            ("id", Some(header.id.to_string())),
            ("name", Some(header.name.clone())),
            ("topic", Some(header.topic.clone())),
            (
                "agent",
                Some(format!(
                    "{} {}",
                    header.agent,
                    header.agent_version.as_deref().unwrap_or_default()
                )),
            ),
            (
                "source",
                header
                    .terminal
                    .as_ref()
                    .map(|it| format!("outside, in {}'s own program", it.native)),
            ),
            ("model", header.model.clone()),
            ("mode", Some(header.mode.for_people().to_owned())),
            ("folder", Some(tilde(&header.cwd))),
            ("branch", header.work.branch.clone()),
            (
                "changes",
                (size.files > 0).then(|| {
                    format!("{}, +{} -{}", count(size.files, "file"), size.added, size.removed)
                }),
            ),
            ("worktree", header.work.kept.clone()),
            (
                "state",
                Some(format!("{}{}", header.state, if header.parked { " (parked)" } else { "" })),
            ),
            ("pending", Some(header.pending.len().to_string())),
            ("queued", Some(format!("{}{queue_held}", header.queue.len()))),
            ("unasked", (header.unasked > 0).then(|| header.unasked.to_string())),
            ("turns", Some(header.turns.to_string())),
            (
                "tokens",
                Some(format!(
                    "{} in ({} cached), {} out{partial}{unverified}",
                    tokens.input, tokens.cache_read, tokens.output
                )),
            ),
            ("cost", Some(format!("{}{estimate}", totals.cost_label()))),
            ("budget", Some(header.budget.to_string())),
            ("held", header.held.clone()),
            ("thread", header.thread.clone()),
            ("pid", header.pid.map(|pid| pid.to_string())),
            ("error", header.failure.clone()),
            ("caution", caution.map(|caution| format!("In this mode {caution}"))),
        ];
        let mut known = lines
            .into_iter()
            .filter_map(|(label, value)| Some((label, value.filter(|v| !v.is_empty())?)));
        known.try_for_each(|(label, value)| {
            print(&format!("{label:8} {}", value.trim_end().replace('\n', "\n         ")))
        })
    }

    pub(super) async fn log(&self, name: &str) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let text = hub.call(request::Diagnostics { session: header.id }).await?;
        if !text.is_empty() {
            return print(text.trim_end());
        }
        remark(
            "The hub holds no stderr of this session: it is kept in memory, while the session is open.",
        );
        header.failure.as_deref().map_or(Ok(()), print)
    }

    pub(super) async fn search(&self, text: String, outside: bool, form: Form) -> Result<()> {
        let hits = self.hub().await?.call(request::Search { text, outside }).await?;
        if form.json {
            return print_json(&objects::each::<_, HitObject>(&hits));
        }
        if hits.is_empty() {
            remark("Nothing was found.");
        }
        print_table(
            &[">ID", "NAME", "TEXT"],
            hits.into_iter().map(|hit| vec![hit.session.to_string(), hit.name, hit.excerpt]),
        )
    }

    pub(super) async fn events(
        &self,
        mut after: i64,
        follow: bool,
        outside: bool,
        json: bool,
    ) -> Result<()> {
        let hub = self.hub().await?;
        let mut array = (json && !follow).then(Vec::new);
        loop {
            let events = hub.call(request::Events { after, wait: follow, outside }).await?;
            match events.last().and_then(|last| last["seq"].as_i64()) {
                Some(seq) => after = seq,
                None if follow => {}
                None => return array.map_or(Ok(()), |array| print_json(&array)),
            }
            match &mut array {
                Some(array) => array.extend(events),
                None => events.iter().try_for_each(print_json)?,
            }
        }
    }

    pub(super) async fn threads(&self, agent: String, cwd: String, form: Form) -> Result<()> {
        let threads =
            self.hub().await?.call(request::Threads { agent, cwd, origin: self.origin() }).await?;
        if form.json {
            return print_json(&threads);
        }
        if threads.is_empty() {
            remark("The agent has no conversation in that folder.");
        }
        let row = |thread: Thread| {
            vec![thread.id, thread.updated_at.map(local_time).unwrap_or_default(), thread.title]
        };
        print_table(&["THREAD", "UPDATED", "TITLE"], threads.into_iter().map(row))
    }
}
