"""Starts the simulated night, and says where it is."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths


def demo_environment(root: Path) -> dict[str, str]:
    """Under it, every folder that gatewatch or a hook would use is inside `root`."""
    return {
        "HOME": str(root),
        "TMPDIR": str(root / "tmp"),
        "GATEWATCH_MANAGED_DIR": str(root / "managed"),
        "PATH": f"{root}/bin:{os.environ.get('PATH', os.defpath)}",
        "SHELL": "/bin/sh",
        **({"PYTHONPATH": os.environ["PYTHONPATH"]} if "PYTHONPATH" in os.environ else {}),
    }


@contextmanager
def simulated_night() -> Iterator[Paths]:
    """The history is written on entry, and the live sessions carry on until exit."""
    # The stand-ins are watched like any agent, so they must not inherit a tmux pane, a cap or an off switch.
    env = {name: os.environ[name] for name in ("PATH", "TMPDIR", "PYTHONPATH", "HOME", "LANG") if name in os.environ}
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, "-B", "-P", "-m", "gatewatch.demo.keeper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=env,
            start_new_session=True,
        ) as keeper,
    ):
        assert keeper.stdin and keeper.stdout
        root = os.fsdecode(keeper.stdout.readline().removesuffix(b"\n"))
        errors.seek(0)
        problem = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        if not root:
            raise GatewatchError(f"the demo could not start: {problem or 'its helper process was killed'}")
        try:
            yield Paths.from_env(demo_environment(Path(root)))
        finally:
            keeper.terminate()  # A forked worker may hold the pipe open.
