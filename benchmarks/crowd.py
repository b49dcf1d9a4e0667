"""The dashboard under an operator's keys, with 300 busy sessions beside 20,000 old ones."""

import contextlib
import os
import random
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

import psutil

from benchmarks.corpus import Author
from benchmarks.harness import GATEWATCH, Figure, Terminal, run, scratch_env
from benchmarks.live import Clients, latency

_LIVE, _STUCK, _OLD = 300, 15, 20_000
_RECORDS_A_SECOND = 300
_DOWN, _UP, _BACKSPACE = "\x1b[B", "\x1b[A", "\x7f"
_PAGE_DOWN = b"\x1b[6~"
_STYLE = re.compile(rb"\x1b\[[0-9;]*m")
_SELECTED = r"▶ [^\x1b]*? agent(?!%s\b)(\d+) "
"""The selected row, if it is another than that one."""


class Operator(Terminal):
    """Presses keys, and notes how long each takes to show."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        super().__init__(command, env)
        self.delays: list[float] = []
        self._pauses, self._pressed, self._drawn = random.Random(0), 0.0, b""

    def press(self, key: str, effect: str) -> re.Match[bytes]:
        """`effect` is a pattern that only this key can cause to be drawn."""
        self.drain(self._pauses.uniform(0.05, 0.25))
        self._pressed, self._drawn = time.perf_counter(), b""
        os.write(self._screen, key.encode())
        found = self.until(effect)
        self.delays.append(1000 * (time.perf_counter() - self._pressed))
        return found

    def until(self, pattern: str) -> re.Match[bytes]:
        """Among what has been drawn since the last key."""
        deadline = time.perf_counter() + 60
        while not (found := re.search(pattern.encode(), _STYLE.sub(b"", self._drawn))):
            if time.perf_counter() > deadline:
                raise TimeoutError(f"{pattern!r} was never drawn")
            self._drawn = self._drawn[-60_000:] + self._read(0.5)
        return found

    def go_to_the_middle(self) -> str:
        """Of the live rows, which keep changing places. Returns the selected one's number."""
        os.write(self._screen, b"g" + _PAGE_DOWN * 3)
        drawn, deadline = b"", time.perf_counter() + 2
        while time.perf_counter() < deadline:
            drawn += self._read(0.1)
        return str(re.findall((_SELECTED % "none").encode(), _STYLE.sub(b"", drawn))[-1], "ascii")

    def seconds_until(self, pattern: str) -> float:
        self.until(pattern)
        return time.perf_counter() - self._pressed


def old_sessions(config_dir: Path) -> Path:
    """Each has a prompt, a call and an answer, and one in ten has met a Stop gate. They are used again."""
    if not (done := config_dir / "complete").exists():
        ages = random.Random(0)
        for seed in range(_OLD):
            author = Author(seed, time.time() - ages.uniform(2, 28) * 86400)
            turn = author.turn()
            records = [next(turn), *author.tool_call()]
            records += author.blocked_stop("Review is missing") if ages.random() < 0.1 else ()
            author.path(config_dir).write_bytes(b"".join([*records, *list(turn)[-3:]]))
        done.touch()
    return config_dir


@contextlib.contextmanager
def busy_clients(config_dir: Path) -> Iterator[Clients]:
    """All but the first append about a record a second. One in twenty is in a storm, and is blocked again and again."""
    stop, chooser = threading.Event(), random.Random(0)

    def write() -> None:
        began, written = time.perf_counter(), 0
        while not stop.wait(0.01):
            while written < _RECORDS_A_SECOND * (time.perf_counter() - began):
                author = clients.authors[number := chooser.randrange(1, _LIVE)]
                author.now = max(author.now, time.time() - 5)
                records = author.blocked_stop("Review is missing") if number < _STUCK else author.tool_call()
                written += clients.append(author, records)

    with contextlib.closing(Clients(config_dir, _LIVE)) as clients:
        (writer := threading.Thread(target=write)).start()
        try:
            yield clients
        finally:
            stop.set()
            writer.join()


def crowd(folder: Path) -> Iterator[Figure]:
    config_dir = old_sessions(folder / "crowd")
    env = scratch_env(folder / "home", config_dir)
    run([*GATEWATCH, "status"], env)
    with busy_clients(config_dir) as clients, contextlib.closing(Operator(GATEWATCH, env)) as operator:
        yield from measure(operator, clients)


def measure(operator: Operator, clients: Clients) -> Iterator[Figure]:
    operator.until(f"{_LIVE} · {_OLD:,} older")
    operator.drain(5)
    process = psutil.Process(operator.process.pid)
    process.cpu_percent()
    operator.drain(10)
    yield Figure("Crowd: CPU with no keys", f"{process.cpu_percent():.0f}% of a core", "", "", True)
    operator.press("/agent0\r", f"Sessions · 1 of {_LIVE}")  # A refusal's words are drawn for the selected session.
    operator.press(f"g/{_BACKSPACE * 6}\r", f"Sessions · {_LIVE} ·")
    yield latency("Crowd: appended block to screen", operator, clients, most=300)
    yield from _keys("old sessions hidden", operator, _LIVE, process)
    waits = []
    for _ in range(3):
        waits.append(_show_old(operator))
        operator.press("o", "o old|older")
        operator.until(f"{_LIVE} · {_OLD:,} older")
    yield _delays("Crowd: `o` to the screen", operator)
    yield Figure("Crowd: `o` to all 20,300 rows", f"{median(waits):.2f} s", "", "", True)
    _show_old(operator)
    yield from _keys("old sessions shown", operator, _LIVE + _OLD, process)


def _show_old(operator: Operator) -> float:
    operator.press("o", "hide old")
    return operator.seconds_until(f"Sessions · {_LIVE + _OLD:,} ")


def _keys(what: str, operator: Operator, rows: int, process: psutil.Process) -> Iterator[Figure]:
    operator.delays, filtered = [], []
    for _ in range(4):
        selected = operator.go_to_the_middle()
        for key in [_DOWN] * 6 + [_UP] * 5:
            selected = operator.press(key, _SELECTED % selected)[1].decode()
        for key, effect in (("2", "LONGEST"), ("4", "No supervisor"), ("1", "STREAK"), ("/", "every word must match")):
            operator.press(key, effect)
        for length, key in enumerate("live", 1):
            operator.press(key, f"/ {'live'[:length]}█")
        operator.press("!", "/ live!█")
        filtered.append(operator.seconds_until(f"Sessions · 0 of {rows:,}"))
        for length in (4, 3, 2, 1, 0):
            operator.press(_BACKSPACE, f"/ {'live'[:length]}█")
        operator.press("\r", "q quit")
    yield _delays(f"Crowd: key to screen, {what}", operator)
    yield Figure(f"Crowd: last key to the filter's result, {what}", f"{median(filtered):.2f} s", "", "", True)
    steady, peak = process.memory_info().rss / 1e6, _peak(process) / 1e6
    yield Figure(f"Crowd: memory, {what}", f"{steady:.0f} MB, peak {peak:.0f}", "", "150 MB", peak <= 150)


def _delays(what: str, operator: Operator) -> Figure:
    delays, operator.delays = operator.delays, []
    p95 = quantiles(delays, n=20, method="inclusive")[-1]
    return Figure(what, f"{p95:.0f} ms p95, {median(delays):.0f} median", "", "100 ms", p95 <= 100)


def _peak(process: psutil.Process) -> int:
    """Only Linux keeps it."""
    with contextlib.suppress(FileNotFoundError):
        return 1024 * int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])
    return process.memory_info().rss
