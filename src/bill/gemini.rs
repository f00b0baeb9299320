//! Gemini's chats: a message is written again, under its id, each time one of its tools changes.

use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::found::{self, Agent, Finding, Findings, Response};
use super::lines::{Format, LONGEST_PROMPT};
use crate::cost::{Service, Tokens};

const LONGEST_PATH: u64 = 4096;

static TOKENS: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"tokens\":"));

#[derive(Default, Serialize, Deserialize)]
pub struct Chat {
    thread: String,
    is_sub_agent: bool,
    folder: Option<String>,
    /// The header has given this time.
    began: Option<i64>,
    has_name: bool,
}

/// A header, a message, or a change of the header. Old versions wrote one header with all messages.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    session_id: Option<String>,
    start_time: Option<String>,
    #[serde(rename = "$set")]
    set: Option<Box<Record>>,
    #[serde(default)]
    messages: Vec<Record>,
    id: Option<String>,
    timestamp: Option<String>,
    model: Option<String>,
    tokens: Option<Counts>,
}

#[derive(Deserialize)]
struct Counts {
    input: u64,
    output: u64,
    cached: Option<u64>,
    thoughts: Option<u64>,
    tool: Option<u64>,
}

fn project_root(chats: &Path) -> Option<String> {
    let file = chats.with_file_name(".project_root");
    let mut root = String::new();
    let file = std::fs::File::open(file.is_file().then_some(file)?).ok()?;
    file.take(LONGEST_PATH).read_to_string(&mut root).ok()?;
    Some(root.trim_end().to_owned())
}

impl Format for Chat {
    type Record = Record;

    fn begin(path: &Path) -> Chat {
        // A sub-agent's chat lies in a folder that is named after its parent.
        let is_in_chats = |it: &&Path| it.parent().is_some_and(|folder| folder.ends_with("chats"));
        let top = path.ancestors().find(is_in_chats).unwrap_or(path);
        Chat {
            thread: top.file_stem().unwrap_or_default().to_string_lossy().into(),
            is_sub_agent: top != path,
            has_name: top != path,
            folder: top.parent().and_then(project_root),
            began: None,
        }
    }

    fn thread(&self) -> &str {
        &self.thread
    }

    fn skim(&mut self, line: &[u8], findings: &mut Findings) -> bool {
        if !self.has_name && line.len() <= LONGEST_PROMPT {
            let record: Value = serde_json::from_slice(line).unwrap_or_default();
            let text = record["content"].as_str().or(record["content"][0]["text"].as_str());
            if let Some(name) = text.filter(|_| record["type"] == "user").and_then(found::prompt) {
                self.has_name = true;
                findings.add(&self.thread, name);
            }
        }
        self.began.is_none() || TOKENS.find(line).is_some()
    }

    fn take(&mut self, record: Record, findings: &mut Findings) -> Option<()> {
        if let Some(id) = record.session_id.filter(|_| self.began.is_none()) {
            let began = record.start_time.as_deref().and_then(found::millisecond);
            self.began = began.or(Some(0));
            if !self.is_sub_agent {
                self.thread = id;
            }
            if let Some(folder) = self.folder.take() {
                findings.add(&self.thread, Finding::Folder(folder));
            }
        }
        let mut outcome = Some(());
        for inner in record.messages.into_iter().chain(record.set.map(|set| *set)) {
            outcome = self.take(inner, findings).and(outcome);
        }
        let Some(counts) = record.tokens else { return outcome };
        let reasoning = counts.thoughts.unwrap_or_default();
        let tokens = Tokens {
            input: counts.input.saturating_add(counts.tool.unwrap_or_default()),
            cache_read: counts.cached.unwrap_or_default(),
            cache_write: 0,
            output: counts.output.saturating_add(reasoning),
            reasoning,
        };
        let response = Response {
            key: found::key(Agent::Gemini, &record.id?),
            millisecond: found::millisecond(&record.timestamp?)?,
            log_began: self.began.unwrap_or_default(),
            sub_agent: self.is_sub_agent.then(|| "sub-agent".into()),
            model: record.model,
            tokens: tokens.bounded(),
            service: Service { one_request: true, ..Service::default() },
            ..Response::default()
        };
        findings.add(&self.thread, Finding::Response(response));
        outcome
    }
}
