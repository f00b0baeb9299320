//! What `outside on` adds to the agents' settings, and `outside off` takes away again.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::homes::home_in;
use super::json_edit;
use crate::config::{Env, Paths, find_program, outside_switch, tilde};
use crate::platform::{own_program, replace_file};
use crate::session::Native;

const PLUGIN: &str = include_str!("../../assets/outside/opencode.js");
const GEMINI_EVENTS: [&str; 5] =
    ["SessionStart", "BeforeAgent", "Notification", "AfterAgent", "SessionEnd"];
/// A request may wait for its person this many seconds.
const CLAUDE_HOOK_SECONDS: u32 = 7 * 24 * 60 * 60;
const NEW_FILE: &str = "{}\n";
const READ_ONLY: &str = "it is read-only";

pub const CONSEQUENCES: &str = "Your rules then answer those sessions' requests too, and the hub \
    stays up. A command that one of their agents runs may only read from watchdeck.";

/// One agent's settings folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Home {
    pub native: Native,
    pub folder: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
struct Added {
    home: Home,
    /// These files and folders were not there before, the innermost first.
    made_paths: Vec<PathBuf>,
    /// These keys of the settings were not there before, the outermost first.
    made_keys: Vec<Vec<String>>,
}

/// All that has been added, which is kept in the data folder.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    added: Vec<Added>,
}

impl Record {
    /// Without a record our entries are still found, and only what held them stays behind.
    pub fn load(paths: &Paths) -> Record {
        let text = std::fs::read(paths.outside_record()).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    pub fn folders_of(self, native: Native) -> impl Iterator<Item = PathBuf> {
        self.added.into_iter().filter(move |it| it.home.native == native).map(|it| it.home.folder)
    }

    fn save(&self, paths: &Paths) -> Result<(), String> {
        let file = paths.outside_record();
        let saved = match self.added.is_empty() {
            true => remove(&file),
            false => paths
                .create_data()
                .and_then(|()| replace_file(&file, &format!("{:#}\n", json!(self)))),
        };
        saved.map_err(|error| format!("Cannot write {}: {error}", tilde(&file)))
    }
}

/// How far an agent is set up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// It has all that this watchdeck would add, or needs nothing.
    Ready,
    /// It has an entry of ours that names another program, or is of another release.
    Outdated,
    Missing,
    /// Its file cannot be read or written, or turns all hooks off.
    Unusable(String),
}

/// One part of what the user is shown before they agree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub heading: String,
    pub text: String,
}

pub struct Setup<'a> {
    paths: &'a Paths,
    env: &'a Env,
}

impl<'a> Setup<'a> {
    pub fn new(paths: &'a Paths, env: &'a Env) -> Setup<'a> {
        Setup { paths, env }
    }

    /// The agents that are on this machine. With none, all are set up for whichever comes.
    pub fn homes(&self) -> Vec<Home> {
        let home = |native| Some(Home { native, folder: home_in(native, self.env)? });
        let all = Vec::from_iter(Native::ALL.into_iter().filter_map(home));
        let is_here = |home: &&Home| {
            home.folder.is_dir()
                || find_program(home.native.name(), self.env, Path::new("/")).is_some()
        };
        let here = Vec::from_iter(all.iter().filter(is_here).cloned());
        if here.is_empty() { all } else { here }
    }

    /// These, and the ones that were set up with other variables.
    pub fn known_homes(&self) -> Vec<Home> {
        let mut homes = self.homes();
        for Added { home, .. } in Record::load(self.paths).added {
            if !homes.contains(&home) {
                homes.push(home);
            }
        }
        homes
    }

    pub fn standing(&self, home: &Home) -> Standing {
        let look = || -> Result<Standing, String> {
            let Some(file) = home.file() else { return Ok(Standing::Ready) };
            let Some(text) = read(&file)? else { return Ok(Standing::Missing) };
            if home.native == Native::Opencode {
                return match is_our_plugin(&text) {
                    true if text == self.plugin() => Ok(Standing::Ready),
                    true => Ok(Standing::Outdated),
                    false => Err("it is not the file that watchdeck writes".into()),
                };
            }
            if let Some(setting) = home.hooks_off_by(&parsed(&text)) {
                return Err(format!("its `{setting}` turns all hooks off"));
            }
            let entry = self.entry(home.native);
            let (mut current, mut ours) = (0, 0);
            for event in home.events() {
                json_edit::add(or_empty(&text), &["hooks", event], &entry)?;
                let items = json_edit::items(or_empty(&text), &["hooks", event])?;
                current += usize::from(items.iter().any(|it| parsed(it) == entry));
                ours += items.iter().filter(|it| self.is_ours(it, home.native)).count();
            }
            Ok(match ours {
                0 => Standing::Missing,
                _ if current == home.events().len() => Standing::Ready,
                _ => Standing::Outdated,
            })
        };
        match look().unwrap_or_else(Standing::Unusable) {
            Standing::Missing | Standing::Outdated
                if home.file().is_some_and(|it| is_read_only(&it)) =>
            {
                Standing::Unusable(READ_ONLY.into())
            }
            standing => standing,
        }
    }

    /// Exactly what [`Setup::add`] and the switch in our own config would write.
    pub fn preview(&self, is_on: bool) -> Vec<Part> {
        let part = |home: Home| {
            let (name, file) = (home.native, tilde(&home.file().unwrap_or(home.folder.clone())));
            let (heading, text) = match (self.standing(&home), name) {
                (Standing::Unusable(cause), _) => {
                    (format!("{name}: {file} is left alone, since {cause}."), None)
                }
                (_, Native::Codex) => (
                    format!("{name}: nothing is added. Its daemon in {file} is joined as a guest."),
                    None,
                ),
                (Standing::Ready, _) => (format!("{name}: {file} has its part already."), None),
                (_, Native::Opencode) => {
                    let caveat = "opencode loads it at its next start, and installs a package from npm for it";
                    (format!("{name}: the new file {file}. {caveat}."), Some(self.plugin()))
                }
                _ => {
                    let lists =
                        Vec::from_iter(home.events().iter().map(|event| format!("hooks.{event}")));
                    let heading =
                        format!("{name}: in {file}, this entry under {}.", lists.join(", "));
                    (heading, Some(format!("{:#}", self.entry(name))))
                }
            };
            Part { heading, text: text.unwrap_or_default() }
        };
        let heading = format!("watchdeck: in {}.", tilde(&self.paths.config));
        let switch = (!is_on).then(|| Part { heading, text: outside_switch::TABLE.into() });
        switch.into_iter().chain(self.homes().into_iter().map(part)).collect()
    }

    /// Returns a complaint for each file that was left alone.
    pub fn add(&self) -> Vec<String> {
        let mut record = Record::load(self.paths);
        let add =
            |home: Home| self.add_to(&home, &mut record).err().map(|cause| home.complaint(&cause));
        self.homes().into_iter().filter_map(add).collect()
    }

    fn add_to(&self, home: &Home, record: &mut Record) -> Result<(), String> {
        let standing = self.standing(home);
        if let Standing::Unusable(cause) = standing {
            return Err(cause);
        }
        let known = record.added.iter().position(|added| added.home == *home);
        let new = || Added { home: home.clone(), made_paths: Vec::new(), made_keys: Vec::new() };
        let mut added = known.map_or_else(new, |index| record.added.remove(index));
        let file = home.file().filter(|_| standing != Standing::Ready);
        let text = file.as_ref().map(|file| self.text_with_ours(file, &mut added)).transpose();
        record.added.push(added);
        // The record comes first, so that nothing is added which could not be found again.
        record.save(self.paths)?;
        file.zip(text?).map_or(Ok(()), |(file, text)| write(&file, &text))
    }

    fn text_with_ours(&self, file: &Path, added: &mut Added) -> Result<String, String> {
        let missing = file.ancestors().take_while(|path| path.symlink_metadata().is_err());
        let earlier =
            std::mem::replace(&mut added.made_paths, missing.map(Path::to_owned).collect());
        added.made_paths.extend(earlier);
        let home = &added.home;
        if home.native == Native::Opencode {
            return Ok(self.plugin());
        }
        let mut text = self.without_ours(or_empty(&read(file)?.unwrap_or_default()), home)?;
        for event in home.events().iter().rev() {
            let (keys, had);
            keys = ["hooks", event];
            (text, had) = json_edit::add(&text, &keys, &self.entry(home.native))?;
            let made = (had + 1..=keys.len())
                .map(|depth| keys[..depth].iter().map(|it| it.to_string()).collect());
            added.made_keys.extend(made);
        }
        Ok(text)
    }

    /// Returns the files that were changed, and a complaint for each that could not be.
    pub fn remove(&self) -> (Vec<PathBuf>, Vec<String>) {
        let (mut record, mut changed, mut complaints) =
            (Record::load(self.paths), Vec::new(), Vec::new());
        // A folder that was made for one agent may hold another's, so the last goes first.
        for home in self.known_homes().into_iter().rev() {
            let added = record.added.iter().find(|added| added.home == home);
            match self.remove_from(&home, added) {
                Ok(has_changed) => {
                    changed.extend(home.file().filter(|_| has_changed));
                    record.added.retain(|added| added.home != home);
                }
                Err(cause) if added.is_some() => complaints.push(home.complaint(&cause)),
                Err(_) => {}
            }
        }
        complaints.extend(record.save(self.paths).err());
        changed.reverse();
        (changed, complaints)
    }

    fn remove_from(&self, home: &Home, added: Option<&Added>) -> Result<bool, String> {
        let Some(file) = home.file() else { return Ok(false) };
        let Some(before) = read(&file)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(false);
        };
        let made_paths = added.map_or(&[][..], |added| &added.made_paths);
        let after = match home.native {
            Native::Opencode => {
                Some(before.clone()).filter(|text| !text.contains(&self.socket_literal()))
            }
            _ => {
                let mut text = self.without_ours(&before, home)?;
                for keys in added.into_iter().flat_map(|added| added.made_keys.iter().rev()) {
                    text =
                        json_edit::prune(&text, &Vec::from_iter(keys.iter().map(String::as_str)))?;
                }
                Some(text).filter(|text| text != NEW_FILE || !made_paths.contains(&file))
            }
        };
        match &after {
            Some(text) if *text == before => return Ok(false),
            Some(text) => write(&file, text)?,
            None => remove(&file).map_err(|error| format!("it cannot be removed ({error})"))?,
        }
        made_paths.iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
        Ok(true)
    }

    fn without_ours(&self, text: &str, home: &Home) -> Result<String, String> {
        let mut text = text.to_owned();
        for event in home.events() {
            let keys = ["hooks", event];
            while let Some(index) =
                json_edit::items(&text, &keys)?.iter().position(|it| self.is_ours(it, home.native))
            {
                text = json_edit::remove_item(&text, &keys, index)?;
            }
        }
        // Reading it once more shows that no removal has broken it.
        json_edit::items(&text, &[]).map(drop).map(|()| text)
    }

    fn socket(&self) -> String {
        self.paths.outside_socket().display().to_string()
    }

    fn socket_literal(&self) -> String {
        json!(self.socket()).to_string()
    }

    fn plugin(&self) -> String {
        PLUGIN.replace("\"{socket}\"", &self.socket_literal())
    }

    fn entry(&self, native: Native) -> Value {
        let (program, socket) = (own_program().display().to_string(), self.socket());
        let hook = match native {
            Native::Claude => {
                let args = ["hook", "claude", &socket];
                json!({"type": "command", "command": program, "args": args, "timeout": CLAUDE_HOOK_SECONDS})
            }
            // Gemini lets a hook that fails block the prompt, as a missing program would.
            _ => {
                let line =
                    shlex::try_join([&program, "hook", "gemini", &socket]).unwrap_or_default();
                let command = format!("{line} $PPID 2>/dev/null || true");
                json!({"type": "command", "name": "watchdeck", "command": command})
            }
        };
        json!({"hooks": [hook]})
    }

    /// Whether an entry is one hook alone that reaches this data folder, by whichever program.
    fn is_ours(&self, entry: &str, native: Native) -> bool {
        let entry = parsed(entry);
        let Some([hook]) = entry["hooks"].as_array().map(Vec::as_slice) else { return false };
        let of_line = || Some(shlex::split(hook["command"].as_str()?)?.get(1..4)?.to_vec());
        let arguments = serde_json::from_value(hook["args"].clone()).ok().or_else(of_line);
        arguments.is_some_and(|it: Vec<String>| it == ["hook", native.name(), &self.socket()])
    }
}

impl Home {
    /// The file that gets something, unless the agent needs nothing.
    pub fn file(&self) -> Option<PathBuf> {
        match self.native {
            Native::Claude | Native::Gemini => Some(self.folder.join("settings.json")),
            Native::Opencode => Some(self.folder.join("plugins/watchdeck.js")),
            Native::Codex => None,
        }
    }

    fn events(&self) -> &'static [&'static str] {
        match self.native {
            Native::Claude => &["PermissionRequest"],
            Native::Gemini => &GEMINI_EVENTS,
            Native::Codex | Native::Opencode => &[],
        }
    }

    fn hooks_off_by(&self, settings: &Value) -> Option<&'static str> {
        match self.native {
            Native::Claude if settings["disableAllHooks"] == true => Some("disableAllHooks"),
            Native::Gemini if settings["hooksConfig"]["enabled"] == false => {
                Some("hooksConfig.enabled")
            }
            _ => None,
        }
    }

    fn complaint(&self, cause: &str) -> String {
        let file = tilde(&self.file().unwrap_or(self.folder.clone()));
        format!("{file} was left alone, since {cause}. Mend that, and do this again.")
    }
}

fn is_our_plugin(text: &str) -> bool {
    text.lines().next() == PLUGIN.lines().next()
}

fn parsed(entry: &str) -> Value {
    json5::from_str(entry).unwrap_or_default()
}

fn or_empty(text: &str) -> &str {
    if text.trim().is_empty() { NEW_FILE } else { text }
}

fn read(file: &Path) -> Result<Option<String>, String> {
    match std::fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| format!("it cannot be read as text ({error})")),
    }
}

fn is_read_only(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.permissions().readonly())
}

fn write(file: &Path, text: &str) -> Result<(), String> {
    if is_read_only(file) {
        return Err(READ_ONLY.into());
    }
    replace_file(file, text).map_err(|error| format!("it cannot be written ({error})"))
}

fn remove(file: &Path) -> io::Result<()> {
    match std::fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}
