use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Home;

/// The oldest git with which watchdeck makes worktrees and checkpoints.
const OLDEST_GIT: (u32, u32) = (2, 38);

/// The major and minor number in what `git --version` prints.
fn version_in(printed: &str) -> Option<(u32, u32)> {
    let mut numbers = printed.strip_prefix("git version ")?.split(['.', ' ', '\n']);
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

impl Home {
    /// Whether git is new enough. If it is not, this says that the test is skipped.
    /// A git that is missing, or whose version cannot be read, fails the test.
    pub fn has_git_for(test: &str) -> bool {
        let output = Command::new("git").arg("--version").output().expect("the tests need git");
        let printed = String::from_utf8_lossy(&output.stdout);
        let version = version_in(&printed).unwrap_or_else(|| panic!("git --version: {output:?}"));
        if version < OLDEST_GIT {
            let ((major, minor), found) = (OLDEST_GIT, printed.trim_end());
            let line = format!("SKIPPED {test}: it needs git {major}.{minor}, and found {found}\n");
            // The harness captures `eprintln!`, and shows none of it for a test that passes.
            std::io::stderr().write_all(line.as_bytes()).unwrap();
        }
        version >= OLDEST_GIT
    }

    /// Makes the project a repository on `main`, with these files committed.
    pub fn repository(&self, files: &[(&str, &str)]) -> &Home {
        self.git(&["init", "-q", "-b", "main"]);
        files.iter().for_each(|(name, text)| self.write(name, text));
        self.commit(&self.project, "first");
        self
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.git_in(&self.project, args)
    }

    #[track_caller]
    pub fn git_in(&self, folder: &Path, args: &[&str]) -> String {
        let settings =
            ["user.name=Test", "user.email=test@localhost", "protocol.file.allow=always"];
        let output = Command::new("git")
            .args(settings.iter().flat_map(|setting| ["-c", setting]))
            .args(args)
            .env_clear()
            .envs(self.env())
            .env("GIT_OPTIONAL_LOCKS", "0")
            .current_dir(folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn commit(&self, folder: &Path, subject: &str) {
        self.git_in(folder, &["add", "-A"]);
        self.git_in(folder, &["commit", "-q", "--allow-empty", "-m", subject]);
    }

    /// Where a session works.
    pub fn folder(&self, session: &str) -> PathBuf {
        self.json(&["show", session])["cwd"].as_str().unwrap().into()
    }

    /// Every file, link and folder below this one, with its mode and bytes.
    pub fn contents(&self, folder: &Path) -> Vec<(PathBuf, u32, Vec<u8>)> {
        use std::os::unix::fs::MetadataExt;
        let mut found = Vec::new();
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            let kind = path.symlink_metadata().unwrap();
            let link = path.read_link().map(|to| to.into_os_string().into_encoded_bytes());
            if kind.is_dir() {
                found.extend(self.contents(&path));
            }
            found.push((
                path.clone(),
                kind.mode(),
                link.or(std::fs::read(path)).unwrap_or_default(),
            ));
        }
        found.sort();
        found
    }
}

#[test]
fn git_versions_compare_by_number() {
    for (printed, is_enough) in [
        ("git version 2.37.7\n", false),
        ("git version 2.9.5\n", false),
        ("git version 2.38.0\n", true),
        ("git version 2.39.5 (Apple Git-154)\n", true),
        ("git version 3.0\n", true),
    ] {
        assert_eq!(version_in(printed).unwrap() >= OLDEST_GIT, is_enough, "{printed}");
    }
    assert_eq!(version_in("git: not found\n"), None);
}
