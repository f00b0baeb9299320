//! Runs of finished reads and commands, each of which folds into one row.

use std::ops::RangeInclusive;

use ratatui::style::Style;
use ratatui::text::Line;

use super::Scrollback;
use crate::session::{Body, Item, Prose, Tool, ToolKind, ToolStatus, Unasked};
use crate::text::{count, width};
use crate::ui::look::{Look, span};
use crate::ui::text::{Row, clip};

const FEWEST_CALLS: usize = 3;
/// No run crosses a multiple of this many items, so a row's cost does not grow with the transcript.
const LONGEST: u32 = 64;

pub type Run = RangeInclusive<u32>;

/// A call that leaves nothing to look at: it has neither failed, changed a file nor raised an alarm.
fn routine_call(item: &Item) -> Option<&Tool> {
    let Body::Tool(tool) = &item.body else { return None };
    let is_routine = matches!(tool.kind, ToolKind::Read | ToolKind::Search | ToolKind::Run)
        && tool.status == ToolStatus::Done
        && !tool.is_typed
        && tool.exit_code.unwrap_or_default() == 0
        && tool.unasked != Some(Unasked::Counted);
    is_routine.then_some(tool)
}

impl Scrollback {
    /// The folded run that an item is in. Thoughts between its calls fold with them.
    pub(super) fn run_of(&self, id: u32) -> Option<Run> {
        let by = &self.item(id)?.by;
        let is_call = |id: &u32| self.item(*id).and_then(routine_call).is_some();
        let belongs = |id: &u32| {
            let is_thought = |item: &Item| item.body == Body::Prose(Prose::Reasoning);
            let fits =
                |item: &Item| item.by == *by && (is_thought(item) || routine_call(item).is_some());
            self.item(*id).is_some_and(fits) && !self.is_unfolded(*id) && !self.is_opened(*id)
        };
        let mut block =
            id / LONGEST * LONGEST..(id / LONGEST).saturating_add(1).saturating_mul(LONGEST);
        match self.new_since.map(|(first_new, _)| first_new) {
            Some(new) if new <= id => block.start = block.start.max(new),
            Some(new) => block.end = block.end.min(new),
            None => {}
        }
        let start = (block.start..=id).rev().take_while(belongs).last()?;
        let end = (id..block.end).take_while(belongs).last()?;
        let calls: Vec<u32> = (start..=end).filter(is_call).collect();
        let run = *calls.first()?..=*calls.last()?;
        (calls.len() >= FEWEST_CALLS && run.contains(&id)).then_some(run)
    }

    /// `✓ read 6 files, ran 3 commands`, and the last of them if there is room.
    pub(super) fn run_row(&self, run: &Run, room: usize, look: &Look) -> Row {
        let calls: Vec<&Tool> = run.clone().filter_map(|id| routine_call(self.item(id)?)).collect();
        let kinds = [
            (ToolKind::Read, "read", "file"),
            (ToolKind::Search, "searched", "time"),
            (ToolKind::Run, "ran", "command"),
        ];
        let words = kinds.iter().filter_map(|(kind, verb, noun)| {
            let number = calls.iter().filter(|call| call.kind == *kind).count();
            (number > 0).then(|| format!("{verb} {}", count(number, noun)))
        });
        let (theme, words) = (&look.theme, words.collect::<Vec<_>>().join(", "));
        let mut line = Line::from(span("✓ ", theme.ok));
        let by = self.item(*run.start()).and_then(|item| item.by.as_ref());
        line.extend(by.map(|name| span(&format!("↳ {name} "), theme.working)));
        line.push_span(span(&words, Style::new()));
        if let Some(last) = calls.last().filter(|_| width(&words) + 16 <= room) {
            let title = &last.title[..last.title.floor_char_boundary(4 * room)];
            line.push_span(span(&format!(" ⋯ {title}"), theme.dim));
        }
        Row { line: clip(line, room), gutter: 2, ..Row::default() }
    }
}
