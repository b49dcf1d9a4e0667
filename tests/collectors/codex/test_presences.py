import json
import subprocess
import sys
import time

import pytest

from gatewatch.collectors import locks
from gatewatch.collectors.codex.collector import CodexCollector
from tests.collectors.codex.rollouts import THREAD, meta
from tests.support.rig import wait_for
from tests.support.systems import names_python_codex

OTHER = "01a2ab9f-0000-7000-8000-000000000000"
HOLD = """
import fcntl, sys
held = [open(path, "a") for path in sys.stdin.readline().split()]
for file in held:
    fcntl.flock(file, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture
def home(paths):
    (paths.codex_dirs[0] / "thread-writer-locks").mkdir(parents=True)
    return paths.codex_dirs[0]


@pytest.fixture
def hold(home, scratch):
    """Starts a process named `codex` that holds the locks of some threads."""
    started = []
    (scratch / "codex").symlink_to(sys.executable)

    def start(subcommand, *threads):
        command = [scratch / "codex", "-c", HOLD, subcommand]
        started.append(process := subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        print(*(home / f"thread-writer-locks/{thread}.lock" for thread in threads), file=process.stdin, flush=True)
        process.stdout.readline()
        return process

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(params=["kernel table", "open files"])
def collector(request, home, monkeypatch):
    if request.param == "open files":
        monkeypatch.setattr(locks, "_KERNEL_TABLE", str(home / "none"))
    return CodexCollector(home)


def write_rollout(home, thread, day="2025/01/01", **fields):
    path = home / f"sessions/{day}/rollout-2025-01-01T00-00-00-{thread}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(meta(id=thread, **fields)) + "\n")
    return path


def test_no_folder_means_nothing(scratch):
    collector = CodexCollector(scratch / "none")
    assert (collector.presences(), list(collector.transcripts()), collector.setup("", None).hooks) == ([], [], ())


@names_python_codex
def test_the_holder_is_the_sessions_process_until_it_dies(home, hold, collector):
    write_rollout(home, THREAD)
    (home / "session_index.jsonl").write_text(f'junk\n{{"id": "{THREAD}", "thread_name": "checkout"}}\n')
    process = hold("exec", THREAD)
    (presence,) = collector.presences()
    assert (presence.session, presence.name, presence.project) == (THREAD, "checkout", "/shop")
    assert (presence.process.pid, presence.process.headless, presence.process.shared) == (process.pid, True, False)
    assert presence.process.memory > 0
    process.kill()
    assert wait_for(lambda: [(each.alive, each.process) for each in collector.presences()] == [(False, None)])


@names_python_codex
def test_a_lock_that_was_left_behind_can_be_taken_again(home, hold, collector):
    rollout = write_rollout(home, THREAD)
    (home / f"thread-writer-locks/{THREAD}.lock").touch()
    assert not collector.presences()[0].alive
    process = hold("exec", THREAD)
    rollout.write_text(rollout.read_text() + "{}\n")
    assert collector.presences()[0].process.pid == process.pid


@names_python_codex
def test_a_thread_appears_with_its_rollout_and_goes_with_its_lock(home, hold, collector):
    hold("exec", THREAD)
    assert collector.presences() == []
    write_rollout(home, THREAD, time.strftime("%Y/%m/%d"))
    assert collector.presences()[0].alive
    (home / f"thread-writer-locks/{THREAD}.lock").unlink()
    assert collector.presences() == []


@names_python_codex
@pytest.mark.parametrize(("subcommand", "threads"), [("app-server", [THREAD]), ("resume", [THREAD, OTHER])])
def test_a_server_or_a_holder_of_two_sessions_is_shared(home, hold, collector, subcommand, threads):
    for thread in threads:
        write_rollout(home, thread)
    hold(subcommand, *threads)
    assert [presence.process.shared for presence in collector.presences()] == [True] * len(threads)


@names_python_codex
def test_a_subagent_is_no_session(home, hold, collector):
    write_rollout(home, THREAD)
    write_rollout(home, OTHER, session_id=THREAD, parent_thread_id=THREAD)
    hold("exec", THREAD, OTHER)
    assert [(each.session, each.process.shared) for each in collector.presences()] == [(THREAD, False)]


def test_a_rollout_is_listed_once_while_it_is_being_compressed(home):
    collector, plain = CodexCollector(home), write_rollout(home, THREAD)
    packed = plain.with_suffix(".jsonl.zst")
    packed.touch()
    assert (list(collector.transcripts()), collector.owns(str(packed))) == ([str(plain)], False)
    plain.unlink()
    assert (list(collector.transcripts()), collector.owns(str(packed))) == ([str(packed)], True)
