//! Snapshots of every screen and dialog, at 160x45 and at 80x24.
//!
//! `INSTA_UPDATE=always cargo test --lib screen_tests` rewrites them, and `git diff` shows how.

mod closing;
mod data;
mod deck;
mod dialogs;
mod full_screens;
mod narrow;
mod outside;
mod panes;
mod picture;
mod quota;
mod replies;
mod reviewing;
mod transcripts;

use std::fs;
use std::path::Path;

use self::deck::Deck;

const SIZES: [(u16, u16); 2] = [(160, 45), (80, 24)];

/// Plays the scene on an empty deck of each size, and compares the text that it leaves on screen.
fn check(name: &str, scene: impl Fn(&mut Deck)) {
    compare(name, false, &SIZES, scene);
}

fn check_at(name: &str, sizes: &[(u16, u16)], scene: impl Fn(&mut Deck)) {
    compare(name, false, sizes, scene);
}

/// As [`check`], and compares each cell's style too.
fn check_with_styles(name: &str, scene: impl Fn(&mut Deck)) {
    compare(name, true, &SIZES, scene);
}

fn compare(name: &str, with_styles: bool, sizes: &[(u16, u16)], scene: impl Fn(&mut Deck)) {
    for (width, height) in sizes.iter().copied() {
        let mut deck = Deck::new(width, height);
        scene(&mut deck);
        let picture = deck.picture(with_styles);
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("{name}_{width}x{height}"), picture);
        });
    }
}

fn lines_under(folder: &Path, extension: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            lines.extend(lines_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            lines.extend(fs::read_to_string(&path).unwrap().lines().map(str::to_owned));
        }
    }
    lines
}

#[test]
fn every_layer_has_a_snapshot() {
    let ui = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/ui");
    let sources = lines_under(&ui, "rs");
    let snapshots = lines_under(&ui, "snap");
    let layers: Vec<&str> = sources
        .iter()
        .filter(|line| line.starts_with("impl"))
        .filter_map(|line| line.split_once(" Layer for ")?.1.split([' ', '<']).next())
        .collect();
    assert!(layers.contains(&"Inbox"), "the search for layers no longer finds them");
    for layer in layers {
        let label = format!("top layer: {layer}");
        assert!(snapshots.contains(&label), "{layer} has no snapshot in src/ui/screen_tests");
    }
}
