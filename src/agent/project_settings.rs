//! Finds the settings of a project by which its agent may not wait for our answer.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::config::{root_of, tilde};
use crate::profile::Profile;

/// For each profile that has such a setting here, where it is. Which agent runs is not yet known.
pub fn answering(folder: &Path, home: Option<&Path>) -> BTreeMap<String, String> {
    let root = root_of(folder);
    // In the home folder, the same files are the user's own.
    let tops = [Some(folder), root.as_deref()].into_iter().flatten();
    let tops = Vec::from_iter(tops.filter(|top| Some(*top) != home));
    let find = |profile: &Profile| {
        let settings = &profile.asking.project_settings;
        let mut files = tops.iter().flat_map(|top| settings.files.iter().map(|it| top.join(it)));
        let found = files.find_map(|file| first_key(&file, &settings.answering))?;
        Some((profile.name.clone(), found))
    };
    Profile::presets().filter_map(find).collect()
}

fn first_key(file: &Path, pointers: &[String]) -> Option<String> {
    let bytes = std::fs::read(file).ok()?;
    let (file, text) = (tilde(file), String::from_utf8_lossy(&bytes));
    let Ok(settings) = json5::from_str::<Value>(&text) else {
        return (!text.trim().is_empty()).then(|| format!("{file}, which is not JSON,"));
    };
    let is_set = |value: &Value| value.as_array().is_none_or(|entries| !entries.is_empty());
    let pointer = pointers.iter().find(|it| settings.pointer(it).is_some_and(is_set))?;
    Some(format!("`{}` in {file}", pointer[1..].replace('/', ".")))
}
