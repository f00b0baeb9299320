//! Sessions that outlive their deck, their hub and their process.

use super::cost::{micros, models};
use super::session::{Rig, Session, assert_has, responses, text};
use crate::support::until;

for_agents!(a_session_outlives_its_deck_and_its_hub: codex, claude, gemini, opencode);
fn a_session_outlives_its_deck_and_its_hub(agent: &str) {
    let home = Rig::with(agent);
    let prompts = ["write a.txt one\nsay first", "write b.txt two\nsay second"];
    let deck = home.deck((120, 40), &["-a", agent, "-p", prompts[0]]);
    deck.see("n decline");
    drop(deck);
    let session = Session { home: &home, id: agent.into() };
    assert_eq!((session.show()["pending"].as_u64(), home.has("a.txt")), (Some(1), false));

    let deck = home.deck((120, 40), &[]);
    deck.see("n decline");
    deck.press("\x1by");
    session.until("state", "idle");
    assert!(home.has("a.txt"));
    drop(deck);

    home.ok(&["hub", "stop"]);
    assert_eq!(home.agent_processes(), [""; 0]);
    assert_eq!(session.show()["state"], "stopped");
    session.ok("resume", &[]);
    session.accept(prompts[1], &["edit"]);
    assert!(home.has("b.txt"));
    assert_has(home.last_model_request(), "say first");
    assert_eq!(session.texts("prompt"), prompts);
    assert_eq!(session.texts("message"), ["first", "second"]);
    assert_eq!(session.items("tool").len(), 2);
    assert_eq!(session.tokens(), responses(if agent == "opencode" { 2 } else { 4 }));

    session.ok("send", &["run touch started && sleep 602\nsleep 600"]);
    home.ok(&["approve", text(&session.next_request().unwrap()["id"])]);
    until("the command runs", || home.is_running("sleep 602"));
    session.ok("stop", &[]);
    assert_eq!(home.agent_processes(), [""; 0]);
}

for_agents!(a_conversation_begun_elsewhere_carries_on: codex, claude, gemini, opencode);
fn a_conversation_begun_elsewhere_carries_on(agent: &str) {
    let home = Rig::with(agent);
    let prompts = ["write a.txt one\nsay earlier", "say later"];
    let elsewhere = home.start(agent, &[]);
    elsewhere.accept(prompts[0], &["edit"]);
    let thread = elsewhere.show()["thread"].take();
    elsewhere.ok("stop", &[]);
    elsewhere.ok("rm", &[]);
    match agent {
        "gemini" => assert_has(home.fails(&["threads", "-a", agent]), "--thread"),
        _ => assert_eq!(home.json(&["threads", "-a", agent])[0]["id"], thread),
    }

    let session = home.start(agent, &["--thread", text(&thread)]);
    assert_eq!(session.tokens(), responses(0));
    session.unasked(prompts[1]);
    assert_eq!(session.texts("prompt"), prompts);
    assert_eq!(session.texts("message"), ["earlier", "later"]);
    assert_eq!(session.last_tool()["status"], "done");
    assert_eq!(session.tokens(), responses(1));
    let usd = session.show()["cost"]["usd"].as_f64();
    // opencode gives only the whole conversation's cost, and its model is in no price table.
    assert_eq!(usd.map(micros), (agent != "opencode").then(|| models(agent)[0].price));
}

for_agents!(an_idle_agent_is_parked_and_wakes_for_a_prompt: codex, claude, gemini, opencode);
fn an_idle_agent_is_parked_and_wakes_for_a_prompt(agent: &str) {
    let home = Rig::with(agent);
    home.config("[hub]\npark_minutes = 0.01");
    let session = home.start(agent, &["-p", "say before"]);
    session.until("parked", true);
    session.until("pid", ());
    assert_eq!((text(&session.show()["state"]), home.agent_processes()), ("idle", vec![]));
    session.accept("write a.txt one\nsay after", &["edit"]);
    assert_has(home.last_model_request(), "say before");
    assert_eq!(session.texts("message"), ["before", "after"]);
}

for_agents!(signing_in_is_explained: codex, claude, gemini, opencode);
fn signing_in_is_explained(agent: &str) {
    let home = Rig::with(agent);
    home.config("env.RIG_SIGNED_OUT = '1'");
    let way_out = match agent {
        "codex" => "`codex login`",
        "claude" => "ANTHROPIC_API_KEY",
        "gemini" => "run `gemini` once",
        _ => "`opencode auth login`",
    };
    assert_has(home.fails(&["run", "-a", agent, "fail 401"]), way_out);
}
