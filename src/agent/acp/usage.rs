//! Usage, which each agent counts in its own way.

use agent_client_protocol_schema::v1 as schema;
use serde::Deserialize;
use serde_json::Value;

use crate::agent::connection::Port;
use crate::agent::{list, some_text, text};
use crate::cost::{Counted, Money, Report, Reported, Service, Tokens};
use crate::rpc::Json;
use crate::session::Event;

#[derive(Default)]
pub struct Usage {
    /// The model that really answers, where the agent names it apart from its setting.
    pub model: Option<String>,
    /// The running cost as last told in this turn.
    cost: Option<Reported>,
    /// The requests of this turn, where the agent reports each.
    so_far: Tokens,
    service: Service,
    /// The usage in the current request's first event, which its last may not repeat.
    started: Value,
}

impl Usage {
    pub fn update(&mut self, update: &Value, in_turn: bool, ready: bool, port: &mut Port) {
        if let Some(model) = some_text(&update["_meta"]["_claude/model"]) {
            self.saw_model(model, port);
        }
        let Some(amount) = update["cost"]["amount"].as_f64().filter(|_| ready) else { return };
        let unit = some_text(&update["cost"]["currency"]).unwrap_or_else(|| "USD".into());
        self.cost = Some(Reported { total: Money::from_units(amount), unit });
        let report = self.report(self.so_far, in_turn);
        port.emit(Event::Usage(Box::new(report)));
    }

    fn saw_model(&mut self, model: String, port: &mut Port) {
        if self.model.as_ref() != Some(&model) && !model.starts_with('<') {
            port.emit(Event::Model(model.clone()));
            self.model = Some(model);
        }
    }

    fn report(&mut self, tokens: Tokens, provisional: bool) -> Report {
        Report {
            counted: Counted::Added(tokens),
            model: self.model.clone(),
            service: self.service.clone(),
            cost: if provisional { self.cost.clone() } else { self.cost.take() },
            provisional,
            ..Report::default()
        }
    }

    /// Claude's raw stream tells each request's usage in mid-turn.
    pub fn raw_event(&mut self, params: &Json, port: &mut Port) {
        if !params.text().contains("\"usage\"") {
            return;
        }
        let params = params.value();
        let event = &params["message"]["event"];
        match text(&event["type"]) {
            "message_start" => self.started = event["message"]["usage"].clone(),
            "message_delta" => {
                let started = std::mem::take(&mut self.started);
                let count = |key: &str| {
                    event["usage"][key].as_u64().max(started[key].as_u64()).unwrap_or_default()
                };
                let cache_read = count("cache_read_input_tokens");
                let cache_write = count("cache_creation_input_tokens");
                let input = sum([count("input_tokens"), cache_read, cache_write]);
                let output = count("output_tokens");
                let request = Tokens { input, cache_read, cache_write, output, reasoning: 0 };
                let hourly = started["cache_creation"]["ephemeral_1h_input_tokens"].as_u64();
                self.service.cache_write_1h =
                    sum([self.service.cache_write_1h, hourly.unwrap_or(0)]);
                self.service.tier =
                    some_text(&event["usage"]["speed"]).or(some_text(&started["speed"]));
                self.so_far = self.so_far + request;
                let report = self.report(self.so_far, true);
                port.emit(Event::Usage(Box::new(report)));
            }
            _ => {}
        }
    }

    /// `result` is the prompt's, unless it failed.
    pub fn end_turn(
        &mut self,
        result: Option<Value>,
        partial: bool,
        set_model: Option<String>,
        port: &mut Port,
    ) {
        let usage = result.as_ref().map(|result| schema::Usage::deserialize(&result["usage"]));
        let unreported = matches!(usage, Some(Err(_)));
        let told = usage.and_then(Result::ok).map(|usage| normalise(&usage)).unwrap_or_default();
        let so_far = std::mem::take(&mut self.so_far);
        let mut tokens = if told.total() >= so_far.total() { told } else { so_far };
        let mut shares = result.as_ref().map(shares_by_model).unwrap_or_default();
        if let Some((main, _)) = shares.pop() {
            self.saw_model(main, port);
        }
        for (model, share) in shares {
            tokens = tokens - share;
            let (counted, model) = (Counted::Added(share), Some(model));
            port.emit(Event::Usage(Box::new(Report { counted, model, ..Report::default() })));
        }
        let mut report = self.report(tokens, false);
        report.model = report.model.or(set_model);
        report.partial = partial || unreported;
        self.service = Service::default();
        port.emit(Event::Usage(Box::new(report)));
    }
}

fn sum<const N: usize>(counts: [u64; N]) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// Agents differ on whether input holds the cache and output the thoughts. The total tells.
fn normalise(usage: &schema::Usage) -> Tokens {
    let cache_read = usage.cached_read_tokens.unwrap_or_default();
    let cache_write = usage.cached_write_tokens.unwrap_or_default();
    let reasoning = usage.thought_tokens.unwrap_or_default();
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    let (with_cache, with_thoughts) =
        (sum([input, cache_read, cache_write]), sum([output, reasoning]));
    let readings = [
        (with_cache, output),
        (input, output),
        (with_cache, with_thoughts),
        (input, with_thoughts),
    ];
    let adds_up = |&(input, output): &(u64, u64)| sum([input, output]) == usage.total_tokens;
    let by_total = (usage.total_tokens.saturating_sub(output).max(input), output);
    let (input, output) = readings.into_iter().find(adds_up).unwrap_or(by_total);
    Tokens { input, cache_read, cache_write, output, reasoning }
}

/// Gemini's split of a turn, the largest share last. It gives no cache figure for each model.
fn shares_by_model(result: &Value) -> Vec<(String, Tokens)> {
    let share = |entry: &Value| {
        let count = &entry["token_count"];
        let (input, output) = (count["input_tokens"].as_u64()?, count["output_tokens"].as_u64()?);
        Some((some_text(&entry["model"])?, Tokens { input, output, ..Tokens::default() }))
    };
    let entries = list(&result["_meta"]["quota"]["model_usage"]).iter();
    let mut shares: Vec<_> = entries.filter_map(share).collect();
    shares.sort_by_key(|(_, tokens)| tokens.total());
    shares
}
