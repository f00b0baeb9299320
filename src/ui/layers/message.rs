//! The dialog for the message of a commit, a merge or a pull request.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::dialogs::{draw_field, inner_width};
use super::{Common, Flow, Layer, common};
use crate::api::{Shipment, Shipped};
use crate::session::SessionId;
use crate::text::reveal;
use crate::ui::app::App;
use crate::ui::card::warning_rows;
use crate::ui::editor::Editor;
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, Look, cells, fixed_hints, put_rows, take_bottom, take_top};
use crate::ui::shipping;
use crate::ui::text::{Row, plain};
use crate::ui::view::Canvas;

const WIDTH: u16 = 78;
const LISTED_FILES: usize = 8;
const MAX_FIELD: usize = 10;

pub struct MessageDialog {
    session: SessionId,
    what: Shipment,
    preview: Shipped,
    editor: Editor,
    is_drawn: bool,
}

impl MessageDialog {
    pub fn new(session: SessionId, what: Shipment, preview: Shipped) -> MessageDialog {
        let mut editor = Editor::multi_line();
        editor.set_text(&preview.message);
        MessageDialog { session, what, preview, editor, is_drawn: false }
    }

    fn words(&self) -> (&'static str, &'static str) {
        match self.what {
            Shipment::Commit => ("Commit it?", "commit"),
            Shipment::Merge | Shipment::VerifiedMerge => ("Merge it?", "merge"),
            Shipment::PullRequest if self.preview.url.is_some() => ("Push it?", "push"),
            Shipment::PullRequest => ("Open a pull request?", "push and open it"),
        }
    }

    fn can_skip_hooks(&self) -> bool {
        matches!(self.what, Shipment::Merge | Shipment::VerifiedMerge)
            && !self.preview.hooks.is_empty()
    }

    fn about(&self, width: usize, look: &Look) -> Vec<Row> {
        let (Shipped { words, files, remarks, hooks, changed_hooks, .. }, theme) =
            (&self.preview, &look.theme);
        let mut rows = warning_rows(remarks, width, theme);
        rows.extend(plain(words, Style::new(), width));
        let listed = files.iter().take(LISTED_FILES).map(|file| format!("  {}", reveal(file)));
        let more =
            files.len().checked_sub(LISTED_FILES + 1).map(|it| format!("  and {} more", it + 1));
        rows.extend(listed.chain(more).flat_map(|line| plain(&line, theme.dim, width)));
        let names = hooks.join(", ");
        rows.extend(match self.what {
            Shipment::Merge => {
                plain(&format!("Your hooks are skipped: {names}."), theme.attention, width)
            }
            _ if !changed_hooks.is_empty() => plain(
                "What git runs was changed during the session. You see that next.",
                theme.attention,
                width,
            ),
            _ if hooks.is_empty() => Vec::new(),
            _ => plain(&format!("Your hooks run: {names}."), theme.dim, width),
        });
        rows
    }
}

impl Layer for MessageDialog {
    fn name(&self) -> &'static str {
        "MESSAGE"
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let mut hints = fixed_hints(&[("enter", self.words().1)]);
        hints.extend(
            self.preview
                .has_message
                .then(|| app.look.hint(Scope::Composer, Action::Newline, "new line")),
        );
        let other = if self.what == Shipment::Merge { "run the hooks" } else { "skip the hooks" };
        hints.extend(self.can_skip_hooks().then(|| ("tab".into(), other.into())));
        hints.extend(self.preview.has_message.then(|| ("ctrl-u".into(), "clear the line".into())));
        hints
    }

    fn key(&mut self, key: &Key, _: Option<Action>, app: &mut App) -> Flow {
        match (common(key), app.look.keymap.action(Scope::Composer, &key.event)) {
            (Common::Cancel, _) => return Flow::Close,
            (Common::Confirm, _)
                if self.is_drawn && !key.rushed && !self.editor.text().trim().is_empty() =>
            {
                let preview = Shipped { message: self.editor.text(), ..self.preview.clone() };
                shipping::go_on(app, self.session, self.what, preview);
                return Flow::Close;
            }
            (Common::Confirm, _) => {}
            (_, Some(Action::NextWaiting)) if self.can_skip_hooks() => {
                let skips = self.what == Shipment::VerifiedMerge;
                self.what = if skips { Shipment::Merge } else { Shipment::VerifiedMerge };
            }
            (_, Some(Action::NextWaiting)) => {}
            (_, Some(Action::Newline)) => self.editor.paste("\n"),
            _ if self.preview.has_message => self.editor.key(key.event),
            _ => {}
        }
        Flow::Stay
    }

    fn paste(&mut self, text: &str, _: &mut App) -> Flow {
        self.editor.paste(text);
        Flow::Stay
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        let (look, width) = (&mut *canvas.look, inner_width(WIDTH, screen));
        let about = self.about(width.into(), look);
        let field = self.editor.height(width.saturating_sub(2)).clamp(1, MAX_FIELD);
        let below = if self.preview.has_message { field + 1 } else { 0 };
        let mut area =
            look.dialog(self.words().0, (width, cells(about.len() + below)), screen, buffer);
        if self.preview.has_message {
            draw_field(
                &mut self.editor,
                true,
                "The message",
                take_bottom(&mut area, field),
                buffer,
                look,
            );
        }
        put_rows(&about, take_top(&mut area, about.len()), buffer);
        self.is_drawn = true;
    }
}
