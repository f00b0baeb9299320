use std::fs;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use tempfile::TempDir;

use super::*;
use crate::testing::seeded;

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

fn checked(edit: &Edit, folder: &Path) -> FileDiff {
    super::checked(edit, folder, &Writing::literal())
}

fn edit(path: &str, change: Change) -> Edit {
    Edit { path: path.into(), change }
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

fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

fn against(before: &str, change: Change) -> FileDiff {
    checked(&edit("f", change), folder_with(&[("f", before)]).path())
}

fn hunks_of(diff: &FileDiff) -> String {
    let text = unified(std::slice::from_ref(diff));
    text.find("@@").map_or(String::new(), |start| text[start..].to_owned())
}

#[track_caller]
fn check(before: &str, change: Change, check: Check, hunks: &str) {
    let diff = against(before, change);
    assert_eq!((diff.check, hunks_of(&diff).as_str()), (check, hunks));
}

#[track_caller]
fn git_apply(folder: &Path, diffs: &[FileDiff]) {
    let text = unified(diffs);
    fs::write(folder.join("change.patch"), &text).unwrap();
    let output = Command::new("git")
        .args(["apply", "change.patch"])
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap())
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}\n{text}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_overwrite_shows_the_lines_that_it_destroys() {
    for change in [write("new\n"), replace("", "new\n")] {
        let diff = against("a\nb\n", change);
        assert_eq!((diff.kind, diff.added, diff.removed), (Kind::Overwrite, 1, 2));
        assert_eq!(diff.label(), "overwrites 2 lines");
        assert_eq!(hunks_of(&diff), "@@ -1,2 +1 @@\n-a\n-b\n+new\n");
    }
}

#[test]
fn a_new_file_is_named_by_its_relative_path() {
    let folder = folder_with(&[]);
    let path = folder.path().join("./src/new.rs");
    let diff = checked(&edit(path.to_str().unwrap(), write("x\n")), folder.path());
    assert_eq!((diff.path.as_str(), diff.check), ("src/new.rs", Check::Disk));
    assert_eq!(diff.label(), "new file");
    assert_eq!(described(&edit("/pond/x", write("")), Path::new("/p")).path, "/pond/x");
    assert_eq!(described(&edit("/p/../x", write("")), Path::new("/p")).path, "../x");
}

#[test]
fn a_fragment_is_placed_in_its_file() {
    let hunk = "@@ -3,7 +3,7 @@\n line 3\n line 4\n line 5\n-line 6\n+line six\n line 7\n line 8\n line 9\n";
    check(&numbers(12), replace("6", "six"), Check::Disk, hunk);
    check(&numbers(12), replace(&numbers(12), &numbers(12).replace('6', "six")), Check::Disk, hunk);
}

#[test]
fn an_absent_or_ambiguous_fragment_is_shown_as_given() {
    check("a\n", replace("x", "y"), Check::Mismatch, "@@ -1 +1 @@\n-x\n+y\n");
    check("x\nx\n", replace("x", "y"), Check::Mismatch, "@@ -1 +1 @@\n-x\n+y\n");
    assert!(!against("a\n", replace("x", "y")).numbered);
    let everywhere = Change::Replace { old: "x".into(), new: "y".into(), all: true };
    check("x\nx\n", everywhere, Check::Disk, "@@ -1,2 +1,2 @@\n-x\n-x\n+y\n+y\n");
}

#[test]
fn hunks_apply_whatever_their_headers_say() {
    let expected = "@@ -1,4 +1,4 @@\n a\n \n-b\n+B\n c\n";
    for hunks in [
        "@@ -3 +3 @@\n-b\n+B\n",
        "@@ -90,7 +90,1 @@\n a\n\n-b\n+B",
        "Index: f\n=====\n--- f\n+++ f\n@@ -3,1 +3,1 @@\n-b\n+B\n",
        "@@\n-b\n+B\n",
        "-b\n+B\n",
    ] {
        check("a\n\nb\nc\n", patch(hunks), Check::Disk, expected);
    }
    check("a\nb\n", patch("@@ -1,0 +2 @@\n+x\n"), Check::Disk, "@@ -1,2 +1,3 @@\n a\n+x\n b\n");
    check(
        "-- a\n",
        patch("@@ -1 +1 @@\n--- a\n+++ b\n"),
        Check::Disk,
        "@@ -1 +1 @@\n--- a\n+++ b\n",
    );
}

#[test]
fn a_hunk_that_does_not_fit_is_a_mismatch() {
    check("a\n", patch("@@ -4 +4 @@\n-x\n+y\n"), Check::Mismatch, "@@ -4 +4 @@\n-x\n+y\n");
    assert_eq!(against("x\nx\n", patch("@@\n-x\n+y\n")).check, Check::Mismatch);
    check("a\n", patch("éh?"), Check::Mismatch, "@@ -0,0 +1 @@\n+éh?\n");
    let missing = checked(&edit("f", Change::Delete { text: None }), folder_with(&[]).path());
    assert_eq!(missing.check, Check::Mismatch);
}

#[test]
fn a_move_onto_a_file_shows_what_that_file_loses() {
    let folder = folder_with(&[("old", "x\n"), ("taken", "precious\nlines\n")]);
    let hunks = "@@ -1 +1 @@\n-x\n+y\n\n\nMoved to: taken".into();
    let change = Change::Patch { hunks, move_to: Some("taken".into()) };
    let diff = checked(&edit("old", change), folder.path());
    assert_eq!(
        (diff.kind, diff.check, diff.added, diff.removed),
        (Kind::Rename, Check::Disk, 1, 3)
    );
    assert_eq!(diff.label(), "renamed to taken, overwrites 2 lines");
    git_apply(folder.path(), &[diff]);
    assert_eq!(fs::read_to_string(folder.path().join("taken")).unwrap(), "y\n");
    assert!(!folder.path().join("old").exists());
}

#[test]
fn binary_files_and_line_endings_are_named() {
    assert_eq!(against("a\nb\n", write("a\r\nb\r\n")).label(), "line endings only");
    assert_eq!(against("a\nb\n", write("a\r\nc\r\n")).label(), "overwrites 2 lines");
    assert_eq!(against("\0", write("text\n")).label(), "overwrites a binary file");
    assert_eq!(against("\0", replace("a", "b")).label(), "binary");
    assert_eq!(against("\0", Change::Delete { text: None }).label(), "deleted, binary");
    assert_eq!(against("a\n", replace("a", "b")).label(), "");
}

#[test]
fn what_cannot_be_read_is_unchecked_and_still_an_overwrite() {
    let folder = folder_with(&[]);
    assert!(Command::new("mkfifo").arg(folder.path().join("pipe")).status().unwrap().success());
    fs::create_dir(folder.path().join("folder")).unwrap();
    fs::File::create(folder.path().join("huge")).unwrap().set_len(1 << 30).unwrap();
    for name in ["pipe", "folder", "huge"] {
        let diff = checked(&edit(name, write("x\n")), folder.path());
        assert_eq!((diff.kind, diff.check), (Kind::Overwrite, Check::Unchecked), "{name}");
        assert!(!diff.changed_on_disk());
    }
}

#[test]
fn only_a_change_of_content_makes_a_diff_stale() {
    let folder = folder_with(&[("f", "a\n")]);
    let existing = checked(&edit("f", write("x\n")), folder.path());
    let new = checked(&edit("g", write("x\n")), folder.path());
    fs::write(folder.path().join("f"), "a\n").unwrap();
    assert!(!existing.changed_on_disk() && !new.changed_on_disk());
    fs::write(folder.path().join("f"), "b\n").unwrap();
    fs::write(folder.path().join("g"), "").unwrap();
    assert!(existing.changed_on_disk() && new.changed_on_disk());
}

#[test]
fn context_is_bounded_and_a_compact_diff_marks_its_cut() {
    let diff = against(&numbers(1_000), replace("line 500\n", "five hundred\n"));
    assert_eq!(diff.lines.len(), 2 + 2 * MAX_CONTEXT);
    assert_eq!(diff.compact().lines.len(), 2 + 2 * CONTEXT);
    assert_eq!(hunks_of(&diff.compact()), hunks_of(&diff));

    let long = against("", write(&numbers(5_000))).compact();
    assert_eq!((long.added, long.lines.len(), long.cut), (5_000, 2_000, 3_000));
    assert_eq!(long.compact(), long);
    assert_eq!(
        serde_json::from_str::<FileDiff>(&serde_json::to_string(&diff).unwrap()).unwrap(),
        diff
    );
}

#[test]
fn git_accepts_every_kind_of_change_and_odd_names() {
    let folder = folder_with(&[("gone", "bye\n"), ("a b", "1"), ("same", "s\n"), ("from", "f\n")]);
    let diffs = [
        edit("gone", Change::Delete { text: None }),
        edit("a b", write("2\n")),
        edit("same", write("s\n")),
        edit("empty", write("")),
        edit("tab\t\"é", write("odd\n")),
        edit("from", Change::Patch { hunks: String::new(), move_to: Some("to".into()) }),
    ];
    git_apply(folder.path(), &diffs.map(|edit| checked(&edit, folder.path())));
    let read = |name| fs::read_to_string(folder.path().join(name)).ok();
    assert_eq!((read("gone"), read("from")), (None, None));
    for (name, text) in [("a b", "2\n"), ("empty", ""), ("tab\t\"é", "odd\n"), ("to", "f\n")] {
        assert_eq!(read(name).as_deref(), Some(text));
    }
}

#[test]
fn any_diff_turns_the_old_text_into_the_new() {
    let piece =
        prop::sample::select(vec!["a\n", "a\n", "a\n", "b\n", "\n", "c\r\n", "-- d\n", "e"]);
    let text = || prop::collection::vec(piece.clone(), 0..40).prop_map(|pieces| pieces.concat());
    let mut runner = TestRunner::new(seeded(100));
    let outcome = runner.run(&(text(), text(), text()), |(old, shared, new)| {
        prop_assume!(old != new);
        let (old, new) = (format!("{old}{shared}{old}"), format!("{new}{shared}{new}"));
        let folder = folder_with(&[("f", &old)]);
        let diff = checked(&edit("f", write(&new)), folder.path());
        prop_assert_eq!(patch::Patch::parse(&hunks_of(&diff)).apply(&old), Some(new.clone()));
        git_apply(folder.path(), &[diff]);
        prop_assert_eq!(fs::read_to_string(folder.path().join("f")).unwrap(), new);
        Ok(())
    });
    outcome.unwrap();
}
