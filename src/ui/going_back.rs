//! Choosing a turn to rewind to or fork from, and an agent to take over or to review.

use super::app::App;
use super::layers::{Confirm, Entry, Picker, UndoScreen, agents_here};
use super::view::edges::mention;
use crate::api::{Changes, Cut, Fork, NewSession, Recollection, TurnEntry, request};
use crate::client::{findings_prompt, reviewer};
use crate::session::{Header, Level, SessionId};

/// Lists the turns, the latest first.
fn choose_turn(
    app: &mut App,
    session: SessionId,
    (title, verb): (&str, &'static str),
    is_offered: fn(&TurnEntry) -> bool,
    chosen: fn(&mut App, SessionId, u32),
) {
    let entries = move |app: &App, turns: Vec<TurnEntry>| {
        let entry = |&TurnEntry { number, began, ref prompt, is_rewound }: &TurnEntry| {
            let prompt =
                if prompt.is_empty() { "(a turn with no prompt from here)" } else { prompt };
            let mark = if is_rewound { "rewound".into() } else { app.look.local_time(began) };
            Entry::new(&format!("{number:>2}  {prompt}"), "", &mark, move |app, _| {
                chosen(app, session, number)
            })
        };
        turns.iter().rev().filter(|turn| is_offered(turn)).map(entry).collect()
    };
    Picker::open_with(
        app,
        title,
        (verb, "This session has no such turn"),
        request::Turns { session },
        entries,
    );
}

pub fn choose_rewind(app: &mut App, session: SessionId) {
    let words = ("Rewind to before", "see what goes back");
    choose_turn(
        app,
        session,
        words,
        |turn| !turn.is_rewound,
        |app, session, turn| {
            app.call(request::Recall { session, cut: Cut::Before(turn) }, move |app, past| {
                UndoScreen::open_rewind(app, session, turn, past);
            });
        },
    );
}

pub fn choose_fork(app: &mut App, session: SessionId) {
    choose_turn(
        app,
        session,
        ("Fork from the end of", "choose"),
        |_| true,
        |app, session, turn| {
            app.call(request::Recall { session, cut: Cut::After(turn) }, move |app, past| {
                choose_heir(app, session, turn, past);
            });
        },
    );
}

/// The agents that can start in this session's folder, but for its own.
fn other_agents(app: &mut App, header: &Header) -> Vec<String> {
    app.reload_config();
    let here = agents_here(app)
        .into_iter()
        .filter(|(agent, readiness)| !agent.remote && readiness.cause().is_none());
    here.map(|(agent, _)| agent.name).filter(|name| *name != header.agent).collect()
}

fn choose_heir(app: &mut App, session: SessionId, after_turn: u32, past: Recollection) {
    let Some(header) = app.panes.get(&session).map(|pane| pane.header.clone()) else { return };
    let places =
        [(false, "in the same folder"), (true, "in a worktree, with the files as they were")];
    let places = &places[..if header.work.root.is_some() { 2 } else { 1 }];
    let mut entries = Vec::new();
    for agent in [header.agent.clone()].into_iter().chain(other_agents(app, &header)) {
        for &(worktree, place) in places {
            let is_same = agent == header.agent;
            let fork = Fork { session, after_turn, recap: past.recap.clone() };
            let new = NewSession {
                agent: agent.clone(),
                worktree,
                fork: Some(fork),
                ..NewSession::default()
            };
            let how = if is_same && past.is_marked {
                "own fork"
            } else if is_same {
                ""
            } else {
                "from a recap"
            };
            entries.push(Entry::new(&agent, place, how, move |app, _| match is_same {
                true => app.start_session(new.clone()),
                false => show_recap(app, new.clone()),
            }));
        }
    }
    app.open(Picker::new(&format!("Who goes on from turn {after_turn}?"), ("fork", ""), entries));
}

fn show_recap(app: &mut App, new: NewSession) {
    let recap = new.fork.as_ref().map(|fork| fork.recap.clone()).unwrap_or_default();
    let question = format!(
        "{} gets this with your first prompt, and nothing else of the conversation.",
        new.agent
    );
    let (dialog, mut edited) = (Confirm::new("Hand it over?", &question).text(&recap), new.clone());
    let dialog = dialog.option('y', "start the session", move |app| app.start_session(new));
    app.open(dialog.option('e', "edit the recap", move |app| {
        app.edit(recap, "recap.md", move |app, recap| {
            edited.fork.iter_mut().for_each(|fork| fork.recap.clone_from(&recap));
            show_recap(app, edited);
        });
    }));
}

pub fn choose_reviewer(app: &mut App, header: &Header) {
    let (agents, header) = (other_agents(app, header), header.clone());
    let title = format!("Who reviews {}?", mention(&header));
    let own = header.agent.clone();
    let ask = move |app: &mut App, agent: String| {
        let header = header.clone();
        app.call(request::Diff { session: header.id, turn: None }, move |app, changes: Changes| {
            match reviewer(&agent, &header, &changes) {
                Ok(new) => app.start_session(new),
                Err(cause) => app.say(Level::Info, cause),
            }
        });
    };
    if let [only] = &agents[..] {
        return ask(app, only.clone());
    }
    let entry = |agent: String| {
        let (ask, detail) = (ask.clone(), if agent == own { "in a new conversation" } else { "" });
        Entry::new(&agent.clone(), detail, "its requests to write are declined", move |app, _| {
            ask(app, agent.clone())
        })
    };
    let entries = agents.into_iter().chain([own.clone()]).map(entry).collect();
    app.open(Picker::new(&title, ("ask it", ""), entries));
}

/// It works from the review's pane, and from that of the session under review.
pub fn send_findings(app: &mut App, focused: &Header) {
    let headers = app.panes.values().map(|pane| &pane.header);
    let latest = headers.rev().find(|other| other.reviews == Some(focused.id));
    let review = if focused.reviews.is_some() { Some(focused) } else { latest };
    let Some((review, reviewed)) = review.and_then(|it| Some((it.clone(), it.reviews?))) else {
        return app.say(Level::Info, "This session is no review, and has had none");
    };
    if review.turn_started_at.is_some() || review.turns == 0 {
        return app.say(Level::Info, "The review has not ended yet");
    }
    let recall = request::Recall { session: review.id, cut: Cut::After(review.turns) };
    app.call(recall, move |app, past: Recollection| {
        match findings_prompt(&review, &past.last_reply) {
            Ok(prompt) => app.call(request::Show { session: reviewed }, move |app, ()| {
                app.focus_on(reviewed);
                app.send_to(reviewed, prompt, false);
            }),
            Err(cause) => app.say(Level::Info, cause),
        }
    });
}
