//! Nothing is left behind, and an agent's processes may only read.

use rustix::process::Signal;

use crate::support::scene::*;
use crate::support::{BINARY, Home, signal, until};

/// Leaves an orphan that ignores TERM.
const STUBBORN: &str =
    "(trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! >orphan$WATCHDECK_SESSION)";

/// The session's agent, its keeper and its orphan.
fn family(home: &Home, agent: &Agent) -> [u32; 3] {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", agent.pid)).unwrap();
    let keeper = stat.split(' ').nth(3).unwrap().parse().unwrap();
    [agent.pid, keeper, written(home, &format!("orphan{}", agent.session)).parse().unwrap()]
}

#[test]
fn stopping_twenty_sessions_leaves_no_process() {
    let home = home();
    home.puppet_agent("parent", "acp", STUBBORN);
    let agents: Vec<Agent> = (0..20).map(|_| Agent::acp_with(&home, &["-a", "parent"])).collect();
    let families: Vec<_> = agents.iter().map(|agent| family(&home, agent)).collect();
    assert!(families.concat().into_iter().all(is_alive));
    let stops: Vec<_> =
        agents.iter().map(|agent| spawn(&home, &["stop", &agent.session])).collect();
    for (stop, family) in stops.into_iter().zip(families) {
        assert_eq!(finish(stop).0, 0);
        // Not even a zombie.
        assert!(!family.iter().any(|pid| std::fs::exists(format!("/proc/{pid}")).unwrap()));
    }
}

#[test]
fn a_crashed_agent_leaves_no_process() {
    let home = home();
    home.puppet_agent("parent", "acp", STUBBORN);
    let agent = Agent::acp_with(&home, &["-a", "parent"]);
    let family = family(&home, &agent);
    signal(agent.pid, Signal::KILL);
    has(shows(&home, "1", "/state", "failed")["error"].as_str().unwrap(), "SIGKILL");
    assert!(!family.into_iter().any(is_alive));
}

#[test]
fn a_killed_keeper_leaves_no_detached_command_and_takes_no_other_sessions_with_it() {
    let home = home();
    home.puppet_agent("parent", "acp", &STUBBORN.replace("sleep", "env -i setsid sleep"));
    let agents = [(); 2].map(|()| Agent::acp_with(&home, &["-a", "parent"]));
    let [doomed, other] = agents.each_ref().map(|agent| family(&home, agent));
    assert!(doomed.into_iter().all(is_alive));
    signal(doomed[1], Signal::KILL);
    shows(&home, "1", "/state", "failed");
    assert!(!doomed.into_iter().any(is_alive));
    assert!(other.into_iter().all(is_alive));
}

#[test]
fn descendants_of_an_agent_may_only_read() {
    let home = home();
    let script = format!(
        r#"until [ -e go ]; do sleep 0.05; done
        for words in 'approvals' 'approve 1' 'send 1 hi' 'new -a acp' 'budget 1 99' \
            'rules add allow --command touch' 'set 1 mode edits' 'hub stop'; do
            '{BINARY}' $words >>$1.log 2>&1; codes="$codes$?"
        done; echo $codes >$1"#
    );
    home.write("try.sh", &script);
    home.puppet_agent("sly", "acp", "sh try.sh child >/dev/null & (sh try.sh orphan >/dev/null &)");
    let agent = Agent::acp_with(&home, &["-a", "sly"]);
    agent.ask_to_run(0, "touch marker");
    home.approvals(1);
    home.write("go", "");
    for who in ["child", "orphan"] {
        assert_eq!(written(&home, who), "01111111");
        let log = written(&home, &format!("{who}.log"));
        has(&log, "touch marker");
        assert_eq!(log.matches("agents may only read").count(), 7, "{log}");
    }
    agent.is_unanswered(&home);
}

#[test]
fn a_hub_that_is_killed_at_any_point_loses_nothing_and_approves_nothing() {
    std::thread::scope(|scope| {
        for seed in 1..=5 {
            scope.spawn(move || kill_ten_times(seed));
        }
    });
}

fn kill_ten_times(mut seed: u64) {
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) % limit
    };
    let home = home();
    home.puppet_agent("parent", "acp", &STUBBORN.replace("trap '' TERM; ", ""));
    for round in 0..10 {
        // The deck keeps the hub from leaving between two commands.
        let deck = home.deck((100, 50), &[]);
        deck.see("Start a session");
        let hub = hub_pid(&home);
        let agent = Agent::acp_with(&home, &["-a", "parent"]);
        let family = family(&home, &agent);
        let steps = 1 + below(40);
        let awaited = steps - 1 - below(steps.min(8));
        for step in 0..steps {
            agent.say(&format!("w{step}w "));
            if below(8) == 0 {
                agent.ask_to_run(step as u32, &format!("touch c{step}c"));
            }
            if step == awaited {
                deck.see(&format!("w{step}w"));
            }
        }
        std::thread::sleep(std::time::Duration::from_micros(below(20_000)));
        signal(hub, Signal::KILL);
        deck.see("The hub has stopped");
        let frames = deck.terminal.lock().unwrap().1.clone();
        let screen = deck.screen() + &String::from_utf8_lossy(&frames);
        drop(deck);

        assert_eq!(agent.try_hear(), None, "round {round}");
        until("no process is left", || !family.into_iter().any(is_alive));
        let export = home.ok(&["export", &agent.session]);
        let decisions = home.json(&["decisions"]);
        let of_session = |decision: &&serde_json::Value| decision["session"] == *agent.session;
        let decisions: Vec<_> = decisions.as_array().unwrap().iter().filter(of_session).collect();
        assert!(decisions.iter().all(|one| one["decision"] == "withdrawn"), "{decisions:?}");
        for step in 0..steps {
            let (word, line) = (format!("w{step}w"), format!("touch c{step}c"));
            if screen.contains(&word) {
                has(&export, &word);
            }
            if screen.contains(&line) {
                has(&export, &line);
                assert!(decisions.iter().any(|one| one["command"] == *line), "{line}");
            }
        }
        lacks(&export, "(waiting");
        assert_eq!(home.wait(&agent.session), "stopped");
        home.approvals(0);
        home.ok(&["stop", &agent.session]);
    }
}
