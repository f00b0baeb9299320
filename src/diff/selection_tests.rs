use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::testing::seeded;

fn asked(folder: &Path, path: &str, change: Change) -> FileDiff {
    checked(&Edit { path: path.into(), change }, folder, &Writing::literal())
}

fn overwriting(folder: &Path, path: &str, old: &str, new: &str) -> FileDiff {
    fs::write(folder.join(path), old).unwrap();
    asked(folder, path, Change::Write { text: new.into() })
}

fn keeping(numbers: &[usize]) -> Selection {
    Selection { kept: numbers.iter().copied().collect(), ..Selection::default() }
}

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    let mut names: Vec<String> = fs::read_dir(folder).unwrap().flat_map(name).collect();
    names.sort();
    names
}

/// Two versions of a file whose lines are all different, so that git finds each hunk's one place.
fn versions() -> impl Strategy<Value = (String, String)> {
    let fates = prop::collection::vec(0..24u8, 1..70);
    (fates, any::<[bool; 3]>()).prop_map(|(fates, [crlf, old_is_cut, new_is_cut])| {
        let (mut old, mut new, end) =
            (String::new(), String::new(), if crlf { "\r\n" } else { "\n" });
        for (number, fate) in fates.into_iter().enumerate() {
            let (line, other) = (format!("line {number}{end}"), format!("other {number}{end}"));
            old += &line;
            new += &match fate {
                0 => String::new(),
                1 => other,
                2 => other + &line,
                _ => line,
            };
        }
        let cut = |text: String, is_cut| if is_cut { text.trim_end().to_owned() } else { text };
        (cut(old, old_is_cut), cut(new, new_is_cut))
    })
}

/// What `git apply` makes of a text, given only the chosen hunks of the printed diff.
fn git_applied(text: &str, diff: &FileDiff, chosen: &[usize], options: &[&str]) -> String {
    let printed = unified(std::slice::from_ref(diff));
    let parts = printed.split("\n@@ ").enumerate();
    let parts = parts.filter(|(number, _)| *number == 0 || chosen.contains(number));
    let patch = Vec::from_iter(parts.map(|(_, part)| part.trim_end_matches('\n'))).join("\n@@ ");
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("f"), text).unwrap();
    fs::write(folder.path().join("patch"), patch + "\n").unwrap();
    let mut git = Command::new("git");
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CEILING_DIRECTORIES", "/tmp");
    let applied =
        git.arg("apply").args(options).arg("patch").current_dir(&folder).output().unwrap();
    assert!(applied.status.success(), "{applied:?}");
    fs::read_to_string(folder.path().join("f")).unwrap()
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_choice_of_hunks_gives_what_git_apply_gives((old, new) in versions(), choice: u32) {
        let folder = TempDir::new().unwrap();
        let files = [overwriting(folder.path(), "f", &old, &new)];
        let mut chosen = pieces(&files);
        chosen.retain(|piece| !piece.lines.is_empty() && choice >> piece.number & 1 == 1);
        if chosen.is_empty() {
            return Ok(());
        }
        let numbers = Vec::from_iter(chosen.iter().map(|piece| piece.number));
        let hunks = Vec::from_iter(chosen.into_iter().map(|piece| piece.lines));

        keeping(&numbers).write(&files, folder.path()).unwrap();
        let written = fs::read_to_string(folder.path().join("f")).unwrap();
        prop_assert_eq!(&written, &git_applied(&old, &files[0], &numbers, &[]));
        let all = Vec::from_iter(1..=hunks.len());
        prop_assert_eq!(&written, &git_applied(&old, &files[0].only(&hunks), &all, &[]));

        let reverted = files[0].without_hunks(&new, &hunks, true).unwrap();
        prop_assert_eq!(reverted, git_applied(&new, &files[0], &numbers, &["--reverse"]));
    }
}

#[test]
fn files_are_made_moved_deleted_or_left_as_chosen() {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    for name in ["gone", "kept", "moved"] {
        fs::write(root.join(name), "text\n").unwrap();
    }
    fs::set_permissions(root.join("moved"), Permissions::from_mode(0o751)).unwrap();
    let files = [
        asked(root, "moved", Change::Patch { hunks: String::new(), move_to: Some("to".into()) }),
        asked(root, "deep/new", Change::Write { text: "new\n".into() }),
        asked(root, "dropped/new", Change::Write { text: "debug\n".into() }),
        asked(root, "gone", Change::Delete { text: None }),
        asked(root, "kept", Change::Delete { text: None }),
    ];
    assert!(is_divisible(&files));
    let written = keeping(&[1, 3, 5]).write(&files, root).unwrap();
    assert_eq!(names(root), ["deep", "kept", "to"]);
    assert_eq!(fs::read_to_string(root.join("deep/new")).unwrap(), "new\n");
    assert_eq!(root.join("to").metadata().unwrap().permissions().mode() & 0o777, 0o751);
    let kinds = Vec::from_iter(written.diffs.iter().map(|file| file.kind));
    assert_eq!(kinds, [Kind::Rename, Kind::Add, Kind::Delete]);
}

#[test]
fn a_link_stays_a_link() {
    let folder = TempDir::new().unwrap();
    symlink("real", folder.path().join("link")).unwrap();
    let files = [overwriting(folder.path(), "link", "old\n", "new\n")];
    let amended = Selection { amended: [(0, "mine\n".into())].into(), ..Selection::default() };
    amended.write(&files, folder.path()).unwrap();
    assert!(folder.path().join("link").is_symlink());
    assert_eq!(fs::read_to_string(folder.path().join("real")).unwrap(), "mine\n");
}

#[test]
fn one_file_that_has_changed_or_cannot_be_written_stops_all() {
    let folder = TempDir::new().unwrap();
    let root = folder.path();
    let files = ["a", "b"].map(|name| overwriting(root, name, "old\n", "new\n"));
    fs::write(root.join("b"), "old\nand more\n").unwrap();
    let refusal = keeping(&[1, 2]).write(&files, root).unwrap_err().to_string();
    assert_eq!(refusal, "b has changed since its diff was shown");

    let blocked = ["c", "c/d"].map(|name| asked(root, name, Change::Write { text: "x".into() }));
    let files = [&files[..1], &blocked].concat();
    assert!(keeping(&[1, 2, 3]).write(&files, root).is_err());
    assert_eq!(fs::read_to_string(root.join("a")).unwrap(), "old\n");
    assert_eq!(names(root), ["a", "b"]);
}

#[test]
fn only_what_was_read_as_utf8_is_divisible() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("wide"), b"\xff\xfea\0\n\0").unwrap();
    assert!(!is_divisible(&[asked(folder.path(), "wide", Change::Delete { text: None })]));
    let edit = Edit { path: "new".into(), change: Change::Write { text: "x\n".into() } };
    assert!(!is_divisible(&[described(&edit, folder.path())]));
}

#[test]
fn a_hunk_is_taken_back_where_it_has_moved_to_unless_that_is_in_doubt() {
    let folder = TempDir::new().unwrap();
    let file = overwriting(folder.path(), "f", "a\nb\n", "a\nB\n");
    let reverted = |now| file.without_hunks(now, &file.hunks(CONTEXT), false);
    assert_eq!(reverted("first\na\nB\n").unwrap(), "first\na\nb\n");
    assert_eq!((reverted("a\nB\na\nB\n"), reverted("a\nC\n")), (None, None));
}
