//! Links that the terminal can open (OSC 8).
//!
//! ratatui's styles have no place for an address. So a link's text carries the address's number as
//! its underline colour, which survives wrapping, tables and clipping, until the frame is done.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU16;
use std::path::Path;
use std::rc::Rc;

use ratatui::buffer::{Buffer, CellDiffOption, CellWidth};
use ratatui::layout::Position;
use ratatui::style::{Color, Style};
use url::Url;

use crate::config::expand_home;
use crate::text::clean;

/// Terminals ignore a longer address.
const MAX_BYTES: usize = 2000;
/// A row that was laid out this many addresses ago is shown with no link.
const KEPT: usize = 8192;

#[derive(Default)]
struct Addresses {
    numbers: HashMap<Rc<str>, u32>,
    by_number: BTreeMap<u32, Rc<str>>,
}

thread_local! {
    static ADDRESSES: RefCell<Addresses> = RefCell::default();
}

impl Addresses {
    fn number(&mut self, address: &str) -> u32 {
        if let Some(&number) = self.numbers.get(address) {
            return number;
        }
        let number = self.by_number.last_key_value().map_or(0, |(last, _)| last + 1);
        let address: Rc<str> = address.into();
        self.numbers.insert(Rc::clone(&address), number);
        self.by_number.insert(number, address);
        if self.by_number.len() > KEPT
            && let Some((_, oldest)) = self.by_number.pop_first()
        {
            self.numbers.remove(&oldest);
        }
        number
    }
}

pub fn is_web(address: &str) -> bool {
    address.starts_with("https://") || address.starts_with("http://")
}

/// A path, and what follows it to name a line: `:12`, `:12:5` or `#L12`.
pub fn split_line_number(written: &str) -> (&str, &str) {
    let is_number = |end: &str| end.chars().all(|c| c.is_ascii_digit() || ":#LC-–".contains(c));
    let mut starts = written.match_indices([':', '#']).map(|(at, _)| at);
    let start = starts.find(|&at| written.len() > at + 1 && is_number(&written[at..]));
    written.split_at(start.unwrap_or(written.len()))
}

/// The path that an address names, if it names a file.
pub fn file_of(address: &str) -> Option<&str> {
    let written = address.strip_prefix("file://").filter(|path| path.starts_with('/'));
    let path = split_line_number(written.unwrap_or(address)).0;
    let has_scheme = path.split('/').next().is_some_and(|first| first.contains(':'));
    (!path.is_empty() && !has_scheme && !path.starts_with('#') && !path.starts_with("//"))
        .then_some(path)
}

/// The style that makes text a link. Other kinds of address could start any program.
pub fn leading_to(address: &str) -> Style {
    let is_as_shown = address.len() <= MAX_BYTES && clean(address) == address;
    if !is_as_shown || !is_web(address) && file_of(address).is_none() {
        return Style::new();
    }
    match ADDRESSES.with_borrow_mut(|known| known.number(address)).to_be_bytes() {
        [0, red, green, blue] => Style::new().underline_color(Color::Rgb(red, green, blue)),
        _ => Style::new(),
    }
}

fn target(number: u32, folder: Option<&Path>) -> Option<Url> {
    let address = ADDRESSES.with_borrow(|known| known.by_number.get(&number).cloned())?;
    match file_of(&address) {
        None => Url::parse(&address).ok(),
        Some(path) => {
            let mut url = Url::from_file_path(folder?.join(expand_home(path))).ok()?;
            // An address is percent-encoded already.
            url.set_path(&url.path().replace("%25", "%"));
            Some(url)
        }
    }
}

/// Turns a finished frame's links into escape sequences. `folder_at` tells where the paths in a
/// cell start from, if they are on this disk.
pub fn mark_links<'a>(
    buffer: &mut Buffer,
    is_supported: bool,
    folder_at: impl Fn(Position) -> Option<&'a Path>,
) {
    let area = buffer.area;
    for (cells, y) in buffer.content.chunks_mut(area.width.max(1).into()).zip(area.y..) {
        let mut x = 0;
        while let Some(first) = cells.get(x) {
            let Color::Rgb(red, green, blue) = first.underline_color else {
                x += 1;
                continue;
            };
            let (start, style, mut text) = (x, first.style(), String::new());
            while let Some(cell) = cells.get(x).filter(|cell| cell.style() == style) {
                text.push_str(cell.symbol());
                x += usize::from(cell.cell_width().max(1));
            }
            let number = u32::from_be_bytes([0, red, green, blue]);
            let folder = folder_at(Position::new(area.x + start as u16, y));
            if let Some(url) = target(number, folder).filter(|_| is_supported) {
                text = format!("\x1b]8;id={number};{url}\x1b\\{text}\x1b]8;;\x1b\\");
            }
            // The first cell writes the whole run. The others keep their number, by which they
            // differ from the same text in a later frame that has no link there.
            let width = NonZeroU16::new((x - start) as u16).unwrap_or(NonZeroU16::MIN);
            cells[start].set_symbol(&text).set_diff_option(CellDiffOption::ForcedWidth(width));
            cells[start].underline_color = Color::Reset;
        }
    }
}
