//! The deck and the agents' own programs: what an outside session offers, and the ways between.

use std::process::{Command, Stdio};

use super::app::{App, Effect};
use super::keymap::{Action, Scope};
use super::layers::Confirm;
use super::view::edges::mention;
use crate::api::request;
use crate::config::{Env, find_program, variable};
use crate::outside;
use crate::session::{Header, Level, Native, SessionId, TmuxPane};

/// Tells a user who has not chosen yet that there are sessions to bring in.
pub fn look_around(app: &mut App) {
    if app.demo || !app.config.offers_outside || !app.found_outside.is_empty() {
        return;
    }
    let ticket = app.expect(|app, found: Result<Vec<Native>, _>| {
        app.found_outside = found.unwrap_or_default();
        if !app.found_outside.is_empty() && !app.panes.is_empty() && app.toast.is_none() {
            let key = app.look.keymap.key(Scope::Deck, Action::Outside);
            app.say_at_length(format!(
                "Found {}. {key} brings those sessions in.",
                found_words(app)
            ));
        }
    });
    let env = app.origin.env.clone();
    app.effects
        .push(Effect::Work(Box::new(move || serde_json::json!(outside::running(&env))), ticket));
}

pub fn found_words(app: &App) -> String {
    let names = Vec::from_iter(app.found_outside.iter().map(|native| native.name()));
    format!("{} running elsewhere", names.join(", "))
}

/// Whether the action can do anything for this session.
pub fn is_offered(action: Action, header: &Header) -> bool {
    use Action::*;
    match action {
        _ if header.held_by().is_none() => true,
        Compose | Interrupt | Link => header.takes_orders(),
        Mode | NextMode | Model | Effort | Options | Budget | Stop | Switch | Afresh | SignIn
        | Log | Changes | Undo | Redo | Compare | Merge | Rewind | Fork | AskReview | Commit
        | PullRequest | PassOutput => false,
        _ => true,
    }
}

/// Says where the focused session can do what was just asked for.
pub fn refer_to_terminal(app: &mut App) {
    let key = |action| app.look.keymap.key(Scope::Deck, action);
    let (go, take) = (key(Action::Terminal), key(Action::Restart));
    let has_pane =
        app.focused().and_then(|it| it.header.held_by()).is_some_and(|it| it.pane.is_some());
    let way = if has_pane { format!(" {go} goes there, and") } else { String::new() };
    app.say(
        Level::Info,
        format!("That is done in its own terminal.{way} {take} takes the session over."),
    );
}

/// Goes to the terminal that has the session, or else offers to open it in one.
pub fn go_to_terminal(app: &mut App, header: &Header) {
    match header.held_by().map(|terminal| (terminal, &terminal.pane)) {
        Some((_, Some(pane))) => go_to_pane(app, pane),
        Some((terminal, None)) => {
            let process = terminal.process.map(|it| format!(" It is process {}.", it.pid));
            let words =
                format!("No tmux pane is known to be its terminal.{}", process.unwrap_or_default());
            app.say(Level::Info, words);
        }
        None => offer_to_open(app, header),
    }
}

fn own_pane(env: &Env) -> Option<TmuxPane> {
    TmuxPane::new(variable(env, "TMUX")?.to_str()?, variable(env, "TMUX_PANE")?.to_str()?)
}

fn go_to_pane(app: &mut App, TmuxPane { socket, id }: &TmuxPane) {
    let server = socket.display().to_string();
    let choose =
        ["tmux", "-S", &server, "select-window", "-t", id, ";", "select-pane", "-t", id, ";"];
    let words =
        |verb| [&choose[..], &[verb, "-t", id]].concat().into_iter().map(str::to_owned).collect();
    if own_pane(&app.origin.env).is_some_and(|own| own.socket == *socket) {
        run_aside(app, words("switch-client"));
    } else {
        run_here(app, quoted(&words("attach")), vec![("TMUX".into(), "".into())]);
    }
}

fn quoted(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

pub fn run_here(app: &mut App, line: String, env: Env) {
    let ticket =
        app.expect(|app, ran: Result<(), _>| ran.unwrap_or_else(|it| app.say(Level::Error, it)));
    app.effects.push(Effect::Shell(line, env, ticket));
}

fn run_aside(app: &mut App, words: Vec<String>) {
    let ticket = app.expect(|app, complaint: Result<String, _>| {
        let complaint = complaint.unwrap_or_else(|cause| cause);
        if !complaint.is_empty() {
            app.say(Level::Error, format!("tmux: {complaint}"));
        }
    });
    let run = move || match Command::new(&words[0]).args(&words[1..]).stdin(Stdio::null()).output()
    {
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().into(),
        Err(error) => error.to_string().into(),
    };
    app.effects.push(Effect::Work(Box::new(run), ticket));
}

fn offer_to_open(app: &mut App, header: &Header) {
    let agent = app.config.agent(&header.agent).ok().filter(|_| !app.demo);
    let Some((agent, native)) = agent.and_then(|agent| Some((agent, agent.native()?))) else {
        return app.say(
            Level::Info,
            "Only sessions of claude, codex, gemini and opencode open elsewhere",
        );
    };
    let env = agent.environment(&app.origin.env);
    if find_program(native.name(), &env, &header.cwd).is_none() {
        return app.say(Level::Error, format!("`{native}` was not found on PATH"));
    }
    let (session, folder) = (header.id, header.cwd.display().to_string());
    let open = move |app: &mut App| {
        app.call(request::HandOver { session }, move |app, words: Vec<String>| {
            run_here(app, format!("cd {} && {}", quoted(&[folder]), quoted(&words)), env);
        });
    };
    let question = format!(
        "{} stops here, and its conversation goes on in {native}, in this terminal. The deck comes \
         back when you quit that.",
        mention(header)
    );
    app.open(
        Confirm::new(&format!("Open it in {native}?"), &question).option('o', "open it", open),
    );
}

pub fn offer_to_take_over(app: &mut App, header: &Header, native: Native) {
    let session = header.id;
    let wait = move |app: &mut App| {
        app.taking_over.insert(session);
        app.try_call(
            request::WaitForRelease { session },
            move |app, released: Result<Header, _>| {
                if app.taking_over.remove(&session) && released.is_ok() {
                    carry_on(app, session);
                }
            },
        );
    };
    let dialog = Confirm::new("Take it over?", &native.how_to_let_go());
    app.open(match app.taking_over.contains(&session) {
        true => dialog.option('s', "stop waiting", move |app| _ = app.taking_over.remove(&session)),
        false => dialog.option('w', "wait for that", wait),
    });
}

fn carry_on(app: &mut App, session: SessionId) {
    let resume = request::Resume { session, origin: app.origin.clone(), afresh: false };
    app.call(resume, |app, header: Header| {
        if header.failure.is_none() {
            app.say_at_length(format!("{} now runs here", mention(&header)));
        }
    });
}
