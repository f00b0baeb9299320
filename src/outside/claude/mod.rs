//! Claude Code in its own terminal. Its registry tells who runs and whether it works, its
//! transcript what was said, and a hook what it asks.

mod card;
mod prompts;
mod registry;
mod transcript;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::Value;
use tokio::sync::mpsc;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;

use self::prompts::Prompts;
use self::registry::Status;
pub use self::registry::{Entry, registered};
use self::transcript::Fold;
use super::history::History;
use super::listener::Hook;
use super::tail::Tail;
use super::{Announcer, CAME_SECOND, Link, SEARCH_PAUSE, WORKING_PAUSE, homes, ready, terminal_of};
use crate::agent::{Order, some_text, text};
use crate::config::Paths;
use crate::session::{Answer, Event, Intent, Level, Native, ToolStatus};

pub async fn watch(paths: &Paths, mut hooks: mpsc::Receiver<Hook>, announcer: Announcer) {
    let mut followed: HashMap<String, mpsc::Sender<Hook>> = HashMap::new();
    let (mut followers, mut hook) = (JoinSet::new(), None::<Hook>);
    loop {
        while followers.try_join_next().is_some() {}
        followed.retain(|_, follower| !follower.is_closed());
        let paths = paths.clone();
        let search = move || {
            Vec::from_iter(
                homes::watched(Native::Claude, &paths).iter().flat_map(|it| registered(it)),
            )
        };
        for entry in spawn_blocking(search).await.unwrap_or_default() {
            if entry.has_terminal() && !followed.contains_key(&entry.session_id) {
                let (follower, hooks) = mpsc::channel(16);
                followed.insert(entry.session_id.clone(), follower);
                followers.spawn(follow(entry, hooks, announcer.clone()));
            }
        }
        if let Some(hook) = hook.take()
            && let Some(follower) = followed.get(text(&hook.payload["session_id"]))
        {
            follower.try_send(hook).ok();
        }
        hook = tokio::time::timeout(SEARCH_PAUSE, hooks.recv()).await.ok().flatten();
    }
}

/// A terminal in which nothing has been said yet is not shown.
async fn await_first_words(entry: &mut Entry, hooks: &mpsc::Receiver<Hook>) -> Option<()> {
    let mut transcript = entry.find_transcript().map(Tail::new);
    while entry.status != Status::Busy && hooks.is_empty() {
        while let Some(tail) = &mut transcript
            && let Some(lines) = tail.read().await
        {
            if lines.iter().any(|line| line["type"] == "assistant") {
                return Some(());
            }
        }
        sleep(SEARCH_PAUSE / 2).await;
        entry.refresh().then_some(())?;
        // A short turn can be over before its transcript is written.
        if transcript.is_none() && entry.has_just_changed() {
            transcript = entry.find_transcript().map(Tail::new);
        }
    }
    Some(())
}

async fn follow(
    mut entry: Entry,
    mut hooks: mpsc::Receiver<Hook>,
    announcer: Announcer,
) -> Option<()> {
    await_first_words(&mut entry, &hooks).await?;
    let terminal = terminal_of(Native::Claude, Some(entry.process()));
    let link = announcer.announce(terminal, &entry.session_id, entry.cwd.clone()).await?;
    let (files, fold, prompts, declined) = Default::default();
    let mut follower = Follower { entry, link, files, fold, prompts, declined };
    follower.show_history().await;
    while follower.look().await {
        let is_at_work = follower.fold.is_in_turn() || !follower.prompts.is_empty();
        tokio::select! {
            Some(hook) = hooks.recv() => follower.take_hook(hook).await,
            order = follower.link.orders.recv() => {
                let Order::Do(intent) = order? else { break };
                follower.obey(intent).await;
            }
            () = sleep(if is_at_work { WORKING_PAUSE } else { SEARCH_PAUSE }) => {}
        }
    }
    Some(())
}

/// The transcript, and those of its sub-agents with their names.
#[derive(Default)]
struct Files {
    main: Option<PathBuf>,
    tails: BTreeMap<PathBuf, (Tail, Option<String>)>,
}

impl Files {
    fn find(&mut self, entry: &Entry) {
        self.main = self.main.take().or_else(|| entry.find_transcript());
        let Some(main) = &self.main else { return };
        self.tails.entry(main.clone()).or_insert_with(|| (Tail::new(main.clone()), None));
        let files = std::fs::read_dir(main.with_extension("").join("subagents"));
        for file in files.into_iter().flatten().flatten().map(|file| file.path()) {
            if file.extension().is_some_and(|it| it == "jsonl") {
                self.tails
                    .entry(file)
                    .or_insert_with_key(|it| (Tail::new(it.clone()), Some(name_of(it))));
            }
        }
    }
}

fn name_of(sub_agent: &Path) -> String {
    let about = std::fs::read(sub_agent.with_extension("meta.json")).unwrap_or_default();
    let about: Value = serde_json::from_slice(&about).unwrap_or_default();
    some_text(&about["description"])
        .or(some_text(&about["agentType"]))
        .unwrap_or("sub-agent".into())
}

struct Follower {
    entry: Entry,
    link: Link,
    files: Files,
    fold: Fold,
    prompts: Prompts,
    /// We have declined these calls, which have no result yet.
    declined: HashSet<String>,
}

impl Follower {
    async fn show_history(&mut self) {
        let mut history = History::new(self.link.since);
        self.files.find(&self.entry);
        for (tail, by) in self.files.tails.values_mut() {
            while let Some(lines) = tail.read().await {
                for line in &lines {
                    history.add(
                        text(&line["timestamp"]).parse().ok(),
                        self.fold.read(line, by.as_deref()),
                    );
                }
            }
        }
        self.fold.end_history();
        let mut events = history.into_events();
        events.push(ready(&self.entry.session_id, self.entry.version.clone()));
        if self.entry.status == Status::Waiting && !self.fold.open_calls.is_empty() {
            self.fold.begin_turn(&mut events);
        }
        self.link.send(events).await;
    }

    /// Tells whether the terminal still has the conversation.
    async fn look(&mut self) -> bool {
        let before = self.entry.status_updated_at;
        let is_there = self.entry.refresh();
        let is_stirring = self.fold.is_in_turn() || self.entry.status_updated_at != before;
        if is_stirring {
            self.files.find(&self.entry);
        }
        let (mut events, now) = (Vec::new(), Instant::now());
        for (tail, by) in
            self.files.tails.values_mut().filter(|(_, by)| is_stirring || by.is_none())
        {
            while let Some(lines) = tail.read().await {
                for line in &lines {
                    let told = self.fold.read(line, by.as_deref());
                    let at = text(&line["timestamp"]).parse().ok().filter(|_| !told.is_empty());
                    events.extend(at.map(Event::Recorded).into_iter().chain(told));
                }
            }
            events.extend(tail.take_complaint().map(|it| Event::Notice(Level::Warning, it)));
        }
        events.extend(self.check_declines(&events));
        // A card goes before its call gets its result, which then has the last word.
        let mut cards = Vec::new();
        self.prompts.review(&self.entry, &self.fold.open_calls, now, &mut cards);
        let (gone, new): (Vec<_>, Vec<_>) =
            cards.into_iter().partition(|it| matches!(it, Event::Withdrawn(_)));
        events.splice(..0, gone);
        events.extend(new);
        if self.fold.is_in_turn() {
            events.extend(self.prompts.explain(&self.entry, &self.fold.open_calls, now));
        }
        self.fold.follow_status(
            if is_there { self.entry.status } else { Status::Idle },
            now,
            &mut events,
        );
        self.link.send(events).await;
        is_there
    }

    /// Claude ignores an answer that comes just after the terminal's, and says nothing.
    fn check_declines(&mut self, events: &[Event]) -> Option<Event> {
        let has_run = |event: &Event| match event {
            Event::Tool(call) if !call.tool.status.is_open() && self.declined.remove(&call.key) => {
                call.tool.status == ToolStatus::Done || call.tool.exit_code.is_some()
            }
            _ => false,
        };
        events.iter().any(has_run).then(|| Event::Notice(Level::Warning, CAME_SECOND.into()))
    }

    async fn take_hook(&mut self, hook: Hook) {
        let mut events = Vec::new();
        self.fold.note_mode(text(&hook.payload["permission_mode"]), &mut events);
        self.fold.begin_turn(&mut events);
        self.prompts.add(hook).await;
        self.link.send(events).await;
    }

    async fn obey(&mut self, intent: Intent) {
        let (key, answer, note) = match intent {
            Intent::Answer { key, answer } => (key, answer, None),
            Intent::DeclineWithNote { key, note } => (key, Answer::Decline, Some(note)),
            Intent::Leave(key) => return self.prompts.leave(key),
            _ => return,
        };
        match self.prompts.answer(key, &answer, note.as_deref()).await {
            Some(call) => self.declined.extend((answer == Answer::Decline).then_some(call)),
            None => self.link.send(vec![Event::Notice(Level::Warning, CAME_SECOND.into())]).await,
        }
    }
}

#[cfg(any(test, fuzzing))]
pub fn fuzz(records: &[Value]) -> Vec<Event> {
    use crate::session::Ask;

    let (mut fold, mut events) = (Fold::default(), Vec::new());
    for record in records {
        events.extend(fold.read(record, None));
        if record["hook_event_name"] == "PermissionRequest" {
            let request = card::request(&card::call(record), record);
            let behavior = |answer| {
                card::reply(record, &answer, None)["hookSpecificOutput"]["decision"]["behavior"]
                    .take()
            };
            assert_eq!(behavior(Answer::Decline), "deny");
            (0..request.choices.len())
                .for_each(|it| assert_eq!(behavior(Answer::Choose(it)), "allow"));
            if let Ask::Question(form) = &request.ask {
                let values = form.fields.iter().map(|it| (it.id.clone(), "yes".into()));
                assert_eq!(behavior(Answer::Form(values.collect())), "allow");
            }
            events.push(Event::Asked(Box::new(request)));
        }
    }
    events
}
