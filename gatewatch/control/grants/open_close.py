"""Opens and closes grants, in an order that a crash at any step leaves recorded and undoable."""

import os
import sqlite3
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

import gatewatch
from gatewatch.agents.claude import removal
from gatewatch.agents.claude.shim import rules
from gatewatch.agents.claude.shim.rules import Call, ShimRule
from gatewatch.collectors.claude.recent import call_input
from gatewatch.control.grants import journal, rechecks, token_file, verify
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.moves import anchor_of, whereabouts
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.masking import mask
from gatewatch.model.grants import Grant, Kind, Result
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import audit
from gatewatch.store.database import in_memory
from gatewatch.system.files import explain, locked, read_regular
from gatewatch.text import encodable, one_line

LONGEST_SECONDS = 7 * 86400
_CALL_RESULTS = {
    "passed": "let through", "refused": "still refused", "ended": "turn ended", "noted": "note given",
    "begun": "unfinished",
}  # fmt: skip


def check_duration(seconds: float) -> None:
    if not 1 <= seconds <= LONGEST_SECONDS:
        raise UsageError("a grant is temporary: it lasts from 1s to 7d")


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


def open_grant(context: Context, action: str, entry: Entry, its_rules: Sequence[ShimRule] = ()) -> str:
    """The audit row, the journal and the timer all come before the change itself."""
    paths, grant = context.paths, entry.grant
    entry.anchor = anchor_of(entry.changed_file) if entry.changed_file else None
    if in_memory(context.db):
        raise GatewatchError(f"nothing was granted, since the audit trail in {paths.database} cannot be written")
    with locked(journal.folder(paths)):
        row = audit.record(
            context.db, action, result="pending", actor=context.actor, session=_reached(grant),
            target=grant.label, reason=grant.reason, grant=grant.id, time=grant.created,
        )  # fmt: skip
        try:
            journal.save(paths, entry)
            if not entry.through_shim or entry.token or entry.boot == journal.NO_BOOT_CLOCK:
                _start_timer(paths, grant.id)
            if entry.through_shim:
                rules.open_rules(paths, entry, its_rules)
            elif entry.removal:
                removal.take_out(paths, entry.removal)
            else:
                token_file.place_token(paths, entry.token, grant)
        except BaseException:
            undo(paths, entry)
            _forget(paths, grant.id)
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


def undo(paths: Paths, entry: Entry, projects: Sequence[str] = ()) -> None:
    """Safe to repeat. A token goes before its rules, which keep other sessions clear of it."""
    file = whereabouts(entry.changed_file, entry.anchor, projects)
    if file != entry.changed_file and not _bears_the_change(file, entry):
        file = entry.changed_file  # A deleted folder's inode can go to another project's.
    try:
        if entry.token:
            rules.withhold_token(paths, entry.grant.id)
            token_file.take_token(paths, entry.token, file)
    finally:
        rules.shut_rules(paths, entry.grant.id)
    if entry.removal:
        removal.put_back(paths, replace(entry.removal, file=file))


def _bears_the_change(file: str, entry: Entry) -> bool:
    with suppress(OSError):
        return read_regular(file) == (entry.removal.after if entry.removal else token_file.token_text(entry.grant))
    return False


def _forget(paths: Paths, grant_id: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        journal.path_of(paths, grant_id).unlink()
    rules.clear_away(paths, grant_id)


def audit_calls(db: sqlite3.Connection, entry: Entry, calls: list[Call], snapshot: Snapshot | None) -> None:
    """`calls` are the grant's, from its first."""
    grant = entry.grant
    watched = {(each.session, each.subagent or ""): each.transcript for each in entry.watched}
    for number, call in enumerate(calls[entry.audited :], entry.audited):
        session = snapshot.session(call.session) if snapshot else None
        transcript = session.files.get(call.subagent) if session else watched.get((call.session, call.subagent))
        what = one_line(mask(call_input(transcript, call.call)), 300) if transcript and call.call else ""
        who = f"in subagent {call.subagent}" if call.subagent else ""
        audit.record(
            db, audit.CALL, result=_CALL_RESULTS.get(call.outcome, call.outcome), actor="shim", session=call.session,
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
    with suppress(OSError):
        return [*(session.project for session in (snapshot.sessions if snapshot else ())), os.getcwd()]
    return []


def close_grant(
    paths: Paths, db: sqlite3.Connection, entry: Entry, why: str, snapshot: Snapshot | None, actor: str = "gatewatch"
) -> None:
    """The caller holds the journal's lock. What cannot be done now stays in the journal, for the next try."""
    grant, entry.ending = entry.grant, entry.ending or why
    try:
        projects = known_projects(snapshot)
        undo(paths, entry, projects)
        calls = rules.read_calls(paths, grant.id)
        if grant.result != "no effect" or grant.kind != "end-turn":
            set_result(db, entry, *verify.judge_effect(entry, calls, snapshot))
        if entry.changed_file:
            entry.restored = rechecks.begin(paths, entry, projects)
        entry.removal, entry.token = None, ""
        if in_memory(db):
            journal.save(paths, entry)
            return
        audit_calls(db, entry, calls, snapshot)
        if grant.result == "pending" and entry.through_shim and not calls:
            until = "the turn ended" if entry.ending == "withdrawn" else f"it was {entry.ending}"
            set_result(db, entry, "no effect", f"no call that it applies to came before {until}")
        elif grant.result == "pending" and any(call.outcome == "passed" for call in calls):
            audit.settle_grant(db, grant.id, "pending", "the gate was open, but what it refused was not seen to pass")
        elif grant.result == "pending":
            set_result(db, entry, "no effect", f"none was seen before it was {entry.ending}")
        restored = audit.FILE_RESTORED if entry.restored else audit.FILE_NOT_RESTORED
        audit.record(
            db, audit.CLOSE, result=entry.ending, actor=actor, session=_reached(grant), target=grant.label,
            detail="" if entry.through_shim else restored, grant=grant.id,
            time=min(time.time(), grant.expires) if entry.through_shim else None,
            once_key=f"{grant.id}:end",
        )  # fmt: skip
        _forget(paths, grant.id)
    except (OSError, GatewatchError, sqlite3.Error) as error:
        with suppress(OSError):
            journal.save(paths, entry)
        raise GatewatchError(f"grant {grant.id} ({grant.label}) is not fully undone: {explain(error)}") from None
