"""The dashboard, on a terminal, with 50 live sessions beside 5,000 old ones."""

import contextlib
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles

import orjson
import psutil

from benchmarks.corpus import Author
from benchmarks.harness import GATEWATCH, Figure, Terminal, run, scratch_env
from benchmarks.indexing import one_gigabyte
from gatewatch.system.processes import start_ticks

_LIVE = 50
_EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static("first-frame")
Empty().run()
"""


class Clients:
    """Stand-in processes, each registered as a busy client. With `storm`, the first is in one."""

    def __init__(self, config_dir: Path, count: int = _LIVE, seed: int = 10**6, storm: bool = True) -> None:
        self._config_dir = config_dir
        self.authors = [Author(seed + number, time.time() - 120) for number in range(count)]
        self._processes = [subprocess.Popen(["sleep", "3600"]) for _ in self.authors]
        (config_dir / "sessions").mkdir(parents=True, exist_ok=True)
        for number, (author, process) in enumerate(zip(self.authors, self._processes, strict=True)):
            author.project = "/home/dev/live"
            self.append(author, author.turn())
            entry = {"pid": process.pid, "sessionId": author.id, "cwd": author.project, "name": f"agent{number}"}
            entry |= {"procStart": start_ticks(process.pid), "startedAt": time.time() * 1000, "status": "busy"}
            (config_dir / f"sessions/{process.pid}.json").write_bytes(orjson.dumps(entry))
        for _ in range(3 * storm):
            self.append(self.authors[0], self.authors[0].blocked_stop("Review is missing"))

    def append(self, author: Author, records: Iterator[bytes]) -> int:
        lines = list(records)
        with author.path(self._config_dir).open("ab") as file:
            file.write(b"".join(lines))
        return len(lines)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        shutil.rmtree(self._config_dir / "sessions")
        shutil.rmtree(self._config_dir / "projects/-home-dev-live")


def dashboard(folder: Path) -> Iterator[Figure]:
    config_dir = one_gigabyte(folder)
    with contextlib.closing(Clients(config_dir)) as clients:
        yield _first_frame("never indexed", folder, config_dir, None)
        env = scratch_env(folder / "home", config_dir)
        run([*GATEWATCH, "status"], env)
        yield _first_frame("indexed", folder, config_dir, env)
        with contextlib.closing(Terminal(GATEWATCH, env)) as terminal:
            terminal.wait_for("STORM")
            terminal.drain(10)
            yield cpu("CPU, 50 quiet sessions", terminal, clients, rate=0, seconds=60, most=1)
            yield latency("Appended block to screen", terminal, clients, most=300)
            yield cpu("CPU, 200 records a second", terminal, clients, rate=200, seconds=30, most=15)


def _first_frame(what: str, folder: Path, config_dir: Path, env: dict[str, str] | None) -> Figure:
    def until(command: list[str], text: str) -> float:
        with contextlib.closing(Terminal(command, env or scratch_env(folder / "home", config_dir))) as terminal:
            return terminal.wait_for(text) - terminal.began

    pairs = [(until(GATEWATCH, "STORM"), until([sys.executable, "-c", _EMPTY_APP], "first-frame")) for _ in range(7)]
    seconds, baseline = (median(side) for side in zip(*pairs, strict=True))
    measured = f"{seconds:.2f} s, {seconds / baseline:.2f}x"
    return Figure(
        f"First frame with live sessions, {what}", measured, f"{baseline:.2f} s", "2x", seconds <= 2 * baseline
    )


def latency(what: str, terminal: Terminal, clients: Clients, most: int) -> Figure:
    delays, pauses = [], random.Random(0)
    for number in range(60):
        terminal.drain(pauses.uniform(0.05, 0.6))
        clients.append(clients.authors[0], clients.authors[0].blocked_stop(f"marker{number}x"))
        appended = time.perf_counter()
        delays.append(1000 * (terminal.wait_for(f"marker{number}x") - appended))
    p95 = quantiles(delays, n=20)[-1]
    return Figure(what, f"{p95:.0f} ms p95, {median(delays):.0f} median", "", f"{most} ms", p95 <= most)


def cpu(what: str, terminal: Terminal, clients: Clients, rate: int, seconds: int, most: int) -> Figure:
    process, chooser, written = psutil.Process(terminal.process.pid), random.Random(0), 0
    process.cpu_percent()
    began = time.perf_counter()
    while (elapsed := time.perf_counter() - began) < seconds:
        while written < rate * elapsed:
            author = chooser.choice(clients.authors)
            written += clients.append(author, author.tool_call())
        terminal.drain(0.02)
    percent = process.cpu_percent()
    return Figure(what, f"{percent:.1f}% of a core", "", f"{most}%", percent <= most)
