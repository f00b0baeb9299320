"""A fresh home and repository for one case, the log of its agents, and what its processes use."""

import contextlib
import glob
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Container
from pathlib import Path
from typing import Any

Json = dict[str, Any]

now = time.monotonic
AGENT = [sys.executable, "-B", str(Path(__file__).with_name("flood_agent.py"))]


class Home:
    def __init__(self, agent: list[str] = AGENT) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.root = Path(self.scratch.name)
        self.log, self.gate, self.project = self.root / "agent.log", self.root / "gate", self.root / "project"
        self.journal = self.root / "deck/data/journal.db"
        definition = f"[agents.flood]\ncommand = {json.dumps(agent)}\n"
        files = {
            "agent.log": "",
            "project/demo.py": "retries = 1\n",
            "deck/config.toml": definition + '[ui]\nroster = "always"\n',
            ".config/termesh/agents.toml": definition,
        }
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.root),
            "WATCHDECK_HOME": str(self.root / "deck"),
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "LANG": "C.UTF-8",
            "FLOOD_LOG": str(self.log),
            "FLOOD_GATE": str(self.gate),
        }
        self.run("git", "init", "-q")
        self.commit_all()

    def commit_all(self) -> None:
        self.run("git", "add", "-A")
        self.run("git", "-c", "user.name=B", "-c", "user.email=b@localhost", "-c", "gc.auto=0", "commit", "-qm", "all")

    def __enter__(self) -> "Home":
        return self

    def __exit__(self, *_: object) -> None:
        while pids := self.tree():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.scratch.cleanup()

    def run(self, *command: str) -> str:
        done = subprocess.run(command, env=self.env, cwd=self.project, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{command[1:]} failed: {done.stderr}")
        return done.stdout

    def events(self, name: str) -> list[Json]:
        with open(self.log) as lines:
            whole = (json.loads(line) for line in lines if line.endswith("\n"))
            return [event for event in whole if event["event"] == name]

    def event(self, name: str, count: int = 1, limit: float = 120) -> Json:
        """Waits for the count-th event of this name."""
        deadline = now() + limit
        while len(found := self.events(name)) < count:
            if now() > deadline:
                raise TimeoutError(f"the agent never logged {name}")
            time.sleep(0.02)
        return found[count - 1]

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

    def own(self) -> list[int]:
        """The client's processes without its agents: for watchdeck, the deck, the hub and the keepers."""
        return self.tree(skip={event["pid"] for event in self.events("start")})

    def cpu_seconds(self) -> float:
        total = 0.0
        for pid in self.own():
            with contextlib.suppress(OSError):
                total += time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid gives
        return total

    def pss_mib(self) -> float:
        total = 0
        for pid in self.own():
            with contextlib.suppress(OSError, TypeError):
                total += int(re.search(r"Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
        return total / 1024

    def cpu_percent(self, seconds: float) -> float:
        cpu, start = self.cpu_seconds(), now()
        time.sleep(seconds)
        return 100 * (self.cpu_seconds() - cpu) / (now() - start)
