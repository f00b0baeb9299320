//! Drawing the deck: the bar on top, the roster or the strip, the panes, the footer and the layers over them.
//!
//! Only `prepare` may act. Everything that draws gets a [`Canvas`] or a shared `&App`.

mod bars;
mod canvas;
pub mod edges;
mod pane;
mod prepare;
pub mod roster;
mod status;
mod summary;
mod tiling;
mod welcome;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;

pub use self::canvas::Canvas;
use self::prepare::Areas;
pub use self::roster::Roster;
pub use self::status::Status;
pub use self::summary::Summary;
pub use self::tiling::Tiling;
use super::app::App;
use super::look::{put_rows, to_ascii};

impl App {
    /// Prepares a frame and then draws it. Tells whether the layout has changed.
    pub fn draw(&mut self, frame: &mut Frame) -> bool {
        let areas = self.prepare_frame(frame.area());
        let buffer = frame.buffer_mut();
        self.look.animated = false;
        self.look.ages_in = None;
        self.look.cursor = None;
        self.mouse.regions.clear();
        self.guard.drawing.cover();
        self.draw_top_bar(areas.top_bar, buffer);
        put_rows(&self.trouble_rows(areas.trouble.width), areas.trouble, buffer);
        if !self.layers.iter().any(|layer| layer.fills_screen()) {
            self.draw_panes(&areas, buffer);
        }
        self.draw_layers(areas.screen, buffer);
        self.draw_footer(areas.footer, buffer);
        if self.draw_toast(areas.screen, areas.footer, buffer) {
            self.guard.drawing.cover();
        }
        if self.config.ui.ascii {
            to_ascii(buffer);
        }
        if let Some(cursor) = self.look.cursor {
            frame.set_cursor_position(cursor);
        }
        areas.panes_moved
    }

    fn draw_panes(&mut self, areas: &Areas, buffer: &mut Buffer) {
        let scope = self.scope();
        for (session, tile) in self.tiling.panes.clone() {
            let pending = self.pending(session);
            self.canvas().draw_pane(session, &pending, scope, tile, buffer);
        }
        let filter = self.roster.filter.clone();
        if self.roster.is_shown {
            self.canvas().draw_roster(&filter, areas.roster, buffer);
        }
        self.canvas().draw_strip(areas.strip, buffer);
        if self.panes.is_empty() && self.hub.is_attached() {
            self.draw_welcome(areas.panes.inner(Margin::new(2, 0)), buffer);
        }
    }

    fn draw_layers(&mut self, screen: Rect, buffer: &mut Buffer) {
        let visible = self.visible_layers();
        let mut layers = std::mem::take(&mut self.layers);
        let mut canvas = self.canvas();
        for index in visible {
            canvas.legible.cover();
            canvas.look.cursor = None;
            if layers[index].dims_behind() {
                dim(screen, canvas.look.theme.faint, buffer);
            }
            layers[index].draw(&mut canvas, screen, buffer);
        }
        self.layers = layers;
    }
}

fn dim(area: Rect, style: Style, buffer: &mut Buffer) {
    for position in area.positions() {
        let cell = &mut buffer[position];
        let symbol = cell.symbol().to_owned();
        cell.reset();
        cell.set_symbol(&symbol).set_style(style);
    }
}
