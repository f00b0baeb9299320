//! A session's draft, with its history and its completions.

use std::cell::RefCell;
use std::path::Path;

use crossterm::event::KeyCode;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use crate::session::SlashCommand;
use crate::ui::editor::Editor;
use crate::ui::input::Key;

const MAX_FILES: usize = 50_000;
const MAX_OFFERS: usize = 6;

pub struct Composer {
    pub editor: Editor,
    history: Vec<String>,
    /// The place in the history that is shown, and the draft that was put aside for it.
    recalled: Option<(usize, String)>,
    pub files: Vec<String>,
    /// The files were listed for the mention that is being typed.
    listed: bool,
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
            files: Vec::new(),
            listed: false,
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

    /// Updates the offers. Tells whether the folder's files should now be listed.
    pub fn complete(&mut self, commands: &[SlashCommand]) -> bool {
        let (word, starts_text) = self.editor.word();
        self.offered = 0;
        self.offers = match word.split_at_checked(1) {
            Some(("/", typed)) if starts_text => {
                let found =
                    fuzzy(typed, commands.iter().map(|command| command.name.as_str())).into_iter();
                found
                    .take(MAX_OFFERS)
                    .map(|at| (format!("/{}", commands[at].name), commands[at].description.clone()))
                    .collect()
            }
            Some(("@", typed)) => {
                let found = fuzzy(typed, self.files.iter().map(String::as_str)).into_iter();
                found
                    .take(MAX_OFFERS)
                    .map(|at| (format!("@{}", self.files[at]), String::new()))
                    .collect()
            }
            _ => Vec::new(),
        };
        let mentions = word.starts_with('@');
        !std::mem::replace(&mut self.listed, mentions) && mentions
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
            }
            KeyCode::Down => self.offered = (self.offered + 1) % count,
            KeyCode::Up => self.offered = (self.offered + count - 1) % count,
            KeyCode::Esc => self.offers.clear(),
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

/// The files that git would not ignore, shortest path first.
pub fn list_files(folder: &Path) -> Vec<String> {
    let walk = ignore::WalkBuilder::new(folder)
        .hidden(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let files = walk
        .flatten()
        .take(MAX_FILES)
        .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let mut names: Vec<String> = files
        .filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()))
        .collect();
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    names
}
