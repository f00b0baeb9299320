//! Quota windows: shown, kept, enforced by `stop_at`, and waited out.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::support::scene::*;
use crate::support::{Home, poll};

fn in_minutes(minutes: i64) -> i64 {
    (Timestamp::now() + SignedDuration::from_mins(minutes)).as_second()
}

fn codex_reports(agent: &Agent, used: u32, resets_at: i64) {
    let window = json!({"usedPercent": used, "windowDurationMins": 300, "resetsAt": resets_at});
    agent.notify("account/rateLimits/updated", json!({"rateLimits": {"primary": window}}));
}

fn claude_reports(agent: &Agent, status: &str, used: f64, resets_at: i64) {
    let limit = json!({"status": status, "rateLimitType": "five_hour", "utilization": used, "resetsAt": resets_at});
    agent.update(json!({"sessionUpdate": "usage_update", "used": 1, "size": 9, "_meta": {"_claude/rateLimit": limit}}));
}

#[track_caller]
fn window_at(home: &Home, used: f64) -> Value {
    let found =
        poll(|| Some(home.json(&["quota"])[0].take()).filter(|it| it["used_percent"] == used));
    found.unwrap_or_else(|| panic!("no window is at {used}: {}", home.json(&["quota"])))
}

#[test]
fn a_window_shows_with_its_pace_and_outlives_its_session_and_the_hub() {
    let home = home();
    assert_eq!(home.json(&["quota"]), json!([]));
    let agent = Agent::acp(&home);
    // Half of it has gone in its first hour.
    claude_reports(&agent, "allowed_warning", 0.5, in_minutes(240));
    let window = window_at(&home, 50.0);
    assert_eq!((&window["agent"], &window["window"]), (&json!("acp"), &json!("5h")));
    let time = |field: &str| window[field].as_str().unwrap().parse::<Timestamp>().unwrap();
    let began = time("resets_at") - SignedDuration::from_hours(5);
    let error =
        time("runs_out_at").duration_since(time("as_of")) - time("as_of").duration_since(began);
    assert!(error.abs() < SignedDuration::from_secs(1), "{window}");
    has(&home.ok(&["quota"]), "runs out at");
    attach(&home).see("acp 5h ▰▰▰▱▱ 50% runs out at");

    agent.done();
    drop(agent);
    home.ok(&["stop", "1"]);
    home.ok(&["rm", "1"]);
    home.ok(&["hub", "stop"]);
    assert_eq!(home.json(&["quota"]), json!([window]));
}

#[test]
fn stop_at_holds_every_session_of_that_agent_until_it_is_raised() {
    let home = home();
    let (mut spender, fellow) = (Agent::acp(&home), Agent::acp(&home));
    let other = Agent::codex(&home, &[]);
    home.config("[quota]\nstop_at = 90");
    home.ok(&["send", "1", "queued"]);
    claude_reports(&spender, "allowed_warning", 0.89, in_minutes(60));
    codex_reports(&other, 10, in_minutes(60));
    window_at(&home, 89.0);
    spender.hears_nothing();

    claude_reports(&spender, "allowed_warning", 0.9, in_minutes(60));
    for agent in [&spender, &fellow] {
        agent.expect("session/cancel");
        agent.cancelled();
    }
    assert_eq!(home.wait("1"), "idle");
    has(&home.fails(&["send", "2", "more"]), "The 5h quota of acp has reached the 90%");
    has(&home.ok(&["events", "--json"]), r#""budget":"quota""#);
    spender.hears_nothing();
    other.hears_nothing();

    let config = std::fs::read_to_string(home.config_file()).unwrap();
    std::fs::write(home.config_file(), config.replace("stop_at = 90", "stop_at = 95")).unwrap();
    home.ok(&["quota"]);
    assert_eq!(spender.prompted(), "queued");
    fellow.hears_nothing();
}

#[test]
fn a_turn_that_hit_the_limit_goes_on_at_the_reset_if_asked_to() {
    let home = home();
    let (mut patient, other) = (Agent::acp(&home), Agent::acp(&home));
    has(&home.fails(&["resume", "1", "--at-reset"]), "No quota");
    home.ok(&["send", "1", "queued"]);
    claude_reports(&patient, "rejected", 1.0, in_minutes(60));
    for agent in [&patient, &other] {
        let error =
            json!({"code": -32603, "message": "Limit", "data": {"errorKind": "rate_limit"}});
        agent.send(json!({"id": agent.prompt["id"], "error": error}));
    }
    assert_eq!((home.wait("1"), home.wait("2")), ("idle".into(), "idle".into()));
    let deck = attach(&home);
    deck.see("@ go on at the reset");
    deck.step("@", "It goes on at");
    deck.press("@");
    deck.see_no("It goes on at");
    home.ok(&["resume", "1", "--at-reset"]);
    patient.hears_nothing();

    // The hub allows ten seconds for the provider's clock, so one is left to wait.
    claude_reports(&patient, "rejected", 1.0, in_minutes(0) - 9);
    has(&patient.prompted(), "Go on from where it stopped");
    patient.done();
    assert_eq!(patient.prompted(), "queued");
    other.hears_nothing();
    assert_eq!(home.json(&["quota"]), json!([]));
}

fn codex_logs(home: &Home, used: f64) {
    let window =
        json!({"used_percent": used, "window_minutes": 10_080, "resets_at": in_minutes(60)});
    let payload = json!({"type": "token_count", "rate_limits": {"secondary": window}});
    let line = json!({"timestamp": Timestamp::now(), "type": "event_msg", "payload": payload});
    home.write("../.codex/sessions/2026/rollout.jsonl", &format!("{line}\n"));
}

#[test]
fn codexs_own_logs_give_its_quota_with_no_session() {
    let home = Home::new();
    codex_logs(&home, 37.9);
    home.deck((120, 32), &[]).see("codex 7d ▰▰▱▱▱ 37%");
    assert_eq!(window_at(&home, 37.9)["runs_out_at"], Value::Null);
}

#[test]
fn logs_that_may_be_another_accounts_hold_no_session_and_are_not_kept() {
    let home = home();
    home.puppet_agent("codex", "codex", "").config("[quota]\nstop_at = 90");
    codex_logs(&home, 100.0);
    assert_eq!(window_at(&home, 100.0)["agent"], "codex");
    home.ok(&["new", "-a", "codex", "-p", "go"]);
    let agent = home.puppet();
    agent.open_codex();
    agent.expect("turn/start");
    home.write("../.codex/sessions/2026/rollout.jsonl", "");
    assert_eq!(home.json(&["quota"]), json!([]));
}

#[test]
fn stop_at_is_a_percentage() {
    let home = home();
    home.config("[quota]\nstop_at = 0.9");
    has(&home.fails(&["new", "-a", "acp"]), "from 1 to 100");
}
