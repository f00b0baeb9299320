//! A session's own worktree: getting it ready, checking and merging its work, and tidying it away.

use std::path::Path;

use serde_json::json;
use tokio::sync::{mpsc, watch};

use super::api::Origin;
use super::clients::Caller;
use super::flush::Batch;
use super::relay::Heard;
use super::session::{Record, Session};
use super::shell::Shell;
use super::{Hub, Input};
use crate::config::{Project, tilde};
use crate::session::{Checked, Level, SessionId};
use crate::worktree::{self, Checkout, History, Merged, Store};

/// Where a session stands with its worktree.
#[derive(Default)]
pub enum Stage {
    #[default]
    Resting,
    /// It is being made or verified. Dropping this gives that up.
    Preparing(#[expect(dead_code, reason = "it is only dropped")] watch::Sender<()>),
    /// The agent may start in it.
    Prepared,
    /// The session is being removed, or with `true` has been.
    Leaving(bool),
}

impl Record {
    /// Moves a new session from its folder to the same place in a worktree, which is not made yet.
    pub fn plan_worktree(&mut self, data: &Path) -> Result<(), String> {
        let header = &mut self.header;
        let source = worktree::root_of(&header.cwd).ok_or_else(|| {
            format!(
                "{} is not in a git repository, so it can have no worktree. Run `git init` and \
                 commit, or start without one.",
                header.cwd.display()
            )
        })?;
        let below = header.cwd.strip_prefix(&source).unwrap_or(Path::new("")).to_owned();
        let checkout = Checkout::plan(source, data, header.id, &header.name);
        header.cwd = checkout.folder.components().chain(below.components()).collect();
        header.work.root = Some(checkout.folder.clone());
        self.history.checkout = Some(checkout);
        Ok(())
    }
}

impl Session {
    pub fn is_preparing(&self) -> bool {
        matches!(self.stage, Stage::Preparing(_) | Stage::Prepared)
    }

    pub fn is_removed(&self) -> bool {
        matches!(self.stage, Stage::Leaving(true))
    }

    /// Makes the worktree if there is none, and otherwise sees that it is still what it was.
    pub fn prepare_worktree(&mut self, heard: &mpsc::Sender<Heard>) {
        let (wanting, wanted) = watch::channel(());
        self.stage = Stage::Preparing(wanting);
        let shell = self.shell("set-up", heard, wanted.clone());
        let cwd = self.record.header.cwd.clone();
        let work = |store: Store, history: History| async move {
            let checkout = history.checkout.unwrap_or_default();
            if checkout.exists {
                return checkout.verify(&store).await.map(|()| (checkout, Vec::new()));
            }
            let made = checkout.make(&store).await?;
            // git has no empty folders.
            tokio::fs::create_dir_all(cwd).await.ok();
            Ok(made)
        };
        self.chore(work, move |session, made, batch| {
            let is_set_up = made.map(|(checkout, remarks)| {
                remarks.into_iter().for_each(|remark| session.notice(Level::Warning, remark));
                let work = &mut session.record.header.work;
                (work.branch, work.merges_into) =
                    (Some(checkout.branch.clone()), checkout.from.clone());
                session.record.history.checkout.insert(checkout).is_set_up
            });
            match is_set_up {
                Ok(false) if wanted.has_changed().is_ok() => session.set_up(shell),
                outcome => session.prepared(outcome.map(drop), &wanted, batch),
            }
        });
    }

    fn shell(
        &self,
        purpose: &'static str,
        heard: &mpsc::Sender<Heard>,
        wanted: watch::Receiver<()>,
    ) -> Shell {
        let (folder, env) =
            (self.root().unwrap_or_default(), self.chores.env.clone().unwrap_or_default());
        Shell { session: self.id(), purpose, folder, env, heard: heard.clone(), wanted }
    }

    fn set_up(&mut self, shell: Shell) {
        let project = self
            .setting
            .as_ref()
            .map(|setting| setting.config.config.project(&self.record.header.work.project));
        let (Project { copy, setup, .. }, wanted) =
            (project.unwrap_or_default(), shell.wanted.clone());
        let work = |store: Store, history: History| async move {
            let checkout = history.checkout.unwrap_or_default();
            checkout.mark_retry(&store).await?;
            let copied = checkout.copy_in(copy).await?;
            if let Some(line) = setup {
                let ran = shell.run(&line).await;
                if !ran.passed {
                    let cause = format!(
                        "The worktree's set-up command {}. Put it right, and resume the session to \
                         run it again.",
                        ran.how
                    );
                    checkout.mark_failure(&store).await.ok();
                    return Ok((copied, Err(cause)));
                }
            }
            Ok((copied, checkout.mark_start(&store).await))
        };
        self.chore(work, move |session, outcome, batch| {
            let outcome = outcome.and_then(|(copied, outcome)| {
                if let Some(checkout) = &mut session.record.history.checkout {
                    (checkout.copied, checkout.is_set_up) = (copied, outcome.is_ok());
                }
                outcome
            });
            session.prepared(outcome, &wanted, batch);
        });
    }

    fn prepared(
        &mut self,
        outcome: Result<(), String>,
        wanted: &watch::Receiver<()>,
        batch: &mut Batch,
    ) {
        match outcome {
            _ if wanted.has_changed().is_err() => {}
            Ok(()) => self.stage = Stage::Prepared,
            Err(cause) => {
                self.stage = Stage::Resting;
                self.fail(cause, batch);
            }
        }
    }

    /// Removes the worktree of a closed session if it holds no work, and otherwise says where it is.
    pub fn tidy(&mut self) {
        if self.record.history.checkout.is_none() {
            return;
        }
        let guest = self.chores.guest.take();
        let work = move |store: Store, history: History| async move {
            let Some(checkout) = history.checkout.filter(|checkout| checkout.exists) else {
                return Ok(None);
            };
            let kept = format!(
                "The worktree {} (branch {}) was kept",
                tilde(&checkout.folder),
                checkout.branch
            );
            if let Some(guest) = guest {
                return Ok(Some(format!("{kept}: session {guest} works in it.")));
            }
            Ok(match checkout.holds(&store).await {
                Ok(Some(work)) => Some(format!("{kept}: it has {work}.")),
                Ok(None) => {
                    checkout.remove(&store).await.err().map(|cause| format!("{kept}. {cause}"))
                }
                Err(cause) if checkout.folder.exists() => Some(format!("{kept}. {cause}")),
                Err(_) => {
                    Some(format!("Its worktree is gone. The branch {} was kept.", checkout.branch))
                }
            })
        };
        self.chore(work, |session, kept, _| {
            let kept = kept.unwrap_or_else(Some);
            match (&kept, &mut session.record.history.checkout) {
                (None, Some(checkout)) => (checkout.exists, checkout.is_set_up) = (false, false),
                (Some(kept), _) if session.record.header.work.kept.as_ref() != Some(kept) => {
                    session.notice(Level::Warning, kept)
                }
                _ => {}
            }
            session.record.header.work.kept = kept;
        });
    }

    /// Clears away all that a stopped session has on disk, but for work. Replies with what was kept.
    pub fn leave(&mut self, caller: &Caller) {
        (self.stage, self.checking) = (Stage::Leaving(false), None);
        self.tidy();
        let caller = caller.clone();
        self.chore(
            |store, _| async move { store.delete().await },
            |session, deleted, batch| {
                session.stage = if deleted.is_ok() { Stage::Leaving(true) } else { Stage::Resting };
                let kept = &session.record.header.work.kept;
                batch.replies.push((caller, deleted.map(|()| crate::rpc::Json::of(kept))));
            },
        );
    }
}

impl Hub {
    /// Before a session is closed: notes whether another one needs its worktree.
    pub(super) fn look_for_guest(&mut self, id: SessionId) -> Result<(), String> {
        let folder = self.load(id)?.record.history.checkout.as_ref().map(|own| own.folder.clone());
        let Some(folder) = folder else { return Ok(()) };
        let guest = self.sessions.values().find(|other| {
            let source = other.record.history.checkout.as_ref().map(|theirs| &theirs.source);
            let is_inside = other.record.header.cwd.starts_with(&folder) || source == Some(&folder);
            other.id() != id && other.is_live() && is_inside
        });
        let guest = guest.map(Session::id);
        self.load(id)?.chores.guest = guest;
        Ok(())
    }

    pub(super) fn merge(
        &mut self,
        id: SessionId,
        applies: bool,
        caller: &Caller,
    ) -> Result<(), String> {
        let session = self.load(id)?;
        let checkout = session.record.history.checkout.as_ref().ok_or_else(|| {
            format!("Session {id} has no worktree: its changes are already in its folder.")
        })?;
        let (source, header) = (checkout.source.clone(), &session.record.header);
        session.check_at_rest("merge")?;
        let subject = if header.topic.is_empty() {
            format!("Work of {}", header.name)
        } else {
            format!("{} ({})", header.topic, header.name)
        };
        let work = move |store: Store, history: History| async move {
            let merged = match history.checkout.filter(|checkout| checkout.exists) {
                Some(checkout) => checkout.merge(&store, &subject, applies).await?,
                None => {
                    Merged::Nothing("Nothing to merge: the session has no worktree now.".into())
                }
            };
            match merged {
                // There is nothing to confirm.
                Merged::Nothing(why) if !applies => Err(why),
                merged => Ok(merged),
            }
        };
        session.errand(caller, work, |session, merged, batch| {
            let done = match merged {
                Merged::Work(done) => done,
                Merged::Preview(words) | Merged::Nothing(words) => return words,
            };
            let header = &mut session.record.header;
            (header.work.merged_after, header.work.kept) = (Some(header.turns), None);
            batch.event(header.id, "merge", json!({"into": header.work.merges_into}));
            session.notice(Level::Info, &done);
            done
        })?;
        if applies {
            self.keep_company(&source, &format!("the merge of session {id}"));
        }
        Ok(())
    }

    /// Runs beside the session's chores, so that a long check holds up no diff.
    pub(super) fn check(
        &mut self,
        id: SessionId,
        command: String,
        origin: Origin,
    ) -> Result<(), String> {
        let (heard, inputs) = (self.heard.clone(), self.inputs.clone());
        let session = self.load(id)?;
        session.check_at_rest("check")?;
        if session.checking.is_some() {
            return Err(format!("A check of session {id} is still running."));
        }
        if !session.root()?.is_dir() {
            return Err(format!("The folder of session {id} no longer exists."));
        }
        let (wanting, wanted) = watch::channel(());
        let shell = Shell { env: origin.env, ..session.shell("check", &heard, wanted.clone()) };
        session.checking = Some(wanting);
        session.record.header.work.check = Some(Checked {
            command: command.clone(),
            passed: None,
            how: String::new(),
            millis: 0,
            outdated: false,
        });
        tokio::spawn(async move {
            let ran = shell.run(&command).await;
            let then = move |session: &mut Session, _: &mut Batch| {
                if let Some(check) = session
                    .record
                    .header
                    .work
                    .check
                    .as_mut()
                    .filter(|_| wanted.has_changed().is_ok())
                {
                    (check.passed, check.how, check.millis) =
                        (Some(ran.passed), ran.how, ran.millis);
                    session.checking = None;
                }
            };
            inputs.send(Input::Done(id, Box::new(then))).await.ok();
        });
        Ok(())
    }
}
