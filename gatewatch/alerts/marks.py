"""A session's gates as they stood when its alert went out, and whether they have passed since."""

import msgspec

from gatewatch.model.gate import Gate
from gatewatch.model.session import Session


class Mark(msgspec.Struct, array_like=True):
    key: str
    refusals: int
    last_pass: float
    last_bypass: float
    started: float = 0.0
    """Of its session. A far host's times all move together when its clock is measured again."""
    host: str | None = None


_MARKS = msgspec.msgpack.Decoder(list[Mark])


def encoded(session: Session | None, gates: list[Gate]) -> bytes | None:
    if not (session and gates):
        return None
    where = session.started, session.host
    return msgspec.msgpack.encode(
        [Mark(it.key, it.blocks + it.crashes, it.last_pass, it.last_bypass, *where) for it in gates]
    )


def decoded(marks: bytes | None) -> list[Mark]:
    """Damaged marks are none: they clear nothing, and are taken anew while the trigger lasts."""
    try:
        return _MARKS.decode(marks) if marks else []
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return []


def passed(session: Session, marks: list[Mark]) -> list[Gate]:
    """The gates, if each has really passed. Marks are compared, not times, so that no clock can fake it."""

    def moved(time: float, marked: float, mark: Mark) -> bool:
        shift = session.started - mark.started if mark.started and (session.host or mark.host) else 0.0
        return time != marked and not (shift and abs(time - marked - shift) < 1e-4)

    pairs = [(gate, mark) for mark in marks if (gate := session.gate(mark.key))]
    for gate, mark in pairs:
        behind = gate.blocks + gate.crashes < mark.refusals  # This snapshot is older than the alert.
        bypassed = moved(gate.last_bypass, mark.last_bypass, mark) and gate.last_bypass >= gate.last_pass
        if behind or bypassed or gate.streak or gate.crash_streak:
            return []
    any_passed = any(moved(gate.last_pass, mark.last_pass, mark) for gate, mark in pairs)
    return [gate for gate, _ in pairs] if any_passed and len(pairs) == len(marks) else []
