"""Joins one daemon's health with the sessions under its gate."""

import sqlite3
import threading
import time
from collections.abc import Iterator

from gatewatch.config import Config
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.model.supervisors import Supervisor
from gatewatch.paths import Paths
from gatewatch.store.outages import outages_in
from gatewatch.supervisors import affected
from gatewatch.supervisors.incidents import fold_in
from gatewatch.supervisors.prober import Known, Prober
from gatewatch.supervisors.service import obstacle
from gatewatch.supervisors.switches import Switches

_LOADING_SECONDS = 5.0


class SupervisorState:
    def __init__(self, paths: Paths, whole: Config, config: SupervisorConfig, db: sqlite3.Connection) -> None:
        self._paths, self._config, self._db = paths, config, db
        self.prober = Prober(paths, config)
        self._switches = Switches(paths, whole, config, config.off_switch) if config.off_switch else None
        self._loaded_by = time.monotonic() + _LOADING_SECONDS
        self._asking: threading.Thread | None = None

    def ask(self, snapshot: Snapshot, once: bool) -> None:
        """Start probing. `add_to` waits for the answer only if `once`."""
        gates = [gate for session in snapshot.sessions for gate in affected.gates_of(self._config, session)]
        self.prober.refused_since = affected.refused_since(gates)
        if once:
            self._asking = threading.Thread(target=self.prober.check, daemon=True)
            self._asking.start()
            return
        # The first answer dates an outage by the refusals known then, so live sessions get a moment to load.
        if snapshot.progress is None or time.monotonic() > self._loaded_by:
            self.prober.keep_checking()
        present = self.prober.known.history[0]
        if present.health == "up" and any(present.seen < gate.last_block <= snapshot.time for gate in gates):
            self.prober.hurry()

    def add_to(self, snapshot: Snapshot) -> None:
        if self._asking:
            self._asking.join()
            self._asking = None
        supervisor = self._describe(snapshot, self.prober.known)
        snapshot.supervisors = [*snapshot.supervisors, supervisor]
        snapshot.notices = [*snapshot.notices, *map(Notice, supervisor.warnings)]
        fold_in(snapshot, supervisor)

    def _describe(self, snapshot: Snapshot, known: Known) -> Supervisor:
        config, present = self._config, known.history[0]
        off = [grant for grant in snapshot.grants if grant.supervisor == config.name]
        rows = [row for session in snapshot.sessions if (row := affected.guarded(config, session, known.history, off))]
        return Supervisor(
            name=config.name,
            health=present.health,
            since=present.since,
            blocked=[row.session for row in rows if row.status == "blocked"],
            gave_up=[row.session for row in rows if row.status == "gave up"],
            probe=mask(config.probe),
            detail=present.detail,
            pid=present.pid,
            pid_started=present.pid_started,
            unit=known.unit,
            sessions=rows,
            off=off,
            warnings=list(self._warnings(snapshot, known)),
            outages=outages_in(known.history),
            last_start=known.last_start,
            why_not_restart=obstacle(self._paths, config, known.unit),
        )

    def _warnings(self, snapshot: Snapshot, known: Known) -> Iterator[str]:
        name, present = self._config.name, known.history[0]
        if self._switches:
            yield from self._switches.warnings(self._switches.left_on(self._db, snapshot.sessions))
        if present.health == "unknown" and present.seen:
            yield f"The health of {name} is unknown: {present.detail}."
        live = [session for session in snapshot.sessions if session.alive]
        gates = (gate for session in live for gate in affected.gates_of(self._config, session))
        if present.health == "up" and any(_contradicts(gate, known) for gate in gates):
            yield (
                f"{name} passes its probe, yet its gate calls it unreachable. "
                f"Check `probe` and `ping`, or run `gatewatch supervisor restart {name} --force`."
            )
        if lineage := known.lineage:
            tied = (*lineage.ancestors, lineage.group)
            parent = next((session for session in live if session.process and session.process.pid in tied), None)
            if parent or lineage.on_terminal:
                owner = f"the session {parent.title}" if parent else "a terminal"
                yield f"{name} is a child of {owner} and may die with it. See `gatewatch supervisor service {name}`."

    def close(self) -> None:
        self.prober.close()


def _contradicts(gate: Gate, known: Known) -> bool:
    """It was refused well after the daemon came up, and the daemon has passed a probe since."""
    present = known.history[0]
    while_up = present.since + affected.IN_FLIGHT_SECONDS < gate.last_block < present.seen
    return bool(gate.streak) and while_up and affected.says_unreachable(gate.message)
