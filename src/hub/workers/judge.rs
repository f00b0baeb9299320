//! Holding a request, or a call that has already run, against the rules as they are now.

use crate::config::Mistake;
use crate::hub::configs::Configs;
use crate::hub::session::{Breach, Facts, InspectionJob, JudgeJob, Ruling, Site};
use crate::rules::{self, Action, Pattern, Rule, Subject};
use crate::session::{Request, Warning};

/// Blocks while it reads the config, and returns its mistake too if it has one.
fn rules_in_force(site: &Site, own: &[Rule], configs: &Configs) -> (Vec<Rule>, Option<Mistake>) {
    let followed = configs.read(&site.config);
    let written = followed.config.rules.iter().chain(own).cloned();
    let mut rules = rules::for_project(written, &site.project);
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
    let verdict = rules::judge(&rules, &subject, place);
    let might_deny = |rule: &&Rule| {
        let is_hidden = request.blind_spot().is_some_and(|spot| spot.may_hide(&rule.pattern));
        is_hidden && rule.action == Action::Deny && rule.applies_in(place)
    };
    let may_be_denied_by = rules.iter().find(might_deny).cloned();
    rules.push(Rule { action: Action::Allow, pattern: Pattern::Edit("**".into()), project: None });
    let is_ordinary_edit = !may_damage
        && matches!(subject, Subject::Edit(_))
        && rules::judge(&rules, &subject, place).action == Action::Allow;
    Ruling { verdict, is_ordinary_edit, may_be_denied_by, mistake }
}

pub fn find_breach(job: JudgeJob, configs: &Configs) -> Option<Breach> {
    let JudgeJob { site, session_rules, title, ask } = job;
    let (rules, _) = rules_in_force(&site, &session_rules, configs);
    let request = Request { ask, ..Request::default() };
    let targets: Vec<_> = request.paths().iter().map(|path| site.place.resolve(path)).collect();
    let verdict = rules::judge(&rules, &request.subject(&targets), &site.place);
    (verdict.action == Action::Deny).then_some(Breach { title, rules: verdict.rules })
}
