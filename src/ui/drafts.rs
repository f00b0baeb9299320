//! Keeps each session's unsent prompt in a file, so that it outlives the deck.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::time::{Duration, Instant};

use super::pane::Pane;
use crate::config::Paths;
use crate::session::SessionId;

/// A deck that is killed loses no more typing than this.
const SAVE_AFTER: Duration = Duration::from_millis(500);

pub struct Drafts {
    paths: Paths,
    /// Each pane's draft as this deck last read or wrote it. Only a change is written, so a deck
    /// that merely stays open overwrites nothing of another's.
    known: HashMap<SessionId, String>,
    pub due: Option<Instant>,
}

/// A file's first line. A new journal uses ids again, and its sessions must not get old drafts.
fn owner(pane: &Pane) -> String {
    format!("{}\n", pane.header.created_at)
}

impl Drafts {
    pub fn new(paths: Paths) -> Drafts {
        Drafts { paths, known: HashMap::new(), due: None }
    }

    /// Gives the panes that are new on the deck their drafts.
    pub fn restore(&mut self, panes: &mut BTreeMap<SessionId, Pane>) {
        self.known.retain(|session, _| panes.contains_key(session));
        for (&session, pane) in panes {
            self.known.entry(session).or_insert_with(|| {
                let stored = fs::read_to_string(self.paths.draft(session)).unwrap_or_default();
                let draft = stored.strip_prefix(&owner(pane)).unwrap_or_default();
                if pane.composer.editor.is_empty() {
                    pane.composer.editor.set_text(draft);
                }
                draft.to_owned()
            });
        }
    }

    pub fn may_have_changed(&mut self, now: Instant) {
        self.due.get_or_insert(now + SAVE_AFTER);
    }

    pub fn save(&mut self, panes: &BTreeMap<SessionId, Pane>) -> Result<(), String> {
        self.due = None;
        for (&session, pane) in panes {
            let draft = pane.composer.editor.text();
            if self.known.get(&session).map_or("", String::as_str) != draft {
                self.write(pane, &draft).map_err(|error| {
                    let file = self.paths.draft(session);
                    format!("The draft cannot be kept in {}: {error}", file.display())
                })?;
                self.known.insert(session, draft);
            }
        }
        Ok(())
    }

    fn write(&self, pane: &Pane, draft: &str) -> io::Result<()> {
        let path = self.paths.draft(pane.header.id);
        if draft.is_empty() {
            return match fs::remove_file(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                removed => removed,
            };
        }
        let folder = path.parent().unwrap_or(&self.paths.data);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all([&owner(pane), draft].concat().as_bytes())?;
        file.persist(path)?;
        Ok(())
    }
}
