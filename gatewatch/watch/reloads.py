"""Keeps a watcher's alerts and policies in step with its config, and logs each reload and each bad edit."""

from gatewatch.alerts.endpoints import open_endpoints
from gatewatch.config import Config
from gatewatch.config.live import LiveConfig
from gatewatch.hosts.local import LocalHost
from gatewatch.hosts.queries import PolicyWarnings
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.system.event_log import Log
from gatewatch.watch.runner import Runner


class Reloads:
    def __init__(self, live: LiveConfig, log: Log, why_off: str) -> None:
        """`why_off` says why this run applies no policy, if so."""
        self._live, self._log, self._why_off = live, log, why_off
        self._applied, self._problem = live.current, ""
        self._snapshot = Snapshot(0)
        self._warnings: list[str] = []
        live.checks += [open_endpoints, self._check_policies]

    def _check_policies(self, paths: Paths, config: Config) -> None:
        """As at the start. Policies that were running already do not stand in the way of another edit."""
        old, self._warnings = self._live.current.config, []
        if self._why_off and config.policy != old.policy:
            self._warnings = [self._why_off]
        elif not self._why_off and any(policy not in old.policy for policy in config.policy):
            trial = LocalHost(paths, config)  # With no engine, and no link to any host.
            trial.snapshot = self._snapshot
            self._warnings = trial.ask(PolicyWarnings())

    def follow(self, runner: Runner, snapshot: Snapshot) -> None:
        """Before the runner sees the snapshot, which is this machine's own."""
        self._snapshot, current, problem = snapshot, self._live.current, self._live.problem
        if current is not self._applied:
            runner.reconfigure(current.config, open_endpoints(current.paths, current.config))
            self._log("config", current.news, acts=current.acts)
            for warning in self._warnings:
                self._log("notice", warning, level="warning")
        elif self._problem and not problem:
            self._log("config", "The config is reloaded. It is as it was before the bad edit.", acts=False)
        if problem and problem != self._problem:
            self._log("error", problem)
        self._applied, self._problem = current, problem
