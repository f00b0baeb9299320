//! The steps that every agent takes. They share one session, since starting an agent is slow, and
//! each has files of its own, so that one failure does not cause the next.

use serde_json::{Value, json};

use super::session::{Answer, Session, Turn, text};
use super::table::{Decline, Edits, FailedCommand, Overwrite, Tokens};
use crate::support::until;

type Step = fn(&Session);

/// Exact counts are demanded before any turn is cut short. The refusals come after the resume, and
/// so show that the second process asks too.
pub const ALL: [(&str, Step); 18] = [
    ("start", starts_in_ask),
    ("accept an edit", accepts_an_edit),
    ("overwrite", overwrites),
    ("replace", replaces),
    ("accept a command", accepts_a_command),
    ("failed command", shows_a_failed_command),
    ("allow rule for a command", a_rule_allows_a_command),
    ("allow rule for an edit", a_rule_allows_an_edit),
    ("tokens", tokens_match_the_models_log),
    ("resume", resumes),
    ("tokens after a resume", tokens_match_the_models_log),
    ("decline an edit", declines_an_edit),
    ("decline a command", declines_a_command),
    ("deny rule for a command", a_rule_denies_a_command),
    ("deny rule for an edit", a_rule_denies_an_edit),
    ("interrupt a response", interrupts_a_response),
    ("interrupt a request", interrupts_a_request),
    ("tokens after interrupts", tokens_are_whole_or_marked),
];

/// What the rig's model reports for each response: input, cached and output.
const RESPONSE: [u64; 3] = [1000, 400, 200];

/// Keeps a response open until it is interrupted.
const HANG: &str = "sleep 600";

fn starts_in_ask(session: &Session) {
    let deck = session.home.deck((160, 30), &[]);
    deck.until("the pane's footer", |screen| footer(screen).is_some());
    let footer = footer(&deck.screen()).unwrap();
    match session.agent.edits {
        Edits::Asks => assert_eq!(footer, "ask"),
        Edits::UnaskedInRepository => assert!(footer.starts_with("▲ edits unasked"), "{footer}"),
    }
    let shown = session.show();
    assert_eq!(shown["agent_version"], session.agent.version);
    assert_eq!(shown["mode"], "ask");
    assert_eq!(shown["unasked"], 0, "`unasked` in {shown}");
}

/// The mode, which is the last thing in the bottom border of the pane.
fn footer(screen: &str) -> Option<String> {
    let (border, _) = screen.lines().find_map(|line| line.split_once(['╯', '┛']))?;
    let mut labels = border.rsplit(['─', '━']).map(str::trim);
    labels.find(|label| !label.is_empty()).map(str::to_owned)
}

/// A file that the agent asks about.
fn guarded(session: &Session, name: &str) -> String {
    match session.agent.edits {
        Edits::Asks => name.to_owned(),
        Edits::UnaskedInRepository => format!("../outside/{name}"),
    }
}

fn write_step(session: &Session, file: &str) -> String {
    format!(r"write {} fresh\n", session.path(file))
}

/// The edit was asked about with these lines as its diff, and left the file so.
#[track_caller]
fn assert_edited(session: &Session, turn: &Turn, file: &str, lines: &str, content: &str) {
    let card = turn.only_card("edit");
    for shown in [card, &turn.tool] {
        let diff = shown["diff"].as_str().unwrap_or_default();
        let (_, hunk) = diff.rsplit_once("@@\n").unwrap_or_default();
        assert_eq!(hunk, lines, "the diff of {shown}");
    }
    assert_eq!(card["check"], "disk");
    assert_eq!(session.home.read(file).as_deref(), Some(content));
    assert_eq!((text(&turn.tool["status"]), turn.outcome.as_str()), ("done", "completed"));
}

fn accepts_an_edit(session: &Session) {
    let file = guarded(session, "new.txt");
    let turn = session.turn(&write_step(session, &file), &file, Answer::Accept);
    let (lines, content) = match session.agent.drops_last_newline {
        true => ("+fresh\n\\ No newline at end of file\n", "fresh"),
        false => ("+fresh\n", "fresh\n"),
    };
    assert_edited(session, &turn, &file, lines, content);
}

fn overwrites(session: &Session) {
    let (file, old) = (guarded(session, "whole.txt"), "first\nsecond\n");
    session.home.write(&file, old);
    let prompt = session.read_step(&file) + &write_step(session, &file);
    let turn = session.turn(&prompt, &file, Answer::Accept);
    match session.agent.overwrite {
        Overwrite::ShowsDiff => {
            assert_edited(session, &turn, &file, "-first\n-second\n+fresh\n", "fresh\n");
        }
        Overwrite::Refuses => {
            assert_eq!(session.home.read(&file).as_deref(), Some(old));
            assert_eq!(turn.tool["status"], "failed", "{}", turn.tool);
            assert_eq!(turn.unasked, 0, "an edit that never happened counts as unasked");
        }
    }
}

fn replaces(session: &Session) {
    let file = guarded(session, "part.txt");
    session.home.write(&file, "one\ntwo\nthree\n");
    let prompt = format!("{}edit {} two 2", session.read_step(&file), session.path(&file));
    let turn = session.turn(&prompt, &file, Answer::Accept);
    assert_edited(session, &turn, &file, " one\n-two\n+2\n three\n", "one\n2\nthree\n");
}

fn accepts_a_command(session: &Session) {
    // Longer than any title that an agent makes of it.
    let command = "echo checking the build environment before running the tests && touch ran";
    let turn = session.turn(&format!("run {command}"), "ran", Answer::Accept);
    assert_eq!(turn.only_card("command")["command"], command);
    assert!(session.home.read("ran").is_some(), "it did not run");
    assert_eq!((text(&turn.tool["status"]), turn.outcome.as_str()), ("done", "completed"));
}

fn shows_a_failed_command(session: &Session) {
    let turn = session.turn("run touch failed && exit 3", "failed", Answer::Accept);
    assert!(session.home.read("failed").is_some(), "it did not run");
    let status = match session.agent.failed_command {
        FailedCommand::ShownFailed => "failed",
        FailedCommand::ShownDone => "done",
    };
    assert_eq!(turn.tool["status"], status, "{}", turn.tool);
    assert_eq!(turn.outcome, "completed");
}

#[track_caller]
fn assert_ruled(session: &Session, turn: &Turn, file: &str, decision: &str) {
    assert_eq!(turn.decisions, [format!("{decision} by rule")], "{}", json!(turn.cards));
    assert_eq!(session.home.read(file).is_some(), decision == "accepted", "whether {file} exists");
    assert_eq!(turn.unasked, 0, "what a rule decided counts as unasked");
}

#[track_caller]
fn assert_unasked(session: &Session, turn: &Turn, file: &str) {
    assert!(turn.decisions.is_empty(), "it asked: {:?}", turn.decisions);
    assert!(session.home.read(file).is_some(), "{file} was not written");
    assert_eq!(turn.unasked, 1, "the growth of `unasked`");
}

fn a_rule_allows_a_command(session: &Session) {
    let turn = session.turn("run touch allowed", "allowed", Answer::Decline);
    assert_ruled(session, &turn, "allowed", "accepted");
}

fn a_rule_allows_an_edit(session: &Session) {
    let file = "free/a.txt";
    let turn = session.turn(&write_step(session, file), file, Answer::Decline);
    match session.agent.edits {
        Edits::Asks => assert_ruled(session, &turn, file, "accepted"),
        Edits::UnaskedInRepository => assert_unasked(session, &turn, file),
    }
}

fn a_rule_denies_a_command(session: &Session) {
    let turn = session.turn("run touch denied", "denied", Answer::Accept);
    assert_ruled(session, &turn, "denied", "declined");
}

fn a_rule_denies_an_edit(session: &Session) {
    let file = "locked/a.txt";
    let step = write_step(session, file);
    match session.agent.edits {
        Edits::Asks => {
            assert_ruled(session, &session.turn(&step, file, Answer::Accept), file, "declined");
        }
        Edits::UnaskedInRepository => {
            let turn = session.turn(&format!("{step}\n{HANG}"), file, Answer::Accept);
            assert_unasked(session, &turn, file);
            assert_eq!(turn.outcome, "interrupted");
        }
    }
}

#[track_caller]
fn assert_declined(session: &Session, turn: &Turn, file: &str) {
    assert_eq!(session.home.read(file), None);
    assert_eq!(turn.decisions, ["declined by cli"]);
    assert_eq!(turn.tool["status"], "declined", "{}", turn.tool);
    let goes_on = session.agent.decline == Decline::GoesOn;
    assert_eq!(turn.model_requests, if goes_on { 2 } else { 1 }, "requests to the model");
    assert_ne!(turn.outcome, "failed");
}

fn declines_an_edit(session: &Session) {
    let file = guarded(session, "declined.txt");
    let turn = session.turn(&write_step(session, &file), &file, Answer::Decline);
    turn.only_card("edit");
    assert_declined(session, &turn, &file);
}

fn declines_a_command(session: &Session) {
    let turn = session.turn("run touch declined", "declined", Answer::Decline);
    assert_eq!(turn.only_card("command")["command"], "touch declined");
    assert_declined(session, &turn, "declined");
}

fn resumes(session: &Session) {
    let before = session.show();
    let messages = session.items("message").len();
    session.ok("stop", &[]);
    session.ok("resume", &[]);
    assert_eq!(session.wait(), "idle", "{}", session.show());
    let turn = session.turn("say Back again.", "none", Answer::Decline);
    assert_eq!(turn.outcome, "completed");

    let after = session.show();
    assert_ne!(after["pid"], before["pid"]);
    for kept in ["thread", "mode", "unasked"] {
        assert_eq!(after[kept], before[kept], "`{kept}`");
    }
    let said = session.items("message").split_off(messages);
    let said = Vec::from_iter(said.iter().map(|message| text(&message["text"]).trim()));
    assert_eq!(said, ["Back again."], "all that the transcript gained");
    let request = session.model_requests().pop().unwrap();
    for prompt in ["new.txt fresh", "run touch allowed", "say Back again."] {
        assert!(request.contains(prompt), "the model was not given {prompt:?}");
    }
}

fn interrupts_a_request(session: &Session) {
    let turn = session.turn("run touch cut", "cut", Answer::Interrupt);
    assert_eq!((turn.cards.len(), turn.unasked, turn.outcome.as_str()), (1, 0, "interrupted"));
    assert_eq!(session.home.read("cut"), None);
}

fn interrupts_a_response(session: &Session) {
    let (before, requests) = (session.show(), session.model_requests().len());
    session.send(&format!("say Begun.\n{HANG}"));
    until("the model is asked", || session.model_requests().len() > requests);
    session.ok("interrupt", &[]);
    assert_eq!(session.wait(), "idle");
    let after = session.show();
    assert_eq!(after["outcome"], "interrupted");
    assert_eq!(after["pid"], before["pid"], "the agent had to be ended");
}

fn counts(tokens: &Value) -> [u64; 3] {
    ["input", "cache_read", "output"].map(|kind| tokens[kind].as_u64().unwrap())
}

fn responses(count: u64) -> [u64; 3] {
    RESPONSE.map(|tokens| tokens * count)
}

/// The most that the agent's way of counting can come to.
fn reportable(session: &Session) -> [u64; 3] {
    let last_requests = responses(session.show()["turns"].as_u64().unwrap());
    match session.agent.tokens {
        Tokens::Exact => responses(session.model_requests().len() as u64),
        Tokens::LastRequest => last_requests,
        Tokens::LastRequestWithoutCache => [last_requests[0], 0, last_requests[2]],
        Tokens::Unreported => [0; 3],
    }
}

fn tokens_match_the_models_log(session: &Session) {
    let (shown, requests) = (session.show(), session.model_requests().len() as u64);
    let tokens = &shown["tokens"];
    assert!(requests > shown["turns"].as_u64().unwrap(), "the log has only {requests} requests");
    assert_eq!(counts(tokens), reportable(session), "after {requests} requests");
    assert_eq!(tokens["partial"], session.agent.tokens != Tokens::Exact, "{tokens}");
    assert_eq!(tokens["unverified"], false, "{tokens}");
    if session.agent.tokens != Tokens::Unreported {
        let ledger = session.home.json(&["cost"]);
        assert_eq!(counts(&ledger[0]["tokens"]), counts(tokens), "the ledger");
    }
}

fn tokens_are_whole_or_marked(session: &Session) {
    let (tokens, most) = (session.show()["tokens"].take(), reportable(session));
    let is_within = counts(&tokens).into_iter().zip(most).all(|(counted, most)| counted <= most);
    assert!(is_within, "{tokens} is more than {most:?}");
    // The model never finished the response that was interrupted, nor said what that one used.
    let finished = responses(session.model_requests().len() as u64 - 1);
    let is_whole = counts(&tokens).into_iter().zip(finished).all(|(counted, used)| counted >= used);
    assert!(is_whole || tokens["partial"] == true, "{tokens} is less than {finished:?}, unmarked");
}
