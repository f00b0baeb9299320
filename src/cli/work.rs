//! Commands about what sessions have done to their folders.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use futures_util::future::join_all;

use super::Client;
use super::args::Form;
use super::output::{
    agrees, print, print_json, print_session, print_sessions, print_table, remark,
};
use crate::api::objects::ChangesObject;
use crate::api::{Undo, request};
use crate::cost::short_count;
use crate::diff::{FileDiff, unified};
use crate::session::Header;
use crate::text::{count, duration, printable};

fn print_files(diffs: &[FileDiff]) -> Result<()> {
    let row = |file: &FileDiff| {
        vec![
            file.path.clone(),
            format!("+{}", file.added),
            format!("-{}", file.removed),
            file.label(),
        ]
    };
    print_table(&["FILE", ">ADDED", ">REMOVED", ""], diffs.iter().map(row))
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
        if stat { print_files(&changes.diffs) } else { print_diff(&changes.diffs) }?;
        changes.remarks.iter().for_each(|text| remark(text));
        if changes.diffs.is_empty() {
            remark("No changes.");
        }
        Ok(())
    }

    pub(super) async fn undo(&self, name: &str, mut undo: Undo, form: Form) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let command = |undo| request::Undo { session: header.id, undo, origin: self.origin() };
        let mut changes = hub.call(command(undo)).await?;
        let (turn, files) = (changes.turn.unwrap_or_default(), count(changes.diffs.len(), "file"));
        if !form.json {
            print_diff(&changes.diffs)?;
            changes.remarks.iter().for_each(|text| remark(text));
        }
        let verb = if undo.redo { "Restore" } else { "Undo" };
        if !undo.applies && !form.json && io::stdin().is_terminal() {
            if !agrees(&format!("{verb} turn {turn}, with these changes to {files}?"))? {
                bail!("Nothing was changed.");
            }
            undo = Undo { turn: changes.turn, applies: true, ..undo };
            changes = hub.call(command(undo)).await?;
        }
        if form.json {
            print_json(&ChangesObject::new(&changes, Some(undo.applies)))?;
        }
        match undo {
            Undo { applies: false, .. } => {
                bail!(
                    "Nothing was changed. To {} turn {turn} as shown, add --yes.",
                    verb.to_lowercase()
                )
            }
            Undo { redo: true, .. } => remark(&format!("Turn {turn} was restored: {files}.")),
            _ => remark(&format!(
                "Turn {turn} was undone: {files}. `watchdeck undo {} --redo` puts it back.",
                header.id
            )),
        }
        Ok(())
    }

    pub(super) async fn merge(&self, name: &str, form: Form) -> Result<()> {
        let (hub, header) = self.find(name).await?;
        let done = hub
            .call(request::Merge { session: header.id, applies: true, origin: self.origin() })
            .await?;
        if !form.json {
            return print(&done);
        }
        remark(&done);
        print_session(&self.find(name).await?.1)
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
