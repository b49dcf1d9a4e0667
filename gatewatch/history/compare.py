"""Counts tool calls and refusals in each run of a group of transcripts or stream-json logs."""

import glob
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from gatewatch import events
from gatewatch.agents.registry import AGENTS
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.errors import UsageError

_SUFFIXES = (".jsonl", ".jsonl.zst", ".ndjson", ".json", ".log")


class Run(Struct):
    """One session, with its subagents."""

    session: str
    file: str
    tool_calls: int = 0
    refusals: int = 0
    tokens: int = 0


class Group(Struct):
    name: str
    runs: list[Run]
    damaged: dict[str, int]
    """Lines that were skipped, by file."""
    ignored: list[str]
    """Files that hold no run."""


class _Thread(Struct):
    file: str
    calls: set[str] = set()
    refusals: set[str] = set()
    tokens: int = 0
    replied: bool = False


def read_group(spec: str) -> Group:
    """`spec` is `[NAME=]PATH[,PATH...]`, where a path is a file, a folder or a glob."""
    name, files = _parse(spec)
    group = Group(name, [], {}, [])
    threads: dict[tuple[str, str | None], _Thread] = {}
    for file in files:
        found = _read(file, group)
        if not found:
            group.ignored.append(file)
        for (session, subagent), thread in found.items():
            # A transcript and a log may tell of one thread, a subagent under two names; the fuller is believed.
            key = session, subagent and min(thread.calls, default=subagent)
            threads[key] = max(threads.get(key, thread), thread, key=lambda one: (len(one.calls), len(one.refusals)))
    runs: dict[str, Run] = {}
    for (session, _), thread in sorted(threads.items(), key=lambda item: item[0][1] is not None):
        run = runs.setdefault(session, Run(session, thread.file))
        run.tool_calls += len(thread.calls)
        run.refusals += len(thread.refusals)
        run.tokens += thread.tokens
    if not runs:
        logs = "".join(f", or logs of `{agent.stream_command}`" for agent in AGENTS if agent.stream_command)
        raise UsageError(f"{spec}: no run found; give transcripts{logs}")
    group.runs = list(runs.values())
    return group


def _parse(spec: str) -> tuple[str, list[str]]:
    name, paths = spec, [spec]
    if not os.path.exists(spec):
        label, _, rest = spec.partition("=")
        name, listed = (label or rest, rest) if rest and "/" not in label else (spec, spec)
        paths = [listed] if os.path.exists(listed) else [path for path in listed.split(",") if path]
    return name, list(dict.fromkeys(file for path in paths for file in _files(os.path.expanduser(path))))


def _files(path: str) -> Iterator[str]:
    matches = [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
    if not matches:
        raise UsageError(f"{path}: no such file or folder; write a group as [NAME=]PATH[,PATH...]")
    for match in matches:
        if os.path.isdir(match):
            yield from _logs_in(Path(match))
        elif match == path or not _may_hold_credentials(Path(match)):
            yield match
            yield from _logs_in(Path(match.removesuffix(".jsonl"), "subagents"))


def _logs_in(folder: Path) -> list[str]:
    named = (file for file in folder.rglob("*") if file.name.endswith(_SUFFIXES) and ".meta" not in file.suffixes)
    return sorted(str(file) for file in named if not _may_hold_credentials(file) and file.is_file())


def _may_hold_credentials(file: Path) -> bool:
    """A client's own folder has such files beside its transcripts."""
    return file.suffix == ".key" or (file.suffix == ".json" and file.name.startswith((".", "auth", "cred", "settings")))


def _read(file: str, group: Group) -> dict[tuple[str, str | None], _Thread]:
    threads: dict[tuple[str, str | None], _Thread] = {}
    thread = _Thread(file)
    whole = TranscriptEnd(file, window=sys.maxsize)
    try:
        for event in whole.read():
            if isinstance(event, events.Thread):
                thread = threads.setdefault((event.session, event.subagent), _Thread(file))
            else:
                _count(thread, event)
    except OSError as error:
        raise UsageError(f"{file}: cannot be read ({error.strerror or error})") from None
    found = {key: thread for key, thread in threads.items() if thread.replied or thread.refusals}
    if found and (skipped := whole.cursor.damaged + whole.cursor.oversized):
        group.damaged[file] = skipped
    return found


def _count(thread: _Thread, event: events.Event) -> None:
    if isinstance(event, events.ToolCall):
        thread.calls.add(event.id)
    elif isinstance(event, events.Refused):
        thread.refusals.add(event.id)
    elif isinstance(event, events.Reply | events.Usage):
        thread.tokens += event.tokens
        thread.replied = True
