//! The deck with no terminal and no hub: input and updates in, a screen and commands out.

mod prose;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::app::{App, Effect};
use super::guard::SETTLE;
use super::holdback::SLOW_LETTER;
use super::input::{Input, interpret};
use super::keymap::{Keymap, Scope};
use super::look::Look;
use super::theme::Theme;
use crate::api::{Command, Origin, Update, request};
use crate::config::Config;
use crate::diff::{self, Change, Edit};
use crate::rules::{Pattern, Rule};
use crate::session::Effect as Grants;
use crate::session::{Answer, Approval, ApprovalId, Ask, Choice, Header, SessionId, State};
use crate::testing::seeded;

#[derive(Clone, Debug)]
enum Step {
    Key(KeyEvent),
    /// Text that arrives at once, from a terminal that does not mark pastes.
    Burst(&'static str),
    Paste(&'static str),
    Click(u16, u16),
    Arrive {
        session: SessionId,
        is_edit: bool,
    },
    Withdraw(usize),
    Resize(u16, u16),
    Wait(u64),
}

fn step() -> impl Strategy<Value = (Step, bool)> {
    let letter =
        |keys: &str| prop::sample::select(keys.chars().collect::<Vec<_>>()).prop_map(KeyCode::Char);
    let named = prop::sample::select(vec![
        KeyCode::Enter,
        KeyCode::Esc,
        KeyCode::Esc,
        KeyCode::Tab,
        KeyCode::Down,
    ]);
    let text = || prop::sample::select(vec!["y", "yy", "yay 123\ry\r", "a1", "\ny", "12y"]);
    let step = prop_oneof![
        6 => Just(Step::Key(KeyCode::Char('y').into())),
        3 => letter("yn").prop_map(|code| Step::Key(KeyEvent::new(code, KeyModifiers::ALT))),
        8 => prop_oneof![letter("nraNd 1234hlzijkJe?$:"), named].prop_map(|code| Step::Key(code.into())),
        1 => text().prop_filter("one letter is a key", |text| text.len() > 1).prop_map(Step::Burst),
        1 => text().prop_map(Step::Paste),
        1 => (0..100u16, 0..20u16).prop_map(|(x, y)| Step::Click(x, y)),
        5 => (1..=3u32, any::<bool>()).prop_map(|(session, is_edit)| Step::Arrive { session: SessionId(session), is_edit }),
        2 => any::<usize>().prop_map(Step::Withdraw),
        1 => prop::sample::select(vec![(1, 1), (20, 5), (30, 9), (44, 20), (80, 18), (144, 16)]).prop_map(|(x, y)| Step::Resize(x, y)),
        13 => prop::sample::select(vec![5, 130, 240, 260, 600, 1000, 1000]).prop_map(Step::Wait),
    ];
    // The frame that follows a step is sometimes late.
    (step, prop::bool::weighted(0.85))
}

/// The word that only this request's command or diff has.
fn substance(id: ApprovalId) -> String {
    format!("w{id}w")
}

fn request(id: ApprovalId, session: SessionId, is_edit: bool) -> Approval {
    let choice = |label: &str, effect| Choice { label: label.into(), effect };
    let choices = vec![
        choice("Always", Grants::AllowMore),
        choice("Once", Grants::AllowOnce),
        choice("No", Grants::DeclineOnce),
    ];
    let mut approval =
        Approval { id, session, title: "Request".into(), choices, ..Approval::default() };
    if is_edit {
        let edit =
            Edit { path: "file".into(), change: Change::Write { text: substance(id) + "\n" } };
        (approval.ask, approval.diffs) = (
            Ask::Edit { paths: vec!["file".into()] },
            vec![diff::described(&edit, Path::new("/"))],
        );
    } else {
        approval.ask = Ask::Command { command: substance(id), cwd: None };
        approval.suggestions = vec![Rule::suggested(Pattern::Command("rule".into()))];
    }
    approval
}

struct World {
    app: App,
    terminal: Terminal<TestBackend>,
    open: BTreeMap<ApprovalId, SessionId>,
    last_request: ApprovalId,
    /// Since when each request's substance has been on the screen, as read from its cells.
    visible: HashMap<ApprovalId, Instant>,
    answered: HashSet<ApprovalId>,
    allowed: usize,
    /// When each key came that could allow something and has not yet.
    choices: Vec<Instant>,
    /// How many commands the hub was sent.
    commands: usize,
}

impl World {
    fn new() -> World {
        let config = Arc::new(Config::load(Path::new("/no/such/config.toml")).unwrap());
        let origin =
            Origin { env: Vec::new(), folder: "/".into(), config: "/no/such/config.toml".into() };
        let app = App::new(
            Look::new(Theme::dark(), Keymap::new(&BTreeMap::new()).unwrap()),
            config,
            origin,
        );
        let terminal = Terminal::new(TestBackend::new(120, 36)).unwrap();
        let mut world = World {
            app,
            terminal,
            open: BTreeMap::new(),
            last_request: ApprovalId(0),
            visible: HashMap::new(),
            answered: HashSet::new(),
            allowed: 0,
            choices: Vec::new(),
            commands: 0,
        };
        (1..=3).for_each(|session| world.publish(SessionId(session)));
        world
    }

    fn publish(&mut self, id: SessionId) {
        let pending: Vec<_> = self
            .open
            .iter()
            .filter(|(_, session)| **session == id)
            .map(|(&request, _)| request)
            .collect();
        let state = if pending.is_empty() { State::Idle } else { State::Waiting };
        self.app.update(Update::Header(Box::new(Header {
            id,
            name: format!("s{id}"),
            open: true,
            state,
            turn_started_at: pending.first().map(|_| jiff::Timestamp::UNIX_EPOCH),
            pending,
            ..Header::default()
        })));
    }

    fn draw(&mut self) {
        self.terminal.draw(|frame| _ = self.app.draw(frame)).unwrap();
        self.app.guard.shown(self.app.now);
        let screen: String =
            self.terminal.backend().buffer().content.iter().map(|cell| cell.symbol()).collect();
        assert!(!screen.contains(char::is_control));
        let shown =
            (1..=self.last_request.0).map(ApprovalId).filter(|&id| screen.contains(&substance(id)));
        self.visible =
            shown.map(|id| (id, self.visible.get(&id).copied().unwrap_or(self.app.now))).collect();
    }

    fn take(&mut self, step: &Step) {
        let (now, was_typing) = (
            self.app.now,
            self.app.scope() == Scope::Composer
                || self.app.look.cursor.is_some() && self.app.scope() == Scope::Dialog,
        );
        let events = match *step {
            Step::Key(key) => vec![Event::Key(key)],
            Step::Burst(text) => text
                .chars()
                .map(|key| {
                    Event::Key(if key == '\r' { KeyCode::Enter } else { KeyCode::Char(key) }.into())
                })
                .collect(),
            Step::Paste(text) => vec![Event::Paste(text.into())],
            Step::Click(column, row) => {
                [MouseEventKind::Down(MouseButton::Left), MouseEventKind::Up(MouseButton::Left)]
                    .map(|kind| {
                        Event::Mouse(MouseEvent {
                            kind,
                            column,
                            row,
                            modifiers: KeyModifiers::NONE,
                        })
                    })
                    .into()
            }
            Step::Resize(width, height) => {
                self.terminal.backend_mut().resize(width, height);
                self.visible.clear();
                vec![Event::Resize(width, height)]
            }
            Step::Wait(millis) => {
                self.app.now += Duration::from_millis(millis);
                self.app.release_held_key(self.app.now);
                Vec::new()
            }
            Step::Arrive { session, is_edit } => {
                self.last_request = self.last_request.next();
                self.open.insert(self.last_request, session);
                self.app.update(Update::Approval(Box::new(request(
                    self.last_request,
                    session,
                    is_edit,
                ))));
                return self.publish(session);
            }
            Step::Withdraw(which) => {
                let id = self.open.keys().nth(which % self.open.len().max(1)).copied();
                return id
                    .and_then(|id| self.open.remove(&id))
                    .into_iter()
                    .for_each(|session| self.publish(session));
            }
        };
        if let Step::Key(KeyEvent { code: KeyCode::Char('y' | 'r' | '1'..='9'), modifiers, .. }) =
            step
            && (!was_typing || *modifiers == KeyModifiers::ALT)
        {
            self.choices.push(now);
        }
        // A key that is held back acts within this, even if it is pressed twice.
        self.choices.retain(|at| now <= *at + 2 * SLOW_LETTER);
        interpret(events, now).into_iter().for_each(|input: Input| self.app.input(input));
        // These keys can end a dialog's typing, and the frame that shows it may be late.
        if matches!(step, Step::Key(key) if key.code.as_char().is_none()) {
            self.app.look.cursor = None;
        }
        for effect in std::mem::take(&mut self.app.effects) {
            self.commands +=
                usize::from(matches!(effect, Effect::Call(..) | Effect::Tell(_) | Effect::Quit));
            let (id, allows) = match effect {
                Effect::Call(Command::Answer(request::Answer { approval, answer, .. }), _) => {
                    (Some(approval), matches!(answer, Answer::Choose(0 | 1)))
                }
                Effect::Call(Command::AddRules(_), _) => (None, true),
                Effect::Repaint => {
                    self.terminal.clear().unwrap();
                    continue;
                }
                _ => continue,
            };
            if let Some(id) = id {
                assert!(self.answered.insert(id), "request {id} was answered twice");
                assert!(self.open.contains_key(&id), "request {id} was not open");
            }
            if allows {
                let had_settled = |at: &Instant| {
                    let is_it = |shown: &ApprovalId| id.is_none_or(|id| id == *shown);
                    self.visible.iter().any(|(shown, since)| is_it(shown) && *at >= *since + SETTLE)
                };
                let choice = self.choices.iter().position(had_settled);
                self.choices.remove(choice.unwrap_or_else(|| {
                    panic!(
                        "at {step:?}, {id:?} was allowed by no key that came while it was in view"
                    )
                }));
                self.allowed += 1;
            }
        }
    }
}

#[test]
fn no_interleaving_allows_what_was_not_seen_and_chosen_or_answers_twice() {
    let allowed = std::cell::Cell::new(0);
    let mut runner = proptest::test_runner::TestRunner::new(seeded(80));
    let outcome = runner.run(&prop::collection::vec(step(), 40..90), |steps| {
        let mut world = World::new();
        // A frame costs by its cells, and these few hold two panes.
        world.take(&Step::Resize(80, 18));
        for (step, draws) in &steps {
            world.take(step);
            if *draws {
                world.draw();
            }
        }
        allowed.set(allowed.get() + world.allowed);
        Ok(())
    });
    outcome.unwrap();
    assert!(
        allowed.get() >= 20,
        "only {} requests were ever accepted, which proves little",
        allowed.get()
    );
}

#[test]
fn a_request_that_a_message_or_its_own_notes_hide_is_not_accepted() {
    let key = |letter| Step::Key(KeyCode::Char(letter).into());
    // In the inbox, a key that comes too soon brings up the message.
    for (is_edit, keys) in [(false, " y"), (true, "d")] {
        let mut world = World::new();
        world.take(&Step::Resize(30, 9));
        world.take(&Step::Arrive { session: SessionId(1), is_edit });
        for letter in keys.chars() {
            world.take(&key(letter));
            world.draw();
        }
        assert!(world.visible.is_empty(), "it is not hidden:\n{}", world.terminal.backend());
        world.take(&Step::Wait(600));
        world.take(&key('y'));
        assert_eq!(world.allowed, 0);
    }
}

#[test]
fn a_window_that_shrinks_and_grows_back_between_frames_is_repainted() {
    let mut world = World::new();
    world.take(&Step::Arrive { session: SessionId(1), is_edit: false });
    world.draw();
    world.take(&Step::Resize(1, 1));
    world.take(&Step::Resize(120, 36));
    world.draw();
    assert!(world.visible.contains_key(&ApprovalId(1)));
}

#[test]
fn every_screen_draws_at_every_small_size() {
    for keys in ["", "i", "d", " ", "a", "N", "?", "$", ":", "c", "/", "q", "H", "B", "L", "z"] {
        let mut world = World::new();
        for step in [
            Step::Arrive { session: SessionId(1), is_edit: keys == "d" },
            Step::Wait(0),
            Step::Wait(600),
        ] {
            world.take(&step);
            world.draw();
        }
        keys.chars().for_each(|key| world.take(&Step::Key(KeyCode::Char(key).into())));
        assert_eq!(world.app.layers.is_empty(), ["", "i", "z"].contains(&keys), "{keys:?}");
        for (width, height) in [0, 1, 2, 3, 4, 5, 7, 9, 20, 41]
            .into_iter()
            .flat_map(|width| (0..9).map(move |height| (width, height)))
        {
            world.take(&Step::Resize(width, height));
            world.draw();
        }
    }
}
