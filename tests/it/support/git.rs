use std::path::{Path, PathBuf};
use std::process::Command;

use super::Home;

impl Home {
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
