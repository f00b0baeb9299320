"""Times a hook that finds no hub, beside `watchdeck --version`. See docs/performance.md."""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

REQUEST = {"hook_event_name": "PermissionRequest", "tool_name": "Write", "tool_input": {"content": "line\n" * 1000}}


def milliseconds(command: list[str], home: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, input=json.dumps(REQUEST), env={"HOME": home}, capture_output=True, text=True, check=True)
    return (time.perf_counter() - start) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("watchdeck", type=Path)
    parser.add_argument("--repeat", type=int, default=300)
    options = parser.parse_args()
    program = str(options.watchdeck.resolve())
    with tempfile.TemporaryDirectory() as home:
        with socket.socket(socket.AF_UNIX) as dead:
            dead.bind(f"{home}/dead.sock")
        commands = {
            "--version": [program, "--version"],
            "hub stopped": [program, "hook", "claude", f"{home}/none.sock"],
            "hub killed": [program, "hook", "claude", f"{home}/dead.sock"],
        }
        rounds = [[milliseconds(command, home) for command in commands.values()] for _ in range(options.repeat)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(commands, medians, strict=True):
        print(f"{name:12} {median:6.2f} ms {median / medians[0]:5.2f}x")


if __name__ == "__main__":
    main()
