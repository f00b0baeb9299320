//! Every recorded exchange with a real agent, played through its dialect: whole, and then damaged.

mod expected;
mod player;
mod trace;

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};

use self::expected::Expected;
use self::player::Player;
use self::trace::{Conversation, Step};
use crate::rpc::Fault;
use crate::session::{Intent, Prose};
use crate::testing::seeded;

static CONVERSATIONS: LazyLock<Vec<Conversation>> =
    LazyLock::new(|| trace::files().iter().flat_map(|file| trace::read(file)).collect());

/// What is not a person's to answer.
const REFUSED: [&str; 4] =
    ["fs/read_text_file", "fs/write_text_file", "item/tool/call", "craft/drainMidTurnQueue"];

#[test]
fn every_trace_replays_without_loss() {
    let (mut replayed, mut failed) = (Vec::new(), Vec::new());
    for conversation in CONVERSATIONS.iter() {
        if std::panic::catch_unwind(|| check(conversation)).is_err() {
            failed.push(&conversation.name);
        }
        replayed.push(&conversation.name);
    }
    assert!(failed.is_empty(), "these replay wrongly, as printed above: {failed:?}");
    replayed.dedup();
    assert_eq!(replayed.len(), trace::files().len());
    assert!(replayed.len() > 100, "traces are missing");
}

#[test]
fn every_agent_of_the_rig_has_traces() {
    let rig: serde_json::Map<_, _> =
        serde_json::from_str(include_str!("../../tests/rig/agents.json")).unwrap();
    for agent in rig.keys().filter(|agent| *agent != "codex") {
        let is_its = |one: &Conversation| one.name.starts_with(&format!("{agent}-"));
        assert!(CONVERSATIONS.iter().any(is_its), "run `tests/rig/record {agent}`");
    }
}

fn check(conversation: &Conversation) {
    let name = &conversation.name;
    let (mut player, expected) = (Player::play(conversation), Expected::of(conversation));
    assert_eq!(player.broken.is_none(), expected.opens, "{name}: {:?}", player.broken);
    if !expected.opens {
        return;
    }
    assert_eq!(player.outcomes, expected.outcomes, "{name}");
    for request in &player.requests {
        let Some(reply) = request.replies.first() else {
            assert!(request.card.is_some(), "{name}: {} was lost", request.method);
            continue;
        };
        let is_refused = reply["error"]["code"] == Fault::METHOD_NOT_FOUND;
        assert_eq!(is_refused, REFUSED.contains(&request.method.as_str()), "{name}: {reply}");
        assert_eq!((request.card.is_none(), request.replies.len()), (is_refused, 1), "{name}");
        if let Some(recorded) = &request.recorded {
            assert_eq!(&reply["result"], recorded, "{name}");
        }
    }

    let items = player.items();
    assert_eq!(items.prose(Prose::Message), expected.messages, "{name}");
    assert_eq!(items.prose(Prose::Reasoning), expected.reasoning, "{name}");
    assert_eq!(items.tools().count(), expected.tools.len(), "{name}");
    for ((tool, output), row) in items.tools().zip(&expected.tools) {
        assert_eq!(tool.status, row.status, "{name}: {}", tool.title);
        assert!(output.contains(&row.output), "{name}: {output:?} lacks {:?}", row.output);
    }

    let totals = player.meter.totals();
    let tokens = [totals.tokens.input, totals.tokens.cache_read, totals.tokens.output];
    assert_eq!(tokens, expected.tokens, "{name}");
    if let Some(usd) = expected.usd {
        assert!((totals.usd.units() - usd).abs() < 1e-9, "{name}: {totals:?} is not {usd}");
    }
}

#[derive(Clone, Debug)]
enum Damage {
    DropMessage,
    SwapMessages(Index),
    DropField(Index),
    Retype(Index, Value),
    SwapFields(Index, Index),
}

fn damage() -> impl Strategy<Value = Damage> {
    let others = json!([null, true, -1, 0.5, 1e308, u64::MAX, "", "é\u{1b}[", [], [null], {}]);
    let other = prop::sample::select(others.as_array().unwrap().clone());
    prop_oneof![
        1 => Just(Damage::DropMessage),
        1 => any::<Index>().prop_map(Damage::SwapMessages),
        4 => any::<Index>().prop_map(Damage::DropField),
        8 => (any::<Index>(), other).prop_map(|(field, other)| Damage::Retype(field, other)),
        4 => any::<(Index, Index)>().prop_map(|(a, b)| Damage::SwapFields(a, b)),
    ]
}

/// The JSON pointers of a value and of all that is in it.
fn pointers(value: &Value, at: String) -> Vec<String> {
    let keyed = value.as_object().into_iter().flatten().map(|(key, inner)| (key.clone(), inner));
    let numbered = super::list(value).iter().enumerate().map(|(n, inner)| (n.to_string(), inner));
    let inner = keyed.chain(numbered).flat_map(|(key, inner)| {
        pointers(inner, format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")))
    });
    [at.clone()].into_iter().chain(inner).collect()
}

fn apply(steps: &mut Vec<Step>, step: Index, damage: Damage) {
    let (at, count) = (step.index(steps.len()), steps.len());
    let (Step::Agent(message) | Step::Reply(message)) = &mut steps[at] else { return };
    let part = ["params", "result", "error"].into_iter().find(|part| !message[part].is_null());
    let body = &mut message[part.unwrap_or("params")];
    let fields = pointers(body, String::new());
    let put = |body: &mut Value, field: Index, value: Value| {
        body.pointer_mut(field.get::<String>(&fields)).map(|old| std::mem::replace(old, value))
    };
    match damage {
        Damage::DropMessage if count > 1 => drop(steps.remove(at)),
        Damage::DropMessage => {}
        Damage::SwapMessages(other) => steps.swap(at, other.index(count)),
        Damage::Retype(field, other) => drop(put(body, field, other)),
        Damage::SwapFields(a, b) => {
            let first = put(body, a, Value::Null).unwrap_or_default();
            let second = put(body, b, first).unwrap_or_default();
            put(body, a, second);
        }
        Damage::DropField(field) => {
            let (parent, key) = field.get::<String>(&fields).rsplit_once('/').unwrap_or_default();
            body.pointer_mut(parent).and_then(Value::as_object_mut).map(|map| map.remove(key));
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn a_damaged_trace_panics_no_dialect_and_leaves_no_request_hanging(
        which: Index,
        damages in prop::collection::vec((any::<Index>(), damage()), 1..24),
    ) {
        let mut conversation = which.get(&CONVERSATIONS).clone();
        for (step, damage) in damages {
            apply(&mut conversation.steps, step, damage);
        }
        let mut player = Player::play(&conversation);
        for request in &player.requests {
            prop_assert!(request.card.is_some() || request.replies.len() == 1);
            prop_assert!(!request.is_open || request.replies.is_empty());
        }
        player.intend(Intent::Interrupt, None);
        for request in &player.requests {
            prop_assert!(!request.is_open && request.replies.len() <= 1);
            prop_assert!(request.replies.len() == 1 || request.is_resolved);
        }
        player.items();
    }
}
