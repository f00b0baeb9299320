//! From the key for a commit, a merge or a pull request to what came of it.

use super::app::App;
use super::layers::{Confirm, MessageDialog};
use crate::api::{Ran, Ship, Shipment, Shipped, request};
use crate::client::output_prompt;
use crate::session::{ChangedHook, Level, SessionId};

/// Shows what would go where. A message that a hook has refused is offered again.
pub fn offer(app: &mut App, session: SessionId, what: Shipment) {
    let refused = app.panes.get(&session).and_then(|pane| pane.refused_message.clone());
    let message = refused.filter(|(theirs, _)| *theirs == what).map(|(_, message)| message);
    let ship = Ship { what, message, applies: false, seen: None };
    if what == Shipment::PullRequest {
        app.say(Level::Info, "Asking gh…");
    }
    app.call(request::Ship { session, ship, origin: app.origin.clone() }, move |app, preview| {
        app.toast = None;
        app.open(MessageDialog::new(session, what, preview));
    });
}

/// The user has agreed to the message. Hooks that an agent may have written are shown first.
pub fn go_on(app: &mut App, session: SessionId, what: Shipment, agreed: Shipped) {
    let shown =
        |ChangedHook { name, text, .. }: &ChangedHook| format!("── {name}\n{}\n", text.trim_end());
    let text = Vec::from_iter(agreed.changed_hooks.iter().map(shown)).join("\n");
    let ship =
        Ship { what, message: Some(agreed.message.clone()), applies: true, seen: Some(agreed) };
    if text.is_empty() || what == Shipment::Merge {
        return apply(app, session, ship);
    }
    let question = "git would run this, and it or its folder was changed while the session worked. The agent may have written it.";
    let dialog = Confirm::new("Let it run?", question).must_read(&text);
    app.open(dialog.option('r', "run it", move |app| apply(app, session, ship)));
}

fn apply(app: &mut App, session: SessionId, ship: Ship) {
    let what = ship.what;
    if let Some(pane) = app.panes.get_mut(&session) {
        pane.refused_message = ship.message.clone().map(|message| (what, message));
        pane.scrollback.follow();
    }
    app.call(
        request::Ship { session, ship, origin: app.origin.clone() },
        move |app, done: Shipped| {
            if let Some(ran) = done.refused {
                return refused(app, session, &done.words, ran);
            }
            app.panes.get_mut(&session).into_iter().for_each(|pane| pane.refused_message = None);
            let skipped = what == Shipment::Merge && !done.hooks.is_empty();
            app.say_at_length(done.words + if skipped { " Your hooks were skipped." } else { "" });
        },
    );
}

fn refused(app: &mut App, session: SessionId, words: &str, ran: Ran) {
    let dialog = Confirm::new(&format!("{} {}", ran.command, ran.exit), words).output(&ran.output);
    let prompt = format!(
        "{}\n\nMend what it complains of. Do not commit, push or change the hooks yourself.",
        output_prompt(&ran)
    );
    // A hook may take minutes, and the user may be typing elsewhere by now.
    app.guard.disarm(app.now);
    app.open(
        dialog
            .option('A', "hand this to the agent", move |app| app.send_to(session, prompt, false)),
    );
}
