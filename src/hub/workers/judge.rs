//! Holding a request, or a call that has already run, against the rules as they are now.

use crate::config::Mistake;
use crate::hub::configs::Configs;
use crate::hub::session::{Breach, Facts, InspectionJob, JudgeJob, Ruling, Site};
use crate::rules::{self, Action, Pattern, Risk, Rule, Subject, Verdict, Whereabouts};
use crate::session::{Request, Warning};

/// Blocks while it reads the config, and returns its mistake too if it has one.
fn rules_in_force(site: &Site, own: &[Rule], configs: &Configs) -> (Vec<Rule>, Option<Mistake>) {
    let followed = configs.read(&site.config);
    let written = followed.config.rules.iter().chain(own).cloned();
    let mut rules = rules::for_project(written, &site.project);
    if site.only_reads {
        rules.retain(|rule| rule.action != Action::Allow);
        rules.push(Rule::new(Action::Allow, Pattern::Reads));
    }
    // While the file has a mistake, the last good config may still deny but not allow.
    rules.retain(|rule| followed.mistake.is_none() || rule.action != Action::Allow);
    (rules, followed.mistake)
}

pub fn rule_on(request: &Request, facts: &Facts, job: &InspectionJob, configs: &Configs) -> Ruling {
    let (mut rules, mistake) = rules_in_force(&job.site, &job.session_rules, configs);
    let (subject, place) = (request.subject(&facts.targets), &job.site.place);
    // Neither a rule nor the `edits` policy accepts an edit that may damage a file.
    let may_damage = facts.warnings.iter().any(Warning::is_damage);
    rules.retain(|rule| !may_damage || rule.action != Action::Allow);
    // The rules see an edit's paths, and only the card's warnings tell of its text.
    let is_of_text = |warning: &Warning| {
        matches!(warning, Warning::Risk(Risk::Secret(_) | Risk::HiddenCharacter(_)))
    };
    let has_risky_text = facts.warnings.iter().any(is_of_text);
    rules.retain(|rule| !has_risky_text || !rule.heeds_warnings());
    let verdict = judge_wherever_the_shell_is(&rules, &subject, job);
    let may_suggest = request.is_plain() && !may_damage && !has_risky_text && mistake.is_none();
    let mut suggestions = match verdict.action {
        Action::Ask if may_suggest => rules::suggest(&rules, &subject, place),
        _ => Vec::new(),
    };
    if !suggestions.is_empty() {
        let with_them = [rules.as_slice(), &suggestions].concat();
        if judge_wherever_the_shell_is(&with_them, &subject, job).action != Action::Allow {
            suggestions.clear();
        }
    }
    let might_deny = |rule: &&Rule| {
        let is_hidden = request.blind_spot().is_some_and(|spot| spot.may_hide(&rule.pattern));
        is_hidden && rule.action == Action::Deny && rule.applies_in(place)
    };
    let may_be_denied_by = rules.iter().find(might_deny).cloned();
    rules.push(Rule::new(Action::Allow, Pattern::Edit("**".into())));
    let is_ordinary_edit = !may_damage
        && matches!(subject, Subject::Edit(_))
        && rules::judge(&rules, &subject, place).action == Action::Allow;
    Ruling { verdict, suggestions, is_ordinary_edit, may_be_denied_by, mistake }
}

/// Some agents keep one shell, and do not say where an earlier `cd` has left it. A command is
/// allowed only if it would be in each such folder.
fn judge_wherever_the_shell_is(rules: &[Rule], subject: &Subject, job: &InspectionJob) -> Verdict {
    let place = &job.site.place;
    let verdict = rules::judge(rules, subject, place);
    let (Action::Allow, &Subject::Command { text, cwd: None }) = (verdict.action, subject) else {
        return verdict;
    };
    let Whereabouts { folders, is_complete } = Whereabouts::after(&job.entered, place);
    if !is_complete && verdict.rules.iter().any(|rule| rule.pattern == Pattern::Reads) {
        let reason = "An earlier `cd` was computed, so it is not known which files this reads.";
        return Verdict { action: Action::Ask, rules: Vec::new(), reason: reason.into() };
    }
    let there = |cwd| rules::judge(rules, &Subject::Command { text, cwd: Some(cwd) }, place);
    folders.iter().map(there).find(|it| it.action != Action::Allow).unwrap_or(verdict)
}

pub fn find_breach(job: JudgeJob, configs: &Configs) -> Option<Breach> {
    let JudgeJob { site, session_rules, title, ask } = job;
    let (rules, _) = rules_in_force(&site, &session_rules, configs);
    let request = Request { ask, ..Request::default() };
    let targets: Vec<_> = request.paths().iter().map(|path| site.place.resolve(path)).collect();
    let verdict = rules::judge(&rules, &request.subject(&targets), &site.place);
    (verdict.action == Action::Deny).then_some(Breach { title, rules: verdict.rules })
}
