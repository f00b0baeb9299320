//! Exactly what watching outside sessions adds to the agents' settings, and the keys for on and off.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use serde_json::json;

use super::{Flow, Layer, travel};
use crate::api::request;
use crate::config::Paths;
use crate::outside::setup::{CONSEQUENCES, Part, Setup};
use crate::session::Level;
use crate::text::reveal;
use crate::ui::app::{App, Effect};
use crate::ui::card::prefixed;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, bold, fixed_hints, put_rows, span};
use crate::ui::text::{Row, plain, wrap};
use crate::ui::view::Canvas;

pub struct OutsidePage {
    parts: Vec<Part>,
    is_on: bool,
    first: usize,
    was_drawn: bool,
}

fn work_on_settings<T: serde::Serialize + serde::de::DeserializeOwned>(
    app: &mut App,
    work: impl FnOnce(Setup) -> T + Send + 'static,
    then: impl FnOnce(&mut App, T) + 'static,
) {
    let ticket = app.expect(|app, outcome| match outcome {
        Ok(value) => then(app, value),
        Err(cause) => app.say(Level::Error, cause),
    });
    let paths = Paths { config: app.origin.config.clone(), data: app.data_folder.clone() };
    let env = app.origin.env.clone();
    app.effects.push(Effect::Work(Box::new(move || json!(work(Setup::new(&paths, &env)))), ticket));
}

impl OutsidePage {
    pub fn open(app: &mut App) {
        if app.demo {
            return app.say(Level::Info, "The demo does not look outside its own home");
        }
        app.reload_config();
        let is_on = app.config.watches_outside;
        work_on_settings(
            app,
            move |setup| setup.preview(is_on),
            move |app, parts| {
                app.open(OutsidePage { parts, is_on, first: 0, was_drawn: false });
            },
        );
    }

    fn has_additions(&self) -> bool {
        self.parts.iter().any(|part| !part.text.is_empty())
    }

    fn rows(&self, width: usize, look: &Look) -> Vec<Row> {
        let about = "Sessions of claude, codex, gemini and opencode in their own terminals join the \
            deck and the inbox. Their own prompts keep working, and the first answer wins.";
        let mut rows = plain(&format!("{about} {CONSEQUENCES}"), Style::new(), width);
        rows.push(Row::default());
        // The files come first, so that all of them are in view above the long texts.
        for Part { heading, .. } in &self.parts {
            let lines = plain(heading, Style::new(), width.saturating_sub(2));
            rows.extend(prefixed(lines, |at| {
                span(if at == 0 { "• " } else { "  " }, look.theme.accent)
            }));
        }
        for Part { heading, text } in self.parts.iter().filter(|part| !part.text.is_empty()) {
            rows.push(Row::default());
            let name = heading.split(':').next().unwrap_or_default();
            rows.extend(plain(&format!("For {name}"), look.theme.heading, width));
            let lines =
                text.lines().flat_map(|it| wrap(&[Span::raw(reveal(it))], width.saturating_sub(2)));
            rows.extend(prefixed(lines.collect(), |_| span("+ ", look.theme.added)));
        }
        rows
    }
}

fn switch(app: &mut App, watch: bool) {
    app.call(request::WatchOutside { watch }, move |app, ()| {
        let change = move |setup: Setup| if watch { setup.add() } else { setup.remove().1 };
        work_on_settings(app, change, move |app, complaints| {
            app.reload_config();
            app.found_outside.clear();
            match (complaints.is_empty(), watch) {
                (false, _) => app.say(Level::Error, complaints.join("\n")),
                (true, true) => app.say_at_length(
                    "Outside sessions are watched. A running gemini or opencode joins after its next start.".into(),
                ),
                (true, false) => app.say(Level::Info, "Outside sessions are not watched"),
            }
        });
    });
}

impl Layer for OutsidePage {
    fn name(&self) -> &'static str {
        "OUTSIDE"
    }

    fn scope(&self) -> Scope {
        Scope::Page
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let mut hints = Vec::new();
        if self.has_additions() {
            hints.extend(fixed_hints(&[("y", "add all this")]));
        }
        if self.is_on {
            hints.extend(fixed_hints(&[("X", "turn off, and remove it all")]));
        }
        hints.push(app.look.hint(Scope::Page, Action::Down, "down"));
        hints
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        match (travel(action, 20), key.text().filter(|_| self.was_drawn && !key.rushed)) {
            (Some(rows), _) => return self.wheel(rows, app),
            (_, Some('y')) if self.has_additions() => switch(app, true),
            (_, Some('X')) if self.is_on => switch(app, false),
            _ if action == Some(Action::Back) => {}
            _ => return Flow::Stay,
        }
        Flow::Close
    }

    fn takes_letter(&self, letter: char) -> bool {
        matches!(letter, 'y' | 'X')
    }

    fn wheel(&mut self, rows: isize, _: &mut App) -> Flow {
        self.first = self.first.saturating_add_signed(rows);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let look = &*canvas.look;
        let rows = self.rows(screen.width.saturating_sub(4).into(), look);
        let height = usize::from(screen.height.saturating_sub(2));
        self.first = self.first.min(rows.len().saturating_sub(height));
        self.was_drawn = true;
        let title = if self.is_on {
            " Outside sessions are watched "
        } else {
            " Bring outside sessions in? "
        };
        let more = if self.first + height < rows.len() { "↓ more " } else { "" };
        let title =
            Line::from(vec![span(title, bold(look.theme.accent)), span(more, look.theme.dim)]);
        put_rows(&rows[self.first..], look.frame(title, look.theme.faint, screen, buffer), buffer);
    }
}
