"""Compares what is wrong now with what an audience has been told. Pure."""

from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from gatewatch.alerts import message
from gatewatch.alerts.triggers import Trigger
from gatewatch.config.overnight import AlertsConfig
from gatewatch.model.alerts import Alert
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.store.alerts import Told
from gatewatch.store.bypass_windows import BypassWindow, in_force

_KEEP = 30 * 86400

EndedWindows = Callable[[float], list[BypassWindow]]
"""Those that have ended since a time."""


class _Mark(msgspec.Struct, array_like=True):
    """A gate as it stood when its alert went out."""

    key: str
    refusals: int
    last_pass: float
    last_bypass: float


_MARKS = msgspec.msgpack.Decoder(list[_Mark])


@dataclass(frozen=True)
class Situation:
    snapshot: Snapshot
    triggers: list[Trigger]
    ripe: Callable[[Trigger, float], bool]
    snoozed: set[str]
    config: AlertsConfig


@dataclass
class Decision:
    alerts: list[Alert] = field(default_factory=list)
    save: list[Told] = field(default_factory=list)
    forget: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.save or self.forget)


def decide(situation: Situation, told: dict[str, Told], windows: EndedWindows) -> Decision:
    now, result = situation.snapshot.time, Decision()
    groups: dict[str, list[Trigger]] = {}
    for trigger in situation.triggers:
        if trigger.session_id not in situation.snoozed:
            groups.setdefault(trigger.group, []).append(trigger)
    for group in groups.values():
        _announce(situation, group, told, result)
    present = {trigger.occurrence for trigger in situation.triggers}
    gone = [row for row in told.values() if row.occurrence not in present]
    _clear(situation, [row for row in gone if row.gates], told, windows, result)
    result.alerts = list(dict.fromkeys(result.alerts))  # One pass can clear both a storm and its override.
    if situation.snapshot.progress is None:
        shown = {session.id for session in situation.snapshot.sessions}
        result.forget = [row.occurrence for row in gone if now - row.told > _KEEP and row.session not in shown]
    return result


def _announce(situation: Situation, group: list[Trigger], told: dict[str, Told], result: Decision) -> None:
    now, config = situation.snapshot.time, situation.config
    known = [(trigger, told[trigger.occurrence]) for trigger in group if trigger.occurrence in told]
    new = [trigger for trigger in group if trigger.occurrence not in told]
    quiet_for = now - max((row.told for _, row in known), default=0.0)
    live = [(trigger, row) for trigger, row in known if not trigger.session or trigger.session.alive]
    if any(situation.ripe(trigger, now) for trigger in new) and not (live and quiet_for < config.group):
        result.alerts.append(message.trouble(new, now, reminder=False))
        result.save += [
            Told(trigger.occurrence, trigger.session_id, trigger.group, now, 0, _marks(trigger.gates))
            for trigger in new
        ]
    elif config.remind and quiet_for >= config.remind and any(row.reminders < config.reminders for _, row in live):
        result.alerts.append(message.trouble([trigger for trigger, _ in live], now, reminder=True))
        result.save += [row._replace(told=now, reminders=row.reminders + 1) for _, row in live]
    else:
        result.save += [mended for trigger, row in known if (mended := _mended(trigger, row, now)) != row]


def _mended(trigger: Trigger, row: Told, now: float) -> Told:
    """Follow a clock that has stepped back, and gates that have since been named or have joined in."""
    if row.told > now + 60:  # Another watcher's snapshot may be a little newer than this one.
        row = row._replace(told=now)
    if row.gates is not None and {gate.key for gate in trigger.gates} - {mark.key for mark in _decoded(row.gates)}:
        row = row._replace(gates=_marks(trigger.gates), incident=trigger.group)
    return row


def _marks(gates: list[Gate]) -> bytes | None:
    marks = [_Mark(gate.key, gate.blocks + gate.crashes, gate.last_pass, gate.last_bypass) for gate in gates]
    return msgspec.msgpack.encode(marks) if marks else None


def _decoded(marks: bytes) -> list[_Mark]:
    """Damaged marks are none: they clear nothing, and are taken anew while the trigger lasts."""
    try:
        return _MARKS.decode(marks)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return []


def _clear(
    situation: Situation, rows: list[Told], told: dict[str, Told], windows: EndedWindows, result: Decision
) -> None:
    sessions = {session.id: session for session in situation.snapshot.sessions} if rows else {}
    passed: dict[str, list[tuple[Told, Session, list[Gate]]]] = {}
    for row in rows:
        session = sessions.get(row.session)
        gates = _passed(session, _decoded(row.gates)) if session and row.gates else []
        if any(_was_opened(gate, row.session, situation.snapshot.grants, windows) for gate in gates):
            # Without the shim's log, a gate that is held open seems to pass. Only a later pass will count.
            result.save.append(row._replace(gates=_marks(gates)))
        elif session and gates:
            passed.setdefault(row.incident, []).append((row, session, gates))
    for incident, members in passed.items():
        held = [trigger for trigger in situation.triggers if trigger.group == incident and trigger.occurrence in told]
        if any(not trigger.over and trigger.session for trigger in held):
            continue  # Sessions that are still trying will share the news.
        result.save += [row._replace(gates=None) for row, _, _ in members]
        if heard := [(session, gates) for _, session, gates in members if session.id not in situation.snoozed]:
            others = {row.session for row in told.values() if row.incident == incident and row.gates}
            others &= sessions.keys() - {session.id for _, session, _ in members}
            result.alerts.append(message.cleared(heard, len(others), situation.snapshot.time))


def _was_opened(gate: Gate, session: str, grants: list[Grant], windows: EndedWindows) -> bool:
    own = [grant for grant in grants if grant.opens_a_gate and grant.reaches(session)]
    if any(grant.supervisor or _is_named(gate, grant.label) for grant in own):
        return True
    # A gate that was known by inference loses its label while its entry is out of the settings.
    return any(
        window.covers(gate.event, gate.last_pass) and (gate.definition is None or _is_named(gate, window.gate))
        for window in (*in_force(grants), *windows(gate.last_pass))
    )


def _is_named(gate: Gate, title: str) -> bool:
    return any(name in title for name in gate.names)


def _passed(session: Session, marks: list[_Mark]) -> list[Gate]:
    """The gates, if each has really passed. Marks are compared, not times, so that no clock can fake it."""
    pairs = [(gate, mark) for mark in marks if (gate := session.gate(mark.key))]
    for gate, mark in pairs:
        behind = gate.blocks + gate.crashes < mark.refusals  # This snapshot is older than the alert.
        bypassed = gate.last_bypass != mark.last_bypass and gate.last_bypass >= gate.last_pass
        if behind or bypassed or gate.streak or gate.crash_streak:
            return []
    moved = any(gate.last_pass != mark.last_pass for gate, mark in pairs)
    return [gate for gate, _ in pairs] if moved and len(pairs) == len(marks) else []
