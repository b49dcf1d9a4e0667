"""Brings the journal up to date: audits new calls, judges effects, and closes what is due."""

import sqlite3
import time

import msgspec

from gatewatch.control.grants import journal, rechecks, verify
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Call, every_means, means_of
from gatewatch.control.grants.open_close import audit_calls, close_grant, known_projects, open_ids, set_result
from gatewatch.errors import GatewatchError
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.store.database import in_memory
from gatewatch.system.files import Busy, explain, locked

# The client writes a call to its transcript a moment after the hook ran, and the audit trail quotes it from there.
_TRANSCRIPT_LAG = 0.3


def review_grants(paths: Paths, db: sqlite3.Connection, snapshot: Snapshot, once: bool) -> None:
    """Adds the grants in force to `snapshot`, and an alarm for each that should have ended and could not."""
    try:
        with locked(paths.journal_dir, patience=5.0 if once else 0.0):
            for grant_id in open_ids(paths):
                _review(paths, db, snapshot, grant_id, once)
    except (Busy, OSError):
        pass  # The next snapshot tries again.
    entries = journal.entries(paths)
    rechecks.review(paths, db, entries, known_projects(snapshot), snapshot)
    for entry in entries:
        if entry.grant.once and entry.grant.result == "applied":
            continue  # It is spent, and only waits for its call to be audited.
        # One that could not be undone is still in force.
        if entry.changed_file or not journal.is_due(entry, time.time()):
            snapshot.grants.append(entry.grant)
    snapshot.grants.sort(key=lambda grant: grant.expires)


def _review(paths: Paths, db: sqlite3.Connection, snapshot: Snapshot, grant_id: str, once: bool) -> None:
    try:
        try:
            entry = journal.load(paths, grant_id)
        except ValueError as error:
            entry = None
            snapshot.notices.append(
                Notice(f"{error}; undo its change by hand (see docs/shim.md), then delete it", "alarm")
            )
        if entry:
            _advance(paths, db, snapshot, entry, once)
        else:
            for means in every_means(paths):
                means.shut(grant_id, forget=True)
    except (OSError, GatewatchError, sqlite3.Error) as error:
        snapshot.notices.append(Notice(explain(error), "alarm"))


def _settled(calls: list[Call], once: bool) -> list[Call]:
    finished = [call for call in calls if call.outcome != "begun"]
    young = _TRANSCRIPT_LAG - (time.time() - finished[-1].time) if finished else 0.0
    if once and 0 < young <= _TRANSCRIPT_LAG:
        time.sleep(young)
    while not once and finished and 0 <= time.time() - finished[-1].time < _TRANSCRIPT_LAG:
        finished.pop()
    return finished


def _advance(paths: Paths, db: sqlite3.Connection, snapshot: Snapshot, entry: Entry, once: bool) -> None:
    grant, saved, means = entry.grant, msgspec.json.encode(entry), means_of(paths, entry)
    calls = means.calls(grant.id)
    finished = _settled(calls, once)
    grant.calls = sum(call.outcome != "refused" for call in finished)
    if not entry.ending and grant.result != "applied":
        set_result(db, entry, *verify.judge(means, entry, calls, snapshot))
    if grant.once and finished and grant.result != "pending":
        close_grant(paths, db, entry, "used", snapshot)
    elif journal.is_due(entry, time.time()):
        close_grant(paths, db, entry, "expired", snapshot)
    elif verify.turn_is_over(entry, snapshot) and len(finished) == len(calls):
        close_grant(paths, db, entry, "withdrawn", snapshot)
    elif not in_memory(db):
        audit_calls(db, means, entry, finished, snapshot)
        if msgspec.json.encode(entry) != saved:
            journal.save(paths, entry)
