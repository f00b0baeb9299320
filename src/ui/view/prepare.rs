//! The step before each frame: it places the panes, and lets the visible layers act.

use ratatui::layout::Rect;

use super::tiling::{Claim, Freedom};
use super::{Roster, Status, Tiling};
use crate::config::RosterMode;
use crate::ui::app::App;
use crate::ui::layers::Flow;
use crate::ui::look::{take_bottom, take_top};
use crate::ui::pane::Pane;

/// Where each part of a frame goes.
pub struct Areas {
    pub top_bar: Rect,
    pub trouble: Rect,
    /// The panes, the roster and the strip together, which is the area that a layer gets.
    pub screen: Rect,
    pub panes: Rect,
    pub roster: Rect,
    pub strip: Rect,
    pub footer: Rect,
    pub panes_moved: bool,
}

impl App {
    pub(super) fn prepare_frame(&mut self, area: Rect) -> Areas {
        self.toast.take_if(|toast| toast.until <= self.now);
        let areas = self.arrange(area);
        self.follow_attention();
        while self.update_visible_layers(areas.screen) == Flow::Close {
            // The user did not close that layer, so the cards that it uncovers count as new.
            self.guard.unsettle();
        }
        areas
    }

    fn arrange(&mut self, mut area: Rect) -> Areas {
        let top_bar = take_top(&mut area, 1);
        let footer = take_bottom(&mut area, 1);
        let trouble_rows = self.trouble_rows(area.width).len();
        let trouble = take_top(&mut area, trouble_rows);
        let screen = area;
        let sessions = self.panes.len();
        let freedom = if self.tiling.panes.is_empty() { Freedom::Full } else { self.freedom() };
        let (claims, if_free) = (self.claims(freedom), self.claims(Freedom::Full));
        let is_claim_held =
            claims.iter().map(|it| it.session).ne(if_free.iter().map(|it| it.session));
        let lists_more = claims.len() < sessions;
        if freedom == Freedom::Full {
            self.roster.lists_more = lists_more;
        }
        let is_crowded = !Tiling::has_room_for(claims.len(), screen) || self.roster.lists_more;
        let is_wanted = match self.roster.chosen.unwrap_or(self.config.ui.roster) {
            RosterMode::Auto => is_crowded || !self.roster.filter.is_empty(),
            RosterMode::Always => sessions > 0,
            RosterMode::Never => false,
        };
        let width = Roster::width_on(screen);
        self.roster.has_room = width.is_some();
        let width = width.filter(|_| is_wanted && !self.tiling.zoomed);
        self.roster.is_shown = width.is_some();
        let roster = Rect { width: width.unwrap_or_default(), ..area };
        area = Rect { x: roster.right(), width: area.width - roster.width, ..area };
        let hides_some = if self.tiling.zoomed { sessions > 1 } else { is_crowded };
        let strip = take_bottom(&mut area, (hides_some && width.is_none()).into());
        let panes_moved =
            self.tiling.arrange(&claims, self.focus, freedom, (area, width.is_some()));
        self.tiling.is_held_back |=
            freedom == Freedom::None && (is_claim_held || lists_more != self.roster.lists_more);
        Areas { top_bar, trouble, screen, panes: area, roster, strip, footer, panes_moved }
    }

    /// An outside session has a terminal already. Beside our own, it gets a pane only for a reason.
    fn claims(&self, freedom: Freedom) -> Vec<Claim> {
        let is_in_use = |it: &Pane| !it.scrollback.is_following() || !it.composer.editor.is_empty();
        let has_own = self.panes.values().any(|pane| pane.header.source().is_own());
        let shown = self.tiling.shown();
        let wants_pane = |pane: &&Pane| match Status::of(&pane.header) {
            _ if pane.header.source().is_own() || Some(pane.header.id) == self.focus => true,
            _ if freedom != Freedom::Full => shown.contains(&pane.header.id),
            status => status == Status::NeedsYou || is_in_use(pane) || !has_own,
        };
        let mut panes: Vec<&Pane> = self.panes.values().filter(wants_pane).collect();
        panes.sort_by_key(|pane| pane.header.number);
        let claim = |pane: &Pane| Claim {
            session: pane.header.id,
            status: Status::of(&pane.header),
            is_in_use: is_in_use(pane),
        };
        panes.into_iter().map(claim).collect()
    }

    fn freedom(&self) -> Freedom {
        let is_busy = !self.layers.is_empty() || self.mouse.selection.is_some();
        match self.focused().filter(|_| self.composing) {
            _ if is_busy || self.now < self.attention.hand_leaves_at() => Freedom::None,
            Some(_) => Freedom::Swaps,
            None => Freedom::Full,
        }
    }

    /// The indexes of the last layer that fills the screen and of the one dialog on top.
    pub(super) fn visible_layers(&self) -> Vec<usize> {
        let covering = self.layers.iter().rposition(|layer| layer.fills_screen());
        let top = self.layers.len().checked_sub(1).filter(|&top| Some(top) != covering);
        covering.into_iter().chain(top).collect()
    }

    /// The walk ends at the first layer that closes, because that changes which are visible.
    fn update_visible_layers(&mut self, screen: Rect) -> Flow {
        for index in self.visible_layers() {
            let mut layer = self.layers.remove(index);
            if layer.update(self, screen) == Flow::Close {
                return Flow::Close;
            }
            self.layers.insert(index, layer);
        }
        Flow::Stay
    }
}
