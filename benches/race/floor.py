"""The floor: the time flood_agent.py takes to write N chunks to a reader that only drains."""

import json
import subprocess
import time

from home import AGENT


def floor_ms(count: int) -> float:
    with subprocess.Popen(AGENT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:

        def send(method: str, **params: object) -> None:
            child.stdin.write(json.dumps({"id": 1, "method": method, "params": params}).encode() + b"\n")

        send("session/new", cwd="/")
        session = json.loads(child.stdout.readline())["result"]["sessionId"]
        start, seen = time.monotonic(), b""
        send("session/prompt", sessionId=session, prompt=[{"text": f"flood {count}"}])
        while b"ENDMARK" not in seen:
            seen = seen[-8:] + child.stdout.read(1 << 16)
        elapsed = time.monotonic() - start
        child.kill()
    return 1000 * elapsed
