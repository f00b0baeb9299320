//! Which allow rule covers each step of a command.

use super::danger::Danger;
use super::programs::{is_option, programs};
use super::reads::only_reads;
use super::shell::{self, Plan, Step};
use super::warnings::{MAX_SEARCHED, script_risks, step_dangers, step_risks};
use super::{Pattern, Place, Risk, Rule, Target, quoted};

/// A command that is understood in full.
pub struct Understood<'a> {
    place: &'a Place,
    is_plain: bool,
    pub parts: Vec<Part>,
    /// These are in its text, and in no step's words.
    stray_risks: Vec<Risk>,
}

pub struct Part {
    pub written: Step,
    pub unwrapped: Step,
    pub risks: Vec<Risk>,
    pub only_reads: bool,
}

/// Why a rule that begins like a step does not cover it.
enum Miss {
    OtherWords,
    Warned(Risk),
}

impl<'a> Understood<'a> {
    /// Fails with the sentence that says why no rule can allow the command.
    pub fn of(text: &str, cwd: Option<&Target>, place: &'a Place) -> Result<Self, String> {
        if let Some(cwd) = cwd.filter(|cwd| !place.is_in_project(cwd)) {
            return Err(format!("It would run outside the folder, in {}.", quoted(&cwd.name())));
        }
        let Plan { steps, is_plain } =
            Plan::of(text, cwd.map_or(place.folder(), |cwd| &cwd.absolute), place)
                .map_err(|obstacle| format!("It has {obstacle}, which no rule can allow."))?;
        if steps.is_empty() {
            return Err("The command is empty.".into());
        }
        let mut files_left = MAX_SEARCHED;
        let part = |written: Step| {
            let unwrapped = written.unwrapped(place);
            let (risks, only_reads) =
                (step_risks(&unwrapped, place, &mut files_left), only_reads(&unwrapped, place));
            Part { written, unwrapped, risks, only_reads }
        };
        let parts: Vec<Part> = steps.into_iter().map(part).collect();
        Ok(Understood { place, is_plain, parts, stray_risks: script_risks(text, place) })
    }

    /// The rules that allow it, or the sentence that says why they do not.
    pub fn cover<'r>(&self, rules: &[&'r Rule]) -> Result<Vec<&'r Rule>, String> {
        let mut covering = Vec::new();
        let mut aid = None;
        for part in &self.parts {
            match self.rule_for(part, rules) {
                Ok(rule) => covering.push(rule),
                Err(reason) if part.is_aid(self.place) => drop(aid.get_or_insert(reason)),
                Err(reason) => return Err(reason),
            }
        }
        let takes_aids = |rule: &&Rule| rule.unless_warned && rule.pattern != Pattern::Reads;
        if let Some(reason) = aid.filter(|_| !covering.iter().any(takes_aids)) {
            return Err(reason);
        }
        let heeds = |rule: &&&Rule| rule.heeds_warnings() || !self.is_plain;
        match self.stray_risks.first().zip(covering.iter().find(heeds)) {
            Some((risk, rule)) => Err(stopped(rule, risk)),
            None => Ok(covering),
        }
    }

    pub fn rule_for<'r>(&self, part: &Part, rules: &[&'r Rule]) -> Result<&'r Rule, String> {
        let mut reason = None;
        for &rule in rules {
            match self.check(rule, part) {
                Ok(()) => return Ok(rule),
                Err(Miss::Warned(risk)) => drop(reason.get_or_insert_with(|| stopped(rule, &risk))),
                Err(Miss::OtherWords) => {}
            }
        }
        let words = || quoted(&part.written.words.join(" "));
        Err(reason.unwrap_or_else(|| format!("No rule allows {}.", words())))
    }

    fn check(&self, rule: &Rule, part: &Part) -> Result<(), Miss> {
        let unwarned = || part.risks.first().map_or(Ok(()), |risk| Err(Miss::Warned(risk.clone())));
        let prefix = match &rule.pattern {
            Pattern::Reads if part.only_reads => return unwarned(),
            Pattern::Command(text) => shell::rule_words(text).map_err(|_| Miss::OtherWords)?,
            _ => return Err(Miss::OtherWords),
        };
        let begins = |step: &&Step| match rule.exact {
            true => step.words == prefix,
            false => step.words.starts_with(&prefix),
        };
        let spellings = [Some(&part.written), rule.unless_warned.then_some(&part.unwrapped)];
        let step = spellings.into_iter().flatten().find(begins).ok_or(Miss::OtherWords)?;
        match (rule.unless_warned, self.is_plain) {
            (true, _) if part.risks.is_empty() => Ok(()),
            (true, _) => self.spells_out(prefix, step, part),
            (false, true) => Ok(()),
            // A rule that never saw wildcards or variables gains nothing from them that is warned of.
            (false, false) => unwarned(),
        }
    }

    /// Whether the rule's own words earn each warning of the step. A rule that names what it
    /// destroys covers no further words.
    fn spells_out(&self, prefix: Vec<String>, step: &Step, part: &Part) -> Result<(), Miss> {
        let is_whole = prefix.len() == step.words.len();
        let spelled = Step { words: prefix, folder: step.folder.clone(), ..Step::default() };
        let spelled = spelled.unwrapped(self.place);
        let dangers = step_dangers(&spelled, self.place);
        let is_spelled = |risk: &Risk| {
            let is_it = |it: &Danger| it.risk == *risk && (is_whole || !it.names_its_object);
            dangers.iter().any(is_it)
        };
        let all = step_dangers(&part.unwrapped, self.place).into_iter().map(|danger| danger.risk);
        let paths = step_risks(&spelled, self.place, &mut 0);
        let mut unspelled = all.filter(|risk| !is_spelled(risk)).chain(
            part.risks
                .iter()
                .filter(|risk| risk.is_found_on_disk() || !paths.contains(risk))
                .cloned(),
        );
        unspelled.next().map_or(Ok(()), |risk| Err(Miss::Warned(risk)))
    }
}

impl Part {
    /// Whether it only serves the other steps: a `cd` within the project, a harmless `export`, or
    /// a `tee` to a temporary file. Beside a rule with `unless_warned`, it needs none of its own.
    pub fn is_aid(&self, place: &Place) -> bool {
        let step = &self.written;
        let is_harmless = |word: &String| {
            word.split_once('=').is_some_and(|(name, value)| programs().may_set(name, value))
        };
        let is_temporary = |word: &String| {
            word == "-a" || !is_option(word) && place.is_temporary(&step.resolve(word, place))
        };
        self.risks.is_empty()
            && match (step.words[0].as_str(), &step.words[1..]) {
                ("cd", _) => true,
                ("export", settings @ [_, ..]) => settings.iter().all(is_harmless),
                ("tee", files) => step.matched.is_empty() && files.iter().all(is_temporary),
                _ => false,
            }
    }
}

fn stopped(rule: &Rule, risk: &Risk) -> String {
    format!("The rule {rule} stops at a warning: {risk}.")
}
