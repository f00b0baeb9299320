//! Finds the agents' own permission lists, and says what importing them would add.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Env, read, variable};
use crate::rules::import::{Entry, claude_settings, codex_rules};
use crate::rules::{Action, Rule};
use crate::text::reveal;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Import {
    pub lists: Vec<List>,
    /// Why each of the files that could not be read was not.
    pub mistakes: Vec<String>,
    /// The rules that the config lacks.
    pub new_rules: Vec<Rule>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct List {
    pub file: PathBuf,
    pub entries: Vec<Entry>,
}

impl Import {
    /// The user's own lists, which hold everywhere.
    pub fn of_user(env: &Env, known: &[Rule]) -> Import {
        let set = |name| variable(env, name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = |name, usual| set(name).or_else(|| Some(set("HOME")?.join(usual)));
        let mut import = Import::default();
        if let Some(claude) = folder("CLAUDE_CONFIG_DIR", ".claude") {
            import.read(claude.join("settings.json"), |text| claude_settings(text, &claude));
        }
        if let Some(codex) = folder("CODEX_HOME", ".codex") {
            import.read_codex(&codex);
        }
        import.scoped(None, known)
    }

    /// A project's lists, which anyone who commits to it may have written. They hold only there.
    pub fn of_project(project: &Path, known: &[Rule]) -> Import {
        let mut import = Import::default();
        for name in ["settings.json", "settings.local.json"] {
            // A path from the project's top is one from the folder of a session that starts there.
            let file = project.join(".claude").join(name);
            import.read(file, |text| claude_settings(text, Path::new(".")));
        }
        import.read_codex(&project.join(".codex"));
        import.scoped(Some(project), known)
    }

    fn read_codex(&mut self, folder: &Path) {
        let entries = std::fs::read_dir(folder.join("rules")).into_iter().flatten().flatten();
        let mut files: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|ending| ending == "rules"));
        files.sort();
        for file in files {
            self.read(file, |text| Ok(codex_rules(text)));
        }
    }

    fn read(&mut self, file: PathBuf, translate: impl Fn(&str) -> Result<Vec<Entry>, String>) {
        let in_file = |cause| super::Mistake::in_file(&file, cause);
        match read(&file).and_then(|text| translate(&text).map_err(in_file)) {
            Ok(entries) if entries.is_empty() => {}
            Ok(entries) => self.lists.push(List { file, entries }),
            Err(mistake) => self.mistakes.push(mistake.to_string()),
        }
    }

    fn scoped(mut self, project: Option<&Path>, known: &[Rule]) -> Import {
        let entries = self.lists.iter_mut().flat_map(|list| &mut list.entries);
        for rule in entries.flat_map(|entry| entry.outcome.iter_mut().flatten()) {
            rule.project = project.map(Path::to_owned);
            let is_it = |other: &Rule| other.is_like(rule) && (rule.exact || !other.exact);
            if !known.iter().chain(&self.new_rules).any(is_it) {
                self.new_rules.push(rule.clone());
            }
        }
        self
    }

    /// What becomes of one entry, in words.
    pub fn outcome(&self, entry: &Entry) -> String {
        let rules = match &entry.outcome {
            Ok(rules) => rules,
            Err(note) => return format!("not imported: {note}"),
        };
        let words = |rule: &Rule| match rule.remark() {
            _ if !self.new_rules.contains(rule) => format!("{} (you have it)", rule.pattern),
            _ if rule.exact || rule.is_wide() => format!("{} ({})", rule.pattern, rule.remark()),
            _ => rule.pattern.to_string(),
        };
        let note = if entry.is_narrowed() { " (not a longer last word)" } else { "" };
        rules.iter().map(words).collect::<Vec<_>>().join(", ") + note
    }

    /// What the user must know before they import it.
    pub fn cautions(&self) -> Vec<String> {
        let entries = || self.lists.iter().flat_map(|list| &list.entries);
        let lost = entries().filter(|it| it.action != Action::Allow && it.outcome.is_err()).count();
        let lost = (lost > 0).then(|| {
            let entries = if lost == 1 { "entry is" } else { "entries are" };
            format!(
                "{lost} deny or ask {entries} not imported, and will not hold for other agents."
            )
        });
        let narrowed = entries().filter(|entry| entry.is_narrowed()).map(|entry| {
            let written = reveal(&entry.written);
            format!("{written} becomes a rule of whole words. For other agents, add one for each longer word that you mean.")
        });
        self.mistakes.iter().cloned().chain(lost).chain(narrowed).collect()
    }
}
