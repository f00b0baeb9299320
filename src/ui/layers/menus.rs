//! What the deck's pickers and one-line dialogs offer.

use super::picker::{Entry, Picker};
use super::{Confirm, LineDialog};
use crate::api::request;
use crate::config::{Agent, Protocol, tilde};
use crate::cost::{Budget, Standing};
use crate::session::Hit;
use crate::session::{Change, Control, Header, Level, Mode, Part, Position, SessionId};
use crate::text::{count, truncate};
use crate::ui::app::App;
use crate::ui::keymap::{Action, Binding, Scope};
use crate::ui::text::code_blocks;
use crate::ui::view::Status;
use crate::ui::view::edges::mention;

/// Terminals refuse a longer clipboard sequence, or hang on it.
const MAX_COPY_BYTES: usize = 1 << 20;
/// A hit's row is mostly for what was found.
const TITLE_OF_HIT: usize = 24;

/// A session's title, after its number if it is on the deck.
fn numbered(header: &Header) -> String {
    let number = if header.open { header.number.to_string() } else { String::new() };
    format!("{number:>2} {}", header.title())
}

pub fn open_palette(app: &mut App) {
    // Enter runs an entry, and Enter never answers a request.
    let is_offered = |binding: &&Binding| {
        !matches!(
            binding.action,
            Action::Accept
                | Action::Decline
                | Action::DeclineWithNote
                | Action::Always
                | Action::AllowReads
                | Action::Amend
                | Action::Palette
        )
    };
    let entry = |&Binding { action, about, ref keys, group, .. }| {
        Entry::new(about, group, keys.first().map_or("", String::as_str), move |app, key| {
            app.act(action, key)
        })
    };
    let is_possible = |binding: &&Binding| {
        app.focused()
            .is_none_or(|pane| crate::ui::outside::is_offered(binding.action, &pane.header))
    };
    let bindings = app.look.keymap.within(Scope::Deck).filter(is_offered).filter(is_possible);
    let mut entries: Vec<Entry> = bindings.map(entry).collect();
    entries.extend(app.panes.values().map(|pane| {
        let session = pane.header.id;
        Entry::new(
            &format!("Go to {}", pane.header.title()),
            &pane.header.project_name(),
            "",
            move |app, _| app.focus_on(session),
        )
    }));
    app.open(Picker::new("Commands", ("run", ""), entries));
}

pub fn open_control(app: &mut App, session: SessionId, id: &str) {
    let Some(pane) = app.panes.get(&session) else { return };
    let Some(control) = pane.controls.controls.iter().find(|control| control.id == id) else {
        let cause = if pane.controls.controls.is_empty() {
            "The agent is not running".into()
        } else {
            format!("This agent has no {id} to set")
        };
        return app.say(Level::Info, cause);
    };
    let entries = control.picks.iter().map(|pick| {
        let (control_id, value, label) =
            (control.id.clone(), pick.value.clone(), pick.label.clone());
        let set = move |app: &mut App| {
            app.command(request::Set { session, control: control_id.clone(), value: value.clone() })
        };
        // Enter alone must not be enough to make an agent stop asking.
        let loosens =
            id == Control::MODE && !["ask", "plan", "untrusted"].contains(&pick.value.as_str());
        let question = format!(
            "In \"{label}\" mode, {} may act without asking you. {}",
            mention(&pane.header),
            pick.help
        );
        let is_own =
            id == Control::MODE && !Mode::is_ours(&pick.value) && pick.value != Mode::SANDBOX;
        Entry::new(
            &if is_own {
                format!("{}'s {}", pane.header.agent, pick.label)
            } else {
                pick.label.clone()
            },
            &pick.help,
            if pick.value == control.current { "current" } else { "" },
            move |app, _| match loosens {
                true => app.open(Confirm::new("Change the mode?", &question).option(
                    'y',
                    "change it",
                    set.clone(),
                )),
                false => set(app),
            },
        )
    });
    let mut picker = Picker::new(
        &format!("{} of {}", control.label, mention(&pane.header)),
        ("set", "The agent lists none"),
        entries.collect(),
    );
    picker.current =
        control.picks.iter().position(|pick| pick.value == control.current).unwrap_or_default();
    app.open(picker);
}

pub fn open_options(app: &mut App, session: SessionId) {
    let controls = app.panes.get(&session).into_iter().flat_map(|pane| &pane.controls.controls);
    let entry = |control: &Control| {
        let id = control.id.clone();
        Entry::new(&control.label, "", &control.current, move |app, _| {
            open_control(app, session, &id)
        })
    };
    let entries = controls.map(entry).collect();
    app.open(Picker::new("Options", ("change", "The agent is not running"), entries));
}

pub fn open_budget(app: &mut App, header: &Header) {
    let today = app.hub.today().clone();
    let is_daily = today.budget.standing(&today.totals) == Standing::Reached;
    let (title, session, budget, spent) = match is_daily {
        true => ("Budget for the rest of today".to_owned(), None, today.budget, &today.totals),
        false => (
            format!("Budget of {}", mention(header)),
            Some(header.id),
            header.budget,
            &header.totals,
        ),
    };
    let offered =
        if budget.standing(spent) == Standing::Reached { budget.raised(spent) } else { budget };
    let mut about =
        "Dollars (2.50) or tokens (500k tokens). Empty goes back to the config's.".to_owned();
    if spent.tokens.total() > 0 {
        about = format!("{about}\nSpent so far: {}.", spent.cost_label());
    }
    if !header.meters_mid_turn {
        about += "\nThis agent reports usage when a turn ends, so a turn can overshoot.";
    }
    app.open(LineDialog::new(&title, &about, &offered.to_input(), move |app, text| {
        let budget = if text.is_empty() { Budget::default() } else { text.parse()? };
        app.command(request::SetBudget { session, budget });
        Ok(())
    }));
}

/// Takes the fallback if it is on offer, and otherwise lists the definitions that could take over.
pub fn switch_agent(app: &mut App, header: &Header) {
    let session = header.id;
    let switch = move |app: &mut App, agent: &str| {
        app.command(request::Switch { session, agent: agent.into(), origin: app.origin.clone() })
    };
    if let Some(fallback) = header.fallback_on_offer() {
        return switch(app, fallback);
    }
    app.reload_config();
    let Ok(current) = app.config.agent(&header.agent) else { return };
    let could_be_the_same = |other: &&Agent| {
        let same_program = other
            .preset
            .zip(current.preset)
            .map_or(other.configured || other.protocol == Protocol::Codex, |(a, b)| a == b);
        other.name != current.name && other.protocol == current.protocol && same_program
    };
    let entry = |other: &Agent| {
        let name = other.name.clone();
        Entry::new(&other.name, &other.whereabouts(), "", move |app, _| switch(app, &name))
    };
    let entries = app.config.agents.iter().filter(could_be_the_same).map(entry).collect();
    let words = (
        "switch",
        "The config has no other definition of this agent. Add an [agents.NAME] table with its `preset`.",
    );
    app.open(Picker::new(&format!("Switch {} to", mention(header)), words, entries));
}

pub fn open_history(app: &mut App) {
    Picker::open_with(
        app,
        "History",
        ("open", "There are no sessions yet"),
        request::List { all: true, outside: true },
        |app, headers: Vec<Header>| {
            let when = |header: &Header| {
                app.look.local_time(header.last_completed_at.unwrap_or(header.created_at))
            };
            // Today's times are shorter, and would push their costs out of the column.
            let widest = headers.iter().map(|header| when(header).len()).max().unwrap_or_default();
            let entry = |header: &Header| {
                let (session, symbol) = (header.id, Status::of(header).looks(&app.look.theme).0);
                let other =
                    if header.title() == header.name { &header.topic } else { &header.name };
                let detail = format!("{other} · {}", tilde(&header.cwd));
                let mark = format!("{}  {:>widest$}", header.totals.cost_label(), when(header));
                let label = format!("{symbol} {}", numbered(header));
                Entry::new(&label, detail.trim_start_matches([' ', '·']), &mark, move |app, _| {
                    app.show_session(session, None)
                })
            };
            headers.iter().rev().map(entry).collect()
        },
    );
}

pub fn open_search(app: &mut App) {
    app.open(LineDialog::new("Search all sessions", "", "", |app, text| {
        let word = text.split_whitespace().next().ok_or("Write what to look for")?.to_owned();
        let command = request::Search { text: text.into(), outside: true };
        Picker::open_with(
            app,
            &format!("Found: {text}"),
            ("open", "Nothing was found"),
            command,
            move |app, hits: Vec<Hit>| {
                let entry = |Hit { session, name, at, excerpt, time }| {
                    let word = word.clone();
                    let who = app.panes.get(&session).map(|pane| numbered(&pane.header));
                    let who = who.unwrap_or_else(|| format!("   {name}"));
                    Entry::new(
                        &truncate(&who, TITLE_OF_HIT),
                        &excerpt,
                        &time.map(|at| app.look.local_time(at)).unwrap_or_default(),
                        move |app, _| app.show_session(session, Some((at, Some(word.clone())))),
                    )
                };
                hits.into_iter().map(entry).collect()
            },
        );
        Ok(())
    }));
}

/// Reads an item to its end, then copies it, or offers its code blocks as well.
pub fn copy_item(app: &mut App, session: SessionId, from: Position, mut text: String) {
    app.call(request::ReadPage { session, from }, move |app, page: Vec<Change>| {
        let next =
            page.last().map(|last| last.at.successor()).filter(|next| next.item == from.item);
        for Change { part, .. } in page.into_iter().take_while(|change| change.at.item == from.item)
        {
            if let Part::Text(segment) = part {
                text += &segment.text;
            }
        }
        if text.len() > MAX_COPY_BYTES {
            return app.say(
                Level::Warning,
                format!("That is too long for the clipboard. Use `watchdeck export {session}`."),
            );
        }
        if let Some(next) = next {
            return copy_item(app, session, next, text);
        }
        let blocks = code_blocks(&text);
        if blocks.is_empty() {
            return app.copy(&text);
        }
        let entry = |(text, index): (String, usize)| {
            let label =
                if index == 0 { "The whole message".into() } else { format!("Code block {index}") };
            let (first, lines) = (
                text.lines().next().unwrap_or_default().to_owned(),
                count(text.lines().count(), "line"),
            );
            Entry::new(&label, &first, &lines, move |app, _| app.copy(&text))
        };
        app.open(Picker::new(
            "Copy",
            ("copy", ""),
            [text].into_iter().chain(blocks).zip(0..).map(entry).collect(),
        ));
    });
}
