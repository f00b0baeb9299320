"""Has a released watchdeck write tests/released/VERSION, to which the tests hold every later build.

    python3 scripts/record_release.py PATH/TO/watchdeck

It plays the agents itself, and needs git 2.38. tests/it/released knows what happens in `play`, and opens the
recording of every release: so add to what happens there, and take nothing away.
"""

import contextlib
import fcntl
import gzip
import json
import os
import pty
import queue
import re
import shutil
import signal
import struct
import subprocess
import sys
import tarfile
import termios
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Json = dict | list | str | int | float | bool | None

RELEASES = Path(__file__).resolve().parent.parent / "tests/released"
# The only path in a recording. The tests replace it with their own.
HOME = Path("/tmp/watchdeck-fixture")
PROJECT = HOME / "project"
CONFIG = HOME / "deck/config.toml"
PUPPETS = HOME / "puppets"
PATIENCE = 60
ENV = {
    "PATH": os.environ["PATH"],
    "HOME": str(HOME),
    "WATCHDECK_HOME": str(HOME / "deck"),
    "TERM": "xterm-256color",
    "LANG": "C.UTF-8",
    "TZ": "UTC",
}
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")
# Fields that only some objects of a kind have, and the kind that those are pinned as too.
ADDED_BY = {("session", "reply"): "run", ("approval", "fields"): "question", ("diff", "applied"): "undo"}
# As in tests/it/support/puppet.rs, whose puppets speak for these agents in the tests.
RELAY = 'p="$0/$$"; mkfifo "$p.in" "$p.out"; eval "$1"; cat "$p.out" & : >"$p.new"; exec cat >"$p.in"'
PUPPET = json.dumps(["sh", "-c", RELAY, str(PUPPETS), 'echo "$2" >"$HOME/agent-arg"'])
SETTINGS = f"""\
[agents.acp]
command = {PUPPET}

[agents.cx]
protocol = "codex"
command = {PUPPET}

[agents.broken]
command = ["sh", "-c", "read line; echo 'no licence for this machine' >&2; exit 3"]
fallback = "acp"

[mcp.docs]
command = {PUPPET}
trusted = true

[prices."claude-opus-5-5"]
input = 10
cache_read = 1
output = 100

[prices."gpt-6.3-astra"]
input = 10
cache_read = 1
output = 100

[projects."~/project"]
copy = [".env"]

[[rules]]
action = "allow"
command = "cargo test"
project = "{PROJECT}"

[[rules]]
action = "deny"
command = "git push"

[[rules]]
action = "deny"
edit = "secrets/**"

[[rules]]
action = "ask"
mcp = "docs/delete_*"
"""


def until(what: str, look: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)
    return found


def sh(folder: Path, script: str) -> None:
    subprocess.run(["sh", "-ec", script], cwd=folder, env=ENV, check=True)


def type_of(value: Json) -> str:
    if isinstance(value, str):
        return "time" if TIME.fullmatch(value) else "string"
    names = {dict: "object", list: "array", bool: "boolean", int: "integer", float: "number", type(None): "null"}
    return names[type(value)]


class Watchdeck:
    """The released binary, and the types of all the JSON that it has printed."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary
        self.shapes: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))

    def spawn(self, *args: str, env: dict[str, str] = ENV, terminal: int | None = None) -> subprocess.Popen:
        return subprocess.Popen(
            ["watchdeck", *args],
            executable=self.binary,
            cwd=PROJECT,
            env=env,
            stdin=terminal or subprocess.DEVNULL,
            stdout=terminal or subprocess.PIPE,
            stderr=terminal or subprocess.PIPE,
            start_new_session=True,
        )

    @staticmethod
    def finish(process: subprocess.Popen, code: int = 0) -> str:
        stdout, stderr = process.communicate(timeout=PATIENCE)
        assert process.returncode == code, (process.args, process.returncode, stderr)
        return stdout.decode()

    def __call__(self, *args: str) -> str:
        return self.finish(self.spawn(*args))

    def json(self, kind: str, *args: str) -> Json:
        return self.pin(kind, json.loads(self(*args, "--json")))

    def pin(self, kind: str, printed: Json) -> Json:
        for one in printed if isinstance(printed, list) else [printed]:
            subject = next((key for key in ["command", "edit", "mcp"] if kind == "rule" and key in one), None)
            variant = one.get("type", subject)
            for field, value in one.items():
                name = f"{kind} {variant}" if variant else kind
                is_figure = kind.startswith("cost by") and field in ["tokens", "cost", "cache_saved_usd"]
                name = "cost" if is_figure else ADDED_BY.get((kind, field), name)
                self.pin_field(self.shapes[name], field, value)
        return printed

    def pin_field(self, shape: dict[str, set[str]], path: str, value: Json) -> None:
        shape[path].add(type_of(value))
        if isinstance(value, list):
            for element in value:
                self.pin_field(shape, f"{path}[]", element)
        elif isinstance(value, dict):
            for field, inner in value.items():
                # The keys of `cost.other` are the agents' own units.
                self.pin_field(shape, f"{path}[]" if path == "cost.other" else f"{path}.{field}", inner)

    def show(self, session: str) -> dict:
        return self.json("session", "show", session)

    def new(self, *options: str) -> str:
        return self.json("session", "new", *options)["id"]

    def wait(self, session: str, state: str = "idle") -> None:
        assert self("wait", session).strip() == state, self.show(session)
        self.show(session)

    def request(self) -> str:
        """Waits for the one open request, and returns its id."""
        (request,) = until("a request is open", lambda: self.json("approval", "approvals"))
        return request["id"]

    @contextlib.contextmanager
    def deck(self, *args: str) -> Iterator[Callable[[str, str], None]]:
        """Yields a function that presses a key once the deck has drawn some text."""
        ours, theirs = pty.openpty()
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("HHHH", 40, 160, 0, 0))
        process, drawn = self.spawn(*args, terminal=theirs), bytearray()
        os.close(theirs)

        def read() -> None:
            with contextlib.suppress(OSError):
                while chunk := os.read(ours, 1 << 16):
                    drawn.extend(chunk)

        def press(key: str, after: str) -> None:
            until(f"the deck shows {after}", lambda: after.encode() in drawn)
            time.sleep(0.8)  # The deck ignores an answer that comes too soon.
            os.write(ours, key.encode())

        threading.Thread(target=read, daemon=True).start()
        try:
            yield press
        finally:
            process.terminate()
            process.wait()


class Puppet:
    """The next agent or MCP server to start, for which this script speaks."""

    def __init__(self) -> None:
        marker = until("an agent starts", lambda: next(PUPPETS.glob("*.new"), None))
        marker.unlink()
        self.heard: queue.Queue[dict] = queue.Queue()
        lines = marker.with_suffix(".in").open()
        threading.Thread(target=lambda: [self.heard.put(json.loads(line)) for line in lines], daemon=True).start()
        self.voice = marker.with_suffix(".out").open("wb", buffering=0)
        self.first = self.heard.get(timeout=PATIENCE)

    def send(self, **message: Json) -> None:
        self.voice.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def reply(self, call: dict, **result: Json) -> None:
        self.send(id=call["id"], result=result)

    def hear(self, method: str | None) -> dict:
        """Waits for a call of this method or, with none, for a reply. Other calls get an empty result."""
        while (message := self.heard.get(timeout=PATIENCE)).get("method") != method:
            if "method" in message and "id" in message:
                self.reply(message)
        return message


class Acp:
    def __init__(self, thread: str, puppet: Puppet | None = None, model: str = "claude-opus-5-5") -> None:
        self.puppet, self.thread, self.calls = puppet or Puppet(), thread, 0
        self.puppet.reply(
            self.puppet.first,
            protocolVersion=1,
            agentInfo={"name": "scripted", "version": "1.2.3"},
            agentCapabilities={"sessionCapabilities": {"resume": {}}},
        )
        self.puppet.reply(self.puppet.hear("session/new"), sessionId=thread, models={"currentModelId": model})

    def begin(self) -> None:
        self.prompt = self.puppet.hear("session/prompt")

    def update(self, kind: str, **fields: Json) -> None:
        update = {"sessionUpdate": kind, **fields}
        self.puppet.send(method="session/update", params={"sessionId": self.thread, "update": update})

    def say(self, text: str, kind: str = "agent_message_chunk") -> None:
        self.update(kind, content={"type": "text", "text": text})

    def ask(self, **call: Json) -> None:
        self.calls += 1
        options = [
            {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
            {"optionId": "no", "name": "No", "kind": "reject_once"},
        ]
        params = {"sessionId": self.thread, "toolCall": {"toolCallId": f"call-{self.calls}", **call}}
        self.puppet.send(id=self.calls, method="session/request_permission", params={**params, "options": options})

    def ask_to_run(self, line: str) -> None:
        self.ask(kind="execute", title="Shell", rawInput={"command": line})

    def ask_to_write(self, file: Path, text: str) -> None:
        self.ask(kind="edit", title="Edit", content=[{"type": "diff", "path": str(file), "newText": text}])

    def answered(self, option: str) -> None:
        outcome = self.puppet.hear(None)["result"]["outcome"]
        assert outcome.get("optionId", outcome["outcome"]) == option, outcome
        status = "completed" if option == "yes" else "failed"
        self.update("tool_call_update", toolCallId=f"call-{self.calls}", status=status)

    def end(self, reason: str = "end_turn") -> None:
        usage = {"inputTokens": 2000, "cachedReadTokens": 800, "cachedWriteTokens": 100, "outputTokens": 400}
        self.puppet.reply(self.prompt, stopReason=reason, usage={**usage, "thoughtTokens": 50, "totalTokens": 3300})


class Codex:
    def __init__(self, thread: str, puppet: Puppet | None = None) -> None:
        self.puppet, self.thread, self.turns = puppet or Puppet(), thread, 0
        self.puppet.reply(self.puppet.first, userAgent="codex/0.177.3")
        self.puppet.reply(
            self.puppet.hear("thread/start"),
            thread={"id": thread},
            model="gpt-6.3-astra",
            approvalPolicy="on-request",
            sandbox={"type": "readOnly"},
        )

    def begin(self) -> None:
        self.turns += 1
        self.turn = f"turn-{self.turns}"
        self.puppet.reply(self.puppet.hear("turn/start"), turn={"id": self.turn})
        self.item(id=f"prompt-{self.turns}", type="userMessage")

    def notify(self, method: str, **params: Json) -> None:
        self.puppet.send(method=method, params={"threadId": self.thread, "turnId": self.turn, **params})

    def item(self, **item: Json) -> None:
        self.notify("item/completed", item=item)

    def ask(self, method: str, item: dict, **params: Json) -> None:
        self.notify("item/started", item=item)
        self.puppet.send(id=item["id"], method=method, params={"threadId": self.thread, "itemId": item["id"], **params})

    def use(self, total: int, last: int, **whose: str) -> None:
        """Reports so many units of 1,000 tokens in, 400 of them cached, and 100 out."""
        unit = {"inputTokens": 1000, "cachedInputTokens": 400, "outputTokens": 100, "reasoningOutputTokens": 20}
        total_counts, last_counts = (
            {name: count * units for name, count in {**unit, "totalTokens": 1100}.items()} for units in (total, last)
        )
        usage = {"total": total_counts, "last": last_counts, "modelContextWindow": 258400}
        self.notify("thread/tokenUsage/updated", tokenUsage=usage, **whose)

    def end(self, status: str = "completed", **more: Json) -> None:
        self.notify("turn/completed", turn={"id": self.turn, "status": status, **more})


def play_worktrees(wd: Watchdeck) -> None:
    """Sessions 1 and 2, a group: `retry` keeps unmerged work, and `rival` is merged."""
    with wd.deck("-a", "cx", "-a", "acp", "--worktree", "-p", "Retry failed uploads") as press:
        puppets = sorted([Puppet(), Puppet()], key=lambda puppet: "protocolVersion" in puppet.first["params"])
        codex, rival = Codex("thread-retry", puppets[0]), Acp("thread-rival", puppets[1])
        codex.begin()
        rival.begin()
        command = {"id": "build", "type": "commandExecution", "command": "cargo build"}
        codex.ask("item/commandExecution/requestApproval", command, command="cargo build", reason="To see it compile")
        wd.request()
        press("\x1by", after="compile")
        assert codex.puppet.hear(None)["result"] == {"decision": "accept"}
    codex.item(**command, aggregatedOutput="error: no retry in upload\n", exitCode=101, durationMs=1250)
    wd("rename", "1", "retry")
    wd("rename", "2", "rival")
    wd("rules", "add", "deny", "--command", "make clean", "--session", "retry")
    folder = Path(wd.show("retry")["cwd"])

    codex.item(id="thought", type="reasoning", summary=["Uploads fail at the first timeout."])
    steps = [("Read the code", "completed"), ("Add a retry", "inProgress"), ("Test it", "pending")]
    codex.notify("turn/plan/updated", plan=[{"step": step, "status": status} for step, status in steps])
    change = {"path": str(folder / "retry.txt"), "kind": {"type": "add"}, "diff": "three times\n"}
    edit = {"id": "edit", "type": "fileChange", "changes": [change]}
    codex.ask("item/fileChange/requestApproval", edit)
    wd.json("decision", "approve", wd.request())
    codex.puppet.hear(None)
    sh(folder, "echo 'three times' > retry.txt; git add retry.txt; git commit -qm 'Add a retry'")
    codex.item(**edit)
    codex.use(2, 2)
    window = {"usedPercent": 42, "windowDurationMins": 300, "resetsAt": 1798200000}
    limits = {"primary": window, "secondary": {"usedPercent": 7, "windowDurationMins": 10080}}
    codex.notify("account/rateLimits/updated", rateLimits=limits)
    codex.notify("error", willRetry=True, error={"message": "Stream dropped"})
    until("it retries", lambda: wd.show("retry")["activity"])
    codex.item(id="reply", type="agentMessage", text="Uploads are **retried** now. Ünïcödé 日本語\n\n```sh\nmake\n```")
    codex.end()
    wd.wait("retry")

    wd("set", "retry", "effort", "high")
    wd("set", "retry", "mode", "untrusted")
    wd.json("session", "send", "retry", "Back off between the tries")
    codex.begin()
    codex.use(7, 5)
    codex.item(id="compaction", type="contextCompaction")
    codex.item(id="link", type="subAgentActivity", agentThreadId="child", agentPath="/root/scout")
    codex.notify("turn/started", threadId="child", turn={"id": "scouting"})
    codex.notify("item/completed", threadId="child", item={"id": "found", "type": "agentMessage", "text": "Found it"})
    codex.use(1, 1, threadId="child", turnId="scouting")
    codex.notify("turn/completed", threadId="child", turn={"id": "scouting", "status": "completed"})
    command = {"id": "clean", "type": "commandExecution", "command": "rm -rf /srv/uploads"}
    codex.ask("item/commandExecution/requestApproval", command, command=command["command"], cwd=str(folder))
    wd.json("decision", "decline", wd.request(), "--note", "Keep the uploads")
    codex.puppet.reply(codex.puppet.hear("turn/steer"))
    codex.item(**command, status="declined")
    sh(folder, "echo 'with a pause' >> retry.txt; echo 'two seconds' > pause.txt")
    codex.use(10, 3)
    codex.end()
    wd.wait("retry")

    sh(Path(wd.show("rival")["cwd"]), "echo 'try again' > rival.txt")
    rival.say("I retry uploads once.")
    rival.end()
    wd.wait("rival")
    wd.json("session", "compare", "retry", "--check", "echo checking; test -f pause.txt")
    wd.json("session", "merge", "rival")


def play_notes(wd: Watchdeck) -> None:
    """Session 3, `notes`: closed in `edits` mode, with two undone turns and two queued prompts."""
    wd.new("-a", "acp", "--name", "notes", "--mode", "edits", "--agent-arg=--verbose", "-p", "Tidy the notes")
    agent = Acp("thread-notes")
    agent.begin()
    wd("rules", "add", "allow", "--command", "make docs", "--session", "notes")
    agent.say("The notes repeat themselves.", "agent_thought_chunk")
    agent.ask_to_write(PROJECT / "notes.txt", "tidy\n")
    agent.answered("yes")
    sh(PROJECT, "echo tidy > notes.txt")
    for line, option in [("make docs", "yes"), ("cargo test", "yes"), ("git push", "no")]:
        agent.ask_to_run(line)
        agent.answered(option)

    identity = {"gemini-cli": {"mcp": {"server_name": "docs", "tool_name": "look_up"}}}
    agent.ask(kind="other", title="look_up", rawInput={"word": "tidy"}, _meta=identity)
    server = Puppet()
    server.reply(
        server.first,
        resultType="complete",
        supportedVersions=["2026-07-28"],
        capabilities={"tools": {}},
        ttlMs=0,
        cacheScope="public",
    )
    tool = {"name": "look_up", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    server.reply(server.hear("tools/list"), tools=[tool])
    agent.answered("yes")

    fields = {"colour": {"type": "string", "title": "Colour", "enum": ["red", "green"]}, "label": {"type": "string"}}
    question = {"message": "Which paint?", "requestedSchema": {"properties": fields, "required": ["colour"]}}
    agent.puppet.send(id="paint", method="elicitation/create", params={"sessionId": agent.thread, **question})
    wd.json("decision", "approve", wd.request(), "--answer", "colour=green")
    agent.puppet.hear(None)
    # Longer than one segment of the journal.
    agent.say("```text\n" + "A tidy line of the notes, which goes on for a while yet.\n" * 300 + "```\nAll tidy.")
    agent.update("usage_update", used=3300, size=200000, cost={"amount": 0.25, "currency": "USD"})
    agent.end()
    wd.wait("notes")

    def turn(prompt: str, script: str) -> None:
        wd("send", "notes", prompt)
        agent.begin()
        sh(PROJECT, script)
        agent.end()
        wd.wait("notes")

    turn(
        "Rework the assets",
        r"""cd assets; printf 'unix\n' > dos.txt; printf '\1' >> binary; chmod 644 private
            rm link tool; mkdir new; echo fresh > new/file""",
    )
    wd.json("diff", "undo", "notes", "--yes")
    wd.json("diff", "undo", "notes", "--redo", "--yes")
    turn("Write a draft", "echo draft > draft.txt")
    wd("undo", "notes", "--yes")
    CONFIG.write_text(SETTINGS + "\n[checkpoints]\nenabled = false\n")
    turn("Write a log", "echo unseen > log.txt")
    CONFIG.write_text(SETTINGS)

    setting = wd.spawn("set", "notes", "model", "claude-sonnet-5-5")
    agent.puppet.reply(agent.puppet.hear("session/set_model"))
    wd.finish(setting)
    wd("send", "notes", "Write an index")
    agent.begin()
    sh(PROJECT, "echo index > index.txt")
    wd("send", "notes", "First in the queue")
    wd("send", "notes", "Second in the queue, " + "and longer than its preview, " * 6 + "to the end")
    agent.ask(kind="fetch", title="Fetch the style guide")
    wd.request()
    stopping = wd.spawn("stop", "notes")
    agent.puppet.hear("session/cancel")
    agent.end("cancelled")
    wd.finish(stopping)
    wd("undo", "notes", "--yes")


def play_endings(wd: Watchdeck) -> None:
    """Sessions 4 to 6: `capped` is held by its budget, `broken` fails, and `once` is a `run`."""
    wd.new("-a", "cx", "--name", "capped", "--budget", "0.15 and 2m tokens", "--model", "gpt-6.3-astra", "-p", "Spend")
    agent = Codex("thread-capped")
    agent.begin()
    wd("send", "capped", "Held back")
    agent.use(8, 8)
    until("it nears its budget", lambda: '"near"' in wd("events"))
    agent.use(10, 2)
    agent.puppet.reply(agent.puppet.hear("turn/interrupt"))
    agent.end("interrupted")
    wd.wait("capped")

    wd.wait(wd.new("-a", "broken"), "failed")

    running = wd.spawn("run", "-a", "acp", "--name", "once", "--approve", "all", "--json", "List the files")
    once = Acp("thread-once")
    once.begin()
    once.ask_to_run("ls")
    once.answered("yes")
    once.say("There are few.")
    once.update("usage_update", cost={"amount": 12, "currency": "credits"})
    once.end()
    wd.pin("session", json.loads(wd.finish(running)))


def play_crash(wd: Watchdeck) -> None:
    """Sessions 7 to 9: `idle` and `crashed` are live when the hub is killed, and `removed` has the last id."""
    wd.new("-a", "acp", "--name", "idle", "-p", "Ask a local model")
    idle = Acp("thread-idle", model="local-model")
    idle.begin()
    idle.end()
    wd.wait("idle")
    wd("send", "idle", "Ask it again")
    idle.begin()
    idle.puppet.send(id=idle.prompt["id"], error={"code": -32603, "message": "The model is overloaded"})
    wd.wait("idle")

    wd.new("-a", "acp", "--name", "crashed")
    crashed = Acp("thread-crashed")
    wd.wait("crashed")

    wd.new("-a", "acp", "--name", "removed", "-p", "Forget this")
    removed = Acp("thread-removed")
    removed.begin()
    removed.ask_to_run("cargo test")
    removed.answered("yes")
    removed.end()
    wd.wait("removed")

    wd("send", "crashed", "Deploy it")
    crashed.begin()
    sh(PROJECT, "echo half > half.txt")
    crashed.say("Half of the way")
    crashed.update("usage_update", used=900, size=200000, cost={"amount": 0.5, "currency": "USD"})
    crashed.ask_to_run("make deploy")
    wd.request()
    wd("send", "crashed", "After the crash")
    wd.json("session", "stop", "removed")
    wd("rm", "removed")
    wd("budget", "today", "500")
    hub = wd.json("hub running", "hub", "status")["pid"]
    os.kill(hub, signal.SIGKILL)
    until("the hub has gone", lambda: wd.spawn("hub", "status", "--json").communicate()[0].count(b"false"))


def play(wd: Watchdeck) -> None:
    CONFIG.write_text(SETTINGS)
    sh(
        PROJECT,
        r"""git init -q -b main --template=; git config user.name Test; git config user.email test@localhost
            echo .env > .gitignore; echo A=1 > .env; echo messy > notes.txt; mkdir assets; cd assets
            printf 'dos\r\nlines\r\n' > dos.txt; printf '\0\377' > binary; ln -s dos.txt link
            echo run > tool; chmod 750 tool; echo secret > private; chmod 600 private
            git add -A ..; git commit -qm first""",
    )
    play_worktrees(wd)
    play_notes(wd)
    play_endings(wd)
    wd("hub", "stop")
    wd.json("hub stopped", "hub", "status")
    play_crash(wd)


def readings() -> Iterator[tuple[str, str, list[str]]]:
    """Commands that only read: the kind of their JSON, the form of their plain output, and their arguments."""
    sessions = [str(number) for number in range(1, 9)]
    yield "session", "table", ["ls", "--all"]
    for session in sessions:
        yield "session", "table", ["show", session]
        yield "", "text", ["export", session]
        yield "item", "lines", ["export", session, "--format", "jsonl"]
    yield "decision", "table", ["decisions"]
    yield "approval", "table", ["approvals"]
    yield "event", "lines", ["events"]
    yield "event", "json", ["events", "--after", "100"]
    yield "rule", "table", ["rules", "list"]
    groupings = [["--by", by] for by in ["session", "turn", "model", "agent", "project", "sub-agent"]]
    # What `crashed` had spent is entered on the day of the recovery, which is whenever a test runs.
    groupings += [["--by", "day", "--session", session] for session in ["1", "3", "9"]]
    for grouping in groupings:
        yield f"cost by {grouping[1]}", "table", ["cost", *grouping]
        yield "", "text", ["cost", *grouping, "--csv"]
    for words in [["uploads"], ["ALL", "tidy."], ["日本語"], ["half"], ["forget"]]:
        yield "hit", "table", ["search", *words]
    for session, turns in [("1", [1, 2]), ("2", [1]), ("3", [1, 2, 3, 5]), ("8", [1])]:
        yield "diff", "text", ["diff", session]
        yield "", "table", ["diff", session, "--stat"]
        for turn in turns:
            yield "diff", "text", ["diff", session, "--turn", str(turn)]
    yield "session", "table", ["compare", "retry"]
    yield "session", "table", ["compare", "rival", "notes"]


def print_all(wd: Watchdeck, killed_at: str) -> list[dict]:
    def steady(value: Json) -> Json:
        """Leaves open what depends on when the recovery ran."""
        if isinstance(value, list):
            return [steady(element) for element in value]
        if isinstance(value, dict):
            is_crashed = value.get("name") == "crashed" and "seconds" in value
            return {key: "<number>" if is_crashed and key == "seconds" else steady(v) for key, v in value.items()}
        return "<time>" if type_of(value) == "time" and value[:19] >= killed_at else value

    until("the crashed turn has its checkpoint", lambda: wd.show("crashed")["changes"]["files"])
    printed = []
    for kind, form, args in readings():
        if form == "lines":
            objects = [json.loads(line) for line in wd(*args).splitlines()]
            printed.append({"args": args, "lines": steady(wd.pin(kind, objects))})
            continue
        if form != "json":
            printed.append({"args": args, form: wd(*args)})
        if kind:
            printed.append({"args": [*args, "--json"], "json": steady(wd.json(kind, *args))})
    return printed


def pin_the_rest(wd: Watchdeck) -> None:
    """Objects that do not come from the journal."""
    wd.json("verdict", "rules", "check", "--command", "git push --force")
    wd.json("verdict", "rules", "check", "--command", "cargo test")
    listing = wd.spawn("threads", "-a", "cx", "--json")
    agent = Puppet()
    agent.reply(agent.first)
    agent.reply(agent.hear("thread/list"), data=[{"id": "a", "name": "Old", "updatedAt": 1798100000}, {"id": "b"}])
    wd.pin("thread", json.loads(wd.finish(listing)))
    # With no program to be found, doctor starts no agent.
    doctor = wd.spawn("doctor", "--json", env={**ENV, "PATH": str(HOME / "nothing")})
    wd.pin("finding", json.loads(wd.finish(doctor, code=1)))


def help_pages(wd: Watchdeck, *command: str) -> Iterator[str]:
    page = wd(*command, "-h")
    yield f"$ {' '.join(['watchdeck', *command])} -h\n{page}"
    listed = page.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\S+)", listed, re.MULTILINE):
        if name != "help":
            yield from help_pages(wd, *command, name)


def archive(target: Path, binary: Path) -> None:
    private = [str(path).encode() for path in (binary, RELEASES.parent.parent)]

    def keep(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if entry.name.startswith("puppets/") or entry.name.endswith("hub.log"):
            return None
        content = (HOME / entry.name).read_bytes() if entry.isfile() else b""
        assert not any(path in content for path in private), f"{entry.name} names a path of this machine"
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        entry.mtime = int(entry.mtime)
        return entry

    with gzip.GzipFile(target, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        for name in ["deck", "project", "puppets"]:
            tar.add(HOME / name, name, filter=keep)


def record(wd: Watchdeck, out: Path) -> None:
    play(wd)
    archive(out / "home.tar.gz", wd.binary)
    time.sleep(1)  # So that whole seconds tell the recovery's times from the older ones.
    killed_at = datetime.now(timezone.utc).isoformat()[:19]
    printed = [json.dumps(one, ensure_ascii=False) + "\n" for one in print_all(wd, killed_at)]
    (out / "printed.jsonl").write_text("".join(printed))
    pin_the_rest(wd)
    shapes = {
        kind: {path: " | ".join(sorted(types)) for path, types in shape.items()} for kind, shape in wd.shapes.items()
    }
    (out / "shapes.json").write_text(json.dumps(shapes, indent=2, sort_keys=True) + "\n")
    (out / "help.txt").write_text("\n".join(help_pages(wd)))
    for name, options in [("mcp-tools", []), ("mcp-control-tools", ["--control"])]:
        tools = json.loads(wd("mcp", "serve", "--schema", *options))
        (out / f"{name}.json").write_text(json.dumps(tools, indent=2) + "\n")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    wd = Watchdeck(Path(sys.argv[1]).resolve())
    os.umask(0o022)
    HOME.mkdir()
    try:
        for folder in [PROJECT, PUPPETS, CONFIG.parent, HOME / "recording"]:
            folder.mkdir()
        release = RELEASES / wd("--version").split()[1]
        if release.exists():
            sys.exit(f"{release} is there already, and a release's recording never changes.")
        record(wd, HOME / "recording")
        shutil.copytree(HOME / "recording", release)
    finally:
        wd.spawn("hub", "stop").communicate()
        shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
