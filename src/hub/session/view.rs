//! All that can be read of a session. Each answer is derived from its state, and none is kept.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::card::Card;
use super::record::Record;
use super::run::Run;
use super::spend::DailySpend;
use super::turn::Turn;
use super::{Session, Until};
use crate::api::{Returning, Update};
use crate::cost::{Budget, Totals};
use crate::hub::caller::ClientId;
use crate::rules::Rule;
use crate::session::{Activity, Approval, Context, Header, SessionId, State, Warning};
use crate::worktree::Checkout;

impl Session {
    pub fn header(&self) -> Header {
        let Session { identity, conversation, turns, .. } = self;
        let spend = self.spend.stored();
        let mut totals = spend.meter.totals();
        totals += &self.outside.totals();
        let terminal = self.outside.terminal().cloned();
        let watched = terminal.as_ref().and_then(|it| it.process).filter(|_| self.is_live());
        Header {
            id: identity.id,
            number: identity.number,
            seen: turns.seen,
            doing: self.turn.is_with_agent().then(|| self.transcript.doing()).flatten(),
            last_words: turns.last_words.clone(),
            checked_out: identity.branch.clone(),
            name: identity.name.clone(),
            topic: identity.topic.clone(),
            agent: identity.agent.clone(),
            cwd: identity.cwd.clone(),
            state: self.state(),
            open: identity.open,
            parked: self.run.is_parked(),
            unseen: turns.unseen,
            model: self.settings.model().cloned(),
            mode: self.outside.mode().unwrap_or_else(|| self.settings.shown_mode()),
            thread: conversation.thread.clone(),
            resumable: conversation.resumable,
            agent_version: conversation.agent_version.clone(),
            pid: self.run.process().and_then(|process| process.pid).or(watched.map(|it| it.pid)),
            created_at: identity.created_at,
            turns: turns.count,
            turn_item: turns.first_item,
            turn_started_at: self.turn.since(),
            last_completed_at: turns.last_completed_at,
            outcome: turns.outcome.clone(),
            heard_at: turns.heard_at,
            activity: self.activity(),
            interrupting: matches!(self.turn, Turn::Interrupting { .. }),
            failure: self.run.failure().cloned(),
            fallback: conversation.fallback.clone(),
            totals,
            meters_mid_turn: spend.meters_mid_turn,
            budget: if self.is_outside() { Budget::default() } else { spend.budget },
            held: spend.held.clone(),
            at_limit: self.quota.shown().filter(|_| self.is_live()),
            context: spend.context,
            rate_limits: spend.rate_limits.clone(),
            pending: self.approvals().map(|approval| approval.id).collect(),
            queue: self.queue.previews(),
            queue_held: self.is_live() && self.queue.is_held() && !self.is_outside(),
            unasked: self.conduct.stored().unasked,
            tolerated: self.conduct.stored().tolerated,
            denied_yet_ran: self.conduct.stored().denied,
            items: self.transcript.count(),
            work: self.workspace.work().clone(),
            terminal,
            reviews: identity.reviews,
        }
    }

    pub(super) fn record(&self) -> Record {
        Record {
            identity: self.identity.clone(),
            state: self.state(),
            failure: self.run.failure().cloned(),
            items: self.transcript.count(),
            conversation: self.conversation.clone(),
            settings: self.settings.stored().clone(),
            turns: self.turns.clone(),
            turn_started_at: self.turn.since(),
            rules: self.requests.rules().to_vec(),
            conduct: self.conduct.stored(),
            spend: self.spend.stored().clone(),
            cut_by_quota: self.quota.stored(),
            workspace: self.workspace.stored(),
            outside: self.outside.clone(),
            lineage: self.lineage.stored().clone(),
        }
    }

    /// The header as clients have it, which leaves out text that is not stored yet.
    pub fn saved_header(&self) -> Header {
        self.saved.as_ref().map_or_else(|| self.header(), |(_, header)| header.clone())
    }

    /// All that a client needs to show the session, but for its text.
    pub fn present(&self) -> impl Iterator<Item = Update> {
        let header = Update::Header(Box::new(self.saved_header()));
        let controls = self.settings.controls_update(self.id());
        self.requests.cards().map(Card::update).chain([header, controls])
    }

    pub fn state(&self) -> State {
        match &self.run {
            Run::Stopped | Run::Removed => State::Stopped,
            Run::Failed(_) => State::Failed,
            run if run.is_stopping() => State::Stopping,
            run if run.is_parked() && self.needs_agent() => State::Starting,
            run if run.is_parked() => State::Idle,
            _ if self.requests.cards().next().is_some() => State::Waiting,
            Run::Ready(_) if self.is_at_work() || self.has_prompt_due() => State::Working,
            Run::Ready(_) => State::Idle,
            _ => State::Starting,
        }
    }

    fn activity(&self) -> Option<Activity> {
        match (&self.run, &self.turn, self.settings.switch()) {
            (run, ..) if run.is_stopping() => Some(Activity::Stopping),
            (Run::Reconnecting(_, cause), ..) => Some(Activity::Reconnecting(cause.clone())),
            (.., Some(switch)) => Some(Activity::Switching(switch.agent.clone())),
            (_, Turn::Running { retrying: Some(cause), .. }, _) => {
                Some(Activity::Retrying(cause.clone()))
            }
            (_, Turn::Checkpointing { .. }, _) if self.workspace.tasks.is_beginning_turn() => {
                Some(Activity::Checkpointing)
            }
            _ => None,
        }
    }

    /// Whether a prompt waits that nothing holds back.
    pub(super) fn has_prompt_due(&self) -> bool {
        self.queue.has_prompt_due()
            && self.spend.held().is_none()
            && !self.workspace.tasks.is_rewinding()
    }

    /// Whether a parked session has a reason to wake.
    pub(super) fn needs_agent(&self) -> bool {
        self.has_prompt_due() || self.settings.switch().is_some() || self.settings.has_pending()
    }

    /// A turn's work lasts until its second checkpoint is taken, and all that it ran is judged.
    fn is_at_work(&self) -> bool {
        self.turn.is_under_way()
            || self.workspace.tasks.is_ending_turn()
            || self.conduct.is_being_judged()
    }

    pub(super) fn has_reached(&self, until: Until) -> bool {
        let workspace = &self.workspace;
        match until {
            Until::Launched => self.run != Run::Launching || workspace.checkout().is_some(),
            Until::Started => !matches!(self.state(), State::Starting | State::Stopping),
            Until::NotBusy => !self.state().is_busy(),
            Until::TurnOver(turn) => self.turns.count > turn || !self.is_at_work(),
            Until::Stopped => {
                !self.run.is_stopping()
                    && (!workspace.tasks.any() || workspace.checkout().is_none())
            }
            Until::WorktreeMade => workspace.work().branch.is_some() || self.run != Run::Preparing,
            Until::Released => !self.is_watched(),
            Until::Checked => !workspace.is_checking(),
        }
    }

    /// When [`Session::advance`] next has something to do with no input.
    pub fn deadline(&self) -> Option<Timestamp> {
        let watched = self.workspace.work().pull_request.as_ref().filter(|_| self.identity.open);
        let times =
            [self.parking_time(), self.requests.deadline(), self.pull_watch.deadline(watched)];
        times.into_iter().flatten().min()
    }

    pub(super) fn parking_time(&self) -> Option<Timestamp> {
        let is_idle = self.run.is_ready()
            && !self.is_outside()
            && !self.turn.is_under_way()
            && self.requests.is_empty()
            && !self.needs_agent();
        let allowed = self.config.config.park_after?;
        self.idle.deadline(allowed).filter(|_| is_idle && self.conversation.resumable)
    }

    pub fn id(&self) -> SessionId {
        self.identity.id
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub fn is_open(&self) -> bool {
        self.identity.open
    }

    pub fn is_live(&self) -> bool {
        self.run.is_live()
    }

    /// Whether the session runs, or last ran, in the agent's own program.
    pub fn is_outside(&self) -> bool {
        self.outside.terminal().is_some()
    }

    /// Whether the agent's own program has the session now.
    pub fn is_watched(&self) -> bool {
        self.is_outside() && self.is_live()
    }

    /// The transcript holds what the agent has recorded up to this time.
    pub fn read_up_to(&self) -> Option<Timestamp> {
        self.outside.read_up_to()
    }

    pub fn is_removed(&self) -> bool {
        self.run == Run::Removed
    }

    pub fn has_process(&self) -> bool {
        self.run.process().is_some()
    }

    /// Whether the session must stay in memory, and the hub must stay for it.
    pub fn is_in_use(&self) -> bool {
        self.is_live()
            || self.workspace.tasks.any()
            || self.workspace.is_checking()
            || self.conduct.is_being_judged()
            || self.requests.inspections().is_running()
            || self.requests.is_writing()
            || self.own_command.is_running()
    }

    /// Whether a restart now would cut any work off. A tied session could not be brought back.
    pub fn holds_restart_up(&self) -> bool {
        match self.state() {
            _ if self.is_watched() => false,
            State::Idle => {
                self.supervision.tied_to.is_some()
                    || self.has_requests()
                    || self.settings.has_pending()
                    || self.workspace.tasks.any()
                    || self.workspace.is_checking()
                    || self.own_command.is_running()
            }
            _ => self.is_in_use(),
        }
    }

    /// Whether a restart would end a conversation that was meant to go on.
    pub fn is_lost_by_restart(&self) -> bool {
        self.returning().is_some() && self.conversation.is_bound_to_process()
    }

    /// What the next hub needs to bring the session back, if it is to come back.
    pub fn returning(&self) -> Option<Returning> {
        let goes_on = self.is_live()
            && !self.is_outside()
            && !self.run.is_stopping()
            && self.supervision.tied_to.is_none();
        Some(Returning {
            session: self.id(),
            origin: self.origin.as_deref().filter(|_| goes_on)?.clone(),
            parked: self.run.is_parked(),
            queue_held: self.queue.is_held(),
        })
    }

    /// Whether the session has anything to do when this client goes.
    pub fn serves(&self, client: ClientId) -> bool {
        self.supervision.tied_to == Some(client)
            || self.waiters.iter().any(|(_, reply)| reply.caller.client == client)
    }

    /// The conversation's id, and whether the user named it.
    pub fn thread(&self) -> Option<(&str, bool)> {
        Some((self.conversation.thread.as_deref()?, self.conversation.is_adopted))
    }

    pub fn config_path(&self) -> &Path {
        &self.config.path
    }

    pub fn root(&self) -> Option<&Path> {
        self.workspace.work().root.as_deref()
    }

    pub fn checkout(&self) -> Option<&Checkout> {
        self.workspace.checkout()
    }

    /// The checkout whose changes now count as this session's.
    pub fn working_root(&self) -> Option<&Path> {
        self.root().filter(|_| self.is_at_work())
    }

    /// Whether the session would lose its folder, or its worktree's source, with this folder.
    pub fn depends_on(&self, folder: &Path) -> bool {
        self.identity.cwd.starts_with(folder)
            || self.checkout().is_some_and(|checkout| checkout.source == folder)
    }

    /// The warning for another session that asks to change this file.
    pub fn clash_over(&self, path: &Path) -> Option<Warning> {
        let is_wanted = self.requests.wants_to_change(path);
        if !is_wanted && !self.workspace.authorship.has_edited(path) {
            return None;
        }
        let (by, file) = (self.name().to_owned(), path.file_name()?.to_string_lossy().into_owned());
        Some(if is_wanted {
            Warning::AlsoWanted { by, file }
        } else {
            Warning::AlreadyChanged { by, file }
        })
    }

    pub fn edited_since(&self, since: Timestamp) -> impl Iterator<Item = &PathBuf> {
        self.workspace.authorship.edited_since(since)
    }

    pub fn approvals(&self) -> impl Iterator<Item = &Approval> {
        self.requests.cards().map(Card::approval)
    }

    /// Whether any request is open, also one that is not shown yet.
    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    /// The number of the last inspection that was asked for.
    pub fn wanted_inspection(&self) -> u32 {
        self.requests.inspections().wanted()
    }

    pub fn has_finished_inspection(&self, number: u32) -> bool {
        self.requests.inspections().has_finished(number)
    }

    pub fn number(&self) -> u32 {
        self.identity.number
    }

    /// Whether it has come onto the deck with no number, or has left it with one.
    pub fn has_wrong_number(&self) -> bool {
        self.identity.open == (self.identity.number == 0)
    }

    pub fn renumber(&mut self, free: u32) {
        self.identity.number = if self.identity.open { free } else { 0 };
    }

    pub fn rules(&self) -> &[Rule] {
        self.requests.rules()
    }

    pub fn context_history(&self) -> Vec<Option<Context>> {
        self.spend.context_history()
    }

    /// What the running turn has used that the ledger does not hold yet.
    pub fn unsettled_spend(&self) -> Totals {
        self.spend.stored().meter.unsettled()
    }

    /// Whether the day's spend, its budget or the quota changes anything for this session.
    pub fn is_moved_by(&self, day: &DailySpend) -> bool {
        let config = &self.config.config;
        let now = super::quota::Situation::new(&day.quota, &self.identity, config, &self.turns);
        self.is_live()
            && !self.is_outside()
            && (self.spend.is_moved_by(config, day) || self.quota.is_moved_by(&now))
    }
}
