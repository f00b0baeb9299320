//! `watchdeck run`: one turn with no screen.

use std::io::{self, Write};

use anyhow::{Result, anyhow, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use super::Client;
use super::args::Form;
use super::export::read_items;
use super::output::{print_json, remark, session_object};
use crate::agent::Streams;
use crate::hub::Link;
use crate::hub::api::{Approve, Command, NewSession};
use crate::session::{Body, Change, Header, Level, Outcome, Part, Position, Prose, SessionId};
use crate::text::Printer;

impl Client {
    pub(super) async fn run(
        &self,
        session: NewSession,
        approve: Approve,
        form: Form,
    ) -> Result<()> {
        let (hub, mut updates) = Link::connect(&self.paths).await?;
        let (mut interrupted, mut terminated) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let streams = if form.json { Streams::Nothing } else { Streams::Messages };
        let session =
            Box::new(NewSession { approve: Some(approve), tied: true, streams, ..session });
        let id = hub.call::<Header>(Command::New { session, origin: self.origin() }).await?.id;
        // Updates only wake us. The text is then read from the journal, so a slow stdout loses none.
        let (wake, woken) = watch::channel(());
        tokio::spawn(
            async move { while updates.next().await.is_some() && wake.send(()).is_ok() {} },
        );
        let outcome = tokio::select! {
            outcome = follow(&hub, id, woken, form) => outcome,
            _ = interrupted.recv() => Err(anyhow!("Interrupted")),
            _ = terminated.recv() => Err(anyhow!("Terminated")),
        };
        let stopped = hub.call::<Header>(Command::Stop { session: id, close: true }).await;
        outcome.and(stopped.map(|header| header.work.kept.iter().for_each(|kept| remark(kept))))
    }
}

async fn follow(
    hub: &Link,
    session: SessionId,
    mut woken: watch::Receiver<()>,
    form: Form,
) -> Result<()> {
    if !form.json {
        hub.call::<()>(Command::Watch { sessions: vec![session] }).await?;
    }
    hub.call::<()>(Command::Attach {}).await?;
    let mut reply = Reply::default();
    let header = loop {
        let header: Header = hub.call(Command::Find { name: session.to_string() }).await?;
        if !form.json && header.turns > 0 {
            reply.print_more(hub, &header).await?;
        }
        if !header.state.is_busy() {
            break header;
        }
        woken.changed().await.ok();
    };
    reply.finish()?;
    let mut last_message = String::new();
    read_items(hub, session, header.turn_item, |_, item, text| {
        match item.body {
            Body::Prose(Prose::Message) if item.by.is_none() => last_message = text,
            Body::Tool(tool) => {
                let declined = tool.decision.filter(|decision| decision.verdict() == "declined");
                let what = tool.diffs.first().map_or(&tool.title, |file| &file.path);
                declined.inspect(|decision| {
                    remark(&format!("{decision}: {} {what}", tool.kind.verb()))
                });
            }
            Body::Notice { level: Level::Warning | Level::Info, text } => remark(&text),
            _ => {}
        }
        Ok(())
    })
    .await?;
    if form.json {
        let mut object = session_object(&header);
        object["reply"] = last_message.into();
        print_json(&object)?;
    }
    match (header.failure, header.outcome, header.held) {
        (Some(cause), ..) | (_, Some(Outcome::Failed(cause)), _) => bail!("{cause}"),
        (_, Some(Outcome::Completed), _) => Ok(()),
        (_, _, Some(budget)) => bail!("{budget}"),
        _ => bail!("The turn was interrupted"),
    }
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
            let page: Vec<Change> =
                hub.call(Command::Read { session: header.id, from: self.from }).await?;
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
                        self.print(at.item, segment.text.get(self.printed..).unwrap_or_default())?;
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

    fn print(&mut self, item: u32, text: &str) -> Result<()> {
        let text = self.printer.push(text);
        if text.is_empty() {
            return Ok(());
        }
        let gap = match self.last.replace((item, text.ends_with('\n'))) {
            Some((last, true)) if last != item => "\n",
            Some((last, false)) if last != item => "\n\n",
            _ => "",
        };
        write!(io::stdout(), "{gap}{text}")?;
        Ok(io::stdout().flush()?)
    }

    fn finish(&self) -> Result<()> {
        if let Some((_, false)) = self.last {
            writeln!(io::stdout())?;
        }
        Ok(())
    }
}
