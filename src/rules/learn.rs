//! Rules that would have given the answers which the user gave by hand.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Action, Place, Rule, Subject, for_project, judge, suggest};

/// One accept shows no habit.
const FEWEST_ACCEPTED: usize = 2;
const MAX_LESSONS: usize = 20;

/// A request that the user has answered.
pub struct Answered {
    pub requested: Requested,
    pub place: Arc<Place>,
    pub project: PathBuf,
    pub was_accepted: bool,
}

pub enum Requested {
    Command { text: String, cwd: Option<String> },
    Edit(Vec<String>),
    Mcp { server: String, tool: String },
}

/// Rules that, beside those in force and the lessons before, would have allowed `accepted` more
/// requests, and none that was declined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    pub rules: Vec<Rule>,
    pub accepted: usize,
}

impl Lesson {
    pub fn evidence(&self) -> String {
        let rules = if self.rules.len() == 1 { "This rule" } else { "These rules" };
        let accepted = self.accepted;
        format!(
            "{rules} would have answered {accepted} that you accepted, and none that you declined."
        )
    }
}

impl Answered {
    fn ask<T>(&self, rules: &[Rule], question: fn(&[Rule], &Subject, &Place) -> T) -> T {
        let paths = match &self.requested {
            Requested::Command { cwd, .. } => cwd.as_slice(),
            Requested::Edit(paths) => paths,
            Requested::Mcp { .. } => &[],
        };
        let targets: Vec<_> = paths.iter().map(|path| self.place.resolve(path)).collect();
        let subject = match &self.requested {
            Requested::Command { text, .. } => Subject::Command { text, cwd: targets.first() },
            Requested::Edit(_) => Subject::Edit(&targets),
            Requested::Mcp { server, tool } => Subject::Mcp { server, tool },
        };
        question(&for_project(rules.iter().cloned(), &self.project), &subject, &self.place)
    }

    fn is_allowed(&self, rules: &[Rule]) -> bool {
        self.ask(rules, judge).action == Action::Allow
    }
}

/// An accepted request, and the rules that it still lacks.
struct Need<'a> {
    request: &'a Answered,
    rules: Vec<Rule>,
}

/// The most useful lesson comes first.
pub fn learn(in_force: &[Rule], answered: &[Answered]) -> Vec<Lesson> {
    let (accepted, mut declined): (Vec<_>, Vec<_>) =
        answered.iter().partition(|it| it.was_accepted);
    declined.retain(|request| !request.is_allowed(in_force));
    let need = |request| Need { request, rules: Answered::ask(request, in_force, suggest) };
    let mut needs: Vec<Need> = accepted.into_iter().map(need).collect();
    let (mut rules, mut lessons, mut rejected) = (in_force.to_vec(), Vec::new(), Vec::new());
    while lessons.len() < MAX_LESSONS {
        needs.retain(|need| !need.rules.is_empty());
        let Some((wanted, met)) = most_wanted(&needs, &rejected) else { break };
        // What was needed in one project alone is learnt for that project.
        let project = &met[0].request.project;
        let project = met.iter().all(|need| need.request.project == *project).then_some(project);
        let scoped = |rule: &Rule| Rule { project: project.cloned(), ..rule.clone() };
        let lesson: Vec<Rule> = wanted.iter().map(scoped).collect();
        let with_it = [rules.as_slice(), &lesson].concat();
        if declined.iter().any(|request| request.is_allowed(&with_it)) {
            rejected.push(wanted);
            continue;
        }
        let before = needs.len();
        needs.retain(|need| !need.request.is_allowed(&with_it));
        let is_taught = |need: &&mut Need| project.is_none_or(|it| need.request.project == *it);
        for need in needs.iter_mut().filter(is_taught) {
            need.rules.retain(|rule| !wanted.contains(rule));
        }
        rejected.push(wanted);
        if needs.len() < before {
            lessons.push(Lesson { rules: lesson, accepted: before - needs.len() });
            rules = with_it;
        }
    }
    lessons
}

/// The set of rules that meets the most needs for each rule in it, and those needs.
fn most_wanted<'n, 'a>(
    needs: &'n [Need<'a>],
    rejected: &[Vec<Rule>],
) -> Option<(Vec<Rule>, Vec<&'n Need<'a>>)> {
    let mut sets: Vec<&Vec<Rule>> = Vec::new();
    for need in needs {
        if !sets.contains(&&need.rules) && !rejected.contains(&need.rules) {
            sets.push(&need.rules);
        }
    }
    let with_needs = |set: &Vec<Rule>| {
        let is_met = |need: &&Need| need.rules.iter().all(|rule| set.contains(rule));
        (set.clone(), needs.iter().filter(is_met).collect::<Vec<_>>())
    };
    let candidates = sets.into_iter().rev().map(with_needs);
    candidates
        .filter(|(_, met)| met.len() >= FEWEST_ACCEPTED)
        .max_by_key(|(set, met)| met.len() * 1_000 / set.len())
}
