//! What a server says about itself and its tools, and the same in words. None of it is checked.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::text::duration;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inspection {
    /// The protocol revision that was agreed.
    pub revision: String,
    pub identity: Option<Identity>,
    pub capabilities: Value,
    pub instructions: Option<String>,
    pub discover_cache: CacheHint,
    /// That of the page which may be kept least.
    pub tools_cache: CacheHint,
    pub tools: Vec<ToolInfo>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    pub title: Option<String>,
    pub version: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CacheHint {
    pub ttl_ms: Option<u64>,
    pub scope: Option<String>,
}

/// A hint that the server left out has the specification's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolInfo {
    pub name: String,
    pub title: Option<String>,
    pub description: String,
    pub read_only: bool,
    pub destructive: bool,
    pub idempotent: bool,
    pub open_world: bool,
    pub input_schema: Map<String, Value>,
    pub output_schema: Option<Map<String, Value>>,
}

/// One top-level property of a tool's arguments or of its result.
pub struct Field<'a> {
    pub name: &'a str,
    pub kind: String,
    pub required: bool,
    pub about: &'a str,
}

impl Inspection {
    /// Labels and values, without those that the server left out.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let identity = self.identity.as_ref().map(|Identity { name, title, version }| {
            let title = title.as_ref().map(|title| format!(" ({title})"));
            format!("{name} {version}{}", title.unwrap_or_default())
        });
        let caches = [("discovery", &self.discover_cache), ("tools", &self.tools_cache)];
        let caches = caches.map(|(what, hint)| Some(format!("{what} {}", hint.words()?)));
        let facts = [
            ("revision", self.revision.clone()),
            ("identity", identity.unwrap_or_default()),
            ("capabilities", self.capability_words()),
            ("cache", caches.into_iter().flatten().collect::<Vec<_>>().join("; ")),
            ("instructions", self.instructions.clone().unwrap_or_default()),
        ];
        facts.into_iter().filter(|(_, value)| !value.trim().is_empty()).collect()
    }

    /// `logging, tools (listChanged)`.
    fn capability_words(&self) -> String {
        let words = entries(&self.capabilities).map(|(name, options)| {
            let options = entries(options).filter(|(_, value)| **value != false);
            match options.map(|(option, _)| option.as_str()).collect::<Vec<_>>().join(", ") {
                options if options.is_empty() => name.clone(),
                options => format!("{name} ({options})"),
            }
        });
        words.collect::<Vec<_>>().join(", ")
    }
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

impl CacheHint {
    /// The hint that holds for two pages together.
    pub(super) fn and(self, other: CacheHint) -> CacheHint {
        let is_private = other.scope.as_deref() == Some("private");
        CacheHint {
            ttl_ms: self.ttl_ms.min(other.ttl_ms),
            scope: if is_private { other.scope } else { self.scope },
        }
    }

    fn words(&self) -> Option<String> {
        let scope = self.scope.as_ref().map(|scope| format!(", {scope}")).unwrap_or_default();
        Some(match self.ttl_ms? {
            0 => format!("not to be kept{scope}"),
            millis => format!("for {}{scope}", duration(millis)),
        })
    }
}

impl ToolInfo {
    /// `read-only, closed world`. Whether a tool destroys or repeats matters only if it writes.
    pub fn hints(&self) -> String {
        let effect = match (self.read_only, self.destructive) {
            (true, _) => "read-only",
            (false, true) => "may be destructive",
            (false, false) => "writes, not destructive",
        };
        let repeats = if self.idempotent && !self.read_only { ", idempotent" } else { "" };
        format!("{effect}{repeats}, {} world", if self.open_world { "open" } else { "closed" })
    }

    pub fn arguments(&self) -> Vec<Field<'_>> {
        fields(&self.input_schema)
    }

    pub fn results(&self) -> Vec<Field<'_>> {
        self.output_schema.as_ref().map(fields).unwrap_or_default()
    }
}

/// The required ones come first.
fn fields(schema: &Map<String, Value>) -> Vec<Field<'_>> {
    let required = schema.get("required").and_then(Value::as_array);
    let properties = schema.get("properties").into_iter().flat_map(entries);
    let mut fields: Vec<Field> = properties
        .map(|(name, property)| Field {
            name,
            kind: kind(property),
            required: required.is_some_and(|names| names.iter().any(|listed| listed == name)),
            about: property["description"].as_str().unwrap_or_default(),
        })
        .collect();
    fields.sort_by_key(|field| !field.required);
    fields
}

fn kind(schema: &Value) -> String {
    let either = |options: &[Value], word: fn(&Value) -> String| {
        options.iter().map(word).collect::<Vec<_>>().join(" | ")
    };
    match (&schema["enum"], &schema["anyOf"], &schema["type"]) {
        (Value::Array(values), ..) => either(values, Value::to_string),
        (_, Value::Array(schemas), _) => either(schemas, kind),
        (.., Value::Array(names)) => either(names, |name| name.as_str().unwrap_or("?").into()),
        (.., Value::String(name)) if name == "array" => {
            format!("list of {}", kind(&schema["items"]))
        }
        (.., Value::String(name)) => name.clone(),
        _ => "any".into(),
    }
}
