//! From `initialize` to an open thread.

use jiff::Timestamp;
use serde_json::Value;

use super::retries::Sent;
use super::sandbox::{self, Trial};
use super::wire::calls::{self, Capabilities, ClientInfo, ItemsView, Muted, Params};
use super::wire::items::ItemKind;
use super::wire::replies::{
    self, AccountStatus, ConfigReply, Model, ModelPage, OpenedThread, ServerInfo, ThreadPage,
    TurnPage,
};
use super::{Call, Codex, non_empty};
use crate::agent::connection::{Dialect, Port, START_TIMEOUT, explain};
use crate::agent::{Handed, Purpose, Streams};
use crate::rpc::Fault;
use crate::session::{Control, Event, Level, Mode, Point, Prose, Text, Thread};

const MESSAGE_DELTAS: [Muted; 2] = [Muted::Message, Muted::Plan];
const OTHER_DELTAS: [Muted; 5] = [
    Muted::ReasoningSummary,
    Muted::SummaryPart,
    Muted::Reasoning,
    Muted::CommandOutput,
    Muted::FileChangeOutput,
];
/// How many turns of a conversation begun elsewhere are shown.
const HISTORY_TURNS: u64 = 100;
/// A list ends here even if Codex offers more pages.
const MAX_LISTED: usize = 10_000;

pub struct ModelPages {
    models: Vec<Model>,
    /// The thread is opened only after the last page.
    holds_opening: bool,
}

impl Codex {
    pub(super) fn initialize(&mut self, port: &mut Port) {
        // The turn's whole diff is sent again after every change, and we never read it.
        let mut muted = vec![Muted::TurnDiff];
        if self.opening.streams != Streams::All {
            muted.extend(OTHER_DELTAS);
        }
        if self.opening.streams == Streams::Nothing {
            muted.extend(MESSAGE_DELTAS);
        }
        let params = calls::Initialize {
            client_info: ClientInfo {
                name: "watchdeck".into(),
                version: env!("CARGO_PKG_VERSION").into(),
            },
            // Ending a turn's commands, and plan mode, are experimental methods.
            capabilities: Capabilities {
                experimental_api: true,
                opt_out_notification_methods: muted,
            },
        };
        self.call_slow(params, Call::Initialize, port);
    }

    /// Makes a call that may take as long as a start does.
    fn call_slow<P: Params>(&mut self, params: P, waiting: Call, port: &mut Port) {
        self.send(Sent::new(&params, Some(START_TIMEOUT)), waiting, port);
    }

    pub(super) fn initialized(&mut self, server: &ServerInfo, port: &mut Port) {
        let product = server.user_agent.split(' ').next().unwrap_or_default();
        self.version = product.split_once('/').map(|(_, version)| version.to_owned());
        port.notify(calls::INITIALIZED, Value::Null);
        if self.guest.is_some() {
            return self.join(port);
        }
        if self.opening.purpose == Purpose::List {
            return self.list_threads(Vec::new(), None, port);
        }
        // An effort can be checked only against the models, so then the opening waits for them.
        let holds_opening = self.opening.settings.contains_key(Control::EFFORT);
        let config = calls::ReadConfig { cwd: non_empty(&self.opening.cwd), include_layers: true };
        self.call(config, Call::Config, port);
        if !holds_opening {
            self.call(calls::ReadAccount {}, Call::Account, port);
        }
        let pages = ModelPages { models: Vec::new(), holds_opening };
        self.call(calls::ListModels { cursor: None }, Call::Models(pages), port);
    }

    fn list_threads(&mut self, earlier: Vec<Thread>, cursor: Option<String>, port: &mut Port) {
        let params = calls::ListThreads { cwd: self.opening.cwd.clone(), limit: 100, cursor };
        self.call(params, Call::List(earlier), port);
    }

    pub(super) fn read_threads(&mut self, mut all: Vec<Thread>, page: ThreadPage, port: &mut Port) {
        let earlier = all.len();
        all.extend(threads(&page));
        match page.next_cursor.filter(|_| has_room(earlier, all.len())) {
            Some(cursor) => self.list_threads(all, Some(cursor), port),
            None => port.emit(Event::Threads(all)),
        }
    }

    pub(super) fn read_models(&mut self, mut pages: ModelPages, page: ModelPage, port: &mut Port) {
        let earlier = pages.models.len();
        pages.models.extend(page.data);
        if page.next_cursor.is_some() && has_room(earlier, pages.models.len()) {
            let params = calls::ListModels { cursor: page.next_cursor };
            return self.call(params, Call::Models(pages), port);
        }
        self.settings.models = pages.models.into_iter().filter(|model| !model.hidden).collect();
        self.publish_settings(port);
        if pages.holds_opening {
            self.call(calls::ReadAccount {}, Call::Account, port);
        }
    }

    pub(super) fn read_config(&mut self, reply: &ConfigReply, port: &mut Port) {
        if let Some(config) = &reply.config {
            self.settings.workspace_write = config.sandbox_workspace_write.clone();
        }
        self.find_rules(&reply.layers, port);
    }

    pub(super) fn check_account(&mut self, status: &AccountStatus, port: &mut Port) {
        // Signed out, a turn would start all the same and fail only after its retries.
        if status.account.is_null() && status.requires_openai_auth {
            let cause = "Codex is not signed in. Run `codex login`, then restart the session.";
            port.emit(Event::Broken(cause.into()));
        } else if self.opening.switching && self.thread.is_empty() {
            let params = calls::ReadConfig { cwd: None, include_layers: false };
            self.call(params, Call::Provider, port);
        } else {
            self.open(port);
        }
    }

    /// A resumed thread keeps its old provider and model whatever the new process is set to.
    pub(super) fn read_provider(&mut self, reply: ConfigReply, port: &mut Port) {
        let config = reply.config.as_ref();
        self.provider =
            config.map(|config| non_empty(&config.model_provider).unwrap_or("openai".into()));
        if let Some(model) = config.and_then(|config| non_empty(&config.model)) {
            self.opening.settings.entry(Control::MODEL.into()).or_insert(model);
        }
        self.open(port);
    }

    fn open(&mut self, port: &mut Port) {
        if self.opening.mode() == Mode::SANDBOX {
            self.call_slow(sandbox::trial(&self.opening), Call::Trial(Trial::BeforeOpening), port);
        } else {
            self.open_thread(port);
        }
    }

    pub(super) fn open_thread(&mut self, port: &mut Port) {
        let mut params = match self.thread_settings() {
            Ok(params) => params,
            Err(cause) => return port.emit(Event::Broken(cause)),
        };
        for (key, table) in self.opening.servers.iter().map(Handed::for_codex) {
            params.config.insert(key, table);
            // Left to itself, Codex soon starts the first turn without a slow server's tools.
            params.config.insert("mcp_optional_startup_grace_ms".into(), 15_000.into());
        }
        let thread = match &self.opening.purpose {
            _ if !self.thread.is_empty() => &self.thread,
            Purpose::Resume(thread) | Purpose::Adopt(thread) => thread,
            Purpose::Fork(Point { thread, mark }) => {
                let fork = params.resume(thread.clone(), true).fork(None, mark.clone());
                return self.call_slow(fork, Call::ForkThread, port);
            }
            _ => return self.call_slow(params, Call::StartThread, port),
        };
        // Only the whole reply has the diff of a change that is still being asked about.
        let exclude_turns = self.opening.call_timeout.is_none();
        let params = params.resume(thread.clone(), exclude_turns);
        self.call_slow(params.clone(), Call::ResumeThread(params), port);
    }

    pub(super) fn resumed(
        &mut self,
        params: calls::ResumeThread,
        outcome: Result<OpenedThread, Fault>,
        port: &mut Port,
    ) {
        let is_bound_elsewhere = |provider: &mut String| match &outcome {
            Ok(reply) => !reply.model_provider.is_empty() && reply.model_provider != *provider,
            Err(fault) => replies::is_provider_missing(fault),
        };
        if let Some(provider) = self.provider.take_if(is_bound_elsewhere) {
            return self.call_slow(params.fork(Some(provider), None), Call::ForkThread, port);
        }
        match outcome {
            Ok(reply) => self.opened(&reply, port),
            Err(fault) => self.not_resumed(&fault, port),
        }
    }

    /// A new thread is where Codex put it, so no later resume has to move it.
    pub(super) fn started(&mut self, reply: &OpenedThread, port: &mut Port) {
        self.provider = None;
        self.opened(reply, port);
    }

    pub(super) fn not_resumed(&mut self, fault: &Fault, port: &mut Port) {
        if matches!(self.opening.purpose, Purpose::Fork(_)) && self.thread.is_empty() {
            self.opening.purpose = Purpose::New;
            port.emit(Event::NotForked(explain(fault)));
        }
        // A thread that has had no turn cannot be resumed, and there is nothing in it to lose.
        if self.opening.purpose == Purpose::New && self.seen_turns.is_empty() {
            self.thread.clear();
            self.open(port);
        } else {
            port.emit(Event::Broken(explain(fault)));
        }
    }

    pub(super) fn opened(&mut self, reply: &OpenedThread, port: &mut Port) {
        let Some(thread) = non_empty(&reply.thread.id) else {
            return port.emit(Event::Broken("Codex opened a thread with no id".into()));
        };
        self.thread = thread;
        self.read_thread(reply);
        if let Some(cause) = self.drop_unoffered_effort() {
            // An old conversation must stay within reach even if its model has lost an effort.
            if self.opening.purpose == Purpose::New && self.deferred.is_none() {
                return port.emit(Event::Broken(cause));
            }
            port.notice(Level::Warning, cause);
        }
        self.catch_up(&reply.thread.turns, port);
        if let Some(deferred) = self.deferred.take() {
            self.rejoin_children(port);
            self.become_ready(port);
            deferred.into_iter().for_each(|intent| self.intent(intent, port));
        } else if matches!(self.opening.purpose, Purpose::Adopt(_)) {
            let params = calls::ListTurns {
                thread_id: self.thread.clone(),
                limit: HISTORY_TURNS,
                items_view: ItemsView::Full,
            };
            self.call(params, Call::History, port);
        } else {
            self.become_ready(port);
        }
    }

    pub(super) fn show_history(&mut self, page: &TurnPage, port: &mut Port) {
        if page.next_cursor.is_some() {
            port.notice(Level::Info, format!("Only the last {HISTORY_TURNS} turns are shown"));
        }
        let thread = self.thread.clone();
        for item in page.data.iter().rev().flat_map(|turn| &turn.items) {
            if let ItemKind::UserMessage { content } = &item.kind {
                let words: Vec<&str> = content.iter().map(|block| block.text.as_str()).collect();
                let key = item.id.clone();
                let text = Text::Append(words.join("\n"));
                port.emit(Event::Prose { key, kind: Prose::Prompt, by: None, text });
            } else {
                self.item(&thread, item, true, port);
            }
        }
        self.become_ready(port);
    }

    fn become_ready(&mut self, port: &mut Port) {
        if self.opening.mode() == Mode::SANDBOX && self.seen_turns.is_empty() {
            let roots = &self.settings.workspace_write.writable_roots;
            sandbox::explain_limits(&self.opening, roots, self.exemptions.has_any(), port);
        }
        self.publish_settings(port);
        let (thread, version) = (self.thread.clone(), self.version.clone());
        port.emit(Event::Ready { thread, version, resumable: true, meters_mid_turn: true });
    }
}

/// Whether to read another page, now that the last one took a list from `earlier` rows to `rows`.
fn has_room(earlier: usize, rows: usize) -> bool {
    earlier < rows && rows < MAX_LISTED
}

fn threads(page: &ThreadPage) -> Vec<Thread> {
    let thread = |thread: &replies::Thread| {
        Some(Thread {
            id: non_empty(&thread.id)?,
            title: non_empty(&thread.name).unwrap_or_else(|| thread.preview.clone()),
            updated_at: time(thread.updated_at),
        })
    };
    page.data.iter().filter_map(thread).collect()
}

pub fn time(seconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_second(seconds?).ok()
}
