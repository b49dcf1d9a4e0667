"""A bad night: kills, rivals, a state folder that fails, and a clock that jumps."""

import contextlib
import json
import resource
import shutil
import sqlite3
import subprocess
import time

import psutil
import pytest

from benchmarks import corpus
from gatewatch.store import database
from tests.support.rig import wait_for
from tests.support.scratch import GATEWATCH, run_gatewatch
from tests.support.transcript import Transcript
from tests.support.views import counts, kinds, stored_refusals

STATUS = [*GATEWATCH, "status", "--all", "--json"]


def outcome(paths):
    sessions = json.loads(run_gatewatch("status", "--all", "--json").stdout)["sessions"]
    with contextlib.closing(sqlite3.connect(paths.database)) as db:
        return sessions, db.execute("SELECT id, session, tokens, episode FROM refusals ORDER BY id").fetchall()


def files_indexed(paths):
    try:
        with contextlib.closing(sqlite3.connect(f"file:{paths.database}?mode=ro", uri=True)) as db:
            return db.execute("SELECT count(*) FROM files").fetchone()[0]
    except sqlite3.Error:
        return 0


@pytest.fixture
def undisturbed(claude, paths):
    """What a history that is large enough for worker processes comes to in one quiet run."""
    corpus.build(claude, 60_000_000, 900, refusing=0.05)
    expected = outcome(paths)
    assert len(expected[1]) > 100
    shutil.rmtree(paths.state_dir)
    return expected


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_sigkill_during_indexing_loses_and_doubles_nothing_and_leaves_no_worker(paths, undisturbed):
    for _ in range(3):
        before = files_indexed(paths)
        indexer = subprocess.Popen(STATUS, stdout=subprocess.DEVNULL)
        while files_indexed(paths) == before and indexer.poll() is None:
            time.sleep(0.002)
        workers = psutil.Process(indexer.pid).children() if indexer.returncode is None else []
        indexer.kill()
        indexer.wait()
        assert wait_for(lambda workers=workers: all(map(has_ended, workers)))
    assert outcome(paths) == undisturbed


@pytest.mark.slow
def test_several_processes_index_at_once(paths, undisturbed):
    rivals = [subprocess.Popen(STATUS, stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(rival.communicate()[0])["sessions"] for rival in rivals] == [undisturbed[0]] * 3
    assert outcome(paths) == undisturbed


def test_two_engines_that_take_turns_agree(chat, engines):
    first, second = engines(), engines()
    for turn in range(6):
        chat.blocked_stops(1, tool_between=True)
        assert counts((second if turn % 3 else first).refresh().sessions[0]) == {"review.sh": (turn + 1,) * 3}
    assert len(stored_refusals(first)) == 6


@pytest.mark.slow
def test_a_full_disk_changes_no_answer_and_loses_nothing(paths, undisturbed):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    done = subprocess.run(STATUS, capture_output=True, preexec_fn=fill_disk)
    answer = json.loads(done.stdout)
    assert answer["sessions"] == undisturbed[0]
    assert "in memory" in answer["notices"][0]["text"]
    assert outcome(paths) == undisturbed


def test_a_state_folder_that_cannot_be_made(paths, chat):
    paths.state_dir.parent.mkdir(parents=True)
    paths.state_dir.write_text("in the way")
    chat.blocked_stops(3)
    done = run_gatewatch("status")
    assert done.returncode == 0 and "review.sh" in done.stdout and "in memory" in done.stderr


def test_a_database_that_is_locked_while_watching(paths, chat, engines, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.05)
    engine = engines()
    engine.refresh()
    with contextlib.closing(sqlite3.connect(paths.database, isolation_level=None)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        chat.blocked_stops(3)
        snapshot = engine.refresh()
    assert kinds(snapshot.sessions[0]) == ["stop-storm"] and "locked" in snapshot.notices[0].text


def test_a_state_folder_that_is_deleted_while_watching(paths, chat, engines):
    engine = engines()
    chat.blocked_stops(2)
    engine.refresh()
    shutil.rmtree(paths.state_dir)
    chat.blocked_stops(1)
    assert (kinds(engine.refresh().sessions[0]), len(stored_refusals(engines()))) == (["stop-storm"], 3)


def test_waking_from_sleep_is_no_stall(claude, engines, clients):
    slept = [0]
    Transcript(claude, start=time.time() - 5).prompt().call().register(clients().pid)
    engine = engines(clock=lambda: time.time() + slept[0])
    engine.refresh()
    slept[0] = 8 * 3600
    assert [(session.state, kinds(session)) for session in engine.refresh().sessions] == [("working", [])]


def test_a_clock_that_is_set_back_changes_no_count(chat, look):
    chat.blocked_stops(2, tool_between=True)
    chat.now -= 7200
    chat.blocked_stops(2, tool_between=True)
    session = look()
    assert (counts(session), kinds(session)) == ({"review.sh": (4, 4, 4)}, ["stop-storm"])
    assert session.last_activity == pytest.approx(chat.now, abs=0.01)
