"""What gatewatch 0.1.0 left on disk opens whole, and with its secrets masked."""

import json
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from gatewatch.control.grants import journal
from gatewatch.model.alerts import Alert
from gatewatch.model.history import Filter
from gatewatch.store import alerts, audit, database, remasking, salvage
from tests.support.history import stored
from tests.support.scratch import run_gatewatch
from tests.support.state import secrets_in, stored_secrets

KEPT = (
    "refusals", "episodes", "audit", "log_blocks", "log_tallies", "log_files", "remembered", "alerts_told",
    "alerts_outbox", "supervisor_spells", "supervisor_starts",
)  # fmt: skip
TEXTS = ("hook", "command", "input", "message", "next")


@pytest.fixture(autouse=True)
def released(paths):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(paths.home, filter="data")
    assert len(stored_secrets(paths)) > 12


@pytest.fixture
def old(paths):
    """A connection that was opened before the upgrade, as a running `watch` has."""
    with closing(sqlite3.connect(paths.database, isolation_level=None)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        yield db


def ask(*words):
    done = run_gatewatch(*words, "--json")
    assert done.returncode == 0 and not secrets_in(done.stdout), done
    return json.loads(done.stdout)


def sizes(db):
    return {table: db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in KEPT}


def test_every_row_is_kept_and_no_secret_is(paths, old):
    before = sizes(old)
    with closing(database.connect(paths.database)) as db:
        assert sizes(db) == before and all(before.values())
        assert stored_secrets(paths) == set()
        assert len(stored(db, Filter(words="docker login"))) == 1
        assert len(stored(db, Filter(words="guard masked"))) == 4
        (alert,) = alerts.waiting(db, "audience")
        assert msgspec.msgpack.decode(alert, type=Alert).body == "Reason: SSHPASS=[masked]"
    assert salvage.is_sound(paths.database)


@pytest.mark.parametrize("transcripts", ["kept", "gone"])
def test_the_history_is_the_same_but_for_its_secrets(paths, transcripts):
    if transcripts == "gone":
        shutil.rmtree(paths.claude_dirs[0] / "projects")
    before, after = json.loads((paths.home / "refusals.json").read_text())["refusals"], ask("refusals")["refusals"]
    for was, now in zip(before, after, strict=True):
        for key, value in was.items():
            assert "[masked]" in now[key] if key in TEXTS and secrets_in(value or "") else now[key] == value, key
    assert ask("refusals", "--by", "episode")["episodes"] and stored_secrets(paths) == set()


def test_logs_and_transcripts_still_name_the_same_gates(paths):
    # The copy of a log is another file, which would be read as new.
    (paths.home / "hooks.log").unlink()

    def gates(status):
        shown = ("event", "attribution", "scope", "blocks", "streak")
        return {s["id"]: sorted([str(gate[key]) for key in shown] for gate in s["gates"]) for s in status["sessions"]}

    after = ask("status", "--all")
    for session, expected in gates(json.loads((paths.home / "status.json").read_text())).items():
        assert [gate[:2] + gate[3:] for gate in gates(after)[session]] == [gate[:2] + gate[3:] for gate in expected]
    assert "stripe_key=[masked]" in [session["name"] for session in after["sessions"]]


def test_its_grant_loads_and_is_closed_and_audited(paths):
    (grant,) = journal.ids(paths)
    assert journal.load(paths, grant).grant.kind == "bypass" and (paths.data_dir / "grants" / grant).is_dir()
    ask("status")  # The grant is from another boot, so it is due.
    assert journal.ids(paths) == [] and not (paths.data_dir / "grants" / grant).exists()
    with closing(database.connect(paths.database)) as db:
        trail = {row.action: row.result for row in audit.entries(db, grant=grant)}
    assert trail.keys() == {"bypass", "close"} and trail["close"] == "expired"
    assert stored_secrets(paths) == set()


def test_what_a_process_of_the_old_version_writes_later_is_masked_at_the_next_start(paths, old):
    database.connect(paths.database).close()
    old.execute("UPDATE refusals SET reaction = 'ran: vault login Zqlater7x'")
    old.execute("REPLACE INTO remembered VALUES ('s', 'SSHPASS=Zqnamed7x', 8)")
    old.execute("REPLACE INTO file_states VALUES ('k', 'Zqstate7x', x'')")
    assert len(stored_secrets(paths)) == 3
    with closing(database.connect(paths.database)) as db:
        assert stored_secrets(paths) == set()
        audit.record(db, "own", result="applied")
        assert db.execute("SELECT * FROM unmasked").fetchall() == []


def test_a_reader_only_delays_the_clearing(paths, old):
    old.execute("BEGIN")
    old.execute("SELECT count(*) FROM refusals").fetchone()
    with closing(database.connect(paths.database)) as db:
        assert not database.in_memory(db) and not secrets_in(repr(stored(db)))
    old.execute("COMMIT")
    database.connect(paths.database).close()
    assert stored_secrets(paths) == set()


def test_masking_that_is_interrupted_goes_on_at_the_next_start(paths, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(remasking.search_index, "add", interrupt)
        database.connect(paths.database)
    monkeypatch.setattr(remasking, "_BATCH", 3)
    database.connect(paths.database).close()
    assert stored_secrets(paths) == set() and salvage.is_sound(paths.database)


def test_rows_that_are_salvaged_from_it_are_masked_too(paths):
    with paths.database.open("r+b") as file:
        file.write(b"\xa5" * 100)
    with closing(database.connect(paths.database)) as db:
        assert len(stored(db)) > 20
    for aside in paths.state_dir.glob("*.damaged-*"):
        aside.unlink()
    assert stored_secrets(paths) == set()
