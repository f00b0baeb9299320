//! Signing in: the agent's own methods on a card, or else words on what to run.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Acp, Call, faults};
use crate::agent::connection::{Port, explain};
use crate::agent::{command_line, list, some_text, text};
use crate::rpc::Fault;
use crate::session::{Answer, Ask, Choice, Effect, Event, Level, Request};

/// A method may send the user to a browser and wait for them.
const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Default)]
pub enum SignIn {
    #[default]
    NotOffered,
    /// The card with this key is open. A decline ends the session with `complaint`.
    Offered { key: u64, complaint: String },
    /// The offer is made once in a process, so that a method that does not help cannot loop.
    Over,
}

/// The user carries out such a method in a terminal. Agents mark one in three ways.
fn is_for_terminal(method: &Value) -> bool {
    let meta = &method["_meta"];
    method["type"] == "terminal" || meta["type"] == "terminal" || meta["terminal-auth"].is_object()
}

fn name(method: &Value) -> String {
    some_text(&method["name"]).unwrap_or_else(|| text(&method["id"]).to_owned())
}

impl Acp {
    /// The methods that the agent carries out itself when we call `authenticate`.
    fn callable_methods(&self) -> impl Iterator<Item = &Value> {
        list(&self.agent["authMethods"]).iter().filter(|method| {
            let is_agents = matches!(text(&method["type"]), "" | "agent");
            is_agents && method["id"].is_string() && !is_for_terminal(method)
        })
    }

    /// An error in words, with the way out if it is about signing in.
    pub(super) fn describe(&self, fault: &Fault) -> String {
        let cause = explain(fault);
        if !faults::is_about_sign_in(fault) {
            return cause;
        }
        let (cause, way) = (cause.trim_end_matches('.'), self.way_to_sign_in());
        format!("{cause}. To sign in, {way}; then restart the session.")
    }

    fn way_to_sign_in(&self) -> String {
        let methods = list(&self.agent["authMethods"]);
        let in_terminal = || methods.iter().find_map(|method| self.terminal_way(method));
        if let Some(way) = self.profile.sign_in.clone().or_else(in_terminal) {
            return way;
        }
        let about = |way: &Value| some_text(&way["description"]).or(some_text(&way["name"]));
        let ways: Vec<String> = methods.iter().filter_map(about).collect();
        if ways.is_empty() {
            "use the agent's own command".to_owned()
        } else {
            format!("use the agent's own command ({})", ways.join("; "))
        }
    }

    /// A terminal method's arguments follow the command that starts the agent.
    fn terminal_way(&self, method: &Value) -> Option<String> {
        if method["type"] != "terminal" {
            return None;
        }
        let arguments = command_line(&method["args"])?;
        Some(match command_line(&json!(self.profile.command)) {
            Some(command) => format!("run `{command} {arguments}`"),
            None => format!("run the agent's command with `{arguments}` added"),
        })
    }

    pub(super) fn opening_failed(&mut self, fault: &Fault, port: &mut Port) {
        let complaint = self.describe(fault);
        let choice = |method| Choice { label: name(method), effect: Effect::AllowMore };
        let choices: Vec<Choice> = self.callable_methods().map(choice).collect();
        let can_offer = self.opening.has_user && matches!(self.sign_in, SignIn::NotOffered);
        if !can_offer || choices.is_empty() || !faults::is_about_sign_in(fault) {
            return port.emit(Event::Broken(complaint));
        }
        let mut lines = vec![explain(fault)];
        lines.extend(self.callable_methods().filter_map(|method| {
            Some(format!("{}: {}", name(method), some_text(&method["description"])?))
        }));
        self.last_request += 1;
        let key = self.last_request;
        self.sign_in = SignIn::Offered { key, complaint };
        let ask = Ask::Other { detail: lines.join("\n") };
        let request = Request { key, title: "Sign in".into(), ask, choices, ..Request::default() };
        port.emit(Event::Asked(Box::new(request)));
    }

    pub(super) fn is_sign_in_card(&self, answered: u64) -> bool {
        matches!(self.sign_in, SignIn::Offered { key, .. } if key == answered)
    }

    pub(super) fn answer_sign_in(&mut self, answer: &Answer, port: &mut Port) {
        let SignIn::Offered { complaint, .. } = std::mem::replace(&mut self.sign_in, SignIn::Over)
        else {
            return;
        };
        let method = match answer {
            Answer::Choose(index) => self.callable_methods().nth(*index),
            Answer::Form(_) | Answer::Decline => None,
        };
        let Some(method) = method else { return port.emit(Event::Broken(complaint)) };
        port.notice(Level::Info, format!("Signing in: {}", name(method)));
        let params = json!({"methodId": method["id"]});
        let call = port.call_within("authenticate", params, Some(SIGN_IN_TIMEOUT));
        self.calls.insert(call, Call::Authenticate);
    }

    pub(super) fn sign_in_failed(&self, fault: &Fault, port: &mut Port) {
        let cause = format!("Signing in failed: {}", explain(fault));
        port.emit(Event::Broken(self.describe(&Fault::new(faults::AUTH_REQUIRED, cause))));
    }

    pub(super) fn withdraw_sign_in(&mut self, port: &mut Port) {
        if let SignIn::Offered { key, .. } = self.sign_in {
            self.sign_in = SignIn::Over;
            port.emit(Event::Withdrawn(key));
        }
    }
}
