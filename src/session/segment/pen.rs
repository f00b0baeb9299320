//! The colours and effects that a program's output has asked for (SGR).

use anstyle_parse::{DefaultCharAccumulator, Params, ParamsIter, Parser, Perform};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ink {
    Indexed(u8),
    Rgb(u8, u8, u8),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pen {
    pub foreground: Option<Ink>,
    pub background: Option<Ink>,
    pub bold: bool,
    pub dim: bool,
    pub italic: bool,
    pub underlined: bool,
    pub reversed: bool,
    pub crossed_out: bool,
}

impl Pen {
    /// Feeds one line to `performer`. A sequence that is never finished ends with its line.
    pub fn scan(line: &str, performer: &mut impl Perform) {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        line.bytes().for_each(|byte| parser.advance(performer, byte));
    }

    pub(super) fn after(mut self, output: &str) -> Pen {
        for line in output.lines().filter(|line| line.contains('\x1b')) {
            Self::scan(line, &mut self);
        }
        self
    }
}

impl Perform for Pen {
    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], ignore: bool, action: u8) {
        if action != b'm' || ignore || !intermediates.is_empty() {
            return;
        }
        let mut params = params.iter();
        while let Some(param) = params.next() {
            match *param {
                [0] => *self = Pen::default(),
                [1] => self.bold = true,
                [2] => self.dim = true,
                [22] => (self.bold, self.dim) = (false, false),
                [code @ (3 | 23)] => self.italic = code == 3,
                [24] | [4, 0] => self.underlined = false,
                [4, ..] => self.underlined = true,
                [code @ (7 | 27)] => self.reversed = code == 7,
                [code @ (9 | 29)] => self.crossed_out = code == 9,
                [code @ 30..=37] => self.foreground = indexed(code - 30),
                [code @ 40..=47] => self.background = indexed(code - 40),
                [code @ 90..=97] => self.foreground = indexed(code - 90 + 8),
                [code @ 100..=107] => self.background = indexed(code - 100 + 8),
                [38, ref rest @ ..] => self.foreground = extended(rest, &mut params),
                [48, ref rest @ ..] => self.background = extended(rest, &mut params),
                // An underline's colour is not shown, but its arguments are not codes either.
                [58, ref rest @ ..] => _ = extended(rest, &mut params),
                [39] => self.foreground = None,
                [49] => self.background = None,
                _ => {}
            }
        }
    }
}

fn indexed(index: u16) -> Option<Ink> {
    index.try_into().ok().map(Ink::Indexed)
}

/// The arguments follow either colons, in the same parameter, or semicolons, in the next ones.
fn extended(same: &[u16], following: &mut ParamsIter<'_>) -> Option<Ink> {
    let rgb = |red: u16, green: u16, blue: u16| {
        Some(Ink::Rgb(red.try_into().ok()?, green.try_into().ok()?, blue.try_into().ok()?))
    };
    let mut next = || following.next()?.first().copied();
    match *same {
        [5, index] => indexed(index),
        [2, .., red, green, blue] => rgb(red, green, blue),
        [] => match next()? {
            5 => indexed(next()?),
            2 => rgb(next()?, next()?, next()?),
            _ => None,
        },
        _ => None,
    }
}
