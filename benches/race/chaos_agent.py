"""An ACP agent whose prompt says how to misbehave. The rest is flood_agent.py."""

import os
import random
import signal
import subprocess
import sys

from flood_agent import Agent

WAYS = ("crash", "exit", "hang", "freeze", "garbage", "ask", "talk")


class Chaos(Agent):
    def turn(self, sid: str, text: str) -> None:
        way = text.split()[-1]
        for _ in range(200):
            self.say(sid, "Some **words**, and `code`.\n\n")
        if way == "crash":
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            self.log("start", pid=child.pid)
        if way in ("crash", "freeze"):
            os.kill(os.getpid(), signal.SIGSTOP if way == "freeze" else signal.SIGKILL)
        elif way == "exit":
            sys.stdout.write('{"method": "session/upd')
            sys.stdout.flush()
            os._exit(0)
        elif way == "hang":
            signal.pause()
        elif way == "garbage":
            for stream in (1, 2):
                os.write(stream, random.Random(text).randbytes(50_000) + b"\n" + b"[" * 500 + b"\n")
        elif way == "ask":
            self.ask(sid)


if __name__ == "__main__":
    Chaos(os.environ["FLOOD_LOG"]).serve()
