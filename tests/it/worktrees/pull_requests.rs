//! `pr` with the real `gh`, a bare repository as the remote, and a stand-in for GitHub's API on a
//! Unix socket. GitHub itself is not tried.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{give_identity, home, write_hook};
use crate::support::Home;
use crate::support::scene::{self, Agent, attach, has};

const URL: &str = "https://github.localhost/owner/project/pull/12";

#[derive(Default)]
struct Github {
    created: Vec<Value>,
    state: &'static str,
    checks: Value,
}

fn answer(request: &Value, github: &mut Github) -> Value {
    let query = request["query"].as_str().unwrap_or_default();
    let rollup = json!({"contexts": {"nodes": github.checks, "pageInfo": {"hasNextPage": false}}});
    let pull = json!({
        "id": "PR", "number": 12, "url": URL, "state": github.state, "isDraft": false,
        "statusCheckRollup": {"nodes": [{"commit": {"statusCheckRollup": rollup}}]},
    });
    if query.contains("createPullRequest") {
        github.created.push(request["variables"]["input"].clone());
        json!({"createPullRequest": {"pullRequest": {"id": "PR", "url": URL}}})
    } else if query.contains("pullRequests(") {
        json!({"repository": {"pullRequests": {"nodes": []}, "defaultBranchRef": {"name": "main"}}})
    } else if query.contains("pullRequest(") {
        json!({"repository": {"pullRequest": pull}})
    } else if query.contains("__type") {
        json!({})
    } else {
        json!({"repository": {
            "id": "R", "name": "project", "owner": {"login": "owner"}, "nameWithOwner": "owner/project",
            "url": "https://github.localhost/owner/project", "defaultBranchRef": {"name": "main"},
            "viewerPermission": "WRITE",
        }})
    }
}

fn serve(stream: &UnixStream, github: &Mutex<Github>) {
    let mut reader = BufReader::new(stream);
    let head = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = |line: String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
    let mut body = vec![0; head.filter_map(length).last().unwrap_or(0)];
    reader.read_exact(&mut body).unwrap();
    let request = serde_json::from_slice(&body).unwrap_or_default();
    let reply = json!({"data": answer(&request, &mut github.lock().unwrap())}).to_string();
    let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
    write!(&*stream, "{head}\r\nContent-Length: {}\r\n\r\n{reply}", reply.len()).ok();
}

/// All that `gh` sends goes to the stand-in, and all that git pushes goes to `remote.git`.
fn with_remote(home: &Home) -> Arc<Mutex<Github>> {
    let (socket, config) = (home.root.join("api"), home.root.join(".config/gh"));
    fs::create_dir_all(&config).unwrap();
    fs::write(config.join("config.yml"), format!("http_unix_socket: {}\n", socket.display()))
        .unwrap();
    home.git(&["clone", "-q", "--bare", ".", "../remote.git"]);
    home.git(&["remote", "add", "origin", "https://github.localhost/owner/project.git"]);
    home.git(&["update-ref", "refs/remotes/origin/main", "main"]);
    home.git(&["config", "remote.origin.pushurl", home.root.join("remote.git").to_str().unwrap()]);
    let github =
        Arc::new(Mutex::new(Github { state: "OPEN", checks: json!([]), ..Github::default() }));
    let (listener, shared) = (UnixListener::bind(socket).unwrap(), Arc::clone(&github));
    std::thread::spawn(move || listener.incoming().flatten().for_each(|it| serve(&it, &shared)));
    github
}

fn sign_in(home: &Home) {
    let hosts = "github.localhost:\n  user: owner\n  oauth_token: made-up\n";
    fs::write(home.root.join(".config/gh/hosts.yml"), hosts).unwrap();
}

fn pushed(home: &Home) -> String {
    home.git_in(&home.root.join("remote.git"), &["log", "--format=%s", "--branches=watchdeck"])
}

#[test]
#[ignore = "needs gh"]
fn a_branch_is_pushed_after_a_preview_and_its_pull_request_is_followed() {
    let home = home();
    give_identity(&home);
    let github = with_remote(&home);
    let mut agent = Agent::in_worktree(&home);
    agent.does(&home, "echo x > new.txt");
    has(&home.fails(&["pr", "1", "--yes"]), "Run `gh auth login`");
    sign_in(&home);
    has(&home.fails(&["pr", "1", "--yes"]), "Commit the session's work first");
    home.ok(&["commit", "1", "--yes", "-m", "--Add a file"]);

    let preview = home.fails(&["pr", "1"]);
    has(&preview, "pushes watchdeck/acp-1 (1 commit) to origin at");
    has(&preview, "into main of owner/project");
    assert_eq!(pushed(&home), "");
    github.lock().unwrap().checks = json!([
        {"__typename": "CheckRun", "status": "IN_PROGRESS", "conclusion": ""},
        {"__typename": "StatusContext", "state": "SUCCESS"},
    ]);
    assert_eq!(home.json(&["pr", "1", "--yes"])["url"], URL);
    assert_eq!(pushed(&home), "--Add a file\nfirst");
    let created = github.lock().unwrap().created[0].clone();
    assert_eq!(
        [&created["title"], &created["baseRefName"], &created["headRefName"]],
        ["--Add a file", "main", "watchdeck/acp-1"]
    );
    let shown = home.json(&["show", "1"])["pull_request"].clone();
    assert_eq!(
        (&shown["state"], &shown["checks"]),
        (&json!("open"), &json!({"passed": 1, "failed": 0, "pending": 1}))
    );

    agent.next_does(&home, "echo y > new.txt; git commit -qam Second");
    has(&super::said(&home, &["pr", "1", "--yes"]), &format!("which updates {URL}"));
    assert_eq!(github.lock().unwrap().created.len(), 1);
    agent.next_does(&home, "git commit -q --amend -m Rewritten");
    has(&home.fails(&["pr", "1", "--yes"]), "never forces");
    assert_eq!(pushed(&home), "Second\n--Add a file\nfirst");

    // A new hub looks at once.
    github.lock().unwrap().checks =
        json!([{"__typename": "CheckRun", "status": "COMPLETED", "conclusion": "FAILURE"}]);
    home.ok(&["hub", "stop"]);
    let deck = home.deck((120, 32), &[]);
    deck.see("#12 ✗");
    scene::shows(&home, "1", "/pull_request/checks/failed", 1);
}

#[test]
#[ignore = "needs gh"]
fn the_deck_opens_a_pull_request_through_the_push_hook() {
    let home = home();
    let github = with_remote(&home);
    sign_in(&home);
    write_hook(&home, "pre-push", "echo ran > \"$HOME/pre-push\"");
    Agent::in_worktree(&home).does(&home, "echo x > a.txt; git commit -qam Change; echo y > b.txt");
    let deck = attach(&home);
    deck.step("^", "Open a pull request?");
    deck.see("Not committed, and so not pushed: b.txt");
    deck.press("\r");
    deck.see("#12 ○");
    assert_eq!(github.lock().unwrap().created[0]["title"], "Change");
    assert!(home.root.join("pre-push").exists());
}

#[test]
#[ignore = "needs gh"]
fn neither_the_default_branch_nor_one_that_the_remote_lacks_is_pushed() {
    let home = home();
    with_remote(&home);
    sign_in(&home);
    Agent::acp(&home).does(&home, "echo x > a.txt; git commit -qam Change");
    has(&home.fails(&["pr", "1", "--yes"]), "git switch -c");
    home.git(&["switch", "-qc", "private"]);
    Agent::in_worktree(&home).does(&home, "echo y > a.txt; git commit -qam More");
    has(&home.fails(&["pr", "2", "--yes"]), "origin has no branch private");
    assert_eq!(pushed(&home), "");
}

with_git! {
    fn a_missing_remote_or_gh_gets_the_way_to_mend_it() {
        let home = home();
        Agent::in_worktree(&home).does(&home, "echo x > a.txt; git commit -qam Change");
        has(&home.fails(&["pr", "1", "--yes"]), "git remote add origin");
        home.git(&["remote", "add", "origin", "../remote.git"]);
        super::sh(&home.root, "mkdir bin; ln -s \"$(command -v git)\" bin/git");
        let output = home.command(&["pr", "1", "--yes"]).env("PATH", home.root.join("bin")).output().unwrap();
        has(&String::from_utf8(output.stderr).unwrap(), "Install it from https://cli.github.com");
    }
}
