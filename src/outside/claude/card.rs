//! What a `PermissionRequest` hook asks, and the words that answer it.

use serde_json::{Map, Value, json};

use crate::agent::{list, some_text, text};
use crate::outside::tools::Call;
use crate::session::{Answer, Ask, Choice, Effect, Field, FieldKind, Form, Native, Pick, Request};

const DECLINED: &str = "The user declined this in watchdeck";

/// A hook is not told the call's id.
pub fn call(payload: &Value) -> Call {
    let sub_agent = || some_text(&payload["agent_type"]).unwrap_or("sub-agent".into());
    Call {
        id: String::new(),
        name: text(&payload["tool_name"]).to_owned(),
        input: payload["tool_input"].clone(),
        by: payload["agent_id"].is_string().then(sub_agent),
    }
}

/// `call` has the hook's own arguments, which are the ones that will run.
pub fn request(call: &Call, payload: &Value) -> Request {
    let mut request = Request { takes_note: true, ..call.request(Native::Claude) };
    match (&mut request.ask, call.name.as_str()) {
        // Claude keeps one shell, and says where that stands.
        (Ask::Command { cwd, .. }, _) => *cwd = some_text(&payload["cwd"]),
        (ask, "ExitPlanMode") => {
            *ask = Ask::Plan(text(&call.input["plan"]).to_owned());
            request.title = "Go ahead with this plan?".into();
        }
        (ask, "AskUserQuestion") => {
            let fields = list(&call.input["questions"]).iter().zip(1..).map(field).collect();
            *ask = Ask::Question(Form { message: String::new(), fields });
            return Request { title: "Question".into(), ..request };
        }
        _ => {}
    }
    if call.input["dangerouslyDisableSandbox"] == true {
        request.also_grants = Some("running outside Claude's sandbox".into());
    }
    let choice = |label: String, effect| Choice { label, effect };
    let more = offers(payload).map(|(label, _)| choice(label, Effect::AllowMore));
    request.choices = [choice("Yes".into(), Effect::AllowOnce)].into_iter().chain(more).collect();
    request
}

fn field((question, number): (&Value, u32)) -> Field {
    let pick = |option: &Value| Pick::new(text(&option["label"]), "", text(&option["description"]));
    let picks = list(&question["options"]).iter().map(pick).collect();
    Field {
        id: format!("question_{number}"),
        label: text(&question["header"]).to_owned(),
        help: text(&question["question"]).to_owned(),
        required: true,
        kind: match question["multiSelect"] == true {
            true => FieldKind::Many { picks },
            false => FieldKind::One { picks, other: true },
        },
        default: None,
    }
}

/// Claude's own offers to ask less, of the kinds that we can put into words.
fn offers(payload: &Value) -> impl Iterator<Item = (String, &Value)> {
    let rule = |rule: &Value| match some_text(&rule["ruleContent"]) {
        Some(content) => format!("{}({content})", text(&rule["toolName"])),
        None => text(&rule["toolName"]).to_owned(),
    };
    list(&payload["permission_suggestions"]).iter().filter_map(move |offer| {
        let what = match text(&offer["type"]) {
            "setMode" => format!("switch to {}", text(&offer["mode"])),
            "addRules" if offer["behavior"] == "allow" => {
                format!(
                    "allow {}",
                    Vec::from_iter(list(&offer["rules"]).iter().map(rule)).join(", ")
                )
            }
            "addDirectories" => {
                format!(
                    "open {}",
                    Vec::from_iter(list(&offer["directories"]).iter().map(text)).join(", ")
                )
            }
            _ => return None,
        };
        let place = if offer["destination"] == "session" {
            "for this session"
        } else {
            "in Claude's settings"
        };
        Some((format!("Yes, and {what} {place}"), offer))
    })
}

pub fn reply(payload: &Value, answer: &Answer, note: Option<&str>) -> Value {
    let input = &payload["tool_input"];
    let mut decision = json!({"behavior": "allow"});
    match answer {
        Answer::Decline => {
            let message = note.map_or(format!("{DECLINED}."), |note| format!("{DECLINED}: {note}"));
            decision = json!({"behavior": "deny", "message": message});
        }
        Answer::Form(values) => {
            let mut answered = input.as_object().cloned().unwrap_or_default();
            answered.insert("answers".into(), answers(input, values).into());
            decision["updatedInput"] = answered.into();
        }
        Answer::Choose(index) => {
            // Claude ignores a bare allow of a tool that waits for a person.
            if payload["tool_name"] == "ExitPlanMode" {
                decision["updatedInput"] = input.clone();
            }
            if let Some((_, offer)) = index.checked_sub(1).and_then(|it| offers(payload).nth(it)) {
                decision["updatedPermissions"] = json!([offer]);
            }
        }
    }
    json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}})
}

fn answers(input: &Value, values: &Map<String, Value>) -> Map<String, Value> {
    let answer = |field: Field| {
        let given = values.get(&field.id)?;
        let several = || Vec::from_iter(list(given).iter().map(text)).join(", ");
        Some((field.help, some_text(given).unwrap_or_else(several).into()))
    };
    list(&input["questions"]).iter().zip(1..).map(field).filter_map(answer).collect()
}
