//! The terminal is given back on every path, and no agent's text acts on it.

use std::io::{Read, Write};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, waitpid};
use rustix::termios::{Action, tcflow};
use serde_json::json;

use crate::support::scene::*;
use crate::support::{BINARY, Deck, poll, signal};

/// Closes the master under a deck that shows a card.
fn close_the_window(delivers_hang_up: bool) {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new(BINARY);
    command.env_clear();
    home.env().into_iter().for_each(|(name, value)| command.env(name, value));
    command.set_controlling_tty(delivers_hang_up);
    let mut deck = pty.slave.spawn_command(command).unwrap();
    drop(pty.slave);
    let (mut reader, mut output) = (pty.master.try_clone_reader().unwrap(), Vec::new());
    while !output.ends_with(b"marker") {
        let mut byte = [0];
        reader.read_exact(&mut byte).unwrap();
        output.extend(byte);
    }
    // As some terminals do, the writer sends a newline and Ctrl-D when it closes.
    drop((pty.master.take_writer().unwrap(), reader, pty.master));
    let ended = poll(|| deck.try_wait().unwrap());
    assert!(ended.is_some() || deck.kill().is_err(), "the deck outlived its terminal");
    agent.is_unanswered(&home);
}

#[test]
fn closing_the_window_answers_nothing() {
    close_the_window(true);
}

#[test]
fn a_deck_whose_terminal_went_without_a_signal_ends_and_the_hub_carries_on() {
    close_the_window(false);
}

#[test]
fn a_terminal_that_takes_nothing_holds_up_no_key_and_its_unseen_card_is_not_accepted() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = attach(&home);
    let flags = OFlags::RDWR | OFlags::NOCTTY;
    let tty = rustix::fs::open(deck.pty.tty_name().unwrap(), flags, Mode::empty()).unwrap();
    tcflow(&tty, Action::OOff).unwrap();
    agent.ask_to_run(0, "touch marker");
    shows(&home, "1", "/state", "waiting");
    deck.press("y");
    deck.press("\x03");
    // An accept would have come first.
    agent.expect("session/cancel");
    assert_eq!(agent.answer(0), "cancelled");
    agent.say("said meanwhile");
    tcflow(&tty, Action::OOn).unwrap();
    deck.see("said meanwhile");
}

/// Whether each mode that the deck sets is on.
fn modes(deck: &Deck) -> [bool; 7] {
    let output = deck.output();
    let is_on = |on, off| output.matches(on).count() > output.matches(off).count();
    let is_cooked = format!("{:?}", deck.pty.get_termios().unwrap().local_flags).contains("ICANON");
    [
        !is_cooked,
        is_on("\x1b[?1049h", "\x1b[?1049l"),
        is_on("\x1b[?2004h", "\x1b[?2004l"),
        is_on("\x1b[?1004h", "\x1b[?1004l"),
        is_on("\x1b[?1002h", "\x1b[?1002l"),
        is_on("\x1b[>5u", "\x1b[<1u"),
        is_on("\x1b[22;2t", "\x1b[23;2t"),
    ]
}

#[track_caller]
fn is_restored(deck: &Deck) {
    let shows_cursor = || !deck.terminal.lock().unwrap().0.screen().hide_cursor();
    deck.until("every mode to be off", |_| modes(deck) == [false; 7] && shows_cursor());
}

#[test]
fn suspending_restores_every_mode_and_repaints_on_return() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    let deck = attach(&home);
    for by_key in [true, false] {
        deck.see("$ touch marker");
        assert_eq!(modes(&deck), [true; 7]);
        if by_key {
            deck.keys("\x1a")
        } else {
            signal(deck.pid(), Signal::TSTP)
        }
        is_restored(&deck);
        deck.see_no("touch marker");
        deck.step("y\n", "y");
        // The deck stops just after it has restored the terminal, so one signal could be too early.
        deck.until("the deck to be back", |screen| {
            signal(deck.pid(), Signal::CONT);
            screen.contains("$ touch marker")
        });
    }
    agent.is_unanswered(&home);
}

#[test]
fn control_z_stops_the_script_that_started_the_deck_too() {
    control_z_stops("\"$0\"; echo left");
}

/// The job's leader is outside the container, so its id is 0 inside.
#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs bubblewrap"]
fn control_z_stops_a_script_outside_the_decks_container() {
    control_z_stops("bwrap --dev-bind / / --unshare-pid --die-with-parent --proc /proc \"$0\"; :");
}

fn control_z_stops(script: &str) {
    let home = home();
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new("sh");
    command.args(["-c", script, BINARY]);
    command.env_clear();
    home.env().into_iter().for_each(|(name, value)| command.env(name, value));
    let mut script = pty.slave.spawn_command(command).unwrap();
    let (mut reader, mut output) = (pty.master.try_clone_reader().unwrap(), Vec::new());
    while !output.ends_with(b"Start") {
        let mut byte = [0];
        reader.read_exact(&mut byte).unwrap();
        output.extend(byte);
    }
    std::thread::spawn(move || std::io::copy(&mut reader, &mut std::io::sink()));
    let mut keys = pty.master.take_writer().unwrap();
    keys.write_all(b"\x1a").unwrap();
    let pid = Pid::from_raw(script.process_id().unwrap() as i32);
    let change = poll(|| waitpid(pid, WaitOptions::UNTRACED | WaitOptions::NOHANG).unwrap());
    for ending in [Signal::TERM, Signal::CONT] {
        kill_process_group(pid.unwrap(), ending).unwrap();
    }
    script.wait().unwrap();
    assert!(change.is_some_and(|(_, status)| status.stopped()), "a shell would wait for ever");
}

#[test]
fn quitting_and_signals_restore_every_mode() {
    let home = home();
    for ending in [None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::QUIT)] {
        let mut deck = home.deck((80, 24), &[]);
        deck.see("Start a session");
        ending.map_or_else(|| deck.keys("q"), |ending| signal(deck.pid(), ending));
        assert_eq!(deck.exit_code(), 0);
        is_restored(&deck);
    }
}

#[test]
fn a_paste_of_several_lines_is_one_unsent_draft_with_or_without_brackets() {
    let home = home();
    let mut agent = Agent::acp(&home);
    let deck = compose(&home);
    for text in [paste("one\rtwo\rthree"), "one\rtwo\rthree".into(), "one\ntwo\nthree".into()] {
        agent.done();
        deck.see("enter send");
        deck.keys(&text);
        deck.until("the draft", |screen| {
            !screen.contains("Write a prompt") && screen.contains("three")
        });
        deck.press("\r");
        assert_eq!(agent.prompted(), "one\ntwo\nthree");
    }
}

#[test]
fn pasted_text_never_answers_a_card() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    for text in [paste("y"), "y\ry\ry".into()] {
        let deck = attach(&home);
        deck.see("$ touch marker");
        deck.press(&text);
        deck.see("The paste was ignored");
    }
    let deck = attach(&home);
    deck.see("$ touch marker");
    deck.press("y\r");
    deck.step("\x0c", "$ touch marker");
    deck.press("\x0c");
    agent.is_unanswered(&home);
}

#[test]
fn multi_byte_text_is_edited_by_grapheme() {
    let home = home();
    let mut agent = Agent::acp(&home);
    agent.done();
    let deck = compose(&home);
    let korean = "한국어글".repeat(250);
    deck.step(&paste(&korean), "한국어글");
    deck.step("끝말e\u{301}👩‍👩‍👧", "끝");
    let left = "\x1b[D";
    deck.keys(&format!("\x7f\x7f{left}!\r"));
    assert_eq!(agent.prompted(), format!("{korean}끝!말"));
}

#[test]
fn text_of_disputed_width_leaves_no_stale_cell() {
    let home = home();
    let (left, right) = (Agent::acp(&home), Agent::acp(&home));
    let deck = attach(&home);
    for pad in 48..58 {
        left.say(&format!("{}✔\u{fe0f}🇳🇴日本語\n\n", "x".repeat(pad)));
    }
    left.say("left ends");
    right.say("right ends");
    left.done();
    right.done();
    let clears = || deck.output().matches("\x1b[2J").count();
    let is_tidy = |_: &str| {
        let terminal = deck.terminal.lock().unwrap();
        let cell = |row, column| terminal.0.screen().cell(row, column).unwrap().contents();
        (2..27).all(|row| [cell(row, 59), cell(row, 60), cell(row, 119)] == ["┃", "│", "│"])
    };
    deck.see("left ends");
    deck.see("right ends");
    deck.until("straight borders", is_tidy);
    for (key, shows) in [("z", "unzoom"), ("z", "right ends"), ("\x0c", "right ends")] {
        let before = clears();
        deck.keys(key);
        deck.until("a full repaint", |screen| clears() > before && screen.contains(shows));
    }
    deck.until("straight borders", is_tidy);
    assert!(!deck.output().contains(['\u{fe0f}', '🇳']));
}

#[test]
fn control_characters_never_reach_the_terminal_and_show_on_cards() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = attach(&home);
    let nasty = "a\tb\x1b]52;c;EVIL\x07\x1b[?47h\u{9b}2J\u{202e}\x08\x0e\rz";
    agent.say(&format!("said {nasty}\n\n```\n{nasty}\n```\n"));
    agent.update(json!({"sessionUpdate": "session_info_update", "title": nasty}));
    let failed = json!({"status": "failed", "rawOutput": format!("{nasty} output")});
    agent.update(as_update("tool_call", command(nasty), failed));
    agent.ask_to_run(0, "ls\r\x1b[2Krm\tx");
    deck.see("ls␍␛[2Krm→   x");
    deck.see("output");
    deck.step(" ", "INBOX");
    deck.step(ESC, "DECK");
    deck.step("H", "History");
    deck.see("acp · ~/project");
    let output = deck.output();
    assert!(!output.contains(['\t', '\r', '\x08', '\x0e', '\u{9b}', '\u{202e}']));
    assert!(["\x1b]52", "\x1b[?47h", "\x1b[2K"].iter().all(|bytes| !output.contains(bytes)));
}

#[test]
fn a_hundred_thousand_rows_leave_typing_alone_and_both_ends_reachable() {
    let home = home();
    let (mut calm, flood) = (Agent::acp(&home), Agent::acp(&home));
    calm.done();
    let deck = compose(&home);
    flood.say("```\n");
    let draft = "abcdefghij";
    for at in 0..10 {
        flood.say(
            &(0..10_000).map(|row| format!("row {}.\n", at * 10_000 + row)).collect::<String>(),
        );
        deck.step(&draft[at..=at], &format!("› {}", &draft[..=at]));
    }
    deck.keys("\r");
    assert_eq!(calm.prompted(), draft);
    deck.see("row 99999.");
    deck.step(ESC, "DECK");
    deck.step("2", "┏ 2");
    deck.step("g", "row 0.");
    deck.step("G", "row 99999.");
    deck.step(PAGE_UP, "row 99960.");
}

#[test]
fn a_tiny_window_is_clipped_and_allows_nothing_unseen() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    for (key, name) in [("d", "REVIEW"), (" ", "INBOX"), ("a", "ALWAYS"), ("\x0c", "DECK")] {
        // After an Esc, the `y` would be held back before the guard saw it.
        let deck = attach(&home);
        let resize = |size| {
            let clears = || deck.output().matches("\x1b[2J").count();
            let before = clears();
            deck.resize(size);
            deck.until("a repaint", |_| clears() > before);
        };
        deck.see("$ touch marker");
        if key == "a" {
            deck.press(key)
        } else {
            deck.keys(key)
        }
        deck.see(name);
        for size in [(20, 5), (1, 1)] {
            resize(size);
            // At 20x5 the review still shows the whole command.
            if size == (1, 1) || name == "DECK" {
                deck.press("y");
            }
        }
        resize((120, 32));
        deck.step(ESC, "DECK");
    }
    agent.is_unanswered(&home);
}
