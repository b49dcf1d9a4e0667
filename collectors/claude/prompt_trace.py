"""Finds the call behind a prompt in its transcript, and what became of it. The hook's input has no call id."""

import os
from pathlib import Path

import orjson
from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import blocks_of, text_of
from gatewatch.collectors.claude.prompt_files import Asking
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.transcript_end import records_with
from gatewatch.masking import mask_within
from gatewatch.system.files import read_regular
from gatewatch.times import parse_timestamp

_PATHS = ("file_path", "notebook_path", "path")


class Trace(Struct, frozen=True):
    call: str = ""
    """Empty if the transcript does not show which it is."""
    over: bool = False
    """The call has its result, or the agent has gone on."""
    decision: str = ""
    """`allow` or `deny`, if a PermissionRequest hook is recorded to have decided."""
    error: str = ""
    tells_who: bool = True
    """False where the client records no hook's decision, as 2.1.238 in a subagent."""


def _is_same(given: Record, cwd: str, asked: Record) -> bool:
    """The hook is given absolute paths, and fields that the client has filled in."""
    for name, value in given.items():
        if name in _PATHS and type(value) is str:
            value = os.path.normpath(os.path.join(cwd, os.path.expanduser(value)))
        if asked.get(name) not in (value, given[name]) and asked.get(name) != mask_within(value):
            return False
    return True


def trace(asking: Asking, call: str = "") -> Trace:
    """With `call`, that one is followed. Otherwise it is the first alike that was open when the hook began."""
    results, decisions = dict[str, tuple[Record, Record]](), dict[str, str]()
    uses, later, reply = list[tuple[Record, str]](), set[str](), None
    for record in records_with(asking.transcript, "tool"):
        results |= {text_field(block, "tool_use_id"): (record, block) for block in blocks_of(record, "tool_result")}
        if (attached := table_of(record.get("attachment"))).get("type") == "hook_permission_decision":
            decisions[text_field(attached, "toolUseID")] = text_field(attached, "decision")
        if not (blocks := blocks_of(record, "tool_use")):
            continue
        message = text_field(record["message"], "id")
        if parse_timestamp(record.get("timestamp")) > asking.time:
            later.add(message)
        elif reply in (None, message):
            reply = message
            uses[:0] = [(block, text_field(record, "cwd")) for block in blocks if block.get("name") == asking.tool]
        else:
            break

    def was_open(use: str) -> bool:
        return use not in results or parse_timestamp(results[use][0].get("timestamp")) >= asking.time

    alike = [text_field(use, "id") for use, cwd in uses if _is_same(table_of(use.get("input")), cwd, asking.input)]
    possible = list(filter(was_open, alike or [text_field(use, "id") for use, _ in uses]))
    # A gate may have rewritten the input. Then only commands, which ask in turn, can be told apart.
    if not call and possible and (alike or len(possible) == 1 or asking.tool == "Bash"):
        call = possible[0]
    if call not in results:
        return Trace(call, bool(later - {reply}) or bool(alike and not call), decisions.get(call, ""))
    record, block = results[call]
    error = text_of(block.get("content")) if block.get("is_error") is True else ""
    return Trace(call, True, decisions.get(call, ""), error, not asking.subagent or "permissionDecision" in record)


def in_foreground(subagent_transcript: str, parent_transcript: str) -> bool:
    """Whether the call that started this subagent still waits for it."""
    meta = orjson.loads(read_regular(Path(subagent_transcript).with_suffix(".meta.json")))
    if meta.get("requestShape") == "background":
        return False
    found = list(records_with(parent_transcript, call := meta["toolUseId"]))
    began = any(use.get("id") == call for record in found for use in blocks_of(record, "tool_use"))
    return began and all(end.get("tool_use_id") != call for record in found for end in blocks_of(record, "tool_result"))
