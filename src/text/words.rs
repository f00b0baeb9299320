//! Times, counts and sizes as people say them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// `0.4s`, `42s`, `3m 05s`, `2h 10m`.
pub fn duration(millis: u64) -> String {
    match millis / 1000 {
        0..10 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds => whole_seconds(seconds),
    }
}

fn whole_seconds(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        3600..172_800 => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d", seconds / 86_400),
    }
}

pub fn between(earlier: Timestamp, later: Timestamp) -> String {
    whole_seconds(later.duration_since(earlier).as_secs().max(0).unsigned_abs())
}

/// `14:05` today, and `Dec 24 14:05` on any other day.
pub fn local_time(at: Timestamp) -> String {
    time_in_zone(at, Timestamp::now(), &TimeZone::system())
}

/// [`local_time`] for a caller that has its own clock and time zone.
pub fn time_in_zone(at: Timestamp, now: Timestamp, zone: &TimeZone) -> String {
    let at = zone.to_datetime(at);
    let now = zone.to_datetime(now);
    at.strftime(if at.date() == now.date() { "%H:%M" } else { "%b %-d %H:%M" }).to_string()
}

/// `1 line`, `2 lines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `0 B`, `12 kB`, `3.4 MB`.
pub fn bytes(number: u64) -> String {
    let units = [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)];
    match units.into_iter().map(|(unit, size)| (unit, number as f64 / size)).find(|it| it.1 >= 1.0)
    {
        Some((unit, amount)) if amount < 9.95 => format!("{amount:.1} {unit}"),
        Some((unit, amount)) => format!("{amount:.0} {unit}"),
        None => format!("{number} B"),
    }
}

/// A block of Markdown that no text in it can end.
pub fn fenced(language: &str, text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or_default().max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
