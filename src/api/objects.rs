//! The JSON that the command line prints and the MCP server returns. It is public: a field may be
//! added, and none may go or change its meaning.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::{Changes, HubStatus};
use crate::cost::{By, Group, Source, Tokens, Totals};
use crate::diff::{self, FileDiff};
use crate::outside::setup::{Home, Standing};
use crate::rules::{Action, Rule};
use crate::session::{
    Approval, Ask, Asks, Body, Context, Decided, Decider, Field, Header, Hit, Item, Level, Native,
    Outcome, Prose, Provenance, PullRequest, SessionId, Shown, Size, State, Step, ToolKind,
    Verdict,
};

#[derive(Serialize)]
pub struct TokensObject {
    #[serde(flatten)]
    counts: Tokens,
    partial: bool,
    unverified: bool,
}

impl From<&Totals> for TokensObject {
    fn from(totals: &Totals) -> TokensObject {
        TokensObject {
            counts: totals.tokens,
            partial: totals.partial,
            unverified: totals.unverified,
        }
    }
}

#[derive(Serialize)]
pub struct CostObject {
    usd: Option<f64>,
    source: Source,
    partial: bool,
    other: BTreeMap<String, f64>,
}

impl From<&Totals> for CostObject {
    fn from(totals: &Totals) -> CostObject {
        CostObject {
            usd: totals.priced().map(|usd| usd.units()),
            source: totals.source(),
            partial: totals.unpriced > 0,
            other: totals.other.iter().map(|(unit, sum)| (unit.clone(), sum.units())).collect(),
        }
    }
}

#[derive(Serialize)]
pub struct TotalsObject {
    tokens: TokensObject,
    cost: CostObject,
}

impl From<&Totals> for TotalsObject {
    fn from(totals: &Totals) -> TotalsObject {
        TotalsObject { tokens: totals.into(), cost: totals.into() }
    }
}

#[derive(Serialize)]
pub struct SessionObject {
    id: String,
    name: String,
    agent: String,
    model: Option<String>,
    cwd: PathBuf,
    pending: usize,
    thread: Option<String>,
    agent_version: Option<String>,
    pid: Option<u32>,
    last_completed_at: Option<Timestamp>,
    state: State,
    #[serde(flatten)]
    totals: TotalsObject,
    topic: String,
    mode: String,
    asks: Asks,
    created_at: Timestamp,
    turns: u32,
    queued: usize,
    parked: bool,
    outcome: Option<&'static str>,
    error: Option<String>,
    context: Option<Context>,
    budget: BudgetObject,
    held: Option<String>,
    activity: Option<String>,
    fallback: Option<String>,
    branch: Option<String>,
    group: Option<String>,
    changes: Size,
    seconds: f64,
    check: Option<CheckObject>,
    unasked: u32,
    queue_held: bool,
    source: Provenance,
    merged: bool,
    pull_request: Option<PullRequest>,
    reviews: Option<String>,
}

#[derive(Serialize)]
struct BudgetObject {
    usd: Option<f64>,
    tokens: Option<u64>,
}

#[derive(Serialize)]
struct CheckObject {
    command: String,
    result: &'static str,
}

impl From<&Header> for SessionObject {
    fn from(header: &Header) -> SessionObject {
        let Header { work, budget, outcome, .. } = header;
        SessionObject {
            id: header.id.to_string(),
            name: header.name.clone(),
            agent: header.agent.clone(),
            model: header.model.clone(),
            cwd: header.cwd.clone(),
            pending: header.pending.len(),
            thread: header.thread.clone(),
            agent_version: header.agent_version.clone(),
            pid: header.pid,
            last_completed_at: header.last_completed_at,
            state: header.state.for_programs(),
            totals: (&header.totals).into(),
            topic: header.topic.clone(),
            mode: header.mode.name.clone(),
            asks: header.mode.asks,
            created_at: header.created_at,
            turns: header.turns,
            queued: header.queue.len(),
            parked: header.parked,
            outcome: outcome.as_ref().map(Outcome::word),
            error: header.failure.as_ref().or(outcome.as_ref().and_then(Outcome::error)).cloned(),
            context: header.context,
            budget: BudgetObject { usd: budget.usd.map(|usd| usd.units()), tokens: budget.tokens },
            held: header.held.clone(),
            activity: header.activity.as_ref().map(ToString::to_string),
            fallback: header.fallback_on_offer().map(str::to_owned),
            branch: work.branch.clone(),
            group: work.group.map(|first| first.to_string()),
            changes: work.size,
            seconds: work.millis as f64 / 1000.0,
            check: (work.check.as_ref())
                .map(|check| CheckObject { command: check.command.clone(), result: check.word() }),
            unasked: header.unasked,
            queue_held: header.queue_held,
            merged: header.is_merged(),
            pull_request: work.pull_request.clone(),
            reviews: header.reviews.map(|id| id.to_string()),
            source: header.source(),
        }
    }
}

/// What `watchdeck run` prints: the session, and the agent's last message.
#[derive(Serialize)]
pub struct RunObject {
    #[serde(flatten)]
    pub session: SessionObject,
    pub reply: String,
}

#[derive(Serialize)]
pub struct ApprovalObject {
    #[serde(flatten)]
    shown: Shown,
    /// It is false if only the session's own terminal can answer.
    answerable: bool,
    /// Only a question has fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<FieldObject>>,
}

#[derive(Serialize)]
struct FieldObject {
    id: String,
    label: String,
    help: String,
    required: bool,
    choices: Vec<String>,
}

impl From<&Approval> for ApprovalObject {
    fn from(approval: &Approval) -> ApprovalObject {
        let field = |field: &Field| FieldObject {
            id: field.id.clone(),
            label: field.label.clone(),
            help: field.help.clone(),
            required: field.required,
            choices: field.kind.picks().iter().map(|pick| pick.value.clone()).collect(),
        };
        let fields = match &approval.ask {
            Ask::Question(form) => Some(form.fields.iter().map(field).collect()),
            _ => None,
        };
        ApprovalObject { shown: approval.into(), answerable: !approval.is_only_shown, fields }
    }
}

#[derive(Serialize)]
pub struct DecisionObject {
    #[serde(flatten)]
    shown: Shown,
    decided_at: Timestamp,
    decision: Verdict,
    answer: String,
    by: &'static str,
    rule: Option<String>,
    note: Option<String>,
    /// The diff of what watchdeck wrote, where an edit was accepted in part.
    written: Option<String>,
}

impl From<&Decided> for DecisionObject {
    fn from(Decided { shown, at, decision }: &Decided) -> DecisionObject {
        let (by, rule) = match &decision.by {
            Decider::Deck => ("deck", None),
            Decider::CommandLine => ("cli", None),
            Decider::Rule(rule) => ("rule", Some(rule.clone())),
            Decider::EditsMode | Decider::ReadOnly => ("mode", None),
            Decider::TrustedServer => ("trust", None),
            Decider::Run(_) => ("run", None),
            Decider::Terminal => ("terminal", None),
            Decider::Nobody => ("nobody", None),
        };
        DecisionObject {
            shown: shown.clone(),
            decided_at: *at,
            decision: decision.verdict(),
            answer: decision.answer.clone(),
            by,
            rule,
            note: decision.note.clone(),
            written: decision.written.clone(),
        }
    }
}

#[derive(Serialize)]
pub struct HitObject {
    session: String,
    name: String,
    item: u32,
    text: String,
    at: Option<Timestamp>,
}

impl From<&Hit> for HitObject {
    fn from(Hit { session, name, at, excerpt, time }: &Hit) -> HitObject {
        let session = session.to_string();
        HitObject { session, name: name.clone(), item: at.item, text: excerpt.clone(), at: *time }
    }
}

/// What `watchdeck outside status` prints.
#[derive(Serialize)]
pub struct OutsideObject {
    watch: bool,
    /// It is unknown with no hub.
    sessions: Option<usize>,
    agents: Vec<OutsideAgentObject>,
}

#[derive(Serialize)]
struct OutsideAgentObject {
    agent: Native,
    folder: PathBuf,
    file: Option<PathBuf>,
    state: &'static str,
    error: Option<String>,
}

impl OutsideObject {
    pub fn new(
        watch: bool,
        sessions: Option<usize>,
        homes: impl Iterator<Item = (Standing, Home)>,
    ) -> OutsideObject {
        let agent = |(standing, home): (Standing, Home)| {
            let (state, error) = match standing {
                Standing::Ready => ("ready", None),
                Standing::Outdated => ("outdated", None),
                Standing::Missing => ("missing", None),
                Standing::Unusable(cause) => ("unusable", Some(cause)),
            };
            OutsideAgentObject {
                agent: home.native,
                file: home.file(),
                folder: home.folder,
                state,
                error,
            }
        };
        OutsideObject { watch, sessions, agents: homes.map(agent).collect() }
    }
}

/// One row of `watchdeck cost`.
#[derive(Serialize)]
pub struct SpendObject {
    #[serde(flatten)]
    pub label: SpendLabel,
    #[serde(flatten)]
    pub origin: Option<SpendOrigin>,
    #[serde(flatten)]
    totals: TotalsObject,
    cache_saved_usd: f64,
}

/// The fields that say which group a row is.
#[derive(Serialize)]
#[serde(untagged)]
pub enum SpendLabel {
    Session { session: Option<String>, name: String },
    Turn { session: Option<String>, name: String, turn: Option<u32> },
    SubAgent { session: Option<String>, sub_agent: String },
    Day { day: String },
    Model { model: String },
    Agent { agent: String },
    Project { project: String },
}

/// With `--outside`, a row that is of one session says where that ran.
#[derive(Serialize)]
pub struct SpendOrigin {
    source: &'static str,
    /// For an outside session: its agent, and that agent's id for it.
    pub agent: Option<String>,
    pub thread: Option<String>,
}

impl SpendObject {
    pub fn with_origin(by: By, group: &Group) -> SpendObject {
        let (agent, thread) = group.outside.clone().map(|it| (it.agent, it.thread)).unzip();
        let source = if group.outside.is_some() { "outside" } else { "own" };
        let is_of_session = matches!(by, By::Session | By::Turn | By::SubAgent);
        let origin = is_of_session.then_some(SpendOrigin { source, agent, thread });
        SpendObject { origin, ..SpendObject::new(by, group) }
    }

    pub fn new(by: By, group: &Group) -> SpendObject {
        let (session, name) = (group.session.map(|id| id.to_string()), group.name.clone());
        let label = match by {
            By::Session => SpendLabel::Session { session, name },
            By::Turn => SpendLabel::Turn { session, name, turn: group.turn.map(|turn| turn.0) },
            By::SubAgent => SpendLabel::SubAgent { session, sub_agent: name },
            By::Day => SpendLabel::Day { day: name },
            By::Model => SpendLabel::Model { model: name },
            By::Agent => SpendLabel::Agent { agent: name },
            By::Project => SpendLabel::Project { project: name },
        };
        let (totals, cache_saved_usd) = ((&group.totals).into(), group.saved.units());
        SpendObject { label, origin: None, totals, cache_saved_usd }
    }
}

/// One row of `watchdeck quota`.
#[derive(Serialize)]
pub struct QuotaObject {
    agent: String,
    window: String,
    window_minutes: Option<u64>,
    used_percent: f64,
    resets_at: Option<Timestamp>,
    runs_out_at: Option<Timestamp>,
    as_of: Timestamp,
}

impl QuotaObject {
    pub fn new(window: &crate::session::Window, now: Timestamp) -> QuotaObject {
        QuotaObject {
            agent: window.agent.clone(),
            window: window.label(),
            window_minutes: window.limit.window_minutes,
            used_percent: window.limit.used_percent,
            resets_at: window.limit.resets_at,
            runs_out_at: window.runs_out_at(now),
            as_of: window.heard_at,
        }
    }
}

/// One item of a transcript.
#[derive(Serialize)]
pub struct ItemObject {
    #[serde(flatten)]
    pub content: ItemContent,
    item: u32,
    at: Timestamp,
    sub_agent: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ItemContent {
    Prompt {
        text: String,
    },
    Message {
        text: String,
    },
    Reasoning {
        text: String,
    },
    Notice {
        level: Level,
        text: String,
    },
    Plan {
        steps: Vec<Step>,
    },
    Tool {
        kind: ToolKind,
        title: String,
        status: &'static str,
        input: Option<String>,
        exit_code: Option<i64>,
        millis: Option<u64>,
        diff: Option<String>,
        decision: Option<String>,
        text: String,
        unasked: bool,
    },
}

impl ItemObject {
    pub fn new(number: u32, item: Item, text: String) -> ItemObject {
        let content = match item.body {
            Body::Prose(Prose::Prompt) => ItemContent::Prompt { text },
            Body::Prose(Prose::Message) => ItemContent::Message { text },
            Body::Prose(Prose::Reasoning) => ItemContent::Reasoning { text },
            Body::Notice { level, text } => ItemContent::Notice { level, text },
            Body::Plan(steps) => ItemContent::Plan { steps },
            Body::Tool(tool) => ItemContent::Tool {
                kind: tool.kind,
                title: tool.title,
                status: tool.status.word(),
                input: tool.input,
                exit_code: tool.exit_code,
                millis: tool.millis,
                diff: (!tool.diffs.is_empty()).then(|| diff::unified(&tool.diffs)),
                decision: tool.decision.map(|decision| decision.to_string()),
                text,
                unasked: tool.unasked.is_some(),
            },
        };
        ItemObject { content, item: number, at: item.at, sub_agent: item.by }
    }
}

#[derive(Serialize)]
pub struct ChangesObject {
    root: PathBuf,
    turn: Option<u32>,
    files: Vec<FileObject>,
    diff: String,
    warnings: Vec<String>,
    /// Only an undo says whether it was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    applied: Option<bool>,
}

#[derive(Serialize)]
struct FileObject {
    path: String,
    kind: diff::Kind,
    added: usize,
    removed: usize,
    /// A tool call of the session accounts for it.
    accounted: bool,
}

impl ChangesObject {
    pub fn new(changes: &Changes, applied: Option<bool>) -> ChangesObject {
        let file = |(index, file): (usize, &FileDiff)| FileObject {
            accounted: index < changes.credited().len(),
            path: file.path.clone(),
            kind: file.kind,
            added: file.added,
            removed: file.removed,
        };
        ChangesObject {
            root: changes.root.clone(),
            turn: changes.turn,
            files: changes.diffs.iter().enumerate().map(file).collect(),
            diff: diff::unified(&changes.diffs),
            warnings: changes.remarks.clone(),
            applied,
        }
    }
}

/// What `commit` and `pr` print.
#[derive(Serialize)]
pub struct ShippedObject {
    applied: bool,
    message: String,
    files: Vec<String>,
    warnings: Vec<String>,
    hooks: Vec<String>,
    changed_hooks: Vec<String>,
    /// What the command that failed has printed.
    refusal: Option<String>,
    commit: Option<String>,
    url: Option<String>,
}

impl ShippedObject {
    pub fn new(shipped: super::Shipped, applied: bool) -> ShippedObject {
        ShippedObject {
            applied,
            message: shipped.message,
            files: shipped.files,
            warnings: shipped.remarks,
            hooks: shipped.hooks,
            changed_hooks: shipped.changed_hooks.into_iter().map(|hook| hook.name).collect(),
            refusal: shipped.refused.map(|ran| ran.output),
            commit: shipped.commit,
            url: shipped.url,
        }
    }
}

/// A rule with the keys of its `[[rules]]` table, and no others.
#[derive(Serialize)]
pub struct RuleKeys {
    action: Action,
    #[serde(flatten)]
    pattern: BTreeMap<&'static str, Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    exact: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unless_warned: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<PathBuf>,
}

impl From<&Rule> for RuleKeys {
    fn from(rule: &Rule) -> RuleKeys {
        let Rule { action, pattern, project, unless_warned, exact } = rule.clone();
        let pattern = [(pattern.key(), pattern.text().map_or(true.into(), Value::from))].into();
        RuleKeys { action, pattern, exact, unless_warned, project }
    }
}

#[derive(Serialize)]
pub struct RuleObject {
    #[serde(flatten)]
    keys: RuleKeys,
    project: Option<PathBuf>,
    session: Option<String>,
}

impl RuleObject {
    pub fn new(rule: &Rule, session: Option<SessionId>) -> RuleObject {
        let mut keys = RuleKeys::from(rule);
        RuleObject { project: keys.project.take(), keys, session: session.map(|id| id.to_string()) }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum HubObject {
    Running {
        #[serde(flatten)]
        status: HubStatus,
        running: bool,
    },
    Absent {
        running: bool,
        pid: (),
    },
}

impl From<Option<HubStatus>> for HubObject {
    fn from(status: Option<HubStatus>) -> HubObject {
        match status {
            Some(status) => {
                HubObject::Running { status: HubStatus { program: None, ..status }, running: true }
            }
            None => HubObject::Absent { running: false, pid: () },
        }
    }
}

/// One session's checkpoints, as `gc` lists them.
#[derive(Serialize)]
pub struct CheckpointsObject {
    session: String,
    name: Option<String>,
    last_used_at: Timestamp,
    bytes: u64,
    removed: bool,
}

impl CheckpointsObject {
    pub fn new(usage: &super::SessionUsage, removed: bool) -> CheckpointsObject {
        CheckpointsObject {
            session: usage.id.to_string(),
            name: usage.name.clone(),
            last_used_at: usage.last_used,
            bytes: usage.checkpoints,
            removed,
        }
    }
}

/// Each of a list as its object.
pub fn each<'a, T: 'a, O: From<&'a T>>(values: impl IntoIterator<Item = &'a T>) -> Vec<O> {
    values.into_iter().map(O::from).collect()
}
