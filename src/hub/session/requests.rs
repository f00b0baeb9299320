//! A session's open requests, from the agent's question to the one answer that each gets.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::card::{Card, Viewer, record_arrival};
use super::effects::{Action, Step};
use super::input::UserAnswer;
use super::inspection::{
    Finding, Inspected, Inspection, InspectionJob, JudgeJob, Ruling, Schedule, Site,
};
use super::partial::{self, PartJob};
use super::shell_trail::ShellTrail;
use crate::api::Refusal;
use crate::diff::{self, Written};
use crate::journal::Write;
use crate::rules::{self, Rule};
use crate::session::{
    Answer, ApprovalId, Approve, Ask, Choice, Decider, Decision, Effect, Intent, Level, Occurrence,
    Provenance, Reach, Request, ToolCall, Transcript, Warning,
};

/// The card of an edit is checked against the disk this often.
const RECHECK: SignedDuration = SignedDuration::from_secs(1);

struct Open {
    request: Arc<Request>,
    /// A request has no card until it has been inspected.
    card: Option<Card>,
    wants_ruling: bool,
    /// Accepts of an edit wait for the inspection with this number, which looks at the file again.
    accepts: Vec<(u32, UserAnswer)>,
}

impl Open {
    fn is_edit(&self) -> bool {
        matches!(self.request.ask, Ask::Edit { .. })
    }
}

/// A request of which a part is being written. It takes no other answer meanwhile.
struct BeingWritten {
    open: Open,
    given: UserAnswer,
    /// The agent no longer waits for the answer.
    is_withdrawn: bool,
}

/// What the session has to know of a part that was written.
pub struct Landed {
    pub files: Vec<PathBuf>,
    /// The note that could not go with an answer, and so goes with the next prompt.
    pub untold: Option<String>,
}

/// What may answer for the user, beside the rules.
#[derive(Clone, Copy)]
pub struct Delegation {
    pub accepts_edits: bool,
    pub approve: Option<Approve>,
    pub only_reads: bool,
}

#[derive(Default)]
pub struct Requests {
    open: BTreeMap<ApprovalId, Open>,
    being_written: BTreeMap<ApprovalId, BeingWritten>,
    /// These rules last for this session alone.
    rules: Vec<Rule>,
    /// The site is fixed at each launch, so an agent cannot move it by making its folder a link.
    site: Option<Site>,
    shell: ShellTrail,
    /// These deny and ask rules were in force when the agent was launched.
    pub handed: Vec<Rule>,
    inspections: Schedule,
    recheck_at: Option<Timestamp>,
    /// The requests that were accepted since the session last took them.
    accepted: Vec<Accepted>,
}

pub struct Accepted {
    pub request: Arc<Request>,
    pub by: Decider,
    /// The chosen option allows more than this once.
    pub allows_more: bool,
}

impl Requests {
    pub fn with_rules(rules: Vec<Rule>) -> Requests {
        Requests { rules, ..Requests::default() }
    }

    pub fn set_site(&mut self, site: Site) {
        self.site = Some(site);
        self.shell = ShellTrail::default();
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn is_writing(&self) -> bool {
        !self.being_written.is_empty()
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn cards(&self) -> impl Iterator<Item = &Card> {
        self.open.values().filter_map(|open| open.card.as_ref())
    }

    pub fn wants_to_change(&self, file: &Path) -> bool {
        self.cards().flat_map(Card::files).any(|wanted| wanted == file)
    }

    pub fn inspections(&self) -> &Schedule {
        &self.inspections
    }

    pub fn take_accepted(&mut self) -> Vec<Accepted> {
        std::mem::take(&mut self.accepted)
    }

    /// The question whether a deny rule matches what has already run.
    pub fn judge_job(&self, title: String, ask: Ask) -> Option<JudgeJob> {
        Some(JudgeJob { site: self.site.clone()?, session_rules: self.rules.clone(), title, ask })
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        self.recheck_at
    }

    pub fn add(
        &mut self,
        id: ApprovalId,
        request: Request,
        transcript: &mut Transcript,
        step: &mut Step,
    ) {
        record_arrival(id, &request, step);
        transcript.asking(request.tool.as_deref().unwrap_or_default());
        let request = Arc::new(request);
        self.open.insert(id, Open { request, card: None, wants_ruling: true, accepts: Vec::new() });
        self.inspections.want();
    }

    pub fn follow_shell(&mut self, call: &ToolCall) {
        self.shell.note(call);
    }

    /// opencode may send a call's arguments a moment after it has asked about the call.
    pub fn add_arguments(&mut self, call: &ToolCall, step: &mut Step) {
        let Some(arguments) = call.tool.input.as_ref().filter(|input| !input.is_empty()) else {
            return;
        };
        for open in self.open.values_mut() {
            if open.request.tool.as_ref() == Some(&call.key)
                && let Ask::Mcp { server, tool, detail } = &open.request.ask
                && detail.is_empty()
            {
                let (server, tool) = (server.clone(), tool.clone());
                let ask = Ask::Mcp { server, tool, detail: arguments.clone() };
                Arc::make_mut(&mut open.request).ask = ask.clone();
                if let Some(card) = &mut open.card {
                    card.replace_ask(ask, step);
                }
            }
        }
    }

    pub fn add_rules(&mut self, rules: Vec<Rule>) {
        for rule in rules {
            if !self.rules.contains(&rule) {
                self.rules.push(rule);
            }
        }
        self.rejudge();
    }

    pub fn remove_rule(&mut self, rule: &Rule) {
        self.rules.retain(|kept| kept != rule);
        self.inspections.rules_changed();
    }

    pub fn recheck(&mut self) {
        self.inspections.want();
    }

    pub fn rejudge(&mut self) {
        for open in self.open.values_mut() {
            open.wants_ruling = true;
        }
        self.inspections.rules_changed();
    }

    pub fn note_listed(&mut self, viewer: Viewer) {
        for card in self.open.values_mut().filter_map(|open| open.card.as_mut()) {
            card.note_listed(viewer);
        }
    }

    /// Starts the next inspection, if one is due.
    pub fn advance(&mut self, step: &mut Step) {
        if self.recheck_at.take_if(|due| *due <= step.now).is_some() {
            self.inspections.want();
        }
        if !self.inspections.start() {
            return;
        }
        let due = self.open.iter().filter(|(_, open)| open.wants_ruling || open.is_edit());
        let subject = |(&id, open): (&ApprovalId, &Open)| Inspected {
            id,
            request: Arc::clone(&open.request),
            known: open.card.as_ref().map(|card| Arc::clone(card.facts())),
            wants_ruling: open.wants_ruling,
        };
        let subjects: Vec<Inspected> = due.map(subject).collect();
        if let Some(site) = self.site.clone().filter(|_| !subjects.is_empty()) {
            let (session_rules, entered) = (self.rules.clone(), self.shell.entered());
            let job = InspectionJob { site, session_rules, entered, subjects };
            step.act(Action::Inspect(Box::new(job)));
        } else {
            self.inspections.finish();
        }
    }

    /// Takes an inspection's findings, and returns the titles of the cards that are new to the user.
    pub fn inspected(
        &mut self,
        inspection: Inspection,
        delegation: Delegation,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Vec<String> {
        let rulings_count = self.inspections.finish();
        let findings = inspection.unwrap_or_else(|cause| {
            match step.source {
                Provenance::Own => self.decline_all(&cause, transcript, step),
                Provenance::Outside => self.leave_all(&cause, transcript, step),
            }
            Vec::new()
        });
        let mut titles = Vec::new();
        for mut finding in findings {
            finding.ruling = finding.ruling.filter(|_| rulings_count);
            titles.extend(self.take_finding(finding, delegation, transcript, step));
        }
        let has_edits = self.open.values().any(Open::is_edit);
        self.recheck_at = has_edits.then(|| step.now + RECHECK);
        titles
    }

    fn take_finding(
        &mut self,
        mut finding: Finding,
        delegation: Delegation,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<String> {
        let id = finding.id;
        let open = self.open.get_mut(&id)?;
        let ruling = finding.ruling.take();
        let is_new = open.card.is_none();
        let has_new_diffs = match &mut open.card {
            Some(card) => card.revise(finding, step),
            // A request is not shown before the rules have had their say.
            None if ruling.is_none() => return None,
            None => {
                open.card = Some(Card::new(&open.request, finding, step));
                true
            }
        };
        let card = open.card.as_mut()?;
        if has_new_diffs {
            let tool = open.request.tool.as_deref().unwrap_or_default();
            transcript.set_checked_diffs(tool, &card.approval().diffs);
        }
        if let Some(ruling) = ruling {
            open.wants_ruling = false;
            if let Some(mistake) = &ruling.mistake {
                let text = format!("No rule allows anything until the config is fixed. {mistake}");
                transcript.notice(Level::Warning, text, step.now);
            }
            if let Some(rule) = &ruling.may_be_denied_by
                && delegation.approve == Some(Approve::All)
            {
                let text = format!("The rules cannot read this request, and {rule} might match it");
                transcript.notice(Level::Warning, text, step.now);
            }
            let automatic = automatic_answer(&open.request, &ruling, delegation);
            if let Some((answer, by)) = automatic {
                self.decide(id, answer, by, None, transcript, step);
                return None;
            }
            if open.request.reach == Reach::Rules {
                Arc::make_mut(&mut open.request).reach = Reach::Nobody;
                step.order(Intent::Leave(open.request.key));
            }
            if open.request.reach == Reach::Anyone && card.offer(ruling.suggestions) && !is_new {
                step.publish(card.update());
            }
        }
        if is_new {
            step.publish(card.update());
            return Some(card.approval().title.clone());
        }
        self.take_accepts(id, transcript, step);
        None
    }

    /// Lets the accepts that waited for the inspection count, if the card is still as they saw it.
    fn take_accepts(&mut self, id: ApprovalId, transcript: &mut Transcript, step: &mut Step) {
        while let Some(open) = self.open.get_mut(&id)
            && open.accepts.first().is_some_and(|(due, _)| self.inspections.has_finished(*due))
        {
            let (_, accept) = open.accepts.remove(0);
            let reply = accept.reply;
            if let Err(refusal) = self.take_answer(accept, transcript, step) {
                step.reply(reply, Err(refusal));
            }
        }
    }

    pub fn answer(
        &mut self,
        answer: UserAnswer,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let open = self.open.get_mut(&answer.id).filter(|open| open.card.is_some());
        let open = open.ok_or(Refusal::NoRequest(answer.id))?;
        if open.is_edit() && (answer.answer != Answer::Decline || answer.part.is_some()) {
            open.accepts.push((self.inspections.want(), answer));
            return Ok(());
        }
        self.take_answer(answer, transcript, step)
    }

    fn take_answer(
        &mut self,
        given: UserAnswer,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        let id = given.id;
        let card = self.open.get(&id).and_then(|open| open.card.as_ref());
        let card = card.ok_or(Refusal::NoRequest(id))?;
        card.check(&given)?;
        let facts = Arc::clone(card.facts());
        if let Some((selection, site)) = given.part.clone().zip(self.site.as_ref())
            && let Some(open) = self.open.remove(&id)
        {
            let job = PartJob { id, facts, selection, cwd: site.cwd.clone() };
            step.act(Action::WritePart(Box::new(job)));
            self.being_written.insert(id, BeingWritten { open, given, is_withdrawn: false });
        } else {
            self.decide(id, given.answer, given.by, given.note, transcript, step);
            step.reply(given.reply, Ok(()));
        }
        Ok(())
    }

    /// Declines the request whose part is now on disk. If nothing was written, it is open again.
    pub fn part_written(
        &mut self,
        id: ApprovalId,
        written: Result<Written, String>,
        transcript: &mut Transcript,
        step: &mut Step,
    ) -> Option<Landed> {
        let BeingWritten { open, given, is_withdrawn } = self.being_written.remove(&id)?;
        let written = match written {
            Ok(written) => written,
            Err(cause) => {
                step.reply(given.reply, Err(Refusal::NotWritten { id, cause }));
                if is_withdrawn {
                    close(id, open, Decision::withdrawn(), transcript, step);
                } else {
                    open.card.iter().for_each(|card| step.publish(card.update()));
                    self.open.insert(id, open);
                    self.rejudge();
                }
                return None;
            }
        };
        let asked = open.card.as_ref().map_or(&[][..], |card| &card.approval().diffs);
        let selection = given.part.unwrap_or_default();
        let note = partial::note(asked, &selection, &written.diffs);
        let decision = Decision {
            answer: selection.summary(asked),
            by: given.by,
            written: Some(diff::unified(&written.diffs)),
            ..Decision::withdrawn()
        };
        let key = open.request.key;
        transcript
            .set_checked_diffs(open.request.tool.as_deref().unwrap_or_default(), &written.diffs);
        close(id, open, decision, transcript, step);
        step.reply(given.reply, Ok(()));
        if !is_withdrawn {
            step.order(Intent::DeclineWithNote { key, note: note.clone() });
        }
        Some(Landed { files: written.files, untold: is_withdrawn.then_some(note) })
    }

    /// The files that have changed under a waiting edit, each with the time of its request.
    pub fn stale_files(&self) -> impl Iterator<Item = (&Path, Timestamp)> {
        let stale = self.cards().filter(|card| card.approval().warnings.contains(&Warning::Stale));
        stale.flat_map(|card| {
            card.facts().targets.iter().map(|it| (it.absolute.as_path(), card.approval().asked_at))
        })
    }

    /// A part that is being written lands all the same.
    fn withdraw_being_written(&mut self, key: Option<u64>) {
        for writing in self.being_written.values_mut() {
            writing.is_withdrawn |= key.is_none_or(|key| writing.open.request.key == key);
        }
    }

    /// The agent hears the answer only after the commit that stores it.
    fn decide(
        &mut self,
        id: ApprovalId,
        answer: Answer,
        by: Decider,
        note: Option<String>,
        transcript: &mut Transcript,
        step: &mut Step,
    ) {
        let Some(open) = self.open.remove(&id) else { return };
        let (allowed, words) = match &answer {
            Answer::Choose(index) => {
                let choice = &open.request.choices[*index];
                let allows = matches!(choice.effect, Effect::AllowOnce | Effect::AllowMore);
                (allows, choice.label.clone())
            }
            // What was typed may be secret, so it is not recorded.
            Answer::Form(_) => (true, "answered".into()),
            Answer::Decline => (false, "declined".into()),
        };
        let note = note.filter(|note| !allowed && !note.trim().is_empty());
        let (key, takes_note) = (open.request.key, open.request.takes_note);
        if allowed {
            let request = Arc::clone(&open.request);
            let allows_more = matches!(answer, Answer::Choose(index) if request.choices[index].effect == Effect::AllowMore);
            self.accepted.push(Accepted { request, by: by.clone(), allows_more });
        }
        let decision = Decision { allowed, answer: words, by, note: note.clone(), written: None };
        let title = close(id, open, decision, transcript, step);
        match note {
            None => step.order(Intent::Answer { key, answer }),
            Some(note) if takes_note => step.order(Intent::DeclineWithNote { key, note }),
            Some(note) => {
                step.order(Intent::Answer { key, answer });
                let text = format!("I declined \"{title}\": {note}");
                step.order(Intent::Steer { text, urgent: false });
            }
        }
    }

    /// What could not be inspected can be neither judged nor shown, so it does not pass.
    fn decline_all(&mut self, cause: &str, transcript: &mut Transcript, step: &mut Step) {
        let text = format!("The open requests were declined, since checking them failed: {cause}");
        transcript.notice(Level::Error, text, step.now);
        while let Some(&id) = self.open.keys().next() {
            self.decide(id, Answer::Decline, Decider::Nobody, None, transcript, step);
        }
    }

    /// A fault of ours must not answer for a user who has a prompt in the terminal.
    fn leave_all(&mut self, cause: &str, transcript: &mut Transcript, step: &mut Step) {
        let text = format!("Answer in its terminal, since checking the requests failed: {cause}");
        transcript.notice(Level::Error, text, step.now);
        for open in self.open.values() {
            step.order(Intent::Leave(open.request.key));
        }
        self.withdraw(None, transcript, step);
    }

    pub fn answered_in_terminal(&mut self, key: u64, transcript: &mut Transcript, step: &mut Step) {
        self.withdraw_being_written(Some(key));
        for (id, open) in self.open.extract_if(.., |_, open| open.request.key == key) {
            close(id, open, Decision::in_terminal(), transcript, step);
        }
    }

    /// Ends the request with this key, or all of them, with no answer from us.
    pub fn withdraw(&mut self, key: Option<u64>, transcript: &mut Transcript, step: &mut Step) {
        self.withdraw_being_written(key);
        let is_ended = |_: &_, open: &mut Open| key.is_none_or(|key| open.request.key == key);
        for (id, open) in self.open.extract_if(.., is_ended) {
            close(id, open, Decision::withdrawn(), transcript, step);
        }
    }
}

/// Records how a request ended, and returns its title.
fn close(
    id: ApprovalId,
    open: Open,
    decision: Decision,
    transcript: &mut Transcript,
    step: &mut Step,
) -> String {
    let card = open.card.unwrap_or_else(|| Card::uninspected(id, &open.request, step));
    let title = card.approval().title.clone();
    transcript.decided(open.request.tool.as_deref(), &title, &decision, step.now);
    for (_, accept) in open.accepts {
        let decision = Box::new(decision.clone());
        step.reply(accept.reply, Err(Refusal::AlreadyDecided { id, decision }));
    }
    record_decision(id, decision, step);
    title
}

pub fn record_decision(id: ApprovalId, decision: Decision, step: &mut Step) {
    step.log(Occurrence::Decision {
        id: id.to_string(),
        decision: decision.verdict(),
        by: decision.by.to_string(),
    });
    step.write(Write::Decided { id, at: step.now, decision });
}

/// The answer that needs no person, if there is one.
fn automatic_answer(
    request: &Request,
    ruling: &Ruling,
    delegation: Delegation,
) -> Option<(Answer, Decider)> {
    if request.reach == Reach::Nobody {
        return None;
    }
    let verdict = &ruling.verdict;
    let names: Vec<String> = verdict.rules.iter().map(Rule::to_string).collect();
    let by_rule = Decider::Rule(names.join(", "));
    let once = Choice::once_among(&request.choices).map(Answer::Choose);
    let plain_once = once.clone().filter(|_| request.is_plain());
    // A question and a way of signing in belong to no tool call, and change nothing.
    let is_for_user = matches!(request.ask, Ask::Question(_))
        || matches!(request.ask, Ask::Other { .. }) && request.tool.is_none();
    match (verdict.action, plain_once, delegation.approve) {
        (rules::Action::Deny, ..) => Some((Answer::Decline, by_rule)),
        (_, _, Some(Approve::None)) => Some((Answer::Decline, Decider::Run(Approve::None))),
        (rules::Action::Allow, Some(once), _) => Some((once, by_rule)),
        _ if delegation.only_reads && !is_for_user => Some((Answer::Decline, Decider::ReadOnly)),
        (_, Some(once), _) if delegation.accepts_edits && ruling.is_ordinary_edit => {
            Some((once, Decider::EditsMode))
        }
        (_, Some(once), _) if request.is_trusted_read && verdict.rules.is_empty() => {
            Some((once, Decider::TrustedServer))
        }
        (_, _, Some(Approve::All)) => {
            let once = once.filter(|_| ruling.may_be_denied_by.is_none());
            Some((once.unwrap_or(Answer::Decline), Decider::Run(Approve::All)))
        }
        (_, _, Some(Approve::Rules)) => Some((Answer::Decline, Decider::Run(Approve::Rules))),
        (_, _, None) => None,
    }
}
