//! Turns what an agent says of its usage into reports for the meter, by its profile's convention.

use serde_json::Value;

use super::counts;
use crate::agent::connection::Port;
use crate::agent::some_text;
use crate::cost::{Counted, Money, Report, Reported, Service, Tokens};
use crate::profile::{Convention, Counting};
use crate::session::{Event, Level};

const SUB_AGENTS_OMITTED: &str = "This agent does not report what its sub-agents spend, so the cost and the budgets leave it out";

/// The circumstances in which a figure is heard.
pub struct Scope {
    pub counting: &'static Counting,
    /// The session's settings name this model.
    pub set_model: Option<String>,
    pub in_turn: bool,
    /// Until the session is ready, figures are history.
    pub is_ready: bool,
}

/// How a turn ended, as far as that bears on its counts.
pub struct Ending<'a> {
    /// A turn has no result if it failed or if nobody prompted it.
    pub result: Option<&'a Value>,
    pub was_interrupted: bool,
    pub used_tools: bool,
}

/// What the running turn has used.
#[derive(Default)]
struct Tally {
    /// The agent has told this in mid-turn, and the ledger does not hold it yet.
    so_far: Tokens,
    /// The ledger already holds this much of the turn.
    posted: Tokens,
    /// The agent last told this running cost.
    cost: Option<Reported>,
    service: Service,
    /// Where only the size of each request is known, this is the size of the last.
    last_size: Option<u64>,
    likely_cached: u64,
    /// The agent has made a request whose tokens it will not tell.
    lacks_request: bool,
}

#[derive(Default)]
pub struct Usage {
    /// The model that really answers, where the agent names it apart from its setting.
    pub model: Option<String>,
    tally: Tally,
    /// The agent's running total of tokens stood here when it was last heard.
    total: Option<Tokens>,
    has_named_omission: bool,
}

impl Usage {
    /// `has_history` is true of a conversation that is resumed or adopted.
    pub fn open(&mut self, counting: &Counting, has_history: bool) {
        let is_unknown = counting.tokens == Convention::SessionTotal && has_history;
        self.total = (!is_unknown).then(Tokens::default);
    }

    /// A budget that will never see the session can say so before the first prompt.
    pub fn become_ready(&self, counting: &Counting, port: &mut Port) {
        if counting.tokens == Convention::None {
            emit(Report { uncounted: true, ..Report::default() }, port);
        }
    }

    /// Takes a `usage_update`.
    pub fn update(&mut self, update: &Value, scope: &Scope, port: &mut Port) {
        if let Some(model) = some_text(&update["_meta"]["_claude/model"]) {
            self.saw_model(model, port);
        }
        let cost = update["cost"]["amount"].as_f64().map(|amount| Reported {
            total: Money::from_units(amount),
            unit: some_text(&update["cost"]["currency"]).unwrap_or_else(|| "USD".into()),
        });
        let total = counts::from_meta(&update["_meta"]);
        let total = total.filter(|_| scope.counting.tokens == Convention::SessionTotal);
        if total.is_some() && self.total.is_none() {
            // The first figures of a resumed conversation come before any request.
            self.total = total;
            let baseline = cost.map_or(Money::ZERO, |cost| cost.total);
            return emit(Report { cost_baseline: Some(baseline), ..Report::default() }, port);
        }
        if !scope.is_ready {
            return;
        }
        let size = update["used"].as_u64();
        let added = match (total, size) {
            (Some(total), _) => self.growth(total).unwrap_or_default(),
            (None, Some(size)) if scope.counting.context_is_request && scope.in_turn => {
                // Each request repeats the one before, and pricing that as fresh would stop a
                // turn far short of its budget.
                let repeated = self.tally.last_size.replace(size).unwrap_or_default().min(size);
                self.tally.likely_cached = self.tally.likely_cached.saturating_add(repeated);
                Tokens { input: size, ..Tokens::default() }
            }
            _ => Tokens::default(),
        };
        if cost.is_some() || added.total() > 0 {
            self.tally.so_far = self.tally.so_far + added;
            self.tally.cost = cost.or(self.tally.cost.take());
            self.publish(scope, port);
        }
    }

    fn saw_model(&mut self, model: String, port: &mut Port) {
        if self.model.as_ref() != Some(&model) && !model.starts_with('<') {
            port.emit(Event::Model(model.clone()));
            self.model = Some(model);
        }
    }

    /// What a running total has gained, unless nobody knows where it stood.
    fn growth(&mut self, total: Tokens) -> Option<Tokens> {
        let before = self.total.replace(total)?;
        // A total that fell has started again.
        Some(if total.total() >= before.total() { total - before } else { total })
    }

    /// Counts one response of the main agent.
    pub fn add_response(
        &mut self,
        tokens: Tokens,
        service: Service,
        scope: &Scope,
        port: &mut Port,
    ) {
        self.post_outdated_cost(scope, port);
        let tally = &mut self.tally;
        tally.so_far = tally.so_far + tokens;
        let cache_write_1h = tally.service.cache_write_1h.saturating_add(service.cache_write_1h);
        tally.service = Service { cache_write_1h, ..service };
        self.publish(scope, port);
    }

    /// Counts one response of a sub-agent, which no later figure of the turn's tokens includes.
    pub fn add_sub_agent_response(&mut self, report: Report, scope: &Scope, port: &mut Port) {
        self.post_outdated_cost(scope, port);
        emit(report, port);
        // A final report takes the place of the provisional one in the meter.
        self.publish(scope, port);
    }

    pub fn note_untold_request(&mut self) {
        self.tally.lacks_request = true;
    }

    /// Says once that a sub-agent has started whose spend the agent will not tell.
    pub fn note_sub_agent(&mut self, counting: &Counting, port: &mut Port) {
        if counting.omits_sub_agents && !std::mem::replace(&mut self.has_named_omission, true) {
            port.notice(Level::Warning, SUB_AGENTS_OMITTED);
        }
    }

    /// The agent goes on in a new conversation, whose running cost starts from nothing.
    pub fn restart_cost(&mut self, scope: &Scope, port: &mut Port) {
        self.post(scope, port);
        emit(Report { cost_baseline: Some(Money::ZERO), ..Report::default() }, port);
    }

    /// A cost that was told before a response does not cover it, and would hide it from budgets.
    fn post_outdated_cost(&mut self, scope: &Scope, port: &mut Port) {
        if self.tally.cost.is_some() {
            self.post(scope, port);
        }
    }

    fn report(&self, scope: &Scope) -> Report {
        let tally = &self.tally;
        Report {
            counted: Counted::Added(tally.so_far),
            model: self.model.clone().or_else(|| scope.set_model.clone()),
            service: tally.service.clone(),
            partial: tally.last_size.is_some() || tally.lacks_request,
            unverified: matches!(scope.counting.tokens, Convention::Unknown | Convention::None),
            likely_cached: tally.likely_cached,
            cost: tally.cost.clone(),
            ..Report::default()
        }
    }

    fn publish(&mut self, scope: &Scope, port: &mut Port) {
        if scope.in_turn {
            emit(Report { provisional: true, ..self.report(scope) }, port);
        } else {
            self.post(scope, port);
            self.tally = Tally::default();
        }
    }

    /// Enters all that has been told so far.
    fn post(&mut self, scope: &Scope, port: &mut Port) {
        emit(self.report(scope), port);
        self.tally = Tally { posted: self.tally.posted + self.tally.so_far, ..Tally::default() };
    }

    pub fn end_turn(&mut self, ending: &Ending, scope: &Scope, port: &mut Port) {
        let convention = scope.counting.tokens;
        let told = self.told_at_end(ending, scope.counting);
        let was_metered = (self.tally.so_far + self.tally.posted).total() > 0;
        let is_unreported = ending.result.is_some() && told.is_none() && !was_metered;
        let rest = told.map(|told| told - self.tally.posted);
        if let Some(rest) = rest.filter(|rest| rest.total() >= self.tally.so_far.total()) {
            self.tally.so_far = rest;
            self.tally.last_size = None;
            self.tally.likely_cached = 0;
        }
        let mut shares = ending.result.map(counts::shares_by_model).unwrap_or_default();
        if let Some((main, _)) = shares.pop() {
            self.saw_model(main, port);
        }
        for (model, share) in shares {
            self.tally.so_far = self.tally.so_far - share;
            let unverified = convention == Convention::Unknown;
            let (counted, model) = (Counted::Added(share), Some(model));
            emit(Report { counted, model, unverified, ..Report::default() }, port);
        }
        let mut report = self.report(scope);
        let lacks_requests = convention == Convention::LastRequest && ending.used_tools;
        let lacks_own_work = ending.result.is_none() && ending.used_tools && !was_metered;
        report.partial |=
            is_unreported || lacks_requests || lacks_own_work || ending.was_interrupted;
        report.uncounted =
            is_unreported && convention == Convention::Unknown && !ending.was_interrupted;
        emit(report, port);
        self.tally = Tally::default();
    }

    /// The tokens of the whole turn, if its result gives them.
    fn told_at_end(&mut self, ending: &Ending, counting: &Counting) -> Option<Tokens> {
        let told = counts::from_acp(&ending.result?["usage"], counting)?;
        match counting.tokens {
            Convention::ProcessTotal | Convention::SessionTotal => {
                Some(self.growth(told)? + self.tally.so_far + self.tally.posted)
            }
            // Goose repeats the usage of the turn before.
            Convention::LastRequest if ending.was_interrupted => None,
            _ => Some(told),
        }
    }
}

fn emit(report: Report, port: &mut Port) {
    port.emit(Event::Usage(Box::new(report)));
}
