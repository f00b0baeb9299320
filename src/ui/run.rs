//! The deck's loop: drain what has come, act on it, draw once.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::sleep_until;

use super::app::{App, Effect, Outcome};
use super::connection::{Connection, Heard};
use super::input::Reader;
use super::keymap::Keymap;
use super::layers::offer_import;
use super::look::{Look, SPINNER_STEP_MS};
use super::terminal::{self, Terminal};
use super::theme::{Colors, Theme};
use crate::api::{NewSession, Origin, request};
use crate::client::Link;
use crate::config::{Config, Mistake, Paths};
use crate::session::Level;

const FRAME: Duration = Duration::from_millis(16);
/// Several sessions that end together ring once.
const ALERT_GAP: Duration = Duration::from_secs(1);

pub struct Start {
    pub paths: Paths,
    pub sessions: Vec<NewSession>,
    pub folder: Option<String>,
    pub demo: bool,
}

struct Deck {
    app: App,
    terminal: Terminal,
    reader: Reader,
    hub: Connection,
    outcomes: mpsc::Sender<(u64, Outcome)>,
    alerted_at: Option<Instant>,
}

fn look(config: &Config, paths: &Paths) -> Result<Look> {
    let theme = Theme::load(&config.ui.theme, &paths.themes(), Colors::detect())
        .map_err(|cause| Mistake::at_key(&paths.config, "ui", "theme", &cause))?;
    let keymap = Keymap::new(&config.keys)
        .map_err(|(name, cause)| Mistake::at_key(&paths.config, "keys", &name, &cause))?;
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
    let mut app = App::new(look, Arc::clone(&config), Origin::here(&paths));
    (app.demo, app.folder) = (demo, folder);

    let (stop, mut signals) = mpsc::channel(4);
    for kind in [
        SignalKind::terminate(),
        SignalKind::interrupt(),
        SignalKind::hangup(),
        SignalKind::quit(),
        TSTP,
    ] {
        let (mut signalled, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            while signalled.recv().await.is_some() && stop.send(kind).await.is_ok() {}
        });
    }
    let terminal = Terminal::open(config.ui.mouse).context("Cannot take over the terminal")?;
    let ((reader, mut inputs), (outcomes, mut finished)) = (Reader::start(), mpsc::channel(256));
    let hub = Connection::new(paths);
    let mut deck = Deck { app, terminal, reader, hub, outcomes, alerted_at: None };
    deck.draw()?;
    deck.start(sessions).await?;

    let (mut drawn_at, mut due) = (Instant::now(), Some(Instant::now()));
    loop {
        let next_frame = due.unwrap_or(drawn_at + FRAME).min(drawn_at + FRAME);
        tokio::select! {
            biased;
            Some(kind) = signals.recv() => deck.app.effects.push(if kind == TSTP { Effect::Suspend } else { Effect::Quit }),
            Some(burst) = inputs.recv() => {
                deck.app.now = Instant::now();
                burst.into_iter().for_each(|input| deck.app.input(input));
                due = Some(if inputs.is_empty() { drawn_at } else { next_frame });
            }
            // A reply is sent after the updates that it follows from, and is acted on after them.
            heard = deck.hub.next() => {
                deck.app.now = Instant::now();
                deck.hear(heard);
                due = Some(next_frame);
            }
            Some((ticket, outcome)) = finished.recv() => {
                deck.app.now = Instant::now();
                deck.app.finished(ticket, outcome);
                due = Some(next_frame);
            }
            () = sleep_until(due.unwrap_or(drawn_at).into()), if due.is_some() => {}
        }
        if !deck.perform_effects().await? {
            return Ok(());
        }
        if due.is_some_and(|due| due <= Instant::now()) {
            drawn_at = Instant::now();
            deck.draw()?;
            deck.perform_effects().await?;
            due = deck.next_change();
        }
    }
}

const TSTP: SignalKind = SignalKind::from_raw(signal_hook::consts::SIGTSTP);

impl Deck {
    /// Keys wait until this is done, so that none meant for a new composer lands on the deck.
    async fn start(&mut self, sessions: Vec<NewSession>) -> Result<()> {
        let (link, mut updates) = Link::connect(self.hub.paths()).await?;
        let mut first = None;
        for session in sessions {
            match link
                .call(request::New {
                    session: Box::new(NewSession { group: first, ..session }),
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
        Ok(())
    }

    fn hear(&mut self, heard: Heard) {
        match heard {
            Heard::Updates(updates) => {
                updates.into_iter().for_each(|update| self.app.update(update))
            }
            Heard::Gone => {
                self.app.disconnected();
                if self.app.hub.is_restarting() {
                    self.hub.await_restart();
                }
            }
            Heard::NotBack(cause) => self.app.hub.give_up_restart(cause),
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        self.app.now = Instant::now();
        self.app.look.clock = Timestamp::now();
        // A deck can stay open while its laptop travels.
        self.app.look.zone = TimeZone::system();
        if !self.app.demo {
            self.app.upgrade = self.hub.upgrade_advice(self.app.now);
        }
        self.terminal.draw(|frame| self.app.draw(frame))?;
        self.app.guard.shown(Instant::now());
        self.app.sync();
        if self.app.config.notify.title {
            self.terminal.set_title(self.app.summary())?;
        }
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
                Effect::Edit(draft, ticket) => {
                    let edited = self.away(|| edit(&draft))?;
                    self.finish_later(ticket, async { Ok(edited?.into()) });
                }
                Effect::Suspend => {
                    self.away(|| signal_hook::low_level::raise(signal_hook::consts::SIGSTOP))??
                }
                Effect::Repaint => self.terminal.repaint()?,
                Effect::Copy(text) => terminal::copy(&text)?,
                Effect::Alert(message) => {
                    let notify = &self.app.config.notify;
                    let rings =
                        notify.bell && self.alerted_at.is_none_or(|at| at.elapsed() >= ALERT_GAP);
                    self.alerted_at = Some(Instant::now());
                    terminal::alert(&message, rings, notify.desktop)?;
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
        self.reader.paused(|| {
            terminal::restore();
            let outcome = work();
            self.terminal.take().map(|()| outcome)
        })
    }
}

fn edit(draft: &str) -> Result<String> {
    let named = ["VISUAL", "EDITOR"]
        .into_iter()
        .flat_map(std::env::var)
        .find(|editor| !editor.trim().is_empty());
    let editor = named.unwrap_or_else(|| "vi".into());
    let file = tempfile::Builder::new().prefix("prompt-").suffix(".md").tempfile()?;
    std::fs::write(&file, draft)?;
    // As git does: the variable is a shell command, and the file is its argument.
    let status = std::process::Command::new("sh")
        .args(["-c", &format!("{editor} \"$1\""), "sh"])
        .arg(file.path())
        .status()?;
    if !status.success() {
        bail!(
            "`{editor}` failed ({status}), so the draft is as it was. Set EDITOR to your editor."
        );
    }
    Ok(String::from_utf8_lossy(&std::fs::read(&file)?).into_owned())
}
