//! Reads a trace as conversations. A recording may hold several, and a dialect only ever one.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agent::{Purpose, some_text, text};
use crate::config::Protocol;

#[derive(Clone)]
pub enum Step {
    /// A call, a notification or an answer from the recording client.
    Client(Value),
    /// A request or a notification from the agent.
    Agent(Value),
    Reply(Value),
}

#[derive(Clone)]
pub struct Conversation {
    pub name: String,
    pub protocol: Protocol,
    pub purpose: Purpose,
    pub thread: Option<String>,
    /// The recorded ids of the calls that `initialize` and `open`.
    pub initialize: Value,
    pub open: Value,
    pub steps: Vec<Step>,
}

pub fn files() -> Vec<PathBuf> {
    let traces = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/traces");
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let folders = entries(&traces).filter(|path| path.is_dir());
    let mut files: Vec<PathBuf> = folders.flat_map(|folder| entries(&folder)).collect();
    files.sort();
    files
}

pub fn opens(method: &str) -> bool {
    matches!(
        method.split_once('/'),
        Some(
            ("session", "new" | "load" | "resume" | "fork")
                | ("thread", "start" | "resume" | "fork")
        )
    )
}

pub fn thread_of(message: &Value) -> Option<String> {
    let params = &message["params"];
    let ids = [&params["sessionId"], &params["threadId"], &params["thread"]["id"]];
    ids.into_iter().find_map(some_text)
}

pub fn read(file: &Path) -> Vec<Conversation> {
    let is_codex = file.parent().unwrap().ends_with("codex");
    let step = |line: &str| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        let message = line["msg"].take();
        match line["dir"] == "send" {
            true => Step::Client(message),
            false if message["method"].is_string() => Step::Agent(message),
            false => Step::Reply(message),
        }
    };
    let steps: Vec<Step> = fs::read_to_string(file).unwrap().lines().map(step).collect();
    let is_start =
        |step: &Step| matches!(step, Step::Client(call) if call["method"] == "initialize");
    let processes = steps.chunk_by(|_, next| is_codex || !is_start(next));
    let blank = Conversation {
        name: file.file_name().unwrap().display().to_string(),
        protocol: if is_codex { Protocol::Codex } else { Protocol::Acp },
        purpose: Purpose::New,
        thread: None,
        initialize: Value::Null,
        open: Value::Null,
        steps: Vec::new(),
    };
    processes.flat_map(|steps| conversations(steps, &blank)).collect()
}

fn calls(steps: &[Step]) -> impl Iterator<Item = &Value> {
    steps.iter().filter_map(|step| match step {
        Step::Client(call) if call["method"].is_string() => Some(call),
        _ => None,
    })
}

pub fn reply_to<'a>(steps: &'a [Step], id: &Value) -> &'a Value {
    let reply = steps.iter().find_map(|step| match step {
        Step::Reply(reply) if reply["id"] == *id && !id.is_null() => Some(reply),
        _ => None,
    });
    reply.unwrap_or(&Value::Null)
}

fn conversations(steps: &[Step], blank: &Conversation) -> Vec<Conversation> {
    let initialize = calls(steps).find(|call| call["method"] == "initialize").unwrap();
    let blank = Conversation { initialize: initialize["id"].clone(), ..blank.clone() };
    let opened_by = |call: &Value| {
        let result = &reply_to(steps, &call["id"])["result"];
        let named = some_text(&result["sessionId"]).or(some_text(&result["thread"]["id"]));
        named.or(thread_of(call))
    };
    let openings: Vec<&Value> = calls(steps).filter(|call| opens(text(&call["method"]))).collect();
    let threads: Vec<String> = openings.iter().filter_map(|call| opened_by(call)).collect();
    let conversation = |call: &&Value| {
        let thread = opened_by(call);
        // A thread that the client did not open is a sub-agent's.
        let is_ours = |step: &&Step| match step {
            Step::Client(sent) => thread_of(sent).is_none_or(|id| Some(id) == thread),
            Step::Agent(heard) => {
                thread_of(heard).is_none_or(|id| !threads.contains(&id) || Some(id) == thread)
            }
            Step::Reply(_) => true,
        };
        let purpose = match (text(&call["method"]), thread.clone()) {
            ("session/new" | "thread/start", _) | (_, None) => Purpose::New,
            ("session/load", Some(thread)) => Purpose::Adopt(thread),
            (_, Some(thread)) => Purpose::Resume(thread),
        };
        let steps = steps.iter().filter(is_ours).cloned().collect();
        Conversation { purpose, thread, open: call["id"].clone(), steps, ..blank.clone() }
    };
    match openings.is_empty() {
        true => vec![Conversation { steps: steps.to_vec(), ..blank }],
        false => openings.iter().map(conversation).collect(),
    }
}
