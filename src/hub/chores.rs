//! A session's work on its folder. It runs beside the hub, one piece after another, so a slow
//! `git` holds up that session and nothing else.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::pin::Pin;

use serde::Serialize;
use tokio::sync::mpsc;

use super::clients::Caller;
use super::flush::Batch;
use super::session::Session;
use super::worktrees::Stage;
use super::{Hub, Input};
use crate::config::{Checkpoints, Env};
use crate::rpc::Json;
use crate::session::SessionId;
use crate::worktree::{History, Store};

/// What finished work does to its session.
pub type Then = Box<dyn FnOnce(&mut Session, &mut Batch) + Send>;
type Chore = Box<dyn FnOnce(Store, History) -> Pin<Box<dyn Future<Output = Then> + Send>>>;

#[derive(Default)]
pub struct Chores {
    waiting: VecDeque<Chore>,
    running: bool,
    /// That of the last client that could change the session. Without one, git gets the hub's.
    pub env: Option<Env>,
    pub settings: Checkpoints,
    /// Another session that works in this one's worktree.
    pub guest: Option<SessionId>,
}

impl Chores {
    pub fn are_done(&self) -> bool {
        !self.running && self.waiting.is_empty()
    }
}

impl Session {
    /// `work` gets the history as it is when its time has come. Only for a session in a checkout.
    pub fn chore<T: Send + 'static, F: Future<Output = Result<T, String>> + Send + 'static>(
        &mut self,
        work: impl FnOnce(Store, History) -> F + 'static,
        then: impl FnOnce(&mut Session, Result<T, String>, &mut Batch) + Send + 'static,
    ) {
        self.chores.waiting.push_back(Box::new(|store, history| {
            let working = tokio::spawn(work(store, history));
            Box::pin(async {
                let outcome = working.await.unwrap_or_else(|panic| Err(panic.to_string()));
                Box::new(|session: &mut Session, batch: &mut Batch| {
                    session.chores.running = false;
                    then(session, outcome, batch);
                }) as Then
            })
        }));
    }

    /// A chore for a client, which gets what `then` returns, or why the work failed.
    pub fn errand<T, R, F>(
        &mut self,
        caller: &Caller,
        work: impl FnOnce(Store, History) -> F + 'static,
        then: impl FnOnce(&mut Session, T, &mut Batch) -> R + Send + 'static,
    ) -> Result<(), String>
    where
        T: Send + 'static,
        R: Serialize,
        F: Future<Output = Result<T, String>> + Send + 'static,
    {
        if let Stage::Leaving(_) = self.stage {
            return Err(format!("Session {} is being removed", self.id()));
        }
        let caller = caller.clone();
        self.chore(work, |session, outcome, batch| {
            let reply = outcome.map(|value| Json::of(&then(session, value, batch)));
            batch.replies.push((caller, reply));
        });
        Ok(())
    }

    pub fn start_chore(&mut self, data: &std::path::Path, inputs: &mpsc::Sender<Input>) {
        if self.chores.running {
            return;
        }
        let Some(chore) = self.chores.waiting.pop_front() else { return };
        let env = self.chores.env.clone().unwrap_or_else(|| std::env::vars_os().collect());
        let (id, inputs, root) = (self.id(), inputs.clone(), self.root().unwrap_or_default());
        let store = Store::new(data, id, &root, &env, self.chores.settings.max_file_bytes());
        let working = chore(store, self.record.history.clone());
        self.chores.running = true;
        tokio::spawn(async move { inputs.send(Input::Done(id, working.await)).await.ok() });
    }

    /// The top of the checkout that it works in, or why git has nothing to say about it.
    pub fn root(&self) -> Result<PathBuf, String> {
        let header = &self.record.header;
        header.work.root.clone().ok_or_else(|| {
            format!(
                "Session {} has no checkpoints: {} was not in a git repository on this machine \
                 when it started.",
                header.id,
                header.cwd.display()
            )
        })
    }

    /// It must stay in memory, and the hub must stay for it.
    pub fn is_in_use(&self) -> bool {
        self.is_live() || !self.chores.are_done() || self.checking.is_some()
    }
}

impl Hub {
    pub(super) fn chore_done(&mut self, id: SessionId, then: Then) {
        if let Some(session) = self.sessions.get_mut(&id) {
            then(session, &mut self.batch);
            if session.is_removed() {
                self.forget(id);
            }
        }
    }
}
