//! Commands about what sessions have done to their folders.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use futures_util::future::join_all;

use super::Client;
use super::args::Form;
use super::output::{agrees, print_json, print_sessions, print_table, remark};
use crate::api::objects::ChangesObject;
use crate::api::{Changes, Portion, Undo, request};
use crate::cost::short_count;
use crate::diff::{FileDiff, unified};
use crate::session::Header;
use crate::text::{count, duration, printable};

fn print_files(changes: &Changes) -> Result<()> {
    let row = |(index, file): (usize, &FileDiff)| {
        vec![
            file.path.clone(),
            format!("+{}", file.added),
            format!("-{}", file.removed),
            if index < changes.credited().len() { file.label() } else { "by no tool call".into() },
        ]
    };
    print_table(&["FILE", ">ADDED", ">REMOVED", ""], changes.diffs.iter().enumerate().map(row))
}

fn print_diff(diffs: &[FileDiff]) -> Result<()> {
    // A patch for a file with CRLF applies only with its carriage returns.
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    for line in unified(diffs).split_terminator('\n') {
        let ending = if line.ends_with('\r') { "\r\n" } else { "\n" };
        write!(stdout, "{}{ending}", printable(line))?;
    }
    Ok(stdout.flush()?)
}

/// Shows what a request changes. Unless it `applies` at once, a person at the terminal is asked,
/// and `call` is then given what they saw. `what` words it as an order, such as "Undo turn 2".
pub(super) async fn confirmed(
    mut applies: bool,
    form: Form,
    call: impl AsyncFn(Option<&Changes>) -> Result<Changes>,
    what: impl Fn(&Changes) -> String,
) -> Result<Changes> {
    let mut changes = call(None).await?;
    let (what, files) = (what(&changes), count(changes.diffs.len(), "file"));
    if !form.json {
        print_diff(&changes.diffs)?;
        changes.remarks.iter().for_each(|text| remark(text));
    }
    if !applies && !form.json && io::stdin().is_terminal() {
        if !agrees(&format!("{what}, with these changes to {files}?"))? {
            bail!("Nothing was changed.");
        }
        (changes, applies) = (call(Some(&changes)).await?, true);
    }
    if form.json {
        print_json(&ChangesObject::new(&changes, Some(applies)))?;
    }
    if !applies {
        bail!("Nothing was changed. To {} as shown, add --yes.", what.to_lowercase());
    }
    Ok(changes)
}

impl Client {
    pub(super) async fn diff(
        &self,
        name: &str,
        turn: Option<u32>,
        stat: bool,
        form: Form,
    ) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let changes = hub.call(request::Diff { session: header.id, turn }).await?;
        if form.json {
            return print_json(&ChangesObject::new(&changes, None));
        }
        if stat { print_files(&changes) } else { print_diff(&changes.diffs) }?;
        changes.remarks.iter().for_each(|text| remark(text));
        if changes.diffs.is_empty() {
            remark("No changes.");
        }
        Ok(())
    }

    pub(super) async fn undo(&self, name: &str, undo: Undo, form: Form) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let call = async |shown: Option<&Changes>| {
            let undo = shown.map_or(undo, |shown| Undo { turn: shown.turn, applies: true, ..undo });
            hub.call(request::Undo { session: header.id, undo, origin: self.origin() }).await
        };
        let what = |changes: &Changes| match (changes.turn, undo.redo) {
            (Some(turn), true) => format!("Restore turn {turn}"),
            (Some(turn), false) => format!("Undo turn {turn}"),
            (None, _) => "Put back what was reverted".into(),
        };
        let changes = confirmed(undo.applies, form, call, what).await?;
        let files = count(changes.diffs.len(), "file");
        remark(&match (changes.turn, undo.redo) {
            (Some(turn), true) => format!("Turn {turn} was restored: {files}."),
            (Some(turn), false) => format!(
                "Turn {turn} was undone: {files}. `watchdeck undo {} --redo` puts it back.",
                header.id
            ),
            (None, _) => format!("What was reverted is back: {files}."),
        });
        Ok(())
    }

    pub(super) async fn revert(&self, name: &str, portion: Portion, form: Form) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let call = async |shown: Option<&Changes>| {
            let portion =
                Portion { applies: portion.applies || shown.is_some(), ..portion.clone() };
            hub.call(request::Revert { session: header.id, portion, origin: self.origin() }).await
        };
        let changes = confirmed(portion.applies, form, call, |_| "Revert that".into()).await?;
        let (files, id) = (count(changes.diffs.len(), "file"), header.id);
        remark(&format!("Reverted in {files}. `watchdeck undo {id} --redo` puts it back."));
        Ok(())
    }

    pub(super) async fn compare(
        &self,
        names: &[String],
        check: Option<String>,
        form: Form,
    ) -> Result<()> {
        let (hub, mut members) = (self.hub().await?, Vec::new());
        for name in names {
            members.push(hub.call(request::Find { name: name.clone() }).await?);
        }
        if let [only] = members.as_slice()
            && let Some(group) = only.work.group
        {
            members = hub.call(request::List { all: true, outside: false }).await?;
            members.retain(|header| header.work.group == Some(group));
        }
        let measure = async |session| -> Result<Header> {
            hub.call(request::Diff { session, turn: None }).await?;
            match check.clone() {
                Some(command) => {
                    hub.call(request::Check { session, command, origin: self.origin() }).await
                }
                None => hub.call(request::Find { name: session.to_string() }).await,
            }
        };
        let measured = join_all(members.iter().map(|header| measure(header.id))).await;
        if let Some(Err(cause)) = measured.first().filter(|_| measured.iter().all(Result::is_err)) {
            bail!("{cause:#}");
        }
        for (member, measured) in members.iter_mut().zip(measured) {
            match measured {
                Ok(header) => *member = header,
                Err(cause) => {
                    remark(&format!("Session {} is shown as it was last. {cause:#}", member.id))
                }
            }
        }
        if form.json {
            return print_sessions(&members);
        }
        let row = |Header { id, name, state, totals, work, .. }: &Header| {
            vec![
                id.to_string(),
                name.clone(),
                state.to_string(),
                work.size.files.to_string(),
                format!("+{} -{}", work.size.added, work.size.removed),
                duration(work.millis),
                short_count(totals.tokens.total()),
                totals.cost_label(),
                work.check.as_ref().map_or("", |check| check.word()).to_owned(),
                work.branch.clone().unwrap_or_default(),
            ]
        };
        print_table(
            &[
                ">ID", "NAME", "STATE", ">FILES", ">LINES", ">TIME", ">TOKENS", ">COST", "CHECK",
                "BRANCH",
            ],
            members.iter().map(row),
        )
    }
}
