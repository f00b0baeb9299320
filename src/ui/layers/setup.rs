//! Which agents are installed, and the offers to install one and to sign in to one.
//!
//! A command that is offered comes from our own profiles, and never from what an agent said.

use ratatui::style::Style;
use ratatui::text::Line;

use super::Confirm;
use crate::config::Agent;
use crate::session::{Header, Level, Outcome, State};
use crate::ui::app::{App, Effect};
use crate::ui::look::span;
use crate::ui::slash;
use crate::ui::theme::Theme;

pub enum Readiness {
    Installed,
    LacksAdapter { adapted: &'static str, cause: String },
    Missing(String),
}

impl Readiness {
    /// Why the agent cannot start.
    pub fn cause(&self) -> Option<&str> {
        match self {
            Readiness::Installed => None,
            Readiness::LacksAdapter { cause, .. } | Readiness::Missing(cause) => Some(cause),
        }
    }
}

/// The agents, those that are closest to running first.
pub fn agents_here(app: &App) -> Vec<(Agent, Readiness)> {
    let folder = &app.origin.folder;
    let checked = |agent: &Agent| {
        let env = agent.environment(&app.origin.env);
        // Nobody needs an adapter for a program that a preset runs directly.
        let is_needed =
            |adapted: &&str| !app.config.agents.iter().any(|it| it.program() == *adapted);
        let readiness = match agent.check_installed(&env, folder) {
            Ok(()) => Readiness::Installed,
            Err(cause) => match agent.adapted_program(&env, folder).filter(is_needed) {
                Some(adapted) => Readiness::LacksAdapter { adapted, cause },
                None => Readiness::Missing(cause),
            },
        };
        (agent.clone(), readiness)
    };
    // The demo's spend is not recorded, so no real agent may run in it.
    let allowed = app.config.agents.iter().filter(|agent| agent.configured || !app.demo);
    let mut agents: Vec<_> = allowed.map(checked).collect();
    agents.sort_by_key(|(_, readiness)| {
        (readiness.cause().is_some(), matches!(readiness, Readiness::Missing(_)))
    });
    agents
}

/// What the welcome says of the agents that were found.
pub fn agent_lines(agents: &[(Agent, Readiness)], theme: &Theme) -> Vec<Line<'static>> {
    const NAMED: usize = 4;
    let line =
        |mark, style, text: String| Line::from(vec![span(mark, style), span(&text, Style::new())]);
    let installed = agents.iter().filter(|(_, readiness)| readiness.cause().is_none());
    let names: Vec<&str> = installed.map(|(agent, _)| agent.name.as_str()).collect();
    let mut lines = Vec::new();
    if !names.is_empty() {
        let more = if names.len() > NAMED { ", …" } else { "" };
        lines.push(line("  ✓  ", theme.ok, names[..names.len().min(NAMED)].join(", ") + more));
    }
    for (_, readiness) in agents {
        if let Readiness::LacksAdapter { adapted, .. } = readiness {
            lines.push(line("  ▲  ", theme.attention, format!("{adapted} needs its adapter")));
        }
    }
    lines.extend((!lines.is_empty()).then(Line::default));
    lines
}

/// Shows a command in full, and on the user's word gives it the terminal.
fn offer_command(
    app: &mut App,
    agent: &Agent,
    (title, about): (&str, &str),
    command: &'static str,
    then: impl FnOnce(&mut App) + 'static,
) {
    let env = agent.environment(&app.origin.env);
    let run = move |app: &mut App| {
        let ticket = app.expect(|app, ran: Result<(), _>| match ran {
            Ok(()) => then(app),
            Err(cause) => app.say(Level::Error, cause),
        });
        app.effects.push(Effect::Shell(command.into(), env, ticket));
    };
    app.open(Confirm::new(title, about).command(command).option(
        'y',
        "run it here, and come back",
        run,
    ));
}

pub fn offer_install(
    app: &mut App,
    agent: &Agent,
    cause: &str,
    command: &'static str,
    then: impl FnOnce(&mut App) + 'static,
) {
    let about = cause.split(" To fix it").next().unwrap_or(cause);
    let title = format!("Install {}?", agent.program());
    offer_command(app, agent, (&title, about), command, |app| {
        app.agents = agents_here(app);
        then(app);
    });
}

/// Whether the session's last failure was for want of signing in. It decides only a hint.
pub fn needs_sign_in(header: &Header) -> bool {
    let cause = match (header.state, &header.failure, &header.outcome) {
        (State::Failed, Some(cause), _) | (State::Idle, _, Some(Outcome::Failed(cause))) => cause,
        _ => return false,
    };
    cause.contains("To sign in") || cause.contains("not signed in")
}

pub fn offer_sign_in(app: &mut App, header: &Header) {
    let Ok(agent) = app.config.agent(&header.agent).cloned() else { return };
    let command = agent.profile().and_then(|profile| profile.sign_in_command());
    match command {
        _ if header.turn_started_at.is_some() => {
            app.say(Level::Info, "Signing in restarts the agent. Let its turn end first.")
        }
        _ if agent.remote || agent.address.is_some() => {
            app.say(Level::Info, "This agent runs elsewhere. Sign in there, then restart it.")
        }
        None => app.say(Level::Info, "Sign in with the agent's own command, then restart it."),
        Some(command) => {
            let (session, afresh) = (header.id, header.turns > 0 && !header.resumable);
            let words =
                (&*format!("Sign in to {}?", agent.name), "The session restarts afterwards.");
            offer_command(app, &agent, words, command, move |app| {
                slash::restart(app, session, afresh)
            });
        }
    }
}
