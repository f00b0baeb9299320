//! The one table of what is served. No tool answers a request, and none takes a mode, a budget
//! or an agent's arguments, with which a caller could get around the user's rules.

use std::pin::Pin;
use std::sync::Arc;

use anyhow::Result;
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::Value;

use super::handlers::{self, Call};
use super::schema::{self, Kind, Parameter, optional, required};
use super::transcript;

type Handling = Pin<Box<dyn Future<Output = Result<Value>> + Send>>;

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// It changes nothing, and is of use only with the tools that do.
    Waits,
    /// It sets an agent to work, which may do all that the user's rules allow.
    Prompts,
    /// It cuts an agent's work short.
    Halts,
}

pub struct Definition {
    pub name: &'static str,
    title: &'static str,
    about: &'static str,
    effect: Effect,
    pub parameters: &'static [Parameter],
    result: fn() -> Value,
    pub handler: fn(Call) -> Handling,
}

const SESSION: Parameter = required("session", Kind::Text, "The session's id or name");

const TOOLS: &[Definition] = &[
    Definition {
        name: "list_sessions",
        title: "List sessions",
        about: "Lists the agents' sessions with their state, tokens and cost. A session in the \
                state `waiting` needs an answer from the user.",
        effect: Effect::Reads,
        parameters: &[optional("all", Kind::Flag, "Include stopped sessions")],
        result: || schema::list_of("sessions", schema::session()),
        handler: |call| Box::pin(handlers::list_sessions(call)),
    },
    Definition {
        name: "read_transcript",
        title: "Read a transcript",
        about: "Reads one page of a session's prompts, messages and tool calls, oldest first. \
                Unless `next` is null, pass its `from` and `offset` to read on.",
        effect: Effect::Reads,
        parameters: &[
            SESSION,
            optional("from", Kind::Count(0, u32::MAX), "The first item to read; 0 by default"),
            optional("offset", Kind::Count(0, u32::MAX), "Bytes of that item's text to skip"),
            optional("limit", Kind::Count(1, 200), "The most items to return; 50 by default"),
        ],
        result: schema::transcript_page,
        handler: |call| Box::pin(transcript::read(call)),
    },
    Definition {
        name: "list_requests",
        title: "List pending requests",
        about: "Lists the commands, edits, tool calls and questions that agents are waiting on, \
                oldest first. Only the user can answer them.",
        effect: Effect::Reads,
        parameters: &[],
        result: || schema::list_of("requests", schema::request()),
        handler: |call| Box::pin(handlers::list_requests(call)),
    },
    Definition {
        name: "read_costs",
        title: "Read costs",
        about: "Sums tokens and money. `usd` is null for what has no price, which is not zero.",
        effect: Effect::Reads,
        parameters: &[
            optional(
                "by",
                Kind::OneOf(&["session", "turn", "day", "model", "agent", "project", "sub_agent"]),
                "What to sum by; session by default",
            ),
            optional("since", Kind::Text, "today, 7d, 12h, a date, or a time in RFC 3339"),
            optional("session", Kind::Text, "Only this session, by id or name"),
        ],
        result: schema::statement,
        handler: |call| Box::pin(handlers::read_costs(call)),
    },
    Definition {
        name: "search",
        title: "Search transcripts",
        about: "Finds text in the transcripts of all sessions. A hit's `item` is a `from` for \
                read_transcript.",
        effect: Effect::Reads,
        parameters: &[required("text", Kind::Text, "What to look for")],
        result: || schema::list_of("hits", schema::hit()),
        handler: |call| Box::pin(handlers::search(call)),
    },
    Definition {
        name: "start_session",
        title: "Start a session",
        about: "Starts an agent on the user's deck, under their rules and budgets, and returns at \
                once. Follow it with wait_for_session.",
        effect: Effect::Prompts,
        parameters: &[
            required("agent", Kind::Text, "An agent of the user's config, such as codex or claude"),
            optional("prompt", Kind::Text, "Its first prompt"),
            optional("cwd", Kind::Text, "The folder to work in; this server's by default"),
            optional("name", Kind::Text, "A name for the session"),
            optional("model", Kind::Text, "A model other than the agent's default"),
            optional("worktree", Kind::Flag, "Give it a branch and a git worktree of its own"),
        ],
        result: schema::session,
        handler: |call| Box::pin(handlers::start_session(call)),
    },
    Definition {
        name: "send_prompt",
        title: "Send a prompt",
        about: "Sends a prompt to a running session, or queues it if the agent is busy.",
        effect: Effect::Prompts,
        parameters: &[SESSION, required("prompt", Kind::Text, "What to tell the agent")],
        result: schema::session,
        handler: |call| Box::pin(handlers::send_prompt(call)),
    },
    Definition {
        name: "wait_for_session",
        title: "Wait for a session",
        about: "Returns the session once it is neither starting nor working, or as it is when \
                the time is up. Its `state` tells which.",
        effect: Effect::Waits,
        parameters: &[
            SESSION,
            optional("timeout_seconds", Kind::Count(0, 3600), "The longest wait; 50 by default"),
        ],
        result: schema::session,
        handler: |call| Box::pin(handlers::wait_for_session(call)),
    },
    Definition {
        name: "interrupt_session",
        title: "Interrupt a session",
        about: "Ends a session's running turn, if it has one. The session stays open.",
        effect: Effect::Halts,
        parameters: &[SESSION],
        result: schema::session,
        handler: |call| Box::pin(handlers::interrupt_session(call)),
    },
];

pub fn offered(control: bool) -> impl Iterator<Item = &'static Definition> {
    TOOLS.iter().filter(move |tool| control || tool.effect == Effect::Reads)
}

impl Definition {
    pub fn listed(&self) -> Tool {
        let read_only = matches!(self.effect, Effect::Reads | Effect::Waits);
        let hints = ToolAnnotations::new()
            .read_only(read_only)
            .destructive(!read_only)
            .idempotent(self.effect != Effect::Prompts)
            .open_world(self.effect == Effect::Prompts);
        let shared = |schema: Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
        Tool::new(self.name, self.about, shared(schema::arguments(self.parameters)))
            .with_title(self.title)
            .with_raw_output_schema(shared((self.result)()))
            .with_annotations(hints)
    }
}
