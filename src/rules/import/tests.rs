use std::path::Path;

use serde_json::json;

use super::*;

fn outcome(entry: &Entry) -> String {
    let words = |rule: &Rule| {
        assert_eq!(rule.unless_warned, rule.action == Action::Allow);
        format!("{rule}{}", if rule.exact { " exact" } else { "" })
    };
    match &entry.outcome {
        Ok(rules) => rules.iter().map(words).collect::<Vec<_>>().join(", ").replace('"', ""),
        Err(_) => "note".into(),
    }
}

#[test]
fn claudes_entries_become_rules_that_are_no_wider() {
    for (list, written, expected) in [
        ("allow", "Bash(npm run test:*)", "allow command npm run test"),
        ("allow", "Bash(git commit *)", "allow command git commit"),
        ("allow", "Bash(ls*)", "allow command ls"),
        ("allow", "Bash(npm run build)", "allow command npm run build exact"),
        ("allow", r#"Bash(echo "a \(b\)")"#, "allow command echo 'a (b)' exact"),
        ("ask", "Bash(git push)", "ask command git push"),
        ("deny", "Bash(rm -rf:*)", "deny command rm -rf"),
        ("allow", "Edit(src/**)", "allow edit src/**"),
        ("allow", "Edit(/notes/a.md)", "allow edit /base/notes/a.md"),
        ("allow", "Write(//srv/**)", "allow edit /srv/**"),
        ("allow", "Edit", "allow edit **"),
        ("deny", "Edit(vendor)", "deny edit **/vendor, deny edit **/vendor/**"),
        ("allow", "mcp__github__get_issue", "allow mcp github/get_issue"),
        ("deny", "mcp__github", "deny mcp github/*"),
        ("allow", "Bash", "note"),
        ("allow", "Bash(*)", "note"),
        ("allow", "Bash(git * main)", "note"),
        ("allow", "Bash(a && b)", "note"),
        ("deny", "Bash(git push --force*)", "deny command git push --force"),
        ("deny", "Bash(git push * --force)", "deny command git push --force"),
        ("deny", "Bash(rm -rf ~)", "deny command rm -rf '~'"),
        ("deny", "Bash(*sudo*)", "note"),
        ("deny", "Read(./.env)", "note"),
        ("allow", "WebFetch(domain:example.com)", "note"),
    ] {
        let settings = json!({"model": "x", "permissions": {list: [written]}}).to_string();
        let entries = claude_settings(&settings, Path::new("/base")).unwrap();
        assert_eq!(entries.iter().map(outcome).collect::<Vec<_>>(), [expected], "{written}");
    }
}

#[test]
fn settings_are_read_as_people_save_them() {
    let count = |text| claude_settings(text, Path::new("/")).map(|entries| entries.len());
    assert_eq!(count("\u{feff}{\r\n// mine\r\n\"permissions\": {\"deny\": [\"Edit\",]}}"), Ok(1));
    assert_eq!(count(" \n"), Ok(0));
    assert!(count("{\"permissions\": {\"deny\": \"Edit\"}}").is_err());
    assert!(count("{\"permissions\": {").is_err());
}

#[test]
fn a_refusal_that_loses_its_longer_words_is_marked() {
    let permissions = json!({
        "deny": ["Bash(npm run deploy*)", "Bash(npm publish:*)", "Bash(git push *)", "Bash(*x*)", "Edit(a*)"],
        "allow": ["Bash(ls*)"],
    });
    let settings = json!({"permissions": permissions}).to_string();
    let entries = claude_settings(&settings, Path::new("/base")).unwrap();
    let narrowed = entries.iter().filter(|entry| entry.is_narrowed()).map(|entry| &entry.written);
    assert_eq!(Vec::from_iter(narrowed), ["Bash(npm run deploy*)"]);
}

#[test]
fn codexs_rules_are_read_where_they_are_literal() {
    let file = r#"
# Written by Codex
prefix_rule(pattern=["cargo", "test"], decision="allow")
prefix_rule(
    pattern = ["gh", "pr", ['view', "list"]],  # either
    decision = "prompt",
    justification = "It's = (a) #1",
)
prefix_rule(pattern=["git", "push", "--force"], decision="forbidden")
prefix_rule(["ls"])
prefix_rule(pattern=["/bin/zsh", "-lc", "a > b"], decision="allow")
prefix_rule(pattern=["ls"], decision="perhaps")
for name in NAMES:
    prefix_rule(pattern=["rm"])
"#;
    #[rustfmt::skip]
    let expected = [
        "allow command cargo test", "ask command gh pr view, ask command gh pr list",
        "deny command git push --force", "allow command ls", "note", "note", "note", "note",
    ];
    for text in [file.to_owned(), format!("\u{feff}{}", file.replace('\n', "\r\n"))] {
        assert_eq!(codex_rules(&text).iter().map(outcome).collect::<Vec<_>>(), expected);
    }
}
