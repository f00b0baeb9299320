//! Part of an edit, a rewind, a fork, and a review that ends in a commit.

use serde_json::json;

use super::session::{Rig, Session, assert_has, id, responses};
use crate::support::scene::{has, lacks, numbered, write_script};

/// Claude changes only a file that it has read.
fn after_reading(agent: &str, home: &Rig, file: &str, step: &str) -> String {
    let read = format!("call Read {}\n", json!({"file_path": home.project.join(file)}));
    format!("{}{step}", if agent == "claude" { &read } else { "" })
}

for_agents!(two_of_three_hunks_land_and_the_model_is_told: codex, claude, gemini, opencode);
fn two_of_three_hunks_land_and_the_model_is_told(agent: &str) {
    let home = Rig::with(agent);
    home.write("n.txt", &numbered(&[]));
    let session = home.start(agent, &[]);
    let write = format!("write n.txt {}", numbered(&[2, 15, 28]).replace('\n', r"\n"));
    let request = session.ask(&after_reading(agent, &home, "n.txt", &write));
    home.ok(&["approve", id(&request), "--hunks", "1,3"]);
    assert_eq!(session.finish("decline"), Vec::<serde_json::Value>::new());
    assert_eq!(home.read("n.txt").unwrap(), numbered(&[2, 28]));
    let heard = home.last_model_request().to_string();
    has(&heard, "n.txt: 2 of 3 hunks applied; I left out your change at old line 15");
    let (_, note) = heard.rsplit_once("I accepted part of your edit").unwrap();
    has(note, r"+LINE 28\n");
    lacks(note, "LINE 15");
}

fn three_turns(session: &Session) {
    for word in ["apple", "berry", "cherry"] {
        session.accept(&format!("run touch {word}\nsay made-{word}"), &["command"]);
    }
}

for_agents!(a_rewind_takes_files_and_conversation_back: codex, claude, gemini, opencode);
fn a_rewind_takes_files_and_conversation_back(agent: &str) {
    let home = Rig::with(agent);
    home.repository(&[("a.txt", "one\n")]);
    let session = home.start(agent, &[]);
    three_turns(&session);
    let spent = session.tokens();
    session.ok("rewind", &["--turn", "2", "--yes"]);
    assert_eq!(home.git(&["status", "--porcelain"]), "?? apple");
    assert_eq!(session.tokens(), spent);

    let forks_itself = ["codex", "claude"].contains(&agent);
    // A recap quotes the earlier steps, which the scripted model must not take for new ones.
    session.unasked(if forks_itself { "say again" } else { "anew\nsay again" });
    let heard = home.last_model_request().to_string();
    has(&heard, "made-apple");
    lacks(&heard, "berry");
    lacks(&heard, "made-cherry");
    assert_eq!(heard.contains("This is a recap"), !forks_itself);
    assert_has(session.ok("export", &[]), "made-cherry");
    if forks_itself {
        assert_eq!(session.tokens(), responses(7), "{}", session.story());
        session.ok("stop", &[]);
        session.ok("resume", &[]);
        session.unasked("say resumed");
        let heard = home.last_model_request().to_string();
        has(&heard, "say again");
        lacks(&heard, "berry");
    }
}

for_agents!(a_fork_in_a_worktree_has_the_turns_and_files_up_to_its_place: codex, claude);
fn a_fork_in_a_worktree_has_the_turns_and_files_up_to_its_place(agent: &str) {
    let home = Rig::with(agent);
    home.repository(&[("a.txt", "one\n")]);
    three_turns(&home.start(agent, &[]));
    let fork = Session { home: &home, id: home.ok(&["fork", "1", "--turn", "2", "--worktree"]) };
    // A fork that has had no turn must be there for a later process too.
    fork.until("state", "idle");
    // Two agents that start at once in one home of the rig would share the address of one model.
    home.ok(&["stop", "1"]);
    home.ok(&["hub", "restart"]);
    fork.accept("run touch date\nsay done", &["command"]);
    let heard = home.last_model_request().to_string();
    has(&heard, "made-berry");
    lacks(&heard, "made-cherry");
    lacks(&heard, "This is a recap");
    assert_eq!(
        home.git_in(&home.folder(&fork.id), &["status", "--porcelain"]),
        "?? apple\n?? berry\n?? date"
    );
    assert!(!home.has("date"));
    assert_eq!(fork.tokens(), responses(2), "{}", fork.story());
}

real! {
    fn opencode_forks_its_whole_conversation_itself() {
        let home = Rig::with("opencode");
        home.start("opencode", &[]).unasked("say made-apple");
        let fork = Session { home: &home, id: home.ok(&["fork", "1"]) };
        fork.unasked("say aside");
        let heard = home.last_model_request().to_string();
        has(&heard, "made-apple");
        lacks(&heard, "This is a recap");
        assert_ne!(fork.show()["thread"], home.json(&["show", "1"])["thread"]);
        assert_eq!(fork.tokens(), responses(1));
    }

    fn codex_reviews_claudes_worktree_which_is_committed_through_a_refusing_and_a_passing_hook() {
        let home = Rig::with("claude");
        let log = json!(home.root.join("model.jsonl"));
        home.real("codex").config(&format!("env.MOCK_LOG = {log}")).repository(&[("a.txt", "one\n")]);
        std::fs::write(home.root.join(".gitconfig"), "[user]\nname = U\nemail = u@localhost\n").unwrap();
        write_script(&home.project.join(".git/hooks/pre-commit"), "! git diff --cached | grep DEBUG");
        let claude = home.start("claude", &["--worktree"]);
        claude.accept(r"write new.txt work\nDEBUG\n", &["edit"]);
        let file = home.folder(&claude.id).join("new.txt");

        let codex = Session { home: &home, id: home.ok(&["review", &claude.id, "-a", "codex"]) };
        assert_eq!(codex.finish("approve").len(), 0);
        has(&home.last_model_request().to_string(), r"+work\n+DEBUG");
        codex.unasked("run cat new.txt\nrun rm new.txt\nwrite new.txt mine\nsay new.txt:2 is a debug line");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "work\nDEBUG\n");
        let statuses = Vec::from_iter(codex.items("tool").iter().map(|tool| tool["status"].clone()));
        assert_eq!(statuses, ["done", "declined", "declined"]);
        codex.ok("review", &["--send-back"]);
        claude.finish("decline");
        has(&home.last_model_request().to_string(), "new.txt:2 is a debug line");

        has(&home.fails(&["commit", &claude.id, "--yes"]), "+DEBUG");
        claude.accept("run echo work > new.txt", &["command"]);
        claude.ok("commit", &["--yes", "-m", "Add the work"]);
        assert_eq!(home.git(&["show", "--format=%s", "--name-only", "watchdeck/claude-1"]), "Add the work\n\nnew.txt");
    }
}
