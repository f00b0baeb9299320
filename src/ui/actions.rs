//! What each of the deck's actions does.

use super::app::{App, Effect};
use super::input::Key;
use super::keymap::{Action, Scope};
use super::layers::{
    self, ChangesScreen, CompareScreen, Confirm, CostScreen, Digest, FindBar, Inbox, LineDialog,
    NewSessionDialog, OutsidePage, Page, ReviewScreen, SessionFinder, UndoScreen,
};
use super::pane::Pane;
use super::view::edges::mention;
use super::{going_back, outside, shell, shipping};
use crate::api::{NewSession, Shipment, request};
use crate::config::RosterMode;
use crate::session::{Control, Header, Level, Position, SessionId, State};

impl App {
    pub fn act(&mut self, action: Action, key: &Key) {
        if self.focused().is_some_and(|pane| !outside::is_offered(action, &pane.header)) {
            // Prose may follow a key that was meant to open the composer.
            if action == Action::Compose {
                self.holdback.expect_prose();
            }
            return outside::refer_to_terminal(self);
        }
        match (action, self.focused_card()) {
            (
                Action::Accept
                | Action::Decline
                | Action::DeclineWithNote
                | Action::Always
                | Action::AllowReads
                | Action::Amend,
                None,
            ) => {
                // With no card to answer, these letters are as stray as any other.
                if key.text().is_some() {
                    self.guard.disarm(key.at);
                }
            }
            (
                Action::Accept
                | Action::Decline
                | Action::DeclineWithNote
                | Action::Always
                | Action::AllowReads
                | Action::Amend
                | Action::Review
                | Action::CardDown
                | Action::CardUp,
                Some(card),
            ) => self.act_on_card(card, action, key),
            (Action::NextMode, _) => super::slash::next_mode(self, key),
            (Action::Inbox, _) => self.open(Inbox::default()),
            (Action::NextWaiting, _) => self.focus_next_waiting(),
            (Action::Left, _) => self.focus_beside(false),
            (Action::Right, _) => self.focus_beside(true),
            (Action::Zoom, _) => self.tiling.zoomed ^= true,
            (Action::Roster, _) if self.roster.has_room => {
                let mode =
                    if self.roster.is_shown { RosterMode::Never } else { RosterMode::Always };
                self.roster.chosen = Some(mode);
                self.tiling.zoomed &= self.roster.is_shown;
            }
            (Action::Roster | Action::FindSession, _) => self.open(SessionFinder::new(self)),
            (Action::Digest, _) => self.open(Digest::of(self)),
            (Action::New, _) => NewSessionDialog::open(self),
            (Action::Compose, _) if self.panes.is_empty() => NewSessionDialog::open(self),
            (Action::Compose, _) => self.composing = true,
            (Action::LinkAll, _) => {
                let is_ours = |pane: &Pane| pane.header.source().is_own();
                let link = !self.panes.values().filter(|it| is_ours(it)).all(|pane| pane.linked);
                self.panes.values_mut().for_each(|pane| {
                    pane.linked = link && pane.header.state.is_live() && is_ours(pane)
                });
            }
            (Action::Outside, _) => OutsidePage::open(self),
            (Action::History, _) => layers::open_history(self),
            (Action::SearchAll, _) => layers::open_search(self),
            (Action::Mcp, _) => layers::open_mcp(self),
            (Action::Rules, _) => layers::open_rules(self),
            (Action::Palette, _) => layers::open_palette(self),
            (Action::Costs, _) => self.open(CostScreen::default()),
            (Action::Help, _) => self.open(Page::Help { first: 0 }),
            (Action::Quit, _) => self.quit(),
            (Action::Suspend, _) => self.effects.push(Effect::Suspend),
            (Action::Repaint, _) => self.effects.push(Effect::Repaint),
            _ => self.act_on_pane(action),
        }
    }

    fn act_on_pane(&mut self, action: Action) {
        let Some(pane) = self.focused_mut() else { return };
        let (session, scrollback) = (pane.header.id, &mut pane.scrollback);
        match action {
            Action::Down => scrollback.scroll(1),
            Action::Up => scrollback.scroll(-1),
            Action::PageDown => scrollback.scroll(scrollback.page()),
            Action::PageUp => scrollback.scroll(-scrollback.page()),
            Action::Top => scrollback.jump(Position::default(), None),
            Action::Bottom => scrollback.follow(),
            Action::SelectEarlier => scrollback.select(-1, pane.header.items),
            Action::SelectLater => scrollback.select(1, pane.header.items),
            Action::Fold => scrollback.fold_current(),
            Action::FoldAll => scrollback.fold_all(),
            Action::Link => pane.linked ^= true,
            Action::Review => match scrollback.current_diffs() {
                Some(diffs) => self.open(ReviewScreen::of_edit(diffs)),
                None => self.say(Level::Info, "There is no request or edit here to review"),
            },
            Action::Copy => match scrollback.current_text_item() {
                Some(item) => layers::copy_item(self, session, Position::head(item), String::new()),
                None => self.say(Level::Info, "There is no message here to copy"),
            },
            Action::Find => self.open(FindBar::new(session)),
            Action::Log => Page::open_log(self, session),
            Action::Mode => layers::open_control(self, session, Control::MODE),
            Action::Model => layers::open_control(self, session, Control::MODEL),
            Action::Effort => layers::open_control(self, session, Control::EFFORT),
            Action::Options => layers::open_options(self, session),
            _ => {
                let header = pane.header.clone();
                self.act_on_session(action, header);
            }
        }
    }

    fn act_on_session(&mut self, action: Action, header: Header) {
        let (session, is_live) = (header.id, header.state.is_live());
        let stop = move |close| {
            move |app: &mut App| {
                app.call(request::Stop { session, close }, |app, header: Header| {
                    if let Some(kept) = header.work.kept {
                        let history = app.look.keymap.key(Scope::Deck, Action::History);
                        app.say(
                            Level::Warning,
                            format!("{kept} {history} finds the session again."),
                        );
                    }
                })
            }
        };
        match action {
            Action::Terminal => outside::go_to_terminal(self, &header),
            Action::Close if header.held_by().is_some() && header.state == State::Waiting => {
                self.say(Level::Info, "It can be hidden once its request is answered");
            }
            Action::Close if header.held_by().is_some() => {
                self.call(request::Hide { session }, |app, ()| {
                    app.say(
                        Level::Info,
                        "It goes on in its terminal, and is back when it next works or asks",
                    );
                })
            }
            Action::Restart if let Some(terminal) = header.held_by() => {
                outside::offer_to_take_over(self, &header, terminal.native);
            }
            Action::Interrupt if header.interrupting && header.held_by().is_none() => {
                let question = format!(
                    "{} has not ended its turn. Its process can be stopped, and resumed later.",
                    mention(&header)
                );
                self.open(Confirm::new("Stop the agent?", &question).option(
                    's',
                    "stop it",
                    stop(false),
                ));
            }
            Action::Interrupt => {
                self.effects.push(Effect::Tell(request::Interrupt { session }.into()))
            }
            Action::Stop if is_live => {
                let question = format!(
                    "The agent of {} ends. The session stays here, and can be resumed.",
                    mention(&header)
                );
                self.open(Confirm::new("Stop the agent?", &question).option(
                    's',
                    "stop it",
                    stop(false),
                ));
            }
            Action::Close if header.turn_started_at.is_some() => {
                let question = format!(
                    "{} is in the middle of a turn. Its transcript stays in the history.",
                    mention(&header)
                );
                self.open(Confirm::new("Close the session?", &question).option(
                    's',
                    "stop and close it",
                    stop(true),
                ));
            }
            Action::Close => stop(true)(self),
            Action::Restart if is_live && header.queue_held => {
                self.command(request::Resume {
                    session,
                    origin: self.origin.clone(),
                    afresh: false,
                });
            }
            Action::Restart | Action::Afresh if is_live => {
                self.say(Level::Info, "It is running. Stop it first to restart it.")
            }
            Action::Restart | Action::Afresh => {
                let afresh = action == Action::Afresh || header.turns > 0 && !header.resumable;
                self.command(request::Resume { session, origin: self.origin.clone(), afresh });
            }
            Action::Rename => self.open(LineDialog::new(
                "Rename the session",
                "",
                &header.name,
                move |app, name| {
                    app.command(request::Rename { session, name: name.to_owned() });
                    Ok(())
                },
            )),
            Action::Changes => ChangesScreen::open(self, session),
            Action::Undo | Action::Redo => {
                UndoScreen::open(self, session, None, action == Action::Redo)
            }
            Action::Compare => CompareScreen::open(self, &header),
            Action::Merge => shipping::offer(self, session, Shipment::VerifiedMerge),
            Action::Commit => shipping::offer(self, session, Shipment::Commit),
            Action::PullRequest => shipping::offer(self, session, Shipment::PullRequest),
            Action::Rewind => going_back::choose_rewind(self, session),
            Action::Fork => going_back::choose_fork(self, session),
            Action::AskReview => going_back::choose_reviewer(self, &header),
            Action::SendFindings => going_back::send_findings(self, &header),
            Action::Shell => shell::open(self, &header),
            Action::PassOutput => shell::pass_output(self, session),
            Action::SignIn => layers::offer_sign_in(self, &header),
            Action::Switch => layers::switch_agent(self, &header),
            Action::Budget => layers::open_budget(self, &header),
            Action::GoOnAtReset => super::quota::toggle_going_on(self, &header),
            _ => {}
        }
    }

    /// Starts a session, and opens its composer.
    pub fn start_session(&mut self, session: NewSession) {
        let session = Box::new(NewSession { tied: self.demo, names_branch: true, ..session });
        // Until its pane is there, what is typed for it must not act on another.
        self.open(layers::Awaiting::default());
        self.try_call(
            request::New { session, origin: self.origin.clone() },
            |app, header: Result<Header, _>| {
                let typed = app.layers.pop_if(|layer| layer.typed_ahead().is_some());
                match header {
                    Ok(header) => {
                        app.focus_on(header.id);
                        app.composing = header.reviews.is_none();
                        let inputs =
                            typed.and_then(|layer| layer.typed_ahead()).unwrap_or_default();
                        inputs.into_iter().for_each(|input| app.input(input));
                    }
                    Err(cause) => app.say(Level::Error, cause),
                }
            },
        );
    }

    /// Brings a session onto the deck, and perhaps to one place in it.
    pub fn show_session(&mut self, session: SessionId, place: Option<(Position, Option<String>)>) {
        self.call(request::Show { session }, move |app, ()| {
            app.focus_on(session);
            app.composing = false;
            if let Some((pane, (at, text))) = app.panes.get_mut(&session).zip(place) {
                pane.scrollback.jump(at, text);
            }
        });
    }

    fn quit(&mut self) {
        let live: Vec<SessionId> = self
            .panes
            .values()
            .filter(|pane| pane.header.state.is_live() && pane.header.source().is_own())
            .map(|pane| pane.header.id)
            .collect();
        let detach = |app: &mut App| app.effects.push(Effect::Quit);
        let question = match live.len() {
            _ if self.demo => return detach(self),
            0 => return detach(self),
            1 => "One session is live.".to_owned(),
            count => format!("{count} sessions are live."),
        };
        let stop_all = move |app: &mut App| {
            app.say(Level::Info, "Stopping…");
            let left = std::rc::Rc::new(());
            for session in live {
                let left = std::rc::Rc::clone(&left);
                app.try_call(
                    request::Stop { session, close: true },
                    move |app, _: Result<Header, _>| {
                        app.effects.extend(std::rc::Rc::into_inner(left).map(|()| Effect::Quit));
                    },
                );
            }
        };
        let dialog = Confirm::new("Leave watchdeck?", &question).option(
            'd',
            "detach: they go on, and requests wait",
            detach,
        );
        self.open(dialog.option('s', "stop them all", stop_all));
    }
}
