//! Which sessions have a pane, and where: columns, then a grid, then the roster for the rest.

use ratatui::layout::{Constraint, Layout, Rect};

use super::Status;
use crate::session::SessionId;

const MIN_WIDTH: u16 = 48;
const MIN_HEIGHT: u16 = 14;
/// From here on, two narrow panes are better than one wide one.
const TWO_COLUMNS: u16 = 80;
/// Beside the roster, which shows every session, a few roomy panes read better than many.
const ROWS_BESIDE_ROSTER: usize = 2;
const WIDTH_BESIDE_ROSTER: u16 = 53;
/// A row of panes in which nothing happens keeps this height, and leaves the rest to the others.
const RESTING_HEIGHT: u16 = 8;

/// What a session's place depends on.
#[derive(Clone, Copy)]
pub struct Claim {
    pub session: SessionId,
    pub status: Status,
    /// The user has scrolled its pane back, or has a draft there.
    pub is_in_use: bool,
}

/// How far panes may move by themselves now.
#[derive(Clone, Copy, PartialEq)]
pub enum Freedom {
    /// A hand is at work.
    None,
    /// The user is writing, so another pane may change its session, and none its shape.
    Swaps,
    Full,
}

#[derive(Default)]
pub struct Tiling {
    pub zoomed: bool,
    /// The session in each place. A session keeps its place until another takes it.
    places: Vec<SessionId>,
    /// Whether each row of panes has shrunk to rest.
    resting: Vec<bool>,
    focus: Option<SessionId>,
    pub panes: Vec<(SessionId, Rect)>,
    /// A pane would move, were no hand at work.
    pub is_held_back: bool,
    /// The sessions whose text the hub is sending.
    pub watched: Vec<SessionId>,
}

/// How many panes fit across and down.
fn room(area: Rect, is_beside_roster: bool) -> (usize, usize) {
    let rows = usize::from(area.height / MIN_HEIGHT).max(1);
    if is_beside_roster {
        return ((area.width / WIDTH_BESIDE_ROSTER).max(1).into(), rows.min(ROWS_BESIDE_ROSTER));
    }
    let columns = (area.width / MIN_WIDTH).max(if area.width >= TWO_COLUMNS { 2 } else { 1 });
    (columns.into(), rows)
}

impl Tiling {
    pub fn shown(&self) -> Vec<SessionId> {
        self.panes.iter().map(|(session, _)| *session).collect()
    }

    pub fn has_room_for(sessions: usize, area: Rect) -> bool {
        let (columns, rows) = room(area, false);
        sessions <= columns * rows
    }

    /// `claims` are in the order of the sessions' numbers. Tells whether any pane has moved.
    pub fn arrange(
        &mut self,
        claims: &[Claim],
        focus: Option<SessionId>,
        freedom: Freedom,
        (area, is_beside_roster): (Rect, bool),
    ) -> bool {
        let (columns, rows) = room(area, is_beside_roster);
        let has_moved_focus = self.focus != focus;
        self.fill(claims, focus, columns * rows);
        self.focus = focus;
        self.is_held_back = false;
        while let Some((place, session)) = self.better_use(claims).filter(|_| !self.zoomed) {
            self.is_held_back = freedom == Freedom::None;
            if self.is_held_back {
                break;
            }
            self.places[place] = session;
        }
        let shown = if self.zoomed { Vec::from_iter(focus) } else { self.places.clone() };
        let rows = shown.len().div_ceil(columns).max(1);
        let lines: Vec<&[SessionId]> = shown.chunks(shown.len().div_ceil(rows).max(1)).collect();
        let resting = resting(&lines, claims, focus);
        if freedom == Freedom::Full || has_moved_focus || resting.len() != self.resting.len() {
            self.resting = resting;
        } else {
            self.is_held_back |= freedom == Freedom::None && self.resting != resting;
        }
        let panes = tile(&lines, &self.resting, area);
        let moved = panes != self.panes && !self.panes.is_empty();
        self.panes = panes;
        moved
    }

    /// Gives each free place to the session that needs one most, and the focused session one in any case.
    fn fill(&mut self, claims: &[Claim], focus: Option<SessionId>, capacity: usize) {
        if claims.len() <= capacity {
            self.places = claims.iter().map(|claim| claim.session).collect();
            return;
        }
        let claim = |session| claims.iter().find(|claim| claim.session == session);
        let mut waiting: Vec<&Claim> = claims.iter().collect();
        waiting.retain(|claim| !self.places.contains(&claim.session));
        waiting.sort_by_key(|claim| (Some(claim.session) != focus, claim.status.urgency()));
        let mut waiting = waiting.into_iter().map(|claim| claim.session);
        let kept = self.places.iter().map(|&it| claim(it).map(|_| it));
        let places = kept.chain(std::iter::repeat(None)).take(capacity.max(self.places.len()));
        self.places = places.filter_map(|kept| kept.or_else(|| waiting.next())).collect();

        let weakest = |places: &[SessionId]| {
            let cost = |&at: &usize| {
                let session = places[at];
                let urgency = claim(session).map(|claim| claim.status.urgency());
                // Stepping through the sessions uses one place, and leaves the others alone.
                (Some(session) != focus, urgency > Some(0), Some(session) == self.focus, urgency)
            };
            (0..places.len()).max_by_key(cost).unwrap_or_default()
        };
        while self.places.len() > capacity {
            self.places.remove(weakest(&self.places));
        }
        if let Some(focus) = focus.filter(|focus| !self.places.contains(focus)) {
            let place = weakest(&self.places);
            self.places[place] = focus;
        }
    }

    /// A place, and a session with no pane that needs it more than the one that has it.
    fn better_use(&self, claims: &[Claim]) -> Option<(usize, SessionId)> {
        let urgency = |claim: &&Claim| claim.status.urgency();
        let (placed, waiting): (Vec<_>, Vec<_>) =
            claims.iter().partition(|claim| self.places.contains(&claim.session));
        let is_free = |claim: &&Claim| !claim.is_in_use && Some(claim.session) != self.focus;
        let leaving = placed.into_iter().filter(is_free).max_by_key(urgency)?;
        let coming = waiting.into_iter().min_by_key(urgency)?;
        let place = self.places.iter().position(|&session| session == leaving.session)?;
        (urgency(&coming) < urgency(&leaving)).then_some((place, coming.session))
    }
}

fn resting(lines: &[&[SessionId]], claims: &[Claim], focus: Option<SessionId>) -> Vec<bool> {
    let claims_of = |line: &[SessionId]| {
        Vec::from_iter(claims.iter().filter(|claim| line.contains(&claim.session)))
    };
    let has_card = |claim: &&Claim| claim.status == Status::NeedsYou;
    let is_wanted = lines.iter().any(|line| claims_of(line).iter().any(has_card));
    let rests = |claim: &&Claim| {
        claim.status.is_at_rest() && !claim.is_in_use && Some(claim.session) != focus
    };
    lines.iter().map(|line| is_wanted && claims_of(line).iter().all(rests)).collect()
}

fn tile(lines: &[&[SessionId]], resting: &[bool], area: Rect) -> Vec<(SessionId, Rect)> {
    let height = |rests: &bool| match rests {
        true => Constraint::Length(RESTING_HEIGHT),
        false => Constraint::Fill(1),
    };
    let areas = Layout::vertical(resting.iter().map(height)).split(area);
    let tiles = |(sessions, line): (&&[SessionId], &Rect)| {
        let tiles = Layout::horizontal(vec![Constraint::Fill(1); sessions.len()]).split(*line);
        sessions.iter().copied().zip(tiles.to_vec()).collect::<Vec<_>>()
    };
    lines.iter().zip(areas.iter()).flat_map(tiles).collect()
}

#[cfg(test)]
mod tests {
    use super::Status::{Idle, NeedsYou, Working};
    use super::*;

    /// The sessions in two places, one above the other, and the height of the first.
    fn arrange(
        tiling: &mut Tiling,
        all: &[Status],
        focus: u32,
        freedom: Freedom,
    ) -> ([u32; 2], u16) {
        let claim = |(&status, id)| Claim { session: SessionId(id), status, is_in_use: false };
        let claims: Vec<Claim> = all.iter().zip(1..).map(claim).collect();
        tiling.arrange(&claims, Some(SessionId(focus)), freedom, (Rect::new(0, 0, 60, 28), true));
        ([0, 1].map(|at| tiling.panes[at].0.0), tiling.panes[0].1.height)
    }

    #[test]
    fn a_request_gets_a_pane_once_the_hand_has_left_and_never_takes_the_focused_one() {
        let tiling = &mut Tiling::default();
        assert_eq!(arrange(tiling, &[Idle; 4], 1, Freedom::Full).0, [1, 2]);
        let asking = [Idle, Idle, Working, NeedsYou];
        assert_eq!(arrange(tiling, &asking, 1, Freedom::None).0, [1, 2]);
        assert!(tiling.is_held_back);
        assert_eq!(arrange(tiling, &asking, 1, Freedom::Swaps), ([1, 4], 14));
        assert_eq!(
            arrange(tiling, &[Idle, NeedsYou, NeedsYou, NeedsYou], 1, Freedom::Full).0,
            [1, 4]
        );
    }

    #[test]
    fn stepping_through_sessions_leaves_a_card_where_it_is() {
        let (tiling, all) = (&mut Tiling::default(), [NeedsYou, Idle, Idle, Idle]);
        assert_eq!(arrange(tiling, &all, 1, Freedom::None), ([1, 2], 20));
        assert_eq!(arrange(tiling, &all, 3, Freedom::None), ([1, 3], 14));
        assert_eq!(arrange(tiling, &all, 4, Freedom::None).0, [1, 4]);
    }

    #[test]
    fn no_pane_changes_its_shape_under_a_draft() {
        let tiling = &mut Tiling::default();
        assert_eq!(arrange(tiling, &[Working, Idle], 1, Freedom::Full).1, 14);
        assert_eq!(arrange(tiling, &[NeedsYou, Idle], 1, Freedom::Swaps).1, 14);
        assert_eq!(arrange(tiling, &[NeedsYou, Idle], 1, Freedom::Full).1, 20);
    }
}
