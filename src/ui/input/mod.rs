//! Reads the terminal on its own thread, so that each key has the time when it really came.

mod decode;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent};
use filedescriptor::{POLLIN, poll, pollfd};
use tokio::sync::mpsc;

use self::decode::{Decoded, Decoder};
use super::theme::Background;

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
    Background(Background),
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
    wake: UnixStream,
    pause: SyncSender<()>,
}

impl Reader {
    pub fn start() -> io::Result<(Reader, mpsc::Receiver<Vec<Input>>)> {
        let terminal = match io::stdin().is_terminal() {
            true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            false => File::open("/dev/tty")?,
        };
        let (resized, on_resize) = UnixStream::pair()?;
        signal_hook::low_level::pipe::register(signal_hook::consts::SIGWINCH, on_resize)?;
        let (woken, wake) = UnixStream::pair()?;
        let (pause, paused) = sync_channel(0);
        let (deliver, inputs) = mpsc::channel(1024);
        std::thread::spawn(move || {
            let mut source = Source { terminal, resized, woken, paused };
            source.read(&deliver).ok();
            deliver.blocking_send(vec![Input::HungUp]).ok();
        });
        Ok((Reader { wake, pause }, inputs))
    }

    pub fn paused<T>(&self, work: impl FnOnce() -> T) -> T {
        // The channel has no room, so each send returns only once the reader has come to take it.
        (&self.wake).write_all(&[0]).ok();
        self.pause.send(()).ok();
        let outcome = work();
        self.pause.send(()).ok();
        outcome
    }
}

struct Source {
    terminal: File,
    resized: UnixStream,
    woken: UnixStream,
    paused: Receiver<()>,
}

impl Source {
    /// Tells which of the terminal, the resizes and the pauses have something to read.
    fn wait(&self, limit: Option<Duration>) -> io::Result<[bool; 3]> {
        let sources = [self.terminal.as_raw_fd(), self.resized.as_raw_fd(), self.woken.as_raw_fd()];
        let mut sources = sources.map(|fd| pollfd { fd, events: POLLIN, revents: 0 });
        loop {
            // This is `select` on macOS, where `poll` does not work on a terminal.
            match poll(&mut sources, limit) {
                Ok(_) => return Ok(sources.map(|source| source.revents != 0)),
                Err(filedescriptor::Error::Poll(error) | filedescriptor::Error::Io(error))
                    if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(io::Error::other(error)),
            }
        }
    }

    /// Returns when the terminal has gone.
    fn read(&mut self, deliver: &mpsc::Sender<Vec<Input>>) -> io::Result<()> {
        let (mut decoder, mut bytes) = (Decoder::default(), [0; 4096]);
        loop {
            let [mut has_bytes, is_resized, is_woken] = self.wait(decoder.patience())?;
            let (at, mut decoded) = (Instant::now(), Vec::new());
            if is_woken {
                self.woken.read_exact(&mut [0])?;
                self.paused.recv().and_then(|()| self.paused.recv()).map_err(io::Error::other)?;
                continue;
            }
            if is_resized && self.resized.read(&mut bytes)? > 0 {
                deliver.try_send(vec![Input::Resized]).ok();
            } else if !has_bytes {
                decoder.give_up(&mut decoded);
            }
            while has_bytes {
                match self.terminal.read(&mut bytes)? {
                    0 => return Ok(()),
                    count => decoder.push(&bytes[..count], &mut decoded),
                }
                let wait = if decoded.len() < LONG_BURST { Duration::ZERO } else { SAME_PASTE };
                has_bytes = decoded.last().is_some_and(is_text) && self.wait(Some(wait))?[0];
            }
            if !decoded.is_empty() {
                deliver.try_send(in_bursts(decoded, at)).ok();
            }
        }
    }
}

fn is_text(decoded: &Decoded) -> bool {
    matches!(decoded, Decoded::Event(event) if character(event).is_some())
}

/// A burst is text that came together, and the one event after it.
fn in_bursts(decoded: Vec<Decoded>, at: Instant) -> Vec<Input> {
    let (mut inputs, mut burst) = (Vec::new(), Vec::new());
    for one in decoded {
        let ends_burst = !is_text(&one);
        match one {
            Decoded::Event(event) => burst.push(event),
            Decoded::Background(background) => inputs.push(Input::Background(background)),
        }
        if ends_burst {
            inputs.extend(interpret(std::mem::take(&mut burst), at));
        }
    }
    inputs.extend(interpret(burst, at));
    inputs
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
        Event::Key(event) => Input::Key(Key { event, at, rushed: burst.len() > 1 }),
        Event::Paste(text) => Input::Paste(text),
        Event::Mouse(event) => Input::Mouse(event),
        Event::Resize(..) => Input::Resized,
        Event::FocusGained => Input::Focused(true),
        Event::FocusLost => Input::Focused(false),
    };
    let rest = burst[if is_paste { length } else { 0 }..].iter().cloned().map(input);
    is_paste.then_some(Input::Paste(text)).into_iter().chain(rest).collect()
}
