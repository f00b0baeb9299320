//! Requests for approval, their answers, and the record of who decided.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ApprovalId, Form, Provenance, Reach, SessionId};
use crate::diff::{Edit, FileDiff, Hazard, Writing, is_divisible};
use crate::rules::{Pattern, Risk, Rule, Subject, Target, is_computed};

/// A request as the agent made it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// Names the request between one process's dialect and the hub.
    pub key: u64,
    /// The key of the tool call that it is about.
    pub tool: Option<String>,
    pub by: Option<String>,
    pub title: String,
    pub reason: Option<String>,
    pub ask: Ask,
    pub edits: Vec<Edit>,
    /// The agent turns the edits into bytes in this way.
    pub writing: Writing,
    pub choices: Vec<Choice>,
    /// What accepting grants beyond the command or the edits. No rule allows such a request.
    pub also_grants: Option<String>,
    /// It calls a tool that a trusted MCP server marks as read-only.
    pub is_trusted_read: bool,
    /// The request may run or change something that `ask` does not spell out for the rules.
    pub unreadable: Option<Unreadable>,
    pub reach: Reach,
    /// The agent takes the note of a decline with the answer, and not as a prompt.
    pub takes_note: bool,
}

/// What a request may be, of which the rules could not read the substance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unreadable {
    Command,
    Edit,
    /// The agent does not even say which kind of tool it is.
    Anything,
}

impl Unreadable {
    /// Whether a rule with this pattern might have matched, had the request been readable.
    pub fn may_hide(self, pattern: &Pattern) -> bool {
        matches!(
            (self, pattern),
            (Unreadable::Anything, _)
                | (Unreadable::Command, Pattern::Command(_))
                | (Unreadable::Edit, Pattern::Edit(_))
        )
    }
}

impl Request {
    /// What the rules cannot read of the request, whether or not its dialect has noticed.
    pub fn blind_spot(&self) -> Option<Unreadable> {
        self.unreadable.or(match &self.ask {
            Ask::Command { command, .. } if command.trim().is_empty() || is_computed(command) => {
                Some(Unreadable::Command)
            }
            Ask::Edit { paths } if paths.is_empty() => Some(Unreadable::Edit),
            _ => None,
        })
    }

    /// Whether accepting grants exactly what the rules can read, so that one of them may accept.
    pub fn is_plain(&self) -> bool {
        self.also_grants.is_none() && self.blind_spot().is_none()
    }

    /// The paths that the rules must know the way of: the files, or the command's folder.
    pub fn paths(&self) -> &[String] {
        match &self.ask {
            Ask::Edit { paths } => paths,
            Ask::Command { cwd, .. } => cwd.as_slice(),
            Ask::Mcp { .. } | Ask::Question(_) | Ask::Plan(_) | Ask::Other { .. } => &[],
        }
    }

    /// The request as the rules see it. `targets` are where its [`Request::paths`] lead.
    pub fn subject<'a>(&'a self, targets: &'a [Target]) -> Subject<'a> {
        match &self.ask {
            Ask::Command { command, .. } => {
                Subject::Command { text: command, cwd: targets.first() }
            }
            Ask::Edit { .. } => Subject::Edit(targets),
            Ask::Mcp { server, tool, .. } => Subject::Mcp { server, tool },
            Ask::Question(_) | Ask::Plan(_) | Ask::Other { .. } => Subject::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ask {
    Command {
        command: String,
        cwd: Option<String>,
    },
    /// `paths` has every file that is touched, also where no diff was sent.
    Edit {
        paths: Vec<String>,
    },
    Mcp {
        server: String,
        tool: String,
        detail: String,
    },
    Question(Form),
    /// The agent asks to go on from planning to doing. The plan is markdown.
    Plan(String),
    Other {
        detail: String,
    },
}

impl Default for Ask {
    fn default() -> Ask {
        Ask::Other { detail: String::new() }
    }
}

impl Ask {
    pub fn kind(&self) -> &'static str {
        match self {
            Ask::Command { .. } => "command",
            Ask::Edit { .. } => "edit",
            Ask::Mcp { .. } => "mcp",
            Ask::Question(_) => "question",
            Ask::Plan(_) | Ask::Other { .. } => "other",
        }
    }
}

/// One of the agent's own options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    pub effect: Effect,
}

impl Choice {
    pub fn once_among(choices: &[Choice]) -> Option<usize> {
        let allows_once = |&index: &usize| choices[index].effect == Effect::AllowOnce;
        let mut found = (0..choices.len()).filter(allows_once);
        found.next().filter(|_| found.next().is_none())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    AllowOnce,
    /// Allows more than this once, or does something that we do not know.
    AllowMore,
    DeclineOnce,
    DeclineMore,
}

/// A request as the user sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub session: SessionId,
    /// The revision rises when the card gains anything: another diff, arguments or a warning.
    /// An accept counts only for the revision that was seen.
    pub revision: u32,
    pub asked_at: Timestamp,
    pub by: Option<String>,
    pub title: String,
    pub reason: Option<String>,
    pub ask: Ask,
    pub diffs: Vec<FileDiff>,
    pub choices: Vec<Choice>,
    pub warnings: Vec<Warning>,
    /// These rules, all together, would allow it.
    pub suggestions: Vec<Rule>,
    pub source: Provenance,
    /// It can be answered only in the agent's own terminal.
    pub is_only_shown: bool,
}

impl Approval {
    /// The `reads` rule, if that alone would allow it.
    pub fn reads_rule(&self) -> Option<&Rule> {
        let [rule] = self.suggestions.as_slice() else { return None };
        (rule.pattern == Pattern::Reads && self.once().is_some()).then_some(rule)
    }

    /// Whether part of it can be accepted, or an amended version.
    pub fn is_divisible(&self) -> bool {
        matches!(self.ask, Ask::Edit { .. }) && !self.is_only_shown && is_divisible(&self.diffs)
    }

    /// The option that a plain accept means. Among several, only the user may choose.
    pub fn once(&self) -> Option<usize> {
        Choice::once_among(&self.choices)
    }
}

/// What a person should notice before answering a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    Stale,
    Mismatch,
    RemoteFile,
    UnreadableFile,
    NoDiff,
    Hazard { file: String, hazard: Hazard },
    AlsoAllows(String),
    Unreadable(Unreadable),
    Risk(Risk),
    AlsoWanted { by: String, file: String },
    AlreadyChanged { by: String, file: String },
}

impl Warning {
    pub fn is_damage(&self) -> bool {
        matches!(self, Warning::Hazard { hazard, .. } if hazard.is_damage())
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNCHECKED: &str = "Not checked against the disk";
        match self {
            Warning::Stale => write!(out, "Stale: the file has changed since the agent asked"),
            Warning::Mismatch => {
                write!(out, "The text that the agent replaces is not on disk as it says")
            }
            Warning::RemoteFile => write!(out, "{UNCHECKED}: the agent is remote"),
            Warning::UnreadableFile => write!(out, "{UNCHECKED}: the file cannot be read as text"),
            Warning::NoDiff => write!(out, "The agent sent no diff for this edit"),
            Warning::Hazard { file, hazard } => write!(out, "{file} {hazard}"),
            Warning::AlsoAllows(more) => write!(out, "Accepting also allows: {more}"),
            Warning::Unreadable(what) => out.write_str(match what {
                Unreadable::Command => "Your rules could not see which command this runs",
                Unreadable::Edit => "Your rules could not see which files this changes",
                Unreadable::Anything => "Your rules could not see what this runs or changes",
            }),
            Warning::Risk(risk) => risk.fmt(out),
            Warning::AlsoWanted { by, file } => {
                write!(out, "Session {by} also wants to change {file}")
            }
            Warning::AlreadyChanged { by, file } => write!(out, "Session {by} has changed {file}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// An index into the request's choices.
    Choose(usize),
    Form(Map<String, Value>),
    Decline,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub allowed: bool,
    /// The answer in words: the option's label, or "declined".
    pub answer: String,
    pub by: Decider,
    pub note: Option<String>,
    /// The diff of what we wrote in place of the edit, which the agent was then refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub written: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Deck,
    CommandLine,
    /// The rules that decided, as they are written.
    Rule(String),
    EditsMode,
    TrustedServer,
    /// The session reviews another's work, and may only read.
    ReadOnly,
    /// The `--approve` setting of a run with no screen.
    Run(Approve),
    /// It was settled in an outside session's own terminal, which does not always say how.
    Terminal,
    /// Nobody answered before the request ended.
    Nobody,
}

/// How the hub answers for a session that has no user to ask.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Approve {
    /// Accept what a rule allows, and decline the rest
    Rules,
    /// Accept all that no rule denies, and decline questions
    All,
    /// Decline everything
    None,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Accepted,
    Declined,
    Withdrawn,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Verdict::Accepted => "accepted",
            Verdict::Declined => "declined",
            Verdict::Withdrawn => "withdrawn",
        })
    }
}

impl fmt::Display for Decider {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Decider::Deck => write!(out, "you"),
            Decider::CommandLine => write!(out, "the command line"),
            Decider::Rule(rule) => write!(out, "rule {rule}"),
            Decider::EditsMode => write!(out, "edits mode"),
            Decider::TrustedServer => write!(out, "a trusted server's read-only hint"),
            Decider::ReadOnly => write!(out, "the read-only review"),
            Decider::Run(Approve::Rules) => write!(out, "--approve rules"),
            Decider::Run(Approve::All) => write!(out, "--approve all"),
            Decider::Run(Approve::None) => write!(out, "--approve none"),
            Decider::Terminal => write!(out, "its terminal"),
            Decider::Nobody => write!(out, "nobody"),
        }
    }
}

impl Decision {
    pub fn withdrawn() -> Decision {
        let answer = "withdrawn".into();
        Decision { allowed: false, answer, by: Decider::Nobody, note: None, written: None }
    }

    pub fn in_terminal() -> Decision {
        let answer = "answered in its terminal".into();
        Decision { answer, by: Decider::Terminal, ..Decision::withdrawn() }
    }

    /// The verdict for people, to whom an edit that landed in part was not declined.
    pub fn word(&self) -> String {
        match self.written {
            Some(_) => format!("accepted in part ({})", self.answer),
            None => self.verdict().to_string(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        match (self.allowed, &self.by) {
            (true, _) => Verdict::Accepted,
            (false, Decider::Nobody | Decider::Terminal) => Verdict::Withdrawn,
            (false, _) => Verdict::Declined,
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.by == Decider::Terminal {
            return out.write_str(&self.answer);
        }
        out.write_str(&self.word())?;
        if self.by != Decider::Nobody {
            write!(out, " by {}", self.by)?;
        }
        self.note.as_ref().map_or(Ok(()), |note| write!(out, ": {note}"))
    }
}
