//! What released versions wrote and printed, and that this build keeps to it.
//!
//! Each folder in `tests/released` was recorded by `scripts/record_release.py` from one release's
//! binary. That script tells what happened in the sessions that these tests name.

mod carrying_on;
mod flags;
mod mcp_tools;
mod printed;
mod shapes;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use serde_json::Value;

use crate::support::Home;
use crate::support::scene::shows;

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");
/// Where the recorded home was.
const RECORDED_ROOT: &str = "/tmp/watchdeck-fixture";

/// The recording of one release.
struct Release {
    folder: PathBuf,
}

impl Release {
    fn all() -> Vec<Release> {
        let entries = fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path());
        let mut folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
        assert!(!folders.is_empty(), "{RELEASES} holds no release");
        folders.sort();
        folders.into_iter().map(|folder| Release { folder }).collect()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// A copy of its home, as the killed hub left it. No hub has opened it yet.
    fn home(&self) -> Home {
        let home = Home::new();
        let mut tar = Command::new("tar");
        tar.args(["--no-same-owner", "-xzpf"]).arg(self.folder.join("home.tar.gz"));
        assert!(tar.current_dir(&home.root).status().unwrap().success());

        let root = home.root.to_str().unwrap();
        for (path, _, bytes) in home.contents(&home.root) {
            let text = String::from_utf8(bytes).unwrap_or_default();
            if text.contains(RECORDED_ROOT) {
                fs::write(path, text.replace(RECORDED_ROOT, root)).unwrap();
            }
        }
        relocate_journal(&home.root.join("deck/data/journal.db"), root);
        home
    }

    #[track_caller]
    fn assert_kept(&self, faults: &[String]) {
        let release = self.folder.file_name().unwrap().display();
        assert!(faults.is_empty(), "this build departs from {release}:\n{}", faults.join("\n"));
    }
}

/// Replaces the recorded root in all text of a journal of any format.
fn relocate_journal(path: &Path, root: &str) {
    let db = Connection::open(path).unwrap();
    // The hub is to find the write-ahead log that a crash leaves.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).unwrap();
    let query = "SELECT t.name, c.name FROM pragma_table_list t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'";
    let mut query = db.prepare(query).unwrap();
    let columns = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
    let columns: Vec<(String, String)> = columns.map(Result::unwrap).collect();
    let mut changed = 0;
    for (table, column) in columns {
        let update = format!(
            r#"UPDATE "{table}" SET "{column}" = replace("{column}", ?1, ?2)
               WHERE typeof("{column}") = 'text' AND instr("{column}", ?1)"#
        );
        changed += db.execute(&update, [RECORDED_ROOT, root]).unwrap();
    }
    assert!(changed > 0, "the journal does not name {RECORDED_ROOT}");
}

/// Runs a test on a fresh copy of each release's home, unless git is too old.
fn with_each_home(name: &str, test: impl Fn(&Release, &Home)) {
    if Home::has_git_for(name) {
        for release in Release::all() {
            test(&release, &release.home());
        }
    }
}

/// Starts the hub, and waits for the checkpoint that it takes of the turn that the crash cut short.
fn recover(home: &Home) {
    shows(home, "crashed", "/changes/files", 1);
}

/// The objects of a command that prints one a line.
fn json_lines(text: &str) -> Value {
    text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
}

/// Shows that a check can fail: there is a fault, and it names this.
#[track_caller]
fn assert_caught(faults: &[String], what: &str) {
    assert!(faults.iter().any(|fault| fault.contains(what)), "no {what:?} in {faults:#?}");
}
