//! The windows in which a subscription's use is limited, as the agents report them.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::RateLimit;

const MAX_WINDOWS: usize = 64;
/// The provider's clock may be behind ours, so a window is taken to last this much longer.
const GRACE: SignedDuration = SignedDuration::from_secs(10);
/// Requests overlap, so for this long a lower figure may be that of one which began earlier.
const OVERLAP: SignedDuration = SignedDuration::from_mins(1);
/// A window that names neither its end nor its length is taken to be this long.
const USUAL_LENGTH: SignedDuration = SignedDuration::from_hours(1);
const LONGEST_MINUTES: u64 = 366 * 24 * 60;
/// Pace is measured over the last fifth of a window's length, and over no less than a thirtieth.
const LONGEST_LOOK: i32 = 5;
const SHORTEST_LOOK: i32 = 30;

/// What an agent said of its windows at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub agent: String,
    pub at: Timestamp,
    pub limits: Vec<RateLimit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub agent: String,
    pub limit: RateLimit,
    pub heard_at: Timestamp,
    /// Some earlier figures of the same window, oldest first.
    earlier: Vec<(Timestamp, f64)>,
}

impl Window {
    fn length(&self) -> Option<SignedDuration> {
        let minutes = self.limit.window_minutes.filter(|it| (1..=LONGEST_MINUTES).contains(it))?;
        Some(SignedDuration::from_mins(minutes as i64))
    }

    /// After this time the figure says nothing.
    pub fn ends_at(&self) -> Timestamp {
        let assumed = || self.heard_at.checked_add(self.length().unwrap_or(USUAL_LENGTH)).ok();
        self.limit.resets_at.or_else(assumed).unwrap_or(self.heard_at)
    }

    fn expires_at(&self) -> Timestamp {
        self.ends_at().checked_add(GRACE).unwrap_or(Timestamp::MAX)
    }

    /// `5h` or `7d`.
    pub fn label(&self) -> String {
        self.name_with(["d", "h", "m"])
    }

    /// Its length in one of these units. A window that no length tells apart goes by its name.
    pub fn name_with(&self, [day, hour, minute]: [&str; 3]) -> String {
        let name = self.limit.name.as_str();
        let length = match self.limit.window_minutes {
            Some(minutes @ 1440..) if minutes % 1440 == 0 => format!("{}{day}", minutes / 1440),
            Some(minutes) if minutes % 60 == 0 => format!("{}{hour}", minutes / 60),
            Some(minutes) => format!("{minutes}{minute}"),
            None => return name.to_owned(),
        };
        match name.strip_suffix(" primary").or(name.strip_suffix(" secondary")) {
            Some(model) if model != "codex" => format!("{model} {length}"),
            _ => length,
        }
    }

    /// When the window will be used up at its recent pace, if that is between now and its reset.
    pub fn runs_out_at(&self, now: Timestamp) -> Option<Timestamp> {
        let length = self.length()?;
        let began = self.limit.resets_at?.checked_sub(length).ok()?;
        let is_old_enough = |(at, _): &(Timestamp, f64)| {
            self.heard_at.duration_since(*at) >= length / SHORTEST_LOOK
        };
        let starts = self.earlier.first().copied().into_iter().chain([(began, 0.0)]);
        let (since, before) = starts.into_iter().find(is_old_enough)?;
        let (gained, left) = (self.limit.used_percent - before, 100.0 - self.limit.used_percent);
        if gained <= 0.0 || left <= 0.0 {
            return None;
        }
        let seconds = self.heard_at.duration_since(since).as_secs_f64() * left / gained;
        let end =
            self.heard_at.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
        (now < end && end < self.ends_at()).then_some(end)
    }

    fn is_outdated_by(&self, limit: &RateLimit, at: Timestamp) -> bool {
        let is_straggler = limit.used_percent < self.limit.used_percent
            && limit.resets_at.is_some()
            && limit.resets_at == self.limit.resets_at
            && at.duration_since(self.heard_at) < OVERLAP;
        self.heard_at <= at && !is_straggler
    }

    fn update(&mut self, limit: RateLimit, at: Timestamp) {
        let length = self.length().unwrap_or(USUAL_LENGTH);
        let is_spaced = |(last, _): &(Timestamp, f64)| {
            self.heard_at.duration_since(*last) >= length / SHORTEST_LOOK
        };
        if self.earlier.last().is_none_or(is_spaced) {
            self.earlier.push((self.heard_at, self.limit.used_percent));
        }
        let has_reset = at >= self.ends_at() || limit.used_percent < self.limit.used_percent;
        self.earlier
            .retain(|(then, _)| !has_reset && at.duration_since(*then) <= length / LONGEST_LOOK);
        self.limit = limit;
        self.heard_at = at;
    }
}

/// The newest figure of each window, by agent. All of an agent's sessions share its account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota(Vec<Window>);

impl Quota {
    pub fn windows(&self) -> &[Window] {
        &self.0
    }

    /// Readings are sparse, so a window that one leaves out keeps its figure.
    pub fn note(&mut self, Reading { agent, at, limits }: Reading) {
        for limit in limits.into_iter().filter(|limit| limit.used_percent >= 0.0) {
            let is_same = |old: &&mut Window| old.agent == agent && old.limit.name == limit.name;
            match self.0.iter_mut().find(is_same) {
                Some(window) if window.is_outdated_by(&limit, at) => window.update(limit, at),
                Some(_) => {}
                None => {
                    let agent = agent.clone();
                    self.0.push(Window { agent, limit, heard_at: at, earlier: Vec::new() });
                }
            }
        }
        self.0.sort_by_key(|window| std::cmp::Reverse(window.heard_at));
        self.0.truncate(MAX_WINDOWS);
        let place =
            |it: &Window| (it.agent.clone(), it.length().is_none(), it.length(), it.label());
        self.0.sort_by_cached_key(place);
    }

    /// Takes from a reading of uncertain age only the windows that have no figure.
    pub fn fill_in(&mut self, mut reading: Reading) {
        let known = || self.0.iter().filter(|window| window.agent == reading.agent);
        reading.limits.retain(|limit| known().all(|window| window.limit.name != limit.name));
        if !reading.limits.is_empty() {
            self.note(reading);
        }
    }

    pub fn forget_expired(&mut self, now: Timestamp) {
        self.0.retain(|window| now < window.expires_at());
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.0.iter().map(Window::expires_at).min()
    }

    /// Of an agent's windows that are at least this full, the one that resets last.
    pub fn reached(&self, agent: &str, percent: f64) -> Option<&Window> {
        let is_full = |it: &&Window| it.agent == agent && it.limit.used_percent >= percent;
        self.0.iter().filter(is_full).max_by_key(|window| window.ends_at())
    }
}

/// A session that a window of its agent has stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtLimit {
    pub resets_at: Timestamp,
    /// `[quota] stop_at` holds the session's prompts.
    pub is_held: bool,
    /// The limit cut the last turn short.
    pub can_go_on: bool,
    /// The user has asked for that turn to be taken up at the reset.
    pub goes_on: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(number: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + number * 60).unwrap()
    }

    /// Readings of a window that lasts from minute 0 to minute 300.
    fn quota(readings: &[(i64, f64)]) -> Quota {
        let mut quota = Quota::default();
        for &(at, used_percent) in readings {
            let (name, resets_at) = ("five hour".into(), Some(minute(300)));
            let limit = RateLimit { name, used_percent, window_minutes: Some(300), resets_at };
            quota.note(Reading { agent: "claude".into(), at: minute(at), limits: vec![limit] });
        }
        quota
    }

    #[track_caller]
    fn check_pace(readings: &[(i64, f64)], expected: Option<i64>) {
        let window = &quota(readings).0[0];
        assert_eq!(window.runs_out_at(window.heard_at), expected.map(minute));
    }

    #[test]
    fn one_reading_gives_the_pace_since_the_window_began() {
        check_pace(&[(60, 50.0)], Some(120));
        check_pace(&[(200, 50.0)], None);
        check_pace(&[(2, 5.0)], None);
        check_pace(&[(60, 100.0)], None);
    }

    #[test]
    fn the_last_hour_sets_the_pace_once_it_is_known() {
        check_pace(&[(180, 10.0), (200, 40.0)], Some(240));
        check_pace(&[(20, 10.0), (180, 10.0), (190, 20.0), (200, 40.0)], Some(240));
        check_pace(&[(30, 60.0), (60, 60.0)], None);
        check_pace(&[(199, 10.0), (200, 40.0)], None);
    }

    #[test]
    fn a_forecast_that_has_passed_is_not_given() {
        assert_eq!(quota(&[(60, 50.0)]).0[0].runs_out_at(minute(121)), None);
    }

    #[test]
    fn a_response_that_was_already_under_way_does_not_reopen_a_window() {
        assert!(quota(&[(100, 100.0), (100, 93.0)]).reached("claude", 100.0).is_some());
        assert!(quota(&[(100, 100.0), (102, 40.0)]).reached("claude", 100.0).is_none());
    }

    #[test]
    fn an_older_reading_changes_nothing_and_a_window_goes_at_its_reset() {
        let mut quota = quota(&[(100, 95.0), (50, 10.0)]);
        assert!(quota.reached("claude", 95.0).is_some() && quota.reached("codex", 1.0).is_none());
        quota.forget_expired(minute(300));
        assert_eq!(quota.windows().len(), 1);
        quota.forget_expired(minute(301));
        assert_eq!(quota.windows(), []);
    }
}
