//! Rewinding a session, and what it hands on to a fork.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use super::Session;
use super::effects::Step;
use super::folder_jobs::{Retract, Task};
use super::lineage::{Branching, Memory};
use super::record::ConversationOrigin;
use crate::api::{AtRest, Changes, Cut, Fork, NewSession, Refusal, Rewind, TurnEntry};
use crate::hub::caller::ReplyTo;
use crate::session::{Level, Occurrence, Point, Text, Tool, ToolCall, ToolStatus};
use crate::worktree::{Checkpoint, Heritage};

/// The title of the item that shows a fork's earlier conversation.
pub const RECAP_TITLE: &str = "The conversation before this fork, in short";

/// Where in the transcript a recollection is to be read.
pub struct Recall {
    pub items: Vec<Range<u32>>,
    pub prompt_item: Option<u32>,
    pub is_marked: bool,
}

/// What a fork takes from the session that it comes from.
pub struct Bequest {
    pub cwd: PathBuf,
    pub topic: String,
    /// The agent's settings and arguments, if it is the same one.
    pub settings: BTreeMap<String, String>,
    pub agent_args: Vec<String>,
    pub branching: Branching,
    pub heritage: Option<Heritage>,
    /// Such as "session 3 after turn 2".
    pub source: String,
    /// The folder has changes of later turns, which the fork's conversation lacks.
    pub has_later_changes: bool,
    /// What the user has undone or reverted of the work that the fork knows.
    pub news: Vec<String>,
}

impl Session {
    pub(super) fn memory(&self) -> Memory {
        let has_past = self.conversation.origin != ConversationOrigin::Unused;
        self.lineage.memory(self.transcript.count(), has_past)
    }

    pub fn turn_entries(&self) -> Vec<TurnEntry> {
        self.lineage.entries()
    }

    fn memory_at(&self, cut: Cut, wanted: AtRest) -> Result<Memory, Refusal> {
        let (id, turns) = (self.id(), self.turns.count);
        let (Cut::Before(turn) | Cut::After(turn)) = cut;
        let is_end = cut == Cut::After(turns);
        match self.lineage.at(cut) {
            _ if is_end && self.turn.is_under_way() => Err(Refusal::InTurn { id, wanted }),
            Err(_) if is_end && !self.memory().items.is_empty() => Ok(self.memory()),
            _ if turn == 0 || turn > turns => Err(Refusal::NoSuchTurn { id, turns }),
            memory => memory,
        }
    }

    pub fn recall(&self, cut: Cut) -> Result<Recall, Refusal> {
        let Memory { items, point } = self.memory_at(cut, AtRest::Fork)?;
        let prompt_item = match cut {
            Cut::Before(turn) => Some(self.lineage.place(turn)?.item),
            Cut::After(_) => None,
        };
        Ok(Recall { items, prompt_item, is_marked: point.is_some() })
    }

    /// The first turn from this one on that still stands, and has no checkpoint.
    fn unrecorded_from(&self, first: u32) -> Option<u32> {
        let unrecorded = self.workspace.history().unrecorded.iter().copied();
        let all = unrecorded.chain(self.lineage.outside_turns());
        all.filter(|turn| *turn >= first && !self.lineage.is_rewound(*turn)).min()
    }

    pub(super) fn rewind(
        &mut self,
        Rewind { turn, keeps_files, recap, applies }: Rewind,
        reply: ReplyTo<Changes>,
        remarks: Vec<String>,
        step: &mut Step,
    ) -> Result<(), Refusal> {
        self.memory_at(Cut::Before(turn), AtRest::Rewind)?;
        if self.lineage.is_rewound(turn) {
            return Err(Refusal::AlreadyRewound(turn));
        }
        self.check_is_at_rest(AtRest::Rewind)?;
        if self.workspace.tasks.is_rewinding() {
            return Err(Refusal::InUse(step.id));
        }
        if !keeps_files {
            let unrecorded =
                if self.root().is_none() { Some(turn) } else { self.unrecorded_from(turn) };
            unrecorded.map_or(Ok(()), |turn| Err(Refusal::NotRecorded(turn)))?;
            self.check_has_folder()?;
        }
        if applies {
            self.lineage.expect_rewind(recap);
        }
        if !keeps_files {
            let what = Retract::Rewind { turn, applies };
            self.workspace.tasks.schedule(Task::Retract { reply, what, remarks });
            return Ok(());
        }
        if applies {
            self.go_back(turn, "The files stay as they are", step);
            self.workspace.tell_later(
                "I rewound our conversation and kept the files, so they may hold changes that you \
                 no longer know of.",
            );
        }
        step.reply(reply, Ok(Changes { turn: Some(turn), ..Changes::default() }));
        Ok(())
    }

    /// Takes the conversation back to before a turn. `files` says what became of those.
    pub(super) fn go_back(&mut self, turn: u32, files: &str, step: &mut Step) {
        let last = self.turns.count;
        self.lineage.rewind(turn..last + 1, self.transcript.count());
        let news = self.lineage.place(turn).map(|place| place.news.clone()).unwrap_or_default();
        self.workspace.go_back(news, |turn| self.lineage.is_rewound(turn));
        self.conversation.origin = ConversationOrigin::Unused;
        self.conversation.is_adopted = false;
        self.turns.forget_ending();
        self.spend.forget_context();
        step.log(Occurrence::Rewind { turn });
        let turns =
            if turn == last { format!("turn {turn}") } else { format!("turns {turn} to {last}") };
        let how = match self.lineage.branching() {
            None => "The agent starts a new conversation",
            Some(Branching { point: Some(_), .. }) => {
                "The agent goes on from its own record of the rest"
            }
            Some(_) => "It cannot go back there itself, so it gets a recap of the rest",
        };
        let text = format!("Rewound: the agent no longer knows {turns} above. {how}. {files}.");
        self.notice(Level::Warning, text, step);
        if self.has_process() && !self.run.is_stopping() {
            self.park(step);
        }
    }

    pub fn bequeath(&self, fork: Fork, new: &NewSession) -> Result<Bequest, Refusal> {
        let (id, turn) = (self.id(), fork.after_turn);
        let memory = self.memory_at(Cut::After(turn), AtRest::Fork)?;
        let is_same_agent = new.agent == self.identity.agent;
        // With no mark, an agent can only copy the whole, and may keep the copy in the old folder.
        let is_whole = turn == self.turns.count
            && memory.items.last().map(|it| it.start)
                == self.memory().items.last().map(|it| it.start);
        let thread = self.conversation.thread.clone().filter(|_| self.conversation.has_history());
        let whole =
            thread.filter(|_| is_whole && !new.worktree).map(|thread| Point { thread, mark: None });
        let point = memory.point.or(whole).filter(|_| is_same_agent);
        let later = self.workspace.history().standing_from(turn + 1);
        let mut bequest = Bequest {
            cwd: self.identity.cwd.clone(),
            topic: self.identity.topic.clone(),
            settings: BTreeMap::new(),
            agent_args: Vec::new(),
            branching: Branching { point, recap: fork.recap },
            has_later_changes: !new.worktree
                && (!later.is_empty() || self.lineage.is_rewound(turn)),
            news: self.workspace.news_for_fork(
                |it| self.lineage.led_to(it, turn),
                |it| self.lineage.is_rewound(it),
            ),
            heritage: new.worktree.then(|| self.heritage(turn, later)).transpose()?,
            source: format!("session {id} after turn {turn}"),
        };
        if is_same_agent {
            bequest.settings = self.settings.for_launch();
            bequest.agent_args.clone_from(&self.identity.agent_args);
        }
        Ok(bequest)
    }

    fn heritage(&self, turn: u32, later: Vec<Checkpoint>) -> Result<Heritage, Refusal> {
        let root = self.root().ok_or_else(|| Refusal::NoRepository(self.identity.cwd.clone()))?;
        self.check_is_at_rest(AtRest::Fork)?;
        if self.workspace.tasks.is_ending_turn() {
            return Err(Refusal::InTurn { id: self.id(), wanted: AtRest::Fork });
        }
        self.unrecorded_from(turn + 1).map_or(Ok(()), |turn| Err(Refusal::FilesUnknown(turn)))?;
        let history = self.workspace.history();
        let is_rewound = |number: &u32| {
            history.undone.contains(number)
                && self.lineage.is_rewound(*number)
                && self.lineage.led_to(*number, turn)
        };
        let numbers = history.turns.iter().map(|it| it.number);
        Ok(Heritage {
            session: self.id(),
            root: root.to_owned(),
            checkout: history.checkout.clone(),
            rewound: numbers.filter(is_rewound).map(Checkpoint::Turn).collect(),
            head: history.turns.iter().find(|it| it.number > turn).and_then(|it| it.head.clone()),
            earlier: history.standing_from(0).into_iter().filter(|it| it.turn() <= turn).collect(),
            later,
        })
    }

    /// A new session begins as a fork.
    pub(super) fn inherit(&mut self, bequest: Bequest, step: &mut Step) {
        let Bequest { cwd, topic, branching, source, has_later_changes, news, .. } = bequest;
        let how = match branching.point {
            Some(_) => "by the agent's own fork",
            None => "from the recap below, which goes with the first prompt",
        };
        self.notice(Level::Info, format!("Forked from {source}, {how}"), step);
        let tool = Tool { title: RECAP_TITLE.into(), status: ToolStatus::Done, ..Tool::default() };
        let key = "\0recap";
        self.transcript.tool(
            ToolCall { key: key.into(), tool, ..ToolCall::default() },
            None,
            step.now,
        );
        self.transcript.output(key, Text::Append(branching.recap.clone()));
        self.identity.topic = topic;
        self.lineage.branch(branching);
        self.workspace.take_over_news(news);
        if cwd != self.identity.cwd {
            let (old, new) = (cwd.display(), self.identity.cwd.display());
            self.workspace.tell_later(&format!(
                "You now work in {new}, which is a copy of the files. Use no path in {old} any more."
            ));
        } else if has_later_changes {
            let text = "The folder has changed since that turn. A worktree would have the files as they were.";
            self.notice(Level::Warning, text, step);
            self.workspace
                .tell_later("The files have changed since then. Read them before you edit.");
        }
    }
}
