//! Reading unified hunks as agents write them, and applying them to a text.

use std::time::{Duration, Instant};

use super::lines::{Line, Sign, without_ending};

/// How long to look for hunks that are not where they say they are.
const PATIENCE: Duration = Duration::from_millis(250);

pub struct Patch<'a> {
    hunks: Vec<Hunk>,
    /// From the line that Codex appends to a move.
    pub moved_to: Option<&'a str>,
    /// Some line is no part of a hunk, so the agent may read this patch differently.
    garbled: bool,
}

#[derive(Default)]
struct Hunk {
    /// The old and new numbers in its header.
    start: Option<(usize, usize)>,
    lines: Vec<(Sign, String)>,
}

impl<'a> Patch<'a> {
    pub fn parse(text: &'a str) -> Patch<'a> {
        let mut rows: Vec<&str> = text.split_inclusive('\n').collect();
        let moved_to = rows.last().and_then(|row| without_ending(row).strip_prefix("Moved to: "));
        if moved_to.is_some() {
            rows.pop();
        }
        while rows.pop_if(|row| *row == "\n").is_some() {}

        let mut patch = Patch { hunks: Vec::new(), moved_to, garbled: false };
        for row in rows.into_iter().skip_while(|row| is_file_header(row)) {
            if row.starts_with("@@") {
                patch.hunks.push(Hunk { start: header_numbers(row), lines: Vec::new() });
                continue;
            }
            if patch.hunks.is_empty() {
                patch.hunks.push(Hunk::default());
            }
            if let Some(hunk) = patch.hunks.last_mut() {
                patch.garbled |= !hunk.read(row);
            }
        }
        patch
    }

    pub fn is_numbered(&self) -> bool {
        self.hunks.iter().all(|hunk| hunk.start.is_some())
    }

    pub fn is_garbled(&self) -> bool {
        self.garbled
    }

    /// The hunks as they were given.
    pub fn lines(&self) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        for hunk in &self.hunks {
            let after_a_gap = lines.last().map_or((1, 1), |last| (last.old + 2, last.new + 2));
            let (mut old, mut new) = hunk.first_numbers().unwrap_or(after_a_gap);
            for (sign, text) in &hunk.lines {
                let line = Line { sign: *sign, old, new, text: text.clone() };
                (old, new) = line.next_numbers();
                lines.push(line);
            }
        }
        lines
    }

    /// Puts back the indentation that was cut from every line, which the first old line tells.
    pub fn restore_indent(&mut self, text: &str) {
        let file: Vec<&str> = text.split_inclusive('\n').collect();
        let lines = self.lines();
        let is_telling = |line: &&Line| line.sign != Sign::Added && !line.body().trim().is_empty();
        let indent = lines
            .iter()
            .find(is_telling)
            .and_then(|line| without_ending(file.get(line.old - 1)?).strip_suffix(line.body()));
        let Some(indent) = indent.filter(|indent| indent.trim().is_empty()) else { return };
        let mut numbered = lines.iter();
        for (sign, text) in self.hunks.iter_mut().flat_map(|hunk| &mut hunk.lines) {
            let on_disk = numbered.next().and_then(|line| file.get(line.old - 1));
            let blank_on_disk =
                on_disk.filter(|line| *sign != Sign::Added && line.trim().is_empty());
            if !without_ending(text).is_empty() {
                text.insert_str(0, indent);
            } else if let Some(blank) = blank_on_disk {
                text.insert_str(0, without_ending(blank));
            }
        }
    }

    /// The patched text, unless a hunk fits nowhere or in several places.
    pub fn apply(&self, text: &str) -> Option<String> {
        if self.garbled {
            return None;
        }
        let deadline = Instant::now() + PATIENCE;
        let file: Vec<&str> = text.split_inclusive('\n').collect();
        let mut patched: Vec<&str> = Vec::new();
        let mut next = 0;
        for hunk in &self.hunks {
            let start = hunk.locate(&file, next, deadline)?;
            patched.extend(&file[next..start]);
            next = start;
            for (sign, text) in &hunk.lines {
                match sign {
                    Sign::Same => patched.push(file[next]),
                    Sign::Added => patched.push(text),
                    Sign::Removed => {}
                }
                next += usize::from(*sign != Sign::Added);
            }
        }
        patched.extend(&file[next..]);

        let mut joined = String::with_capacity(text.len());
        for line in patched {
            if !joined.is_empty() && !joined.ends_with('\n') {
                joined.push('\n');
            }
            joined.push_str(line);
        }
        Some(joined)
    }
}

impl Hunk {
    /// Takes one row, and says whether it was well formed.
    fn read(&mut self, row: &str) -> bool {
        let (sign, text, well_formed) = match row.as_bytes()[0] {
            b'\\' => {
                if let Some((_, text)) = self.lines.last_mut()
                    && text.ends_with('\n')
                {
                    text.pop();
                }
                return true;
            }
            b' ' => (Sign::Same, &row[1..], true),
            b'-' => (Sign::Removed, &row[1..], true),
            b'+' => (Sign::Added, &row[1..], true),
            // An empty line of context often loses its leading space.
            _ if without_ending(row).is_empty() => (Sign::Same, row, true),
            // As a change, so that it is not folded away with the context.
            _ => (Sign::Added, row, false),
        };
        let ending = if text.ends_with('\n') { "" } else { "\n" };
        self.lines.push((sign, format!("{text}{ending}")));
        well_formed
    }

    /// A header gives an empty side the number of the line before it.
    fn first_numbers(&self) -> Option<(usize, usize)> {
        let (old, new) = self.start?;
        let only = |wanted| usize::from(self.lines.iter().all(|(sign, _)| *sign == wanted));
        Some(((old + only(Sign::Added)).max(1), (new + only(Sign::Removed)).max(1)))
    }

    fn locate(&self, file: &[&str], from: usize, deadline: Instant) -> Option<usize> {
        let old = self.lines.iter().filter(|(sign, _)| *sign != Sign::Added);
        let expected: Vec<&str> = old.map(|(_, text)| without_ending(text)).collect();
        let places = from..=file.len().checked_sub(expected.len())?;
        let fits = |at: usize| {
            expected.iter().zip(&file[at..]).all(|(want, have)| *want == without_ending(have))
        };
        if let Some((old, _)) = self.first_numbers()
            && places.contains(&(old - 1))
            && fits(old - 1)
        {
            return Some(old - 1);
        }
        let mut found = None;
        for at in places {
            if Instant::now() > deadline || (fits(at) && found.replace(at).is_some()) {
                return None;
            }
        }
        found
    }
}

fn is_file_header(row: &str) -> bool {
    const HEADERS: &[&str] = &[
        "diff ",
        "index ",
        "Index: ",
        "====",
        "--- ",
        "+++ ",
        "new file mode ",
        "deleted file mode ",
        "similarity index ",
        "rename ",
        "\n",
    ];
    HEADERS.iter().any(|header| row.starts_with(header))
}

fn header_numbers(header: &str) -> Option<(usize, usize)> {
    let mut fields = header.split_whitespace().skip(1);
    let mut number = |sign| {
        let range = fields.next()?.strip_prefix(sign)?;
        range.split(',').next()?.parse::<u32>().ok().map(|number| number as usize)
    };
    Some((number('-')?, number('+')?))
}
