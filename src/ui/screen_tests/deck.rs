//! A deck whose terminal, hub, clock and disk are the test's own.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use jiff::tz::{TimeZone, offset};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use serde::Serialize;
use tempfile::TempDir;

use super::data::{self, Session};
use super::picture;
use crate::api::{Command, Origin, Update, request};
use crate::config::Config;
use crate::session::{Change, SessionId};
use crate::ui::app::{App, Effect, Outcome};
use crate::ui::input::{Input, Key};
use crate::ui::keymap::Keymap;
use crate::ui::look::Look;
use crate::ui::theme::Theme;

/// Keys come this far apart, so that the guard takes each one as deliberate.
const PAUSE: Duration = Duration::from_millis(600);

pub struct Deck {
    pub app: App,
    terminal: Terminal<TestBackend>,
    transcripts: BTreeMap<SessionId, Vec<Change>>,
    /// The tickets of the calls and the work that have no outcome yet, oldest first.
    unanswered: VecDeque<u64>,
    scratch: TempDir,
}

impl Deck {
    pub fn new(width: u16, height: u16) -> Deck {
        let scratch = tempfile::tempdir().unwrap();
        let origin = Origin {
            env: vec![("PATH".into(), scratch.path().into())],
            folder: data::PROJECT.into(),
            config: "/example/config.toml".into(),
        };
        let mut look = Look::new(Theme::dark(), Keymap::new(&BTreeMap::new()).unwrap());
        look.clock = data::now();
        look.zone = TimeZone::fixed(offset(data::UTC_OFFSET));
        let config = Arc::new(Config::load(&origin.config).unwrap());
        let mut deck = Deck {
            app: App::new(look, config, origin),
            terminal: Terminal::new(TestBackend::new(width, height)).unwrap(),
            transcripts: BTreeMap::new(),
            unanswered: VecDeque::new(),
            scratch,
        };
        deck.update(Update::Reset(Vec::new()));
        deck
    }

    pub fn configure(&mut self, toml: &str) {
        self.app.origin.config = self.scratch.path().join("config.toml");
        fs::write(&self.app.origin.config, toml).unwrap();
        self.app.reload_config();
    }

    /// Puts empty programs on the deck's PATH. Nothing runs them.
    pub fn install(&self, programs: &[&str]) {
        for program in programs {
            let path = self.scratch.path().join(program);
            fs::write(&path, "").unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    /// Makes the folder that the dialog for a new session offers, since the dialog checks it.
    pub fn make_folder(&mut self) {
        fs::create_dir(self.scratch.path().join("shop")).unwrap();
        self.app.origin.folder = self.scratch.path().into();
        self.app.folder = Some("shop".into());
    }

    pub fn update(&mut self, update: Update) {
        self.app.update(update);
        self.draw();
    }

    pub fn add(&mut self, sessions: impl IntoIterator<Item = Session>) {
        for session in sessions {
            self.transcripts.insert(session.header.id, session.transcript.clone());
            for update in session.updates() {
                self.app.update(update);
            }
        }
        self.draw();
    }

    /// Presses a key after this pause, and does not wait for one that is held back.
    pub fn tap(&mut self, pause: Duration, key: impl Into<KeyEvent>) {
        self.app.now += pause;
        self.app.input(Input::Key(Key { event: key.into(), at: self.app.now, rushed: false }));
    }

    pub fn press(&mut self, key: impl Into<KeyEvent>) {
        self.tap(PAUSE, key);
        self.app.release_held_key(self.app.now + 2 * PAUSE);
        self.draw();
    }

    /// Presses each character's key. A line feed stands for Enter.
    pub fn keys(&mut self, keys: &str) {
        for key in keys.chars() {
            self.press(match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                _ => KeyCode::Char(key),
            });
        }
    }

    pub fn resize(&mut self, width: u16, height: u16) {
        self.terminal.backend_mut().resize(width, height);
        self.app.input(Input::Resized);
        self.draw();
    }

    pub fn paste(&mut self, text: &str) {
        self.app.input(Input::Paste(text.into()));
        self.draw();
    }

    /// Answers the oldest call that waits.
    pub fn reply(&mut self, reply: impl Serialize) {
        self.finish(Ok(serde_json::to_value(reply).unwrap()));
    }

    pub fn refuse(&mut self, cause: &str) {
        self.finish(Err(cause.into()));
    }

    fn finish(&mut self, outcome: Outcome) {
        let ticket = self.unanswered.pop_front().expect("the deck has asked for nothing");
        self.app.finished(ticket, outcome);
        self.draw();
    }

    /// Draws as the deck's loop does, until the panes have the text that they ask for.
    pub fn draw(&mut self) {
        self.terminal.draw(|frame| _ = self.app.draw(frame)).unwrap();
        self.app.guard.shown(self.app.now);
        self.app.sync();
        let mut has_changed = false;
        for effect in std::mem::take(&mut self.app.effects) {
            match effect {
                Effect::Call(_, ticket) | Effect::Work(_, ticket) => {
                    self.unanswered.push_back(ticket)
                }
                Effect::Tell(Command::Fetch(request::Fetch { session, .. })) => {
                    let changes = self.transcripts[&session].clone();
                    self.app.update(Update::Page { session, changes });
                    has_changed = true;
                }
                _ => {}
            }
        }
        if has_changed {
            self.draw();
        }
    }

    pub fn picture(&mut self, with_styles: bool) -> String {
        let frame = self.terminal.draw(|frame| _ = self.app.draw(frame)).unwrap();
        let layer = self.app.layers.last().map_or("none", |layer| layer.type_name());
        let cursor = self.app.look.cursor.map_or("hidden".into(), |cursor| cursor.to_string());
        let text = picture::text(frame.buffer);
        let scratch = self.scratch.path().file_name().unwrap().to_str().unwrap();
        assert!(!text.contains(scratch), "a path of this machine is on screen:\n{text}");
        let styles = if with_styles { picture::styles(frame.buffer) } else { String::new() };
        format!("top layer: {layer}\ncursor: {cursor}\n\n{text}\n{styles}")
    }
}
