//! The start of a period, as a person writes it.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::day_start;

/// `7d` is today and the six days before it, as on the cost screen.
pub fn since(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    let (zone, text) = (TimeZone::system(), text.trim().to_lowercase());
    let count = |unit| {
        text.strip_suffix(unit)?
            .trim()
            .parse::<u16>()
            .ok()
            .filter(|&count| count > 0)
            .map(i64::from)
    };
    let days_back = match text.as_str() {
        "today" => Some(0),
        "yesterday" => Some(1),
        _ => count('d').map(|days| days - 1),
    };
    let date = || {
        Some(
            text.parse::<Date>()
                .ok()
                .filter(|_| text.len() == 10)?
                .to_zoned_datetime(zone.clone())
                .ok()?
                .timestamp(),
        )
    };
    (days_back.map(|days| day_start(now, days, &zone)))
        .or_else(|| now.checked_sub(SignedDuration::from_hours(count('h')?)).ok())
        .or_else(|| text.parse().ok())
        .or_else(date)
        .ok_or("write today, 7d, 12h, a date such as 2026-12-01, or a time such as 2026-12-01T09:00:00Z")
}
