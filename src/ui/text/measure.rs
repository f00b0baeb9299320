//! The width of styled text, and cutting it to fit.

use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::{fitting_bytes, width};

pub fn spans_width(spans: &[Span<'_>]) -> usize {
    spans.iter().map(|span| width(&span.content)).sum()
}

/// [`crate::text::truncate`] for a styled line.
pub fn clip(mut line: Line<'static>, width: usize) -> Line<'static> {
    if spans_width(&line.spans) <= width {
        return line;
    }
    let spans = std::mem::take(&mut line.spans);
    let Some(mut room) = width.checked_sub(1) else { return line };
    for span in spans {
        let Some(left) = room.checked_sub(self::width(&span.content)) else {
            let kept = &span.content[..fitting_bytes(span.content.graphemes(true), room)];
            line.spans.push(Span::styled(format!("{kept}…"), span.style));
            break;
        };
        room = left;
        line.spans.push(span);
    }
    line
}

#[cfg(test)]
mod tests {
    use ratatui::buffer::CellWidth;
    use ratatui::style::Stylize;

    use super::*;

    #[test]
    fn widths_are_those_of_ratatuis_buffer() {
        let characters = ('\0'..='\u{1ffff}').filter(|character| !character.is_control());
        let sequences = ["e\u{301}", "ｶﾞ", "ﾊﾟ", "👩‍💻", "🇳🇴", "✔\u{fe0f}"].map(String::from);
        for grapheme in characters.map(String::from).chain(sequences) {
            assert_eq!(width(&grapheme), usize::from(grapheme.cell_width()), "{grapheme:?}");
        }
    }

    #[test]
    fn clipping_keeps_styles() {
        let line = Line::from(vec!["ab".red(), "cdef".blue()]);
        assert_eq!(clip(line.clone(), 6), line);
        assert_eq!(clip(line.clone(), 4), Line::from(vec!["ab".red(), "c…".blue()]));
        assert_eq!(clip(line, 0), Line::default());
    }
}
