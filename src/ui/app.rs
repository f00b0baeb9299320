//! The deck's state. It does no I/O: what it wants done, it leaves in `effects`.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::attention::Attention;
use super::card::Card;
use super::guard::Guard;
use super::holdback::Holdback;
use super::keymap::Scope;
use super::layers::{Layer, Readiness};
use super::look::Look;
use super::mouse::Mouse;
use super::pane::Pane;
use super::view::{Roster, Tiling};
use crate::api::{Command, Origin, Request};
use crate::client::Mirror;
use crate::config::{Agent, Config, Env};
use crate::session::{ApprovalId, Level, Native, SessionId};

const TOAST: Duration = Duration::from_secs(4);
const LONG_TOAST: Duration = Duration::from_secs(10);

pub type Outcome = Result<Value, String>;
type Then = Box<dyn FnOnce(&mut App, Outcome)>;
/// A reply that a screen is waiting for.
pub type Slot<T> = Rc<RefCell<Option<Result<T, String>>>>;

/// The number is the ticket under which the outcome comes back.
pub enum Effect {
    Call(Command, u64),
    Tell(Command),
    /// Work that reads the disk, to be done off the screen's thread.
    Work(Box<dyn FnOnce() -> Value + Send>, u64),
    /// Opens a text in the user's editor, in a file of this name.
    Edit {
        text: String,
        name: String,
        ticket: u64,
    },
    /// Opens a file in the user's editor, at a line.
    Open(PathBuf, usize, u64),
    /// Gives the terminal to a shell command, with these variables.
    Shell(String, Env, u64),
    Copy(String),
    Alert(String),
    Suspend,
    Repaint,
    Quit,
}

pub struct Toast {
    pub level: Level,
    pub text: String,
    pub until: Instant,
}

pub struct App {
    pub look: Look,
    pub config: Arc<Config>,
    pub origin: Origin,
    pub demo: bool,
    /// The agents' settings hold this many rules, and the user has none here yet.
    pub importable_rules: usize,
    pub data_folder: PathBuf,
    /// These agents run in their own terminals, which are not watched.
    pub found_outside: Vec<Native>,
    /// These sessions are resumed here as soon as their terminals let go.
    pub taking_over: HashSet<SessionId>,
    /// The agents that were found when the deck opened, for the welcome.
    pub agents: Vec<(Agent, Readiness)>,
    /// Where a new session starts, unless the user says otherwise.
    pub folder: Option<String>,
    pub panes: BTreeMap<SessionId, Pane>,
    pub cards: BTreeMap<ApprovalId, Card>,
    /// Requests whose answer is on its way to the hub.
    pub answered: HashSet<ApprovalId>,
    pub focus: Option<SessionId>,
    pub composing: bool,
    pub tiling: Tiling,
    pub layers: Vec<Box<dyn Layer>>,
    pub guard: Guard,
    pub holdback: Holdback,
    pub mouse: Mouse,
    pub hub: Mirror,
    /// What to do about a newer watchdeck that is installed.
    pub upgrade: Option<String>,
    pub toast: Option<Toast>,
    pub attention: Attention,
    pub roster: Roster,
    /// The first digit of a session's number, and when it was typed.
    pub first_digit: Option<(u32, Instant)>,
    pub now: Instant,
    pub effects: Vec<Effect>,
    waiting: HashMap<u64, Then>,
    last_ticket: u64,
}

impl App {
    pub fn new(look: Look, config: Arc<Config>, origin: Origin) -> App {
        App {
            look,
            config,
            origin,
            demo: false,
            importable_rules: 0,
            data_folder: PathBuf::new(),
            found_outside: Vec::new(),
            taking_over: HashSet::new(),
            agents: Vec::new(),
            folder: None,
            panes: BTreeMap::new(),
            cards: BTreeMap::new(),
            answered: HashSet::new(),
            focus: None,
            composing: false,
            tiling: Tiling::default(),
            layers: Vec::new(),
            guard: Guard::default(),
            holdback: Holdback::default(),
            mouse: Mouse::default(),
            hub: Mirror::default(),
            upgrade: None,
            toast: None,
            attention: Attention::new(Instant::now()),
            roster: Roster::default(),
            first_digit: None,
            now: Instant::now(),
            effects: Vec::new(),
            waiting: HashMap::new(),
            last_ticket: 0,
        }
    }

    pub fn scope(&self) -> Scope {
        match self.layers.last() {
            Some(layer) => layer.scope(),
            None if self.composing && self.focused().is_some_and(|it| it.header.takes_orders()) => {
                Scope::Composer
            }
            None => Scope::Deck,
        }
    }

    pub fn focused(&self) -> Option<&Pane> {
        self.panes.get(&self.focus?)
    }

    pub fn focused_mut(&mut self) -> Option<&mut Pane> {
        self.panes.get_mut(&self.focus?)
    }

    pub fn focus_on(&mut self, session: SessionId) {
        if self.panes.contains_key(&session) {
            self.focus = Some(session);
        }
    }

    /// A session's requests that are still to be answered here, oldest first.
    pub fn pending(&self, session: SessionId) -> Vec<ApprovalId> {
        let listed = self.panes.get(&session).into_iter().flat_map(|pane| &pane.header.pending);
        listed.copied().filter(|&id| self.is_open(id)).collect()
    }

    pub fn is_open(&self, id: ApprovalId) -> bool {
        self.cards.contains_key(&id) && !self.answered.contains(&id)
    }

    /// The card that the focused pane shows.
    pub fn focused_card(&self) -> Option<ApprovalId> {
        self.pending(self.focus?).first().copied()
    }

    pub fn open(&mut self, layer: impl Layer + 'static) {
        self.layers.push(Box::new(layer));
    }

    pub fn say(&mut self, level: Level, text: impl Into<String>) {
        let until = self.now + if level == Level::Info { TOAST } else { LONG_TOAST };
        self.toast = Some(Toast { level, text: text.into(), until });
    }

    /// Says something that is no warning, and takes a while to read.
    pub fn say_at_length(&mut self, text: String) {
        self.toast = Some(Toast { level: Level::Info, text, until: self.now + LONG_TOAST });
    }

    /// Registers what to do with an outcome, and returns its ticket.
    pub fn expect<T: DeserializeOwned>(
        &mut self,
        then: impl FnOnce(&mut App, Result<T, String>) + 'static,
    ) -> u64 {
        let decode = |value| serde_json::from_value(value).map_err(|error| error.to_string());
        self.last_ticket += 1;
        self.waiting.insert(
            self.last_ticket,
            Box::new(move |app, outcome| then(app, outcome.and_then(decode))),
        );
        self.last_ticket
    }

    pub fn finished(&mut self, ticket: u64, outcome: Outcome) {
        if let Some(then) = self.waiting.remove(&ticket) {
            then(self, outcome);
        }
    }

    /// Gives the user a text to edit. A failure is shown.
    pub fn edit(
        &mut self,
        text: String,
        name: &str,
        then: impl FnOnce(&mut App, String) + 'static,
    ) {
        let ticket = self.expect(|app, edited| match edited {
            Ok(text) => then(app, text),
            Err(cause) => app.say(Level::Error, cause),
        });
        self.effects.push(Effect::Edit { text, name: name.into(), ticket });
    }

    pub fn try_call<R: Request>(
        &mut self,
        request: R,
        then: impl FnOnce(&mut App, Result<R::Reply, String>) + 'static,
    ) {
        let ticket = self.expect(then);
        self.effects.push(Effect::Call(request.into(), ticket));
    }

    /// A refusal is shown to the user.
    pub fn call<R: Request>(
        &mut self,
        request: R,
        then: impl FnOnce(&mut App, R::Reply) + 'static,
    ) {
        self.try_call(request, |app, reply| match reply {
            Ok(value) => then(app, value),
            Err(cause) => app.say(Level::Error, cause),
        });
    }

    pub fn command(&mut self, request: impl Request) {
        self.call(request, |_, _| {});
    }

    pub fn fill<R: Request>(&mut self, slot: &Slot<R::Reply>, request: R) {
        let slot = Rc::clone(slot);
        self.try_call(request, move |_, reply| *slot.borrow_mut() = Some(reply));
    }

    /// The config as it is now, or as it last was if the file has a mistake.
    pub fn reload_config(&mut self) {
        match Config::load(&self.origin.config) {
            Ok(config) => self.config = Arc::new(config),
            Err(mistake) => self.say(Level::Error, mistake.to_string()),
        }
    }
}
