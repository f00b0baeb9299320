//! Quota windows, sessions at a limit, and the cost screen with spend outside watchdeck.

use super::data::{self, ago, session};
use super::deck::Deck;
use super::{check, check_at, replies};
use crate::api::{Today, Update};
use crate::session::{AtLimit, Outcome, Quota, RateLimit, Reading};

/// Each window has its agent, its length in hours, its use, and the hours until it resets.
fn report(deck: &mut Deck, windows: &[(&str, u64, f64, i64)]) {
    let mut quota = Quota::default();
    for &(agent, hours, used_percent, left) in windows {
        let (window_minutes, resets_at) = (Some(hours * 60), Some(ago(-3600 * left)));
        let limits =
            vec![RateLimit { name: hours.to_string(), used_percent, window_minutes, resets_at }];
        quota.note(Reading { agent: agent.into(), at: ago(0), limits });
    }
    deck.update(Update::Quota(quota));
    deck.update(Update::Today(Today { totals: data::totals(3.8), ..Today::default() }));
}

fn report_usual(deck: &mut Deck) {
    report(deck, &[("claude", 5, 61.0, 3), ("codex", 5, 13.0, 2), ("codex", 168, 40.0, 50)]);
}

#[test]
fn the_top_bar_says_as_much_as_fits() {
    check_at("quota_bar", &[(160, 10), (120, 10), (100, 10), (80, 10), (60, 10)], |deck| {
        deck.add([session(1)]);
        report_usual(deck);
    });
}

#[test]
fn sessions_at_a_limit() {
    let at_limit = |number, is_held, can_go_on, goes_on| {
        let mut session = session(number);
        let header = &mut session.header;
        header.at_limit = Some(AtLimit { resets_at: ago(-7200), is_held, can_go_on, goes_on });
        header.held = is_held.then(|| "The 5h quota of claude has reached the 90%".into());
        header.outcome = (!is_held).then(|| Outcome::Failed("The usage limit is reached".into()));
        session
    };
    check("quota_used_up", |deck| {
        deck.add([at_limit(1, false, true, false), at_limit(2, false, true, true)]);
        report(deck, &[("claude", 5, 100.0, 2)]);
    });
    check("quota_held", |deck| {
        deck.add([at_limit(1, true, true, false), at_limit(2, true, false, false)]);
        report(deck, &[("claude", 5, 93.0, 2)]);
    });
}

#[test]
fn costs_with_outside_spend() {
    let open = |deck: &mut Deck| {
        deck.add([session(1)]);
        report_usual(deck);
        deck.keys("$");
        deck.reply(replies::spend_today());
    };
    check("costs_reading_logs", open);
    check("costs_outside", |deck| {
        open(deck);
        deck.reply(replies::whole_bill());
    });
    check("costs_outside_by_day", |deck| {
        open(deck);
        deck.reply(replies::whole_bill());
        deck.keys("\n");
        deck.reply(replies::outside_by_day());
    });
    check("costs_outside_refused", |deck| {
        open(deck);
        deck.refuse("Cannot use bill.db: database or disk is full");
    });
}
