use std::fs;
use std::process::{Command, Stdio};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::schema::Schema;
use super::{Check, problems};

const COPY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schema/codex.json");
const RIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rig/agent");
const UPDATE: &str = "UPDATE_SCHEMA=1 cargo test --lib wire::check -- --ignored";

fn parse(bundle: &str) -> Schema {
    Schema::from_generated(&serde_json::from_str(bundle).unwrap())
}

fn copy() -> String {
    fs::read_to_string(COPY).unwrap()
}

#[test]
fn the_wire_types_agree_with_the_schema() {
    let problems = problems(&parse(&copy()));
    assert!(problems.is_empty(), "{problems:#?}\nThe copy has only what was in use; see {UPDATE}");
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn the_copy_is_what_the_real_codex_generates() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path().join("schema");
    let mut codex = Command::new(RIG);
    codex.arg("codex").arg(folder.path().join("home"));
    codex.args(["generate-json-schema", "--experimental", "--out"]).arg(&out);
    let output = codex.stdin(Stdio::null()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let bundle = fs::read_to_string(out.join("codex_app_server_protocol.schemas.json")).unwrap();
    let schema = parse(&bundle);
    let problems = problems(&schema);
    assert!(problems.is_empty(), "{problems:#?}");
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        fs::write(COPY, schema.trimmed()).unwrap();
    }
    assert!(copy() == schema.trimmed(), "the copy is out of date; run {UPDATE}");
}

#[track_caller]
fn assert_finds(problems: impl IntoIterator<Item = String>, expected: &str) {
    let problems = Vec::from_iter(problems);
    assert!(problems.iter().any(|found| found.contains(expected)), "{expected}: {problems:#?}");
}

/// Each change is a text in the schema, its replacement, and the problem that must follow.
#[track_caller]
fn check_changes(changes: &[(&str, &str, &str)]) {
    let mut changed = copy();
    for (old, new, _) in changes {
        assert!(changed.contains(old), "{old}");
        changed = changed.replace(old, new);
    }
    let problems = problems(&parse(&changed));
    for (_, _, expected) in changes {
        assert_finds(problems.clone(), expected);
    }
}

#[test]
fn a_change_in_the_schema_is_found() {
    check_changes(&[
        // Methods
        (r#""turn/steer""#, r#""x""#, "turn/steer: sending: ClientRequest has no such method"),
        (r#""item/plan/delta""#, r#""x""#, "item/plan/delta: ServerNotification has no such"),
        (r#""thread/started""#, r#""x""#, "thread/started: ServerNotification has no such"),
        (r#""applyPatchApproval""#, r#""x""#, "applyPatchApproval: ServerRequest has no such"),
        // What we read
        (r#""grantRoot""#, r#""x""#, r#"no Field("grantRoot")"#),
        (r#""httpStatusCode""#, r#""x""#, r#"no Field("httpStatusCode")"#),
        (r#""savedPath""#, r#""x""#, r#"no Field("savedPath")"#),
        (r#""webSearch""#, r#""x""#, r#"no Variant("webSearch")"#),
        (r#""declined""#, r#""x""#, r#"no Variant("declined")"#),
        (r#""willRetry":{"type":"boolean""#, r#""willRetry":{"type":"string""#, "no Boolean"),
        (r#""inputTokens":{"type":"integer""#, r#""inputTokens":{"type":"number""#, "no Integer"),
        // What we send
        (r#""excludeTurns""#, r#""x""#, "the schema has no field excludeTurns"),
        (r#""acceptForSession""#, r#""x""#, r#"no variant "acceptForSession""#),
        (r#""plan","default""#, r#""plan""#, r#"no variant "default""#),
        (
            r#""experimentalApi":{"type":"boolean""#,
            r#""experimentalApi":{"type":"string""#,
            "wrong type",
        ),
    ]);
}

#[test]
fn a_required_field_that_we_may_omit_is_found() {
    check_changes(&[
        (r#"["threadId","turnId"]"#, r#"["threadId","turnId","why"]"#, "why is required"),
        (r#"["input","threadId"]"#, r#"["input","threadId","effort"]"#, "effort is required"),
    ]);
}

fn problems_reading<T: DeserializeOwned>() -> Vec<String> {
    let schema = parse(&copy());
    let mut check = Check::new(&schema);
    check.incoming::<T>("ServerNotification");
    Vec::from_iter(check.problems)
}

#[test]
#[expect(dead_code, reason = "the types are only sampled")]
fn a_mistake_in_a_type_is_found() {
    #[derive(Deserialize)]
    enum Mistaken {
        #[serde(rename = "warning")]
        Misspelt { mesage: Value },
        #[serde(rename = "configWarning")]
        Strict { details: Option<String> },
    }
    let problems = problems_reading::<Mistaken>();
    assert_finds(problems.clone(), r#"no Field("mesage")"#);
    assert_finds(problems.clone(), r#"all of {"details":true,"type":"configWarning"} is lost"#);
    assert_finds(problems, "unknown variant");

    #[derive(Serialize, Deserialize)]
    struct Incomplete {}
    let schema = parse(&copy());
    let mut check = Check::new(&schema);
    check.answer::<Incomplete>("applyPatchApproval");
    assert_finds(check.problems, "decision is required");
}
