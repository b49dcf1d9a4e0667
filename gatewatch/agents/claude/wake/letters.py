"""Leaves the operator's words for one client, and makes its hook look for them."""

import os
import time
from contextlib import suppress
from pathlib import Path

from gatewatch.agents.claude.wake.install import bell, letter_folder
from gatewatch.collectors.own_hooks import WAKE_LEAD
from gatewatch.paths import Paths
from gatewatch.system.files import write_atomically
from gatewatch.text import encodable

PATIENCE = 15.0
_BETWEEN_RINGS = 2.5
"""The client reports a file only once it has been left alone for a second."""


def deliver(paths: Paths, session: str, client: int, settings: Path, words: str) -> bool:
    """Whether its hook took them. If not, they are withdrawn. The caller holds the lock on the folder."""
    for stale in letter_folder(paths).iterdir():
        if time.time() - stale.stat().st_mtime > PATIENCE:
            stale.unlink(missing_ok=True)
    letter, began = letter_folder(paths) / session, time.monotonic()
    head = f"{int(time.time() + PATIENCE)} {client} {os.getpid()}"
    write_atomically(letter, encodable(f"{head}\n{WAKE_LEAD}\n{words}\n").encode())
    try:
        rings = 0
        while letter.exists() and (waited := time.monotonic() - began) < PATIENCE:
            if waited >= rings * _BETWEEN_RINGS:
                with suppress(OSError):
                    os.utime(settings if rings else bell(paths))
                rings += 1
            time.sleep(0.05)
    finally:
        try:
            letter.unlink()
            taken = False
        except FileNotFoundError:
            taken = True
    return taken
