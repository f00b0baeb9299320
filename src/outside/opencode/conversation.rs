//! One opencode session with its sub-agents: the plugin's messages in, events and orders out.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::agent::{list, pretty, some_text, text};
use crate::cost::{Counted, Money, Report, Reported, Service, Tokens};
use crate::diff::{Change, Edit};
use crate::outside::history::History;
use crate::outside::tools::Call;
use crate::outside::{CAME_SECOND, ready};
use crate::session::{
    AgentMode, Answer, Ask, Choice, Effect, Event, Intent, Level, Native, Outcome, Prose, Reach,
    Request, Text, ToolKind, ToolStatus,
};

struct Asked {
    id: String,
    session: String,
}

impl Asked {
    fn named_in(about: &Value) -> Option<Asked> {
        Some(Asked { id: some_text(&about["id"])?, session: some_text(&about["sessionID"])? })
    }
}

#[derive(Default)]
pub struct Conversation {
    root: String,
    is_busy: bool,
    outcome: Option<Outcome>,
    /// The user's last message, whose agent and model a prompt from here keeps.
    last_prompt: Value,
    prompts: HashSet<String>,
    /// The model of each response.
    models: HashMap<String, String>,
    /// The parts that are still being written.
    streaming: HashMap<String, Prose>,
    /// A part can come in the past and again as an event.
    finished: HashSet<String>,
    open_calls: HashMap<String, Call>,
    /// The session has shown these prompts already, and opencode will repeat them.
    own_prompts: Vec<String>,
    asked: BTreeMap<u64, Asked>,
    /// These requests, each with its sub-agent, came before the call that names their folder.
    early: Vec<(Value, Option<String>)>,
    /// A decline ends the turn, and opencode would never read a prompt that came before that end.
    is_ending: bool,
    next_prompts: Vec<Value>,
    last_key: u64,
}

impl Conversation {
    pub fn new(root: &str) -> Conversation {
        Conversation { root: root.to_owned(), ..Conversation::default() }
    }

    pub fn read_past(&mut self, past: &Value, since: Option<Timestamp>) -> Vec<Event> {
        let mut history = History::new(since);
        history.add(None, Vec::from_iter(title(&past["session"])));
        for message in list(&past["messages"]) {
            let info = &message["info"];
            history.add(None, self.message(info, false));
            let whole = &info["time"][if info["role"] == "user" { "created" } else { "completed" }];
            for part in list(&message["parts"]) {
                let ends = [&part["time"]["end"], &part["state"]["time"]["end"], whole];
                let at =
                    ends.into_iter().find_map(|it| Timestamp::from_millisecond(it.as_i64()?).ok());
                history.add(Some(at.unwrap_or_else(Timestamp::now)), self.part(part, None));
            }
        }
        let ready = ready(&self.root, some_text(&past["session"]["version"]));
        history.into_events().into_iter().chain([ready]).collect()
    }

    pub fn read(&mut self, message: &Value) -> Vec<Event> {
        let (by, about) = (some_text(&message["by"]), &message["event"]["properties"]);
        let mut events = match (text(&message["event"]["type"]), by) {
            ("message.part.delta", by) => {
                let key = text(&about["partID"]).to_owned();
                let kind = self.streaming.get(&key).copied().filter(|_| about["field"] == "text");
                let text = Text::Append(text(&about["delta"]).to_owned());
                return Vec::from_iter(kind.map(|kind| Event::Prose { key, kind, by, text }));
            }
            ("message.updated", by) => self.message(&about["info"], by.is_some()),
            ("message.part.updated", by) => self.part(&about["part"], by),
            ("permission.asked", by) if self.lacks_call(about) => {
                self.early.push((about.clone(), by));
                Vec::new()
            }
            ("permission.asked", by) => Vec::from_iter(self.ask(about, self.permission(about), by)),
            ("question.asked", by) => Vec::from_iter(self.ask(about, question(about), by)),
            ("permission.replied" | "question.replied" | "question.rejected", _) => {
                self.withdraw(|asked| about["requestID"] == *asked.id)
            }
            ("session.status", by) => self.status(about, by.is_some()),
            ("session.updated", None) => Vec::from_iter(title(&about["info"])),
            ("session.compacted", None) => vec![Event::Compacted],
            ("session.error", None) => {
                self.outcome = Some(match text(&about["error"]["name"]) {
                    "MessageAbortedError" => Outcome::Interrupted,
                    _ => Outcome::Failed(cause(&about["error"])),
                });
                Vec::new()
            }
            _ => match text(&message["failed"]) {
                "answer" => vec![Event::Notice(Level::Warning, CAME_SECOND.into())],
                "prompt" if !self.is_busy => {
                    vec![Event::TurnEnded(Outcome::Failed(cause(&message["error"])))]
                }
                "" => Vec::new(),
                verb => vec![Event::Notice(
                    Level::Error,
                    format!("The {verb} failed: {}", cause(&message["error"])),
                )],
            },
        };
        if !self.early.iter().any(|(about, _)| self.lacks_call(about)) {
            events.extend(self.ask_early());
        }
        events.push(Event::Recorded(Timestamp::now()));
        events
    }

    fn lacks_call(&self, about: &Value) -> bool {
        about["permission"] == "bash"
            && !self.open_calls.contains_key(text(&about["tool"]["callID"]))
    }

    pub fn awaits_call(&self) -> bool {
        !self.early.is_empty()
    }

    /// Raises the requests that came early, with what is known of them by now.
    pub fn ask_early(&mut self) -> Vec<Event> {
        let early = std::mem::take(&mut self.early).into_iter();
        early.filter_map(|(about, by)| self.ask(&about, self.permission(&about), by)).collect()
    }

    fn status(&mut self, about: &Value, is_sub_agents: bool) -> Vec<Event> {
        let status = &about["status"];
        let is_idle = status["type"] == "idle";
        let mut events = self.withdraw(|asked| is_idle && about["sessionID"] == *asked.session);
        if !is_sub_agents {
            self.is_ending &= !is_idle;
            match (std::mem::replace(&mut self.is_busy, !is_idle), is_idle) {
                (false, false) => {
                    self.outcome = None;
                    events.push(Event::TurnStarted);
                }
                (true, true) => {
                    events.push(Event::TurnEnded(self.outcome.take().unwrap_or(Outcome::Completed)))
                }
                _ => {}
            }
            events.extend(
                (status["type"] == "retry")
                    .then(|| Event::Retrying(text(&status["message"]).into())),
            );
        }
        events
    }

    fn message(&mut self, info: &Value, is_sub_agents: bool) -> Vec<Event> {
        let id = text(&info["id"]).to_owned();
        if info["role"] != "user" {
            let model = format!("{}/{}", text(&info["providerID"]), text(&info["modelID"]));
            let is_new = self.models.insert(id, model.clone()).is_none();
            return Vec::from_iter((is_new && !is_sub_agents).then_some(Event::Model(model)));
        }
        if !self.prompts.insert(id) || is_sub_agents {
            return Vec::new();
        }
        self.last_prompt = info.clone();
        vec![Event::Mode(AgentMode {
            name: text(&info["agent"]).to_owned(),
            ..AgentMode::default()
        })]
    }

    fn part(&mut self, part: &Value, by: Option<String>) -> Vec<Event> {
        let (key, message) = (text(&part["id"]).to_owned(), text(&part["messageID"]));
        let words = text(&part["text"]).to_owned();
        match text(&part["type"]) {
            _ if self.finished.contains(&key) => Vec::new(),
            "text" if self.prompts.contains(message) => {
                self.finished.insert(key.clone());
                let own = self.own_prompts.iter().position(|own| *own == words);
                let is_shown = own.map(|index| self.own_prompts.remove(index)).is_none();
                let is_typed = by.is_none() && part["synthetic"] != true;
                let prompt =
                    Event::Prose { key, kind: Prose::Prompt, by, text: Text::Append(words) };
                Vec::from_iter((is_shown && is_typed).then_some(prompt))
            }
            kind @ ("text" | "reasoning") => {
                let kind = if kind == "text" { Prose::Message } else { Prose::Reasoning };
                if part["time"]["end"].is_null() {
                    self.streaming.insert(key.clone(), kind);
                } else {
                    self.streaming.remove(&key);
                    self.finished.insert(key.clone());
                }
                vec![Event::Prose { key, kind, by, text: Text::Replace(words) }]
            }
            "tool" => self.tool(part, by),
            "step-finish" => {
                self.finished.insert(key);
                vec![usage(part, self.models.get(message).cloned(), by)]
            }
            _ => Vec::new(),
        }
    }

    fn tool(&mut self, part: &Value, by: Option<String>) -> Vec<Event> {
        let state = &part["state"];
        let (id, name) = (text(&part["callID"]).to_owned(), text(&part["tool"]).to_owned());
        let call = Call { id: id.clone(), name, input: state["input"].clone(), by };
        let (error, exit) = (text(&state["error"]), state["metadata"]["exit"].as_i64());
        let status = match text(&state["status"]) {
            "pending" => return Vec::new(),
            "completed" if exit.is_none_or(|code| code == 0) => ToolStatus::Done,
            "error" if error.starts_with("The user ") => ToolStatus::Declined,
            "completed" | "error" => ToolStatus::Failed,
            _ => ToolStatus::Running,
        };
        let mut told = call.told(status, false);
        told.tool.exit_code = exit;
        let was_open = match status {
            ToolStatus::Running => self.open_calls.insert(id.clone(), call).is_some(),
            _ => {
                self.finished.insert(text(&part["id"]).to_owned());
                self.open_calls.remove(&id).is_some()
            }
        };
        told.edits.take_if(|_| was_open);
        let outputs = [&state["output"], &state["error"], &state["metadata"]["output"]];
        let output =
            outputs.into_iter().find_map(some_text).filter(|_| status != ToolStatus::Declined);
        let output = output.map(|it| Event::Output { key: id, text: Text::Replace(it) });
        [Event::Tool(told)].into_iter().chain(output).collect()
    }

    /// One call can raise several requests, such as one for a folder and one for the command.
    fn permission(&self, about: &Value) -> Request {
        let (kind, given) = (text(&about["permission"]), &about["metadata"]);
        let id = text(&about["tool"]["callID"]);
        let call = self.open_calls.get(id);
        let joined = |list_of: &Value| Vec::from_iter(list(list_of).iter().map(text)).join(", ");
        let mut request = match (kind, call.map(|call| (call.kind(), call))) {
            ("bash", Some((ToolKind::Run, call))) | ("edit", Some((ToolKind::Edit, call))) => {
                call.request(Native::Opencode)
            }
            ("edit", None) if given["files"].is_null() && given["diff"].is_string() => {
                let (path, hunks) =
                    (text(&given["filepath"]).to_owned(), text(&given["diff"]).to_owned());
                let named =
                    Call { name: kind.into(), input: json!({"filePath": path}), ..Call::default() };
                let edits = vec![Edit { path, change: Change::Patch { hunks, move_to: None } }];
                Request { edits, ..named.request(Native::Opencode) }
            }
            // The call alone names the folder in which a command runs.
            ("bash", None) => {
                let named = Call { name: kind.into(), input: given.clone(), ..Call::default() };
                let also_grants =
                    Some("running in a folder that opencode has not named yet".into());
                Request { also_grants, ..named.request(Native::Opencode) }
            }
            _ => Request {
                title: format!("{} {}", kind.replace('_', " "), joined(&about["patterns"])),
                ask: Ask::Other {
                    detail: call
                        .and_then(|it| pretty(&it.input))
                        .or(pretty(given))
                        .unwrap_or_default(),
                },
                ..Request::default()
            },
        };
        request.tool = Some(id.to_owned()).filter(|id| !id.is_empty());
        let always =
            format!("Always allow {kind} {} until opencode restarts", joined(&about["always"]));
        let choices = [("Allow once".to_owned(), Effect::AllowOnce), (always, Effect::AllowMore)];
        request.choices = choices.map(|(label, effect)| Choice { label, effect }).into();
        request
    }

    fn ask(&mut self, about: &Value, request: Request, by: Option<String>) -> Option<Event> {
        let new = Asked::named_in(about)?;
        self.asked.values().all(|asked| asked.id != new.id).then_some(())?;
        self.last_key += 1;
        self.asked.insert(self.last_key, new);
        Some(Event::Asked(Box::new(Request { key: self.last_key, by, ..request })))
    }

    fn withdraw(&mut self, is_over: impl Fn(&Asked) -> bool) -> Vec<Event> {
        self.early.retain(|(about, _)| Asked::named_in(about).is_some_and(|it| !is_over(&it)));
        self.asked
            .extract_if(.., |_, asked| is_over(asked))
            .map(|(key, _)| Event::Withdrawn(key))
            .collect()
    }

    /// The orders that have waited for the turn's end.
    pub fn take_due_orders(&mut self) -> Vec<Value> {
        if self.is_ending { Vec::new() } else { std::mem::take(&mut self.next_prompts) }
    }

    /// The order for the plugin, or else what the session has to hear.
    pub fn order_for(&mut self, intent: Intent) -> Result<Option<Value>, Box<Event>> {
        let root = &self.root;
        let prompt = |text: String| {
            let mut order = json!({"verb": "prompt", "root": root, "text": text});
            for name in
                ["agent", "model"].into_iter().filter(|name| !self.last_prompt[name].is_null())
            {
                order[name] = self.last_prompt[name].clone();
            }
            order
        };
        Ok(Some(match intent {
            Intent::Prompt(text) => {
                self.own_prompts.push(text.clone());
                prompt(text)
            }
            Intent::Steer { text, .. } if self.is_ending => {
                self.next_prompts.push(prompt(text));
                return Ok(None);
            }
            Intent::Steer { text, .. } => prompt(text),
            // A rejection ends the turn, so the note is the next prompt.
            Intent::DeclineWithNote { key, note } => {
                self.next_prompts.push(prompt(note));
                return self.order_for(Intent::Answer { key, answer: Answer::Decline });
            }
            Intent::Interrupt => {
                // A turn that is cut off before its first request ends with no error.
                self.outcome = Some(Outcome::Interrupted);
                self.next_prompts.clear();
                json!({"verb": "interrupt", "root": root})
            }
            Intent::Answer { key, answer } => {
                let too_late = || Box::new(Event::Notice(Level::Warning, CAME_SECOND.into()));
                let Asked { id, session } = self.asked.remove(&key).ok_or_else(too_late)?;
                let response = match answer {
                    Answer::Choose(0) => "once",
                    Answer::Choose(1) => "always",
                    _ => "reject",
                };
                self.is_ending |= self.is_busy && response == "reject" && session == *root;
                json!({"verb": "answer", "root": root, "session": session, "request": id, "response": response})
            }
            _ => return Ok(None),
        }))
    }
}

/// A session has a stand-in for a title until the model has named it.
fn title(session: &Value) -> Option<Event> {
    some_text(&session["title"]).filter(|it| !it.starts_with("New session - ")).map(Event::Titled)
}

fn question(about: &Value) -> Request {
    let questions = list(&about["questions"]).iter().map(|it| text(&it["question"]));
    let ask = Ask::Other { detail: Vec::from_iter(questions).join("\n") };
    Request { title: "Question".into(), ask, reach: Reach::Nobody, ..Request::default() }
}

fn cause(error: &Value) -> String {
    let words = [&error["data"]["message"], &error["message"], &error["name"], error];
    words.into_iter().find_map(some_text).unwrap_or_else(|| error.to_string())
}

fn usage(step: &Value, model: Option<String>, sub_agent: Option<String>) -> Event {
    let count = |at| step["tokens"].pointer(at).and_then(Value::as_u64).unwrap_or_default();
    let (cache_read, cache_write, reasoning) =
        (count("/cache/read"), count("/cache/write"), count("/reasoning"));
    let input = count("/input").saturating_add(cache_read).saturating_add(cache_write);
    let output = count("/output").saturating_add(reasoning);
    let cost = |usd| Reported { total: Money::from_units(usd), unit: "USD".into() };
    Event::Usage(Box::new(Report {
        counted: Counted::Added(Tokens { input, cache_read, cache_write, output, reasoning }),
        model,
        sub_agent,
        service: Service { one_request: true, ..Service::default() },
        // Its figure is the request's own, and no running total.
        cost_baseline: Some(Money::ZERO),
        cost: step["cost"].as_f64().map(cost),
        ..Report::default()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn asks(events: Vec<Event>) -> Vec<Request> {
        let request = |event| if let Event::Asked(request) = event { Some(*request) } else { None };
        events.into_iter().filter_map(request).collect()
    }

    fn asked_early() -> Conversation {
        let mut conversation = Conversation::new("s");
        let about = json!({"id": "p", "sessionID": "s", "permission": "bash", "tool": {"callID": "c"}, "metadata": {"command": "ls"}});
        assert!(tell(&mut conversation, "permission.asked", about).is_empty());
        conversation
    }

    fn tell(conversation: &mut Conversation, kind: &str, about: Value) -> Vec<Request> {
        asks(conversation.read(&json!({"event": {"type": kind, "properties": about}})))
    }

    #[test]
    fn a_request_waits_for_the_call_that_names_its_folder() {
        let state = json!({"status": "running", "input": {"command": "ls"}});
        let part =
            json!({"id": "t", "type": "tool", "tool": "bash", "callID": "c", "state": state});
        let raised = tell(&mut asked_early(), "message.part.updated", json!({"part": part}));
        assert_eq!(Vec::from_iter(raised.iter().map(Request::is_plain)), [true]);

        let raised = asks(asked_early().ask_early());
        assert_eq!(Vec::from_iter(raised.iter().map(Request::is_plain)), [false]);

        let mut answered = asked_early();
        tell(&mut answered, "permission.replied", json!({"requestID": "p"}));
        assert!(!answered.awaits_call());
    }
}
