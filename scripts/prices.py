"""Generate assets/prices.json and assets/prices.LICENSE from the PyPI package genai-prices.

    python3 -m venv target/prices
    target/prices/bin/pip install genai-prices==0.4.0
    target/prices/bin/python scripts/prices.py

Rates are USD per million tokens. In the table:

- A model is found by its exact `id` or one of its `aliases`, never by a prefix.
- `prices` runs oldest first; each entry holds from the UTC day in `from` until the next one.
- A request whose whole prompt is longer than a tier's `above` pays that tier's rates on every token.
- Entries, tiers, `fast` and `flex` are each complete: none inherits a rate from another.
  Tokens with no cache rate cost the `input` rate, and 1-hour writes with none cost `cache_write`.
- A model priced by the hour of the day (DeepSeek) gets its peak rates, an upper bound.
- The source has no first-party Qwen prices, so Qwen has OpenRouter's, under OpenRouter's ids only.
"""

import json
import re
import sys
from collections.abc import Iterator
from datetime import date, datetime, time, timezone
from decimal import Decimal
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from genai_prices import data, types

Json = dict[str, Any]

PACKAGE, VERSION = "genai-prices", "0.4.0"
DATE = "2026-12-25"  # The day this version was taken; change the two together.
ASSETS = Path(__file__).resolve().parent.parent / "assets"
MAX_BYTES = 150_000

# For each provider, the ids of its own models; several also resell those of others.
FAMILIES = {
    "anthropic": r"claude-(?!2|v1)",
    "openai": r"gpt-[4-9]|gpt-chat|chatgpt-|codex-|o\d",
    "google": r"gemini-[2-9]",
    "x-ai": r"grok-",
    "mistral": r"(code|dev|magi|mini|mi)stral",
    "deepseek": r"deepseek-",
    "moonshotai": r"kimi-",
    "zai": r"glm-",
    "minimax": r"minimax-m",
    "openrouter": r"qwen/qwen3.*-(coder|plus|max)",
}
LEFT_OUT = re.compile(r"audio|embed|image|live|ocr|realtime|-search-|transcribe|tts|vision|voice|\.ft-|:")
# What a prefix rule ends with when it is the start of a name and not a name.
FRAGMENT = re.compile(r"([-@]|-20\d\d|flash-0)$")
# Published names that the source matches only by prefix or pattern. The source says which model each is.
PUBLISHED = [
    "claude-3-5-haiku-20241022",
    "claude-3-5-sonnet-20240620",
    "claude-3-5-sonnet-20241022",
    "claude-3-7-sonnet-20250219",
    "claude-3-haiku-20240307",
    "claude-3-opus-20240229",
    "claude-3-sonnet-20240229",
    "claude-haiku-4-5-20251001",
    "claude-opus-4-1-20250805",
    "claude-opus-4-5-20251101",
    "claude-opus-5-20260723",
    "claude-sonnet-4-20250514",
    "claude-sonnet-4-5-20250929",
    "claude-sonnet-5-20260630",
    "gemini-2.0-flash-001",
    "gemini-3.1-pro-preview-customtools",
    "gpt-5-nano-2025-08-07",
]
RATES = ["input", "cache_read", "cache_write", "cache_write_1h", "output"]
# The source's names for each service tier, best match first.
SERVICE_TIERS = {
    "fast": [{"speed": "fast"}, {"service_tier": "fast"}, {"service_tier": "priority"}],
    "flex": [{"service_tier": "flex"}],
}


def spelled_out(rule: object) -> Iterator[str]:
    """The whole names that a match rule mentions."""
    match rule:
        case types.ClauseOr(rules) | types.ClauseAnd(rules):
            for inner in rules:
                yield from spelled_out(inner)
        case types.ClauseEquals(name):
            yield name
        case types.ClauseStartsWith(name) if not FRAGMENT.search(name):
            yield name


def names(provider: types.Provider, model: types.ModelInfo) -> list[str]:
    """The model's id, then its aliases: only names that the source itself resolves to this model."""
    aliases = {model.id, *spelled_out(model.match), *PUBLISHED} - {model.id.lower()}
    kept = (name for name in aliases if not name.startswith("ft:") and provider.find_model(name) is model)
    return [model.id.lower(), *sorted(kept)]


def rate(price: Decimal | types.TieredPrices, prompt_tokens: int) -> float:
    if isinstance(price, types.TieredPrices):
        price = [price.base, *(tier.price for tier in price.tiers if prompt_tokens > tier.start)][-1]
    return int(price) if price == int(price) else float(price)


def rate_card(price: types.ModelPrice) -> Json:
    given = {key: value for key in RATES if (value := getattr(price, f"{key}_mtok")) is not None}
    starts = {tier.start for value in given.values() if isinstance(value, types.TieredPrices) for tier in value.tiers}
    card: Json = {key: rate(value, 0) for key, value in given.items()}
    if starts:
        card["tiers"] = [
            {"above": start} | {key: rate(value, start + 1) for key, value in given.items()} for start in sorted(starts)
        ]
    return card


def prices_on(model: types.ModelInfo, day: date) -> Json:
    hours = (datetime.combine(day, time(hour), timezone.utc) for hour in range(24))
    peak = max(hours, key=lambda hour: rate_card(model.get_prices(hour)).get("output", 0))
    standard = rate_card(model.get_prices(peak))
    entry = dict(standard)
    for name, contexts in SERVICE_TIERS.items():
        cards = (rate_card(model.get_prices(peak, context)) for context in contexts)
        if card := next((card for card in cards if card != standard), None):
            entry[name] = card
    return entry


def history(model: types.ModelInfo) -> list[Json]:
    """One entry for each change of price."""
    conditions = [*(model.prices if isinstance(model.prices, list) else []), *(model.price_variants or [])]
    days = {c.constraint.start_date for c in conditions if isinstance(c.constraint, types.StartDateConstraint)}
    entries = [previous := prices_on(model, date(2000, 1, 1))]
    for day in sorted(days):
        if (current := prices_on(model, day)) != previous:
            entries.append({"from": day.isoformat()} | current)
        previous = current
    return entries


def rows() -> Iterator[Json]:
    for provider in data.providers:
        for model in provider.models if provider.id in FAMILIES else []:
            own = re.match(FAMILIES[provider.id], model.id.lower())
            if not own or LEFT_OUT.search(model.id.lower()):
                continue
            prices = history(model)
            if all(entry.get("input") and entry.get("output") for entry in prices):
                name, *aliases = names(provider, model)
                yield {"id": name} | ({"aliases": aliases} if aliases else {}) | {"prices": prices}


def main() -> None:
    package = distribution(PACKAGE)
    if package.version != VERSION:
        sys.exit(f"needs {PACKAGE} {VERSION}, found {package.version}")
    models = sorted(rows(), key=lambda row: row["id"])
    known = [name for row in models for name in [row["id"], *row.get("aliases", [])]]
    if repeated := {name for name in known if known.count(name) > 1}:
        sys.exit(f"names of more than one model: {sorted(repeated)}")
    if missing := set(PUBLISHED) - set(known):
        sys.exit(f"published names with no model: {sorted(missing)}")
    lines = ",\n".join(json.dumps(row, separators=(",", ":")) for row in models)
    table = f'{{"source":"{PACKAGE} {VERSION}","date":"{DATE}","models":[\n{lines}\n]}}\n'
    if len(table) > MAX_BYTES:
        sys.exit(f"the table is {len(table)} bytes, over {MAX_BYTES}")
    ASSETS.mkdir(exist_ok=True)
    (ASSETS / "prices.json").write_text(table)
    notice = package.read_text("licenses/LICENSE")
    (ASSETS / "prices.LICENSE").write_text(f"prices.json is derived from {PACKAGE} {VERSION}.\n\n{notice}")
    print(f"{len(models)} models, {len(known)} names, {len(table)} bytes")


if __name__ == "__main__":
    main()
