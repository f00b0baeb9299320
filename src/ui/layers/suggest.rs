//! The values that a dialog's field could take, narrowed by what is typed in it.

use std::path::Path;

use ratatui::text::Line;

use crate::config::expand_home;
use crate::text::width;
use crate::ui::look::span;
use crate::ui::theme::Theme;

#[derive(Default)]
pub struct Suggestions {
    values: Vec<String>,
    /// What was typed since the field was entered or completed.
    typed: String,
    /// Which of the matching values the arrows have put in the field.
    chosen: Option<usize>,
}

impl Suggestions {
    pub fn new(values: Vec<String>) -> Suggestions {
        Suggestions { values, ..Suggestions::default() }
    }

    pub fn narrow(&mut self, typed: String) {
        self.typed = typed;
        self.chosen = None;
    }

    fn matching(&self) -> Vec<&str> {
        self.values.iter().map(String::as_str).filter(|it| it.starts_with(&self.typed)).collect()
    }

    /// What the matches share, or else the first of them, and whether that is a whole value.
    pub fn completion(&self) -> Option<(String, bool)> {
        let matching = self.matching();
        let is_settled = self.typed.is_empty()
            || self.typed.ends_with('/')
            || self.chosen.is_some()
            || matching.contains(&self.typed.as_str());
        let first = *matching.first().filter(|_| !is_settled)?;
        let mut ends = first.char_indices().map(|(at, _)| at).chain([first.len()]);
        let shared = ends.rfind(|&end| matching.iter().all(|it| it.starts_with(&first[..end])))?;
        let end = if shared > self.typed.len() { shared } else { first.len() };
        Some((first[..end].to_owned(), end == first.len()))
    }

    pub fn step(&mut self, step: isize) -> Option<&str> {
        let count = self.matching().len() as isize;
        let from = self.chosen.map_or(if step > 0 { -1 } else { 0 }, |chosen| chosen as isize);
        let chosen = (from + step.signum()).checked_rem_euclid(count)? as usize;
        self.chosen = Some(chosen);
        self.matching().get(chosen).copied()
    }

    pub fn line(&self, theme: &Theme, room: usize) -> Line<'static> {
        let names: Vec<&str> = self.matching().into_iter().map(last_name).collect();
        let chosen = self.chosen.unwrap_or_default();
        let needed: usize = names.iter().take(chosen + 1).map(|name| width(name) + 2).sum();
        let first = if needed < room { 0 } else { chosen };
        let name = |(index, name): (usize, &&str)| {
            let style = if Some(index) == self.chosen { theme.accent } else { theme.dim };
            span(&format!("{name}  "), style)
        };
        names.iter().enumerate().skip(first).take(room).map(name).collect()
    }
}

/// A folder is listed without the folders above it.
fn last_name(value: &str) -> &str {
    let above = value.strip_suffix('/').and_then(|path| path.rfind('/'));
    above.map_or(value, |slash| &value[slash + 1..])
}

/// The folders beside the one that is being typed, written as it is.
pub fn folders(typed: &str, from: &Path) -> Vec<String> {
    let (parent, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = std::fs::read_dir(from.join(expand_home(parent))).into_iter().flatten().flatten();
    let folder = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let is_wanted = name.starts_with(start) && (!name.starts_with('.') || !start.is_empty());
        (is_wanted && entry.path().is_dir()).then(|| format!("{parent}{name}/"))
    };
    let mut found: Vec<String> = entries.filter_map(folder).collect();
    found.sort();
    found
}
