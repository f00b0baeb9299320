//! The three kinds of message, and their text.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// JSON that has been checked but not decoded, so that each reader decodes it once.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    /// Values that JSON cannot hold become `null`.
    pub fn of(value: &impl Serialize) -> Json {
        Json(serde_json::value::to_raw_value(value).unwrap_or_default())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }

    pub fn value(&self) -> Value {
        self.decode().unwrap_or_default()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Json) -> bool {
        self.text() == other.text()
    }
}

/// A request's id, kept as the peer wrote it so that the reply echoes it exactly.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Id(Json);

impl Id {
    pub(super) fn parse(text: &str) -> Option<Id> {
        serde_json::from_str(text).ok().map(|raw| Id(Json(raw)))
    }

    /// The number of one of our own calls.
    pub fn number(&self) -> Option<u64> {
        self.0.text().parse().ok()
    }

    /// Whether `value` names this id, however either was spelled.
    pub fn is(&self, value: &Value) -> bool {
        self.0.value() == *value
    }
}

impl From<u64> for Id {
    fn from(number: u64) -> Id {
        Id(Json::of(&number))
    }
}

/// The `error` of a response.
#[derive(Clone, Debug, PartialEq, Serialize, thiserror::Error)]
#[error("{message} (error {code})")]
pub struct Fault {
    pub code: i64,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Fault {
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;

    pub const INTERNAL: i64 = -32603;

    pub fn new(code: i64, message: impl Into<String>) -> Fault {
        Fault { code, message: message.into(), data: None }
    }

    pub fn method_not_found(method: &str) -> Fault {
        Fault::new(Fault::METHOD_NOT_FOUND, format!("Method not found: {method}"))
    }

    /// A malformed error still fails its call.
    fn lenient(mut error: Value) -> Fault {
        let message = error["message"].as_str().or(error.as_str());
        Fault {
            code: error["code"].as_i64().unwrap_or(Fault::INTERNAL),
            message: message.map_or_else(|| error.to_string(), str::to_owned),
            data: error.get_mut("data").map(Value::take).filter(|data| !data.is_null()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Request { id: Id, method: String, params: Json },
    Notification { method: String, params: Json },
    Response { id: Id, outcome: Result<Json, Fault> },
}

/// Why a line is no message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Junk {
    #[error("not JSON")]
    NotJson,
    #[error("not JSON-RPC")]
    NotRpc,
}

#[derive(Deserialize)]
struct Envelope {
    #[serde(default, deserialize_with = "present")]
    id: Option<Json>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
    #[serde(default, deserialize_with = "present")]
    result: Option<Json>,
    error: Option<Value>,
}

/// Tells a field that is `null` from one that is absent.
fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Json>, D::Error> {
    Box::<RawValue>::deserialize(field).map(|raw| Some(Json(raw)))
}

#[derive(Default, Serialize)]
struct Outgoing<'a> {
    jsonrpc: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    method: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    params: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'a Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Fault>,
}

impl Message {
    pub fn request(id: impl Into<Id>, method: &str, params: &impl Serialize) -> Message {
        Message::Request { id: id.into(), method: method.to_owned(), params: Json::of(params) }
    }

    pub fn notification(method: &str, params: &impl Serialize) -> Message {
        Message::Notification { method: method.to_owned(), params: Json::of(params) }
    }

    pub fn result(id: Id, result: &impl Serialize) -> Message {
        Message::Response { id, outcome: Ok(Json::of(result)) }
    }

    pub fn error(id: Id, fault: Fault) -> Message {
        Message::Response { id, outcome: Err(fault) }
    }

    pub fn parse(line: &str) -> Result<Message, Junk> {
        // serde would also read an array into the envelope, field by field.
        let envelope = line.trim_start().starts_with('{').then(|| serde_json::from_str(line));
        let Some(Ok(Envelope { id, method, params, result, error })) = envelope else {
            let is_json = serde_json::from_str::<&RawValue>(line).is_ok();
            return Err(if is_json { Junk::NotRpc } else { Junk::NotJson });
        };
        let params = || Json(params.unwrap_or_default());
        match (id.map(Id), method, result, error) {
            (Some(id), Some(method), ..) => Ok(Message::Request { id, method, params: params() }),
            (None, Some(method), ..) => Ok(Message::Notification { method, params: params() }),
            (Some(id), None, _, Some(error)) => Ok(Message::error(id, Fault::lenient(error))),
            (Some(id), None, Some(result), None) => {
                Ok(Message::Response { id, outcome: Ok(result) })
            }
            _ => Err(Junk::NotRpc),
        }
    }

    /// The message as one line, with its newline.
    pub fn to_line(&self) -> String {
        // Real peers refuse `"params": null`.
        let empty = Json::of(&json!({}));
        let mut out = Outgoing { jsonrpc: "2.0", ..Outgoing::default() };
        if let Message::Request { id, .. } | Message::Response { id, .. } = self {
            out.id = Some(id);
        }
        match self {
            Message::Request { method, params, .. } | Message::Notification { method, params } => {
                out.method = Some(method);
                out.params = Some(if params.text() == "null" { &empty } else { params });
            }
            Message::Response { outcome: Ok(result), .. } => out.result = Some(result),
            Message::Response { outcome: Err(fault), .. } => out.error = Some(fault),
        }
        serde_json::to_string(&out).unwrap_or_default() + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_of_any_type_are_echoed_exactly() {
        let big = "123456789012345678901234567890";
        for id in ["0", "-7", "1.50", "1e3", "\"0\"", "null", "true", "[1]", "{\"a\":1}", big] {
            let line = format!(r#"{{"id":{id},"method":"m"}}"#);
            let Ok(Message::Request { id: read, .. }) = Message::parse(&line) else {
                panic!("{line} is a request");
            };
            let reply = Message::result(read, &1).to_line();
            assert_eq!(reply, format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":1}}\n"));
        }
    }

    #[test]
    fn every_kind_survives_a_round_trip() {
        let fault = Fault { code: 7, message: "no".into(), data: Some(json!({"why": [1]})) };
        for message in [
            Message::request(1, "a", &json!({"text": "two\nlines"})),
            Message::notification("b", &json!([1])),
            Message::result(2.into(), &Value::Null),
            Message::error(3.into(), fault),
        ] {
            let line = message.to_line();
            assert_eq!(line.matches('\n').count(), 1);
            assert_eq!(Message::parse(&line), Ok(message));
        }
    }

    #[test]
    fn null_params_go_out_as_an_empty_object() {
        let line = Message::notification("m", &()).to_line();
        assert_eq!(line, "{\"jsonrpc\":\"2.0\",\"method\":\"m\",\"params\":{}}\n");
    }

    #[test]
    fn junk_is_told_apart() {
        for line in ["Starting up", "{\"id\":", "{}x"] {
            assert_eq!(Message::parse(line), Err(Junk::NotJson), "{line}");
        }
        for line in ["{}", "7", "[1,\"m\",{},1,null]", "{\"id\":1}", "{\"method\":4}"] {
            assert_eq!(Message::parse(line), Err(Junk::NotRpc), "{line}");
        }
    }

    #[test]
    fn a_malformed_error_still_fails_its_call() {
        let expected = Message::error(1.into(), Fault::new(Fault::INTERNAL, "boom"));
        assert_eq!(Message::parse(r#"{"id":1,"error":"boom"}"#), Ok(expected));
    }
}
