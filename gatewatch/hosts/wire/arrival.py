"""Makes what a far host sends fit for this end: plain text of a bounded size, this clock, and the host's name."""

import re
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from msgspec import Struct

from gatewatch.hosts.wire.clocks import is_time, shifted
from gatewatch.model.checks import Check
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.hosts import host_flag
from gatewatch.model.session import Question, Session
from gatewatch.model.snapshot import Incident, Notice, Snapshot
from gatewatch.model.supervisors import Supervisor
from gatewatch.report.model import SessionReport
from gatewatch.text import without_controls

Value = TypeVar("Value")

_LONGEST_TEXT = 200_000
_DEEPEST = 64
_LARGEST = 2**53
_ADVICE: dict[type, tuple[str, ...]] = {
    Finding: ("action", "explanation", "command"),
    Incident: ("command",),
    Session: ("offers",),
    Gate: ("offers", "remedy"),
    Question: ("why_not_allow",),
    Notice: ("text",),
    Grant: ("cause",),
    Supervisor: ("warnings", "why_not_restart"),
    SessionReport: ("command",),
    Check: ("text",),
}
"""gatewatch's own words, which may name a command that is meant for that host."""
_COMMAND = re.compile(r"(?<=`)gatewatch(?: [a-z][^`\n]*)(?=`)|\Agatewatch [a-z][^`\n]*(?<![.:])\Z")


def addressed(text: str, host: str) -> str:
    """With `--host` on each gatewatch command that it is, or that it quotes."""
    return _COMMAND.sub(lambda found: found[0] if " --host " in found[0] else found[0] + host_flag(host), text)


def _as_asked(value: Any, depth: int) -> Any:
    """A call that waits to be allowed keeps its text, which is shown through `visible` as that of any session is."""
    if isinstance(value, list | dict) and depth >= _DEEPEST:
        return "… (nested too deeply to be shown)"
    if isinstance(value, list):
        return [_as_asked(each, depth + 1) for each in value]
    if isinstance(value, dict):
        return {key: _as_asked(each, depth + 1) for key, each in value.items()}
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value


@dataclass(frozen=True)
class Arrival:
    host: str
    clock_ahead: float

    def take(self, value: Value) -> Value:
        return cast(Value, self._value(value, advice=False))

    def advice(self, value: Value) -> Value:
        return cast(Value, self._value(value, advice=True))

    def field(self, kind: type, name: str, value: Any) -> Any:
        if name == "host":
            return self.host
        if is_time(name):
            return shifted(name, value, -self.clock_ahead)
        if kind is Snapshot and name == "progress" and value:  # A bar is drawn from their ratio.
            whole = max(1, min(value[1], _LARGEST))
            return max(0, min(value[0], whole)), whole
        if kind is Question and name == "input":
            return _as_asked(value, 0)
        return self._value(value, name in _ADVICE.get(kind, ()))

    def _value(self, value: Any, advice: bool) -> Any:
        if not value:
            return value
        if isinstance(value, str):
            more = len(value) - _LONGEST_TEXT
            text = f"{value[:_LONGEST_TEXT]}… ({more:,} more characters are not shown)" if more > 0 else value
            text = text if text.isprintable() else without_controls(text)
            return addressed(text, self.host) if advice and "gatewatch " in text else text
        if type(value) in (int, float):
            return type(value)(max(-_LARGEST, min(value, _LARGEST)))
        if isinstance(value, Struct):
            kind = type(value)
            return kind(*(self.field(kind, name, getattr(value, name)) for name in value.__struct_fields__))
        if isinstance(value, list | tuple):
            return type(value)(self._value(each, advice) for each in value)
        if isinstance(value, dict):
            return {self._value(key, False): self._value(each, advice) for key, each in value.items()}
        return value
