//! Collects markdown's text, emphasis, code and links into the spans of a line.

use std::borrow::Cow;
use std::mem;

use pulldown_cmark::{Event, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::text::clean;
use crate::ui::theme::Theme;

pub struct Inline<'a> {
    theme: &'a Theme,
    /// The style of the block around the text.
    pub block: Style,
    open: Vec<Element>,
    spans: Vec<Span<'static>>,
}

struct Element {
    style: Style,
    closer: Closer,
}

enum Closer {
    Nothing,
    Tilde,
    Address { url: String, label: String },
}

impl<'a> Inline<'a> {
    pub fn new(theme: &'a Theme, block: Style) -> Self {
        Self { theme, block, open: Vec::new(), spans: Vec::new() }
    }

    /// `source` is the text that the event was parsed from.
    pub fn handle(&mut self, event: Event<'_>, source: &str) {
        match event {
            Event::Text(text) | Event::InlineHtml(text) => self.push(&text, Style::new()),
            // Without colours, the backticks are all that sets code apart.
            Event::Code(code) if self.theme.code == Style::new() => {
                self.push(&format!("`{code}`"), Style::new());
            }
            Event::Code(code) => self.push(&code, self.theme.code),
            Event::Start(Tag::Emphasis) => self.enter(Style::new().italic(), Closer::Nothing),
            Event::Start(Tag::Strong) => self.enter(Style::new().bold(), Closer::Nothing),
            Event::Start(Tag::Strikethrough) if source.starts_with("~~") => {
                self.enter(Style::new().crossed_out(), Closer::Nothing);
            }
            // A single tilde means "about" or "home" far more often.
            Event::Start(Tag::Strikethrough) => {
                self.push("~", Style::new());
                self.enter(Style::new(), Closer::Tilde);
            }
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                let address = Closer::Address { url: dest_url.to_string(), label: String::new() };
                self.enter(self.theme.link, address);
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

    fn leave(&mut self) {
        match self.open.pop().map(|element| element.closer) {
            Some(Closer::Tilde) => self.push("~", Style::new()),
            Some(Closer::Address { url, label }) if label.is_empty() => {
                self.push(&url, self.theme.link);
            }
            Some(Closer::Address { url, label }) if !url.is_empty() && url != label => {
                self.push(&format!(" ({url})"), self.theme.dim);
            }
            _ => {}
        }
    }

    pub fn push(&mut self, text: &str, style: Style) {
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
        spans.retain(|span| !span.content.is_empty());
        spans
    }
}
