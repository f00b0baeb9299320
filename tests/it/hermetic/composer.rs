//! Writing prompts.

use serde_json::json;

use crate::support::scene::*;

#[test]
fn prompts_queue_in_view_and_the_last_can_be_taken_back() {
    let home = home();
    let mut agent = Agent::acp(&home);
    let deck = compose(&home);
    for text in ["second", "third"] {
        deck.prompt(text);
        deck.see(&format!("queued {text}"));
    }
    deck.step("\x1b[1;3A", "› third");
    deck.see_no("queued third");
    agent.done();
    assert_eq!(agent.prompted(), "second");
    // In ACP, steering is an interrupt and then the prompt.
    deck.keys("\x13");
    agent.expect("session/cancel");
    agent.cancelled();
    assert_eq!(agent.prompted(), "third");
}

#[test]
fn prompts_keep_the_order_in_which_they_were_sent() {
    let home = home();
    let mut agent = Agent::acp(&home);
    let deck = compose(&home);
    deck.keys(&(0..20).map(|n| paste(&format!("prompt {n}")) + "\r").collect::<String>());
    for n in 0..20 {
        agent.done();
        assert_eq!(agent.prompted(), format!("prompt {n}"));
    }
}

#[test]
fn up_recalls_earlier_prompts_and_down_returns_to_the_draft() {
    let home = home();
    let mut agent = Agent::acp(&home);
    let deck = compose(&home);
    deck.see("› go");
    deck.prompt("second");
    for (keys, expected) in [
        (String::new(), "second"),
        (format!("{UP}{UP}\r"), "go"),
        (format!("{}{UP}{DOWN}\r", paste("draft")), "draft"),
    ] {
        deck.keys(&keys);
        agent.done();
        assert_eq!(agent.prompted(), expected);
    }
}

#[test]
fn control_c_clears_the_draft_and_then_interrupts() {
    let home = home();
    let agent = Agent::acp(&home);
    let deck = compose(&home);
    deck.step("oops", "› oops");
    deck.step("\x03", "Write a prompt");
    agent.hears_nothing();
    deck.keys("\x03");
    agent.expect("session/cancel");
}

#[test]
fn each_new_line_key_adds_a_line() {
    let home = home();
    let mut agent = Agent::acp(&home);
    agent.done();
    let deck = compose(&home);
    deck.keys("a\x1b[13;2ub\x1b\rc\nd\r");
    assert_eq!(agent.prompted(), "a\nb\nc\nd");
}

#[test]
fn files_and_the_agents_commands_are_completed() {
    let home = home();
    home.write("src/upload.rs", "");
    home.write("src/other.rs", "");
    let mut agent = Agent::acp(&home);
    let commands = json!([{"name": "review", "description": "Look it over"}]);
    agent.update(
        json!({"sessionUpdate": "available_commands_update", "availableCommands": commands}),
    );
    agent.done();
    home.wait("1");
    let deck = compose(&home);
    deck.step("/rev", "Look it over");
    deck.step("\t", "› /review");
    deck.step("@upl", "@src/upload.rs");
    deck.step("\r", "› /review @src/upload.rs");
    deck.keys("\r");
    assert_eq!(agent.prompted().trim_end(), "/review @src/upload.rs");
}

#[test]
fn the_editor_gets_the_terminal_and_the_draft() {
    let home = home();
    home.write(
        "edit.sh",
        r#"echo "editing $(cat "$1")"; read more; [ "$more" != fail ] && echo " $more" >>"$1""#,
    );
    let mut agent = Agent::acp(&home);
    agent.done();
    let deck = home.deck_with((100, 30), &[], &[("EDITOR", "sh edit.sh")]);
    deck.step("i", "PROMPT");
    deck.step("draft", "› draft");
    deck.step("\x07", "editing draft");
    deck.step("and more\n", "› draft and more");
    deck.step("\x07", "editing draft and more");
    deck.step("fail\n", "the text is as it was");
    deck.keys("\r");
    assert_eq!(agent.prompted(), "draft and more");
}

#[test]
fn one_prompt_goes_to_every_linked_session_and_no_other() {
    let home = home();
    let mut agents = [(); 3].map(|()| Agent::acp(&home));
    agents.iter().for_each(Agent::done);
    let deck = attach(&home);
    deck.step("*", "1 linked session");
    deck.step("3", "┏ 3");
    deck.step("*", "2 linked sessions");
    deck.step("i", "PROMPT");
    deck.prompt("both of you");
    assert_eq!([agents[0].prompted(), agents[2].prompted()], ["both of you"; 2]);
    assert_eq!(home.json(&["show", "2"])["turns"], 1);
}
