//! Elicitation forms, which ACP and Codex both take from MCP.

use serde_json::{Value, json};

use super::{list, some_text, text};
use crate::session::{Answer, Ask, Choice, Effect, Field, FieldKind, Form, Pick, Request};

/// A form with no fields, or a link to open, is a plain yes or no.
pub fn request(params: &Value) -> Request {
    let message = text(&params["message"]);
    let schema = &params["requestedSchema"];
    let properties = schema["properties"].as_object().into_iter().flatten();
    let required = |id: &str| list(&schema["required"]).iter().any(|name| name == id);
    let fields: Vec<Field> = properties.map(|(id, spec)| field(id, spec, required(id))).collect();
    if !fields.is_empty() {
        let ask = Ask::Question(Form { message: message.to_owned(), fields });
        return Request { title: "Question".into(), ask, ..Request::default() };
    }
    let lines = ["message", "title", "description", "url"].map(|key| some_text(&params[key]));
    let detail = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
    Request {
        title: if params["url"].is_string() { "Open this link" } else { "Confirm" }.into(),
        ask: Ask::Other { detail },
        choices: vec![Choice { label: "Yes".into(), effect: Effect::AllowOnce }],
        ..Request::default()
    }
}

/// The result for an answer, or for none.
pub fn result(answer: Option<Answer>) -> Value {
    match answer {
        Some(Answer::Form(content)) => json!({"action": "accept", "content": content}),
        Some(Answer::Choose(_)) => json!({"action": "accept", "content": {}}),
        Some(Answer::Decline) => json!({"action": "decline", "content": null}),
        None => json!({"action": "cancel", "content": null}),
    }
}

fn field(id: &str, spec: &Value, required: bool) -> Field {
    let kind = match (text(&spec["type"]), picks(spec)) {
        ("array", _) => FieldKind::Many { picks: picks(&spec["items"]) },
        ("boolean", _) => FieldKind::YesOrNo,
        (name @ ("number" | "integer"), _) => FieldKind::Number {
            whole: name == "integer",
            min: spec["minimum"].as_f64(),
            max: spec["maximum"].as_f64(),
        },
        (_, picks) if !picks.is_empty() => FieldKind::One { picks, other: false },
        _ => FieldKind::Text { secret: spec["format"] == "password" },
    };
    Field {
        id: id.to_owned(),
        label: some_text(&spec["title"]).unwrap_or_else(|| id.to_owned()),
        help: text(&spec["description"]).to_owned(),
        required,
        kind,
        default: Some(spec["default"].clone()).filter(|default| !default.is_null()),
    }
}

fn picks(spec: &Value) -> Vec<Pick> {
    let named = |(index, value)| Pick::new(text(value), text(&spec["enumNames"][index]), "");
    let titled = |option: &Value| {
        Pick::new(text(&option["const"]), text(&option["title"]), text(&option["description"]))
    };
    let options = list(&spec["oneOf"]).iter().chain(list(&spec["anyOf"]));
    let options = options.filter(|option| option["const"].is_string()).map(titled);
    list(&spec["enum"]).iter().enumerate().map(named).chain(options).collect()
}
