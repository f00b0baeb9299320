//! The sortable table of sessions or turns.

use std::cmp::Reverse;

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::charts::sparkline;
use crate::cost::{Group, Money, short_count};
use crate::text::width;
use crate::ui::look::{Look, bold, cells, put_ends, scrolled_to, span, take_top};

const MIN_NAME: usize = 16;
/// An outside session's name follows that of its agent.
const MIN_OUTSIDE_NAME: usize = 26;
const MAX_NAME: usize = 40;
const SPARK_CELLS: usize = 12;

struct Column {
    title: &'static str,
    /// Where there is not room for all, those of a higher rank go first.
    rank: u8,
    text: fn(&Group, &Look) -> String,
    value: fn(&Group) -> i64,
}

fn tokens(group: &Group, count: u64) -> String {
    short_count(count) + group.totals.token_sign()
}

fn money(amount: Option<Money>, suffix: &str) -> String {
    amount.filter(|amount| amount.0 != 0).map_or("-".into(), |amount| format!("{amount}{suffix}"))
}

#[rustfmt::skip]
const COLUMNS: [Column; 10] = [
    Column { title: "COST", rank: 0, text: |g, _| g.totals.cost_label(), value: |g| g.totals.usd.0 },
    Column { title: "FRESH IN", rank: 1, text: |g, _| tokens(g, g.totals.tokens.fresh()), value: |g| g.totals.tokens.fresh() as i64 },
    Column { title: "CACHED", rank: 1, text: |g, _| tokens(g, g.totals.tokens.cache_read), value: |g| g.totals.tokens.cache_read as i64 },
    Column { title: "WRITTEN", rank: 5, text: |g, _| short_count(g.totals.tokens.cache_write), value: |g| g.totals.tokens.cache_write as i64 },
    Column { title: "OUT", rank: 1, text: |g, _| tokens(g, g.totals.tokens.output), value: |g| g.totals.tokens.output as i64 },
    Column { title: "THOUGHT", rank: 6, text: |g, _| short_count(g.totals.tokens.reasoning), value: |g| g.totals.tokens.reasoning as i64 },
    Column { title: "HIT", rank: 2, text: |g, _| format!("{:.0}%", g.hit_rate().unwrap_or_default() * 100.0), value: |g| (g.hit_rate().unwrap_or_default() * 1e6) as i64 },
    Column { title: "SAVED", rank: 3, text: |g, _| money(Some(g.saved), ""), value: |g| g.saved.0 },
    Column { title: "BURN", rank: 2, text: |g, _| money(g.burn_rate(), "/h"), value: |g| g.burn_rate().unwrap_or_default().0 },
    Column { title: "LAST", rank: 4, text: |g, look| look.local_time(Timestamp::from_millisecond(g.span.1).unwrap_or_default()), value: |g| g.span.1 },
];

#[derive(Default)]
pub struct Table {
    pub current: usize,
    first: usize,
    /// The column that sorts, largest first. One past the last keeps the ledger's order.
    sort: usize,
    /// The current row as last drawn.
    pub chosen: Option<Group>,
}

pub fn label(group: &Group) -> String {
    match (group.turn, group.session, &group.outside) {
        (Some((turn, _)), ..) => format!("Turn {turn}"),
        (_, Some(session), _) => format!("{session:>3} {}", group.name),
        (.., Some(outside)) => format!("  ↗ {} {}", outside.agent, group.name),
        _ => group.name.clone(),
    }
}

impl Table {
    pub fn in_order() -> Table {
        Table { sort: COLUMNS.len(), ..Table::default() }
    }

    pub fn sort_by_next(&mut self) {
        (self.sort, self.current) = ((self.sort + 1) % (COLUMNS.len() + 1), 0);
    }

    pub fn draw(&mut self, groups: &[Group], mut area: Rect, buffer: &mut Buffer, look: &Look) {
        let mut rows: Vec<&Group> = groups.iter().collect();
        if let Some(column) = COLUMNS.get(self.sort) {
            rows.sort_by_key(|group| Reverse((column.value)(group)));
        }
        self.current = self.current.min(rows.len().saturating_sub(1));
        self.chosen = rows.get(self.current).copied().cloned();
        let Some(chosen) = &self.chosen else { return };
        let heading = take_top(&mut area, 1);
        self.first = scrolled_to(self.current, self.first, area.height);
        let rows = &rows[self.first..rows.len().min(self.first + usize::from(area.height))];

        let widest = |column: &Column| {
            rows.iter()
                .map(|group| width(&(column.text)(group, look)))
                .fold(column.title.len() + 1, usize::max)
                + 2
        };
        let mut columns: Vec<(usize, usize)> = COLUMNS.iter().map(widest).enumerate().collect();
        let spark = if chosen.curve.is_empty() || area.width < 96 { 0 } else { SPARK_CELLS + 3 };
        let used = |columns: &[(usize, usize)]| {
            columns.iter().map(|(_, width)| width).sum::<usize>() + spark
        };
        let has_outside = groups.iter().any(|group| group.outside.is_some());
        let name = if has_outside { MIN_OUTSIDE_NAME } else { MIN_NAME };
        while used(&columns) + name > area.width.into() && columns.len() > 1 {
            let dispensable = (0..columns.len())
                .max_by_key(|&at| (columns[at].0 != self.sort, COLUMNS[columns[at].0].rank));
            columns.remove(dispensable.unwrap_or_default());
        }
        let narrow =
            |area: Rect| Rect { width: area.width.min(cells(used(&columns) + MAX_NAME)), ..area };
        let aligned = |text: &str, room: usize, style| {
            span(&format!("{}{text}", " ".repeat(room.saturating_sub(width(text)))), style)
        };

        let theme = &look.theme;
        let title = |&(index, room): &(usize, usize)| match index == self.sort {
            true => aligned(&format!("▾{}", COLUMNS[index].title), room, bold(theme.accent)),
            false => aligned(COLUMNS[index].title, room, theme.dim),
        };
        let titles = columns.iter().map(title).chain([aligned(
            if spark > 0 { "OVER TIME" } else { "" },
            spark,
            theme.dim,
        )]);
        put_ends(Line::default(), titles.collect(), narrow(heading), buffer);
        for ((group, index), line) in rows.iter().zip(self.first..).zip(area.rows()) {
            if index == self.current {
                look.select(
                    Rect { x: line.x.saturating_sub(1), width: line.width + 2, ..line }
                        .intersection(buffer.area),
                    buffer,
                );
            }
            let cell = |&(index, room): &(usize, usize)| {
                aligned(
                    &(COLUMNS[index].text)(group, look),
                    room,
                    if index == 0 { theme.money } else { Style::new() },
                )
            };
            let curve =
                if spark > 0 { sparkline(&group.curve, SPARK_CELLS) } else { String::new() };
            let cells: Line =
                columns.iter().map(cell).chain([aligned(&curve, spark, theme.accent)]).collect();
            put_ends(span(&label(group), Style::new()).into(), cells, narrow(line), buffer);
        }
    }
}
