//! Inspecting requests: what each would do on disk now, and what the rules say of it.

use std::sync::Arc;

use super::judge::rule_on;
use crate::diff::{self, Check, Edit, FileDiff, Hazard, Sign};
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
        false => diff::checked(edit, &site.cwd, &request.writing),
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
    // A hazard's own warning says why a file that could be read is unchecked.
    let is_unreadable = |file: &FileDiff| {
        file.check == Check::Unchecked && matches!(file.hazard, None | Some(Hazard::Reencoding))
    };
    let doubts = [
        has(Check::Stale).then_some(Warning::Stale),
        has(Check::Mismatch).then_some(Warning::Mismatch),
        facts.diffs.iter().any(is_unreadable).then_some(unchecked),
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
    let hazards = hazards(request, facts, place);
    hazards
        .into_iter()
        .chain(doubts.into_iter().flatten())
        .chain(risks.map(Warning::Risk))
        .collect()
}

fn hazards(request: &Request, facts: &Facts, place: &Place) -> Vec<Warning> {
    let warning = |file: &String, hazard| Warning::Hazard { file: file.clone(), hazard };
    match &request.ask {
        Ask::Edit { paths } if facts.diffs.is_empty() && !place.is_remote() => paths
            .iter()
            .zip(&facts.targets)
            .filter_map(|(path, target)| {
                Some(warning(path, diff::unseen_damage(&target.absolute)?))
            })
            .collect(),
        _ => {
            facts.diffs.iter().filter_map(|file| Some(warning(&file.path, file.hazard?))).collect()
        }
    }
}
