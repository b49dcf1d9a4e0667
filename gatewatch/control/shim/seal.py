"""Spares each call the trial run that shows whether the shim works.

Scripts that are whole, and were seen to run, are given the modification time of the Bash that ran them. Any write to a
script breaks that seal, and so does another Bash. The shim check and the wrappers then make the trial run again.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gatewatch.model.setup import SHIM_NAME

BASH = "/bin/bash"
_YEAR_1990 = 631_152_000
"""Systems that are built to be reproducible give all their files one time before this, which tells none apart."""


def seal(scripts: Iterable[Path]) -> None:
    """They must be as this version writes them, and name `BASH`. Without a seal they only work more slowly."""
    import subprocess

    for script in scripts:
        with suppress(OSError):
            bash, before = os.stat(BASH), os.stat(script)
            if bash.st_mtime < _YEAR_1990 or before.st_mtime_ns == bash.st_mtime_ns:
                continue
            trial = [str(script), "exit 42"]
            if (
                script.name != SHIM_NAME
                or subprocess.run(trial, input=b"", capture_output=True, env={}).returncode == 42
            ):
                os.utime(script, ns=(before.st_atime_ns, bash.st_mtime_ns))
