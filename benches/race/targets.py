"""Runs the benchmarks, and prints the medians of each case as one line of JSON."""

import argparse
import dataclasses
import json
import os
import signal
import statistics
import sys
from collections.abc import Callable
from functools import partial

import checkpoints
import race
import scale
from flood_agent import SHAPES
from floor import floor_ms
from race import Figures
from soak import soak

Cases = dict[str, Callable[[], Figures]]


def floor(chunks: int) -> Figures:
    return {"written_ms": floor_ms(chunks)}


def groups(binary: str, termesh: str | None) -> dict[str, Cases]:
    ours = race.watchdeck(binary)
    two_panes = dataclasses.replace(ours, arguments=ours.arguments * 2)

    def theirs(case: Callable[..., Figures], *arguments: int) -> Cases:
        return {"termesh": partial(case, race.termesh(termesh), *arguments)} if termesh else {}

    return {
        "100k": {"floor": partial(floor, 100_000), "watchdeck": partial(race.flood, ours, 100_000)},
        "10k": {"floor": partial(floor, 10_000), "watchdeck": partial(race.flood, ours, 10_000)}
        | theirs(race.flood, 10_000),
        "growth": {
            f"{shape} {chunks}": partial(race.flood, ours, chunks, shape)
            for shape in SHAPES
            for chunks in (100_000, 1_000_000)
        },
        "echo": {
            "same pane": partial(race.echo, ours, 2_000_000),
            "other pane": partial(race.echo, two_panes, 2_000_000, "\x1b2i"),
        }
        | theirs(race.echo, 10_000),
        "terminal": {
            f"{rate or 'most'} a second": partial(race.terminal_bytes, ours, rate) for rate in (100, 10_000, 0)
        }
        | {"2 kB a second": partial(race.slow_terminal, ours, 2000)},
        "idle": {"watchdeck": partial(race.idle, ours)} | theirs(race.idle),
        "approval": {"watchdeck": partial(race.approval, ours), "on the deck": partial(scale.accept_on_deck, binary)}
        | theirs(race.approval),
        "start": {"1000 stored": partial(scale.start, binary, 1000)} | theirs(race.first_frame),
        "crowd": {"64 sessions": partial(scale.crowd, binary, 64, 50)},
        "history": {str(chunks): partial(scale.history, binary, chunks) for chunks in (1000, 1_000_000)},
        "review": {"20000 lines": partial(scale.review, binary, 10_000)},
        "turns": {"in a repository": partial(scale.turns, binary)},
        "checkpoints": {f"{files} files": partial(checkpoints.waits, binary, files) for files in (5000, 50_000)}
        | {"600 MB": partial(checkpoints.large_undo, binary, 600)},
        "soak": {"100 rounds": partial(soak, binary, 100)},
        "ledger": {"1000000": partial(scale.ledger, binary, 1_000_000)},
    }


def main() -> None:
    cli = argparse.ArgumentParser(prog="benches/race/run", description=__doc__)
    cli.add_argument("watchdeck", type=os.path.realpath, help="a release build")
    cli.add_argument("--termesh", type=os.path.realpath, help="termesh 0.1.5, to race against")
    cli.add_argument("--only", nargs="+", choices=list(groups("", None)))
    cli.add_argument("--repeat", type=int, default=3)
    args = cli.parse_args()
    # Unwinding ends what a case has started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.setswitchinterval(0.0005)
    for group, cases in groups(args.watchdeck, args.termesh).items():
        if args.only and group not in args.only:
            continue
        # The cases of a group take turns, so that a busy moment falls on all of them.
        rounds = [[case() for case in cases.values()] for _ in range(args.repeat)]
        for name, runs in zip(cases, zip(*rounds, strict=True), strict=True):
            medians = {figure: round(statistics.median(run[figure] for run in runs), 3) for figure in runs[0]}
            print(json.dumps({"group": group, "case": name} | medians), flush=True)


if __name__ == "__main__":
    main()
