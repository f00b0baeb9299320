//! The mouse focuses, scrolls, unfolds and selects. It never answers a request.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::app::{App, Effect};
use crate::session::{Level, SessionId};
use crate::text::{count, printable};

const WHEEL_ROWS: isize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Region {
    Transcript,
    Card,
    Composer,
    /// A pane's border, or a session's place in the roster or the strip.
    Other,
}

#[derive(Clone, Copy)]
pub struct Selection {
    pub session: SessionId,
    area: Rect,
    from: Position,
    to: Position,
}

impl Selection {
    /// Its first and last cell, as row and column within the transcript.
    pub fn span(&self) -> Option<[(u16, u16); 2]> {
        let mut ends =
            [self.from, self.to].map(|cell| (cell.y - self.area.y, cell.x - self.area.x));
        ends.sort_unstable();
        (self.from != self.to).then_some(ends)
    }
}

#[derive(Default)]
pub struct Mouse {
    /// What the last frame drew where. Later entries lie on top.
    pub regions: Vec<(Rect, SessionId, Region)>,
    pub selection: Option<Selection>,
}

impl App {
    pub fn mouse(&mut self, event: MouseEvent) {
        let cell = Position::new(event.column, event.row);
        let under = self.mouse.regions.iter().rev().find(|(area, ..)| area.contains(cell)).copied();
        let rows = if event.kind == MouseEventKind::ScrollUp { -WHEEL_ROWS } else { WHEEL_ROWS };
        match (event.kind, under) {
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, _)
                if !self.layers.is_empty() =>
            {
                self.with_layer(|layer, app| layer.wheel(rows, app));
            }
            _ if !self.layers.is_empty() => {}
            (MouseEventKind::ScrollUp | MouseEventKind::ScrollDown, Some((_, session, region))) => {
                self.mouse.selection = None;
                let card = self.pending(session).first().and_then(|id| self.cards.get_mut(id));
                match (card.filter(|_| region == Region::Card), self.panes.get_mut(&session)) {
                    (Some(card), _) => card.scroll(rows),
                    (_, Some(pane)) => pane.scrollback.scroll(rows),
                    _ => {}
                }
            }
            (MouseEventKind::Down(MouseButton::Left), Some((area, session, region))) => {
                self.focus_on(session);
                self.composing |= region == Region::Composer;
                self.mouse.selection = (region == Region::Transcript).then_some(Selection {
                    session,
                    area,
                    from: cell,
                    to: cell,
                });
                if let Some(pane) =
                    self.panes.get_mut(&session).filter(|_| region == Region::Transcript)
                {
                    pane.scrollback.hold(true);
                }
            }
            (MouseEventKind::Drag(MouseButton::Left), _) => {
                if let Some(Selection { area, to, .. }) = &mut self.mouse.selection {
                    *to = Position::new(
                        cell.x.clamp(area.x, area.right() - 1),
                        cell.y.clamp(area.y, area.bottom() - 1),
                    );
                }
            }
            (MouseEventKind::Up(MouseButton::Left), _) => self.release(),
            _ => {}
        }
    }

    fn release(&mut self) {
        let selection = self.mouse.selection.take();
        self.panes.values_mut().for_each(|pane| pane.scrollback.hold(false));
        let Some((selection, pane)) =
            selection.and_then(|s| Some((s, self.panes.get_mut(&s.session)?)))
        else {
            return;
        };
        match selection.span() {
            Some(span) => {
                let text = pane.scrollback.text_between(span);
                self.copy(&text);
            }
            None => pane.scrollback.click(usize::from(selection.from.y - selection.area.y)),
        }
    }

    pub fn copy(&mut self, text: &str) {
        // What is copied is likely to be pasted into a terminal.
        let text = printable(text).into_owned();
        self.say(
            Level::Info,
            format!("Sent {} to the terminal's clipboard", count(text.lines().count(), "line")),
        );
        self.effects.push(Effect::Copy(text));
    }
}
