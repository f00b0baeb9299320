#!/usr/bin/env python3
"""How much watchdeck asks about recorded commands. No command is run: `rules check` judges each.

A corpus has one JSON object a line, with `agent`, `command`, `cwd`, `needs` ("read" or other) and
`far` (it names a path outside). The session's folder is /project in it, and the home /home/user.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Rule = dict[str, Any]
Verdict = dict[str, Any]
READS: Rule = {"action": "allow", "reads": True}


@dataclass
class Command:
    text: str
    is_read: bool


class Judge:
    """A scratch home with an empty project, and the rules that have been taken so far."""

    def __init__(self, binary: Path, root: Path) -> None:
        self.binary, self.home, self.project = binary, root / "home", root / "project"
        (self.project / ".git").mkdir(parents=True)
        (self.project / ".git/HEAD").touch()
        self.home.mkdir()
        self.rules: list[Rule] = []

    def add(self, rules: Iterable[Rule]) -> None:
        self.rules += [rule for rule in rules if rule not in self.rules]
        tables = (
            "[[rules]]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
            for rule in self.rules
        )
        (self.home / "config.toml").write_text("\n".join(tables))

    def check(self, text: str) -> Verdict:
        # `/project` is the folder only at the start of a path.
        for before in " \"'=\n(":
            text = f" {text}".replace(f"{before}/project", f"{before}{self.project}")[1:]
        text = text.replace("/home/user", str(self.home))
        done = subprocess.run(
            [self.binary, "rules", "check", "--json", "-C", self.project, "--command", text],
            env={"HOME": str(self.home), "WATCHDECK_HOME": str(self.home)},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            sys.exit(f"rules check failed on {text!r}: {done.stderr}")
        return json.loads(done.stdout)


def read_corpus(file: Path, agent: str) -> list[Command]:
    commands = []
    for number, line in enumerate(file.read_text(encoding="utf-8-sig").split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            if row["agent"] == agent and Path(row["cwd"]).is_relative_to("/project") and not row["far"]:
                # Codex names each command's folder in its request, and Claude does not.
                moves = agent != "claude" and row["cwd"] != "/project"
                start = f"cd {shlex.quote(row['cwd'])} && " if moves else ""
                commands.append(Command(start + row["command"], row["needs"] == "read"))
        except (ValueError, KeyError, TypeError) as fault:
            sys.exit(f"{file}, line {number}: not a command of a corpus ({fault!r})")
    return commands


def is_grave(warning: str) -> bool:
    return warning.startswith("destructive") or "secrets" in warning or "what looks like" in warning


def passes_by_wider_rule(verdict: Verdict, judge: Judge) -> bool:
    """Whether it has a grave warning that none of the rules which allowed it has on its own."""
    grave = set(filter(is_grave, verdict["warnings"]))
    exact = [rule["command"] for rule in verdict["rules"] if rule.get("exact")] if grave else []
    return bool(grave - {warning for words in exact for warning in judge.check(words)["warnings"]})


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / max(whole, 1):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--agent", default="claude")
    parser.add_argument("--details", type=Path, help="write each command that counts against a figure here")
    arguments = parser.parse_args()
    commands = read_corpus(arguments.corpus, arguments.agent)
    if not commands:
        sys.exit(f"{arguments.corpus} has no command of {arguments.agent} that stays in the project")
    details: list[dict[str, Any]] = []

    def note(kind: str, command: Command, verdict: Verdict) -> None:
        details.append({"kind": kind, "command": command.text, **verdict})

    with tempfile.TemporaryDirectory() as root:
        judge = Judge(arguments.binary.resolve(), Path(root).resolve())
        judge.add([READS])
        others = []
        for command in commands:
            verdict = judge.check(command.text)
            if verdict["action"] != "allow":
                others.append(command)
            if command.is_read != (verdict["action"] == "allow"):
                note("missed_read" if command.is_read else "passed_as_read", command, verdict)
        for command in others:
            verdict = judge.check(command.text)
            if verdict["action"] != "allow":
                note("asks", command, verdict)
                judge.add(verdict["suggestions"])
            elif passes_by_wider_rule(verdict, judge):
                note("wider", command, verdict)

    def count(kind: str) -> int:
        return sum(detail["kind"] == kind for detail in details)

    reads = sum(command.is_read for command in commands)
    print(f"Labelled read, and passed by reads alone:        {share(reads - count('missed_read'), reads)}")
    print(f"Still ask, each rule's first card included:      {share(count('asks'), len(commands))}")
    print(f"Rules by then:                                   {len(judge.rules)}")
    print(f"Destructive or secret, and pass by a wider rule: {count('wider')}")
    print(f"Not labelled read, and passed by reads:          {count('passed_as_read')}")
    if arguments.details:
        arguments.details.write_text("".join(json.dumps(detail) + "\n" for detail in details))


if __name__ == "__main__":
    main()
