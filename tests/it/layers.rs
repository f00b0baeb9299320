//! The layers of `docs/architecture.md`, held against the source.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. A module imports only from later rows, so no cycle can form.
const LAYERS: &[&[&str]] = &[
    &["entry", "fuzz"],
    &["ui", "cli", "mcp_server", "demo", "hub"],
    &["client"],
    &["api"],
    &["mcp_client", "worktree", "journal", "bill", "outside"],
    &["agent"],
    &["config"],
    &["profile"],
    &["session"],
    &["rules", "cost", "diff", "rpc"],
    &["text", "ids", "platform", "testing"],
];

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each Rust file at or below this path of `src`, with its code and no comments.
fn files(path: &str) -> Vec<(String, String)> {
    let full = source().join(path);
    if full.is_dir() {
        let names = fs::read_dir(full).unwrap().map(|entry| entry.unwrap().file_name());
        let below = |name: std::ffi::OsString| Path::new(path).join(name).display().to_string();
        return names.flat_map(|name| files(&below(name))).collect();
    }
    let text =
        if path.ends_with(".rs") { fs::read_to_string(full).unwrap() } else { return Vec::new() };
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    vec![(path.to_owned(), code.collect::<Vec<_>>().join("\n"))]
}

fn word_at_start(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap()
}

/// The top-level modules that this code names, as `crate::a` or `crate::{a, b::c}`.
fn imports(code: &str) -> BTreeSet<&str> {
    let mut found = BTreeSet::new();
    for rest in code.split("crate::").skip(1) {
        let Some(group) = rest.strip_prefix('{') else {
            found.insert(word_at_start(rest));
            continue;
        };
        let mut depth = 0;
        for item in group.split(';').next().unwrap().split(',') {
            if depth == 0 {
                found.insert(word_at_start(item.trim_start()));
            }
            depth += item.matches('{').count() as i32 - item.matches('}').count() as i32;
        }
    }
    found.remove("");
    found
}

fn wrong_imports(path: &str, code: &str) -> Vec<String> {
    let module = word_at_start(path);
    let row = |name: &str| LAYERS.iter().position(|layer| layer.contains(&name));
    let own = row(module).unwrap_or_else(|| panic!("{module} has no layer; give it one in LAYERS"));
    let is_wrong = |name: &&str| *name != module && row(name).is_some_and(|theirs| theirs <= own);
    imports(code)
        .into_iter()
        .filter(is_wrong)
        .map(|name| format!("{path} imports {name}"))
        .collect()
}

#[track_caller]
fn assert_none_has(files: impl IntoIterator<Item = (String, String)>, banned: &[&str]) {
    let files = Vec::from_iter(files);
    assert!(!files.is_empty());
    for (path, code) in files {
        let found = Vec::from_iter(banned.iter().filter(|word| code.contains(**word)));
        assert!(found.is_empty(), "{path} has {found:?}");
    }
}

fn files_outside(modules: &[&str]) -> impl Iterator<Item = (String, String)> {
    files("").into_iter().filter(|(path, _)| !modules.contains(&word_at_start(path)))
}

#[test]
fn every_import_points_down() {
    let wrong =
        files_outside(&["lib", "main"]).flat_map(|(path, code)| wrong_imports(&path, &code));
    assert_eq!(Vec::from_iter(wrong), [""; 0]);
}

#[test]
fn an_import_that_points_up_or_sideways_is_found() {
    assert_eq!(wrong_imports("cli/run.rs", "use crate::ui::App;"), ["cli/run.rs imports ui"]);
    let group = "use crate::{text::{a, b}, hub, ids};";
    assert_eq!(wrong_imports("api/mod.rs", group), ["api/mod.rs imports hub"]);
}

#[test]
fn the_session_has_no_clock_task_or_disk() {
    let banned = [
        "::now(",
        "Instant",
        "tokio",
        "thread::",
        "fs::",
        "File::",
        "std::process",
        "std::env",
        "Journal",
        "Store::",
        ".resolve(",
        "rules::judge",
        ".refresh(",
        ".canonicalize(",
    ];
    let code = files("hub/session").into_iter().chain(files("session"));
    assert_none_has(code.filter(|(path, _)| !path.contains("tests")), &banned);
}

#[test]
fn only_platform_knows_the_system() {
    assert_none_has(files_outside(&["platform"]), &["target_os", "\"/proc"]);
}

#[test]
fn each_library_stays_in_its_module() {
    assert_none_has(files_outside(&["ui"]), &["ratatui::"]);
    assert_none_has(files_outside(&["journal", "bill"]), &["rusqlite"]);
    assert_none_has(files_outside(&["mcp_client", "mcp_server"]), &["rmcp::"]);
    assert_none_has(files_outside(&["agent", "demo"]), &["agent_client_protocol_schema"]);
}
