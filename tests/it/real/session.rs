//! One real agent's session, driven through the command line.

use std::fs;
use std::ops::Deref;
use std::path::Path;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Home, poll, signal, until};

/// A home for real agents.
pub struct Rig(pub Home);

impl Deref for Rig {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.0
    }
}

impl Rig {
    /// With one agent, whose requests to the model are recorded.
    pub fn with(agent: &str) -> Rig {
        let home = Home::new();
        let log = json!(home.root.join("model.jsonl"));
        home.real(agent).config(&format!("env.MOCK_LOG = {log}"));
        Rig(home)
    }

    #[track_caller]
    pub fn start(&self, agent: &str, options: &[&str]) -> Session<'_> {
        Session { home: self, id: self.ok(&[&["new", "-a", agent], options].concat()) }
    }

    pub fn has(&self, file: &str) -> bool {
        self.project.join(file).exists()
    }

    /// The body of each request to the model, but for those about a title, which offer no tools.
    pub fn turn_requests(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.root.join("model.jsonl")).unwrap_or_default();
        let requests = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let of_a_turn = |request: &Value| {
            request["path"] == "/v1/responses" || request["body"]["tools"][0].is_object()
        };
        requests.filter(of_a_turn).map(|mut request| request["body"].take()).collect()
    }

    pub fn last_model_request(&self) -> Value {
        self.turn_requests().pop().unwrap()
    }

    /// The command lines of the agents, their models and their commands, known by their folder.
    pub fn agent_processes(&self) -> Vec<String> {
        let command_line = |process: &Path| {
            fs::read_link(process.join("cwd")).ok().filter(|cwd| cwd.starts_with(&self.project))?;
            Some(fs::read_to_string(process.join("cmdline")).ok()?.replace('\0', " "))
        };
        let is_agents = |line: &String| !line.starts_with(crate::support::BINARY);
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter_map(|entry| command_line(&entry.path())).filter(is_agents).collect()
    }

    pub fn is_running(&self, command: &str) -> bool {
        self.agent_processes().iter().any(|line| line.trim_end() == command)
    }
}

pub struct Session<'a> {
    pub home: &'a Rig,
    pub id: String,
}

impl Session<'_> {
    #[track_caller]
    pub fn ok(&self, verb: &str, args: &[&str]) -> String {
        self.home.ok(&[&[verb, &self.id], args].concat())
    }

    pub fn show(&self) -> Value {
        self.home.json(&["show", &self.id])
    }

    #[track_caller]
    pub fn until(&self, field: &str, value: impl Into<Value>) {
        let value = value.into();
        let held = poll(|| (self.show()[field] == value).then_some(()));
        assert!(held.is_some(), "{field} never became {value}: {}", self.story());
    }

    /// All that explains a failure.
    pub fn story(&self) -> String {
        format!("{}\n{}", self.show(), self.ok("export", &[]))
    }

    #[track_caller]
    pub fn set(&self, option: &str, value: &str) {
        self.ok("set", &[option, value]);
    }

    #[track_caller]
    pub fn set_mode(&self, mode: &str) {
        self.set("mode", mode);
        self.until("mode", mode);
    }

    /// The next request, or nothing once the session is idle.
    #[track_caller]
    pub fn next_request(&self) -> Option<Value> {
        loop {
            match self.home.wait(&self.id).as_str() {
                "idle" => return None,
                state => assert_eq!(state, "waiting", "{}", self.story()),
            }
            let open = self.home.json(&["approvals"]);
            let id = self.show()["id"].take();
            let own = open.as_array().unwrap().iter().find(|one| one["session"] == id);
            if own.is_some() {
                return own.cloned();
            }
        }
    }

    /// Sends a prompt and returns the request that it must lead to.
    #[track_caller]
    pub fn ask(&self, prompt: &str) -> Value {
        self.ok("send", &[prompt]);
        self.next_request().unwrap_or_else(|| panic!("{prompt:?} did not ask: {}", self.story()))
    }

    /// Answers every request with `approve` or `decline` until it is idle, and returns them.
    #[track_caller]
    pub fn finish(&self, verb: &str) -> Vec<Value> {
        let mut asked = Vec::new();
        while let Some(request) = self.next_request() {
            self.home.ok(&[verb, id(&request)]);
            asked.push(request);
        }
        assert_eq!(self.show()["outcome"], "completed", "{}", self.story());
        asked
    }

    /// Runs a turn in which exactly these kinds of request come and are accepted.
    #[track_caller]
    pub fn accept(&self, prompt: &str, kinds: &[&str]) -> Vec<Value> {
        self.turn(prompt, "approve", kinds)
    }

    #[track_caller]
    pub fn decline(&self, prompt: &str, kinds: &[&str]) -> Vec<Value> {
        self.turn(prompt, "decline", kinds)
    }

    #[track_caller]
    pub fn unasked(&self, prompt: &str) {
        self.decline(prompt, &[]);
    }

    #[track_caller]
    fn turn(&self, prompt: &str, verb: &str, kinds: &[&str]) -> Vec<Value> {
        self.ok("send", &[prompt]);
        let asked = self.finish(verb);
        let came: Vec<&str> = asked.iter().map(|request| text(&request["kind"])).collect();
        assert_eq!(came, kinds, "{prompt:?}: {}", self.story());
        asked
    }

    /// The transcript's items of one type.
    pub fn items(&self, kind: &str) -> Vec<Value> {
        let lines = self.ok("export", &["--format", "jsonl"]);
        let items = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        items.filter(|item| item["type"] == kind).collect()
    }

    pub fn texts(&self, kind: &str) -> Vec<String> {
        self.items(kind).iter().map(|item| text(&item["text"]).trim().to_owned()).collect()
    }

    pub fn last_tool(&self) -> Value {
        self.items("tool").pop().unwrap_or_else(|| panic!("no tool ran: {}", self.story()))
    }

    /// Input, cached and output tokens.
    pub fn tokens(&self) -> [u64; 3] {
        counts(&self.show()["tokens"])
    }

    pub fn kill_agent(&self) {
        signal(self.show()["pid"].as_u64().unwrap() as u32, Signal::KILL);
        self.until("state", "failed");
        until("the agent's processes have gone", || self.home.agent_processes().is_empty());
    }
}

pub fn counts(tokens: &Value) -> [u64; 3] {
    ["input", "cache_read", "output"].map(|kind| tokens[kind].as_u64().unwrap())
}

/// What the rig's model reports for this many responses.
pub fn responses(count: u64) -> [u64; 3] {
    [1000 * count, 400 * count, 200 * count]
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

pub fn id(request: &Value) -> &str {
    text(&request["id"])
}

#[track_caller]
pub fn assert_has(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "no {part:?} in {whole}");
}
