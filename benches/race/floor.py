"""floor.py N: the median time flood_agent.py takes to write N chunks to a reader that only drains."""

import json
import os
import statistics
import subprocess
import sys
import time


def once(count: int) -> float:
    agent = [sys.executable, "-B", os.path.join(os.path.dirname(__file__), "flood_agent.py")]
    with subprocess.Popen(agent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as child:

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


if __name__ == "__main__":
    chunks = int(sys.argv[1])
    median = statistics.median(once(chunks) for _ in range(3))
    print(json.dumps({"case": f"floor:{chunks}", "marker_ms": round(median, 1)}))
