"""Makes again the input that Claude Code gave a hook, from the transcript as it was at that moment.

No file records `context_window`, `duration_ms`, `permission_suggestions`, `command_source`, an `env` in inline
`--settings` or a plugin's secret options, so a test lacks them. `background_tasks` and `session_crons` are empty.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import dropwhile
from uuid import NAMESPACE_OID, uuid5

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import blocks_of, text_of
from gatewatch.collectors.claude.recent import tool_use
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.stops import stop_fields
from gatewatch.collectors.transcript_end import records_with
from gatewatch.events import Refused
from gatewatch.hook_events import holds, is_per_tool, namesakes
from gatewatch.model.session import Session
from gatewatch.system.files import read_regular
from gatewatch.times import parse_timestamp

_WITHOUT_MODE = ("TaskCreated", "TaskCompleted", "PreCompact")


def hook_input(session: Session, subagent: str | None, refusal: Refused) -> Record | None:
    """None where the transcript does not hold enough."""
    path, event, time = session.files.get(subagent or "", ""), refusal.event or "", refusal.time
    if refusal.effect == "wake" and holds(event) != "stop" and not refusal.call:
        return None
    main = session.files.get("", path)
    given: Record = {"session_id": session.id, "transcript_path": main}
    given["cwd"] = _latest(path, "cwd", time) or session.project
    if holds(event) == "prompt" and refusal.id:  # A refused prompt has an id of its own, which is not recorded.
        given["prompt_id"] = str(uuid5(NAMESPACE_OID, refusal.id))
    elif prompt := _latest(path, "promptId", time) or _latest(main, "promptId", time):
        given["prompt_id"] = prompt
    if event not in _WITHOUT_MODE:
        given["permission_mode"] = _latest(main, "permissionMode", time) or "default"
    if subagent:
        given |= {"agent_id": subagent, "agent_type": _agent_type(path)}
    if event not in _WITHOUT_MODE and holds(event) != "prompt":
        # The clients that record these also give them to hooks.
        given |= {"effort": {"level": effort}} if (effort := _latest(path, "effort", time)) else {}
        given |= {"model": model} if (model := _latest(path, "requestedModel", time)) else {}
    given["hook_event_name"] = event
    if event in namesakes("Stop"):
        given |= stop_fields(session, subagent, refusal) | ({"agent_transcript_path": path} if subagent else {})
        text = given["last_assistant_message"].strip()
        return given | {"last_assistant_message": text, "background_tasks": [], "session_crons": []}
    if event == "TeammateIdle":
        return given | {"teammate_name": subagent[1:].rpartition("-")[0]} if subagent else None
    if holds(event) == "prompt":
        own = _prompt_input(path, refusal)
    elif event == "PostToolBatch":
        own = _batch_input(path, time)
    elif event == "PreCompact":
        own = _compact_input(path, time)
    else:
        found = tool_use(path, refusal.call) if refusal.call else None
        own = _call_input(path, event, found[1], given["cwd"]) if found else None
    return own and given | own


def _until(path: str, wanted: str, time: float) -> Iterator[Record]:
    """Newest first."""
    return dropwhile(lambda record: parse_timestamp(record.get("timestamp")) > time, records_with(path, wanted))


def _latest(path: str, field: str, time: float) -> str:
    return next(filter(None, (text_field(record, field) for record in _until(path, f'"{field}"', time))), "")


def _agent_type(path: str) -> str:
    with suppress(OSError, ValueError):
        meta = orjson.loads(read_regular(path.removesuffix(".jsonl") + ".meta.json", 1 << 16))
        return text_field(table_of(meta), "agentType")
    return ""


def _messages(path: str, kind: str, time: float) -> Iterator[Record]:
    """Newest first."""
    records = (record for record in _until(path, f'"{kind}"', time) if record.get("type") == kind)
    return (table_of(record.get("message")) for record in records if not record.get("isMeta"))


def _tagged(text: str, tag: str) -> str:
    return found[1] if (found := re.search(f"<{tag}>(.*?)</{tag}>", text, re.S)) else ""


def _typed(path: str, time: float) -> str:
    """The latest prompt that was written down, with a slash command as it was typed."""
    texts = (text_of(message.get("content")) for message in _messages(path, "user", time))
    text = next((text for text in texts if text and not text.startswith("<local-command-")), "")
    name = _tagged(text, "command-name") if text.startswith("<command-") else ""
    return f"{name} {_tagged(text, 'command-args')}".strip() if name else text


def _prompt_input(path: str, refusal: Refused) -> Record | None:
    """The notice of a block quotes the prompt. That of a halt does not, but the prompt was queued or written."""
    notices = (text_field(record, "content") for record in records_with(path, refusal.id)) if refusal.id else ()
    prompt = next(filter(None, notices), "").partition("\n\nOriginal prompt: ")[2]
    if not refusal.id or (refusal.effect == "halt" and refusal.event == "UserPromptSubmit"):
        prompt = _typed(path, refusal.time)
    elif refusal.effect == "halt":
        prompt = next((text_field(record, "content") for record in _until(path, '"enqueue"', refusal.time)), "")
    if refusal.event == "UserPromptSubmit":
        return {"prompt": prompt} if prompt else None
    name, _, arguments = prompt.removeprefix("/").partition(" ")
    own = {"expansion_type": "slash_command", "command_name": name, "command_args": arguments, "prompt": prompt}
    return own if prompt.startswith("/") else None


def _compact_input(path: str, time: float) -> Record:
    """A transcript shows only those that were asked for."""
    asked = next(_until(path, "/compact<", time), {})
    text = text_field(asked, "content") or text_of(table_of(asked.get("message")).get("content"))
    return {"trigger": "manual", "custom_instructions": _tagged(text, "command-args") or None}


def _batch_input(path: str, time: float) -> Record | None:
    replies = list(_messages(path, "assistant", time))
    latest = [reply for reply in reversed(replies) if reply.get("id") == replies[0].get("id")]
    blocks = (table_of(block) for reply in latest for block in reply.get("content") or ())
    calls = [
        {"tool_name": block.get("name"), "tool_input": block.get("input"), "tool_use_id": call}
        | {"tool_response": _result(path, call)[1]}
        for block in blocks
        if block.get("type") == "tool_use" and (call := text_field(block, "id"))
    ]
    return {"tool_calls": calls} if calls else None


def _result(path: str, call: str) -> tuple[Record, str]:
    """The record of a call's result, and its text."""
    for record in records_with(path, call):
        for block in blocks_of(record, "tool_result"):
            if block.get("tool_use_id") == call:
                return record, text_of(block.get("content"))
    return {}, ""


def _call_input(path: str, event: str, block: Record, cwd: str) -> Record | None:
    tool_input, call = block["input"], block["id"]
    if event in ("TaskCreated", "TaskCompleted"):
        number = text_field(tool_input, "taskId")
        task = _task(path, number) | tool_input
        words = {"task_subject": text_field(task, "subject"), "task_description": text_field(task, "description")}
        return {"task_id": number or "1", **words} if words["task_subject"] else None
    if not is_per_tool(event):
        return None
    tool = text_field(block, "name")
    for name in () if tool.startswith("mcp__") else ("file_path", "notebook_path"):
        if file := text_field(tool_input, name):
            tool_input[name] = os.path.normpath(os.path.join(cwd, os.path.expanduser(file)))
    own = {"tool_name": tool, "tool_input": tool_input}
    if event == "PermissionRequest":
        return own
    if event == "PreToolUse":
        return own | {"tool_use_id": call}
    record, text = _result(path, call)
    if event == "PostToolUse":
        return own | {"tool_response": record.get("toolUseResult", text), "tool_use_id": call}
    return own | {"tool_use_id": call, "error": text, "is_interrupt": False}


def _task(path: str, number: str) -> Record:
    """As the agent created it."""
    for record in records_with(path, f"Task #{number} created") if number else ():
        for block in blocks_of(record, "tool_result"):
            if (call := text_field(block, "tool_use_id")) and (found := tool_use(path, call)):
                return table_of(found[1]["input"])
    return {}
