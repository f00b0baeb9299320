//! The demo's past: a month of spend, and sessions that ended while the user was away.

use std::path::Path;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use crate::config::Paths;
use crate::cost::{Entry, Money, Posting, Prices, Service, Source, Tokens};
use crate::journal::{Journal, Write};
use crate::session::{Glance, LastWords, Level, Outcome, Prose, SessionId, Size, Text, Transcript};

/// The demo's own sessions count from 1, and never get this far.
const FIRST_ID: u32 = 101;
const DAYS: i64 = 30;

#[derive(Deserialize)]
pub struct Past {
    /// What the month's spend went on, each with its agent, model and project.
    tasks: Vec<[String; 4]>,
    ended: Vec<Ended>,
}

#[derive(Deserialize)]
struct Ended {
    /// It has the agent, model and project of this one of the tasks.
    task: usize,
    prompt: String,
    branch: String,
    minutes_ago: i64,
    reply: String,
    error: Option<String>,
    #[serde(default)]
    size: Size,
}

impl Past {
    /// The ended sessions are put on the deck from number `first_number` on, or else left out.
    pub fn store(&self, paths: &Paths, home: &Path, first_number: Option<u32>) -> Result<()> {
        let (now, mut writes) = (Timestamp::now(), Vec::new());
        for ([name, _, _, project], id) in self.tasks.iter().zip(FIRST_ID..) {
            let project = home.join(project).display().to_string();
            writes.push(Write::Spender { session: SessionId(id), name: name.clone(), project });
        }
        // Each seventh day is one of rest, and the others differ as days do.
        let working_days = (1..DAYS).filter(|day| day % 7 != 5);
        for (task, day) in (0..self.tasks.len()).zip(working_days) {
            let ended = now - SignedDuration::from_mins(day * 24 * 60 + day * 37 % 150);
            for turn in 0..6 + day * 7 % 11 {
                let at = ended - SignedDuration::from_mins(turn * (7 + day % 6));
                let posting = self.posting(task, at, 3 + (day + turn * 5) % 9);
                writes.push(Write::Spend(Box::new(posting)));
            }
        }
        for (ended, number) in self.ended.iter().zip(first_number.into_iter().flat_map(|it| it..)) {
            writes.extend(self.session(ended, number, home, now));
        }
        paths.create_data()?;
        Ok(Journal::open(&paths.journal())?.commit(&writes)?)
    }

    fn posting(&self, task: usize, at: Timestamp, responses: i64) -> Posting {
        let [_, agent, model, _] = &self.tasks[task];
        let responses = responses.unsigned_abs();
        let kind = task as u64 * 7 % 17;
        let (input, output) = ((38_000 + 2_100 * kind) * responses, (640 + 45 * kind) * responses);
        let cache_read = input / 100 * (78 + kind);
        // Only Claude pays to write to its cache, and only the others count their reasoning.
        let (cache_write, reasoning) =
            if agent == "claude" { ((input - cache_read) / 10 * 9, 0) } else { (0, output / 3) };
        let tokens = Tokens { input, cache_read, cache_write, output, reasoning };
        let day = jiff::tz::TimeZone::UTC.to_datetime(at).date();
        let price = |tokens| Prices::default().estimate(model, tokens, &Service::default(), day);
        let money = price(tokens).unwrap_or_default();
        let uncached =
            price(Tokens { cache_read: 0, cache_write: 0, ..tokens }).unwrap_or_default();
        let (model, saved) = (Some(model.clone()), Money(uncached.0 - money.0));
        let entry = Entry {
            model,
            sub_agent: None,
            tokens,
            partial: false,
            unverified: false,
            money,
            unit: None,
            source: Source::Estimated,
            saved,
            covers: 0,
        };
        let session = SessionId(FIRST_ID + task as u32);
        Posting { at, session, turn: 1, item: 0, agent: agent.clone(), entry }
    }

    fn session(&self, ended: &Ended, number: u32, home: &Path, now: Timestamp) -> Vec<Write> {
        let [_, agent, model, project] = &self.tasks[ended.task];
        let at = now - SignedDuration::from_mins(ended.minutes_ago);
        let began = at - SignedDuration::from_mins(6);
        let (id, folder) = (SessionId(2 * FIRST_ID + number), home.join(project));
        let posting =
            Posting { session: id, ..self.posting(ended.task, at, 4 + ended.minutes_ago % 7) };
        let name = format!("{agent}-{id}");
        let mut transcript = Transcript::new(0);
        transcript.prompt(ended.prompt.clone(), began);
        transcript.prose(
            "reply".into(),
            Prose::Message,
            None,
            Text::Append(ended.reply.clone()),
            at,
        );
        ended.error.iter().for_each(|error| transcript.notice(Level::Error, error.clone(), at));
        let Entry { tokens, money, .. } = posting.entry;
        let record = json!({
            "identity": {
                "id": id, "number": number, "name": name, "topic": ended.prompt,
                "agent": agent, "cwd": folder, "branch": ended.branch, "created_at": began, "open": true,
            },
            "state": "stopped",
            "items": transcript.count(),
            "settings": {"model": model},
            "turns": {
                "count": 1, "last_completed_at": at, "heard_at": at, "unseen": true,
                "outcome": ended.error.clone().map_or(Outcome::Completed, Outcome::Failed),
                "last_words": LastWords::of(&ended.reply),
                "seen": Glance { at: began, items: 1, ..Glance::default() },
            },
            "spend": {"meter": {"settled": {"tokens": tokens, "usd": money, "estimated": 1}}},
            "workspace": {"work": {"project": folder, "size": ended.size}},
        });
        let project = folder.display().to_string();
        let spender = Write::Spender { session: id, name: name.clone(), project };
        let stored = Write::Session { id, name, open: true, record: record.to_string() };
        let parts = transcript.take_changes().into_iter();
        let parts = parts.map(|change| Write::Part { session: id, change });
        parts.chain([stored, spender, Write::Spend(Box::new(posting))]).collect()
    }
}
