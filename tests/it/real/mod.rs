//! The real Codex, Claude, Gemini and opencode with their stock settings, started through the rig.
//! Only the model is scripted: a prompt is a script, as `tests/rig/README.md` describes.

/// Makes a test of each function, which is ignored unless asked for.
macro_rules! real {
    ($(fn $name:ident() $body:block)+) => {$(
        #[test]
        #[ignore = "needs the real agents: run tests/rig/install"]
        fn $name() $body
    )+};
}

/// Makes a test for each of these agents from a function that takes an agent's name.
macro_rules! for_agents {
    ($check:ident: $($agent:ident),+) => {
        mod $check {
            real! {$(fn $agent() { super::$check(stringify!($agent)) })+}
        }
    };
}

mod approvals;
mod asking;
mod claude;
mod codex;
mod cost;
mod deck;
mod denies;
mod lifecycle;
mod modes;
mod quota;
mod reviewing;
mod sandbox;
mod session;
mod whole_bill;
mod worktrees;
mod writing;

const AGENTS: [&str; 4] = ["codex", "claude", "gemini", "opencode"];
