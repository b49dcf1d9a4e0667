import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from gatewatch.model.history import Filter
from gatewatch.store import audit, database, migrations, salvage, search_index
from tests.support.history import refusal, store, stored

ROWS = 600
PAGE = 4096


@pytest.fixture
def path(paths):
    """A closed database with refusals, one of them longer than a page, and an audit row."""
    with contextlib.closing(database.connect(paths.database)) as db:
        store(db, *(refusal(f"needle {number} " + "hay " * 40) for number in range(ROWS - 1)), refusal("long " * 3000))
        audit.record(db, "bypass", result="applied")
    return paths.database


@pytest.fixture
def opened():
    with contextlib.ExitStack() as stack:
        yield lambda db: stack.enter_context(contextlib.closing(db))


def overwrite(path, offset, size=PAGE):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xa5" * size)


def root_of(path, table):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return (db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,)).fetchone()[0] - 1) * PAGE


def test_state_is_private(db, paths):
    store(db, refusal())
    assert paths.state_dir.stat().st_mode & 0o777 == 0o700
    assert {file.stat().st_mode & 0o777 for file in paths.state_dir.iterdir()} == {0o600}
    assert database.notices(db) == []


def test_a_lost_header_costs_no_row(path, opened):
    overwrite(path, 0)
    damaged = path.read_bytes()
    db = opened(database.connect(path))
    (aside,) = salvage.set_aside(path)
    assert aside.read_bytes() == damaged
    assert (len(stored(db)), len(audit.entries(db))) == (ROWS, 1)
    assert [row.message for row in stored(db, Filter(words="long"))] == ["long " * 3000]
    assert str(aside) in database.notices(db)[0]
    assert database.notices(opened(database.connect(path))) == database.notices(db)


def test_a_truncated_file_keeps_the_rows_before_the_cut(path, opened):
    os.truncate(path, path.read_bytes().index(b"needle 400 "))
    assert 350 < len(stored(opened(database.connect(path)))) <= 401


def test_garbage_gives_an_empty_history(path, opened):
    path.write_bytes(b"not a database" * 1000)
    db = opened(database.connect(path))
    assert (stored(db), len(salvage.set_aside(path)), database.in_memory(db)) == ([], 1, False)


@pytest.mark.parametrize(("place", "least"), [("root", ROWS), ("leaf", ROWS - 20)])
def test_damage_met_by_a_query(path, opened, place, least):
    overwrite(
        path, root_of(path, "refusals") if place == "root" else path.read_bytes().index(b"needle 300 ") // PAGE * PAGE
    )
    db, other = database.connect(path), opened(database.connect(path))
    with pytest.raises(sqlite3.DatabaseError) as caught:
        stored(db)
    assert database.is_fault(caught.value)
    assert not database.outdated(other)
    db = opened(database.reopen(db, path, caught.value))
    assert least <= len(stored(db)) <= ROWS
    assert database.outdated(other)
    store(db, refusal("after"))
    other = opened(database.reopen(other, path, caught.value))
    assert (len(stored(other, Filter(words="after"))), len(salvage.set_aside(path))) == (1, 1)


def test_rows_in_the_log_alone_are_salvaged(db, paths, scratch, opened):
    store(db, refusal("only in the log"))
    copy = scratch / "copy/gatewatch.db"
    shutil.copytree(paths.state_dir, copy.parent)
    salvage.rebuild(copy)
    assert [row.message for row in stored(opened(database.connect(copy)))] == ["only in the log"]


def test_recover_checks_first(path):
    database.recover(path)
    assert salvage.set_aside(path) == []
    overwrite(path, root_of(path, "refusal_search_data"))
    database.recover(path)
    assert len(salvage.set_aside(path)) == 1


def test_a_newer_schema_is_left_alone(path, opened):
    with contextlib.closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    db = opened(database.connect(path))
    store(db, refusal())
    assert "newer gatewatch" in database.notices(db)[0]
    assert (path.read_bytes(), len(stored(db))) == (before, 1)


def test_migration_keeps_rows_and_is_all_or_nothing(path, scratch, monkeypatch, opened):
    schema = shutil.copytree(migrations.SCHEMA, scratch / "schema")
    monkeypatch.setattr(migrations, "SCHEMA", schema)
    (schema / "900_a.sql").write_text("ALTER TABLE refusals ADD COLUMN mood TEXT;")
    (schema / "901_b.sql").write_text("NOT SQL;")
    with pytest.raises(sqlite3.OperationalError):
        database.connect(path)
    (schema / "901_b.sql").write_text("UPDATE refusals SET mood = 'calm';")
    db = opened(database.connect(path))
    assert db.execute("SELECT count(mood) FROM refusals").fetchone() == (ROWS,)
    assert db.execute("PRAGMA user_version").fetchone() == (901,)


def test_a_full_disk_moves_all_threads_to_memory_and_back(path, opened, monkeypatch):
    db = database.connect(path)
    db.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError) as caught:
        store(db, *(refusal("more " * 500) for _ in range(100)))
    db = database.reopen(db, path, caught.value)
    store(db, refusal())
    assert "disk is full" in database.notices(db)[0]
    assert len(stored(opened(database.connect(path)))) == ROWS + 1
    assert not database.outdated(db)
    monkeypatch.setattr(database, "_RETRY_FILE_AFTER", 0)
    assert database.outdated(db)
    db = opened(database.reopen(db, path))
    assert (database.notices(db), len(stored(db))) == ([], ROWS)


def test_a_locked_database_is_read_into_memory(path, opened, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT", 0.05)
    monkeypatch.setattr(database, "_RETRY_FILE_AFTER", 0)
    holder = opened(sqlite3.connect(path, isolation_level=None))
    holder.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    db = opened(database.connect(path))
    assert "locked" in database.notices(db)[0]
    assert len(stored(db)) == ROWS
    assert not database.outdated(db)
    holder.close()
    assert database.outdated(db)


READER = """
import os, sys
from pathlib import Path
from gatewatch.store import audit, database, migrations
migrations.SCHEMA = Path(sys.argv[2])
if os.geteuid() == 0:  # Root writes anywhere.
    os.setuid(65534)
db = database.connect(Path(sys.argv[1]))
audit.record(db, "opened", result="applied")
print(len(audit.entries(db)), *database.notices(db))
"""


@pytest.mark.parametrize("file_mode", [0o444, 0o666])
def test_a_read_only_folder_still_shows_its_history(path, scratch, file_mode):
    schema = shutil.copytree(migrations.SCHEMA, scratch / "schema")
    for folder in path.relative_to(scratch).parents:
        (scratch / folder).chmod(0o755)
    path.chmod(file_mode)
    path.parent.chmod(0o555)
    done = subprocess.run([sys.executable, "-c", READER, path, schema], capture_output=True, text=True)
    path.parent.chmod(0o700)
    assert done.stdout.startswith("2 The database") and "read-only" in done.stdout, done


def test_a_file_in_place_of_the_folder(scratch, opened):
    (scratch / "state").write_text("mine")
    db = opened(database.connect(scratch / "state/gatewatch/gatewatch.db"))
    store(db, refusal())
    assert database.in_memory(db)
    assert (scratch / "state").read_text() == "mine"


OPENER = """
import sys
from pathlib import Path
from gatewatch.store import audit, database
print(flush=True)
sys.stdin.read()
audit.record(database.connect(Path(sys.argv[1])), "opened", result="applied")
"""


@pytest.mark.slow
@pytest.mark.parametrize("damaged", [False, True])
def test_several_processes_at_once(paths, opened, damaged):
    if damaged:
        paths.state_dir.mkdir(parents=True)
        paths.database.write_bytes(b"junk" * 4000)
    command = [sys.executable, "-c", OPENER, paths.database]
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        openers = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(5)]
        for opener in openers:
            opener.stdout.readline()
        for opener in openers:
            opener.stdin.close()
    assert len(audit.entries(opened(database.connect(paths.database)))) == 5
    assert len(salvage.set_aside(paths.database)) == damaged


def test_an_index_that_hides_rows_counts_as_damage(path, opened):
    with contextlib.closing(database.connect(path)) as db:
        search_index.check(db)
        search_index.remove(db, db.execute("SELECT max(seq) FROM refusals").fetchone())
        with pytest.raises(sqlite3.DatabaseError) as caught:
            search_index.check(db)
    assert database.is_damage(caught.value)
    database.recover(path)
    assert len(stored(opened(database.connect(path)))) == ROWS
