//! The MCP servers and their tools, with the chosen one's details beside the list.

use std::rc::Rc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use serde_json::json;
use tokio::runtime::Handle;

use super::{Flow, Layer, stepped, travel};
use crate::config::{McpServer, tilde};
use crate::mcp_client::{self, Field, Inspection, ToolInfo};
use crate::text::count;
use crate::ui::app::{App, Effect, Slot};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope, name_of};
use crate::ui::look::{Hint, Look, bold, cells, put_ends, put_rows, row, scrolled_to, span};
use crate::ui::text::{Row, plain, wrap};
use crate::ui::theme::Theme;
use crate::ui::view::Canvas;

const SIDE_BY_SIDE: u16 = 76;
const LABEL_WIDTH: usize = 14;
/// Details are wrapped for each frame, so a longer text is cut.
const LONGEST_TEXT: usize = 16 << 10;

struct Entry {
    server: McpServer,
    found: Slot<Inspection>,
}

/// A server, or one of its tools. Unlike a row's number, it holds still while servers answer.
type Place = (usize, Option<usize>);

#[derive(Default)]
struct McpScreen {
    entries: Vec<Entry>,
    current: Place,
    first: usize,
    /// The first row of the details, and how many fit.
    scroll: usize,
    page: usize,
}

pub fn open_mcp(app: &mut App) {
    let mut screen = McpScreen::default();
    screen.refresh(app);
    app.open(screen);
}

impl Entry {
    fn visit(server: McpServer, app: &mut App) -> Entry {
        let found = Slot::default();
        let slot = Rc::clone(&found);
        let ticket = app.expect(move |_, outcome: Result<Result<Inspection, String>, String>| {
            *slot.borrow_mut() = Some(outcome.flatten());
        });
        let (visited, origin) = (server.clone(), app.origin.clone());
        let work = move || {
            json!(Handle::current().block_on(mcp_client::inspect(
                &visited,
                &origin.env,
                &origin.folder
            )))
        };
        app.effects.push(Effect::Work(Box::new(work), ticket));
        Entry { server, found }
    }

    fn tool_count(&self) -> usize {
        self.found.borrow().iter().flatten().map(|inspection| inspection.tools.len()).sum()
    }

    fn draw_row(&self, tool: Option<usize>, look: &mut Look, area: Rect, buffer: &mut Buffer) {
        let found = self.found.borrow();
        let spinner = if found.is_none() { look.spinner() } else { "" };
        let theme = &look.theme;
        if let Some(tool) = found.iter().flatten().find_map(|found| found.tools.get(tool?)) {
            let name = span(&format!("   {}", tool.name), Style::new());
            return put_ends(name.into(), effect(tool, theme).into(), area, buffer);
        }
        let (mark, style, state) = match &*found {
            None => (spinner, theme.working, span("connecting", theme.dim)),
            Some(Ok(found)) => ("●", theme.ok, span(&count(found.tools.len(), "tool"), theme.dim)),
            Some(Err(_)) => ("✗", theme.error, span("failed", theme.error)),
        };
        let mut name = Line::from(span(&format!(" {mark} "), style));
        name.push_span(span(&self.server.name, bold(Style::new())));
        name.extend(self.server.trusted.then(|| span(" · trusted", theme.dim)));
        put_ends(name, state.into(), area, buffer);
    }

    /// A title, and the rows under it.
    fn details(&self, tool: Option<usize>, theme: &Theme, width: usize) -> (String, Vec<Row>) {
        let (server, found) = (&self.server, self.found.borrow());
        let mut sheet = Sheet { rows: Vec::new(), theme, width };
        let title = match found.iter().flatten().find_map(|found| found.tools.get(tool?)) {
            Some(tool) => {
                sheet.tool(server, tool);
                format!("{}/{}", server.name, tool.name)
            }
            None => {
                sheet.server(server, found.as_ref());
                server.name.clone()
            }
        };
        (title, sheet.rows)
    }
}

fn effect(tool: &ToolInfo, theme: &Theme) -> Span<'static> {
    match (tool.read_only, tool.destructive) {
        (true, _) => span("read-only", theme.ok),
        (false, false) => span("writes", theme.dim),
        (false, true) => span("may destroy", theme.attention),
    }
}

struct Sheet<'a> {
    rows: Vec<Row>,
    theme: &'a Theme,
    width: usize,
}

impl Sheet<'_> {
    fn server(&mut self, server: &McpServer, found: Option<&Result<Inspection, String>>) {
        let trust = match server.trusted {
            true => "trusted: its read-only hints are believed",
            false => "not trusted: its hints allow nothing",
        };
        self.fact("server", &mcp_client::place(server), Style::new());
        self.fact("trust", trust, Style::new());
        match found {
            None => self.section("Connecting…", "", Style::new()),
            Some(Err(cause)) => self.section("Failed", cause, self.theme.error),
            Some(Ok(inspection)) => {
                for (label, value) in inspection.facts() {
                    match label {
                        "instructions" => self.section("Instructions", &value, Style::new()),
                        _ => self.fact(label, &value, Style::new()),
                    }
                }
            }
        }
    }

    fn tool(&mut self, server: &McpServer, tool: &ToolInfo) {
        let hints = tool.hints();
        let doubt = if server.trusted { "" } else { " (the server's own word)" };
        self.fact("title", tool.title.as_deref().unwrap_or_default(), Style::new());
        self.fact("hints", &format!("{hints}{doubt}"), effect(tool, self.theme).style);
        if !tool.description.trim().is_empty() {
            self.section("Description", &tool.description, Style::new());
        }
        let (arguments, results) = (tool.arguments(), tool.results());
        self.section("Arguments", if arguments.is_empty() { "none" } else { "" }, self.theme.dim);
        arguments.iter().for_each(|field| self.field(field, field.required));
        if !results.is_empty() {
            self.section("Result", "", Style::new());
            results.iter().for_each(|field| self.field(field, false));
        }
    }

    fn field(&mut self, field: &Field, is_required: bool) {
        let mut spans = vec![span(field.name, self.theme.code)];
        spans.push(span(&format!("  {}", field.kind), self.theme.dim));
        spans.extend(is_required.then(|| span("  required", self.theme.accent)));
        self.rows.extend(wrap(&spans, self.width));
        self.hang("", 2, field.about, Style::new());
    }

    fn fact(&mut self, label: &str, text: &str, style: Style) {
        self.hang(label, LABEL_WIDTH, text, style);
    }

    fn section(&mut self, heading: &str, text: &str, style: Style) {
        self.rows.push(Row::default());
        self.rows.extend(plain(heading, self.theme.heading, self.width));
        self.hang("", 0, text, style);
    }

    /// Indented text, with the label before its first row.
    fn hang(&mut self, mut label: &str, indent: usize, text: &str, style: Style) {
        let (kept, cut) = text.split_at(text.floor_char_boundary(LONGEST_TEXT));
        let text = format!("{}{}", kept.trim(), if cut.is_empty() { "" } else { " […]" });
        for mut row in plain(&text, style, self.width.saturating_sub(indent).max(1)) {
            let label = std::mem::take(&mut label);
            row.line.spans.insert(0, Span::styled(format!("{label:indent$}"), self.theme.dim));
            self.rows.push(row);
        }
    }
}

impl McpScreen {
    /// All rows of the list, and the number of the current one.
    fn places(&self) -> (Vec<Place>, usize) {
        let places = self.entries.iter().enumerate().flat_map(|(index, entry)| {
            let tools = (0..entry.tool_count()).map(Some);
            [None].into_iter().chain(tools).map(move |tool| (index, tool))
        });
        let places: Vec<Place> = places.collect();
        let current = places.iter().position(|&place| place == self.current).unwrap_or(0);
        (places, current)
    }

    fn choose(&mut self, place: Place) {
        (self.current, self.scroll) = (place, 0);
    }

    /// Starts no second visit to a server that has yet to answer.
    fn refresh(&mut self, app: &mut App) {
        app.reload_config();
        let mut before = std::mem::take(&mut self.entries);
        for server in app.config.mcp.clone() {
            let is_awaited = |old: &Entry| old.server == server && old.found.borrow().is_none();
            self.entries.push(match before.iter().position(is_awaited) {
                Some(index) => before.swap_remove(index),
                None => Entry::visit(server, app),
            });
        }
        self.choose((stepped(self.current.0, 0, self.entries.len()), None));
    }

    fn draw_list(&mut self, look: &mut Look, area: Rect, buffer: &mut Buffer) {
        let (places, current) = self.places();
        let tools = count(places.len() - self.entries.len(), "tool");
        let title = Line::from(vec![
            span(" MCP ", bold(look.theme.accent)),
            span(&format!("{} · {tools} ", count(self.entries.len(), "server")), look.theme.dim),
        ]);
        look.frame(title, look.theme.faint, area, buffer);
        let inside = area.inner(Margin::new(1, 1));
        self.first = scrolled_to(current, self.first, inside.height);
        let shown = places.iter().skip(self.first).take(inside.height.into());
        for (slot, &(server, tool)) in shown.enumerate() {
            let line = row(inside, slot);
            if (server, tool) == self.current {
                look.select(line, buffer);
            }
            self.entries[server].draw_row(tool, look, line.inner(Margin::new(1, 0)), buffer);
        }
    }
}

fn draw_none(canvas: &Canvas, screen: Rect, buffer: &mut Buffer) {
    let (look, theme) = (&canvas.look, &canvas.look.theme);
    let inside = look.frame(span(" MCP ", bold(theme.accent)).into(), theme.faint, screen, buffer);
    let width = usize::from(inside.width).clamp(1, 64);
    let advice = format!(
        "\nName one in {}, and every agent gets its tools:\n\n",
        tilde(&canvas.origin.config)
    );
    let mut rows = plain("No MCP server is configured.", bold(Style::new()), width);
    rows.extend(plain(&advice, theme.dim, width));
    rows.extend(plain("[mcp.github]\ncommand = \"github-mcp-server stdio\"", theme.code, width));
    let size = [width, rows.len()].map(|length| Constraint::Length(cells(length)));
    put_rows(&rows, inside.centered(size[0], size[1]), buffer);
}

impl Layer for McpScreen {
    fn name(&self) -> &'static str {
        "MCP"
    }

    fn scope(&self) -> Scope {
        Scope::Page
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let hint = |action, label| app.look.hint(Scope::Page, action, label);
        let moves = [
            hint(Action::Down, "next"),
            hint(Action::Up, "previous"),
            ("tab".into(), "next server".into()),
            hint(Action::PageDown, "scroll"),
        ];
        let moves = moves.into_iter().filter(|_| !self.entries.is_empty());
        moves.chain([hint(Action::Refresh, "refresh")]).collect()
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        let servers = self.entries.len().max(1);
        match (action, travel(action, self.page)) {
            (Some(Action::Back), _) => return Flow::Close,
            (Some(Action::Refresh), _) => self.refresh(app),
            (Some(Action::PageDown | Action::PageUp), Some(rows)) => return self.wheel(rows, app),
            (_, Some(step)) => {
                let (places, current) = self.places();
                let next = places.get(stepped(current, step, places.len()));
                self.choose(next.copied().unwrap_or_default());
            }
            _ => match name_of(&key.event).as_str() {
                "tab" => self.choose(((self.current.0 + 1) % servers, None)),
                "shift-tab" => self.choose(((self.current.0 + servers - 1) % servers, None)),
                _ => {}
            },
        }
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.scroll = self.scroll.saturating_add_signed(rows);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        if self.entries.is_empty() {
            draw_none(canvas, screen, buffer);
            return;
        }
        let rest = Constraint::Fill(1);
        let [list, details] = match screen.width >= SIDE_BY_SIDE {
            true => Layout::horizontal([Constraint::Length((screen.width * 2 / 5).min(52)), rest]),
            false => Layout::vertical([Constraint::Length(screen.height * 2 / 5), rest]),
        }
        .areas(screen);
        self.draw_list(canvas.look, list, buffer);

        let (look, theme, (server, tool)) = (&*canvas.look, &canvas.look.theme, self.current);
        let width = usize::from(details.width.saturating_sub(4)).max(1);
        let (title, rows) = self.entries[server].details(tool, theme, width);
        self.page = details.height.saturating_sub(2).into();
        self.scroll = self.scroll.min(rows.len().saturating_sub(self.page));
        let more = if self.scroll + self.page < rows.len() { "↓ more " } else { "" };
        let title = vec![span(&format!(" {title} "), bold(theme.accent)), span(more, theme.dim)];
        put_rows(
            &rows[self.scroll..],
            look.frame(title.into(), theme.faint, details, buffer),
            buffer,
        );
    }
}
