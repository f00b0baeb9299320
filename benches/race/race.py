"""The cases that any client can run. Each takes a fresh home and gives its figures by name."""

import functools
import statistics
import threading
import time
from dataclasses import dataclass

from client import Client
from home import Home, Json, now

Figures = dict[str, float]


@dataclass(frozen=True)
class Racer:
    """A client, and how to drive it."""

    binary: str
    arguments: tuple[str, ...]
    ready: str
    asking: str
    allow_keys: str
    focus_keys: str = ""
    # Opens a text box that takes keys during a turn.
    echo_keys: str = ""

    def open(self, home: Home) -> Client:
        client = Client([self.binary, *self.arguments], home)
        client.sees(self.ready)
        client.rest(1.5)
        return client

    def prompt(self, client: Client, text: str) -> Json:
        client.keys(self.focus_keys)
        client.rest(0.3)
        client.keys(text)
        client.sees(text)
        client.rest(0.3)
        client.keys("\r")
        return client.home.event("flood_start")


def watchdeck(binary: str) -> Racer:
    return Racer(binary, ("-a", "flood"), "flood", "retries = 3", "\x1by")


def termesh(binary: str) -> Racer:
    return Racer(binary, (".",), "Agent", "allow once", "\x1b[18~y", "\x1bOS", "\x10")


def ms(end: float, start: float) -> float:
    return 1000 * (end - start)


def type_keys(client: Client, racer: Racer, count: int) -> list[float]:
    """Types a key every 200 ms, whether or not the last has appeared, and times each."""
    client.keys(racer.echo_keys + "zq")
    text, sent = ("wxyvkj" * count)[:count], []

    def typist() -> None:
        for key in text:
            time.sleep(0.2)
            sent.append(now())
            client.keys(key)

    thread = threading.Thread(target=typist)
    thread.start()
    # The screen is read afterwards, so that pyte takes no core from the client.
    thread.join()
    shown = [client.until(functools.partial(client.shows, "zq" + text[: i + 1]), 120) for i in range(count)]
    if None in shown:
        raise TimeoutError("a typed key never showed")
    return list(map(ms, shown, sent))


def idle(racer: Racer) -> Figures:
    with Home() as home:
        client = racer.open(home)
        figures = {"cpu_percent": home.cpu_percent(10), "pss_mib": home.pss_mib()}
        return figures | {"echo_ms": statistics.median(type_keys(client, racer, 20))}


def first_frame(racer: Racer) -> Figures:
    with Home() as home:
        client = Client([racer.binary, *racer.arguments], home)
        return {"first_frame_ms": ms(client.sees(r"\S"), client.started)}


def flood(racer: Racer, chunks: int, shape: str = "markdown") -> Figures:
    with Home() as home:
        client = racer.open(home)
        cpu = home.cpu_seconds()
        started = racer.prompt(client, f"flood {chunks} {shape}")
        home.event("marker_sent")
        figures = {"on_screen_ms": ms(client.sees(started["marker"], 120), started["t"]), "pss_mib": home.pss_mib()}
        figures["cpu_us_per_chunk"] = 1e6 * (home.cpu_seconds() - cpu) / chunks
        # watchdeck indexes the text for search once the flood is over.
        time.sleep(1.5)
        while home.cpu_percent(0.5) > 5:
            pass
        return figures | {"cpu_us_per_chunk_when_settled": 1e6 * (home.cpu_seconds() - cpu) / chunks}


def echo(racer: Racer, chunks: int, keys_to_move: str = "") -> Figures:
    with Home() as home:
        client = racer.open(home)
        racer.prompt(client, f"flood {chunks}")
        for key in keys_to_move:
            client.keys(key)
            time.sleep(0.3)
        times = type_keys(client, racer, 20)
        if home.events("marker_sent") and not racer.echo_keys:
            raise RuntimeError("the flood ended before the typing")
        return {"echo_ms": statistics.median(times), "slowest_echo_ms": max(times)}


def terminal_bytes(racer: Racer, rate: int, seconds: float = 8) -> Figures:
    """What a flood of this many chunks a second sends to the terminal. With 0, the agent writes all that it can."""
    with Home() as home:
        client = racer.open(home)
        racer.prompt(client, f"flood 5000000 {rate}")
        before = client.bytes_read
        time.sleep(seconds)
        return {"kb_a_second": (client.bytes_read - before) / seconds / 1000}


def slow_terminal(racer: Racer, bytes_a_second: int) -> Figures:
    """Interrupts a flood that the terminal cannot keep up with."""
    with Home() as home:
        client = racer.open(home)
        racer.prompt(client, "flood 5000000 10000")
        client.bytes_a_second = bytes_a_second
        time.sleep(5)
        pressed = client.keys("\x03")
        return {"key_to_agent_ms": ms(home.event("session/cancel")["t"], pressed)}


def approval(racer: Racer) -> Figures:
    with Home() as home:
        client = racer.open(home)
        home.gate.touch()
        racer.prompt(client, "flood 1000")
        client.sees(racer.asking)
        client.rest(6)
        figures = {"waiting_cpu_percent": home.cpu_percent(10), "waiting_pss_mib": home.pss_mib()}
        pressed = client.keys(racer.allow_keys)
        reply = home.event("permission_reply")
        if reply["result"]["outcome"]["optionId"] != "allow":
            raise RuntimeError(f"the wrong answer: {reply}")
        return figures | {"key_to_reply_ms": ms(reply["t"], pressed)}
