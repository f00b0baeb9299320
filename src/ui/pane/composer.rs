//! A session's draft, with its history and its completions.

use std::cell::RefCell;
use std::path::Path;

use crossterm::event::KeyCode;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::files::FileSearch;
use crate::session::SlashCommand;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::slash;

pub(super) const MAX_OFFERS: usize = 6;

pub struct Composer {
    pub editor: Editor,
    history: Vec<String>,
    /// The place in the history that is shown, and the draft that was put aside for it.
    recalled: Option<(usize, String)>,
    files: FileSearch,
    /// The prompts that wait while the conversation is being cleared.
    pub after_clear: Option<Vec<String>>,
    /// Each completion with its description.
    pub offers: Vec<(String, String)>,
    pub offered: usize,
}

impl Default for Composer {
    fn default() -> Composer {
        let editor = Editor::multi_line();
        Composer {
            editor,
            history: Vec::new(),
            recalled: None,
            files: FileSearch::default(),
            after_clear: None,
            offers: Vec::new(),
            offered: 0,
        }
    }
}

impl Composer {
    /// Empties the draft into the history, so that even a cleared one can be had back.
    pub fn take(&mut self) -> String {
        let text = self.editor.text();
        self.editor.set_text("");
        (self.recalled, self.offers) = (None, Vec::new());
        self.files.want(None);
        self.history.retain(|earlier| *earlier != text);
        self.history.push(text.clone());
        text
    }

    /// Up and Down move within the draft, and past its ends through the history.
    pub fn recall(&mut self, earlier: bool, stored: impl FnOnce() -> Vec<String>) {
        if self.editor.move_row(earlier) {
            return;
        }
        if earlier && self.recalled.is_none() {
            let older = stored().into_iter().filter(|prompt| !self.history.contains(prompt));
            self.history.splice(..0, older.collect::<Vec<_>>());
        }
        let (index, draft) =
            self.recalled.take().unwrap_or_else(|| (self.history.len(), self.editor.text()));
        let index = if earlier { index.saturating_sub(1) } else { index + 1 };
        self.editor.set_text(self.history.get(index).unwrap_or(&draft));
        self.recalled = (index < self.history.len()).then_some((index, draft));
    }

    /// Updates the offers. For a file, they are the last ones found until the next search ends.
    pub fn complete(&mut self, commands: &[SlashCommand]) {
        let (word, starts_text) = self.editor.word();
        self.files.want(word.strip_prefix('@'));
        self.offered = 0;
        self.offers = match word.strip_prefix('/').filter(|_| starts_text) {
            Some(typed) => {
                let all = slash::offers(commands);
                let mut found = fuzzy(typed, all.iter().map(|(name, _)| *name));
                found.sort_by_key(|&at| all[at].0 != typed);
                let offer = |at: usize| (format!("/{}", all[at].0), all[at].1.to_owned());
                found.into_iter().take(MAX_OFFERS).map(offer).collect()
            }
            None => self.files.offers(),
        };
    }

    /// The search for the mention at the cursor, if one is due. It is for another thread.
    pub fn next_search(
        &mut self,
        folder: &Path,
    ) -> Option<impl FnOnce() -> Vec<String> + Send + use<>> {
        self.files.next(folder)
    }

    pub fn found(&mut self, files: Vec<String>) {
        if self.files.found(files) {
            self.offers = self.files.offers();
            self.offered = 0;
        }
    }

    /// Tells whether the offers took the key.
    pub fn completion_key(&mut self, key: &Key) -> bool {
        let count = self.offers.len();
        if count == 0 || !key.event.modifiers.is_empty() {
            return false;
        }
        let is_complete = self.offers.iter().any(|(offer, _)| offer == self.editor.word().0);
        match key.event.code {
            KeyCode::Enter if key.rushed || is_complete && self.offered == 0 => return false,
            KeyCode::Tab | KeyCode::Enter => {
                let (offer, _) = std::mem::take(&mut self.offers).swap_remove(self.offered);
                self.editor.replace_word(&format!("{offer} "));
                self.files.want(None);
            }
            KeyCode::Down => self.offered = (self.offered + 1) % count,
            KeyCode::Up => self.offered = (self.offered + count - 1) % count,
            KeyCode::Esc => {
                self.offers.clear();
                self.files.want(None);
            }
            _ => return false,
        }
        true
    }
}

/// The indexes of the candidates that match, best first.
pub fn fuzzy<'a>(typed: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<usize> {
    thread_local! {
        static MATCHER: RefCell<Matcher> = RefCell::new(Matcher::new(Config::DEFAULT.match_paths()));
    }
    let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut scratch = Vec::new();
    let mut score = |text| {
        MATCHER.with_borrow_mut(|matcher| pattern.score(Utf32Str::new(text, &mut scratch), matcher))
    };
    let mut found: Vec<(usize, u32)> =
        candidates.enumerate().filter_map(|(at, text)| Some((at, score(text)?))).collect();
    found.sort_by_key(|&(_, score)| std::cmp::Reverse(score));
    found.into_iter().map(|(at, _)| at).collect()
}
