"""A plan as the confirm dialog shows it."""

from collections.abc import Sequence
from pathlib import Path

from gatewatch.control.requests import Preview
from gatewatch.text import plural
from gatewatch.tui.hosts.wording import listed
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone

_CALLS_ON_TOP = 2
_LINES_ON_TOP = 4
_HOSTS_ON_TOP = 6
_LETTERS_ON_TOP = 220


def _start_of(call: str) -> str:
    start = "\n".join(call[:_LETTERS_ON_TOP].split("\n")[:_LINES_ON_TOP])
    return call if start == call else f"{start}… ({plural(len(call) - len(start), 'more character')}, in full below)"


def describe(plan: Preview, home: Path, hosts: Sequence[str | None] = ()) -> list[Paragraph]:
    """What is let through and what is warned of must not be left below the fold."""
    calls = list(dict.fromkeys(plan.calls.values()))
    on_top = list(map(_start_of, calls[:_CALLS_ON_TOP]))
    on_top += [f"and {len(calls) - _CALLS_ON_TOP} more, below"] * (len(calls) > _CALLS_ON_TOP)
    parts: list[tuple[str, Tone, list[str]]] = [
        ("Reaches", "muted", plan.reach),
        ("Changes", "muted", plan.changes),
        ("Warning", "attention", plan.warnings),
    ]
    if calls or len(plan.reach) + len(plan.changes) > 4:
        parts.insert(0, parts.pop())
    if not any(hosts):
        parts = [(label, tone, [line.replace(f" {home}/", " ~/") for line in lines]) for label, tone, lines in parts]
    parts = [("Call", "strong", on_top), *parts, ("In full", "muted", [each for each in calls if each not in on_top])]
    if hosts:
        parts.insert(0, ("Hosts" if hosts[1:] else "Host", "strong", [listed(hosts, _HOSTS_ON_TOP)]))
    text: list[Paragraph] = []
    for label, tone, lines in parts:
        for number, line in enumerate(lines):
            text.append(Hanging([Span(f"{'' if number else label:<8}", tone), Span("• ", "muted")], line))
    return [*text, ""]
