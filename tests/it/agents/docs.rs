//! The table in `docs/agents.md`, written from the expectations that the real agents are held to.

use std::fs;

use super::AGENTS;
use super::table::{Agent, Decline, Edits, FailedCommand, Overwrite, Tokens};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/agents.md");
const BEGIN: &str = "<!-- Generated from tests/it/agents/table.rs: begin -->\n";
const END: &str = "<!-- Generated from tests/it/agents/table.rs: end -->\n";

const HEAD: &str = "\
## What each agent is tested to do

Each agent is [tested](testing.md#every-agent) in `ask`, with its stock settings and its preset's command, against a
scripted model. Every one asks before a command and shows it whole, obeys an accept, a decline and the allow and deny
rules for commands, can be interrupted, and resumes its conversation. They differ in the rest. Limits are in bold.
Tokens are compared with the model's own log, less the side requests, such as for a title, that no agent reports.

| Preset | Version | Asks before an edit | Rules for edits | Overwriting a file | A failed command | After a decline | Tokens |
|---|---|---|---|---|---|---|---|
";

fn row(agent: &Agent) -> String {
    let (asks, rules) = match agent.edits {
        Edits::Asks => ("Yes", "Hold"),
        Edits::UnaskedInRepository => (
            "**Not in a git repository**; those count as `unasked`",
            "**A deny only interrupts, after the edit**",
        ),
    };
    let overwrite = match agent.overwrite {
        Overwrite::ShowsDiff => "True diff",
        Overwrite::Refuses => "**The agent refuses**",
    };
    let failed_command = match agent.failed_command {
        FailedCommand::ShownFailed => "Shown as failed",
        FailedCommand::ShownDone => "**Shown as done**",
    };
    let decline = match agent.decline {
        Decline::GoesOn => "Goes on",
        Decline::EndsTurn => "The turn ends",
    };
    let tokens = match agent.tokens {
        Tokens::Exact => "Exact",
        Tokens::LastRequest => "**A turn's last request**; marked partial",
        Tokens::LastRequestWithoutCache => "**A turn's last request, no cache**; marked partial",
        Tokens::Unreported => "**None**; marked partial",
    };
    let preset = format!("`{}`", agent.preset);
    let cells = [&preset, agent.version, asks, rules, overwrite, failed_command, decline, tokens];
    format!("| {} |\n", cells.join(" | "))
}

#[test]
fn the_table_in_the_docs_is_the_tested_one() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (before, rest) = page.split_once(BEGIN).expect("docs/agents.md lacks the opening marker");
    let (written, after) = rest.split_once(END).expect("docs/agents.md lacks the closing marker");
    let rows: String = AGENTS.iter().map(|agent| row(agent)).collect();
    let table = format!("{HEAD}{rows}\n");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(PAGE, [before, BEGIN, &table, END, after].concat()).unwrap();
    }
    assert!(
        written == table,
        "docs/agents.md is out of date: run `UPDATE_DOCS=1 cargo test --test it agents::docs`\n{table}"
    );
}
