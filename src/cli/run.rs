//! `watchdeck run`: one turn with no screen.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Client;
use super::args::Form;
use super::output::{print_json, remark};
use crate::api::objects::RunObject;
use crate::api::{NewSession, request};
use crate::client::{Link, Mirror, Updates, read_items};
use crate::session::{
    Approve, Body, Change, Header, Level, Outcome, Part, Position, Prose, SessionId, Streams,
    Unasked, Verdict,
};
use crate::text::Printer;

/// An agent that ignores every signal is gone within this.
const STOP_AFTER_SIGNAL: Duration = Duration::from_secs(8);

/// SIGINT and SIGTERM, as the error that each ends a run with.
struct Signals {
    streams: [Signal; 2],
    has_come: bool,
}

impl Signals {
    fn listen() -> io::Result<Signals> {
        let streams = [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?];
        Ok(Signals { streams, has_come: false })
    }

    /// Gives up on `work` at the next signal.
    async fn race<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let [interrupted, terminated] = &mut self.streams;
        let how = tokio::select! {
            outcome = work => return outcome,
            _ = interrupted.recv() => "Interrupted",
            _ = terminated.recv() => "Terminated",
        };
        self.has_come = true;
        bail!(how)
    }
}

impl Client {
    pub(super) async fn run(
        &self,
        session: NewSession,
        approve: Approve,
        form: Form,
    ) -> Result<()> {
        let (hub, updates) = Link::connect(&self.paths).await?;
        let mut signals = Signals::listen()?;
        let streams = if form.json { Streams::Nothing } else { Streams::Messages };
        let session =
            Box::new(NewSession { approve: Some(approve), tied: true, streams, ..session });
        let id = signals.race(hub.call(request::New { session, origin: self.origin() })).await?.id;
        let outcome = signals.race(follow(&hub, id, watch_trouble(updates), form)).await;
        // The hub stops a tied session by itself, so a run that is told to go need not wait long.
        let patience = if signals.has_come { STOP_AFTER_SIGNAL } else { Duration::MAX };
        let stop = async {
            timeout(patience, hub.call(request::Stop { session: id, close: true })).await?
        };
        let stopped = signals.race(stop).await;
        outcome.and(stopped.map(|header| header.work.kept.iter().for_each(|kept| remark(kept))))
    }
}

/// Changes with every batch of updates, and holds why the journal cannot be written, if it cannot.
/// The text is then read from the journal, so a slow stdout loses none.
fn watch_trouble(mut updates: Updates) -> watch::Receiver<Option<String>> {
    let (wake, woken) = watch::channel(None);
    tokio::spawn(async move {
        let mut mirror = Mirror::default();
        while let Some(batch) = updates.next().await {
            for update in batch {
                mirror.apply(update);
            }
            wake.send_replace(mirror.trouble().cloned());
        }
    });
    woken
}

async fn follow(
    hub: &Link,
    session: SessionId,
    mut trouble: watch::Receiver<Option<String>>,
    form: Form,
) -> Result<()> {
    if !form.json {
        hub.call(request::Watch { sessions: vec![session] }).await?;
    }
    hub.call(request::Attach {}).await?;
    let mut reply = Reply::default();
    let header = loop {
        let header = hub.call(request::Find { name: session.to_string() }).await?;
        if !form.json && header.turns > 0 {
            reply.print_more(hub, &header).await?;
        }
        if let Some(cause) = trouble.borrow().clone() {
            reply.finish().await?;
            bail!("{cause} The turn was stopped, since it cannot be recorded.");
        }
        if !header.state.is_busy() {
            break header;
        }
        trouble.changed().await.ok();
    };
    reply.finish().await?;
    let has_failed = header.failure.is_some() || matches!(header.outcome, Some(Outcome::Failed(_)));
    let mut last_message = String::new();
    read_items(hub, session, header.turn_item, |_, item, text| {
        match item.body {
            Body::Prose(Prose::Message) if item.by.is_none() => last_message = text,
            Body::Tool(tool) => {
                let declined =
                    tool.decision.filter(|decision| decision.verdict() == Verdict::Declined);
                let verb = tool.kind.verb();
                let what = tool.diffs.first().map_or(&tool.title, |file| &file.path);
                if let Some(decision) = declined {
                    remark(&format!("{decision}: {verb} {what}"));
                }
                if tool.unasked == Some(Unasked::Counted) {
                    remark(&format!("ran unasked: {verb} {what}"));
                }
            }
            // A failure's cause is printed last.
            Body::Notice { level, text } if level != Level::Error || !has_failed => remark(&text),
            _ => {}
        }
        Ok(())
    })
    .await?;
    if form.json {
        let object = RunObject { session: (&header).into(), reply: last_message };
        spawn_blocking(move || print_json(&object)).await??;
    }
    if header.denied_yet_ran > 0 {
        bail!("The agent did not ask, and ran what a deny rule forbids");
    }
    match (header.failure, header.outcome, header.held) {
        (Some(cause), ..) | (_, Some(Outcome::Failed(cause)), _) => bail!("{cause}"),
        (_, Some(Outcome::Completed), _) => Ok(()),
        (_, _, Some(budget)) => bail!("{budget}"),
        _ => bail!("The turn was interrupted"),
    }
}

/// Writes on another thread, so that a signal is heard while nobody reads our output.
async fn write_out(text: String) -> Result<()> {
    let write = move || io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush());
    Ok(spawn_blocking(write).await??)
}

/// Prints the agent's messages as they grow.
#[derive(Default)]
struct Reply {
    /// The last segment that was read, which may still grow or be cut in two.
    from: Position,
    /// How many bytes have been printed from that segment's start on.
    printed: usize,
    is_message: bool,
    printer: Printer,
    /// The item that was printed last, and whether it ended a line.
    last: Option<(u32, bool)>,
}

impl Reply {
    async fn print_more(&mut self, hub: &Link, header: &Header) -> Result<()> {
        self.from = self.from.max(Position::head(header.turn_item));
        loop {
            let page = hub.call(request::ReadPage { session: header.id, from: self.from }).await?;
            let Some(last) = page.last().map(|last| last.at) else { return Ok(()) };
            let is_all = last == self.from;
            let mut length = 0;
            for Change { at, part } in page {
                if at != self.from {
                    self.printed = if at.item == self.from.item {
                        self.printed.saturating_sub(length)
                    } else {
                        0
                    };
                    (self.from, length) = (at, 0);
                }
                match part {
                    Part::Head(item) => {
                        self.is_message =
                            item.body == Body::Prose(Prose::Message) && item.by.is_none()
                    }
                    Part::Text(segment) if self.is_message => {
                        length = segment.text.len();
                        let more = segment.text.get(self.printed..).unwrap_or_default();
                        self.print(at.item, more).await?;
                        self.printed = self.printed.max(length);
                    }
                    Part::Text(_) => {}
                }
            }
            if is_all {
                return Ok(());
            }
        }
    }

    async fn print(&mut self, item: u32, text: &str) -> Result<()> {
        let text = self.printer.push(text);
        if text.is_empty() {
            return Ok(());
        }
        let gap = match self.last.replace((item, text.ends_with('\n'))) {
            Some((last, true)) if last != item => "\n",
            Some((last, false)) if last != item => "\n\n",
            _ => "",
        };
        write_out(format!("{gap}{text}")).await
    }

    async fn finish(&self) -> Result<()> {
        if let Some((_, false)) = self.last {
            write_out("\n".into()).await?;
        }
        Ok(())
    }
}
