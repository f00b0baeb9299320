//! An agent's settings files in a project, and those by which it may not wait for our answer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::config::{root_of, tilde};
use crate::profile::Profile;

/// The folders in which an agent looks for a project's settings.
pub fn tops(folder: &Path) -> Vec<PathBuf> {
    [folder.to_owned()].into_iter().chain(root_of(folder).filter(|root| root != folder)).collect()
}

/// `None` if the file is missing or blank.
pub fn read(file: &Path) -> Option<Result<Value, json5::Error>> {
    let bytes = std::fs::read(file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    (!text.trim().is_empty()).then(|| json5::from_str(&text))
}

/// The first key of these settings that may answer in the user's place.
pub fn answering_key(settings: &Value, profile: &Profile) -> Option<String> {
    let is_set = |value: &Value| value.as_array().is_none_or(|entries| !entries.is_empty());
    let mut pointers = profile.asking.project_settings.answering.iter();
    let pointer = pointers.find(|it| settings.pointer(it).is_some_and(is_set))?;
    Some(pointer[1..].replace('/', "."))
}

/// For each profile that has such a setting here, where it is. Which agent runs is not yet known.
pub fn answering(folder: &Path, home: Option<&Path>) -> BTreeMap<String, String> {
    let mut tops = tops(folder);
    // In the home folder, the same files are the user's own.
    tops.retain(|top| Some(top.as_path()) != home);
    let find = |profile: &Profile| {
        let names = &profile.asking.project_settings.files;
        let mut files = tops.iter().flat_map(|top| names.iter().map(|name| top.join(name)));
        let found = files.find_map(|file| match read(&file)? {
            Ok(settings) => {
                Some(format!("`{}` in {}", answering_key(&settings, profile)?, tilde(&file)))
            }
            Err(_) => Some(format!("{}, which is not JSON,", tilde(&file))),
        })?;
        Some((profile.name.clone(), found))
    };
    Profile::presets().filter_map(find).collect()
}
