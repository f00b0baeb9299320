//! The requests that a person can answer: each becomes a card and gets at most one reply.

use serde_json::{Map, Value, json};

use super::Codex;
use super::items::edit;
use crate::agent::connection::{MAX_OPEN_REQUESTS, Port};
use crate::agent::{command_line, elicitation, list, pretty, some_text, text};
use crate::diff::{Change, Edit};
use crate::rpc::{Fault, Id};
use crate::rules::unwrap_shell;
use crate::session::{Answer, Ask, Choice, Effect, Event, Field, FieldKind, Form, Pick, Request};

pub struct Asked {
    id: Id,
    thread: String,
    item: Option<String>,
    replies: Replies,
}

/// The result to send for each answer.
#[derive(Default)]
struct Replies {
    choices: Vec<(Effect, Value)>,
    decline: Value,
    cancel: Value,
    form: Option<fn(Map<String, Value>) -> Value>,
}

/// A card in the making, with the reply behind each of its options.
struct Offer {
    request: Request,
    replies: Replies,
}

impl Offer {
    fn new(request: Request, decline: Value, cancel: Value) -> Offer {
        Offer { request, replies: Replies { decline, cancel, ..Replies::default() } }
    }

    fn option(&mut self, label: impl Into<String>, effect: Effect, result: Value) {
        self.request.choices.push(Choice { label: label.into(), effect });
        self.replies.choices.push((effect, result));
    }

    /// A command or an edit. The legacy methods have other words for the same decisions.
    fn decisions(request: Request, params: &Value, legacy: bool, same: &str) -> Offer {
        let decide = |decision: Value| json!({"decision": decision});
        let [accept, for_session, decline, cancel] = if legacy {
            let denied = json!({"denied": {"rejection": "The user declined."}});
            [json!("approved"), json!("approved_for_session"), denied, json!("abort")]
        } else {
            ["accept", "acceptForSession", "decline", "cancel"].map(Value::from)
        };
        let mut offer = Offer::new(request, decide(decline), decide(cancel.clone()));
        offer.option("Accept once", Effect::AllowOnce, decide(accept));
        offer.option(
            format!("Accept {same} for this session"),
            Effect::AllowMore,
            decide(for_session),
        );
        let prefix = &params["proposedExecpolicyAmendment"];
        if let Some(words) = command_line(prefix) {
            let label = format!("Always accept `{words} …` (saved in Codex's own rules)");
            let amend = json!({"acceptWithExecpolicyAmendment": {"execpolicy_amendment": prefix}});
            offer.option(label, Effect::AllowMore, decide(amend));
        }
        for rule in list(&params["proposedNetworkPolicyAmendments"]) {
            let (action, host) = (text(&rule["action"]), text(&rule["host"]));
            let effect = if action == "deny" { Effect::DeclineMore } else { Effect::AllowMore };
            let amend = json!({"applyNetworkPolicyAmendment": {"network_policy_amendment": rule}});
            offer.option(format!("Always {action} {host}"), effect, decide(amend));
        }
        offer.option("Decline and end the turn", Effect::DeclineMore, decide(cancel));
        offer
    }
}

impl Codex {
    pub(super) fn ask(&mut self, id: Id, method: &str, params: &Value, port: &mut Port) {
        let thread = params["threadId"].as_str().or(params["conversationId"].as_str());
        let thread = thread.unwrap_or(&self.thread).to_owned();
        let mut offer = match method {
            "item/commandExecution/requestApproval" => command(params, false),
            "execCommandApproval" => command(params, true),
            "item/fileChange/requestApproval" => {
                file_change(self.items.edits_of(text(&params["itemId"])), params, false)
            }
            "applyPatchApproval" => file_change(legacy_edits(&params["fileChanges"]), params, true),
            "item/permissions/requestApproval" => permissions(params),
            "item/tool/requestUserInput" => questions(params),
            "mcpServer/elicitation/request" => elicit(params),
            _ => return port.refuse(id, Fault::method_not_found(method)),
        };
        let interrupting = self.turn.as_ref().is_some_and(|turn| turn.interrupting);
        if interrupting || self.asked.len() >= MAX_OPEN_REQUESTS {
            return port.respond(id, offer.replies.cancel);
        }
        let item = match &offer.request.ask {
            Ask::Mcp { server, tool, .. } => {
                self.items.mcp_call(&thread, &format!("{server}/{tool}"))
            }
            _ => some_text(&params["itemId"]).or(some_text(&params["callId"])),
        };
        self.last_request += 1;
        offer.request.key = self.last_request;
        offer.request.tool.clone_from(&item);
        offer.request.by = self.author(&thread);
        offer.request.reason = offer.request.reason.or(some_text(&params["reason"]));
        self.asked.insert(self.last_request, Asked { id, thread, item, replies: offer.replies });
        port.emit(Event::Asked(Box::new(offer.request)));
    }

    pub(super) fn answer(&mut self, key: u64, answer: Option<Answer>, port: &mut Port) {
        let Some(Asked { id, item, mut replies, .. }) = self.asked.remove(&key) else { return };
        let result = match (answer, replies.form) {
            (Some(Answer::Choose(index)), _) if index < replies.choices.len() => {
                let (effect, result) = replies.choices.swap_remove(index);
                if matches!(effect, Effect::AllowOnce | Effect::AllowMore) {
                    self.items.accepted(item.as_deref().unwrap_or_default());
                }
                result
            }
            (Some(Answer::Form(values)), Some(encode)) => encode(values),
            (Some(_), _) => replies.decline,
            (None, _) => {
                port.emit(Event::Withdrawn(key));
                replies.cancel
            }
        };
        port.respond(id, result);
    }

    /// Cancels the open requests of one thread, or of all.
    pub(super) fn cancel_requests_of(&mut self, thread: Option<&str>, port: &mut Port) {
        let of_it = self.asked.iter().filter(|(_, asked)| thread.is_none_or(|t| asked.thread == t));
        for key in of_it.map(|(&key, _)| key).collect::<Vec<_>>() {
            self.answer(key, None, port);
        }
    }

    /// Codex has settled the request itself, or another client has.
    pub(super) fn resolved(&mut self, id: &Value, port: &mut Port) {
        for (key, _) in self.asked.extract_if(.., |_, asked| asked.id.is(id)) {
            port.emit(Event::Withdrawn(key));
        }
    }
}

fn command(params: &Value, legacy: bool) -> Offer {
    let host = some_text(&params["networkApprovalContext"]["host"]);
    let kind = some_text(&params["kind"]).filter(|kind| kind != "command");
    let also_grants = (host.map(|host| format!("network access to {host}")))
        .or(pretty(&params["additionalPermissions"]).map(|more| format!("permissions {more}")))
        .or(kind.map(|kind| format!("a request of kind {kind}")));
    let ask = match command_line(&params["command"]) {
        Some(line) => Ask::Command {
            command: unwrap_shell(&line).into_owned(),
            cwd: some_text(&params["cwd"]),
        },
        None => Ask::Other { detail: also_grants.clone().unwrap_or_else(|| format!("{params:#}")) },
    };
    let request = Request { title: "Command".into(), ask, also_grants, ..Request::default() };
    Offer::decisions(request, params, legacy, "this command")
}

fn file_change(edits: Vec<Edit>, params: &Value, legacy: bool) -> Offer {
    let mut paths = Vec::new();
    for edit in &edits {
        paths.push(edit.path.clone());
        if let Change::Patch { move_to: Some(to), .. } = &edit.change {
            paths.push(to.clone());
        }
    }
    let request = Request {
        title: "Edit".into(),
        ask: Ask::Edit { paths },
        edits,
        also_grants: some_text(&params["grantRoot"])
            .map(|root| format!("writing anywhere in {root}")),
        ..Request::default()
    };
    Offer::decisions(request, params, legacy, "edits to these files")
}

fn legacy_edits(changes: &Value) -> Vec<Edit> {
    let one = |(path, change): (&String, &Value)| {
        edit(path, change, change["content"].as_str().unwrap_or(text(&change["unified_diff"])))
    };
    changes.as_object().into_iter().flatten().map(one).collect()
}

fn permissions(params: &Value) -> Offer {
    let wanted = params["permissions"].as_object().cloned().unwrap_or_default();
    let mut shown = wanted.clone();
    shown.retain(|_, granted| !granted.is_null());
    let ask = Ask::Other { detail: format!("{:#}", json!(shown)) };
    let request = Request { title: "More permissions".into(), ask, ..Request::default() };
    let nothing = json!({"permissions": {}, "scope": "turn"});
    let mut offer = Offer::new(request, nothing.clone(), nothing);
    let grant = |scope: &str| json!({"permissions": wanted, "scope": scope});
    offer.option("Grant for this turn", Effect::AllowOnce, grant("turn"));
    offer.option("Grant for this session", Effect::AllowMore, grant("session"));
    offer
}

fn questions(params: &Value) -> Offer {
    let field = |question: &Value| {
        let pick =
            |option: &Value| Pick::new(text(&option["label"]), "", text(&option["description"]));
        let picks: Vec<Pick> = list(&question["options"]).iter().map(pick).collect();
        Field {
            id: text(&question["id"]).to_owned(),
            label: text(&question["header"]).to_owned(),
            help: text(&question["question"]).to_owned(),
            required: true,
            kind: match picks.is_empty() {
                true => FieldKind::Text { secret: question["isSecret"] == true },
                false => FieldKind::One { picks, other: question["isOther"] == true },
            },
            default: None,
        }
    };
    let fields = list(&params["questions"]).iter().map(field).collect();
    let ask = Ask::Question(Form { message: String::new(), fields });
    let request = Request { title: "Question".into(), ask, ..Request::default() };
    let mut offer = Offer::new(request, json!({"answers": {}}), json!({"answers": {}}));
    offer.replies.form = Some(|values| {
        let answers = values.into_iter().map(|(id, value)| (id, json!({"answers": [value]})));
        json!({"answers": answers.collect::<Map<_, _>>()})
    });
    offer
}

fn elicit(params: &Value) -> Offer {
    let (server, meta) = (text(&params["serverName"]).to_owned(), &params["_meta"]);
    let (decline, cancel) = (elicitation::result(Some(Answer::Decline)), elicitation::result(None));
    let accept = elicitation::result(Some(Answer::Choose(0)));
    let Some(tool) =
        some_text(&meta["tool_name"]).filter(|_| meta["codex_approval_kind"] == "mcp_tool_call")
    else {
        let request = elicitation::request(params);
        let request = Request { title: format!("{} from {server}", request.title), ..request };
        let mut offer = Offer::new(request, decline, cancel);
        offer.replies.choices =
            offer.request.choices.iter().map(|c| (c.effect, accept.clone())).collect();
        offer.replies.form = Some(|values| elicitation::result(Some(Answer::Form(values))));
        return offer;
    };
    let request = Request {
        title: format!("{server}/{tool}"),
        reason: some_text(&meta["tool_description"]),
        ask: Ask::Mcp { server, tool, detail: pretty(&meta["tool_params"]).unwrap_or_default() },
        ..Request::default()
    };
    let mut offer = Offer::new(request, decline, cancel);
    offer.option("Accept once", Effect::AllowOnce, accept);
    for scope in list(&meta["persist"]).iter().chain([&meta["persist"]]) {
        let label = match text(scope) {
            "session" => "Accept this tool for this session",
            "always" => "Always accept this tool (saved in Codex's own config)",
            _ => continue,
        };
        let result = json!({"action": "accept", "content": {}, "_meta": {"persist": scope}});
        offer.option(label, Effect::AllowMore, result);
    }
    offer
}
