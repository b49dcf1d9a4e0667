"""The timer, one step at a time."""

from contextlib import contextmanager

import pytest

from gatewatch.config.load import parse_config
from gatewatch.control import timer
from gatewatch.control.grants import journal, open_close


@pytest.mark.parametrize("renamed", [False, True])
def test_a_used_token_is_put_back_unless_its_project_moved_while_the_timer_waited(bench, monkeypatch, renamed):
    monkeypatch.setattr(open_close, "_start_timer", lambda *_: None)
    bench.hooks(PreToolUse=[{"type": "command", "command": "policy.sh", "args": []}])
    bench.config = parse_config('[[gate]]\nmatch = "policy.sh"\ntoken = ".claude/pass"')
    entry, token = journal.load(bench.paths, bench.bypass("PreToolUse 0")), bench.settings.with_name("pass")
    token.unlink()

    @contextmanager
    def locked_at_last(_):
        if renamed:
            bench.project.rename(bench.project.with_name("store"))
        yield

    monkeypatch.setattr(timer, "locked", locked_at_last)
    assert not timer._step(bench.paths, entry)
    assert (token.exists(), bench.project.exists()) == (not renamed, not renamed)
