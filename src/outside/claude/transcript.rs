//! The lines of Claude's transcript as events, and the turns that they and the registry show.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::registry::Status;
use crate::agent::{list, some_text, text, tokens_from_anthropic};
use crate::cost::{Counted, Report, Service, Tokens};
use crate::outside::tools::Call;
use crate::session::{AgentMode, Asks, Event, Level, Outcome, Prose, Text, ToolStatus};

/// The transcript can be this far behind the registry.
const LAG: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Turn {
    outcome: Option<Outcome>,
    awaits_response: bool,
    idle_since: Option<Instant>,
}

#[derive(Default)]
pub struct Fold {
    turn: Option<Turn>,
    /// The calls that have no result yet, oldest first.
    pub open_calls: Vec<Call>,
    /// Each line of a response repeats its usage, so the last of each writer is kept.
    last_response: HashMap<Option<String>, (String, Tokens)>,
    model: String,
    mode: String,
}

impl Fold {
    pub fn is_in_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Only the registry knows whether the last turn of the history still runs.
    pub fn end_history(&mut self) {
        self.turn = None;
    }

    pub fn begin_turn(&mut self, events: &mut Vec<Event>) {
        if self.turn.is_none() {
            self.turn = Some(Turn::default());
            events.push(Event::TurnStarted);
        }
    }

    pub fn follow_status(&mut self, status: Status, now: Instant, events: &mut Vec<Event>) {
        if status == Status::Busy {
            self.begin_turn(events);
        }
        let Some(turn) = &mut self.turn else { return };
        turn.idle_since = (status == Status::Idle).then(|| turn.idle_since.unwrap_or(now));
        if turn.idle_since.is_some_and(|since| turn.outcome.is_some() || now - since > LAG) {
            self.end_turn(events);
            let abandoned = |call: Call| Event::Tool(call.told(ToolStatus::Abandoned, false));
            events.extend(self.open_calls.extract_if(.., |call| call.by.is_none()).map(abandoned));
        }
    }

    fn end_turn(&mut self, events: &mut Vec<Event>) {
        let Some(turn) = self.turn.take() else { return };
        // Esc before the first response takes the prompt back, and leaves no line.
        let unsaid = if turn.awaits_response { Outcome::Interrupted } else { Outcome::Completed };
        events.push(Event::TurnEnded(turn.outcome.unwrap_or(unsaid)));
    }

    fn note_outcome(&mut self, outcome: Outcome) {
        if let Some(turn) = &mut self.turn {
            turn.outcome.get_or_insert(outcome);
        }
    }

    /// `by` names the sub-agent whose file the line is from.
    pub fn read(&mut self, line: &Value, by: Option<&str>) -> Vec<Event> {
        let mut events = Vec::new();
        match (text(&line["type"]), text(&line["subtype"]), by) {
            ("assistant", ..) => self.response(line, by.map(str::to_owned), &mut events),
            ("user", ..) => self.user_line(line, by.is_some(), &mut events),
            (_, _, Some(_)) => {}
            ("system", "turn_duration", _) => self.note_outcome(Outcome::Completed),
            ("system", "compact_boundary", _) => events.push(Event::Compacted),
            ("attachment", ..) if line["attachment"]["type"] == "queued_command" => {
                self.typed(line, &words(&line["attachment"]["prompt"]), &mut events);
            }
            ("permission-mode", ..) => self.note_mode(text(&line["permissionMode"]), &mut events),
            ("ai-title" | "custom-title", ..) => {
                let title = some_text(&line["customTitle"]).or(some_text(&line["aiTitle"]));
                events.extend(title.map(Event::Titled));
            }
            _ => {}
        }
        events
    }

    pub fn note_mode(&mut self, name: &str, events: &mut Vec<Event>) {
        if name.is_empty() || name == self.mode {
            return;
        }
        name.clone_into(&mut self.mode);
        let asks = match name {
            "bypassPermissions" | "dontAsk" => Asks::Nothing,
            "acceptEdits" => Asks::Commands,
            // Its own lists of what is allowed are in force there.
            _ => Asks::Unknown,
        };
        events.push(Event::Mode(AgentMode { name: name.into(), asks, ..AgentMode::default() }));
    }

    fn response(&mut self, line: &Value, by: Option<String>, events: &mut Vec<Event>) {
        let message = &line["message"];
        if line["isApiErrorMessage"] == true {
            let cause = words(&message["content"]);
            return match by {
                None => self.note_outcome(Outcome::Failed(cause)),
                Some(name) => events.push(Event::Notice(Level::Error, format!("{name}: {cause}"))),
            };
        }
        let model = text(&message["model"]);
        if by.is_none() && !model.starts_with('<') {
            self.turn.iter_mut().for_each(|turn| *turn = Turn::default());
            if std::mem::replace(&mut self.model, model.to_owned()) != model {
                events.push(Event::Model(model.to_owned()));
            }
        }
        for (index, block) in list(&message["content"]).iter().enumerate() {
            let prose = |kind, field| Event::Prose {
                key: format!("{} {index}", text(&line["uuid"])),
                kind,
                by: by.clone(),
                text: Text::Append(text(&block[field]).to_owned()),
            };
            match text(&block["type"]) {
                "text" => events.push(prose(Prose::Message, "text")),
                "thinking" => events.push(prose(Prose::Reasoning, "thinking")),
                "tool_use" => {
                    let (id, name) = (text(&block["id"]).into(), text(&block["name"]).into());
                    let call = Call { id, name, input: block["input"].clone(), by: by.clone() };
                    events.push(Event::Tool(call.told(ToolStatus::Running, false)));
                    self.open_calls.push(call);
                }
                _ => {}
            }
        }
        events.extend(self.usage(message, by));
    }

    fn usage(&mut self, message: &Value, by: Option<String>) -> Option<Event> {
        let (id, usage) = (text(&message["id"]), &message["usage"]);
        let tokens = tokens_from_anthropic(&[usage]);
        let last = self.last_response.insert(by.clone(), (id.to_owned(), tokens));
        let counted = last.filter(|(last, _)| last == id).map(|(_, counted)| counted);
        let added = Some(tokens - counted.unwrap_or_default()).filter(|it| it.total() > 0)?;
        let hourly = usage["cache_creation"]["ephemeral_1h_input_tokens"].as_u64();
        Some(Event::Usage(Box::new(Report {
            counted: Counted::Added(added),
            model: some_text(&message["model"]),
            sub_agent: by,
            service: Service {
                one_request: counted.is_none(),
                tier: some_text(&usage["speed"]),
                cache_write_1h: hourly.unwrap_or_default().min(added.cache_write),
            },
            ..Report::default()
        })))
    }

    fn user_line(&mut self, line: &Value, is_sub_agents: bool, events: &mut Vec<Event>) {
        let content = &line["message"]["content"];
        let results = list(content).iter().filter(|block| block["type"] == "tool_result");
        results.clone().for_each(|result| self.result(result, line, events));
        let is_hidden = line["isMeta"] == true || line["isCompactSummary"] == true;
        if results.count() == 0 && !is_hidden && !is_sub_agents {
            self.note_mode(text(&line["permissionMode"]), events);
            self.typed(line, &words(content), events);
        }
    }

    fn typed(&mut self, line: &Value, words: &str, events: &mut Vec<Event>) {
        let notice = |text: String| Event::Notice(Level::Info, text);
        if words.starts_with("[Request interrupted by user") {
            self.note_outcome(Outcome::Interrupted);
        } else if let Some(command) =
            tagged(words, "command-name").filter(|_| words.starts_with('<'))
        {
            let arguments = tagged(words, "command-args").unwrap_or_default();
            events.push(notice(format!("{command} {arguments}").trim_end().to_owned()));
        } else if words.starts_with("<bash-input>") {
            events.push(notice(format!("! {}", tagged(words, "bash-input").unwrap_or_default())));
        } else if words.starts_with("<task-notification>") {
            events
                .push(notice(tagged(words, "summary").unwrap_or("A background task ended").into()));
        } else if !["<local-command-", "<bash-std", "/compact"]
            .iter()
            .any(|it| words.starts_with(it))
        {
            if self.turn.as_ref().is_some_and(|turn| turn.outcome.is_some()) {
                self.end_turn(events);
            }
            self.begin_turn(events);
            self.turn = Some(Turn { awaits_response: true, ..Turn::default() });
            let (key, text) = (text(&line["uuid"]).to_owned(), Text::Append(words.to_owned()));
            events.push(Event::Prose { key, kind: Prose::Prompt, by: None, text });
        }
    }

    fn result(&mut self, result: &Value, line: &Value, events: &mut Vec<Event>) {
        let is_it = |call: &Call| result["tool_use_id"] == *call.id;
        let Some(index) = self.open_calls.iter().position(is_it) else { return };
        let (call, output) = (self.open_calls.remove(index), words(&result["content"]));
        let is_denied = line["toolDenialKind"].is_string()
            || line["permissionDecision"]["decision"] == "reject";
        let status = match result["is_error"] == true {
            true if is_denied => ToolStatus::Declined,
            true => ToolStatus::Failed,
            false => ToolStatus::Done,
        };
        let mut told = call.told(status, output.starts_with("<tool_use_error>"));
        let exit = output.strip_prefix("Exit code ").filter(|_| status == ToolStatus::Failed);
        told.tool.exit_code = exit.and_then(|rest| rest.lines().next()?.parse().ok());
        // The diff that was worked out before the edit is the true one.
        told.edits = None;
        events.push(Event::Tool(told));
        if !is_denied && line["toolUseResult"]["isAsync"] != true {
            events.push(Event::Output { key: call.id, text: Text::Replace(output) });
        }
    }
}

/// The text of content that is a string or a list of blocks.
fn words(content: &Value) -> String {
    let block =
        |it: &Value| some_text(&it["text"]).unwrap_or_else(|| format!("[{}]", text(&it["type"])));
    let blocks = || Vec::from_iter(list(content).iter().map(block)).join("\n");
    some_text(content).unwrap_or_else(blocks)
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0)
}
