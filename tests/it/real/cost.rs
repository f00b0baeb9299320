//! The ledger against figures worked out here from the rig's fixed usage, and budgets.

use rustix::process::Signal;
use serde_json::Value;

use super::session::{Rig, Session, assert_has, counts, id, responses, text};
use crate::support::{signal, until};

pub struct Model {
    /// As the agent takes it, and as it reports it.
    names: [&'static str; 2],
    /// Of one response, in millionths of a dollar.
    pub price: u64,
}

/// An agent's first model and another, at their published dollars per million tokens.
pub fn models(agent: &str) -> [Model; 2] {
    let model = |names, [fresh, cached, output]: [f64; 3]| Model {
        names,
        price: (600.0 * fresh + 400.0 * cached + 200.0 * output).round() as u64,
    };
    match agent {
        "codex" => {
            [model(["gpt-6.3-astra"; 2], [8.0, 0.4, 40.0]), model(["gpt-5.5"; 2], [5.0, 0.5, 30.0])]
        }
        "claude" => [
            model(["opus", "claude-opus-5-5"], [4.0, 0.2, 20.0]),
            model(["sonnet", "claude-sonnet-5-5"], [2.0, 0.1, 10.0]),
        ],
        "gemini" => {
            let is_introductory = jiff::Timestamp::now() < "2027-01-01T00:00Z".parse().unwrap();
            let rates = if is_introductory { [0.75, 0.075, 3.75] } else { [1.5, 0.15, 7.5] };
            [model(["gemini-2.5-pro"; 2], rates), model(["gemini-3.8-flash"; 2], rates)]
        }
        _ => [
            model(["mock/scripted"; 2], [3.0, 0.3, 15.0]),
            model(["mock/cheap"; 2], [1.0, 0.1, 5.0]),
        ],
    }
}

pub fn micros(usd: f64) -> u64 {
    (usd * 1e6).round() as u64
}

fn figures(object: &Value) -> ([u64; 3], u64) {
    (counts(&object["tokens"]), micros(object["cost"]["usd"].as_f64().unwrap_or_default()))
}

for_agents!(the_bill_is_exact: codex, claude, gemini, opencode);
fn the_bill_is_exact(agent: &str) {
    let home = Rig::with(agent);
    home.config("env.MOCK_FREE_TITLES = '1'");
    let [first, second] = models(agent);
    let session = home.start(agent, &[]);
    let mut bill: Vec<([u64; 3], u64)> = Vec::new();
    let mut turn = |model: &Model, edits: usize, compacts: bool| {
        let step = |edit| format!("write {}-{edit}.txt text\n", bill.len());
        let prompt = (0..edits).map(step).collect::<String>() + "say finished";
        session.accept(&prompt, &vec!["edit"; edits]);
        // opencode prices every response, and gives the tokens of the last one only.
        let made = edits as u64 + 1;
        let counted = if agent == "opencode" { 1 } else { made };
        let extra = u64::from(compacts);
        bill.push((responses(counted + extra), made * model.price + extra * first.price));
        let rows = home.json(&["cost", "--by", "turn"]);
        let mut rows = rows.as_array().unwrap().clone();
        rows.sort_by_key(|row| row["turn"].as_u64());
        assert_eq!(Vec::from_iter(rows.iter().map(figures)), bill);
    };
    turn(&first, 0, false);
    turn(&first, 1, false);
    session.ok("stop", &[]);
    session.ok("resume", &[]);
    turn(&first, 0, false);
    session.kill_agent();
    session.ok("resume", &[]);
    // It costs more than all before it, so a total that restarted has not visibly fallen.
    turn(&first, 4, false);
    session.set("model", second.names[0]);
    // For this change, Codex first has the old model compact the conversation.
    turn(&second, 1, agent == "codex");

    let counted = bill.iter().map(|(tokens, _)| tokens[0] / 1000).sum();
    let total = (responses(counted), bill.iter().map(|(_, price)| price).sum());
    let by_model = home.json(&["cost", "--by", "model"]);
    let of_second = by_model.as_array().unwrap().iter().find(|row| row["model"] == second.names[1]);
    assert_eq!(of_second.map(|row| figures(row).1), Some(2 * second.price), "{by_model}");
    let is_reported = matches!(agent, "claude" | "opencode");
    all_views_agree(&session, total, is_reported, agent == "opencode");
}

fn all_views_agree(session: &Session, total: ([u64; 3], u64), is_reported: bool, partial: bool) {
    let (home, ([input, cached, output], price)) = (session.home, total);
    let source = if is_reported { "reported" } else { "estimated" };
    for object in [session.show(), home.json(&["cost"])[0].take()] {
        assert_eq!(figures(&object), total, "{object}");
        assert_eq!(object["cost"]["source"], source);
        assert_eq!(object["tokens"]["partial"], partial);
    }

    let csv = home.ok(&["cost", "--csv"]);
    let (names, cells) = csv.split_once('\n').unwrap();
    let cell = |wanted| names.split(',').zip(cells.split(',')).find(|(name, _)| *name == wanted);
    let number = |name| cell(name).unwrap().1.parse::<f64>().unwrap();
    let tokens = ["input", "cache_read", "output"].map(|name| number(name) as u64);
    assert_eq!((tokens, micros(number("usd"))), total, "{csv}");

    let digits = if price < 99_500 { 3 } else { 2 };
    let label = format!("{}${:.digits$}", if is_reported { "" } else { "~" }, price as f64 / 1e6);
    assert_has(session.ok("show", &[]), &format!("{input} in ({cached} cached), {output} out"));
    assert_has(session.ok("show", &[]), &label);
    let short =
        |count: u64| format!("{}k{}", count as f64 / 1000.0, if partial { "+" } else { "" });
    let row = [label, short(input - cached), short(cached), "0".into(), short(output)].join(" ");
    let deck = home.deck((180, 50), &[]);
    deck.see("in ·");
    deck.keys("\x1b");
    deck.see("DECK");
    deck.keys("$");
    deck.until(&row, |screen| Vec::from_iter(screen.split_whitespace()).join(" ").contains(&row));
}

for_agents!(a_turn_that_dies_with_its_hub_keeps_its_spend: codex, claude);
fn a_turn_that_dies_with_its_hub_keeps_its_spend(agent: &str) {
    let home = Rig::with(agent);
    home.config("env.MOCK_FREE_TITLES = '1'");
    let session = home.start(agent, &[]);
    home.ok(&["approve", id(&session.ask("write a.txt one\nflood 9\nsleep 600"))]);
    until("it is counted", || session.tokens() == responses(1));
    signal(home.json(&["hub", "status"])["pid"].as_u64().unwrap() as u32, Signal::KILL);
    until("the agent has gone", || home.agent_processes().is_empty());
    session.ok("resume", &[]);
    session.unasked("say again");
    let expected = (responses(2), 2 * models(agent)[0].price);
    assert_eq!(figures(&session.show()), expected);
    assert_eq!(figures(&home.json(&["cost"])[0]), expected);
}

for_agents!(a_budget_stops_a_long_turn: codex, claude);
fn a_budget_stops_a_long_turn(agent: &str) {
    let home = Rig::with(agent);
    let budget = (3.0 * models(agent)[0].price as f64 / 1e6).to_string();
    let steps: String = (0..30).map(|step| format!("write {step}.txt text\n")).collect();
    let session = home.start(agent, &["--budget", &budget, "--mode", "edits", "-p", &steps]);
    assert_eq!(session.next_request(), None);
    let shown = session.show();
    assert_eq!(shown["outcome"], "interrupted");
    assert_has(text(&shown["held"]), "session budget");
    assert!((3000..=5000).contains(&session.tokens()[0]), "{shown}");
    let made = home.turn_requests().len();
    assert!((3..=5).contains(&made) && !home.has("5.txt"), "{made} responses");
    assert_has(home.fails(&["send", &session.id, "say more"]), "budget");
    session.ok("budget", &["5"]);
    session.unasked("say more");
}
