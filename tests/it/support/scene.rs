//! Sessions in mid-turn, and the messages that their puppets send.

use std::ops::Deref;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::{Deck, Home, Puppet, poll};

pub const ESC: &str = "\x1b";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const PAGE_UP: &str = "\x1b[5~";
pub const ALT_Y: &str = "\x1by";
pub const ALT_N: &str = "\x1bn";

/// A home with the agents `acp` and `cx`. A million tokens cost $10 in, $1 cached and $100 out.
pub fn home() -> Home {
    let home = Home::new();
    home.puppet_agent("acp", "acp", "").puppet_agent("cx", "codex", "");
    for model in ["claude-opus-5-5", "gpt-6.3-astra"] {
        home.config(&format!("[prices.'{model}']\ninput = 10\ncache_read = 1\noutput = 100"));
    }
    home
}

pub fn rule(home: &Home, action: &str, kind: &str, pattern: &str) {
    home.config(&format!("[[rules]]\naction = '{action}'\n{kind} = '{pattern}'"));
}

/// Starts a command whose output is read later.
pub fn spawn(home: &Home, args: &[&str]) -> Child {
    home.command(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Its exit code, stdout and stderr.
pub fn finish(child: Child) -> (i32, String, String) {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

pub fn hub_pid(home: &Home) -> u32 {
    home.json(&["hub", "status"])["pid"].as_u64().unwrap() as u32
}

/// A process that nobody has reaped yet does not count.
pub fn is_alive(pid: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let pid = rustix::process::Pid::from_raw(pid as i32).unwrap();
    !stat.contains(") Z ") && rustix::process::test_kill_process(pid).is_ok()
}

/// Waits until a file in the project holds whole lines, and returns them.
#[track_caller]
pub fn written(home: &Home, name: &str) -> String {
    let text = poll(|| home.read(name).filter(|text| text.ends_with('\n')));
    text.unwrap_or_else(|| panic!("nothing wrote {name}")).trim_end().to_owned()
}

/// One field of each object in a list.
pub fn column(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned()).collect()
}

/// Waits until a field of the session object has this value, and returns the object.
#[track_caller]
pub fn shows(home: &Home, session: &str, pointer: &str, value: impl Into<Value>) -> Value {
    let (show, value) = (|| home.json(&["show", session]), value.into());
    let found = poll(|| Some(show()).filter(|shown| shown.pointer(pointer) == Some(&value)));
    found.unwrap_or_else(|| panic!("{pointer} did not become {value}: {}", show()))
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}

/// A deck on the sessions that there are, with letters as commands.
pub fn attach(home: &Home) -> Deck {
    let deck = home.deck((120, 32), &[]);
    deck.see("i to write a prompt");
    deck
}

/// As [`attach`], with the composer open.
pub fn compose(home: &Home) -> Deck {
    let deck = attach(home);
    deck.step("i", "PROMPT");
    deck
}

pub fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

pub fn command(line: &str) -> Value {
    json!({"toolCallId": line, "kind": "execute", "title": "Shell", "rawInput": {"command": line}})
}

/// With no old text, it writes the whole file.
pub fn edit(home: &Home, name: &str, old: Option<&str>, new: &str) -> Value {
    let path = home.project.join(name);
    let diff = json!({"type": "diff", "path": path, "oldText": old, "newText": new});
    json!({"toolCallId": name, "kind": "edit", "title": "Edit", "content": [diff]})
}

/// A call as an update of this kind, with more fields.
pub fn as_update(kind: &str, mut call: Value, more: Value) -> Value {
    call["sessionUpdate"] = kind.into();
    call.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    call
}

/// A puppet with the prompt that it is working on.
pub struct Agent {
    pub puppet: Puppet,
    pub session: String,
    pub prompt: Value,
}

impl Deref for Agent {
    type Target = Puppet;

    fn deref(&self) -> &Puppet {
        &self.puppet
    }
}

impl Agent {
    pub fn acp(home: &Home) -> Agent {
        Agent::acp_with(home, &["-a", "acp"])
    }

    pub fn acp_with(home: &Home, options: &[&str]) -> Agent {
        let session = home.ok(&[&["new", "-p", "go"], options].concat());
        Agent { session, ..Agent::next(home) }
    }

    /// The next ACP agent to start, which something else gives its prompt.
    pub fn next(home: &Home) -> Agent {
        let puppet = home.puppet();
        puppet.open_acp();
        Agent { prompt: puppet.expect("session/prompt"), puppet, session: "1".into() }
    }

    /// Codex in the turn `u`.
    pub fn codex(home: &Home, options: &[&str]) -> Agent {
        let session = home.ok(&[&["new", "-a", "cx", "-p", "go"], options].concat());
        let puppet = home.puppet();
        puppet.open_codex();
        let prompt = puppet.expect("turn/start");
        puppet.reply(&prompt, json!({"turn": {"id": "u"}}));
        Agent { puppet, session, prompt }
    }

    /// Takes the next prompt, and returns its text.
    #[track_caller]
    pub fn prompted(&mut self) -> String {
        self.prompt = self.expect("session/prompt");
        self.prompt["params"]["prompt"][0]["text"].as_str().unwrap().to_owned()
    }

    pub fn done(&self) {
        self.end_turn(&self.prompt);
    }

    pub fn done_using(&self, input: u64, output: u64) {
        let usage =
            json!({"inputTokens": input, "outputTokens": output, "totalTokens": input + output});
        self.reply(&self.prompt, json!({"stopReason": "end_turn", "usage": usage}));
    }

    pub fn cancelled(&self) {
        self.reply(&self.prompt, json!({"stopReason": "cancelled"}));
    }

    /// The option that the next reply chooses, or `cancelled`.
    #[track_caller]
    pub fn answer(&self, id: impl Into<Value>) -> String {
        let reply = self.hear();
        assert_eq!(reply["id"], id.into(), "{reply}");
        let outcome = &reply["result"]["outcome"];
        outcome["optionId"].as_str().or(outcome["outcome"].as_str()).unwrap().to_owned()
    }

    /// Shows that watchdeck has read all so far, and has said nothing that was not heard.
    #[track_caller]
    pub fn hears_nothing(&self) {
        self.send(json!({"id": "ping", "method": "invented/ping"}));
        let reply = self.hear();
        let refusal = (&reply["id"], &reply["error"]["code"]);
        assert_eq!(refusal, (&json!("ping"), &json!(-32601)), "{reply}");
    }

    /// Shows that the one open request, with wire id 0, was never answered.
    #[track_caller]
    pub fn is_unanswered(&self, home: &Home) {
        home.ok(&["decline", home.approvals(1)[0]["id"].as_str().unwrap()]);
        assert_eq!(self.answer(0), "no");
    }

    pub fn ask_to_run(&self, id: u32, line: &str) {
        self.ask(id.into(), command(line));
    }

    /// A form with a choice and a text, both required.
    pub fn ask_question(&self, id: u32) {
        let properties = json!({
            "colour": {"type": "string", "title": "Colour", "enum": ["red", "green"]},
            "label": {"type": "string", "title": "Label"},
        });
        let schema = json!({"properties": properties, "required": ["colour", "label"]});
        let params =
            json!({"sessionId": "s", "message": "Which paint?", "requestedSchema": schema});
        self.send(json!({"id": id, "method": "elicitation/create", "params": params}));
    }

    /// Asks about a command, with these ids, labels and kinds of option.
    pub fn offer(&self, id: u32, options: &[[&str; 3]]) {
        let option =
            |[id, name, kind]: &[&str; 3]| json!({"optionId": id, "name": name, "kind": kind});
        let options: Value = options.iter().map(option).collect();
        let params = json!({"sessionId": "s", "toolCall": command("make"), "options": options});
        self.send(json!({"id": id, "method": "session/request_permission", "params": params}));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"method": method, "params": params}));
    }

    /// Codex's running total for a thread and its last response, each as input, cached and output.
    pub fn codex_usage(&self, (thread, turn): (&str, &str), total: [u64; 3], last: [u64; 3]) {
        let counts = |[input, cached, output]: [u64; 3]| json!({"inputTokens": input, "cachedInputTokens": cached, "outputTokens": output});
        let usage = json!({"total": counts(total), "last": counts(last)});
        let params = json!({"threadId": thread, "turnId": turn, "tokenUsage": usage});
        self.notify("thread/tokenUsage/updated", params);
    }

    pub fn codex_turn(&self, (thread, turn): (&str, &str), status: &str) {
        let method = if status == "inProgress" { "turn/started" } else { "turn/completed" };
        self.notify(method, json!({"threadId": thread, "turn": {"id": turn, "status": status}}));
    }
}

/// Codex's own thread and turn, and those of a sub-agent.
pub const PARENT: (&str, &str) = ("t", "u");
pub const CHILD: (&str, &str) = ("child", "v");

/// Thirty numbered lines, of which these are in capitals. Lines 2, 15 and 28 lie in three hunks.
pub fn numbered(changed: &[usize]) -> String {
    let line =
        |number| format!("{} {number}\n", if changed.contains(&number) { "LINE" } else { "line" });
    (1..=30).map(line).collect()
}

/// A shell script, as a file that can be run.
pub fn write_script(file: &std::path::Path, script: &str) {
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(file, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}
