//! Long text as bounded segments that each render alone, since a message can be a million chunks.
//!
//! A cut is looked for only when the open segment reaches one of a few fixed lengths, and only in
//! the text up to that length. So cuts do not depend on chunking, and each byte is read a bounded
//! number of times.

mod markdown;
mod pen;

use std::mem;

use serde::{Deserialize, Serialize};

pub use self::markdown::{TABLE_SAMPLE_BYTES, blank_line_before, block_start, parse_markdown};
pub use self::pen::{Ink, Pen};

const MAX_BYTES: usize = 16 * 1024;
const CHECKPOINTS: [usize; 4] = [2560, 5 * 1024, 10 * 1024, MAX_BYTES];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Markdown,
    Terminal,
    Plain,
}

/// What is open where a segment starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Carry {
    /// Markdown that reopens the quotes, lists, fence or table. It is parsed before the segment's
    /// text and not shown.
    #[serde(skip_serializing_if = "is_default")]
    pub prelude: String,
    #[serde(skip_serializing_if = "is_default")]
    pub mid_line: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub pen: Pen,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    pub text: String,
    pub carry: Carry,
}

#[derive(Clone, Debug)]
pub struct Segmenter {
    format: Format,
    open: Segment,
    /// How many checkpoints the open segment has passed without a cut.
    passed: usize,
}

/// Where a segment ends, and what the next one starts with.
struct Cut {
    at: usize,
    carry: Carry,
}

impl Segmenter {
    pub fn new(format: Format) -> Self {
        Self { format, open: Segment::default(), passed: 0 }
    }

    /// Appends text and returns the segments that it sealed. The first of them is the one that was
    /// open, which may have grown or handed its end on to the next.
    pub fn push(&mut self, mut delta: &str) -> Vec<Segment> {
        let mut sealed = Vec::new();
        loop {
            let checkpoint = CHECKPOINTS[self.passed];
            let wanted = checkpoint.saturating_sub(self.open.text.len());
            let (taken, rest) = delta.split_at(delta.ceil_char_boundary(wanted));
            self.open.text.push_str(taken);
            delta = rest;
            if self.open.text.len() < checkpoint {
                return sealed;
            }
            match self.find_cut(checkpoint) {
                Some(cut) => sealed.push(self.seal(cut)),
                None => self.passed += 1,
            }
        }
    }

    pub fn open(&self) -> &Segment {
        &self.open
    }

    /// Always finds one at the last checkpoint.
    fn find_cut(&self, checkpoint: usize) -> Option<Cut> {
        let Segment { text, carry } = &self.open;
        let window = &text[..text.floor_char_boundary(checkpoint)];
        let lines = &window[..line_start(window, window.len())];
        let earliest = checkpoint / 4;
        let line_end = Some(lines.len()).filter(|end| *end >= earliest);
        let forced = || {
            (checkpoint == MAX_BYTES)
                .then(|| line_end.unwrap_or_else(|| split_line(window, earliest)))
        };
        if self.format == Format::Markdown {
            let inside_blocks = self.passed > 0;
            return line_end
                .and_then(|_| markdown::best_cut(carry, lines, earliest, inside_blocks))
                .or_else(|| Some(markdown::forced_cut(carry, window, forced()?)));
        }
        let at = line_end.or_else(forced)?;
        let text = &window[..at];
        let pen = if self.format == Format::Terminal { carry.pen.after(text) } else { carry.pen };
        Some(Cut { at, carry: Carry { pen, mid_line: !text.ends_with('\n'), ..Carry::default() } })
    }

    fn seal(&mut self, Cut { at, carry }: Cut) -> Segment {
        let text = self.open.text.split_off(at);
        self.open.text.shrink_to_fit();
        self.passed = 0;
        mem::replace(&mut self.open, Segment { text, carry })
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..offset]).map_or(0, |newline| newline + 1)
}

/// Where to cut a line that has no end in sight. Some of it is always left for the next segment.
fn split_line(window: &str, earliest: usize) -> usize {
    let last = window.floor_char_boundary(window.trim_end_matches('\r').len().max(earliest) - 1);
    let find = |wanted| window[..last].rfind(wanted).filter(|at| *at >= earliest);
    // Before a space and not after it, where it would be trimmed.
    ['\r', ' ', '\x1b'].into_iter().find_map(find).unwrap_or(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segments(format: Format, text: &str) -> Vec<Segment> {
        let mut segmenter = Segmenter::new(format);
        let mut segments = segmenter.push(text);
        segments.push(segmenter.open().clone());
        segments
    }

    #[test]
    fn an_empty_carry_is_an_empty_object() {
        assert_eq!(serde_json::to_string(&Carry::default()).unwrap(), "{}");
        assert_eq!(serde_json::from_str::<Carry>("{}").unwrap(), Carry::default());
    }

    #[test]
    fn endless_blocks_are_cut_into_bounded_segments() {
        let endless = [
            ("", "word "),
            ("", "語"),
            ("", "\n"),
            ("", "\r"),
            ("", "> "),
            ("", "line\n"),
            ("", "1. item\n"),
            ("", "\x1b[31m"),
            ("```\n", "code\n"),
            ("```\n", "code"),
            ("|a|b|\n|-|-|\n", "|one|two|\n"),
        ];
        for format in [Format::Markdown, Format::Terminal, Format::Plain] {
            for (head, unit) in endless {
                let text = head.to_owned() + &unit.repeat(70_000 / unit.len());
                let segments = segments(format, &text);
                assert!(segments.len() < 40, "{format:?} {unit:?}");
                assert_eq!(segments.iter().map(|part| &*part.text).collect::<String>(), text);
                for Segment { text, carry } in segments {
                    assert!(text.len() <= MAX_BYTES && carry.prelude.len() <= MAX_BYTES / 2);
                    let stored = serde_json::to_string(&carry).unwrap();
                    assert_eq!(serde_json::from_str::<Carry>(&stored).unwrap(), carry);
                }
            }
        }
    }

    #[test]
    fn a_wide_table_with_short_rows_costs_no_more_than_its_text() {
        let table = |columns, row: &str, rows| {
            format!("{}|\n{}|\n{}", "|a".repeat(columns), "|-".repeat(columns), row.repeat(rows))
        };
        for text in [table(1000, "|x|\n", 4000), table(40, "x\r\n", 9000), table(900, "x\r", 900)] {
            for Segment { text, carry } in segments(Format::Markdown, &text) {
                let source = carry.prelude + &text;
                assert!(parse_markdown(&source).count() < 4 * source.len() + 4096);
            }
        }
        let is_table = |(event, _)| {
            matches!(event, pulldown_cmark::Event::Start(pulldown_cmark::Tag::Table(_)))
        };
        let full = table(200, &format!("{}\n", "|".repeat(201)), 50);
        assert!(parse_markdown(&full).any(is_table));
        assert!(parse_markdown(&table(8, "|x|\n", 100)).any(is_table));
    }

    #[test]
    fn prose_is_cut_between_blocks() {
        let segments = segments(Format::Markdown, &"First line\nand second.\n\n".repeat(400));
        assert!(segments.iter().all(|part| part.text.starts_with("First")));
        assert!(segments.iter().all(|part| part.text.len() <= CHECKPOINTS[0]));
    }

    #[test]
    fn an_endless_line_is_cut_at_a_space() {
        let segments = segments(Format::Markdown, &"words ".repeat(6000));
        assert!(segments[1].text.starts_with(" words") && segments[1].carry.mid_line);
    }
}
