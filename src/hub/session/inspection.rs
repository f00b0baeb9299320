//! An inspection finds out, away from the hub's loop, what requests would do on disk and what the
//! rules say of them. These are its question and its answer.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::Mistake;
use crate::diff::FileDiff;
use crate::rules::{Place, Rule, Target, Verdict};
use crate::session::{ApprovalId, Ask, Request, Warning};

#[derive(Clone, Debug)]
pub struct InspectionJob {
    pub site: Site,
    pub session_rules: Vec<Rule>,
    /// The folders that the agent's commands have named after `cd`, oldest first.
    pub entered: Vec<String>,
    pub subjects: Vec<Inspected>,
}

/// Asks whether a deny rule matches something that has already run.
#[derive(Clone, Debug)]
pub struct JudgeJob {
    pub site: Site,
    pub session_rules: Vec<Rule>,
    pub title: String,
    pub ask: Ask,
}

/// A call that ran unasked, and the deny rules that match it.
#[derive(Debug)]
pub struct Breach {
    pub title: String,
    pub rules: Vec<Rule>,
}

/// Where a session works, and under which config.
#[derive(Clone, Debug)]
pub struct Site {
    pub cwd: PathBuf,
    pub project: PathBuf,
    pub place: Arc<Place>,
    pub config: PathBuf,
    /// Of the allow rules, only `reads` is in force.
    pub only_reads: bool,
}

#[derive(Clone, Debug)]
pub struct Inspected {
    pub id: ApprovalId,
    pub request: Arc<Request>,
    /// The facts that the request's card shows, if it has one yet.
    pub known: Option<Arc<Facts>>,
    pub wants_ruling: bool,
}

/// What the disk says of a request.
#[derive(Debug, Default, PartialEq)]
pub struct Facts {
    pub diffs: Vec<FileDiff>,
    /// The files that the request would edit, or the folder that its command would run in.
    pub targets: Vec<Target>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug)]
pub struct Ruling {
    pub verdict: Verdict,
    /// These rules, all together, would allow the request.
    pub suggestions: Vec<Rule>,
    /// The `edits` policy would accept the request.
    pub is_ordinary_edit: bool,
    /// This deny rule might match what the rules could not read of the request.
    pub may_be_denied_by: Option<Rule>,
    /// The config has this mistake, so none of its rules allowed anything.
    pub mistake: Option<Mistake>,
}

#[derive(Debug)]
pub struct Finding {
    pub id: ApprovalId,
    /// These are the known facts themselves if nothing has changed.
    pub facts: Arc<Facts>,
    /// The files that the request would edit.
    pub files: Vec<PathBuf>,
    pub ruling: Option<Ruling>,
    /// The hub adds a warning for each other session that has changed one of the files or wants to.
    pub clashes: Vec<Warning>,
}

/// The findings of one inspection, or why it has none.
pub type Inspection = Result<Vec<Finding>, String>;

/// Counts a session's inspections, which run one at a time.
#[derive(Default)]
pub struct Schedule {
    wanted: u32,
    started: u32,
    finished: u32,
    /// Inspections before this one judged by rules that have changed since.
    first_with_present_rules: u32,
}

impl Schedule {
    /// Asks for an inspection that begins after this moment, and returns its number.
    pub fn want(&mut self) -> u32 {
        self.wanted = self.started + 1;
        self.wanted
    }

    pub fn rules_changed(&mut self) {
        self.first_with_present_rules = self.want();
    }

    pub fn wanted(&self) -> u32 {
        self.wanted
    }

    pub fn is_running(&self) -> bool {
        self.started > self.finished
    }

    /// Tells whether an inspection is to start now.
    pub fn start(&mut self) -> bool {
        let starts = !self.is_running() && self.wanted > self.started;
        self.started += u32::from(starts);
        starts
    }

    /// Tells whether the inspection's rulings still count.
    pub fn finish(&mut self) -> bool {
        self.finished = self.started;
        self.finished >= self.first_with_present_rules
    }

    pub fn has_finished(&self, number: u32) -> bool {
        self.finished >= number
    }
}
