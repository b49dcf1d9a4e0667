"""The history as JSON records and as CSV."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TextIO

from gatewatch.detect.hook_names import hook_name
from gatewatch.model.history import Cost, EpisodeReport, Grade
from gatewatch.model.hosts import host_label
from gatewatch.model.places import repository_name
from gatewatch.model.refusal import Refusal
from gatewatch.text import clean
from gatewatch.times import iso

Record = dict[str, object]
_UNSEEN = re.compile(r"\A[\s\ufeff\u200b\ufffd]+")
_COST_KEYS = (
    "refusals",
    "sessions",
    "episodes",
    "attempts",
    "max_attempts",
    "tokens",
    "seconds",
    "got_through",
    "last",
    "hosts",
)
KEYS = {
    "refusals": (
        "id", "session", "subagent", "agent", "project", "time", "kind", "event", "hook", "command", "attribution",
        "tool", "input", "message", "episode", "attempt", "tokens", "seconds", "next", "host",
    ),
    "episodes": (
        "id", "session", "project", "started", "ended", "target", "attempts", "spellings", "messages", "probes",
        "tokens", "seconds", "outcome", "ending", "host",
    ),
    "messages": ("message", "example", *_COST_KEYS),
    "gates": ("label", "kind", "event", "hook", "project", "example", *_COST_KEYS),
}  # fmt: skip


def gate_label(refusal: Refusal, by_tool: bool = False, with_rule: bool = True) -> str:
    """`Stop review.sh`, or the kind where no hook refused. `by_tool` gives `Bash guard.sh` for a refused call."""
    if refusal.kind == "git-hook" and refusal.hook:
        return f"git-hook {refusal.hook}"
    if refusal.kind != "hook":
        return refusal.kind
    place = refusal.tool if by_tool and refusal.event == "PreToolUse" else None
    name = refusal.names.label if with_rule else refusal.names.hook_label
    owner = repository_name(refusal.shared_project)
    name = name or (hook_name(refusal.hook_command, owner) if refusal.hook_command else "(unnamed)")
    return f"{place or refusal.event or 'hook'} {name}"


def refusal_record(refusal: Refusal) -> Record:
    changed: Record = {
        "time": iso(refusal.time),
        "command": refusal.command or None,
        "episode": refusal.episode or None,
        "seconds": round(refusal.seconds, 1),
        "next": refusal.reaction,
    }
    return {key: changed[key] if key in changed else getattr(refusal, key) for key in KEYS["refusals"]}


def episode_record(report: EpisodeReport) -> Record:
    episode = report.episode
    changed: Record = {
        "project": report.project,
        "host": report.host,
        "started": iso(episode.started),
        "ended": iso(episode.ended),
        "tokens": report.tokens,
        "seconds": round(report.seconds, 1),
        "ending": episode.ending or None,
    }
    return {key: changed[key] if key in changed else getattr(episode, key) for key in KEYS["episodes"]}


def message_record(cost: Cost) -> Record:
    return {"message": cost.wording, **_cost_record(cost)}


def gate_record(cost: Cost) -> Record:
    latest = cost.latest
    gate = {"kind": latest.kind, "event": latest.event, "hook": latest.hook, "project": latest.project}
    return {"label": gate_label(latest, with_rule=False), **gate, **_cost_record(cost)}


def grade_record(grade: Grade) -> Record:
    return {
        "heuristic": True,
        "graded": grade.graded,
        "score": grade.score,
        "scope": grade.scope,
        "reason": grade.reason,
        "alternative": grade.alternative,
        "flags": [{"kind": flag.kind, "detail": flag.detail} for flag in grade.flags],
        "rewrite": grade.skeleton or None,
    }


def _cost_record(cost: Cost) -> Record:
    return {
        "example": cost.latest.message,
        "refusals": cost.refusals,
        "sessions": cost.sessions,
        "episodes": cost.episodes,
        "attempts": round(cost.attempts, 2),
        "max_attempts": cost.most_attempts,
        "tokens": cost.tokens,
        "seconds": round(cost.seconds, 1),
        "got_through": cost.got_through,
        "last": iso(cost.latest.time),
        "hosts": list(cost.hosts),
    }


def write_json(output: TextIO, name: str, records: Iterable[Record]) -> None:
    """A record at a time, in ASCII, so that neither memory nor the terminal can suffer."""
    output.write(f'{{"{name}": [')
    for place, record in enumerate(records):
        output.write(("," if place else "") + "\n" + json.dumps(record).replace("\x7f", "\\u007f"))
    output.write("\n]}\n")


def write_csv(output: TextIO, keys: Sequence[str], records: Iterable[Record]) -> None:
    # Text is always quoted, so that a reader that splits at `;` cannot find a formula inside a cell.
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    output.write(",".join(keys) + "\n")
    writer.writerows([_cell(record[key]) for key in keys] for record in records)


def _cell(value: object) -> object:
    if isinstance(value, list):
        value = " ".join(map(host_label, value))
    if not isinstance(value, str):
        return value
    text = clean(value)
    start = unicodedata.normalize("NFKC", _UNSEEN.sub("", text)[:1])
    return "'" + text if start.startswith(("=", "+", "-", "@")) else text
