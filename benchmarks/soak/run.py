"""One soak from start to end. Every wait has a deadline, and `stack` ends all that was started."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import psutil

from benchmarks.harness import GATEWATCH, Terminal
from benchmarks.soak.counts import Counts, Gate, in_history, in_status
from benchmarks.soak.gates import SCRIPTS
from benchmarks.soak.growth import Growth
from benchmarks.soak.hosts import Host
from benchmarks.soak.seats import Seat, spread
from gatewatch.model.hosts import host_label
from tests.support.scratch import kill_tree

_PATIENCE = 120
"""Seconds for one thing to start, or for all to end."""
_SETTLING = 5
"""A logged block waits two seconds for its transcript."""


class Soak:
    def __init__(self, root: Path, stack: ExitStack) -> None:
        self._root, self._stack = root, stack
        self._hosts = self._near, self._far = [Host(name, root, stack) for name in (host_label(None), "far")]
        self._ssh = self._near.reach(self._far, stack)
        self._seats: list[Seat] = []
        self._ending = False
        self.watched: list[Growth] = []
        self.kinds = [(host.name, client.agent) for host in self._hosts for client in host.clients]

    def run(self, clients: int, seconds: float, pause: float) -> Counts:
        self._start_watchers()
        self._start_clients(clients, seconds, pause)
        for _ in range(round(seconds)):
            self._tend(1)
            for each in self.watched:
                each.sample()
        self._end_clients()
        status, history = self._near.ask("status", "--all"), self._near.ask("refusals")
        self._watch.terminate()
        if code := self._watch.wait(_PATIENCE):
            raise click.ClickException(f"watch exited {code}")
        return Counts(self._counted_by_hooks(), in_status(status), in_history(history))

    def requests(self) -> int:
        return sum(seat.requests() for seat in self._seats)

    def _start_watchers(self) -> None:
        self._terminal = Terminal(GATEWATCH, self._near.env)
        self._stack.callback(self._terminal.close)
        self._follow("dashboard", self._terminal.process)
        with (self._root / "watch.out").open("w") as out:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
            self._watch = subprocess.Popen([*GATEWATCH, "watch"], env=self._near.env, **streams)
        self._follow("watch", self._watch)

    def _follow(self, name: str, process: subprocess.Popen[bytes]) -> None:
        """Each has a `serve` of its own on the far host, which would end if the link were lost."""
        self._stack.callback(_end, process)
        self.watched.append(Growth(name, psutil.Process(process.pid)))
        before = self._servers()
        self._until(lambda: self._servers() - before, f"{name} to reach the far host")
        (server,) = self._servers() - before
        self.watched.append(Growth(f"far serve of {name}", server))

    def _servers(self) -> set[psutil.Process]:
        found = set()
        for process in self._ssh.logins():
            with suppress(psutil.NoSuchProcess):
                if process.cmdline()[1:] == [*GATEWATCH[1:], "serve"]:
                    found.add(process)
        return found

    def _start_clients(self, count: int, seconds: float, pause: float) -> None:
        """One by one, since a start takes much more CPU than a run."""
        self._seats = spread(self._hosts, count, int((seconds + 4 * _PATIENCE) / pause), pause)
        for seat in self._seats:
            seat.start()
            self._until(seat.requests, f"the first request of {seat.name}")

    def _end_clients(self) -> None:
        """No client is signalled, since it could then lose a block that its hook had counted."""
        self._ending = True
        for host in self._hosts:
            for client in host.clients:
                client.gates.give_way()
        self._until(lambda: not any(seat.running() for seat in self._seats), "the clients to end")
        self._tend(_SETTLING)

    def _counted_by_hooks(self) -> Counter[Gate]:
        return Counter(
            Gate(host.name, client.agent, session, event, SCRIPTS[event])
            for host in self._hosts
            for client in host.clients
            for session, event in client.gates.blocks()
        )

    def _until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                raise click.ClickException(f"waited {_PATIENCE} seconds for {what}")
            self._tend(0.2)

    def _tend(self, seconds: float) -> None:
        """Let time pass. A dashboard whose terminal nobody reads would stand still."""
        with suppress(OSError):  # The dashboard has ended, which is reported below.
            self._terminal.drain(seconds)
        faults = [f"{each.name} ended" for each in self.watched if not each.alive()]
        if faults := faults + [fault for seat in self._seats if (fault := seat.fault())]:
            raise click.ClickException("; ".join(faults))
        for seat in self._seats:
            seat.tend(again=not self._ending)


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        kill_tree(process.pid)
    process.wait()
