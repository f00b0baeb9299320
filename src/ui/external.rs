//! What the deck gives the terminal to for a while: a command, or the shell.

use std::io::{self, Write};
use std::process::Command;

use anyhow::{Result, bail};
use nix::unistd::{getpgrp, tcgetpgrp};
use rustix::process::{Signal, getpid, kill_current_process_group, kill_process};

use crate::config::Env;

/// Runs a command that the user has read and chosen.
pub fn run(command: &str, env: Env) -> Result<()> {
    let mut out = io::stdout();
    writeln!(out, "$ {command}")?;
    let status = Command::new("sh").args(["-c", command]).envs(env).status()?;
    if !status.success() {
        // The deck would cover what the command said about its failure.
        write!(out, "\nThat failed ({status}). Press Enter to go back to watchdeck. ")?;
        out.flush()?;
        io::stdin().read_line(&mut String::new())?;
        bail!("`{command}` failed ({status})");
    }
    Ok(())
}

/// Stops the whole job, as the terminal does on Ctrl-Z. The shell waits for a script that started
/// the deck, and would not notice that the deck alone had stopped.
pub fn suspend() -> io::Result<()> {
    let is_foreground = tcgetpgrp(io::stdout()) == Ok(getpgrp());
    if is_foreground {
        kill_current_process_group(Signal::STOP)?;
    } else {
        kill_process(getpid(), Signal::STOP)?;
    }
    Ok(())
}
