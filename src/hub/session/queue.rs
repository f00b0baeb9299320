//! The prompts that wait for their turn.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::effects::Step;
use super::preview;
use crate::api::Refusal;
use crate::journal::List;

const MAX_PROMPTS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueuedPrompt {
    text: String,
    /// The prompt was meant for the running turn, so it goes before those that were not.
    is_late_steer: bool,
}

struct Entry {
    number: u32,
    preview: String,
    prompt: QueuedPrompt,
}

#[derive(Default)]
pub struct Queue {
    entries: VecDeque<Entry>,
    next_number: u32,
    /// The prompts would go wrong as the last one did, so they wait for the user.
    is_held: bool,
}

impl Queue {
    pub fn restore(stored: Vec<(u32, QueuedPrompt)>) -> Queue {
        let mut queue = Queue::default();
        for (number, prompt) in stored {
            queue.insert(number, prompt);
        }
        queue
    }

    pub fn has_prompt_due(&self) -> bool {
        !self.entries.is_empty() && !self.is_held
    }

    pub fn has_late_steer(&self) -> bool {
        self.has_prompt_due() && self.entries.front().is_some_and(|it| it.prompt.is_late_steer)
    }

    pub fn is_held(&self) -> bool {
        !self.entries.is_empty() && self.is_held
    }

    pub fn hold(&mut self) {
        self.is_held = true;
    }

    pub fn release(&mut self) {
        self.is_held = false;
    }

    pub fn previews(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.preview.clone()).collect()
    }

    pub fn push(&mut self, text: String, step: &mut Step) -> Result<(), Refusal> {
        if self.entries.len() >= MAX_PROMPTS {
            return Err(Refusal::QueueFull(MAX_PROMPTS));
        }
        self.store(QueuedPrompt { text, is_late_steer: false }, step);
        Ok(())
    }

    /// Takes back a text that could not join the running turn. No limit may lose it.
    pub fn push_late_steer(&mut self, text: String, step: &mut Step) {
        self.store(QueuedPrompt { text, is_late_steer: true }, step);
    }

    pub fn take_first(&mut self, step: &mut Step) -> Option<String> {
        self.entries.pop_front().map(|entry| unstore(entry, step))
    }

    pub fn take_last(&mut self, step: &mut Step) -> Option<String> {
        self.entries.pop_back().map(|entry| unstore(entry, step))
    }

    fn store(&mut self, prompt: QueuedPrompt, step: &mut Step) {
        step.store_entry(List::QueuedPrompts, self.next_number, &prompt);
        self.insert(self.next_number, prompt);
    }

    fn insert(&mut self, number: u32, prompt: QueuedPrompt) {
        let place = match prompt.is_late_steer {
            true => self.entries.partition_point(|entry| entry.prompt.is_late_steer),
            false => self.entries.len(),
        };
        self.entries.insert(place, Entry { number, preview: preview(&prompt.text), prompt });
        self.next_number = number + 1;
    }
}

fn unstore(entry: Entry, step: &mut Step) -> String {
    step.remove_entry(List::QueuedPrompts, entry.number);
    entry.prompt.text
}
