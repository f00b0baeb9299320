//! Commands that destroy something, by their looks.

use super::scan::{program_name, resembles};

const DELETES: &str = "deletes files";
const DISCARDS: &str = "discards uncommitted work";
const REWRITES_REMOTE: &str = "rewrites or deletes a remote branch";
const ERASES: &str = "can erase data";
const TEARS_DOWN: &str = "deletes infrastructure";

const DESTRUCTIVE: &[(&[&str], &str)] = &[
    (&["rm", "-r"], "deletes folders and all they hold"),
    (&["rm"], DELETES),
    (&["unlink"], DELETES),
    (&["shred"], DELETES),
    (&["find", "-delete"], DELETES),
    (&["rsync", "--delete"], DELETES),
    (&["truncate"], ERASES),
    (&["dd"], ERASES),
    (&["wipefs"], ERASES),
    (&["dropdb"], ERASES),
    (&["git", "reset", "--hard"], DISCARDS),
    (&["git", "clean"], DISCARDS),
    (&["git", "restore"], DISCARDS),
    (&["git", "checkout", "--"], DISCARDS),
    (&["git", "checkout", "."], DISCARDS),
    (&["git", "checkout", "-f"], DISCARDS),
    (&["git", "stash", "drop"], DISCARDS),
    (&["git", "stash", "clear"], DISCARDS),
    (&["git", "branch", "-D"], "deletes a branch, merged or not"),
    (&["git", "push", "-f"], REWRITES_REMOTE),
    (&["git", "push", "--force"], REWRITES_REMOTE),
    (&["git", "push", "--force-with-lease"], REWRITES_REMOTE),
    (&["git", "push", "--delete"], REWRITES_REMOTE),
    (&["git", "push", "--mirror"], REWRITES_REMOTE),
    (&["chmod", "-R"], "changes permissions throughout a folder"),
    (&["chown", "-R"], "changes owners throughout a folder"),
    (&["pkill"], "ends processes by name"),
    (&["killall"], "ends processes by name"),
    (&["reboot"], "stops the machine"),
    (&["shutdown"], "stops the machine"),
    (&["docker", "system", "prune"], ERASES),
    (&["docker", "volume", "prune"], ERASES),
    (&["docker", "volume", "rm"], ERASES),
    (&["kubectl", "delete"], TEARS_DOWN),
    (&["terraform", "destroy"], TEARS_DOWN),
];

/// What the command would destroy, as in "rm deletes files".
pub fn destruction(command: &[String]) -> Option<String> {
    if program_name(command.first()?).starts_with("mkfs") {
        return Some(format!("mkfs {ERASES}"));
    }
    let (pattern, effect) = DESTRUCTIVE.iter().find(|(pattern, _)| resembles(command, pattern))?;
    Some(format!("{} {effect}", pattern.join(" ")))
}
