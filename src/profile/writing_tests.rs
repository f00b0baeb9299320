//! Each agent's profile against the bytes that the real agent was seen to write.

use std::fs;

use super::Profile;
use crate::diff::{Change, Check, Edit, FileDiff, Hazard, Sign, checked};

const CRLF: &str = "a\r\nb\r\nc\r\n";
const MOSTLY_LF: &str = "a\nb\nc\r\n";
const MARKED: &str = "\u{feff}a\nb\n";
const LATIN1: &[u8] = b"caf\xe9\nb\n";
const UTF16: &[u8] = b"\xff\xfea\0\n\0b\0\n\0";

fn by(agent: &str, before: &[u8], change: Change) -> FileDiff {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f"), before).unwrap();
    let profile = Profile::presets().find(|profile| profile.name == agent);
    let writing = profile.unwrap_or(Profile::unknown()).writing;
    checked(&Edit { path: "f".into(), change }, folder.path(), &writing)
}

fn write(text: &str) -> Change {
    Change::Write { text: text.into() }
}

fn replace(old: &str, new: &str) -> Change {
    Change::Replace { old: old.into(), new: new.into(), all: false }
}

fn patch(hunks: &str) -> Change {
    Change::Patch { hunks: hunks.into(), move_to: None }
}

fn after(diff: &FileDiff) -> String {
    let kept = diff.lines.iter().filter(|line| line.sign != Sign::Removed);
    kept.map(|line| line.text.as_str()).collect()
}

#[test]
fn a_disk_diff_is_what_the_agent_writes() {
    let split = || replace("b", "B\n2");
    let endings = Some(Hazard::RewrittenEndings);
    for (agent, before, change, written, hazard) in [
        ("claude", CRLF, split(), "a\r\nB\r\n2\r\nc\r\n", None),
        ("claude", CRLF, write("x\n"), "x\n", None),
        ("claude", MOSTLY_LF, split(), "a\nB\n2\nc\n", endings),
        ("claude", MARKED, write("x\n"), "\u{feff}x\n", None),
        ("claude", "a\nb", split(), "a\nB\n2", None),
        ("gemini", CRLF, replace(CRLF, "x\n"), "x\r\n", None),
        ("gemini", MOSTLY_LF, replace("a\nb\nc\n", "a\nB\nc\n"), "a\r\nB\r\nc\r\n", endings),
        ("gemini", MARKED, replace(MARKED, "x\n"), "x\n", Some(Hazard::LostBom)),
        ("codex", MOSTLY_LF, patch("@@ -2 +2 @@\n-b\n+B\n"), "a\nB\nc\r\n", None),
        ("codex", MARKED, write("x\n"), "x\n", Some(Hazard::LostBom)),
        ("opencode", CRLF, replace(CRLF, "x\n"), "x\n", None),
        ("opencode", MARKED, patch("@@ -1,2 +1,2 @@\n a\n-b\n+B\n"), "\u{feff}a\nB\n", None),
        ("kimi", MARKED, split(), "a\nB\n2\n", Some(Hazard::LostBom)),
        ("goose", CRLF, split(), "a\r\nB\n2\r\nc\r\n", None),
    ] {
        let diff = by(agent, before.as_bytes(), change);
        let found = (diff.check, after(&diff), diff.hazard);
        assert_eq!(found, (Check::Disk, written.into(), hazard), "{agent} on {before:?}");
    }
}

#[test]
fn an_unknown_way_is_not_passed_off_as_the_disk() {
    for (before, hazard) in [
        (CRLF, Hazard::UnknownEndings),
        ("a\nb", Hazard::UnknownEndings),
        (MOSTLY_LF, Hazard::RewrittenEndings),
        (MARKED, Hazard::LostBom),
    ] {
        let diff = by("stranger", before.as_bytes(), replace("b", "B"));
        assert_eq!((diff.check, diff.hazard), (Check::Unchecked, Some(hazard)), "{before:?}");
        let deletion = by("stranger", before.as_bytes(), Change::Delete { text: None });
        assert_eq!((deletion.check, deletion.hazard), (Check::Disk, None));
    }
    assert_eq!(by("stranger", b"a\nb\n", replace("b", "B")).check, Check::Disk);
}

#[test]
fn another_encoding_is_at_risk_unless_the_agent_keeps_it() {
    let at_risk = (Check::Unchecked, Some(Hazard::Reencoding));
    for (agent, before, change, expected) in [
        ("claude", UTF16, replace("b", "B"), (Check::Disk, None)),
        ("codex", UTF16, write("x\n"), at_risk),
        ("gemini", LATIN1, replace("caf\u{fffd}\nb\n", "caf\u{fffd}\nB\n"), at_risk),
        ("droid", LATIN1, replace("b", "B"), (Check::Disk, None)),
        ("droid", LATIN1, replace("b", "€"), at_risk),
    ] {
        let diff = by(agent, before, change);
        assert_eq!((diff.check, diff.hazard), expected, "{agent} on {before:?}");
    }
}

#[test]
fn hunks_get_back_the_indentation_that_opencode_cuts() {
    let hunks = "@@ -1,3 +1,3 @@\n a\n \n-b\n+  B\n";
    let diff = by("opencode", b"    a\r\n  \r\n    b\r\n", patch(hunks));
    assert_eq!((diff.check, after(&diff)), (Check::Disk, "    a\r\n  \r\n      B\r\n".into()));
}
