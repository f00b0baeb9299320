#!/usr/bin/env python3
"""Race an ACP terminal client against flood_agent.py in a 200x50 pty (Linux, needs pyte).

    race.py [options] -- COMMAND...

COMMAND must start flood_agent.py as its agent and pass on FLOOD_LOG and FLOOD_GATE
(or give the agent --log DIR/agent.log --gate DIR/gate, with --dir DIR here).
Each case runs in a fresh client and prints one JSON line. Key options take Python
escapes, such as '\\r' or '\\x1bOS'. Output is stamped as it leaves the pty, on its own
thread, so pyte's speed neither counts against the client nor holds it back.
"""

import argparse
import codecs
import fcntl
import functools
import glob
import json
import os
import pty
import queue
import re
import signal
import statistics
import struct
import sys
import tempfile
import termios
import threading
import time
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import pyte

Json = dict[str, Any]

COLS, ROWS, now = 200, 50, time.monotonic
UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[(?:[<=>][0-9;]*[a-z]|\?[0-9;]*(?:u|m|n|\$p))|\x1b[P_].*?\x1b\\")
UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*)?\Z")


class Client:
    """A program in a pty, its screen, and the log of the agent behind it."""

    def __init__(self, command: list[str], folder: str) -> None:
        self.log, self.gate = f"{folder}/agent.log", f"{folder}/gate"
        Path(self.log).write_text("")
        Path(self.gate).unlink(missing_ok=True)
        self.screen = pyte.Screen(COLS, ROWS)
        self.stream, self.chunks = pyte.ByteStream(self.screen), queue.Queue()
        self.rows, self.stamp, self.bytes, self.held = [""] * ROWS, now(), 0, b""
        self.started = now()
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLS, 0, 0))
            os.execvpe(
                command[0],
                command,
                {**os.environ, "COLORTERM": "truecolor", "FLOOD_LOG": self.log, "FLOOD_GATE": self.gate},
            )
        self.screen.write_process_input = self.keys  # answers cursor and device queries
        threading.Thread(target=self.drain, daemon=True).start()

    def drain(self) -> None:
        try:
            while data := os.read(self.fd, 1 << 16):
                self.bytes += len(data)
                self.chunks.put((now(), data))
        except OSError:
            pass

    def keys(self, text: str) -> float:
        sent = now()
        os.write(self.fd, text.encode())
        return sent

    def pump(self) -> None:
        try:
            self.stamp, data = self.chunks.get(timeout=0.01)
        except queue.Empty:
            return
        data = self.held + data
        cut = tail.start() if (tail := UNFINISHED.search(data)) else len(data)
        self.held = data[cut:]
        self.stream.feed(UNKNOWN_TO_PYTE.sub(b"", data[:cut]))
        for y in self.screen.dirty & set(range(ROWS)):
            self.rows[y] = "".join(self.screen.buffer[y][x].data for x in range(COLS))
        self.screen.dirty.clear()

    def shows(self, pattern: str) -> bool:
        return any(re.search(pattern, row) for row in self.rows)

    def until(self, test: Callable[[], object], limit: float) -> float | None:
        """When the output that made `test` true arrived, or None after `limit` seconds."""
        deadline = now() + limit
        while not test():
            if now() > deadline and (self.chunks.empty() or self.stamp > deadline):
                return None
            self.pump()
        return self.stamp

    def rest(self, seconds: float) -> None:
        self.until(lambda: False, seconds)

    def events(self, name: str) -> list[Json]:
        with open(self.log) as lines:
            whole = (json.loads(line) for line in lines if line.endswith("\n"))
            return [event for event in whole if event["event"] == name]

    def event(self, name: str, limit: float) -> Json | None:
        return self.events(name)[0] if self.until(lambda: self.events(name), limit) else None

    def tree(self, skip: Container[int] = ()) -> list[int]:
        """Every process of this run, a detached hub included: they all inherit its FLOOD_LOG."""
        mark, found = f"FLOOD_LOG={self.log}\0".encode(), []
        for path in glob.glob("/proc/[0-9]*/environ"):
            try:
                if mark in Path(path).read_bytes():
                    found.append(int(path.split("/")[2]))
            except OSError:
                pass
        return [pid for pid in found if pid not in skip]

    def usage(self) -> tuple[float, float]:
        """(CPU seconds, summed peak RSS in MiB) of the client's own processes, without agents."""
        cpu = rss = 0
        for pid in self.tree(skip={e["pid"] for e in self.events("start")}):
            try:
                stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                cpu += (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK")
                rss += int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
            except (OSError, TypeError):
                pass
        return cpu, rss

    def idle_percent(self, seconds: float) -> float:
        self.rest(2)
        cpu, start = self.usage()[0], now()
        self.rest(seconds)
        return round(100 * (self.usage()[0] - cpu) / (now() - start), 1)

    def save(self, path: str) -> None:
        with open(path, "w") as out:
            out.write("\n".join(row.rstrip() for row in self.rows) + "\n")

    def close(self) -> None:
        for pid in self.tree():  # only what this run started
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        os.waitpid(self.pid, 0)
        os.close(self.fd)


def ms(end: float | None, start: float) -> float | None:
    return None if end is None else round(1000 * (end - start), 1)


def echo(client: Client, args: argparse.Namespace, count: int) -> tuple[list[float], list[float]]:
    """Type a key every 200 ms, whether or not the last has appeared; time each one."""
    client.keys((args.focus_keys if args.echo_keys is None else args.echo_keys) + "zq")
    text, sent, seen = ("wxyvkj" * count)[:count], [], []

    def typist() -> None:
        for key in text:
            time.sleep(0.2)
            sent.append(now())
            client.keys(key)

    thread = threading.Thread(target=typist)
    thread.start()
    deadline = now() + args.cap
    for i in range(count):
        stamp = client.until(functools.partial(client.shows, "zq" + text[: i + 1]), deadline - now())
        if stamp is None:
            break
        seen.append(ms(stamp, sent[i]))
    thread.join()
    return sent, seen


def race(client: Client, args: argparse.Namespace, case: str, out: Json) -> None:
    kind, *numbers = case.split(":")

    def shot(name: str) -> None:
        if args.shots:
            client.save(f"{args.shots}-{case.replace(':', '_')}-{name}.txt")

    out["first_frame_ms"] = ms(client.until(lambda: client.shows(r"\S"), 60), client.started)
    out["ready_ms"] = ms(client.until(lambda: client.shows(args.ready), 60), client.started)
    out["start_cpu_s"] = round(client.usage()[0], 2)
    client.rest(args.settle)
    if kind == "idle":
        out["idle_cpu_pct"] = client.idle_percent(10)
        out["echo_p50_ms"] = statistics.median_low(echo(client, args, 10)[1] or [None])
        return shot("idle")
    prompt = " ".join(["flood", *numbers])
    client.keys(args.focus_keys)
    client.rest(0.3)
    client.keys(prompt)
    client.until(lambda: client.shows(prompt), 10)
    client.rest(0.3)
    cpu, written = client.usage()[0], client.bytes
    client.keys(args.submit_keys)
    if not (flood := client.event("flood_start", 30)):
        out["error"] = "the prompt never reached the agent"
        return shot("error")
    if kind == "echo":
        client.rest(0.5)
        sent, seen = echo(client, args, 40)
        out.update(keys_sent=len(sent), keys_seen=len(seen))
        if seen:
            out.update(echo_p50_ms=statistics.median_low(seen), echo_max_ms=max(seen))
        return shot("echo")
    seen = client.until(lambda: client.shows(flood["marker"]), args.cap)
    out.update(
        marker_ms=ms(seen, flood["t"]),
        flood_cpu_s=round(client.usage()[0] - cpu, 2),
        tty_kib=(client.bytes - written) >> 10,
        agent_write_ms=next((ms(e["t"], flood["t"]) for e in client.events("marker_sent")), None),
    )
    shot("marker")
    if seen is None:
        steps = re.findall(r"(?:Step |lower_|part )(\d+)", "\n".join(client.rows))
        out["chunk_on_screen_at_cap"] = 20 * max(map(int, steps), default=0)
        return
    Path(client.gate).touch()
    if not (asked := client.event("permission_sent", 30)):
        out["error"] = "the agent never asked for permission"
        return
    out["permission_shown_ms"] = ms(client.until(lambda: client.shows(args.asking), 60), asked["t"])
    client.rest(1)  # also outlasts any guard against type-ahead
    shot("permission")
    pressed = client.keys(args.allow_keys)
    if reply := client.event("permission_reply", 60):
        out.update(key_to_reply_ms=ms(reply["t"], pressed), reply=reply["result"])
        out["idle_cpu_after_pct"] = client.idle_percent(5)
    shot("done")


def keys(text: str) -> str:
    return codecs.decode(text, "unicode_escape")


def main() -> None:
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    cli.add_argument(
        "--cases",
        default="idle,flood:1000,flood:10000,flood:100000,echo:10000:1000,echo:100000",
        help="comma-separated: idle | flood:N[:RATE] | echo:N[:RATE]",
    )
    cli.add_argument("--ready", default=r"\S", help="regex on screen once the client can take a prompt")
    cli.add_argument("--asking", default="Allow once", help="regex on screen once permission is asked")
    cli.add_argument("--focus-keys", type=keys, default="", help="keys that focus the prompt box")
    cli.add_argument("--echo-keys", type=keys, help="keys that open another text box, if the prompt is shut mid-turn")
    cli.add_argument("--submit-keys", type=keys, default="\r")
    cli.add_argument("--allow-keys", type=keys, default="a")
    cli.add_argument("--settle", type=float, default=2, help="seconds between ready and typing")
    cli.add_argument("--cap", type=float, default=120)
    cli.add_argument("--dir", help="folder for agent.log and gate (default: a temporary one)")
    cli.add_argument("--shots", help="path prefix for text screenshots")
    cli.add_argument("command", nargs="+")
    args = cli.parse_args()
    sys.setswitchinterval(0.0005)
    for case in args.cases.split(","):
        out = {"case": case, "load": round(os.getloadavg()[0], 1)}
        with tempfile.TemporaryDirectory() as scratch:
            client = Client(args.command, args.dir or scratch)
            try:
                race(client, args, case, out)
                out["peak_rss_mib"] = round(client.usage()[1], 1)
            finally:
                client.close()
        print(json.dumps(out), flush=True)


if __name__ == "__main__":
    main()
