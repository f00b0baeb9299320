//! What the four readers find, in the same terms for all.

use jiff::Timestamp;
use sha1::{Digest, Sha1};

use crate::cost::{Money, Service, Tokens};

const TITLE_CHARS: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
            Agent::Gemini => "gemini",
            Agent::Opencode => "opencode",
        }
    }
}

/// Each finding belongs to a thread, which is the agent's id for a conversation. A sub-agent's
/// findings belong to the conversation that started it.
pub struct Found {
    pub thread: String,
    pub finding: Finding,
}

pub enum Finding {
    Response(Response),
    Folder(String),
    /// The first prompt names a thread until it has a title.
    Prompt(String),
    Title(String),
    RunningTotal(RunningTotal),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Response {
    /// Every copy of the response has this key.
    pub key: i64,
    pub millisecond: i64,
    /// When its log began. A response belongs to the oldest log that holds it, and not to a fork.
    pub log_began: i64,
    pub sub_agent: Option<String>,
    pub model: Option<String>,
    pub tokens: Tokens,
    pub service: Service,
    pub reported: Option<Money>,
    pub partial: bool,
    pub unverified: bool,
    /// The ledger cannot hold it, even if watchdeck had the thread open at the time.
    pub is_never_ours: bool,
}

impl Response {
    /// Takes the counts of another copy, if they are the fuller ones.
    pub fn complete_from(&mut self, copy: &Response) {
        if (copy.tokens.total(), !copy.partial) > (self.tokens.total(), !self.partial) {
            self.tokens = copy.tokens;
            self.service = copy.service.clone();
            self.reported = copy.reported;
            self.partial = copy.partial;
        }
    }
}

/// Claude's own sum for a conversation, which also holds the requests that it logs no line for.
#[derive(Clone, Debug, PartialEq)]
pub struct RunningTotal {
    /// When Claude began to count. A resume and a fork from the command line carry this on.
    pub counted_since: i64,
    /// The time of the last response before it.
    pub millisecond: i64,
    pub is_never_ours: bool,
    pub by_model: Vec<(String, Tokens)>,
}

/// Collects findings, and joins the lines of one response that follow each other.
#[derive(Default)]
pub struct Findings(pub Vec<Found>);

impl Findings {
    pub fn add(&mut self, thread: &str, finding: Finding) {
        if let Finding::Response(new) = &finding {
            if new.tokens.total() == 0 && new.reported.is_none() {
                return;
            }
            if let Some(last) = self.0.last_mut().filter(|last| last.thread == thread)
                && let Finding::Response(old) = &mut last.finding
                && old.key == new.key
            {
                return old.complete_from(new);
            }
        }
        self.0.push(Found { thread: thread.to_owned(), finding });
    }
}

/// A hash that is the same in every build, since the store keeps it.
pub fn hash(parts: &[&[u8]]) -> i64 {
    let mut hasher = Sha1::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize().iter().take(8).fold(0, |sum, &byte| sum << 8 | i64::from(byte))
}

pub fn key(agent: Agent, id: &str) -> i64 {
    hash(&[agent.name().as_bytes(), id.as_bytes()])
}

pub fn millisecond(timestamp: &str) -> Option<i64> {
    timestamp.parse().ok().map(Timestamp::as_millisecond)
}

pub fn title(text: &str) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut start = words.flat_map(str::chars);
    let mut line: String = start.by_ref().take(TITLE_CHARS).collect();
    line.extend(start.next().map(|_| '…'));
    line
}

/// A prompt as a name, unless it is one of the tagged notes that agents send as the user.
pub fn prompt(text: &str) -> Option<Finding> {
    let text = title(text);
    (!text.is_empty() && !text.starts_with('<')).then_some(Finding::Prompt(text))
}
