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
        let is_crowded = !Tiling::has_room_for(sessions, screen);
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
        let (claims, freedom) = (self.claims(), self.freedom());
        let panes_moved =
            self.tiling.arrange(&claims, self.focus, freedom, (area, width.is_some()));
        Areas { top_bar, trouble, screen, panes: area, roster, strip, footer, panes_moved }
    }

    fn claims(&self) -> Vec<Claim> {
        let mut panes: Vec<&Pane> = self.panes.values().collect();
        panes.sort_by_key(|pane| pane.header.number);
        let claim = |pane: &Pane| Claim {
            session: pane.header.id,
            status: Status::of(&pane.header),
            is_in_use: !pane.scrollback.is_following() || !pane.composer.editor.is_empty(),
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
