"""Notes the launch of each headless run that a snapshot shows, for the runs in which no hook does."""

from contextlib import suppress

import psutil

from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.system.liveness import running


class LaunchUpkeep:
    def __init__(self, paths: Paths, agent: str) -> None:
        self._paths, self._agent = paths, agent
        self._noted: set[tuple[str, int, float]] = set()

    def enrich(self, snapshot: Snapshot) -> None:
        runs = {
            (session.id, process.pid, process.started): session.config_dir
            for session in snapshot.sessions
            if (process := session.process) and process.headless and session.agent == self._agent
            if not process.elsewhere
        }
        for session, pid, started in runs.keys() - self._noted:
            from gatewatch.agents.claude.relaunch.capture import note_launch

            # A launch that is not noted is not repeated, which is safe.
            with suppress(OSError, psutil.Error):
                if client := running(pid, started):
                    note_launch(self._paths, session, client, runs[session, pid, started])
        self._noted = set(runs)
