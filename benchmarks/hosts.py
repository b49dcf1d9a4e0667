"""The dashboard, on a terminal, with 50 hosts and 1,000 live sessions. Each host is a real `gatewatch serve`."""

import contextlib
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.harness import GATEWATCH, Figure, Terminal, run, scratch_env
from benchmarks.live import Clients, cpu, latency
from gatewatch.paths import Paths
from tests.support.machines import add_to_config, host_block

_HOSTS, _EACH = 50, 20


def fleet(folder: Path) -> Iterator[Figure]:
    folder /= "hosts"
    shutil.rmtree(folder, ignore_errors=True)
    env = scratch_env(folder / "here", folder / "here/.claude")
    with contextlib.ExitStack() as stack:
        hosts = []
        for number in range(_HOSTS):
            home = folder / f"host{number}"
            far = scratch_env(home, home / ".claude")
            # The storm is on the last host, and it shows only when that one has been reached.
            hosts.append(Clients(home / ".claude", _EACH, seed=10**6 + number * _EACH, storm=number == _HOSTS - 1))
            stack.callback(hosts[-1].close)
            run([*GATEWATCH, "status"], far)
            command = ["env", "-i", *(f"{name}={value}" for name, value in far.items())]
            add_to_config(Paths.from_env(env), host_block(home.name, command))
        terminal = stack.enter_context(contextlib.closing(Terminal(GATEWATCH, env)))
        terminal.wait_for("STORM")
        terminal.drain(30)
        dashboard = psutil.Process(terminal.process.pid)
        servers = _servers(dashboard)
        busy = _cpu_seconds(servers), time.perf_counter()
        yield cpu("CPU, 50 quiet hosts", terminal, hosts[-1], rate=0, seconds=60, most=5)
        share = 100 * (_cpu_seconds(servers) - busy[0]) / (time.perf_counter() - busy[1]) / _HOSTS
        size = max(server.memory_info().rss for server in servers) / 1e6
        yield Figure("One quiet `serve`, with 20 sessions", f"{share:.1f}% of a core, {size:.0f} MB", "", "", True)
        yield latency("Far block to screen", terminal, hosts[-1], most=500)
        megabytes = dashboard.memory_info().rss / 1e6
        yield Figure("Memory, 50 hosts", f"{megabytes:.0f} MB", "", "200 MB", megabytes <= 200)
        if _servers(dashboard) != servers:
            raise RuntimeError("a link was lost meanwhile, so the figures are not of 50 hosts")


def _servers(dashboard: psutil.Process) -> set[psutil.Process]:
    if len(found := {child for child in dashboard.children() if child.cmdline()[-1:] == ["serve"]}) != _HOSTS:
        raise RuntimeError(f"{len(found)} of {_HOSTS} hosts are connected")
    return found


def _cpu_seconds(processes: set[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)
