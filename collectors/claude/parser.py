"""Turns the records of a transcript, or of a headless run's output, into events."""

import re
from datetime import datetime
from zlib import adler32, crc32

from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_of, tokens_of, tool_call
from gatewatch.collectors.claude.denials import classify, is_fallout, split_hook, untagged
from gatewatch.collectors.claude.hook_records import HookRecords, hook_refusal
from gatewatch.collectors.claude.hosting import is_hosted
from gatewatch.collectors.records import text_field
from gatewatch.events import (
    ApiFailed,
    Event,
    OwnWords,
    Prompt,
    Prose,
    Refused,
    Reply,
    SubagentEnded,
    Thread,
    ToolResult,
    TurnEnded,
    Usage,
)
from gatewatch.masking import mask, shorten
from gatewatch.text import lazy_pattern
from gatewatch.times import parse_timestamp

_DEFAULT_CAP = 8
_FIRST_WITH_CAP = (2, 1, 143)
_REMEMBERED_RECORDS = 20_000
_LONGEST_MESSAGE = 16_000
_CONVERSATION = frozenset({"user", "assistant", "attachment", "system", "result"})
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "agent-name": "agentName"}
_STOP_FEEDBACK = lazy_pattern(r"(?:Subagent)?Stop hook feedback:")
_INJECTED = lazy_pattern(
    r"<(?:task-notification|system-reminder|local-command-|bash-(?:input|stdout|stderr)|command-name>|teammate-message"
    r"|user-prompt-submit-hook|user-memory-input)|\w+(?::\S+)? hook feedback:|Caveat: The messages below"
    r"|This session is being continued from a previous"
)
_COMPACT = lazy_pattern(r"/compact(?:\s|$)")
_from_iso = datetime.fromisoformat
_FINAL = {None: None, "end_turn": True, "stop_sequence": True}


class ClaudeParser(Struct):
    session: str = ""
    """Empty until a record tells."""
    own_subagent: str | None = None
    title: str = ""
    headless: bool = False
    time: float = 0.0
    born: float = 0.0
    without_id: int = 0
    subagent: str | None = None
    announced: bool = False
    in_main_thread: bool = False
    project: str = ""
    titled_by_user: bool = False
    threads: dict[str, HookRecords] = {}
    seen: set[int] = set()
    seen_earlier: set[int] = set()
    """Resume and compaction append history again. Two generations of record ids bound the memory."""

    def feed(self, record: Record, out: list[Event]) -> None:
        kind = record.get("type")
        if not self.born:
            self.born = parse_timestamp(record.get("timestamp"))
        if kind not in _CONVERSATION:
            if kind in _TITLES:
                self._title(kind, mask(text_field(record, _TITLES[kind])), out)
            return
        if kind == "attachment" and not record["attachment"]["type"].startswith(("hook_", "goal_", "max_", "queued_")):
            return
        uuid = record.get("uuid")
        if type(uuid) is str:
            data = uuid.encode()
            digest = crc32(data) << 32 | adler32(data)
            if digest in self.seen or digest in self.seen_earlier:
                return
            self.seen.add(digest)
            if len(self.seen) == _REMEMBERED_RECORDS:
                self.seen, self.seen_earlier = set(), self.seen
        else:
            self.without_id += 1
            uuid = f"{self.session or text_field(record, 'session_id')}:{self.own_subagent}:{self.without_id}"
        try:
            time = _from_iso(record["timestamp"]).timestamp()
            self.time = time = time if 0 < time < 3e10 else self.time
        except (KeyError, TypeError, ValueError):
            self.time = time = parse_timestamp(record.get("written_at") or record.get("timestamp")) or self.time
        if not (self.in_main_thread and record.get("isSidechain") is False) and not self._enter_thread(record, out):
            return
        hooks = self.threads[self.subagent or ""]
        if kind == "assistant":
            self._assistant(record, time, uuid, hooks, out)
        elif kind == "user":
            self._user(record, time, uuid, hooks, out)
        elif kind == "attachment":
            _attachment(record["attachment"], time, uuid, hooks, out)
        elif kind == "system":
            self._system(record, time, uuid, hooks, out)
        else:
            _result(record, time, out)

    def _enter_thread(self, record: Record, out: list[Event]) -> bool:
        """Say whose record this is, if that has changed."""
        session, subagent = self.session, self.own_subagent
        if self.headless:
            session = text_field(record, "session_id") or session
            subagent = text_field(record, "parent_tool_use_id") or None
        elif subagent is None and record.get("isSidechain") is True:
            subagent = text_field(record, "agentId") or "sidechain"
        if self.announced and subagent == self.subagent and session == self.session and self.project:
            return True
        session = session or text_field(record, "sessionId")
        if not session:
            return False
        if session != self.session:
            self.project, self.threads = "", {}
        self.session, self.subagent, self.announced = session, subagent, True
        self.project = self.project or text_field(record, "cwd")
        self.in_main_thread = bool(self.project) and subagent is None and not self.headless
        self.threads.setdefault(subagent or "", HookRecords("SubagentStop" if subagent else "Stop"))
        version = text_field(record, "version") or text_field(record, "claude_code_version")
        title = self.title if subagent == self.own_subagent else ""
        # A run's own transcript knows more than its output does, so the output never owns a refusal.
        born = 4e9 if self.headless else self.born
        out.append(thread := Thread(session, subagent, self.project, title, version, _default_cap(version), born=born))
        thread.hosted = is_hosted(text_field(record, "entrypoint"))
        return True

    def _title(self, kind: str, title: str, out: list[Event]) -> None:
        if title != self.title and (kind != "ai-title" or not self.titled_by_user):
            self.title, self.titled_by_user = title, kind != "ai-title"
            if self.announced:
                self.subagent = self.own_subagent
                self.threads.setdefault(self.subagent or "", HookRecords())
                out.append(Thread(self.session, self.subagent, title=title))

    def _assistant(self, record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
        message = record["message"]
        content = message["content"]
        if record.get("isApiErrorMessage") is True or (self.headless and record.get("error")):
            out.append(ApiFailed(time, text_of(content)))
            return
        if message.get("model") == "<synthetic>":
            return
        reply, tokens = message.get("id"), tokens_of(message.get("usage"))
        if reply != hooks.reply or not reply:
            hooks.begin_reply(reply if type(reply) is str and reply else uuid, tokens)
            out.append(Reply(time, tokens))
            if not hooks.first_reply:
                hooks.first_reply = time
        elif tokens > hooks.reply_tokens:
            out.append(Usage(time, tokens - hooks.reply_tokens))
            hooks.reply_tokens = tokens
        for block in [{"type": "text", "text": content}] if type(content) is str else content:
            if block["type"] == "tool_use":
                out.append(tool_call(block, time, text_field(record, "cwd") or self.project))
            elif block["type"] == "text":
                out.append(Prose(time, text_field(block, "text"), _FINAL.get(message.get("stop_reason"), False)))

    def _user(self, record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
        content = record["message"]["content"]
        if type(content) is list:
            answered = False
            for block in content:
                if block["type"] == "tool_result":
                    answered = True
                    _tool_result(block, record, time, out)
            if answered:
                return
        elif type(content) is not str:
            raise TypeError("a message holds text or blocks")
        text = text_of(content)
        injected = record.get("isMeta") is True or record.get("isSynthetic") is True
        typed = "promptSource" in record or "permissionMode" in record
        if (feedback := _STOP_FEEDBACK.match(text)) and (injected or not typed):
            hooks.feedback(shorten(text[feedback.end() :], _LONGEST_MESSAGE), time, uuid, out)
        elif text.startswith("[Request interrupted by user"):
            out.append(TurnEnded(time, "interrupted"))
        elif text.startswith("<task-notification>"):
            _task_ended(text, time, out)
        elif injected or record.get("isCompactSummary") or _not_human(record) or _COMPACT.match(text):
            return
        elif record.get("promptSource") in ("typed", "sdk") or not _INJECTED.match(text):
            # A new transcript can get its first prompt after the replies to it, when their turn is under way.
            late = not hooks.prompted and time < hooks.first_reply
            hooks.prompted = True
            if not late:
                out.append(Prompt(time, text))

    def _system(self, record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
        subtype, content = record.get("subtype"), text_field(record, "content")
        if subtype == "stop_hook_summary":
            hooks.summary(record, time, out)
        elif subtype == "turn_duration":
            out.append(TurnEnded(time))
        elif subtype == "init":
            out.append(Prompt(time, ""))
        elif subtype == "hook_response":
            hooks.response(record, time, out)
        elif content.startswith("A hook blocked the turn from ending"):
            out.append(TurnEnded(time, "cap", content))
        elif content.startswith("UserPromptSubmit operation blocked by hook:"):
            hook, reason = split_hook(content.partition(":")[2].partition("\n\nOriginal prompt:")[0].strip())
            out.append(hook_refusal(time, uuid, "UserPromptSubmit", hook, reason))


def _default_cap(version: str) -> int | None:
    numbers = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
    if not numbers:
        return None
    return _DEFAULT_CAP if numbers >= _FIRST_WITH_CAP else 0


def _not_human(record: Record) -> bool:
    origin = record.get("origin")
    return type(origin) is dict and origin.get("kind") in ("task-notification", "coordinator", "peer")


def _task_ended(text: str, time: float, out: list[Event]) -> None:
    if task := re.match(r"<task-notification>\s*<task-id>([^<]+)</task-id>", text):
        out.append(SubagentEnded(time, task[1]))


def _tool_result(block: Record, record: Record, time: float, out: list[Event]) -> None:
    call = block["tool_use_id"]
    if type(call) is not str:
        raise TypeError("a result names its call")
    if block.get("is_error") is not True:
        out.append(ToolResult(time, call))
        detail = record.get("toolUseResult") or record.get("tool_use_result")
        if type(detail) is dict and "agentId" in detail and detail.get("status") == "completed":
            # A headless run's output knows a subagent only by the call that started it.
            out.append(SubagentEnded(time, text_field(detail, "agentId") if "toolUseResult" in record else call))
        return
    raw = shorten(text_of(block.get("content")), _LONGEST_MESSAGE)
    text = untagged(raw)
    if is_fallout(text):
        out.append(ToolResult(time, call, ran=False))
    elif (denial := classify(text, record, call)) is None:
        # The client tags the errors that it finds before any hook is asked.
        out.append(ToolResult(time, call, failed=True, ran=text == raw, text=shorten(text, 300)))
    elif denial.kind == "hook" and denial.event:
        refusal = hook_refusal(time, call, denial.event, denial.hook, denial.message, call)
        out += [refusal, ToolResult(time, call, ran=False)] if isinstance(refusal, OwnWords) else [refusal]
    else:
        out.append(Refused(time, call, denial.kind, denial.message, call=call))


def _attachment(attachment: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
    kind = attachment["type"]
    if kind == "goal_status":
        hooks.goal(attachment, time, uuid, out)
    elif kind == "max_turns_reached":
        out.append(TurnEnded(time, "halted", "the limit on turns was reached"))
    elif kind == "queued_command":
        _task_ended(text_of(attachment.get("prompt")), time, out)
    else:
        hooks.attachment(attachment, time, uuid, out)


def _result(record: Record, time: float, out: list[Event]) -> None:
    """The last record of a headless turn."""
    subtype, reason = text_field(record, "subtype"), text_field(record, "terminal_reason")
    if subtype == "success" and reason in ("", "completed"):
        out.append(TurnEnded(time))
    else:
        out.append(TurnEnded(time, "interrupted" if reason.startswith("aborted") else "halted", reason or subtype))
