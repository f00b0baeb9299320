//! Answering a card. Every answer from the deck passes the guard here.

use super::app::App;
use super::guard::Refusal;
use super::input::Key;
use super::keymap::{Action, Scope};
use super::layers::{AlwaysMenu, FormDialog, LineDialog, ReviewScreen};
use super::picks;
use crate::api::{Seen, request};
use crate::session::{Answer, ApprovalId, Ask, Level};

pub const NOT_DIVISIBLE: &str =
    "This edit goes whole or not at all, since its diff was not checked against a text file here";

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
        let (seen, asked) = (Seen::Revision(revision), &card.approval.diffs);
        let settle = move |app: &mut App, taken: Result<(), String>| {
            if let Err(cause) = taken {
                app.answered.remove(&id);
                app.say(Level::Error, cause);
            }
        };
        // No way of accepting may pass over what the user has dropped.
        let part = (answer != Answer::Decline && !card.picks().is_empty())
            .then(|| card.picks().selection(asked));
        self.answered.insert(id);
        match part {
            Some(selection) => {
                self.try_call(request::AcceptPart { approval: id, seen, selection }, settle)
            }
            None => self.try_call(request::Answer { approval: id, seen, answer, note }, settle),
        }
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
            (Action::Accept, ..) if card.diffs().is_empty() && !card.picks().is_empty() => {
                let decline = self.look.keymap.key(Scope::Deck, Action::Decline);
                self.say(
                    Level::Info,
                    format!("Every hunk is dropped. {decline} declines the edit."),
                );
            }
            (Action::Accept, ..) if !card.picks().is_empty() => {
                self.answer(id, Answer::Choose(0), key);
            }
            (Action::Always, ..) if !card.picks().is_empty() => {
                self.say(
                    Level::Info,
                    "A rule would accept all of this edit, with what you have dropped or amended",
                );
            }
            (Action::Amend, Ask::Edit { .. }, _) if !approval.is_divisible() => {
                self.say(Level::Info, NOT_DIVISIBLE);
            }
            (Action::Amend, Ask::Edit { .. }, _) if approval.diffs.len() > 1 => {
                self.open(ReviewScreen::of_request(id));
                let amend = self.look.keymap.key(Scope::Review, Action::Amend);
                self.say(Level::Info, format!("Go to the file, and press {amend} again"));
            }
            (Action::Amend, Ask::Edit { .. }, _) if !key.rushed => picks::amend(self, id, 0),
            (Action::Amend, ..) => self.guard.disarm(key.at),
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
