//! All four agents in one deck, driven by keys.

use super::AGENTS;
use super::session::{Rig, Session, responses};
use crate::support::{Deck, Home, until};

const ESCAPE: &str = "\x1b";
const ALT_Y: &str = "\x1by";
const ALT_N: &str = "\x1bn";
const CTRL_C: &str = "\x03";

real! {
    fn one_deck_holds_all_four() {
        let home = Rig(Home::new());
        for agent in AGENTS {
            home.real(agent);
        }
        let deck = home.deck((300, 40), &AGENTS.map(|agent| ["-a", agent]).concat());
        until("all four are there", || home.json(&["ls"])[3].is_object());
        for (number, agent) in (1..).zip(AGENTS) {
            let session = Session { home: &home, id: agent.into() };
            session.until("state", "idle");
            deck.press(ESCAPE);
            deck.see("DECK");
            // Two letters in a row would be prose, so each waits until the other has acted.
            deck.press(&number.to_string());
            deck.see(&format!("┏ {number} "));
            deck.press("i");
            deck.see_no("DECK");
            work_in_pane(&deck, &session, number);
        }
        for agent in AGENTS {
            home.ok(&["stop", agent]);
        }
        assert_eq!(home.agent_processes(), [""; 0]);
    }
}

fn work_in_pane(deck: &Deck, session: &Session, number: u32) {
    let (home, agent) = (session.home, session.id.as_str());
    let mut turns = 0;
    let mut prompt = |text: String| {
        deck.prompt(&text);
        turns += 1;
        session.until("turns", turns);
    };
    let answer = |key: &str| {
        session.until("state", "waiting");
        deck.see("n decline");
        deck.press(key);
        session.until("pending", 0);
        deck.see_no("n decline");
    };

    prompt(format!("write {agent}.txt accepted"));
    answer(ALT_Y);
    session.until("state", "idle");
    assert_eq!(home.read(&format!("{agent}.txt")).unwrap().trim_end(), "accepted");
    let is_partial = agent == "opencode";
    assert_eq!(session.tokens(), responses(if is_partial { 1 } else { 2 }), "{agent}");
    assert_eq!(session.show()["tokens"]["partial"], is_partial, "{agent}");
    deck.see(match is_partial {
        true => "at least 1k in · 400 cached · 200 out",
        false => "2k in · 800 cached · 400 out ·",
    });

    prompt(format!("write {agent}.no declined"));
    answer(ALT_N);
    session.until("state", "idle");
    assert!(!home.has(&format!("{agent}.no")));
    assert_eq!(session.last_tool()["status"], "declined", "{agent}");

    prompt(format!("run touch {agent}.ran"));
    answer(ALT_Y);
    session.until("state", "idle");
    assert!(home.has(&format!("{agent}.ran")));

    // The stream is held open, so these numbers can only have come as chunks.
    let last = 20 + 10 * number;
    prompt(format!("flood {}\nsleep 600", last + 2));
    deck.until("streamed text", |screen| screen.contains(&format!(" {last} ")));
    assert_eq!(session.show()["state"], "working");
    deck.keys(CTRL_C);
    session.until("outcome", "interrupted");

    // Codex's model moves on from a slow command, so the stream is held open after it too.
    prompt("run touch started && sleep 601\nsleep 600".into());
    answer(ALT_Y);
    until("the command runs", || home.is_running("sleep 601"));
    deck.keys(CTRL_C);
    session.until("outcome", "interrupted");
    until("the command has ended", || !home.is_running("sleep 601"));
}
