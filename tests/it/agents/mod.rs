//! Every agent of the rig, with its stock settings and its preset's own command line, taken through
//! the same steps. `table` says what to expect of each, limits included, and `docs` prints it.

mod docs;
mod session;
mod steps;
mod table;

use std::panic::{AssertUnwindSafe, catch_unwind};

use self::session::Session;
use self::table::Agent;

/// Takes every step, also after one has failed, and then reports all that did.
fn check(agent: &'static Agent) {
    let session = Session::start(agent);
    let mut failures = Vec::new();
    for (name, step) in steps::ALL {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| step(&session))) {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            failures.push(format!("FAILED {}, {name}: {message}", agent.name));
            session.end_any_turn();
        }
    }
    assert!(failures.is_empty(), "\n{}\n\n{}", failures.join("\n"), session.story());
}

macro_rules! tests {
    ($($test:ident: $agent:ident),+ $(,)?) => {
        /// The documented agents are the tested ones.
        const AGENTS: &[&Agent] = &[$(&table::$agent),+];
        $(
            #[test]
            #[ignore = "needs the real agents: run tests/rig/install"]
            fn $test() {
                check(&table::$agent);
            }
        )+
    };
}

tests! {
    claude: CLAUDE,
    cline: CLINE,
    codex: CODEX,
    codex_acp: CODEX_ACP,
    copilot: COPILOT,
    droid: DROID,
    gemini: GEMINI,
    goose: GOOSE,
    kimi: KIMI,
    opencode_1: OPENCODE_1,
    opencode_2: OPENCODE_2,
    qwen: QWEN,
    vibe: VIBE,
}

#[test]
fn every_agent_of_the_rig_is_tested() {
    let rig: serde_json::Map<_, _> =
        serde_json::from_str(include_str!("../../rig/agents.json")).unwrap();
    let mut in_rig = Vec::from_iter(rig.keys().map(String::as_str));
    in_rig.sort();
    assert_eq!(Vec::from_iter(AGENTS.iter().map(|agent| agent.name)), in_rig);
}
