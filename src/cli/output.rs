//! All that the command line prints goes through here, so no agent's control byte gets out.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use crate::api::objects::{self, SessionObject};
use crate::session::Header;
use crate::text::printable;
use crate::text::{clean, width};

pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{}", printable(text))?)
}

/// A message for the person, on stderr.
pub fn remark(text: &str) {
    writeln!(io::stderr(), "{}", printable(text)).ok();
}

/// One line of JSON. Characters that a terminal would obey are escaped, so that none is lost.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}'
            | '\u{61c}'
            | '\u{200e}'
            | '\u{200f}'
            | '\u{2028}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// A heading that starts with `>` is that of a right-aligned column. No rows print nothing.
pub fn print_table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    let mut lines = vec![
        headings.iter().map(|name| name.trim_start_matches('>').to_owned()).collect::<Vec<_>>(),
    ];
    lines.extend(
        rows.into_iter().map(|row| row.iter().map(|cell| clean(cell).into_owned()).collect()),
    );
    if lines.len() == 1 {
        return Ok(());
    }
    let widest =
        |column: usize| lines.iter().map(|line| width(&line[column])).max().unwrap_or_default();
    let widths: Vec<usize> = (0..headings.len()).map(widest).collect();
    for line in &lines {
        let cells = line.iter().zip(&widths).zip(headings).map(|((cell, widest), heading)| {
            let padding = " ".repeat(widest - width(cell));
            if heading.starts_with('>') { padding + cell } else { format!("{cell}{padding}") }
        });
        print(cells.collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

pub fn print_session(header: &Header) -> Result<()> {
    print_json(&SessionObject::from(header))
}

pub fn print_sessions(headers: &[Header]) -> Result<()> {
    print_json(&objects::each::<_, SessionObject>(headers))
}

/// Asks the person at the terminal.
pub fn agrees(question: &str) -> Result<bool> {
    Ok(["y", "yes"].contains(&answer_to(&format!("{question} [y/N]"))?.as_str()))
}

/// What the person at the terminal types, in lower case.
pub fn answer_to(question: &str) -> Result<String> {
    write!(io::stderr(), "{question} ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim().to_lowercase())
}
