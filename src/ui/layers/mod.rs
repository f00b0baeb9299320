//! Dialogs and full screens. The top layer takes all input.

mod always;
mod changes;
mod comments;
mod compare;
mod costs;
mod dialogs;
mod digest;
mod find;
mod form;
mod inbox;
mod mcp;
mod menus;
mod message;
mod new_session;
mod outside;
mod page;
mod picker;
mod review;
mod rules;
mod sessions;
mod setup;
mod status;
mod suggest;
mod undo;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

pub use self::always::AlwaysMenu;
pub use self::changes::ChangesScreen;
pub use self::compare::CompareScreen;
pub use self::costs::CostScreen;
pub use self::dialogs::{Awaiting, Confirm, LineDialog};
pub use self::digest::Digest;
pub use self::find::FindBar;
pub use self::form::FormDialog;
pub use self::inbox::Inbox;
pub use self::mcp::open_mcp;
pub use self::menus::{
    copy_item, open_budget, open_control, open_history, open_options, open_palette, open_search,
    switch_agent,
};
pub use self::message::MessageDialog;
pub use self::new_session::NewSessionDialog;
pub use self::outside::OutsidePage;
pub use self::page::Page;
pub use self::picker::{Entry, Picker};
pub use self::review::ReviewScreen;
pub use self::rules::{offer_import, open_rules};
pub use self::sessions::SessionFinder;
pub use self::setup::{Readiness, agent_lines, agents_here, needs_sign_in, offer_sign_in};
pub use self::status::StatusSheet;
pub use self::undo::UndoScreen;
use super::app::App;
use super::input::{Input, Key};
use super::keymap::{Action, Scope, name_of};
use super::look::Hint;
use super::view::Canvas;

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Stay,
    Close,
}

pub trait Layer {
    /// For the footer.
    fn name(&self) -> &'static str;
    fn hints(&self, app: &App) -> Vec<Hint>;
    /// `action` is what the key means in the layer's scope.
    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow;
    /// Drawing must not read the disk: a layer reads what it needs when it opens.
    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer);

    /// The deck calls this before each frame that shows the layer, and perhaps more than once.
    /// Here the layer asks the hub for what has gone stale, or closes if its subject has gone.
    fn update(&mut self, _app: &mut App, _screen: Rect) -> Flow {
        Flow::Stay
    }

    fn scope(&self) -> Scope {
        Scope::Dialog
    }

    fn fills_screen(&self) -> bool {
        self.scope() != Scope::Dialog
    }

    fn dims_behind(&self) -> bool {
        !self.fills_screen()
    }

    /// Whether a letter that is bound to no action is a command of this screen, and so no prose.
    fn takes_letter(&self, _letter: char) -> bool {
        false
    }

    /// Whether the action only sets a mark that the same key lifts, so that it need not wait.
    fn only_marks(&self, _action: Action) -> bool {
        false
    }

    fn paste(&mut self, _text: &str, _app: &mut App) -> Flow {
        Flow::Stay
    }

    fn wheel(&mut self, _rows: isize, _app: &mut App) -> Flow {
        Flow::Stay
    }

    /// Input that the layer only holds for whatever comes after it.
    fn typed_ahead(&self) -> Option<Vec<Input>> {
        None
    }

    /// Snapshots name their layers, so that a test can find a layer that has none.
    #[cfg(test)]
    fn type_name(&self) -> &'static str {
        std::any::type_name::<Self>().rsplit("::").next().unwrap_or_default()
    }
}

/// The keys that all dialogs share.
#[derive(Clone, Copy, PartialEq)]
enum Common {
    Cancel,
    Confirm,
    Move(isize),
    Other,
}

fn common(key: &Key) -> Common {
    match name_of(&key.event).as_str() {
        "esc" | "ctrl-c" => Common::Cancel,
        "enter" => Common::Confirm,
        "up" | "ctrl-p" | "shift-tab" => Common::Move(-1),
        "down" | "ctrl-n" | "tab" => Common::Move(1),
        "pgup" => Common::Move(-10),
        "pgdn" => Common::Move(10),
        _ => Common::Other,
    }
}

/// How far a scrolling action moves, given the height of a page.
fn travel(action: Option<Action>, page: usize) -> Option<isize> {
    let page = page.saturating_sub(2).max(1) as isize;
    match action? {
        Action::Down => Some(1),
        Action::Up => Some(-1),
        Action::PageDown => Some(page),
        Action::PageUp => Some(-page),
        Action::Top => Some(isize::MIN / 2),
        Action::Bottom => Some(isize::MAX / 2),
        _ => None,
    }
}

fn stepped(index: usize, step: isize, count: usize) -> usize {
    index.saturating_add_signed(step).min(count.saturating_sub(1))
}
