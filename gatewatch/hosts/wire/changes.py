"""Turns a run of snapshots into what has changed between them, and back."""

from functools import cache
from itertools import chain
from typing import Any

import msgspec
from msgspec import Raw
from msgspec.structs import fields, replace

from gatewatch.detect.incidents import summarise_gates
from gatewatch.detect.status_word import worst_first
from gatewatch.hosts.wire.arrival import Arrival
from gatewatch.hosts.wire.codec import encode
from gatewatch.hosts.wire.messages import Changes
from gatewatch.model.finding import SEVERITY
from gatewatch.model.process import Process
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.text import plural

_MOST_SESSIONS = 20_000
_LOAD_PAUSE = 30.0
"""CPU and memory move at every look, so on their own they are sent only this often."""
# Settings stay on their host, where plans are made. Each end has its own clock, and finds gates and incidents itself.
_OF_SESSION = [name for name in Session.__struct_fields__ if name not in ("id", "setup", "host", "stale")]
_NOT_SENT = ("time", "sessions", "gates", "incidents", "hosts", "has_local")
_OF_SNAPSHOT = [name for name in Snapshot.__struct_fields__ if name not in _NOT_SENT]
_IN_SUMMARIES = {"gates", "state", "project", "checkout", "repository", "config_dir"}


def _is_id(text: str) -> bool:
    return 0 < len(text) <= 200 and text.isprintable()


def _sendable(snapshot: Snapshot) -> Snapshot:
    """One odd transcript must not cost the caller the whole host."""
    sessions = [session for session in snapshot.sessions if _is_id(session.id)]
    if not (odd := len(snapshot.sessions) - len(sessions)):
        return snapshot
    notice = Notice(f"{plural(odd, 'session')} with an id that is too long or not text can be seen only on this host.")
    return replace(snapshot, sessions=sessions, notices=[*snapshot.notices, notice])


def _without_load(process: Process | None) -> Process | None:
    return process and replace(
        process, cpu=None, memory=0, children=tuple(replace(child, cpu=None) for child in process.children)
    )


class Sent:
    """What the other end has."""

    def __init__(self) -> None:
        self._fields: dict[str, bytes] = {}
        self._sessions: dict[str, Session] = {}
        self._load_sent = 0.0

    def changes(self, snapshot: Snapshot) -> Changes:
        changes, snapshot = Changes(whole=not self._fields), _sendable(snapshot)
        latest = {name: encode(getattr(snapshot, name)) for name in _OF_SNAPSHOT}
        changes.fields = {name: Raw(value) for name, value in latest.items() if value != self._fields.get(name)}
        if with_load := abs(snapshot.time - self._load_sent) >= _LOAD_PAUSE:
            self._load_sent = snapshot.time
        sessions = {}
        for session in snapshot.sessions:
            if (old := self._sessions.get(session.id)) is session:
                sessions[session.id] = session
                continue
            names = [name for name in _OF_SESSION if not old or getattr(old, name) != getattr(session, name)]
            only_load = old and names == ["process"] and _without_load(old.process) == _without_load(session.process)
            if old and only_load and not with_load:
                sessions[session.id] = old
                continue
            sessions[session.id] = session
            if names:
                changes.sessions[session.id] = {name: Raw(encode(getattr(session, name))) for name in names}
        changes.gone = [key for key in self._sessions if key not in sessions]
        self._fields, self._sessions = latest, sessions
        return changes


def has_news(changes: Changes) -> bool:
    return bool(changes.fields or changes.sessions or changes.gone)


@cache
def sent_fields(kind: type[Session | Snapshot]) -> dict[str, Any]:
    """Each with its type."""
    sent = _OF_SESSION if kind is Session else _OF_SNAPSHOT
    return {field.name: field.type for field in fields(kind) if field.name in sent}


@cache
def _decoders(kind: type[Session | Snapshot]) -> dict[str, msgspec.json.Decoder[Any]]:
    return {name: msgspec.json.Decoder(each) for name, each in sent_fields(kind).items()}


def _decoded(kind: type[Session | Snapshot], raw: dict[str, Raw], arrival: Arrival) -> dict[str, Any]:
    """A field that only a later version has is left out."""
    decoders = _decoders(kind)
    try:
        return {name: arrival.field(kind, name, decoders[name].decode(raw[name])) for name in raw if name in decoders}
    except RecursionError:
        raise ValueError("values that are nested too deeply") from None


def changed(before: Snapshot, changes: Changes, arrival: Arrival) -> Snapshot:
    """Raises ValueError for what no gatewatch sends. A session that has not changed stays the same object."""
    before = Snapshot(0) if changes.whole else before
    sessions = {session.id: session for session in before.sessions}
    for key in changes.gone:
        sessions.pop(key, None)
    if len(sessions.keys() | changes.sessions.keys()) > _MOST_SESSIONS:
        raise ValueError(f"more than {_MOST_SESSIONS:,} sessions")
    for key, raw in changes.sessions.items():
        sessions[key] = _session(key, sessions.get(key), _decoded(Session, raw, arrival), arrival.host)
    listed = sorted(sessions.values(), key=worst_first)
    after = replace(before, sessions=listed, **_decoded(Snapshot, changes.fields, arrival))
    moved = [each.id for each in listed] != [each.id for each in before.sessions]
    if moved or any(raw.keys() & _IN_SUMMARIES for raw in changes.sessions.values()):
        after.gates = summarise_gates(after.sessions)
    return after


def _session(key: str, old: Session | None, values: dict[str, Any], host: str) -> Session:
    if not _is_id(key):
        raise ValueError("a session's id is empty, too long or not text")
    try:
        session = replace(old, **values) if old else Session(key, host=host, **values)
    except TypeError as error:
        raise ValueError(f"a session is incomplete: {error}") from None
    for finding in chain(session.findings, *(subagent.findings for subagent in session.subagents)):
        if finding.kind not in SEVERITY:
            raise ValueError(f"a finding of the unknown kind {finding.kind[:40]!r}")
    return session
