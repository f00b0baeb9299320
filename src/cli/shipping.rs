//! `commit`, `pr` and `merge`.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};
use clap::Args;

use super::Client;
use super::args::{Form, Named};
use super::output::{agrees, answer_to, print, print_json, print_session, remark};
use crate::api::objects::ShippedObject;
use crate::api::{Ship, Shipment, Shipped, request};
use crate::platform::edit_text;
use crate::text::reveal;

#[derive(Args)]
pub struct ShipArgs {
    #[command(flatten)]
    pub named: Named,
    /// The message; its first line is the subject or title
    #[arg(short, long, allow_hyphen_values = true)]
    pub message: Option<String>,
    /// Do it without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Also run hooks that were changed while the session worked
    #[arg(long)]
    pub run_changed_hooks: bool,
    #[command(flatten)]
    pub form: Form,
}

fn show(preview: &Shipped) {
    remark(&preview.words);
    preview.files.iter().for_each(|file| remark(&format!("  {}", reveal(file))));
    preview.remarks.iter().for_each(|text| remark(text));
    if !preview.hooks.is_empty() {
        remark(&format!("Hooks: {}.", preview.hooks.join(", ")));
    }
}

/// Shows the hooks that an agent may have written, and tells whether they may run.
fn allows_hooks(preview: &Shipped, args: &ShipArgs) -> Result<bool> {
    for hook in &preview.changed_hooks {
        remark(&format!("{} was changed while the session worked:", reveal(&hook.name)));
        hook.text.lines().for_each(|line| remark(&format!("  | {}", reveal(line))));
    }
    let can_ask = io::stdin().is_terminal() && !args.form.json;
    Ok(preview.changed_hooks.is_empty()
        || args.run_changed_hooks
        || can_ask && agrees("Let that run?")?)
}

/// Returns the message, if the person at the terminal agrees to it.
fn agreed_message(mut message: String) -> Result<Option<String>> {
    loop {
        remark(&message.lines().fold(String::new(), |all, line| format!("{all}\n    {line}")));
        match answer_to("\nGo ahead with that message, or edit it? [y/e/N]")?.as_str() {
            "y" | "yes" => return Ok(Some(message)),
            "e" | "edit" => message = edit_text(&message, "COMMIT_EDITMSG")?.trim().into(),
            _ => return Ok(None),
        }
    }
}

/// Previews, asks where it must, and ships. The error of a shipment that was not tried comes along.
async fn carry_out(
    client: &Client,
    what: Shipment,
    args: &ShipArgs,
) -> Result<(Shipped, Result<()>)> {
    let (hub, header) = client.find(&args.named.session).await?;
    let call = async |ship| {
        hub.call(request::Ship { session: header.id, ship, origin: client.origin() }).await
    };
    let mut ship = Ship { what, message: args.message.clone(), applies: false, seen: None };
    if what != Shipment::Merge {
        let preview = call(ship.clone()).await?;
        show(&preview);
        let stop =
            |preview, words: &str| Ok((preview, Err(anyhow::anyhow!("Nothing was done.{words}"))));
        if !allows_hooks(&preview, args)? {
            return stop(preview, " To let the changed hooks run, add --run-changed-hooks.");
        }
        let message = match args.yes {
            true => Some(preview.message.clone()),
            false if io::stdin().is_terminal() && !args.form.json => {
                agreed_message(preview.message.clone())?
            }
            false => {
                remark(&format!("The message: {}", preview.message));
                return stop(preview, " To go ahead as shown, add --yes.");
            }
        };
        if message.is_none() {
            return stop(preview, "");
        }
        ship = Ship { message, seen: Some(preview), ..ship };
    }
    let shipped = call(Ship { applies: true, ..ship }).await?;
    let outcome = shipped.refused.as_ref().map_or(Ok(()), |ran| {
        remark(&ran.output);
        bail!("`{}` {}. {}", ran.command, ran.exit, shipped.words)
    });
    Ok((shipped, outcome))
}

pub(super) async fn ship(client: &Client, what: Shipment, args: ShipArgs) -> Result<()> {
    let (shipped, outcome) = carry_out(client, what, &args).await?;
    if args.form.json {
        print_json(&ShippedObject::new(shipped, outcome.is_ok()))?;
    } else if outcome.is_ok() {
        print(&shipped.words)?;
    }
    outcome
}

pub(super) async fn merge(client: &Client, verifies: bool, args: ShipArgs) -> Result<()> {
    let what = if verifies { Shipment::VerifiedMerge } else { Shipment::Merge };
    let (shipped, outcome) = carry_out(client, what, &args).await?;
    outcome?;
    shipped.remarks.iter().for_each(|text| remark(text));
    if !verifies && !shipped.hooks.is_empty() {
        let hooks = shipped.hooks.join(", ");
        remark(&format!("Your hooks were skipped: {hooks}. `merge --verify` runs them."));
    }
    if !args.form.json {
        return print(&shipped.words);
    }
    remark(&shipped.words);
    print_session(&client.find(&args.named.session).await?.1)
}
