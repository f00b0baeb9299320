//! The fold from events to parts. It holds only the items that may still change.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::segment::{Segment, Segmenter};
use super::{
    Body, Change, Decider, Decision, Item, LastWords, Level, Part, Position, Prose, Step, Text,
    Tool, ToolCall, ToolKind, ToolStatus, Unasked, Verdict,
};
use crate::diff::FileDiff;

/// How many finished items can still be reached by a late event.
const RECENT: usize = 64;
/// The most items held, finished or not.
const MAX_HELD: usize = 1024;
/// For titles, inputs and notices, which are sent whole with each change of their item.
const MAX_CAPTION: usize = 16 << 10;
const MAX_STEPS: usize = 200;
const PLAN_KEY: &str = "\0plan";

struct Held {
    key: Option<String>,
    item: Item,
    segmenter: Segmenter,
    /// How many segments are sealed.
    sealed: u32,
    /// When the tool began to run, which is after any approval.
    running_since: Timestamp,
    /// The diffs were checked against the disk, so the agent's account does not replace them.
    diffs_checked: bool,
    /// Agents report a call that was cut off as failed, some after saying once more that it runs.
    was_abandoned: bool,
}

pub struct Transcript {
    count: u32,
    held: BTreeMap<u32, Held>,
    keys: HashMap<String, u32>,
    changed_heads: BTreeSet<u32>,
    changed_tails: BTreeSet<u32>,
    sealed: BTreeMap<Position, Segment>,
}

impl Transcript {
    /// Carries on after `count` stored items.
    pub fn new(count: u32) -> Transcript {
        Transcript {
            count,
            held: BTreeMap::new(),
            keys: HashMap::new(),
            changed_heads: BTreeSet::new(),
            changed_tails: BTreeSet::new(),
            sealed: BTreeMap::new(),
        }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The latest step in a few words, which do not change as its text streams.
    pub fn doing(&self) -> Option<String> {
        self.held.values().rev().find_map(|held| match &held.item.body {
            Body::Tool(tool) => {
                let what = tool.diffs.first().map_or(&tool.title, |file| &file.path);
                let what: String = what.chars().take_while(|c| *c != '\n').take(80).collect();
                Some(format!(
                    "{} {what}",
                    if tool.kind == ToolKind::Run { "$" } else { tool.kind.verb() }
                ))
            }
            Body::Prose(Prose::Message) => Some("writing".into()),
            Body::Prose(Prose::Reasoning | Prose::Prompt) => Some("thinking".into()),
            Body::Plan(_) | Body::Notice { .. } => None,
        })
    }

    /// The end of the agent's own last message, unless a call or a prompt has followed it.
    pub fn last_words(&self) -> LastWords {
        let is_step = |held: &&Held| {
            let body = &held.item.body;
            held.item.by.is_none()
                && matches!(body, Body::Tool(_) | Body::Prose(Prose::Message | Prose::Prompt))
        };
        let last = self.held.values().rev().find(is_step);
        let message = last.filter(|held| held.item.body == Body::Prose(Prose::Message));
        message.map(|held| LastWords::of(&held.segmenter.open().text)).unwrap_or_default()
    }

    pub fn prompt(&mut self, text: String, now: Timestamp) {
        // Each turn's plan has its own place.
        self.keys.remove(PLAN_KEY);
        let id = self.add(None, Body::Prose(Prose::Prompt), None, now);
        self.write(id, Text::Append(text));
    }

    pub fn prose(
        &mut self,
        key: String,
        kind: Prose,
        by: Option<String>,
        text: Text,
        now: Timestamp,
    ) {
        let id = match (self.keys.get(&key), &text) {
            (Some(&id), _) => id,
            (None, Text::Append(text) | Text::Replace(text)) if text.is_empty() => return,
            (None, _) => self.add(Some(key), Body::Prose(kind), by, now),
        };
        self.write(id, text);
    }

    pub fn notice(&mut self, level: Level, text: String, now: Timestamp) {
        self.add(None, Body::Notice { level, text: bounded(text) }, None, now);
    }

    pub fn plan(&mut self, mut steps: Vec<Step>, now: Timestamp) {
        steps.truncate(MAX_STEPS);
        let steps = steps.into_iter().map(|step| Step { text: bounded(step.text), ..step });
        let body = Body::Plan(steps.collect());
        match self.touch(PLAN_KEY) {
            Some(held) => held.item.body = body,
            None => drop(self.add(Some(PLAN_KEY.into()), body, None, now)),
        }
    }

    /// `diffs` are the call's edits as the agent describes them, if those are new or have changed.
    pub fn tool(&mut self, call: ToolCall, diffs: Option<Vec<FileDiff>>, now: Timestamp) {
        let ToolCall { key, by, tool: told, .. } = call;
        if self.held_tool(&key).is_none() {
            self.add(Some(key.clone()), Body::Tool(Tool::default()), by, now);
        }
        let Some(held) = self.touch(&key) else { return };
        let Body::Tool(tool) = &mut held.item.body else { return };
        if let Some(diffs) = diffs.filter(|_| !held.diffs_checked) {
            tool.diffs = diffs;
        }
        let was_open = tool.status.is_open();
        held.was_abandoned |= tool.status == ToolStatus::Abandoned;
        tool.status = match (tool.status, told.status) {
            // Agents report a declined call as failed, and one that still waits as running.
            (
                ToolStatus::Declined,
                ToolStatus::Running | ToolStatus::Failed | ToolStatus::Abandoned,
            ) => tool.status,
            (ToolStatus::Asking, ToolStatus::Running) => tool.status,
            (_, ToolStatus::Failed | ToolStatus::Declined) if held.was_abandoned => {
                ToolStatus::Abandoned
            }
            (_, status) => status,
        };
        let ran = was_open && matches!(tool.status, ToolStatus::Done | ToolStatus::Failed);
        let elapsed = now.duration_since(held.running_since).as_millis();
        let measured = u64::try_from(elapsed).ok().filter(|_| ran);
        tool.millis = told.millis.or(tool.millis).or(measured);
        tool.exit_code = told.exit_code;
        tool.kind = told.kind;
        tool.is_typed = told.is_typed;
        tool.is_users = told.is_users;
        tool.title = bounded(told.title);
        tool.input = told.input.map(bounded);
    }

    pub fn output(&mut self, key: &str, text: Text) {
        if let Some(&id) = self.keys.get(key) {
            self.write(id, text);
        }
    }

    /// Marks a tool call as waiting for an answer.
    pub fn asking(&mut self, key: &str) {
        if let Some(Body::Tool(tool)) = self.touch(key).map(|held| &mut held.item.body) {
            tool.status = ToolStatus::Asking;
        }
    }

    /// Replaces the agent's account of a call's edits by what they would really change.
    pub fn set_checked_diffs(&mut self, key: &str, diffs: &[FileDiff]) {
        if !diffs.is_empty()
            && let Some(held) = self.touch(key)
            && let Body::Tool(tool) = &mut held.item.body
        {
            tool.diffs = diffs.iter().map(FileDiff::compact).collect();
            held.diffs_checked = true;
        }
    }

    pub fn mark_unasked(&mut self, key: &str, how: Unasked) {
        if let Some(Body::Tool(tool)) = self.touch(key).map(|held| &mut held.item.body) {
            tool.unasked = Some(how);
        }
    }

    /// Puts a decision on its tool call, or on a line of its own if there is none.
    pub fn decided(&mut self, key: Option<&str>, title: &str, decision: &Decision, now: Timestamp) {
        let held = key.and_then(|key| self.touch(key));
        let Some(Held { item: Item { body: Body::Tool(tool), .. }, running_since, .. }) = held
        else {
            return self.notice(Level::Info, format!("{title} · {decision}"), now);
        };
        if tool.status.is_open() {
            tool.status = match decision.verdict() {
                Verdict::Accepted => ToolStatus::Running,
                Verdict::Declined => ToolStatus::Declined,
                // The agent goes on to say what became of the call.
                Verdict::Withdrawn if decision.by == Decider::Terminal => ToolStatus::Running,
                Verdict::Withdrawn => ToolStatus::Abandoned,
            };
        }
        *running_since = now;
        // The call's own diffs show what was written.
        let written = decision.written.as_ref().map(|_| String::new());
        tool.decision = Some(Decision { written, ..decision.clone() });
    }

    pub fn has_running_command(&self) -> bool {
        self.held.values().any(|held| {
            matches!(&held.item.body, Body::Tool(tool)
                if tool.status.is_open() && matches!(tool.kind, ToolKind::Run | ToolKind::Agent))
        })
    }

    /// No event can reach the items so far: a new process may use their keys again.
    pub fn process_ended(&mut self) {
        for (&id, held) in &mut self.held {
            if let Body::Tool(tool) = &mut held.item.body
                && tool.status.is_open()
            {
                tool.status = ToolStatus::Abandoned;
                self.changed_heads.insert(id);
            }
        }
        self.keys.clear();
    }

    /// Each part that changed since the last call, once, with heads before their text.
    pub fn take_changes(&mut self) -> Vec<Change> {
        let mut parts = BTreeMap::new();
        for (at, segment) in std::mem::take(&mut self.sealed) {
            parts.insert(at, Part::Text(segment));
        }
        for id in std::mem::take(&mut self.changed_tails) {
            let held = &self.held[&id];
            let at = Position { item: id, part: held.sealed + 1 };
            parts.insert(at, Part::Text(held.segmenter.open().clone()));
        }
        for id in std::mem::take(&mut self.changed_heads) {
            parts.insert(Position::head(id), Part::Head(Box::new(self.held[&id].item.clone())));
        }
        parts.retain(|at, _| self.held[&at.item].item.has_part(at.part));
        self.forget_old_items();
        parts.into_iter().map(|(at, part)| Change { at, part }).collect()
    }

    fn held_tool(&self, key: &str) -> Option<&Tool> {
        match &self.held.get(self.keys.get(key)?)?.item.body {
            Body::Tool(tool) => Some(tool),
            _ => None,
        }
    }

    /// The item with this key, marked as changed.
    fn touch(&mut self, key: &str) -> Option<&mut Held> {
        let id = *self.keys.get(key)?;
        self.changed_heads.insert(id);
        self.held.get_mut(&id)
    }

    fn add(&mut self, key: Option<String>, body: Body, by: Option<String>, now: Timestamp) -> u32 {
        let id = self.count;
        self.count += 1;
        self.keys.extend(key.clone().map(|key| (key, id)));
        let item = Item { body, at: now, by, segments: 0, cut: 0 };
        let segmenter = Segmenter::new(item.format());
        let held = Held {
            key,
            item,
            segmenter,
            sealed: 0,
            running_since: now,
            diffs_checked: false,
            was_abandoned: false,
        };
        self.held.insert(id, held);
        self.changed_heads.insert(id);
        id
    }

    fn write(&mut self, id: u32, text: Text) {
        let Some(held) = self.held.get_mut(&id) else { return };
        let text = match text {
            Text::Append(text) => text,
            Text::Replace(text) => {
                held.segmenter = Segmenter::new(held.item.format());
                (held.sealed, held.item.cut) = (0, 0);
                self.changed_heads.insert(id);
                text
            }
        };
        for segment in held.segmenter.push(&text) {
            held.sealed += 1;
            self.sealed.insert(Position { item: id, part: held.sealed }, segment);
        }
        let segments = held.sealed + u32::from(!held.segmenter.open().text.is_empty());
        if segments != held.item.segments {
            held.item.segments = segments;
            self.changed_heads.insert(id);
        }
        if matches!(held.item.body, Body::Tool(_)) {
            held.item.cut = segments.saturating_sub(2 * Item::KEPT);
        }
        self.changed_tails.insert(id);
    }

    fn forget_old_items(&mut self) {
        let crowded = self.held.len().saturating_sub(MAX_HELD);
        let old = self.held.iter().take(self.held.len().saturating_sub(RECENT)).enumerate();
        let is_open = |held: &Held| match &held.item.body {
            Body::Tool(tool) => tool.status.is_open(),
            Body::Plan(_) => self.keys.get(PLAN_KEY).is_some_and(|id| self.held.contains_key(id)),
            _ => false,
        };
        let gone = old.filter(|(index, (_, held))| *index < crowded || !is_open(held));
        for id in gone.map(|(_, (&id, _))| id).collect::<Vec<_>>() {
            let key = self.held.remove(&id).and_then(|held| held.key);
            if let Some(key) = key.filter(|key| self.keys.get(key) == Some(&id)) {
                self.keys.remove(&key);
            }
        }
    }
}

fn bounded(mut text: String) -> String {
    if text.len() > MAX_CAPTION {
        let dropped = text.len() - MAX_CAPTION;
        text.truncate(text.floor_char_boundary(MAX_CAPTION));
        text += &format!("… ({dropped} more bytes)");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn call(status: ToolStatus) -> ToolCall {
        ToolCall {
            key: "t".into(),
            tool: Tool { status, ..Tool::default() },
            ..ToolCall::default()
        }
    }

    fn text_of(changes: &[Change]) -> String {
        let text = |change: &Change| match &change.part {
            Part::Text(segment) => segment.text.clone(),
            Part::Head(_) => String::new(),
        };
        changes.iter().map(text).collect()
    }

    fn head_of(changes: &[Change]) -> &Item {
        let Part::Head(item) = &changes[0].part else { panic!("heads come first") };
        item
    }

    #[test]
    fn a_chunk_at_the_end_of_a_long_message_changes_only_its_last_segment() {
        let mut transcript = Transcript::new(0);
        let mut say = |text: String| {
            transcript.prose("m".into(), Prose::Message, None, Text::Append(text), NOW);
            transcript.take_changes()
        };
        let long = "A paragraph of words.\n\n".repeat(20_000);
        assert_eq!(text_of(&say(long.clone())), long);
        let last = text_of(&say("End".into()));
        assert!(last.ends_with("End") && last.len() < 8192, "{} bytes", last.len());
    }

    #[test]
    fn endless_output_keeps_its_head_and_tail() {
        let mut transcript = Transcript::new(0);
        transcript.tool(call(ToolStatus::Running), None, NOW);
        transcript.output("t", Text::Append((0..200_000).map(|n| format!("{n}\n")).collect()));
        let changes = transcript.take_changes();
        let kept = text_of(&changes);
        assert!(kept.starts_with("0\n1\n") && kept.ends_with("199999\n"));
        assert_eq!(changes.len() as u32, 1 + 2 * Item::KEPT);
        assert!(head_of(&changes).follows_cut(changes[1 + Item::KEPT as usize].at.part));
        transcript.output("t", Text::Replace("short".into()));
        let changes = transcript.take_changes();
        assert_eq!((head_of(&changes).segments, head_of(&changes).cut), (1, 0));
        assert_eq!(text_of(&changes), "short");
    }

    #[test]
    fn a_running_call_outlives_many_later_items_and_memory_stays_bounded() {
        let mut transcript = Transcript::new(0);
        transcript.tool(call(ToolStatus::Running), None, NOW);
        for _ in 0..1000 {
            transcript.notice(Level::Info, "later".into(), NOW);
            transcript.take_changes();
        }
        assert_eq!(transcript.held.len(), RECENT + 1);
        transcript.tool(call(ToolStatus::Done), None, NOW);
        assert_eq!(transcript.take_changes()[0].at, Position::head(0));
    }
}
