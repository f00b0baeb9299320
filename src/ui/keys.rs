//! Where input goes: to the top layer, to the composer, or to the deck.

use std::time::Instant;

use crossterm::event::{KeyCode, KeyModifiers};

use super::app::{App, Effect};
use super::holdback::{Outcome, Place, SLOW_LETTER, Stakes};
use super::input::{Input, Key};
use super::keymap::{Action, Scope};
use super::layers::{Flow, Layer, Page};
use super::pane::Pane;
use super::{shell, slash};
use crate::api::request;
use crate::session::{Level, SessionId};

impl App {
    pub fn input(&mut self, input: Input) {
        self.attention.note_input(&input, self.now);
        match input {
            Input::Key(key) => self.key(key),
            Input::Paste(text) => self.paste(&text),
            Input::Mouse(event) => self.mouse(event),
            Input::Focused(_) | Input::Background(_) => {}
            // Cards have moved or may be gone, and the frame that shows it is not drawn yet.
            Input::Resized => {
                self.guard.unsettle();
                // A window that shrank and grew back between frames has lost cells at the same size.
                self.effects.push(Effect::Repaint);
            }
            Input::HungUp => self.effects.push(Effect::Quit),
        }
    }

    /// Lets the top layer act with the rest of the app at hand.
    pub fn with_layer(&mut self, act: impl FnOnce(&mut dyn Layer, &mut App) -> Flow) {
        let Some(mut layer) = self.layers.pop() else { return };
        let below = self.layers.len();
        if act(layer.as_mut(), self) == Flow::Stay {
            self.layers.insert(below.min(self.layers.len()), layer);
        }
    }

    fn paste(&mut self, text: &str) {
        self.guard.forget_escape();
        // Nobody pastes in the middle of a word, so that Alt was no Esc.
        if self.holdback.waiting().is_some_and(|key| key.text().is_none()) {
            self.release_held_key(self.now + SLOW_LETTER);
        }
        let held = self.holdback.cancel();
        if self.holdback.expects_prose() || !held.is_empty() {
            self.take_as_prose(&held, self.now);
        }
        match self.scope() {
            Scope::Composer => self.in_composer(|pane| pane.composer.editor.paste(text)),
            Scope::Deck => {
                self.guard.disarm(self.now);
                self.say(Level::Warning, "The paste was ignored: open a composer first");
            }
            _ => self.with_layer(|layer, app| layer.paste(text, app)),
        }
    }

    fn key(&mut self, key: Key) {
        self.release_held_key(key.at);
        self.holdback.follow_scope(self.scope());
        self.guard.pressed(key);
        self.mouse.selection = None;
        self.toast.take_if(|toast| toast.level != Level::Error || key.event.code == KeyCode::Esc);
        let (outcome, is_used_up) = self.holdback.followed_by(&key);
        self.act_on_held(outcome, key.at);
        if !is_used_up {
            self.admit(key);
        }
        self.holdback.follow_scope(self.scope());
    }

    /// Acts on the key that was held back, if nothing has followed it by now.
    pub fn release_held_key(&mut self, now: Instant) {
        let outcome = self.holdback.release_if_due(now);
        self.act_on_held(outcome, now);
    }

    fn place(&self) -> Place {
        (self.scope(), self.focus)
    }

    fn act_on_held(&mut self, outcome: Option<Outcome>, now: Instant) {
        match outcome {
            Some(Outcome::Act(keys, place)) if place == self.place() => {
                keys.into_iter().for_each(|key| self.route(key))
            }
            Some(Outcome::Prose(text, place)) if place == self.place() => {
                self.take_as_prose(&text, now)
            }
            Some(Outcome::Prose(..)) => self.guard.disarm_until(now + SLOW_LETTER),
            _ => {}
        }
    }

    /// Prose goes where it was meant to go. If there is no composer for it, it does nothing.
    fn take_as_prose(&mut self, text: &str, now: Instant) {
        let has_composer = self.focused().is_some_and(|pane| pane.header.takes_orders())
            && !self.holdback.is_homeless(now);
        if self.layers.is_empty() && has_composer && !self.guard.is_typing(now) {
            self.composing = true;
            self.in_composer(|pane| pane.composer.editor.paste(text));
        } else {
            self.guard.disarm_until(now + SLOW_LETTER);
        }
    }

    /// Routes a key that is surely meant as what it is bound to, and holds back any other.
    fn admit(&mut self, key: Key) {
        let scope = self.scope();
        let action = self.look.keymap.action(scope, &key.event);
        let only_marks = self.layers.last().zip(action).is_some_and(|(it, act)| it.only_marks(act));
        let stakes = if only_marks { Stakes::Toggles } else { Stakes::of(action, scope) };
        let is_command = !matches!(scope, Scope::Composer | Scope::Dialog) && key.text().is_some();
        let is_repeat = self.guard.is_repeat(&key) && !key.rushed;
        let is_taken = |letter| self.layers.last().is_some_and(|layer| layer.takes_letter(letter));
        let is_stray =
            action.is_none() && key.text().is_some_and(|it| it.is_alphabetic() && !is_taken(it));
        if action.is_none() && self.is_escape_then_key(&key, scope) {
            self.route(Key { event: KeyCode::Esc.into(), ..key });
            self.admit(Key { event: key.event.code.into(), ..key });
        } else if is_command && (is_stray || self.guard.is_typing(key.at)) {
            match key.text() {
                Some(letter) if self.holdback.has_doubt() => {
                    self.take_as_prose(&letter.to_string(), key.at)
                }
                _ => self.guard.disarm(key.at),
            }
        } else if stakes.acts_once() && is_repeat && action != Some(Action::Interrupt) {
            // A key that is held down acts once. A second interrupt only opens a question.
        } else if !self.holdback.holds(&key, stakes, self.place()) {
            self.route(key);
        }
    }

    fn route(&mut self, key: Key) {
        let scope = self.scope();
        let action = self.look.keymap.action(scope, &key.event);
        match action {
            Some(Action::Suspend) => self.effects.push(Effect::Suspend),
            Some(Action::Repaint) => self.effects.push(Effect::Repaint),
            Some(Action::Help) if scope == Scope::Review => self.open(Page::Help { first: 0 }),
            _ if !self.layers.is_empty() => {
                self.with_layer(|layer, app| layer.key(&key, action, app));
                // A correction may follow an Esc that happened to close a screen.
                if key.event.code == KeyCode::Esc && self.scope() == Scope::Deck {
                    self.holdback.doubt_answers();
                }
            }
            _ if scope == Scope::Composer => self.composer_key(&key, action),
            // Pasted text may move about, but must not stop anything.
            Some(Action::Interrupt | Action::Stop | Action::Close | Action::Quit) if key.rushed => {
                self.guard.disarm(key.at)
            }
            Some(action) => {
                if action == Action::Decline {
                    self.holdback.declined(key.at);
                }
                self.act(action, &key);
            }
            None if key.event.code == KeyCode::Esc => self.escape_on_deck(&key),
            None => match key.text().and_then(|digit| digit.to_digit(10)) {
                Some(digit) => self.focus_by_digit(digit, key.at),
                None => self.clear_marks(),
            },
        }
    }

    /// In the agents' own programs, Esc is how a correction begins.
    fn escape_on_deck(&mut self, key: &Key) {
        let runs = |pane: &Pane| pane.header.turn_started_at.is_some() && !pane.header.interrupting;
        if !self.guard.escaped(key.at) {
            self.clear_marks();
        } else if self.focused().is_some_and(runs) {
            self.act(Action::Interrupt, key);
        }
        self.holdback.expect_prose();
    }

    fn clear_marks(&mut self) {
        if let Some(pane) = self.focused_mut() {
            pane.scrollback.clear_marks();
        }
    }

    /// Esc and a key in quick succession arrive as Alt with that key.
    fn is_escape_then_key(&self, key: &Key, scope: Scope) -> bool {
        let is_alt = key.event.modifiers - KeyModifiers::SHIFT == KeyModifiers::ALT;
        let edits = |character| {
            scope == Scope::Composer
                && "bfd<>".contains(character)
                && self.focused().is_some_and(|pane| !pane.composer.editor.is_empty())
        };
        is_alt
            && matches!(scope, Scope::Composer | Scope::Deck)
            && key.event.code.as_char().is_some_and(|character| !edits(character))
    }

    /// Changes the focused draft, and brings its completions up to date.
    pub fn in_composer(&mut self, change: impl FnOnce(&mut Pane)) {
        let Some(pane) = self.focused_mut() else { return };
        change(pane);
        pane.composer.complete(&pane.controls.commands);
        let session = pane.header.id;
        self.search_files(session);
    }

    fn search_files(&mut self, session: SessionId) {
        let Some(pane) = self.panes.get_mut(&session) else { return };
        let Some(search) = pane.composer.next_search(&pane.header.cwd) else { return };
        let ticket = self.expect(move |app, files| {
            if let Some(pane) = app.panes.get_mut(&session) {
                pane.composer.found(files.unwrap_or_default());
                app.search_files(session);
            }
        });
        self.effects.push(Effect::Work(Box::new(move || search().into()), ticket));
    }

    fn composer_key(&mut self, key: &Key, action: Option<Action>) {
        let Some(pane) = self.focused_mut() else { return };
        let (session, has_draft) = (pane.header.id, !pane.composer.editor.is_empty());
        if pane.composer.completion_key(key) {
            return;
        }
        match action {
            Some(Action::Send) => self.send(session, false),
            Some(Action::Steer) => self.send(session, true),
            Some(Action::Newline) => self.in_composer(|pane| pane.composer.editor.paste("\n")),
            Some(Action::NextWaiting) if has_draft || key.rushed => {
                self.in_composer(|pane| pane.composer.editor.paste("\t"))
            }
            Some(Action::ClearOrInterrupt) if has_draft => {
                self.in_composer(|pane| drop(pane.composer.take()))
            }
            Some(Action::ClearOrInterrupt) => self.act(Action::Interrupt, key),
            Some(Action::Earlier) => pane.composer.recall(true, || pane.scrollback.prompts()),
            Some(Action::Later) => pane.composer.recall(false, Vec::new),
            Some(Action::Back) => {
                self.composing = false;
                self.holdback.expect_prose();
                self.guard.escaped(key.at);
            }
            Some(Action::Unqueue) => {
                self.call(request::Unqueue { session }, move |app, prompt: Option<String>| {
                    app.give_back(session, &prompt.unwrap_or_default());
                })
            }
            Some(Action::Editor) => {
                let draft = pane.composer.editor.text();
                self.edit(draft, "prompt.md", move |app, text| {
                    let pane = app.panes.get_mut(&session);
                    pane.into_iter().for_each(|it| it.composer.editor.set_text(text.trim_end()));
                });
            }
            Some(action) => self.act(action, key),
            None => self.in_composer(|pane| pane.composer.editor.key(key.event)),
        }
    }

    fn send(&mut self, from: SessionId, steer: bool) {
        if !shell::intercept(self, from) && !slash::intercept(self, from) {
            self.send_draft(from, steer);
        }
    }

    pub fn send_draft(&mut self, from: SessionId, steer: bool) {
        let Some(pane) =
            self.panes.get_mut(&from).filter(|pane| !pane.composer.editor.text().trim().is_empty())
        else {
            return;
        };
        let (text, linked) = (pane.composer.take(), pane.linked);
        let receivers =
            self.panes.iter().filter(|(id, pane)| **id == from || linked && pane.linked);
        for session in receivers.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.send_to(session, text.clone(), steer);
        }
    }

    /// A stopped session is resumed for it. If it is refused, it lands in the composer.
    pub fn send_to(&mut self, session: SessionId, text: String, steer: bool) {
        let Some(pane) = self.panes.get_mut(&session) else { return };
        pane.scrollback.follow();
        if let Some(waiting) = &mut pane.composer.after_clear {
            return waiting.push(text);
        }
        let (draft, wake) =
            (text.clone(), (!pane.header.state.is_live()).then(|| self.origin.clone()));
        self.try_call(request::Send { session, text, steer, wake }, move |app, sent| match sent {
            Ok(None) => {}
            Ok(Some(warning)) => app.say(Level::Warning, warning),
            Err(cause) => {
                app.give_back(session, &draft);
                app.say(Level::Error, cause);
            }
        });
    }

    /// Puts a prompt back in its composer, before whatever has been typed since.
    pub fn give_back(&mut self, session: SessionId, prompt: &str) {
        if let Some(pane) = self.panes.get_mut(&session) {
            let both = format!("{prompt}\n{}", pane.composer.editor.text());
            pane.composer.editor.set_text(both.trim_matches('\n'));
        }
    }
}
