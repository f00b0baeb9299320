"""The cases that need watchdeck's hub: many sessions, long histories and a large ledger."""

import json
import sqlite3
import statistics
import time

from client import COLS, Client
from flood_agent import SECTION
from home import Home, now
from race import Figures, ms


def stop_hub(binary: str, home: Home) -> None:
    home.run(binary, "hub", "stop")
    while home.tree():
        time.sleep(0.01)


def start(binary: str, stored: int, repeats: int = 9) -> Figures:
    """The first frame, and the frame that shows a session which the hub had to supply."""
    with Home() as home:
        home.gate.touch()
        for _ in range(stored):
            home.run(binary, "run", "-a", "flood", "flood 100")
        home.run(binary, "new", "-a", "flood", "--name", "newest", "-p", "flood 100")
        home.run(binary, "wait", "newest")
        figures = {}
        for hub in ("warm", "cold"):
            times = []
            for _ in range(repeats):
                if hub == "cold":
                    stop_hub(binary, home)
                client = Client([binary], home)
                time.sleep(0.3)
                times.append([ms(client.sees(pattern), client.started) for pattern in (r"\S", "ENDMARK")])
                client.leave()
            first, whole = map(statistics.median, zip(*times, strict=True))
            figures |= {f"{hub}_first_frame_ms": first, f"{hub}_transcript_ms": whole}
        return figures


def history(binary: str, chunks: int, repeats: int = 9) -> Figures:
    with Home() as home:
        home.run(binary, "new", "-a", "flood", "-p", f"flood {chunks}")
        home.event("marker_sent")
        home.gate.touch()
        home.run(binary, "wait", "1")
        home.run(binary, "decline", "1")
        time.sleep(1.5)
        while home.cpu_percent(0.5) > 5:
            pass
        attaches, resizes = [], []
        for _ in range(repeats):
            client = Client([binary], home)
            time.sleep(0.3)
            attaches.append(ms(client.sees("ENDMARK"), client.started))
            client.rest(0.3)
            client.screen.erase_in_display(2)
            client.rows = [""] * len(client.rows)
            sent = client.resize(COLS - 40)
            resizes.append(ms(client.sees("ENDMARK"), sent))
            client.leave()
        return {"attach_ms": statistics.median(attaches), "resize_ms": statistics.median(resizes)}


def accept_on_deck(binary: str) -> Figures:
    """In a composer that was just used, the key would first wait to see whether prose follows."""
    with Home() as home:
        home.gate.touch()
        home.run(binary, "new", "-a", "flood", "-p", "flood 1000")
        client = Client([binary], home)
        client.sees("retries = 3")
        client.rest(2)
        pressed = client.keys("y")
        return {"key_to_reply_ms": ms(home.event("permission_reply")["t"], pressed)}


def review(binary: str, lines: int) -> Figures:
    """A request that changes every line of a file, so that its diff is twice as long."""
    with Home() as home:
        (home.project / "demo.py").write_text("".join(f"limit_{n} = {n}\n" for n in range(lines)))
        home.run(binary, "new", "-a", "flood")
        client = Client([binary], home)
        client.sees("idle")
        home.run(binary, "send", "1", f"rewrite {lines}")
        asked = home.event("permission_sent")["t"]
        figures = {"card_ms": ms(client.sees("limit_0 "), asked)}
        for name, key, pattern in (("review_ms", "d", "REVIEW"), ("end_ms", "G", f"= {lines}")):
            client.rest(1)
            pressed = client.keys(key)
            figures[name] = ms(client.sees(pattern), pressed)
        return figures


def crowd(binary: str, sessions: int, rate: int, seconds: int = 40) -> Figures:
    with Home() as home:
        ids = [home.run(binary, "new", "-a", "flood").strip() for _ in range(sessions)]
        for session in ids:
            home.run(binary, "wait", session)
        client = Client([binary], home)
        client.sees("flood")
        for session in ids:
            home.run(binary, "send", session, f"flood {rate * seconds} {rate}")
        home.event("flood_start", sessions)
        figures = {"cpu_percent": home.cpu_percent(seconds * 0.75), "pss_mib": home.pss_mib()}
        if home.events("marker_sent"):
            raise RuntimeError("a session had finished before the measurement did")
        home.event("marker_sent", sessions)
        home.gate.touch()
        expected = "".join(SECTION[i % 20].replace("@", str(i // 20)) for i in range(rate * seconds))
        damaged = 0
        for session in ids:
            home.run(binary, "wait", session)
            items = map(json.loads, home.run(binary, "export", session, "--format", "jsonl").splitlines())
            damaged += not "".join(item["text"] for item in items if item["type"] == "message").startswith(expected)
        return figures | {"sessions_that_lost_text": damaged}


def turns(binary: str, window: int = 40) -> Figures:
    """Times the turns around the 100th and the 1,000th of a session, each of which rewrites one of 50 files."""
    with Home() as home:
        home.gate.touch()
        home.run(binary, "new", "-a", "flood")
        home.run(binary, "wait", "1")
        times = []
        for turn in range(1000 + window // 2):
            began = now()
            home.run(binary, "send", "1", f"save file{turn % 50}.txt {turn}")
            home.run(binary, "wait", "1")
            times.append(ms(now(), began))
        if json.loads(home.run(binary, "show", "1", "--json"))["changes"]["files"] != 50:
            raise RuntimeError("the turns were not checkpointed")
        early, late = (statistics.median(times[at - window // 2 : at + window // 2]) for at in (100, 1000))
        return {"turn_100_ms": early, "turn_1000_ms": late, "ratio": late / early}


def ledger(binary: str, entries: int) -> Figures:
    """Sums a ledger of 1,000 sessions whose entries are spread over the last year."""
    with Home() as home:
        home.run(binary, "ls")
        stop_hub(binary, home)
        today, step = int(time.time() * 1000), 365 * 86_400_000 // entries
        with sqlite3.connect(home.journal) as db:
            db.executemany("INSERT INTO spenders VALUES (?, 'flood', ?)", ((n, f"/p{n % 9}") for n in range(1000)))
            db.executemany(
                "INSERT INTO ledger (at, session, turn, item, agent, model, fresh, cache_read, cache_write, output,"
                " reasoning, partial, money, source, saved)"
                " VALUES (?, ?, ?, 0, 'flood', ?, 600, 400, 0, 200, 50, 0, 1000000, 'estimated', 90000)",
                (
                    (today - (entries - n) * step, n * 1000 // entries, n % 1000 // 20, f"model-{n % 5}")
                    for n in range(entries)
                ),
            )
        db.close()
        client = Client([binary], home)
        figures = {"first_frame_ms": ms(client.sees(r"\S"), client.started)}
        client.rest(1)
        queries = {"all_by_model": ("--by", "model"), "month_by_day": ("--by", "day", "--since", "30d")}
        for name, options in (queries | {"today": ("--since", "today")}).items():
            began = now()
            rows = json.loads(home.run(binary, "cost", "--json", *options))
            figures[f"{name}_ms"] = ms(now(), began)
            if name == "all_by_model" and round(sum(row["cost"]["usd"] for row in rows) * 1000) != entries:
                raise RuntimeError(f"the sum is wrong: {rows}")
        pressed = client.keys("$")
        return figures | {"cost_screen_ms": ms(client.sees("model-4"), pressed)}
