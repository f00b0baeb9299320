//! The quota windows that Codex notes in its rollouts after each response.

use std::cmp::Reverse;
use std::fs::File;
use std::os::unix::fs::FileExt;

use jiff::Timestamp;
use memchr::memmem;
use serde_json::Value;

use super::Places;
use super::found::Agent;
use super::places::Log;
use crate::session::{RateLimit, Reading};

const NEWEST_LOGS: usize = 8;
const TAIL: u64 = 512 << 10;

/// The readings at the ends of the newest rollouts, oldest first.
pub fn codex_readings(places: &Places) -> Vec<Reading> {
    let mut logs = places.codex_logs();
    logs.sort_by_key(|log| Reverse(log.metadata.modified().ok()));
    let mut readings = Vec::new();
    for tail in logs.iter().take(NEWEST_LOGS).filter_map(tail) {
        let lines = tail.split(|byte| *byte == b'\n');
        let lines = lines.filter(|line| memmem::find(line, b"\"rate_limits\":").is_some());
        readings.extend(lines.filter_map(|line| reading(&serde_json::from_slice(line).ok()?)));
    }
    readings.sort_by_key(|reading| reading.at);
    readings
}

fn tail(log: &Log) -> Option<Vec<u8>> {
    let length = log.metadata.len().min(TAIL);
    let mut tail = vec![0; length as usize];
    File::open(&log.path).ok()?.read_exact_at(&mut tail, log.metadata.len() - length).ok()?;
    Some(tail)
}

fn reading(record: &Value) -> Option<Reading> {
    let limits = &record["payload"]["rate_limits"];
    let limit = |name: &str| {
        let window = &limits[name];
        Some(RateLimit {
            name: format!("{} {name}", limits["limit_id"].as_str().unwrap_or("codex")),
            used_percent: window["used_percent"].as_f64()?,
            window_minutes: window["window_minutes"].as_u64(),
            resets_at: window["resets_at"].as_i64().and_then(|at| Timestamp::from_second(at).ok()),
        })
    };
    Some(Reading {
        agent: Agent::Codex.name().into(),
        at: record["timestamp"].as_str()?.parse().ok()?,
        limits: ["primary", "secondary"].into_iter().filter_map(limit).collect(),
    })
}
