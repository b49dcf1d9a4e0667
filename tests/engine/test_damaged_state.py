"""Whatever is wrong with a derived value in the database, it is made again, and nothing is lost or doubled."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest

from gatewatch.config.load import parse_config
from gatewatch.engine.engine import Engine
from gatewatch.engine.transcripts import ingest
from tests.support.scratch import RECORDINGS, run_gatewatch
from tests.support.transcript import Transcript
from tests.support.views import stored_refusals

LOG = '[[hook_log]]\npath = "~/hooks.log"\n'


def with_numbers(value, number):
    if isinstance(value, dict):
        return {key: with_numbers(item, number) for key, item in value.items()}
    if isinstance(value, list):
        return [with_numbers(item, number) for item in value]
    return number if type(value) is int else value


def out_of_range(number):
    def damage(cell):
        try:
            return msgspec.msgpack.encode(with_numbers(msgspec.msgpack.decode(cell), number))
        except msgspec.DecodeError:
            return cell.replace(b"1", b"7")

    return damage


DAMAGE = {
    "garbage": lambda cell: random.Random(1).randbytes(200),
    "truncated": lambda cell: cell[: len(cell) // 2],
    "empty": lambda cell: b"",
    "another shape": lambda cell: msgspec.msgpack.encode({"trackers": 1, "threads": [1]}),
    "no fields": lambda cell: msgspec.msgpack.encode({}),
    "too large": out_of_range(2**40),
    "negative": out_of_range(-5),
    "text": lambda cell: "words",
    "number": lambda cell: 7,
}
BLOBS = [
    "file_states.parser", "file_states.progress", "finished_sessions.view", "finished_sessions.json",
    "log_files.cursor", "log_tallies.tallies",
]  # fmt: skip
PLAIN = [
    "files.offset", "files.sessions", "files.last_time", "files.damaged", "files.stamp", "file_checksums.of_row",
    "finished_sessions.rank", "finished_sessions.signature", "log_files.stamp", "log_tallies.revision",
]  # fmt: skip


@pytest.fixture
def work(paths, claude, chat):
    """Each call adds a refusal that transcript and log both have, one that only the log has, and a pass."""
    shutil.copytree(RECORDINGS / "codex/0.177.3/denials", paths.codex_dirs[0])

    def log(decision, hook):
        line = {"timestamp": chat.now - 0.1, "session_id": chat.id, "event": "PreToolUse", "hook": hook}
        with (paths.home / "hooks.log").open("a") as file:
            print(json.dumps(line | {"decision": decision, "tool_name": "Edit" if hook == "b.sh" else ""}), file=file)

    def more():
        chat.deny(None)
        log("deny", "a.sh")
        chat.run()
        log("allow", "a.sh")
        log("deny", "b.sh")

    more()
    more()
    return more


def answer(paths):
    with closing(Engine(paths, parse_config(LOG))) as engine:
        snapshot, as_json = engine.refresh_as_json(everything=True)
        rows = stored_refusals(engine, "id, hook, tokens, episode, attempt")
        return as_json, snapshot.sessions, engine.refresh(everything=True).sessions, rows


def damage(paths, place, how):
    table, column = place.split(".")
    with closing(sqlite3.connect(paths.database)) as db, db:
        db.create_function("damaged", 1, how)
        assert db.execute(f"UPDATE {table} SET {column} = damaged({column})").rowcount


def check(paths, work, places, how, grown):
    expected = answer(paths)
    for place in places:
        damage(paths, place, how)
    if grown:
        work()
    found = answer(paths)
    assert answer(paths) == found
    if grown:
        shutil.rmtree(paths.state_dir)
        expected = answer(paths)
    assert found == expected and len(found[-1]) > 4


@pytest.mark.slow(but_one_in=11)
@pytest.mark.parametrize("grown", [False, True])
@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("places", [*([place] for place in BLOBS), BLOBS], ids="+".join)
def test_a_damaged_blob(paths, work, places, how, grown):
    check(paths, work, places, DAMAGE[how], grown)


@pytest.mark.slow(but_one_in=5)
@pytest.mark.parametrize("grown", [False, True])
@pytest.mark.parametrize("value", [b"\xff", "words", 2**60])
@pytest.mark.parametrize("place", PLAIN)
def test_a_column_of_another_type(paths, work, place, value, grown):
    check(paths, work, [place], lambda _: value, grown)


@pytest.mark.slow
def test_worker_processes_rebuild_a_state_too(paths, work, monkeypatch):
    monkeypatch.setattr(ingest, "_WORTH_WORKERS", 0)
    check(paths, work, ["file_states.parser"], DAMAGE["garbage"], grown=True)


def test_a_live_session_is_whole_in_the_first_answer(paths, chat, clients):
    chat.blocked_stops(3).register(clients().pid)
    before = json.loads(run_gatewatch("status", "--json").stdout)["sessions"][0]
    for words in (["doctor"], ["status", "--json"]):
        damage(paths, "file_states.parser", DAMAGE["garbage"])
        done = run_gatewatch(*words)
        assert "Traceback" not in done.stderr
    assert json.loads(done.stdout)["sessions"][0]["gates"] == before["gates"]


@pytest.mark.timeout(60)
def test_named_pipes_in_place_of_files_hang_nothing(paths, claude, chat, clients):
    shop = paths.home / "shop"
    main = Transcript(claude, shop).prompt().blocked_stops(3).register(clients().pid)
    helper = Transcript(claude, shop, parent=main).prompt().deny()
    codex = paths.codex_dirs[0]
    shutil.copytree(RECORDINGS / "codex/0.177.3/denials", codex)
    thread = next(codex.rglob("rollout-*.jsonl")).stem[-36:]
    pipes = [
        helper.path.with_suffix(".meta.json"),
        chat.path.with_name("00000000-0000-4000-8000-000000000000.jsonl"),
        *(claude / name for name in ("sessions/1.json", "settings.json", "plugins/installed_plugins.json")),
        claude / f"debug/{main.id}.txt",
        shop / ".claude/settings.json",
        shop / ".claude/settings.local.json",
        paths.managed_dir / "managed-settings.json",
        *(codex / name for name in ("session_index.jsonl", "config.toml", "hooks.json")),
        codex / f"thread-writer-locks/{thread}.lock",
        codex / "sessions/rollout-pipe.jsonl",
        paths.data_dir / "log/hooks.log",
        paths.home / "hooks.log",
    ]
    for pipe in pipes:
        pipe.parent.mkdir(parents=True, exist_ok=True)
        pipe.unlink(missing_ok=True)
        os.mkfifo(pipe)
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text(LOG)
    sessions = json.loads(run_gatewatch("status", "--all", "--json").stdout)["sessions"]
    assert {main.id, chat.id, thread} == {session["id"] for session in sessions}
