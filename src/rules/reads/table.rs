//! The programs that only read, from `assets/rules/reads.toml`, which describes each key.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::scripts::First;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reader {
    pub flags: Options,
    pub values: Options,
    pub attached: Options,
    pub counts: bool,
    pub unclustered: bool,
    pub permutes: bool,
    pub operands: Operands,
    pub most: Option<usize>,
    pub needs: Options,
    pub lists_with: Options,
    pub first: Option<First>,
    pub first_in: Options,
    pub here: bool,
    pub search: Option<Search>,
    like: Option<String>,
    same: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Operands {
    #[default]
    Paths,
    /// Paths, or commits, perhaps with a path after a colon.
    Revisions,
    Text,
    Anything,
    None,
}

/// The options that decide which files of a folder a program shows.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// It enters folders only with one of these, if there are any.
    pub with: Options,
    pub follows_links: bool,
    pub follows_links_with: Options,
    pub names_only_with: Options,
    /// It leaves out hidden and ignored files, unless it has one of these.
    pub ignores_unless: Options,
    pub only: Options,
    pub skipping: Options,
    pub skipping_folders: Options,
    pub globs: Options,
    pub types: Options,
}

#[derive(Clone, Default, Deserialize)]
#[serde(from = "String")]
pub struct Options(pub Vec<String>);

impl From<String> for Options {
    fn from(words: String) -> Options {
        Options(words.split_whitespace().map(str::to_owned).collect())
    }
}

impl Options {
    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|known| known == option)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Each reader under its first words.
pub fn readers() -> &'static BTreeMap<String, Reader> {
    static READERS: LazyLock<BTreeMap<String, Reader>> = LazyLock::new(|| {
        let written: BTreeMap<String, Reader> =
            toml::from_str(include_str!("../../../assets/rules/reads.toml"))
                .expect("a built-in table");
        let mut readers = BTreeMap::new();
        for (name, entry) in &written {
            let mut reader = entry.clone();
            for model in
                std::iter::successors(Some(entry), |it| written.get(it.like.as_ref()?)).skip(1)
            {
                reader.flags.0.extend_from_slice(&model.flags.0);
                reader.values.0.extend_from_slice(&model.values.0);
                reader.attached.0.extend_from_slice(&model.attached.0);
            }
            reader.permutes |= name.starts_with("git ");
            readers.extend(entry.same.iter().chain([name]).map(|it| (it.clone(), reader.clone())));
        }
        readers
    });
    &READERS
}
