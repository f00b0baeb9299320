//! The full screen for one request, or for an edit in the transcript.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::{Flow, Layer, travel};
use crate::diff::FileDiff;
use crate::session::{ApprovalId, Level};
use crate::ui::app::App;
use crate::ui::card::{counts, warning_rows};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, put_rows, row, span, take_top};
use crate::ui::review::{Move, Review};
use crate::ui::view::Canvas;

enum Subject {
    /// With the revision that is laid out.
    Request(ApprovalId, u32),
    Edit(Vec<FileDiff>),
}

pub struct ReviewScreen {
    subject: Subject,
    review: Review,
    height: usize,
}

impl ReviewScreen {
    pub fn of_request(id: ApprovalId) -> ReviewScreen {
        ReviewScreen { subject: Subject::Request(id, 0), review: Review::new(), height: 0 }
    }

    pub fn of_edit(diffs: Vec<FileDiff>) -> ReviewScreen {
        ReviewScreen { subject: Subject::Edit(diffs), review: Review::new(), height: 0 }
    }

    /// A request with no diff is shown as a card that fills the screen, and scrolls as one.
    fn step(&mut self, step: Move, rows: isize, app: &mut App) {
        match &mut self.subject {
            Subject::Edit(diffs) => self.review.apply(step, diffs),
            Subject::Request(id, revision) => match app.cards.get_mut(id) {
                Some(card) if card.approval.diffs.is_empty() => card.scroll(rows),
                Some(card) if card.approval.revision == *revision => {
                    self.review.apply(step, &card.approval.diffs)
                }
                _ => {}
            },
        }
    }
}

impl Layer for ReviewScreen {
    fn name(&self) -> &'static str {
        "REVIEW"
    }

    fn scope(&self) -> Scope {
        Scope::Review
    }

    fn hints(&self, app: &App) -> Vec<Hint> {
        let (mut hints, diffs) = match &self.subject {
            Subject::Edit(diffs) => (Vec::new(), diffs.len()),
            Subject::Request(id, _) => app
                .cards
                .get(id)
                .map(|card| (card.hints(Scope::Review, &app.look), card.approval.diffs.len()))
                .unwrap_or_default(),
        };
        hints.extend(Move::hints(diffs, &app.look));
        hints
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        let step = match (action.and_then(Move::of), action, &self.subject) {
            (Some(step), ..) => step,
            (_, Some(Action::Back), _) => return Flow::Close,
            (_, Some(action), &Subject::Request(id, _)) => {
                app.act_on_card(id, action, key);
                return if app.is_open(id) { Flow::Stay } else { Flow::Close };
            }
            _ => return Flow::Stay,
        };
        self.step(step, travel(action, self.height).unwrap_or_default(), app);
        Flow::Stay
    }

    fn wheel(&mut self, rows: isize, app: &mut App) -> Flow {
        self.step(Move::Lines(rows), rows, app);
        Flow::Stay
    }

    fn update(&mut self, app: &mut App, _: Rect) -> Flow {
        let Subject::Request(id, _) = self.subject else { return Flow::Stay };
        if app.is_open(id) {
            return Flow::Stay;
        }
        // The next key was meant for this request, and must not answer whichever shows next.
        app.guard.disarm(app.now);
        if app.toast.is_none() {
            app.say(Level::Info, "That request is no longer open");
        }
        Flow::Close
    }

    fn draw(&mut self, canvas: &mut Canvas, screen: Rect, buffer: &mut Buffer) {
        self.height = screen.height.saturating_sub(2).into();
        let mut inside = screen.inner(Margin::new(1, 1));
        let (id, revision) = match &mut self.subject {
            Subject::Request(id, revision) => (*id, revision),
            Subject::Edit(diffs) => {
                let look = &mut *canvas.look;
                let mut title =
                    Line::from(span(" Edit, as it was asked for ", bold(look.theme.accent)));
                title.extend(counts(diffs, &look.theme).into_iter().chain([" ".into()]));
                look.frame(title, look.theme.faint, screen, buffer);
                self.review.draw(diffs, inside, buffer, &look.theme, &mut look.highlighter);
                return;
            }
        };
        let Some(card) = canvas.cards.get_mut(&id) else { return };
        let (look, who) = (
            &mut *canvas.look,
            canvas.panes.get(&card.approval.session).map_or("", |pane| pane.header.title()),
        );
        let is_legible = if card.approval.diffs.is_empty() {
            card.draw(who, &[], screen, buffer, look)
        } else {
            if std::mem::replace(revision, card.approval.revision) != card.approval.revision {
                self.review.files_changed();
            }
            look.frame(Line::default(), look.theme.attention, screen, buffer);
            card.draw_title(who, row(screen.inner(Margin::new(1, 0)), 0), buffer, &look.theme);
            let warnings = warning_rows(
                &card.approval.warnings,
                inside.width.saturating_sub(2).into(),
                &look.theme,
            );
            put_rows(
                &warnings,
                take_top(&mut inside, warnings.len()).inner(Margin::new(1, 0)),
                buffer,
            );
            self.review.draw(
                &card.approval.diffs,
                inside,
                buffer,
                &look.theme,
                &mut look.highlighter,
            );
            inside.width >= 24 && inside.height >= 4 && self.review.shows_code(&card.approval.diffs)
        };
        if is_legible {
            canvas.legible.saw(&card.approval);
        }
    }
}
