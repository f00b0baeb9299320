//! `watchdeck hook`: what Claude and Gemini run. It passes the event to the hub, and prints the
//! hub's answer if there is one. On any fault it prints nothing, which allows nothing.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::platform::SocketAddress;

/// A hub that has not taken the event by now is given up.
const PATIENCE: Duration = Duration::from_secs(2);
/// The hub's first line says that a person may be waited for, since the agent's own prompt shows.
pub(super) const WAIT: &str = "wait\n";

/// `agent_pid` is given where a shell stands between the agent and us.
pub fn run(agent: &str, socket: &Path, agent_pid: Option<u32>) {
    // The agent would report a hook that leaves its input unread.
    let Ok(input) = io::read_to_string(io::stdin()) else { return };
    if std::env::var_os("WATCHDECK_SESSION").is_some() || !socket.exists() {
        return;
    }
    let Ok(payload) = serde_json::from_str::<Value>(&input) else { return };
    let greeting = json!({"from": agent, "pid": agent_pid, "payload": payload});
    let ((heard, lines), socket) = (mpsc::channel(), socket.to_owned());
    // Even connecting can block on a hub that hangs, so the time limit is kept from outside.
    std::thread::spawn(move || converse(&socket, &greeting, &heard));
    let answer = match lines.recv_timeout(PATIENCE) {
        Ok(line) if line == WAIT => lines.recv().ok(),
        line => line.ok(),
    };
    if let Some(answer) = answer.and_then(|line| serde_json::from_str::<Value>(&line).ok()) {
        writeln!(io::stdout(), "{answer}").ok();
    }
}

fn converse(socket: &Path, greeting: &Value, heard: &mpsc::Sender<String>) -> io::Result<()> {
    let mut stream = UnixStream::connect(SocketAddress::of(socket)?.path())?;
    stream.write_all(format!("{greeting}\n").as_bytes())?;
    let (mut reader, mut line) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut line)? > 0 && line.ends_with('\n') {
        heard.send(std::mem::take(&mut line)).ok();
    }
    Ok(())
}
