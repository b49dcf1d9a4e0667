"""SIGKILL at any step, and folders that cannot be written."""

import errno
import json
import os
import signal
import sys
from contextlib import closing
from itertools import count

import pytest

from gatewatch.config.load import parse_config
from gatewatch.control.grants import journal, open_close
from gatewatch.errors import GatewatchError
from gatewatch.store import audit
from gatewatch.store.database import connect

GUARD = "exit 2"
HOOKS = {"shim": GUARD, "removal": {"command": "guard", "args": []}, "token": {"command": "token", "args": []}}
WRITES = {"os.rename", "os.mkdir", "os.remove", "os.chmod", "os.utime"}

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def bypass_until_killed(bench, step):
    """False once the bypass has fewer steps than that."""
    if pid := os.fork():
        return os.WIFSIGNALED(os.waitpid(pid, 0)[1])
    steps = count()

    def die_at_step(event, arguments):
        writes = event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if writes and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        bench.db = connect(bench.paths.database)
        sys.addaudithook(die_at_step)
        bench.bypass("Stop 0")
    finally:
        os._exit(0)


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("means", HOOKS)
def test_sigkill_at_any_step_leaves_no_broken_file_and_no_gate_open_past_a_restart(bench, monkeypatch, means):
    bench.hooks(Stop=[HOOKS[means]])
    bench.config = parse_config('[[gate]]\nmatch = "token"\ntoken = "pass"')
    bench.user_settings.write_text('{"mine": 1}')
    before, token = bench.settings.read_bytes(), bench.project / "pass"
    monkeypatch.setattr(open_close, "_start_timer", lambda *_: None)  # As if it were killed too.
    bench.db.close()  # A connection must not cross a fork.

    def is_open():
        return (
            token.exists()
            or bench.settings.read_bytes() != before
            or (bench.shim.exists() and bench.call(GUARD, "Stop").returncode == 0)
        )

    for step in count():
        killed = bypass_until_killed(bench, step)
        user = json.loads(bench.user_settings.read_text())
        assert user["mine"] == 1 and json.loads(bench.settings.read_text())
        assert "env" not in user or os.access(bench.shim, os.X_OK)
        with closing(connect(bench.paths.database)) as bench.db, monkeypatch.context() as patch:
            if is_open():
                [grant] = journal.ids(bench.paths)
                assert audit.entries(bench.db, grant=grant)
            assert killed or is_open()
            patch.setattr(journal, "boot_clock", lambda: ("the next boot", 1.0))
            assert bench.context().snapshot.grants == []
        assert not is_open()
        if not killed:
            break
    assert step > 3


@pytest.mark.parametrize("means", ["shim", "removal"])
def test_on_a_full_disk_nothing_changes_and_the_error_says_why(bench, monkeypatch, means):
    bench.hooks(Stop=[HOOKS[means]])
    bench.user_settings.write_text("{}")
    before = bench.settings.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(GatewatchError, match="No space left"):
        bench.bypass("Stop 0")
    assert (bench.user_settings.read_text(), bench.settings.read_bytes(), journal.ids(bench.paths)) == (
        "{}",
        before,
        [],
    )
    assert [row.result for row in audit.entries(bench.db)] == ["failed"]


def test_an_unwritable_shim_folder_refuses_a_grant_with_the_cause(bench):
    bench.hooks(Stop=[GUARD])
    bench.install()
    (bench.paths.data_dir / "grants").touch()  # Unlike a mode, this stops root too.
    with pytest.raises(GatewatchError, match="gatewatch/grants"):
        bench.bypass("Stop 0")
    assert (bench.call(GUARD, "Stop").returncode, journal.ids(bench.paths)) == (2, [])


def test_a_damaged_journal_entry_shuts_its_gate_and_raises_an_alarm(bench):
    bench.hooks(Stop=[GUARD])
    journal.path_of(bench.paths, bench.bypass("Stop 0")).write_text('{"grant"')
    [notice] = bench.context().snapshot.notices
    assert (notice.level, bench.call(GUARD, "Stop").returncode) == ("alarm", 2)
