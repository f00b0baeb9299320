//! Tokens are counted once, and every view of the ledger agrees.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::scene::*;

#[test]
fn cached_input_is_billed_once() {
    let home = home();
    let agent = Agent::codex(&home, &[]);
    agent.codex_usage(PARENT, [1000, 900, 0], [1000, 900, 0]);
    let session = shows(&home, "1", "/tokens/input", 1000);
    assert_eq!(session["tokens"]["cache_read"], 900);
    assert_eq!(
        [&session["cost"]["usd"], &session["cost"]["source"]],
        [&json!(0.0019), &json!("estimated")]
    );
}

#[test]
fn a_child_thread_does_not_count_its_parents_history() {
    let home = home();
    let agent = Agent::codex(&home, &[]);
    agent.codex_usage(CHILD, [1_000_000, 0, 0], [70_000, 0, 0]);
    agent.codex_turn(CHILD, "inProgress");
    agent.codex_usage(CHILD, [1_000_500, 0, 0], [500, 0, 0]);
    // Nor does one whose first report is already its own.
    agent.codex_turn(("second", "w"), "inProgress");
    agent.codex_usage(("second", "w"), [1_000_020, 0, 0], [20, 0, 0]);
    for turn in [PARENT, CHILD, ("second", "w")] {
        agent.codex_turn(turn, "completed");
    }
    home.wait("1");
    assert_eq!(home.json(&["show", "1"])["tokens"]["input"], 520);
}

#[test]
fn a_turn_of_three_requests_is_counted_whole_or_marked_partial() {
    let home = home();
    let codex = Agent::codex(&home, &[]);
    for step in [1, 2, 2, 3] {
        codex.codex_usage(PARENT, [1000 * step, 400 * step, 200 * step], [1000, 400, 200]);
    }
    codex.codex_turn(PARENT, "completed");
    let tokens = |session: &str| {
        home.wait(session);
        let tokens = &home.json(&["show", session])["tokens"];
        json!([tokens["input"], tokens["cache_read"], tokens["output"], tokens["partial"]])
    };
    assert_eq!(tokens("1"), json!([3000, 1200, 600, false]));

    let conventions = [
        (
            "@agentclientprotocol/claude-agent-acp",
            [1800, 1200, 600, 3600],
            json!([3000, 1200, 600, false]),
        ),
        ("gemini-cli", [3000, 1200, 600, 3600], json!([3000, 1200, 600, false])),
        ("OpenCode", [600, 400, 200, 1200], json!([1000, 400, 200, true])),
    ];
    for (name, [input, cached, output, total], expected) in conventions {
        let session = home.ok(&["new", "-a", "acp", "-p", "go"]);
        let agent = home.puppet();
        agent.reply(&agent.expect("initialize"), json!({"agentInfo": {"name": name}}));
        agent.reply(&agent.expect("session/new"), json!({"sessionId": "s"}));
        let prompt = agent.expect("session/prompt");
        for line in ["ls", "pwd"] {
            agent.update(as_update("tool_call", command(line), json!({"status": "completed"})));
        }
        let usage = json!({"inputTokens": input, "cachedReadTokens": cached, "outputTokens": output, "totalTokens": total});
        agent.reply(&prompt, json!({"stopReason": "end_turn", "usage": usage}));
        assert_eq!(tokens(&session), expected, "{name}");
        // It named no model.
        let cost = &home.json(&["show", &session])["cost"];
        assert_eq!([&cost["usd"], &cost["source"]], [&Value::Null, &json!("unpriced")]);
    }
}

/// Session 1 spends $0.02 and $0.04, and session 2 reports $0.50.
fn spend(home: &Home, names: [&str; 2]) -> [Agent; 2] {
    let [mut first, second] =
        names.map(|name| Agent::acp_with(home, &["-a", "acp", &format!("--name={name}")]));
    first.say("Reply one");
    first.done_using(1000, 100);
    home.ok(&["send", "1", "more"]);
    first.prompted();
    first.done_using(2000, 200);
    second.update(
        json!({"sessionUpdate": "usage_update", "cost": {"amount": 0.5, "currency": "USD"}}),
    );
    second.done_using(500, 50);
    home.wait("1");
    home.wait("2");
    [first, second]
}

#[test]
fn the_ledger_sums_by_any_group_and_outlives_its_sessions() {
    let home = home();
    let _agents = spend(&home, ["one", "two"]);
    let dollars = |args: &[&str]| {
        let rows = column(&home.json(&[&["cost"], args].concat()), "/cost/usd");
        let mut sums: Vec<f64> = serde_json::from_value(rows).unwrap();
        sums.sort_by(f64::total_cmp);
        sums
    };
    assert_eq!(dollars(&[]), [0.06, 0.5]);
    assert_eq!(dollars(&["--by", "turn"]), [0.02, 0.04, 0.5]);
    for by in ["model", "agent", "project"] {
        assert_eq!(dollars(&["--by", by]), [0.56], "{by}");
    }
    assert!((dollars(&["--by", "day"]).iter().sum::<f64>() - 0.56).abs() < 1e-9);
    for since in ["7d", "1h", "2001-01-01", "2001-01-01T00:00:00Z"] {
        assert_eq!(dollars(&["--since", since]), [0.06, 0.5], "{since}");
    }
    assert!(dollars(&["--since", "2999-01-01"]).is_empty());
    assert_eq!(home.json(&["show", "two"])["cost"]["source"], "reported");
    has(&home.ok(&["cost"]), "~$0.56");

    let before = home.json(&["cost"]);
    home.ok(&["stop", "one"]);
    home.ok(&["rm", "one"]);
    let config = std::fs::read_to_string(home.config_file()).unwrap();
    std::fs::write(home.config_file(), config.replace("input = 10", "input = 99")).unwrap();
    home.ok(&["hub", "stop"]);
    assert_eq!(home.json(&["cost"]), before);
    assert_eq!(dollars(&["--session", "1"]), [0.06]);
}

#[test]
fn csv_keeps_a_name_that_looks_like_a_formula_as_text() {
    let home = home();
    let _agents = spend(&home, ["=SUM(A1,\"x\")", "-2+3"]);
    let csv = home.ok(&["cost", "--csv"]);
    assert!(csv.starts_with("session,name,input,cache_read,"), "{csv}");
    has(&csv, "\n1,\"'=SUM(A1,\"\"x\"\")\",3000,0,0,300,0,false,0.06,estimated,");
    has(&csv, "\n2,\"'-2+3\",500,0,0,50,0,false,0.5,reported,");
}

#[test]
fn the_cost_screen_shows_the_same_figures_and_leads_to_a_turn() {
    let home = home();
    let _agents = spend(&home, ["one", "two"]);
    let deck = attach(&home);
    deck.see("~$0.56");
    deck.step("$", "COSTS");
    // A week, so that midnight does not matter.
    deck.keys("\t");
    for part in ["By model", "1 one", "~$0.060", "2 two", "$0.50", "estimated at API rates"] {
        deck.see(part);
    }
    deck.press("j");
    deck.press("\r");
    for part in ["Turn 1", "~$0.020", "Turn 2", "~$0.040"] {
        deck.see(part);
    }
    deck.step("\r", "DECK");
    deck.see("Reply one");
}
