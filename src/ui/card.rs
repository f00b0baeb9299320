//! A request as the user sees it: warnings first, then the whole command or the diff.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Clear;
use ratatui::widgets::Widget;

use super::diff::DiffRows;
use super::keymap::{Action, Scope};
use super::look::{Hint, Look, bold, put_ends, put_rows, row, span};
use super::picks::Picks;
use super::text::{Row, plain, render, wrap};
use super::theme::Theme;
use crate::diff::{FileDiff, pieces};
use crate::rules::Pattern;
use crate::session::segment::{Format, Segmenter};
use crate::session::{Approval, Ask};
use crate::text::{count, reveal, truncate};

/// In less than this, nobody could read what they would be accepting.
const LEGIBLE_WIDTH: u16 = 18;
/// Longer commands are shown in full, only without colours.
const HIGHLIGHTED_LINES: usize = 200;
const SHORTEST_CORNER: usize = 8;

pub struct Card {
    pub approval: Approval,
    picks: Picks,
    /// With picks, the card shows what they would write.
    picked: Option<Vec<FileDiff>>,
    /// How often the picks have changed.
    pub pickings: u32,
    first: usize,
    /// The user has chosen where it begins, so a new size leaves that alone.
    is_scrolled: bool,
    body: Option<Body>,
}

struct Body {
    width: usize,
    /// It was laid out for this many rows.
    room: usize,
    /// The diff has less context than usual, so that its changes fit.
    is_tight: bool,
    /// The rows above the diff, and how many of them are warnings.
    lead: Vec<Row>,
    warnings: usize,
    diff: DiffRows,
    tail: Vec<Row>,
}

impl Body {
    fn len(&self) -> usize {
        self.lead.len() + self.diff.len() + self.tail.len()
    }
}

/// Rows with a mark before the first, and as much space before the others.
pub fn marked(mark: Span<'static>, rows: Vec<Row>) -> Vec<Row> {
    let blank = Span::raw(" ".repeat(mark.width()));
    prefixed(rows, |index| if index == 0 { mark.clone() } else { blank.clone() })
}

pub fn prefixed(mut rows: Vec<Row>, prefix: impl Fn(usize) -> Span<'static>) -> Vec<Row> {
    for (index, row) in rows.iter_mut().enumerate() {
        let prefix = prefix(index);
        row.gutter += prefix.width() as u16;
        row.line.spans.insert(0, prefix);
    }
    rows
}

fn markdown_rows(text: &str, width: usize, look: &mut Look) -> Vec<Row> {
    let mut segmenter = Segmenter::new(Format::Markdown);
    let sealed = segmenter.push(text);
    let Look { theme, highlighter, .. } = look;
    let rows = |segment| render(segment, Format::Markdown, Style::new(), width, theme, highlighter);
    sealed.iter().chain([segmenter.open()]).flat_map(rows).collect()
}

pub fn warning_rows<W: ToString>(warnings: &[W], width: usize, theme: &Theme) -> Vec<Row> {
    let style = bold(theme.error);
    let rows = |warning: &W| {
        marked(
            Span::styled("▲ ", style),
            wrap(&[span(&reveal(&warning.to_string()), style)], width.saturating_sub(2)),
        )
    };
    warnings.iter().flat_map(rows).collect()
}

/// `+2 −1`.
pub fn counts(diffs: &[FileDiff], theme: &Theme) -> Vec<Span<'static>> {
    let size = crate::session::Size::of(diffs);
    line_counts(size.added, size.removed, theme)
}

pub fn line_counts(added: usize, removed: usize, theme: &Theme) -> Vec<Span<'static>> {
    let added = (added > 0).then(|| Span::styled(format!("+{added}"), theme.added));
    let removed = (removed > 0).then(|| Span::styled(format!("−{removed}"), theme.removed));
    let gap = (added.is_some() && removed.is_some()).then(|| Span::raw(" "));
    [added, gap, removed].into_iter().flatten().collect()
}

/// Every character of a command, with the hidden ones made visible.
pub fn command_rows(command: &str, width: usize, look: &mut Look) -> Vec<Row> {
    let revealed: Vec<_> = command.split('\n').map(reveal).collect();
    let lines: Vec<&str> = revealed.iter().map(AsRef::as_ref).collect();
    let language = if lines.len() <= HIGHLIGHTED_LINES { "bash" } else { "" };
    let coloured = look.highlighter.lines(language, &lines, &look.theme);
    let rows: Vec<Row> =
        coloured.iter().flat_map(|line| wrap(line, width.saturating_sub(2))).collect();
    // A new line is another command, so it must not look like a wrapped one.
    let marks: Vec<&str> = rows.iter().map(|row| if row.continues { "↳ " } else { "› " }).collect();
    prefixed(rows, |index| {
        Span::styled(if index == 0 { "$ " } else { marks[index] }, look.theme.dim)
    })
}

fn padded(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(" {text} ") }
}

fn revealed(text: &str, width: usize) -> Vec<Row> {
    text.split('\n').flat_map(|line| wrap(&[Span::raw(reveal(line))], width)).collect()
}

impl Card {
    pub fn new(approval: Approval) -> Card {
        let (picks, picked) = Default::default();
        Card { approval, picks, picked, pickings: 0, first: 0, is_scrolled: false, body: None }
    }

    pub fn picks(&self) -> &Picks {
        &self.picks
    }

    pub fn pick(&mut self, change: impl FnOnce(&mut Picks, &[FileDiff])) {
        change(&mut self.picks, &self.approval.diffs);
        self.picked = (!self.picks.is_empty()).then(|| self.picks.result(&self.approval.diffs));
        self.pickings += 1;
        self.forget_layout();
    }

    pub fn forget_layout(&mut self) {
        self.body = None;
    }

    /// What an accept would write.
    pub fn diffs(&self) -> &[FileDiff] {
        self.picked.as_ref().unwrap_or(&self.approval.diffs)
    }

    /// How much of the edit is picked, unless it is all as it was asked for.
    fn share(&self) -> Option<String> {
        let asked = &self.approval.diffs;
        self.picked.as_ref().map(|_| self.picks.selection(asked).summary(asked))
    }

    pub fn scroll(&mut self, rows: isize) {
        self.first = self.first.saturating_add_signed(rows);
        self.is_scrolled = true;
    }

    fn lay_out(&mut self, width: usize, room: usize, look: &mut Look) -> &Body {
        let approval = &self.approval;
        let diffs = self.picked.as_ref().unwrap_or(&approval.diffs);
        let suits = |body: &Body| {
            room == body.room || body.len() <= room && (room < body.room || !body.is_tight)
        };
        self.body.take_if(|body| body.width != width || !suits(body));
        self.body.get_or_insert_with(|| {
            let mut lead = warning_rows(&approval.warnings, width, &look.theme);
            let warnings = lead.len();
            lead.extend(match &approval.ask {
                Ask::Command { command, .. } => command_rows(command, width, look),
                Ask::Edit { paths } if approval.diffs.is_empty() => {
                    revealed(&paths.join("\n"), width)
                }
                Ask::Edit { .. } => Vec::new(),
                Ask::Mcp { detail, .. } | Ask::Other { detail } => revealed(detail, width),
                Ask::Plan(plan) => markdown_rows(plan, width, look),
                Ask::Question(form) => plain(&form.summary(), Style::new(), width),
            });
            let mut tail = Vec::new();
            if let Ask::Command { cwd: Some(cwd), .. } = &approval.ask {
                tail.extend(wrap(&[span(&format!("in {}", reveal(cwd)), look.theme.dim)], width));
            }
            tail.extend(plain(
                approval.reason.as_deref().unwrap_or_default(),
                look.theme.dim,
                width,
            ));
            if approval.reads_rule().is_some() {
                let key = look.keymap.key(Scope::Deck, Action::AllowReads);
                let offer = [
                    span("This only reads. ", look.theme.ok),
                    span(&key, bold(look.theme.attention)),
                    span(" allows such commands from now on: ", Style::new()),
                    span(Pattern::READS_MEANS, look.theme.dim),
                ];
                tail.extend(wrap(&offer, width));
            }
            // The title may be cut short, so a diff names its file where that could matter.
            let names_files = approval.diffs.len() > 1 || approval.title.len() + 20 > width;
            let for_diff = room.saturating_sub(lead.len() + tail.len());
            let (diff, is_tight) = DiffRows::within(diffs, width, names_files, for_diff);
            // A card that must be cut begins where its first added line shows. Warnings come before all.
            if let Some(added) =
                diff.first_added(diffs).filter(|_| lead.is_empty() && !self.is_scrolled)
            {
                self.first = if diff.len() > room {
                    added.end.saturating_sub(room.saturating_sub(1)).min(added.start)
                } else {
                    0
                };
            }
            if lead.len() == warnings && diff.len() == 0 {
                lead.extend(revealed(&approval.title, width));
            }
            Body { width, room, is_tight, lead, warnings, diff, tail }
        })
    }

    /// The height that it takes of `most` rows, with its border.
    pub fn fit(&mut self, width: u16, most: usize, look: &mut Look) -> usize {
        let body = self.lay_out(width.saturating_sub(4).into(), most.saturating_sub(2), look);
        most.min(body.len() + 2)
    }

    /// The corner gives way to the title, down to a few cells.
    pub fn draw_title(&self, corner: &str, edge: Rect, buffer: &mut Buffer, theme: &Theme) {
        let title = self.title(theme);
        let room = usize::from(edge.width).saturating_sub(title.width() + 3);
        let corner = padded(&truncate(corner, room.max(SHORTEST_CORNER)));
        put_ends(title, span(&corner, theme.attention).into(), edge, buffer);
    }

    fn title(&self, theme: &Theme) -> Line<'static> {
        let approval = &self.approval;
        let what = match approval.ask {
            Ask::Command { .. } => "Run a command".into(),
            Ask::Mcp { .. } => format!("Call {}", approval.title),
            _ => approval.title.clone(),
        };
        let by = approval.by.as_ref().map(|name| format!(" · for {name}")).unwrap_or_default();
        let mut title =
            Line::from(span(&format!(" {}{by} ", reveal(&what)), bold(theme.attention)));
        title.extend(self.share().map(|share| span(&format!("· {share} "), bold(theme.accent))));
        if !self.diffs().is_empty() {
            title.extend(counts(self.diffs(), theme).into_iter().chain([Span::raw(" ")]));
        }
        title
    }

    pub fn hints(&self, scope: Scope, look: &Look) -> Vec<Hint> {
        let hint = |action, label: &str| look.hint(scope, action, label);
        if self.approval.is_only_shown {
            let review = (scope != Scope::Review).then(|| hint(Action::Review, "review"));
            let go = hint(Action::Terminal, "answer in its terminal");
            return [go].into_iter().chain(review).collect();
        }
        let is_divisible = self.approval.is_divisible();
        let accept_part = format!("accept {}", self.share().unwrap_or_default());
        let mut hints = vec![
            match (&self.approval.ask, self.approval.once()) {
                _ if self.picked.is_some() => hint(Action::Accept, &accept_part),
                (Ask::Question(_), _) => hint(Action::Accept, "answer"),
                (_, None) => hint(Action::Accept, "choose"),
                (_, Some(_)) => hint(Action::Accept, "accept"),
            },
            hint(Action::Decline, "decline"),
        ];
        hints.extend(self.approval.reads_rule().map(|_| hint(Action::AllowReads, "allow reads")));
        if !matches!(self.approval.ask, Ask::Question(_)) && self.picked.is_none() {
            hints.push(hint(Action::Always, "always"));
        }
        let has_choice = is_divisible && pieces(&self.approval.diffs).len() > 1;
        match scope {
            Scope::Review if has_choice => hints.push(hint(Action::DropHunk, "drop hunk")),
            Scope::Review => {}
            _ => hints.push(hint(Action::Review, if has_choice { "pick hunks" } else { "review" })),
        }
        hints.extend(is_divisible.then(|| hint(Action::Amend, "amend")));
        hints
    }

    /// Tells whether what it asks is legibly on screen.
    pub fn draw(
        &mut self,
        corner: &str,
        hints: &[Hint],
        area: Rect,
        buffer: &mut Buffer,
        look: &mut Look,
    ) -> bool {
        Clear.render(area, buffer);
        let inside = look.frame(Line::default(), look.theme.attention, area, buffer);
        let edge = area.inner(Margin::new(1, 0));
        self.draw_title(corner, row(edge, 0), buffer, &look.theme);

        let height = usize::from(inside.height);
        let length = self.lay_out(inside.width.into(), height, look).len();
        self.first = self.first.min(length.saturating_sub(height));
        let Some(body) = &self.body else { return false };
        // A cut card gives its last row to saying so.
        let is_cut = length > height;
        let shown =
            if is_cut && self.first + height < length { height.saturating_sub(1) } else { height };
        let (first, end) = (self.first, (self.first + shown).min(length));
        let within = |start: usize, length: usize| {
            first.saturating_sub(start).min(length)..end.saturating_sub(start).min(length)
        };
        let (diff_start, tail_start) = (body.lead.len(), body.lead.len() + body.diff.len());
        let mut rows = body.lead[within(0, diff_start)].to_vec();
        rows.extend(body.diff.rows(
            self.diffs(),
            within(diff_start, body.diff.len()),
            &look.theme,
            &mut look.highlighter,
        ));
        rows.extend_from_slice(&body.tail[within(tail_start, body.tail.len())]);
        put_rows(&rows, inside, buffer);
        if end < length {
            let more = span(
                &format!("↓ {} hidden", count(length - end, "more line")),
                bold(look.theme.attention),
            );
            let scroll = [(look.keymap.key(Scope::Deck, Action::CardDown), "scroll".to_owned())];
            let room = usize::from(inside.width).saturating_sub(more.width() + 1);
            put_ends(
                more.into(),
                look.hints(&scroll, look.theme.dim, room),
                row(inside, shown),
                buffer,
            );
        }
        let above = span(
            &padded(&if first > 0 { format!("↑ {first}") } else { String::new() }),
            bold(look.theme.attention),
        );
        let mut keys = look.hints(
            hints,
            look.theme.attention,
            usize::from(edge.width).saturating_sub(2 + above.width()),
        );
        if !keys.spans.is_empty() {
            keys.spans.insert(0, " ".into());
            keys.push_span(" ");
        }
        put_ends(keys, above.into(), row(edge, usize::from(area.height.max(2)) - 1), buffer);
        inside.width >= LEGIBLE_WIDTH && end > first.max(body.warnings)
    }
}
