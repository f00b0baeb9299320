//! Commands and edits, read from a tool call's arguments by the names that the profile gives.

use serde_json::Value;

use crate::agent::{command_line, list, some_text, text};
use crate::diff::{Change, Edit};
use crate::profile::Arguments;
use crate::rules;

fn named<'a>(input: &'a Value, name: &Option<String>) -> &'a Value {
    name.as_ref().map_or(&Value::Null, |name| &input[name])
}

/// The whole command. Several commands are given a line each.
pub fn command(input: &Value, names: &Arguments) -> Option<String> {
    match named(input, &names.commands) {
        Value::Array(commands) => {
            let lines: Option<Vec<String>> = commands.iter().map(some_text).collect();
            Some(lines?.join("\n")).filter(|joined| !joined.is_empty())
        }
        Value::Null => {
            let command = command_line(&input["command"]).or(command_line(&input["cmd"]))?;
            let apart = command_line(&input["args"]).filter(|words| !words.is_empty());
            Some(apart.map_or(command.clone(), |words| format!("{command} {words}")))
        }
        other => some_text(other),
    }
}

/// Whether several commands, read as one script, say something else than each does alone.
/// An open quote in one would hide the next from the rules.
pub fn commands_run_together(input: &Value, names: &Arguments) -> bool {
    let commands: Vec<&str> = list(named(input, &names.commands)).iter().map(text).collect();
    if commands.len() < 2 {
        return false;
    }
    let apart: Result<Vec<_>, _> = commands.iter().map(|command| rules::parts(command)).collect();
    match (apart, rules::parts(&commands.join("\n"))) {
        (Ok(apart), Ok(together)) => apart.concat() != together,
        _ => true,
    }
}

pub fn cwd(input: &Value, names: &Arguments) -> Option<String> {
    let usual = || ["workdir", "dir_path", "cwd"].iter().find_map(|key| some_text(&input[key]));
    some_text(named(input, &names.cwd)).or_else(usual)
}

/// The folder and the description in Gemini's `[in sub] (description)` or
/// `[current working directory /project]`.
pub fn folder_in_note(note: &str) -> Option<(&str, &str)> {
    let starts = ["[in ", "[current working directory "];
    let (folder, about) =
        starts.iter().find_map(|start| note.strip_prefix(start))?.split_once(']')?;
    // The model writes both parts, so a second bracket leaves the folder's name in doubt.
    let is_clear = note.starts_with(starts[1]) || !about.contains(']');
    is_clear.then(|| (folder, about.trim().trim_start_matches('(').trim_end_matches(')')))
}

pub fn reason(input: &Value, names: &Arguments) -> Option<String> {
    some_text(named(input, &names.reason))
}

pub fn path(input: &Value, names: &Arguments) -> Option<String> {
    some_text(named(input, &names.path))
}

pub fn replaces_all(input: &Value, names: &Arguments) -> bool {
    input["replace_all"] == true || *named(input, &names.all) == true
}

/// The edits of an agent that sends no diff. There are none if the arguments leave any doubt.
pub fn edits(input: &Value, names: &Arguments) -> Vec<Edit> {
    if names.no_diff.iter().any(|sign| sign.shows_in(input)) {
        return Vec::new();
    }
    if let Some(patch) = named(input, &names.patch).as_str() {
        let mut edits = patch_edits(patch).unwrap_or_default();
        for edit in edits.iter_mut().filter(|_| names.patch_drops_last_newline) {
            if let Change::Write { text } = &mut edit.change {
                text.pop();
            }
        }
        return edits;
    }
    // A list of files says more than the hunks, which are then of several files.
    let hunks =
        some_text(named(input, &names.hunks)).filter(|_| named(input, &names.files).is_null());
    if let Some((path, hunks)) = path(input, names).zip(hunks) {
        return vec![Edit { path, change: Change::Patch { hunks, move_to: None } }];
    }
    let given = |name| named(input, name).as_str().map(str::to_owned);
    let change = match (given(&names.old), given(&names.new), given(&names.text)) {
        (Some(old), Some(new), text) if text.as_ref().is_none_or(|text| *text == new) => {
            Change::Replace { old, new, all: replaces_all(input, names) }
        }
        (None, _, Some(text)) => Change::Write { text },
        _ => return Vec::new(),
    };
    path(input, names).map(|path| Edit { path, change }).into_iter().collect()
}

/// Corrects the agent's diffs, which tell a deletion as an emptied file and a move as an edit of
/// its destination.
pub fn correct_by_files(edits: &mut Vec<Edit>, input: &Value, names: &Arguments) {
    for file in list(named(input, &names.files)) {
        let Some(path) = some_text(&file["filePath"]) else { continue };
        let move_to = some_text(&file["movePath"]);
        let told_as = move_to.clone().unwrap_or_else(|| path.clone());
        let change = match text(&file["type"]) {
            "delete" => Change::Delete { text: None },
            "move" => {
                let patch = text(&file["patch"]);
                let hunks = patch.find("\n@@").map_or("", |at| &patch[at + 1..]);
                Change::Patch { hunks: hunks.to_owned(), move_to }
            }
            _ => continue,
        };
        match edits.iter_mut().find(|edit| edit.path == told_as) {
            Some(edit) => *edit = Edit { path, change },
            None => edits.push(Edit { path, change }),
        }
    }
}

/// Reads a patch in OpenAI's format. It gives nothing if a line is not understood, since that
/// line might name another file.
pub fn patch_edits(patch: &str) -> Option<Vec<Edit>> {
    let mut edits: Vec<Edit> = Vec::new();
    for line in patch.trim().lines() {
        let header = line.strip_prefix("*** ").map(|rest| rest.split_once(": ").ok_or(rest));
        let mut begin = |path: &str, change| edits.push(Edit { path: path.trim().into(), change });
        match header {
            Some(Err("Begin Patch" | "End Patch" | "End of File")) => {}
            Some(Ok(("Add File", path))) => begin(path, Change::Write { text: String::new() }),
            Some(Ok(("Delete File", path))) => begin(path, Change::Delete { text: None }),
            Some(Ok(("Update File", path))) => {
                begin(path, Change::Patch { hunks: String::new(), move_to: None });
            }
            Some(Ok(("Move to", path))) => match &mut edits.last_mut()?.change {
                Change::Patch { move_to: to @ None, .. } => *to = Some(path.trim().into()),
                _ => return None,
            },
            Some(_) => return None,
            None if line.trim_start().starts_with("*** ") => return None,
            None => match &mut edits.last_mut()?.change {
                Change::Write { text } => text.extend([line.strip_prefix('+')?, "\n"]),
                Change::Patch { hunks, .. } => hunks.extend([line, "\n"]),
                _ => return None,
            },
        }
    }
    Some(edits)
}
