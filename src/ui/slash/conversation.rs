//! Clearing and compacting a session's conversation.

use crate::api::request;
use crate::session::{
    Body, Change, Header, Level, Outcome, Part, Position, Prose, SessionId, State,
};
use crate::ui::app::App;
use crate::ui::keymap::{Action, Scope};
use crate::ui::layers::Confirm;
use crate::ui::view::edges::mention;

/// The agents' own names for compacting.
const COMPACTS: [&str; 3] = ["compact", "compress", "summarize"];
const SUMMARISE: &str = "Summarise this conversation for an agent that will carry on with no other \
                         memory of it: the task, what was decided, what was changed, and what is \
                         left. Use no tools.";
const SUMMARY_LEAD: &str = "This is a summary of our conversation so far:";

pub fn clear(app: &mut App, session: SessionId) {
    let Some(header) = app.panes.get(&session).map(|pane| &pane.header) else { return };
    let clear = move |app: &mut App| restart(app, session, true);
    if header.turn_started_at.is_none() {
        return clear(app);
    }
    let question = format!("{} is in the middle of a turn, which would end.", mention(header));
    app.open(Confirm::new("Start a new conversation?", &question).option('y', "start it", clear));
}

/// Stops the agent and starts it again. A prompt that is written meanwhile waits, since it would
/// otherwise wake the old conversation.
pub fn restart(app: &mut App, session: SessionId, afresh: bool) {
    let Some(pane) = app.panes.get_mut(&session) else { return };
    if pane.composer.after_clear.is_some() {
        return;
    }
    pane.composer.after_clear = Some(Vec::new());
    pane.scrollback.follow();
    app.try_call(request::Stop { session, close: false }, move |app, stopped| match stopped {
        Ok(_) => {
            let resume = request::Resume { session, origin: app.origin.clone(), afresh };
            app.try_call(resume, move |app, resumed| restarted(app, session, resumed));
        }
        Err(_) => restarted(app, session, stopped),
    });
}

fn restarted(app: &mut App, session: SessionId, outcome: Result<Header, String>) {
    let waiting = app.panes.get_mut(&session).and_then(|pane| pane.composer.after_clear.take());
    let waiting = waiting.unwrap_or_default();
    match outcome {
        Ok(_) => waiting.into_iter().for_each(|prompt| app.send_to(session, prompt, false)),
        Err(cause) => {
            app.give_back(session, &waiting.join("\n"));
            app.say(Level::Error, cause);
        }
    }
}

pub fn compact(app: &mut App, session: SessionId, focus: &str) {
    let Some(pane) = app.panes.get(&session) else { return };
    let has = |name: &&str| pane.controls.commands.iter().any(|command| command.name == *name);
    if let Some(name) = COMPACTS.into_iter().find(has) {
        return app.send_to(session, format!("/{name} {focus}").trim_end().into(), false);
    }
    if pane.header.state != State::Idle {
        let restart = app.look.keymap.key(Scope::Composer, Action::Restart);
        let advice = match pane.header.state.is_live() {
            true => "Wait until the session is idle, then compact it.".into(),
            false => format!("The agent is not running. {restart} resumes it."),
        };
        return app.say(Level::Info, advice);
    }
    let question = format!(
        "{} has no command for this. It can be asked for a summary, which is put in the composer \
         of a new conversation.",
        pane.header.agent
    );
    let (text, turn) = (format!("{SUMMARISE} {focus}").trim_end().into(), pane.header.turns + 1);
    let summarise = move |app: &mut App| {
        app.call(request::Send { session, text, steer: false, wake: None }, move |app, _| {
            app.call(request::Wait { session }, move |app, header| summarised(app, &header, turn));
        });
    };
    app.open(Confirm::new("Compact it?", &question).option('y', "summarise", summarise));
}

fn summarised(app: &mut App, header: &Header, turn: u32) {
    let is_done = header.state == State::Idle && header.outcome == Some(Outcome::Completed);
    if is_done && header.turns == turn {
        read_summary(app, header.id, Position::head(header.turn_item), Summary::default());
    } else {
        keep(app);
    }
}

fn keep(app: &mut App) {
    app.say(Level::Warning, "The turn did not end in a summary, so the conversation is kept.");
}

/// The messages of a turn, as far as it has been read.
#[derive(Default)]
struct Summary {
    text: String,
    in_message: bool,
}

fn read_summary(app: &mut App, session: SessionId, from: Position, mut summary: Summary) {
    app.call(request::ReadPage { session, from }, move |app, page: Vec<Change>| {
        let next = page.last().map(|last| last.at.successor());
        for change in page {
            match change.part {
                Part::Head(item) => summary.in_message = item.body == Body::Prose(Prose::Message),
                Part::Text(segment) if summary.in_message => summary.text += &segment.text,
                Part::Text(_) => {}
            }
        }
        match (next, app.panes.get_mut(&session)) {
            (Some(next), _) => read_summary(app, session, next, summary),
            (None, Some(pane)) if !summary.text.trim().is_empty() => {
                let editor = &mut pane.composer.editor;
                let draft = editor.text();
                editor.set_text(&format!("{SUMMARY_LEAD}\n\n{}\n\n", summary.text.trim()));
                editor.paste(&draft);
                restart(app, session, true);
            }
            (None, _) => keep(app),
        }
    });
}
