//! The mode `sandbox`: trying that Codex's sandbox works here, and saying what it does not do.

use serde_json::Value;

use super::modes::SANDBOX;
use super::wire::calls::{Execute, Params};
use crate::agent::connection::{Port, explain};
use crate::agent::{Opening, SANDBOX_MEANS};
use crate::rpc::Fault;
use crate::rules::Pattern;
use crate::session::Level;

/// Why the sandbox is being tried.
pub enum Trial {
    BeforeOpening,
    BeforeSetting,
}

/// Codex would otherwise tell of a broken sandbox only by each command that fails in it.
pub fn trial(opening: &Opening) -> Execute {
    let sandbox_policy = SANDBOX.policy(Default::default(), opening);
    Execute { command: vec!["true".into()], cwd: opening.cwd.clone(), sandbox_policy }
}

pub fn read_trial(outcome: Result<Value, Fault>) -> Result<(), String> {
    let cause = match outcome.map(|result| Execute::reply(&result)) {
        Ok(ended) if ended.exit_code == Some(0) => return Ok(()),
        Ok(ended) => ended.stderr.trim().lines().last().unwrap_or("a command failed").to_owned(),
        Err(fault) => explain(&fault),
    };
    Err(format!(
        "Codex's sandbox does not work here ({cause}). On Linux it needs bubblewrap and user \
         namespaces, which a container or AppArmor may forbid. The mode `edits` needs neither"
    ))
}

pub fn explain_limits(opening: &Opening, roots: &[String], has_exemptions: bool, port: &mut Port) {
    port.notice(Level::Info, SANDBOX_MEANS);
    let rules = opening.sandbox.rules.iter().filter(|it| !matches!(it.pattern, Pattern::Mcp(_)));
    let rules = rules.map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if !rules.is_empty() {
        port.notice(
            Level::Warning,
            format!(
                "Codex cannot be handed rules. Inside the sandbox an ask rule does nothing, and a \
                 deny rule interrupts the turn only once the step has run: {rules}"
            ),
        );
    }
    if !roots.is_empty() {
        let text =
            "The sandbox is wider than this folder: your Codex config, or a trusted project's, has";
        port.notice(Level::Warning, format!("{text} the writable_roots {}", roots.join(", ")));
    }
    if has_exemptions {
        let text =
            "What your Codex rules allow, or a trusted project's, runs unasked outside the sandbox";
        port.notice(Level::Warning, text);
    }
}
