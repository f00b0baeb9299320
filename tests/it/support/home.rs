use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{PATIENCE, poll};

pub const BINARY: &str = env!("CARGO_BIN_EXE_watchdeck");
pub const RIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rig");

/// Everything of one test: config, data, project and the agents' homes. Its hub stops with it.
pub struct Home {
    _folder: TempDir,
    pub root: PathBuf,
    pub project: PathBuf,
}

impl Home {
    pub fn new() -> Home {
        let folder = tempfile::Builder::new().prefix("wd").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let project = root.join("project");
        fs::create_dir(&project).unwrap();
        Home { _folder: folder, root, project }
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join("deck/config.toml")
    }

    /// Appends to the config.
    pub fn config(&self, text: &str) -> &Home {
        fs::create_dir_all(self.root.join("deck")).unwrap();
        let mut file =
            fs::File::options().create(true).append(true).open(self.config_file()).unwrap();
        std::io::Write::write_all(&mut file, format!("{text}\n").as_bytes()).unwrap();
        self
    }

    /// Makes a preset start the real agent through the rig, with its stock settings.
    pub fn real(&self, agent: &str) -> &Home {
        let mut command = vec![format!("{RIG}/agent"), "--stock".into(), agent.into()];
        command.push(self.root.join(agent).display().to_string());
        command.extend((agent == "opencode").then(|| "acp".into()));
        self.config(&format!("[agents.{agent}]\ncommand = {}", json!(command)))
    }

    /// Puts the rig's agent on `PATH` under its program's name, with its stock settings. A preset
    /// then starts it with no configuration, and with the preset's arguments only.
    pub fn install(&self, agent: &str) -> &Home {
        let agents = fs::read_to_string(format!("{RIG}/agents.json")).unwrap();
        let agents: Value = serde_json::from_str(&agents).unwrap();
        let program = self.stand_ins().join(agents[agent]["command"][0].as_str().unwrap());
        let script = format!(
            "#!/bin/sh\nMOCK_LOG='{}' exec '{RIG}/agent' --stock --exact {agent} '{}' \"$@\"\n",
            self.model_log().display(),
            self.root.join(agent).display(),
        );
        fs::create_dir_all(self.stand_ins()).unwrap();
        fs::write(&program, script).unwrap();
        fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Where the model of an installed agent records its requests.
    pub fn model_log(&self) -> PathBuf {
        self.root.join("model.jsonl")
    }

    fn stand_ins(&self) -> PathBuf {
        self.root.join("stand-ins")
    }

    /// All that a process of this test is given.
    pub fn env(&self) -> Vec<(&'static str, PathBuf)> {
        let own_home = Path::new(&std::env::var_os("HOME").unwrap_or_default()).to_owned();
        let rig =
            std::env::var_os("RIG_DIR").map_or(own_home.join(".cache/watchdeck-rig"), Into::into);
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [self.stand_ins()].into_iter().chain(std::env::split_paths(&inherited));
        vec![
            ("PATH", std::env::join_paths(path).unwrap().into()),
            ("HOME", self.root.clone()),
            ("WATCHDECK_HOME", self.root.join("deck")),
            ("RIG_DIR", rig),
            ("TERM", "xterm-256color".into()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
            // This keeps a test's copy off the Mac's own clipboard.
            #[cfg(target_os = "macos")]
            ("SSH_CONNECTION", "test".into()),
        ]
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(args)
            .env_clear()
            .envs(self.env())
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// The stdout of a command that must succeed, without its last newline.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    }

    /// The stderr of a command that must exit with 1.
    #[track_caller]
    pub fn fails(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status.code(), Some(1), "{args:?}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[args, &["--json"]].concat())).unwrap()
    }

    /// Waits until the session is neither starting nor working, and returns its state.
    #[track_caller]
    pub fn wait(&self, session: &str) -> String {
        self.ok(&["wait", session, "--timeout", &PATIENCE.as_secs().to_string()])
    }

    /// Waits until exactly this many requests are open, and returns them.
    #[track_caller]
    pub fn approvals(&self, count: usize) -> Vec<Value> {
        let open = || self.json(&["approvals"]).as_array().unwrap().clone();
        let found = poll(|| Some(open()).filter(|open| open.len() == count));
        found.unwrap_or_else(|| {
            panic!("expected {count} requests: {:?}\n{}", open(), self.ok(&["ls"]))
        })
    }

    pub fn write(&self, name: &str, text: &str) {
        let file = self.project.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.project.join(name)).ok()
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.run(&["hub", "stop"]);
    }
}
