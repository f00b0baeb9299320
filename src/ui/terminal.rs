//! Taking the terminal over, and giving it back on every path: quit, signal, suspend and panic.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::{Attribute, Print, SetAttribute};
use crossterm::terminal::{
    self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, SetTitle,
};
use crossterm::{cursor, execute, queue};
use ratatui::Frame;
use ratatui::backend::CrosstermBackend;

use super::outlet::{Outlet, Unsent};
use crate::text::clean;

/// Buttons, drags and the wheel. crossterm's own command also reports every bare movement.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";
const ASK_BACKGROUND: &str = "\x1b]11;?\x1b\\";
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";

static TAKEN: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    inner: std::mem::ManuallyDrop<ratatui::Terminal<CrosstermBackend<Unsent>>>,
    pub outlet: Outlet,
    mouse: bool,
    title: String,
}

impl Terminal {
    pub fn open(mouse: bool) -> io::Result<Terminal> {
        let earlier = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            restore();
            earlier(panic);
            // A panic on any thread leaves a deck that cannot go on. The sessions are in the hub.
            std::process::exit(1);
        }));
        let outlet = Outlet::open(&TAKEN);
        let backend = CrosstermBackend::new(outlet.unsent.clone());
        // ratatui's own clean-up is skipped, because it prints to a terminal that may have hung up.
        let inner = std::mem::ManuallyDrop::new(ratatui::Terminal::new(backend)?);
        let mut terminal = Terminal { inner, outlet, mouse, title: String::new() };
        terminal.take()?;
        Ok(terminal)
    }

    pub fn take(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        TAKEN.store(true, Ordering::SeqCst);
        self.title.clear();
        queue!(
            self.inner.backend_mut(),
            Print(SAVE_TITLE),
            EnterAlternateScreen,
            EnableBracketedPaste,
            EnableFocusChange,
            // These tell Shift-Enter from Enter, and which key is Ctrl-C on any layout.
            // Terminals without them ignore them.
            PushKeyboardEnhancementFlags(
                KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES
                    | KeyboardEnhancementFlags::REPORT_ALTERNATE_KEYS
            ),
            Print(if self.mouse { MOUSE_ON } else { "" }),
        )?;
        self.repaint()
    }

    /// Makes the next frame write every cell.
    pub fn repaint(&mut self) -> io::Result<()> {
        self.inner.swap_buffers();
        self.inner.swap_buffers();
        queue!(self.inner.backend_mut(), Clear(ClearType::All))
    }

    /// `draw` tells whether the layout has changed, which is when stale cells must go.
    pub fn draw(&mut self, mut draw: impl FnMut(&mut Frame) -> bool) -> io::Result<()> {
        queue!(self.inner.backend_mut(), terminal::BeginSynchronizedUpdate)?;
        let mut moved = false;
        self.inner.draw(|frame| moved = draw(frame))?;
        if moved {
            self.repaint()?;
            self.inner.draw(|frame| _ = draw(frame))?;
        }
        queue!(self.inner.backend_mut(), terminal::EndSynchronizedUpdate)
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if title != self.title {
            queue!(self.outlet.unsent, SetTitle(clean(&title)))?;
            self.title = title;
        }
        Ok(())
    }

    /// The answer, if there is one, comes as input.
    pub fn ask_for_background(&mut self) -> io::Result<()> {
        queue!(self.outlet.unsent, Print(if takes_system_commands() { ASK_BACKGROUND } else { "" }))
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        crate::platform::copy_natively(text);
        queue!(self.outlet.unsent, CopyToClipboard::to_clipboard_from(text))
    }

    pub fn alert(&mut self, message: &str, bell: bool, desktop: bool) -> io::Result<()> {
        let out = &mut self.outlet.unsent;
        if desktop {
            crate::platform::notify_natively(&clean(message));
            let notification = format!("\x1b]9;watchdeck: {}\x1b\\", clean(message));
            match std::env::var_os("TMUX") {
                Some(_) => {
                    write!(out, "\x1bPtmux;{}\x1b\\", notification.replace('\x1b', "\x1b\x1b"))?
                }
                None => write!(out, "{notification}")?,
            }
        }
        out.write_all(if bell { b"\x07" } else { b"" })
    }

    pub fn give_back(&mut self) {
        self.outlet.drain();
        restore();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.give_back();
    }
}

fn restore() {
    if TAKEN.swap(false, Ordering::SeqCst) {
        let undone = execute!(
            io::stdout(),
            terminal::EndSynchronizedUpdate,
            Print(MOUSE_OFF),
            PopKeyboardEnhancementFlags,
            DisableFocusChange,
            DisableBracketedPaste,
            SetAttribute(Attribute::Reset),
            LeaveAlternateScreen,
            cursor::Show,
            Print(RESTORE_TITLE),
        );
        terminal::disable_raw_mode().and(undone).ok();
    }
}

/// The Linux console and its like print a system command that they do not know.
pub fn takes_system_commands() -> bool {
    !std::env::var("TERM").is_ok_and(|name| name == "dumb" || name.starts_with("linux"))
}
