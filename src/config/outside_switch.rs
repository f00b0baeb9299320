//! Turns `[outside] watch` on and off, and leaves every other byte of the config as it was.

use std::path::Path;

use toml_edit::Document;

use super::file::parse;
use super::{Mistake, read, write};

pub const TABLE: &str = "[outside]\nwatch = true\n";

pub fn set(path: &Path, watch: bool) -> Result<(), Mistake> {
    let text = read(path)?;
    if parse(&text, path)?.watches_outside == watch {
        return Ok(());
    }
    let advice =
        || Mistake::in_file(path, format!("set `watch = {watch}` under [outside] by hand"));
    write(path, &switched(&text, watch).ok_or_else(advice)?)
}

fn switched(text: &str, watch: bool) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let table = TABLE.replace('\n', newline);
    let spaced = format!("{newline}{table}");
    if !watch && text == table {
        return Some(String::new());
    }
    if !watch && text.contains(&spaced) {
        return Some(text.replacen(&spaced, "", 1));
    }
    let document = Document::parse(text).ok()?;
    let Some(written) = document.get("outside") else {
        return Some(format!("{text}{}", if text.is_empty() { table } else { spaced }));
    };
    let mut changed = text.to_owned();
    match written.get("watch") {
        Some(value) => changed.replace_range(value.span()?, &watch.to_string()),
        None => {
            let header_end = written.as_table()?.span()?.end;
            changed.insert_str(header_end, &format!("{newline}watch = {watch}"));
        }
    }
    Some(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_gives_back_the_file_that_on_found() {
        let texts = [
            "",
            "# mine\n[ui]\nmouse = false\n",
            "[ui]\r\nmouse = false\r\n",
            "[ui]\nmouse = false",
            "\u{feff}[outside]\nwatch   = false # not yet\n",
            "outside.watch = false\n",
            "outside = { watch = false }\n",
        ];
        for text in texts {
            let on = switched(text, true).unwrap();
            assert!(parse(&on, Path::new("")).unwrap().watches_outside, "{on:?}");
            assert_eq!(switched(&on, false).unwrap(), text);
        }
        assert_eq!(switched("[outside]\n", true).unwrap(), TABLE);
    }
}
