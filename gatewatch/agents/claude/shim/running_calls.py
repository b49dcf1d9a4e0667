"""Keeps a token from the other hooks and sessions that read it.

The shim does that for each call that it sees begin under the grant. This covers the calls that it did not see.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from gatewatch.agents.claude.shim.status import has_run, shim_status, veto_hooks
from gatewatch.control.grants.token_file import busy_folder, token_key
from gatewatch.control.running_hooks import runs_hook
from gatewatch.masking import mask
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign
from gatewatch.system.files import write_atomically
from gatewatch.system.liveness import runs
from gatewatch.system.processes import command_line

_RELOAD = 2.5


def may_stay_unshimmed(paths: Paths, session: Session) -> bool:
    """In a container the shim may run, but cannot tell by a pid whether a call outside has ended."""
    if is_foreign(session) or shim_status(paths, session).state in ("overridden", "unreachable", "withheld"):
        return True
    return bool(veto_hooks(session)) and not has_run(paths, session)


def _wait_for_reload(paths: Paths, session: Session) -> None:
    """A shim that has just been installed is not yet in force there."""
    with suppress(OSError):
        age = time.time() - os.stat(f"{session.config_dir}/settings.json").st_mtime
        deadline = time.monotonic() + _RELOAD - max(age, 0.0)
        while time.monotonic() < deadline and not has_run(paths, session):
            time.sleep(0.1)


def mark_running_calls(paths: Paths, token: str, hooks: Sequence[HookDef], sessions: Sequence[Session]) -> None:
    """Leave the marker that grants.sh waits on, for each call of `hooks` that these sessions are running."""
    running = [(session, session.process.pid) for session in sessions if session.process]
    for session, _ in running:
        _wait_for_reload(paths, session)
    for _, pid in running:
        with suppress(psutil.Error):
            for child in psutil.Process(pid).children(recursive=True):
                line = mask(" ".join(command_line(child)))
                if any(runs_hook(line, hook) for hook in hooks) or (not line and runs(child)):
                    marker = busy_folder(paths) / f"{token_key(token)}.other.{child.pid}"
                    write_atomically(marker, b"%d\n" % child.pid)
