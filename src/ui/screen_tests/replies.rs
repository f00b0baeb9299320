//! What the hub and the MCP servers answer in the scenes.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::data::{PROJECT, ago, now, session_id, totals};
use super::transcripts;
use crate::api::Changes;
use crate::config::Import;
use crate::cost::{By, Line, Money, Outside, Query, Source, Spender, Statement, Summary};
use crate::mcp_client::{Inspection, ToolInfo};
use crate::rules::{Lesson, Pattern, Rule};
use crate::session::Hit;
use crate::session::{Context, Position, SessionId, Thread};

pub fn changes(turn: Option<u32>) -> Changes {
    let diffs = transcripts::diffs();
    let versions = diffs.iter().map(|file| file.path.clone()).collect();
    Changes { root: PROJECT.into(), turn, turns: vec![1, 2], diffs, versions, ..Changes::default() }
}

pub fn hits() -> Vec<Hit> {
    let hit = |number, name: &str, item, excerpt: &str| Hit {
        session: session_id(number),
        name: name.into(),
        at: Position { item, part: 1 },
        excerpt: excerpt.into(),
        time: Some(ago(i64::from(number) * 9_000)),
    };
    vec![
        hit(1, "uploads", 6, "retry(3, || client.put(body.clone())).await?;"),
        hit(14, "webhooks", 3, "Stripe will retry a webhook for up to three days"),
    ]
}

pub fn threads() -> Vec<Thread> {
    let thread = |title: &str, age| Thread {
        id: title.into(),
        title: title.into(),
        updated_at: Some(ago(age)),
    };
    vec![thread("Speed up the product search", 5400), thread("Add a refunds page", 200_000)]
}

pub fn import() -> Import {
    let folder = tempfile::tempdir().unwrap();
    let settings = r#"{"permissions": {
        "allow": ["Bash(npm run test:*)", "Bash(make)", "Bash(python3:*)", "WebSearch"],
        "deny": ["Bash(git push --force:*)", "Read(./.env)"]
    }}"#;
    std::fs::write(folder.path().join("settings.json"), settings).unwrap();
    let mut import =
        Import::of_user(&vec![("CLAUDE_CONFIG_DIR".into(), folder.path().into())], &[]);
    import.lists[0].file = "/example/.claude/settings.json".into();
    import
}

pub fn lessons() -> Vec<Lesson> {
    vec![Lesson { rules: vec![Rule::suggested(Pattern::Reads)], accepted: 41 }]
}

pub fn session_rules() -> Vec<(SessionId, Rule)> {
    let rule = Rule::suggested(Pattern::Edit("src/**".into()));
    vec![(session_id(1), rule)]
}

pub fn context_history() -> Vec<Option<Context>> {
    let point = |thousands: u64| {
        (thousands > 0).then_some(Context { used: thousands * 1000, size: 200_000 })
    };
    [21, 48, 90, 133, 178, 0, 36, 58, 79].map(point).into()
}

/// The statement of a day in which three sessions took four turns each.
pub fn spend_today() -> Statement {
    summary(vec![By::Session, By::Model, By::Agent, By::Project], hours(), &[1, 2, 3]).finish()
}

/// As [`spend_today`], with two sessions from the agents' own logs, of which one has a gap.
pub fn whole_bill() -> Statement {
    let mut summary =
        summary(vec![By::Session, By::Model, By::Agent, By::Project], hours(), &[1, 2, 3]);
    add_outside(&mut summary, 1, "claude", "Write the release notes");
    add_outside(&mut summary, 2, "codex", "Why is the build slow?");
    summary
        .note_gap("2 records of /example/.codex/sessions/rollout.jsonl could not be read.".into());
    summary.finish()
}

pub fn outside_by_day() -> Statement {
    let mut summary = summary(vec![By::Day, By::Model, By::SubAgent], hours(), &[]);
    add_outside(&mut summary, 1, "claude", "Write the release notes");
    summary.finish()
}

fn add_outside(summary: &mut Summary, number: u32, agent: &str, name: &str) {
    let spent = totals(2.4 / f64::from(number));
    let outside = Outside { agent: agent.into(), thread: format!("thread-{number}") };
    let line = Line {
        millisecond: ago(i64::from(number) * 7000).as_millisecond(),
        session: SessionId::default(),
        turn: 0,
        item: 0,
        agent,
        sub_agent: None,
        model: Some(if agent == "claude" { "claude-sonnet-4-5" } else { "gpt-5-codex" }),
        tokens: spent.tokens,
        partial: number == 2,
        unverified: false,
        money: spent.usd,
        unit: None,
        source: Source::Estimated,
        saved: Money(spent.usd.0 / 2),
    };
    let spender = Spender { name, project: PROJECT, outside: Some((number, &outside)) };
    summary.add_since(line.millisecond - 600_000, &line, &spender);
}

fn hours() -> Vec<Timestamp> {
    let midnight = now() - SignedDuration::from_mins(14 * 60 + 30);
    (0..24).map(|hour| midnight + SignedDuration::from_hours(hour)).collect()
}

pub fn spend_by_turn() -> Statement {
    summary(vec![By::Turn, By::Model, By::SubAgent], Vec::new(), &[1]).finish()
}

fn summary(by: Vec<By>, buckets: Vec<Timestamp>, sessions: &[u32]) -> Summary {
    let mut summary =
        Summary::new(&Query { by, buckets, zone: Some("UTC".into()), ..Query::default() });
    for &number in sessions {
        let (name, agent, model, project, source) = match number {
            1 => ("uploads", "claude", "claude-sonnet-4-5", PROJECT, Source::Reported),
            2 => ("login", "codex", "gpt-5-codex", PROJECT, Source::Estimated),
            _ => ("ledger", "opencode", "local-coder", "/example/billing", Source::Unpriced),
        };
        for turn in 1..=4 {
            let spent = totals(f64::from(turn) * 0.088 / f64::from(number));
            let money = if source == Source::Unpriced { Money::ZERO } else { spent.usd };
            let line = Line {
                millisecond: ago(i64::from((4 - turn) * 5000 + number * 900)).as_millisecond(),
                session: session_id(number),
                turn,
                item: 0,
                agent,
                sub_agent: (turn == 2).then_some("triage"),
                model: Some(model),
                tokens: spent.tokens,
                partial: false,
                unverified: false,
                money,
                unit: None,
                source,
                saved: Money(money.0 / 2),
            };
            summary.add(&line, |_| (name.into(), project.into()));
        }
    }
    summary
}

pub fn inspection() -> Result<Inspection, String> {
    let schema = json!({
        "properties": {
            "repo": { "type": "string", "description": "The owner and name, as in example/shop" },
            "labels": { "type": "array", "items": { "type": "string" } },
        },
        "required": ["repo"],
    });
    let Value::Object(schema) = schema else { unreachable!() };
    let tool = |name: &str, description: &str| ToolInfo {
        name: name.into(),
        description: description.into(),
        input_schema: schema.clone(),
        ..ToolInfo::default()
    };
    Ok(Inspection {
        revision: "2025-11-25".into(),
        capabilities: json!({ "tools": { "listChanged": true } }),
        instructions: Some("Search for an issue before you create one.".into()),
        tools: vec![
            ToolInfo {
                read_only: true,
                ..tool("list_issues", "Lists a repository's open issues.")
            },
            tool("create_issue", "Opens a new issue."),
            ToolInfo { destructive: true, ..tool("delete_branch", "Deletes a branch.") },
        ],
        ..Inspection::default()
    })
}
