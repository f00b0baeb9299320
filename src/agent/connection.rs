//! A dialect with its calls and queues: frames and intents in, lines and events out.
//! It owns no pipe and reads no clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Opening;
use super::acp::Acp;
use super::codex::Codex;
use crate::config::Protocol;
use crate::rpc::{CALL_TIMEOUT, Error, Fault, Frame, Id, Json, Message, shorten};
use crate::session::{Event, Image, Intent, Level, Text};

pub const START_TIMEOUT: Duration = Duration::from_secs(60);
/// An agent with more open requests than this is in a loop.
pub const MAX_OPEN_REQUESTS: usize = 256;

pub trait Dialect: Send {
    fn start(&mut self, port: &mut Port);
    /// Every request must be answered, now or later.
    fn request(&mut self, id: Id, method: &str, params: Value, port: &mut Port);
    fn notification(&mut self, method: &str, params: &Json, port: &mut Port);
    /// The outcome of a call, which is an error if it timed out.
    fn reply(&mut self, call: u64, outcome: Result<Value, Fault>, port: &mut Port);
    /// A call's time is up. The dialect may give it as long again, in place of failing it.
    fn waits_longer(&mut self, _call: u64, _port: &mut Port) -> bool {
        false
    }
    fn intent(&mut self, intent: Intent, port: &mut Port);
    /// The connection has dropped. `start` is called again for the next one.
    fn lost(&mut self, _port: &mut Port) {}
}

struct Pending {
    method: String,
    limit: Option<(Duration, Instant)>,
}

/// Where a dialect puts what it has to say.
pub struct Port {
    now: Instant,
    call_timeout: Duration,
    last_call: u64,
    pending: BTreeMap<u64, Pending>,
    messages: Vec<Message>,
    events: Vec<Event>,
}

impl Port {
    pub fn call(&mut self, method: &str, params: Value) -> u64 {
        self.call_within(method, params, Some(self.call_timeout))
    }

    pub fn call_within(&mut self, method: &str, params: Value, limit: Option<Duration>) -> u64 {
        let call = self.expect(method, limit);
        self.messages.push(Message::request(call, method, &params));
        call
    }

    /// A call that is never sent, so that its timeout serves as a timer.
    pub fn alarm(&mut self, after: Duration) -> u64 {
        self.expect("alarm", Some(after))
    }

    fn expect(&mut self, method: &str, limit: Option<Duration>) -> u64 {
        self.last_call += 1;
        let limit = limit.map(|limit| (limit, self.now + limit));
        self.pending.insert(self.last_call, Pending { method: method.to_owned(), limit });
        self.last_call
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.messages.push(Message::notification(method, &params));
    }

    pub fn respond(&mut self, id: Id, result: Value) {
        self.messages.push(Message::result(id, &result));
    }

    pub fn refuse(&mut self, id: Id, fault: Fault) {
        self.log(format!("refused a request: {}", fault.message));
        self.messages.push(Message::error(id, fault));
    }

    /// Adjacent chunks of one text merge here, so that everything downstream works per batch.
    pub fn emit(&mut self, event: Event) {
        use Event::{Output, Prose};
        match (self.events.last_mut(), event) {
            (
                Some(Prose { key: last, text: Text::Append(merged), .. }),
                Prose { key, text: Text::Append(more), .. },
            )
            | (
                Some(Output { key: last, text: Text::Append(merged) }),
                Output { key, text: Text::Append(more) },
            ) if *last == key => merged.push_str(&more),
            (_, event) => self.events.push(event),
        }
    }

    pub fn notice(&mut self, level: Level, text: impl Into<String>) {
        self.emit(Event::Notice(level, text.into()));
    }

    pub fn log(&mut self, text: impl AsRef<str>) {
        self.emit(Event::Log(shorten(text.as_ref())));
    }
}

pub struct Connection {
    dialect: Box<dyn Dialect>,
    port: Port,
    is_lost: bool,
}

impl Connection {
    pub fn open(protocol: Protocol, opening: Opening, now: Instant) -> Connection {
        let call_timeout = opening.call_timeout.unwrap_or(CALL_TIMEOUT);
        let dialect: Box<dyn Dialect> = match protocol {
            Protocol::Acp => Box::new(Acp::new(opening)),
            Protocol::Codex => Box::new(Codex::new(opening)),
        };
        Connection::speaking(dialect, call_timeout, now)
    }

    pub fn speaking(
        mut dialect: Box<dyn Dialect>,
        call_timeout: Duration,
        now: Instant,
    ) -> Connection {
        let (messages, events) = (Vec::new(), Vec::new());
        let mut port =
            Port { now, call_timeout, last_call: 0, pending: BTreeMap::new(), messages, events };
        dialect.start(&mut port);
        Connection { dialect, port, is_lost: false }
    }

    /// The peer is there. After a loss, the dialect greets it anew.
    pub fn connected(&mut self, now: Instant) {
        self.port.now = now;
        if std::mem::take(&mut self.is_lost) {
            self.dialect.start(&mut self.port);
        }
    }

    pub fn lost(&mut self, cause: String) {
        self.dialect.lost(&mut self.port);
        self.port.pending.clear();
        self.port.messages.clear();
        self.port.emit(Event::Reconnecting(cause));
        self.is_lost = true;
    }

    pub fn handle_frame(&mut self, frame: Frame, now: Instant) {
        self.port.now = now;
        match frame {
            Frame::Message(message) => self.handle_message(message),
            Frame::Junk(junk, line) => self.port.emit(Event::Log(format!("{junk}: {line}"))),
            Frame::Skipped(skipped) => {
                let notice = format!("Skipped a message from the agent: it was {}", skipped.reason);
                self.port.notice(Level::Warning, notice);
                self.port.messages.extend(skipped.refusal());
                if let Some(reply) = skipped.failed_reply() {
                    self.handle_message(reply);
                }
            }
        }
    }

    fn handle_message(&mut self, message: Message) {
        let port = &mut self.port;
        match message {
            Message::Request { id, method, params } => {
                self.dialect.request(id, &method, params.value(), port);
            }
            Message::Notification { method, params } => {
                self.dialect.notification(&method, &params, port);
            }
            Message::Response { id, outcome } => {
                match id.number().filter(|call| port.pending.remove(call).is_some()) {
                    Some(call) => self.dialect.reply(call, outcome.map(|json| json.value()), port),
                    None => port.log(format!("a reply to no call: {id:?} {outcome:?}")),
                }
            }
        }
    }

    pub fn handle_intent(&mut self, intent: Intent, now: Instant) {
        self.port.now = now;
        self.dialect.intent(intent, &mut self.port);
    }

    /// For the next prompt: each image that it names, or why that one is left out.
    pub fn attach(&mut self, found: Vec<Result<Image, String>>) {
        let images = found.into_iter().filter_map(|image| {
            image.map_err(|cause| self.port.notice(Level::Warning, cause)).ok()
        });
        self.dialect.intent(Intent::Attach(images.collect()), &mut self.port);
    }

    pub fn handle_timeout(&mut self, now: Instant) {
        self.port.now = now;
        let is_due = |_: &u64, call: &mut Pending| call.limit.is_some_and(|(_, due)| due <= now);
        let due: Vec<_> = self.port.pending.extract_if(.., is_due).collect();
        for (call, Pending { method, limit }) in due {
            let after = limit.map(|(limit, _)| limit).unwrap_or_default();
            if self.dialect.waits_longer(call, &mut self.port) {
                let limit = Some((after, now + after));
                self.port.pending.insert(call, Pending { method, limit });
                continue;
            }
            let fault = Fault::new(Fault::INTERNAL, Error::Timeout { method, after }.to_string());
            self.dialect.reply(call, Err(fault), &mut self.port);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.port.pending.values().filter_map(|call| Some(call.limit?.1)).min()
    }

    pub fn take_messages(&mut self) -> Vec<Message> {
        std::mem::take(&mut self.port.messages)
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.port.events)
    }
}

/// An error in words. Its `data` can hold the only explanation.
pub fn explain(fault: &Fault) -> String {
    let nested = serde_json::from_str::<Value>(&fault.message).ok();
    let nested = nested.and_then(|json| super::some_text(&json["error"]["message"]));
    let message =
        nested.map_or_else(|| fault.message.clone(), |why| format!("{why} ({})", fault.code));
    let detail = fault.data.as_ref().and_then(|data| {
        let stated =
            [data, &data["details"], &data["message"]].into_iter().find_map(super::some_text);
        stated.or_else(|| (!message.contains(':')).then(|| data.to_string()))
    });
    match detail.filter(|detail| !message.contains(detail.as_str()) && detail != "{}") {
        Some(detail) => format!("{message}: {}", shorten(&detail)),
        None => message,
    }
}
