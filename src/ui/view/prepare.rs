//! The step before each frame: it places the panes, and lets the visible layers act.

use ratatui::layout::Rect;

use crate::ui::app::App;
use crate::ui::layers::Flow;
use crate::ui::look::{take_bottom, take_top};

/// Where each part of a frame goes.
pub struct Areas {
    pub top_bar: Rect,
    pub trouble: Rect,
    /// The panes and the strip together, which is the area that a layer gets.
    pub screen: Rect,
    pub panes: Rect,
    pub strip: Rect,
    pub footer: Rect,
    pub panes_moved: bool,
}

impl App {
    pub(super) fn prepare_frame(&mut self, area: Rect) -> Areas {
        self.toast.take_if(|toast| toast.until <= self.now);
        let areas = self.arrange(area);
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
        let sessions: Vec<_> = self.panes.keys().copied().collect();
        let strip = take_bottom(&mut area, self.tiling.needs_strip(sessions.len(), screen).into());
        let panes_moved = self.tiling.arrange(&sessions, self.focus, area);
        Areas { top_bar, trouble, screen, panes: area, strip, footer, panes_moved }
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
