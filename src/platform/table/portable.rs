use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use super::Row;

fn least() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

fn read<T>(pid: u32, what: ProcessRefreshKind, take: impl FnOnce(&Process) -> T) -> io::Result<T> {
    let (mut system, pid) =
        (System::new().map_err(|cause| io::Error::other(cause.to_string()))?, Pid::from_u32(pid));
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, what);
    system.process(pid).map(take).ok_or(io::ErrorKind::NotFound.into())
}

fn row_of(process: &Process) -> Row {
    let pid = process.pid().as_u32();
    // The id 0 is the kernel's on macOS, and would ask for our own group.
    let known = i32::try_from(pid).ok().filter(|pid| *pid > 0).map(nix::unistd::Pid::from_raw);
    let group = known.and_then(|pid| nix::unistd::getpgid(Some(pid)).ok());
    Row {
        pid,
        parent: process.parent().map(Pid::as_u32),
        group: group.map(|leader| leader.as_raw().unsigned_abs()),
        session: process.session_id().map(Pid::as_u32),
        started: Some(process.start_time()),
        is_zombie: process.status() == ProcessStatus::Zombie,
    }
}

pub fn row(pid: u32) -> io::Result<Row> {
    read(pid, least(), row_of)
}

pub fn all() -> Vec<Row> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, least());
    system.processes().values().map(row_of).collect()
}

fn texts(list: &[OsString]) -> Vec<String> {
    list.iter().map(|word| word.to_string_lossy().into_owned()).collect()
}

pub fn words(pid: u32) -> io::Result<Vec<String>> {
    read(pid, least().with_cmd(UpdateKind::Always), |process| texts(process.cmd()))
}

pub fn environment(pid: u32) -> Vec<String> {
    let what = least().with_environ(UpdateKind::Always);
    read(pid, what, |process| texts(process.environ())).unwrap_or_default()
}

pub fn folder(pid: u32) -> Option<PathBuf> {
    read(pid, least().with_cwd(UpdateKind::Always), |process| process.cwd().map(Path::to_owned))
        .ok()?
}
