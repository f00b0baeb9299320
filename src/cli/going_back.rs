//! `rewind`, `fork` and `review`: going back in a conversation, and sideways to another agent.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;

use super::args::{Form, Named};
use super::output::{agrees, print, print_session, remark};
use super::work::confirmed;
use super::{Client, read_prompt};
use crate::api::{Changes, Cut, Fork, NewSession, Rewind, request};
use crate::client::{findings_prompt, reviewer};

#[derive(Args)]
pub struct RewindArgs {
    #[command(flatten)]
    named: Named,
    /// Go back to before this turn instead of the last
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Take back the conversation alone
    #[arg(long)]
    keep_files: bool,
    /// Do it without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    form: Form,
}

#[derive(Args)]
pub struct ForkArgs {
    #[command(flatten)]
    named: Named,
    /// Start from the end of this turn instead of the last
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Have this agent take over, from a recap
    #[arg(short, long)]
    agent: Option<String>,
    /// Work in a new worktree that has the files as they were then
    #[arg(long)]
    worktree: bool,
    /// The new session's name
    #[arg(long)]
    name: Option<String>,
    /// The first prompt; from stdin if it is -
    #[arg(short, long, allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Hand the recap to the other agent without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    form: Form,
}

#[derive(Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    named: Named,
    /// The agent that reviews; its new session's id is printed
    #[arg(short, long, required_unless_present = "send_back")]
    agent: Option<String>,
    /// The session is a review: send its last message to the session that it reviews
    #[arg(long, conflicts_with = "agent")]
    send_back: bool,
    #[command(flatten)]
    form: Form,
}

/// The last turn that no rewind has taken back.
async fn last_turn(client: &Client, name: &str) -> Result<u32> {
    let (hub, header) = client.find(name).await?;
    let turns = hub.call(request::Turns { session: header.id }).await?;
    let unlisted = turns.first().map_or(header.turns, |first| first.number - 1);
    match turns.iter().rfind(|turn| !turn.is_rewound).map_or(unlisted, |turn| turn.number) {
        0 if header.turns > 0 => bail!("Every turn of session {} was rewound.", header.id),
        turn => Ok(turn),
    }
}

pub(super) async fn rewind(client: &Client, args: RewindArgs) -> Result<()> {
    let RewindArgs { named, turn, keep_files: keeps_files, yes, form } = args;
    let (hub, header) = client.find(&named.session).await?;
    let (session, last) = (header.id, last_turn(client, &named.session).await);
    let turn = turn.map_or(last, Ok)?;
    let past = hub.call(request::Recall { session, cut: Cut::Before(turn) }).await?;
    let call = async |shown: Option<&Changes>| {
        let (recap, applies) = (past.recap.clone(), yes || shown.is_some());
        let rewind = Rewind { turn, keeps_files, recap, applies };
        hub.call(request::Rewind { session, rewind, origin: client.origin() }).await
    };
    confirmed(yes, form, call, |_| format!("Rewind to before turn {turn}")).await?;
    let by_recap = !past.is_marked && !past.recap.is_empty();
    let how =
        if by_recap { " The agent cannot go back there itself, so it gets a recap." } else { "" };
    let (what, files) = match keeps_files {
        true => ("The conversation of session", " The files stay as they are."),
        false => ("Session", ""),
    };
    remark(&format!(
        "{what} {session} is as it was before turn {turn}.{files}{how} That turn's prompt was:"
    ));
    remark(&past.prompt);
    Ok(())
}

pub(super) async fn fork(client: &Client, args: ForkArgs) -> Result<()> {
    let ForkArgs { named, turn, agent, worktree, name, prompt, yes, form } = args;
    let (hub, header) = client.find(&named.session).await?;
    let after_turn = turn.map_or(last_turn(client, &named.session).await, Ok)?;
    let past =
        hub.call(request::Recall { session: header.id, cut: Cut::After(after_turn) }).await?;
    let agent = agent.unwrap_or(header.agent.clone());
    if agent != header.agent && !yes {
        remark(&past.recap);
        if !io::stdin().is_terminal() {
            bail!("No session was started. To hand that recap to {agent}, add --yes.");
        } else if !agrees(&format!("\nHand that recap to {agent}?"))? {
            bail!("No session was started.");
        }
    }
    let prompt = prompt.map(|prompt| read_prompt(Some(prompt))).transpose()?;
    let fork = Some(Fork { session: header.id, after_turn, recap: past.recap });
    let is_same = agent == header.agent;
    client
        .start(NewSession { agent, name, prompt, worktree, fork, ..NewSession::default() }, form)
        .await?;
    if is_same && !past.is_marked {
        remark(
            "Where the agent cannot fork there itself, it gets a recap. The new transcript says which.",
        );
    }
    Ok(())
}

pub(super) async fn review(
    client: &Client,
    ReviewArgs { named, agent, form, .. }: ReviewArgs,
) -> Result<()> {
    let (hub, header) = client.find(&named.session).await?;
    let session = header.id;
    if let Some(agent) = agent {
        let changes = hub.call(request::Diff { session, turn: None }).await?;
        let new = reviewer(&agent, &header, &changes).map_err(|cause| anyhow!(cause))?;
        return client.start(new, form).await;
    }
    let reviewed = header.reviews.with_context(|| {
        format!("Session {session} is no review. `watchdeck review {session} -a AGENT` starts one.")
    })?;
    if header.turn_started_at.is_some() || header.turns == 0 {
        bail!("The review has not ended. Run `watchdeck wait {session}` first.");
    }
    let past = hub.call(request::Recall { session, cut: Cut::After(header.turns) }).await?;
    let text = findings_prompt(&header, &past.last_reply).map_err(|cause| anyhow!(cause))?;
    let send = request::Send { session: reviewed, text, steer: false, wake: Some(client.origin()) };
    hub.call(send).await?.inspect(|warning| remark(warning));
    match form.json {
        true => print_session(&client.find(&reviewed.to_string()).await?.1),
        false => print(&format!("The findings went to session {reviewed}.")),
    }
}
