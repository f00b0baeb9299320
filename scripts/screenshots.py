"""Takes the pictures in screenshots/ from the real program, in xterm.

    xvfb-run -a -s '-screen 0 2200x1200x24' python3 scripts/screenshots.py target/release/watchdeck [SCENE...]

Needs Debian's xterm, xvfb, xauth, tmux, imagemagick, gifsicle and fonts-jetbrains-mono.
The `real` scene needs tests/rig/install.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
XTERM = [
    "xterm",
    "-u8",
    "-fa",
    "JetBrains Mono",
    "-fs",
    "12",
    "-b",
    "12",
    "-bw",
    "0",
]
# The eight colours of a terminal, of which the first is its background and the last its text.
DARK = ["#16181d", "#f07178", "#8bd49c", "#ebcb8b", "#7aa2f7", "#c099ff", "#7dcfff", "#d8dee9"]
LIGHT = ["#ffffff", "#c0392b", "#1a7f37", "#9a6700", "#0969da", "#8250df", "#1b7c83", "#24292f"]


class Studio:
    """A private home, and a tmux server whose one window is on the X screen."""

    def __init__(self, binary: str, home: Path, palette: list[str], out: Path) -> None:
        self.binary, self.home, self.project = binary, home, home / "shop"
        self.palette, self.out = palette, out
        self.project.mkdir()
        self.env = {name: os.environ[name] for name in ("PATH", "DISPLAY", "XAUTHORITY")} | {
            "HOME": str(home),
            "WATCHDECK_HOME": str(home / "deck"),
            "RIG_DIR": os.environ.get("RIG_DIR", str(Path.home() / ".cache/watchdeck-rig")),
            "LANG": "C.UTF-8",
            "COLORTERM": "truecolor",
        }
        self.tmux = ["tmux", "-u", "-S", str(home / "tmux"), "-f", "/dev/null"]

    def run(self, *command: str) -> str:
        return subprocess.run(
            command, env=self.env, cwd=self.project, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    @contextlib.contextmanager
    def deck(self, columns: int, rows: int, *arguments: str) -> Iterator[None]:
        options = "; set -g status off ; set -s escape-time 0 ; set -as terminal-features ,xterm*:RGB".split()
        colors = [word for n, color in enumerate(self.palette * 2) for word in ("-xrm", f"*color{n}: {color}")]
        colors += ["-bg", self.palette[0], "-fg", self.palette[-1]]
        background = "COLORFGBG=0;15" if self.palette is LIGHT else "COLORFGBG=15;0"
        program = [
            *self.tmux,
            "new-session",
            "env",
            "COLORTERM=truecolor",
            background,
            self.binary,
            *arguments,
            *options,
        ]
        window = [*XTERM, *colors, "-geometry", f"{columns}x{rows}+0+0", "-e", *program]
        with subprocess.Popen(window, env=self.env, cwd=self.project):
            try:
                while not (self.home / "tmux").exists():
                    time.sleep(0.05)
                self.see("DEMO" if "demo" in arguments else "watchdeck")
                yield
            finally:
                self.run(*self.tmux, "kill-server")
                (self.home / "tmux").unlink(missing_ok=True)

    def screen(self) -> str:
        return self.run(*self.tmux, "capture-pane", "-p")

    def see(self, text: str, times: int = 1) -> None:
        deadline = time.monotonic() + 120
        while self.screen().count(text) < times:
            if time.monotonic() > deadline:
                sys.exit(f"{text!r} never showed:\n{self.screen()}")
            time.sleep(0.1)

    def press(self, *keys: str) -> None:
        for key in keys:
            time.sleep(0.8)
            self.run(*self.tmux, "send-keys", key)

    def grab(self, file: Path) -> None:
        self.run("import", "-window", "root", "-trim", "+repage", "-strip", str(file))

    def shoot(self, name: str) -> None:
        time.sleep(1)
        self.grab(self.out / f"{name}.png")


def demo(studio: Studio) -> None:
    with studio.deck(186, 42, "demo"):
        studio.see("◆ 3")
        studio.press("2")
        studio.shoot("deck")


def crowd(studio: Studio) -> None:
    with studio.deck(176, 46, "demo", "--crowd"):
        studio.see("◆ 5")
        studio.see("? 2")
        time.sleep(3)
        studio.shoot("roster")
    with studio.deck(164, 36, "demo", "--crowd"):
        studio.see("◆ 5")
        studio.see("? 2")
        studio.press("$", "Tab", "Tab")
        studio.shoot("costs")
    with studio.deck(100, 30, "demo", "--crowd"):
        studio.see("◆ 5")
        studio.press("w")
        studio.shoot("digest")


def requests(studio: Studio) -> None:
    with studio.deck(150, 24, "demo", "--crowd"):
        studio.see("◆ 5")
        studio.see("? 2")
        studio.press("Space", "j", "j")
        studio.shoot("inbox")
    with studio.deck(150, 18, "demo"):
        studio.see("◆ 3")
        studio.press("1", "d")
        studio.shoot("review")


def narrow(studio: Studio) -> None:
    with studio.deck(44, 24, "demo", "--crowd"):
        studio.see("◆ 5")
        studio.see("? 2")
        studio.press("w", "Escape", "2")
        studio.shoot("narrow")


def recording(studio: Studio) -> None:
    keys = {6: "2", 8: "y", 10: "Space", 12.5: "y", 14.5: "y", 16.5: "y", 18.5: "y", 20: "Escape"}
    with studio.deck(150, 36, "demo"):
        began, stamps = time.monotonic(), []
        while (elapsed := time.monotonic() - began) < 25:
            if keys and min(keys) <= elapsed:
                studio.run(*studio.tmux, "send-keys", keys.pop(min(keys)))
                # A frame that is taken while xterm paints a new screen shows half of each.
                time.sleep(0.5)
            studio.run("import", "-window", "root", str(studio.home / f"{len(stamps)}.miff"))
            stamps.append(elapsed)
    delays = [round(100 * (end - start)) for start, end in zip(stamps, [*stamps[1:], 27], strict=True)]
    # With one palette for all frames, each needs to hold only what changed.
    palette, frames = str(studio.home / "palette.gif"), []
    samples = [str(studio.home / f"{number}.miff") for number in range(0, len(delays), len(delays) // 6)]
    studio.run("convert", *samples, "-trim", "-append", "+dither", "-colors", "200", "-unique-colors", palette)
    for number, delay in enumerate(delays):
        taken, frame = (str(studio.home / f"{number}.{kind}") for kind in ("miff", "gif"))
        studio.run("convert", taken, "-trim", "+repage", "+dither", "-remap", palette, frame)
        frames += [f"--delay={delay}", frame]
    studio.run("gifsicle", "-O3", "--loopcount", *frames, "-o", str(studio.out / "demo.gif"))


def use_real_agents(studio: Studio, agents: tuple[str, ...]) -> None:
    """Their model is the rig's script."""
    (studio.home / "deck").mkdir(exist_ok=True)
    with open(studio.home / "deck/config.toml", "w") as config:
        for agent in agents:
            command = [str(ROOT / "tests/rig/agent"), "--stock", agent, str(studio.home / agent)]
            config.write(f"[agents.{agent}]\ncommand = {json.dumps(command)}\n")


def real(studio: Studio) -> None:
    agents = ("codex", "claude", "gemini")
    use_real_agents(studio, agents)
    (studio.project / "upload.py").write_text("def upload(client, body):\n    client.put(body)\n    return len(body)\n")
    studio.run("git", "init", "-qb", "main")
    studio.run("git", "add", ".")
    studio.run("git", "-c", "user.name=shop", "-c", "user.email=shop@localhost", "commit", "-qm", "Start")
    attempts = (
        "edit upload.py '    client.put(body)' '    retry(3, lambda: client.put(body))'\n"
        r"write retry.py def retry(tries, call):\n    for left in reversed(range(tries)):\n        try:\n"
        r"            return call()\n        except OSError:\n            if not left:\n                raise\n",
        "edit upload.py 'client.put(body)' 'client.put(body, retries=3)'",
        "edit upload.py 'client.put(body)' 'while not client.put(body) pass'",
    )
    starts = [word for agent in agents for word in ("-a", agent)]
    with studio.deck(160, 28, *starts, "--worktree", "--mode", "edits", "-p", "Retry uploads"):
        studio.see("› Retry uploads", 3)
        for agent, steps in zip(agents, attempts, strict=True):
            studio.run(studio.binary, "send", agent, steps)
            while studio.run(studio.binary, "wait", agent).strip() == "waiting":
                for request in json.loads(studio.run(studio.binary, "approvals", "--json")):
                    studio.run(studio.binary, "approve", request["id"])
        studio.press("Escape", "1", "=", "t", "python3 -B upload.py", "Enter")
        studio.see("passed", 2)
        studio.see("failed")
        studio.shoot("compare")


UPLOAD = """import logging

from shop.client import Client

log = logging.getLogger(__name__)


def upload(client: Client, body: bytes) -> int:
    check_size(body)
    url = client.url_for(body)
    headers = client.headers()
    client.put(url, headers, body)
    return len(body)


def check_size(body: bytes) -> None:
    if not body:
        raise ValueError("nothing to upload")
    if len(body) > LIMIT:
        raise ValueError("too large")
"""


def hunks(studio: Studio) -> None:
    """The real Codex asks for an edit of three hunks, and one is dropped."""
    use_real_agents(studio, ("codex",))
    (studio.project / "upload.py").write_text(UPLOAD)
    new = UPLOAD.replace("import logging", "import logging\nfrom functools import partial", 1)
    new = new.replace("client.put(url, headers, body)", "retry(3, partial(client.put, url, headers, body))")
    new += '    print("DEBUG", len(body))\n'
    with studio.deck(110, 26, "-a", "codex", "--name", "Retry uploads"):
        studio.see("idle")
        studio.run(studio.binary, "send", "1", "write upload.py " + new.replace("\n", r"\n"))
        studio.see("pick hunks")
        studio.press("Escape", "d")
        studio.see("REVIEW")
        studio.press("]", "]", "x")
        studio.see("2 of 3 hunks")
        studio.shoot("hunks")


def main() -> None:
    scenes = {scene.__name__: scene for scene in (demo, crowd, requests, narrow, recording, real, hunks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("scenes", nargs="*", metavar="scene", help=", ".join(scenes))
    parser.add_argument("--light", action="store_true", help="on a white terminal")
    parser.add_argument("--out", type=Path, default=ROOT / "screenshots")
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(scenes):
        parser.error(f"there is no scene {', '.join(unknown)}")
    arguments.out.mkdir(exist_ok=True)
    for name in arguments.scenes or scenes:
        with tempfile.TemporaryDirectory() as home:
            palette = LIGHT if arguments.light else DARK
            studio = Studio(os.path.realpath(arguments.binary), Path(home), palette, arguments.out.resolve())
            try:
                scenes[name](studio)
            finally:
                studio.run(studio.binary, "hub", "stop")


if __name__ == "__main__":
    main()
