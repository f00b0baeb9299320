//! The quota that the real Claude and Codex pass on from their provider's headers.

use serde_json::json;

use super::session::{Rig, assert_has};
use crate::support::{Home, RIG};

for_agents!(a_used_up_window_is_shown_and_can_be_waited_out: codex, claude);
fn a_used_up_window_is_shown_and_can_be_waited_out(agent: &str) {
    let home = Rig(Home::new());
    let command =
        json!([format!("{RIG}/agent"), "--stock", "--live", agent, home.root.join(agent)]);
    home.config(&format!("[agents.{agent}]\ncommand = {command}\nenv.RIG_SUBSCRIBED = '1'"));
    let window = || home.json(&["quota"])[0].take();
    let session = home.start(agent, &[]);
    session.unasked("say hello");
    assert_eq!(window()["window"], "5h");
    assert_eq!(window()["used_percent"], if agent == "claude" { 93.0 } else { 13.0 });

    session.ok("send", &["LIMIT"]);
    session.until("outcome", "failed");
    assert_eq!(window()["used_percent"], 100.0);
    assert_eq!(window()["resets_at"], "2033-05-18T03:33:20Z");
    let output = home.run(&["resume", &session.id, "--at-reset"]);
    assert_has(String::from_utf8_lossy(&output.stderr), "goes on at May 18 03:33");

    home.ok(&["hub", "restart"]);
    assert_has(session.ok("export", &[]), "will not go on at the reset");
    session.until("state", "idle");
    session.ok("resume", &["--at-reset"]);
}
