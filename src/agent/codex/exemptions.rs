//! Which commands Codex may run outside its sandbox without asking.
//!
//! Such a command looks on the wire exactly like one that the sandbox confines. So we read the
//! rule files that Codex reads, and take whatever we cannot read to exempt everything.

use std::collections::BTreeSet;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::wire::calls::{self, Params};
use super::wire::replies::{self, ConfigLayer, File};
use super::{Call, Codex};
use crate::agent::connection::Port;
use crate::rpc::Fault;

#[derive(Default)]
pub struct Exemptions {
    /// This many folders and files are still to be read. It is `None` until the config names them.
    unread: Option<usize>,
    covers_everything: bool,
    /// A command may be exempt if it has all the words of one of these.
    commands: Vec<BTreeSet<String>>,
}

impl Exemptions {
    pub fn may_cover(&self, command: &str) -> bool {
        let words = words(command);
        self.covers_everything
            || self.unread != Some(0)
            || self.commands.iter().any(|exempt| exempt.is_subset(&words))
    }

    pub fn has_any(&self) -> bool {
        self.covers_everything || !self.commands.is_empty()
    }

    pub fn add_command(&mut self, command: &str) {
        self.commands.push(words(command));
    }

    pub fn add_everything(&mut self) {
        self.covers_everything = true;
    }

    /// Rule files are programs. Only the one-line form that Codex itself writes is understood.
    fn add_rules(&mut self, text: &str) {
        let is_rule = |line: &&str| !line.is_empty() && !line.starts_with('#');
        for line in text.lines().map(str::trim).filter(is_rule) {
            match prefix_rule(line) {
                Some((prefix, "allow")) => self.add_command(&prefix.join(" ")),
                Some((_, "prompt" | "forbidden")) => {}
                _ => self.add_everything(),
            }
        }
    }

    fn count_one_read(&mut self) {
        self.unread = self.unread.map(|count| count.saturating_sub(1));
    }
}

/// The words and the decision of `prefix_rule(pattern=["git", "push"], decision="allow")`.
fn prefix_rule(line: &str) -> Option<(Vec<String>, &str)> {
    let arguments = line.strip_prefix("prefix_rule(pattern=")?.strip_suffix("\")")?;
    let (pattern, decision) = arguments.rsplit_once(", decision=\"")?;
    Some((serde_json::from_str(pattern).ok()?, decision))
}

/// Quoting, order and folders are dropped, so that no spelling of a command escapes a match.
fn words(command: &str) -> BTreeSet<String> {
    let unquoted = command.replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let words = unquoted.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Codex looks for rules beside each layer of its config.
fn rule_folder(layer: &ConfigLayer) -> Option<String> {
    let folder = match layer.name.dot_codex_folder.as_str() {
        "" => Path::new(&layer.name.file).parent()?,
        folder => Path::new(folder),
    };
    Some(folder.join("rules").display().to_string())
}

impl Codex {
    pub(super) fn find_rules(&mut self, layers: &[ConfigLayer], port: &mut Port) {
        let folders: BTreeSet<String> = layers.iter().filter_map(rule_folder).collect();
        self.exemptions.unread = (!folders.is_empty()).then_some(folders.len());
        for path in folders {
            self.call(calls::ReadFolder { path: path.clone() }, Call::RuleFolder(path), port);
        }
    }

    pub(super) fn read_rule_folder(
        &mut self,
        folder: &str,
        outcome: Result<Value, Fault>,
        port: &mut Port,
    ) {
        let entries = match outcome {
            Ok(result) => calls::ReadFolder::reply(&result).entries,
            Err(fault) => replies::is_file_missing(&fault).then(Vec::new),
        };
        let Some(entries) = entries else { return self.exemptions.add_everything() };
        for entry in entries.iter().filter(|entry| entry.file_name.ends_with(".rules")) {
            self.exemptions.unread = self.exemptions.unread.map(|count| count + 1);
            let path = format!("{folder}/{}", entry.file_name);
            self.call(calls::ReadFile { path }, Call::RuleFile, port);
        }
        self.exemptions.count_one_read();
    }

    pub(super) fn read_rule_file(&mut self, file: File) {
        match file.data_base64.and_then(|data| STANDARD.decode(data).ok()) {
            Some(bytes) => self.exemptions.add_rules(&String::from_utf8_lossy(&bytes)),
            None => self.exemptions.add_everything(),
        }
        self.exemptions.count_one_read();
    }
}
