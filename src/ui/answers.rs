//! Answering a card. Every answer from the deck passes the guard here.

use super::app::App;
use super::guard::Refusal;
use super::input::Key;
use super::keymap::{Action, Scope};
use super::layers::{AlwaysMenu, FormDialog, LineDialog, ReviewScreen};
use crate::api::{Seen, request};
use crate::session::{Answer, ApprovalId, Ask, Level};

impl App {
    /// Whether this key may answer this request. If not, the user is told why.
    pub fn may_answer(&mut self, id: ApprovalId, key: &Key) -> bool {
        let Some(card) = self.cards.get(&id).filter(|_| self.is_open(id)) else { return false };
        let complaint = match self.guard.check(&card.approval, key) {
            Ok(()) => return true,
            Err(Refusal::Typing) => {
                self.guard.disarm(key.at);
                return false;
            }
            Err(Refusal::TooSoon) => {
                "That request has only just appeared. Press the key again.".into()
            }
            Err(Refusal::NotOnScreen) => {
                format!(
                    "That request is not in view. Review it with {}.",
                    self.look.keymap.key(Scope::Deck, Action::Review)
                )
            }
        };
        self.say(Level::Warning, complaint);
        false
    }

    /// Tells whether the answer was sent.
    pub fn answer(&mut self, id: ApprovalId, answer: Answer, key: &Key) -> bool {
        let allowed = self.may_answer(id, key);
        if allowed {
            self.send_answer(id, answer, None);
        }
        allowed
    }

    fn send_answer(&mut self, id: ApprovalId, answer: Answer, note: Option<String>) {
        let Some(card) = self.cards.get(&id).filter(|_| self.is_open(id)) else { return };
        let revision = card.approval.revision;
        self.answered.insert(id);
        self.try_call(
            request::Answer { approval: id, seen: Seen::Revision(revision), answer, note },
            move |app, taken: Result<(), _>| {
                if let Err(cause) = taken {
                    app.answered.remove(&id);
                    app.say(Level::Error, cause);
                }
            },
        );
    }

    /// The keys that every view of a card shares.
    pub fn act_on_card(&mut self, id: ApprovalId, action: Action, key: &Key) {
        let Some(card) = self.cards.get_mut(&id).filter(|_| !self.answered.contains(&id)) else {
            return;
        };
        let approval = &card.approval;
        match (action, &approval.ask, approval.once()) {
            (Action::Accept | Action::Decline | Action::DeclineWithNote | Action::Always, ..)
                if approval.is_only_shown =>
            {
                self.say(Level::Info, "This request can be answered only in its own terminal");
            }
            (Action::Accept | Action::Always, Ask::Question(form), _) => {
                let dialog = FormDialog::new(id, form.clone());
                if self.may_answer(id, key) {
                    self.open(dialog);
                }
            }
            (Action::Accept, _, Some(once)) => drop(self.answer(id, Answer::Choose(once), key)),
            (Action::Accept | Action::Always, ..) => {
                let Some(pane) = self.panes.get(&approval.session) else { return };
                let menu = AlwaysMenu::new(approval, &pane.header.cwd);
                if self.may_answer(id, key) {
                    self.open(menu);
                }
            }
            (Action::AllowReads, ..) => match approval.reads_rule().cloned() {
                Some(rule) if self.may_answer(id, key) => {
                    let rules = self.look.keymap.key(Scope::Deck, Action::Rules);
                    let saved = format!("Reads are allowed from now on. {rules} revokes that.");
                    let config = self.origin.config.clone();
                    let add = request::AddRules { rules: vec![rule], session: None, config };
                    self.call(add, |app, ()| app.say_at_length(saved));
                }
                Some(_) => {}
                None => self.guard.disarm(key.at),
            },
            (Action::Decline, ..) => drop(self.answer(id, Answer::Decline, key)),
            (Action::DeclineWithNote, ..) => {
                let about = format!(
                    "{}\nCodex hears the note at once, and other agents when their turn ends.",
                    approval.title
                );
                if self.may_answer(id, key) {
                    self.open(LineDialog::new(
                        "Decline with a note",
                        &about,
                        "",
                        move |app, note| {
                            app.send_answer(id, Answer::Decline, Some(note.to_owned()));
                            Ok(())
                        },
                    ));
                }
            }
            (Action::Review, ..) => self.open(ReviewScreen::of_request(id)),
            (Action::CardDown, ..) => card.scroll(3),
            (Action::CardUp, ..) => card.scroll(-3),
            _ => {}
        }
    }
}
