"""Small phrases that several views share."""

import re
from pathlib import Path
from typing import NamedTuple

from rich.cells import cell_len

from gatewatch.model.gate import Gate
from gatewatch.model.session import Session, short_id
from gatewatch.model.setup import HookDef
from gatewatch.text import one_line
from gatewatch.times import short_duration
from gatewatch.tui.paint import cut, share
from gatewatch.tui.spans import Span, Tone

_OWNER_AND_RULE = re.compile(r"([\w@.-]+)(/|: )(.+)")
HUNG_SECONDS = 5
"""A hook that has run this long is shown as running."""


def number(value: int | None, tone: Tone = "plain") -> Span:
    """Zero is dim, and what is not known is a dash."""
    return Span(f"{value:,}", tone) if value else Span("-" if value is None else "0", "muted")


def latency(seconds: float | None) -> Span:
    if seconds is None:
        return Span("-", "muted")
    if seconds < 1:
        return Span(f"{seconds * 1000:.0f}ms")
    return Span(
        f"{seconds:.1f}s" if seconds < 60 else short_duration(seconds), "attention" if seconds >= 10 else "plain"
    )


def running_for(gate: Gate, now: float) -> float:
    """How long its oldest call has been running, once that is worth showing."""
    longest = max((now - run.since for run in gate.running), default=0.0)
    return longest if longest >= HUNG_SECONDS else 0.0


class FarHome(NamedTuple):
    """Another host, whose home folder is not known here."""

    name: str


Home = Path | FarHome


def home_of(own: Path, host: str | None) -> Home:
    return FarHome(host) if host else own


def short_path(path: str, home: Home, project: str = "") -> str:
    """`~/shop` here, and `build:/home/dev/shop` elsewhere."""
    if project and path.startswith(project + "/") and project != str(home):
        return path[len(project) + 1 :]
    if isinstance(home, FarHome):
        return path and f"{home.name}:{path}"
    return "~" + path[len(str(home)) :] if (path + "/").startswith(f"{home}/") else path


def source_of(definition: HookDef | None, home: Home, project: str = "") -> str:
    if definition is None:
        return ""
    path = short_path(definition.source, home, project)
    if definition.plugin:
        return f"plugin {definition.plugin}, {path}"
    return f"managed policy, {path}" if definition.scope == "managed" else path


def gate_name(gate: Gate, width: int = 1000) -> list[Span]:
    """`Stop review.sh`, or `Bash guard.sh` for a hook that refuses one tool."""
    where = gate.tools[0] if len(gate.tools) == 1 and gate.event == "PreToolUse" else gate.event
    where = "Stop" if where == "SubagentStop" else where  # Its row says whose it is.
    return placed_name(where, gate.label, width)


def placed_name(where: str, label: str, width: int) -> list[Span]:
    """In too little room, the event or tool goes before any of the name does."""
    if cell_len(f"{where} {label}") <= width:
        return [Span(f"{where} ", "muted"), Span(label)]
    return [Span(short_label(label, width))]


def short_label(label: str, width: int) -> str:
    """The rule tells a plugin's gates apart, so `hookify/warn-rm` loses letters of the plugin too."""
    label = one_line(label)
    if not (parts := _OWNER_AND_RULE.fullmatch(label)):
        return cut(label, width)
    owner, between, rule = parts.groups()
    first, second = share([cell_len(owner), cell_len(rule)], width - len(between))
    return f"{cut(owner, first)}{between}{cut(rule, second)}"


def subagent_title(session: Session, subagent: str) -> str:
    return next((each.title for each in session.subagents if each.id == subagent and each.title), short_id(subagent))
