//! Reads the terminal on its own thread, so that each key has the time when it really came.

use std::io;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseEvent};
use rustix::event::{PollFd, PollFlags, poll};
use tokio::sync::mpsc;

/// Keys that follow each other this closely were not typed one by one.
const SAME_BURST: Duration = Duration::from_micros(50);
/// A long paste comes in several pieces.
const SAME_PASTE: Duration = Duration::from_millis(8);
const LONG_BURST: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Key(Key),
    Paste(String),
    Mouse(MouseEvent),
    Resized,
    Focused(bool),
    HungUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    pub event: KeyEvent,
    pub at: Instant,
    /// It came among other text, as from a terminal that does not mark its pastes.
    pub rushed: bool,
}

impl Key {
    /// The character that it types.
    pub fn text(&self) -> Option<char> {
        let is_plain = !self.event.modifiers.intersects(!KeyModifiers::SHIFT);
        self.event.code.as_char().filter(|_| is_plain)
    }
}

/// Makes the reader leave the terminal alone, for an editor or a shell.
pub struct Reader {
    pause: SyncSender<()>,
    resume: SyncSender<()>,
}

impl Reader {
    pub fn start() -> (Reader, mpsc::Receiver<Vec<Input>>) {
        let (deliver, inputs) = mpsc::channel(1024);
        let ((pause, paused), (resume, resumed)) = (sync_channel(0), sync_channel(0));
        let hang_up = deliver.clone();
        // crossterm spins on a terminal that has gone, so that is watched for from outside it.
        std::thread::spawn(move || {
            let terminal = io::stdout();
            while poll(&mut [PollFd::new(&terminal, PollFlags::empty())], None).is_err() {}
            hang_up.blocking_send(vec![Input::HungUp]).ok();
        });
        std::thread::spawn(move || {
            read(&deliver, &paused, &resumed).ok();
            deliver.blocking_send(vec![Input::HungUp]).ok();
        });
        (Reader { pause, resume }, inputs)
    }

    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let pause = self.pause.clone();
        let handshake = std::thread::spawn(move || pause.send(()));
        // A resize is the one thing besides a key that wakes crossterm.
        while !handshake.is_finished() {
            signal_hook::low_level::raise(signal_hook::consts::SIGWINCH).ok();
            std::thread::sleep(Duration::from_millis(2));
        }
        let outcome = work();
        self.resume.send(()).ok();
        outcome
    }
}

fn read(
    deliver: &mpsc::Sender<Vec<Input>>,
    paused: &Receiver<()>,
    resumed: &Receiver<()>,
) -> io::Result<()> {
    loop {
        let mut burst = vec![event::read()?];
        let at = Instant::now();
        // crossterm misses what it has buffered if its timeout passes first, hence several tries.
        let more = |burst: &[Event]| {
            let wait = if burst.len() < LONG_BURST { SAME_BURST } else { SAME_PASTE };
            let is_text = burst.last().and_then(character).is_some();
            is_text
                && [SAME_BURST, SAME_BURST, wait]
                    .into_iter()
                    .any(|wait| event::poll(wait).unwrap_or(false))
        };
        while more(&burst) {
            burst.push(event::read()?);
        }
        deliver.try_send(interpret(burst, at)).ok();
        if paused.try_recv().is_ok() {
            resumed.recv().ok();
        }
    }
}

/// The text that an event would be in a paste.
fn character(event: &Event) -> Option<char> {
    let KeyEvent { code, modifiers, .. } = event.as_key_event()?;
    match (code, modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(character), KeyModifiers::NONE) => Some(character),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        _ => None,
    }
}

/// Text with an Enter in its middle is a paste, and must not send its first line.
pub fn interpret(burst: Vec<Event>, at: Instant) -> Vec<Input> {
    let text: String = burst.iter().map_while(character).collect();
    let length = text.chars().count();
    let is_paste = text.strip_suffix('\r').unwrap_or(&text).contains('\r');
    let input = |event| match event {
        Event::Key(event) if event.kind == KeyEventKind::Release => None,
        Event::Key(event) => Some(Input::Key(Key { event, at, rushed: burst.len() > 1 })),
        Event::Paste(text) => Some(Input::Paste(text)),
        Event::Mouse(event) => Some(Input::Mouse(event)),
        Event::Resize(..) => Some(Input::Resized),
        Event::FocusGained => Some(Input::Focused(true)),
        Event::FocusLost => Some(Input::Focused(false)),
    };
    let rest = burst[if is_paste { length } else { 0 }..].iter().cloned().filter_map(input);
    is_paste.then_some(Input::Paste(text)).into_iter().chain(rest).collect()
}
