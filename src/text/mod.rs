//! Plain text: its width, making it safe to print, and the wording of times and counts.
//! This module imports no other module of ours, and no ratatui.

mod measure;
mod printable;
mod sanitize;
mod words;

pub use self::measure::{
    fitting_bytes, grapheme_width, is_plain_ascii, truncate, truncate_left, width,
};
pub use self::printable::{Printer, printable};
pub use self::sanitize::{clean, clean_indented, normalize, reveal};
pub use self::words::{between, bytes, count, duration, fenced, local_time, time_in_zone};
