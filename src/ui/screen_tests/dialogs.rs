//! The dialogs, menus and pickers that open over the deck.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::data::{self, Session, session};
use super::deck::Deck;
use super::{check, check_with_styles, replies, transcripts};
use crate::api::{Today, Update};
use crate::config::Import;

const RULES: &str = r#"
[[rules]]
action = "allow"
command = "cargo test"
project = "/example/shop"

[[rules]]
action = "deny"
command = "git push"

[[rules]]
action = "allow"
command = "git reset"
"#;

fn control(letter: char) -> KeyEvent {
    KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL)
}

/// Checks what these keys open over one session.
fn check_keys(name: &str, session: impl Fn() -> Session, keys: &str) {
    check(name, |deck| {
        deck.add([session()]);
        deck.keys(keys);
    });
}

#[test]
fn answering() {
    check_with_styles("always_command", |deck| {
        deck.add([session(1).asking(data::command_request())]);
        deck.keys("a");
    });
    check_keys("always_editing", || session(1).asking(data::edit_request()), "ae");
    check_keys(
        "decline_with_note",
        || session(1).asking(data::command_request()),
        "NRun only the upload tests",
    );
    check_with_styles("form", |deck| {
        deck.add([session(3).asking(data::question())]);
        deck.keys("y\n \t\t500");
    });
}

#[test]
fn confirmations() {
    check_keys("confirm_stop", || session(1), "S");
    check_keys("confirm_stop_interrupted", || session(1).interrupting(), "x");
    check_keys("confirm_close", || session(1).working(), "X");
    check_keys("confirm_leave", || session(1), "q");
    check_keys("confirm_mode", || session(1), "m\t\n");
}

#[test]
fn one_line_dialogs() {
    check("rename", |deck| {
        deck.add([session(1)]);
        deck.press(KeyCode::F(2));
    });
    check_keys("budget", || session(1).over_budget(), "B");
    check_keys("budget_mistake", || session(1), "Blots\n");
    check("budget_daily", |deck| {
        deck.add([session(1)]);
        deck.update(Update::Today(Today {
            totals: data::totals(10.2),
            budget: data::budget(10.0),
        }));
        deck.keys("B");
    });
}

#[test]
fn settings() {
    check_keys("pick_mode", || session(1), "m");
    check_keys("pick_model", || session(1), "M");
    check_keys("pick_effort", || session(1), "E");
    check_keys("pick_option", || session(1), ":other options\n");
    check("pick_switch", |deck| {
        deck.configure("[agents.work-account]\npreset = \"claude\"");
        deck.add([session(1)]);
        deck.keys(">");
    });
}

#[test]
fn slash_commands() {
    check_keys("status", || session(1), "i/status\n");
    check_keys("confirm_unknown_command", || session(1), "i/stauts \n");
}

#[test]
fn palette() {
    check_with_styles("palette", |deck| {
        deck.add([session(1), session(2)]);
        deck.keys(":");
    });
    check_keys("palette_no_match", || session(1), ":zzz");
}

#[test]
fn history() {
    check_keys("history_waiting", || session(1), "H");
    check("history", |deck| {
        deck.add([session(1)]);
        deck.keys("H");
        let sessions =
            [session(1), session(2).stopped(), session(3).failed(), session(4).stopped()];
        deck.reply(sessions.map(|session| session.header));
    });
}

#[test]
fn searching() {
    check_keys("search", || session(1), "Fretry");
    check("search_results", |deck| {
        deck.add([session(1)]);
        deck.keys("Fretry\n");
        deck.reply(replies::hits());
    });
    check_with_styles("find", |deck| {
        deck.add([session(1), session(2)]);
        deck.keys("/retry\n");
        deck.reply(replies::hits().first());
    });
}

#[test]
fn rules() {
    let open = |deck: &mut Deck| {
        deck.configure(RULES);
        deck.add([session(1)]);
        deck.keys("P");
        deck.reply(replies::session_rules());
        deck.reply(replies::import());
        deck.reply(Import::default());
        deck.reply(replies::lessons());
    };
    check("rules", open);
    for (name, filter) in
        [("import", "import"), ("confirm_learnt", "add allow"), ("confirm_revoke", "reset")]
    {
        check(name, |deck| {
            open(deck);
            deck.keys(&format!("{filter}\n"));
        });
    }
}

#[test]
fn copying() {
    check("pick_copy", |deck| {
        deck.add([session(1)]);
        deck.keys("C");
        let transcript = transcripts::uploads();
        deck.reply(&transcript[transcript.len() - 2..]);
        deck.reply(&transcript[..0]);
    });
}

#[test]
fn new_session() {
    let open = |deck: &mut Deck| {
        deck.install(&["codex", "claude-agent-acp"]);
        deck.keys("c");
    };
    check_with_styles("new_session", |deck| {
        deck.add([session(1)]);
        open(deck);
    });
    check("new_session_not_installed", |deck| {
        open(deck);
        deck.press(control('t'));
        deck.keys("g\n");
    });
    check("new_session_adapter", |deck| {
        deck.install(&["codex", "claude"]);
        deck.keys("c\t\t\te");
    });
    check("new_session_awaited", |deck| {
        deck.make_folder();
        open(deck);
        deck.keys("\n");
    });
    check("pick_conversation", |deck| {
        deck.make_folder();
        open(deck);
        deck.press(control('r'));
        deck.reply(replies::threads());
    });
}
