//! The deck with no layer over it: panes, cards, the composer and the bars.

use crossterm::event::KeyCode;

use super::data::{self, session};
use super::deck::Deck;
use super::{check, check_at, check_with_styles};
use crate::api::{Today, Update};
use crate::session::Asks;

#[test]
fn welcome() {
    check_with_styles("welcome", |_| {});
}

#[test]
fn a_busy_deck() {
    check_with_styles("deck", |deck| {
        deck.add([
            session(1).in_worktree(None).asking(data::edit_request()),
            session(2).running_a_command(),
            session(3).done(),
            session(4),
        ]);
        deck.update(Update::Today(Today { totals: data::totals(8.4), budget: data::budget(10.0) }));
    });
}

/// Two panes fit at both sizes, so the states come in pairs.
#[test]
fn each_state() {
    check("state_starting_working", |deck| {
        deck.add([session(1).starting(), session(2).running_a_command()])
    });
    check("state_idle_done", |deck| deck.add([session(3), session(4).done()]));
    check("state_silent_interrupting", |deck| {
        deck.add([session(1).silent(), session(2).interrupting()])
    });
    check("state_reconnecting_stopping", |deck| {
        deck.add([session(1).reconnecting(), session(2).stopping()])
    });
    check("state_checkpointing_queued", |deck| {
        deck.add([session(1).checkpointing(), session(2).with_queue()])
    });
    check("state_parked_over_budget", |deck| {
        deck.add([session(1).parked(), session(2).over_budget()])
    });
    check_with_styles("state_turn_failed_failed", |deck| {
        deck.add([session(1).turn_failed(), session(2).failed()])
    });
    check("state_stopped", |deck| deck.add([session(1).stopped(), session(2).not_resumable()]));
}

#[test]
fn each_mode() {
    check("mode_edits", |deck| {
        deck.add([
            session(1).in_mode("edits", Asks::EditsAndCommands),
            session(2).in_mode("auto", Asks::Commands),
        ]);
    });
    check("mode_unasked", |deck| {
        deck.add([
            session(1).in_mode("yolo", Asks::Nothing),
            session(2).in_mode("default", Asks::Perhaps),
            session(3).in_mode("build", Asks::Unknown),
        ]);
    });
}

fn crowd(deck: &mut Deck) {
    deck.add((1..=20).map(|number| {
        let session = session(number).unnamed(["shop", "billing", "website"][number as usize % 3]);
        match number {
            6 => session.asking(data::command_request()),
            13 => session.asking(data::edit_request()),
            3 | 8 | 17 => session.running_a_command(),
            5 => session.ending_on("Two plans would do. Which do you want?"),
            9 | 14 => session.ending_on("All 48 tests pass."),
            10 => session.turn_failed(),
            11 => session.in_mode("yolo", Asks::Nothing),
            19 => session.stopped(),
            _ => session,
        }
    }));
}

#[test]
fn twenty_sessions() {
    check_at("crowd", &[(100, 30), (200, 50), (44, 24)], crowd);
    for (name, keys) in
        [("crowd_filtered", "fbilling\t"), ("crowd_hidden", "b"), ("crowd_inbox", " jj")]
    {
        check(name, |deck| {
            crowd(deck);
            deck.keys(keys);
        });
    }
    for (name, keys) in [("crowd_finder", "f"), ("crowd_digest", "w")] {
        check_at(name, &[(100, 30), (44, 24)], |deck| {
            crowd(deck);
            deck.keys(keys);
        });
    }
}

#[test]
fn each_kind_of_card() {
    check("card_command_edit", |deck| {
        deck.add([
            session(1).asking(data::command_request()),
            session(2).asking(data::edit_request()),
        ]);
    });
    check("card_read", |deck| {
        let sandboxed = session(2).in_mode("sandbox", Asks::OutsideSandbox);
        deck.add([session(1).asking(data::read_request()), sandboxed]);
    });
    check("card_mcp_other", |deck| {
        let first = session(1).asking(data::mcp_request()).asking(data::command_request());
        deck.add([first, session(2).asking(data::other_request())]);
    });
    check("card_question_files", |deck| {
        deck.add([
            session(1).asking(data::question()),
            session(2).asking(data::several_edits_request()),
        ]);
    });
    check_with_styles("card_plan_unasked", |deck| {
        deck.add([session(1).asking(data::plan_request()), session(2).after_a_denied_command()]);
    });
    check_with_styles("card_warnings", |deck| {
        deck.add([session(2).asking(data::dangerous_request())])
    });
}

#[test]
fn more_sessions_than_fit() {
    check("strip", |deck| {
        deck.add((1..=11).map(session));
        deck.add([session(12).asking(data::command_request())]);
    });
}

#[test]
fn a_zoomed_pane_with_all_unfolded() {
    check_with_styles("zoomed_unfolded", |deck| {
        deck.add([session(1), session(2).working()]);
        deck.keys("zOg");
    });
}

#[test]
fn ascii_only() {
    check("ascii", |deck| {
        deck.configure("[ui]\nascii = true");
        deck.add([session(1).asking(data::edit_request()), session(2).working()]);
    });
}

#[test]
fn the_composer() {
    check("composer_linked", |deck| {
        deck.add([session(1), session(2)]);
        deck.keys("AiNow add a test in which the store fails twice and then takes the upload");
    });
    check_with_styles("composer_commands", |deck| {
        deck.add([session(1)]);
        deck.keys("i/");
        deck.press(KeyCode::Down);
    });
    check("composer_files", |deck| {
        deck.add([session(1).asking(data::command_request())]);
        deck.keys("iLook at @upl");
        deck.reply(["README.md"]);
        deck.reply(["src/upload.rs", "tests/upload.rs", "scripts/reupload.sh"]);
    });
}

#[test]
fn messages() {
    check("toast_info", |deck| {
        deck.add([session(1)]);
        deck.keys("\t");
    });
    check("toast_warning", |deck| {
        deck.add([session(1)]);
        deck.paste("y");
    });
    check_with_styles("toast_error", |deck| {
        deck.add([session(1).in_worktree(None)]);
        deck.keys("W");
        deck.refuse("Nothing was merged, because src/upload.rs has changes in /example/shop that are not committed. Commit or stash them, and try again.");
    });
    check("stray_letters", |deck| {
        deck.add([session(1).asking(data::command_request())]);
        deck.keys("w");
    });
}

#[test]
fn trouble() {
    check_with_styles("trouble", |deck| {
        deck.add([session(1), session(2).working()]);
        deck.update(Update::Trouble(Some("Cannot write the journal: the disk is full".into())));
    });
    check("disconnected", |deck| {
        deck.add([session(1).asking(data::command_request()), session(2).working()]);
        deck.app.disconnected();
    });
    check("restarting", |deck| {
        deck.add([session(1)]);
        deck.update(Update::Restarting);
        deck.app.disconnected();
    });
    check_with_styles("upgrade", |deck| {
        deck.add([session(1)]);
        deck.app.upgrade = crate::client::upgrade_advice(&Default::default());
    });
}
