//! Sessions in the agents' own terminal programs.

mod real;
mod settings;
mod stand_in;
mod terminals;
mod watching;

use serde_json::Value;

use crate::support::{Home, poll};

impl Home {
    /// Waits until the one outside session that is live passes this test, and returns it.
    #[track_caller]
    fn outside_session(&self, passes: impl Fn(&Value) -> bool) -> Value {
        let all = || self.json(&["ls", "--outside"]).as_array().unwrap().clone();
        let found = poll(|| all().into_iter().find(|it| it["source"] == "outside" && passes(it)));
        found.unwrap_or_else(|| panic!("no such outside session: {:?}", all()))
    }

    /// Waits until exactly this many requests are open, those of outside sessions among them.
    #[track_caller]
    fn all_requests(&self, count: usize) -> Vec<Value> {
        let open = || self.json(&["approvals", "--outside"]).as_array().unwrap().clone();
        let found = poll(|| Some(open()).filter(|open| open.len() == count));
        found.unwrap_or_else(|| panic!("expected {count} requests: {:?}", open()))
    }

    #[track_caller]
    fn request_titled(&self, title: &str) -> Value {
        let open = || self.json(&["approvals", "--outside"]).as_array().unwrap().clone();
        let found = poll(|| open().into_iter().find(|it| text(&it["title"]).contains(title)));
        found.unwrap_or_else(|| panic!("no request {title}: {:?}", open()))
    }

    #[track_caller]
    fn transcript_with(&self, session: &Value, words: &str) -> String {
        let export = || self.ok(&["export", text(&session["id"])]);
        let found = poll(|| Some(export()).filter(|export| export.contains(words)));
        found.unwrap_or_else(|| panic!("no {words:?} in:\n{}", export()))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}
