//! What `outside on` and `outside off` do to the user's files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::Home;

const CLAUDE: &str =
    "{\r\n\t\"model\": \"opus\",\r\n\t\"hooks\": {\"PermissionRequest\": [{\"hooks\": []}]}\r\n}";
const GEMINI: &str = "// Mine\n{\n    \"theme\": \"dark\" // for now\n}\n";

/// Each file with its text, and each folder, but for the data folder.
fn everything(folder: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if !path.ends_with("deck/data") {
            if path.is_dir() {
                found.extend(everything(&path));
            }
            found.insert(path.clone(), fs::read_to_string(path).unwrap_or_default());
        }
    }
    found
}

fn with_settings() -> Home {
    let home = Home::new();
    home.config("# Mine\n[ui]\nmouse = false");
    for folder in [".claude", ".gemini", ".codex", ".config/opencode", "dotfiles"] {
        fs::create_dir_all(home.root.join(folder)).unwrap();
    }
    fs::write(home.root.join("dotfiles/claude.json"), CLAUDE).unwrap();
    symlink("../dotfiles/claude.json", home.root.join(".claude/settings.json")).unwrap();
    fs::write(home.root.join(".gemini/settings.json"), GEMINI).unwrap();
    home
}

fn states(home: &Home) -> Vec<Value> {
    home.json(&["outside", "status"])["agents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["state"].clone())
        .collect()
}

#[test]
fn on_shows_all_that_it_adds_and_off_gives_back_every_byte() {
    let home = with_settings();
    let before = everything(&home.root);
    let unconfirmed = home.run(&["outside", "on"]);
    assert_eq!(unconfirmed.status.code(), Some(1));
    assert_eq!(everything(&home.root), before);

    let shown = String::from_utf8(unconfirmed.stdout).unwrap();
    home.ok(&["outside", "on", "--yes"]);
    let after = everything(&home.root);
    for (path, text) in
        after.iter().filter(|(path, _)| !path.starts_with(home.root.join("dotfiles")))
    {
        let old = before.get(path).map_or("", String::as_str);
        let name = path.strip_prefix(&home.root).unwrap().display().to_string();
        assert!(text == old || shown.contains(&name), "{name} is not named in:\n{shown}");
        let words = text.split(|it: char| it.is_whitespace() || "\",:{}[]".contains(it));
        words.for_each(|word| {
            assert!(old.contains(word) || shown.contains(word), "{word} in {name}")
        });
    }
    assert!(home.root.join(".claude/settings.json").is_symlink());
    let claude: Value =
        serde_json::from_str(&after[&home.root.join("dotfiles/claude.json")]).unwrap();
    assert_eq!(claude["hooks"]["PermissionRequest"].as_array().unwrap().len(), 2);
    assert_eq!(states(&home), ["ready"; 4]);

    home.ok(&["outside", "on", "--yes"]);
    assert_eq!(everything(&home.root), after);
    home.ok(&["outside", "off"]);
    assert_eq!(everything(&home.root), before);
    assert_eq!(states(&home), ["missing", "ready", "missing", "missing"]);
}

#[test]
fn off_keeps_what_was_changed_meanwhile_and_removes_what_on_had_to_make() {
    let home = Home::new();
    home.config("");
    let mut expected = everything(&home.root);
    home.ok(&["outside", "on", "--yes"]);
    let file = home.root.join(".claude/settings.json");
    let mut settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    settings["model"] = "opus".into();
    settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"] = "/moved/watchdeck".into();
    fs::write(&file, format!("{settings:#}")).unwrap();
    assert_eq!(states(&home)[0], "outdated");

    home.ok(&["outside", "off"]);
    expected.insert(home.root.join(".claude"), String::new());
    expected.insert(file, "{\n  \"model\": \"opus\"\n}".into());
    assert_eq!(everything(&home.root), expected);
}

#[test]
fn a_file_that_cannot_be_read_or_written_is_named_and_left_alone() {
    let home = with_settings();
    let (gemini, claude) =
        (home.root.join(".gemini/settings.json"), home.root.join("dotfiles/claude.json"));
    fs::write(&gemini, "{\"theme\": }").unwrap();
    fs::set_permissions(&claude, fs::Permissions::from_mode(0o444)).unwrap();
    let said = home.fails(&["outside", "on", "--yes"]);
    assert!(said.contains(".gemini/settings.json was left alone, since it is not JSON"), "{said}");
    assert!(said.contains(".claude/settings.json was left alone, since it is read-only"), "{said}");
    assert_eq!(fs::read_to_string(gemini).unwrap(), "{\"theme\": }");
    assert_eq!(fs::read_to_string(claude).unwrap(), CLAUDE);
    assert_eq!(states(&home), ["unusable", "ready", "unusable", "ready"]);
    home.ok(&["outside", "off"]);
}

#[test]
fn settings_that_turn_hooks_off_are_not_called_set_up() {
    let home = with_settings();
    home.ok(&["outside", "on", "--yes"]);
    let switches = [
        (".claude/settings.json", r#"{"disableAllHooks": true,"#),
        (".gemini/settings.json", r#"{"hooksConfig": {"enabled": false},"#),
    ];
    for (file, switch) in switches.map(|(file, switch)| (home.root.join(file), switch)) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replacen('{', switch, 1)).unwrap();
    }
    assert_eq!(states(&home), ["unusable", "ready", "unusable", "ready"]);
    assert!(home.ok(&["outside", "status"]).contains("`disableAllHooks` turns all hooks off"));
    assert_eq!(home.ok(&["outside", "off"]).matches("Removed").count(), 3);
}

#[test]
fn off_removes_the_hooks_though_the_config_has_a_mistake() {
    let home = with_settings();
    home.ok(&["outside", "on", "--yes"]);
    home.config("[ui");
    assert!(home.fails(&["outside", "off"]).contains("config.toml"));
    assert_eq!(fs::read_to_string(home.root.join(".claude/settings.json")).unwrap(), CLAUDE);
}
