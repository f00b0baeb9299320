//! Remote agents, failover, and MCP servers that are handed to agents.

mod failover;
mod handed;
mod proxy;
mod socket;
mod ssh;

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::support::{RIG, until};

/// Runs the calling test again in a network that has only loopback, where its peers can reach
/// each other and nothing else. Returns true inside that network.
fn offline() -> bool {
    if std::env::var_os("WATCHDECK_TEST_OFFLINE").is_some() {
        return true;
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new(format!("{RIG}/offline"));
    again.arg(std::env::current_exe().unwrap()).args(["--exact", &name, "--include-ignored"]);
    let output = again.env("WATCHDECK_TEST_OFFLINE", "1").output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout).replace("test result", "inner result");
    assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
    false
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A server that ends with the test.
struct Server(Child);

impl Server {
    fn listening(command: &mut Command, port: u16) -> Server {
        let quiet = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let server =
            Server(quiet.spawn().unwrap_or_else(|error| panic!("cannot start {quiet:?}: {error}")));
        until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }

    /// A second scripted model API for Codex, and its address. It records requests in `log`.
    fn model_api(log: &std::path::Path) -> (Server, String) {
        let mut api = Command::new("python3");
        api.args(["-B", &format!("{RIG}/responses_api.py")])
            .env("MOCK_LOG", log)
            .stdout(Stdio::piped());
        let mut server = Server(api.spawn().unwrap());
        let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (server, url)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
