//! The deck's loop: drain what has come, act on it, draw once.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::app::{App, Effect, Outcome};
use super::card::Card;
use super::connection::{Connection, Heard};
use super::drafts::Drafts;
use super::frames::Frames;
use super::input::{Input, Reader};
use super::keymap::Keymap;
use super::layers::{agents_here, offer_import};
use super::look::{Look, SPINNER_STEP_MS};
use super::terminal::{self, Terminal};
use super::text::{Highlighter, mark_links};
use super::theme::{Background, Colors, Theme};
use super::{external, outside};
use crate::api::{NewSession, Origin, Update, request};
use crate::client::{Link, Updates};
use crate::config::{Config, Mistake, Paths};
use crate::platform::{SENDS_ALT, edit_file, edit_text};
use crate::session::Level;
use crate::text::count;

/// The first transcripts come within this, and are shown before their code is coloured.
const PLAIN_START: Duration = Duration::from_millis(25);
/// Several sessions that end together ring once.
const ALERT_GAP: Duration = Duration::from_secs(1);
/// A signal that came while the deck was away is read within this of its return.
const STALE_SIGNAL: Duration = Duration::from_millis(250);

pub struct Start {
    pub paths: Paths,
    pub sessions: Vec<NewSession>,
    pub folder: Option<String>,
    pub demo: bool,
}

struct Deck {
    app: App,
    terminal: Terminal,
    frames: Frames,
    reader: Reader,
    hub: Connection,
    outcomes: mpsc::Sender<(u64, Outcome)>,
    alerted_at: Option<Instant>,
    came_back_at: Option<Instant>,
    syntax_colours_at: Option<Instant>,
    drafts: Drafts,
    background: Background,
}

fn look(config: &Config, paths: &Paths) -> Result<Look> {
    let name = config.ui.theme.as_deref().unwrap_or(Background::guess().theme_name());
    let theme = Theme::load(name, &paths.themes(), Colors::detect())
        .map_err(|cause| Mistake::at_key(&paths.config, "ui", "theme", &cause))?;
    let mut keymap = Keymap::new(&config.keys)
        .map_err(|(name, cause)| Mistake::at_key(&paths.config, "keys", &name, &cause))?;
    keymap.sends_alt = SENDS_ALT;
    Ok(Look::new(theme, keymap))
}

/// Checks the parts of the config that only the deck reads.
pub fn check_config(config: &Config, paths: &Paths) -> Result<()> {
    look(config, paths).map(drop)
}

pub async fn open(Start { paths, sessions, folder, demo }: Start) -> Result<()> {
    let config = Arc::new(Config::load(&paths.config)?);
    let look = look(&config, &paths)?;
    for session in &sessions {
        config.agent(&session.agent).map_err(|cause| anyhow!(cause))?;
    }
    if !io::stdout().is_terminal() {
        bail!("The deck needs a terminal. In a script, use `watchdeck run` or `watchdeck new`.");
    }
    let hub_paths = paths.clone();
    let connecting = tokio::spawn(async move { Link::connect(&hub_paths).await });
    // A hub that has to be started does so while the first frame is drawn.
    tokio::task::yield_now().await;
    let mut app = App::new(look, Arc::clone(&config), Origin::here(&paths));
    (app.demo, app.folder) = (demo, folder);
    app.data_folder.clone_from(&paths.data);
    app.agents = agents_here(&app);

    let (stop, mut signals) = mpsc::channel(4);
    for kind in [SignalKind::terminate(), INT, SignalKind::hangup(), SignalKind::quit(), TSTP] {
        let (mut signalled, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            while signalled.recv().await.is_some() && stop.send(kind).await.is_ok() {}
        });
    }
    let terminal = Terminal::open(config.ui.mouse).context("Cannot take over the terminal")?;
    let ((reader, mut inputs), (outcomes, mut finished)) = (Reader::start()?, mpsc::channel(256));
    let (drafts, background) = (Drafts::new(paths.clone()), Background::guess());
    let mut deck = Deck {
        app,
        terminal,
        frames: Frames::new(Instant::now()),
        reader,
        hub: Connection::new(paths),
        outcomes,
        alerted_at: None,
        came_back_at: None,
        syntax_colours_at: None,
        drafts,
        background,
    };
    deck.ask_for_background()?;
    deck.draw()?;
    deck.start(connecting.await??, sessions).await?;

    let ran = run(&mut deck, &mut inputs, &mut signals, &mut finished).await;
    let saved = deck.drafts.save(&deck.app.panes);
    ran.and(saved.map_err(|cause| anyhow!(cause)))?;
    let headers = deck.app.panes.values().map(|pane| &pane.header);
    let live = headers.filter(|it| it.source().is_own() && it.state.is_live()).count();
    drop(deck);
    if live > 0 && !demo {
        let sessions = count(live, "session");
        writeln!(io::stderr(), "Left {sessions} running. `watchdeck` brings the deck back.").ok();
    }
    Ok(())
}

async fn run(
    deck: &mut Deck,
    inputs: &mut mpsc::Receiver<Vec<Input>>,
    signals: &mut mpsc::Receiver<SignalKind>,
    finished: &mut mpsc::Receiver<(u64, Outcome)>,
) -> Result<()> {
    deck.frames.draw_now();
    loop {
        let wake = deck.frames.next().into_iter().chain(deck.next_timer()).min();
        tokio::select! {
            biased;
            Some(kind) = signals.recv() => match kind {
                TSTP => deck.app.effects.push(Effect::Suspend),
                // Ctrl-C in a program that had the terminal was meant for that program.
                INT if deck.came_back_at.is_some_and(|at| at.elapsed() < STALE_SIGNAL) => {}
                _ => deck.app.effects.push(Effect::Quit),
            },
            written = deck.terminal.outlet.caught_up() => {
                written?;
                if deck.frames.arrived() {
                    deck.app.guard.shown(Instant::now());
                }
            }
            Some(burst) = inputs.recv() => {
                deck.app.now = Instant::now();
                for input in burst {
                    deck.input(input)?;
                }
                if inputs.is_empty() { deck.frames.draw_now() } else { deck.frames.draw_soon() }
            }
            // A reply is sent after the updates that it follows from, and is acted on after them.
            heard = deck.hub.next() => {
                deck.app.now = Instant::now();
                deck.hear(heard);
            }
            Some((ticket, outcome)) = finished.recv() => {
                deck.app.now = Instant::now();
                deck.app.finished(ticket, outcome);
                deck.drafts.may_have_changed(deck.app.now);
                deck.frames.draw_soon();
            }
            () = sleep_until(wake.unwrap_or(deck.app.now).into()), if wake.is_some() => {}
        }
        // A key that has come and is not yet read may show that the held one was prose.
        if inputs.is_empty() {
            deck.act_on_timers();
        }
        if !deck.perform_effects().await? {
            return Ok(());
        }
        if deck.frames.next().is_some_and(|due| due <= Instant::now()) {
            deck.draw()?;
            deck.perform_effects().await?;
        }
        deck.terminal.outlet.send();
    }
}

const INT: SignalKind = SignalKind::interrupt();
const TSTP: SignalKind = SignalKind::from_raw(signal_hook::consts::SIGTSTP);

impl Deck {
    /// Keys wait until this is done, so that none meant for a new composer lands on the deck.
    async fn start(
        &mut self,
        (link, mut updates): (Link, Updates),
        sessions: Vec<NewSession>,
    ) -> Result<()> {
        let mut first = None;
        for session in sessions {
            match link
                .call(request::New {
                    session: Box::new(NewSession { group: first, names_branch: true, ..session }),
                    origin: self.app.origin.clone(),
                })
                .await
            {
                Ok(header) => first = first.or(Some(header.id)),
                Err(cause) if first.is_none() => return Err(cause),
                Err(cause) => self.app.say(Level::Error, cause.to_string()),
            }
        }
        link.call(request::Attach {}).await?;
        updates.next().await.into_iter().flatten().for_each(|update| self.app.update(update));
        let waiting = self.app.cards.values().next().map(|card| card.approval.session);
        first.or(waiting).into_iter().for_each(|session| self.app.focus_on(session));
        self.app.composing = first.is_some() && !self.app.demo;
        self.hub.adopt((link, updates));
        offer_import(&mut self.app);
        outside::look_around(&mut self.app);
        super::quota::ask(&mut self.app);
        self.app.look.highlighter = Highlighter::held_back();
        self.syntax_colours_at = Some(Instant::now() + PLAIN_START);
        Ok(())
    }

    fn hear(&mut self, heard: Heard) {
        match heard {
            Heard::Updates(updates) => {
                for update in updates {
                    self.schedule(&update);
                    self.app.update(update);
                }
            }
            Heard::Gone => {
                self.frames.draw_soon();
                self.app.disconnected();
                if self.app.hub.is_restarting() {
                    self.hub.await_restart();
                }
            }
            Heard::NotBack(cause) => {
                self.frames.draw_soon();
                self.app.hub.give_up_restart(cause);
            }
        }
    }

    fn schedule(&mut self, update: &Update) {
        match update {
            Update::Page { .. } => self.frames.draw_now(),
            Update::Approval(_) | Update::Removed(_) | Update::Trouble(_) | Update::Restarting => {
                self.frames.draw_soon();
            }
            _ => self.frames.note_progress(self.app.now),
        }
    }

    fn input(&mut self, input: Input) -> io::Result<()> {
        match input {
            Input::Background(background) => self.follow(background),
            // The desktop may have gone from day to night meanwhile.
            Input::Focused(true) => {
                self.ask_for_background()?;
                outside::look_around(&mut self.app);
            }
            Input::Key(_) | Input::Paste(_) => self.drafts.may_have_changed(self.app.now),
            _ => {}
        }
        self.app.input(input);
        Ok(())
    }

    fn ask_for_background(&mut self) -> io::Result<()> {
        if self.app.config.ui.theme.is_some() { Ok(()) } else { self.terminal.ask_for_background() }
    }

    fn follow(&mut self, background: Background) {
        let app = &mut self.app;
        if app.config.ui.theme.is_none()
            && std::mem::replace(&mut self.background, background) != background
            && let Ok(theme) = Theme::load(background.theme_name(), Path::new(""), Colors::detect())
        {
            app.look.theme = theme;
            self.recolour();
        }
    }

    /// Rows that are laid out hold the old colours.
    fn recolour(&mut self) {
        self.app.look.highlighter = Highlighter::default();
        self.app.panes.values_mut().for_each(|pane| pane.scrollback.forget_layout());
        self.app.cards.values_mut().for_each(Card::forget_layout);
    }

    fn next_timer(&self) -> Option<Instant> {
        [self.app.holdback.due(), self.drafts.due, self.syntax_colours_at]
            .into_iter()
            .flatten()
            .min()
    }

    fn act_on_timers(&mut self) {
        let now = Instant::now();
        if self.next_timer().is_some_and(|due| due <= now) {
            self.frames.draw_now();
        }
        self.app.now = now;
        self.app.release_held_key(now);
        if self.syntax_colours_at.take_if(|due| *due <= now).is_some() {
            self.recolour();
        }
        if self.drafts.due.is_some_and(|due| due <= now)
            && let Err(cause) = self.drafts.save(&self.app.panes)
        {
            self.app.say(Level::Error, cause);
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        self.drafts.restore(&mut self.app.panes);
        self.app.now = Instant::now();
        self.app.look.clock = Timestamp::now();
        // A deck can stay open while its laptop travels.
        self.app.look.zone = TimeZone::system();
        if !self.app.demo {
            self.app.upgrade = self.hub.upgrade_advice(self.app.now);
        }
        self.terminal.draw(|frame| {
            let moved = self.app.draw(frame);
            let app = &self.app;
            mark_links(frame.buffer_mut(), terminal::takes_system_commands(), |cell| {
                let (_, session, _) =
                    app.mouse.regions.iter().rfind(|(area, ..)| area.contains(cell))?;
                let header = &app.panes.get(session)?.header;
                let is_local = app.config.agent(&header.agent).is_ok_and(|agent| !agent.remote);
                (is_local && app.layers.is_empty()).then_some(header.cwd.as_path())
            });
            moved
        })?;
        self.app.guard.drawn();
        self.app.sync();
        if self.app.config.notify.title {
            self.terminal.set_title(self.app.summary())?;
        }
        self.frames.drawn(self.app.now, self.terminal.outlet.send(), self.next_change());
        Ok(())
    }

    /// When the screen will change with nothing happening. An idle deck wakes only for the roster's ages.
    fn next_change(&self) -> Option<Instant> {
        let app = &self.app;
        let step = SPINNER_STEP_MS - app.look.clock.as_millisecond().rem_euclid(SPINNER_STEP_MS);
        let spin = app.look.animated.then(|| app.now + Duration::from_millis(step.unsigned_abs()));
        let settles = app.tiling.is_held_back.then(|| app.attention.hand_leaves_at());
        let ages = app.look.ages_in.map(|wait| app.now + wait);
        let timers = [
            spin,
            settles,
            ages,
            app.toast.as_ref().map(|toast| toast.until),
            app.guard.typing_until(),
        ];
        timers.into_iter().flatten().filter(|&at| at > app.now).min()
    }

    fn finish_later(
        &self,
        ticket: u64,
        work: impl Future<Output = Result<serde_json::Value>> + Send + 'static,
    ) {
        let outcomes = self.outcomes.clone();
        tokio::spawn(async move {
            outcomes.send((ticket, work.await.map_err(|error| format!("{error:#}")))).await.ok()
        });
    }

    /// Tells whether the deck goes on.
    async fn perform_effects(&mut self) -> Result<bool> {
        let effects = std::mem::take(&mut self.app.effects);
        let talks = !effects.is_empty();
        for effect in effects {
            match effect {
                Effect::Call(command, ticket) => {
                    let link = self.hub.link_or_start().await;
                    self.finish_later(ticket, async move {
                        Ok(link?.call_untyped(command).await?.value())
                    });
                }
                Effect::Tell(command) => {
                    if let Some(link) = self.hub.link() {
                        let link = link.clone();
                        tokio::spawn(async move { link.tell(command).await.ok() });
                    }
                }
                Effect::Work(work, ticket) => self
                    .finish_later(ticket, async { Ok(tokio::task::spawn_blocking(work).await?) }),
                Effect::Edit { text, name, ticket } => {
                    let edited = self.away(|| edit_text(&text, &name))?;
                    self.finish_later(ticket, async { Ok(edited?.into()) });
                }
                Effect::Open(file, line, ticket) => {
                    let edited = self.away(|| edit_file(&file, Some(line)))?;
                    self.finish_later(ticket, async { Ok(edited?.into()) });
                }
                Effect::Shell(command, env, ticket) => {
                    let ran = self.away(|| external::run(&command, env))?;
                    self.came_back_at = Some(Instant::now());
                    self.finish_later(ticket, async { Ok(ran?.into()) });
                }
                // The system ignores a stop that is sent to the first process from inside.
                Effect::Suspend if std::process::id() == 1 => {
                    self.app.say(Level::Info, "A container's first process cannot be suspended");
                }
                Effect::Suspend => self.away(external::suspend)??,
                Effect::Repaint => self.terminal.repaint()?,
                Effect::Copy(text) => self.terminal.copy(&text)?,
                Effect::Alert(message) => {
                    let notify = &self.app.config.notify;
                    let rings =
                        notify.bell && self.alerted_at.is_none_or(|at| at.elapsed() >= ALERT_GAP);
                    self.alerted_at = Some(Instant::now());
                    self.terminal.alert(&message, rings, notify.desktop)?;
                }
                Effect::Quit => return Ok(false),
            }
        }
        if talks {
            // Lets an answer reach the socket before the frame that follows it is drawn.
            tokio::task::yield_now().await;
        }
        Ok(true)
    }

    /// Gives the terminal back for as long as `work` takes.
    fn away<T>(&mut self, work: impl FnOnce() -> T) -> io::Result<T> {
        self.app.guard.unsettle();
        self.app.holdback.cancel();
        self.frames.draw_now();
        self.reader.paused(|| {
            self.terminal.give_back();
            let outcome = work();
            self.terminal.take().map(|()| outcome)
        })
    }
}
