//! What the agent really ran, matched against what it was allowed to. This holds for any agent,
//! since it rests on the tool calls that the agent reports and not on what it promises.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::rules::unwrap_shell;
use crate::session::{Ask, Deed, Request, ToolCall, ToolKind, ToolStatus, Unasked};

/// An accept or an ended call is remembered until this many later ones have come.
const REMEMBERED: usize = 512;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredConduct {
    /// This many commands and edits ran with no request, and were no plain reads.
    pub unasked: u32,
    /// This many of those ran in the sandbox or in a terminal, where that is no alarm.
    pub tolerated: u32,
    /// This many calls ran with no request although a deny rule matches them.
    pub denied: u32,
}

/// A request that was accepted, and whose call has not run yet.
struct Grant {
    tool: Option<String>,
    ask: Ask,
    /// Its turn has ended, so it covers only its own call.
    is_old: bool,
}

impl Grant {
    /// Whether the call does what was accepted, if both can be read.
    fn agrees_with(&self, deed: &Deed) -> Option<bool> {
        match (&self.ask, &deed.command) {
            (Ask::Command { command, .. }, Some(ran)) => {
                Some(unwrap_shell(command).trim() == unwrap_shell(ran).trim())
            }
            (Ask::Edit { paths }, None) if !deed.paths.is_empty() && !paths.is_empty() => {
                let all_granted = |same: fn(&Path, &Path) -> bool| {
                    let is_granted = |done| paths.iter().any(|path| same(path.as_ref(), done));
                    deed.paths.iter().map(Path::new).all(is_granted)
                };
                // An agent may spell one folder in two ways, so only another name is a difference.
                match all_granted(|one, other| one.ends_with(other) || other.ends_with(one)) {
                    true => Some(true),
                    false if all_granted(|one, other| one.file_name() == other.file_name()) => None,
                    false => Some(false),
                }
            }
            _ => None,
        }
    }
}

/// A command or an edit that ran with no accepted request.
pub struct UnaskedCall {
    pub key: String,
    pub kind: ToolKind,
    pub title: String,
    pub how: Unasked,
    /// What the rules can read of the call.
    pub ask: Option<Ask>,
}

struct OpenCall {
    kind: ToolKind,
    title: String,
    deed: Deed,
}

#[derive(Default)]
pub struct Conduct {
    stored: StoredConduct,
    grants: VecDeque<Grant>,
    /// The commands and edits that are announced, and not known to have run.
    open: HashMap<String, OpenCall>,
    /// The calls that the agent has asked about. It reports a refusal as their output or failure.
    asked: VecDeque<String>,
    /// The calls that are accounted for, whose later updates say nothing new.
    seen: VecDeque<String>,
    /// How many unasked calls the hub is holding against the deny rules now.
    being_judged: u32,
    setting: Setting,
}

/// What the user expects of a call that runs with no request.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Setting {
    #[default]
    Asking,
    Sandbox,
    Outside,
}

fn remember<T>(list: &mut VecDeque<T>, value: T) {
    list.drain(..list.len().saturating_sub(REMEMBERED - 1));
    list.push_back(value);
}

impl Conduct {
    pub fn restore(stored: StoredConduct) -> Conduct {
        Conduct { stored, ..Conduct::default() }
    }

    pub fn stored(&self) -> StoredConduct {
        self.stored
    }

    pub fn is_being_judged(&self) -> bool {
        self.being_judged > 0
    }

    pub fn note_setting(&mut self, setting: Setting) {
        self.setting = setting;
    }

    pub fn begin_judging(&mut self) {
        self.being_judged += 1;
    }

    pub fn judged(&mut self, is_denied: bool) {
        self.being_judged = self.being_judged.saturating_sub(1);
        self.stored.denied += u32::from(is_denied);
    }

    pub fn note_request(&mut self, request: &Request) {
        if let Some(key) = &request.tool {
            remember(&mut self.asked, key.clone());
        }
    }

    pub fn note_accepted(&mut self, request: &Request) {
        remember(
            &mut self.grants,
            Grant { tool: request.tool.clone(), ask: request.ask.clone(), is_old: false },
        );
    }

    pub fn turn_ended(&mut self) {
        self.grants.iter_mut().for_each(|grant| grant.is_old = true);
    }

    fn was_refused(&self, key: &str) -> bool {
        let is_granted = self.grants.iter().any(|grant| grant.tool.as_deref() == Some(key));
        !is_granted && self.asked.iter().any(|asked| asked == key)
    }

    /// A new process may use the keys of its tool calls again.
    pub fn process_ended(&mut self) {
        self.grants.clear();
        self.open.clear();
        self.asked.clear();
        self.seen.clear();
    }

    /// Agents announce a call before they ask about it, so only its end shows that it ran.
    pub fn note_call(&mut self, call: &ToolCall) -> Option<UnaskedCall> {
        let ToolCall { key, tool, deed, .. } = call;
        if !matches!(tool.kind, ToolKind::Run | ToolKind::Edit) || self.seen.contains(key) {
            return None;
        }
        let known = OpenCall { kind: tool.kind, title: tool.title.clone(), deed: deed.clone() };
        if tool.status.is_open() {
            self.open.insert(key.clone(), known);
            return None;
        }
        self.open.remove(key);
        let has_run = match tool.status {
            ToolStatus::Done => true,
            ToolStatus::Failed => {
                (tool.kind == ToolKind::Run || deed.may_have_run)
                    && !deed.never_ran
                    && !self.was_refused(key)
            }
            ToolStatus::Abandoned => deed.may_have_run && !self.was_refused(key),
            _ => false,
        };
        if has_run { self.account_for(key, known) } else { None }
    }

    /// A command's output shows that it runs, long before it may end.
    pub fn note_output(&mut self, key: &str) -> Option<UnaskedCall> {
        if self.open.get(key)?.deed.command.is_none() || self.was_refused(key) {
            return None;
        }
        let call = self.open.remove(key)?;
        self.account_for(key, call)
    }

    fn account_for(&mut self, key: &str, call: OpenCall) -> Option<UnaskedCall> {
        remember(&mut self.seen, key.to_owned());
        let OpenCall { kind, title, deed } = call;
        let is_its_own = |grant: &Grant| {
            grant.tool.as_deref() == Some(key) && grant.agrees_with(&deed) != Some(false)
        };
        // Some agents ask under another id than that of the call.
        let is_alike = |grant: &Grant| !grant.is_old && grant.agrees_with(&deed) == Some(true);
        let grants = || self.grants.iter();
        if let Some(index) = grants().position(is_its_own).or_else(|| grants().position(is_alike)) {
            self.grants.remove(index);
            return None;
        }
        let is_confined =
            self.setting == Setting::Sandbox && !deed.may_leave_sandbox && !self.was_refused(key);
        let how = match (deed.is_expected_read, is_confined) {
            (true, _) => Unasked::PlainRead,
            _ if self.setting == Setting::Outside => Unasked::Outside,
            (false, true) => Unasked::Sandboxed,
            (false, false) => Unasked::Counted,
        };
        self.stored.unasked += u32::from(how != Unasked::PlainRead);
        self.stored.tolerated += u32::from(matches!(how, Unasked::Sandboxed | Unasked::Outside));
        let ask = match deed.command {
            Some(command) => Some(Ask::Command { command, cwd: deed.cwd }),
            None => (!deed.paths.is_empty()).then_some(Ask::Edit { paths: deed.paths }),
        };
        Some(UnaskedCall { key: key.to_owned(), kind, title, how, ask })
    }
}
