//! Turns. One begins with our prompt, or when the agent sets to work by itself.

use std::collections::HashSet;
use std::time::Duration;

use agent_client_protocol_schema::v1::StopReason;
use serde::Deserialize;
use serde_json::{Value, json};

use super::usage::Ending;
use super::{Acp, Call, Phase, faults};
use crate::agent::connection::Port;
use crate::agent::{attach, text};
use crate::rpc::Fault;
use crate::session::{Event, Level, Outcome};

/// The silence of an unprompted turn is measured in ticks of this length.
const TICK: Duration = Duration::from_secs(1);
/// An inferred turn ends after this many silent ticks, which leave the model time to go on.
const QUIET_TICKS: u32 = 5;
/// An inferred turn ends after this many even with a call open, whose end may never be told.
const STALLED_TICKS: u32 = 60;
/// An unprompted turn that was cancelled ends after this many, if the agent does not end it.
const CANCELLED_TICKS: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The turn ends with the reply to our prompt.
    Prompted,
    /// The agent has said that it is running, and will say when it is idle.
    Announced,
    /// Tool calls or requests show that the agent works, and only silence shows that it is done.
    Inferred,
}

/// What an agent that tells its state has last told.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Activity {
    #[default]
    Idle,
    Running,
}

/// How the last turn ended, where that bears on what follows it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Aftermath {
    #[default]
    Nothing,
    /// A prompt was cancelled, and the agent may yet say that it runs before it is idle.
    Cancelled,
    /// A turn that nobody prompted has ended since the last prompt.
    Unprompted,
}

pub struct Turn {
    origin: Origin,
    pub cancelling: bool,
    pub used_tools: bool,
    /// An unprompted turn has no reply, so its error is kept from the agent's messages.
    pub fault: Option<Fault>,
    /// The agent's ids for the calls that an inferred turn waits for.
    open_calls: HashSet<String>,
    silent_ticks: u32,
}

impl Turn {
    fn new(origin: Origin) -> Turn {
        Turn {
            origin,
            cancelling: false,
            used_tools: false,
            fault: None,
            open_calls: HashSet::new(),
            silent_ticks: 0,
        }
    }

    pub fn note_heard(&mut self) {
        self.silent_ticks = 0;
    }

    /// How many silent ticks end the turn, if any number does.
    fn patience(&self) -> Option<u32> {
        match self.origin {
            Origin::Prompted => None,
            _ if self.cancelling => Some(CANCELLED_TICKS),
            Origin::Announced => None,
            Origin::Inferred if self.open_calls.is_empty() => Some(QUIET_TICKS),
            Origin::Inferred => Some(STALLED_TICKS),
        }
    }
}

impl Acp {
    /// A prompt takes over any unprompted turn: the agent folds it in or queues it, and replies
    /// when both are done.
    pub(super) fn prompt(&mut self, text: String, port: &mut Port) {
        // The end of an unprompted turn may have crossed this prompt, and have been taken for
        // its end. The session ignores this event if it is still in the prompt's turn.
        if std::mem::take(&mut self.aftermath) == Aftermath::Unprompted {
            port.emit(Event::TurnStarted);
        }
        let used_tools = self.turn.as_ref().is_some_and(|turn| turn.used_tools);
        self.turn = Some(Turn { used_tools, ..Turn::new(Origin::Prompted) });
        self.stream.end();
        let takes_images = self.agent["agentCapabilities"]["promptCapabilities"]["image"] == true;
        let images = attach(&mut self.images, takes_images, port).into_iter();
        let mut blocks = vec![json!({"type": "text", "text": text})];
        blocks.extend(images.map(
            |image| json!({"type": "image", "mimeType": image.media_type, "data": image.base64}),
        ));
        let params = json!({"sessionId": self.session, "prompt": blocks});
        self.calls.insert(port.call_within("session/prompt", params, None), Call::Prompt);
    }

    pub(super) fn interrupt(&mut self, port: &mut Port) {
        self.cancel_turn(port);
        self.cancel_questions(port);
    }

    pub(super) fn cancel_turn(&mut self, port: &mut Port) {
        if let Some(turn) = &mut self.turn {
            turn.cancelling = true;
            turn.note_heard();
        }
        // An agent can work without a sign, so the cancel goes out in any case.
        if self.phase == Phase::Ready {
            port.notify("session/cancel", json!({"sessionId": self.session}));
        }
    }

    /// Gemini does not end a cancelled turn until its requests are answered.
    pub(super) fn cancel_questions(&mut self, port: &mut Port) {
        self.cancel_requests(port);
        self.cancel_cursor_requests(port);
        self.withdraw_sign_in(port);
    }

    /// The agent is at work, so a turn begins unless one is under way.
    pub(super) fn note_work(&mut self, port: &mut Port) {
        if self.turn.is_some() || self.phase != Phase::Ready {
            return;
        }
        self.turn = Some(Turn::new(match self.activity {
            Activity::Running => Origin::Announced,
            Activity::Idle => Origin::Inferred,
        }));
        self.stream.end();
        port.emit(Event::TurnStarted);
        self.wind_clock(port);
    }

    /// Takes a `tool_call` or a `tool_call_update`, before it is shown.
    pub(super) fn note_call(&mut self, update: &Value, port: &mut Port) {
        let status = text(&update["status"]);
        // A late update or a failure to start something is no new work.
        if update["sessionUpdate"] == "tool_call" && status != "failed" {
            self.note_work(port);
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.origin == Origin::Inferred) else {
            return;
        };
        let id = text(&update["toolCallId"]);
        if matches!(status, "completed" | "failed") {
            turn.open_calls.remove(id);
        } else if update["sessionUpdate"] == "tool_call" || !status.is_empty() {
            turn.open_calls.insert(id.to_owned());
        }
    }

    pub(super) fn note_activity(&mut self, activity: Activity, port: &mut Port) {
        let before = std::mem::replace(&mut self.activity, activity);
        match (activity, &mut self.turn) {
            (Activity::Running, Some(turn)) if turn.origin == Origin::Inferred => {
                turn.origin = Origin::Announced;
            }
            (Activity::Running, None)
                if before == Activity::Idle && self.aftermath != Aftermath::Cancelled =>
            {
                self.note_work(port);
            }
            (Activity::Idle, Some(turn)) if turn.origin != Origin::Prompted => {
                self.end_unprompted_turn(port);
            }
            (Activity::Idle, None) if self.aftermath == Aftermath::Cancelled => {
                self.aftermath = Aftermath::Nothing;
            }
            _ => {}
        }
    }

    fn wind_clock(&mut self, port: &mut Port) {
        if !self.calls.values().any(|call| matches!(call, Call::Tick)) {
            self.calls.insert(port.alarm(TICK), Call::Tick);
        }
    }

    pub(super) fn tick(&mut self, port: &mut Port) {
        let waits_for_user = !self.asked.is_empty() || !self.cursor_requests.is_empty();
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.origin != Origin::Prompted) else {
            return;
        };
        turn.silent_ticks = if waits_for_user { 0 } else { turn.silent_ticks + 1 };
        if turn.patience().is_some_and(|patience| turn.silent_ticks >= patience) {
            self.end_unprompted_turn(port);
        } else {
            self.wind_clock(port);
        }
    }

    fn end_unprompted_turn(&mut self, port: &mut Port) {
        let fault = self.turn.as_mut().and_then(|turn| turn.fault.take());
        self.end_turn(fault.map_or(Ok(None), Err), port);
        self.aftermath = Aftermath::Unprompted;
    }

    /// `reply` holds the result of our prompt, if the turn had one.
    pub(super) fn end_turn(&mut self, reply: Result<Option<Value>, Fault>, port: &mut Port) {
        let turn = self.turn.take().unwrap_or_else(|| Turn::new(Origin::Prompted));
        self.cancel_requests(port);
        self.cancel_cursor_requests(port);
        self.tools.abandon_open(port);
        // A message that was cut off may be in no record of the agent's.
        let is_whole = self.profile.forking.at_message && !turn.cancelling && reply.is_ok();
        if let Some(id) = self.stream.last_message().filter(|_| is_whole) {
            port.emit(Event::Mark(id));
        }
        self.stream.end();
        let outcome = match &reply {
            // opencode answers a cancel during a retry with `end_turn`.
            _ if turn.cancelling => Outcome::Interrupted,
            Ok(Some(result)) => stop_reason(&result["stopReason"], port),
            Ok(None) => Outcome::Completed,
            Err(fault) => Outcome::Failed(self.describe(fault)),
        };
        let ending = Ending {
            result: reply.as_ref().ok().and_then(Option::as_ref),
            was_interrupted: outcome == Outcome::Interrupted,
            used_tools: turn.used_tools,
        };
        self.usage.end_turn(&ending, &self.scope(), port);
        if turn.cancelling {
            self.aftermath = Aftermath::Cancelled;
        } else if reply.as_ref().is_err_and(faults::blocks_later_turns) {
            port.emit(Event::Blocked);
        }
        port.emit(Event::TurnEnded(outcome));
    }
}

fn stop_reason(reason: &Value, port: &mut Port) -> Outcome {
    let warning = match StopReason::deserialize(reason) {
        Ok(StopReason::EndTurn) => return Outcome::Completed,
        Ok(StopReason::Cancelled) => return Outcome::Interrupted,
        Ok(StopReason::Refusal) => return Outcome::Failed("The model refused to go on".into()),
        Ok(StopReason::MaxTokens) => "The reply was cut off at the model's token limit".into(),
        Ok(StopReason::MaxTurnRequests) => "The turn stopped at the agent's request limit".into(),
        _ if reason.is_null() => return Outcome::Completed,
        _ => format!("The turn ended with \"{}\"", text(reason)),
    };
    port.notice(Level::Warning, warning);
    Outcome::Completed
}
