//! A request as it is shown: its revisions, and who has seen the present one.

use std::path::PathBuf;
use std::sync::Arc;

use super::effects::Step;
use super::input::UserAnswer;
use super::inspection::{Facts, Finding};
use super::preview;
use crate::api::{Reader, Refusal, Seen, Update};
use crate::diff::{FileDiff, Kind, Selection, pieces};
use crate::journal::Write;
use crate::platform::ProcessFamily;
use crate::rules::Rule;
use crate::session::{
    Answer, Approval, ApprovalId, Ask, Occurrence, Reach, Request, Shown, Warning,
};

/// A status bar that polls is a new viewer each time, so their number needs a bound.
const MAX_VIEWERS: usize = 1024;

/// A terminal or a script for which the command line has printed the open requests.
#[derive(Clone, Copy, PartialEq)]
pub struct Viewer {
    pub reader: Reader,
    pub family: ProcessFamily,
}

impl Viewer {
    /// JSON is not what a person reads, so a shell's prompt that polls it counts for nobody.
    fn is(self, other: ProcessFamily) -> bool {
        self.family.shares_script_with(other)
            || self.reader == Reader::Person && self.family.shares_terminal_with(other)
    }
}

pub struct Card {
    approval: Approval,
    facts: Arc<Facts>,
    files: Vec<PathBuf>,
    /// These have been shown the present diffs.
    viewers: Vec<Viewer>,
    /// The last revision that anyone has listed.
    listed: Option<u32>,
}

impl Card {
    /// Makes the card, and logs that the request was made.
    pub fn new(request: &Request, finding: Finding, step: &mut Step) -> Card {
        let Finding { id, facts, files, clashes, .. } = finding;
        let approval = Approval {
            title: title(request, &facts.diffs),
            diffs: facts.diffs.clone(),
            warnings: [facts.warnings.clone(), clashes].concat(),
            ..as_asked(id, request, step)
        };
        record(&approval, step);
        let title = approval.title.clone();
        step.log(Occurrence::Request { id: id.to_string(), kind: request.ask.kind(), title });
        Card { approval, facts, files, viewers: Vec::new(), listed: None }
    }

    /// The card of a request that ended before it was inspected. It is only ever recorded.
    pub fn uninspected(id: ApprovalId, request: &Request, step: &mut Step) -> Card {
        let (facts, files, clashes) = Default::default();
        Card::new(request, Finding { id, facts, files, ruling: None, clashes }, step)
    }

    pub fn approval(&self) -> &Approval {
        &self.approval
    }

    pub fn facts(&self) -> &Arc<Facts> {
        &self.facts
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub fn update(&self) -> Update {
        Update::Approval(Box::new(self.approval.clone()))
    }

    /// Every change to what is shown goes through here. A card that only loses a warning keeps
    /// its revision, since whoever accepted the warning would accept the card without it.
    fn republish(&mut self, has_gained: bool, step: &mut Step) {
        if has_gained {
            self.approval.revision += 1;
        }
        record(&self.approval, step);
        step.publish(self.update());
    }

    /// Keeps the card true to the disk and to the other sessions. Tells whether its diffs changed.
    pub fn revise(&mut self, finding: Finding, step: &mut Step) -> bool {
        let has_new_facts = !Arc::ptr_eq(&self.facts, &finding.facts);
        let warnings = [finding.facts.warnings.clone(), finding.clashes].concat();
        if !has_new_facts && warnings == self.approval.warnings {
            return false;
        }
        let is_new = |warning: &Warning| !self.approval.warnings.contains(warning);
        let has_gained = has_new_facts || warnings.iter().any(is_new);
        self.approval.warnings = warnings;
        self.approval.diffs.clone_from(&finding.facts.diffs);
        if has_new_facts {
            self.viewers.clear();
        }
        self.facts = finding.facts;
        self.files = finding.files;
        self.republish(has_gained, step);
        has_new_facts
    }

    /// Tells whether the suggested rules are others than before.
    pub fn offer(&mut self, suggestions: Vec<Rule>) -> bool {
        std::mem::replace(&mut self.approval.suggestions, suggestions) != self.approval.suggestions
    }

    pub fn replace_ask(&mut self, ask: Ask, step: &mut Step) {
        self.approval.ask = ask;
        self.republish(true, step);
    }

    pub fn note_listed(&mut self, viewer: Viewer) {
        self.listed = Some(self.approval.revision);
        if !self.viewers.contains(&viewer) {
            self.viewers.drain(..self.viewers.len().saturating_sub(MAX_VIEWERS - 1));
            self.viewers.push(viewer);
        }
    }

    /// Refuses an answer that the card does not offer, and an accept of another revision.
    pub fn check(&self, given: &UserAnswer) -> Result<(), Refusal> {
        let UserAnswer { answer, seen, part, family: by, .. } = given;
        let Approval { id, revision, .. } = self.approval;
        let is_stale = self.approval.warnings.contains(&Warning::Stale);
        let has_seen = match *seen {
            Seen::Revision(seen) => seen == revision,
            Seen::LastListed => {
                let has_seen_diffs = !is_stale || self.viewers.iter().any(|viewer| viewer.is(*by));
                // A script that takes its ids from the events has listed no revision, and so no old one.
                has_seen_diffs && self.listed.is_none_or(|listed| listed == revision)
            }
        };
        match answer {
            _ if self.approval.is_only_shown => Err(Refusal::OnlyShown(id)),
            Answer::Decline if part.is_none() => Ok(()),
            _ if !has_seen && is_stale => Err(Refusal::FileChanged { id, revision }),
            _ if !has_seen => Err(Refusal::CardChanged { id, revision }),
            _ if let Some(selection) = part => self.check_part(selection),
            Answer::Choose(index) if *index < self.approval.choices.len() => Ok(()),
            Answer::Form(_) if matches!(self.approval.ask, Ask::Question(_)) => Ok(()),
            _ => Err(Refusal::NotAnAnswer(id)),
        }
    }

    fn check_part(&self, Selection { kept, amended }: &Selection) -> Result<(), Refusal> {
        let Approval { id, ref diffs, .. } = self.approval;
        let hunks = pieces(diffs).len();
        let is_of_card = kept.iter().all(|number| (1..=hunks).contains(number))
            && amended.keys().all(|file| *file < diffs.len());
        if !self.approval.is_divisible() {
            Err(Refusal::NotDivisible(id))
        } else if !is_of_card || kept.is_empty() && amended.is_empty() {
            Err(Refusal::NoSuchHunk { id, hunks })
        } else {
            Ok(())
        }
    }
}

/// Records a request before it has a card, since its tool call already shows as waiting.
pub fn record_arrival(id: ApprovalId, request: &Request, step: &mut Step) {
    record(&as_asked(id, request, step), step);
}

fn record(approval: &Approval, step: &mut Step) {
    let shown = Box::new(Shown::from(approval));
    step.write(Write::Asked { id: approval.id, session: step.id, shown });
}

/// A request with nothing that the disk or the rules say of it.
fn as_asked(id: ApprovalId, request: &Request, step: &Step) -> Approval {
    let is_only_shown = request.reach != Reach::Anyone;
    Approval {
        id,
        session: step.id,
        source: step.source,
        is_only_shown,
        asked_at: step.now,
        by: request.by.clone(),
        title: title(request, &[]),
        reason: request.reason.clone(),
        ask: request.ask.clone(),
        choices: if is_only_shown { Vec::new() } else { request.choices.clone() },
        ..Approval::default()
    }
}

/// The same title whichever agent asks.
fn title(request: &Request, diffs: &[FileDiff]) -> String {
    match (&request.ask, diffs) {
        (Ask::Command { command, .. }, _) => preview(command),
        (Ask::Mcp { server, tool, .. }, _) => format!("{server}/{tool}"),
        (Ask::Edit { .. }, [file]) => {
            let verb = match file.kind {
                Kind::Add => "Create",
                Kind::Modify => "Edit",
                Kind::Overwrite => "Overwrite",
                Kind::Delete => "Delete",
                Kind::Rename => "Move",
            };
            format!("{verb} {}", file.path)
        }
        (Ask::Edit { .. }, [_, _, ..]) => format!("Edit {} files", diffs.len()),
        _ => preview(&request.title),
    }
}
