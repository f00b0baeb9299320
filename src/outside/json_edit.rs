//! Adds to a JSON settings file and takes that away again, with every other byte left as it was.

use std::ops::Range;

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde_json::{Value, json};

const BOM: char = '\u{feff}';

/// An object or a list in the text.
struct Container {
    whole: Range<usize>,
    /// Each member has its key, if it has one, and its place with that key.
    members: Vec<(Option<String>, Range<usize>)>,
    is_list: bool,
}

/// The deepest container on the way down these keys, and how many of them lead to it.
fn find(text: &str, keys: &[&str]) -> Result<(Container, usize), String> {
    // The blanks keep the places of all that follows the mark.
    let unmarked = text.strip_prefix(BOM).map_or(text.to_owned(), |rest| format!("   {rest}"));
    let strict = ParseOptions {
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_loose_object_property_names: false,
        ..ParseOptions::default()
    };
    let parsed = parse_to_ast(&unmarked, &CollectOptions::default(), &strict);
    let root = parsed.map_err(|error| format!("it is not JSON ({error})"))?.value;
    let (mut node, mut depth) = (root.as_ref().ok_or("it holds no JSON object")?, 0);
    // Of two members with one key, an agent reads the last.
    while let Some((key, object)) = keys.get(depth).zip(node.as_object())
        && let Some(member) = object.properties.iter().rfind(|it| it.name.as_str() == *key)
    {
        (node, depth) = (&member.value, depth + 1);
    }
    let span = |of: &dyn Ranged| of.start()..of.end();
    let members = match node {
        Node::Object(object) => object
            .properties
            .iter()
            .map(|it| (Some(it.name.as_str().to_owned()), span(it)))
            .collect(),
        Node::Array(list) => list.elements.iter().map(|it| (None, span(it))).collect(),
        _ => return Err(misplaced(&keys[..depth])),
    };
    Ok((Container { whole: span(node), members, is_list: node.as_array().is_some() }, depth))
}

fn misplaced(keys: &[&str]) -> String {
    match keys {
        [] => "it holds no JSON object".into(),
        _ => format!("its `{}` has a shape that the agent does not read", keys.join(".")),
    }
}

fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// The line break and the blanks in front of the line in which this place is.
fn margin(text: &str, at: usize) -> String {
    let line = text[..at].rsplit('\n').next().unwrap_or_default();
    format!("{}{}", newline(text), &line[..line.len() - line.trim_start_matches([' ', '\t']).len()])
}

/// Puts `item` first in the list at these keys. Also returns how many of the keys were there.
pub fn add(text: &str, keys: &[&str], item: &Value) -> Result<(String, usize), String> {
    let (container, depth) = find(text, keys)?;
    if container.is_list != (depth == keys.len()) {
        return Err(misplaced(&keys[..depth]));
    }
    let written = match keys[depth..].split_first() {
        None => format!("{item:#}"),
        Some((key, below)) => {
            let value = below.iter().rev().fold(json!([item]), |inner, key| json!({*key: inner}));
            format!("{}: {value:#}", json!(key))
        }
    };
    let start = container.whole.start + 1;
    let outer = margin(text, container.whole.start);
    let (inner, after) = match container.members.first() {
        Some((_, first)) if text[start..first.start].contains('\n') => {
            (margin(text, first.start), ",")
        }
        Some(_) => (format!("{outer}  "), ","),
        None => (format!("{outer}  "), outer.as_str()),
    };
    let added = format!("\n{written}").replace('\n', &inner) + after;
    Ok(([&text[..start], &added, &text[start..]].concat(), depth))
}

/// The texts of the items in the list at these keys.
pub fn items<'a>(text: &'a str, keys: &[&str]) -> Result<Vec<&'a str>, String> {
    let (list, depth) = find(text, keys)?;
    let is_there = depth == keys.len() && list.is_list;
    Ok(list.members.into_iter().filter(|_| is_there).map(|(_, span)| &text[span]).collect())
}

pub fn remove_item(text: &str, keys: &[&str], index: usize) -> Result<String, String> {
    Ok(without(text, &find(text, keys)?.0, index))
}

/// Takes the container at these keys away, if it is there and empty.
pub fn prune(text: &str, keys: &[&str]) -> Result<String, String> {
    let (inner, depth) = find(text, keys)?;
    let Some((key, above)) =
        keys.split_last().filter(|_| depth == keys.len() && inner.members.is_empty())
    else {
        return Ok(text.to_owned());
    };
    let (outer, _) = find(text, above)?;
    let index = outer.members.iter().rposition(|(name, _)| name.as_deref() == Some(key));
    Ok(index.map_or(text.to_owned(), |index| without(text, &outer, index)))
}

fn without(text: &str, container: &Container, index: usize) -> String {
    let member = &container.members[index].1;
    let before = text[..member.start].trim_end();
    // A line break that ends a comment has to stay.
    let ends_comment =
        before.rsplit('\n').next().is_some_and(|line| !line.ends_with([',', '[', '{']));
    let before = if ends_comment { &text[..member.start] } else { before };
    let after = &text[member.end..];
    let closing = margin(text, container.whole.start);
    match (after.trim_start().strip_prefix(','), before.strip_suffix(',')) {
        (Some(after), _) => [before, after].concat(),
        (None, Some(before)) => [before, after].concat(),
        (None, None) => [before, after.strip_prefix(&closing).unwrap_or(after)].concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [&str; 2] = ["hooks", "Stop"];

    fn take_back(text: &str, index: usize, had: usize) -> String {
        let mut text = remove_item(text, &KEYS, index).unwrap();
        for depth in (had + 1..=KEYS.len()).rev() {
            text = prune(&text, &KEYS[..depth]).unwrap();
        }
        text
    }

    #[test]
    fn removing_gives_back_every_byte() {
        let texts = [
            "{}",
            "{}\n",
            "{ }",
            "{\n}\n",
            "{\"a\":1}",
            "\u{feff}{\r\n\t\"a\": \"ä\"\r\n}\r\n",
            "// mine\n{ // first\n    \"a\": [1,\n2], /* and */\n}",
            "{\"hooks\": {}}",
            "{\n  \"hooks\": {\n    \"Stop\": []\n  }\n}\n",
            "{\n  \"hooks\": {\n    \"Stop\": [\n      {\"mine\": 1}\n    ],\n    \"Other\": []\n  }\n}\n",
        ];
        for text in texts {
            let (added, had) = add(text, &KEYS, &json!({"ours": [true]})).unwrap();
            let first: Value = serde_json::from_str(items(&added, &KEYS).unwrap()[0]).unwrap();
            assert_eq!(first, json!({"ours": [true]}), "{added}");
            assert!(!text.contains('\r') || !added.replace("\r\n", "").contains('\n'), "{added:?}");
            assert_eq!(take_back(&added, 0, had), text);
        }
    }

    #[test]
    fn an_item_is_removed_wherever_the_agent_has_moved_it() {
        let moved = r#"{"a": 1, "hooks": {"Stop": [{"mine": 1}, {"ours": 1}]}}"#;
        assert_eq!(take_back(moved, 1, 0), r#"{"a": 1, "hooks": {"Stop": [{"mine": 1}]}}"#);
        assert_eq!(take_back(r#"{"a": 1, "hooks": {"Stop": [2]}}"#, 0, 0), r#"{"a": 1}"#);
    }

    #[test]
    fn a_file_of_another_shape_is_refused_by_its_cause() {
        let cause = |text| add(text, &KEYS, &json!(1)).unwrap_err();
        assert!(cause("{\"a\": 1 \"b\": 2}").contains("not JSON"));
        assert!(cause("[]").contains("no JSON object"));
        assert!(cause("{\"hooks\": []}").contains("`hooks`"));
        assert!(cause("{\"hooks\": {\"Stop\": null}}").contains("`hooks.Stop`"));
    }
}
