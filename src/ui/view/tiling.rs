//! Which sessions have a pane, and where: columns, then a grid, then the strip for the rest.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::session::SessionId;

const MIN_WIDTH: u16 = 48;
const MIN_HEIGHT: u16 = 14;
/// From here on, two narrow panes are better than one wide one.
const TWO_COLUMNS: u16 = 80;

#[derive(Default)]
pub struct Tiling {
    pub zoomed: bool,
    /// Sessions in the order in which they get a pane.
    order: Vec<SessionId>,
    pub panes: Vec<(SessionId, Rect)>,
    /// The sessions whose text the hub is sending.
    pub watched: Vec<SessionId>,
}

/// How many panes fit across and down.
fn room(area: Rect) -> (usize, usize) {
    let columns = (area.width / MIN_WIDTH).max(if area.width >= TWO_COLUMNS { 2 } else { 1 });
    (columns.into(), (area.height / MIN_HEIGHT).max(1).into())
}

impl Tiling {
    pub fn shown(&self) -> Vec<SessionId> {
        self.panes.iter().map(|(session, _)| *session).collect()
    }

    /// A session from the strip takes the place of the one that had the focus.
    pub fn bring_in(&mut self, session: SessionId, leaving: Option<SessionId>) {
        if !self.order.contains(&session) {
            self.order.push(session);
        }
        let index = |wanted| self.order.iter().position(|&id| Some(id) == wanted);
        let is_hidden = !self.zoomed && !self.shown().contains(&session);
        if let Some((new, old)) =
            index(Some(session)).zip(index(leaving)).filter(|(new, old)| is_hidden && old < new)
        {
            self.order.swap(new, old);
        }
    }

    pub fn needs_strip(&self, sessions: usize, area: Rect) -> bool {
        let (columns, rows) = room(area);
        sessions > if self.zoomed { 1 } else { columns * rows }
    }

    /// Tells whether any pane has moved.
    pub fn arrange(
        &mut self,
        sessions: &[SessionId],
        focus: Option<SessionId>,
        area: Rect,
    ) -> bool {
        self.order.retain(|id| sessions.contains(id));
        self.order
            .extend(sessions.iter().filter(|id| !self.order.contains(id)).collect::<Vec<_>>());
        let (columns, rows) = if self.zoomed { (1, 1) } else { room(area) };
        let mut shown = self.order[..self.order.len().min(columns * rows)].to_vec();
        if let Some(focus) = focus.filter(|focus| !shown.contains(focus)) {
            shown.pop();
            shown.push(focus);
        }
        shown.sort_unstable();
        let rows = shown.len().div_ceil(columns).max(1);
        let even = |count| vec![Constraint::Fill(1); count];
        let lines = Layout::vertical(even(rows)).split(area);
        let tile = |(sessions, line): (&[SessionId], &Rect)| {
            let tiles = Layout::horizontal(even(sessions.len())).split(*line);
            sessions.iter().copied().zip(tiles.to_vec()).collect::<Vec<_>>()
        };
        let panes: Vec<_> = shown
            .chunks(shown.len().div_ceil(rows).max(1))
            .zip(lines.iter())
            .flat_map(tile)
            .collect();
        let moved = panes != self.panes && !self.panes.is_empty();
        self.panes = panes;
        moved
    }
}
