//! Drawing the deck: the bar on top, the panes, the strip, the footer and the layers over them.

mod bars;
mod pane;
mod status;
mod tiling;
mod welcome;

use ratatui::Frame;
use ratatui::layout::Margin;

pub use self::status::Status;
pub use self::tiling::Tiling;
use super::app::App;
use super::layers::Flow;
use super::look::{put_rows, take_bottom, take_top, to_ascii};

impl App {
    /// Tells whether the layout has changed.
    pub fn draw(&mut self, frame: &mut Frame) -> bool {
        let (mut area, buffer) = (frame.area(), frame.buffer_mut());
        (self.look.animated, self.look.cursor) = (false, None);
        self.mouse.regions.clear();
        self.guard.cover();
        self.toast.take_if(|toast| toast.until <= self.now);
        let (top, footer) = (take_top(&mut area, 1), take_bottom(&mut area, 1));
        self.draw_top_bar(top, buffer);
        let trouble = self.trouble_rows(area.width);
        put_rows(&trouble, take_top(&mut area, trouble.len()), buffer);
        let screen = area;

        let sessions: Vec<_> = self.panes.keys().copied().collect();
        let strip = take_bottom(&mut area, self.tiling.needs_strip(sessions.len(), screen).into());
        let moved = self.tiling.arrange(&sessions, self.focus, area);
        let covering = self.layers.iter().rposition(|layer| layer.fills_screen());
        if covering.is_none() {
            for (session, tile) in self.tiling.panes.clone() {
                self.draw_pane(session, tile, buffer);
            }
            self.draw_strip(strip, buffer);
            if sessions.is_empty() && self.attached {
                self.draw_welcome(area.inner(Margin::new(2, 0)), buffer);
            }
        }
        // The screen that fills the deck, if there is one, and the one dialog on top.
        let mut layers = std::mem::take(&mut self.layers);
        let last = layers.len().saturating_sub(1);
        let mut index = 0;
        layers.retain_mut(|layer| {
            index += 1;
            if Some(index - 1) != covering && index - 1 != last {
                return true;
            }
            self.guard.cover();
            self.look.cursor = None;
            if layer.dims_behind() {
                for position in screen.positions() {
                    let cell = &mut buffer[position];
                    let symbol = cell.symbol().to_owned();
                    cell.reset();
                    cell.set_symbol(&symbol).set_style(self.look.theme.faint);
                }
            }
            layer.draw(self, screen, buffer) == Flow::Stay
        });
        self.layers = layers;
        self.draw_footer(footer, buffer);
        self.draw_toast(screen, footer, buffer);
        if self.config.ui.ascii {
            to_ascii(buffer);
        }
        if let Some(cursor) = self.look.cursor {
            frame.set_cursor_position(cursor);
        }
        moved
    }
}
