//! A config that follows its file. An editor empties or moves the file while it saves, so what a
//! change takes away stays in force until the file has stood still.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use super::{Config, Mistake, file, read};
use crate::rules::Action;

const SETTLING: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Followed {
    pub path: PathBuf,
    /// The config is empty until the file has once been good, and stays while it has a mistake.
    pub config: Arc<Config>,
    pub mistake: Option<Mistake>,
    /// Until this time `config` holds limits that the file has lost.
    pub settles_at: Option<Instant>,
    text: Option<Arc<str>>,
    /// The file that `path` last led to, through any links.
    target: Option<PathBuf>,
    /// When the file was written, or had gone, as of the last read.
    changed_at: Option<SystemTime>,
}

impl Followed {
    /// The config of a file that has not been read yet.
    pub fn unread(path: &Path) -> Followed {
        Followed {
            path: path.to_owned(),
            config: Arc::new(file::parse("", path).expect("an empty config has no mistake")),
            mistake: None,
            settles_at: None,
            text: None,
            target: None,
            changed_at: None,
        }
    }

    /// Reads the file again, and tells whether anything has changed.
    pub fn refresh(&mut self, now: Instant) -> bool {
        // A save can end just after our read, and give the file an old time.
        let changed_before = self.target.as_deref().and_then(last_change);
        let text = read(&self.path);
        let is_known = match &text {
            Ok(text) => self.text.as_deref() == Some(text),
            Err(mistake) => self.mistake.as_ref() == Some(mistake),
        };
        if is_known && self.settles_at.is_none() {
            return false;
        }
        self.target = self.path.canonicalize().ok().or(self.target.take());
        let changed_at = self.target.as_deref().and_then(last_change).max(changed_before);
        if !is_known || changed_at != self.changed_at {
            let age = changed_at.and_then(|at| at.elapsed().ok()).unwrap_or_default();
            self.settles_at = Some(now + SETTLING.saturating_sub(age));
            self.changed_at = changed_at;
        } else if self.settles_at.is_some_and(|due| now < due) {
            return false;
        }
        self.settles_at.take_if(|due| *due <= now);
        self.text = text.as_deref().ok().map(Arc::from);
        match text.and_then(|text| file::parse(&text, &self.path)) {
            Ok(config) => self.take(config),
            Err(mistake) => {
                self.mistake = Some(mistake);
                self.settles_at = None;
            }
        }
        true
    }

    /// Reads the file after we have written it ourselves, which leaves nothing to wait for.
    pub fn refresh_after_edit(&mut self, now: Instant) -> bool {
        let has_changed = self.refresh(now);
        if self.settles_at.is_some() {
            self.settles_at = Some(now);
            self.refresh(now);
        }
        has_changed
    }

    fn take(&mut self, written: Config) {
        let is_blank = self.text.as_deref().is_some_and(|text| text.trim().is_empty());
        let in_force = match self.settles_at {
            None => written,
            Some(_) => {
                let base = if is_blank { &self.config } else { &written };
                let mut cautious = with_limits_of(&self.config, base.clone());
                if cautious == written {
                    self.settles_at = None;
                } else {
                    // Half a file can also hold an allow rule that has lost its `project`.
                    let allows_in_both =
                        |rule: &_| written.rules.contains(rule) && self.config.rules.contains(rule);
                    cautious.rules.retain(|it| it.action != Action::Allow || allows_in_both(it));
                }
                cautious
            }
        };
        self.config = Arc::new(in_force);
        self.mistake = None;
    }

    /// The config, unless its file has a mistake now.
    pub fn current(&self) -> Result<&Config, Mistake> {
        self.mistake.clone().map_or(Ok(&self.config), Err)
    }
}

/// A file that has gone left its time on its folder.
fn last_change(target: &Path) -> Option<SystemTime> {
    target.ancestors().take(2).find_map(|path| fs::metadata(path).ok()?.modified().ok())
}

/// Adds to `new` the deny and ask rules, the budgets and the prices that only `old` has.
fn with_limits_of(old: &Config, mut new: Config) -> Config {
    for rule in old.rules.iter().filter(|rule| rule.action != Action::Allow) {
        if !new.rules.contains(rule) {
            new.rules.push(rule.clone());
        }
    }
    new.session_budget = new.session_budget.or(old.session_budget);
    new.daily_budget = new.daily_budget.or(old.daily_budget);
    new.quota_stop_at = new.quota_stop_at.or(old.quota_stop_at);
    for (model, rates) in &old.prices.overrides {
        new.prices.overrides.entry(model.clone()).or_insert(*rates);
    }
    new
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    const AGENT: &str = "[agents.mine]\ncommand = 'x'\n";
    const LIMITS: &str = "[[rules]]\naction = 'deny'\ncommand = 'rm'\n[budget]\ndaily_usd = 1\n";
    const ALLOW: &str = "[[rules]]\naction = 'allow'\ncommand = 'ls'\n";

    fn following(text: &str) -> (TempDir, Followed, Instant) {
        let folder = TempDir::new().unwrap();
        let mut followed = Followed::unread(&folder.path().join("config.toml"));
        let now = Instant::now();
        save(&mut followed, text, now);
        (folder, followed, now)
    }

    /// The file's time lies ahead, so that it is fresh however slowly the test runs.
    fn save(followed: &mut Followed, text: &str, now: Instant) {
        save_at(followed, text, SystemTime::now() + Duration::from_secs(3600), now);
    }

    fn save_at(followed: &mut Followed, text: &str, written: SystemTime, now: Instant) {
        fs::write(&followed.path, text).unwrap();
        fs::File::open(&followed.path).unwrap().set_modified(written).unwrap();
        assert!(followed.refresh(now));
    }

    fn limits(followed: &Followed) -> (Vec<Action>, bool) {
        let actions = followed.config.rules.iter().map(|rule| rule.action).collect();
        (actions, followed.config.daily_budget.is_set())
    }

    #[test]
    fn an_empty_or_cut_file_lifts_no_limit_until_it_has_stood_still() {
        for cut in ["", "\n", AGENT, &format!("{AGENT}[[rules]]\naction = 'allow'\nedit = '**'")] {
            let (_folder, mut followed, now) = following(&[AGENT, LIMITS, ALLOW].concat());
            save(&mut followed, cut, now);
            assert!(!followed.refresh(now + SETTLING / 2));
            assert_eq!(limits(&followed), (vec![Action::Deny], true), "{cut:?}");
            followed.current().unwrap().agent("mine").unwrap();
            assert!(followed.refresh(now + SETTLING));
            assert_eq!(*followed.config, file::parse(cut, &followed.path).unwrap());
        }
    }

    #[test]
    fn a_second_save_is_not_taken_for_the_first_that_has_lasted() {
        let (_folder, mut followed, now) = following(LIMITS);
        save(&mut followed, "", now);
        save_at(&mut followed, "", SystemTime::now() + Duration::from_secs(7200), now + SETTLING);
        assert_eq!(limits(&followed), (vec![Action::Deny], true));
    }

    #[test]
    fn a_change_that_is_old_or_takes_nothing_away_counts_at_once() {
        let (_folder, mut followed, now) = following(LIMITS);
        save(&mut followed, &[&LIMITS.replace("= 1", "= 9"), ALLOW].concat(), now);
        assert_eq!(followed.settles_at, None);
        assert_eq!(followed.config.daily_budget, "9".parse().unwrap());
        assert_eq!(limits(&followed).0, [Action::Deny, Action::Allow]);
        save_at(&mut followed, "", SystemTime::now() - SETTLING, now);
        assert_eq!(limits(&followed), (vec![], false));
    }

    #[test]
    fn a_link_whose_file_has_gone_for_a_moment_lifts_no_limit() {
        let (folder, real, now) = following(LIMITS);
        let links = TempDir::new().unwrap();
        let mut followed = Followed::unread(&links.path().join("config.toml"));
        std::os::unix::fs::symlink(&real.path, &followed.path).unwrap();
        followed.refresh(now);
        fs::remove_file(&real.path).unwrap();
        let date = |folder: &TempDir, time| fs::File::open(folder).unwrap().set_modified(time);
        date(&links, SystemTime::UNIX_EPOCH).unwrap();
        date(&folder, SystemTime::now() + Duration::from_secs(3600)).unwrap();
        assert!(followed.refresh(now));
        assert_eq!(limits(&followed), (vec![Action::Deny], true));
        assert!(followed.refresh(now + SETTLING));
        assert_eq!(limits(&followed), (vec![], false));
    }
}
