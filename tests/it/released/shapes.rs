//! The JSON objects have the fields and types that a release printed.
//!
//! `shapes.json` gives each kind of object a table from path to types, such as
//! `"files[].added": "integer"` or `"model": "null | string"`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::carrying_on::{resume_codex, start_turn};
use super::{assert_caught, json_lines, with_each_home};
use crate::support::scene::{Agent, edit, finish, shows, spawn};
use crate::support::{Home, poll};

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(text) if text.ends_with('Z') && text.parse::<jiff::Timestamp>().is_ok() => {
            "time"
        }
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The pinned shapes, and how the objects seen so far depart from them.
struct Shapes {
    pinned: BTreeMap<String, BTreeMap<String, String>>,
    /// Each kind and path, with a type that it was seen to have.
    seen: BTreeSet<(String, String, &'static str)>,
    faults: BTreeSet<String>,
}

impl Shapes {
    fn new(pinned: Value) -> Shapes {
        let pinned = serde_json::from_value(pinned).unwrap();
        Shapes { pinned, seen: BTreeSet::new(), faults: BTreeSet::new() }
    }

    /// Checks one object, or a list of them. A `type`, or a rule's subject, is part of the kind.
    fn check(&mut self, kind: &str, printed: &Value) {
        for object in printed.as_array().map_or(std::slice::from_ref(printed), Vec::as_slice) {
            let is_subject = |key: &&str| kind == "rule" && object[key].is_string();
            let subject = ["command", "edit", "mcp"].into_iter().find(is_subject);
            let kind = match object["type"].as_str().or(subject) {
                Some(variant) => format!("{kind} {variant}"),
                None => kind.to_owned(),
            };
            for (path, types) in self.pinned.get(&kind).cloned().unwrap_or_default() {
                let steps = path.replace("[]", ".[]");
                let steps: Vec<&str> = steps.split('.').collect();
                self.check_field((&kind, &path, &types), &steps, object);
            }
        }
    }

    fn check_field(&mut self, pin: (&str, &str, &str), steps: &[&str], value: &Value) {
        let (kind, path, types) = pin;
        let inner: Vec<&Value> = match (steps.first(), value) {
            (None, _) => {
                let found = type_of(value);
                // Of a field that the release left null, no type is known.
                if types != "null" && !types.split(" | ").any(|pinned| pinned == found) {
                    self.faults.insert(format!("{kind}: {path} was {types}, and is {found}"));
                }
                self.seen.insert((kind.into(), path.into(), found));
                return;
            }
            (Some(&"[]"), Value::Array(elements)) => elements.iter().collect(),
            (Some(&"[]"), Value::Object(map)) => map.values().collect(),
            (Some(&field), Value::Object(fields)) => {
                if !fields.contains_key(field) {
                    self.faults.insert(format!("{kind}: {path} has gone"));
                }
                fields.get(field).into_iter().collect()
            }
            // The parent has a pin of its own, which says whether it may be null.
            _ => Vec::new(),
        };
        for value in inner {
            self.check_field(pin, &steps[1..], value);
        }
    }

    /// All faults. A pinned type that nothing had is one, so that no pin goes unchecked.
    fn finish(mut self) -> Vec<String> {
        for (kind, fields) in &self.pinned {
            for (path, types) in fields {
                for pinned in types.split(" | ").filter(|pinned| *pinned != "null") {
                    if !self.seen.contains(&(kind.clone(), path.clone(), pinned)) {
                        self.faults.insert(format!("{kind}: {path} was never {pinned}"));
                    }
                }
            }
        }
        self.faults.into_iter().collect()
    }
}

/// A turn in a worktree with every kind of request, and then all that can be done with its work.
fn work_in_a_worktree(home: &Home, shapes: &mut Shapes) {
    let agent = Agent::acp_with(home, &["-a", "acp", "--worktree", "--name", "fresh"]);
    let decide = |shapes: &mut Shapes, answer: &[&str]| {
        let request = home.approvals(1).remove(0);
        shapes.check("approval", &request);
        if request["kind"] == "question" {
            shapes.check("question", &request);
        }
        let args = [answer, &[request["id"].as_str().unwrap()]].concat();
        shapes.check("decision", &home.json(&args));
        agent.hear();
    };
    agent.ask_to_run(0, "rm -rf /srv");
    decide(shapes, &["approve"]);
    agent.ask(1.into(), edit(home, "notes.txt", None, "tidier\n"));
    decide(shapes, &["decline"]);
    agent.ask_question(2);
    decide(shapes, &["approve", "--answer", "colour=red", "--answer", "label=x"]);
    agent.say("Done");
    std::fs::write(home.folder("fresh").join("fresh.txt"), "fresh\n").unwrap();
    agent.done_using(1000, 100);
    shapes.check("session", &home.json(&["wait", "fresh"]));

    for args in [&["undo", "fresh", "--yes"][..], &["undo", "fresh", "--yes", "--redo"]] {
        let undone = home.json(args);
        shapes.check("diff", &undone);
        shapes.check("undo", &undone);
    }
    shapes.check("diff", &home.json(&["diff", "fresh"]));
    shapes.check("session", &home.json(&["compare", "fresh", "--check", "true"]));
    shapes.check("session", &home.json(&["merge", "fresh"]));
    shapes.check("session", &home.json(&["stop", "fresh"]));
}

/// A Codex turn that retries, asks, uses up its budget and fails.
fn fail_a_turn(home: &Home, shapes: &mut Shapes) {
    let (agent, _) = resume_codex(home, "retry", "thread-retry");
    home.ok(&["budget", "retry", "1"]);
    shapes.check("session", &home.json(&["send", "retry", "more"]));
    start_turn(&agent);
    agent.notify("error", json!({"willRetry": true, "error": {"message": "Dropped"}}));
    let retrying = poll(|| {
        Some(home.json(&["show", "retry"])).filter(|session| session["activity"].is_string())
    });
    shapes.check("session", &retrying.expect("no retry was shown"));

    let params = json!({"threadId": "thread-retry", "command": "make", "reason": "To build"});
    let method = "item/commandExecution/requestApproval";
    agent.send(json!({"id": 0, "method": method, "params": params}));
    shapes.check("approval", &home.approvals(1)[0]);
    agent.codex_usage(("thread-retry", "new"), [110_000, 4000, 11_000], [100_000, 0, 10_000]);
    home.approvals(0);
    let turn = json!({"id": "new", "status": "failed", "error": {"message": "Overloaded"}});
    agent.notify("turn/completed", json!({"threadId": "thread-retry", "turn": turn}));
    shapes.check("session", &shows(home, "retry", "/state", "idle"));
}

/// Commands that start an agent of their own, or need none.
fn run_alone(home: &Home, shapes: &mut Shapes) {
    let parse = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let running = spawn(home, &["run", "-a", "acp", "--json", "go"]);
    let agent = Agent::next(home);
    agent.say("Done");
    agent.done();
    let session = parse(finish(running).1);
    shapes.check("session", &session);
    shapes.check("run", &session);

    let listing = spawn(home, &["threads", "-a", "cx", "--json"]);
    let agent = home.puppet();
    agent.reply(&agent.expect("initialize"), json!({}));
    agent.expect("initialized");
    let threads = json!([{"id": "a", "name": "Old", "updatedAt": 1_798_100_000}, {"id": "b"}]);
    agent.reply(&agent.expect("thread/list"), json!({"data": threads}));
    shapes.check("thread", &parse(finish(listing).1));

    // With no program to be found, doctor starts no agent.
    let doctor = home.command(&["doctor", "--json"]).env("PATH", home.root.join("none")).output();
    shapes.check("finding", &serde_json::from_slice(&doctor.unwrap().stdout).unwrap());
    shapes.check("verdict", &home.json(&["rules", "check", "--command", "git push --force"]));
    shapes.check("rule", &home.json(&["rules", "list"]));
}

/// Old and new records together.
fn read_everything(home: &Home, shapes: &mut Shapes) {
    let sessions = home.json(&["ls", "--all"]);
    shapes.check("session", &sessions);
    for session in sessions.as_array().unwrap() {
        let id = session["id"].as_str().unwrap();
        shapes.check("item", &json_lines(&home.ok(&["export", id, "--format", "jsonl"])));
    }
    shapes.check("event", &json_lines(&home.ok(&["events"])));
    shapes.check("decision", &home.json(&["decisions"]));
    shapes.check("hit", &home.json(&["search", "done"]));
    shapes.check("diff", &home.json(&["diff", "notes"]));
    for by in ["session", "turn", "day", "model", "agent", "project", "sub-agent"] {
        let rows = home.json(&["cost", "--by", by]);
        shapes.check("cost", &rows);
        shapes.check(&format!("cost by {by}"), &rows);
    }
}

#[test]
fn the_json_keeps_its_fields_and_types() {
    with_each_home("the_json_keeps_its_fields_and_types", |release, home| {
        let mut shapes = Shapes::new(release.json("shapes.json"));
        shapes.check("hub stopped", &home.json(&["hub", "status"]));
        let old_events = home.json(&["events"]).as_array().unwrap().len();
        work_in_a_worktree(home, &mut shapes);
        fail_a_turn(home, &mut shapes);
        run_alone(home, &mut shapes);
        read_everything(home, &mut shapes);
        shapes.check("hub running", &home.json(&["hub", "status"]));

        // Old events are stored as they were printed, so only new ones show what this build makes.
        let events = home.json(&["events"]);
        let new_events = &events.as_array().unwrap()[old_events..];
        for name in shapes.pinned.keys().filter_map(|kind| kind.strip_prefix("event ")) {
            assert!(new_events.iter().any(|event| event["type"] == name), "no new {name} event");
        }
        release.assert_kept(&shapes.finish());
    });
}

#[test]
fn a_changed_shape_is_caught_and_a_new_field_is_not() {
    let check = |printed: &str| {
        let pins = json!({"at": "null | time", "files": "array", "files[].added": "integer"});
        let mut shapes = Shapes::new(json!({"event undo": pins}));
        shapes.check("event", &serde_json::from_str(printed).unwrap());
        shapes.finish()
    };
    let kept =
        r#"{"type": "undo", "at": "2027-01-01T00:00:00Z", "files": [{"added": 1}], "new": 1}"#;
    assert_eq!(check(kept), [""; 0]);
    assert_caught(&check(&kept.replace("added", "plus")), "files[].added has gone");
    assert_caught(&check(&kept.replace("1}]", "\"1\"}]")), "was integer, and is string");
    assert_caught(&check(&kept.replace("1}]", "null}]")), "was integer, and is null");
    assert_caught(&check(&kept.replace("00Z", "00")), "was null | time, and is string");
    assert_caught(&check(&kept.replace(r#"{"added": 1}"#, "")), "was never integer");
    assert_caught(&check(&kept.replace("undo", "revert")), "event undo: at was never time");
}
