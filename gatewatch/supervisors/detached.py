"""Starts a daemon that owes nothing to gatewatch or its terminal, and keeps its output."""

import os
import select
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.supervisors.commands import environment, working_folder
from gatewatch.system.files import private_dir
from gatewatch.system.liveness import start_time

_LOG_BYTES = 5_000_000
_TAIL_BYTES = 256_000


def prepare_log(log: Path) -> int:
    """Returns the offset at which new output will begin."""
    private_dir(log.parent)
    log.touch(mode=0o600)
    if log.stat().st_size > _LOG_BYTES:  # Copied, since a service manager may hold it open.
        shutil.copy(log, log.with_name(log.name + ".1"))
        os.truncate(log, 0)
    return log.stat().st_size


def log_tail(log: Path, lines: int, offset: int = 0) -> str:
    try:
        with log.open("rb") as file:
            file.seek(max(offset, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            text = file.read(_TAIL_BYTES).decode(errors="replace")
    except OSError:
        return ""
    # Masked first, since a secret that is cut short may no longer look like one.
    return "\n".join(line[:2000] for line in mask(text).strip().splitlines()[-lines:])


class Launch:
    def __init__(self, reports: int) -> None:
        self._reports = reports
        self._status: int | None = None
        self.pid, self.started = self._read(), 0.0
        if self.pid is None:
            raise GatewatchError("its command could not be run")
        with suppress(psutil.Error):
            self.started = start_time(psutil.Process(self.pid))

    def status(self) -> int | None:
        """The command's exit status, or None while it runs."""
        if self._status is None and select.select([self._reports], [], [], 0)[0]:
            self._status = self._read()
        return self._status

    def _read(self) -> int | None:
        line = b""
        while (byte := os.read(self._reports, 1)) not in (b"", b"\n"):
            line += byte
        return int(line) if line else None


@contextmanager
def launched(config: SupervisorConfig, log: Path) -> Iterator[Launch]:
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-I", "-S", str(Path(__file__).with_name("launcher.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            cwd=working_folder(config),
            # Not an argument, where a probe such as `pgrep -f` would take the launcher for the daemon.
            env=environment(config) | {"GATEWATCH_START": config.start},
            start_new_session=True,
        ) as launcher,
    ):
        assert launcher.stdout
        try:
            yield Launch(launcher.stdout.fileno())
        finally:
            launcher.kill()  # A forked worker may hold its input open.
