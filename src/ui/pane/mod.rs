//! What the deck holds of one session.

mod composer;
mod files;
mod items;
mod runs;
mod scrollback;
mod viewport;

pub use composer::{Composer, fuzzy};
pub use scrollback::Scrollback;

use crate::api::{Ran, Shipment};
use crate::session::{Controls, Header};

pub struct Pane {
    pub header: Header,
    pub controls: Controls,
    pub scrollback: Scrollback,
    pub composer: Composer,
    /// A prompt from a linked pane goes to all the linked ones.
    pub linked: bool,
    /// The user's last `!command`, until its output is passed on.
    pub last_command: Option<Ran>,
    /// The message of a commit, a merge or a pull request that was not made.
    pub refused_message: Option<(Shipment, String)>,
}

impl Pane {
    pub fn new(header: Header) -> Pane {
        Pane {
            header,
            controls: Controls::default(),
            scrollback: Scrollback::default(),
            composer: Composer::default(),
            linked: false,
            last_command: None,
            refused_message: None,
        }
    }
}
