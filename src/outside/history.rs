//! What had happened in a conversation before we came: all of its spend, and the end of its text.

use std::collections::VecDeque;

use jiff::Timestamp;

use crate::session::{Event, Level, Prose};

const SHOWN_RECORDS: usize = 400;

pub struct History {
    since: Option<Timestamp>,
    /// These count wherever in the conversation they are.
    facts: Vec<Event>,
    shown: VecDeque<(Option<Timestamp>, Vec<Event>)>,
    is_cut: bool,
}

impl History {
    pub fn new(since: Option<Timestamp>) -> History {
        History { since, facts: Vec::new(), shown: VecDeque::new(), is_cut: false }
    }

    /// Takes the events of one record, which was made at this time.
    pub fn add(&mut self, at: Option<Timestamp>, events: Vec<Event>) {
        let is_known = at.is_some() && at <= self.since;
        let mut text = Vec::new();
        for event in events {
            match event {
                Event::Mode(_) | Event::Model(_) | Event::Titled(_) => {
                    let kind = std::mem::discriminant(&event);
                    self.facts.retain(|old| std::mem::discriminant(old) != kind);
                    self.facts.push(event);
                }
                Event::TurnStarted | Event::TurnEnded(_) => {}
                _ if is_known => {}
                Event::Usage(_) => self.facts.push(event),
                _ => text.push(event),
            }
        }
        if !text.is_empty() {
            self.shown.push_back((at, text));
        }
        if self.shown.len() > SHOWN_RECORDS {
            self.shown.pop_front();
            self.is_cut = true;
        }
    }

    pub fn into_events(mut self) -> Vec<Event> {
        // A sub-agent's records are in a file of their own.
        self.shown.make_contiguous().sort_by_key(|(at, _)| *at);
        let is_prompt = |it: &Event| matches!(it, Event::Prose { kind: Prose::Prompt, .. });
        let first_prompt = self.shown.iter().position(|(_, events)| events.iter().any(is_prompt));
        let start = first_prompt.filter(|_| self.is_cut).unwrap_or_default();
        let cut = Event::Notice(Level::Info, "Only the end of the conversation is shown".into());
        let text = self.shown.into_iter().skip(start);
        let text = text.flat_map(|(at, events)| at.map(Event::Recorded).into_iter().chain(events));
        self.is_cut.then_some(cut).into_iter().chain(text).chain(self.facts).collect()
    }
}
