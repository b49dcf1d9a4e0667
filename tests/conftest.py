import fcntl
import gc
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from gatewatch.engine.transcripts.workers import core_count
from gatewatch.paths import Paths
from tests.supervisors.daemons import daemons
from tests.support.bench import bench
from tests.support.codex_daemon import codex_daemon
from tests.support.forks import forks
from tests.support.history import db, thread
from tests.support.machines import machines
from tests.support.no_sync import skip_syncs
from tests.support.overnight import watchers, webhook
from tests.support.rig import Rig
from tests.support.scratch import REPOSITORY, scratch_folders
from tests.support.trials import shop
from tests.support.watching import chat, claude, clients, engines, look

__all__ = [
    "bench",
    "chat",
    "claude",
    "clients",
    "codex_daemon",
    "daemons",
    "db",
    "engines",
    "look",
    "machines",
    "shop",
    "thread",
    "watchers",
    "webhook",
]

CLAUDE_VERSIONS = ["2.1.358", "2.1.238"]

settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")
# Or else a seed's examples depend on which modules its worker has loaded, and each worker parses them all.
providers.is_local_module_file = lambda path: False


def pytest_addoption(parser):
    parser.addoption("--no-shortcuts", action="store_true", help="start Python for each command, and wait for the disk")


def pytest_configure(config):
    if not config.getoption("--no-shortcuts"):
        forks.enabled = sys.platform == "linux"
        config.add_cleanup(forks.close)
        skip_syncs()
    gc.set_threshold(50_000, 10, 10)  # As `gatewatch` itself does.


def pytest_xdist_auto_num_workers():
    return core_count() + 2  # Tests also wait.


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """On a new clone, one worker compiles a file while the others wait for its cache."""
    if not isinstance(collector, pytest.Module):
        return (yield)
    with collector.path.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A sample of a slow test's cases is not slow. This runs before `-m` chooses."""
    seen = Counter()
    for item in items:
        if (mark := item.get_closest_marker("slow")) and (every := mark.kwargs.get("but_one_in")):
            if seen[item.function] % every == 0:
                item.own_markers.remove(mark)
            seen[item.function] += 1


def pytest_collection_finish():
    gc.freeze()  # No search for cycles need walk the modules and the tests again.


@pytest.fixture(autouse=True)
def scratch(monkeypatch):
    """A scratch home and a bare environment, so that no test can reach this machine's own agents."""
    # Under /tmp, since Unix socket paths must be short.
    root = Path(tempfile.mkdtemp(prefix="gw", dir="/tmp")).resolve()
    (root / "home").mkdir()
    (root / "t").mkdir(mode=0o700)
    for name in list(os.environ):
        if name != "PATH" and not name.startswith(("PYTEST_", "TEXTUAL_SNAPSHOT")):
            monkeypatch.delenv(name)
    for name, value in (scratch_folders(root / "home", root / "t") | {"LANG": "C.UTF-8", "TZ": "UTC"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tempfile, "tempdir", None)
    time.tzset()
    yield root
    shutil.rmtree(root, ignore_errors=True)


@pytest.fixture
def paths(scratch):
    return Paths.from_env()


@pytest.fixture(params=CLAUDE_VERSIONS)
def rig(request, scratch):
    """The real client on a scripted API. Its home is the test's scratch home."""
    found = list(REPOSITORY.glob(f".clients/claude-{request.param}/node_modules/@anthropic-ai/claude-code-*/claude"))
    assert found, f"Claude Code {request.param} is not installed; run `make clients`"
    rig = Rig([str(found[0])], scratch)
    rig.version = request.param
    yield rig
    rig.close()
