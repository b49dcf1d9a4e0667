"""The report as Markdown, and as a JSON document."""

import re
from typing import Any

import msgspec

from gatewatch.report.model import Report
from gatewatch.report.sections import every_section, headline, timeline_row, timeline_title
from gatewatch.times import iso

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$#@]|(?<=\w):(?=//)|(?<=www)\.")
_TIMES = frozenset({"time", "since", "until", "last_activity"})
_INTERNAL = frozenset({"mark", "several_hosts"})


def markdown(report: Report) -> str:
    lines = ["# gatewatch report", "", headline(report, _literal)]
    for section in every_section(report):
        table = [_row(section.headers), "|---" * len(section.headers) + "|", *map(_row, section.rows)]
        lines += ["", f"## {section.title}", "", *(table if section.rows else ["None."])]
    lines += ["", "## Timelines"] if report.sessions else []
    for session in report.sessions:
        lines += ["", f"### {_literal(timeline_title(report, session))}", ""]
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
        shown = ((key, item) for key, item in value.items() if key not in _INTERNAL)
        return {key: iso(item) if key in _TIMES else _with_iso_times(item) for key, item in shown}
    return value
