//! Token counts as agents write them, read into our one shape.

use agent_client_protocol_schema::v1 as schema;
use serde::Deserialize;
use serde_json::Value;

use crate::agent::{list, some_text};
use crate::cost::Tokens;
use crate::profile::Counting;

fn sum<const N: usize>(counts: [u64; N]) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// Reads ACP's `Usage`. Agents differ on whether input holds the cache and output the thoughts,
/// and the total tells unless the profile knows better.
pub fn from_acp(usage: &Value, counting: &Counting) -> Option<Tokens> {
    let usage = schema::Usage::deserialize(usage).ok()?;
    let cache_read = usage.cached_read_tokens.unwrap_or_default();
    let cache_write = usage.cached_write_tokens.unwrap_or_default();
    let reasoning = usage.thought_tokens.unwrap_or_default();
    let (input, output) = (usage.input_tokens, usage.output_tokens);
    let with_cache = sum([input, cache_read, cache_write]);
    let with_thoughts = sum([output, reasoning]);
    let readings = [
        (with_cache, output),
        (input, output),
        (with_cache, with_thoughts),
        (input, with_thoughts),
    ];
    let adds_up = |&(input, output): &(u64, u64)| sum([input, output]) == usage.total_tokens;
    let by_total = (usage.total_tokens.saturating_sub(output).max(input), output);
    let (input, output) = readings.into_iter().find(adds_up).unwrap_or(by_total);
    let output = if counting.thoughts_apart { with_thoughts } else { output };
    Some(Tokens { input, cache_read, cache_write, output, reasoning })
}

/// Reads the Anthropic API's `usage`. A request's last event may not repeat what its first said,
/// so each count is the highest of all `parts`.
pub fn from_anthropic(parts: &[&Value]) -> Tokens {
    let count = |key| parts.iter().filter_map(|part| part[key].as_u64()).max().unwrap_or_default();
    let cache_read = count("cache_read_input_tokens");
    let cache_write = count("cache_creation_input_tokens");
    let input = sum([count("input_tokens"), cache_read, cache_write]);
    Tokens { input, cache_read, cache_write, output: count("output_tokens"), reasoning: 0 }
}

/// Reads the running total that Vibe puts in the `_meta` of a `usage_update`.
pub fn from_meta(meta: &Value) -> Option<Tokens> {
    Some(Tokens {
        input: meta["promptTokens"].as_u64()?,
        cache_read: meta["cachedTokens"].as_u64().unwrap_or_default(),
        output: meta["completionTokens"].as_u64()?,
        ..Tokens::default()
    })
}

/// Gemini's split of a turn, the largest share last. It gives no cache or thoughts for each model.
pub fn shares_by_model(result: &Value) -> Vec<(String, Tokens)> {
    let share = |entry: &Value| {
        let count = &entry["token_count"];
        let (input, output) = (count["input_tokens"].as_u64()?, count["output_tokens"].as_u64()?);
        Some((some_text(&entry["model"])?, Tokens { input, output, ..Tokens::default() }))
    };
    let entries = list(&result["_meta"]["quota"]["model_usage"]).iter();
    let mut shares: Vec<_> = entries.filter_map(share).collect();
    shares.sort_by_key(|(_, tokens)| tokens.total());
    shares
}
