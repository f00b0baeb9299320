//! Requests: what is shown, what the rules say, and the one answer that each gets.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::json;

use super::Hub;
use super::api::{Approve, Update};
use super::flush::{Batch, LAST_APPROVAL};
use super::relay::true_diffs;
use super::session::{Session, preview};
use crate::diff::{Check, Edit, FileDiff, Sign};
use crate::journal::{Shown, Write};
use crate::rules::{self, Action, Pattern, Place, Rule, Subject, Target};
use crate::session::{
    Answer, Approval, ApprovalId, Ask, Decider, Decision, Effect, Intent, Level, Mode, Request,
    SessionId, ToolCall,
};

/// A request that waits for its answer.
pub struct Open {
    pub approval: Approval,
    /// The last revision that the command line has printed.
    pub listed: u32,
    key: u64,
    tool: Option<String>,
    edits: Vec<Edit>,
    also_grants: Option<String>,
    is_trusted_read: bool,
    /// The files that it would edit, or the folder that its command would run in.
    targets: Vec<Target>,
}

impl Open {
    pub fn has_files(&self) -> bool {
        matches!(self.approval.ask, Ask::Edit { .. })
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.targets.iter().filter(|_| self.has_files()).map(|target| &target.absolute)
    }

    fn resolve(&mut self, place: &Place) {
        let paths: Vec<&String> = match &self.approval.ask {
            Ask::Edit { paths } => paths.iter().collect(),
            Ask::Command { cwd, .. } => cwd.iter().collect(),
            _ => Vec::new(),
        };
        self.targets = paths.into_iter().map(|path| place.resolve(path)).collect();
    }

    fn subject(&self) -> Subject<'_> {
        match &self.approval.ask {
            Ask::Command { command, .. } => {
                Subject::Command { text: command, cwd: self.targets.first() }
            }
            Ask::Edit { .. } => Subject::Edit(&self.targets),
            Ask::Mcp { server, tool, .. } => Subject::Mcp { server, tool },
            Ask::Question(_) | Ask::Other { .. } => Subject::Other,
        }
    }

    /// Records what is now shown.
    fn record(&self, batch: &mut Batch) {
        let Approval { id, session, .. } = self.approval;
        batch.writes.push(Write::Asked {
            id,
            session,
            shown: Box::new(Shown::from(&self.approval)),
        });
    }

    fn own_warnings(&self, place: &Place, remote: bool) -> Vec<String> {
        let mut warnings = Vec::new();
        let diffs = &self.approval.diffs;
        let has = |check| diffs.iter().any(|file| file.check == check);
        let doubts = [
            (has(Check::Stale), "Stale: the file has changed since the agent asked"),
            (has(Check::Mismatch), "The text that the agent replaces is not on disk as it says"),
            (has(Check::Unchecked) && remote, "Not checked against the disk: the agent is remote"),
            (
                has(Check::Unchecked) && !remote,
                "Not checked against the disk: the file cannot be read as text",
            ),
            (self.has_files() && diffs.is_empty(), "The agent sent no diff for this edit"),
        ];
        warnings.extend(
            doubts.iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_string()),
        );
        warnings.extend(
            self.also_grants.iter().map(|more| format!("Accepting also allows: {}", preview(more))),
        );
        warnings.extend(rules::warnings(&self.subject(), place));
        let added =
            diffs.iter().flat_map(|file| &file.lines).filter(|line| line.sign == Sign::Added);
        warnings.extend(rules::text_warnings(
            &added.flat_map(|line| [&line.text, "\n"]).collect::<String>(),
        ));
        warnings
    }
}

/// The same title whichever agent asks.
fn title(request: &Request, diffs: &[FileDiff]) -> String {
    use crate::diff::Kind;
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

impl Session {
    /// The answer that needs no person, if there is one.
    fn automatic_answer(&mut self, open: &Open) -> Option<(Answer, Decider)> {
        let setting = self.setting.as_mut()?;
        // While the file has a mistake, the last good config may still deny but not allow.
        let mistake = setting.config.refresh().err();
        let written = setting.config.config.rules.iter().chain(&self.record.rules).cloned();
        let mut rules = rules::for_project(written, &self.record.header.work.project);
        rules.retain(|rule| mistake.is_none() || rule.action != Action::Allow);
        let accepts_edits = self.record.header.mode.name == Mode::EDITS;
        let edits_rule =
            Rule { action: Action::Allow, pattern: Pattern::Edit("**".into()), project: None };
        let by_rules = rules::judge(&rules, &open.subject(), &setting.place);
        rules.extend(accepts_edits.then_some(edits_rule));
        let with_mode = rules::judge(&rules, &open.subject(), &setting.place).action;
        if let Some(mistake) = mistake {
            self.notice(
                Level::Warning,
                format!("No rule allows anything until the config is fixed. {mistake}"),
            );
        }

        let names: Vec<String> = by_rules.rules.iter().map(Rule::to_string).collect();
        let by_rule = Decider::Rule(names.join(", "));
        let once = open.approval.once().map(Answer::Choose);
        let plain_once = once.clone().filter(|_| open.also_grants.is_none());
        let run = |policy: &str| Decider::Run(policy.into());
        match (by_rules.action, plain_once, self.approve) {
            (Action::Deny, ..) => Some((Answer::Decline, by_rule)),
            (_, _, Some(Approve::None)) => Some((Answer::Decline, run("none"))),
            (Action::Allow, Some(once), _) => Some((once, by_rule)),
            (_, Some(once), _) if with_mode == Action::Allow => Some((once, Decider::EditsMode)),
            (_, Some(once), _) if open.is_trusted_read && by_rules.rules.is_empty() => {
                Some((once, Decider::TrustedServer))
            }
            (_, _, Some(Approve::All)) => Some((once.unwrap_or(Answer::Decline), run("all"))),
            (_, _, Some(Approve::Rules)) => Some((Answer::Decline, run("rules"))),
            (_, _, None) => None,
        }
    }

    fn record_decision(&mut self, open: &Open, decision: Decision, batch: &mut Batch) {
        let (Approval { id, session, title, .. }, at) = (&open.approval, Timestamp::now());
        self.transcript.decided(open.tool.as_deref(), title, &decision, at);
        let by = decision.by.to_string();
        batch.event(
            *session,
            "decision",
            json!({"id": id.to_string(), "decision": decision.verdict(), "by": by}),
        );
        batch.writes.push(Write::Decided { id: *id, at, decision });
        self.record.header.heard_at = at;
    }

    /// The agent hears the answer only after the commit that stores it.
    fn decide(
        &mut self,
        open: Open,
        answer: Answer,
        by: Decider,
        note: Option<String>,
        batch: &mut Batch,
    ) {
        let (allowed, words) = match &answer {
            Answer::Choose(index) => {
                let choice = &open.approval.choices[*index];
                (
                    matches!(choice.effect, Effect::AllowOnce | Effect::AllowMore),
                    choice.label.clone(),
                )
            }
            // What was typed may be secret, so it is not recorded.
            Answer::Form(_) => (true, "answered".into()),
            Answer::Decline => (false, "declined".into()),
        };
        let note = note.filter(|note| !allowed && !note.trim().is_empty());
        self.record_decision(
            &open,
            Decision { allowed, answer: words, by, note: note.clone() },
            batch,
        );
        self.order(Intent::Answer { key: open.key, answer }, batch);
        if let Some(note) = note {
            let text = format!("I declined \"{}\": {note}", open.approval.title);
            self.order(Intent::Steer { text, urgent: false }, batch);
        }
    }

    /// opencode may send a call's arguments a moment after it has asked about the call.
    pub fn add_arguments(&mut self, call: &ToolCall, batch: &mut Batch) {
        for open in self.requests.values_mut() {
            if let Ask::Mcp { detail, .. } = &mut open.approval.ask
                && let Some(arguments) = &call.tool.input
                && detail.is_empty()
                && open.tool.as_ref() == Some(&call.key)
            {
                detail.clone_from(arguments);
                open.record(batch);
                batch.updates.push(Update::Approval(Box::new(open.approval.clone())));
            }
        }
    }

    /// Ends the request with this key, or all of them, with no answer from us.
    pub fn withdraw(&mut self, key: Option<u64>, batch: &mut Batch) {
        let ended = self.requests.extract_if(.., |_, open| key.is_none_or(|key| open.key == key));
        for (_, open) in ended.collect::<Vec<_>>() {
            self.record_decision(&open, Decision::withdrawn(), batch);
        }
    }
}

impl Hub {
    pub(super) fn asked(&mut self, session_id: SessionId, request: Request, diffs: Vec<FileDiff>) {
        let Some(setting) =
            self.sessions.get(&session_id).and_then(|session| session.setting.as_ref())
        else {
            return;
        };
        self.last_approval += 1;
        let (id, title) = (self.last_approval, title(&request, &diffs));
        let Request {
            key,
            tool,
            by,
            reason,
            ask,
            edits,
            choices,
            also_grants,
            is_trusted_read,
            ..
        } = request;
        let approval = Approval {
            id,
            session: session_id,
            asked_at: Timestamp::now(),
            by,
            title,
            reason,
            ask,
            diffs,
            choices,
            ..Approval::default()
        };
        let mut open = Open {
            approval,
            listed: 0,
            key,
            tool,
            edits,
            also_grants,
            is_trusted_read,
            targets: Vec::new(),
        };
        open.resolve(&setting.place);
        open.approval.warnings = open.own_warnings(&setting.place, setting.remote);
        open.approval.warnings.extend(self.clashes(&open));
        if open.also_grants.is_none() {
            open.approval.suggestions = rules::suggest(&open.subject());
        }

        let (Some(session), batch) = (self.sessions.get_mut(&session_id), &mut self.batch) else {
            return;
        };
        batch.writes.push(Write::Fact { name: LAST_APPROVAL, value: id.into() });
        open.record(batch);
        let Approval { ask, title, diffs, .. } = &open.approval;
        batch.event(
            session_id,
            "request",
            json!({"id": id.to_string(), "kind": ask.kind(), "title": title}),
        );
        session.transcript.asking(open.tool.as_deref().unwrap_or_default(), diffs);
        if session.is_ending() || session.record.header.interrupting {
            // The cancel that is on its way answers it.
            session.record_decision(&open, Decision::withdrawn(), batch);
        } else if let Some((answer, by)) = session.automatic_answer(&open) {
            session.decide(open, answer, by, None, batch);
        } else {
            session.tell_user("waiting", title, batch);
            batch.updates.push(Update::Approval(Box::new(open.approval.clone())));
            session.requests.insert(id, open);
        }
    }

    /// A warning for each other live session that has changed one of these files or wants to.
    fn clashes(&self, open: &Open) -> Vec<String> {
        let others = self
            .sessions
            .values()
            .filter(|other| other.is_live() && other.id() != open.approval.session);
        let clash = |other: &Session| {
            let name = &other.record.header.name;
            let wants = |file: &PathBuf| {
                other.requests.values().flat_map(Open::files).any(|wanted| wanted == file)
            };
            open.files().find_map(|file| {
                let shown = file.file_name()?.to_string_lossy();
                let wanted =
                    wants(file).then(|| format!("Session {name} also wants to change {shown}"));
                wanted.or(other
                    .touched
                    .contains(file)
                    .then(|| format!("Session {name} has changed {shown}")))
            })
        };
        others.filter_map(clash).collect()
    }

    fn requests(&self) -> impl Iterator<Item = &Open> {
        self.sessions.values().flat_map(|session| session.requests.values())
    }

    pub(super) fn open_approvals(&self) -> Vec<&Approval> {
        let mut approvals: Vec<&Approval> = self.requests().map(|open| &open.approval).collect();
        approvals.sort_by_key(|approval| approval.id);
        approvals
    }

    pub(super) fn recheck_requests(&mut self) {
        let edits = self.requests().filter(|open| open.has_files());
        for (session, id) in
            edits.map(|open| (open.approval.session, open.approval.id)).collect::<Vec<_>>()
        {
            self.recheck(session, id);
        }
    }

    /// Keeps an edit's card true to the disk and to the other sessions.
    fn recheck(&mut self, session_id: SessionId, id: ApprovalId) -> Option<()> {
        let clashes = self.clashes(self.sessions.get(&session_id)?.requests.get(&id)?);
        let session = self.sessions.get_mut(&session_id)?;
        let (open, setting) = (session.requests.get_mut(&id)?, session.setting.as_ref()?);
        let before = open.targets.clone();
        open.resolve(&setting.place);
        let mut changed = open.targets != before;
        for (file, edit) in open.approval.diffs.iter_mut().zip(&open.edits) {
            if file.changed_on_disk() || changed {
                *file = true_diffs(
                    std::slice::from_ref(edit),
                    &session.record.header.cwd,
                    setting.remote,
                )
                .pop()?;
                file.check = Check::Stale;
                changed = true;
            }
        }
        let kept = open
            .approval
            .warnings
            .iter()
            .filter(|warning| !warning.starts_with("Session "))
            .cloned();
        let mut warnings = if changed {
            open.own_warnings(&setting.place, setting.remote)
        } else {
            kept.collect()
        };
        warnings.extend(clashes);
        if changed || warnings != open.approval.warnings {
            open.approval.warnings = warnings;
            open.approval.revision += u32::from(changed);
            session
                .transcript
                .asking(open.tool.as_deref().unwrap_or_default(), &open.approval.diffs);
            open.record(&mut self.batch);
            self.batch.updates.push(Update::Approval(Box::new(open.approval.clone())));
        }
        Some(())
    }

    /// After the rules or a mode have changed.
    pub(super) fn judge_again(&mut self) {
        for session in self.sessions.values_mut() {
            for (id, mut open) in std::mem::take(&mut session.requests) {
                if let Some(setting) = &session.setting {
                    open.resolve(&setting.place);
                }
                match session.automatic_answer(&open) {
                    Some((answer, by)) => session.decide(open, answer, by, None, &mut self.batch),
                    None => drop(session.requests.insert(id, open)),
                }
            }
        }
    }

    pub(super) fn answer(
        &mut self,
        id: ApprovalId,
        revision: u32,
        answer: Answer,
        by: Decider,
        note: Option<String>,
    ) -> Result<(), String> {
        let found =
            self.requests().find(|open| open.approval.id == id).map(|open| open.approval.session);
        let session_id = found.ok_or_else(|| self.why_not_open(id))?;
        self.recheck(session_id, id);
        let session = self.sessions.get_mut(&session_id).ok_or("The session has gone")?;
        let Open { approval, listed, .. } = &session.requests[&id];
        match &answer {
            Answer::Decline => {}
            _ if approval.revision != revision
                || by == Decider::CommandLine && *listed != revision =>
            {
                return Err(
                    "The file has changed since that diff was shown. Look again before you accept."
                        .into(),
                );
            }
            Answer::Choose(index) if *index < approval.choices.len() => {}
            Answer::Form(_) if matches!(approval.ask, Ask::Question(_)) => {}
            _ => return Err(format!("That is not an answer to request {id}")),
        }
        if let Some(open) = session.requests.remove(&id) {
            session.decide(open, answer, by, note, &mut self.batch);
        }
        Ok(())
    }

    fn why_not_open(&self, id: ApprovalId) -> String {
        let decided = self.journal.decisions_from(id).unwrap_or_default();
        match decided.first().filter(|first| first.shown.id == id.to_string()) {
            Some(first) if first.decision.by == Decider::Deck => {
                format!("Request {id} was already {} on a deck", first.decision.verdict())
            }
            Some(first) => format!("Request {id} was already {}", first.decision),
            None => format!("There is no request {id}. `watchdeck approvals` lists the open ones."),
        }
    }
}
