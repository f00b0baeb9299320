//! Collects markdown's text, emphasis, code and links into the spans of a line.

use std::borrow::Cow;
use std::mem;
use std::ops::Range;
use std::path::Path;

use pulldown_cmark::{Event, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::links::{file_of, is_web, leading_to, split_line_number};
use super::written::{is_literal_backslash, is_literal_emphasis, restore};
use crate::text::clean;
use crate::ui::theme::Theme;

pub struct Inline<'a> {
    theme: &'a Theme,
    /// The style of the block around the text.
    pub block: Style,
    open: Vec<Element>,
    spans: Vec<Span<'static>>,
    /// Where in the source the last text ended.
    text_end: usize,
}

struct Element {
    style: Style,
    closer: Closer,
}

enum Closer {
    Nothing,
    /// What looked like markup is shown as it was written.
    Text(String),
    Address {
        url: String,
        label: String,
    },
}

impl<'a> Inline<'a> {
    pub fn new(theme: &'a Theme, block: Style) -> Self {
        Self { theme, block, open: Vec::new(), spans: Vec::new(), text_end: 0 }
    }

    /// `range` is the part of `source` that the event was parsed from.
    pub fn handle(&mut self, event: Event<'_>, source: &str, range: Range<usize>) {
        let (before, written) = (&source[..range.start], &source[range.clone()]);
        match event {
            Event::Text(text) | Event::InlineHtml(text) => {
                let was_escaped = before.ends_with('\\') && self.text_end < range.start;
                if was_escaped && is_literal_backslash(source, range.start - 1) {
                    self.push("\\", Style::new());
                }
                self.text_end = range.end;
                self.push(&text, Style::new());
            }
            // Without colours, the backticks are all that sets code apart.
            Event::Code(code) if self.theme.code == Style::new() => {
                self.push(&format!("`{code}`"), Style::new());
            }
            Event::Code(code) => self.push(&code, self.theme.code),
            Event::Start(Tag::Emphasis) if !is_literal_emphasis(source, &range, 1) => {
                self.enter(Style::new().italic(), Closer::Nothing)
            }
            Event::Start(Tag::Strong) if !is_literal_emphasis(source, &range, 2) => {
                self.enter(Style::new().bold(), Closer::Nothing)
            }
            Event::Start(Tag::Strikethrough) if written.starts_with("~~") => {
                self.enter(Style::new().crossed_out(), Closer::Nothing);
            }
            // A single tilde means "about" or "home" far more often.
            Event::Start(Tag::Strikethrough | Tag::Emphasis) => {
                self.keep_marks(&written[..1], &written[..1])
            }
            Event::Start(Tag::Strong) => self.keep_marks(&written[..2], &written[..2]),
            // `handlers[0](event)` is a call.
            Event::Start(Tag::Link { .. })
                if before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ']')
                    && !written.contains('/')
                    && let Some(end) = written.rfind("](") =>
            {
                self.keep_marks("[", &written[end..])
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let style = self.theme.link.patch(leading_to(&dest_url));
                let address = Closer::Address { url: dest_url.to_string(), label: String::new() };
                self.enter(style, address);
            }
            Event::End(
                TagEnd::Emphasis
                | TagEnd::Strong
                | TagEnd::Strikethrough
                | TagEnd::Link
                | TagEnd::Image,
            ) => self.leave(),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.open.last().map_or(self.block, |element| element.style)
    }

    fn enter(&mut self, style: Style, closer: Closer) {
        self.open.push(Element { style: self.style().patch(style), closer });
    }

    fn keep_marks(&mut self, opening: &str, closing: &str) {
        self.push(opening, Style::new());
        self.enter(Style::new(), Closer::Text(closing.to_owned()));
    }

    /// A link's real target is always in view, and only once.
    fn leave(&mut self) {
        let Some(Element { style, closer }) = self.open.pop() else { return };
        match closer {
            Closer::Text(closing) => self.push(&closing, Style::new()),
            Closer::Address { url, label } if label.is_empty() => self.push(&url, style),
            Closer::Address { url, label } if url.is_empty() || url == label => {}
            Closer::Address { url, label } => {
                let (named, line) = split_line_number(&label);
                match file_of(&url).filter(|path| Path::new(path).ends_with(named)) {
                    Some(path) => {
                        let line = if line.is_empty() { split_line_number(&url).1 } else { line };
                        self.take_back(label.len());
                        self.push(&format!("{path}{line}"), style);
                    }
                    None => {
                        self.push(" (", self.theme.dim);
                        self.push(&url, self.theme.dim.patch(leading_to(&url)));
                        self.push(")", self.theme.dim);
                    }
                }
            }
            Closer::Nothing => {}
        }
    }

    fn take_back(&mut self, mut bytes: usize) {
        while let Some(last) = self.spans.pop_if(|last| last.content.len() <= bytes) {
            bytes -= last.content.len();
        }
        if let Some(last) = self.spans.last_mut() {
            let kept = last.content.floor_char_boundary(last.content.len() - bytes);
            last.content.to_mut().truncate(kept);
        }
    }

    pub fn push(&mut self, text: &str, style: Style) {
        let text = &*restore(text);
        let label = self.open.iter_mut().rev().find_map(|element| match &mut element.closer {
            Closer::Address { label, .. } => Some(label),
            _ => None,
        });
        if let Some(label) = label {
            label.push_str(text);
        }
        let style = self.style().patch(style);
        match self.spans.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => self.spans.push(Span::styled(text.to_owned(), style)),
        }
    }

    /// Cleans only now, because the parser splits an escape sequence at its bracket.
    pub fn take_line(&mut self) -> Vec<Span<'static>> {
        let mut spans = mem::take(&mut self.spans);
        for span in &mut spans {
            if let Cow::Owned(cleaned) = clean(&span.content) {
                span.content = cleaned.into();
            }
        }
        let spans = spans.into_iter().flat_map(with_bare_links);
        spans.filter(|span| !span.content.is_empty()).collect()
    }
}

/// Splits a span at the web addresses that stand in it with no markup.
fn with_bare_links(span: Span<'static>) -> Vec<Span<'static>> {
    if span.style.underline_color.is_some() || !span.content.contains("://") {
        return vec![span];
    }
    let (text, mut from, mut spans) = (&*span.content, 0, Vec::new());
    for (start, _) in text.match_indices("http") {
        if start < from || !is_web(&text[start..]) {
            continue;
        }
        let ends = |c: char| {
            c.is_whitespace() || "<>\"`".contains(c) || !c.is_ascii() && !c.is_alphanumeric()
        };
        let word = text[start..].split(ends).next().unwrap_or_default();
        let is_punctuation = |c: char| ".,;:!?']".contains(c) || c == ')' && !word.contains('(');
        let address = word.trim_end_matches(is_punctuation);
        spans.push(Span::styled(text[from..start].to_owned(), span.style));
        spans.push(Span::styled(address.to_owned(), span.style.patch(leading_to(address))));
        from = start + address.len();
    }
    spans.push(Span::styled(text[from..].to_owned(), span.style));
    spans
}
