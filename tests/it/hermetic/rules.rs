//! The steps by which a user comes to be asked less: `reads`, importing and learning.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::Home;
use crate::support::scene::*;

fn verdict(home: &Home, command: &str) -> serde_json::Value {
    home.json(&["rules", "check", "--command", command])
}

#[track_caller]
fn is_left_to_the_user(home: &Home) {
    home.ok(&["decline", home.approvals(1)[0]["id"].as_str().unwrap()]);
}

fn save(home: &Home, file: &str, text: &str) {
    let path = home.root.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[test]
fn the_first_read_offers_reads_with_one_key() {
    let home = home();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "ls -la | head");
    let deck = attach(&home);
    deck.see("This only reads. r allows such commands");
    deck.press("r");
    assert_eq!(agent.answer(0), "yes");
    agent.ask_to_run(1, "git status");
    assert_eq!(agent.answer(1), "yes");

    agent.ask_to_run(2, "cat .env");
    deck.see("likely holds secrets");
    deck.see_no("allow reads");
    deck.press("r");
    is_left_to_the_user(&home);
    assert_eq!(column(&home.json(&["rules", "list"]), "/reads"), json!([true]));
    home.ok(&["rules", "remove", "allow", "--reads"]);
    assert_eq!(home.json(&["rules", "list"]), json!([]));
}

#[test]
fn a_read_is_judged_in_the_folder_that_an_earlier_cd_has_led_to() {
    ["cd docs", "cd \"$(echo docs)\""].into_iter().for_each(asks_after);
}

fn asks_after(cd: &str) {
    let home = home();
    home.ok(&["rules", "add", "allow", "--reads"]);
    fs::create_dir(home.project.join("docs")).unwrap();
    symlink(home.config_file(), home.project.join("docs/notes")).unwrap();
    let agent = Agent::acp(&home);
    agent.ask_to_run(0, "cat notes");
    assert_eq!(agent.answer(0), "yes");
    agent.update(as_update("tool_call", command(cd), json!({"status": "completed"})));
    agent.ask_to_run(1, "cat notes");
    is_left_to_the_user(&home);
}

#[test]
fn a_suggestion_has_the_keys_of_a_table_and_stops_at_a_warning() {
    let home = home();
    let suggested = json!([{"action": "allow", "command": "git push", "unless_warned": true}]);
    assert_eq!(verdict(&home, "git push origin")["suggestions"], suggested);
    home.ok(&["rules", "add", "allow", "--command", "git push", "--unless-warned"]);
    assert_eq!(verdict(&home, "git push origin")["action"], "allow");
    has(&verdict(&home, "git push --force")["reason"].to_string(), "stops at a warning");

    home.ok(&["rules", "add", "allow", "--command", "git reset"]);
    has(&home.ok(&["rules", "list"]), "wide: no warning stops it");
    home.ok(&["rules", "remove", "allow", "--command", "git push"]);
    assert_eq!(verdict(&home, "git push origin")["action"], "ask");
}

#[test]
fn a_careful_edit_rule_stops_at_a_secret_in_the_text() {
    let home = home();
    home.ok(&["rules", "add", "allow", "--edit", "**", "--unless-warned"]);
    let agent = Agent::acp(&home);
    agent.ask(0.into(), edit(&home, "a.txt", None, "plain\n"));
    assert_eq!(agent.answer(0), "yes");
    agent.ask(1.into(), edit(&home, "b.txt", None, &format!("ghp_{}\n", "a1".repeat(18))));
    is_left_to_the_user(&home);
}

#[test]
fn the_users_lists_are_imported_after_a_preview_and_a_projects_only_by_choice() {
    let home = home();
    let lists = json!({"permissions": {"allow": ["Bash(npm test:*)", "WebSearch"], "deny": ["Bash(curl:*)"]}});
    save(&home, ".claude/settings.json", &lists.to_string());
    save(
        &home,
        ".codex/rules/default.rules",
        "prefix_rule(pattern=[\"make\"], decision=\"allow\")",
    );
    save(&home, "project/.claude/settings.json", r#"{"permissions": {"allow": ["Bash(just:*)"]}}"#);
    let actions =
        || ["npm test", "curl x", "make a", "just a"].map(|it| verdict(&home, it)["action"].take());

    has(&home.ok(&["rules", "import"]), "not imported: no rule here is about this tool");
    assert_eq!(actions(), ["ask"; 4]);
    home.ok(&["rules", "import", "--yes"]);
    assert_eq!(actions(), ["allow", "deny", "allow", "ask"]);
    has(&home.ok(&["rules", "import", "--yes"]), "(you have it)");

    home.ok(&["rules", "import", "--project", ".", "--yes"]);
    assert_eq!(actions()[3], "allow");
    assert_eq!(
        column(&home.json(&["rules", "list"]), "/project"),
        json!([null, null, null, home.project])
    );

    save(&home, ".claude/settings.json", "{\"permissions\": ");
    has(&home.fails(&["rules", "import", "--yes"]), "settings.json");
}

#[test]
fn the_deck_offers_to_import() {
    let home = home();
    save(&home, ".claude/settings.json", r#"{"permissions": {"allow": ["Bash(npm test:*)"]}}"#);
    let deck = home.deck((120, 30), &[]);
    deck.see("Import 1 rule from your agents");
    deck.step("P", "+ import from Claude Code and Codex");
    deck.step("\r", "Bash(npm test:*)");
    deck.press("y");
    deck.see("unless warned");
    assert_eq!(verdict(&home, "npm test")["action"], "allow");
}

#[test]
fn rules_are_learnt_from_the_users_own_answers() {
    let home = home();
    let agent = Agent::acp(&home);
    let answer = |verb| home.ok(&[verb, home.approvals(1)[0]["id"].as_str().unwrap()]);
    let lines = ["cargo test", "cargo test x", "make a", "make a b", "make a c"];
    for (id, line) in (0..).zip(lines) {
        agent.ask_to_run(id, line);
        answer(if id == 4 { "decline" } else { "approve" });
    }
    for (id, name) in [(5, "src/a"), (6, "src/b")] {
        agent.ask(id.into(), edit(&home, name, None, "text\n"));
        answer("approve");
    }
    let lessons = home.json(&["rules", "suggest"]);
    assert_eq!(column(&lessons, "/rules/0/command"), json!([null, "cargo test"]));
    assert_eq!(column(&lessons, "/rules/0/edit"), json!(["src/**", null]));
    let text = home.ok(&["rules", "suggest"]);
    has(&text, "would have answered 2 that you accepted, and none that you declined");
    has(&text, "watchdeck rules add allow --command 'cargo test' --unless-warned --project");
}

#[test]
fn an_agent_with_no_sandbox_is_refused_that_mode() {
    let home = home();
    let _agent = Agent::acp(&home);
    has(&home.fails(&["set", "1", "mode", "sandbox"]), "only Claude and Codex have one");
}
