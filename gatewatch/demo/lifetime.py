"""The locks by which the demo's processes end with it, and are waited for."""

import fcntl
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

RUNNING = "running"
"""The keeper holds this file for as long as the demo lasts."""
SERVING = "serving"
"""Each server of the second host holds this one."""


def leave_with_the_keeper(root: Path, leave: Callable[[], object]) -> None:
    def wait() -> None:
        try:
            with (root / RUNNING).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH)
        finally:
            leave()

    threading.Thread(target=wait, daemon=True).start()


def hold_as_server(root: Path) -> None:
    fcntl.flock(os.open(root / SERVING, os.O_RDONLY), fcntl.LOCK_SH)


def wait_for_servers(root: Path) -> None:
    """One that was still closing its database would bring the folder back."""
    with suppress(OSError), (root / SERVING).open() as lock:
        for _ in range(100):
            with suppress(BlockingIOError):
                return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            time.sleep(0.05)
