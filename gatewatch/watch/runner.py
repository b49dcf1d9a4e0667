"""Hands each snapshot to the log, the alerts, the policies, the heartbeat and the metrics."""

import time
from collections import Counter

from gatewatch.alerts.delivery import Alerter
from gatewatch.alerts.endpoints import Endpoint
from gatewatch.config import Config
from gatewatch.hosts.host import Host
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.policies.enforcer import Enforcer
from gatewatch.store.shared_state import SharedState
from gatewatch.system.event_log import Log
from gatewatch.system.worker import Worker
from gatewatch.watch.change_log import ChangeLog
from gatewatch.watch.heartbeat import Heartbeat
from gatewatch.watch.metrics import Metrics, serve

_GRACE = 3.0


class Runner:
    def __init__(
        self, host: Host, paths: Paths, config: Config, endpoints: list[Endpoint], log: Log, read_only: bool
    ) -> None:
        """`host` is this machine alone, since policies act nowhere else. `read_only` turns them off."""
        self._host, self._log, self._read_only = host, log, read_only
        self._state = SharedState(paths, log)
        self._changes = ChangeLog(log)
        self._alerter = Alerter(config.alerts, endpoints, self._state, log)
        self._metrics: Metrics | None = None
        self._tally: Counter[tuple[str, ...]] = Counter()
        self._retired: list[Worker] = []
        self._start(config)

    def _start(self, config: Config) -> None:
        log = self._log
        self._own: Snapshot | None = None
        self._heartbeat = Heartbeat(config.alerts, log)
        self._enforcers: list[tuple[Enforcer, Worker]] = []
        for policy in () if self._read_only else config.policy:
            enforcer = Enforcer(policy, self._host, config, self._state, log, self._alerter.send, self._tally)
            self._enforcers.append((enforcer, Worker(f"Policy {policy.title}", enforcer.step, log)))
        self._workers = [worker for _, worker in self._enforcers]
        if config.alerts.heartbeat:
            self._workers.append(Worker("The heartbeat", self._heartbeat.step, log))

    def reconfigure(self, config: Config, endpoints: list[Endpoint]) -> None:
        """What each policy has done is in the database, and its lock keeps the new enforcer off the old one's work."""
        for enforcer, _ in self._enforcers:
            enforcer.snapshot = Snapshot(0)  # It finishes the action in hand, and finds no demand after it.
        for worker in self._workers:
            worker.stop()
        self._retired = [worker for worker in (*self._retired, *self._workers) if worker.running]
        self._alerter.reconfigure(config.alerts, endpoints)
        self._start(config)

    def serve_metrics(self, address: str, port: int) -> str:
        self._metrics = Metrics(self._alerter.couriers, self._tally)
        return serve(self._metrics, address, port)

    def observe(self, snapshot: Snapshot, own: Snapshot) -> None:
        """`snapshot` is the fleet's, and `own` this machine's."""
        self._changes.observe(snapshot)
        self._alerter.observe(snapshot)
        if self._metrics:
            self._metrics.observe(snapshot, looked=own.time)
        # News from far hosts must not hide that the engine here hangs.
        if own is not self._own:
            self._own, self._heartbeat.watched = own, True
            for enforcer, worker in self._enforcers:
                enforcer.snapshot = own
                worker.wake()

    def close(self) -> None:
        """Work in hand gets a moment to finish. What is not delivered stays in the outbox for the next start."""
        deadline = time.monotonic() + _GRACE
        workers = [*self._retired, *self._workers, *self._alerter.workers]
        for worker in workers:
            worker.stop()
        for worker in workers:
            worker.join(deadline - time.monotonic())
