//! The part of the deck's state that drawing is given.

use std::collections::{BTreeMap, HashSet};

use super::Tiling;
use crate::api::Origin;
use crate::session::{ApprovalId, SessionId};
use crate::ui::app::App;
use crate::ui::card::Card;
use crate::ui::guard::Legible;
use crate::ui::look::Look;
use crate::ui::mouse::Mouse;
use crate::ui::pane::Pane;

/// A canvas has no effects, layers or messages, so code that draws cannot act.
/// Its mutable parts record what a frame showed: layouts, scroll positions and mouse areas.
pub struct Canvas<'a> {
    pub look: &'a mut Look,
    pub panes: &'a mut BTreeMap<SessionId, Pane>,
    pub cards: &'a mut BTreeMap<ApprovalId, Card>,
    pub legible: &'a mut Legible,
    pub mouse: &'a mut Mouse,
    pub answered: &'a HashSet<ApprovalId>,
    pub taking_over: &'a HashSet<SessionId>,
    pub focus: Option<SessionId>,
    pub tiling: &'a Tiling,
    pub origin: &'a Origin,
    pub has_hub: bool,
}

impl Canvas<'_> {
    pub fn is_open(&self, id: ApprovalId) -> bool {
        self.cards.contains_key(&id) && !self.answered.contains(&id)
    }
}

impl App {
    pub(super) fn canvas(&mut self) -> Canvas<'_> {
        Canvas {
            look: &mut self.look,
            panes: &mut self.panes,
            cards: &mut self.cards,
            legible: &mut self.guard.drawing,
            mouse: &mut self.mouse,
            answered: &self.answered,
            taking_over: &self.taking_over,
            focus: self.focus,
            tiling: &self.tiling,
            origin: &self.origin,
            has_hub: !self.hub.is_absent(),
        }
    }
}
