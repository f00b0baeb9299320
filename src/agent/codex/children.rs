//! Sub-agents, each of which works in a thread of its own.

use super::wire::items::SubAgentActivity;
use super::{Codex, non_empty};
use crate::agent::connection::{Port, explain};
use crate::rpc::Fault;
use crate::session::{Event, Level, Outcome, Tool, ToolCall, ToolKind, ToolStatus};

#[derive(Default)]
pub struct Child {
    name: Option<String>,
    pub model: Option<String>,
    /// This model answers in place of `model` until the sub-agent's turn ends.
    pub rerouted_model: Option<String>,
    pub turn: Option<String>,
}

impl Codex {
    /// The name of the sub-agent that owns this thread, if it is not our own.
    pub(super) fn author(&self, thread: &str) -> Option<String> {
        let name = || self.children.get(thread).and_then(|child| child.name.clone());
        self.is_child(thread).then(|| name().unwrap_or_else(|| "sub-agent".into()))
    }

    pub(super) fn is_child(&self, thread: &str) -> bool {
        !thread.is_empty() && !self.thread.is_empty() && thread != self.thread
    }

    pub(super) fn link_child(&mut self, activity: &SubAgentActivity, port: &mut Port) {
        let thread = &activity.agent_thread_id;
        if self.is_child(thread) {
            let child = self.children.entry(thread.to_owned()).or_default();
            child.name = activity.agent_path.rsplit('/').next().map(str::to_owned);
            child.model = non_empty(&activity.model).or(child.model.take());
            self.show_child(thread, port);
        }
    }

    /// Each sub-agent has one row, which runs while its thread has a turn.
    fn show_child(&self, thread: &str, port: &mut Port) {
        let is_running = self.children.get(thread).is_some_and(|child| child.turn.is_some());
        let tool = Tool {
            kind: ToolKind::Agent,
            title: self.author(thread).unwrap_or_default(),
            status: if is_running { ToolStatus::Running } else { ToolStatus::Done },
            ..Tool::default()
        };
        port.emit(Event::Tool(Box::new(ToolCall {
            key: thread.into(),
            tool,
            ..ToolCall::default()
        })));
    }

    /// A sub-agent has begun this turn, or ended its last one.
    pub(super) fn child_turn(&mut self, thread: &str, turn: Option<String>, port: &mut Port) {
        let is_running = turn.is_some();
        self.seen_turns.extend(turn.clone());
        let child = self.children.entry(thread.to_owned()).or_default();
        child.turn = turn;
        child.rerouted_model = None;
        if is_running && self.turn.is_none() {
            self.begin_turn();
            port.emit(Event::TurnStarted);
            self.end_turn(Outcome::Completed, port);
        }
        self.show_child(thread, port);
        if !is_running {
            self.cancel_requests_of(Some(thread), port);
            self.items.end_turn(thread, port);
            self.end_turn_if_idle(port);
        } else if self.turn.as_ref().is_some_and(|turn| turn.interrupting) {
            self.interrupt_thread(thread.to_owned(), port);
        }
    }

    /// The session's turn must not wait for good for a sub-agent whose end we missed.
    pub(super) fn child_not_interrupted(&mut self, thread: &str, fault: &Fault, port: &mut Port) {
        let is_running = self.children.get(thread).is_some_and(|child| child.turn.is_some());
        if let Some(name) = self.author(thread).filter(|_| is_running) {
            port.notice(Level::Warning, format!("Could not interrupt {name}: {}", explain(fault)));
            self.child_turn(thread, None, port);
        }
    }
}
