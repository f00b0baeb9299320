//! Each convention of counting, with the messages that its real agent sends.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::scene::*;

/// The next process to start gives this name, and takes a prompt.
fn next_named(home: &Home, name: &str) -> Agent {
    let puppet = home.puppet();
    let agent = json!({
        "protocolVersion": 1, "agentInfo": {"name": name},
        "agentCapabilities": {"sessionCapabilities": {"resume": {}}},
    });
    puppet.reply(&puppet.expect("initialize"), agent);
    let session = json!({"sessionId": "s", "models": {"currentModelId": "claude-opus-5-5"}});
    puppet.reply(&puppet.hear(), session);
    Agent { prompt: puppet.expect("session/prompt"), puppet, session: "1".into() }
}

pub fn named(home: &Home, name: &str, options: &[&str]) -> Agent {
    home.ok(&[&["new", "-a", "acp", "-p", "go"], options].concat());
    next_named(home, name)
}

fn resumed(home: &Home, name: &str) -> Agent {
    home.wait("1");
    home.ok(&["stop", "1"]);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            home.ok(&["resume", "1"]);
            home.ok(&["send", "1", "again"]);
        });
        next_named(home, name)
    })
}

fn prompt(home: &Home, agent: &mut Agent) {
    home.ok(&["send", "1", "more"]);
    agent.prompted();
}

/// The input and the output once the turn is over. The session and the ledger must agree.
pub fn tokens(home: &Home) -> [u64; 2] {
    home.wait("1");
    let counts = |object: &Value| ["input", "output"].map(|key| object["tokens"][key].as_u64());
    let shown = counts(&home.json(&["show", "1"]));
    assert_eq!(shown, counts(&home.json(&["cost"])[0]));
    shown.map(Option::unwrap)
}

#[test]
fn copilots_total_grows_and_starts_again_in_a_new_process() {
    let home = home();
    let mut agent = named(&home, "Copilot", &[]);
    agent.done_using(1000, 100);
    prompt(&home, &mut agent);
    agent.done_using(2000, 200);
    resumed(&home, "Copilot").done_using(3000, 300);
    assert_eq!(tokens(&home), [5000, 500]);
}

#[test]
fn vibes_totals_carry_on_across_a_resume() {
    const VIBE: &str = "@mistralai/mistral-vibe";
    let tell = |agent: &Agent, count: u32| {
        let meta = json!({"promptTokens": 1000 * count, "completionTokens": 100 * count});
        let cost = json!({"amount": 0.003 * f64::from(count)});
        agent.update(json!({"sessionUpdate": "usage_update", "cost": cost, "_meta": meta}));
    };
    let home = home();
    let agent = named(&home, VIBE, &[]);
    tell(&agent, 3);
    shows(&home, "1", "/tokens/input", 3000);
    agent.done_using(3000, 300);
    let agent = resumed(&home, VIBE);
    tell(&agent, 3);
    tell(&agent, 4);
    agent.done_using(4000, 400);
    assert_eq!(tokens(&home), [4000, 400]);
    shows(&home, "1", "/cost/usd", 0.012);
}

#[test]
fn gooses_repeated_usage_after_a_cancel_is_not_charged() {
    let home = home();
    let mut agent = named(&home, "goose", &[]);
    agent.done_using(1000, 100);
    prompt(&home, &mut agent);
    let usage = json!({"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100});
    agent.reply(&agent.prompt, json!({"stopReason": "cancelled", "usage": usage}));
    assert_eq!(tokens(&home), [1000, 100]);
}

#[test]
fn qwens_responses_reach_the_cost_command_in_mid_turn_with_their_model() {
    let home = home();
    let agent = named(&home, "qwen-code", &[]);
    let usage = json!({"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100});
    for _ in 0..2 {
        agent.update(json!({
            "sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": ""},
            "_meta": {"usage": usage},
        }));
    }
    shows(&home, "1", "/tokens/input", 2000);
    let running = home.json(&["cost", "--by", "model"]);
    assert_eq!(running[0]["model"], "claude-opus-5-5");
    assert_eq!(running[0]["cost"]["usd"], 0.04);
    agent.done();
    assert_eq!(tokens(&home), [2000, 200]);
    assert_eq!(home.json(&["cost", "--by", "model"]), running);
}

#[test]
fn gemini_is_counted_in_mid_turn_and_its_thoughts_are_output() {
    let home = home();
    let agent = named(&home, "gemini-cli", &[]);
    for _ in 0..2 {
        agent.update(json!({"sessionUpdate": "usage_update", "used": 1200, "size": 1_048_576}));
    }
    assert_eq!(shows(&home, "1", "/tokens/input", 2400)["tokens"]["partial"], true);
    let usage = json!({
        "inputTokens": 2000, "outputTokens": 400, "thoughtTokens": 6000, "totalTokens": 2400,
    });
    agent.reply(&agent.prompt, json!({"stopReason": "end_turn", "usage": usage}));
    assert_eq!(tokens(&home), [2000, 6400]);
    shows(&home, "1", "/tokens/partial", false);
}

#[test]
fn an_unknown_agents_counts_are_unverified_everywhere() {
    let home = home();
    Agent::acp(&home).done_using(1000, 100);
    shows(&home, "1", "/tokens/unverified", true);
    assert_eq!(home.json(&["cost"])[0]["tokens"]["unverified"], true);
    has(&home.ok(&["show", "1"]), "unverified");
    has(&home.ok(&["cost"]), "tokens unverified");
    let csv = home.ok(&["cost", "--csv"]);
    assert!(csv.contains(",tokens_unverified\n") && csv.trim_end().ends_with(",true"), "{csv}");
}

#[test]
fn a_budget_says_once_that_it_cannot_see_an_agent_with_no_counts() {
    let home = home();
    let warnings = || home.ok(&["export", "1"]).matches("reports no token counts").count();
    let mut agent = named(&home, "cline", &["--budget", "1k tokens"]);
    assert_eq!(warnings(), 1);
    agent.done();
    prompt(&home, &mut agent);
    agent.done();
    home.wait("1");
    assert_eq!(warnings(), 1);
}
