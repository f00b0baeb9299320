//! Inspecting requests: what each would do on disk now, and what the rules say of it.

use std::sync::Arc;

use super::judge::rule_on;
use crate::diff::{self, Check, Edit, FileDiff, Sign};
use crate::hub::configs::Configs;
use crate::hub::session::{Facts, Finding, Inspected, InspectionJob, Site, preview};
use crate::rules::{self, Place};
use crate::session::{Ask, Request, Warning};

/// Blocks while it reads the files and the config.
pub fn run(job: &InspectionJob, configs: &Configs) -> Vec<Finding> {
    let inspect = |subject: &Inspected| {
        let facts = facts(subject, &job.site);
        let is_edit = matches!(subject.request.ask, Ask::Edit { .. });
        let edited = facts.targets.iter().filter(|_| is_edit);
        let rule = || rule_on(&subject.request, &facts, job, configs);
        Finding {
            id: subject.id,
            files: edited.map(|target| target.absolute.clone()).collect(),
            ruling: subject.wants_ruling.then(rule),
            clashes: Vec::new(),
            facts,
        }
    };
    job.subjects.iter().map(inspect).collect()
}

/// Returns the known facts themselves if they still hold.
fn facts(Inspected { request, known, .. }: &Inspected, site: &Site) -> Arc<Facts> {
    let targets: Vec<_> = request.paths().iter().map(|path| site.place.resolve(path)).collect();
    let compare = |edit: &Edit| match site.place.is_remote() {
        true => diff::described(edit, &site.cwd),
        false => diff::checked(edit, &site.cwd),
    };
    let diffs = match known {
        None => request.edits.iter().map(compare).collect(),
        Some(known) => {
            let has_moved = known.targets != targets;
            let is_stale: Vec<bool> =
                known.diffs.iter().map(|file| has_moved || file.changed_on_disk()).collect();
            if !has_moved && !is_stale.contains(&true) {
                return Arc::clone(known);
            }
            let renew = |((file, edit), is_stale): ((&FileDiff, &Edit), bool)| {
                let mut file = if is_stale { compare(edit) } else { file.clone() };
                if is_stale {
                    file.check = Check::Stale;
                }
                file
            };
            known.diffs.iter().zip(&request.edits).zip(is_stale).map(renew).collect()
        }
    };
    let mut facts = Facts { diffs, targets, warnings: Vec::new() };
    facts.warnings = warnings(request, &facts, &site.place);
    Arc::new(facts)
}

fn warnings(request: &Request, facts: &Facts, place: &Place) -> Vec<Warning> {
    let has = |check| facts.diffs.iter().any(|file| file.check == check);
    let unchecked = if place.is_remote() { Warning::RemoteFile } else { Warning::UnreadableFile };
    let doubts = [
        has(Check::Stale).then_some(Warning::Stale),
        has(Check::Mismatch).then_some(Warning::Mismatch),
        has(Check::Unchecked).then_some(unchecked),
        (matches!(request.ask, Ask::Edit { .. }) && facts.diffs.is_empty())
            .then_some(Warning::NoDiff),
        request.blind_spot().map(Warning::Unreadable),
        request.also_grants.as_deref().map(|more| Warning::AlsoAllows(preview(more))),
    ];
    let lines = facts.diffs.iter().flat_map(|file| &file.lines);
    let added: String =
        lines.filter(|line| line.sign == Sign::Added).flat_map(|line| [&line.text, "\n"]).collect();
    let risks = rules::warnings(&request.subject(&facts.targets), place);
    let risks = risks.into_iter().chain(rules::text_warnings(&added));
    doubts.into_iter().flatten().chain(risks.map(Warning::Risk)).collect()
}
