//! How turns end, and what is told beside them.

use std::time::Duration;

use super::*;
use crate::agent::Purpose;
use crate::session::Outcome;

fn child_turn(server: &mut Server, method: &str) -> Vec<Event> {
    server.notify(method, json!({"threadId": "child", "turn": {"id": "c"}}))
}

fn ask_async(server: &mut Server) -> Request {
    let questions = json!([{"title": "Which colour?", "options": ["Red", "Blue"]}]);
    let item =
        json!({"type": "agentMessage", "id": "m", "delivery": "async", "questions": questions});
    match server.notify("item/completed", json!({"threadId": "t", "item": item})).pop() {
        Some(Event::Asked(request)) => *request,
        other => panic!("no card: {other:?}"),
    }
}

#[test]
fn only_a_limit_or_signing_in_blocks_further_turns() {
    for (info, blocks) in [
        (json!("usageLimitExceeded"), true),
        (json!("unauthorized"), true),
        (json!({"httpConnectionFailed": {"httpStatusCode": 401}}), true),
        (json!("internalServerError"), false),
    ] {
        let mut server = Server::open();
        server.begin_turn();
        let turn = json!({"id": "u", "status": "failed", "error": {"codexErrorInfo": info}});
        let events = server.notify("turn/completed", json!({"threadId": "t", "turn": turn}));
        assert_eq!(events.contains(&Event::Blocked), blocks, "{info}");
        assert!(matches!(events[1 + usize::from(blocks)], Event::TurnEnded(Outcome::Failed(_))));
    }
}

#[test]
fn a_turn_lasts_while_a_sub_agent_works_and_an_interrupt_stops_that() {
    let mut server = Server::open();
    server.begin_turn();
    child_turn(&mut server, "turn/started");
    assert_eq!(server.end_turn(), [Event::Mark("u".into())]);
    server.intend(Intent::Interrupt);
    assert_eq!(server.expect("turn/interrupt")["params"]["threadId"], "child");
    let events = child_turn(&mut server, "turn/completed");
    assert!(events.contains(&Event::TurnEnded(Outcome::Interrupted)));
}

#[test]
fn a_sub_agent_that_starts_late_makes_a_turn() {
    let mut server = Server::open();
    assert_eq!(child_turn(&mut server, "turn/started")[0], Event::TurnStarted);
    let events = child_turn(&mut server, "turn/completed");
    assert!(events.contains(&Event::TurnEnded(Outcome::Completed)));
}

#[test]
fn an_async_question_is_answered_by_a_steer_or_the_next_prompt() {
    let words = "> Which colour?\nBlue";
    let answer = |request: Request| Intent::Answer {
        key: request.key,
        answer: Answer::Form([("1".into(), "Blue".into())].into_iter().collect()),
    };
    let mut server = Server::open();
    server.begin_turn();
    let [early, late, ignored] = [(); 3].map(|()| ask_async(&mut server));
    server.intend(answer(early));
    assert_eq!(server.expect("turn/steer")["params"]["input"][0]["text"], words);
    server.end_turn();
    assert_eq!(server.intend(answer(late)), [Event::NotSteered(words.into())]);
    assert_eq!(server.intend(Intent::Prompt("next".into()))[0], Event::Withdrawn(ignored.key));
}

#[test]
fn every_page_of_threads_is_listed() {
    let (_, events) =
        Server::open_with(Opening { purpose: Purpose::List, ..Opening::default() }, "");
    let [Event::Threads(threads)] = &events[..] else { panic!("{events:?}") };
    assert_eq!(Vec::from_iter(threads.iter().map(|thread| &thread.id)), ["new", "old"]);
}

#[test]
fn a_call_to_an_overloaded_codex_is_repeated_but_not_for_ever() {
    let mut server = Server::open();
    server.intend(Intent::Prompt("go".into()));
    for _ in 0..5 {
        let call = server.expect("turn/start");
        server.refuse(&call, -32001, "Server overloaded; retry later.");
        assert!(server.heard().is_empty());
        server.0.handle_timeout(Instant::now() + Duration::from_secs(10));
    }
    let call = server.expect("turn/start");
    assert_eq!(call["params"]["input"][0]["text"], "go");
    let events = server.refuse(&call, -32001, "Server overloaded; retry later.");
    assert!(matches!(events[0], Event::TurnEnded(Outcome::Failed(_))));
}

#[test]
fn what_a_user_would_want_to_know_is_a_notice() {
    let entries =
        json!([{"kind": "context", "text": "hidden"}, {"kind": "feedback", "text": "no rm"}]);
    let hook =
        |status| json!({"run": {"eventName": "preToolUse", "status": status, "entries": entries}});
    let limits = json!({"rateLimitReachedType": "workspace_owner_credits_depleted"});
    let error = json!({"message": "Blocked", "misalignment": {"detailedExplanation": "why"}});
    for (method, params, expected) in [
        ("hook/completed", hook("blocked"), Some("A preToolUse hook blocked it: no rm")),
        ("hook/completed", json!({"run": {"status": "completed"}}), None),
        ("deprecationNotice", json!({"summary": "`x` is old"}), Some("`x` is old")),
        ("deprecationNotice", json!({"summary": "use `excludeTurns: true`"}), None),
        ("modelProvider/authRecoveryStarted", json!({"message": "Signing in"}), Some("Signing in")),
        ("error", json!({"error": error}), Some("Blocked: why")),
        (
            "account/rateLimits/updated",
            json!({"rateLimits": limits}),
            Some("The workspace is out of credits"),
        ),
        (
            "item/commandExecution/terminalInteraction",
            json!({"stdin": "yes\n"}),
            Some("Typed into `a command`: yes"),
        ),
    ] {
        let notice =
            Server::open().notify(method, params).into_iter().find_map(|event| match event {
                Event::Notice(_, text) => Some(text),
                _ => None,
            });
        assert_eq!(notice.as_deref(), expected, "{method}");
    }
}

#[test]
fn a_prompt_that_codex_is_slow_to_confirm_is_neither_failed_nor_sent_again() {
    let mut server = Server::open();
    let wait = |server: &mut Server| {
        server.0.handle_timeout(server.0.deadline().unwrap());
        server.0.take_events()
    };
    server.intend(Intent::Prompt("go".into()));
    let start = server.heard().remove(0);
    assert!(matches!(wait(&mut server)[..], [Event::Notice(..)]));
    assert_eq!(wait(&mut server), []);
    server.reply(&start, json!({"turn": {"id": "u"}}));

    server.intend(Intent::Steer { text: "and this".into(), urgent: true });
    let steer = server.heard().remove(0);
    assert_eq!(wait(&mut server), []);
    assert!(matches!(server.reply(&steer, json!({}))[..], [Event::Prose { .. }]));
    let turn = json!({"id": "u", "status": "completed"});
    let events = server.notify("turn/completed", json!({"threadId": "t", "turn": turn}));
    assert!(events.contains(&Event::TurnEnded(Outcome::Completed)));

    server.intend(Intent::Prompt("never confirmed".into()));
    server.intend(Intent::Interrupt);
    assert!(wait(&mut server).contains(&Event::TurnEnded(Outcome::Interrupted)));
}
