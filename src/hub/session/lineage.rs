//! What the agent remembers at each turn, so that a session can go back to one or be forked there.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::effects::Step;
use crate::api::{Cut, Refusal, TurnEntry};
use crate::journal::List;
use crate::session::Point;

/// A conversation as it was at one place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The items of the transcript that it holds. With none, it has not begun.
    pub items: Vec<Range<u32>>,
    pub point: Option<Point>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnPlace {
    pub item: u32,
    pub began: Timestamp,
    /// The start of its prompt.
    pub prompt: String,
    /// It ran in a terminal, where no checkpoint is taken.
    pub is_outside: bool,
    pub before: Memory,
    /// The agent had yet to hear this, of the user's work on its files.
    pub news: Vec<String>,
    pub after: Option<Memory>,
}

/// How the next process is to come by the conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Branching {
    /// The agent is asked to fork here. Otherwise its first prompt begins with the recap.
    pub point: Option<Point>,
    pub recap: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredLineage {
    /// The agent remembers these items, and all from `from` on.
    earlier: Vec<Range<u32>>,
    from: u32,
    point: Option<Point>,
    branching: Option<Branching>,
    /// The turns that each rewind has taken back.
    rewound: Vec<Range<u32>>,
    /// The recap for a rewind whose files are still being taken back.
    recap_in_waiting: String,
}

#[derive(Default)]
pub struct Lineage {
    stored: StoredLineage,
    places: BTreeMap<u32, TurnPlace>,
    /// The agent has named this place as the end of the running turn.
    mark: Option<Point>,
}

impl Lineage {
    pub fn restore(stored: StoredLineage, places: Vec<(u32, TurnPlace)>) -> Lineage {
        Lineage { stored, places: places.into_iter().collect(), mark: None }
    }

    pub fn stored(&self) -> &StoredLineage {
        &self.stored
    }

    /// `has_past` says that the agent's present conversation has begun.
    pub fn memory(&self, items: u32, has_past: bool) -> Memory {
        let StoredLineage { earlier, from, point, branching, .. } = &self.stored;
        if !has_past && branching.is_none() {
            return Memory::default();
        }
        let items = earlier.iter().cloned().chain(std::iter::once(*from..items)).collect();
        Memory { items, point: point.clone() }
    }

    pub fn turn_began(&mut self, number: u32, place: TurnPlace, step: &mut Step) {
        step.store_entry(List::TurnPlaces, number, &place);
        self.places.insert(number, place);
        self.mark = None;
    }

    pub fn note_mark(&mut self, point: Point) {
        self.mark = Some(point);
    }

    /// The agent has had a turn, so the conversation ends where it last said, if it did.
    pub fn move_on(&mut self) {
        self.stored.point = self.mark.take();
    }

    pub fn turn_ended(&mut self, number: u32, after: Memory, step: &mut Step) {
        if let Some(place) = self.places.get_mut(&number) {
            place.after = Some(after);
            step.store_entry(List::TurnPlaces, number, place);
        }
    }

    pub fn place(&self, turn: u32) -> Result<&TurnPlace, Refusal> {
        self.places.get(&turn).ok_or(Refusal::TurnTooOld(turn))
    }

    pub fn at(&self, cut: Cut) -> Result<Memory, Refusal> {
        match cut {
            Cut::Before(turn) => Ok(self.place(turn)?.before.clone()),
            Cut::After(turn) => self.place(turn)?.after.clone().ok_or(Refusal::TurnTooOld(turn)),
        }
    }

    /// When the session's first turn began, unless that was before places were kept.
    pub fn first_began(&self) -> Option<Timestamp> {
        self.places.get(&1).map(|place| place.began)
    }

    pub fn last_prompt(&self) -> Option<&str> {
        self.places.values().rev().map(|place| &*place.prompt).find(|prompt| !prompt.is_empty())
    }

    pub fn is_rewound(&self, turn: u32) -> bool {
        self.stored.rewound.iter().any(|turns| turns.contains(&turn))
    }

    /// Whether the earlier turn still stood when the later one ran.
    pub fn led_to(&self, earlier: u32, later: u32) -> bool {
        let is_cut = |turns: &Range<u32>| turns.contains(&earlier) && turns.end <= later;
        earlier <= later && !self.stored.rewound.iter().any(is_cut)
    }

    pub fn outside_turns(&self) -> impl Iterator<Item = u32> {
        self.places.iter().filter(|(_, place)| place.is_outside).map(|(turn, _)| *turn)
    }

    pub fn entries(&self) -> Vec<TurnEntry> {
        let entry = |(&number, place): (&u32, &TurnPlace)| TurnEntry {
            number,
            began: place.began,
            prompt: place.prompt.clone(),
            is_rewound: self.is_rewound(number),
        };
        self.places.iter().map(entry).collect()
    }

    pub fn start_afresh(&mut self, items: u32) {
        let rewound = std::mem::take(&mut self.stored.rewound);
        self.stored = StoredLineage { from: items, rewound, ..StoredLineage::default() };
    }

    pub fn branch(&mut self, branching: Branching) {
        self.stored.point = branching.point.clone().filter(|point| point.mark.is_some());
        self.stored.branching = Some(branching);
    }

    pub fn expect_rewind(&mut self, recap: String) {
        self.stored.recap_in_waiting = recap;
    }

    /// Goes back to before the first of these turns. The transcript has this many items.
    pub fn rewind(&mut self, turns: Range<u32>, items: u32) {
        let recap = std::mem::take(&mut self.stored.recap_in_waiting);
        let Memory { items: earlier, point } =
            self.at(Cut::Before(turns.start)).unwrap_or_default();
        self.start_afresh(items);
        self.stored.rewound.push(turns);
        if !earlier.is_empty() {
            self.stored.earlier = earlier;
            self.branch(Branching { point, recap });
        }
    }

    pub fn branching(&self) -> Option<&Branching> {
        self.stored.branching.as_ref()
    }

    /// The agent has opened a conversation. Tells whether that is the fork that it was asked for.
    pub fn opened(&mut self) -> bool {
        self.stored.branching.take_if(|branching| branching.point.is_some()).is_some()
    }

    pub fn not_forked(&mut self) {
        self.stored.point = None;
        self.stored.branching.iter_mut().for_each(|branching| branching.point = None);
    }

    /// What the next prompt has to begin with.
    pub fn take_recap(&mut self) -> String {
        let recap = self.stored.branching.take().map(|branching| branching.recap);
        recap.filter(|recap| !recap.trim().is_empty()).map_or_else(String::new, |it| it + "\n\n")
    }
}
