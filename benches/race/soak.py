"""Sixteen sessions that crash, hang and babble, under decks that come, resize and go."""

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chaos_agent import WAYS
from client import Client
from home import AGENT, Home
from race import Figures

SESSIONS = [str(number) for number in range(1, 17)]
SAMPLES = 4


def soak(binary: str, rounds: int) -> Figures:
    dice = random.Random(1)
    with Home([*AGENT[:-1], str(Path(__file__).with_name("chaos_agent.py"))]) as home:

        def state(session: str) -> str:
            return json.loads(home.run(binary, "show", session, "--json"))["state"]

        def mend(session: str) -> None:
            if state(session) != "idle":
                home.run(binary, "stop", session)
                home.run(binary, "resume", session, "--afresh")
            if home.run(binary, "wait", session).strip() != "idle":
                raise RuntimeError(home.run(binary, "show", session))

        for _ in SESSIONS:
            home.run(binary, "new", "-a", "flood")
        hub = json.loads(home.run(binary, "hub", "status", "--json"))["pid"]
        steady, figures = Client([binary], home), {}
        for turn in range(1, rounds + 1):
            visitor = Client([binary], home)
            for session in SESSIONS:
                home.run(binary, "send", session, f"{turn} {dice.choice(WAYS)}")
                dice.choice((steady, visitor)).resize(dice.randint(1, 200))
                steady.keys(dice.choice("hljkgGzO123456789"))
            time.sleep(0.5)
            visitor.leave()
            with ThreadPoolExecutor(len(SESSIONS)) as pool:
                list(pool.map(mend, SESSIONS))
            steady.forget()
            if turn % (rounds // SAMPLES) == 0:
                time.sleep(2)
                if not {hub, steady.pid} <= set(home.tree()):
                    raise RuntimeError("the hub or the deck has died")
                figures |= {
                    f"pss_mib_{turn}": home.pss_mib(),
                    f"descriptors_{turn}": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in home.own()),
                    f"processes_{turn}": len(home.tree()),
                }
        return figures
