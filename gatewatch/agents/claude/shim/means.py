"""The shim as Claude Code's shell prefix."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

from gatewatch.agents.claude.shim.status import has_run, ignored_edit, shim_status
from gatewatch.collectors.claude.recent import call_input
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Call, Means
from gatewatch.control.plan import Context, Plan
from gatewatch.control.shim.means import Shim
from gatewatch.model.session import Session

_RELOAD = 2.5


class PrefixShim(Shim):
    def made(self, entry: Entry) -> bool:
        return entry.through_shim and not entry.wrapped

    def prepare(self, context: Context, sessions: Sequence[Session]) -> Plan:
        from gatewatch.agents.claude.shim.install import plan_readiness

        return plan_readiness(context, sessions)

    def finish_opening(self, entry: Entry) -> None:
        for session in self._readers if entry.token else ():
            if session.process:
                self._wait_for_reload(session)
        super().finish_opening(entry)

    def _wait_for_reload(self, session: Session) -> None:
        """A shim that has just been installed is not yet in force there."""
        with suppress(OSError):
            age = time.time() - os.stat(f"{session.config_dir}/settings.json").st_mtime
            deadline = time.monotonic() + _RELOAD - max(age, 0.0)
            while time.monotonic() < deadline and not has_run(self.paths, session):
                time.sleep(0.1)

    def obstacle(self, entry: Entry, session: Session) -> str:
        return shim_status(self.paths, session).cause or ("" if has_run(self.paths, session) else ignored_edit(session))

    def likely_cause(self, entry: Entry, session: Session) -> str:
        if has_run(self.paths, session):
            return super().likely_cause(entry, session)
        return Means.likely_cause(self, entry, session)

    def call_text(self, transcript: str, call: Call) -> str:
        return call_input(transcript, call.call)
