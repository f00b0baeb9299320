//! Layers that close by themselves when their subject goes.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::data::{self, session};
use super::deck::Deck;
use crate::api::Update;
use crate::ui::guard::SETTLE;
use crate::ui::holdback::SLOW_LETTER;
use crate::ui::input::{Input, Key};

/// Tells whether Alt-y, after this long, answers a request.
fn accepts_after(wait: Duration, deck: &mut Deck) -> bool {
    deck.app.now += wait;
    let event = KeyEvent::new(KeyCode::Char('y'), KeyModifiers::ALT);
    deck.app.input(Input::Key(Key { event, at: deck.app.now, rushed: false }));
    deck.app.release_held_key(deck.app.now + SLOW_LETTER);
    !deck.app.answered.is_empty()
}

#[test]
fn a_key_meant_for_a_withdrawn_request_does_not_answer_the_next() {
    let layers =
        [(data::command_request(), "a"), (data::question(), "y"), (data::edit_request(), "d")];
    for (request, keys) in layers {
        let mut deck = Deck::new(160, 45);
        deck.add([session(1).asking(request), session(2).asking(data::command_request())]);
        deck.keys(keys);
        assert_eq!(deck.app.layers.len(), 1);
        deck.update(Update::Removed(data::session_id(1)));
        assert!(deck.app.layers.is_empty());
        assert!(!accepts_after(SETTLE, &mut deck), "after {keys}");
        assert!(accepts_after(SETTLE * 2, &mut deck), "after {keys}");
    }
}

#[test]
fn a_layer_that_is_uncovered_closes_in_the_same_frame() {
    let mut deck = Deck::new(160, 45);
    deck.add([session(1).in_worktree(None), session(2).asking(data::command_request())]);
    deck.keys("=\n");
    assert_eq!(deck.app.layers.len(), 2);
    deck.update(Update::Removed(data::session_id(1)));
    assert!(deck.app.layers.is_empty());
    assert!(!accepts_after(SETTLE / 2, &mut deck));
    assert!(accepts_after(SETTLE, &mut deck));
}
