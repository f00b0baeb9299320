//! How a tool call ended, read from its `rawOutput` at the places that the profile gives.

use std::borrow::Cow;

use serde_json::Value;

use crate::agent::some_text;
use crate::profile::Results;

pub fn of<'a>(update: &'a Value, shape: &Results) -> Cow<'a, Value> {
    let raw = &update["rawOutput"];
    let text = raw.as_str().filter(|_| shape.replayed_as_text);
    text.and_then(|text| serde_json::from_str(text).ok()).map_or(Cow::Borrowed(raw), Cow::Owned)
}

fn each(raw: &Value) -> &[Value] {
    raw.as_array().map_or(std::slice::from_ref(raw), Vec::as_slice)
}

pub fn output(raw: &Value, shape: &Results) -> Option<String> {
    let of_one =
        |result: &Value| shape.output_at.iter().find_map(|at| some_text(result.pointer(at)?));
    let texts: Vec<String> = each(raw).iter().filter_map(of_one).collect();
    some_text(raw).or_else(|| (!texts.is_empty()).then(|| texts.join("\n")))
}

pub fn exit_code(raw: &Value, meta: &Value, shape: &Results) -> Option<i64> {
    let of_one = |result: &Value| {
        let code = result.pointer(shape.exit_code_at.as_ref()?)?;
        match &shape.exit_code_after {
            Some(words) => code.as_str()?.strip_prefix(words)?.trim().parse().ok(),
            None => code.as_i64(),
        }
    };
    let usual = [&meta["terminal_exit"]["exit_code"], &raw["metadata"]["exit"], &raw["exit_code"]];
    usual.into_iter().find_map(Value::as_i64).or_else(|| each(raw).iter().find_map(of_one))
}

pub fn has_failed(raw: &Value, shape: &Results) -> bool {
    shape.failed.as_ref().is_some_and(|sign| each(raw).iter().any(|result| sign.shows_in(result)))
}
