//! Claude Code's transcripts: one line for each block of a response, each with the whole usage.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::found::{self, Agent, Finding, Findings, Response, RunningTotal};
use super::lines::{Format, LONGEST_PROMPT};
use crate::cost::{Service, Tokens};

/// Claude marks its lines with this when an adapter drives it, as watchdeck's does.
const DRIVEN: &str = "sdk-ts";
/// These records may quote a usage that is counted where it first stood.
const QUOTING: [&str; 4] = ["user", "progress", "attachment", "system"];

/// One search for the ends of the keys `usage` and `modelUsage`. In quoted text, `"` is escaped.
static USAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new("sage\":"));
static TITLE: LazyLock<Finder> = LazyLock::new(|| Finder::new("-title\""));
static COMPACTION: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"compact_boundary\""));
/// A line names its subtype within this many bytes.
const HEAD: usize = 400;

#[derive(Default, Serialize, Deserialize)]
pub struct Transcript {
    thread: String,
    is_sub_agent: bool,
    began: Option<i64>,
    has_name: bool,
    has_folder: bool,
    last_response: Option<i64>,
    was_driven: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    timestamp: Option<String>,
    session_id: Option<String>,
    cwd: Option<String>,
    entrypoint: Option<String>,
    forked_from: Option<IgnoredAny>,
    is_sidechain: Option<bool>,
    attribution_agent: Option<String>,
    message: Option<Message>,
    usage: Option<IgnoredAny>,
    start_time: Option<i64>,
    model_usage: Option<BTreeMap<String, ModelUsage>>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    model: Option<String>,
    stop_reason: Option<IgnoredAny>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Usage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<CacheCreation>,
    output_tokens_details: Option<OutputDetails>,
    speed: Option<String>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct OutputDetails {
    thinking_tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ModelUsage {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
}

/// Claude's input leaves out what was cached.
fn tokens(fresh: u64, read: Option<u64>, written: Option<u64>, output: u64) -> Tokens {
    let (cache_read, cache_write) = (read.unwrap_or_default(), written.unwrap_or_default());
    let input = fresh.saturating_add(cache_read).saturating_add(cache_write);
    Tokens { input, cache_read, cache_write, output, reasoning: 0 }.bounded()
}

impl Format for Transcript {
    type Record = Record;

    fn begin(path: &Path) -> Transcript {
        let folder = path.ancestors().find(|folder| folder.ends_with("subagents"));
        let named = folder.and_then(Path::parent).unwrap_or(path);
        Transcript {
            thread: named.file_stem().unwrap_or_default().to_string_lossy().into(),
            is_sub_agent: folder.is_some(),
            has_name: folder.is_some(),
            has_folder: folder.is_some(),
            ..Transcript::default()
        }
    }

    fn thread(&self) -> &str {
        &self.thread
    }

    fn skim(&mut self, line: &[u8], findings: &mut Findings) -> bool {
        let is_title = || line.len() < 1024 && TITLE.find(line).is_some();
        let is_opening = self.last_response.is_none() && (self.began.is_none() || !self.has_name);
        if line.len() <= LONGEST_PROMPT && (is_opening || is_title()) {
            self.look_for_name(&serde_json::from_slice(line).unwrap_or_default(), findings);
        }
        let is_usage = |at| [&b"\"u"[..], b"\"modelU"].iter().any(|it| line[..at].ends_with(it));
        USAGE.find_iter(line).any(is_usage)
            || COMPACTION.find(&line[..line.len().min(HEAD)]).is_some()
    }

    fn take(&mut self, record: Record, findings: &mut Findings) -> Option<()> {
        let has_usage = record.message.as_ref().is_some_and(|message| message.usage.is_some())
            || record.usage.is_some()
            || record.model_usage.is_some();
        match record.kind.as_str() {
            "assistant" => self.response(record, findings),
            "cost-state" => self.running_total(record, findings),
            // A run that only compacts has no other line to say when it was, and whose.
            "system" if record.subtype.as_deref() == Some("compact_boundary") => {
                self.note_request(found::millisecond(&record.timestamp?)?, record.entrypoint);
                Some(())
            }
            kind => (QUOTING.contains(&kind) || !has_usage).then_some(()),
        }
    }
}

impl Transcript {
    fn look_for_name(&mut self, record: &Value, findings: &mut Findings) {
        self.began = self.began.or_else(|| found::millisecond(record["timestamp"].as_str()?));
        let content = &record["message"]["content"];
        let name = match record["customTitle"].as_str().or(record["aiTitle"].as_str()) {
            Some(title) => Some(Finding::Title(found::title(title))),
            None if record["type"] != "user" || record["isMeta"] == true => None,
            None => content.as_str().or(content[0]["text"].as_str()).and_then(found::prompt),
        };
        if let Some(name) = name.filter(|_| !self.is_sub_agent) {
            self.has_name = true;
            findings.add(&self.thread, name);
        }
    }

    fn note_request(&mut self, millisecond: i64, entrypoint: Option<String>) {
        self.last_response = Some(millisecond);
        self.was_driven = entrypoint.is_none_or(|entrypoint| entrypoint == DRIVEN);
    }

    fn response(&mut self, record: Record, findings: &mut Findings) -> Option<()> {
        let message = record.message?;
        let usage = message.usage?;
        let millisecond = found::millisecond(&record.timestamp?)?;
        let thread = &record.session_id.unwrap_or_else(|| self.thread.clone());
        if let Some(folder) = record.cwd.filter(|_| !self.has_folder || *thread != self.thread) {
            self.has_folder |= *thread == self.thread;
            findings.add(thread, Finding::Folder(folder));
        }
        let mut tokens = tokens(
            usage.input_tokens,
            usage.cache_read_input_tokens,
            usage.cache_creation_input_tokens,
            usage.output_tokens,
        );
        let thinking = usage.output_tokens_details.and_then(|details| details.thinking_tokens);
        tokens.reasoning = thinking.unwrap_or_default().min(tokens.output);
        let hourly = usage.cache_creation.and_then(|cache| cache.ephemeral_1h_input_tokens);
        let is_aside = self.is_sub_agent || record.is_sidechain == Some(true);
        self.note_request(millisecond, record.entrypoint);
        let response = Response {
            key: found::key(Agent::Claude, &message.id?),
            millisecond,
            log_began: match record.forked_from {
                Some(_) => i64::MAX,
                None => *self.began.get_or_insert(millisecond),
            },
            sub_agent: is_aside.then(|| record.attribution_agent.unwrap_or("sub-agent".into())),
            model: message.model,
            tokens,
            service: Service {
                one_request: true,
                tier: usage.speed.filter(|speed| speed != "standard"),
                cache_write_1h: hourly.unwrap_or_default().min(tokens.cache_write),
            },
            // A response that was cut short has only its opening count.
            partial: message.stop_reason.is_none(),
            is_never_ours: !self.was_driven,
            ..Response::default()
        };
        findings.add(thread, Finding::Response(response));
        Some(())
    }

    fn running_total(&mut self, record: Record, findings: &mut Findings) -> Option<()> {
        let counted_since = record.start_time?;
        let by_model = record.model_usage?.into_iter().map(|(model, used)| {
            // The lines name a model without its context size, as in `[1m]`.
            let model = model.split('[').next().unwrap_or_default().to_owned();
            let (read, written) = (used.cache_read_input_tokens, used.cache_creation_input_tokens);
            (model, tokens(used.input_tokens, read, written, used.output_tokens))
        });
        let total = RunningTotal {
            counted_since,
            millisecond: self.last_response.unwrap_or_default().max(counted_since),
            is_never_ours: self.last_response.is_some() && !self.was_driven,
            by_model: by_model.collect(),
        };
        findings.add(&self.thread, Finding::RunningTotal(total));
        Some(())
    }
}
