//! An agent behind ssh.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{Server, free_port, offline};
use crate::support::{Home, RIG};

#[test]
#[ignore = "needs the real agents, ssh and sshd"]
fn an_agent_behind_ssh_works_in_its_own_folder_and_its_diffs_are_marked_unchecked() {
    if !offline() {
        return;
    }
    let (home, port) = (Home::new(), free_port());
    let file = |name: &str| home.root.join(name).display().to_string();
    for key in ["host", "user"] {
        assert!(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f", &file(key)])
                .status()
                .unwrap()
                .success()
        );
    }
    fs::write(
        file("known"),
        format!("[127.0.0.1]:{port} {}", fs::read_to_string(file("host.pub")).unwrap()),
    )
    .unwrap();
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile {}\nStrictModes no\nPidFile none\nUsePAM yes\n\
         PasswordAuthentication no\nKbdInteractiveAuthentication no\n",
        file("host"),
        file("user.pub")
    );
    fs::write(file("sshd_config"), settings).unwrap();
    let _sshd = Server::listening(
        Command::new("/usr/sbin/sshd").args(["-D", "-f", &file("sshd_config")]),
        port,
    );
    let far = file("far side");
    fs::create_dir(&far).unwrap();

    for agent in ["codex", "claude"] {
        let variables =
            home.env().into_iter().filter(|(name, _)| ["PATH", "RIG_DIR"].contains(name));
        let variables: String =
            variables.map(|(name, value)| format!("{name}='{}' ", value.display())).collect();
        let options = format!(
            "-F none -T -p {port} -i {} -o IdentitiesOnly=yes -o BatchMode=yes -o UserKnownHostsFile={}",
            file("user"),
            file("known")
        );
        let there = format!("{variables}{RIG}/agent --stock {agent} {}", file(agent));
        let command: Vec<&str> =
            ["ssh"].into_iter().chain(options.split(' ')).chain(["127.0.0.1", &there]).collect();
        home.config(&format!(
            "[agents.far-{agent}]\npreset = '{agent}'\nremote = true\ncommand = {}",
            json!(command)
        ));
        let session = home.ok(&[
            "new",
            "-a",
            &format!("far-{agent}"),
            "-C",
            &far,
            "-p",
            &format!("write {agent}.txt there\\n"),
        ]);
        assert_eq!(home.wait(&session), "waiting", "{}", home.ok(&["show", &session]));
        let request = home.approvals(1).remove(0);
        assert_eq!(
            (&request["check"], &request["warnings"][0]),
            (&json!("unchecked"), &json!("Not checked against the disk: the agent is remote"))
        );
        home.ok(&["approve", request["id"].as_str().unwrap()]);
        assert_eq!(home.wait(&session), "idle");
        assert_eq!(fs::read_to_string(format!("{far}/{agent}.txt")).unwrap(), "there\n");
    }
}
