//! The user's own commands in a session's folder: `!command` in the composer, and a shell.

use super::app::App;
use super::keymap::{Action, Scope};
use super::outside::run_here;
use crate::api::{Ran, request};
use crate::client::output_prompt;
use crate::session::{Header, Level, SessionId};

/// Runs the draft if it is a command. Tells whether it was one.
pub fn intercept(app: &mut App, session: SessionId) -> bool {
    let Some(pane) = app.panes.get_mut(&session) else { return false };
    let draft = pane.composer.editor.text();
    // What the user cannot see is never run.
    let command = draft.strip_prefix('!').filter(|_| !pane.composer.editor.hides_text());
    let Some(command) = command.map(|command| command.trim().to_owned()) else {
        return false;
    };
    if command.is_empty() {
        app.say(Level::Info, "Write a command after the !, and it runs in the session's folder");
        return true;
    }
    pane.composer.take();
    pane.scrollback.follow();
    let run = request::Run { session, command, origin: app.origin.clone() };
    app.try_call(run, move |app, ran: Result<Ran, _>| match (ran, app.panes.get_mut(&session)) {
        (Ok(ran), Some(pane)) => pane.last_command = Some(ran),
        (Ok(_), None) => {}
        (Err(cause), _) => {
            app.give_back(session, &draft);
            app.say(Level::Error, cause);
        }
    });
    true
}

/// Puts what the last command printed into the composer, where the user can add to it.
pub fn pass_output(app: &mut App, session: SessionId) {
    let Some(pane) = app.panes.get_mut(&session) else { return };
    let Some(ran) = pane.last_command.take() else {
        let compose = app.look.keymap.key(Scope::Deck, Action::Compose);
        return app.say(
            Level::Info,
            format!("No output waits. In the composer ({compose}), !command runs one."),
        );
    };
    let draft = pane.composer.editor.text();
    pane.composer.editor.set_text(&output_prompt(&ran));
    pane.composer.editor.paste(&format!("\n{draft}"));
    app.composing = true;
}

pub fn open(app: &mut App, header: &Header) {
    if app.config.agent(&header.agent).is_ok_and(|agent| agent.remote) {
        return app.say(Level::Info, "This session's folder is on another machine");
    }
    let Ok(folder) = shlex::try_quote(&header.cwd.to_string_lossy()).map(String::from) else {
        return;
    };
    // A shell ends with the code of its last command, which is no failure of ours.
    run_here(app, format!("cd {folder} && {{ \"${{SHELL:-sh}}\" || true; }}"), Vec::new());
}
