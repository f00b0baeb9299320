//! Two things that a session has run beside its turns: the user's own command, and the look at its
//! pull request.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::effects::{Action, Step};
use crate::api::{Origin, Ran, Refusal};
use crate::hub::caller::ReplyTo;
use crate::session::PullRequest;

const LOOK_EVERY: SignedDuration = SignedDuration::from_secs(60);

#[derive(Clone, Debug)]
pub struct RunJob {
    pub command: String,
    pub cwd: PathBuf,
    pub origin: Arc<Origin>,
}

/// One command of the user's at a time.
#[derive(Default)]
pub struct OwnCommand(Option<ReplyTo<Ran>>);

impl OwnCommand {
    pub fn is_running(&self) -> bool {
        self.0.is_some()
    }

    pub fn start(
        &mut self,
        job: RunJob,
        reply: ReplyTo<Ran>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        if self.is_running() {
            return Err(Refusal::CommandRunning(step.id));
        }
        self.0 = Some(reply);
        step.act(Action::Run(Box::new(job)));
        Ok(())
    }

    pub fn cancel(&self, step: &mut Step) {
        if self.is_running() {
            step.act(Action::CancelRun);
        }
    }

    pub fn ended(&mut self, ran: Ran, step: &mut Step) {
        self.0.take().into_iter().for_each(|reply| step.reply(reply, Ok(ran.clone())));
    }
}

#[derive(Clone, Debug)]
pub struct LookJob {
    pub known: PullRequest,
    /// `gh` runs in this client's environment, or without one in the hub's.
    pub origin: Option<Arc<Origin>>,
}

/// Keeps a pull request's state current.
#[derive(Default)]
pub struct PullWatch {
    looked_at: Timestamp,
    is_looking: bool,
}

impl PullWatch {
    pub fn deadline(&self, known: Option<&PullRequest>) -> Option<Timestamp> {
        known.filter(|it| it.may_change() && !self.is_looking).map(|_| self.looked_at + LOOK_EVERY)
    }

    pub fn advance(
        &mut self,
        known: Option<&PullRequest>,
        origin: Option<&Arc<Origin>>,
        step: &mut Step,
    ) {
        if let Some(known) =
            known.filter(|_| self.deadline(known).is_some_and(|due| due <= step.now))
        {
            self.is_looking = true;
            let job = LookJob { known: known.clone(), origin: origin.cloned() };
            step.act(Action::LookAtPullRequest(Box::new(job)));
        }
    }

    pub fn looked(&mut self, now: Timestamp) {
        *self = PullWatch { looked_at: now, is_looking: false };
    }
}
