"""A program in a pty, and its screen. Output is stamped as it leaves the pty, so pyte's speed does not count."""

import fcntl
import math
import os
import pty
import queue
import re
import signal
import struct
import termios
import threading
import time
from collections.abc import Callable

import pyte

from home import Home, now

COLS, ROWS = 200, 50
UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[(?:[<=>][0-9;]*[a-z]|\?[0-9;]*(?:u|m|n|\$p))|\x1b[P_].*?\x1b\\")
UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*)?\Z")


class Client:
    def __init__(self, command: list[str], home: Home) -> None:
        self.home = home
        self.screen = pyte.Screen(COLS, ROWS)
        self.stream, self.chunks = pyte.ByteStream(self.screen), queue.Queue()
        self.rows, self.stamp, self.held = [""] * ROWS, now(), b""
        self.bytes_read, self.bytes_a_second = 0, math.inf
        self.started = now()
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLS, 0, 0))
            os.chdir(home.project)
            os.execve(command[0], command, home.env)
        self.screen.write_process_input = self.keys  # answers cursor and device queries
        self.reader = threading.Thread(target=self.drain, daemon=True)
        self.reader.start()

    def drain(self) -> None:
        try:
            while data := os.read(self.fd, 1 << 16):
                self.chunks.put((now(), data))
                self.bytes_read += len(data)
                if self.bytes_a_second < math.inf:
                    time.sleep(len(data) / self.bytes_a_second)
        except OSError:
            pass

    def keys(self, text: str) -> float:
        sent = now()
        os.write(self.fd, text.encode())
        return sent

    def pump(self) -> None:
        try:
            self.stamp, data = self.chunks.get(timeout=0.01)
        except queue.Empty:
            return
        data = self.held + data
        cut = tail.start() if (tail := UNFINISHED.search(data)) else len(data)
        self.held = data[cut:]
        self.stream.feed(UNKNOWN_TO_PYTE.sub(b"", data[:cut]))
        for y in self.screen.dirty & set(range(ROWS)):
            self.rows[y] = "".join(self.screen.buffer[y][x].data for x in range(self.screen.columns))
        self.screen.dirty.clear()

    def forget(self) -> None:
        """Drops the output that nobody will look at."""
        while not self.chunks.empty():
            self.chunks.get()

    def shows(self, pattern: str) -> bool:
        return any(re.search(pattern, row) for row in self.rows)

    def until(self, test: Callable[[], object], limit: float) -> float | None:
        """When the output that made `test` true arrived, or None after `limit` seconds."""
        deadline = now() + limit
        while not test():
            if now() > deadline and (self.chunks.empty() or self.stamp > deadline):
                return None
            self.pump()
        return self.stamp

    def sees(self, pattern: str, limit: float = 60) -> float:
        stamp = self.until(lambda: self.shows(pattern), limit)
        if stamp is None:
            raise TimeoutError(f"{pattern!r} never showed:\n" + "\n".join(self.rows))
        return stamp

    def rest(self, seconds: float) -> None:
        self.until(lambda: False, seconds)

    def resize(self, columns: int) -> float:
        self.screen.resize(ROWS, columns)
        sent = now()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", ROWS, columns, 0, 0))
        return sent

    def leave(self) -> None:
        """Ends the program in the pty, and leaves its hub running."""
        os.kill(self.pid, signal.SIGTERM)
        os.waitpid(self.pid, 0)
        # The next client may get this descriptor's number, and would lose its output to our reader.
        self.reader.join()
        os.close(self.fd)
