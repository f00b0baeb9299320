//! What lets a user take a session in at a glance: its last words, and how it stood when they last
//! looked.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Header, Size};
use crate::cost::Money;

const LONGEST: usize = 160;

/// A session as it stood when the user last had it in view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Glance {
    pub at: Timestamp,
    pub items: u32,
    pub usd: Money,
    pub size: Size,
}

impl Glance {
    pub fn of(header: &Header, at: Timestamp) -> Glance {
        Glance { at, items: header.items, usd: header.totals.usd, size: header.work.size }
    }
}

/// How a turn's last message ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LastWords {
    pub line: String,
    pub is_question: bool,
}

impl LastWords {
    /// The question that the message ends on, perhaps above a list of answers, or else its first line.
    pub fn of(message: &str) -> LastWords {
        let mut is_code = false;
        let is_prose = |line: &&str| {
            let is_fence = line.starts_with("```");
            is_code ^= is_fence;
            !(is_code || is_fence || line.is_empty() || line.starts_with(['|', '#']))
        };
        let lines: Vec<&str> = message.lines().map(str::trim).filter(is_prose).collect();
        let above_list = lines.iter().rev().find(|line| !is_list_item(line));
        let question = lines.last().into_iter().chain(above_list).find_map(|line| question(line));
        let line = question.or(lines.first().copied()).unwrap_or_default();
        let line = line.replace("**", "").replace('`', "").chars().take(LONGEST).collect();
        LastWords { line, is_question: question.is_some() }
    }
}

fn is_list_item(line: &str) -> bool {
    let after_label = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = after_label.len() < line.len() && after_label.starts_with(['.', ')']);
    is_numbered || line.starts_with("- ") || line.starts_with("* ")
}

/// The last sentence of a line that asks something. A `?` in code or in an address asks nothing.
fn question(line: &str) -> Option<&str> {
    let asks = |&(at, mark): &(usize, &str)| {
        let after = line[at + mark.len()..].trim_start_matches(['*', '_', ')']);
        let is_in_code = line[..at].matches('`').count() % 2 == 1;
        !is_in_code && (mark != "?" || after.is_empty() || after.starts_with(' '))
    };
    let (at, mark) = line.rmatch_indices(['?', '？', '؟']).find(asks)?;
    let start =
        [". ", "! ", "。"].iter().filter_map(|end| Some(line[..at].rfind(end)? + end.len()));
    Some(&line[start.max().unwrap_or_default()..at + mark.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_ends_on_a_question_or_is_summed_up_by_its_first_line() {
        for (message, line, is_question) in [
            ("Done. **Shall I commit?**", "Shall I commit?", true),
            ("Two ways.\n\nWhich do you want?\n\n1. Copy\n2. Move\n", "Which do you want?", true),
            ("Keep `a`? I can do either.", "Keep a?", true),
            ("完成了。要提交吗？", "要提交吗？", true),
            (
                "## Result\nWhy did it fail? A race.\n\nIt is fixed.",
                "Why did it fail? A race.",
                false,
            ),
            (
                "Use `get()? ` and see https://example.com/?a=b",
                "Use get()?  and see https://example.com/?a=b",
                false,
            ),
            ("Added:\n```rust\nrun()?\n```", "Added:", false),
            ("", "", false),
        ] {
            assert_eq!(LastWords::of(message), LastWords { line: line.into(), is_question });
        }
    }
}
