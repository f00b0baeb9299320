//! Noticing that the hub, or this client, is older than the watchdeck that is installed.

use std::cmp::Ordering;

use crate::api::{HubStatus, PROTOCOL};
use crate::platform::Program;
use crate::text::count;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const RESTART: &str = "`watchdeck hub restart` waits for the running turns, upgrades it and brings \
    the sessions back";

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-', '+']).map_while(|number| number.parse().ok()).collect()
}

fn is_outdated(hub: &HubStatus) -> bool {
    let programs = Program::own().zip(hub.program.as_ref());
    let is_older = match (hub.protocol, numbers(&hub.version)).cmp(&(PROTOCOL, numbers(VERSION))) {
        Ordering::Equal => programs.is_some_and(|(ours, theirs)| ours.is_newer_than(theirs)),
        order => order == Ordering::Less,
    };
    is_older || hub.program.as_ref().is_some_and(Program::is_replaced)
}

/// What the user should do about a newer watchdeck, if there is one.
pub fn upgrade_advice(hub: &HubStatus) -> Option<String> {
    if is_outdated(hub) {
        Some(format!("A newer watchdeck is installed than the hub runs. {RESTART}."))
    } else if Program::own().is_some_and(Program::is_replaced) {
        Some("A newer watchdeck is installed. Leave this deck and open it again.".into())
    } else {
        None
    }
}

/// Why this client cannot talk to a hub of another protocol, and what to do.
pub(super) fn mismatch(hub: &HubStatus) -> String {
    let HubStatus { pid, version, protocol, live_sessions, .. } = hub;
    let (age, advice) = if *protocol < PROTOCOL {
        ("an older", format!("{RESTART}; `watchdeck hub stop` stops them now."))
    } else {
        ("a newer", "Start the newer watchdeck in place of this one.".into())
    };
    format!(
        "The hub (process {pid}) is {age} watchdeck ({version}, protocol {protocol}), which this \
         one ({VERSION}, protocol {PROTOCOL}) cannot talk to. It was left running, with {}. {advice}",
        count(*live_sessions, "live session")
    )
}

#[test]
fn only_an_older_hub_is_to_be_restarted() {
    let hub = |protocol, version: &str| HubStatus {
        protocol,
        version: version.into(),
        ..HubStatus::default()
    };
    assert!(is_outdated(&hub(PROTOCOL, "0.0.10")) && is_outdated(&hub(PROTOCOL - 1, VERSION)));
    assert!(!is_outdated(&hub(PROTOCOL, VERSION)) && !is_outdated(&hub(PROTOCOL, "100.0.0")));
    assert!(mismatch(&hub(PROTOCOL - 1, VERSION)).contains("hub restart"));
    assert!(!mismatch(&hub(PROTOCOL + 1, VERSION)).contains("hub restart"));
}
