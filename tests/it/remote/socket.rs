//! Codex at a `ws://` or `wss://` address.

use std::fs;
use std::process::Command;

use super::proxy::Proxy;
use super::{Server, free_port, offline};
use crate::support::{Home, RIG, until};

const TOKEN: &str = "a-token-that-must-stay-secret";

fn codex_server(home: &Home) -> (Server, u16) {
    let (port, token) = (free_port(), home.root.join("token"));
    fs::write(&token, format!("{TOKEN}\n")).unwrap();
    let mut codex = Command::new(format!("{RIG}/agent"));
    codex.args(["--stock", "codex"]).arg(home.root.join("codex")).env_clear().envs(home.env());
    codex
        .args([
            "--listen",
            &format!("ws://127.0.0.1:{port}"),
            "--ws-auth",
            "capability-token",
            "--ws-token-file",
        ])
        .arg(token);
    (Server::listening(&mut codex, port), port)
}

fn at(home: &Home, name: &str, url: &str, more: &str) {
    home.config(&format!(
        "[agents.{name}]\nprotocol = 'codex'\nurl = '{url}'\ntoken_file = '~/token'\n{more}"
    ));
}

fn until_reconnecting(home: &Home) {
    until("it reconnects", || {
        home.json(&["show", "1"])["activity"]
            .as_str()
            .is_some_and(|what| what.starts_with("reconnecting"))
    });
}

#[test]
fn each_way_of_not_connecting_says_so() {
    let home = Home::new();
    fs::write(home.root.join("token"), TOKEN).unwrap();
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    at(&home, "closed", &format!("ws://127.0.0.1:{}", free_port()), "");
    at(&home, "mute", &format!("ws://{}", mute.local_addr().unwrap()), "connect_timeout = 0.2");
    // The refusal comes before any look-up of the name.
    at(&home, "far", "ws://elsewhere.invalid:4500", "");
    home.config("[agents.unset]\nurl = 'ws://127.0.0.1:1'\ntoken_env = 'NO_SUCH_TOKEN'");
    for (agent, cause) in [
        ("closed", "the connection was refused"),
        ("mute", "did not answer in 200ms"),
        ("far", "would cross the network in clear"),
        ("unset", "the variable NO_SUCH_TOKEN holds no token"),
    ] {
        let error = home.fails(&["run", "-a", agent, "hello"]);
        assert!(error.contains(cause) && !error.contains(TOKEN), "{error}");
    }
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn a_turn_runs_with_the_token_and_a_wrong_token_is_refused() {
    if !offline() {
        return;
    }
    let home = Home::new();
    let (_codex, port) = codex_server(&home);
    at(&home, "box", &format!("ws://127.0.0.1:{port}"), "[hub]\nwire_log = true");
    let session =
        home.json(&["run", "-a", "box", "--approve", "all", "write a.txt one\\n\nsay written"]);
    assert_eq!(
        (home.read("a.txt").unwrap().as_str(), &session["reply"]),
        ("one\n", &"written".into())
    );
    assert_eq!(session["tokens"]["input"], 2000);

    home.config(&format!("[agents.wrong]\nurl = 'ws://127.0.0.1:{port}'\ntoken_env = 'GIVEN'"));
    let output =
        home.command(&["run", "-a", "wrong", "hello"]).env("GIVEN", "not-it").output().unwrap();
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("refused the token (HTTP 401)"),
        "{output:?}"
    );
    home.ok(&["hub", "stop"]);
    assert!(
        fs::read_to_string(home.root.join("deck/data/wire/1.jsonl"))
            .unwrap()
            .contains("turn/start")
    );
    let search =
        Command::new("grep").args(["-rl", TOKEN]).arg(home.root.join("deck")).output().unwrap();
    assert_eq!(search.status.code(), Some(1), "{search:?}");
}

#[test]
#[ignore = "needs the real agents: run tests/rig/install"]
fn a_cut_connection_gets_its_request_back_and_counts_nothing_twice() {
    if !offline() {
        return;
    }
    let home = Home::new();
    let (_codex, port) = codex_server(&home);
    let proxy = Proxy::to(port);
    at(&home, "box", &format!("ws://127.0.0.1:{}", proxy.port), "call_timeout = 8");
    home.ok(&["new", "-a", "box"]);
    assert_eq!(home.wait("1"), "idle");
    let drop_and_mend = |fail: fn(&Proxy)| {
        fail(&proxy);
        until_reconnecting(&home);
        assert_eq!(home.json(&["approvals"]), serde_json::json!([]));
        proxy.mend();
    };
    drop_and_mend(Proxy::cut);

    home.ok(&["send", "1", "say before\nwrite a.txt one\\n\nsay after"]);
    let first = home.approvals(1).remove(0);
    let deck = home.deck((100, 30), &[]);
    proxy.cut();
    deck.see("reconnecting");
    drop_and_mend(Proxy::cut);
    let second = home.approvals(1).remove(0);
    assert!(
        second["id"] != first["id"] && second["diff"].as_str().unwrap().contains("+one"),
        "{second}"
    );

    // This answer is lost on the way, and is not sent again: the user is asked anew.
    proxy.go_silent();
    home.ok(&["approve", second["id"].as_str().unwrap()]);
    drop_and_mend(Proxy::go_silent);
    let third = home.approvals(1).remove(0);
    assert_eq!(home.read("a.txt"), None);
    home.ok(&["approve", third["id"].as_str().unwrap()]);
    assert_eq!((home.wait("1").as_str(), home.read("a.txt").unwrap().as_str()), ("idle", "one\n"));

    // This turn ends while nobody is connected.
    home.ok(&[
        "send",
        "1",
        "run touch began; while [ ! -e go ]; do sleep 0.1; done; touch ended\nsay meanwhile",
    ]);
    home.ok(&["approve", home.approvals(1)[0]["id"].as_str().unwrap()]);
    until("the command runs", || home.read("began").is_some());
    proxy.cut();
    home.write("go", "");
    until("the command has ended", || home.read("ended").is_some());
    drop_and_mend(Proxy::cut);
    assert_eq!(home.wait("1"), "idle");

    // And this prompt never arrives.
    proxy.go_silent();
    home.ok(&["send", "1", "say lost"]);
    drop_and_mend(Proxy::go_silent);
    assert_eq!(home.wait("1"), "idle");
    let session = home.json(&["show", "1"]);
    assert!(session["error"].as_str().unwrap().contains("was not sent again"), "{session}");
    assert_eq!(
        (&session["tokens"]["input"], &session["tokens"]["output"]),
        (&4000.into(), &800.into())
    );
    let items = home.ok(&["export", "1", "--format", "jsonl"]);
    let items = items.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let messages: Vec<_> =
        items.filter(|item| item["type"] == "message").map(|item| item["text"].clone()).collect();
    assert_eq!(messages, ["before", "after", "meanwhile"]);
}

#[test]
#[ignore = "needs the real agents, openssl and socat"]
fn tls_works_through_a_front_and_an_unknown_certificate_is_refused() {
    if !offline() {
        return;
    }
    let home = Home::new();
    let (_codex, port) = codex_server(&home);
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -keyout key.pem -out cert.pem";
    assert!(
        Command::new("openssl")
            .args(request.split_whitespace())
            .current_dir(&home.root)
            .output()
            .unwrap()
            .status
            .success()
    );
    let front = free_port();
    let listen =
        format!("OPENSSL-LISTEN:{front},bind=127.0.0.1,fork,cert=cert.pem,key=key.pem,verify=0");
    let _front = Server::listening(
        Command::new("socat")
            .args([listen, format!("TCP:127.0.0.1:{port}")])
            .current_dir(&home.root),
        front,
    );
    at(&home, "known", &format!("wss://127.0.0.1:{front}"), "ca_file = '~/cert.pem'");
    at(&home, "unknown", &format!("wss://127.0.0.1:{front}"), "");
    assert_eq!(home.ok(&["run", "-a", "known", "say over tls"]), "over tls");
    assert!(
        home.fails(&["run", "-a", "unknown", "hello"]).contains("certificate was not accepted")
    );
}
