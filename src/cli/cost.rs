//! `watchdeck cost`: the ledger's sums as a table, as JSON or as CSV.

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

use super::Client;
use super::args::Form;
use super::output::{print, print_json, print_table, remark};
use crate::api::objects::SpendObject;
use crate::api::request;
use crate::cost::{By, Group, Money, Query, Statement};
use crate::session::SessionId;
use crate::text::clean;

/// The table shows this much of a conversation's id. Codex's begin with their time.
const SHORT_ID: usize = 13;
const SHORTEST_START: usize = 4;

/// What the rows are sums of.
#[derive(Clone, Copy)]
pub struct Rows {
    pub by: By,
    pub outside: bool,
}

impl Rows {
    fn object(self, group: &Group) -> SpendObject {
        match self.outside {
            true => SpendObject::with_origin(self.by, group),
            false => SpendObject::new(self.by, group),
        }
    }

    /// The columns that say which group a row is. They are fields of its JSON object.
    fn labels(self, group: &Group) -> Map<String, Value> {
        let SpendObject { label, origin, .. } = self.object(group);
        let mut labels = json!(label).as_object().cloned().unwrap_or_default();
        if let Some(origin) = origin {
            labels.insert("agent".into(), origin.agent.into());
            labels.insert("thread".into(), origin.thread.into());
        }
        labels
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

impl Client {
    pub(super) async fn cost(
        &self,
        rows: Rows,
        since: Option<Timestamp>,
        session: Option<String>,
        form: Form,
        csv: bool,
    ) -> Result<()> {
        let nothing = match &session {
            Some(name) => format!("No spend was found for the session {name:?} in that time."),
            None => "Nothing was spent in that time.".into(),
        };
        let (session, thread) = match session {
            Some(name) => self.spender(name, rows.outside).await?,
            None => (None, None),
        };
        let zone = TimeZone::system().iana_name().map(str::to_owned);
        let query = Query { by: vec![rows.by], since, session, zone, buckets: Vec::new() };
        let hub = self.hub().await?;
        let Statement { total, mut groups, notes } = match rows.outside {
            true => hub.call(request::WholeBill { query, thread, origin: self.origin() }).await?,
            false => hub.call(request::Spend { query }).await?,
        };
        let groups = groups.remove(&rows.by).unwrap_or_default();
        match (form.json, csv) {
            (true, _) => print_json(&Vec::from_iter(groups.iter().map(|it| rows.object(it)))),
            (_, true) => print_csv(rows, &groups),
            _ if groups.is_empty() => {
                remark(&nothing);
                Ok(())
            }
            _ => print_statement(rows, &groups, &total),
        }?;
        notes.iter().for_each(|note| remark(note));
        Ok(())
    }

    /// The session that has this id or name, and with `outside` the conversation that it stands for.
    async fn spender(
        &self,
        name: String,
        outside: bool,
    ) -> Result<(Option<SessionId>, Option<String>)> {
        // A removed session has no header, and its spend is still there under its id.
        let id = name.parse().ok();
        if id.is_some() && !outside {
            return Ok((id, None));
        }
        match self.find(&name).await {
            Ok((_, header)) => Ok((Some(header.id), header.thread.filter(|_| outside))),
            // A few digits are an id, and more may also be how a conversation's id begins.
            Err(_) if outside => {
                Ok((id, Some(name).filter(|name| id.is_none() || name.len() >= SHORTEST_START)))
            }
            Err(error) => Err(error),
        }
    }
}

fn print_statement(rows: Rows, groups: &[Group], total: &Group) -> Result<()> {
    let names: Vec<String> =
        rows.labels(total).iter().map(|(name, _)| name.to_uppercase()).collect();
    let figures = [">INPUT", ">CACHE READ", ">CACHE WRITE", ">OUTPUT", ">REASONING", ">COST", ""];
    let headings: Vec<&str> = names.iter().map(String::as_str).chain(figures).collect();
    let row = |mut cells: Vec<String>, Group { totals, .. }: &Group| {
        let tokens = totals.tokens;
        cells.resize(names.len(), String::new());
        cells.extend(
            [tokens.input, tokens.cache_read, tokens.cache_write, tokens.output, tokens.reasoning]
                .map(|n| n.to_string()),
        );
        cells.extend([
            totals.cost_label(),
            match totals.token_mark() {
                "" => String::new(),
                mark => format!("tokens{mark}"),
            },
        ]);
        cells
    };
    let cell = |(name, value): (&String, &Value)| match name.as_str() {
        "thread" => plain(value).chars().take(SHORT_ID).collect(),
        _ => plain(value),
    };
    let lines =
        groups.iter().map(|group| row(rows.labels(group).iter().map(cell).collect(), group));
    print_table(&headings, lines.chain([row(vec!["total".into()], total)]))?;
    if total.totals.estimated > 0 {
        remark("~ is an estimate at API rates, which a subscription does not pay.");
    }
    if total.totals.unpriced > 0 {
        remark(
            "To price a model, give it a [prices.\"MODEL\"] table with input and output in the config.",
        );
    }
    Ok(())
}

/// A spreadsheet would run a cell that starts like a formula, and an apostrophe keeps it text.
fn csv_text(text: &str) -> String {
    let text = clean(text);
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    let needs_quotes = text.contains([',', '"', ';']) || !guard.is_empty();
    if needs_quotes {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        text.into_owned()
    }
}

fn exact(money: Money) -> String {
    format!("{:.9}", money.units()).trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn print_csv(rows: Rows, groups: &[Group]) -> Result<()> {
    let names: Vec<String> =
        rows.labels(&Group::default()).into_iter().map(|(name, _)| name).collect();
    let figures = "input,cache_read,cache_write,output,reasoning,tokens_partial,usd,source,cost_partial,cache_saved_usd,other,tokens_unverified";
    print(&format!("{},{figures}", names.join(",")))?;
    for group in groups {
        let (totals, tokens) = (&group.totals, group.totals.tokens);
        let other: Vec<String> =
            totals.other.iter().map(|(unit, sum)| format!("{} {unit}", exact(*sum))).collect();
        let mut cells: Vec<String> =
            rows.labels(group).iter().map(|(_, value)| csv_text(&plain(value))).collect();
        cells.extend(
            [tokens.input, tokens.cache_read, tokens.cache_write, tokens.output, tokens.reasoning]
                .map(|n| n.to_string()),
        );
        cells.extend([
            totals.partial.to_string(),
            totals.priced().map(exact).unwrap_or_default(),
            plain(&json!(totals.source())),
            (totals.unpriced > 0).to_string(),
            exact(group.saved),
            csv_text(&other.join(" + ")),
            totals.unverified.to_string(),
        ]);
        print(&cells.join(","))?;
    }
    Ok(())
}
