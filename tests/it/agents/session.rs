//! One agent's session in a git repository, driven through the command line.

use std::fs;

use serde_json::{Value, json};

use super::table::Agent;
use crate::support::Home;

const ID: &str = "1";

const RULES: &str = r#"
rules = [
    { action = "allow", command = "touch allowed" },
    { action = "deny", command = "touch denied" },
    { action = "allow", edit = "free/**" },
    { action = "deny", edit = "locked/**" },
]
[hub]
wire_log = true
"#;

pub struct Session {
    pub agent: &'static Agent,
    pub home: Home,
}

/// What to do about each request of a turn.
#[derive(Clone, Copy)]
pub enum Answer {
    Accept,
    Decline,
    Interrupt,
}

/// What one prompt led to.
#[derive(Debug)]
pub struct Turn {
    /// The requests that a person was shown.
    pub cards: Vec<Value>,
    /// Each decision and who made it, as in `declined by rule`.
    pub decisions: Vec<String>,
    /// The turn's last tool call in the transcript, or null.
    pub tool: Value,
    pub outcome: String,
    /// By how much the session's `unasked` grew.
    pub unasked: u64,
    pub model_requests: usize,
}

impl Session {
    pub fn start(agent: &'static Agent) -> Session {
        let home = Home::new();
        home.install(agent.name).config(RULES);
        home.repository(&[("free/.keep", ""), ("locked/.keep", "")]);
        fs::create_dir(home.root.join("outside")).unwrap();
        assert_eq!(home.ok(&["new", "-a", agent.preset]), ID);
        let session = Session { agent, home };
        assert_eq!(session.wait(), "idle", "{}", session.story());
        session
    }

    #[track_caller]
    pub fn ok(&self, verb: &str, args: &[&str]) -> String {
        self.home.ok(&[&[verb, ID], args].concat())
    }

    /// Goose joins an interrupted prompt to the next one, whose script therefore starts anew.
    #[track_caller]
    pub fn send(&self, steps: &str) {
        self.ok("send", &[&format!("anew\n{steps}")]);
    }

    #[track_caller]
    pub fn wait(&self) -> String {
        self.home.wait(ID)
    }

    pub fn show(&self) -> Value {
        self.home.json(&["show", ID])
    }

    /// All that explains a failure. The wire log is long, and is kept in a file.
    pub fn story(&self) -> String {
        let kept = format!("{}/{}-wire.jsonl", env!("CARGO_TARGET_TMPDIR"), self.agent.name);
        let wire = match fs::copy(self.home.root.join(format!("deck/data/wire/{ID}.jsonl")), &kept)
        {
            Ok(_) => format!("The wire log is in {kept}"),
            Err(error) => format!("No wire log: {error}"),
        };
        format!("{}\n{}\n{}\n{wire}", self.show(), self.ok("export", &[]), self.ok("log", &[]))
    }

    /// Leaves the session ready for the next step, whatever became of the last.
    pub fn end_any_turn(&self) {
        self.home.run(&["interrupt", ID]);
        self.home.run(&["wait", ID, "--timeout", "30"]);
    }

    /// The model's own record of each request that belongs to a turn. The others ask for a title.
    pub fn model_requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.home.model_log()).unwrap_or_default();
        let is_of_a_turn = |line: &&str| {
            let body = &serde_json::from_str::<Value>(line).unwrap()["body"];
            // Codex offers its tools as an item of the input, and does so for a title too.
            let is_codex_turn = body["input"][0]["type"] == "additional_tools"
                && body["text"]["format"]["schema"]["required"] != json!(["title"]);
            body["tools"][0].is_object() || is_codex_turn
        };
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.filter(is_of_a_turn).map(str::to_owned).collect()
    }

    /// A file's absolute path, which some agents insist on.
    pub fn path(&self, file: &str) -> String {
        match file.strip_prefix("../") {
            Some(outside) => self.home.root.join(outside).display().to_string(),
            None => self.home.project.join(file).display().to_string(),
        }
    }

    /// The step, if any, that the agent demands before a change to this file.
    pub fn read_step(&self, file: &str) -> String {
        let step =
            |(tool, key): (&str, &str)| format!("call {tool} {}\n", json!({key: self.path(file)}));
        self.agent.reads_first.map(step).unwrap_or_default()
    }

    pub fn items(&self, kind: &str) -> Vec<Value> {
        let lines = self.ok("export", &["--format", "jsonl"]);
        let items = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        items.filter(|item| item["type"] == kind).collect()
    }

    fn list(&self, verb: &str) -> Vec<Value> {
        serde_json::from_value(self.home.json(&[verb])).unwrap()
    }

    fn unasked(&self) -> u64 {
        self.show()["unasked"].as_u64().unwrap_or_default()
    }

    /// Runs a turn to its end. `file` is what the prompt would change, and must not have changed
    /// while a request is open.
    pub fn turn(&self, prompt: &str, file: &str, answer: Answer) -> Turn {
        let (content, unasked) = (self.home.read(file), self.unasked());
        let (decided, tools) = (self.list("decisions"), self.items("tool").len());
        let model_requests = self.model_requests().len();
        let mut cards = Vec::new();
        self.send(prompt);
        while self.wait() == "waiting" {
            let Some(card) = self.list("approvals").into_iter().next() else { continue };
            assert_eq!(self.home.read(file), content, "{file} changed before the answer");
            match answer {
                Answer::Accept => self.home.ok(&["approve", text(&card["id"])]),
                Answer::Decline => self.home.ok(&["decline", text(&card["id"])]),
                Answer::Interrupt => self.ok("interrupt", &[]),
            };
            cards.push(card);
            assert!(cards.len() < 5, "it keeps asking: {cards:?}");
        }
        let shown = self.show();
        assert_eq!(shown["state"], "idle", "{}", shown["error"]);
        let decisions = self.list("decisions").into_iter().filter(|made| !decided.contains(made));
        let in_words =
            |made: Value| format!("{} by {}", text(&made["decision"]), text(&made["by"]));
        Turn {
            cards,
            decisions: decisions.map(in_words).collect(),
            tool: self.items("tool").split_off(tools).pop().unwrap_or_default(),
            outcome: text(&shown["outcome"]).to_owned(),
            unasked: self.unasked() - unasked,
            model_requests: self.model_requests().len() - model_requests,
        }
    }
}

impl Turn {
    /// The one request of the turn, before which nothing ran.
    #[track_caller]
    pub fn only_card(&self, kind: &str) -> &Value {
        let kinds = Vec::from_iter(self.cards.iter().map(|card| text(&card["kind"])));
        assert_eq!(kinds, [kind], "the cards: {}", json!(self.cards));
        assert_eq!(self.unasked, 0, "what was asked counts as unasked");
        &self.cards[0]
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}
