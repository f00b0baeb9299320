//! Listing and answering requests, and the record of decisions.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value};

use super::Client;
use super::args::Form;
use super::output::{print, print_json, print_table, remark};
use crate::api::objects::{self, ApprovalObject, DecisionObject};
use crate::api::{Reader, Refusal, Seen, request};
use crate::client::Link;
use crate::diff::Selection;
use crate::session::{self, Answer, ApprovalId, Ask, Decided, Shown};
use crate::text::local_time;
use crate::text::reveal;

impl Client {
    pub(super) async fn approvals(&self, outside: bool, form: Form) -> Result<()> {
        let reader = if form.json { Reader::Script } else { Reader::Person };
        let approvals =
            self.hub().await?.call(request::Approvals { reader: Some(reader), outside }).await?;
        if form.json {
            return print_json(&objects::each::<_, ApprovalObject>(&approvals));
        }
        if approvals.is_empty() {
            remark("No request is waiting.");
        }
        for approval in &approvals {
            let shown = Shown::from(approval);
            let revised = (shown.revision > 0).then(|| format!("  (revision {})", shown.revision));
            print(&format!(
                "{}  session {}  {}  {}{}",
                shown.id,
                shown.session,
                shown.kind,
                reveal(&shown.title),
                revised.unwrap_or_default()
            ))?;
            let warnings = shown.warnings.iter().map(|warning| format!("! {warning}"));
            let command = shown.command.iter().map(|command| format!("$ {command}"));
            let body = shown.reason.into_iter().chain(shown.detail).chain(shown.diff);
            let options = shown
                .options
                .iter()
                .zip(1..)
                .map(|(label, number)| format!("option {number}: {label}"));
            let elsewhere = approval.is_only_shown.then(|| "Answer in its terminal.".to_owned());
            for text in warnings.chain(command).chain(body).chain(options).chain(elsewhere) {
                text.split_terminator('\n')
                    .try_for_each(|line| print(&format!("    {}", reveal(line))))?;
            }
        }
        Ok(())
    }

    pub(super) async fn approve(
        &self,
        id: ApprovalId,
        revision: Option<u32>,
        option: Option<usize>,
        answers: &[String],
        form: Form,
    ) -> Result<()> {
        let hub = self.hub().await?;
        let approvals = hub.call(request::Approvals { reader: None, outside: true }).await?;
        let Some(approval) = approvals.iter().find(|approval| approval.id == id) else {
            // The hub knows why it is not open, and no request ever has this revision.
            return answer(
                &hub,
                id,
                Seen::Revision(u32::MAX),
                Answer::Choose(usize::MAX),
                None,
                form,
            )
            .await;
        };
        let chosen = match (&approval.ask, option) {
            _ if approval.is_only_shown => bail!(Refusal::OnlyShown(id)),
            (Ask::Question(questions), _) => Answer::Form(fill_in(questions, answers)?),
            _ if !answers.is_empty() => {
                bail!("Request {id} is no question, so it takes no --answer")
            }
            (_, Some(number)) if (1..=approval.choices.len()).contains(&number) => {
                Answer::Choose(number - 1)
            }
            (_, Some(number)) => {
                bail!("Request {id} has no option {number}. `watchdeck approvals` lists them.")
            }
            (_, None) => Answer::Choose(approval.once().with_context(|| {
                format!(
                    "Request {id} has no single option that accepts once. Choose one with --option."
                )
            })?),
        };
        let seen = revision.map_or(Seen::LastListed, Seen::Revision);
        answer(&hub, id, seen, chosen, None, form).await?;
        approval.warnings.iter().for_each(|warning| remark(&format!("note: {warning}")));
        Ok(())
    }

    pub(super) async fn approve_hunks(
        &self,
        approval: ApprovalId,
        revision: Option<u32>,
        hunks: Vec<usize>,
        form: Form,
    ) -> Result<()> {
        let (hub, seen) = (self.hub().await?, revision.map_or(Seen::LastListed, Seen::Revision));
        let selection = Selection { kept: hunks.into_iter().collect(), ..Selection::default() };
        hub.call(request::AcceptPart { approval, seen, selection }).await?;
        print_decision(&hub, approval, form).await
    }

    pub(super) async fn decline(
        &self,
        id: ApprovalId,
        note: Option<String>,
        form: Form,
    ) -> Result<()> {
        answer(&self.hub().await?, id, Seen::LastListed, Answer::Decline, note, form).await
    }

    pub(super) async fn decisions(&self, outside: bool, form: Form) -> Result<()> {
        let hub = self.hub().await?;
        let mut all: Vec<Decided> = Vec::new();
        loop {
            let from = all.last().map_or(Ok(ApprovalId(0)), |last| last.shown.id.parse())?.next();
            let page = hub.call(request::Decisions { from, outside }).await?;
            if page.is_empty() {
                break;
            }
            all.extend(page);
        }
        if form.json {
            return print_json(&objects::each::<_, DecisionObject>(&all));
        }
        if all.is_empty() {
            remark("No request has been decided.");
        }
        let row = |Decided { shown, at, decision }| {
            vec![
                shown.id,
                shown.session,
                local_time(at),
                decision.word(),
                decision.by.to_string(),
                reveal(&shown.title).into(),
            ]
        };
        print_table(
            &[">ID", ">SESSION", "WHEN", "DECISION", "BY", "REQUEST"],
            all.into_iter().map(row),
        )
    }
}

async fn answer(
    hub: &Link,
    approval: ApprovalId,
    seen: Seen,
    answer: Answer,
    note: Option<String>,
    form: Form,
) -> Result<()> {
    hub.call(request::Answer { approval, seen, answer, note }).await?;
    print_decision(hub, approval, form).await
}

async fn print_decision(hub: &Link, approval: ApprovalId, form: Form) -> Result<()> {
    if form.json {
        let decided = hub.call(request::Decisions { from: approval, outside: true }).await?;
        print_json(&decided.first().map(DecisionObject::from))?;
    }
    Ok(())
}

fn fill_in(form: &session::Form, answers: &[String]) -> Result<Map<String, Value>> {
    let names = || form.fields.iter().map(|field| field.id.as_str()).collect::<Vec<_>>().join(", ");
    let way_out = || format!("Answer with --answer FIELD=VALUE. The fields are: {}.", names());
    if answers.is_empty() {
        bail!("That request is a question. {}", way_out());
    }
    let mut values = Map::new();
    for given in answers {
        let (id, text) = given.split_once('=').with_context(way_out)?;
        let field = form.fields.iter().find(|field| field.id == id).with_context(way_out)?;
        let value = field.read(text).map_err(|cause| anyhow!("{id}: {cause}"))?;
        match (values.get_mut(id), value) {
            (Some(Value::Array(chosen)), Value::Array(more)) => chosen.extend(more),
            (_, value) => drop(values.insert(id.to_owned(), value)),
        }
    }
    match form.fields.iter().find(|field| field.required && !values.contains_key(&field.id)) {
        Some(missing) => bail!("The field {} needs an answer", missing.id),
        None => Ok(values),
    }
}
