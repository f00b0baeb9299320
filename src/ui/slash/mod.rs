//! The commands that people bring from the agents' own programs. The deck carries them out itself,
//! so they work alike with every agent. A script's `send` never comes this way.

mod conversation;

pub use self::conversation::restart;
use super::app::App;
use super::input::Key;
use super::keymap::{Action, Scope};
use super::layers::{self, ChangesScreen, Confirm, CostScreen, Page, StatusSheet};
use crate::api::{SetOutcome, request};
use crate::config::nearest;
use crate::session::{Asks, Control, Level, Mode, SessionId, SlashCommand};

#[derive(Clone, Copy)]
enum Own {
    Clear,
    Compact,
    Model,
    Status,
    Diff,
    Rewind,
    Fork,
    Cost,
    Help,
}

const OWN: [(&str, Own, &str); 10] = [
    ("help", Own::Help, "Keys and commands"),
    ("clear", Own::Clear, "Start a new conversation in this session"),
    ("compact", Own::Compact, "Summarise the conversation to free context"),
    ("model", Own::Model, "Change the model"),
    ("status", Own::Status, "Model, mode, context and limits"),
    ("diff", Own::Diff, "All that the session changed"),
    ("rewind", Own::Rewind, "Take files and conversation back to before a turn"),
    ("fork", Own::Fork, "Start a new session from a turn"),
    ("cost", Own::Cost, "What has been spent"),
    ("new", Own::Clear, "Start a new conversation, as /clear does"),
];

/// The name and description of each command: ours, and then the agent's others.
pub fn offers(agents: &[SlashCommand]) -> Vec<(&str, &str)> {
    let theirs = agents.iter().filter(|command| OWN.iter().all(|(name, ..)| *name != command.name));
    let theirs = theirs.map(|command| (command.name.as_str(), command.description.as_str()));
    OWN.iter().map(|&(name, _, about)| (name, about)).chain(theirs).collect()
}

/// A command's name and the words after it. A path such as `/etc/hosts` is none.
fn parse(draft: &str) -> Option<(&str, &str)> {
    let text = draft.trim_end().strip_prefix('/')?;
    let (name, words) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_name = name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
    (is_name && !name.is_empty()).then_some((name, words.trim_start()))
}

/// Deals with the session's draft, unless it is for the agent as it stands. Tells whether it did.
pub fn intercept(app: &mut App, session: SessionId) -> bool {
    let Some(pane) = app.panes.get_mut(&session) else { return false };
    let draft = pane.composer.editor.text();
    let Some((name, words)) = parse(&draft) else { return false };
    let known: Vec<&str> = offers(&pane.controls.commands).iter().map(|(name, _)| *name).collect();
    let doubt = match OWN.iter().find(|(own, ..)| *own == name) {
        Some(&(_, own, _)) if words.is_empty() || matches!(own, Own::Model | Own::Compact) => {
            pane.composer.take();
            run(app, session, own, words);
            return true;
        }
        Some(_) => format!("/{name} takes no words after it."),
        None if known.contains(&name) => return false,
        None => {
            let advice = nearest(name, &known).map(|near| format!("\nDid you mean /{near}?"));
            let agent = &pane.header.agent;
            format!("Neither watchdeck nor {agent} lists /{name}.{}", advice.unwrap_or_default())
        }
    };
    let question = format!("{doubt}\n\nAs a prompt, it would go to the model and be paid for.");
    let send = move |app: &mut App| app.send_draft(session, false);
    app.open(Confirm::new("Send it as a prompt?", &question).option('y', "send it", send));
    true
}

fn run(app: &mut App, session: SessionId, own: Own, words: &str) {
    let is_outside = app.panes.get(&session).is_some_and(|pane| pane.header.held_by().is_some());
    match own {
        Own::Clear | Own::Compact | Own::Model | Own::Diff | Own::Rewind | Own::Fork
            if is_outside =>
        {
            super::outside::refer_to_terminal(app)
        }
        Own::Clear => conversation::clear(app, session),
        Own::Compact => conversation::compact(app, session, words),
        Own::Model if words.is_empty() => layers::open_control(app, session, Control::MODEL),
        Own::Model => set(app, session, Control::MODEL, words),
        Own::Status => app.open(StatusSheet(session)),
        Own::Diff => ChangesScreen::open(app, session),
        Own::Rewind => super::going_back::choose_rewind(app, session),
        Own::Fork => super::going_back::choose_fork(app, session),
        Own::Cost => app.open(CostScreen::default()),
        Own::Help => app.open(Page::Help { first: 0 }),
    }
}

fn set(app: &mut App, session: SessionId, control: &'static str, value: &str) {
    let value = value.to_owned();
    let request = request::Set { session, control: control.into(), value: value.clone() };
    app.call(request, move |app, outcome| {
        let when = if outcome == SetOutcome::Taken { "is now" } else { "will be" };
        app.say(Level::Info, format!("The {control} {when} {value}"));
    });
}

/// Shift-Tab goes round the modes in which commands are still asked about.
pub fn next_mode(app: &mut App, key: &Key) {
    let Some(pane) = app.focused().filter(|_| !key.rushed && !app.guard.is_repeat(key)) else {
        return;
    };
    let session = pane.header.id;
    let Some(control) = pane.controls.controls.iter().find(|it| it.id == Control::MODE) else {
        let restart = app.look.keymap.key(Scope::Deck, Action::Restart);
        return app.say(Level::Info, format!("The agent is not running. {restart} resumes it."));
    };
    let mut round = vec![Mode::ASK, Mode::EDITS, "plan"];
    round.retain(|mode| control.picks.iter().any(|pick| pick.value == *mode));
    // An agent that we know nothing of shows a mode of its own when it is set to ask.
    let is_unknown = pane.header.mode.asks == Asks::Unknown && !round.contains(&&*control.current);
    let current = if is_unknown { Mode::ASK } else { &control.current };
    let after = round.iter().skip_while(|mode| **mode != current).nth(1);
    match after.copied().unwrap_or(Mode::ASK) {
        // That could accept what is waiting, and this key is no answer.
        Mode::EDITS if !pane.header.pending.is_empty() => {
            layers::open_control(app, session, Control::MODE)
        }
        next => set(app, session, Control::MODE, next),
    }
}
