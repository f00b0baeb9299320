//! Listing and answering requests, and the record of decisions.

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value, json};

use super::Client;
use super::args::Form;
use super::output::{print, print_json, print_table, remark};
use crate::hub::Link;
use crate::hub::api::Command;
use crate::journal::{Decided, Shown};
use crate::session::{self, Answer, Approval, ApprovalId, Ask, Decider};
use crate::text::{local_time, reveal};

impl Client {
    pub(super) async fn approvals(&self, form: Form) -> Result<()> {
        let approvals: Vec<Approval> =
            self.hub().await?.call(Command::Approvals { shows: true }).await?;
        if form.json {
            return print_json(&approvals.iter().map(approval_object).collect::<Vec<_>>());
        }
        if approvals.is_empty() {
            remark("No request is waiting.");
        }
        for shown in approvals.iter().map(Shown::from) {
            print(&format!(
                "{}  session {}  {}  {}",
                shown.id,
                shown.session,
                shown.kind,
                reveal(&shown.title)
            ))?;
            let warnings = shown.warnings.iter().map(|warning| format!("! {warning}"));
            let command = shown.command.iter().map(|command| format!("$ {command}"));
            let body = shown.reason.into_iter().chain(shown.detail).chain(shown.diff);
            let options = shown
                .options
                .iter()
                .zip(1..)
                .map(|(label, number)| format!("option {number}: {label}"));
            for text in warnings.chain(command).chain(body).chain(options) {
                text.split_terminator('\n')
                    .try_for_each(|line| print(&format!("    {}", reveal(line))))?;
            }
        }
        Ok(())
    }

    pub(super) async fn approve(
        &self,
        id: ApprovalId,
        option: Option<usize>,
        answers: &[String],
        form: Form,
    ) -> Result<()> {
        let hub = self.hub().await?;
        let approvals: Vec<Approval> = hub.call(Command::Approvals { shows: false }).await?;
        let Some(approval) = approvals.iter().find(|approval| approval.id == id) else {
            // The hub knows why it is not open, and no request ever has this revision.
            return answer(&hub, id, u32::MAX, Answer::Choose(usize::MAX), None, form).await;
        };
        let chosen = match (&approval.ask, option) {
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
        answer(&hub, id, approval.revision, chosen, None, form).await?;
        approval.warnings.iter().for_each(|warning| remark(&format!("note: {warning}")));
        Ok(())
    }

    pub(super) async fn decline(
        &self,
        id: ApprovalId,
        note: Option<String>,
        form: Form,
    ) -> Result<()> {
        answer(&self.hub().await?, id, 0, Answer::Decline, note, form).await
    }

    pub(super) async fn decisions(&self, form: Form) -> Result<()> {
        let hub = self.hub().await?;
        let mut all: Vec<Decided> = Vec::new();
        loop {
            let from = all.last().map_or(Ok(0), |last| last.shown.id.parse::<ApprovalId>())? + 1;
            let page: Vec<Decided> = hub.call(Command::Decisions { from }).await?;
            if page.is_empty() {
                break;
            }
            all.extend(page);
        }
        if form.json {
            return print_json(&all.iter().map(decision_object).collect::<Vec<_>>());
        }
        if all.is_empty() {
            remark("No request has been decided.");
        }
        let row = |Decided { shown, at, decision }| {
            vec![
                shown.id,
                shown.session,
                local_time(at),
                decision.verdict().into(),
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
    revision: u32,
    answer: Answer,
    note: Option<String>,
    form: Form,
) -> Result<()> {
    hub.call::<()>(Command::Answer { approval, revision, answer, by: Decider::CommandLine, note })
        .await?;
    if form.json {
        let decided: Vec<Decided> = hub.call(Command::Decisions { from: approval }).await?;
        print_json(&decided.first().map(decision_object))?;
    }
    Ok(())
}

pub fn approval_object(approval: &Approval) -> Value {
    let mut object = json!(Shown::from(approval));
    if let Ask::Question(form) = &approval.ask {
        let field = |field: &session::Field| {
            let choices: Vec<&str> =
                field.kind.picks().iter().map(|pick| pick.value.as_str()).collect();
            json!({"id": field.id, "label": field.label, "help": field.help, "required": field.required, "choices": choices})
        };
        object["fields"] = form.fields.iter().map(field).collect();
    }
    object
}

fn decision_object(Decided { shown, at, decision }: &Decided) -> Value {
    let (by, rule) = match &decision.by {
        Decider::Deck => ("deck", None),
        Decider::CommandLine => ("cli", None),
        Decider::Rule(rule) => ("rule", Some(rule)),
        Decider::EditsMode => ("mode", None),
        Decider::TrustedServer => ("trust", None),
        Decider::Run(_) => ("run", None),
        Decider::Nobody => ("nobody", None),
    };
    let mut object = json!(shown);
    let more = json!({"decided_at": at, "decision": decision.verdict(), "answer": decision.answer, "by": by, "rule": rule, "note": decision.note});
    for (key, value) in more.as_object().into_iter().flatten() {
        object[key] = value.clone();
    }
    object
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
