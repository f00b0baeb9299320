//! Each limit at its real size, from both sides, with the hub's memory capped.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use crate::support::Home;
use crate::support::scene::*;

const MIB: usize = 1 << 20;
const MAX_MESSAGE: usize = 64 * MIB;

/// Past the cap, an allocation fails and the hub aborts.
fn cap_hub(home: &Home, bytes: usize) {
    let cap = Rlimit { current: Some(bytes as u64), maximum: Some(bytes as u64) };
    prlimit(Pid::from_raw(hub_pid(home) as i32), Resource::Data, cap).unwrap();
}

/// Ends the turn with a reply of exactly this many bytes.
fn end_with(agent: &Agent, bytes: usize) {
    let head = r#"{"result":{"stopReason":"end_turn","padding":""#;
    let tail = format!(r#""}},"id":{}}}"#, agent.prompt["id"]);
    let padding = "x".repeat(bytes - head.len() - tail.len());
    agent.write(format!("{head}{padding}{tail}\n").as_bytes());
}

#[test]
fn a_message_at_the_size_limit_is_read_and_a_longer_one_fails_its_call() {
    let home = home();
    let mut agent = Agent::acp(&home);
    cap_hub(&home, 6 * MAX_MESSAGE);
    for (bytes, outcome) in [(MAX_MESSAGE, "completed"), (MAX_MESSAGE + 1, "failed")] {
        end_with(&agent, bytes);
        assert_eq!(home.wait("1"), "idle");
        assert_eq!(home.json(&["show", "1"])["outcome"], outcome);
        home.ok(&["send", "1", "more"]);
        agent.prompted();
    }
    has(&home.ok(&["export", "1"]), "Skipped a message");
}

#[test]
fn running_out_of_descriptors_is_said_and_passes() {
    let home = home();
    let agent = Agent::acp(&home);
    let hub = hub_pid(&home);
    let open = std::fs::read_dir(format!("/proc/{hub}/fd")).unwrap().count() as u64;
    let allow = |count: u64| {
        let limit = Rlimit { current: Some(count), maximum: Some(open + 100) };
        prlimit(Pid::from_raw(hub as i32), Resource::Nofile, limit).unwrap();
    };
    allow(open + 15);
    home.run(&["new", "-a", "acp"]);
    let failed = shows(&home, "2", "/state", "failed");
    has(failed["error"].as_str().unwrap(), "run out of file descriptors");
    for count in (open - 1..open + 4).rev() {
        allow(count);
        has(&home.fails(&["stop", "1"]), "run out of file descriptors");
    }
    allow(open + 100);
    agent.done();
    assert_eq!(home.wait("1"), "idle");
}

#[test]
fn a_long_message_arrives_whole_though_the_hub_takes_it_in_pieces() {
    let home = home();
    let agent = Agent::acp(&home);
    let text: String = (0..40_000).map(|number| format!("語{number}\n\n")).collect();
    agent.say(&text);
    agent.done();
    home.wait("1");
    assert!(home.ok(&["export", "1"]).contains(text.trim_end()));
}

#[test]
#[ignore = "slow: it sends half a gigabyte"]
fn a_line_that_is_larger_than_the_memory_is_skipped() {
    let home = home();
    let agent = Agent::acp(&home);
    cap_hub(&home, 4 * MAX_MESSAGE);
    agent.write(br#"{"id":7,"method":"session/request_permission","params":""#);
    let piece = vec![b'x'; MAX_MESSAGE];
    (0..8).for_each(|_| agent.write(&piece));
    agent.write(b"\"}\n");
    let reply = agent.hear();
    assert!(reply["id"] == 7 && reply["error"].is_object(), "{reply}");
}

#[test]
#[ignore = "slow: it sends 256 MiB"]
fn output_that_is_larger_than_the_memory_keeps_its_head_and_tail() {
    let home = home();
    let agent = Agent::acp(&home);
    cap_hub(&home, 192 * MIB);
    let print = |data: &str| {
        let more = json!({"status": "in_progress", "_meta": {"terminal_output": {"data": data}}});
        agent.update(as_update("tool_call_update", command("make"), more));
    };
    let lines = format!("{}\n", "x".repeat(1023)).repeat(1024);
    print("the first line\n");
    (0..256).for_each(|_| print(&lines));
    print("the last line\n");
    agent.done();
    assert_eq!(home.wait("1"), "idle");
    let kept = home.ok(&["export", "1"]);
    assert!(kept.len() < 16 * MIB, "{} bytes were kept", kept.len());
    assert!(kept.contains("the first line") && kept.contains("the last line"));
}

#[test]
#[ignore = "slow: it starts 256 agents"]
fn the_257th_live_session_is_refused_until_one_stops() {
    let home = home();
    let start = || {
        home.ok(&["new", "-a", "acp"]);
        let puppet = home.puppet();
        puppet.open_acp();
        puppet
    };
    let mut puppets = vec![start()];
    cap_hub(&home, 256 * MIB);
    puppets.extend((1..256).map(|_| start()));
    has(&home.fails(&["new", "-a", "acp"]), "256 sessions are live");
    home.ok(&["stop", "1"]);
    puppets.push(start());
    assert_eq!(home.wait("257"), "idle");
    has(&home.fails(&["resume", "1"]), "256 sessions are live");
}
