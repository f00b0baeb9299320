//! The full screen for one request, or for an edit in the transcript.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::{Flow, Layer, travel};
use crate::diff::{FileDiff, pieces};
use crate::session::{ApprovalId, Level};
use crate::ui::answers::NOT_DIVISIBLE;
use crate::ui::app::App;
use crate::ui::card::{counts, warning_rows};
use crate::ui::input::Key;
use crate::ui::keymap::{Action, Scope};
use crate::ui::look::{Hint, bold, put_rows, row, span, take_top};
use crate::ui::picks;
use crate::ui::review::{Marks, Move, Review, Tag};
use crate::ui::view::Canvas;

enum Subject {
    /// With the revision and the picking that are laid out.
    Request(ApprovalId, Option<(u32, u32)>),
    Edit,
}

pub struct ReviewScreen {
    subject: Subject,
    diffs: Vec<FileDiff>,
    review: Review,
    height: usize,
}

impl ReviewScreen {
    pub fn of_request(id: ApprovalId) -> ReviewScreen {
        ReviewScreen { subject: Subject::Request(id, None), ..ReviewScreen::of_edit(Vec::new()) }
    }

    pub fn of_edit(diffs: Vec<FileDiff>) -> ReviewScreen {
        ReviewScreen { subject: Subject::Edit, diffs, review: Review::new(), height: 0 }
    }

    /// A request with no diff is shown as a card that fills the screen, and scrolls as one.
    fn step(&mut self, step: Move, rows: isize, app: &mut App) {
        self.follow(app);
        match self.subject {
            Subject::Request(id, _) if self.diffs.is_empty() => {
                app.cards.get_mut(&id).into_iter().for_each(|card| card.scroll(rows));
            }
            _ => self.review.apply(step, &self.diffs),
        }
    }

    /// Takes over what has changed on the card. Tells whether nothing had but the user's own picks.
    fn follow(&mut self, app: &App) -> bool {
        let Subject::Request(id, laid_out) = &mut self.subject else { return true };
        let Some(card) = app.cards.get(id) else { return false };
        let (asked, picks) = (&card.approval.diffs, card.picks());
        let before = laid_out.replace((card.approval.revision, card.pickings));
        if before == *laid_out {
            return true;
        }
        if before.is_none() && card.approval.is_divisible() {
            self.review = Review::pointing();
        }
        let (all, mut marks) = (pieces(asked), Marks::default());
        for file in 0..asked.len() {
            let own = Vec::from_iter(all.iter().filter(|piece| piece.file == file));
            if picks.is_amended(file) {
                marks.tags.insert(file, Tag::Amended);
                continue;
            } else if own.iter().all(|piece| picks.is_dropped(piece)) {
                marks.tags.insert(file, Tag::Dropped);
            }
            marks.dropped.extend(own.into_iter().filter(|piece| picks.is_dropped(piece)).cloned());
        }
        (self.diffs, self.review.marks) = (picks.amended(asked), marks);
        self.review.files_changed();
        before.is_some_and(|(revision, _)| revision == card.approval.revision)
    }

    fn pick(&mut self, id: ApprovalId, action: Action, app: &mut App) {
        let is_as_drawn = self.follow(app);
        let Some((card, pointed)) = app.cards.get_mut(&id).zip(self.review.pointed_piece()) else {
            return;
        };
        if !card.approval.is_divisible() {
            return app.say(Level::Info, NOT_DIVISIBLE);
        }
        let is_amended = card.picks().is_amended(pointed.file);
        match action {
            _ if !is_as_drawn => {}
            Action::Amend => picks::amend(app, id, pointed.file),
            Action::DropHunk if is_amended => {
                let key = |action| app.look.keymap.key(Scope::Review, action);
                let (amend, discard) = (key(Action::Amend), key(Action::DropFile));
                app.say(
                    Level::Info,
                    format!("This is your version. {amend} edits it, and {discard} discards it."),
                );
            }
            _ => card.pick(|picks, asked| {
                let mut chosen = pieces(asked);
                chosen.retain(|it| {
                    it.file == pointed.file
                        && (action == Action::DropFile || it.lines == pointed.lines)
                });
                picks.toggle(&chosen);
            }),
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
            Subject::Edit => (Vec::new(), self.diffs.len()),
            Subject::Request(id, _) => app
                .cards
                .get(id)
                .map(|card| (card.hints(Scope::Review, &app.look), card.approval.diffs.len()))
                .unwrap_or_default(),
        };
        let is_picking = self.review.is_pointing();
        let drop_file = app.look.hint(Scope::Review, Action::DropFile, "drop file");
        hints.extend((is_picking && diffs > 1).then_some(drop_file));
        hints.extend(Move::hints(diffs, &app.look));
        hints
    }

    /// A drop that was held back and then taken for prose would let the next `y` write that hunk.
    fn only_marks(&self, action: Action) -> bool {
        let is_amended = self.review.marks.tags.values().any(|tag| matches!(tag, Tag::Amended));
        action == Action::DropHunk || action == Action::DropFile && !is_amended
    }

    fn key(&mut self, key: &Key, action: Option<Action>, app: &mut App) -> Flow {
        let step = match (action.and_then(Move::of), action, &self.subject) {
            (Some(step), ..) => step,
            (_, Some(Action::Back), _) => return Flow::Close,
            (
                _,
                Some(action @ (Action::DropHunk | Action::DropFile | Action::Amend)),
                &Subject::Request(id, _),
            ) => {
                if !key.rushed {
                    self.pick(id, action, app);
                }
                return Flow::Stay;
            }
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
            self.follow(app);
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
        let diffs = &self.diffs;
        let id = match self.subject {
            Subject::Request(id, _) => id,
            Subject::Edit => {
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
            self.review.draw(diffs, inside, buffer, &look.theme, &mut look.highlighter);
            inside.width >= 24 && inside.height >= 4 && self.review.shows_code(diffs)
        };
        if is_legible {
            canvas.legible.saw(&card.approval);
        }
    }
}
