//! Gemini CLI in its own terminal. Hooks tell of its turns and prompts, and its chat file what was
//! said. No hook can approve, so it is only watched.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::history::History;
use super::listener::Hook;
use super::tail::Tail;
use super::tools::Call;
use super::{Announcer, SEARCH_PAUSE, WORKING_PAUSE, ready, terminal_of};
use crate::agent::{Order, list, some_text, text};
use crate::cost::{Counted, Report, Service, Tokens};
use crate::platform::{self, Process};
use crate::session::{Ask, Event, Level, Native, Outcome, Prose, Reach, Request, Text, ToolStatus};

pub async fn watch(mut hooks: mpsc::Receiver<Hook>, announcer: Announcer) {
    let mut followed: HashMap<String, mpsc::Sender<Value>> = HashMap::new();
    let mut followers = JoinSet::new();
    while let Some(Hook { payload, agent, .. }) = hooks.recv().await {
        while followers.try_join_next().is_some() {}
        followed.retain(|_, follower| !follower.is_closed());
        let Some((thread, agent)) = some_text(&payload["session_id"]).zip(agent) else { continue };
        let has_words = match text(&payload["hook_event_name"]) {
            "SessionStart" => payload["source"] == "resume",
            event => event != "SessionEnd",
        };
        if has_words && !followed.contains_key(&thread) {
            let (follower, hooks) = mpsc::channel(64);
            followers.spawn(follow(agent, payload.clone(), hooks, announcer.clone()));
            followed.insert(thread.clone(), follower);
        }
        followed.get(&thread).and_then(|follower| follower.try_send(payload).ok());
    }
}

async fn follow(
    agent: Process,
    first: Value,
    mut hooks: mpsc::Receiver<Value>,
    announcer: Announcer,
) -> Option<()> {
    let (thread, cwd) = (text(&first["session_id"]), PathBuf::from(some_text(&first["cwd"])?));
    let mut link =
        announcer.announce(terminal_of(Native::Gemini, Some(agent)), thread, cwd).await?;
    let mut chat = Chat { shown_until: link.since, ..Chat::default() };
    let mut file = text(&first["transcript_path"]).to_owned();
    let mut tail = Tail::new(PathBuf::from(&file));
    link.send(chat.read_past(&mut tail).await).await;
    link.send(vec![ready(thread, None)]).await;
    loop {
        let hook = tokio::select! {
            hook = hooks.recv() => Some(hook?),
            order = link.orders.recv() => match order? {
                Order::Do(_) => None,
                Order::Stop => return None,
            },
            () = sleep(if chat.is_in_turn { WORKING_PAUSE } else { SEARCH_PAUSE }) => None,
        };
        let hook = hook.unwrap_or_default();
        let (event, mut events) = (text(&hook["hook_event_name"]), Vec::new());
        // A resumed session names a new file at its start, and then goes on in its old one.
        if let Some(named) = some_text(&hook["transcript_path"]).filter(|named| *named != file) {
            (tail, file) = (Tail::new(PathBuf::from(&named)), named);
            events = chat.read_past(&mut tail).await;
        }
        if event == "BeforeAgent" || hook["notification_type"] == "ToolPermission" {
            chat.begin_turn(&mut events);
        }
        while let Some(records) = tail.read().await {
            for record in &records {
                let told = chat.read(record);
                let at = time_of(record).filter(|_| !told.is_empty());
                events.extend(at.map(Event::Recorded).into_iter().chain(told));
            }
        }
        events.extend(tail.take_complaint().map(|it| Event::Notice(Level::Warning, it)));
        match event {
            "AfterAgent" => chat.end_turn(Outcome::Completed, &mut events),
            _ if hook["notification_type"] == "ToolPermission" => {
                chat.ask(&hook["details"], &mut events)
            }
            _ if chat.runs_what_it_asked(agent) => chat.withdraw(&mut events),
            _ => {}
        }
        link.send(events).await;
        // After any other end the process goes too, and it writes until then.
        let is_cleared = event == "SessionEnd" && hook["reason"] == "clear";
        (!is_cleared && agent.is_running()).then_some(())?;
    }
}

fn time_of(record: &Value) -> Option<Timestamp> {
    text(&record["timestamp"]).parse().ok()
}

#[derive(Default)]
struct Chat {
    is_in_turn: bool,
    shown_until: Option<Timestamp>,
    /// Gemini writes a response again whenever one of its calls changes. This is the last one's id.
    response: String,
    is_counted: bool,
    calls: Vec<(Call, ToolStatus)>,
    asked: Option<Request>,
    last_key: u64,
}

impl Chat {
    async fn read_past(&mut self, tail: &mut Tail) -> Vec<Event> {
        let mut history = History::new(self.shown_until);
        while let Some(records) = tail.read().await {
            records.iter().for_each(|record| history.add(time_of(record), self.read(record)));
        }
        history.into_events()
    }

    fn begin_turn(&mut self, events: &mut Vec<Event>) {
        events
            .extend((!std::mem::replace(&mut self.is_in_turn, true)).then_some(Event::TurnStarted));
    }

    fn end_turn(&mut self, outcome: Outcome, events: &mut Vec<Event>) {
        self.withdraw(events);
        events.extend(std::mem::take(&mut self.is_in_turn).then_some(Event::TurnEnded(outcome)));
    }

    fn withdraw(&mut self, events: &mut Vec<Event>) {
        events.extend(self.asked.take().map(|request| Event::Withdrawn(request.key)));
    }

    /// Gemini records a yes only when the call has ended, so a long command is looked for.
    fn runs_what_it_asked(&self, agent: Process) -> bool {
        let Some(Request { ask: Ask::Command { command, .. }, .. }) = &self.asked else {
            return false;
        };
        let runs_it = |pid| Process::with_id(pid).words().iter().any(|word| word.contains(command));
        platform::descendants(agent.pid).into_iter().any(runs_it)
    }

    fn ask(&mut self, details: &Value, events: &mut Vec<Event>) {
        self.withdraw(events);
        let open = self.calls.iter().filter(|(_, status)| status.is_open());
        let is_it = |request: &Request| match &request.ask {
            Ask::Command { command, .. } => details["command"] == **command,
            Ask::Edit { paths } => {
                paths.iter().any(|path| text(&details["filePath"]).ends_with(path))
            }
            _ => !matches!(text(&details["type"]), "exec" | "edit"),
        };
        let request = open.map(|(call, _)| call.request(Native::Gemini)).find(is_it);
        let request = request.unwrap_or_else(|| Request {
            title: text(&details["title"]).to_owned(),
            ask: match some_text(&details["command"]) {
                Some(command) => Ask::Command { command, cwd: None },
                None => Ask::Other { detail: text(&details["filePath"]).to_owned() },
            },
            ..Request::default()
        });
        self.last_key += 1;
        let request = Request { key: self.last_key, reach: Reach::Nobody, ..request };
        events.push(Event::Asked(Box::new(self.asked.insert(request).clone())));
    }

    fn read(&mut self, record: &Value) -> Vec<Event> {
        let (id, content, mut events) = (text(&record["id"]), &record["content"], Vec::new());
        let parts = || String::from_iter(list(content).iter().map(|part| text(&part["text"])));
        let words = some_text(content).unwrap_or_else(parts);
        let prose = |key: String, kind, words| Event::Prose {
            key,
            kind,
            by: None,
            text: Text::Append(words),
        };
        match text(&record["type"]) {
            "user" if !words.starts_with("<session_context>") => {
                events.push(prose(id.to_owned(), Prose::Prompt, words));
            }
            "gemini" => {
                if std::mem::replace(&mut self.response, id.to_owned()) != id {
                    self.is_counted = false;
                    self.calls.clear();
                    let thoughts =
                        list(&record["thoughts"]).iter().map(|it| text(&it["description"]));
                    let thoughts = Vec::from_iter(thoughts).join("\n\n");
                    events.push(prose(format!("{id} thoughts"), Prose::Reasoning, thoughts));
                    events.push(prose(id.to_owned(), Prose::Message, words));
                    events.extend(some_text(&record["model"]).map(Event::Model));
                }
                list(&record["toolCalls"])
                    .iter()
                    .for_each(|call| self.read_call(call, &mut events));
                if record["tokens"].is_object() && !std::mem::replace(&mut self.is_counted, true) {
                    events.push(usage(record));
                }
            }
            "info" if words == "Request cancelled." => {
                self.end_turn(Outcome::Interrupted, &mut events)
            }
            "error" if self.is_in_turn => self.end_turn(Outcome::Failed(words), &mut events),
            "error" => events.push(Event::Notice(Level::Error, words)),
            _ => {}
        }
        self.shown_until = self.shown_until.max(time_of(record).filter(|_| !events.is_empty()));
        events
    }

    fn read_call(&mut self, written: &Value, events: &mut Vec<Event>) {
        let status = match text(&written["status"]) {
            "success" => ToolStatus::Done,
            "error" => ToolStatus::Failed,
            "cancelled" => ToolStatus::Declined,
            _ => ToolStatus::Running,
        };
        let (id, name) = (text(&written["id"]).to_owned(), text(&written["name"]).to_owned());
        let call = Call { id, name, input: written["args"].clone(), by: None };
        let known = self.calls.iter().position(|(known, _)| known.id == call.id);
        if known.map(|index| self.calls.remove(index).1) != Some(status) {
            let is_asked = |it: &Request| it.tool.as_ref().is_none_or(|tool| *tool == call.id);
            if !status.is_open() && self.asked.as_ref().is_some_and(is_asked) {
                self.withdraw(events);
            }
            let mut told = call.told(status, false);
            told.edits.take_if(|_| known.is_some());
            events.push(Event::Tool(told));
            let response = &written["result"][0]["functionResponse"]["response"];
            let output = some_text(&response["output"]).or(some_text(&response["error"]));
            let bare = |it: String| {
                it.replace("<untrusted_context>\n", "").replace("</untrusted_context>", "")
            };
            events.extend(
                output.map(|it| Event::Output {
                    key: call.id.clone(),
                    text: Text::Replace(bare(it)),
                }),
            );
        }
        self.calls.push((call, status));
    }
}

fn usage(record: &Value) -> Event {
    let count = |name| record["tokens"][name].as_u64().unwrap_or_default();
    let tokens = Tokens {
        input: count("input").saturating_add(count("tool")),
        cache_read: count("cached"),
        cache_write: 0,
        output: count("output").saturating_add(count("thoughts")),
        reasoning: count("thoughts"),
    };
    Event::Usage(Box::new(Report {
        counted: Counted::Added(tokens),
        model: some_text(&record["model"]),
        service: Service { one_request: true, ..Service::default() },
        ..Report::default()
    }))
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(records: &[Value]) -> Vec<Event> {
    let (mut chat, mut events) = (Chat::default(), Vec::new());
    for record in records {
        events.extend(chat.read(record));
        if record["notification_type"] == "ToolPermission" {
            chat.begin_turn(&mut events);
            chat.ask(&record["details"], &mut events);
        }
    }
    events
}
