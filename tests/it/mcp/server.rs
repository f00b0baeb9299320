//! `mcp serve`, over raw JSON-RPC in both eras.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::scripted::{LEGACY, MODERN, VERSION_KEY};
use super::{assert_has, each, named};
use crate::support::{Home, Puppet, poll};

const READERS: [&str; 5] =
    ["list_sessions", "read_transcript", "list_requests", "read_costs", "search"];
const CONTROLS: [&str; 4] =
    ["start_session", "send_prompt", "wait_for_session", "interrupt_session"];

struct Assistant {
    server: Child,
    replies: BufReader<ChildStdout>,
    era: &'static str,
    last_id: u32,
}

fn request(era: &str, id: u32, method: &str, mut params: Value) -> Value {
    if era == MODERN {
        params["_meta"] =
            json!({VERSION_KEY: era, "io.modelcontextprotocol/clientCapabilities": {}});
    }
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

impl Assistant {
    fn start(home: &Home, era: &'static str, options: &[&str]) -> Assistant {
        let mut command = home.command(&[&["mcp", "serve"], options].concat());
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut assistant = Assistant { server, replies, era, last_id: 0 };
        if era != MODERN {
            let identity = json!({"name": "test", "version": "1"});
            let hello = json!({"protocolVersion": era, "capabilities": {}, "clientInfo": identity});
            assert_eq!(assistant.ask("initialize", hello)["result"]["protocolVersion"], era);
            assistant.write(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        assistant
    }

    fn in_control(home: &Home) -> Assistant {
        Assistant::start(home, MODERN, &["--control"])
    }

    fn write(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.write(&request(self.era, self.last_id, method, params));
    }

    #[track_caller]
    fn hear(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let reply = self.hear();
        assert_eq!(reply["id"], self.last_id);
        reply
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        let reply = self.call(tool, arguments);
        assert_eq!(reply["result"]["isError"], false, "{reply}");
        let copy = reply["result"]["content"][0]["text"].as_str().unwrap();
        let copy: Value = serde_json::from_str(copy).unwrap();
        assert_eq!(copy, reply["result"]["structuredContent"]);
        copy
    }

    #[track_caller]
    fn fails(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments);
        assert_eq!(reply["result"]["isError"], true, "{reply}");
        reply["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn wait(&mut self) -> Value {
        self.ok("wait_for_session", json!({"session": "1", "timeout_seconds": 120}))
    }

    /// Starts session 1, and returns its agent and the prompt that the agent got.
    fn start_session(&mut self, home: &Home) -> (Puppet, Value) {
        let started = self.ok("start_session", json!({"agent": "a", "prompt": "Go"}));
        assert_eq!(started["id"], "1");
        let agent = home.puppet();
        agent.open_acp();
        let prompt = agent.expect("session/prompt");
        (agent, prompt)
    }
}

impl Drop for Assistant {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

pub fn home_with_agent() -> Home {
    let home = Home::new();
    home.puppet_agent("a", "acp", "");
    home
}

pub fn ask_to_run(agent: &Puppet, id: u32, command: &str) {
    let input = json!({"command": command});
    agent.ask(
        json!(id),
        json!({"toolCallId": command, "kind": "execute", "title": command, "rawInput": input}),
    );
}

pub fn spend(agent: &Puppet, usd: f64) {
    let cost = json!({"amount": usd, "currency": "USD"});
    agent.update(json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}));
}

/// Plays an agent that is interrupted while its request is open. Returns the answer to that.
pub fn be_interrupted(agent: &Puppet, prompt: &Value) -> Value {
    let heard = [agent.hear(), agent.hear()];
    assert!(heard.iter().any(|message| message["method"] == "session/cancel"), "{heard:?}");
    agent.reply(prompt, json!({"stopReason": "cancelled"}));
    heard.into_iter().find(|message| message["method"].is_null()).unwrap()["result"].take()
}

#[test]
fn both_eras_get_the_list_that_schema_prints_with_all_its_hints() {
    let home = Home::new();
    for era in [MODERN, LEGACY] {
        for (options, controls) in [(&[][..], &[][..]), (&["--control"], &CONTROLS)] {
            let list = Assistant::start(&home, era, options).ask("tools/list", json!({}));
            let (list, tools) = (&list["result"], &list["result"]["tools"]);
            let printed = home.ok(&[&["mcp", "serve", "--schema"], options].concat());
            assert_eq!(*tools, serde_json::from_str::<Value>(&printed).unwrap());
            assert_eq!(each(tools, "name"), [&READERS, controls].concat());
            for key in ["resultType", "ttlMs", "cacheScope"] {
                assert_eq!(list.get(key).is_some(), era == MODERN, "{key} in {era}");
            }
            for name in each(tools, "name") {
                let prompts = ["start_session", "send_prompt"].contains(&name);
                let changes = prompts || name == "interrupt_session";
                let hints = json!({"readOnlyHint": !changes, "destructiveHint": changes, "idempotentHint": !prompts, "openWorldHint": prompts});
                assert_eq!(named(tools, name)["annotations"], hints, "{name}");
            }
        }
    }
}

#[test]
fn discovery_names_the_server_and_an_unknown_version_is_refused() {
    let home = Home::new();
    let mut assistant = Assistant::start(&home, MODERN, &[]);
    let mut future = request(MODERN, 0, "server/discover", json!({}));
    future["params"]["_meta"][VERSION_KEY] = "2099-01-01".into();
    assistant.write(&future);
    assert_eq!(assistant.hear()["error"]["code"], -32022);
    let found = assistant.ask("server/discover", json!({}))["result"].take();
    assert_eq!(found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"], "watchdeck");
    assert_has(&found["supportedVersions"].to_string(), &[MODERN, LEGACY]);
}

#[test]
fn the_readers_return_what_the_command_line_prints() {
    let home = home_with_agent();
    let (agent, prompt) = Assistant::in_control(&home).start_session(&home);
    agent.say("The needle is here.");
    spend(&agent, 0.25);
    agent.end_turn(&prompt);
    assert_eq!(home.wait("1"), "idle");
    home.ok(&["send", "1", "More"]);
    agent.expect("session/prompt");
    ask_to_run(&agent, 1, "make");
    let requests = home.approvals(1);
    let hits = poll(|| Some(home.json(&["search", "needle"])).filter(|hits| *hits != json!([])));

    for era in [MODERN, LEGACY] {
        let mut assistant = Assistant::start(&home, era, &[]);
        assert_eq!(assistant.ok("list_sessions", json!({}))["sessions"], home.json(&["ls"]));
        assert_eq!(assistant.ok("list_requests", json!({}))["requests"], json!(requests));
        assert_eq!(assistant.ok("search", json!({"text": "needle"}))["hits"], json!(hits));
        let costs = assistant.ok("read_costs", json!({"by": "agent", "session": "a"}));
        assert_eq!(costs["groups"], home.json(&["cost", "--by", "agent"]));
        assert_eq!(costs["total"]["cost"]["usd"], 0.25);
        let export = home.ok(&["export", "1", "--format", "jsonl"]);
        let items: Value =
            export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
        let page = assistant.ok("read_transcript", json!({"session": 1, "from": null}));
        assert_eq!(page, json!({"items": items, "next": null}));
    }
}

#[test]
fn pages_of_a_transcript_are_bounded_and_lose_nothing() {
    let home = home_with_agent();
    let mut assistant = Assistant::in_control(&home);
    let (agent, prompt) = assistant.start_session(&home);
    let long = "日本語の行。\n".repeat(6000);
    agent.say(&long);
    agent.end_turn(&prompt);
    assistant.wait();

    for limit in [1, 50] {
        let (mut next, mut text, mut pages) = (json!({}), String::new(), 0);
        while !next.is_null() {
            (next["session"], next["limit"]) = (json!("1"), json!(limit));
            let mut page = assistant.ok("read_transcript", next);
            let items = page["items"].as_array().unwrap();
            assert!(items.len() <= limit && page.to_string().len() < 40_000);
            let said = items.iter().filter(|item| item["type"] == "message");
            text.extend(said.map(|item| item["text"].as_str().unwrap()));
            (next, pages) = (page["next"].take(), pages + 1);
        }
        assert!(text == long && pages >= 4, "{} bytes in {pages} pages", text.len());
    }
}

#[test]
fn an_unknown_tool_is_a_protocol_error_and_a_bad_argument_a_tool_error() {
    let home = home_with_agent();
    let mut assistant = Assistant::start(&home, LEGACY, &[]);
    assert_eq!(assistant.call("approve", json!({"id": "1"}))["error"]["code"], -32602);
    for name in CONTROLS {
        let refusal = assistant.call(name, json!({"agent": "a"}))["error"].to_string();
        assert_has(&refusal, &["-32602", "--control"]);
    }
    for (tool, arguments, cause) in [
        ("read_transcript", json!({}), "`session` is missing"),
        ("read_transcript", json!({"session": "9"}), "There is no session 9"),
        ("read_transcript", json!({"session": "1", "limit": 0}), "from 1 to 200"),
        ("list_sessions", json!({"all": "yes"}), "true or false"),
        ("read_costs", json!({"by": "colour"}), "one of session, turn"),
        ("read_costs", json!({"since": "ages"}), "write today, 7d"),
    ] {
        assert_has(&assistant.fails(tool, arguments), &[cause]);
    }
    assert_eq!(home.json(&["ls", "--all"]), json!([]));
}

#[test]
fn no_tool_answers_a_request() {
    let home = home_with_agent();
    let mut assistant = Assistant::in_control(&home);
    let (agent, prompt) = assistant.start_session(&home);
    ask_to_run(&agent, 1, "make");
    assert_eq!(assistant.wait()["state"], "waiting");
    let open = home.approvals(1);

    assert_eq!(assistant.ok("send_prompt", json!({"session": "1", "prompt": "y"}))["queued"], 1);
    assistant.ok("list_requests", json!({}));
    assert_eq!(home.approvals(1), open);
    assistant.send("tools/call", json!({"name": "interrupt_session", "arguments": {"session": 1}}));
    assert_eq!(be_interrupted(&agent, &prompt), json!({"outcome": {"outcome": "cancelled"}}));
    assert_eq!(assistant.hear()["result"]["structuredContent"]["pending"], 0);
}

#[test]
fn rules_and_budgets_hold() {
    let home = home_with_agent();
    home.config("[budget]\nsession_usd = 1\n[[rules]]\naction = 'deny'\ncommand = 'make clean'");
    home.config("[[rules]]\naction = 'allow'\ncommand = 'make test'");
    let mut assistant = Assistant::in_control(&home);
    for way_round in ["mode", "budget", "approve", "agent_args"] {
        let refusal = assistant.fails("start_session", json!({"agent": "a", way_round: "all"}));
        assert_has(&refusal, &["There is no argument"]);
    }
    let (agent, prompt) = assistant.start_session(&home);
    for (id, command, option) in [(1, "make clean", "no"), (2, "make test", "yes")] {
        ask_to_run(&agent, id, command);
        assert_eq!(agent.hear()["result"]["outcome"]["optionId"], option, "{command}");
    }
    spend(&agent, 1.5);
    agent.end_turn(&prompt);
    assistant.wait();
    let refusal = assistant.fails("send_prompt", json!({"session": "1", "prompt": "More"}));
    assert_has(&refusal, &["The session budget of $1", "is used up"]);
}

#[test]
#[cfg(target_os = "linux")]
fn from_inside_a_session_it_reads_and_controls_nothing() {
    let home = Home::new();
    let calls = [
        ("list_sessions", json!({})),
        ("start_session", json!({"agent": "a"})),
        ("send_prompt", json!({"session": "1", "prompt": "Go"})),
        ("interrupt_session", json!({"session": "1"})),
    ];
    let lines = calls.iter().zip(0..).map(|((name, arguments), id)| {
        request(MODERN, id, "tools/call", json!({"name": name, "arguments": arguments})).to_string()
            + "\n"
    });
    home.write("calls", &lines.collect::<String>());
    let binary = crate::support::BINARY;
    let prelude = format!("(tail -f calls | '{binary}' mcp serve --control >replies) &");
    home.puppet_agent("a", "acp", &prelude).ok(&["new", "-a", "a"]);
    let agent = home.puppet();
    agent.open_acp();

    let is_whole = |text: &String| text.matches('\n').count() == calls.len();
    for line in poll(|| home.read("replies").filter(is_whole)).unwrap().lines() {
        let reply: Value = serde_json::from_str(line).unwrap();
        match reply["id"].as_u64().unwrap() {
            0 => assert_eq!(each(&reply["result"]["structuredContent"]["sessions"], "id"), ["1"]),
            _ => assert_has(line, &[r#""isError":true"#, "agents may only read"]),
        }
    }
    assert_eq!(each(&home.json(&["ls", "--all"]), "id"), ["1"]);
}

#[test]
fn a_wait_blocks_no_other_call_and_the_end_of_stdin_ends_only_the_server() {
    let home = home_with_agent();
    assert_eq!(home.ok(&["mcp", "serve"]), "");
    let mut assistant = Assistant::in_control(&home);
    let _busy = assistant.start_session(&home);
    let long = json!({"session": "1", "timeout_seconds": 3600});
    assistant.send("tools/call", json!({"name": "wait_for_session", "arguments": long}));
    let short = json!({"session": "1", "timeout_seconds": 0});
    assert_eq!(assistant.ok("wait_for_session", short)["state"], "working");

    drop(assistant.server.stdin.take());
    assert!(poll(|| assistant.server.try_wait().unwrap()).unwrap().success());
    assert_eq!(home.json(&["show", "1"])["state"], "working");
}

#[test]
fn it_outlives_a_hub() {
    let home = Home::new();
    let mut assistant = Assistant::start(&home, MODERN, &[]);
    assistant.ok("list_sessions", json!({}));
    home.ok(&["hub", "stop"]);
    assert_eq!(assistant.ok("list_sessions", json!({})), json!({"sessions": []}));
}
