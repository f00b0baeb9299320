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
use crate::text::clean;

/// The columns that say which group a row is. They are the fields of its JSON object.
fn labels(by: By, group: &Group) -> Map<String, Value> {
    json!(SpendObject::new(by, group).label).as_object().cloned().unwrap_or_default()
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
        by: By,
        since: Option<Timestamp>,
        session: Option<String>,
        form: Form,
        csv: bool,
    ) -> Result<()> {
        // A removed session has no header, and its spend is still there under its id.
        let session = match session.map(|name| name.parse().map_err(|_| name)) {
            Some(Ok(id)) => Some(id),
            Some(Err(name)) => Some(self.find(&name).await?.1.id),
            None => None,
        };
        let zone = TimeZone::system().iana_name().map(str::to_owned);
        let query = Query { by: vec![by], since, session, zone, buckets: Vec::new() };
        let Statement { total, mut groups } =
            self.hub().await?.call(request::Spend { query }).await?;
        let groups = groups.remove(&by).unwrap_or_default();
        match (form.json, csv) {
            (true, _) => print_json(
                &groups.iter().map(|group| SpendObject::new(by, group)).collect::<Vec<_>>(),
            ),
            (_, true) => print_csv(by, &groups),
            _ => print_statement(by, &groups, &total),
        }
    }
}

fn print_statement(by: By, groups: &[Group], total: &Group) -> Result<()> {
    if groups.is_empty() {
        remark("Nothing was spent in that time.");
        return Ok(());
    }
    let names: Vec<String> =
        labels(by, total).iter().map(|(name, _)| name.to_uppercase()).collect();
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
    let rows = groups
        .iter()
        .map(|group| row(labels(by, group).iter().map(|(_, value)| plain(value)).collect(), group));
    print_table(&headings, rows.chain([row(vec!["total".into()], total)]))?;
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

fn print_csv(by: By, groups: &[Group]) -> Result<()> {
    let names: Vec<String> =
        labels(by, &Group::default()).into_iter().map(|(name, _)| name).collect();
    let figures = "input,cache_read,cache_write,output,reasoning,tokens_partial,usd,source,cost_partial,cache_saved_usd,other,tokens_unverified";
    print(&format!("{},{figures}", names.join(",")))?;
    for group in groups {
        let (totals, tokens) = (&group.totals, group.totals.tokens);
        let other: Vec<String> =
            totals.other.iter().map(|(unit, sum)| format!("{} {unit}", exact(*sum))).collect();
        let mut cells: Vec<String> =
            labels(by, group).iter().map(|(_, value)| csv_text(&plain(value))).collect();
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
