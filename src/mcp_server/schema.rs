//! JSON Schemas for the tools, and the check of arguments against the same parameters.
//! A result's schema names the fields to rely on, and allows the others.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

pub struct Parameter {
    name: &'static str,
    kind: Kind,
    about: &'static str,
    required: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Flag,
    /// The least and the most.
    Count(u32, u32),
    OneOf(&'static [&'static str]),
}

pub const fn required(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, about, required: true }
}

pub const fn optional(name: &'static str, kind: Kind, about: &'static str) -> Parameter {
    Parameter { name, kind, about, required: false }
}

pub fn arguments(parameters: &[Parameter]) -> Value {
    let property = |Parameter { name, kind, about, .. }: &Parameter| {
        let mut schema = match kind {
            Kind::Text => json!({"type": "string"}),
            Kind::Flag => json!({"type": "boolean"}),
            Kind::Count(least, most) => {
                json!({"type": "integer", "minimum": least, "maximum": most})
            }
            Kind::OneOf(words) => json!({"type": "string", "enum": words}),
        };
        schema["description"] = json!(about);
        (*name, schema)
    };
    let required = parameters.iter().filter(|parameter| parameter.required);
    json!({
        "type": "object",
        "properties": parameters.iter().map(property).collect::<Value>(),
        "required": required.map(|parameter| parameter.name).collect::<Value>(),
        "additionalProperties": false,
    })
}

/// Models send null for what they leave out, and an id as a number; both are taken as meant.
pub fn checked(parameters: &[Parameter], mut given: Map<String, Value>) -> Result<Value> {
    let names: Vec<&str> = parameters.iter().map(|parameter| parameter.name).collect();
    if let Some(unknown) = given.keys().find(|name| !names.contains(&name.as_str())) {
        let known = if names.is_empty() { "none".into() } else { names.join(", ") };
        bail!("There is no argument `{unknown}`. This tool takes: {known}.");
    }
    given.retain(|_, value| !value.is_null());
    for &Parameter { name, kind, about, required } in parameters {
        match (given.get_mut(name), kind) {
            (None, _) if required => bail!("The argument `{name}` is missing. {about}."),
            (None, _) | (Some(Value::String(_)), Kind::Text) => {}
            (Some(Value::Bool(_)), Kind::Flag) => {}
            (Some(number @ Value::Number(_)), Kind::Text) => *number = number.to_string().into(),
            (Some(_), Kind::Text) => bail!("`{name}` must be a string"),
            (Some(_), Kind::Flag) => bail!("`{name}` must be true or false"),
            (Some(value), Kind::Count(least, most)) => {
                let range = f64::from(least)..=f64::from(most);
                match value.as_f64().filter(|n| n.fract() == 0.0 && range.contains(n)) {
                    Some(number) => *value = json!(number as u32),
                    None => bail!("`{name}` must be a whole number from {least} to {most}"),
                }
            }
            (Some(value), Kind::OneOf(words)) if words.iter().any(|word| value == word) => {}
            (Some(_), Kind::OneOf(words)) => bail!("`{name}` must be one of {}", words.join(", ")),
        }
    }
    Ok(given.into())
}

/// An object that has all of these fields.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let names: Vec<&str> = fields.iter().map(|(name, _)| *name).collect();
    json!({"type": "object", "properties": Value::from_iter(fields), "required": names})
}

fn a(kind: &str) -> Value {
    json!({"type": kind})
}

fn maybe(schema: Value) -> Value {
    json!({"anyOf": [schema, a("null")]})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn one_of(words: &[&str]) -> Value {
    json!({"type": "string", "enum": words})
}

pub fn list_of(name: &str, item: Value) -> Value {
    object([(name, list(item))])
}

fn tokens() -> Value {
    object([
        ("input", a("integer")),
        ("cache_read", a("integer")),
        ("cache_write", a("integer")),
        ("output", a("integer")),
        ("reasoning", a("integer")),
        ("partial", a("boolean")),
        ("unverified", a("boolean")),
    ])
}

fn cost() -> Value {
    object([
        ("usd", maybe(a("number"))),
        ("source", one_of(&["reported", "estimated", "unpriced"])),
    ])
}

pub fn session() -> Value {
    object([
        ("id", a("string")),
        ("name", a("string")),
        ("agent", a("string")),
        ("model", maybe(a("string"))),
        ("cwd", a("string")),
        ("state", one_of(&["starting", "idle", "working", "waiting", "stopped", "failed"])),
        ("pending", a("integer")),
        ("queued", a("integer")),
        ("tokens", tokens()),
        ("cost", cost()),
        ("error", maybe(a("string"))),
        ("held", maybe(a("string"))),
    ])
}

pub fn transcript_page() -> Value {
    object([
        ("items", list(object([("item", a("integer")), ("type", a("string"))]))),
        ("next", maybe(object([("from", a("integer")), ("offset", a("integer"))]))),
    ])
}

pub fn request() -> Value {
    object([
        ("id", a("string")),
        ("session", a("string")),
        ("kind", one_of(&["command", "edit", "mcp", "question", "other"])),
        ("title", a("string")),
        ("command", maybe(a("string"))),
        ("diff", maybe(a("string"))),
    ])
}

pub fn statement() -> Value {
    let sums = object([("tokens", tokens()), ("cost", cost())]);
    object([("total", sums.clone()), ("groups", list(sums))])
}

pub fn hit() -> Value {
    object([
        ("session", a("string")),
        ("name", a("string")),
        ("item", a("integer")),
        ("text", a("string")),
    ])
}
