"""Carries out one policy: once for each occurrence, within its rate limit, and with back-off."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from gatewatch.alerts.message import make_alert
from gatewatch.config import Config
from gatewatch.config.overnight import PolicyConfig
from gatewatch.errors import GatewatchError
from gatewatch.hosts.host import Host
from gatewatch.model.alerts import Alert
from gatewatch.model.snapshot import Snapshot
from gatewatch.policies.demands import Demand, demands, request_for
from gatewatch.store import alerts, audit
from gatewatch.store.alerts import Run
from gatewatch.store.shared_state import SharedState
from gatewatch.system.event_log import Log
from gatewatch.text import plural
from gatewatch.times import short_duration

_IDLE = 60.0
_LONGEST_BACKOFF = 3600.0


class Enforcer:
    def __init__(
        self,
        policy: PolicyConfig,
        host: Host,
        config: Config,
        state: SharedState,
        log: Log,
        alert: Callable[[Alert], None],
        tally: Counter[tuple[str, ...]],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._policy, self._host, self._config = policy, host, config
        self._state, self._log, self._alert, self._tally, self._clock = state, log, alert, tally, clock
        # What a dry run has "done" must not hold back the real thing.
        self._key = f"{policy.title} (dry run)" if policy.dry_run else policy.title
        self._causes: dict[str, str] = {}
        self.snapshot: Snapshot | None = None
        """The latest. `step` runs on another thread, and may skip some."""

    def step(self) -> float:
        if snapshot := self.snapshot:
            self._rearm(snapshot)
            if wanted := list(demands(self._policy, snapshot)):
                with self._state.turn_at(f"policy {self._key}") as mine:
                    for demand in wanted if mine else ():
                        # Acting takes time, and the host plans on its latest snapshot.
                        if any(each.subject == demand.subject for each in demands(self._policy, self.snapshot)):
                            self._consider(demand, snapshot)
        return _IDLE

    def _runs(self, subject: str) -> list[Run]:
        return self._state.read(lambda db: alerts.runs(db, self._key, subject))

    def _add(self, demand: Demand, result: alerts.RunResult) -> None:
        self._state.write(lambda db: alerts.add_run(db, self._key, demand.subject, Run(self._clock(), result)))

    def _rearm(self, snapshot: Snapshot) -> None:
        """A supervisor that has stayed up is no longer crashing."""
        for supervisor in snapshot.supervisors if self._policy.action == "restart" else ():
            if supervisor.health == "up" and (runs := self._runs(supervisor.name)):
                steady_for = snapshot.time - max(supervisor.since, runs[-1].time)
                if steady_for >= self._policy.stable:
                    self._state.write(partial(alerts.close_runs, policy=self._key, subject=supervisor.name))

    def _consider(self, demand: Demand, snapshot: Snapshot) -> None:
        policy = self._policy
        self._state.read(lambda db: alerts.rewind_runs(db, self._clock()))
        runs = self._runs(demand.subject)
        # Under the lock, a run that is still `started` was cut off by a crash, and counts as failed.
        tries = [run for run in runs if run.result != "limited"]
        last = tries[-1].result if tries else None
        if last == "gave-up" or (last == "done" and (policy.dry_run or not demand.supervisor)):
            return
        if tries and snapshot.time < tries[-1].time + self._backoff(demand, len(tries)):
            return
        if len(tries) >= policy.attempts:
            self._add(demand, "gave-up")
            text = f"gave up on {demand.where} after {plural(len(tries), 'try', 'tries')}"
            self._stand_down(demand, "gave up", text, self._causes.pop(demand.subject, ""))
        elif self._state.read(lambda db: alerts.tries_since(db, self._key, self._clock() - policy.per)) < policy.limit:
            self._act(demand)
        elif not runs or runs[-1].result != "limited":
            self._add(demand, "limited")
            rate = f"It has reached its limit of {policy.limit} in {short_duration(policy.per)}."
            self._stand_down(demand, "limited", f"is holding back from {demand.where}", rate)

    def _backoff(self, demand: Demand, tries: int) -> float:
        """Never shorter than it takes a probe to see what the last try did."""
        probes = [each.interval * 1.5 for each in self._config.supervisor if each.name == demand.supervisor]
        doublings = 0 if tries >= self._policy.attempts else min(tries - 1, 20)
        return max([min(self._policy.backoff * 2.0**doublings, _LONGEST_BACKOFF), *probes])

    def _act(self, demand: Demand) -> None:
        self._add(demand, "started")
        preview = None
        self._causes.pop(demand.subject, None)
        try:
            preview = self._host.plan(request_for(self._policy, demand))
            if self._policy.dry_run:
                result, text = "dry run", preview.title
            else:
                result, text = "done", self._host.execute(preview.ticket).message
        except GatewatchError as error:
            result, text = "failed" if preview else "refused", str(error)
            self._causes[demand.subject] = text
        run = Run(self._clock(), "failed" if demand.subject in self._causes else "done")
        self._state.write(lambda db: alerts.finish_run(db, self._key, demand.subject, run))
        if result in ("dry run", "refused"):  # `execute` audits the rest.
            self._audit(demand, result, text)
        self._report(demand, result, f"{demand.where}: {text}")

    def _stand_down(self, demand: Demand, result: str, what: str, detail: str) -> None:
        self._audit(demand, result, f"{what}. {detail}".strip())
        self._report(demand, result, what)
        if not self._policy.dry_run:
            fix = f"gatewatch supervisor logs {demand.supervisor}" if demand.supervisor else "gatewatch status"
            lines = [line for line in (demand.why, detail, f"Look into it: {fix}") if line]
            sessions = (demand.session.id,) if demand.session else ()
            self._alert(make_alert(f"Policy “{self._policy.title}” {what}", lines, "stuck", self._clock(), sessions))

    def _audit(self, demand: Demand, result: str, detail: str) -> None:
        """Of what never reached a host's `execute`."""
        record = partial(
            audit.record, action=self._policy.action, result=result, actor=request_for(self._policy, demand).actor,
            reason=demand.why, detail=detail, session=demand.session.id if demand.session else "",
            target=demand.gate.label if demand.gate else demand.supervisor,
        )  # fmt: skip
        self._state.write(record)

    def _report(self, demand: Demand, result: str, text: str) -> None:
        title = self._policy.title
        self._tally[title, result] += 1
        session = demand.session.id if demand.session else None
        self._log("policy", f"{title}: {result}: {text}", policy=title, action=self._policy.action, result=result,
                  session=session)  # fmt: skip
