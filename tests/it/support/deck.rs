use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use memchr::memmem;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::home::BINARY;
use super::{Home, poll};

/// Longer than a new card ignores answers, and than a stray letter disarms them.
const DELIBERATE: Duration = Duration::from_millis(600);

/// The real binary in a pty, and the screen that a terminal would show for it.
pub struct Deck {
    pub child: Box<dyn Child + Send + Sync>,
    pub pty: Box<dyn MasterPty + Send>,
    keys: Mutex<Box<dyn Write + Send>>,
    /// The terminal, and every byte that it was sent.
    pub terminal: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
}

impl Home {
    pub fn deck(&self, size: (u16, u16), args: &[&str]) -> Deck {
        self.deck_with(size, args, &[])
    }

    /// A deck with more in its environment.
    pub fn deck_with(&self, size: (u16, u16), args: &[&str], env: &[(&str, &str)]) -> Deck {
        let deck = self.in_terminal(size, args, env);
        // Keys that are sent before raw mode would be cooked.
        deck.see("watchdeck");
        deck
    }

    /// Any command, in a pty.
    pub fn in_terminal(
        &self,
        (cols, rows): (u16, u16),
        args: &[&str],
        env: &[(&str, &str)],
    ) -> Deck {
        let pair =
            native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.args(args);
        command.env_clear();
        command.cwd(&self.project);
        self.env().into_iter().for_each(|(name, value)| command.env(name, value));
        env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let parser =
            vt100::Parser::new(NonZeroU16::new(rows).unwrap(), NonZeroU16::new(cols).unwrap(), 0);
        let terminal = Arc::new(Mutex::new((parser, Vec::new())));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&terminal));
        std::thread::spawn(move || {
            let (mut buffer, mut unshown) = ([0; 1 << 16], Vec::new());
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                let (parser, bytes) = &mut *shared.lock().unwrap();
                unshown.extend(&buffer[..count]);
                let whole = start_of_open_frame(&unshown).unwrap_or(unshown.len());
                parser.process(unshown.drain(..whole).as_slice());
                bytes.extend(&buffer[..count]);
            }
        });
        Deck {
            child,
            keys: Mutex::new(pair.master.take_writer().unwrap()),
            pty: pair.master,
            terminal,
        }
    }
}

/// A terminal shows a synchronized update whole. Half of one would mix two screens.
fn start_of_open_frame(bytes: &[u8]) -> Option<usize> {
    let start = memmem::rfind(bytes, b"\x1b[?2026h")?;
    memmem::find(&bytes[start..], b"\x1b[?2026l").is_none().then_some(start)
}

impl Deck {
    pub fn screen(&self) -> String {
        self.terminal.lock().unwrap().0.screen().contents()
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) {
        let held = poll(|| holds(&self.screen()).then_some(()));
        assert!(held.is_some(), "gave up waiting for {what}:\n{}", self.screen());
    }

    #[track_caller]
    pub fn see(&self, text: &str) {
        self.until(&format!("{text:?}"), |screen| screen.contains(text));
    }

    #[track_caller]
    pub fn see_no(&self, text: &str) {
        self.until(&format!("no {text:?}"), |screen| !screen.contains(text));
    }

    pub fn keys(&self, keys: &str) {
        self.keys.lock().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Pastes a prompt into the open composer and sends it.
    pub fn prompt(&self, text: &str) {
        self.keys(&format!("\x1b[200~{text}\x1b[201~\r"));
    }

    /// Presses a key as a person who has read the card would. The product demands the pause.
    pub fn press(&self, key: &str) {
        std::thread::sleep(DELIBERATE);
        self.keys(key);
    }

    /// Presses a key and waits for its effect, so that the next key is not taken for a paste.
    #[track_caller]
    pub fn step(&self, key: &str, shows: &str) {
        self.keys(key);
        self.see(shows);
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// All that the terminal was sent.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&self.terminal.lock().unwrap().1).into_owned()
    }

    #[track_caller]
    pub fn sent(&self, bytes: &str) {
        self.until(&format!("the bytes {bytes:?}"), |_| self.output().contains(bytes));
    }

    pub fn resize(&self, (cols, rows): (u16, u16)) {
        let (parser, _) = &mut *self.terminal.lock().unwrap();
        parser.set_size(NonZeroU16::new(rows).unwrap(), NonZeroU16::new(cols).unwrap());
        self.pty.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    /// Waits for the deck to end, and returns its exit code.
    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        let status = poll(|| self.child.try_wait().unwrap());
        status.unwrap_or_else(|| panic!("the deck did not end:\n{}", self.screen())).exit_code()
    }
}

impl Drop for Deck {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
