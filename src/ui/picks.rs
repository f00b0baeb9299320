//! What the user has dropped from a waiting edit, or written in its place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::app::{App, Effect};
use super::card::Card;
use crate::diff::{FileDiff, Piece, Selection, pieces};
use crate::session::{ApprovalId, Level};

#[derive(Clone, Default)]
pub struct Picks {
    dropped: BTreeSet<usize>,
    /// By the index of each file: its whole new text, and the diff to that.
    amended: BTreeMap<usize, (String, FileDiff)>,
}

impl Picks {
    pub fn is_empty(&self) -> bool {
        self.dropped.is_empty() && self.amended.is_empty()
    }

    pub fn has_amendment(&self) -> bool {
        !self.amended.is_empty()
    }

    pub fn is_amended(&self, file: usize) -> bool {
        self.amended.contains_key(&file)
    }

    pub fn is_dropped(&self, piece: &Piece) -> bool {
        self.dropped.contains(&piece.number)
    }

    /// Drops these pieces, or takes them back if all are dropped. Their amendment goes first.
    pub fn toggle(&mut self, chosen: &[Piece]) {
        if chosen.first().is_some_and(|first| self.amended.remove(&first.file).is_some()) {
            return;
        }
        if chosen.iter().all(|piece| self.is_dropped(piece)) {
            self.dropped.retain(|number| chosen.iter().all(|piece| piece.number != *number));
        } else {
            self.dropped.extend(chosen.iter().map(|piece| piece.number));
        }
    }

    pub fn selection(&self, asked: &[FileDiff]) -> Selection {
        let kept = pieces(asked).into_iter().filter(|piece| !self.is_dropped(piece));
        Selection {
            kept: kept.map(|piece| piece.number).collect(),
            amended: self.amended.iter().map(|(file, (text, _))| (*file, text.clone())).collect(),
        }
    }

    /// The edit with the amendments in it, and with the dropped hunks still there to see.
    pub fn amended(&self, asked: &[FileDiff]) -> Vec<FileDiff> {
        let shown = |(index, file)| self.amended.get(&index).map_or(file, |(_, diff)| diff).clone();
        asked.iter().enumerate().map(shown).collect()
    }

    /// What would be written.
    pub fn result(&self, asked: &[FileDiff]) -> Vec<FileDiff> {
        let (all, selection) = (pieces(asked), self.selection(asked));
        let written = |(index, file): (usize, &FileDiff)| {
            let kept = selection.pieces_of(index, &all).into_iter().map(|piece| piece.lines);
            match (self.amended.get(&index), Vec::from_iter(kept)) {
                (Some((_, diff)), _) => Some(diff.clone()),
                (None, kept) => (!kept.is_empty()).then(|| file.only(&kept)),
            }
        };
        asked.iter().enumerate().filter_map(written).collect()
    }
}

fn file_name(file: &FileDiff) -> String {
    let name = Path::new(file.moved_to.as_ref().unwrap_or(&file.path)).file_name();
    name.map_or("file".into(), |name| name.to_string_lossy().into_owned())
}

/// Opens a file in the editor as the edit would leave it.
pub fn amend(app: &mut App, id: ApprovalId, index: usize) {
    let Some(card) = app.cards.get(&id) else { return };
    let (asked, picks) = (card.approval.diffs.clone(), card.picks().clone());
    let folder = app.panes.get(&card.approval.session).map(|pane| pane.header.cwd.clone());
    let Some((file, folder)) = asked.get(index).cloned().zip(folder) else { return };
    let kept = picks.selection(&asked).pieces_of(index, &pieces(&asked));
    let name = file_name(&file);
    let ticket = app.expect(move |app, texts: Result<Result<[String; 2], String>, _>| {
        let [old, picked] = match texts.flatten() {
            Ok(texts) => texts,
            Err(cause) => return app.say(Level::Error, format!("It cannot be amended: {cause}")),
        };
        let offered = picks.amended.get(&index).map_or(&picked, |(text, _)| text).clone();
        app.edit(offered, &name.clone(), move |app, text| {
            let is_open = app.is_open(id);
            match app.cards.get_mut(&id).filter(|card| is_open && card.approval.diffs == asked) {
                Some(card) if text == picked => {
                    card.pick(|picks, _| _ = picks.amended.remove(&index))
                }
                Some(card) => {
                    let diff = asked[index].rewritten(&old, &text);
                    card.pick(|picks, _| _ = picks.amended.insert(index, (text, diff)));
                }
                None => set_aside(app, vec![(name, text)], "The request changed while you edited"),
            }
        });
    });
    let read = move || serde_json::json!(file.texts(&folder, &kept).map_err(|it| it.to_string()));
    app.effects.push(Effect::Work(Box::new(read), ticket));
}

/// A card has gone with its picks. The next key was meant for those.
pub fn lose(app: &mut App, card: &Card, why: &'static str) {
    let texts = card.picks().amended.values().map(|(text, diff)| (file_name(diff), text.clone()));
    app.guard.disarm(app.now);
    app.say(Level::Error, why);
    if card.picks().has_amendment() {
        set_aside(app, texts.collect(), why);
    }
}

/// Keeps what the user has written in temporary files, and says where.
fn set_aside(app: &mut App, texts: Vec<(String, String)>, why: &'static str) {
    let ticket = app.expect(move |app, kept: Result<Result<String, String>, _>| {
        let words = match kept.flatten() {
            Ok(paths) => format!("{why}. Your version is in {paths}"),
            Err(cause) => format!("{why}, and your version could not be kept: {cause}"),
        };
        app.say(Level::Error, words);
    });
    let keep = |(name, text): (String, String)| -> std::io::Result<String> {
        let file = tempfile::Builder::new().suffix(&format!("-{name}")).tempfile()?;
        std::fs::write(&file, text)?;
        Ok(file.keep()?.1.display().to_string())
    };
    let keep_all = move || {
        let paths: std::io::Result<Vec<_>> = texts.into_iter().map(keep).collect();
        serde_json::json!(paths.map(|paths| paths.join(", ")).map_err(|cause| cause.to_string()))
    };
    app.effects.push(Effect::Work(Box::new(keep_all), ticket));
}
