"""The report as Markdown, and as a JSON document."""

import re
from typing import Any

import msgspec

from gatewatch.report.model import Report
from gatewatch.report.sections import headline, night_sections, session_sections, summary, timeline_row
from gatewatch.times import iso

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@]|(?<=\w):(?=//)|(?<=www)\.")
_TIMES = frozenset({"time", "since", "until", "last_activity"})


def markdown(report: Report) -> str:
    lines = ["# gatewatch report", "", headline(report)]
    for section in (summary(report), *session_sections(report), *night_sections(report)):
        table = [_row(section.headers), "|---" * len(section.headers) + "|", *map(_row, section.rows)]
        lines += ["", f"## {section.title}", "", *(table if section.rows else ["None."])]
    lines += ["", "## Timelines"] if report.sessions else []
    for session in report.sessions:
        lines += ["", f"### {_literal(session.title)} ({session.outcome})", ""]
        for entry in session.timeline:
            time, kind, text = map(_literal, timeline_row(report, entry))
            lines.append(f"- {time} **{kind}** {text}".rstrip())
        if session.command:
            lines += ["", "To fix it:", "", f"    {session.command}"]
    return "\n".join(lines)


def _row(cells: tuple[str, ...]) -> str:
    return f"| {' | '.join(map(_literal, cells))} |"


def _literal(text: str) -> str:
    """A transcript's words must not become links, images, HTML or table cells."""
    return _MARKUP.sub(r"\\\g<0>", text)


def document(report: Report) -> Any:
    return _with_iso_times(msgspec.to_builtins(report))


def _with_iso_times(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_iso_times(item) for item in value]
    if isinstance(value, dict):
        return {key: iso(item) if key in _TIMES else _with_iso_times(item) for key, item in value.items()}
    return value
