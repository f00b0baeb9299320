//! From `initialize` to an open session.

use serde_json::{Value, json};

use super::modes::{is_sandbox, session_meta};
use super::{Acp, Call, Phase, sandbox};
use crate::agent::connection::{Port, START_TIMEOUT};
use crate::agent::{Purpose, list, some_text, text};
use crate::profile::Profile;
use crate::session::{Event, Level, Point, Thread};

/// An agent that offers more pages of conversations than this is in a loop.
const MAX_PAGES: usize = 100;

impl Acp {
    pub(super) fn initialize(&mut self, port: &mut Port) {
        let params = json!({
            "protocolVersion": 1,
            "clientInfo": {"name": "watchdeck", "version": env!("CARGO_PKG_VERSION")},
            "clientCapabilities": {
                "fs": {"readTextFile": false, "writeTextFile": false},
                "terminal": false,
                "auth": {"terminal": true},
                "elicitation": {"form": {}, "url": {}},
                "session": {"notices": {}, "compaction": {}},
                "_meta": {"terminal_output": true},
            },
        });
        let call = port.call_within("initialize", params, Some(START_TIMEOUT));
        self.calls.insert(call, Call::Initialize);
    }

    fn can(&self, method: &str) -> bool {
        let capabilities = &self.agent["agentCapabilities"];
        match method {
            "load" => capabilities["loadSession"] == true,
            _ => capabilities["sessionCapabilities"][method].is_object(),
        }
    }

    pub(super) fn open(&mut self, agent: Value, port: &mut Port) {
        self.profile = Profile::identify(
            text(&agent["agentInfo"]["name"]),
            text(&agent["agentInfo"]["version"]),
        );
        self.agent = agent;
        if let Some(version) =
            self.agent["protocolVersion"].as_u64().filter(|&version| version != 1)
        {
            let cause = format!("The agent speaks ACP version {version}, and watchdeck version 1");
            return port.emit(Event::Broken(cause));
        }
        self.usage.open(&self.profile.counting, self.opening.purpose != Purpose::New);
        self.open_session(port);
    }

    pub(super) fn open_session(&mut self, port: &mut Port) {
        let takes_http = self.agent["agentCapabilities"]["mcpCapabilities"]["http"] == true;
        let mut servers = Vec::new();
        for handed in &self.opening.servers {
            match handed.for_acp(takes_http) {
                Some(server) => servers.push(server),
                None => port.notice(
                    Level::Warning,
                    format!(
                        "This agent takes no MCP server over HTTP, so it lacks {}",
                        handed.server.name
                    ),
                ),
            }
        }
        let mut params = json!({"cwd": self.opening.cwd, "mcpServers": servers});
        if let Some(obstacle) = &self.opening.sandbox.obstacle
            && is_sandbox(self.profile, self.opening.mode())
        {
            return port
                .emit(Event::Broken(format!("{obstacle}. The mode `edits` needs no sandbox.")));
        }
        if let Some(meta) = session_meta(self.profile, self.opening.mode(), &self.opening) {
            params["_meta"] = meta;
        }
        let (methods, thread): (&[&str], _) = match &self.opening.purpose {
            Purpose::New => (&["new"], None),
            Purpose::Resume(thread) => (&["resume", "load"], Some(thread)),
            Purpose::Adopt(thread) => (&["load", "resume"], Some(thread)),
            Purpose::Fork(point) => return self.fork(point.clone(), params, port),
            Purpose::List => return self.list(port),
        };
        let Some(method) = methods.iter().find(|method| thread.is_none() || self.can(method))
        else {
            let cause = "This agent cannot resume a conversation; start a new session instead";
            return port.emit(Event::Broken(cause.into()));
        };
        if let Some(thread) = thread {
            params["sessionId"] = thread.as_str().into();
            self.session = Some(thread.clone());
        }
        let shows_history = !matches!(self.opening.purpose, Purpose::Resume(_));
        self.phase = Phase::Opening { shows_history };
        let call = port.call_within(&format!("session/{method}"), params, Some(START_TIMEOUT));
        self.calls.insert(call, Call::Open);
    }

    fn fork(&mut self, Point { thread, mark }: Point, mut params: Value, port: &mut Port) {
        if !self.can("fork") || !self.profile.forking.is_tried {
            return self.not_forked("it is not known to fork a conversation".into(), port);
        }
        params["sessionId"] = thread.into();
        if let Some(mark) = mark {
            params["_meta"]["jetbrains"]["air"]["fork"] = json!({"version": 1, "messageId": mark});
        }
        self.phase = Phase::Opening { shows_history: false };
        let call = port.call_within("session/fork", params, Some(START_TIMEOUT));
        self.calls.insert(call, Call::Fork);
    }

    pub(super) fn not_forked(&mut self, cause: String, port: &mut Port) {
        port.emit(Event::NotForked(cause));
        self.opening.purpose = Purpose::New;
        self.usage.open(&self.profile.counting, false);
        self.open_session(port);
    }

    fn list(&mut self, port: &mut Port) {
        if !self.can("list") {
            let cause = "This agent does not list its conversations; pass an id with --thread";
            return port.emit(Event::Broken(cause.into()));
        }
        let call = port.call("session/list", json!({"cwd": self.opening.cwd}));
        self.calls.insert(call, Call::List { threads: Vec::new(), pages: 0 });
    }

    /// `page` is number `pages`, and those before it held `threads`.
    pub(super) fn listed(
        &mut self,
        mut threads: Vec<Thread>,
        pages: usize,
        page: &Value,
        port: &mut Port,
    ) {
        let mut new = threads_on(page);
        new.retain(|thread| threads.iter().all(|known| known.id != thread.id));
        threads.append(&mut new);
        let Some(cursor) = some_text(&page["nextCursor"]).filter(|_| pages < MAX_PAGES) else {
            return port.emit(Event::Threads(threads));
        };
        let call = port.call("session/list", json!({"cwd": self.opening.cwd, "cursor": cursor}));
        self.calls.insert(call, Call::List { threads, pages });
    }

    pub(super) fn opened(&mut self, session: &Value, port: &mut Port) {
        self.session = self.session.take().or_else(|| some_text(&session["sessionId"]));
        if self.session.is_none() {
            return port.emit(Event::Broken("The agent opened a session with no id".into()));
        }
        self.tools.abandon_open(port);
        self.phase = Phase::Configuring;
        self.configure(session, port);
    }

    pub(super) fn become_ready(&mut self, port: &mut Port) {
        self.phase = Phase::Ready;
        if is_sandbox(self.profile, self.opening.mode()) {
            sandbox::explain(&self.opening, port);
        }
        self.publish_settings(port);
        self.usage.become_ready(&self.profile.counting, port);
        port.emit(Event::Ready {
            thread: self.session.clone().unwrap_or_default(),
            version: some_text(&self.agent["agentInfo"]["version"]),
            resumable: self.can("resume") || self.can("load"),
            meters_mid_turn: self.profile.counting.mid_turn,
        });
    }
}

fn threads_on(page: &Value) -> Vec<Thread> {
    let thread = |session: &Value| {
        Some(Thread {
            id: some_text(&session["sessionId"])?,
            title: text(&session["title"]).to_owned(),
            updated_at: text(&session["updatedAt"]).parse().ok(),
        })
    };
    list(&page["sessions"]).iter().filter_map(thread).collect()
}
