use super::*;
use crate::diff::{Change, Check};
use crate::ui::diff::tests::{edited, numbers, told};

fn screen(review: &mut Review, files: &[FileDiff], width: u16, height: u16) -> Vec<String> {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    review.draw(files, buffer.area, &mut buffer, &Theme::dark(), &mut Highlighter::default());
    let row = |y| (0..width).map(|x| buffer[(x, y)].symbol()).collect::<String>();
    (0..height).map(|y| row(y).trim_end_matches([' ', '▐']).to_owned()).collect()
}

fn two_files() -> Vec<FileDiff> {
    let after = numbers(90).replace("line 20\n", "line twenty\n").replace("line 70\n", "");
    vec![
        edited("long.txt", &numbers(90), &after),
        told("new.txt", Change::Write { text: "x\n".into() }),
    ]
}

#[test]
fn a_diff_is_unified_or_side_by_side() {
    let files = [edited("f", "a\nb\nc\n", "a\nB\nB2\nc\n")];
    let mut review = Review::new();
    #[rustfmt::skip]
    assert_eq!(screen(&mut review, &files, 44, 7), [
        " f  +2 −1",
        "   1    1   a",
        "   2      − b",
        "        2 + B",
        "        3 + B2",
        "   3    4   c",
        " f                                      all",
    ]);
    review.apply(Move::ToggleSplit, &files);
    #[rustfmt::skip]
    assert_eq!(screen(&mut review, &files, 44, 6)[1..5], [
        "   1   a             │   1   a",
        "   2 − b             │   2 + B",
        "                     │   3 + B2",
        "   3   c             │   4   c",
    ]);
    assert!(!screen(&mut Review::new(), &files, 139, 6)[1].contains('│'));
    assert!(screen(&mut Review::new(), &files, 140, 6)[1].contains('│'));
}

#[test]
fn jumps_go_by_hunk_and_by_file() {
    let (files, mut review) = (two_files(), Review::new());
    let mut after = |step| {
        review.apply(step, &files);
        screen(&mut review, &files, 100, 8)
    };
    let second = after(Move::NextHunk);
    assert!(second[0].contains("┄ 43 unchanged lines ┄"), "{second:#?}");
    assert!(second[1].starts_with("▸M long.txt") && second[1].contains("+1 −2 │"), "{second:#?}");
    assert!(second[7].ends_with("file 1/2 · hunk 2/3 · 76%"), "{second:#?}");
    let last = after(Move::NextFile);
    assert!(last[2].starts_with("▸A new.txt") && last[7].starts_with(" not checked · new.txt"));
    assert_eq!(after(Move::Lines(1)), last);
    assert_eq!(after(Move::PreviousHunk), second);
    assert!(after(Move::PreviousFile)[0].ends_with("long.txt  +1 −2"));
}

#[test]
fn the_row_above_a_hunk_stands_for_its_first_change() {
    let (files, mut review) = (two_files(), Review::pointing());
    screen(&mut review, &files, 100, 30);
    review.apply(Move::NextHunk, &files);
    let (file, line) = review.meant(&files);
    assert_eq!(files[file].lines[line.unwrap()].text.trim_end(), "line 70");
    review.apply(Move::NextFile, &files);
    assert_eq!(review.meant(&files), (1, None));
}

#[test]
fn the_position_survives_more_context_a_resize_and_new_files() {
    let (files, mut review) = (two_files(), Review::new());
    screen(&mut review, &files, 60, 12);
    review.apply(Move::Lines(4), &files);
    review.apply(Move::MoreContext, &files);
    review.files_changed();
    let rows = screen(&mut review, &files, 50, 12);
    assert_eq!((&*rows[0], &*rows[10]), ("  20      − line 20", "  29   29   line 29"));
    review.files_changed();
    assert_eq!(screen(&mut review, &[], 50, 4)[3], " No changes.");
}

#[test]
fn doubts_are_said_in_words() {
    for (check, words) in [
        (Check::Stale, "Stale"),
        (Check::Mismatch, "Does not match"),
        (Check::Unchecked, "Not checked"),
    ] {
        let mut file = edited("f", "a\n", "b\n");
        file.check = check;
        assert!(screen(&mut Review::new(), &[file], 80, 8)[1].starts_with(&format!(" ! {words}")));
    }
}

#[test]
fn the_end_of_a_very_long_diff_is_reachable() {
    let files = [told("big.rs", Change::Write { text: numbers(70_000) })];
    let mut review = Review::new();
    review.apply(Move::Pages(isize::MAX), &files);
    assert!(screen(&mut review, &files, 80, 24)[22].ends_with("70000 + line 70000"));
}

#[test]
fn no_size_and_no_move_panics() {
    use Move::*;
    let mut files = two_files();
    files.push(edited("日本.txt", "日本語\t\x07\n", "日本人"));
    let mut review = Review::new();
    let steps =
        [Bottom, ToggleSplit, Pages(-1), MoreContext, NextFile, Lines(isize::MIN), LessContext];
    for width in [0, 1, 2, 3, 5, 13, 29, 30, 41, 99, 100, 141] {
        for height in [0, 1, 2, 4, 9] {
            for step in steps {
                review.apply(step, &files);
                screen(&mut review, &files, width, height);
            }
        }
    }
}
