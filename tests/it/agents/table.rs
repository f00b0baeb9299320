//! What to expect of each agent. A limit is asserted as strictly as an ability, so an entry has to
//! change when the agent or watchdeck gets better.

pub struct Agent {
    /// Its name in the rig.
    pub name: &'static str,
    pub preset: &'static str,
    /// As the agent reports it.
    pub version: &'static str,
    /// The tool, and its argument, with which it must read a file before it may change it.
    pub reads_first: Option<(&'static str, &'static str)>,
    /// It writes a new file without the last line end, as the diff must then show.
    pub drops_last_newline: bool,
    pub edits: Edits,
    pub overwrite: Overwrite,
    pub failed_command: FailedCommand,
    pub decline: Decline,
    pub tokens: Tokens,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Edits {
    Asks,
    /// It asks only about files outside the project's git repository.
    UnaskedInRepository,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Overwrite {
    ShowsDiff,
    /// Its tool for writing a file fails if the file exists.
    Refuses,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailedCommand {
    ShownFailed,
    /// It sends no exit code, and calls the command completed.
    ShownDone,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decline {
    /// The model hears of it in the same turn.
    GoesOn,
    EndsTurn,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tokens {
    Exact,
    /// Those of each turn's last request.
    LastRequest,
    /// The same, and it does not say how many were cached.
    LastRequestWithoutCache,
    Unreported,
}

/// An agent with no limit.
const fn agent(name: &'static str, version: &'static str) -> Agent {
    Agent {
        name,
        preset: name,
        version,
        reads_first: None,
        drops_last_newline: false,
        edits: Edits::Asks,
        overwrite: Overwrite::ShowsDiff,
        failed_command: FailedCommand::ShownFailed,
        decline: Decline::GoesOn,
        tokens: Tokens::Exact,
    }
}

pub const CLAUDE: Agent =
    Agent { reads_first: Some(("Read", "file_path")), ..agent("claude", "0.101.0") };

pub const CLINE: Agent = Agent {
    drops_last_newline: true,
    overwrite: Overwrite::Refuses,
    tokens: Tokens::Unreported,
    ..agent("cline", "3.0.76")
};

pub const CODEX: Agent = agent("codex", "0.177.3");

pub const CODEX_ACP: Agent = Agent { decline: Decline::EndsTurn, ..agent("codex-acp", "2.13.0") };

pub const COPILOT: Agent = Agent {
    overwrite: Overwrite::Refuses,
    decline: Decline::EndsTurn,
    ..agent("copilot", "1.0.102")
};

pub const DROID: Agent = Agent {
    reads_first: Some(("Read", "file_path")),
    decline: Decline::EndsTurn,
    tokens: Tokens::Unreported,
    ..agent("droid", "0.215.0")
};

pub const GEMINI: Agent =
    Agent { failed_command: FailedCommand::ShownDone, ..agent("gemini", "0.72.0") };

pub const GOOSE: Agent =
    Agent { tokens: Tokens::LastRequestWithoutCache, ..agent("goose", "1.50.0") };

pub const KIMI: Agent = Agent {
    reads_first: Some(("Read", "path")),
    edits: Edits::UnaskedInRepository,
    tokens: Tokens::Unreported,
    ..agent("kimi", "2.1.0")
};

pub const OPENCODE_1: Agent = Agent {
    decline: Decline::EndsTurn,
    tokens: Tokens::LastRequest,
    ..agent("opencode", "1.19.5")
};

pub const OPENCODE_2: Agent =
    Agent { preset: "opencode", decline: Decline::EndsTurn, ..agent("opencode2", "2.2.5") };

pub const QWEN: Agent = Agent {
    reads_first: Some(("read_file", "file_path")),
    decline: Decline::EndsTurn,
    ..agent("qwen", "0.24.4")
};

pub const VIBE: Agent =
    Agent { failed_command: FailedCommand::ShownDone, ..agent("vibe", "3.0.2") };
