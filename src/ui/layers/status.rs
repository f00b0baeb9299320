//! The facts of one session, for `/status`.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::dialogs::inner_width;
use super::{Common, Flow, Layer, common};
use crate::config::tilde;
use crate::cost::short_count;
use crate::session::{Control, SessionId};
use crate::text::count;
use crate::ui::app::App;
use crate::ui::card::marked;
use crate::ui::input::Key;
use crate::ui::keymap::Action;
use crate::ui::look::{Hint, Look, cells, put_rows, span};
use crate::ui::pane::Pane;
use crate::ui::text::plain;
use crate::ui::view::Canvas;

const LABELS: usize = 14;

pub struct StatusSheet(pub SessionId);

fn facts(Pane { header, controls, .. }: &Pane, look: &Look) -> Vec<(&'static str, String)> {
    let (totals, tokens) = (&header.totals, header.totals.tokens);
    let effort = controls.controls.iter().find(|control| control.id == Control::EFFORT);
    let caution = header.mode.asks.caution().map_or(String::new(), |it| format!(": {it}"));
    let context = header.context.map(|context| {
        let [used, size] = [context.used, context.size].map(short_count);
        format!("{used} of {size} ({}%)", context.used.saturating_mul(100) / context.size.max(1))
    });
    let [input, cached, output] = [tokens.input, tokens.cache_read, tokens.output].map(short_count);
    let counts = format!("{input} in, {cached} cached, {output} out{}", totals.token_mark());
    let version = header.agent_version.as_deref().unwrap_or_default();
    let mut facts = vec![
        (
            "Session",
            format!("id {}, {}, {}", header.id, header.state, count(header.turns as usize, "turn")),
        ),
        ("Agent", format!("{} {version}", header.agent)),
        ("Model", header.model.clone().unwrap_or_default()),
        ("Effort", effort.map(|effort| effort.current.clone()).unwrap_or_default()),
        ("Mode", format!("{}{caution}", header.mode.for_people())),
        ("Folder", tilde(&header.cwd)),
        ("Branch", header.branch().unwrap_or_default().to_owned()),
        ("Conversation", header.thread.clone().unwrap_or_default()),
        ("Context", context.unwrap_or_default()),
        ("Tokens", if tokens.total() > 0 { counts } else { String::new() }),
        ("Cost", totals.cost_label()),
        ("Budget", if header.budget.is_set() { header.budget.to_string() } else { String::new() }),
    ];
    facts.extend(header.rate_limits.iter().map(|limit| {
        let resets = limit.resets_at.map(|at| format!(", resets {}", look.local_time(at)));
        let used = format!("{}: {} used", limit.name, limit.percentage());
        ("Limit", used + &resets.unwrap_or_default())
    }));
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

impl Layer for StatusSheet {
    fn name(&self) -> &'static str {
        "STATUS"
    }

    fn hints(&self, _: &App) -> Vec<Hint> {
        Vec::new()
    }

    /// In the agents' own programs the status is only printed, so people type on.
    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match (key.text(), common(key)) {
            (Some(letter), _) => self.paste(&letter.to_string(), app),
            (None, Common::Cancel | Common::Confirm) => Flow::Close,
            _ => Flow::Stay,
        }
    }

    fn paste(&mut self, text: &str, app: &mut App) -> Flow {
        app.in_composer(|pane| pane.composer.editor.paste(text));
        Flow::Close
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        if app.panes.contains_key(&self.0) { Flow::Stay } else { Flow::Close }
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let Some(pane) = canvas.panes.get(&self.0) else { return };
        let (look, width) = (&*canvas.look, inner_width(64, screen));
        let rows = |(label, value): (&str, String)| {
            let value = plain(&value, Style::new(), usize::from(width).saturating_sub(LABELS));
            marked(span(&format!("{label:LABELS$}"), look.theme.dim), value)
        };
        let rows: Vec<_> = facts(pane, look).into_iter().flat_map(rows).collect();
        let area = look.dialog(pane.header.title(), (width, cells(rows.len())), screen, buffer);
        put_rows(&rows, area, buffer);
    }
}
