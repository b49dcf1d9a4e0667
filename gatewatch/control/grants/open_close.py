"""Opens and closes grants, in an order that a crash at any step leaves recorded and undoable."""

import os
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

import gatewatch
from gatewatch.control.grants import journal, rechecks, verify
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.means import Call, Means, every_means, means_of
from gatewatch.control.grants.moves import anchor_of
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError
from gatewatch.masking import mask
from gatewatch.model.audit import CALL, CLOSE, FILE_NOT_RESTORED, FILE_RESTORED
from gatewatch.model.grants import Grant, Kind, Result
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import audit
from gatewatch.store.database import in_memory
from gatewatch.system.file_view import session_view
from gatewatch.system.files import explain, locked
from gatewatch.text import encodable, one_line

_CALL_RESULTS = {
    "passed": "let through", "refused": "still refused", "ended": "turn ended", "noted": "note given",
    "begun": "unfinished",
}  # fmt: skip


def new_entry(
    kind: Kind,
    session: str | None,
    label: str,
    seconds: float,
    reason: str,
    *,
    once: bool = False,
    supervisor: str = "",
    **details: Any,
) -> Entry:
    now = time.time()
    reason = mask(encodable(reason))
    grant = Grant(os.urandom(4).hex(), kind, session, label, now, now + seconds, once, reason, supervisor)
    return journal.new_entry(grant, **details)


def _reached(grant: Grant) -> str:
    return " ".join(filter(None, (grant.session, *grant.others)))


def open_grant(context: Context, action: str, entry: Entry, means: Means) -> str:
    """The audit row, the journal and the timer all come before the change itself."""
    paths, grant = context.paths, entry.grant
    entry.anchor = anchor_of(entry.changed_file) if entry.changed_file else None
    entry.wrapped = means.wraps
    if in_memory(context.db):
        raise GatewatchError(f"nothing was granted, since the audit trail in {paths.database} cannot be written")
    with locked(paths.journal_dir):
        row = audit.record(
            context.db, action, result="pending", actor=context.actor, session=_reached(grant),
            target=grant.label, reason=grant.reason, grant=grant.id, time=grant.created,
        )  # fmt: skip
        try:
            journal.save(paths, entry)
            if not means.sees_calls or entry.changed_file or entry.boot == journal.NO_BOOT_CLOCK:
                _start_timer(paths, grant.id)
            means.open(entry)
        except BaseException:
            means.undo(entry)
            _forget(means, grant.id)
            audit.discard(context.db, row)
            raise
    return grant.id


def _start_timer(paths: Paths, grant_id: str) -> None:
    """It detaches itself once it has loaded, so its exit status tells whether it runs."""
    command = [
        sys.executable,
        "-m",
        "gatewatch.control.timer",
        msgspec.json.encode(paths, enc_hook=str).decode(),
        grant_id,
    ]
    package_parent = Path(gatewatch.__file__).parent.parent
    done = subprocess.run(
        command, cwd=package_parent, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise GatewatchError(f"the timer that would undo the change did not start: {cause}")


def _forget(means: Means, grant_id: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        journal.path_of(means.paths, grant_id).unlink()
    means.shut(grant_id, forget=True)


def audit_calls(
    db: sqlite3.Connection, means: Means, entry: Entry, calls: list[Call], snapshot: Snapshot | None
) -> None:
    """`calls` are the grant's, from its first."""
    grant = entry.grant
    watched = {(each.session, each.subagent or ""): each.transcript for each in entry.watched}
    for number, call in enumerate(calls[entry.audited :], entry.audited):
        session = snapshot.session(call.session) if snapshot else None
        transcript = session.files.get(call.subagent) if session else watched.get((call.session, call.subagent))
        what = one_line(mask(means.call_text(transcript, call)), 300) if transcript and call.call else ""
        who = f"in subagent {call.subagent}" if call.subagent else ""
        audit.record(
            db, CALL, result=_CALL_RESULTS.get(call.outcome, call.outcome), actor="shim", session=call.session,
            target=grant.label, detail=" ".join(filter(None, (call.tool or call.event, what or call.call, who))),
            grant=grant.id, once_key=f"{grant.id}:{number}",
            time=max(call.time, grant.created),  # Bash 3.2 logs whole seconds.
        )  # fmt: skip
    entry.audited = max(entry.audited, len(calls))


def set_result(db: sqlite3.Connection, entry: Entry, result: Result, cause: str) -> None:
    """`applied` is final, and nothing goes back to `pending`."""
    grant = entry.grant
    if grant.result != "applied" and result != "pending" and (result, cause) != (grant.result, grant.cause):
        grant.result, grant.cause = result, mask(cause)
        audit.settle_grant(db, grant.id, result, cause)


def known_projects(snapshot: Snapshot | None) -> list[str]:
    """Where a moved project may be."""
    here = (each for each in (snapshot.sessions if snapshot else ()) if session_view(each).shares(each.project))
    with suppress(OSError):
        return [*(session.project for session in here), os.getcwd()]
    return []


def close_grant(
    paths: Paths, db: sqlite3.Connection, entry: Entry, why: str, snapshot: Snapshot | None, actor: str = "gatewatch"
) -> None:
    """The caller holds the journal's lock. What cannot be done now stays in the journal, for the next try."""
    grant, entry.ending = entry.grant, entry.ending or why
    means = means_of(paths, entry)
    try:
        projects = known_projects(snapshot)
        means.undo(entry, projects)
        calls = means.calls(grant.id)
        if grant.result != "no effect" or grant.kind != "end-turn":
            set_result(db, entry, *verify.judge_effect(means, entry, calls, snapshot))
        if entry.changed_file:
            entry.restored = rechecks.begin(paths, entry, projects)
        entry.removal, entry.token = None, ""
        if in_memory(db):
            journal.save(paths, entry)
            return
        audit_calls(db, means, entry, calls, snapshot)
        if grant.result == "pending" and means.sees_calls and not calls:
            until = "the turn ended" if entry.ending == "withdrawn" else f"it was {entry.ending}"
            set_result(db, entry, "no effect", f"no call that it applies to came before {until}")
        elif grant.result == "pending" and any(call.outcome == "passed" for call in calls):
            audit.settle_grant(db, grant.id, "pending", "the gate was open, but what it refused was not seen to pass")
        elif grant.result == "pending":
            set_result(db, entry, "no effect", f"none was seen before it was {entry.ending}")
        restored = FILE_RESTORED if entry.restored else FILE_NOT_RESTORED
        audit.record(
            db, CLOSE, result=entry.ending, actor=actor, session=_reached(grant), target=grant.label,
            detail="" if means.sees_calls else restored, grant=grant.id,
            time=min(time.time(), grant.expires) if means.sees_calls else None,
            once_key=f"{grant.id}:end",
        )  # fmt: skip
        _forget(means, grant.id)
    except (OSError, GatewatchError, sqlite3.Error) as error:
        with suppress(OSError):
            journal.save(paths, entry)
        raise GatewatchError(f"grant {grant.id} ({grant.label}) is not fully undone: {explain(error)}") from None


def open_ids(paths: Paths) -> list[str]:
    """Also of grants whose journal entry has been lost."""
    return sorted({*journal.ids(paths), *(grant_id for means in every_means(paths) for grant_id in means.open_ids())})
