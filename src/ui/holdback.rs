//! Holds a letter back until it is clear that it was pressed alone.
//!
//! The `y` of "you are wrong" looks like an answer until the `o` comes, and a key's first repeat
//! looks like a second press until the next repeat comes.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyModifiers};

use super::guard::REPEAT;
use super::input::Key;
use super::keymap::{Action, Scope};
use crate::session::SessionId;

/// A slow typist's next letter comes within this.
pub const SLOW_LETTER: Duration = Duration::from_millis(900);
/// A key that only moves or opens something waits no longer than this.
const NEXT_LETTER: Duration = Duration::from_millis(500);
/// A key that is held down first repeats within this.
const FIRST_REPEAT: Duration = Duration::from_millis(1200);
/// After a decline, a key that comes later than this may begin the correction. It is longer than
/// [`SLOW_LETTER`], so that answers at any steady pace all count, and no repeat comes so late.
const CORRECTION: Duration = FIRST_REPEAT;
/// A user whose composer has gone may not notice for this long.
const UNNOTICED: Duration = Duration::from_secs(5);

/// What a letter would do if it were acted on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stakes {
    /// The letter is typed into a field, or opens one that takes whatever follows it.
    None,
    Scrolls,
    /// The letter moves the focus or opens a screen.
    Low,
    /// The letter sets a mark that it also lifts, so only a repeat could do harm.
    Toggles,
    /// The letter answers a request or changes a session.
    High,
}

impl Stakes {
    /// A key that is held down acts only once.
    pub fn acts_once(self) -> bool {
        matches!(self, Stakes::High | Stakes::Toggles)
    }

    pub fn of(action: Option<Action>, scope: Scope) -> Stakes {
        use Action::*;
        match action {
            Some(Accept | Decline | DeclineWithNote | Always | AllowReads) => Stakes::High,
            Some(Interrupt | Close | Restart | Afresh | Switch | Link | LinkAll | Terminal) => {
                Stakes::High
            }
            Some(Amend | DropHunk | DropFile | AskReview | SendFindings | Shell) => Stakes::High,
            _ if scope != Scope::Deck => Stakes::None,
            Some(Compose | Palette | Find) => Stakes::None,
            Some(Down | Up | Top | Bottom | CardDown | CardUp | SelectEarlier | SelectLater) => {
                Stakes::Scrolls
            }
            _ => Stakes::Low,
        }
    }
}

/// Which letters could be the start of prose.
#[derive(Clone, Copy, Default, PartialEq)]
enum Doubt {
    #[default]
    None,
    /// The user has used the deck since leaving the composer, but has answered nothing.
    HighStakes,
    /// The user has pressed no letter since leaving the composer.
    All,
}

/// Where a key was pressed. It acts only there.
pub type Place = (Scope, Option<SessionId>);

struct Held {
    /// One key as often as it was pressed, or the digits of a number.
    keys: Vec<Key>,
    stakes: Stakes,
    place: Place,
    wait: Duration,
    /// The key may be prose. Otherwise it may only be a repeat.
    may_be_prose: bool,
}

pub enum Outcome {
    Act(Vec<Key>, Place),
    Prose(String, Place),
}

#[derive(Default)]
pub struct Holdback {
    doubt: Doubt,
    held: Option<Held>,
    /// The last key, if its stakes were high.
    last_high: Option<Key>,
    /// When the last key was pressed, if it declined a request on the deck.
    declined_at: Option<Instant>,
    /// The last key was pressed in the composer, or has opened it.
    was_composing: bool,
    /// When the composer that was being typed in went with its session.
    lost_composer_at: Option<Instant>,
}

/// Esc and a letter in quick succession arrive as Alt with that letter.
fn letter(key: &Key) -> Option<char> {
    let others = key.event.modifiers - KeyModifiers::SHIFT - KeyModifiers::ALT;
    key.event.code.as_char().filter(|_| others.is_empty())
}

/// A session's number can have two digits.
fn is_digit(key: &Key) -> bool {
    key.text().is_some_and(|character| character.is_ascii_digit())
}

impl Holdback {
    /// The user may believe that letters still go to the composer.
    pub fn expect_prose(&mut self) {
        self.doubt = Doubt::All;
    }

    pub fn expects_prose(&self) -> bool {
        self.doubt == Doubt::All
    }

    /// The composer that was being typed in has gone, and no other may take its text.
    pub fn lose_composer(&mut self, now: Instant) {
        self.expect_prose();
        self.lost_composer_at = Some(now);
    }

    /// Whether prose would be meant for a composer that has gone.
    pub fn is_homeless(&self, now: Instant) -> bool {
        self.expects_prose() && self.lost_composer_at.is_some_and(|at| now < at + UNNOTICED)
    }

    /// A letter that answers may be the start of prose, and any other acts at once.
    pub fn doubt_answers(&mut self) {
        if self.doubt == Doubt::None {
            self.doubt = Doubt::HighStakes;
        }
    }

    pub fn declined(&mut self, at: Instant) {
        self.declined_at = Some(at);
    }

    /// Notes where keys go now. The composer can close with no Esc, as when Tab reaches a session
    /// that has none.
    pub fn follow_scope(&mut self, scope: Scope) {
        let was_composing = std::mem::replace(&mut self.was_composing, scope == Scope::Composer);
        if was_composing && scope == Scope::Deck {
            self.expect_prose();
        }
    }

    pub fn has_doubt(&self) -> bool {
        self.doubt != Doubt::None
    }

    /// When the held key acts, if nothing follows it.
    pub fn due(&self) -> Option<Instant> {
        let held = self.held.as_ref()?;
        Some(held.keys.last()?.at + held.wait)
    }

    /// The key that waits to see whether a word follows.
    pub fn waiting(&self) -> Option<&Key> {
        self.held.as_ref().filter(|held| held.may_be_prose)?.keys.first()
    }

    /// Forgets the held key, and returns it as text.
    pub fn cancel(&mut self) -> String {
        self.held.take().iter().flat_map(|held| &held.keys).filter_map(letter).collect()
    }

    pub fn release_if_due(&mut self, now: Instant) -> Option<Outcome> {
        self.due().filter(|due| *due <= now).and_then(|_| self.release())
    }

    fn release(&mut self) -> Option<Outcome> {
        let Held { mut keys, stakes, place, .. } = self.held.take()?;
        if stakes == Stakes::High {
            keys.truncate(1);
            self.doubt = Doubt::None;
        } else {
            self.doubt = Doubt::HighStakes;
        }
        Some(Outcome::Act(keys, place))
    }

    /// What the next key makes of the held one, and whether that uses the next key up.
    pub fn followed_by(&mut self, next: &Key) -> (Option<Outcome>, bool) {
        if self.declined_at.take().is_some_and(|at| next.at > at + CORRECTION) {
            self.expect_prose();
        }
        let Some(held) = &mut self.held else { return (None, false) };
        let (last, place) = (held.keys[held.keys.len() - 1], held.place);
        let is_same = last.event == next.event;
        match next.event.code {
            _ if is_same && !held.may_be_prose => {
                self.held = None;
                (None, true)
            }
            _ if !held.may_be_prose => (self.release(), false),
            _ if is_same && held.stakes == Stakes::Scrolls => (self.release(), false),
            // A word may begin with a double letter, but not with three at a keyboard's rate.
            _ if is_same && held.keys.len() > 1 && next.at < last.at + REPEAT && !next.rushed => {
                (self.release(), true)
            }
            _ if is_same || is_digit(&last) && is_digit(next) => {
                held.keys.push(*next);
                (None, true)
            }
            KeyCode::Esc => {
                self.held = None;
                (None, true)
            }
            code if letter(next).is_some()
                || matches!(code, KeyCode::Enter | KeyCode::Backspace) =>
            {
                // One letter and Enter is too little to send unseen.
                (Some(Outcome::Prose(self.cancel(), place)), code == KeyCode::Enter)
            }
            KeyCode::Tab | KeyCode::Up | KeyCode::Down => (self.release(), false),
            // Ctrl-C or Ctrl-U after a letter takes the letter back.
            _ if held.stakes == Stakes::High => {
                self.held = None;
                (None, false)
            }
            _ => (self.release(), false),
        }
    }

    /// Takes the key if it is too early to act on it.
    pub fn holds(&mut self, key: &Key, stakes: Stakes, place: Place) -> bool {
        let before = self.last_high.take();
        if letter(key).is_none() {
            return false;
        }
        let may_repeat =
            before.is_some_and(|last| last.event == key.event && key.at < last.at + FIRST_REPEAT);
        self.last_high = (stakes.acts_once() || may_repeat).then_some(*key);
        let may_be_escape = key.event.modifiers.contains(KeyModifiers::ALT);
        let (wait, may_be_prose) = match stakes {
            Stakes::High if self.has_doubt() || may_be_escape => (SLOW_LETTER, true),
            Stakes::Scrolls | Stakes::Low if self.expects_prose() => (NEXT_LETTER, true),
            Stakes::None if self.is_homeless(key.at) && place.0 == Scope::Deck => {
                (NEXT_LETTER, true)
            }
            _ if may_repeat => (REPEAT, false),
            _ => return false,
        };
        let stakes = if may_be_prose { stakes } else { Stakes::High };
        self.held = Some(Held { keys: vec![*key], stakes, place, wait, may_be_prose });
        true
    }
}
