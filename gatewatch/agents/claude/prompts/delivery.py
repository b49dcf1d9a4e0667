"""Hands an answer to the one hook that waits for it, and reads in the transcript what came of it."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gatewatch.collectors.claude.denials import OPERATORS_DENY
from gatewatch.collectors.claude.prompt_files import Asking, Reply, is_awaited, prompt_folder, sweep
from gatewatch.collectors.claude.prompt_trace import trace
from gatewatch.control.requests import Outcome
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import audit
from gatewatch.system.files import staged, write_atomically

_TAKEN_WITHIN, _SHOWN_WITHIN = 5.0, 3.0
_UNATTENDED = 20.0
"""By then, whoever sent an answer has stopped watching for its effect."""
_CLOSED = "The prompt had closed: it was answered in the terminal first, or the client has ended. Nothing was sent."


class _Sent(Struct):
    """It holds neither the call's input nor the operator's words."""

    asking: Asking
    call: str
    behavior: str


def _until(condition: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)


def deliver(paths: Paths, asking: Asking, reply: Reply) -> Outcome:
    ask = prompt_folder(paths.data_dir) / f"{asking.id}.ask"
    mailbox, receipt = ask.with_suffix(".reply"), ask.with_suffix(".sent")
    if not is_awaited(ask) or (traced := trace(asking)).over:
        return Outcome(_CLOSED, result="no effect")
    sent = _Sent(asking, traced.call, reply.behavior)
    try:
        with staged(receipt, msgspec.json.encode(replace(sent, asking=replace(asking, input={})))) as draft:
            os.link(draft, receipt)
    except FileExistsError:
        return Outcome("Another gatewatch answered this prompt first. Nothing was sent.", result="no effect")
    outcome: Outcome | None = Outcome(_CLOSED, result="no effect")
    try:
        write_atomically(mailbox, msgspec.json.encode(reply))
        _until(lambda: not (mailbox.exists() and is_awaited(ask)), _TAKEN_WITHIN)
        with suppress(FileNotFoundError):
            mailbox.unlink()
            stuck = "The hook did not take the answer, so it was withdrawn. Answer in the session's own terminal."
            return Outcome(stuck if is_awaited(ask) else _CLOSED, result="no effect")
        _until(lambda: _effect(sent), _SHOWN_WITHIN)
        outcome = _effect(sent)
    finally:
        mailbox.unlink(missing_ok=True)
        if outcome:
            receipt.unlink(missing_ok=True)
    return outcome or Outcome(
        "Sent. The transcript shows the effect only when the call ends, and `gatewatch audit` will then have it. "
        "An answer that was given in the terminal first stands.",
        result="pending",
    )


def _effect(sent: _Sent) -> Outcome | None:
    """None while the transcript may yet tell."""
    traced, allow = trace(sent.asking, sent.call), sent.behavior == "allow"
    if traced.decision == "allow" if allow else traced.error.startswith(OPERATORS_DENY):
        return Outcome(f"The transcript shows that the client took your {'answer' if allow else 'deny'}.")
    if not traced.over:
        return None
    if not traced.call or (allow and not traced.tells_who):
        return Outcome("The call is over, but the client does not record whose answer it took.", result="pending")
    first = "Another PermissionRequest hook" if traced.decision else "The person at the terminal"
    fate = "was refused or failed" if traced.error else "went ahead"
    return Outcome(f"{first} answered first, and the call {fate}. Your answer was ignored.", result="no effect")


def follow_up(paths: Paths, db: sqlite3.Connection, snapshot: Snapshot) -> None:
    """Settles the audit rows of answers whose calls outlasted the wait, and clears away what is left behind."""
    sweep(paths.data_dir)
    for receipt in prompt_folder(paths.data_dir).glob("*.sent"):
        with suppress(OSError, sqlite3.Error):
            age = time.time() - receipt.stat().st_mtime
            try:
                sent = msgspec.json.decode(receipt.read_bytes(), type=_Sent)
            except msgspec.DecodeError:
                receipt.unlink()
                continue
            rows = audit.entries(db, since=sent.asking.time, text=sent.asking.id)
            rows = [row for row in rows if (row.action, row.result) == ("answer", "pending")]
            if age < _UNATTENDED and not any(row.detail for row in rows):
                continue
            outcome = _effect(sent) if sent.call else None
            ended = any(each.id == sent.asking.session and not each.alive for each in snapshot.sessions)
            if outcome or ended or not sent.call or age > 86400:
                outcome = outcome or Outcome(
                    "It was sent, and the transcript never showed its effect.", result="pending"
                )
                for row in rows[-1:]:
                    audit.settle(db, row.id, outcome.result, outcome.message)
                receipt.unlink()
