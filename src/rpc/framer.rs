//! Turns a stream of bytes into messages, in bounded memory.

use std::borrow::Cow;

use super::message::Junk;
use super::skim::Skim;
use super::{Fault, Id, Message};

const MAX_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 128;
/// What the line buffer may keep of its capacity after a large message.
const IDLE_CAPACITY: usize = 64 << 10;

#[derive(Debug, PartialEq)]
pub enum Frame {
    Message(Message),
    /// A line that is no message, shortened for the log.
    Junk(Junk, String),
    Skipped(Skipped),
}

/// A message past the limits.
#[derive(Debug, PartialEq)]
pub struct Skipped {
    pub reason: String,
    id: Option<Id>,
    method: Option<String>,
}

impl Skipped {
    fn fault(&self) -> Fault {
        Fault::new(Fault::INVALID_REQUEST, format!("the message was {}", self.reason))
    }

    /// The error to send, if the message was a request.
    pub fn refusal(&self) -> Option<Message> {
        self.method.as_ref().and(self.id.clone()).map(|id| Message::error(id, self.fault()))
    }

    /// The error to act on, if the message was the reply to a call.
    pub fn failed_reply(&self) -> Option<Message> {
        let id = self.id.clone().filter(|_| self.method.is_none());
        id.map(|id| Message::error(id, self.fault()))
    }
}

pub struct Framer {
    max_bytes: usize,
    line: Vec<u8>,
    overflow: Option<Skim>,
}

impl Default for Framer {
    fn default() -> Framer {
        Framer::with_limit(MAX_BYTES)
    }
}

impl Framer {
    pub fn with_limit(max_bytes: usize) -> Framer {
        Framer { max_bytes, line: Vec::new(), overflow: None }
    }

    pub fn feed(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Frame)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.extend(&bytes[..end]);
            if let Some(frame) = self.finish() {
                emit(frame);
            }
            bytes = &bytes[end + 1..];
        }
        self.extend(bytes);
    }

    /// Ends the current line, as a newline or the end of the stream does.
    pub fn finish(&mut self) -> Option<Frame> {
        let frame = match self.overflow.take() {
            Some(skim) => Some(skipped(skim, format!("over {} MiB", self.max_bytes >> 20))),
            None => frame(self.line.trim_ascii()),
        };
        self.line.clear();
        self.line.shrink_to(IDLE_CAPACITY);
        frame
    }

    fn extend(&mut self, bytes: &[u8]) {
        if self.overflow.is_none() && self.line.len() + bytes.len() > self.max_bytes {
            self.overflow.insert(Skim::default()).feed(&std::mem::take(&mut self.line));
        }
        match &mut self.overflow {
            Some(skim) => skim.feed(bytes),
            None => self.line.extend_from_slice(bytes),
        }
    }
}

fn skipped(skim: Skim, reason: String) -> Frame {
    Frame::Skipped(Skipped { reason, id: skim.id, method: skim.method })
}

fn frame(line: &[u8]) -> Option<Frame> {
    if line.is_empty() {
        return None;
    }
    if line.len() > MAX_DEPTH && memchr::memchr2_iter(b'{', b'[', line).nth(MAX_DEPTH).is_some() {
        let mut skim = Skim::default();
        skim.feed(line);
        if skim.deepest > MAX_DEPTH {
            return Some(skipped(skim, format!("nested over {MAX_DEPTH} levels deep")));
        }
    }
    let text = str::from_utf8(line).map_or_else(|_| String::from_utf8_lossy(line), Cow::Borrowed);
    Some(match Message::parse(&replace_lone_surrogates(&text)) {
        Ok(message) => Frame::Message(message),
        Err(junk) => Frame::Junk(junk, shorten(&text)),
    })
}

/// JavaScript peers that cut a string inside an emoji send half of it, which serde refuses.
fn replace_lone_surrogates(line: &str) -> Cow<'_, str> {
    let unit = |at: usize| {
        let digits = line.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut repaired = Cow::Borrowed(line);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', line.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xD800..=0xDBFF) if matches!(unit(at + 6), Some(0xDC00..=0xDFFF)) => next += 10,
            Some(0xD800..=0xDFFF) => repaired.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    repaired
}

/// The start of a text, for a log.
pub fn shorten(text: &str) -> String {
    const SHOWN: usize = 300;
    match text.len() {
        0..=SHOWN => text.to_owned(),
        bytes => format!("{}… ({bytes} bytes)", &text[..text.floor_char_boundary(SHOWN)]),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::seeded;

    fn frames(mut framer: Framer, bytes: &[u8], chunk: usize) -> Vec<Frame> {
        let mut found = Vec::new();
        for piece in bytes.chunks(chunk) {
            framer.feed(piece, |frame| found.push(frame));
        }
        found.extend(framer.finish());
        found
    }

    fn only(framer: Framer, line: &str) -> Frame {
        let mut found = frames(framer, line.as_bytes(), 7);
        assert_eq!(found.len(), 1);
        found.remove(0)
    }

    #[test]
    fn banners_and_blank_lines_do_not_stop_the_stream() {
        let found = frames(Framer::default(), b"v1.2 ready\r\n\n{\"method\":\"m\"}\r\n", 5);
        let message = Frame::Message(Message::notification("m", &()));
        assert_eq!(found, [Frame::Junk(Junk::NotJson, "v1.2 ready".into()), message]);
    }

    #[test]
    fn the_size_limit_holds_from_both_sides() {
        let line = r#"{"result":{"id":1,"text":"a \" , } b"},"id":9}"#;
        assert!(matches!(only(Framer::with_limit(line.len()), line), Frame::Message(_)));
        let Frame::Skipped(skipped) = only(Framer::with_limit(line.len() - 1), line) else {
            panic!("one byte over");
        };
        assert_eq!(skipped.refusal(), None);
        let failed = skipped.failed_reply();
        assert!(matches!(failed, Some(Message::Response { id, .. }) if id.number() == Some(9)));
    }

    #[test]
    fn the_depth_limit_holds_from_both_sides() {
        let nested = |depth| {
            let params = "[".repeat(depth) + &"]".repeat(depth);
            only(Framer::default(), &format!(r#"{{"params":{params},"method":"m","id":"x"}}"#))
        };
        let Frame::Message(Message::Request { params, .. }) = nested(MAX_DEPTH - 1) else {
            panic!("at the limit");
        };
        assert!(params.value().is_array());
        let Frame::Skipped(skipped) = nested(MAX_DEPTH) else { panic!("one level over") };
        assert!(skipped.refusal().unwrap().to_line().contains(r#""id":"x""#));
    }

    #[test]
    fn half_an_emoji_costs_one_character_and_not_the_message() {
        let line = r#"{"method":"m","params":["\ud83d","\ude00!","\ud83d\ude00","\\ud83d"]}"#;
        let Frame::Message(Message::Notification { params, .. }) = only(Framer::default(), line)
        else {
            panic!("a notification");
        };
        assert_eq!(params.value(), json!(["\u{fffd}", "\u{fffd}!", "😀", "\\ud83d"]));
    }

    proptest! {
        #![proptest_config(seeded(200))]
        #[test]
        fn chunking_changes_nothing(
            text in r#"([{}\[\]",:\n\\é]|"id"|"method"|"result"|1|\\ud800){0,60}"#,
            chunk in 1..20usize,
        ) {
            let read = |chunk| frames(Framer::with_limit(40), text.as_bytes(), chunk);
            prop_assert_eq!(read(chunk), read(1000));
        }
    }
}
