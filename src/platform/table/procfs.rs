use std::io;
use std::path::PathBuf;

use super::Row;

pub fn row(pid: u32) -> io::Result<Row> {
    let stat = std::fs::read(format!("/proc/{pid}/stat"))?;
    // The name before them may hold any bytes, brackets too.
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let fields =
        Vec::from_iter(str::from_utf8(after_name).unwrap_or_default().split_whitespace().take(20));
    let id = |index: usize| fields.get(index)?.parse().ok();
    Ok(Row {
        pid,
        parent: id(1),
        group: id(2),
        session: id(3),
        started: fields.get(19).and_then(|ticks| ticks.parse().ok()),
        is_zombie: fields.first() == Some(&"Z"),
    })
}

pub fn all() -> Vec<Row> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| row(entry.file_name().to_str()?.parse().ok()?).ok()).collect()
}

fn list(pid: u32, name: &str) -> io::Result<Vec<String>> {
    let bytes = std::fs::read(format!("/proc/{pid}/{name}"))?;
    Ok(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}

pub fn words(pid: u32) -> io::Result<Vec<String>> {
    list(pid, "cmdline")
}

pub fn environment(pid: u32) -> Vec<String> {
    list(pid, "environ").unwrap_or_default()
}

pub fn folder(pid: u32) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
}
