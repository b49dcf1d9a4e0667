"""FSEvents tells of a new file, but not of appends while its writer holds it open."""

import json
import os
import shutil
import time

import pytest
from msgspec.structs import replace

from gatewatch.config.load import parse_config
from gatewatch.engine.pipeline import Pipeline
from gatewatch.engine.sources import Sources
from gatewatch.engine.transcripts import held_open
from gatewatch.store.database import connect
from tests.collectors.codex.rollouts import recorded
from tests.macos.clients import rollout_path
from tests.support.transcript import Transcript


@pytest.fixture
def follow(paths, monkeypatch):
    """Scans once. Each later pass has only the events that it is given, and returns the number of stored refusals."""
    # A slow machine splits a pass into several steps. The clock moves once a pass, so the files are still polled once.
    passes = []
    monkeypatch.setattr(held_open, "monotonic", lambda: len(passes))
    db = connect(paths.database)

    def start(text="", paths=paths):
        config = parse_config(text)
        pipeline = Pipeline(db, Sources(paths, config), config, str(paths.data_dir), lambda: None)

        def one_pass(*events):
            passes.append(events)
            pipeline.advance(time.time(), set(map(str, events)), to_the_end=False)
            while pipeline.behind:
                pipeline.advance(time.time(), (), to_the_end=False)
            pipeline.finish()
            return db.execute("SELECT count(*) FROM refusals").fetchone()[0]

        assert one_pass() == 0
        return one_pass

    yield start
    db.close()


def test_a_hook_log_among_many(paths, chat, follow):
    chat.call()
    for number in range(30):
        (paths.home / f"{number}.log").touch()
    one_pass = follow('[[hook_log]]\npath = "~/*.log"')
    entry = {"time": chat.now, "session": chat.id, "event": "PreToolUse", "hook": "guard.sh", "verdict": "deny"}
    (paths.home / "0.log").write_text(json.dumps(entry) + "\n")
    assert one_pass() == 1


def test_a_transcript_whose_client_is_not_seen(chat, follow):
    one_pass = follow()
    chat.deny()
    assert one_pass() == 1


def test_an_old_transcript_gets_its_turn_and_then_stays_in_view(claude, chat, follow, monkeypatch):
    monkeypatch.setattr(held_open, "_BATCH", 2)
    os.utime(chat.path, (1, 1))
    for _ in range(7):
        Transcript(claude).prompt()
    one_pass = follow()
    chat.deny()
    assert [one_pass() for _ in range(3)] == [0, 0, 1]
    chat.deny()
    assert one_pass() == 2


def test_a_rollout_that_was_empty_when_it_was_announced(paths, follow):
    (source,) = recorded("denials")
    path, one_pass = rollout_path(paths.codex_dirs[0], source.name), follow()
    path.touch()
    assert (one_pass(path), one_pass()) == (0, 0)
    shutil.copyfile(source, path)
    assert one_pass()


def test_a_headless_log_that_was_empty_when_it_was_announced(paths, scratch, follow):
    (scratch / "runs").mkdir()
    path, one_pass = scratch / "runs/a.jsonl", follow(paths=replace(paths, stream_logs=(scratch / "runs",)))
    path.touch()
    assert (one_pass(path), one_pass()) == (0, 0)
    call = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "true"}}
    denial = "PreToolUse:Bash hook error: [guard.sh]: No"
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": denial, "is_error": True}
    with path.open("a") as log:
        for kind, block in (("assistant", call), ("user", result)):
            record = {"type": kind, "session_id": "run", "uuid": kind, "message": {"id": kind, "content": [block]}}
            print(json.dumps(record), file=log)
    assert one_pass()
