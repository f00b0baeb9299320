//! The deck: a client of the hub. `App` holds its state and does no I/O; `run` does the I/O.

mod actions;
mod answers;
mod app;
mod attention;
mod card;
mod connection;
mod diff;
mod drafts;
mod editor;
mod external;
mod focus;
mod frames;
mod going_back;
mod guard;
mod holdback;
mod input;
mod keymap;
mod keys;
mod layers;
mod look;
mod mouse;
mod outlet;
mod outside;
mod pane;
mod picks;
mod quota;
mod review;
mod run;
#[cfg(test)]
mod screen_tests;
mod shell;
mod shipping;
mod slash;
mod terminal;
#[cfg(test)]
mod tests;
pub mod text;
mod theme;
mod updates;
mod view;

pub use run::{Start, check_config, open};
#[cfg(any(test, fuzzing))]
pub use theme::Theme;
