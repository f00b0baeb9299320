//! From each kind of request to its card, and to the result behind each option on it.

use serde_json::{Map, Value, json};

use super::wire::WithJson;
use super::wire::answers::{
    Answers, CommandDecision, Decided, EditDecision, Elicited, Grant, GrantScope, LegacyDecision,
    NetworkAction, NetworkRule, Persist, QuestionAnswer,
};
use super::wire::items::AsyncQuestion;
use super::wire::requests::{
    ApprovalKind, CommandApproval, CommandKind, EditApproval, Elicitation, LegacyCommandApproval,
    LegacyEditApproval, Params, PermissionsApproval, ProposedNetworkRule, Question, Questions,
};
use super::{items, non_empty};
use crate::agent::{command_line, elicitation, pretty, some_text};
use crate::diff::Edit;
use crate::rules::unwrap_shell;
use crate::session::{Ask, Choice, Effect, Field, FieldKind, Form, Pick, Request, Unreadable};

const SAME_COMMAND: &str = "this command";
const SAME_FILES: &str = "edits to these files";

pub struct Card {
    /// The thread that asks. It is empty if the request names none.
    pub thread: String,
    pub request: Request,
    pub replies: Replies,
}

/// The result to send for each answer.
#[derive(Default)]
pub struct Replies {
    pub choices: Vec<(Effect, Value)>,
    pub decline: Value,
    pub cancel: Value,
    pub form: Option<fn(Map<String, Value>) -> Value>,
    pub lifts: Lifts,
}

/// What an accept lets out of the sandbox from then on.
#[derive(Default)]
pub enum Lifts {
    #[default]
    Nothing,
    /// An accept for more than once exempts the commands that are like one of these.
    Commands(Vec<String>),
    Everything,
}

/// The decisions on a command or an edit, in the words of one method.
struct Decisions<D> {
    accept: D,
    accept_for_session: D,
    /// Options that also save a rule in Codex.
    rules: Vec<(String, Effect, D)>,
    decline: D,
    cancel: D,
}

impl Card {
    fn new(thread: String, request: Request, decline: Value, cancel: Value) -> Card {
        Card { thread, request, replies: Replies { decline, cancel, ..Replies::default() } }
    }

    fn option(&mut self, label: impl Into<String>, effect: Effect, result: Value) {
        self.request.choices.push(Choice { label: label.into(), effect });
        self.replies.choices.push((effect, result));
    }

    /// `same` says what Codex stops asking about once it is accepted for the session.
    fn deciding<P: Params<Answer = Decided<D>>, D>(
        thread: String,
        request: Request,
        same: &str,
        decisions: Decisions<D>,
    ) -> Card {
        let result = |decision| P::result(Decided { decision });
        let cancel = result(decisions.cancel);
        let mut card = Card::new(thread, request, result(decisions.decline), cancel.clone());
        card.option("Accept once", Effect::AllowOnce, result(decisions.accept));
        let label = format!("Accept {same} for this session");
        card.option(label, Effect::AllowMore, result(decisions.accept_for_session));
        for (label, effect, decision) in decisions.rules {
            card.option(label, effect, result(decision));
        }
        card.option("Decline and end the turn", Effect::DeclineMore, cancel);
        card
    }
}

fn about(item: &str, reason: &str) -> Request {
    Request { tool: non_empty(item), reason: non_empty(reason), ..Request::default() }
}

/// `params` is shown whole if it has no command that can be read.
pub fn command(asked: CommandApproval, params: &Value) -> Card {
    let also_grants = command_grants(&asked);
    let ask = command_ask(&asked.command.json, &asked.cwd).unwrap_or_else(|| Ask::Other {
        detail: also_grants.clone().unwrap_or_else(|| format!("{params:#}")),
    });
    let is_readable = matches!(ask, Ask::Command { .. }) && is_plain_command(&asked);
    let request = Request {
        title: "Command".into(),
        ask,
        also_grants,
        unreadable: (!is_readable).then_some(Unreadable::Command),
        ..about(&asked.item_id, &asked.reason)
    };
    let prefix: Option<Vec<String>> =
        asked.proposed_execpolicy_amendment.into_iter().map(|word| word.0).collect();
    let exempted = match &request.ask {
        Ask::Command { command, .. } => {
            let prefix = prefix.iter().filter_map(|words| non_empty(&words.join(" ")));
            Lifts::Commands(prefix.chain([command.clone()]).collect())
        }
        _ => Lifts::Everything,
    };
    let network_rules =
        asked.proposed_network_policy_amendments.into_iter().filter_map(network_rule);
    let decisions = Decisions {
        accept: CommandDecision::Accept,
        accept_for_session: CommandDecision::AcceptForSession,
        rules: prefix.and_then(prefix_rule).into_iter().chain(network_rules).collect(),
        decline: CommandDecision::Decline,
        cancel: CommandDecision::Cancel,
    };
    let mut card =
        Card::deciding::<CommandApproval, _>(asked.thread_id, request, SAME_COMMAND, decisions);
    card.replies.lifts = exempted;
    card
}

pub fn legacy_command(asked: LegacyCommandApproval, params: &Value) -> Card {
    let ask = command_ask(&asked.command.json, &asked.cwd)
        .unwrap_or_else(|| Ask::Other { detail: format!("{params:#}") });
    let unreadable = (!matches!(ask, Ask::Command { .. })).then_some(Unreadable::Command);
    let request = Request {
        title: "Command".into(),
        ask,
        unreadable,
        ..about(&asked.call_id, &asked.reason)
    };
    Card::deciding::<LegacyCommandApproval, _>(
        asked.conversation_id,
        request,
        SAME_COMMAND,
        legacy_decisions(),
    )
}

fn command_ask(command: &Value, cwd: &str) -> Option<Ask> {
    let line = command_line(command)?;
    Some(Ask::Command { command: unwrap_shell(&line).into_owned(), cwd: non_empty(cwd) })
}

/// What accepting grants beyond the command. A field counts even if it cannot be read, since a
/// rule could otherwise allow the request.
fn command_grants(asked: &CommandApproval) -> Option<String> {
    let network = &asked.network_approval_context;
    let host = || non_empty(&network.value.host).unwrap_or_else(|| network.json.to_string());
    let grants = [
        (!network.json.is_null()).then(|| format!("network access to {}", host())),
        permissions_granted(&asked.additional_permissions),
        (!is_plain_command(asked))
            .then(|| format!("a request of kind {}", text_or_json(&asked.kind.json))),
    ];
    non_empty(&Vec::from_iter(grants.into_iter().flatten()).join("; "))
}

/// The permissions go on one line, since a warning has no more.
fn permissions_granted(permissions: &Value) -> Option<String> {
    pretty(permissions)?;
    Some(format!("permissions {}", text_or_json(&without_nulls(permissions))))
}

fn without_nulls(json: &Value) -> Value {
    let Value::Object(fields) = json else { return json.clone() };
    let given = fields.iter().filter(|(_, value)| !value.is_null());
    Value::Object(given.map(|(name, value)| (name.clone(), without_nulls(value))).collect())
}

/// Any other kind, such as input to a running command, does more than its `command` says.
fn is_plain_command(asked: &CommandApproval) -> bool {
    let kind = &asked.kind;
    kind.json.is_null() || (kind.json.is_string() && kind.value == CommandKind::Command)
}

fn text_or_json(json: &Value) -> String {
    some_text(json).unwrap_or_else(|| json.to_string())
}

fn prefix_rule(prefix: Vec<String>) -> Option<(String, Effect, CommandDecision)> {
    let words = command_line(&json!(prefix))?;
    let label = format!("Always accept `{words} …` (saved in Codex's own rules)");
    let decision = CommandDecision::AcceptWithExecpolicyAmendment { execpolicy_amendment: prefix };
    Some((label, Effect::AllowMore, decision))
}

/// A rule that we cannot put into words is not offered.
fn network_rule(proposed: ProposedNetworkRule) -> Option<(String, Effect, CommandDecision)> {
    let rule = NetworkRule { action: proposed.action?, host: non_empty(&proposed.host)? };
    let (label, effect) = match rule.action {
        NetworkAction::Allow => (format!("Always allow {}", rule.host), Effect::AllowMore),
        NetworkAction::Deny => (format!("Always deny {}", rule.host), Effect::DeclineMore),
    };
    Some((
        label,
        effect,
        CommandDecision::ApplyNetworkPolicyAmendment { network_policy_amendment: rule },
    ))
}

pub fn edit(edits: Vec<Edit>, asked: EditApproval) -> Card {
    let request = edit_request(edits, &asked.grant_root, about(&asked.item_id, &asked.reason));
    let decisions = Decisions {
        accept: EditDecision::Accept,
        accept_for_session: EditDecision::AcceptForSession,
        rules: Vec::new(),
        decline: EditDecision::Decline,
        cancel: EditDecision::Cancel,
    };
    Card::deciding::<EditApproval, _>(asked.thread_id, request, SAME_FILES, decisions)
}

pub fn legacy_edit(asked: LegacyEditApproval) -> Card {
    let edits = asked.file_changes.iter().map(|(path, change)| {
        items::edit(
            path,
            &change.operation,
            change.content.as_ref().unwrap_or(&change.unified_diff),
        )
    });
    let request =
        edit_request(edits.collect(), &asked.grant_root, about(&asked.call_id, &asked.reason));
    Card::deciding::<LegacyEditApproval, _>(
        asked.conversation_id,
        request,
        SAME_FILES,
        legacy_decisions(),
    )
}

fn edit_request(edits: Vec<Edit>, grant_root: &WithJson<String>, about: Request) -> Request {
    let paths = items::paths(&edits);
    let is_readable = !paths.is_empty() && !paths.contains(&String::new());
    let unreadable = (!is_readable).then_some(Unreadable::Edit);
    let root = &grant_root.json;
    let also_grants =
        (!root.is_null()).then(|| format!("writing anywhere in {}", text_or_json(root)));
    Request {
        title: "Edit".into(),
        ask: Ask::Edit { paths },
        edits,
        also_grants,
        unreadable,
        ..about
    }
}

fn legacy_decisions() -> Decisions<LegacyDecision> {
    Decisions {
        accept: LegacyDecision::Approved,
        accept_for_session: LegacyDecision::ApprovedForSession,
        rules: Vec::new(),
        decline: LegacyDecision::Denied { rejection: "The user declined.".into() },
        cancel: LegacyDecision::Abort,
    }
}

pub fn permissions(asked: PermissionsApproval) -> Card {
    let mut shown = asked.permissions.clone();
    shown.retain(|_, granted| !granted.is_null());
    let ask = Ask::Other { detail: format!("{:#}", Value::Object(shown)) };
    // Commands and edits that need the permissions then run with no request of their own.
    let request = Request {
        title: "More permissions".into(),
        ask,
        unreadable: Some(Unreadable::Anything),
        ..about(&asked.item_id, &asked.reason)
    };
    let grant = |permissions, scope| PermissionsApproval::result(Grant { permissions, scope });
    let nothing = grant(Map::new(), GrantScope::Turn);
    let mut card = Card::new(asked.thread_id, request, nothing.clone(), nothing);
    card.replies.lifts = Lifts::Everything;
    let for_turn = grant(asked.permissions.clone(), GrantScope::Turn);
    card.option("Grant for this turn", Effect::AllowOnce, for_turn);
    let for_session = grant(asked.permissions, GrantScope::Session);
    card.option("Grant for this session", Effect::AllowMore, for_session);
    card
}

pub fn questions(asked: Questions) -> Card {
    let fields = asked.questions.into_iter().map(field).collect();
    let ask = Ask::Question(Form { message: String::new(), fields });
    let request = Request { title: "Question".into(), ask, ..about(&asked.item_id, "") };
    let nothing = Questions::result(Answers::default());
    let mut card = Card::new(asked.thread_id, request, nothing.clone(), nothing);
    card.replies.form = Some(|values| {
        let answer = |value: Value| match value {
            Value::String(text) => QuestionAnswer { answers: vec![text] },
            other => QuestionAnswer { answers: vec![other.to_string()] },
        };
        let answers = values.into_iter().map(|(id, value)| (id, answer(value))).collect();
        Questions::result(Answers { answers })
    });
    card
}

/// The fields are named by number, from 1.
pub fn async_questions(questions: &[AsyncQuestion]) -> Request {
    let field = |(question, number): (&AsyncQuestion, usize)| {
        let picks = Vec::from_iter(question.options.iter().map(|option| Pick::new(option, "", "")));
        Field {
            id: number.to_string(),
            label: question.title.clone(),
            help: String::new(),
            required: true,
            kind: match picks.is_empty() {
                true => FieldKind::Text { secret: false },
                false => FieldKind::One { picks, other: true },
            },
            default: None,
        }
    };
    let fields = questions.iter().zip(1..).map(field).collect();
    let ask = Ask::Question(Form { message: String::new(), fields });
    Request { title: "Question".into(), ask, ..Request::default() }
}

/// Each answer follows its question, since the model has gone on to other things meanwhile.
pub fn async_answers(questions: &[AsyncQuestion], values: &Map<String, Value>) -> String {
    let answered = |(question, number): (&AsyncQuestion, usize)| {
        let answer = values.get(&number.to_string())?;
        Some(format!("> {}\n{}", question.title, text_or_json(answer)))
    };
    Vec::from_iter(questions.iter().zip(1..).filter_map(answered)).join("\n\n")
}

fn field(question: Question) -> Field {
    let options = question.options.iter();
    let picks: Vec<Pick> =
        options.map(|option| Pick::new(&option.label, "", &option.description)).collect();
    Field {
        id: question.id,
        label: question.header,
        help: question.question,
        required: true,
        kind: match picks.is_empty() {
            true => FieldKind::Text { secret: question.is_secret },
            false => FieldKind::One { picks, other: question.is_other },
        },
        default: None,
    }
}

pub fn elicitation(asked: Elicitation) -> Card {
    let meta = &asked.meta;
    if meta.codex_approval_kind == ApprovalKind::McpToolCall && !meta.tool_name.is_empty() {
        return mcp_tool_call(asked);
    }
    let request = elicitation::request(&json!(asked.prompt));
    let title = format!("{} from {}", request.title, asked.server_name);
    let is_tool_call = meta.codex_approval_kind == ApprovalKind::McpToolCall;
    let unreadable = is_tool_call.then_some(Unreadable::Anything);
    let mut card = elicitation_card(asked.thread_id, Request { title, unreadable, ..request });
    let choices = card.request.choices.iter();
    card.replies.choices = choices.map(|choice| (choice.effect, accepted(None))).collect();
    card.replies.form = Some(|values| Elicitation::result(Elicited::accept(values, None)));
    card
}

fn mcp_tool_call(asked: Elicitation) -> Card {
    let Elicitation { thread_id, server_name: server, meta, .. } = asked;
    let detail = pretty(&meta.tool_params).unwrap_or_default();
    let request = Request {
        title: format!("{server}/{}", meta.tool_name),
        reason: non_empty(&meta.tool_description),
        ask: Ask::Mcp { server, tool: meta.tool_name, detail },
        ..Request::default()
    };
    let mut card = elicitation_card(thread_id, request);
    card.option("Accept once", Effect::AllowOnce, accepted(None));
    let (scopes, single_scope) = meta.persist;
    for scope in scopes.into_iter().chain([single_scope]).filter_map(|scope| scope.0) {
        let label = match scope {
            Persist::Session => "Accept this tool for this session",
            Persist::Always => "Always accept this tool (saved in Codex's own config)",
        };
        card.option(label, Effect::AllowMore, accepted(Some(scope)));
    }
    card
}

fn elicitation_card(thread: String, request: Request) -> Card {
    let decline = Elicitation::result(Elicited::DECLINE);
    Card::new(thread, request, decline, Elicitation::result(Elicited::CANCEL))
}

fn accepted(persist: Option<Persist>) -> Value {
    Elicitation::result(Elicited::accept(Map::new(), persist))
}
