//! The system's table of processes. Linux has it as files, which are quicker than a crate's survey.

#[cfg(any(test, not(target_os = "linux")))]
mod portable;
#[cfg(target_os = "linux")]
mod procfs;

#[cfg(not(target_os = "linux"))]
pub use portable::{all, environment, folder, row, words};
#[cfg(target_os = "linux")]
pub use procfs::{all, environment, folder, row, words};

/// What is unknown is `None`, as much is of another user's process.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub pid: u32,
    pub parent: Option<u32>,
    pub group: Option<u32>,
    pub session: Option<u32>,
    /// In a unit of the system's own.
    pub started: Option<u64>,
    /// It has ended, and waits to be reaped.
    pub is_zombie: bool,
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_table_that_macos_uses_agrees_with_the_files_of_linux() {
        let mut command = Command::new("sh");
        command.args(["-c", "echo; read line"]).env_clear().env("MARK", "a b").current_dir("/");
        let mut child =
            command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        let pid = child.id();
        let timeless = |row: Row| Row { started: None, ..row };
        let expected = timeless(procfs::row(pid).unwrap());
        assert_eq!((expected.parent, expected.group), (Some(std::process::id()), Some(pid)));
        assert_eq!(timeless(portable::row(pid).unwrap()), expected);
        assert!(portable::all().into_iter().any(|row| timeless(row) == expected));
        assert_eq!(portable::words(pid).unwrap(), ["sh", "-c", "echo; read line"]);
        assert_eq!(portable::environment(pid), procfs::environment(pid));
        assert_eq!(portable::folder(pid), Some("/".into()));
        child.wait().unwrap();
        assert!(portable::row(pid).is_err() && portable::words(pid).is_err());
    }
}
