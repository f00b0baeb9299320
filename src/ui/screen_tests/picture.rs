//! A drawn buffer as text that a person can review.

use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Modifier};

use crate::text::width;

const STYLE_LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

fn rows(buffer: &Buffer) -> impl Iterator<Item = &[Cell]> {
    buffer.content.chunks(buffer.area.width.into())
}

pub fn text(buffer: &Buffer) -> String {
    let mut text = String::new();
    for row in rows(buffer) {
        let mut line = String::new();
        let mut column = 0;
        while let Some(cell) = row.get(column) {
            line += cell.symbol();
            column += width(cell.symbol()).max(1);
        }
        text += line.trim_end();
        text.push('\n');
    }
    text
}

/// Each cell as a letter, or as a dot if it has no style, followed by what the letters stand for.
pub fn styles(buffer: &Buffer) -> String {
    let letters: Vec<char> = STYLE_LETTERS.chars().collect();
    let mut legend: Vec<String> = Vec::new();
    let mut text = String::new();
    for row in rows(buffer) {
        for style in row.iter().map(describe) {
            if !style.is_empty() && !legend.contains(&style) {
                legend.push(style.clone());
            }
            text.push(
                legend.iter().position(|known| *known == style).map_or('.', |at| letters[at]),
            );
        }
        text.push('\n');
    }
    for (letter, style) in letters.iter().zip(legend) {
        text += &format!("\n{letter}: {style}");
    }
    text
}

fn describe(cell: &Cell) -> String {
    let mut words = Vec::new();
    if cell.fg != Color::Reset {
        words.push(cell.fg.to_string());
    }
    if cell.bg != Color::Reset {
        words.push(format!("on {}", cell.bg));
    }
    if cell.modifier != Modifier::empty() {
        words.push(format!("{:?}", cell.modifier));
    }
    words.join(" ").to_lowercase()
}
