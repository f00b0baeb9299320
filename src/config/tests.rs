use super::*;
use crate::cost::Money;
use crate::rules::{Action, Pattern};

fn parse(text: &str) -> Result<Config, String> {
    file::parse(text, Path::new("config.toml")).map_err(|mistake| mistake.to_string())
}

#[track_caller]
fn check_mistake(text: &str, expected: &str) {
    assert_eq!(parse(text).unwrap_err(), format!("config.toml, {expected}"));
}

#[test]
fn a_table_named_like_a_preset_overrides_only_what_it_sets() {
    let config = parse("[agents.codex]\nmodel = 'm'\n[agents.work]\npreset = 'opencode'").unwrap();
    let codex = config.agent("codex").unwrap();
    assert_eq!(
        (codex.protocol, codex.command.join(" ")),
        (Protocol::Codex, "codex app-server".into())
    );
    assert_eq!(codex.settings["model"], "m");
    assert!(config.agent("work").unwrap().is_opencode());
    assert!(config.agent("claud").unwrap_err().contains("Did you mean \"claude\"?"));
}

#[test]
fn the_ways_that_people_save_and_type_a_file_all_work() {
    let plain = "[agents.a]\nprotocol = 'codex'\ncommand = ['my agent', '-x']\nenv = { N = '1' }\n";
    let typed = "\u{feff}[agents.a]\r\nprotocol = 'Codex'\r\ncommand = '\"my agent\" -x'\r\nenv = { N = 1 }";
    assert_eq!(parse(typed).unwrap(), parse(plain).unwrap());
    let budget = parse("[budget]\nsession_usd = 5\ndaily_usd = 0.5").unwrap();
    assert_eq!(budget.session_budget.usd, Some(Money(5_000_000_000)));
    assert_eq!(budget.daily_budget.usd, Some(Money(500_000_000)));
}

#[test]
fn a_mistake_names_its_line_its_key_and_the_nearest_spelling() {
    check_mistake(
        "[agents.a]\n\ncomand = 'x'",
        "line 3, at `comand`: unknown key `comand`; did you mean `command`?",
    );
    check_mistake(
        "[agent.a]",
        "line 1, at `[agent.a]`: unknown key `agent`; did you mean `agents`?",
    );
    check_mistake(
        "[[rules]]\naction = 'alow'\ncommand = 'ls'",
        "line 2, at `action`: unknown action `alow`; did you mean `allow`?",
    );
    check_mistake(
        "[[rules]]\naction = 'allow'",
        "line 2, at `action`: a rule needs exactly one of `command`, `edit`, `mcp` and `reads`",
    );
    check_mistake(
        "[budget]\ndaily_usd = -1",
        "line 2, at `daily_usd`: write a plain number from 0 to 10000000, such as 2.5",
    );
    check_mistake("[agents.a]\ncommand = []", "line 2, at `command`: it is empty; name a program");
}

#[test]
fn saving_and_revoking_a_rule_keeps_comments_and_layout() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("config.toml");
    let pattern = Pattern::Command("git commit -m \"a b\"".into());
    let project = Some("/no/such/project".into());
    let exact = Rule { project, exact: true, ..Rule::suggested(pattern) };
    let rules = [exact, Rule::new(Action::Allow, Pattern::Reads)];
    for before in [
        "",
        "# mine\n[[rules]]   # first\naction='deny'\ncommand='rm'\n\n[ui]\ntheme = 'light' # eyes\n",
        "\u{feff}[ui]\r\nmouse = false\r\n",
        "rules = [{ action = 'deny', command = 'rm' }] # inline\n",
    ] {
        std::fs::write(&path, before).unwrap();
        rule_file::add(&path, &rules).unwrap();
        assert!(Config::load(&path).unwrap().rules.ends_with(&rules));
        for rule in &rules {
            rule_file::remove(&path, rule).unwrap();
        }
        assert_eq!(std::fs::read_to_string(&path).unwrap(), before);
    }
}

#[test]
fn keys_that_only_an_allow_rule_can_have_are_refused_elsewhere() {
    for (keys, cause) in [
        ("action = 'deny'\nreads = true", "only with the action allow"),
        ("action = 'ask'\ncommand = 'ls'\nunless_warned = true", "only with the action allow"),
        ("action = 'allow'\nedit = 'a'\nexact = true", "only with `command`"),
        ("action = 'allow'\nreads = false", "write `reads = true`"),
        ("action = 'allow'\nreads = true\ncommand = 'ls'", "exactly one of"),
    ] {
        let mistake = parse(&format!("[[rules]]\n{keys}")).unwrap_err();
        assert!(mistake.contains(cause), "{mistake}");
    }
}

#[test]
fn damage_from_pasting_is_named() {
    let damaged = [
        ("```toml\n[ui]\n```", "Markdown fence"),
        ("# Mine\r[ui]\rmouse = false", "carriage return alone"),
        ("[ui]\ntheme =\u{a0}'dark'", "non-breaking"),
        ("[ui]\ntheme = “dark”", "curly"),
    ];
    for (text, cause) in damaged {
        let mistake = parse(text).unwrap_err();
        assert!(mistake.contains(cause), "{mistake}");
    }
}
