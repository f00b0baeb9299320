use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use super::{Home, PATIENCE, poll};

/// Joins the agent's stdio to two named pipes. `$1` is shell code to run first.
const RELAY: &str = r#"p="$0/$$"; mkfifo "$p.in" "$p.out"; eval "$1"; cat "$p.out" & : >"$p.new"; exec cat >"$p.in""#;

/// An agent process for which the test itself speaks.
pub struct Puppet {
    pub pid: u32,
    heard: Receiver<Value>,
    voice: File,
}

impl Home {
    /// Defines an agent whose processes become puppets. `prelude` is shell code that each runs first.
    pub fn puppet_agent(&self, name: &str, protocol: &str, prelude: &str) -> &Home {
        let pipes = self.root.join("puppets");
        fs::create_dir_all(&pipes).unwrap();
        let command = json!(["sh", "-c", RELAY, pipes, prelude]);
        self.config(&format!("[agents.{name}]\nprotocol = '{protocol}'\ncommand = {command}"))
    }

    /// Waits for the next puppet process to start.
    pub fn puppet(&self) -> Puppet {
        let files =
            || fs::read_dir(self.root.join("puppets")).unwrap().map(|entry| entry.unwrap().path());
        let marker = poll(|| files().find(|file| file.extension().unwrap() == "new"))
            .expect("no agent started");
        fs::remove_file(&marker).unwrap();
        let input = BufReader::new(File::open(marker.with_extension("in")).unwrap());
        let (deliver, heard) = channel();
        std::thread::spawn(move || {
            input
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| deliver.send(serde_json::from_str(&line).unwrap()))
        });
        let voice = File::options().write(true).open(marker.with_extension("out")).unwrap();
        Puppet { pid: marker.file_stem().unwrap().to_str().unwrap().parse().unwrap(), heard, voice }
    }
}

impl Puppet {
    /// The next message from watchdeck, or nothing once the agent's stdin has closed.
    pub fn try_hear(&self) -> Option<Value> {
        match self.heard.recv_timeout(PATIENCE) {
            Err(std::sync::mpsc::RecvTimeoutError::Timeout) => panic!("watchdeck said nothing"),
            heard => heard.ok(),
        }
    }

    #[track_caller]
    pub fn hear(&self) -> Value {
        self.try_hear().expect("the agent's stdin closed")
    }

    /// The next message, which must be a call of this method.
    #[track_caller]
    pub fn expect(&self, method: &str) -> Value {
        let message = self.hear();
        assert_eq!(message["method"], method, "{message}");
        message
    }

    /// Bytes for an agent that has been ended go nowhere.
    pub fn write(&self, bytes: &[u8]) {
        (&self.voice).write_all(bytes).ok();
    }

    pub fn send(&self, message: Value) {
        self.write(format!("{message}\n").as_bytes());
    }

    pub fn reply(&self, call: &Value, result: Value) {
        self.send(json!({"id": call["id"], "result": result}));
    }

    /// Answers as an unknown ACP agent that can resume. Returns the call that opened the session.
    pub fn open_acp(&self) -> Value {
        let capabilities = json!({"sessionCapabilities": {"resume": {}}});
        self.reply(
            &self.expect("initialize"),
            json!({"protocolVersion": 1, "agentCapabilities": capabilities}),
        );
        let opening = self.hear();
        self.reply(
            &opening,
            json!({"sessionId": "s", "models": {"currentModelId": "claude-opus-5-5"}}),
        );
        opening
    }

    /// Answers as Codex does, with the thread `t`. Returns the call that opened it.
    pub fn open_codex(&self) -> Value {
        loop {
            let call = self.hear();
            if call["method"].as_str().unwrap().starts_with("thread/") {
                let sandbox = json!({"type": "readOnly"});
                self.reply(&call, json!({"thread": {"id": "t"}, "model": "gpt-6.3-astra", "approvalPolicy": "on-request", "sandbox": sandbox}));
                return call;
            } else if !call["id"].is_null() {
                self.reply(&call, json!({}));
            }
        }
    }

    pub fn update(&self, update: Value) {
        self.send(
            json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}),
        );
    }

    pub fn say(&self, text: &str) {
        self.update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    }

    /// Asks about a tool call, with the options `yes` and `no`.
    pub fn ask(&self, id: Value, call: Value) {
        let options = json!([
            {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
            {"optionId": "no", "name": "No", "kind": "reject_once"},
        ]);
        let params = json!({"sessionId": "s", "toolCall": call, "options": options});
        self.send(json!({"id": id, "method": "session/request_permission", "params": params}));
    }

    pub fn end_turn(&self, prompt: &Value) {
        self.reply(prompt, json!({"stopReason": "end_turn"}));
    }
}
