"""Times `watchdeck cost --outside` beside ccusage on made-up logs. See docs/performance.md.

The logs have the records of tests/logs, with new ids and counts and with tool output between them.
Both programs get a scratch home. Run this under tests/rig/offline, so that neither has a network.
"""

import argparse
import copy
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

Json = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
START = datetime(2026, 9, 1, tzinfo=timezone.utc)
DAYS = 90
PROJECTS = 20
SHARES = {"claude": 70, "codex": 25, "gemini": 5}
GROWING_LOGS = 10


def template(agent: str, is_wanted: Callable[[Json], bool]) -> Json:
    lines = (line for log in sorted((ROOT / "tests/logs" / agent).rglob("*.jsonl")) for line in log.open())
    return next(record for record in map(json.loads, lines) if is_wanted(record))


CLAUDE_RESPONSE = template("claude", lambda it: it["type"] == "assistant" and "forkedFrom" not in it)
CLAUDE_PROMPT = template("claude", lambda it: it["type"] == "user" and "forkedFrom" not in it)
CODEX_HEADER = template("codex", lambda it: it["type"] == "session_meta" and "forked_from_id" not in it["payload"])
CODEX_CONTEXT = template("codex", lambda it: it["type"] == "turn_context")
CODEX_USAGE = template("codex", lambda it: it["type"] == "token_usage_record")
CODEX_COUNT = template("codex", lambda it: it["payload"].get("type") == "token_count")
GEMINI_HEADER = template("gemini", lambda it: it.get("kind") == "main")
GEMINI_RESPONSE = template("gemini", lambda it: "tokens" in it)
# Tool output is mostly source code, and this is some.
TEXT = "".join(file.read_text() for file in sorted((ROOT / "src").rglob("*.rs")))


class Session:
    """One log, which can grow."""

    def __init__(self, home: Path, dice: random.Random) -> None:
        self.dice, self.agent = dice, dice.choices(list(SHARES), list(SHARES.values()))[0]
        self.id, self.project = self.new_id(), f"project-{dice.randrange(PROJECTS)}"
        self.time = START + timedelta(days=dice.uniform(0, DAYS))
        self.responses = self.tokens = 0
        self.total = dict.fromkeys(CODEX_USAGE["payload"]["usage"], 0)
        names = {
            "claude": f".claude/projects/-example-{self.project}/{self.id}.jsonl",
            "codex": f".codex/sessions/{self.time:%Y/%m/%d}/rollout-{self.time:%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl",
            "gemini": f".gemini/tmp/{self.project}/chats/session-{self.time:%Y-%m-%dT%H-%M}-{self.id[:8]}.jsonl",
        }
        self.path = home / names[self.agent]
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.dice.getrandbits(128), version=4))

    def text(self, median: int) -> str:
        length = min(int(median * self.dice.lognormvariate(0, 1.2)), 200_000)
        start = self.dice.randrange(len(TEXT) - length)
        return TEXT[start : start + length]

    def grow(self, responses: int) -> int:
        """Append this many responses, and return the bytes that they take."""
        lines = []
        for _ in range(responses):
            self.time += timedelta(seconds=self.dice.uniform(3, 60))
            stamp = {"timestamp": self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")}
            counts = self.dice.randrange(1, 3000), self.dice.randrange(20_000, 150_000), self.dice.randrange(20, 2000)
            for record in getattr(self, self.agent)(stamp, *counts):
                lines.append(json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n")
            self.responses += 1
            self.tokens += sum(counts)
        with self.path.open("ab") as log:
            return log.write("".join(lines).encode())

    def claude(self, stamp: Json, fresh: int, cached: int, output: int) -> Iterator[Json]:
        place = stamp | {"sessionId": self.id, "cwd": f"/example/{self.project}"}
        result = self.text(1200) if self.responses else "Tidy the code"
        content = [{"type": "tool_result", "content": result}] if self.responses else result
        yield CLAUDE_PROMPT | place | {"message": {"role": "user", "content": content}, "toolUseResult": result}
        message = copy.deepcopy(CLAUDE_RESPONSE["message"]) | {"id": f"msg_{self.new_id()}"}
        message["usage"] |= {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": output}
        ids = {"requestId": f"req_{self.new_id()}"}
        for _ in range(self.dice.randint(1, 3)):
            block = {"content": [{"type": "text", "text": self.text(250)}]}
            yield CLAUDE_RESPONSE | place | ids | {"uuid": self.new_id(), "message": message | block}

    def codex(self, stamp: Json, fresh: int, cached: int, output: int) -> Iterator[Json]:
        def record(like: Json, **payload: object) -> Json:
            return like | stamp | {"payload": like["payload"] | payload}

        if not self.responses:
            instructions = {"text": TEXT[:20_000]}
            place = {"id": self.id, "session_id": self.id, "cwd": f"/example/{self.project}"}
            yield record(CODEX_HEADER, **place, base_instructions=instructions)
            yield stamp | {"type": "event_msg", "payload": {"type": "user_message", "message": "Tidy the code"}}
        if self.responses % 10 == 0:
            yield record(CODEX_CONTEXT)
        for kind, median in [("function_call", 250), ("function_call_output", 2400)]:
            yield stamp | {"type": "response_item", "payload": {"type": kind, "output": self.text(median)}}
        usage = dict.fromkeys(self.total, 0) | {"input_tokens": fresh + cached, "cached_input_tokens": cached}
        usage |= {"output_tokens": output, "total_tokens": fresh + cached + output}
        self.total = {name: self.total[name] + usage[name] for name in usage}
        ids = {"thread_id": self.id, "session_id": self.id, "response_id": f"resp_{self.new_id()}"}
        yield record(CODEX_USAGE, **ids, usage=usage, thread_token_usage=self.total)
        yield record(CODEX_COUNT, info={"total_token_usage": self.total, "last_token_usage": usage})

    def gemini(self, stamp: Json, fresh: int, cached: int, output: int) -> Iterator[Json]:
        if not self.responses:
            yield GEMINI_HEADER | {"sessionId": self.id, "startTime": stamp["timestamp"]}
        yield stamp | {"id": self.new_id(), "type": "user", "content": [{"text": self.text(1200)}]}
        tokens = {"input": fresh + cached, "cached": cached, "output": output, "total": fresh + cached + output}
        response = GEMINI_RESPONSE | stamp | {"id": self.new_id(), "tokens": GEMINI_RESPONSE["tokens"] | tokens}
        yield response
        yield response | {"toolCalls": [{"result": self.text(1200)}]}


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    tokens: int


class Bench:
    def __init__(self, home: Path, watchdeck: Path, ccusage: Path) -> None:
        self.home, self.watchdeck, self.ccusage = home, watchdeck.resolve(), ccusage.resolve()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "WATCHDECK_HOME": str(home / "deck"), "TZ": "UTC"}

    def output(self, *command: object) -> str:
        return subprocess.check_output(list(map(str, command)), env=self.env, cwd=self.home, text=True)

    def timed(self, *command: object) -> tuple[float, float, Any]:
        """Return the seconds, the peak memory and the JSON. A child of ours would inherit our peak."""
        peak = self.home / "peak"
        start = time.perf_counter()
        output = self.output("/usr/bin/time", "--format=%M", f"--output={peak}", *command)
        return time.perf_counter() - start, int(peak.read_text()) / 1024, json.loads(output)

    def run_ccusage(self) -> Run:
        seconds, memory, report = self.timed(self.ccusage, "daily", "--offline", "--json")
        return Run(seconds, memory, report["totals"]["totalTokens"])

    def run_watchdeck(self) -> Run:
        """Each run starts a hub, which does the reading. Its peak is added to the client's."""
        seconds, memory, days = self.timed(self.watchdeck, "cost", "--outside", "--by", "day", "--json")
        hub = json.loads(self.output(self.watchdeck, "hub", "status", "--json"))["pid"]
        memory += int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{hub}/status").read_text())[1]) / 1024
        self.output(self.watchdeck, "hub", "stop")
        return Run(seconds, memory, sum(day["tokens"]["input"] + day["tokens"]["output"] for day in days))


def measure(bench: Bench, size: int, rounds: int) -> None:
    dice, sessions, written = random.Random(1), [], 0
    while written < size:
        sessions.append(Session(bench.home, dice))
        written += sessions[-1].grow(1 + int(30 * dice.lognormvariate(0, 1.1)))
    os.sync()
    print(f"{written / 1e9:.2f} GB, {len(sessions)} logs, {sum(it.responses for it in sessions)} responses")
    store = bench.home / "deck/data/bill.db"
    runs: dict[str, list[Run]] = {}

    def note(name: str, run: Run) -> None:
        expected = sum(session.tokens for session in sessions)
        if run.tokens != expected:
            print(f"{name} counted {run.tokens} tokens of {expected}")
        runs.setdefault(name, []).append(run)

    for _ in range(rounds):
        note("ccusage", bench.run_ccusage())
        store.unlink(missing_ok=True)
        note("first read", bench.run_watchdeck())
        note("nothing new", bench.run_watchdeck())
        for session in dice.sample(sessions, GROWING_LOGS):
            session.grow(10)
        note(f"{GROWING_LOGS} logs grown", bench.run_watchdeck())
    theirs = statistics.median(run.seconds for run in runs["ccusage"])
    for name, results in runs.items():
        times = sorted(run.seconds for run in results)
        median, peak = statistics.median(times), max(run.mebibytes for run in results)
        spread = f"({times[0] * 1000:.0f} to {times[-1] * 1000:.0f})"
        print(f"{name:14} {median * 1000:7.0f} ms {spread:18} {theirs / median:6.1f}x {peak:6.0f} MiB")
    print(f"store {store.stat().st_size / 1e6:.0f} MB, load {os.getloadavg()[0]:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("watchdeck", type=Path)
    parser.add_argument("ccusage", type=Path, help="its native program, which leaves Node's start out of its time")
    parser.add_argument("--gigabytes", type=float, default=1)
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        measure(Bench(Path(home), options.watchdeck, options.ccusage), int(options.gigabytes * 1e9), options.repeat)


if __name__ == "__main__":
    main()
