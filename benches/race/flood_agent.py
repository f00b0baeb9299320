#!/usr/bin/env python3
"""A load-generating ACP v1 agent (stdio, standard library only).

Prompt `flood N [RATE] [SHAPE]`: stream N small chunks (RATE a second, default unpaced;
mixed markdown, or one endless block from SHAPES), then a unique end marker, then ask permission for a one-line edit.
Prompt `rewrite N` asks to replace the file by N lines. It never touches that file.
Prompt `save NAME TEXT` writes that file at once.
Events go to --log as JSON lines on the monotonic clock.
"""

import argparse
import itertools
import json
import os
import queue
import re
import sys
import threading
import time
from typing import Any

SECTION = [  # 20 chunks, about 15 bytes each; '@' becomes the section number
    "## Step @\n\n",
    "The parser reads ",
    "each **token** once ",
    "and hands it to ",
    "`lower_@()`, which ",
    "keeps the span so ",
    "errors point at ",
    "the right line.\n\n",
    "- check the ",
    "*empty* input\n",
    "- keep offsets ",
    "in bytes, case @\n\n",
    "```rust\n",
    "fn lower_@(t: ",
    "&Token) -> Node {\n",
    "    Node::new(t.kind, ",
    "t.span)\n}\n",
    "```\n\n",
    "That covers part @ ",
    "of the change.\n\n",
]
SHAPES = {  # how the block opens, its 20 chunks, and how it closes
    "markdown": ("", SECTION, ""),
    "paragraph": ("", ["The parser reads ", "each **token** once ", "and hands it to ", "`lower_@()`, and "] * 5, ""),
    "fence": ("```rust\n", SECTION[13:17] * 5, "\n```"),
    "table": ("| Step | Does |\n|---|---|\n", ["| `lower_@()` ", "| keeps the **span** |\n"] * 10, ""),
    "list": ("", ["- check the ", "*empty* input @\n"] * 10, ""),
    "output": ("", ["test lower_@ ", "... \x1b[32mok\x1b[0m\n"] * 10, ""),
}
OPTIONS = [
    {"optionId": "allow", "name": "Allow once", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


class Agent:
    def __init__(self, log: str, gate: str | None = None) -> None:
        self.logfile, self.gate = open(log, "a", buffering=1), gate
        self.lock, self.ids = threading.Lock(), itertools.count(1)
        self.cwds, self.cancelled, self.waiting = {}, set(), {}

    def log(self, event: str, **fields: object) -> None:
        self.logfile.write(json.dumps({"t": time.monotonic(), "event": event, **fields}) + "\n")

    def send(self, **message: object) -> None:
        with self.lock:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def update(self, sid: str, kind: str, /, **fields: object) -> None:
        self.send(method="session/update", params={"sessionId": sid, "update": {"sessionUpdate": kind, **fields}})

    def say(self, sid: str, text: str) -> None:
        self.update(sid, "agent_message_chunk", content={"type": "text", "text": text})

    def emit(self, sid: str, text: str) -> None:
        self.update(sid, "tool_call_update", toolCallId="run", _meta={"terminal_output": {"data": text}})

    def ask(self, sid: str, old: str | None = "retries = 1\n", new: str = "retries = 3\n") -> None:
        rid, path = next(self.ids), os.path.join(self.cwds[sid], "demo.py")
        call = {
            "toolCallId": f"edit-{rid}",
            "title": "Edit demo.py",
            "kind": "edit",
            "status": "pending",
            "locations": [{"path": path}],
            "content": [{"type": "diff", "path": path, "oldText": old, "newText": new}],
        }
        reply = self.waiting[rid] = queue.Queue()
        self.update(sid, "tool_call", **call)
        self.log("permission_sent", session=sid)
        self.send(
            id=rid, method="session/request_permission", params={"sessionId": sid, "toolCall": call, "options": OPTIONS}
        )
        allowed = reply.get().get("outcome", {}).get("optionId") == "allow"
        self.update(sid, "tool_call_update", toolCallId=call["toolCallId"], status="completed" if allowed else "failed")

    def turn(self, sid: str, text: str) -> None:
        if save := re.search(r"save (\S+) (.*)", text):
            call = {"toolCallId": f"save-{next(self.ids)}", "title": f"Write {save[1]}", "kind": "edit"}
            path = os.path.join(self.cwds[sid], save[1])
            self.update(sid, "tool_call", **call, status="in_progress", locations=[{"path": path}])
            with open(path, "w") as file:
                file.write(save[2] + "\n")
            self.update(sid, "tool_call_update", **call, status="completed")
            return self.say(sid, "Saved.\n")
        if lines := re.search(r"rewrite (\d+)", text):
            return self.ask(sid, None, "".join(f"limit_{n} = {n + 1}\n" for n in range(int(lines[1]))))
        match = re.search(r"flood (\d+)(?: (\d+))?(?: ([a-z]+))?", text)
        if not match:
            return self.say(sid, "Usage: `flood N [RATE] [SHAPE]`\n")
        count, rate, shape, start = int(match[1]), int(match[2] or 0), match[3] or "markdown", time.monotonic()
        opening, chunks, closing = SHAPES[shape]
        write = self.emit if shape == "output" else self.say
        marker = f"ENDMARK{os.urandom(4).hex().upper()}"
        self.log("flood_start", session=sid, n=count, rate=rate, marker=marker)
        if shape == "output":
            self.update(sid, "tool_call", toolCallId="run", title="cargo test", kind="execute", status="in_progress")
        elif opening:
            write(sid, opening)
        for i in range(count):
            if sid in self.cancelled:
                return
            if rate:
                time.sleep(max(0, start + i / rate - time.monotonic()))
            write(sid, chunks[i % 20].replace("@", str(i // 20)))
        if shape == "markdown" and 12 < count % 20 < 18:
            closing = "\n```"
        self.say(sid, f"{closing}\n\n{marker}\n\n")
        self.log("marker_sent", session=sid)
        while self.gate and not os.path.exists(self.gate) and sid not in self.cancelled:
            time.sleep(0.02)
        if sid not in self.cancelled:
            self.ask(sid)
        self.update(sid, "usage_update", used=count, size=200_000, cost={"amount": count / 1e5, "currency": "USD"})

    def prompt(self, rid: int | str, params: dict[str, Any]) -> None:
        sid = params["sessionId"]
        self.turn(sid, " ".join(block.get("text", "") for block in params["prompt"]))
        self.send(id=rid, result={"stopReason": "cancelled" if sid in self.cancelled else "end_turn"})
        self.log("turn_end", session=sid)

    def serve(self) -> None:
        self.log("start", pid=os.getpid())
        for line in filter(str.strip, sys.stdin):
            message = json.loads(line)
            rid, method, params = message.get("id"), message.get("method"), message.get("params")
            self.log(method or "permission_reply", result=message.get("result"))
            if method is None:
                self.waiting.pop(rid, queue.Queue()).put(message.get("result") or {})
            elif method == "initialize":
                self.send(
                    id=rid,
                    result={
                        "protocolVersion": 1,
                        "agentCapabilities": {},
                        "authMethods": [],
                        "agentInfo": {"name": "flood", "version": "1"},
                    },
                )
            elif method == "session/new":
                sid = f"flood-{os.getpid()}-{len(self.cwds)}"
                self.cwds[sid] = params["cwd"]
                self.send(id=rid, result={"sessionId": sid})
            elif method == "session/prompt":
                self.cancelled.discard(params["sessionId"])
                threading.Thread(target=self.prompt, args=(rid, params), daemon=True).start()
            elif method == "session/cancel":
                self.cancelled.add(params["sessionId"])
                if rid is not None:
                    self.send(id=rid, result={})
            elif rid is not None:
                self.send(id=rid, error={"code": -32601, "message": f"no method {method}"})


if __name__ == "__main__":
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--log", default=os.environ.get("FLOOD_LOG", os.devnull))
    cli.add_argument(
        "--gate",
        default=os.environ.get("FLOOD_GATE"),
        help="hold the permission request until this file exists, so no dialog hides the marker",
    )
    Agent(**vars(cli.parse_args())).serve()
