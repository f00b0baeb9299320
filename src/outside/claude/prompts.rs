//! The prompts that Claude shows in its terminal, from a hook's arrival to the first answer.
//!
//! Claude does not tell a hook that the user has said yes. That shows only in the registry, or
//! when the call has its result.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

use super::card;
use super::registry::{Entry, Status};
use crate::agent::text;
use crate::outside::hook::WAIT;
use crate::outside::listener::Hook;
use crate::outside::tools::{Call, PATH_ARGUMENTS};
use crate::session::{Answer, Ask, Event, Native, Reach, Request};

/// A card waits this long for its call's line, so that it follows the text that leads up to it.
const LINE_WAIT: Duration = Duration::from_millis(500);
/// For this long, the registry may still tell of the prompt before.
const REGISTRY_LAG: Duration = Duration::from_millis(700);
/// A hook is let go if Claude has shown no prompt by now, since it may be waiting for that.
const PROMPT_WAIT: Duration = Duration::from_secs(5);
/// A prompt for which no hook has come by now gets a card that only shows it.
const HOOK_WAIT: Duration = Duration::from_millis(1500);
const MAX_PROMPTS: usize = 64;

struct Prompt {
    key: u64,
    payload: Value,
    /// It has an id once its line has been found.
    call: Call,
    hook: Option<UnixStream>,
    since: Instant,
    since_millisecond: i64,
    has_card: bool,
    /// The registry has said `waiting` for this prompt, since this millisecond.
    waiting_since: Option<i64>,
}

impl Prompt {
    fn is_answered(&mut self, entry: &Entry, calls: &[Call], now: Instant) -> bool {
        let has_result = !self.call.id.is_empty() && calls.iter().all(|it| it.id != self.call.id);
        let is_hook_gone =
            self.hook.as_ref().is_some_and(|it| matches!(it.try_read(&mut [0]), Ok(0)));
        let (age, stamp) = (now - self.since, entry.status_updated_at);
        let has_moved_on = match (self.waiting_since, entry.status) {
            (Some(since), status) => stamp != since || status != Status::Waiting,
            (None, Status::Waiting) => {
                self.waiting_since = (age > REGISTRY_LAG).then_some(stamp);
                false
            }
            (None, _) => {
                let lag = REGISTRY_LAG.as_millis().try_into().unwrap_or(0);
                stamp > self.since_millisecond.saturating_add(lag) || age > PROMPT_WAIT
            }
        };
        has_result || is_hook_gone || has_moved_on
    }

    /// The transcript has the model's arguments, and the hook gets them with whole paths and defaults.
    fn is_for(&self, written: &Call) -> bool {
        let agrees = |(name, value): (&String, &Value)| {
            let asked = &self.call.input[name];
            asked == value
                || PATH_ARGUMENTS.contains(&name.as_str())
                    && text(asked).ends_with(text(value).trim_start_matches(['.', '/']))
        };
        written.name == self.call.name
            && written.input.as_object().into_iter().flatten().all(agrees)
    }
}

#[derive(Default)]
pub struct Prompts {
    open: Vec<Prompt>,
    last_key: u64,
    /// Claude has been waiting since then on something of which we know nothing.
    unexplained_since: Option<Instant>,
}

impl Prompts {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    fn push(&mut self, payload: Value, call: Call, hook: Option<UnixStream>) -> &mut Prompt {
        self.last_key += 1;
        let (since, since_millisecond) = (Instant::now(), Timestamp::now().as_millisecond());
        let (key, has_card, waiting_since) = (self.last_key, false, None);
        self.open.push_mut(Prompt {
            key,
            payload,
            call,
            hook,
            since,
            since_millisecond,
            has_card,
            waiting_since,
        })
    }

    pub async fn add(&mut self, Hook { payload, mut stream, .. }: Hook) {
        if payload["hook_event_name"] != "PermissionRequest" || self.open.len() >= MAX_PROMPTS {
            return;
        }
        let call = card::call(&payload);
        // A sub-agent's prompt shows only after its hook, which therefore keeps its time limit.
        if call.by.is_none() {
            stream.write_all(WAIT.as_bytes()).await.ok();
        }
        self.push(payload, call, Some(stream));
    }

    /// `calls` are those that have no result yet.
    pub fn review(&mut self, entry: &Entry, calls: &[Call], now: Instant, events: &mut Vec<Event>) {
        for index in 0..self.open.len() {
            let is_free = |call: &&Call| self.open.iter().all(|prompt| prompt.call.id != call.id);
            let prompt = &self.open[index];
            let found = calls.iter().filter(is_free).find(|call| prompt.is_for(call));
            if let Some(written) = found.filter(|_| prompt.call.id.is_empty()) {
                self.open[index].call.id.clone_from(&written.id);
                self.open[index].call.by.clone_from(&written.by);
            }
        }
        let answered = self.open.extract_if(.., |prompt| prompt.is_answered(entry, calls, now));
        events.extend(answered.map(|prompt| Event::Withdrawn(prompt.key)));
        for prompt in self.open.iter_mut().filter(|prompt| !prompt.has_card) {
            prompt.has_card = !prompt.call.id.is_empty() || now - prompt.since > LINE_WAIT;
            if prompt.has_card {
                let reach = if prompt.payload["agent_id"].is_string() {
                    Reach::Rules
                } else {
                    Reach::Anyone
                };
                let request = card::request(&prompt.call, &prompt.payload);
                events.push(Event::Asked(Box::new(Request { key: prompt.key, reach, ..request })));
            }
        }
    }

    /// Hooks may be off, or the prompt may be older than the hub.
    pub fn explain(&mut self, entry: &Entry, calls: &[Call], now: Instant) -> Option<Event> {
        let is_unexplained = entry.status == Status::Waiting && self.open.is_empty();
        self.unexplained_since = is_unexplained.then(|| self.unexplained_since.unwrap_or(now));
        self.unexplained_since.take_if(|since| now - *since > HOOK_WAIT)?;
        let request = match calls {
            [call] if entry.waiting_for.contains("permission") => call.request(Native::Claude),
            _ => {
                let detail = format!("Claude is waiting: {}", entry.waiting_for);
                Request {
                    title: "Claude is waiting".into(),
                    ask: Ask::Other { detail },
                    ..Request::default()
                }
            }
        };
        let prompt = self.push(Value::Null, Call::default(), None);
        (prompt.has_card, prompt.waiting_since) = (true, Some(entry.status_updated_at));
        Some(Event::Asked(Box::new(Request { key: prompt.key, reach: Reach::Nobody, ..request })))
    }

    pub fn leave(&mut self, key: u64) {
        self.open.iter_mut().filter(|prompt| prompt.key == key).for_each(|it| it.hook = None);
    }

    /// Returns the id of the call, which may be empty, unless the terminal was first.
    pub async fn answer(
        &mut self,
        key: u64,
        answer: &Answer,
        note: Option<&str>,
    ) -> Option<String> {
        let prompt = self.open.remove(self.open.iter().position(|prompt| prompt.key == key)?);
        let line = format!("{}\n", card::reply(&prompt.payload, answer, note));
        prompt.hook?.write_all(line.as_bytes()).await.ok()?;
        Some(prompt.call.id)
    }
}
