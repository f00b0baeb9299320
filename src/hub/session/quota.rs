//! How a session stands with its agent's quota: held by `stop_at`, or cut short by a limit.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::record::Identity;
use super::turn::TurnLog;
use crate::config::Config;
use crate::session::{AtLimit, Outcome, Quota, Window};

/// The prompt that takes up a turn which a limit cut short.
pub const GO_ON: &str = "The usage limit has reset. Go on from where it stopped you.";

pub const NOT_GOING_ON: &str =
    "The session has stopped, so it will not go on at the reset unless you ask for that again";

/// A turn that ended, or is ending, because a window was this full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    agent: String,
    turn: u32,
    /// `None` stands for `stop_at`, which the user may change meanwhile.
    percent: Option<f64>,
}

/// What decides how a session stands.
pub struct Situation<'a> {
    quota: &'a Quota,
    agent: &'a str,
    stop_at: Option<f64>,
    turns: &'a TurnLog,
}

impl<'a> Situation<'a> {
    pub fn new(
        quota: &'a Quota,
        identity: &'a Identity,
        config: &Config,
        turns: &'a TurnLog,
    ) -> Self {
        Situation { quota, agent: &identity.agent, stop_at: config.quota_stop_at, turns }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct QuotaWatch {
    /// Why `stop_at` holds the session, and when the window resets.
    hold: Option<(String, Timestamp)>,
    cut: Option<Cut>,
    /// The limit that cut the turn short ends at this time.
    cut_until: Option<Timestamp>,
    /// The user has asked for that turn to be taken up at the reset.
    goes_on: bool,
}

impl QuotaWatch {
    pub fn restore(cut: Option<Cut>) -> QuotaWatch {
        QuotaWatch { cut, ..QuotaWatch::default() }
    }

    pub fn stored(&self) -> Option<Cut> {
        self.cut.clone()
    }

    /// Keeps only the offer to go on, and returns whether the user had taken it.
    pub fn stop(&mut self) -> bool {
        std::mem::replace(self, QuotaWatch::restore(self.stored())).goes_on
    }

    pub fn hold(&self) -> Option<&String> {
        self.hold.as_ref().map(|(why, _)| why)
    }

    /// The agent's provider has refused the running turn, perhaps for a window that is used up.
    pub fn note_refusal(&mut self, agent: &str, turn: u32) {
        self.cut = Some(Cut { agent: agent.into(), turn, percent: Some(100.0) });
        self.goes_on = false;
    }

    /// Returns whether there is a turn to take up.
    pub fn set_goes_on(&mut self, goes_on: bool) -> bool {
        self.goes_on = goes_on && self.cut_until.is_some();
        self.cut_until.is_some()
    }

    /// Returns whether the time has come to take up the turn that was cut short. A hold will
    /// interrupt a turn that `runs_on`.
    pub fn follow(&mut self, now: &Situation, runs_on: bool) -> bool {
        let reached = |percent: Option<f64>| now.quota.reached(now.agent, percent?);
        let stop = now.stop_at.zip(reached(now.stop_at));
        self.hold = stop.map(|(stop_at, window)| (describe(window, stop_at), window.ends_at()));
        if self.hold.is_some() && runs_on {
            let (agent, turn) = (now.agent.into(), now.turns.count);
            self.cut = Some(Cut { agent, turn, percent: None });
            self.goes_on = false;
        }
        self.cut.take_if(|cut| {
            cut.turn != now.turns.count
                || cut.agent != now.agent
                || now.turns.outcome == Some(Outcome::Completed)
        });
        let limit = self.cut.as_ref().and_then(|cut| reached(cut.percent.or(now.stop_at)));
        self.cut_until = limit.map(Window::ends_at);
        let is_free = self.cut_until.is_none() && self.hold.is_none();
        let is_due = self.cut.take_if(|_| is_free && self.goes_on).is_some();
        self.goes_on &= self.cut.is_some();
        is_due
    }

    /// Whether [`QuotaWatch::follow`] would change anything.
    pub fn is_moved_by(&self, now: &Situation) -> bool {
        let mut next = self.clone();
        next.follow(now, false);
        next != *self
    }

    pub fn shown(&self) -> Option<AtLimit> {
        let held_until = self.hold.as_ref().map(|(_, until)| *until);
        Some(AtLimit {
            resets_at: held_until.max(self.cut_until)?,
            is_held: self.hold.is_some(),
            can_go_on: self.cut_until.is_some(),
            goes_on: self.goes_on,
        })
    }
}

fn describe(window: &Window, stop_at: f64) -> String {
    let (agent, label) = (&window.agent, window.label());
    format!("The {label} quota of {agent} has reached the {stop_at}% at which sessions stop")
}
