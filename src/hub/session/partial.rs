//! Accepting part of an edit: the job that writes it, and what the agent is told of it.

use std::path::PathBuf;
use std::sync::Arc;

use super::inspection::Facts;
use crate::diff::{FileDiff, Selection, Written, pieces, unified};
use crate::session::ApprovalId;
use crate::text::{count, fenced};

/// A longer diff would crowd the model's context, and the files themselves are there to read.
const MAX_QUOTED: usize = 12 << 10;

#[derive(Clone, Debug)]
pub struct PartJob {
    pub id: ApprovalId,
    pub facts: Arc<Facts>,
    pub selection: Selection,
    pub cwd: PathBuf,
}

impl PartJob {
    /// Blocks while it writes.
    pub fn run(&self) -> Result<Written, String> {
        self.selection.write(&self.facts.diffs, &self.cwd).map_err(|cause| cause.to_string())
    }
}

/// Says exactly what landed. It quotes no dropped line, which the model might take for the file's.
pub fn note(asked: &[FileDiff], selection: &Selection, written: &[FileDiff]) -> String {
    let all = pieces(asked);
    let fate = |(index, file): (usize, &FileDiff)| {
        let own = Vec::from_iter(all.iter().filter(|piece| piece.file == index));
        let dropped = own.iter().filter(|piece| !selection.kept.contains(&piece.number));
        let places = dropped.map(|piece| {
            let first = file.lines[piece.lines.clone()].iter().find(|line| line.is_change());
            first.map_or(1, |line| line.old).to_string()
        });
        let places = Vec::from_iter(places);
        let fate = match places.len() {
            _ if selection.amended.contains_key(&index) => "applied with changes of my own".into(),
            0 => "applied in full".into(),
            dropped if dropped == own.len() => "not applied".into(),
            dropped => format!(
                "{} of {} applied; I left out your change at old line {}",
                own.len() - dropped,
                count(own.len(), "hunk"),
                places.join(", ")
            ),
        };
        format!("- {}: {fate}\n", file.path)
    };
    let fates: String = asked.iter().enumerate().map(fate).collect();
    let landed = match unified(written) {
        diff if diff.len() > MAX_QUOTED => "Read the files to see how they are now.\n".into(),
        diff if diff.is_empty() => "No file has changed.\n".into(),
        diff => format!("This is exactly what is on disk now:\n{}\n", fenced("diff", &diff)),
    };
    format!(
        "I accepted part of your edit. Your tool call was declined, and I wrote the result myself.\n\
         {fates}\n{landed}\nDo not apply it again, and do not bring back what I left out. Carry on \
         with the task."
    )
}
