//! From `initialize` to an open thread.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Call, Codex};
use crate::agent::connection::{Dialect, Port, START_TIMEOUT, explain};
use crate::agent::{Handed, Purpose, Streams, list, some_text, text};
use crate::rpc::Fault;
use crate::session::{Control, Event, Level, Prose, Text, Thread};

const MESSAGE_DELTAS: [&str; 2] = ["item/agentMessage/delta", "item/plan/delta"];
const OTHER_DELTAS: [&str; 5] = [
    "item/reasoning/summaryTextDelta",
    "item/reasoning/summaryPartAdded",
    "item/reasoning/textDelta",
    "item/commandExecution/outputDelta",
    "item/fileChange/outputDelta",
];
/// How many turns of a conversation begun elsewhere are shown.
const HISTORY_TURNS: usize = 100;

impl Codex {
    pub(super) fn initialize(&mut self, port: &mut Port) {
        // The turn's whole diff is sent again after every change, and we never read it.
        let mut muted = vec!["turn/diff/updated"];
        if self.opening.streams != Streams::All {
            muted.extend(OTHER_DELTAS);
        }
        if self.opening.streams == Streams::Nothing {
            muted.extend(MESSAGE_DELTAS);
        }
        let params = json!({
            "clientInfo": {"name": "watchdeck", "version": env!("CARGO_PKG_VERSION")},
            // Ending a turn's commands, and plan mode, are experimental methods.
            "capabilities": {"experimentalApi": true, "optOutNotificationMethods": muted},
        });
        let call = port.call_within("initialize", params, Some(START_TIMEOUT));
        self.calls.insert(call, Call::Initialize);
    }

    pub(super) fn initialized(&mut self, server: &Value, port: &mut Port) {
        let product = text(&server["userAgent"]).split(' ').next().unwrap_or_default();
        self.version = product.split_once('/').map(|(_, version)| version.to_owned());
        port.notify("initialized", Value::Null);
        if self.opening.purpose == Purpose::List {
            let params = json!({"cwd": self.opening.cwd, "limit": 100});
            self.calls.insert(port.call("thread/list", params), Call::List);
        } else {
            self.calls.insert(port.call("account/read", Value::Null), Call::Account);
            self.calls.insert(port.call("model/list", Value::Null), Call::Models);
        }
    }

    pub(super) fn check_account(&mut self, account: &Value, port: &mut Port) {
        // Signed out, a turn would start all the same and fail only after its retries.
        if account["account"].is_null() && account["requiresOpenaiAuth"] == true {
            let cause = "Codex is not signed in. Run `codex login`, then restart the session.";
            port.emit(Event::Broken(cause.into()));
        } else if self.opening.switching && self.thread.is_empty() {
            self.calls.insert(port.call("config/read", Value::Null), Call::Provider);
        } else {
            self.open(port);
        }
    }

    /// A resumed thread keeps its old provider and model whatever the new process is set to.
    pub(super) fn read_provider(&mut self, reply: &Value, port: &mut Port) {
        let config = &reply["config"];
        self.provider = config
            .is_object()
            .then(|| some_text(&config["model_provider"]).unwrap_or("openai".into()));
        if let Some(model) = some_text(&config["model"]) {
            self.opening.settings.entry(Control::MODEL.into()).or_insert(model);
        }
        self.open(port);
    }

    fn open(&mut self, port: &mut Port) {
        let mut params = match self.thread_settings() {
            Ok(params) => params,
            Err(cause) => return port.emit(Event::Broken(cause)),
        };
        for (key, table) in self.opening.servers.iter().map(Handed::for_codex) {
            params["config"][key] = table;
            // Left to itself, Codex soon starts the first turn without a slow server's tools.
            params["config"]["mcp_optional_startup_grace_ms"] = 15_000.into();
        }
        let thread = match &self.opening.purpose {
            _ if !self.thread.is_empty() => &self.thread,
            Purpose::Resume(thread) | Purpose::Adopt(thread) => thread,
            _ => return self.open_by("thread/start", params, port),
        };
        params["threadId"] = thread.as_str().into();
        // Only the whole reply has the diff of a change that is still being asked about.
        params["excludeTurns"] = self.opening.call_timeout.is_none().into();
        self.open_by("thread/resume", params, port);
    }

    fn open_by(&mut self, method: &str, params: Value, port: &mut Port) {
        self.calls.insert(
            port.call_within(method, params.clone(), Some(START_TIMEOUT)),
            Call::Open(params),
        );
    }

    pub(super) fn opened(
        &mut self,
        mut params: Value,
        outcome: Result<Value, Fault>,
        port: &mut Port,
    ) {
        let resumed = params["threadId"].is_string();
        let is_bound_elsewhere = |provider: &mut String| match &outcome {
            Ok(reply) => reply["modelProvider"].as_str().is_some_and(|bound| bound != provider),
            Err(fault) => {
                fault.data.as_ref().is_some_and(|data| data["type"] == "modelProviderNotConfigured")
            }
        };
        if let Some(provider) = self.provider.take_if(is_bound_elsewhere).filter(|_| resumed) {
            params["modelProvider"] = provider.into();
            return self.open_by("thread/fork", params, port);
        }
        let reply = match outcome {
            Ok(reply) => reply,
            // A thread that has had no turn cannot be resumed, and there is nothing in it to lose.
            Err(_)
                if resumed
                    && self.opening.purpose == Purpose::New
                    && self.seen_turns.is_empty() =>
            {
                self.thread.clear();
                return self.open(port);
            }
            Err(fault) => return port.emit(Event::Broken(explain(&fault))),
        };
        let Some(thread) = some_text(&reply["thread"]["id"]) else {
            return port.emit(Event::Broken("Codex opened a thread with no id".into()));
        };
        self.thread = thread;
        self.read_thread(&reply);
        self.catch_up(list(&reply["thread"]["turns"]), port);
        if let Some(deferred) = self.deferred.take() {
            self.rejoin_children(port);
            self.become_ready(port);
            deferred.into_iter().for_each(|intent| self.intent(intent, port));
        } else if matches!(self.opening.purpose, Purpose::Adopt(_)) {
            let params =
                json!({"threadId": self.thread, "limit": HISTORY_TURNS, "itemsView": "full"});
            self.calls.insert(port.call("thread/turns/list", params), Call::History);
        } else {
            self.become_ready(port);
        }
    }

    pub(super) fn show_history(&mut self, page: &Value, port: &mut Port) {
        if page["nextCursor"].is_string() {
            port.notice(Level::Info, format!("Only the last {HISTORY_TURNS} turns are shown"));
        }
        let thread = self.thread.clone();
        for item in list(&page["data"]).iter().rev().flat_map(|turn| list(&turn["items"])) {
            if item["type"] == "userMessage" {
                let words: Vec<_> =
                    list(&item["content"]).iter().map(|p| text(&p["text"])).collect();
                let (key, text) = (text(&item["id"]).to_owned(), Text::Append(words.join("\n")));
                port.emit(Event::Prose { key, kind: Prose::Prompt, by: None, text });
            } else {
                self.item(&thread, item, true, port);
            }
        }
        self.become_ready(port);
    }

    fn become_ready(&mut self, port: &mut Port) {
        self.publish_settings(port);
        let (thread, version) = (self.thread.clone(), self.version.clone());
        port.emit(Event::Ready { thread, version, resumable: true, meters_mid_turn: true });
    }
}

pub fn threads(page: &Value) -> Vec<Thread> {
    let thread = |thread: &Value| {
        Some(Thread {
            id: some_text(&thread["id"])?,
            title: some_text(&thread["name"]).or(some_text(&thread["preview"])).unwrap_or_default(),
            updated_at: time(&thread["updatedAt"]),
        })
    };
    list(&page["data"]).iter().filter_map(thread).collect()
}

pub fn time(seconds: &Value) -> Option<Timestamp> {
    Timestamp::from_second(seconds.as_i64()?).ok()
}
