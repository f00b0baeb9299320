//! `mcp list` and `mcp call` against stdio servers for which the test speaks.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::scripted::*;
use super::{assert_has, each};
use crate::support::{Home, signal};

const LIST: &[&str] = &["mcp", "list", "--json"];

fn listing() -> (Home, Running, Server) {
    let home = home_with_server("");
    let (list, server) = (Running::start(&home, LIST), Server::next(&home));
    (home, list, server)
}

#[track_caller]
fn error_of(list: Running) -> String {
    list.listed(1)["error"].as_str().unwrap().to_owned()
}

/// The stdout and stderr of a call that gets this result.
#[track_caller]
fn call(result: Value, options: &[&str], code: i32) -> (String, String) {
    let home = home_with_server("");
    let args = [&["mcp", "call", "fake", "read", r#"{"path": "a"}"#], options].concat();
    let (call, server) = (Running::start(&home, &args), Server::next(&home));
    server.open_modern(json!([tool("read", json!({}))]));
    let params = server.answer("tools/call", result);
    assert_eq!((&params["name"], &params["arguments"]), (&json!("read"), &json!({"path": "a"})));
    assert_eq!(server.0.try_hear(), None);
    call.exits(code)
}

#[test]
fn every_page_is_listed_and_an_empty_cursor_is_a_cursor() {
    let (_home, list, server) = listing();
    let page = |tool, next: Value, ttl, scope| json!({"tools": [tool], "nextCursor": next, "ttlMs": ttl, "cacheScope": scope});
    let reads = tool("read", json!({"readOnlyHint": true, "openWorldHint": false}));
    let calls = [
        server.answer("server/discover", discovery(&[MODERN])),
        server.answer("tools/list", page(reads, json!(""), 9000, "public")),
        server.answer("tools/list", page(tool("b", json!({})), json!("z"), 5000, "private")),
        server.answer("tools/list", page(tool("c", json!({})), Value::Null, 7000, "public")),
    ];
    assert_eq!(json!(calls.each_ref().map(|call| &call["cursor"])), json!([null, null, "", "z"]));
    assert!(calls.iter().all(|call| call["_meta"][VERSION_KEY] == MODERN), "{calls:?}");

    let listed = list.listed(0);
    assert_eq!(listed["revision"], MODERN);
    assert_eq!(listed["identity"], json!({"name": "new", "title": null, "version": "2.0"}));
    assert_eq!(listed["capabilities"], json!({"tools": {"listChanged": true}}));
    assert_eq!(listed["instructions"], "Ask nicely.");
    assert_eq!(listed["discover_cache"], json!({"ttl_ms": 60_000, "scope": "public"}));
    assert_eq!(listed["tools_cache"], json!({"ttl_ms": 5000, "scope": "private"}));
    assert_eq!(each(&listed["tools"], "name"), ["read", "b", "c"]);
    let hints = |index: usize| {
        json!(["read_only", "destructive", "open_world"].map(|hint| &listed["tools"][index][hint]))
    };
    assert_eq!([hints(0), hints(1)], [json!([true, false, false]), json!([false, true, true])]);
    assert!(server.is_gone());
}

#[test]
fn the_listing_is_in_words_and_has_no_control_bytes() {
    let home = home_with_server("");
    let (list, server) = (Running::start(&home, &["mcp", "list"]), Server::next(&home));
    server.open_modern(json!([
        tool("read", json!({"readOnlyHint": true, "openWorldHint": false})),
        tool("put", json!({"destructiveHint": false, "idempotentHint": true})),
        tool("\x1b]0;title\x07odd", Value::Null),
    ]));
    let expected = "\
server        fake (sh on stdio, not trusted)
revision      2026-07-28
identity      new 2.0
capabilities  tools (listChanged)
cache         discovery for 1m 00s, public
instructions  Ask nicely.
tools         3
  TOOL  HINTS                                            DESCRIPTION
  read  read-only, closed world                          About read
  put   writes, not destructive, idempotent, open world  About put
  odd   may be destructive, open world                   About odd
";
    assert_eq!(list.exits(0).0, expected);
}

#[test]
fn an_older_server_is_initialized_in_place_and_gets_no_modern_meta() {
    let (_home, list, server) = listing();
    server.refuse("server/discover", json!({"code": -32602, "message": "Invalid params"}));
    assert_eq!(server.initialize("2024-11-05"), LEGACY);
    let params = server.answer("tools/list", json!({"tools": []}));
    assert_eq!(params["_meta"][VERSION_KEY], Value::Null);
    assert_eq!(list.listed(0)["revision"], "2024-11-05");
}

#[test]
fn ping_is_answered_and_other_requests_are_declined() {
    let (_home, list, server) = listing();
    let ask = |method: &str, params: Value| {
        server.0.send(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
        let reply = server.0.hear();
        assert_eq!(reply["id"], method);
        reply
    };
    let probe = server.0.expect("server/discover");
    assert_eq!(ask("ping", json!({}))["result"], json!({}));
    server.0.send(json!({"jsonrpc": "2.0", "id": probe["id"], "error": not_found()}));
    server.initialize(LEGACY);
    let page = server.0.expect("tools/list");
    server.0.write(b"a stray line\n");
    assert_eq!(ask("ping", json!({}))["result"], json!({}));
    let form = json!({"message": "?", "requestedSchema": {"type": "object", "properties": {}}});
    for (method, params) in [
        ("roots/list", json!({})),
        ("sampling/createMessage", json!({"messages": [], "maxTokens": 1})),
        ("elicitation/create", form),
        ("made/up", json!({})),
    ] {
        assert_eq!(ask(method, params)["error"]["code"], -32601, "{method}");
    }
    server.0.send(json!({"jsonrpc": "2.0", "id": page["id"], "result": {"tools": []}}));
    assert_eq!(list.listed(0)["tools"], json!([]));
}

#[test]
fn silence_is_followed_by_a_fresh_process() {
    let (home, list, silent) = listing();
    silent.0.expect("server/discover");
    let fresh = Server::next(&home);
    assert!(silent.is_gone());
    fresh.initialize(LEGACY);
    fresh.answer("tools/list", json!({"tools": [tool("read", json!({}))]}));
    assert_eq!(each(&list.listed(0)["tools"], "name"), ["read"]);
}

#[test]
fn a_fallback_that_is_refused_as_too_old_goes_modern() {
    let (home, list, dying) = listing();
    dying.0.expect("server/discover");
    signal(dying.0.pid, Signal::KILL);
    Server::next(&home).refuse("initialize", unsupported(&[MODERN]));
    Server::next(&home).open_modern(json!([]));
    assert_eq!(list.listed(0)["revision"], MODERN);
}

#[test]
fn an_older_version_from_the_discovery_is_initialized() {
    let (home, list, server) = listing();
    server.answer("server/discover", discovery(&["2024-11-05", "2025-06-18", "2099-01-01"]));
    let fresh = Server::next(&home);
    assert_eq!(fresh.initialize("2025-06-18"), "2025-06-18");
    fresh.answer("tools/list", json!({"tools": []}));
    assert_eq!(list.listed(0)["revision"], "2025-06-18");
}

#[test]
fn when_both_ways_fail_both_errors_are_told_without_secrets() {
    let home = home_with_server(r#"echo "bad key $KEY" >&2"#);
    home.config("env = { KEY = 'not-for-the-screen' }");
    let (list, server) = (Running::start(&home, LIST), Server::next(&home));
    server.refuse("server/discover", not_found());
    server.refuse("initialize", json!({"code": -32603, "message": "No database"}));
    Server::next(&home).refuse("initialize", json!({"code": -32603, "message": "No database"}));
    let expected = "\
server/discover: Method not found (error -32601)
initialize: No database (error -32603)
Check that [mcp.fake] names an MCP server: it is sh on stdio.
Its stderr ended with:
  bad key [hidden]";
    assert_eq!(error_of(list), expected);
}

#[test]
fn with_no_shared_version_both_sides_are_listed() {
    let sides = [
        "The server has 2099-01-01;",
        "watchdeck has 2026-07-28, 2025-11-25, 2025-06-18, 2025-03-26, 2024-11-05.",
    ];
    let (_home, list, newer) = listing();
    newer.refuse("server/discover", unsupported(&["2099-01-01"]));
    assert_eq!(newer.0.try_hear(), None);
    assert_has(&error_of(list), &sides);

    let (_home, list, older) = listing();
    older.refuse("server/discover", not_found());
    older.answer("initialize", greeting("2099-01-01"));
    assert_has(&error_of(list), &sides);
}

#[test]
fn a_list_that_is_endless_or_malformed_is_an_error() {
    let (_home, list, server) = listing();
    server.answer("server/discover", discovery(&[MODERN]));
    while let Some(call) = server.0.try_hear() {
        let page = json!({"tools": [], "nextCursor": "again"});
        server.0.send(json!({"jsonrpc": "2.0", "id": call["id"], "result": page}));
    }
    assert_has(&error_of(list), &["did not end within 1000 pages"]);

    let (_home, list, server) = listing();
    server.open_modern(json!([{"name": 7}]));
    assert_has(&error_of(list), &["tools/list failed", "tools[0].name"]);
}

#[test]
fn a_broken_server_does_not_hide_the_others() {
    let home = Home::new();
    assert_eq!(home.json(&["mcp", "list"]), json!([]));
    home.config("[mcp.absent]\ncommand = 'no-such-program'");
    home.config("[mcp.dies]\ncommand = ['sh', '-c', 'echo out of luck >&2; exit 3']");
    let command = json!([crate::support::BINARY, "mcp", "serve"]);
    home.config(&format!("[mcp.works]\ncommand = {command}"));
    let (stdout, stderr) = Running::start(&home, &["mcp", "list"]).exits(1);
    assert_has(&stdout, &["Cannot start `no-such-program`", "Check `command` under [mcp.absent]"]);
    assert_has(&stdout, &["exited with code 3", "out of luck", "list_sessions"]);
    assert_eq!(stderr, "watchdeck: Could not list the tools of absent, dies\n");
    assert_eq!(each(&home.json(&["mcp", "list", "works"]), "revision"), [MODERN]);
}

#[test]
#[cfg(target_os = "linux")]
fn no_descendant_of_a_server_is_left() {
    let home = home_with_server("setsid sleep 600 >/dev/null & echo $! >child");
    let list = Running::start(&home, LIST);
    Server::next(&home).open_modern(json!([]));
    list.exits(0);
    let child = home.read("child").unwrap().trim().parse().unwrap();
    let child = rustix::process::Pid::from_raw(child).unwrap();
    assert!(rustix::process::test_kill_process(child).is_err());
}

#[test]
fn a_call_prints_its_text_or_its_whole_result() {
    let result = json!({"content": [
        {"type": "text", "text": "one\x1b[2J\ntwo"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    ]});
    assert_eq!(call(result.clone(), &[], 0).0, "one\ntwo\n[image image/png; --json prints it]\n");
    let printed: Value = serde_json::from_str(&call(result.clone(), &["--json"], 0).0).unwrap();
    assert_eq!(printed["content"], result["content"]);
}

#[test]
fn a_tool_error_and_input_required_are_failures_of_their_own() {
    let failed = json!({"isError": true, "content": [{"type": "text", "text": "No such file"}]});
    assert_eq!(call(failed, &[], 1).1, "watchdeck: The tool reported an error: No such file\n");

    let form = json!({"message": "Who?", "requestedSchema": {"type": "object", "properties": {}}});
    let asks = json!({
        "resultType": "input_required",
        "inputRequests": {"login": {"method": "elicitation/create", "params": form}},
    });
    let (stdout, stderr) = call(asks, &["--json"], 1);
    assert_eq!(serde_json::from_str::<Value>(&stdout).unwrap()["resultType"], "input_required");
    assert_has(&stderr, &["The result is input_required", "login (elicitation/create) Who?"]);
}

#[test]
fn a_mistaken_or_unanswered_call_names_the_way_out() {
    let home = home_with_server("");
    assert_has(&home.fails(&["mcp", "call", "fak", "read"]), &["Did you mean \"fake\"?"]);
    let (_, usage) = Running::start(&home, &["mcp", "call", "fake", "read", "[1]"]).exits(2);
    assert_has(&usage, &["write an object"]);
    for (name, way_out) in [("reed", "Did you mean \"read\"?"), ("read", "--timeout allows more")] {
        let call = Running::start(&home, &["mcp", "call", "fake", name, "--timeout", "1"]);
        let server = Server::next(&home);
        server.open_modern(json!([tool("read", json!({}))]));
        assert_has(&call.exits(1).1, &[way_out]);
    }
}
