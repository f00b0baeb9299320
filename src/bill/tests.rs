//! The readers against what the real programs wrote, which `tests/logs` describes.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::lines::{BATCH, LONGEST_HELD};
use super::*;
use crate::config::Env;
use crate::cost::{By, Driven, Group, Query, Rates, Source, Statement};
use crate::ids::SessionId;

const LOGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/logs");
const CLAUDE: &str = "d6b23551-3153-420c-9b29-4322892077d4";
const CODEX: &str = "01a2ae9b-b5f5-7f60-bf30-2496ee0a8fff";
const OPENCODE: &str = "ses_d5163548bffebMxqZPjKOIF7tG";
const DATABASE: &str = ".local/share/opencode/opencode.db";
const NEW_LOG: &str = ".claude/projects/shop/new.jsonl";

struct Home {
    folder: TempDir,
    env: Env,
    prices: Prices,
    driven: Vec<Driven>,
    since: Option<jiff::Timestamp>,
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.path().is_dir() {
            copy(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

impl Home {
    fn empty() -> Home {
        let folder = TempDir::new().unwrap();
        let env = vec![("HOME".into(), folder.path().into())];
        Home { folder, env, prices: Prices::default(), driven: Vec::new(), since: None }
    }

    fn with_real_logs() -> Home {
        let (home, logs) = (Home::empty(), Path::new(LOGS));
        copy(&logs.join("claude"), &home.path(".claude/projects"));
        copy(&logs.join("codex"), &home.path(".codex/sessions/2026/12/25"));
        copy(&logs.join("gemini"), &home.path(".gemini/tmp/shop/chats"));
        home.append(".gemini/tmp/shop/.project_root", "/example/shop");
        fs::create_dir_all(home.path(DATABASE).parent().unwrap()).unwrap();
        home.sql(&fs::read_to_string(logs.join("opencode.sql")).unwrap());
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn sql(&self, statements: &str) {
        Connection::open(self.path(DATABASE)).unwrap().execute_batch(statements).unwrap();
    }

    fn append(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let file = fs::File::options().append(true).create(true).open(self.path(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn drive(&mut self, thread: &str, since: &str, until: &str) {
        let [since, until] =
            [since, until].map(|time| found::millisecond(&format!("2026-12-25T{time}Z")).unwrap());
        let (session, thread) = (SessionId(1), thread.into());
        self.driven.push(Driven { session, thread, since, until: Some(until) });
    }

    fn try_read(&self) -> Result<Statement, Error> {
        let by = vec![By::Session, By::Agent, By::Model, By::Project, By::SubAgent, By::Day];
        let mut summary = Summary::new(&Query { by, zone: Some("UTC".into()), ..Query::default() });
        let places = Places::of(&self.env, self.folder.path());
        let bill = Bill::read(&self.path("bill.db"), &places, self.prices.clone())?;
        let selection = Selection { since: self.since, threads: None, driven: &self.driven };
        bill.add_to(&mut summary, &selection)?;
        Ok(summary.finish())
    }

    fn read(&self) -> Statement {
        self.try_read().unwrap()
    }

    /// Asserts how many responses there are in all, and that each note has its words.
    #[track_caller]
    fn check(&self, count: u64, notes: &[&str]) -> Statement {
        let statement = self.read();
        assert_eq!(responses(&statement.total), count, "{:?}", statement.notes);
        assert_eq!(statement.notes.len(), notes.len(), "{:?}", statement.notes);
        for (note, words) in statement.notes.iter().zip(notes) {
            assert!(note.contains(words), "{note}");
        }
        statement
    }
}

#[track_caller]
fn responses(group: &Group) -> u64 {
    let tokens = group.totals.tokens;
    let count = tokens.input / 1000;
    assert_eq!(
        [tokens.input, tokens.cache_read, tokens.output],
        [1000, 400, 200].map(|n| n * count)
    );
    count
}

/// The responses of each group, by its name or the start of its thread's id.
#[track_caller]
fn counts(statement: &Statement, by: By) -> Value {
    let mut counts = BTreeMap::<String, u64>::new();
    for group in &statement.groups[&by] {
        let thread = group.outside.as_ref().filter(|_| by == By::Session);
        let name = thread.map_or(group.name.clone(), |it| it.thread.chars().take(13).collect());
        *counts.entry(name).or_default() += responses(group);
    }
    json!(counts)
}

fn claude_line(id: &str, changes: Value) -> String {
    let usage = json!({"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 200});
    let message =
        json!({"id": id, "model": "claude-opus-5-5", "stop_reason": "end_turn", "usage": usage});
    let mut line =
        json!({"type": "assistant", "timestamp": "2026-12-20T10:00:00Z", "message": message});
    for (pointer, value) in changes.as_object().into_iter().flatten() {
        *pointer.split('/').fold(&mut line, |inner, key| &mut inner[key]) = value.clone();
    }
    format!("{line}\n")
}

fn response(id: &str) -> String {
    claude_line(id, Value::Null)
}

#[test]
fn each_response_counts_once_under_the_session_that_asked_for_it() {
    let statement = Home::with_real_logs().check(29, &[]);
    let by_agent = json!({"claude": 11, "codex": 6, "gemini": 6, "opencode": 6});
    assert_eq!(counts(&statement, By::Agent), by_agent);
    let by_session = json!({
        "d6b23551-3153": 4, "fd330ba9-10fc": 1,
        "bee2fb32-dd61": 4, "601cbc10-8c21": 1, "9659f161-d357": 1,
        "01a2ae9b-b5f5": 5, "01a2ae9c-73e4": 1,
        "9891a1a7-df02": 6,
        "ses_d51640fe2": 1, "ses_d5163fda6": 1, "ses_d5163548b": 3, "ses_d51632b69": 1,
    });
    assert_eq!(counts(&statement, By::Session), by_session);
    let by_sub_agent = json!({
        "main": 21, "side requests": 2, "general-purpose": 1, "Planck": 1, "sub-agent": 3, "general": 1,
    });
    assert_eq!(counts(&statement, By::SubAgent), by_sub_agent);
    assert_eq!(counts(&statement, By::Project), json!({"/example/shop": 29}));
    assert_eq!(counts(&statement, By::Day), json!({"2026-12-25": 29}));
    let names = Vec::from_iter(statement.groups[&By::Session].iter().map(|it| it.name.as_str()));
    for name in ["say one", "say one (Branch)", "say forked", "say hi", "ok (fork #1)"] {
        assert!(names.contains(&name), "{names:?}");
    }
    assert!(!statement.total.totals.partial && !statement.total.totals.unverified);
}

#[test]
fn costs_are_the_agents_own_or_estimates_and_never_a_silent_zero() {
    let mut home = Home::with_real_logs();
    home.append(NEW_LOG, &claude_line("a", json!({"message/model": "homemade"})));
    let cost = |home: &Home, model: &str| {
        let groups = home.read().groups.remove(&By::Model).unwrap();
        let totals = groups.into_iter().find(|group| group.name == model).unwrap().totals;
        (totals.source(), totals.usd.0 / 1000)
    };
    assert_eq!(cost(&home, "claude-opus-5-5"), (Source::Estimated, 11 * 6480));
    assert_eq!(cost(&home, "mock/scripted"), (Source::Reported, 6 * 4920));
    assert_eq!(cost(&home, "homemade"), (Source::Unpriced, 0));
    home.prices.overrides.insert("homemade".into(), Rates { input: 2.0, ..Rates::default() });
    assert_eq!(cost(&home, "homemade"), (Source::Estimated, 2000));
}

#[test]
fn each_request_is_priced_by_its_own_size_speed_and_cache() {
    let price = |requests: &[Value]| {
        let home = Home::empty();
        for (index, changes) in requests.iter().enumerate() {
            home.append(NEW_LOG, &claude_line(&index.to_string(), changes.clone()));
        }
        home.read().total.totals.usd.units()
    };
    let haiku = |input: u64| {
        let usage = json!({"input_tokens": input, "output_tokens": 0});
        json!({"message/model": "claude-haiku-5-5", "message/usage": usage})
    };
    assert_eq!(price(&[haiku(100_000), haiku(100_000)]), 0.02);
    assert_eq!(price(&[haiku(200_000)]), 0.1);
    assert_eq!(price(&[json!({"message/usage/speed": "fast"})]), 0.01296);
    let hourly = json!({
        "message/usage/cache_creation_input_tokens": 1000,
        "message/usage/cache_creation/ephemeral_1h_input_tokens": 1000,
    });
    assert_eq!(price(&[hourly]), 0.01448);
}

#[test]
fn logs_that_arrive_in_pieces_add_up_as_whole_ones_do() {
    let home = Home::with_real_logs();
    let whole = home.read();
    fs::remove_file(home.path("bill.db")).unwrap();
    let mut logs = Places::of(&home.env, home.folder.path()).logs().0;
    logs.retain(|log| log.agent != found::Agent::Opencode);
    let texts = Vec::from_iter(logs.iter().map(|log| fs::read(&log.path).unwrap()));
    logs.iter().for_each(|log| fs::write(&log.path, "").unwrap());
    for piece in 0..7 {
        for (log, text) in logs.iter().zip(&texts) {
            let mut file = fs::File::options().append(true).open(&log.path).unwrap();
            file.write_all(text.chunks(text.len().div_ceil(7)).nth(piece).unwrap()).unwrap();
        }
        home.read();
    }
    let in_pieces = home.read();
    for by in [By::Session, By::SubAgent, By::Project] {
        assert_eq!(counts(&in_pieces, by), counts(&whole, by));
    }
    assert!(in_pieces == whole);
}

#[test]
fn only_what_a_log_has_gained_is_read() {
    let home = Home::empty();
    home.append(NEW_LOG, &["a", "b", "c", "d", "e"].map(response).concat());
    home.check(5, &[]);
    // A second read of the middle would find a sixth response there.
    let text = fs::read_to_string(home.path(NEW_LOG)).unwrap();
    fs::write(home.path(NEW_LOG), text.replace("\"c\"", "\"x\"") + &response("f")).unwrap();
    home.check(6, &[]);
}

#[test]
fn spend_stays_when_logs_are_deleted_moved_or_rewritten() {
    let home = Home::with_real_logs();
    home.append(NEW_LOG, &["a", "b"].map(response).concat());
    home.check(31, &[]);
    fs::write(home.path(NEW_LOG), response("c")).unwrap();
    home.check(32, &[]);
    fs::write(home.path(NEW_LOG), ["d", "b", "a"].map(response).concat()).unwrap();
    let before = home.check(33, &[]);
    fs::rename(home.path(".codex/sessions"), home.path(".codex/archived_sessions")).unwrap();
    home.sql("DELETE FROM message");
    assert_eq!(home.read(), before);
    for folder in [".claude", ".codex", ".gemini", ".local"] {
        fs::remove_dir_all(home.path(folder)).unwrap();
    }
    assert_eq!(home.read(), before);
}

#[test]
fn a_torn_last_line_waits_for_its_end() {
    let (home, line) = (Home::empty(), response("b"));
    home.append(NEW_LOG, &(response("a") + &line[..50]));
    home.check(1, &["new.jsonl is unfinished"]);
    home.check(1, &["new.jsonl is unfinished"]);
    home.append(NEW_LOG, &line[50..]);
    home.check(2, &[]);
}

#[test]
fn what_is_not_understood_is_noted_and_marks_the_count() {
    for odd in [
        "\u{0}\u{0} not JSON\n".to_owned(),
        claude_line("x", json!({"type": "tomorrows-record"})),
        claude_line("x", json!({"message/usage/output_tokens": "many"})),
        claude_line("x", json!({"timestamp": "noon"})),
        response("x")[..40].to_owned() + &response("y"),
    ] {
        let home = Home::empty();
        home.append(
            NEW_LOG,
            &(response("a") + &odd + "{\"type\":\"no-spend\"}\n" + &response("b")),
        );
        let statement = home.check(2, &["1 record of"]);
        assert!(statement.groups[&By::Session][0].totals.partial, "{odd}");
        fs::remove_file(home.path(NEW_LOG)).unwrap();
        home.check(2, &["1 record of"]);
    }
}

#[test]
fn huge_lines_and_long_logs_are_counted() {
    let (home, text) = (Home::empty(), "x".repeat(2 * LONGEST_HELD as usize));
    let huge = claude_line("huge", json!({"message/content": text}));
    home.append(NEW_LOG, &format!("{}\n", json!({"type": "user", "message": {"content": text}})));
    home.append(NEW_LOG, &huge[..huge.len() - 9]);
    home.check(0, &["unfinished"]);
    home.append(NEW_LOG, &huge[huge.len() - 9..]);
    home.append(NEW_LOG, &String::from_iter((0..2 * BATCH).map(|id| response(&id.to_string()))));
    home.check(2 * BATCH as u64 + 1, &[]);
}

#[test]
fn the_fullest_copy_of_a_response_counts() {
    let home = Home::empty();
    let opening = json!({"message/usage/output_tokens": 1, "message/stop_reason": null});
    home.append(NEW_LOG, &claude_line("a", opening.clone()));
    assert!(home.read().total.totals.partial);
    home.append(NEW_LOG, &(response("a") + &claude_line("a", opening)));
    assert!(!home.check(1, &[]).total.totals.partial);
}

#[test]
fn a_running_total_under_another_models_name_adds_nothing() {
    let home = Home::empty();
    let used = json!({"inputTokens": 600, "cacheReadInputTokens": 400, "outputTokens": 200});
    let total = json!({"type": "cost-state", "startTime": 1, "modelUsage": {"gateway/opus": used}});
    home.append(NEW_LOG, &format!("{}{total}\n", response("a")));
    home.check(1, &[]);
}

#[test]
fn a_fork_with_no_response_of_its_own_adds_nothing() {
    let home = Home::with_real_logs();
    let original = fs::read_to_string(home.path(&format!(".claude/projects/shop/{CLAUDE}.jsonl")));
    let opening = "{\"type\":\"queue-operation\",\"timestamp\":\"2026-12-26T00:00:00Z\"}\n";
    home.append(NEW_LOG, &(opening.to_owned() + &original.unwrap().replace(CLAUDE, "new")));
    home.check(29, &[]);
}

#[test]
fn what_watchdeck_drove_is_left_to_the_ledger() {
    let mut home = Home::with_real_logs();
    // The first turn with its sub-agent, and not the one after the resume.
    home.drive(CODEX, "19:09:29", "19:09:31");
    // opencode tells watchdeck nothing of the sub-agent, so that one stays.
    home.drive(OPENCODE, "19:10:00", "19:11:00");
    // These lines say that the terminal program wrote them.
    home.drive(CLAUDE, "19:00:00", "20:00:00");
    let by_agent = json!({"claude": 11, "codex": 2, "gemini": 6, "opencode": 4});
    assert_eq!(counts(&home.read(), By::Agent), by_agent);

    fs::remove_file(home.path("bill.db")).unwrap();
    for name in
        [format!("{CLAUDE}.jsonl"), format!("{CLAUDE}/subagents/agent-a9c34e0e97863679c.jsonl")]
    {
        let file = home.path(".claude/projects/shop").join(name);
        fs::write(&file, fs::read_to_string(&file).unwrap().replace("sdk-cli", "sdk-ts")).unwrap();
    }
    assert_eq!(counts(&home.read(), By::Agent)["claude"], 7);
}

#[test]
fn a_period_may_begin_between_two_responses() {
    let mut home = Home::with_real_logs();
    home.since = "2026-12-25T19:10:20Z".parse().ok();
    let by_agent = json!({"claude": 6, "codex": 1, "gemini": 5, "opencode": 4});
    assert_eq!(counts(&home.read(), By::Agent), by_agent);
}

#[test]
fn opencodes_rows_count_once_they_are_filled_in() {
    let home = Home::with_real_logs();
    let row = "id = 'msg_2ae9ce3c2001h3mf3kYksVFglX'";
    home.sql(&format!(
        "UPDATE message SET data = json_remove(data, '$.time.completed') WHERE {row}"
    ));
    home.check(28, &["1 record of"]);
    home.sql(&format!(
        "UPDATE message SET data = json_set(data, '$.time.completed', 1) WHERE {row}"
    ));
    home.check(29, &[]);
    home.sql("DROP TABLE session");
    assert!(home.check(29, &["no such table"]).total.totals.partial);
}

#[test]
fn opencode_2_is_read_beside_version_1() {
    let home = Home::with_real_logs();
    home.sql(&fs::read_to_string(Path::new(LOGS).join("opencode2.sql")).unwrap());
    assert_eq!(counts(&home.check(34, &[]), By::Session)["ses_d51469ab6"], 5);
}

#[test]
fn rollouts_with_only_running_totals_count_their_growth_as_unverified() {
    let home = Home::empty();
    let line = |kind: &str, payload: Value| {
        format!(r#"{{"timestamp":"2026-01-05T10:00:00Z","type":"{kind}","payload":{payload}}}"#)
            + "\n"
    };
    let used = |n: u64| json!({"input_tokens": 1000 * n, "cached_input_tokens": 400 * n, "output_tokens": 200 * n});
    let total = |n| {
        let info = json!({"total_token_usage": used(n), "last_token_usage": used(1)});
        line("event_msg", json!({"type": "token_count", "info": info}))
    };
    let header = |id| line("session_meta", json!({"id": id, "cli_version": "0.80.0"}));
    let history = header("old") + &[1, 2, 2, 3].map(total).concat();
    home.append(".codex/sessions/old.jsonl", &history);
    home.append(".codex/sessions/fork.jsonl", &(header("fork") + &history + &total(4)));
    assert!(home.check(4, &[]).total.totals.unverified);
}

#[test]
fn a_gemini_chat_that_is_one_document_is_read() {
    let home = Home::empty();
    let tokens = json!({"input": 1000, "cached": 400, "output": 150, "thoughts": 50});
    let message = json!({"id": "a", "timestamp": "2026-01-05T10:00:00Z", "tokens": tokens});
    let chat = json!({"sessionId": "old", "messages": [{"id": "b", "type": "user"}, message]});
    home.append(".gemini/tmp/0a1b/chats/session-old.json", &format!("{chat:#}"));
    assert_eq!(counts(&home.check(1, &[]), By::Session), json!({"old": 1}));
}

#[test]
fn the_agents_variables_name_the_folders() {
    let mut home = Home::with_real_logs();
    fs::create_dir(home.path("g")).unwrap();
    for (variable, value, from, to) in [
        ("CLAUDE_CONFIG_DIR", "a", ".claude", "a"),
        ("CODEX_HOME", "b", ".codex", "b"),
        ("GEMINI_CLI_HOME", "g", ".gemini", "g/.gemini"),
        ("XDG_DATA_HOME", "d", ".local/share", "d"),
    ] {
        fs::rename(home.path(from), home.path(to)).unwrap();
        home.env.push((variable.into(), home.path(value).into()));
    }
    home.append(NEW_LOG, &response("in a folder that Claude does not use now"));
    home.check(29, &[]);
}

#[test]
fn the_store_is_private_and_one_of_a_newer_format_is_left_alone() {
    let home = Home::with_real_logs();
    let file = home.path("bill.db");
    home.read();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = fs::read(&file).unwrap();
    assert!(home.try_read().unwrap_err().to_string().contains("has format 99"));
    assert_eq!(fs::read(&file).unwrap(), before);
}

#[test]
fn codexs_rollouts_tell_its_quota() {
    let home = Home::with_real_logs();
    let newest = codex_readings(&Places::of(&home.env, home.folder.path())).pop().unwrap();
    let limit = &newest.limits[0];
    assert_eq!(newest.at.as_second(), 1_798_225_825);
    assert_eq!(
        (&*limit.name, limit.used_percent, limit.window_minutes),
        ("codex primary", 12.5, Some(300))
    );
}
