"""Searches a whole session for a sign that the agent has read the playbook or used a named skill."""

import contextlib
import io
import os
import re
import time
from collections.abc import Iterator

from gatewatch.agents.claude.nudges.memory import Memory
from gatewatch.collectors.base import Parser, Record
from gatewatch.collectors.claude.formats import TranscriptFormat
from gatewatch.collectors.claude.hook_call import SKILL_SIGNS, file_attached, skill_called, skill_typed
from gatewatch.collectors.records import records
from gatewatch.collectors.transcript_end import events_of
from gatewatch.config.overnight import NudgesConfig
from gatewatch.events import Refused, ToolCall, ToolResult
from gatewatch.system.files import open_regular

_CHUNK = 1 << 20
_LONGEST_LINE = 1 << 24
_SECONDS = 2.0
_READER = r"(?:^|[\s;&|(/])(?:cat|head|tail|less|more|bat|nl|sed(?![^;&|]*\s-i))\s[^;&|>\n]*?"


def search(transcript: str, config: NudgesConfig, memory: Memory) -> bool:
    """Carry on where the last search stopped, and set `memory.helped`. False if time ran out first."""
    signs = [os.path.basename(config.playbook).encode()] if config.skip_after_reading else []
    signs += SKILL_SIGNS if config.skills else ()
    parser, deadline = TranscriptFormat().parser(transcript, None), time.monotonic() + _SECONDS
    for chunk in _chunks(transcript, memory.searched) if signs else ():
        if time.monotonic() > deadline:
            return False
        if _holds(chunk, signs, memory):
            lines = (line for line in chunk.split(b"\n") if _holds(line, signs, memory))
            if any(_helps(record, parser, config, memory) for line in lines for record in records(line)):
                memory.helped = True
                break
        memory.searched += chunk.rfind(b"\n") + 1 if len(chunk) < _LONGEST_LINE else len(chunk)
    return True


def _chunks(path: str, start: int) -> Iterator[bytes]:
    with contextlib.suppress(FileNotFoundError), io.BufferedReader(open_regular(path)) as file:
        file.seek(start)
        while chunk := file.read(_CHUNK):
            yield chunk + file.readline(_LONGEST_LINE)


def _holds(data: bytes, signs: list[bytes], memory: Memory) -> bool:
    return any(sign in data for sign in signs) or any(call.encode() in data for call in memory.reads)


def _helps(record: Record, parser: Parser, config: NudgesConfig, memory: Memory) -> bool:
    for event in events_of([record], parser):
        if isinstance(event, ToolCall) and _would_help(event, config):
            memory.reads.add(event.id)
        elif isinstance(event, ToolResult | Refused) and event.call in memory.reads:
            memory.reads.remove(event.call)
            if isinstance(event, ToolResult) and event.ran and not event.failed:
                return True
    return _is_named(skill_typed(record), config) or _is_playbook(file_attached(record), config)


def _would_help(call: ToolCall, config: NudgesConfig) -> bool:
    if call.shell:
        name = re.escape(os.path.basename(config.playbook))
        return config.skip_after_reading and bool(re.search(rf"{_READER}(?<![\w.-]){name}(?![\w.-])", call.input))
    return (not call.writes and _is_playbook(call.path, config)) or _is_named(
        skill_called(call.tool, call.input), config
    )


def _is_playbook(path: str, config: NudgesConfig) -> bool:
    """By its ending, so that a worktree's copy counts."""
    playbook = os.path.normpath(os.path.expanduser(config.playbook)).lstrip("/")
    return config.skip_after_reading and f"/{os.path.normpath(path)}".endswith(f"/{playbook}")


def _is_named(skill: str, config: NudgesConfig) -> bool:
    """A plugin's skill is `plugin:skill`, and either spelling names it."""
    return skill in config.skills or skill.rpartition(":")[2] in config.skills
