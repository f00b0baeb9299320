//! The clipboard and the notifications of macOS, whose own terminal takes neither OSC 52 nor OSC 9.

use std::io::Write;
use std::process::{Command, Stdio};

/// Over ssh, the desktop is another machine's.
fn is_at_a_mac() -> bool {
    cfg!(target_os = "macos") && std::env::var_os("SSH_CONNECTION").is_none()
}

/// Runs a program off the screen's thread.
fn run_aside(mut command: Command, input: String) {
    std::thread::spawn(move || {
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.spawn().ok()?;
        child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait().ok()
    });
}

pub fn copy_natively(text: &str) {
    if is_at_a_mac() {
        let mut command = Command::new("/usr/bin/pbcopy");
        // Under another locale, `pbcopy` does not read UTF-8.
        command.env("LC_ALL", "en_US.UTF-8");
        run_aside(command, text.into());
    }
}

/// Other terminals than Terminal.app show OSC 9 themselves.
pub fn notify_natively(message: &str) {
    if is_at_a_mac() && std::env::var("TERM_PROGRAM").is_ok_and(|name| name == "Apple_Terminal") {
        let script =
            "on run argv\ndisplay notification (item 1 of argv) with title \"watchdeck\"\nend run";
        let mut command = Command::new("/usr/bin/osascript");
        // The message is an argument, so that no word of an agent's becomes script.
        command.args(["-e", script, "--", message]);
        run_aside(command, String::new());
    }
}
