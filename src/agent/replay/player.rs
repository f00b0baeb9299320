//! Stands in for the agent on one side of a dialect, and for the hub on the other.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::trace::{Conversation, Step, opens, reply_to};
use crate::agent::connection::Connection;
use crate::agent::{Opening, Purpose, list, text};
use crate::cost::{Meter, Prices};
use crate::rpc::{Frame, Message};
use crate::session::{
    Answer, Ask, Body, Decider, Decision, Effect, Event, Intent, Item, Outcome, Part, Prose,
    Request, Tool, Transcript,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// A request from the agent, and what became of it.
#[derive(Default)]
pub struct Heard {
    id: Value,
    params: Value,
    pub method: String,
    pub card: Option<Request>,
    pub is_open: bool,
    /// The agent said that it needs no answer any more.
    pub is_resolved: bool,
    pub replies: Vec<Value>,
    /// The recorded result, if our answer meant the same.
    pub recorded: Option<Value>,
}

pub struct Player<'a> {
    conversation: &'a Conversation,
    connection: Connection,
    transcript: Transcript,
    /// Our calls that wait for a recorded reply: its id, and ours.
    waiting: Vec<(Value, Value)>,
    /// Prompts that wait for the running turn to end, each with its recorded call.
    queue: VecDeque<(String, Value)>,
    in_turn: bool,
    pub requests: Vec<Heard>,
    pub outcomes: Vec<&'static str>,
    pub meter: Meter,
    pub broken: Option<String>,
}

impl Player<'_> {
    pub fn play(conversation: &Conversation) -> Player<'_> {
        let purpose = conversation.purpose.clone();
        let meter = if purpose == Purpose::New { Meter::default() } else { Meter::adopted() };
        let opening = Opening { cwd: "/project".into(), purpose, ..Opening::default() };
        let mut player = Player {
            conversation,
            connection: Connection::open(conversation.protocol, opening, Instant::now()),
            transcript: Transcript::new(0),
            waiting: Vec::new(),
            queue: VecDeque::new(),
            in_turn: false,
            requests: Vec::new(),
            outcomes: Vec::new(),
            meter,
            broken: None,
        };
        player.settle(None);
        for step in &conversation.steps {
            match step {
                Step::Client(sent) if sent["method"].is_string() => player.call(sent),
                Step::Client(answer) => player.answer(answer),
                Step::Agent(message) => player.hear(message),
                Step::Reply(reply) => player.reply(reply.clone()),
            }
        }
        player
    }

    fn feed(&mut self, message: &Value) {
        if let Ok(message) = Message::parse(&message.to_string()) {
            self.connection.handle_frame(Frame::Message(message), Instant::now());
        }
    }

    fn hear(&mut self, message: &Value) {
        let (method, params) = (text(&message["method"]).to_owned(), message["params"].clone());
        if let Some(id) = message.get("id").cloned() {
            self.requests.push(Heard { id, params, method, ..Heard::default() });
        } else if method == "serverRequest/resolved" {
            let named = self.requests.iter_mut().filter(|heard| heard.id == params["requestId"]);
            named.for_each(|heard| heard.is_resolved = true);
        }
        self.feed(message);
        self.settle(None);
    }

    fn reply(&mut self, mut reply: Value) {
        if let Some(at) = self.waiting.iter().position(|(recorded, _)| *recorded == reply["id"]) {
            reply["id"] = self.waiting.remove(at).1;
            self.feed(&reply);
            self.settle(None);
        }
    }

    fn call(&mut self, call: &Value) {
        let params = &call["params"];
        let words = || {
            let blocks = list(&params["prompt"]).iter().chain(list(&params["input"]));
            blocks.map(|block| text(&block["text"])).collect::<String>()
        };
        let set = |control: &str, value: &Value| Intent::Set {
            control: control.to_owned(),
            value: text(value).to_owned(),
        };
        let was_refused = reply_to(&self.conversation.steps, &call["id"])["error"].is_object();
        let intent = match text(&call["method"]) {
            // These named a stale turn on purpose.
            "turn/steer" | "turn/interrupt" if was_refused => return,
            "session/prompt" if self.in_turn => {
                return self.queue.push_back((words(), call.clone()));
            }
            "turn/start" | "turn/steer" if self.in_turn => {
                Intent::Steer { text: words(), urgent: false }
            }
            "session/prompt" | "turn/start" => Intent::Prompt(words()),
            "thread/compact/start" => Intent::Prompt("/compact".into()),
            "session/cancel" | "turn/interrupt" => Intent::Interrupt,
            "session/set_mode" => set("mode", &params["modeId"]),
            "session/set_model" => set("model", &params["modelId"]),
            "session/set_config_option" => set(text(&params["configId"]), &params["value"]),
            _ => return,
        };
        self.intend(intent, Some(call));
    }

    pub fn intend(&mut self, intent: Intent, recorded: Option<&Value>) {
        self.in_turn |= matches!(intent, Intent::Prompt(_));
        self.connection.handle_intent(intent, Instant::now());
        self.settle(recorded);
    }

    fn answer(&mut self, recorded: &Value) {
        let is_it = |heard: &&mut Heard| heard.is_open && heard.id == recorded["id"];
        let Some(heard) = self.requests.iter_mut().find(is_it) else { return };
        let Some(card) = heard.card.clone() else { return };
        let same = same_answer(&recorded["result"], &heard.params, &card);
        heard.recorded = same.is_some().then(|| recorded["result"].clone());
        heard.is_open = false;
        let answer = same.unwrap_or(Answer::Decline);
        let allowed = match answer {
            Answer::Choose(index) => card.choices.get(index).is_some_and(|choice| {
                matches!(choice.effect, Effect::AllowOnce | Effect::AllowMore)
            }),
            _ => answer != Answer::Decline,
        };
        let decision = Decision { allowed, by: Decider::Deck, ..Decision::withdrawn() };
        self.transcript.decided(card.tool.as_deref(), &card.title, &decision, NOW);
        self.intend(Intent::Answer { key: card.key, answer }, None);
    }

    /// Takes all that the dialect has to say. `recorded` is the call that it was just told to make.
    fn settle(&mut self, mut recorded: Option<&Value>) {
        loop {
            self.connection.take_events().into_iter().for_each(|event| self.fold(event));
            let messages = self.connection.take_messages();
            if messages.is_empty() {
                break;
            }
            for message in messages {
                let sent: Value = serde_json::from_str(&message.to_line()).unwrap();
                match message {
                    Message::Request { method, .. } => self.route(&method, &sent, &mut recorded),
                    Message::Response { .. } => {
                        let heard = self.requests.iter_mut().rfind(|heard| heard.id == sent["id"]);
                        heard.expect("a reply to no request").replies.push(sent);
                    }
                    Message::Notification { .. } => {}
                }
            }
        }
        if !self.in_turn
            && let Some((prompt, call)) = self.queue.pop_front()
        {
            self.intend(Intent::Prompt(prompt), Some(&call));
        }
    }

    /// A call waits for the recorded reply to its method, or gets `{}` if there is none.
    fn route(&mut self, method: &str, call: &Value, recorded: &mut Option<&Value>) {
        let counterpart = match method {
            "initialize" => Some(&self.conversation.initialize),
            _ if opens(method) => Some(&self.conversation.open),
            _ => recorded.take_if(|told| told["method"] == method).map(|told| &told["id"]),
        };
        match counterpart.filter(|id| !id.is_null()) {
            Some(id) => self.waiting.push((id.clone(), call["id"].clone())),
            None => self.feed(&json!({"id": call["id"], "result": {}})),
        }
    }

    fn fold(&mut self, event: Event) {
        match event {
            Event::Prose { key, kind, by, text } => self.transcript.prose(key, kind, by, text, NOW),
            Event::Output { key, text } => self.transcript.output(&key, text),
            Event::Tool(call) => {
                let diffs = call
                    .edits
                    .as_ref()
                    .map(|edits| crate::diff::described_compactly(edits, Path::new("/project")));
                self.transcript.tool(*call, diffs, NOW);
            }
            Event::Plan(steps) => self.transcript.plan(steps, NOW),
            Event::Notice(level, text) => self.transcript.notice(level, text, NOW),
            // Codex's async question is a card for which no request waits.
            Event::Asked(card)
                if card.tool.is_none()
                    && self.requests.iter().all(|heard| heard.card.is_some()) => {}
            Event::Asked(card) => {
                self.transcript.asking(card.tool.as_deref().unwrap_or_default());
                let heard = self.requests.last_mut().expect("a card with no request");
                assert!(heard.card.replace(*card).is_none(), "two cards for one request");
                heard.is_open = true;
            }
            Event::Withdrawn(key) => {
                for heard in &mut self.requests {
                    let Some(card) = heard.card.as_ref().filter(|card| card.key == key) else {
                        continue;
                    };
                    assert!(std::mem::take(&mut heard.is_open), "a closed card was withdrawn");
                    self.transcript.decided(card.tool.as_deref(), "", &Decision::withdrawn(), NOW);
                }
            }
            Event::TurnStarted => self.in_turn = true,
            Event::TurnEnded(outcome) => {
                self.in_turn = false;
                self.outcomes.push(match outcome {
                    Outcome::Completed => "completed",
                    Outcome::Interrupted => "interrupted",
                    Outcome::Failed(_) => "failed",
                });
            }
            Event::Usage(report) => {
                self.meter.record(*report, &Prices::default(), jiff::civil::date(2026, 12, 25));
            }
            Event::Broken(cause) => self.broken = Some(cause),
            _ => {}
        }
    }

    /// The transcript once the process has ended.
    pub fn items(&mut self) -> Items {
        self.transcript.process_ended();
        let mut items = BTreeMap::new();
        for change in self.transcript.take_changes() {
            match change.part {
                Part::Head(item) => drop(items.insert(change.at.item, (*item, String::new()))),
                Part::Text(segment) => items.get_mut(&change.at.item).unwrap().1 += &segment.text,
            }
        }
        Items(items.into_values().collect())
    }
}

pub struct Items(Vec<(Item, String)>);

impl Items {
    pub fn prose(&self, kind: Prose) -> String {
        let of_kind = self.0.iter().filter(|(item, _)| item.body == Body::Prose(kind));
        of_kind.map(|(_, text)| text.as_str()).collect()
    }

    pub fn tools(&self) -> impl Iterator<Item = (&Tool, &String)> {
        self.0.iter().filter_map(|(item, output)| match &item.body {
            Body::Tool(tool) => Some((tool, output)),
            _ => None,
        })
    }
}

/// The answer on our card that means what a recorded result did, unless that was malformed.
fn same_answer(result: &Value, params: &Value, card: &Request) -> Option<Answer> {
    let labelled = |words: &str| {
        card.choices.iter().position(|choice| choice.label.contains(words)).map(Answer::Choose)
    };
    if let Some(id) = result["outcome"].get("optionId") {
        let mut options = list(&params["options"]).iter();
        return options.position(|option| option["optionId"] == *id).map(Answer::Choose);
    }
    if let Some(answers) = result["answers"].as_object() {
        let first = answers.iter().map(|(id, given)| (id.clone(), given["answers"][0].clone()));
        return Some(Answer::Form(first.collect()));
    }
    let word = ["decision", "action", "scope"].into_iter().find_map(|key| result.get(key))?;
    match text(word) {
        "accept" if matches!(card.ask, Ask::Question(_)) => {
            result["content"].as_object().cloned().map(Answer::Form)
        }
        _ if word == "acceptForSession" || result["_meta"]["persist"] == "session" => {
            labelled("for this session")
        }
        "accept" | "turn" => Some(Answer::Choose(0)),
        "decline" => Some(Answer::Decline),
        "cancel" => labelled("end the turn"),
        _ => word.get("acceptWithExecpolicyAmendment").and(labelled("Always accept")),
    }
}
