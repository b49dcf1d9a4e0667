import os

import psutil
import pytest

from tests.macos.stand_ins import drift_file, drifting


@pytest.fixture(params=["as on macOS", "in psutil.Process"])
def drift(request, scratch, monkeypatch):
    """Call it to move every start time that psutil reports, here and in a gatewatch that `DRIFTING` runs."""
    monkeypatch.setenv("DRIFT", request.param)
    monkeypatch.setattr(*drifting(request.param))

    def move(seconds):
        (scratch / "drift.new").write_text(str(seconds))
        os.replace(scratch / "drift.new", drift_file())

    return move


@pytest.fixture(params=[SystemError, OSError])
def faults(request, monkeypatch):
    """Set `left` to the number of calls of `cmdline` and `environ` that are to fail."""

    class Faults:
        left = 0

    def failing(real):
        def call(process):
            if Faults.left > 0:
                Faults.left -= 1
                raise request.param("sysctl(KERN_PROCARGS2) failed")
            return real(process)

        return call

    for name in ("cmdline", "environ"):
        monkeypatch.setattr(psutil.Process, name, failing(getattr(psutil.Process, name)))
    yield Faults
    Faults.left = 0
