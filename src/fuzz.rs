//! What must hold for any bytes, in each thing that we parse ourselves.
//!
//! `fuzz/run` calls these with coverage guidance. `cargo test` calls them with `fuzz/inputs`.

use std::path::Path;

use serde_json::Value;

use crate::diff::{self, Change, Check, Edit, Writing};
use crate::profile::Profile;
use crate::rpc::{Frame, Framer, Message};
use crate::rules::{self, Action, Pattern, Place, Rule, Subject};
use crate::session::Event;
use crate::session::segment::{Format, Segment, Segmenter};
use crate::ui::Theme;
use crate::ui::text::{Highlighter, render};

/// Enough text for a few segments.
const LONG_TEXT: usize = 6000;
const TEXT_PAST_EVERY_LIMIT: usize = 18_000;

pub fn shell(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    let place = Place::new(Path::new("/nowhere/project"), Some(Path::new("/nowhere")), &[], false);
    let subject = Subject::Command { text, cwd: None };
    let judge = |rules: &[Rule]| {
        let verdict = rules::judge(rules, &subject, &place);
        assert!(!verdict.reason.contains(char::is_control), "{verdict:?}");
        verdict.action
    };
    rules::warnings(&subject, &place);
    assert_eq!(judge(&[]), Action::Ask);
    let mut allowing = rules::suggest(&[], &subject, &place);
    allowing.push(Rule::new(Action::Allow, Pattern::Reads));
    judge(&allowing);
    for words in rules::parts(text).unwrap_or_default().iter().take(4) {
        let is_name = |it: &&String| !it.is_empty() && it.bytes().all(|it| it.is_ascii_lowercase());
        if let Some(program) = words.first().filter(is_name)
            && rules::parts(program).is_ok()
        {
            let deny = Rule::new(Action::Deny, Pattern::Command(program.clone()));
            assert_eq!(judge(&[&allowing[..], &[deny]].concat()), Action::Deny, "{program}");
        }
    }
}

/// The first two bytes choose the size of a read, and the limit on a message.
pub fn framing(bytes: &[u8]) {
    let [chunk, limit, stream @ ..] = bytes else { return };
    let read = |chunk: usize| {
        let (mut framer, mut frames) = (Framer::with_limit(usize::from(*limit) * 4), Vec::new());
        stream.chunks(chunk).for_each(|piece| framer.feed(piece, |frame| frames.push(frame)));
        frames.extend(framer.finish());
        frames
    };
    let frames = read(usize::MAX);
    assert_eq!(read(usize::from(*chunk) + 1), frames);
    for frame in frames {
        let message = match frame {
            Frame::Message(message) => Some(message),
            Frame::Skipped(skipped) => skipped.refusal(),
            Frame::Junk(..) => None,
        };
        if let Some(line) = message.map(|it| it.to_line()) {
            assert_eq!(line.find('\n'), Some(line.len() - 1));
            Message::parse(&line).expect("we can read what we write");
        }
    }
}

/// The first two bytes choose the width, the format, and how often the text's last part repeats.
pub fn markdown(bytes: &[u8]) {
    let [width, mode, text @ ..] = bytes else { return };
    let text = String::from_utf8_lossy(text);
    let format = [Format::Markdown, Format::Markdown, Format::Terminal, Format::Plain];
    let (width, format) = (usize::from(width % 64), format[usize::from(mode % 4)]);
    let length = match mode / 4 {
        62 => LONG_TEXT,
        63 => TEXT_PAST_EVERY_LIMIT,
        _ => 0,
    };
    let repeated = text.rsplit('\0').next().unwrap_or_default();
    let times = length.checked_div(repeated.len()).unwrap_or_default();
    let chunks = || text.split('\0').chain(std::iter::repeat_n(repeated, times));
    let whole = String::from_iter(chunks());
    let segments = segments(format, chunks());
    assert_eq!(segments, self::segments(format, [&*whole]));
    assert_eq!(String::from_iter(segments.iter().map(|it| &*it.text)), whole);
    thread_local!(static THEME: Theme = Theme::dark());
    let mut highlighter = Highlighter::default();
    for segment in &segments {
        for row in THEME
            .with(|it| render(segment, format, Default::default(), width, it, &mut highlighter))
        {
            let cells = row.line.spans.iter().map(|span| crate::text::width(&span.content));
            assert!(cells.sum::<usize>() <= width, "{row:?}");
            assert!(!row.line.to_string().contains(|it: char| it.is_control() || it == '\u{202e}'));
        }
    }
}

fn segments<'a>(format: Format, chunks: impl IntoIterator<Item = &'a str>) -> Vec<Segment> {
    let mut segmenter = Segmenter::new(format);
    let mut all = Vec::from_iter(chunks.into_iter().flat_map(|chunk| segmenter.push(chunk)));
    all.push(segmenter.open().clone());
    all
}

/// A byte that chooses the agent, a file's content, a NUL, and a patch in either format.
pub fn patches(bytes: &[u8]) {
    let [agent, rest @ ..] = bytes else { return };
    let mut halves = rest.splitn(2, |byte| *byte == 0);
    let (Some(file), Some(patch)) = (halves.next(), halves.next()) else { return };
    let patch = String::from_utf8_lossy(patch).into_owned();
    let writings = Vec::from_iter(Profile::presets().map(|profile| profile.writing));
    let writing: Writing = writings[usize::from(*agent) % writings.len()];
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a folder"));
    let folder = FOLDER.with(|folder| folder.path().to_owned());
    std::fs::write(folder.join("file"), file).expect("the file is written");
    let changes = match crate::agent::patch_edits(&patch) {
        Some(edits) => edits.into_iter().map(|edit| edit.change).collect(),
        None => vec![Change::Patch { hunks: patch, move_to: None }],
    };
    for change in changes {
        let edit = Edit { path: "file".into(), change };
        // The destination of a move would be read, and may be anywhere.
        if diff::described(&edit, &folder).moved_to.is_some() {
            continue;
        }
        let shown = [diff::checked(&edit, &folder, &writing)];
        diff::unified(&[shown[0].compact()]);
        let hunks = Vec::from_iter(diff::pieces(&shown).into_iter().map(|piece| piece.lines));
        if let (Check::Disk, true, Ok(old)) =
            (shown[0].check, diff::is_divisible(&shown), str::from_utf8(file))
        {
            let new = shown[0].with_hunks(old, &hunks).expect("a checked diff fits its file");
            let hunks = shown[0].hunks(diff::CONTEXT);
            let again = shown[0].rewritten(old, &new);
            assert_eq!((again.added, again.removed), (shown[0].added, shown[0].removed));
            assert_eq!(again.hunks(diff::CONTEXT), hunks);
        }
    }
}

/// Returns how much the readers found, so that a test can tell that they ran.
pub fn logs(bytes: &[u8]) -> usize {
    crate::bill::fuzz(bytes) + hooks(bytes)
}

pub fn hooks(bytes: &[u8]) -> usize {
    let lines = bytes.split(|byte| *byte == b'\n');
    let records = Vec::from_iter(lines.filter_map(|it| serde_json::from_slice::<Value>(it).ok()));
    let events = crate::outside::fuzz(&records);
    for event in &events {
        if let Event::Asked(request) = event {
            diff::described_compactly(&request.edits, Path::new("/nowhere"));
        }
    }
    events.len()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_seed_and_every_finding_passes() {
        let replay = |target: &str, check: fn(&[u8])| {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs").join(target);
            for file in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
                println!("{}", file.display());
                check(&fs::read(file).unwrap());
            }
        };
        replay("shell", shell);
        replay("framing", framing);
        replay("markdown", markdown);
        replay("patches", patches);
        replay("logs", |bytes| assert!(logs(bytes) > 0));
        replay("hooks", |bytes| assert!(hooks(bytes) > 0));
    }
}
