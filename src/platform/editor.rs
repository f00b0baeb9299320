//! The user's editor.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

/// As git does, we take the variable for a shell command, with the file as its argument.
fn editor() -> String {
    let named = ["VISUAL", "EDITOR"].into_iter().flat_map(std::env::var);
    named.into_iter().find(|editor| !editor.trim().is_empty()).unwrap_or_else(|| "vi".into())
}

/// The arguments that open a file at a line, in an editor that is known to take one.
fn at_line(editor: &str, file: &Path, line: usize) -> Vec<String> {
    let program = editor.split_whitespace().next().and_then(|word| word.rsplit('/').next());
    let file = file.display().to_string();
    match program.unwrap_or_default() {
        "code" | "codium" | "cursor" | "windsurf" => vec!["-g".into(), format!("{file}:{line}")],
        "subl" | "zed" | "hx" => vec![format!("{file}:{line}")],
        "vi" | "vim" | "nvim" | "nano" | "emacs" | "emacsclient" | "micro" | "kak" => {
            vec![format!("+{line}"), file]
        }
        _ => vec![file],
    }
}

/// Gives the terminal to the editor, on a line of a file. The path is absolute.
pub fn edit_file(file: &Path, line: Option<usize>) -> Result<()> {
    let editor = editor();
    let arguments =
        line.map_or(vec![file.display().to_string()], |line| at_line(&editor, file, line));
    let command = format!("{editor} \"$@\"");
    let status = Command::new("sh").args(["-c", &command, "sh"]).args(arguments).status()?;
    if !status.success() {
        bail!("`{editor}` failed ({status}), so the text is as it was. Set EDITOR to your editor.");
    }
    Ok(())
}

/// Lets the user edit a text, in a file of this name.
pub fn edit_text(text: &str, name: &str) -> Result<String> {
    let folder = tempfile::Builder::new().prefix("watchdeck-").tempdir()?;
    let file = folder.path().join(name);
    std::fs::write(&file, text)?;
    edit_file(&file, None)?;
    std::fs::read_to_string(&file).context("What the editor saved cannot be read. Save it as UTF-8")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_editor_gets_the_line_in_its_own_way() {
        let arguments = |editor| at_line(editor, Path::new("/a b.rs"), 7);
        assert_eq!(arguments("/usr/bin/nvim -u NONE"), ["+7", "/a b.rs"]);
        assert_eq!(arguments("code --wait"), ["-g", "/a b.rs:7"]);
        assert_eq!(arguments("unheard-of"), ["/a b.rs"]);
    }
}
