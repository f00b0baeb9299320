//! Codex's rollouts: one usage record for each response. Old ones have only running totals.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::found::{self, Agent, Finding, Findings, Response};
use super::lines::{Format, LONGEST_PROMPT};
use crate::cost::{Service, Tokens};

/// This version is known to write a usage record for each response.
const WRITES_RECORDS: [u32; 2] = [0, 177];
/// A line names its kinds within this many bytes.
const HEAD: usize = 160;
/// These records may quote a usage that is counted where it first stood.
const QUOTING: [&str; 3] = ["compacted", "response_item", "world_state"];

static USAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"usage\":"));
static SETTINGS: LazyLock<[Finder; 3]> = LazyLock::new(|| {
    ["\"session_meta\"", "\"turn_context\"", "\"thread_settings_applied\""].map(Finder::new)
});
static COUNT: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"token_count\""));

#[derive(Default, Serialize, Deserialize)]
pub struct Rollout {
    thread: String,
    /// A fork that copies its history also copies the headers, and this is the last of them.
    oldest_ancestor: Option<String>,
    sub_agent: Option<String>,
    /// Codex tells a client nothing of what a review spends.
    is_review: bool,
    began: i64,
    has_name: bool,
    has_records: bool,
    model: Option<String>,
    tier: Option<String>,
    total: Option<Tokens>,
}

#[derive(Deserialize)]
pub struct Record {
    #[serde(rename = "type")]
    kind: String,
    timestamp: Option<String>,
    #[serde(default)]
    payload: Payload,
}

#[derive(Default, Deserialize)]
struct Payload {
    #[serde(rename = "type")]
    kind: Option<String>,
    id: Option<String>,
    session_id: Option<String>,
    cwd: Option<String>,
    cli_version: Option<String>,
    source: Option<Value>,
    agent_nickname: Option<String>,
    model: Option<String>,
    service_tier: Option<String>,
    thread_settings: Option<Settings>,
    response_id: Option<String>,
    usage: Option<Counts>,
    info: Option<Totals>,
}

#[derive(Deserialize)]
struct Settings {
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct Totals {
    total_token_usage: Counts,
    last_token_usage: Counts,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: u64,
    output_tokens: u64,
    cached_input_tokens: Option<u64>,
    cache_write_input_tokens: Option<u64>,
    reasoning_output_tokens: Option<u64>,
}

impl From<Counts> for Tokens {
    fn from(counts: Counts) -> Tokens {
        let tokens = Tokens {
            input: counts.input_tokens,
            cache_read: counts.cached_input_tokens.unwrap_or_default(),
            cache_write: counts.cache_write_input_tokens.unwrap_or_default(),
            output: counts.output_tokens,
            reasoning: counts.reasoning_output_tokens.unwrap_or_default(),
        };
        tokens.bounded()
    }
}

impl Format for Rollout {
    type Record = Record;

    fn begin(path: &Path) -> Rollout {
        let thread = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Rollout { thread, ..Rollout::default() }
    }

    fn thread(&self) -> &str {
        &self.thread
    }

    fn skim(&mut self, line: &[u8], findings: &mut Findings) -> bool {
        let head = &line[..line.len().min(HEAD)];
        if !self.has_name
            && line.len() <= LONGEST_PROMPT
            && memmem::find(head, b"\"event_msg\"").is_some()
        {
            self.look_for_name(&serde_json::from_slice(line).unwrap_or_default(), findings);
        }
        USAGE.find(line).is_some()
            || SETTINGS.iter().any(|kind| kind.find(head).is_some())
            || !self.has_records && COUNT.find(head).is_some()
    }

    fn take(&mut self, record: Record, findings: &mut Findings) -> Option<()> {
        let Record { kind, timestamp, payload } = record;
        let millisecond = timestamp.as_deref().and_then(found::millisecond);
        match (kind.as_str(), payload.kind.as_deref()) {
            ("session_meta", _) => self.header(payload, millisecond, findings)?,
            ("turn_context", _) => self.model = payload.model,
            ("event_msg", Some("thread_settings_applied")) => {
                self.tier = payload.thread_settings?.service_tier;
            }
            ("token_usage_record", _) => {
                self.has_records = true;
                let key = found::key(Agent::Codex, &payload.response_id?);
                let mut response = self.response(key, millisecond?, payload.usage?.into());
                response.model = payload.model.or(response.model);
                response.service.tier = payload.service_tier.or(response.service.tier);
                findings.add(&self.thread, Finding::Response(response));
            }
            ("event_msg", Some("token_count")) => {
                if let Some(totals) = payload.info.filter(|_| !self.has_records) {
                    self.running_total(totals, millisecond?, findings);
                }
            }
            (kind, _) => (QUOTING.contains(&kind) || payload.usage.is_none()).then_some(())?,
        }
        Some(())
    }
}

impl Rollout {
    fn look_for_name(&mut self, record: &Value, findings: &mut Findings) {
        let (payload, item) = (&record["payload"], &record["payload"]["item"]);
        let text = match payload["type"].as_str() {
            Some("user_message") => payload["message"].as_str(),
            _ if item["type"] == "UserMessage" => item["content"][0]["text"].as_str(),
            _ => None,
        };
        if let Some(name) = text.and_then(found::prompt) {
            self.has_name = true;
            findings.add(&self.thread, name);
        }
    }

    fn header(&mut self, header: Payload, at: Option<i64>, findings: &mut Findings) -> Option<()> {
        let id = header.id?;
        if self.oldest_ancestor.replace(id.clone()).is_some() {
            return Some(());
        }
        let source = header.source.unwrap_or_default();
        let parent = source["subagent"]["thread_spawn"]["parent_thread_id"].as_str();
        self.thread = header.session_id.or(parent.map(str::to_owned)).unwrap_or(id.clone());
        self.is_review = source["subagent"] == "review";
        self.began = at.unwrap_or_default();
        let version = header.cli_version.unwrap_or_default();
        let version: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
        self.has_records = version[..] >= WRITES_RECORDS[..];
        if self.thread != id {
            self.sub_agent = header.agent_nickname.or(Some("sub-agent".into()));
            self.has_name = true;
        } else if let Some(folder) = header.cwd {
            findings.add(&self.thread, Finding::Folder(folder));
        }
        Some(())
    }

    fn response(&self, key: i64, millisecond: i64, tokens: Tokens) -> Response {
        Response {
            key,
            millisecond,
            log_began: self.began,
            sub_agent: self.sub_agent.clone(),
            model: self.model.clone(),
            tokens,
            service: Service { one_request: true, tier: self.tier.clone(), cache_write_1h: 0 },
            is_never_ours: self.is_review,
            ..Response::default()
        }
    }

    /// Only a total's growth is spend: Codex repeats totals, and a fork starts at its parent's.
    fn running_total(&mut self, totals: Totals, millisecond: i64, findings: &mut Findings) {
        let total = Tokens::from(totals.total_token_usage);
        let tokens = match self.total.replace(total) {
            Some(before) if total.total() >= before.total() => total - before,
            _ => totals.last_token_usage.into(),
        };
        // A fork replays these records under new times, so the counts must identify them.
        let ancestor = self.oldest_ancestor.as_deref().unwrap_or(&self.thread);
        let id = format!("{ancestor} {} {} {}", total.input, total.cache_read, total.output);
        let response = self.response(found::key(Agent::Codex, &id), millisecond, tokens);
        findings.add(&self.thread, Finding::Response(Response { unverified: true, ..response }));
    }
}
