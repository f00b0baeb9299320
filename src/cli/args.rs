//! The command line, from which help, completions and the man page are all made.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueEnum};

use crate::cost::{Budget, By};
use crate::rules::Action;
use crate::session::{ApprovalId, Approve};

/// Supervise several coding agents side by side: their streams, their approvals and their cost.
#[derive(Parser)]
#[command(name = "watchdeck", version, args_conflicts_with_subcommands = true)]
#[command(
    after_help = "With no command, watchdeck opens the deck. SESSION is a session's id or name."
)]
pub struct Cli {
    /// Start a session with this agent; repeat it for several
    #[arg(short, long = "agent", value_name = "AGENT")]
    pub agents: Vec<String>,
    /// Send this to every session that -a starts
    #[arg(short, long, allow_hyphen_values = true)]
    pub prompt: Option<String>,
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Option<Verb>,
}

#[derive(Args, Clone, Default, PartialEq)]
pub struct Options {
    /// The folder to work in
    #[arg(short = 'C', long, value_name = "DIR")]
    pub cwd: Option<String>,
    /// A name for the session
    #[arg(long)]
    pub name: Option<String>,
    /// The model, as the agent names it
    #[arg(long)]
    pub model: Option<String>,
    /// The reasoning effort, as the agent names it
    #[arg(long)]
    pub effort: Option<String>,
    /// ask, edits, sandbox, or one of the agent's own modes
    #[arg(long)]
    pub mode: Option<String>,
    /// Work on a branch and in a git worktree of its own
    #[arg(long)]
    pub worktree: bool,
    /// Stop at this many dollars, or at "500k tokens"
    #[arg(long, value_name = "USD")]
    pub budget: Option<Budget>,
    /// Add an argument to the agent's command; repeatable
    #[arg(long = "agent-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub agent_args: Vec<String>,
    /// Carry on a conversation that was begun elsewhere
    #[arg(long, value_name = "ID")]
    pub thread: Option<String>,
}

#[derive(Args)]
pub struct Named {
    /// The session's id or name
    pub session: String,
}

#[derive(Args, Clone, Copy)]
pub struct Form {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args, Clone, Copy)]
pub struct Breadth {
    /// Add those of sessions in the agents' own programs
    #[arg(long)]
    pub outside: bool,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Open the deck with built-in scripted agents
    Demo {
        /// Show twenty sessions in three projects
        #[arg(long)]
        crowd: bool,
    },
    /// Run one turn with no screen, and print the reply
    Run {
        /// The agent to start
        #[arg(short, long)]
        agent: String,
        #[command(flatten)]
        options: Options,
        /// How the agent's requests are answered
        #[arg(long, value_enum, default_value = "rules", ignore_case = true)]
        approve: Approve,
        #[command(flatten)]
        form: Form,
        /// The prompt; from stdin if it is - or left out
        prompt: Option<String>,
    },
    /// Start a session in the hub and print its id
    New {
        /// The agent to start
        #[arg(short, long)]
        agent: String,
        #[command(flatten)]
        options: Options,
        /// The first prompt; from stdin if it is -
        #[arg(short, long, allow_hyphen_values = true)]
        prompt: Option<String>,
        #[command(flatten)]
        form: Form,
    },
    /// Send a prompt, which is queued if the agent is busy
    Send {
        #[command(flatten)]
        named: Named,
        /// The prompt; from stdin if it is - or left out
        prompt: Option<String>,
        /// Steer the running turn now
        #[arg(long)]
        steer: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Wait until a session is neither starting nor working, and print its state
    Wait {
        #[command(flatten)]
        named: Named,
        /// Give up after this long, with exit code 1
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<std::time::Duration>,
        #[command(flatten)]
        form: Form,
    },
    /// End a session's running turn
    Interrupt {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        form: Form,
    },
    /// End a session's agent, and keep its transcript
    Stop {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        form: Form,
    },
    /// Start a stopped session again
    Resume {
        #[command(flatten)]
        named: Named,
        /// Go on in a new conversation, for an agent that cannot resume
        #[arg(long)]
        afresh: bool,
        /// Take up a turn that a quota cut short, when that quota resets
        #[arg(long, conflicts_with = "afresh")]
        at_reset: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Move a session to another definition of its agent, and carry its conversation on
    Switch {
        #[command(flatten)]
        named: Named,
        /// The definition to move to
        agent: String,
        #[command(flatten)]
        form: Form,
    },
    /// Delete a stopped session's transcript, decisions and checkpoints; its spend and unmerged work stay
    Rm(Named),
    /// List the checkpoints of long-stopped sessions, and remove them if you agree; work, transcripts and spend stay
    Gc {
        /// Only of sessions that have been unused for this many days
        #[arg(long, value_name = "N", default_value_t = super::space::OLD_DAYS)]
        days: u16,
        /// Remove them without asking
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Print all that a session has changed, as a unified diff
    Diff {
        #[command(flatten)]
        named: Named,
        /// Only what this turn changed
        #[arg(long, value_name = "N")]
        turn: Option<u32>,
        /// List the files instead
        #[arg(long)]
        stat: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Revert the changes that a session's last turn made to files
    Undo {
        #[command(flatten)]
        named: Named,
        /// This turn instead of the last
        #[arg(long, value_name = "N")]
        turn: Option<u32>,
        /// Only the session's changes to this file or folder; repeatable
        #[arg(long = "path", value_name = "PATH", conflicts_with = "redo")]
        paths: Vec<PathBuf>,
        /// Only these hunks of that file, counting from 1 as in its diff
        #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = hunk, requires = "paths")]
        hunks: Vec<usize>,
        /// Put back what was undone
        #[arg(long)]
        redo: bool,
        /// Do it without asking
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Take a session's files and conversation back to before a turn, and print that turn's prompt
    Rewind(super::going_back::RewindArgs),
    /// Start a new session from a turn of another, and print its id
    Fork(super::going_back::ForkArgs),
    /// Have another agent review a session's changes, read-only, or send its findings back
    Review(super::going_back::ReviewArgs),
    /// Commit the session's files alone, with your hooks and signing
    Commit(super::shipping::ShipArgs),
    /// Push the session's branch, and open a pull request through gh
    Pr(super::shipping::ShipArgs),
    /// Merge a worktree session's work, committed or not, into the branch that it started from
    Merge {
        #[command(flatten)]
        named: Named,
        /// The message for the commit of uncommitted work
        #[arg(short, long, allow_hyphen_values = true)]
        message: Option<String>,
        /// Run your hooks, which a plain merge skips
        #[arg(long)]
        verify: bool,
        /// Also run hooks that were changed while the session worked
        #[arg(long, requires = "verify")]
        run_changed_hooks: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Set sessions side by side: files, lines, time, tokens, cost and a check
    Compare {
        /// The sessions, or one member of a group
        #[arg(required = true, value_name = "SESSION")]
        sessions: Vec<String>,
        /// A shell command to run in each one's checkout
        #[arg(long, value_name = "COMMAND")]
        check: Option<String>,
        #[command(flatten)]
        form: Form,
    },
    /// Give a session another name
    Rename {
        #[command(flatten)]
        named: Named,
        /// The new name
        name: String,
    },
    /// Change a session's mode, model, effort or another of its agent's options
    Set {
        #[command(flatten)]
        named: Named,
        /// mode, model, effort, or an option's id
        option: String,
        /// The new value
        value: String,
    },
    /// Set a session's budget, or today's
    Budget {
        /// The session's id or name, or "today"
        session: String,
        /// Dollars, or "500k tokens"
        amount: Budget,
    },
    /// List the sessions that are not stopped
    Ls {
        /// Stopped ones too
        #[arg(long)]
        all: bool,
        /// Sessions in the agents' own programs too
        #[arg(long)]
        outside: bool,
        #[command(flatten)]
        form: Form,
    },
    /// Show one session
    Show {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        form: Form,
    },
    /// Print a session's stderr and protocol notes
    Log(Named),
    /// Print a session's transcript
    Export {
        #[command(flatten)]
        named: Named,
        /// Markdown, or one JSON object for each item
        #[arg(long, value_enum, default_value = "md", ignore_case = true)]
        format: ExportFormat,
    },
    /// Search all transcripts
    Search {
        /// Words that must all be there
        #[arg(required = true)]
        text: Vec<String>,
        #[command(flatten)]
        breadth: Breadth,
        #[command(flatten)]
        form: Form,
    },
    /// Print the hub's events, one JSON object a line
    Events {
        /// Go on printing as they happen
        #[arg(short, long)]
        follow: bool,
        /// Only those after this sequence number
        #[arg(long, value_name = "SEQ", default_value_t = 0)]
        after: i64,
        #[command(flatten)]
        breadth: Breadth,
        /// Print one array; with --follow, they stay one a line
        #[arg(long)]
        json: bool,
    },
    /// List an agent's own conversations in a folder, for --thread
    Threads {
        /// The agent to ask
        #[arg(short, long)]
        agent: String,
        /// The folder
        #[arg(short = 'C', long, value_name = "DIR", default_value = ".")]
        cwd: String,
        #[command(flatten)]
        form: Form,
    },
    /// List the requests that wait for an answer
    Approvals {
        #[command(flatten)]
        breadth: Breadth,
        #[command(flatten)]
        form: Form,
    },
    /// Accept a request, once
    Approve {
        /// The request's id
        id: ApprovalId,
        /// Accept only if the request is still at this revision, as `approvals` gave it
        #[arg(long, value_name = "N")]
        revision: Option<u32>,
        /// Choose the agent's own option with this number
        #[arg(long, value_name = "N")]
        option: Option<usize>,
        /// Accept only these hunks of an edit, counting from 1 as in its diff
        #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = hunk, conflicts_with_all = ["option", "answers"])]
        hunks: Vec<usize>,
        /// Answer a question's field; repeatable
        #[arg(long = "answer", value_name = "FIELD=VALUE", conflicts_with = "option")]
        answers: Vec<String>,
        #[command(flatten)]
        form: Form,
    },
    /// Decline a request
    Decline {
        /// The request's id
        id: ApprovalId,
        /// Tell the agent why
        #[arg(long)]
        note: Option<String>,
        #[command(flatten)]
        form: Form,
    },
    /// List every decision, and who or which rule made it
    Decisions {
        #[command(flatten)]
        breadth: Breadth,
        #[command(flatten)]
        form: Form,
    },
    /// Watch the sessions that run in the agents' own programs, and hand sessions over
    #[command(subcommand)]
    Outside(super::outside::OutsideVerb),
    /// Pass an agent's hook event to the hub
    #[command(hide = true)]
    Hook { agent: String, socket: PathBuf, agent_pid: Option<u32> },
    /// List, try and change the approval rules
    #[command(subcommand)]
    Rules(RulesVerb),
    /// Look into the configured MCP servers, or serve the deck as one
    #[command(subcommand)]
    Mcp(super::mcp::McpVerb),
    /// Show what has been spent
    Cost {
        /// What to sum by
        #[arg(long, value_enum, default_value = "session", ignore_case = true)]
        by: By,
        /// today, 7d, 12h, a date such as 2026-12-01, or a timestamp
        #[arg(long, value_name = "WHEN", value_parser = |text: &str| crate::cost::since(text, jiff::Timestamp::now()))]
        since: Option<jiff::Timestamp>,
        /// Only this session
        #[arg(long)]
        session: Option<String>,
        #[command(flatten)]
        form: Form,
        /// Print CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
        /// Add what Claude Code, Codex, Gemini and opencode have logged outside watchdeck
        #[arg(long)]
        outside: bool,
    },
    /// Show how much of Claude's and Codex's quota is used, and when it runs out
    Quota(Form),
    /// Look at, stop or restart the background process that holds the sessions
    #[command(subcommand)]
    Hub(HubVerb),
    /// Check the config, agents, MCP servers, disk, git and terminal, and say how to fix each
    Doctor(Form),
    /// Print a completion script
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
    #[command(hide = true)]
    Keeper {
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
    #[command(hide = true)]
    DemoAgent { name: String },
}

#[derive(Subcommand)]
pub enum HubVerb {
    /// Say whether it runs, without starting it
    Status(Form),
    /// Stop it, and every session with it
    Stop,
    /// Replace it by this watchdeck once the running turns have ended, and bring the sessions back
    Restart {
        /// Do not wait: interrupt the running turns
        #[arg(long)]
        now: bool,
    },
    #[command(hide = true)]
    Serve { data: PathBuf, config: PathBuf },
}

#[derive(Subcommand)]
pub enum RulesVerb {
    /// List the config's rules, and those of single sessions
    List(Form),
    /// Say what the rules make of a request: allow, ask or deny, and why
    Check {
        #[command(flatten)]
        subject: Subject,
        /// The session's folder
        #[arg(short = 'C', long, value_name = "DIR", default_value = ".")]
        cwd: PathBuf,
        #[command(flatten)]
        form: Form,
    },
    /// Add a rule to the config, or to one session
    Add(RuleSpec),
    /// Remove a rule
    Remove(RuleSpec),
    /// Turn your Claude Code and Codex allow and deny lists into rules
    Import {
        /// Import this project's own files instead, for this project only
        #[arg(long, value_name = "DIR")]
        project: Option<PathBuf>,
        /// Add the rules, instead of only showing them
        #[arg(long)]
        yes: bool,
    },
    /// List the rules that would have given the answers that you gave by hand
    Suggest(Form),
}

#[derive(Args)]
pub struct RuleSpec {
    /// allow, ask or deny
    pub action: Action,
    #[command(flatten)]
    pub subject: Subject,
    /// Commands that only read inside the session's folder
    #[arg(long, group = "what")]
    pub reads: bool,
    /// Still ask when there is a warning that the rule does not spell out
    #[arg(long)]
    pub unless_warned: bool,
    /// Cover no further words of the command
    #[arg(long)]
    pub exact: bool,
    /// Only in this project
    #[arg(long, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// Only for this session
    #[arg(long, conflicts_with = "project")]
    pub session: Option<String>,
}

#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
pub struct Subject {
    /// A command
    #[arg(long, value_name = "TEXT", group = "what", allow_hyphen_values = true)]
    pub command: Option<String>,
    /// A file to edit
    #[arg(long, value_name = "PATH", group = "what")]
    pub edit: Option<String>,
    /// An MCP tool
    #[arg(long, value_name = "SERVER/TOOL", group = "what")]
    pub mcp: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    Md,
    Jsonl,
}

fn seconds(text: &str) -> Result<std::time::Duration, &'static str> {
    let duration =
        text.parse().ok().and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("write a number of seconds, such as 30 or 0.5")
}

fn hunk(text: &str) -> Result<usize, &'static str> {
    text.trim()
        .parse()
        .map_err(|_| "write the hunks' numbers with commas between them, such as 1,3")
}
