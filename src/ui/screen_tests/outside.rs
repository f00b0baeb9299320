//! Sessions in the agents' own terminals.

use super::check;
use super::data::{self, session};
use super::deck::Deck;
use crate::outside::setup::Part;
use crate::session::Native;

#[test]
fn beside_our_own_they_get_a_pane_only_to_ask() {
    check("outside_beside_ours", |deck| {
        deck.add([
            session(4).done(),
            session(1).asking(data::edit_request()).outside(),
            session(2).running_a_command().outside(),
            session(5).outside(),
        ]);
    });
}

#[test]
fn one_that_arrives_under_a_typing_hand_moves_nothing() {
    let mut deck = Deck::new(160, 45);
    deck.add([session(4)]);
    deck.keys("ihello");
    let before = deck.app.tiling.panes.clone();
    deck.add([session(1).asking(data::edit_request()).outside(), session(2).outside()]);
    assert_eq!(deck.app.tiling.panes, before);
}

#[test]
fn only_what_it_can_do_is_offered() {
    check("outside_only_shown", |deck| {
        deck.add([session(3).asking(data::edit_request()).outside()]);
        deck.app.now += std::time::Duration::from_secs(1);
        deck.keys("y");
        assert!(deck.app.answered.is_empty());
    });
    check("outside_awaited", |deck| {
        deck.add([session(1).outside()]);
        deck.keys("Rw");
    });
}

#[test]
fn turning_it_on() {
    check("outside_found", |deck| {
        crate::ui::outside::look_around(&mut deck.app);
        deck.draw();
        deck.reply([Native::Claude, Native::Codex]);
    });
    check("outside_on", |deck| {
        deck.keys("v");
        let part = |heading: &str, text: &str| Part { heading: heading.into(), text: text.into() };
        deck.reply([
            part("watchdeck: in ~/.config/watchdeck/config.toml.", "[outside]\nwatch = true\n"),
            part(
                "claude: in ~/.claude/settings.json, this entry under hooks.PermissionRequest.",
                "{\n  \"hooks\": []\n}",
            ),
            part("codex: nothing is added. Its daemon in ~/.codex is joined as a guest.", ""),
        ]);
    });
}
