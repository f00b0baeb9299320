//! The files that a word with wildcards may stand for. Shells differ, so the list errs on the long
//! side: `**` crosses folders, `[…]` is any character, letter case is ignored and `.*` has `..`.

use std::fs;
use std::path::Path;

use globset::{GlobBuilder, escape};

/// Folder entries that are looked at for one word.
const MAX_ENTRIES: usize = 20_000;
const MAX_MATCHES: usize = 1_000;

/// A word whose variables are filled in, as its parts between slashes.
#[derive(Default)]
pub struct Glob {
    before: Vec<Name>,
    last: Name,
}

#[derive(Default)]
struct Name {
    written: String,
    pattern: String,
    is_wild: bool,
}

impl Glob {
    pub fn push_text(&mut self, text: &str) {
        for (index, part) in text.split('/').enumerate() {
            if index > 0 {
                self.before.push(std::mem::take(&mut self.last));
            }
            self.last.written += part;
            self.last.pattern += &escape(part);
        }
    }

    pub fn push_wildcard(&mut self, wildcard: &str) {
        self.last.written += wildcard;
        // One character of the shell's may be several bytes, which `?` would miss here.
        if !self.last.pattern.ends_with('*') {
            self.last.pattern += "*";
        }
        self.last.is_wild = true;
    }

    fn names(&self) -> impl Iterator<Item = &Name> {
        self.before.iter().chain([&self.last])
    }

    pub fn is_wild(&self) -> bool {
        self.names().any(|name| name.is_wild)
    }

    pub fn written(&self) -> String {
        self.names().map(|name| name.written.as_str()).collect::<Vec<_>>().join("/")
    }

    /// `None` if there are too many to look at, or one cannot be named.
    pub fn matches(&self, folder: &Path) -> Option<Vec<String>> {
        let mut search = Search { folder, entries: 0 };
        let mut found = vec![String::new()];
        for name in &self.before {
            let mut below = Vec::new();
            for start in &found {
                if name.written.starts_with("**") {
                    search.descend(start.clone(), &mut below)?;
                }
                below.extend(search.expand(start, name)?.into_iter().map(|path| path + "/"));
            }
            found = below;
        }
        let mut paths = Vec::new();
        for start in &found {
            paths.extend(search.expand(start, &self.last)?);
        }
        paths.retain(|path| folder.join(path).symlink_metadata().is_ok());
        paths.sort();
        paths.dedup();
        (paths.len() <= MAX_MATCHES).then_some(paths)
    }
}

struct Search<'a> {
    folder: &'a Path,
    entries: usize,
}

impl Search<'_> {
    fn list(&mut self, start: &str) -> Option<Vec<(String, bool)>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.folder.join(start)).into_iter().flatten().flatten() {
            self.entries += 1;
            let name = entry.file_name().into_string().ok().filter(|_| self.entries < MAX_ENTRIES);
            names.push((name?, entry.file_type().is_ok_and(|kind| kind.is_dir())));
        }
        Some(names)
    }

    fn expand(&mut self, start: &str, name: &Name) -> Option<Vec<String>> {
        if !name.is_wild {
            return Some(vec![format!("{start}{}", name.written)]);
        }
        let mut builder = GlobBuilder::new(&name.pattern);
        let matcher = builder.case_insensitive(true).backslash_escape(false).build().ok()?;
        let matcher = matcher.compile_matcher();
        let entries = self.list(start)?.into_iter().map(|(entry, _)| entry).chain(["..".into()]);
        let is_seen = |entry: &String| name.written.starts_with('.') || !entry.starts_with('.');
        let matching = entries.filter(is_seen).filter(|entry| matcher.is_match(entry));
        Some(matching.map(|entry| format!("{start}{entry}")).collect())
    }

    fn descend(&mut self, start: String, folders: &mut Vec<String>) -> Option<()> {
        for (name, is_folder) in self.list(&start)? {
            if is_folder && !name.starts_with('.') {
                self.descend(format!("{start}{name}/"), folders)?;
            }
        }
        folders.push(start);
        Some(())
    }
}
