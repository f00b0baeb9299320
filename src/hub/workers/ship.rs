//! Committing, merging and opening a pull request. What runs the user's hooks runs under a keeper,
//! and shows in the transcript.

use std::path::Path;

use super::shell::Shell;
use crate::api::{Shipment, Shipped};
use crate::config::Env;
use crate::hub::session::{FolderJob, ShipOrder, ShipOutcome};
use crate::session::{ChangedHook, PullRequest};
use crate::text::count;
use crate::worktree::{CommitPlan, Error, Gh, Hooks, Merged, PushPlan, Store, some_of};

const COMMIT_HOOKS: &[&str] = &["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const BEFORE_MERGE: &str = "pre-merge-commit";
const AFTER_MERGE: &str = "post-merge";
/// git runs these whenever it moves a ref or writes the index.
const SIDE_HOOKS: &[&str] = &["reference-transaction", "post-index-change"];

pub struct Shipper<'a> {
    job: &'a FolderJob,
    store: &'a Store,
    env: &'a Env,
    shell: Shell,
    order: ShipOrder,
    shipped: Shipped,
    committed: Option<(String, String)>,
    allowed_hooks: Vec<String>,
    merged: Option<String>,
    pull_request: Option<PullRequest>,
}

fn refused(words: impl Into<String>) -> Result<(), Error> {
    Err(Error::Refused(words.into()))
}

impl<'a> Shipper<'a> {
    pub fn new(
        job: &'a FolderJob,
        store: &'a Store,
        env: &'a Env,
        shell: Shell,
        order: ShipOrder,
    ) -> Shipper<'a> {
        let message = order.ship.message.as_ref().unwrap_or(&order.subject).trim().to_owned();
        let shipped = Shipped { message, has_message: true, ..Shipped::default() };
        Shipper {
            job,
            store,
            env,
            shell,
            order,
            shipped,
            committed: None,
            allowed_hooks: Vec::new(),
            merged: None,
            pull_request: None,
        }
    }

    pub async fn run(&mut self) -> Result<(), Error> {
        if self.shipped.message.is_empty() {
            return refused("The message is empty. Write at least a subject.");
        }
        match self.order.ship.what {
            Shipment::Commit => self.commit().await,
            Shipment::Merge | Shipment::VerifiedMerge => self.merge().await,
            Shipment::PullRequest => self.push().await,
        }
    }

    pub fn conclude(self, outcome: Result<(), String>) -> ShipOutcome {
        let Shipper { shipped, committed: commit, allowed_hooks, merged, pull_request, .. } = self;
        let reply = outcome.map(|()| shipped).map_err(|cause| match &commit {
            Some((_, words)) => format!("{words} {cause}"),
            None => cause,
        });
        ShipOutcome { commit, allowed_hooks, merged, pull_request, reply }
    }

    /// Notes which of these hooks apply in a checkout, and which of them were changed.
    async fn survey(&mut self, checkout: Option<&Path>, names: &[&str]) -> Result<(), Error> {
        let (hooks, names) = (Hooks::of(self.store, checkout).await?, [names, SIDE_HOOKS].concat());
        for name in hooks.present(&names) {
            self.shipped.hooks.extend((!self.shipped.hooks.contains(&name)).then_some(name));
        }
        let history = &self.job.history;
        let first_head = history.turns.first().and_then(|turn| turn.head.as_deref());
        let base = history.checkout.as_ref().map(|it| it.base.as_str()).or(first_head);
        let mut changed = hooks.changed(&names, self.order.since, base).await?;
        changed.retain(|it| {
            !self.shipped.changed_hooks.contains(it)
                && !self.order.allowed_hooks.contains(&it.seal())
        });
        self.shipped.changed_hooks.append(&mut changed);
        let mut missing = hooks.switched_off(&names, self.order.since);
        let mut why = "they were made not executable while the session worked";
        if let (Some(own), None, true) = (&history.checkout, checkout, missing.is_empty()) {
            missing = Hooks::of(self.store, Some(&own.source)).await?.present(&names);
            missing.retain(|name| !self.shipped.hooks.contains(name));
            why = "the worktree lacks them. The project's `setup` can install them";
        }
        let remark =
            format!("These hooks of yours do not run, since {why}: {}.", missing.join(", "));
        self.shipped.remarks.extend(
            (!missing.is_empty() && !self.shipped.remarks.contains(&remark)).then_some(remark),
        );
        Ok(())
    }

    /// The hooks that were changed and have not been shown.
    fn unseen_hooks(&self) -> Vec<&String> {
        let seen = self.order.ship.seen.as_ref().map_or(&[][..], |seen| &seen.changed_hooks);
        self.shipped
            .changed_hooks
            .iter()
            .filter(|it| !seen.contains(it))
            .map(|it| &it.name)
            .collect()
    }

    fn check_is_as_shown(&mut self) -> Result<(), Error> {
        let Shipped { words, files, changed_hooks, .. } = &self.shipped;
        let is_other = |seen: &Shipped| seen.words != *words || seen.files != *files;
        let changed = match self.unseen_hooks() {
            unseen if !unseen.is_empty() => some_of(&unseen),
            _ if self.order.ship.seen.as_ref().is_some_and(is_other) => "what would go".into(),
            _ => {
                self.allowed_hooks = changed_hooks.iter().map(ChangedHook::seal).collect();
                return Ok(());
            }
        };
        refused(format!(
            "Nothing was run: {changed} changed since you last looked. Try again to see it."
        ))
    }

    /// Tells whether the command has passed.
    async fn passes(&mut self, shown: &str, line: &str, folder: &Path) -> bool {
        let ran = self.shell.run_as("ship", shown, line, folder, self.env).await;
        self.shipped.refused = (!ran.has_passed()).then_some(ran);
        self.shipped.refused.is_none()
    }

    async fn commit(&mut self) -> Result<(), Error> {
        let mut plan = CommitPlan::of(self.store, &self.job.history).await?;
        if plan.is_empty() {
            let words = ["Nothing to commit: the session has no uncommitted changes.".into()];
            return refused([&words, &plan.remarks[..]].concat().join(" "));
        }
        self.survey(None, COMMIT_HOOKS).await?;
        self.shipped.remarks.append(&mut plan.remarks);
        self.shipped.files = plan.paths.iter().map(|path| path.display().to_string()).collect();
        self.shipped.words = format!("This commits {}.", plan.words());
        if self.order.ship.applies {
            self.check_is_as_shown()?;
            self.make_commit(plan).await?;
        }
        Ok(())
    }

    async fn make_commit(&mut self, plan: CommitPlan) -> Result<(), Error> {
        let before = self.store.head().await;
        let prepared = plan.prepare(self.store, &self.shipped.message).await?;
        self.passes("git commit", &prepared.command, &self.job.root).await;
        // git may have been ended in a hook that runs after the commit.
        let Some(commit) = self.store.head().await.filter(|head| Some(head) != before.as_ref())
        else {
            self.shipped.words = "Nothing was committed.".into();
            return Ok(());
        };
        self.shipped.refused = None;
        let words = [format!("Committed {} as {}.", plan.words(), &commit[..7])];
        self.shipped.words =
            [&words, &plan.settle(self.store, &commit).await[..]].concat().join(" ");
        self.shipped.commit = Some(commit.clone());
        self.committed = Some((commit, self.shipped.words.clone()));
        Ok(())
    }

    async fn merge(&mut self) -> Result<(), Error> {
        let (store, began, ship) = (self.store, self.job.began, self.order.ship.clone());
        let checkout = self.job.history.checkout.clone().unwrap_or_default();
        let verifies = ship.what == Shipment::VerifiedMerge;
        let attempt = async |message: &str, applies| match checkout.exists {
            true => checkout.merge(store, message, applies, began).await,
            false => {
                Ok(Merged::Nothing("Nothing to merge: the session has no worktree now.".into()))
            }
        };
        // What would stop the merge is found before any hook runs.
        let first = attempt(&self.shipped.message, ship.applies && !verifies).await?;
        let target = match first {
            // There is nothing to confirm.
            Merged::Nothing(why) if !ship.applies => return refused(why),
            Merged::Nothing(why) => {
                self.shipped.words = why;
                return Ok(());
            }
            Merged::Work(words) => {
                let names = [COMMIT_HOOKS, &[BEFORE_MERGE, AFTER_MERGE]].concat();
                let skipped = Hooks::of(store, None).await.map(|hooks| hooks.present(&names));
                self.shipped.hooks = skipped.unwrap_or_default();
                self.note_merged(words);
                return Ok(());
            }
            Merged::Preview(words) => {
                self.shipped.words = words;
                checkout.target_checkout(store).await?
            }
        };
        self.survey(None, &[COMMIT_HOOKS, &[BEFORE_MERGE]].concat()).await?;
        if let Some(target) = &target {
            self.survey(Some(target), &[AFTER_MERGE]).await?;
        }
        let plan = CommitPlan::of(store, &self.job.history).await?;
        if !ship.applies {
            // With all its work committed, a message would go nowhere.
            self.shipped.has_message = !plan.is_empty();
            return Ok(());
        }
        self.check_is_as_shown()?;
        if plan.is_empty() {
            drop(plan)
        } else {
            self.make_commit(plan).await?
        }
        if self.shipped.refused.is_some() || !self.run_hook(BEFORE_MERGE, "", &self.job.root).await
        {
            self.shipped.words = "Nothing was merged.".into();
            return Ok(());
        }
        let (Merged::Work(words) | Merged::Nothing(words) | Merged::Preview(words)) =
            attempt(&self.shipped.message, true).await?;
        self.note_merged(words);
        match target {
            Some(target) => self.after_merge(&target).await,
            None => Ok(()),
        }
    }

    fn note_merged(&mut self, words: String) {
        self.shipped.words.clone_from(&words);
        self.merged = Some(words);
    }

    /// The merge may itself have brought a new hook into the checkout, which nobody has seen.
    async fn after_merge(&mut self, target: &Path) -> Result<(), Error> {
        if self.survey(Some(target), &[AFTER_MERGE]).await.is_err()
            || !self.unseen_hooks().is_empty()
        {
            self.shipped
                .remarks
                .push(format!("{AFTER_MERGE} was not run, since the merge has changed the hooks."));
        } else if !self.run_hook(AFTER_MERGE, " -- 0", target).await {
            let exit = self.shipped.refused.take().map(|ran| ran.exit);
            self.shipped
                .remarks
                .extend(exit.map(|exit| format!("{AFTER_MERGE} {exit}. The merge stands.")));
        }
        Ok(())
    }

    async fn run_hook(&mut self, name: &str, arguments: &str, folder: &Path) -> bool {
        let line = format!("git hook run {name}{arguments}");
        !self.shipped.hooks.iter().any(|it| it == name) || self.passes(&line, &line, folder).await
    }

    async fn push(&mut self) -> Result<(), Error> {
        let (store, history) = (self.store, &self.job.history);
        let uncommitted = CommitPlan::of(store, history).await.map(|plan| plan.paths);
        let uncommitted = match uncommitted {
            Err(cause) if history.checkout.is_some() => return Err(cause),
            paths => paths.unwrap_or_default(),
        };
        let gh = Gh::new(&self.job.root, self.env);
        let plan = PushPlan::of(store, history.checkout.as_ref(), &gh).await?;
        let open = self
            .order
            .pull_request
            .clone()
            .filter(|it| it.may_change() && it.branch == plan.branch);
        self.survey(None, &["pre-push"]).await?;
        self.shipped.words = plan.words(open.as_ref());
        self.shipped.remarks.extend(
            (!uncommitted.is_empty())
                .then(|| format!("Not committed, and so not pushed: {}.", some_of(&uncommitted))),
        );
        self.shipped.remarks.extend((plan.from_base > 0).then(|| {
            format!(
                "The branch starts from {} that the remote lacks.",
                count(plan.from_base, "local commit")
            )
        }));
        if self.order.ship.message.is_none() {
            self.shipped.message =
                match &plan.subjects[plan.from_base.min(plan.subjects.len() - 1)..] {
                    [_] => plan.last_message.trim().into(),
                    several => format!("{}\n\n- {}", self.order.subject, several.join("\n- ")),
                };
        }
        self.shipped.url = open.as_ref().map(|open| open.url.clone());
        self.shipped.has_message = open.is_none();
        if !self.order.ship.applies {
            return Ok(());
        }
        self.check_is_as_shown()?;
        if !self.passes("git push", &plan.command(), &self.job.root).await {
            self.shipped.words = "Nothing was pushed, and watchdeck never forces a push.".into();
            return Ok(());
        }
        let opened = match open {
            Some(open) => open,
            None => plan.open(&gh, &self.shipped.message).await?,
        };
        self.shipped.words = format!("Pushed {} for {}", plan.branch, opened.url);
        self.shipped.url = Some(opened.url.clone());
        self.pull_request = Some(gh.refresh(opened).await);
        Ok(())
    }
}
