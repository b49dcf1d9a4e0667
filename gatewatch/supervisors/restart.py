"""Stops a daemon that is in the way, starts it, and waits for its probe."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError
from gatewatch.model.supervisors import Start
from gatewatch.store import outages
from gatewatch.supervisors import identity
from gatewatch.supervisors.commands import run_briefly
from gatewatch.supervisors.detached import Launch, launched, log_tail, prepare_log
from gatewatch.supervisors.prober import spell_of
from gatewatch.supervisors.probes import ProbeResult, probe
from gatewatch.supervisors.service import log_path, unit_of
from gatewatch.system import service_units
from gatewatch.system.files import explain, locked
from gatewatch.system.liveness import running
from gatewatch.system.processes import PATIENCE, end

_STOP_ROUNDS = 16  # Each worker that inherited the socket takes one.
_OUTPUT_LINES = 40


def record(context: Context, config: SupervisorConfig, start: Start) -> None:
    with suppress(sqlite3.Error):  # A daemon must come back even on a full disk.
        outages.save_start(context.db, config.name, start)


def in_the_way(context: Context, config: SupervisorConfig, reading: ProbeResult) -> list[psutil.Process]:
    """The instances that no service manager will stop."""
    unit = unit_of(context.paths, config)
    found = identity.instances(context, config, reading)
    return [process for process in found if not unit or identity.outside_unit(process, unit)]


class Restarter:
    def __init__(self, context: Context, config: SupervisorConfig, force: bool) -> None:
        self._context, self._config, self._force = context, config, force
        self._log = log_path(context.paths, config)
        self._offset: int | None = None
        self._launch: Launch | None = None
        self._manager_said = ""

    def run(self, through: Callable[[], object] | None = None) -> Start:
        """`through` starts the daemon as a new service, in place of the usual way."""
        asked, config = time.time(), self._config
        with locked(self._log.with_suffix(".lock"), patience=config.start_timeout + 180):
            other = next(iter(outages.starts(self._context.db, config.name, 1)), None)
            if through or not other or not asked <= other.time <= time.time() or other.result == "skipped":
                start = self._attempt(through)
            elif other.result == "failed":
                return other
            else:
                start = Start(time.time(), "skipped", "another restart has just started it")
            record(self._context, config, start)
        return start

    def _attempt(self, through: Callable[[], object] | None) -> Start:
        try:
            reading = self._probe()
            if reading.health == "up" and not self._force:
                return Start(time.time(), "skipped", f"it is already up ({reading.detail})")
            if reading.health == "unknown":
                raise GatewatchError(f"nothing was started, since its health is unknown: {reading.detail}")
            self._offset = prepare_log(self._log)
            unit = unit_of(self._context.paths, self._config)
            stopped = self._stop(reading, managed=bool(unit))
            reading = self._start_service(unit, through) if unit or through else self._start_detached()
        except (GatewatchError, OSError) as error:
            return self._ended(explain(error), failed=True)
        return self._ended("; ".join([*stopped, f"up as pid {reading.pid}" if reading.pid else "up"]), failed=False)

    def _ended(self, reason: str, failed: bool) -> Start:
        output = log_tail(self._log, _OUTPUT_LINES, self._offset) if self._offset is not None else ""
        pid, started = (self._launch.pid, self._launch.started) if self._launch else (None, 0.0)
        output = f"{output}\n{self._manager_said}".strip()
        return Start(time.time(), "failed" if failed else "started", reason, output, pid, started)

    def _probe(self) -> ProbeResult:
        reading = probe(self._config)
        with suppress(sqlite3.Error):
            outages.save_spell(self._context.db, self._config.name, spell_of(reading), reading.asked, time.time())
        return reading

    def _stop(self, reading: ProbeResult, managed: bool) -> list[str]:
        config, stopped = self._config, []
        if config.stop and not managed and (reading.health != "down" or reading.pid):
            status, output = run_briefly(config, config.stop, config.start_timeout)
            stopped.append(f"`stop` {'timed out' if status is None else f'exited {status}'} {output[-200:]}".strip())
            deadline = time.monotonic() + PATIENCE
            while (reading := probe(config)).health != "down" and time.monotonic() < deadline:
                time.sleep(0.1)
        gone = reading.health == "down"
        for _ in range(_STOP_ROUNDS):
            if not (processes := in_the_way(self._context, config, reading)):
                break
            stopped.append(f"stopped pid {', '.join(str(process.pid) for process in processes)}")
            if not end(processes):
                raise GatewatchError(
                    f"{identity.describe(processes[0])} outlives SIGKILL, so no second one was started"
                )
            reading = self._probe()
            # A command probe may hang just as well with no daemon at all.
            gone = reading.health == "down" or (reading.health == "hung" and reading.pid is None)
        if not managed and not gone:
            raise GatewatchError("; ".join([*stopped, _cannot_stop(reading)]))
        return stopped

    def _start_detached(self) -> ProbeResult:
        with launched(self._config, self._log) as self._launch:
            return self._await_up()

    def _start_service(self, unit: str, through: Callable[[], object] | None) -> ProbeResult:
        manager = service_units.native_manager()
        try:
            through() if through else service_units.restart_unit(unit, manager)
            return self._await_up()
        except GatewatchError:
            if unit := unit_of(self._context.paths, self._config):
                with suppress(GatewatchError):
                    self._manager_said = service_units.unit_status(unit, manager)[-4000:]
            raise

    def _await_up(self) -> ProbeResult:
        deadline = time.monotonic() + self._config.start_timeout
        while True:
            time.sleep(0.1)
            status = self._launch.status() if self._launch else None
            # Stored only once it is up: the half-started states between are no outages of their own.
            if probe(self._config).health == "up" and (reading := self._probe()).health == "up":
                return reading
            if status:
                how = f"exited {status}" if status > 0 else f"was killed by signal {-status}"
                holder = running((reading := probe(self._config)).pid, reading.pid_started)
                taken = f"; {identity.describe(holder)} holds its address, and was left alone" if holder else ""
                raise GatewatchError(f"its `start` command {how}{taken}")
            if time.monotonic() > deadline:
                raise GatewatchError(self._too_late(status))

    def _too_late(self, status: int | None) -> str:
        reading = self._probe()
        late = f"it is still {reading.health} after {self._config.start_timeout:g} s ({reading.detail})"
        if self._launch is None:
            return late
        if status == 0:
            return f"its `start` command exited 0, but {late}"
        return f"{late}; pid {self._launch.pid} is left running. Check `probe`, or raise `start_timeout`"


def _cannot_stop(reading: ProbeResult) -> str:
    if process := running(reading.pid, reading.pid_started):
        cause = f"{identity.describe(process)} cannot be shown to be the daemon, so it got no signal"
    else:
        cause = "its process cannot be found"
    return f"it is {reading.health}, but {cause}, and no second one was started. End it yourself, or set `stop`"
