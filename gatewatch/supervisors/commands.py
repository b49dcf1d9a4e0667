"""Runs a short command from the config, with a time limit."""

import contextlib
import os
import signal
import subprocess
import tempfile

from gatewatch.config.supervisors import SupervisorConfig, expand_path

_OUTPUT_BYTES = 4000


def working_folder(config: SupervisorConfig) -> str:
    return expand_path(config.cwd or "~")


def environment(config: SupervisorConfig) -> dict[str, str]:
    """The operator's, less the off switch: a daemon or a probe that inherited it might pass everything."""
    switch = config.off_switch
    return {name: value for name, value in os.environ.items() if not switch or name != switch[0]}


def run_briefly(config: SupervisorConfig, command: str, seconds: float) -> tuple[int | None, str]:
    """The exit status, or None if it had to be killed, and the end of its output."""
    # A file, since a pipe would stay open for as long as any background child lives.
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            ["/bin/sh", "-c", command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=working_folder(config),
            env=environment(config),
            start_new_session=True,
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = child.wait(seconds)
        finally:
            if status is None:
                with contextlib.suppress(OSError):
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        return status, output.read(_OUTPUT_BYTES).decode(errors="replace").strip()
