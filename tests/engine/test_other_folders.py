import shlex

import pytest

from gatewatch.config.load import parse_config
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript


def notices(engines):
    return [notice.text for notice in engines().refresh().notices]


@pytest.mark.parametrize("name", [".claude-work", ".config/claude", ".profiles/all/work", "work/agent", "my claude"])
def test_a_folder_with_a_live_session_is_pointed_out_with_what_adds_it(paths, engines, clients, name):
    chat = Transcript(paths.home / name).prompt().call().register(clients().pid)
    (text,) = notices(engines)
    _, flags, _, line, _ = text.split("`")
    assert parse_config(f"[sources]\n{line}").sources.claude_dirs == (str(paths.home / name),)
    done = run_gatewatch(*shlex.split(flags), "status")
    assert (chat.id[:8] in done.stdout, done.stderr) == (True, "")


def test_doctor_points_it_out(paths, clients):
    Transcript(paths.home / ".claude-work").prompt().register(clients().pid)
    assert ".claude-work has 1 live Claude Code session" in run_gatewatch("doctor").stdout


def test_a_dead_session_a_link_to_a_watched_folder_and_a_folder_elsewhere_are_not(paths, scratch, engines, clients):
    Transcript(paths.home / ".claude-old").prompt().register(clients().pid, procStart="1", startedAt=1)
    Transcript(paths.claude_dirs[0]).prompt().register(clients().pid)
    (paths.home / ".claude-same").symlink_to(paths.claude_dirs[0])
    Transcript(scratch / "outside").prompt().register(clients().pid)
    (paths.home / ".claude-outside").symlink_to(scratch / "outside")
    assert notices(engines) == []
