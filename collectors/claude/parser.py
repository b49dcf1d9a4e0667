"""Turns the records of a transcript, or of a headless run's output, into events."""

import re
from datetime import datetime
from zlib import adler32, crc32

from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude import notices
from gatewatch.collectors.claude.budget import Budget
from gatewatch.collectors.claude.content import text_of, tokens_of, tool_call
from gatewatch.collectors.claude.hook_records import WRITES, HookRecords
from gatewatch.collectors.claude.hook_responses import hook_response
from gatewatch.collectors.claude.hosting import is_hosted
from gatewatch.collectors.claude.results import INTERRUPTED, LONGEST_MESSAGE, tool_result
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import ApiFailed, Event, Passed, Prompt, Prose, Thread, ToolCall, TurnEnded
from gatewatch.masking import mask, shorten
from gatewatch.text import lazy_pattern
from gatewatch.times import parse_timestamp

_DEFAULT_CAP = 8
_FIRST_WITH_CAP = (2, 1, 143)
_FIRST_MARKING_DENIALS = (2, 1, 238)
_FIRST_CAPPING_WAKES = (2, 1, 358)
"""These two are the earliest versions that were seen to."""
_REMEMBERED_RECORDS = 20_000
_CONVERSATION = frozenset({"user", "assistant", "attachment", "system", "result"})
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "agent-name": "agentName"}
_TURN_ATTACHMENTS = ("hook_", "goal_", "max_", "queued_")
TELLING_RECORDS = frozenset({*_CONVERSATION, *_TITLES, "queue-operation"})
TELLING_ATTACHMENTS = (*_TURN_ATTACHMENTS, "budget_usd")
"""In a settled thread, `feed` does nothing with any other record or attachment."""
_STOP_FEEDBACK = lazy_pattern(r"(Stop|SubagentStop|TeammateIdle|TaskCompleted) hook feedback:")
_INJECTED = lazy_pattern(
    r"<(?:task-notification|system-reminder|local-command-|bash-(?:input|stdout|stderr)|command-name>|teammate-message"
    r"|user-prompt-submit-hook|user-memory-input)|\w+(?::\S+)? hook feedback:|Caveat: The messages below"
    r"|This session is being continued from a previous|Another Claude session sent a message"
)
_COMPACT = lazy_pattern(r"/compact(?:\s|$)")
_API_ERROR = lazy_pattern(
    r"API Error\b|Claude (?:AI )?usage limit reached|[\w -]{1,30} limit reached|You've hit your|Prompt is too long"
    r"|Credit balance is too low|Invalid API key|OAuth token (?:revoked|has expired)|Request timed out"
)
_RESETS = lazy_pattern(r"\|(\d{10})$")
_from_iso = datetime.fromisoformat
FINAL = {None: None, "end_turn": True, "stop_sequence": True}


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
    branch: str = ""
    titled_by_user: bool = False
    bare_denials: bool = False
    """This client writes a hook's deny as an ordinary error."""
    budget: Budget | None = None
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
            elif kind == "queue-operation" and self.announced and record.get("operation") == "enqueue":
                self._queued(record, out)
            elif self.budget and self.announced and self.budget.is_spent_at(record):
                out.append(TurnEnded(self.time, "halted", "the budget was spent"))
            return
        if kind == "attachment" and not record["attachment"]["type"].startswith(_TURN_ATTACHMENTS):
            if record["attachment"]["type"] == "budget_usd":
                self.budget = self.budget or Budget()
                self.budget.note(record["attachment"])
            return
        uuid = record.get("uuid")
        if type(uuid) is str:
            if not self.is_new(uuid):
                return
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
        if (branch := record.get("gitBranch")) != self.branch and type(branch) is str and not self.subagent:
            self.branch = mask(branch)
            out.append(Thread(self.session, branch=self.branch))
        hooks = self.threads[self.subagent or ""]
        if hooks.lost_folder and text_field(record, "cwd") not in ("", hooks.lost_folder):
            hooks.hooks_can_start(time, out)
        if kind == "assistant":
            if self.budget:
                self.budget.unpaid = record["message"].get("stop_reason") == "tool_use"
            self._assistant(record, time, uuid, hooks, out)
        elif kind == "user":
            self._user(record, time, uuid, hooks, out)
        elif kind == "attachment":
            _attachment(record, time, uuid, hooks, out)
        elif kind == "system":
            self._system(record, time, uuid, hooks, out)
        else:
            _result(record, time, hooks, out)

    def is_new(self, uuid: str) -> bool:
        """Asking remembers the record."""
        data, seen = uuid.encode(), self.seen
        digest = crc32(data) << 32 | adler32(data)
        if digest in seen or digest in self.seen_earlier:
            return False
        seen.add(digest)
        if len(seen) == _REMEMBERED_RECORDS:
            self.seen, self.seen_earlier = set(), seen
        return True

    def settled_thread(self) -> HookRecords | None:
        """The file's own thread, if that is the current one and no ordinary record can tell anything else of it."""
        in_own_subagent = self.subagent and self.subagent == self.own_subagent and self.project and not self.headless
        if not (self.born and (self.in_main_thread or in_own_subagent)) or self.budget:
            return None
        hooks = self.threads[self.subagent or ""]
        return None if hooks.lost_folder else hooks

    def expect_hooks(self, call: ToolCall, given: object, hooks: HookRecords) -> None:
        if meets := (WRITES * self.bare_denials if call.writes else _own_event(call.tool, table_of(given))):
            hooks.meets[call.id] = meets

    def _queued(self, record: Record, out: list[Event]) -> None:
        text = text_field(record, "content")
        if text.startswith("<task-notification>") and notices.WAKE_LIMIT in text and self._enter_thread(record, out):
            time = parse_timestamp(record.get("timestamp")) or self.time
            notices.held_back(record, time, self.threads[self.subagent or ""], out)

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
        numbers = tuple(map(int, re.findall(r"\d{1,9}", version)[:3]))
        cap = (_DEFAULT_CAP if numbers >= _FIRST_WITH_CAP else 0) if numbers else None
        self.bare_denials = numbers < _FIRST_MARKING_DENIALS if numbers else self.bare_denials
        out.append(thread := Thread(session, subagent, self.project, title, version, cap, born=born))
        thread.caps_wakes = numbers >= _FIRST_CAPPING_WAKES
        thread.title_is_made_up = not self.titled_by_user
        thread.hosted = is_hosted(text_field(record, "entrypoint"))
        return True

    def _title(self, kind: str, title: str, out: list[Event]) -> None:
        if title != self.title and (kind != "ai-title" or not self.titled_by_user):
            self.title, self.titled_by_user = title, kind != "ai-title"
            if self.announced:
                self.subagent = self.own_subagent
                self.threads.setdefault(self.subagent or "", HookRecords())
                out.append(Thread(self.session, self.subagent, title=title, title_is_made_up=not self.titled_by_user))

    def _assistant(self, record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
        message = record["message"]
        content = message["content"]
        failed = record.get("isApiErrorMessage") is True or (self.headless and bool(record.get("error")))
        if failed or message.get("model") == "<synthetic>":
            _clients_reply(record, text_of(content), failed, time, out)
            if failed and not hooks.first_reply:
                hooks.first_reply = time
            if self.headless:  # Its output has what a command printed as such a reply.
                notices.printed_by_command(shorten(text_of(content), LONGEST_MESSAGE), time, uuid, out)
            return
        hooks.count_reply(message.get("id"), uuid, tokens_of(message.get("usage")), time, out)
        for block in [{"type": "text", "text": content}] if type(content) is str else content:
            if block["type"] == "tool_use":
                cwd = text_field(record, "cwd") or self.project
                out.append(call := tool_call(block, time, cwd, text_field(record, "gitBranch")))
                if not call.shell:
                    self.expect_hooks(call, block.get("input"), hooks)
            elif block["type"] == "text":
                out.append(Prose(time, text_field(block, "text"), FINAL.get(message.get("stop_reason"), False)))

    def _user(self, record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
        content = record["message"]["content"]
        if type(content) is list:
            answered = False
            for block in content:
                if block["type"] == "tool_result":
                    answered = True
                    tool_result(block, record, time, hooks, out)
                elif answered and text_field(block, "text").startswith(INTERRUPTED):
                    out.append(TurnEnded(time, "interrupted"))
            if answered:
                return
        elif type(content) is not str:
            raise TypeError("a message holds text or blocks")
        text = text_of(content)
        injected = record.get("isMeta") is True or record.get("isSynthetic") is True
        typed = "promptSource" in record or "permissionMode" in record
        if (feedback := _STOP_FEEDBACK.match(text)) and (injected or not typed):
            hooks.feedback(feedback[1], shorten(text[feedback.end() :], LONGEST_MESSAGE), time, uuid, out)
        elif text.startswith(INTERRUPTED):
            out.append(TurnEnded(time, "interrupted"))
        elif text.startswith("<task-notification>"):
            notices.task_notice(text, time, uuid, hooks, out)
        elif text.startswith("<local-command-std") and not typed:
            notices.local_output(text, time, uuid, out)
        elif text.startswith(notices.HALTED_PROMPT) and not (injected or typed):
            notices.prompt_notice(record, text, time, uuid, hooks, out)
        elif text.startswith(("<teammate-message", "Another Claude session sent")) and not typed:
            notices.teammate_message(text, time, out)
        elif injected and type(content) is list and record.get("turnCompanion") is True:
            notices.skill_text(text, time, uuid, out)
        elif injected or record.get("isCompactSummary") or _not_human(record) or _COMPACT.match(text):
            return
        elif record.get("promptSource") in ("typed", "sdk") or not _INJECTED.match(text):
            # A new transcript can get its first prompt after the replies to it, when their turn is under way.
            late = not hooks.prompted and time < hooks.first_reply
            hooks.prompted = True
            if late:
                out.append(Thread(self.session, self.subagent, request=text))
            else:
                hooks.unanswered = True
                out.append(Prompt(time, text, text.startswith("<command-")))

    def _system(self, record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
        subtype, content = record.get("subtype"), text_field(record, "content")
        if subtype == "stop_hook_summary":
            hooks.summary(record, time, out)
        elif subtype == "turn_duration":
            out.append(TurnEnded(time))
        elif subtype == "init":
            hooks.unanswered = True
            out.append(Prompt(time, ""))
        elif subtype == "hook_response":
            hook_response(record, time, hooks, out)
        elif content.startswith("A hook blocked the turn from ending"):
            out.append(TurnEnded(time, "cap", content))
        elif subtype == "compact_boundary":
            out.append(Passed(time, "PreCompact"))
        elif subtype == "local_command":
            notices.local_output(content, time, uuid, out)
        else:
            notices.prompt_notice(record, content, time, uuid, hooks, out)
            notices.limit_notice(content, time, out)


def _not_human(record: Record) -> bool:
    origin = record.get("origin")
    return type(origin) is dict and origin.get("kind") in ("task-notification", "coordinator", "peer")


def _own_event(tool: str, given: Record) -> str:
    """The event whose hooks this call meets, and other calls do not."""
    if tool == "TaskUpdate":
        return "TaskCompleted" if given.get("status") == "completed" else ""
    if tool == "EnterWorktree" or given.get("isolation") == "worktree":
        return "WorktreeCreate"
    return "TaskCreated" if tool == "TaskCreate" else ""


def _clients_reply(record: Record, text: str, failed: bool, time: float, out: list[Event]) -> None:
    """The client writes in the model's place. Old versions mark neither an error nor an interrupt as such."""
    if text.startswith((INTERRUPTED, "API Error: Request was aborted")):
        out.append(TurnEnded(time, "interrupted"))
    elif failed or _API_ERROR.match(text):
        stamp = _RESETS.search(text)
        resets = int(stamp[1]) if stamp else table_of(record.get("quotaLimits")).get("resetsAt")
        code = text_field(record, "apiError") or text_field(record, "error") or ("rate_limit" if stamp else "")
        resets = resets if isinstance(resets, int | float) and 0 < resets < 3e10 else 0
        out.append(ApiFailed(time, text[: stamp.start()] if stamp else text, code, float(resets)))


def _attachment(record: Record, time: float, uuid: str, hooks: HookRecords, out: list[Event]) -> None:
    attachment = record["attachment"]
    kind = attachment["type"]
    if kind == "goal_status":
        hooks.goal(attachment, time, uuid, out)
    elif kind == "max_turns_reached":
        out.append(TurnEnded(time, "halted", "the limit on turns was reached"))
    elif kind == "queued_command":
        notices.task_notice(text_of(attachment.get("prompt")), time, uuid, hooks, out, in_turn=True)
    else:
        hooks.attachment(attachment, time, uuid, text_field(record, "cwd"), out)


def _result(record: Record, time: float, hooks: HookRecords, out: list[Event]) -> None:
    """The last record of a headless turn."""
    subtype, reason = text_field(record, "subtype"), text_field(record, "terminal_reason")
    if subtype == "success" and reason in ("", "completed"):
        out.append(TurnEnded(time))
    elif reason.startswith("aborted"):
        out.append(TurnEnded(time, "interrupted", reason))
    else:
        out.append(TurnEnded(time, "halted", reason or subtype, hooks.halting))
