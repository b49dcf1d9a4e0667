"""Keeps a token from the other hooks and sessions that read it.

The shim does that for each call that it sees begin under the grant. This covers the calls that it did not see.
"""

from collections.abc import Sequence
from contextlib import suppress

import psutil

from gatewatch.control.grants.token_file import busy_folder, token_key
from gatewatch.control.running_hooks import runs_hook
from gatewatch.masking import mask
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.files import write_atomically
from gatewatch.system.liveness import runs
from gatewatch.system.processes import command_line


def mark_running_calls(paths: Paths, token: str, hooks: Sequence[HookDef], sessions: Sequence[Session]) -> None:
    """Leave the marker that grants.sh waits on, for each call of `hooks` that these sessions are running."""
    for pid in {session.process.pid for session in sessions if session.process}:
        with suppress(psutil.Error):
            for child in psutil.Process(pid).children(recursive=True):
                line = mask(" ".join(command_line(child)))
                if any(runs_hook(line, hook) for hook in hooks) or (not line and runs(child)):
                    marker = busy_folder(paths) / f"{token_key(token)}.other.{child.pid}"
                    write_atomically(marker, b"%d\n" % child.pid)
