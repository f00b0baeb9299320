"""What checkpoints cost in a large repository, and with a large file."""

import hashlib
import json
import os
import random
import re
import statistics
import time
from pathlib import Path

from home import Home, now
from race import Figures, ms

SESSIONS = 10


def commit_and_pack(home: Home) -> None:
    home.commit_all()
    home.run("git", "gc", "-q")
    # git reads again each file that is from the same second as its index.
    time.sleep(1.1)
    home.run("git", "status")
    os.sync()


def disk_bytes(folder: Path) -> int:
    """A file with several names counts under each, and git's own folder does not count."""
    paths = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return sum(path.lstat().st_blocks * 512 for path in paths)


def waits(binary: str, files: int) -> Figures:
    """Ten sessions in one clean checkout each change one file, and then get a second prompt."""
    with Home() as home:
        seeded = random.Random(files)
        for n in range(files):
            file = home.project / f"src/part{n // 1000}/module{n // 25}/file{n}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(seeded.randbytes(1000).hex())
        commit_and_pack(home)
        status, first, later = [], [], []
        for n in range(SESSIONS):
            began = now()
            home.run("git", "status")
            status.append(ms(now(), began))
            session = home.run(binary, "new", "-a", "flood", "-p", f"save src/part0/module0/file{n}.txt new").strip()
            home.run(binary, "wait", session)
            first.append(ms(home.event("session/prompt", 2 * n + 1)["t"], home.event("session/new", n + 1)["t"]))
            began = now()
            home.run(binary, "send", session, "hello")
            home.run(binary, "wait", session)
            later.append(ms(home.event("session/prompt", 2 * n + 2)["t"], began))
            if json.loads(home.run(binary, "show", session, "--json"))["changes"]["files"] != 1:
                raise RuntimeError("the turn was not checkpointed")
        return {
            "git_status_ms": statistics.median(status),
            "target_ms": 3 * statistics.median(status) + 50,
            "first_prompt_ever_ms": first[0],
            "first_prompt_ms": statistics.median(first[1:]),
            "later_prompt_ms": statistics.median(later),
            "disk_percent": 100 * disk_bytes(home.root / "deck/data/checkpoints") / disk_bytes(home.project),
        }


def large_undo(binary: str, megabytes: int) -> Figures:
    """Undoes a turn that overwrote one large tracked file."""
    with Home() as home:
        file, seeded, digest = home.project / "large", random.Random(0), hashlib.sha256()
        with open(file, "wb") as large:
            for _ in range(megabytes):
                digest.update(chunk := seeded.randbytes(1_000_000))
                large.write(chunk)
        commit_and_pack(home)
        home.run(binary, "new", "-a", "flood", "-p", "save large small")
        home.run(binary, "wait", "1")
        began = now()
        home.run(binary, "undo", "1", "--yes")
        figures = {"undo_ms": ms(now(), began)}
        if home.run("sha256sum", "large").split()[0] != digest.hexdigest():
            raise RuntimeError("the file did not come back")
        hub = json.loads(home.run(binary, "hub", "status", "--json"))["pid"]
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{hub}/status").read_text())[1]
        return figures | {"hub_peak_mib": int(peak) / 1024}
