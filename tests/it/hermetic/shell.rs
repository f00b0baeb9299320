//! The user's own commands in a session's folder.

use crate::support::scene::{self, Agent, compose, has, is_alive, write_script, written};
use crate::support::until;

#[test]
fn a_command_runs_in_the_folder_and_its_output_goes_to_the_agent_only_when_passed() {
    let home = scene::home();
    home.write("note", "from the folder\n");
    let mut agent = Agent::acp(&home);
    agent.done();
    let deck = compose(&home);
    deck.prompt("!cat note; exit 3");
    deck.see("from the folder");
    deck.see("pass the output on");
    agent.hears_nothing();
    deck.step("\x0f", "I ran `cat note; exit 3`");
    deck.prompt("Why?");
    has(&agent.prompted(), "exited with code 3 and printed:\n```\nfrom the folder\n```\nWhy?");
}

#[test]
fn the_output_of_commands_that_succeed_stays_in_view() {
    let home = scene::home();
    Agent::acp(&home).done();
    let deck = compose(&home);
    for number in 1..=3 {
        deck.prompt(&format!("!seq {number}0 {number}4"));
        deck.until("it has ended", |screen| screen.matches("exit 0").count() == number);
    }
    ["│ 10", "│ 24", "│ 32"].into_iter().for_each(|line| deck.see(line));
}

#[test]
fn an_interrupt_ends_the_command() {
    let home = scene::home();
    Agent::acp(&home).done();
    let deck = compose(&home);
    deck.prompt("!echo $$ > pid; exec sleep 600");
    let pid = written(&home, "pid").parse().unwrap();
    deck.prompt("!true");
    deck.see("still runs");
    home.ok(&["interrupt", "1"]);
    until("the command has ended", || !is_alive(pid));
}

#[test]
fn one_key_opens_a_shell_in_the_folder() {
    let home = scene::home();
    home.write("inner/file", "");
    let agent = Agent::acp_with(&home, &["-a", "acp", "-C", "inner"]);
    agent.done();
    let shell = home.root.join("shell");
    write_script(&shell, "echo here > marker; exit 1");
    let deck = home.deck_with((120, 32), &[], &[("SHELL", shell.to_str().unwrap())]);
    deck.see("i to write a prompt");
    deck.press("!");
    assert_eq!(written(&home, "inner/marker"), "here");
    deck.see("i to write a prompt");
}

#[test]
fn a_long_paste_that_its_mark_hides_is_never_run() {
    let home = scene::home();
    let mut agent = Agent::acp(&home);
    agent.done();
    let deck = compose(&home);
    deck.prompt(&format!("!touch ran\n{}", "# log line\n".repeat(1500)));
    has(&agent.prompted(), "!touch ran\n# log line");
    assert!(!home.project.join("ran").exists());
}
