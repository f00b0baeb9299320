//! What people do because they are used to the agents' own programs.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::Signal;
use serde_json::json;

use crate::support::scene::*;
use crate::support::{Deck, Home, poll, signal};

const SHIFT_TAB: &str = "\x1b[Z";

fn idle(home: &Home) -> (Agent, Deck) {
    let agent = Agent::acp(home);
    agent.done();
    home.wait("1");
    (agent, compose(home))
}

/// Lets the agent's process end, and takes the next one through the start of a new conversation.
fn restarted(home: &Home, old: Agent) -> Agent {
    while old.try_hear().is_some() {}
    drop(old);
    let puppet = home.puppet();
    assert_eq!(puppet.open_acp()["method"], "session/new");
    Agent { puppet, session: "1".into(), prompt: json!(null) }
}

#[test]
fn a_correction_after_escape_is_a_draft_and_a_second_escape_interrupts() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "touch marker");
    let deck = compose(&home);
    deck.see("$ touch marker");
    deck.step(ESC, "DECK");
    deck.press("you are wrong");
    deck.see("› you are wrong");
    agent.is_unanswered(&home);
    deck.keys("\x1b\x1b");
    agent.expect("session/cancel");
}

#[test]
fn shift_tab_goes_round_the_modes_but_not_past_a_waiting_request() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = compose(&home);
    for mode in ["edits", "ask"] {
        deck.press(SHIFT_TAB);
        deck.see(&format!("The mode is now {mode}"));
    }
    agent.ask(json!(0), edit(&home, "a.txt", None, "new\n"));
    deck.see("Create a.txt");
    deck.press(SHIFT_TAB);
    deck.see("CHOOSE");
    agent.is_unanswered(&home);
}

#[test]
fn clear_starts_a_new_conversation_and_the_next_prompt_waits_for_it() {
    let home = home();
    let (mut agent, deck) = idle(&home);
    for command in ["/clear", "/new"] {
        deck.keys(&format!("{}\r{}\r", paste(command), paste("next task")));
        agent = restarted(&home, agent);
        assert_eq!(agent.prompted(), "next task");
        deck.see("enter queue");
        agent.done();
        deck.see("enter send");
    }
}

#[test]
fn the_commands_that_only_show_something_cost_no_turn() {
    let home = home();
    home.repository(&[("a.txt", "a\n")]);
    let (agent, deck) = idle(&home);
    for (command, shows) in
        [("/status", "Conversation"), ("/cost", "COSTS"), ("/help", "HELP"), ("/diff", "CHANGES")]
    {
        deck.prompt(command);
        deck.see(shows);
        deck.step(ESC, "PROMPT");
    }
    deck.prompt("/model other");
    assert_eq!(agent.expect("session/set_model")["params"]["modelId"], "other");
    assert_eq!(home.json(&["show", "1"])["turns"], 1);
}

#[test]
fn an_unknown_command_is_sent_only_when_confirmed_and_a_script_is_not_asked() {
    let home = home();
    let (mut agent, deck) = idle(&home);
    deck.prompt("/claer it");
    deck.see("Send it as a prompt?");
    deck.step(ESC, "PROMPT");
    agent.hears_nothing();
    deck.step("\r", "Did you mean /clear?");
    deck.press("y");
    assert_eq!(agent.prompted(), "/claer it");
    agent.done();
    deck.prompt("/etc/hosts is wrong");
    assert_eq!(agent.prompted(), "/etc/hosts is wrong");
    agent.done();
    home.ok(&["send", "1", "/clear"]);
    assert_eq!(agent.prompted(), "/clear");
}

#[test]
fn compact_uses_the_agents_command_or_else_carries_a_summary_over() {
    let home = home();
    let (mut agent, deck) = idle(&home);
    deck.prompt("/compact");
    deck.see("has no command for this");
    deck.press("y");
    has(&agent.prompted(), "Summarise this conversation");
    agent.say("We chose tabs.");
    agent.done();
    let mut agent = restarted(&home, agent);
    deck.prompt("Go on.");
    assert!(agent.prompted().ends_with("so far:\n\nWe chose tabs.\n\nGo on."));
    let commands = json!([{"name": "compress", "description": "Squeeze"}]);
    agent.update(
        json!({"sessionUpdate": "available_commands_update", "availableCommands": commands}),
    );
    agent.say("Listed.");
    agent.done();
    deck.see("Listed.");
    deck.prompt("/compact the tests");
    assert_eq!(agent.prompted(), "/compress the tests");
}

#[test]
fn a_draft_outlives_the_deck_until_it_is_sent_or_its_session_is_removed() {
    let home = home();
    let (mut agent, mut deck) = idle(&home);
    let log = "log line\n".repeat(1500);
    deck.step(&paste(&log), "[paste 1");
    deck.step("why?", "why?");
    signal(deck.pid(), Signal::HUP);
    deck.exit_code();

    let deck = home.deck((120, 32), &[]);
    deck.see("[paste 1");
    deck.step("i", "PROMPT");
    deck.keys("\r");
    assert_eq!(agent.prompted(), log + "why?");
    let file = home.config_file().with_file_name("data/drafts/1");
    assert!(poll(|| (!file.exists()).then_some(())).is_some(), "the sent draft is still kept");
    agent.done();
    deck.keys("more");
    assert!(poll(|| file.exists().then_some(())).is_some(), "an open deck keeps no draft");
    drop(agent);
    home.ok(&["stop", "1"]);
    home.ok(&["rm", "1"]);
    assert!(!file.exists());
}

#[test]
fn the_theme_follows_the_terminal_unless_one_is_set() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask(json!(0), edit(&home, "a.txt", None, "¶\n"));
    let is_light = |deck: &Deck| {
        let terminal = deck.terminal.lock().unwrap();
        let mut places = (0..32).flat_map(|row| (0..120).map(move |column| (row, column)));
        places.find_map(|(row, column)| {
            let cell = terminal.0.screen().cell(row, column).filter(|it| it.contents() == "¶")?;
            Some(matches!(cell.bgcolor(), vt100::Color::Rgb(_, 128.., _)))
        })
    };
    let env = [("COLORTERM", "truecolor"), ("COLORFGBG", "0;15")];
    let deck = home.deck_with((120, 32), &[], &env);
    deck.until("the light theme", |_| is_light(&deck) == Some(true));
    deck.sent("\x1b]11;?");
    deck.keys("\x1b]11;rgb:1111/1111/1111\x1b\\");
    deck.until("the dark theme", |_| is_light(&deck) == Some(false));

    home.config("[ui]\ntheme = 'dark'");
    let deck = home.deck_with((120, 32), &[], &env);
    deck.until("the theme that is set", |_| is_light(&deck) == Some(false));
    lacks(&deck.output(), "\x1b]11;?");
}

#[test]
fn links_reach_the_terminal_and_leave_nothing_behind_when_they_move() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = attach(&home);
    agent.say("See [a.rs](src/a.rs:3) and https://example.invalid/日本 now.\n\n");
    deck.see("See src/a.rs:3 and https://example.invalid/日本 now.");
    deck.sent(";https://example.invalid/%E6%97%A5%E6%9C%AC\x1b\\");
    deck.sent("/src/a.rs\x1b\\src/a.rs:3\x1b]8;;\x1b\\");
    agent.say(&"x\n".repeat(40));
    deck.until("no trace of them", |screen| {
        !screen.contains("a.rs") && !screen.contains("example")
    });
}

/// A folder that is all of a deck's PATH, with `sh` and these stand-ins in it.
fn stand_ins(home: &Home, scripts: &[(&str, &str)]) -> String {
    let folder = home.root.join("stand-ins");
    fs::create_dir(&folder).unwrap();
    symlink("/bin/sh", folder.join("sh")).unwrap();
    for (name, script) in scripts {
        fs::write(folder.join(name), format!("#!/bin/sh\n{script}\n")).unwrap();
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    folder.to_str().unwrap().to_owned()
}

#[test]
fn a_missing_adapter_is_named_and_its_install_is_offered() {
    let home = Home::new();
    let npm = r#"echo "stand-in got $*"; read word; [ $word = work ] && /bin/cp "$0" "${0%/*}/claude-agent-acp""#;
    let path = stand_ins(&home, &[("claude", ""), ("npm", npm)]);
    let deck = home.deck_with((100, 30), &[], &[("PATH", &path)]);
    deck.see("claude needs its adapter");
    deck.step("c", "claude is installed, but not its adapter");
    deck.step("\r", "$ npm install -g");
    deck.press("y");
    deck.see("stand-in got install -g @agentclientprotocol/claude-agent-acp");
    deck.step("fail\n", "Press Enter to go back");
    deck.step("\n", "claude-agent-acp` failed");
    deck.step("\r", "$ npm install -g");
    deck.press("y");
    deck.see_no("Install claude-agent-acp?");
    deck.step("work\n", "✓ claude");
}

#[test]
fn signing_in_runs_the_profiles_command_and_restarts_the_session() {
    let home = home();
    home.puppet_agent("mine", "acp", "").config("preset = 'kimi'");
    home.ok(&["new", "-a", "mine"]);
    let puppet = home.puppet();
    puppet.reply(&puppet.expect("initialize"), json!({"protocolVersion": 1}));
    let error = json!({"code": -32000, "message": "Authentication required: run `other`"});
    puppet.send(json!({"id": puppet.hear()["id"], "error": error}));
    while puppet.try_hear().is_some() {}
    drop(puppet);
    let path = stand_ins(&home, &[("kimi", r#"echo "$*" >signed-in"#)]) + ":/usr/bin:/bin";
    let deck = home.deck_with((100, 30), &[], &[("PATH", &path)]);
    deck.see("I sign in");
    deck.step("I", "$ kimi login");
    deck.press("y");
    let puppet = home.puppet();
    puppet.open_acp();
    assert_eq!(written(&home, "signed-in"), "login");
    shows(&home, "1", "/state", "idle");
}

#[test]
fn the_dialog_completes_a_folder_and_sets_the_mode_the_model_and_the_base() {
    let home = home();
    home.repository(&[("services/billing/a.txt", "old\n")]);
    home.git(&["branch", "release"]);
    home.write("services/billing/a.txt", "new\n");
    home.commit(&home.project, "Change it");
    let deck = home.deck((100, 30), &[]);
    deck.see("Start a session");
    deck.step("c", "New session");
    deck.step("\t", "↑↓ choose");
    deck.step("\x15ser", "services/");
    deck.step("\t", "billing/");
    deck.keys("b\t\t\ted\t\tsmall\tnone");
    deck.see("› none");
    deck.step("\r", "has no local branch none");
    deck.step("\x15rel\t", "› release");
    deck.keys("\r");
    let puppet = home.puppet();
    let folder = puppet.open_acp()["params"]["cwd"].as_str().unwrap().to_owned();
    assert_eq!(fs::read_to_string(format!("{folder}/a.txt")).unwrap(), "old\n");
    let set = puppet.expect("session/set_model");
    assert_eq!(set["params"]["modelId"], "small");
    puppet.reply(&set, json!({}));
    shows(&home, "1", "/mode", "edits");
}
