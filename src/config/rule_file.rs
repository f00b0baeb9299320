//! Adds and removes rules in the config, and leaves every other byte of it as it was.

use std::path::Path;

use toml_edit::{Array, DocumentMut, InlineTable, Value};

use super::file::{File, parse};
use super::{Mistake, read, tilde, write};
use crate::rules::Rule;

fn fields(rule: &Rule) -> Vec<(&'static str, Value)> {
    let pattern = rule.pattern.text().map_or(true.into(), Value::from);
    let mut fields =
        vec![("action", rule.action.to_string().into()), (rule.pattern.key(), pattern)];
    fields.extend(rule.exact.then(|| ("exact", true.into())));
    fields.extend(rule.unless_warned.then(|| ("unless_warned", true.into())));
    fields.extend(rule.project.as_ref().map(|project| ("project", tilde(project).into())));
    fields
}

/// Rules written as `rules = [{…}]` cannot take a `[[rules]]` table beside them.
fn edit_inline(text: &str, change: impl FnOnce(&mut Array)) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    change(document.get_mut("rules")?.as_array_mut()?);
    Some(document.to_string())
}

/// Adds all of the rules or none.
pub fn add(path: &Path, rules: &[Rule]) -> Result<(), Mistake> {
    let mut text = read(path)?;
    let mut known = parse(&text, path)?.rules;
    let had = known.len();
    for rule in rules {
        if !known.contains(rule) {
            known.push(rule.clone());
        }
    }
    let new = &known[had..];
    if new.is_empty() {
        return Ok(());
    }
    let tables = new.iter().map(|rule| InlineTable::from_iter(fields(rule)));
    if let Some(changed) = edit_inline(&text, |rules| tables.for_each(|table| rules.push(table))) {
        return write(path, &changed);
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    for rule in new {
        let gap = match text.chars().last() {
            None => "",
            Some('\n') => "\n",
            Some(_) => "\n\n",
        };
        let lines: String =
            fields(rule).iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
        text += &format!("{gap}[[rules]]\n{lines}").replace('\n', newline);
    }
    write(path, &text)
}

pub fn remove(path: &Path, rule: &Rule) -> Result<(), Mistake> {
    let mut text = read(path)?;
    loop {
        let tables = File::read(&text, path)?.rules;
        let found = tables.iter().position(|table| table.as_ref().to_rule().as_ref() == Ok(rule));
        let Some(index) = found else { return write(path, &text) };
        text = edit_inline(&text, |rules| drop(rules.remove(index))).unwrap_or_else(|| {
            let (start, end) = (tables[index].span().start, tables[index].as_ref().end());
            let end = text[end..].find('\n').map_or(text.len(), |rest| end + rest + 1);
            let before = &text[..start];
            let blank = ["\n\r\n", "\n\n"].iter().find(|blank| before.ends_with(**blank));
            let after = &text[end..];
            let after =
                if before.is_empty() { after.trim_start_matches(['\r', '\n']) } else { after };
            format!("{}{after}", &before[..start - blank.map_or(0, |blank| blank.len() - 1)])
        });
    }
}
