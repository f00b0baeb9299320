//! Performing one task on a session's folder, with git.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::env_of;
use super::retract::Retractor;
use super::shell::Shell;
use super::ship::Shipper;
use crate::api::Changes;
use crate::config::{Env, Project, tilde};
use crate::hub::session::{FolderJob, FolderOutcome, Task};
use crate::session::{Exit, Size};
use crate::worktree::{Checkout, Comparison, Error, Removal, Store, Tally, Turn, some_of};

pub struct FolderWorker {
    job: FolderJob,
    env: Env,
    store: Store,
    tally: Arc<Mutex<Tally>>,
    shell: Shell,
}

/// A panic fails the one task, so that the session goes on to its next.
async fn caught<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    let outcome = AssertUnwindSafe(work).catch_unwind().await;
    outcome.unwrap_or(Err(Error::Bug)).map_err(|error| error.to_string())
}

impl FolderWorker {
    pub fn new(
        job: FolderJob,
        data: &Path,
        tally: Arc<Mutex<Tally>>,
        shell: Shell,
    ) -> FolderWorker {
        let env = env_of(job.origin.as_deref());
        let limit = job.config.config.checkpoints.max_file_bytes();
        let store = Store::new(data, shell.reporter.session, [&job.root, &job.cwd], &env, limit);
        FolderWorker { job, env, store, tally, shell }
    }

    pub async fn run(self) -> FolderOutcome {
        match self.job.task.clone() {
            Task::WarmUp | Task::HoldPrompt => {
                caught(self.store.warm_up()).await.ok();
                FolderOutcome::WarmedUp
            }
            Task::BeginTurn { number, began } => FolderOutcome::TurnBegun {
                number,
                turn: caught(self.begin_turn(number, began)).await,
            },
            Task::EndTurn => FolderOutcome::TurnEnded(caught(self.end_turn()).await),
            Task::Recover(began) => {
                FolderOutcome::Recovered(caught(self.store.recovered(began)).await)
            }
            Task::Measure => {
                FolderOutcome::Measured(caught(self.measure(Comparison::default())).await)
            }
            Task::MakeWorktree => FolderOutcome::WorktreeMade(caught(self.make_worktree()).await),
            Task::SetUpWorktree => {
                let mut copied = None;
                let outcome = caught(self.set_up(&mut copied)).await;
                FolderOutcome::WorktreeSetUp { copied, outcome }
            }
            Task::TidyWorktree => {
                FolderOutcome::WorktreeTidied { kept: caught(self.tidy()).await.err() }
            }
            Task::DeleteCheckpoints(reply) => {
                FolderOutcome::CheckpointsDeleted(reply, caught(self.store.delete()).await)
            }
            Task::DropCheckpoints(reply) => {
                FolderOutcome::CheckpointsDropped(reply, caught(self.drop_checkpoints()).await)
            }
            Task::Diff { reply, turn } => {
                FolderOutcome::Diffed(reply, caught(self.diff(turn)).await)
            }
            Task::NameBranch(task) => FolderOutcome::BranchNamed(
                caught(self.checkout().name_after(&task, &self.store)).await,
            ),
            Task::Retract { reply, what, remarks } => {
                let retractor = Retractor { job: &self.job, store: &self.store };
                FolderOutcome::Retracted(reply, caught(retractor.run(what, remarks)).await)
            }
            Task::Ship(reply, order) => {
                let mut shipper =
                    Shipper::new(&self.job, &self.store, &self.env, self.shell, *order);
                let outcome = caught(shipper.run()).await;
                FolderOutcome::Shipped(reply, Box::new(shipper.conclude(outcome)))
            }
        }
    }

    fn checkout(&self) -> Checkout {
        self.job.history.checkout.clone().unwrap_or_default()
    }

    async fn begin_turn(&self, number: u32, began: Timestamp) -> Result<Turn, Error> {
        let (taken, head) = tokio::join!(self.store.begin_turn(), self.store.head());
        taken.map(|()| Turn { number, began, head, ..Turn::default() })
    }

    async fn end_turn(&self) -> Result<(Comparison, Option<Size>), Error> {
        let changes = match &self.job.history.open {
            Some(open) => {
                self.store.end_turn(open.number, self.job.history.witness.clone()).await?
            }
            None => Comparison::default(),
        };
        if changes.files.is_empty() && self.job.history.open.is_some() {
            return Ok((changes, None));
        }
        let size = self.measure(changes.clone()).await.ok();
        Ok((changes, size))
    }

    async fn measure(&self, latest: Comparison) -> Result<Size, Error> {
        self.tally.lock().await.measure(&self.store, &self.job.history, latest).await
    }

    async fn make_worktree(&self) -> Result<(Checkout, Vec<String>), Error> {
        let checkout = self.checkout();
        if checkout.exists && !checkout.has_vanished(&self.store).await? {
            return checkout.verify(&self.store).await.map(|()| (checkout, Vec::new()));
        }
        checkout.make(&self.store, self.job.began).await
    }

    async fn set_up(&self, copied: &mut Option<Vec<PathBuf>>) -> Result<(), Error> {
        let Project { copy, setup, .. } = self.job.config.config.project(&self.job.project);
        let checkout = self.checkout();
        // git has no empty folders.
        tokio::fs::create_dir_all(&self.job.cwd).await.ok();
        checkout.mark_retry(&self.store).await?;
        *copied = Some(checkout.copy_in(copy).await?);
        if let Some(line) = setup {
            let exit =
                self.shell.clone().run("set-up", &line, &self.job.root, &self.env).await.exit;
            if exit != Exit::Code(0) || !self.shell.is_wanted() {
                checkout.mark_failure(&self.store).await.ok();
                return Err(Error::Refused(format!(
                    "The worktree's set-up command {exit}. Put it right, and resume the session \
                     to run it again."
                )));
            }
        }
        checkout.mark_start(&self.store).await
    }

    /// Removes the worktree if it holds no work. The error says where it is, and why it was kept.
    async fn tidy(&self) -> Result<(), Error> {
        let checkout = self.checkout();
        if !checkout.exists {
            return Ok(());
        }
        let Checkout { folder, branch, .. } = &checkout;
        let kept = format!("The worktree {} (branch {branch}) was kept", tilde(folder));
        let removal = match self.job.guest {
            Some(guest) => {
                return Err(Error::Refused(format!("{kept}: session {guest} works in it.")));
            }
            None => checkout.remove(&self.store, self.job.began).await,
        };
        Err(Error::Refused(match removal {
            Ok(Removal::Done) => return Ok(()),
            Ok(Removal::Holds(work)) => format!("{kept}: it has {work}."),
            Ok(Removal::Leftovers(cause)) => {
                format!("Its worktree held no work and was removed, but not in full. {cause}")
            }
            Err(cause) if folder.exists() => format!("{kept}. {cause}"),
            Ok(Removal::OnlyBranchLeft) | Err(_) => {
                format!("Its worktree is gone. The branch {branch} was kept.")
            }
        }))
    }

    async fn drop_checkpoints(&self) -> Result<(), Error> {
        match self.checkout().exists {
            true => Err(Error::Refused("Its worktree still needs its checkpoints.".into())),
            false => self.store.delete().await,
        }
    }

    async fn diff(&self, turn: Option<u32>) -> Result<Changes, Error> {
        let history = &self.job.history;
        let changes = history.changes(&self.store, turn).await?;
        let mixed = (!changes.mixed.is_empty()).then(|| {
            let paths = some_of(&Vec::from_iter(&changes.mixed));
            format!("Changes made by others or between turns show too, in {paths}.")
        });
        let removed = (!changes.removed_turns.is_empty()).then(|| {
            let numbers: Vec<String> = changes.removed_turns.iter().map(u32::to_string).collect();
            format!("Left out, since its checkpoint was removed: turn {}.", some_of(&numbers))
        });
        let unaccounted = (!changes.unaccounted.is_empty()).then(|| {
            let paths = some_of(&Vec::from_iter(&changes.unaccounted));
            format!("No tool call of the session accounts for {paths}, shown last and not counted.")
        });
        let gaps = history.gaps().filter(|_| turn.is_none());
        let remarks = [unaccounted, left_out(&changes), mixed, removed, gaps].into_iter().flatten();
        Ok(Changes {
            turn,
            remarks: remarks.collect(),
            ..shown(&changes, &self.job, &self.store).await?
        })
    }
}

/// A comparison as diffs. Those that the session does not account for come last.
pub(super) async fn shown(
    changes: &Comparison,
    job: &FolderJob,
    store: &Store,
) -> Result<Changes, Error> {
    let mut files = Vec::from_iter(changes.files.keys().zip(store.diffs(changes).await?));
    files.sort_by_key(|(path, _)| changes.unaccounted.contains(*path));
    Ok(Changes {
        root: job.root.clone(),
        turns: job.history.numbers(),
        versions: files.iter().map(|(path, _)| changes.version_of(path)).collect(),
        unaccounted: files.iter().filter(|(path, _)| changes.unaccounted.contains(*path)).count(),
        diffs: files.into_iter().map(|(_, diff)| diff).collect(),
        ..Changes::default()
    })
}

pub(super) fn left_out(changes: &Comparison) -> Option<String> {
    let paths = Vec::from_iter(&changes.uncovered);
    (!paths.is_empty()).then(|| {
        format!(
            "Also changed, but too large, unreadable or ignored for a checkpoint: {}.",
            some_of(&paths)
        )
    })
}
