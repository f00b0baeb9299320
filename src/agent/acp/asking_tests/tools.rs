use serde_json::{Value, json};

use super::Agent;
use crate::diff::{Change, Edit};
use crate::session::{
    Ask, Event, Intent, Request, Text, ToolCall, ToolKind, ToolStatus, Unreadable,
};

const CLAUDE: &str = "@agentclientprotocol/claude-agent-acp";

fn agent(name: &str) -> Agent {
    let mut agent = Agent::open(name, json!({}));
    agent.intend(Intent::Prompt("go".into()));
    agent
}

fn words(text: &str) -> Value {
    json!([{"type": "content", "content": {"type": "text", "text": text}}])
}

fn command(line: &str, cwd: Option<&str>) -> Ask {
    Ask::Command { command: line.into(), cwd: cwd.map(str::to_owned) }
}

fn edit(path: &str, change: Change) -> Edit {
    Edit { path: path.into(), change }
}

/// A call is `c`, unless it has an id of its own.
fn with_id(mut call: Value) -> Value {
    call.as_object_mut().unwrap().entry("toolCallId").or_insert("c".into());
    call
}

impl Agent {
    fn announce(&mut self, call: Value) {
        self.update("tool_call", with_id(call));
    }

    fn change(&mut self, call: Value) -> ToolCall {
        self.update("tool_call_update", with_id(call));
        self.call()
    }

    fn call(&self) -> ToolCall {
        self.last(|event| if let Event::Tool(call) = event { Some(*call.clone()) } else { None })
            .unwrap()
    }

    fn ask(&mut self, call: Value) -> Request {
        let params = json!({"sessionId": "s", "toolCall": with_id(call), "options": []});
        self.send(json!({"id": 0, "method": "session/request_permission", "params": params}));
        let Some(Event::Asked(request)) = self.events.last() else { panic!("no card") };
        assert_eq!(request.tool, Some(self.call().key));
        *request.clone()
    }

    fn output(&self) -> Option<String> {
        self.last(|event| match event {
            Event::Output { text: Text::Append(text) | Text::Replace(text), .. } => {
                Some(text.clone())
            }
            _ => None,
        })
    }
}

#[test]
fn kimis_arguments_are_read_from_text_that_grows() {
    let line = "echo checking the build environment before running the tests && rm -f victim.txt";
    let arguments = json!({"command": line, "cwd": "/elsewhere"}).to_string();
    let shortened = "Requesting approval to Running: echo checking the build environment before…";
    let request = json!({"title": "Bash", "content": words(shortened)});
    let mut kimi = agent("Kimi Code CLI");
    kimi.announce(json!({"title": "Bash", "kind": "execute", "content": words(&arguments[..9])}));
    for end in [30, arguments.len()] {
        kimi.change(json!({"status": "in_progress", "content": words(&arguments[..end])}));
    }
    let card = kimi.ask(request.clone());
    assert_eq!(card.ask, command(line, Some("/elsewhere")));
    assert_eq!((card.reason, card.unreadable, kimi.output()), (None, None, None));
    assert_eq!(agent("Kimi Code CLI").ask(request).unreadable, Some(Unreadable::Command));
}

#[test]
fn kimis_write_has_a_diff_unless_it_appends() {
    for (mode, edits) in [("overwrite", 1), ("append", 0)] {
        let arguments = json!({"path": "/p/a", "content": "new", "mode": mode}).to_string();
        let mut kimi = agent("Kimi Code CLI");
        kimi.announce(json!({"title": "Write", "kind": "edit", "content": words(&arguments)}));
        let card = kimi.ask(json!({"title": "Write"}));
        assert_eq!((card.paths(), card.edits.len()), (&["/p/a".to_owned()][..], edits));
    }
}

#[test]
fn gooses_tools_are_known_by_their_names() {
    let ask = |name: &str, input: Value| {
        let mut goose = agent("goose");
        let meta = json!({"goose": {"toolCall": {"toolName": name}}});
        goose.announce(json!({"title": name, "rawInput": input, "_meta": meta}));
        (goose.ask(json!({"kind": "other", "rawInput": input})), goose.call().tool.kind)
    };
    let (card, kind) = ask("shell", json!({"command": "touch x"}));
    assert_eq!((card.ask, kind), (command("touch x", None), ToolKind::Run));
    let (card, kind) = ask("edit", json!({"path": "a", "before": "one", "after": "1"}));
    let change = Change::Replace { old: "one".into(), new: "1".into(), all: false };
    assert_eq!((card.edits, kind), (vec![edit("a", change)], ToolKind::Edit));
    let (card, _) = ask("other__shell", json!({"command": "touch x"}));
    assert_eq!(card.unreadable, Some(Unreadable::Anything));
}

#[test]
fn clines_commands_are_read_with_their_results() {
    let call = |commands: Value| json!({"title": "run_commands: x", "kind": "execute", "rawInput": {"commands": commands}});
    let mut cline = agent("cline");
    let card = cline.ask(call(json!(["echo a", "exit 3"])));
    assert_eq!((card.ask, card.unreadable), (command("echo a\nexit 3", None), None));
    let results = json!([
        {"result": "a", "success": true},
        {"result": "", "error": "Command exited with code 3", "success": false},
    ]);
    let tool = cline.change(json!({"status": "completed", "rawOutput": results})).tool;
    assert_eq!((tool.status, tool.exit_code), (ToolStatus::Failed, Some(3)));
    assert_eq!(cline.output().unwrap(), "a\nCommand exited with code 3");
    for hidden in [json!(["echo '", "rm x #'"]), json!(["ls", {"command": "rm"}])] {
        assert_eq!(agent("cline").ask(call(hidden)).unreadable, Some(Unreadable::Command));
    }
}

#[test]
fn clines_late_announcement_of_a_declined_call_is_no_second_call() {
    let call = json!({"kind": "execute", "status": "pending", "rawInput": {"commands": ["rm a"]}});
    let mut cline = agent("cline");
    let card = cline.ask(call.clone());
    cline.change(json!({"status": "failed"}));
    cline.announce(call);
    assert_eq!((Some(cline.call().key), cline.call().tool.status), (card.tool, ToolStatus::Failed));
}

#[test]
fn clines_patch_names_every_file_or_none() {
    let ask = |body: &str| {
        let input = json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch")});
        agent("cline")
            .ask(json!({"title": "apply_patch: {\"input\"...", "kind": "other", "rawInput": input}))
    };
    let card = ask(
        "*** Add File: a\n+new\n*** Update File: b\n*** Move to: c\n@@\n-one\n+1\n*** Delete File: d",
    );
    let moved = Change::Patch { hunks: "@@\n-one\n+1\n".into(), move_to: Some("c".into()) };
    let written = Change::Write { text: "new".into() };
    assert_eq!(
        card.edits,
        [edit("a", written), edit("b", moved), edit("d", Change::Delete { text: None })]
    );
    assert_eq!(card.title, "a, b, c, d");
    assert_eq!(card.paths(), ["a", "b", "c", "d"]);
    assert_eq!(ask("*** Add File: a\n+x\n*** Copy File: b").unreadable, Some(Unreadable::Edit));
}

#[test]
fn opencodes_deletes_and_moves_are_shown_as_such() {
    let files = json!([
        {"filePath": "/p/a", "type": "delete"},
        {"filePath": "/p/b", "type": "move", "movePath": "/p/z", "patch": "Index: /p/b\n===\n@@ -1 +1 @@\n-one\n+1\n"},
    ]);
    let diffs = json!([
        {"type": "diff", "path": "/p/a", "oldText": "one\n", "newText": ""},
        {"type": "diff", "path": "/p/z", "oldText": "one\n", "newText": "1\n"},
    ]);
    let card = agent("OpenCode")
        .ask(json!({"kind": "edit", "rawInput": {"files": files}, "content": diffs}));
    let moved =
        Change::Patch { hunks: "@@ -1 +1 @@\n-one\n+1\n".into(), move_to: Some("/p/z".into()) };
    assert_eq!(card.edits, [edit("/p/a", Change::Delete { text: None }), edit("/p/b", moved)]);
    assert_eq!(card.paths(), ["/p/a", "/p/b", "/p/z"]);
}

#[test]
fn claudes_monitor_is_a_command_with_its_reason_and_grants() {
    let input = json!({"command": "rm a", "description": "why", "dangerouslyDisableSandbox": true});
    let card = agent(CLAUDE).ask(json!({"name": "Monitor", "kind": "other", "rawInput": input}));
    assert_eq!((card.ask, card.reason), (command("rm a", None), Some("why".into())));
    assert_eq!(card.also_grants.unwrap(), "running outside Claude's sandbox");
}

#[test]
fn claudes_sub_agent_is_named_and_runs_until_the_turn_ends() {
    for (is_interrupted, end) in [(false, ToolStatus::Done), (true, ToolStatus::Abandoned)] {
        let mut claude = agent(CLAUDE);
        claude.announce(
            json!({"name": "Agent", "kind": "think", "rawInput": {"description": "part"}}),
        );
        claude.change(
            json!({"_meta": {"claudeCode": {"toolResponse": {"status": "async_launched"}}}}),
        );
        let tool = claude.change(json!({"status": "completed"})).tool;
        assert_eq!((tool.kind, tool.status), (ToolKind::Agent, ToolStatus::Running));
        let meta = json!({"claudeCode": {"parentToolUseId": "c"}});
        assert_eq!(claude.ask(json!({"toolCallId": "d", "_meta": meta})).by.unwrap(), "part");
        claude.change(json!({"toolCallId": "d", "status": "completed"}));
        if is_interrupted {
            claude.intend(Intent::Interrupt);
        }
        claude.reply(json!({"stopReason": "end_turn"}));
        assert_eq!(claude.call().tool.status, end);
    }
}

#[test]
fn a_plan_is_asked_for_once_as_markdown() {
    let call =
        json!({"kind": "switch_mode", "rawInput": {"plan": "# Plan"}, "content": words("# Plan")});
    let card = agent(CLAUDE).ask(call);
    assert_eq!((card.ask, card.reason, card.unreadable), (Ask::Plan("# Plan".into()), None, None));
}

#[test]
fn qwens_folder_and_droids_change_all_are_read() {
    let input = json!({"command": "ls", "directory": "/p/sub"});
    let card = agent("qwen-code").ask(json!({"kind": "execute", "rawInput": input}));
    assert_eq!(card.ask, command("ls", Some("/p/sub")));
    let diff = json!([{"type": "diff", "path": "a", "oldText": "two", "newText": "2"}]);
    let call = json!({"kind": "edit", "rawInput": {"change_all": true}, "content": diff});
    let change = Change::Replace { old: "two".into(), new: "2".into(), all: true };
    assert_eq!(agent("@factory/cli").ask(call).edits, [edit("a", change)]);
}

#[test]
fn copilots_failures_are_shown_as_such() {
    let mut copilot = agent("Copilot");
    let result = json!({"contents": [{"type": "shell_exit", "exitCode": 3}]});
    let call =
        copilot.change(json!({"kind": "execute", "status": "completed", "rawOutput": result}));
    assert_eq!((call.tool.status, call.deed.never_ran), (ToolStatus::Failed, false));

    let diff = json!([{"type": "diff", "path": "a", "oldText": "", "newText": "x"}]);
    copilot.announce(json!({"kind": "edit", "content": diff}));
    let call = copilot
        .change(json!({"status": "failed", "rawOutput": {"message": "Path already exists"}}));
    assert_eq!((call.edits, call.deed.never_ran), (Some(Vec::new()), true));
    assert_eq!(copilot.output().unwrap(), "Path already exists");
}

#[test]
fn what_a_stranger_may_run_or_change_is_marked_unreadable() {
    for (kind, unreadable) in [
        ("execute", Some(Unreadable::Command)),
        ("edit", Some(Unreadable::Edit)),
        ("other", Some(Unreadable::Anything)),
        ("a new kind", Some(Unreadable::Anything)),
        ("read", None),
    ] {
        let card = agent("new").ask(json!({"kind": kind, "title": "rm -rf…"}));
        assert_eq!(card.unreadable, unreadable, "{kind}");
    }
}

#[test]
fn a_deed_tells_plain_reads_and_refusals_from_the_rest() {
    let deed = |name: &str, line: &str, meta: Value| {
        let call = json!({"kind": "execute", "status": "failed", "rawInput": {"command": line}, "_meta": meta});
        agent(name).change(call).deed
    };
    assert!(deed("qwen-code", "ls && git status", json!({})).is_expected_read);
    for line in ["ls && rm a", "ls > a", "git push", "git log --output=a"] {
        assert!(!deed("qwen-code", line, json!({})).is_expected_read, "{line}");
    }
    let stranger = deed("new", "ls", json!({}));
    assert!(stranger.command.is_some() && !stranger.is_expected_read && !stranger.never_ran);
    let refused = json!({"claudeCode": {"nonExecutionKind": "permission-rule"}});
    assert!(deed(CLAUDE, "rm a", refused).never_ran);
}

#[test]
fn a_strangers_command_of_another_kind_is_shown_to_the_rules_but_stays_unreadable() {
    let card =
        agent("new").ask(json!({"kind": "other", "rawInput": {"command": "ls", "host": "b"}}));
    assert_eq!((card.ask, card.unreadable), (command("ls", None), Some(Unreadable::Anything)));
    assert!(card.reason.unwrap().contains("host"));
    let moved = agent("new").ask(json!({"kind": "move", "locations": [{"path": "/a"}]}));
    assert_eq!(moved.unreadable, Some(Unreadable::Edit));
}
