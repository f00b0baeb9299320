//! `mcp serve` has a release's tools, with their schemas and annotations. Their prose may change.

use serde_json::{Value, json};

use super::{Release, assert_caught};
use crate::support::Home;

/// Whatever the old schema says, the new one says too.
fn compare_schemas(at: &str, old: &Value, new: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    for (keyword, old) in old.as_object().unwrap() {
        let (at, new) = (format!("{at}.{keyword}"), &new[keyword]);
        match (keyword.as_str(), old) {
            ("title" | "description", _) => {}
            _ if new.is_null() => faults.push(format!("{at} has gone")),
            ("properties", Value::Object(properties)) => {
                for (name, old) in properties {
                    faults.extend(compare_schemas(&format!("{at}.{name}"), old, &new[name]));
                }
            }
            (_, Value::Object(_)) => faults.extend(compare_schemas(&at, old, new)),
            ("required" | "enum" | "anyOf", Value::Array(elements)) => {
                let stands_for = |old: &Value, new: &Value| match old {
                    Value::Object(_) => compare_schemas(&at, old, new).is_empty(),
                    _ => old == new,
                };
                let new = new.as_array().unwrap();
                let is_lost = |old: &&Value| !new.iter().any(|new| stands_for(old, new));
                faults
                    .extend(elements.iter().filter(is_lost).map(|old| format!("{at} lost {old}")));
            }
            _ if old == new => {}
            _ => faults.push(format!("{at} was {old}, and is {new}")),
        }
    }
    faults
}

fn compare(old: &Value, new: &Value) -> Vec<String> {
    assert_ne!(*old, json!([]));
    let mut faults = Vec::new();
    for old in old.as_array().unwrap() {
        let name = old["name"].as_str().unwrap();
        let Some(new) = new.as_array().unwrap().iter().find(|new| new["name"] == name) else {
            faults.push(format!("{name} has gone"));
            continue;
        };
        faults.extend(compare_schemas(name, old, new));
        // This is the one addition that breaks a caller.
        let required = |tool: &Value| tool["inputSchema"]["required"].as_array().cloned();
        let was_required = required(old).unwrap_or_default();
        for argument in required(new).unwrap_or_default() {
            if !was_required.contains(&argument) {
                faults.push(format!("{name} now needs {argument}"));
            }
        }
    }
    faults
}

#[test]
fn the_mcp_tools_keep_their_schemas_and_annotations() {
    let home = Home::new();
    for release in Release::all() {
        for (file, options) in
            [("mcp-tools.json", &[][..]), ("mcp-control-tools.json", &["--control"])]
        {
            let served = home.ok(&[&["mcp", "serve", "--schema"], options].concat());
            release.assert_kept(&compare(&release.json(file), &served.parse().unwrap()));
        }
    }
}

#[test]
fn a_changed_tool_is_caught_and_a_new_argument_is_not() {
    let old = Release::all()[0].json("mcp-tools.json");
    let check = |from: &str, to: &str| {
        let text = old.to_string();
        assert!(text.contains(from), "no {from} in {text}");
        compare(&old, &text.replace(from, to).parse().unwrap())
    };
    assert_eq!(check(r#""all":{"#, r#""new":{"type":"string"},"all":{"#), [""; 0]);
    assert_eq!(check(r#""starting","#, r#""starting","stopping","#), [""; 0]);
    assert_eq!(check("Include stopped sessions", "Other words"), [""; 0]);
    for (from, to, fault) in [
        (r#""name":"search""#, r#""name":"find""#, "search has gone"),
        (r#""all":{"#, r#""every":{"#, "inputSchema.properties.all.type has gone"),
        (r#""maximum":200"#, r#""maximum":100"#, "limit.maximum was 200"),
        (r#""required":[]"#, r#""required":["all"]"#, "list_sessions now needs"),
        (r#""starting","#, "", r#"state.enum lost "starting""#),
        (r#""required":["sessions"]"#, r#""required":[]"#, r#"required lost "sessions""#),
        (r#"{"type":"number"}"#, r#"{"type":"string"}"#, "usd.anyOf lost"),
        (r#""title":{"type":"string"}"#, r#""title":{"type":"null"}"#, "title.type was"),
        (r#""readOnlyHint":true"#, r#""readOnlyHint":false"#, "readOnlyHint was true"),
    ] {
        assert_caught(&check(from, to), fault);
    }
}
