//! A data folder on a small disk of its own, which really fills up.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use crate::support::scene::*;
use crate::support::{Home, until};

const INSIDE: &str = "WATCHDECK_TEST_MAY_MOUNT";

/// Runs the calling test again where it may mount, and tells whether this is that run.
fn may_mount() -> bool {
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let output = Command::new("unshare")
        .args(["--map-root-user", "--mount"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", std::thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && said.contains("1 passed"), "{said}");
    false
}

struct SmallDisk(PathBuf);

impl SmallDisk {
    fn under(home: &Home) -> SmallDisk {
        let data = home.root.join("deck/data");
        fs::create_dir(&data).unwrap();
        let options = ["-t", "tmpfs", "-o", "size=24m", "small"];
        assert!(Command::new("mount").args(options).arg(&data).status().unwrap().success());
        SmallDisk(data)
    }

    fn free(&self) -> u64 {
        let disk = rustix::fs::statvfs(&self.0).unwrap();
        disk.f_bavail * disk.f_frsize
    }

    /// Takes every byte that is left, as another program would.
    fn fill(&self) {
        let mut file = File::options().append(true).create(true).open(self.0.join("x")).unwrap();
        while file.write_all(&[1; 4096]).is_ok() {}
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}

fn kilobytes(count: usize) -> String {
    let number = |n: usize| format!("{:09x} ", n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 28);
    (0..count)
        .flat_map(|line| (0..100).map(move |n| number(100 * line + n)).chain(["\n\n".into()]))
        .collect()
}

/// Session 1 is stopped, and has checkpoints and 6 MB of text.
fn with_a_large_session(home: &Home) {
    home.repository(&[("a.txt", "one\n")]);
    let agent = Agent::acp(home);
    home.write("a.txt", "two\n");
    agent.say(&kilobytes(6000));
    agent.done_using(100, 10);
    home.wait("1");
    home.ok(&["stop", "1"]);
}

#[test]
#[ignore = "it needs user namespaces"]
fn rm_frees_a_full_disk_and_the_other_session_loses_nothing() {
    if !may_mount() {
        return;
    }
    let home = home();
    let disk = SmallDisk::under(&home);
    with_a_large_session(&home);
    let mut other = Agent::acp(&home);
    disk.fill();
    let (piece, mut said) = (kilobytes(300), String::new());
    until("the disk is full", || {
        other.say(&piece);
        said += &piece;
        other.hears_nothing();
        home.ok(&["show", "2"]);
        disk.fill();
        !home.json(&["hub", "status"])["trouble"].is_null()
    });
    has(&home.fails(&["send", "2", "refused"]), "watchdeck rm");

    home.ok(&["rm", "1"]);
    assert!(!home.root.join("deck/data/checkpoints/1").exists());
    home.ok(&["send", "2", "next"]);
    other.done();
    assert_eq!(other.prompted(), "next");
    assert!(home.ok(&["export", "2"]).contains(said.trim_end()), "text was lost");
    home.fails(&["show", "1"]);
    assert_eq!(column(&home.json(&["cost"]), "/tokens/input")[0], 100);
    home.ok(&["hub", "stop"]);
}

#[test]
#[ignore = "it needs user namespaces"]
fn a_hub_starts_on_a_full_disk_for_gc_and_rm() {
    if !may_mount() {
        return;
    }
    let home = home();
    let disk = SmallDisk::under(&home);
    with_a_large_session(&home);
    home.ok(&["hub", "stop"]);
    disk.fill();
    assert_eq!(column(&home.json(&["gc", "--days", "0", "--yes"]), "/removed")[0], true);
    disk.fill();
    home.ok(&["rm", "1"]);
    assert!(disk.free() > 5_000_000, "{} bytes are free", disk.free());
    home.ok(&["hub", "stop"]);
}

#[test]
#[ignore = "it needs user namespaces"]
fn the_session_that_has_filled_the_disk_can_be_stopped_and_removed() {
    if !may_mount() {
        return;
    }
    let home = home();
    let disk = SmallDisk::under(&home);
    home.repository(&[("a.txt", "one\n")]);
    let agent = Agent::acp(&home);
    let text = kilobytes(500);
    while home.json(&["hub", "status"])["trouble"].is_null() {
        agent.say(&text);
        agent.hears_nothing();
        home.ok(&["show", "1"]);
    }
    // This is more than any room that may yet turn up.
    (0..20).for_each(|_| agent.say(&text));
    home.run(&["stop", "1"]);
    shows(&home, "1", "/state", "stopped");
    home.ok(&["rm", "1"]);
    assert!(disk.free() > 20_000_000, "{} bytes are free", disk.free());
    assert_eq!(home.json(&["hub", "status"])["trouble"], serde_json::Value::Null);
    home.ok(&["hub", "stop"]);
    assert_eq!(home.json(&["ls", "--all"]), serde_json::json!([]));
}
