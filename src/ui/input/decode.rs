//! Turns the terminal's bytes into events, however they were cut up on the way.
//!
//! crossterm's own reader takes a sequence that arrives in pieces for keys, drops the layout's
//! base key, and cannot read the reply that tells the background's colour.

use std::time::Duration;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};

use crate::ui::theme::Background;

const ESC: u8 = 0x1b;
const PASTE_END: &[u8] = b"\x1b[201~";
/// An Esc that nothing follows for this long was the key.
const LONE_ESCAPE: Duration = Duration::from_millis(40);
const REST_OF_SEQUENCE: Duration = Duration::from_secs(1);
const REST_OF_PASTE: Duration = Duration::from_secs(5);
const MAX_SEQUENCE: usize = 256;
/// The letters of a Russian layout, in the order of the Latin ones on the same keys.
const CYRILLIC: &str = "фисвуапршолдьтщзйкыегмцчня";

#[derive(Clone, Debug, PartialEq)]
pub enum Decoded {
    Event(Event),
    Background(Background),
}

enum Parsed {
    Incomplete,
    /// This many bytes were read. A sequence that means nothing here gives no event.
    Done(usize, Option<Decoded>),
    PasteStart(usize),
}

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence or of a character, or all of a paste so far.
    pending: Vec<u8>,
    in_paste: bool,
    /// The last event was an Esc whose wait ran out.
    gave_up_on_escape: bool,
}

impl Decoder {
    pub fn push(&mut self, bytes: &[u8], out: &mut Vec<Decoded>) {
        if std::mem::take(&mut self.gave_up_on_escape) && is_late_tail(bytes) {
            self.pending.push(ESC);
        }
        let mut searched = self.pending.len().saturating_sub(PASTE_END.len());
        self.pending.extend_from_slice(bytes);
        let mut at = 0;
        while at < self.pending.len() {
            let rest = &self.pending[at..];
            if self.in_paste {
                let Some(end) = memchr::memmem::find(&rest[searched..], PASTE_END) else { break };
                out.push(paste(&rest[..searched + end]));
                at += searched + end + PASTE_END.len();
                self.in_paste = false;
                continue;
            }
            match parse(rest) {
                Parsed::Incomplete => break,
                Parsed::Done(length, decoded) => {
                    out.extend(decoded);
                    at += length;
                }
                Parsed::PasteStart(length) => {
                    self.in_paste = true;
                    searched = 0;
                    at += length;
                }
            }
        }
        self.pending.drain(..at);
    }

    /// How long to wait for the rest of what has begun.
    pub fn patience(&self) -> Option<Duration> {
        match self.pending[..] {
            _ if self.in_paste => Some(REST_OF_PASTE),
            [] => None,
            [ESC] => Some(LONE_ESCAPE),
            _ => Some(REST_OF_SEQUENCE),
        }
    }

    /// The rest has not come.
    pub fn give_up(&mut self, out: &mut Vec<Decoded>) {
        let pending = std::mem::take(&mut self.pending);
        match pending[..] {
            _ if std::mem::take(&mut self.in_paste) => out.push(paste(&pending)),
            [ESC] => {
                self.gave_up_on_escape = true;
                out.push(key(KeyCode::Esc, KeyModifiers::NONE));
            }
            [ESC, opener] => out.push(typed(opener.into(), KeyModifiers::ALT)),
            _ => {}
        }
    }
}

/// Whether these bytes, which came together, are a sequence but for its Esc. Nobody types so.
fn is_late_tail(bytes: &[u8]) -> bool {
    let whole = [&[ESC], &bytes[..bytes.len().min(MAX_SEQUENCE)]].concat();
    matches!(bytes, [b'[' | b'O' | b']', _, ..]) && !matches!(parse(&whole), Parsed::Done(..=2, _))
}

fn paste(bytes: &[u8]) -> Decoded {
    Decoded::Event(Event::Paste(String::from_utf8_lossy(bytes).into_owned()))
}

fn key(code: KeyCode, modifiers: KeyModifiers) -> Decoded {
    Decoded::Event(Event::Key(KeyEvent::new(code, modifiers)))
}

fn typed(character: char, modifiers: KeyModifiers) -> Decoded {
    let control = |letter: u8| key(KeyCode::Char(letter.into()), modifiers | KeyModifiers::CONTROL);
    match character {
        '\r' => key(KeyCode::Enter, modifiers),
        '\t' if modifiers.contains(KeyModifiers::SHIFT) => key(KeyCode::BackTab, modifiers),
        '\t' => key(KeyCode::Tab, modifiers),
        '\x1b' => key(KeyCode::Esc, modifiers),
        '\x7f' => key(KeyCode::Backspace, modifiers),
        '\0' => control(b' '),
        '\x01'..='\x1a' => control(character as u8 - 1 + b'a'),
        '\x1c'..='\x1f' => control(character as u8 - 0x1c + b'4'),
        _ if character.is_uppercase() => {
            key(KeyCode::Char(character), modifiers | KeyModifiers::SHIFT)
        }
        _ => key(KeyCode::Char(character), modifiers),
    }
}

fn parse(bytes: &[u8]) -> Parsed {
    match bytes {
        [ESC] | [ESC, b'[' | b'O' | b']'] | [ESC, b'[', b'['] => Parsed::Incomplete,
        [ESC, ESC, ..] => Parsed::Done(1, Some(key(KeyCode::Esc, KeyModifiers::NONE))),
        // The Linux console's F1 to F5.
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => {
            Parsed::Done(4, Some(key(KeyCode::F(letter - b'A' + 1), KeyModifiers::NONE)))
        }
        // A terminal that lacks the newer form of mouse report sends three raw bytes.
        [ESC, b'[', b'M', rest @ ..] => match *rest {
            [button, column, row, ..] => {
                let [button, column, row] =
                    [button, column, row].map(|byte| u32::from(byte.saturating_sub(32)));
                Parsed::Done(6, mouse(button, column, row, button & 0b110_0011 == 3))
            }
            _ => Parsed::Incomplete,
        },
        [ESC, b'[', rest @ ..] => control_sequence(rest),
        [ESC, b']', b'0'..=b'9', ..] => system_reply(bytes),
        [ESC, b'O', letter, ..] if let Some(code) = lettered(*letter) => {
            Parsed::Done(3, Some(key(code, KeyModifiers::NONE)))
        }
        [ESC, rest @ ..] => character(rest, 1, KeyModifiers::ALT),
        _ => character(bytes, 0, KeyModifiers::NONE),
    }
}

fn character(bytes: &[u8], prefix: usize, modifiers: KeyModifiers) -> Parsed {
    let start = &bytes[..bytes.len().min(4)];
    match start.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
        Some(first) => Parsed::Done(prefix + first.len_utf8(), Some(typed(first, modifiers))),
        None => match str::from_utf8(start).err().and_then(|error| error.error_len()) {
            Some(invalid) => Parsed::Done(prefix + invalid, None),
            None => Parsed::Incomplete,
        },
    }
}

fn system_reply(bytes: &[u8]) -> Parsed {
    let Some(end) = bytes[2..].iter().position(u8::is_ascii_control).map(|end| end + 2) else {
        return unfinished(bytes.len(), bytes.len());
    };
    let length = match bytes[end..] {
        [ESC] => return Parsed::Incomplete,
        [ESC, b'\\', ..] => end + 2,
        [0x07, ..] => end + 1,
        _ => return Parsed::Done(end, None),
    };
    let colour = str::from_utf8(&bytes[2..end]).ok().and_then(|text| text.strip_prefix("11;"));
    Parsed::Done(length, colour.and_then(Background::of_colour).map(Decoded::Background))
}

fn unfinished(so_far: usize, length: usize) -> Parsed {
    if so_far < MAX_SEQUENCE { Parsed::Incomplete } else { Parsed::Done(length, None) }
}

/// `rest` follows `ESC [`.
fn control_sequence(rest: &[u8]) -> Parsed {
    let Some(end) = rest.iter().position(|byte| !(0x20..0x40).contains(byte)) else {
        return unfinished(rest.len(), rest.len() + 2);
    };
    if !(0x40..0x7f).contains(&rest[end]) {
        return Parsed::Done(end + 2, None);
    }
    let text = str::from_utf8(&rest[..end]).unwrap_or_default();
    let number = |field: usize, part: usize| -> Option<u32> {
        text.trim_start_matches('<').split(';').nth(field)?.split(':').nth(part)?.parse().ok()
    };
    let modifiers = modifiers(number(1, 0).unwrap_or(1));
    let letter = |part| number(0, part).and_then(char::from_u32);
    let decoded = match (rest[end], number(0, 0)) {
        (b'~', Some(200)) => return Parsed::PasteStart(end + 3),
        (last @ (b'M' | b'm'), Some(button)) if text.starts_with('<') => {
            let place = number(1, 0).zip(number(2, 0));
            place.and_then(|(column, row)| mouse(button, column, row, last == b'm'))
        }
        _ if text.starts_with(['<', '=', '>', '?']) => None,
        // A key's release.
        _ if number(1, 1) == Some(3) => None,
        (b'I', None) => Some(Decoded::Event(Event::FocusGained)),
        (b'O', None) => Some(Decoded::Event(Event::FocusLost)),
        (b'Z', _) => Some(key(KeyCode::BackTab, KeyModifiers::SHIFT)),
        (b'u', _) => letter(0).and_then(|own| coded(own, letter(1), letter(2), modifiers)),
        // xterm's and tmux's form of the same.
        (b'~', Some(27)) => {
            number(2, 0).and_then(char::from_u32).and_then(|own| coded(own, None, None, modifiers))
        }
        (b'~', Some(code)) => numbered(code).map(|code| key(code, modifiers)),
        (last, None | Some(1)) => lettered(last).map(|code| key(code, modifiers)),
        _ => None,
    };
    Parsed::Done(end + 3, decoded)
}

fn modifiers(field: u32) -> KeyModifiers {
    use KeyModifiers as Held;
    let all = [Held::SHIFT, Held::ALT, Held::CONTROL, Held::SUPER, Held::HYPER, Held::META];
    let is_held = |(bit, _): &(usize, Held)| field.saturating_sub(1) >> bit & 1 == 1;
    all.into_iter().enumerate().filter(is_held).map(|(_, modifier)| modifier).collect()
}

/// A key in kitty's protocol. `base` is what the same key has on a US layout.
fn coded(
    own: char,
    shifted: Option<char>,
    base: Option<char>,
    modifiers: KeyModifiers,
) -> Option<Decoded> {
    if ('\u{e000}'..='\u{f8ff}').contains(&own) {
        return keypad(own.into(), modifiers);
    }
    if !own.is_ascii() && modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
        let by_table = || CYRILLIC.chars().zip('a'..='z').find(|(letter, _)| *letter == own);
        let latin = base.or_else(|| by_table().map(|(_, latin)| latin));
        return Some(typed(latin.unwrap_or(own), modifiers));
    }
    Some(match shifted.filter(|_| modifiers.contains(KeyModifiers::SHIFT)) {
        Some(shifted) => typed(shifted, modifiers - KeyModifiers::SHIFT),
        None => typed(own, modifiers),
    })
}

fn keypad(code: u32, modifiers: KeyModifiers) -> Option<Decoded> {
    use KeyCode::*;
    let moves = [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete];
    match code {
        57376..=57387 => Some(key(F((code - 57376 + 13) as u8), modifiers)),
        57399..=57416 => {
            let character = "0123456789./*-+\r=,".chars().nth(code as usize - 57399)?;
            Some(typed(character, modifiers))
        }
        57417..=57426 => Some(key(moves[code as usize - 57417], modifiers)),
        _ => None,
    }
}

fn lettered(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'H' => KeyCode::Home,
        b'F' => KeyCode::End,
        b'P'..=b'S' => KeyCode::F(letter - b'P' + 1),
        _ => return None,
    })
}

fn numbered(code: u32) -> Option<KeyCode> {
    const FUNCTION_KEYS: [u32; 20] =
        [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34];
    Some(match code {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        _ => KeyCode::F(FUNCTION_KEYS.iter().position(|known| *known == code)? as u8 + 1),
    })
}

fn mouse(code: u32, column: u32, row: u32, is_release: bool) -> Option<Decoded> {
    // The three bits above the button's are Shift, Alt and Ctrl.
    let kind = match code & !0b1_1100 {
        0 | 3 if is_release => MouseEventKind::Up(MouseButton::Left),
        0 => MouseEventKind::Down(MouseButton::Left),
        32 => MouseEventKind::Drag(MouseButton::Left),
        64 => MouseEventKind::ScrollUp,
        65 => MouseEventKind::ScrollDown,
        _ => return None,
    };
    let [column, row] = [column, row].map(|place| u16::try_from(place.saturating_sub(1)).ok());
    let event = MouseEvent { kind, column: column?, row: row?, modifiers: KeyModifiers::NONE };
    Some(Decoded::Event(Event::Mouse(event)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;
    use crate::ui::keymap::name_of;

    /// An empty piece stands for a wait that ran out.
    fn decode<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<String> {
        let (mut decoder, mut out) = (Decoder::default(), Vec::new());
        for piece in pieces {
            match piece {
                [] => decoder.give_up(&mut out),
                _ => decoder.push(piece, &mut out),
            }
        }
        let name = |decoded| match decoded {
            Decoded::Event(Event::Key(key)) => name_of(&key),
            Decoded::Event(Event::Mouse(at)) => format!("{:?} {},{}", at.kind, at.column, at.row),
            Decoded::Event(other) => format!("{other:?}"),
            Decoded::Background(background) => format!("{background:?}"),
        };
        out.into_iter().map(name).collect()
    }

    const KNOWN: &[(&str, &str)] = &[
        ("語", "語"),
        ("\x03", "ctrl-c"),
        ("\n", "ctrl-j"),
        ("\x1by", "alt-y"),
        ("\x1b\r", "alt-enter"),
        ("\x1bOA", "up"),
        ("\x1b[1;3A", "alt-up"),
        ("\x1b[Z", "shift-tab"),
        ("\x1b[9;2u", "shift-tab"),
        ("\x1b[5~", "pgup"),
        ("\x1b[24~", "f12"),
        ("\x1b[[B", "f2"),
        ("\x1b[27u", "esc"),
        ("\x1b[13;2u", "shift-enter"),
        ("\x1b[27;2;13~", "shift-enter"),
        ("\x1b[57414u", "enter"),
        ("\x1b[45:95;6u", "ctrl-_"),
        ("\x1b[99;69u", "ctrl-c"),
        ("\x1b[1089::99;5u", "ctrl-c"),
        ("\x1b[1089;5u", "ctrl-c"),
        ("\x1b[968::99;5u", "ctrl-c"),
        // On a Latin layout, the letter on the key counts, and not its place.
        ("\x1b[106::99;5u", "ctrl-j"),
        ("\x1b[<64;20;10M", "ScrollUp 19,9"),
        ("\x1b[<0;1;2m", "Up(Left) 0,1"),
        ("\x1b[M y!", "Down(Left) 88,0"),
        ("\x1b[O", "FocusLost"),
        ("\x1b[200~y\x1b[A\x1b[201~", "Paste(\"y\\u{1b}[A\")"),
        ("\x1b]11;rgb:ffff/ffff/ffff\x1b\\", "Light"),
        ("\x1b]11;rgb:1e/1e/2e\x07", "Dark"),
    ];

    #[test]
    fn a_sequence_means_the_same_wherever_it_is_cut() {
        for (bytes, name) in KNOWN {
            assert_eq!(decode([bytes.as_bytes()]), [*name]);
            assert_eq!(decode(bytes.as_bytes().chunks(1)), [*name]);
        }
        let (bytes, names): (String, Vec<&str>) = KNOWN.iter().copied().unzip();
        for size in 1..40 {
            assert_eq!(decode(bytes.as_bytes().chunks(size)), names);
        }
    }

    #[test]
    fn a_tail_that_comes_too_late_is_still_not_typed() {
        assert_eq!(decode([&b"\x1b"[..], b"", b"[<65;1;1M"]), ["esc", "ScrollDown 0,0"]);
        assert_eq!(decode([&b"\x1b"[..], b"", b"[", b"A"]), ["esc", "[", "A"]);
        assert_eq!(decode([&b"\x1b\x1b"[..], b"", b"Ok"]), ["esc", "esc", "O", "k"]);
    }

    #[test]
    fn replies_and_broken_bytes_are_no_keys() {
        assert_eq!(decode([&b"\x1b[?62;4c\x1b[?5u\x1b]10;y\x07\xff\x1b[12;\x03"[..]]), ["ctrl-c"]);
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn any_bytes_decode_alike_in_any_pieces(
            bytes in prop::collection::vec(prop::sample::select(&b"\x1b\x1b[]O<;:012~Mu\x07\\y\xe8\xaa"[..]), 1..60),
            size in 1..8_usize,
        ) {
            prop_assert_eq!(decode(bytes.chunks(size)), decode([&bytes[..]]));
        }
    }
}
