//! What must still be said when there is little room, or a task is long.

use super::check_at;
use super::data::{self, Session, session};
use super::deck::Deck;
use crate::diff::{self, Change, Edit};
use crate::session::{Approval, Ask};

const PHONE: (u16, u16) = (44, 24);

/// Its number on the deck is not its id, and its name is the hub's.
fn long_task() -> Session {
    let mut session = session(5).unnamed("shop");
    session.header.number = 2;
    session.header.topic = "Retry failed uploads with backoff, and log each attempt's cause".into();
    session
}

fn screen(session: Session, keys: &str) -> String {
    let mut deck = Deck::new(PHONE.0, PHONE.1);
    deck.add([session]);
    deck.keys(keys);
    deck.picture(false)
}

#[test]
fn no_dialog_calls_a_session_by_a_name_that_its_pane_does_not_show() {
    for keys in ["S", "X", "m", "m\t\n", "M", "B", ">", "D", "i/clear\n", "i/status\n"] {
        let screen = screen(long_task().working(), keys);
        assert!(screen.matches("Retry").count() > usize::from(keys != "D"), "{screen}");
        assert!(!screen.contains("claude-5"), "{screen}");
    }
}

#[test]
fn a_long_task_leaves_room_for_the_request_and_its_warning() {
    let review = screen(long_task().asking(data::edit_request()), "d");
    assert!(review.contains("╭ Edit src/upload.rs +"), "{review}");
    let inbox = screen(long_task().asking(data::dangerous_request()), " ");
    assert!(inbox.contains("◆ 2 Retry") && inbox.contains("▲ warning"), "{inbox}");
}

#[test]
fn the_inbox_tells_a_failed_turn_of_a_session_that_has_stopped() {
    let mut failed = long_task().turn_failed().stopped();
    failed.header.unseen = true;
    let mut deck = Deck::new(PHONE.0, PHONE.1);
    deck.add([session(1), failed]);
    deck.keys(" ");
    let inbox = deck.picture(false);
    assert!(inbox.contains("✗ turn failed"), "{inbox}");
}

#[test]
fn a_cut_card_shows_its_added_line_at_each_new_size() {
    let (old, new) = ("removed line\n".repeat(20), "ADDED\n".to_owned() + &"more\n".repeat(30));
    let edit = Edit { path: "a.txt".into(), change: Change::Replace { old, new, all: false } };
    let diffs = vec![diff::described(&edit, "/".as_ref())];
    let mut deck = Deck::new(80, 30);
    deck.add([session(1).asking(Approval { diffs, ..data::edit_request() })]);
    for (width, height) in [(80, 30), PHONE, (44, 14), (80, 30)] {
        deck.resize(width, height);
        let screen = deck.picture(false);
        assert!(screen.contains("+ ADDED"), "{screen}");
    }
}

#[test]
fn the_always_menu_scrolls_a_card_that_fits_its_pane() {
    let command = (1..=12).map(|step| format!("echo step{step}\n")).collect();
    let ask = Ask::Command { command, cwd: None };
    let mut deck = Deck::new(160, 45);
    deck.add([session(1).asking(Approval { ask, ..data::command_request() })]);
    deck.keys("a");
    assert!(deck.picture(false).contains("more lines hidden"));
    deck.keys("JJJ");
    assert!(!deck.picture(false).contains("lines hidden"));
}

#[test]
fn explanations_wrap_on_a_phone() {
    for (name, keys) in [("pick_mode", "m\t"), ("help", "?"), ("always_command", "a")] {
        check_at(name, &[PHONE], |deck| {
            deck.add([long_task().asking(data::command_request())]);
            deck.keys(keys);
        });
    }
    check_at("install", &[PHONE], |deck| {
        deck.install(&["claude"]);
        deck.keys("c\n");
    });
}
