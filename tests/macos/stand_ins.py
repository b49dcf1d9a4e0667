"""Makes psutil's start times drift as they do on macOS. Run as a script, it is gatewatch under that drift."""

import os
import sys
from pathlib import Path

import psutil

DRIFTING = [sys.executable, __file__]


def drift_file():
    return Path(os.environ["HOME"], "drift")


def drifting(manner):
    """The arguments for `setattr`."""
    file, system, public = drift_file(), psutil._psplatform.Process.create_time, psutil.Process.create_time

    def seconds():
        return float(file.read_text()) if file.exists() else 0.0

    def as_on_macos(process, monotonic=False):
        """The kernel's epoch time, to which psutil adds the drift of the boot time, whichever way that went."""
        return system(process) + (0 if monotonic else abs(seconds()))

    if manner == "as on macOS":
        return psutil._psplatform.Process, "create_time", as_on_macos
    return psutil.Process, "create_time", lambda process: public(process) + seconds()


if __name__ == "__main__":
    from gatewatch.cli.main import main

    setattr(*drifting(os.environ["DRIFT"]))
    main()
