use std::fs;
use std::path::Path;

use super::*;
use crate::diff::{Change, Edit, Writing, checked, described};
use crate::text::width;

/// A checked edit of a file that holds `before`.
pub fn edited(path: &str, before: &str, after: &str) -> FileDiff {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(path), before).unwrap();
    let change = Change::Replace { old: before.into(), new: after.into(), all: false };
    checked(&Edit { path: path.into(), change }, folder.path(), &Writing::literal())
}

pub fn told(path: &str, change: Change) -> FileDiff {
    described(&Edit { path: path.into(), change }, Path::new("/project"))
}

pub fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

fn rows(files: &[FileDiff], width: usize, file_headers: bool) -> Vec<Row> {
    let layout = DiffRows::new(files, width, file_headers);
    let rows = layout.rows(files, 0..usize::MAX, &Theme::dark(), &mut Highlighter::default());
    assert_eq!(rows.len(), layout.len());
    rows
}

#[track_caller]
fn check(files: &[FileDiff], width: usize, file_headers: bool, expected: &[&str]) {
    let rows = rows(files, width, file_headers);
    let text: Vec<String> = rows.iter().map(|row| row.line.to_string().trim_end().into()).collect();
    assert_eq!(text, expected);
}

#[test]
fn hunks_have_numbers_signs_and_a_separator() {
    let after = numbers(12).replace("line 1\n", "first\n").replace("line 12\n", "");
    #[rustfmt::skip]
    check(&[edited("a.txt", &numbers(12), &after)], 20, true, &[
        "a.txt  +1 −2",
        " 1 − line 1",
        " 1 + first",
        " 2   line 2",
        " 3   line 3",
        " 4   line 4",
        "┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄┄",
        " 9   line 9",
        "10   line 10",
        "11   line 11",
        "12 − line 12",
    ]);
}

#[test]
fn long_lines_wrap_and_nothing_is_hidden() {
    let file =
        told("f", Change::Write { text: "0123456789abcdefgh\n\x1b[2K\u{202e}日本\nend".into() });
    #[rustfmt::skip]
    check(&[file], 17, false, &[
        "1 + 0123456789abc",
        "  ↳ defgh",
        "2 + ␛[2K<U+202E>",
        "  ↳ 日本",
        "3 + end  (no",
        "  ↳ final newline", "  ↳ )",
    ]);
}

#[test]
fn a_fragment_of_unknown_position_has_no_numbers() {
    let file = told("f", Change::Replace { old: "a".into(), new: "b".into(), all: false });
    check(&[file], 40, false, &["− a", "+ b"]);
}

#[test]
fn special_changes_are_named() {
    let endings = edited("f", "a\n", "a\r\n");
    check(&[endings], 40, false, &["Only line endings change, to CRLF.", "1 − a", "1 + a␍"]);
    check(&[edited("f", "a\r\n", "b\r\n")], 40, false, &["1 − a", "1 + b"]);
    let binary = edited("f", "\0", "a\n");
    assert!(rows(&[binary], 60, false)[0].line.to_string().starts_with("A binary file"));
    let moved = told("a", Change::Patch { hunks: String::new(), move_to: Some("b".into()) });
    let deleted = told("c", Change::Delete { text: Some("x\n".into()) });
    let expected = ["a  renamed to b", "No line changes.", "", "c  −1  deleted", "1 − x"];
    check(&[moved, deleted], 40, true, &expected);
    let long = told("f", Change::Write { text: numbers(2_002) }).compact();
    assert_eq!(rows(&[long], 40, false)[2_000].line.to_string(), "… 2 more changed lines not kept");
}

#[test]
fn a_move_shows_the_file_that_it_lands_on() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), "moving\n").unwrap();
    fs::write(folder.path().join("b"), "precious\n").unwrap();
    let change = Change::Patch { hunks: String::new(), move_to: Some("b".into()) };
    #[rustfmt::skip]
    check(&[checked(&Edit { path: "a".into(), change }, folder.path(), &Writing::literal())], 50, false, &[
        "renamed to b, overwrites 1 line",
        "No line changes.",
        "b already exists, and loses these lines:",
        "1 − precious",
    ]);
}

#[test]
fn changed_words_are_marked_over_syntax_colours() {
    let theme = Theme::dark();
    let rows = rows(&[edited("a.rs", "let size = old(1);\n", "let size = new(1);\n")], 40, false);
    let marked = |row: &Row, style: ratatui::style::Style| -> String {
        let spans = row.line.spans.iter().filter(|span| span.style.bg == style.bg);
        spans.map(|span| span.content.as_ref()).collect()
    };
    assert_eq!(marked(&rows[0], theme.removed_word), "old");
    assert_eq!(marked(&rows[1], theme.added_word), "new");
    assert_eq!(rows[1].line.style, theme.added_line);
    assert_eq!((rows[1].line.spans[2].style, rows[1].gutter), (theme.syntax.keyword, 4));
    assert!(words::changed("nothing alike", "wholly different").iter().all(Vec::is_empty));
}

#[test]
fn any_range_at_any_width_is_a_slice_of_the_whole() {
    let files = [edited("é.rs", "/*\n日本語\te\u{301}\n*/ a\n", "/*\n日本人\te\u{301}\n*/ b")];
    let (theme, mut highlighter) = (Theme::dark(), Highlighter::default());
    for room in 0..24 {
        let (layout, whole) = (DiffRows::new(&files, room, true), rows(&files, room, true));
        assert!(whole.iter().all(|row| width(&row.line.to_string()) <= room));
        for (index, row) in whole.iter().enumerate() {
            let alone = layout.rows(&files, index..index + 1, &theme, &mut highlighter);
            assert_eq!(alone, std::slice::from_ref(row));
        }
    }
}
