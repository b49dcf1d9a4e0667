"""The records that hooks leave: feedback, attachments, summaries and notices.

One block is written up to three times. The feedback counts it; the others may name its hook.
"""

import zlib

import orjson
from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.call_hooks import CallHooks, kept_message
from gatewatch.collectors.claude.denials import is_crash, split_hook
from gatewatch.collectors.own_hooks import is_shim_check
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import (
    STOP_EVENTS,
    Effect,
    Event,
    HookCrashed,
    HookNamed,
    OwnWords,
    Passed,
    ReasonGiven,
    Refused,
    Reply,
    StopChecked,
    TurnEnded,
    Usage,
)
from gatewatch.hook_events import answers, holds, namesakes
from gatewatch.masking import mask
from gatewatch.model.setup import GOAL, SHIM_CHECK
from gatewatch.model.stand_ins import is_stand_in
from gatewatch.text import OWN_MARK, lazy_pattern

WRITES = "writes"
_NOTE = f"{OWN_MARK} Note from the operator"
_PROMPT_HOOK = "Prompt hook condition was not met: "
_FAILED = "Failed with non-blocking status code: "
_CRASH = lazy_pattern(
    r"Failed (?:with non-blocking status code|to run):|(?:Hook )?JSON (?:output )?validation failed"
    r"|Error (?:executing \w+ hook|occurred while executing hook)"
)
_CANNOT_START = lazy_pattern(
    r"Failed to run: Plugin directory does not exist: (.+?)(?: \(|$)"
    r"|Error occurred while executing hook command: (?:ENOENT[^\n]*posix_spawn '(.+)'|spawn (.+) ENOENT)"
)


class _Block(Struct, gc=False):
    """A block of the current stop. Its text is kept as a checksum, since this is stored."""

    refusal: str
    text: int
    hook: str | None
    """Masked, as is every name that is kept here."""
    fed_back: bool
    attached: bool


def _checksum(text: str) -> int:
    return zlib.crc32(text.strip().encode())


def hook_refusal(
    time: float,
    refusal: str,
    event: str,
    hook: str | None,
    reason: str,
    call: str = "",
    noted: bool = True,
    effect: Effect = "",
) -> Event:
    """`noted`: the hook exited 2, so an operator's note that stands alone was added to a gate that said nothing."""
    if hook and is_shim_check(hook):
        hook = SHIM_CHECK  # A refused call names it by its whole script.
    if hook and noted and reason.startswith(_NOTE):
        reason = "No stderr output\n" + reason
    if reason.startswith(OWN_MARK):
        return OwnWords(time, reason, event in STOP_EVENTS)
    return Refused(time, refusal, "hook", reason, event, hook, call, is_crash(event, hook, reason), effect)


class HookRecords(Struct):
    """What the parser remembers of one thread, mostly of its latest reply."""

    stop_event: str = "Stop"
    prompted: bool = False
    first_reply: float = 0.0
    reply: str = ""
    reply_tokens: int = 0
    blocks: list[_Block] = []
    context_hooks: dict[int, str] = {}
    contexts: int = 0
    unanswered: bool = False
    """The latest prompt has had neither a reply nor a refusal."""
    meets: dict[str, str] = {}
    """For calls that have no result yet: `WRITES`, or the event whose hooks only such a call meets."""
    calls: dict[str, CallHooks] = {}
    refusers: dict[str, str | None] = {}
    """By event and call, the hook that refused it or said to halt, if that is known."""
    refused: list[str] = []
    reasonless: dict[str, str] = {}
    """By event and call, a refusal that a system message may yet explain."""
    stop_crashed: bool = False
    in_background: str | None = None
    """The one Stop hook that the client did not wait for at the latest stop."""
    halting: str = ""
    """In a headless run's output, the event of the hook that is ending the run."""
    unstartable: dict[tuple[str, str], bool] = {}
    """By event and name, the hooks that could not be started, and whether that was for want of the working folder."""
    lost_folder: str = ""

    def count_reply(self, reply: object, uuid: str, tokens: int, time: float, out: list[Event]) -> None:
        """Each record of a reply repeats its id, and its tokens so far."""
        if reply != self.reply or not reply:
            self._begin_reply(reply if type(reply) is str and reply else uuid, tokens)
            out.append(Reply(time, tokens))
            if not self.first_reply:
                self.first_reply = time
        elif tokens > self.reply_tokens:
            out.append(Usage(time, tokens - self.reply_tokens))
            self.reply_tokens = tokens

    def _begin_reply(self, reply: str, tokens: int) -> None:
        self.reply, self.reply_tokens, self.unanswered, self.stop_crashed = reply, tokens, False, False
        if self.blocks or self.context_hooks or self.contexts:
            self.blocks, self.context_hooks, self.contexts = [], {}, 0
        if self.calls or self.refusers or self.reasonless or self.halting:
            self.calls, self.refusers, self.refused, self.reasonless, self.halting = {}, {}, [], {}, ""
        if len(self.meets) > 200:
            self.meets = {}

    def about_call(self, call: str) -> CallHooks:
        """A headless run's output ties no hook to its call, so there the next result takes what was said."""
        return self.calls.pop(call, None) or self.calls.pop("", None) or CallHooks()

    def note_refusal(self, refusal: Event) -> Event:
        if isinstance(refusal, Refused):
            place = f"{refusal.event} {refusal.call}"
            self.refused.append(place)
            self.refusers[place] = self.refusers.get(place) or (refusal.hook and mask(refusal.hook))
            if is_stand_in(refusal.message):
                self.reasonless[place] = refusal.id
        return refusal

    def feedback(self, event: str, text: str, time: float, uuid: str, out: list[Event]) -> None:
        """`text` is what follows `EVENT hook feedback:`, with which the agent is sent back to work."""
        text = text.strip()
        if text.startswith("- ["):
            text = text[2:]
        checksum = _checksum(text)
        for block in self.blocks:
            if block.text == checksum and not block.fed_back:
                block.fed_back = True
                return
        hook, reason = split_hook(text)
        self.blocks.append(_Block(uuid, checksum, hook and mask(hook), True, False))
        event, reason = self.own_name(event), reason.removeprefix(_PROMPT_HOOK)
        refusal = hook_refusal(time, uuid, event, hook, reason, effect="" if event in STOP_EVENTS else "stop")
        out.append(self.note_refusal(refusal))

    def own_name(self, event: str) -> str:
        return self.stop_event if self.stop_event in namesakes(event) else event

    def attachment(self, attachment: Record, time: float, uuid: str, cwd: str, out: list[Event]) -> None:
        kind, event = attachment["type"], self.own_name(text_field(attachment, "hookEvent"))
        at_stop = event in STOP_EVENTS
        call = "" if at_stop or event in ("PostToolBatch", "TaskCompleted") else text_field(attachment, "toolUseID")
        command = text_field(attachment, "command") or None
        if kind == "hook_blocking_error":
            self._blocking_error(attachment["blockingError"], time, uuid, event, call, out)
            self.hooks_can_start(time, out)
        elif kind in ("hook_non_blocking_error", "hook_error_during_execution"):
            error = text_field(attachment, "stderr") or text_field(attachment, "content")
            error, status = error.removeprefix(_FAILED).strip(), attachment.get("exitCode")
            crash = HookCrashed(time, event, command, f"exit {status}: {error}" if status else error, call)
            crash.missing = _missing(error, cwd) if command else ""
            if command and crash.missing:
                self.unstartable[event, mask(command)] = crash.missing == cwd
                self.lost_folder = cwd if crash.missing == cwd else self.lost_folder
            self._crashed(crash, out)
        elif kind == "hook_cancelled" and attachment.get("timedOut", command is not None):
            self._crashed(HookCrashed(time, event, command, "timed out", call), out)
        elif kind == "hook_success" and command:
            self._ran(event, command, call, output_of(text_field(attachment, "stdout")))
            if self.unstartable:
                self.hooks_can_start(time, out, (event, mask(command)))
        elif kind == "hook_system_message":
            self._system_message(event, call, text_field(attachment, "content"), time, out)
        elif kind == "hook_permission_decision" and attachment.get("decision") == "deny":
            self.calls.setdefault(call, CallHooks()).at_permission = event == "PermissionRequest"
        elif kind == "hook_additional_context":
            content = attachment["content"]
            for context in [content] if type(content) is str else content:
                if at_stop and "context" in answers(event):
                    self.context(context, time, out)
                elif OWN_MARK in context:
                    out.append(OwnWords(time, context[context.index(OWN_MARK) :]))
        elif kind == "hook_stopped_continuation":
            self._halt(event, command, call, text_field(attachment, "message"), time, uuid, out)
        elif kind == "hook_deferred_tool":
            reason = "It deferred a call, which waits until the session is resumed."
            out.append(TurnEnded(time, "halted", reason, event, self.refusers.get(f"{event} {call}")))

    def _crashed(self, crash: HookCrashed, out: list[Event]) -> None:
        self.stop_crashed = self.stop_crashed or crash.event in STOP_EVENTS
        out.append(crash)

    def hooks_can_start(self, time: float, out: list[Event], seen: tuple[str, str] | None = None) -> None:
        """A hook has run, or the client has another working folder, so the loss of the old one is over."""
        mended = [hook for hook, for_folder in self.unstartable.items() if for_folder or hook == seen]
        out += [Passed(time, *hook) for hook in mended]
        self.unstartable = {hook: False for hook in self.unstartable if hook not in mended}
        self.lost_folder = ""

    def _ran(self, event: str, command: str, call: str, output: Record) -> None:
        """The client records a hook that printed something and did not block."""
        specific = table_of(output.get("hookSpecificOutput"))
        decision = specific.get("permissionDecision")
        if output.get("continue") is False or decision == "defer":
            self.refusers[f"{event} {call}"] = mask(command)
        if event in STOP_EVENTS:
            if context := text_field(specific, "additionalContext"):
                self.context_hooks[_checksum(context)] = mask(command)
        elif decision == "ask":
            self.calls.setdefault(call, CallHooks()).askers.append(mask(command))
        if message := text_field(output, "systemMessage"):
            about, message = self.calls.setdefault(call or event, CallHooks()), kept_message(message)
            about.harmless.append(message)
            about.messages = [other for other in about.messages if other != message]

    def _system_message(self, event: str, call: str, message: str, time: float, out: list[Event]) -> None:
        """It comes before a call's result, and after a block of any other kind."""
        if not (message.strip() and holds(event)):
            return
        about, kept = self.calls.setdefault(call or event, CallHooks()), kept_message(message)
        if kept in about.harmless:
            return
        if refusal := self.reasonless.pop(f"{event} {call}", ""):
            out.append(ReasonGiven(time, refusal, message.strip()))
        elif holds(event) == "call":
            about.messages.append(kept)

    def _halt(
        self, event: str, hook: str | None, call: str, message: str, time: float, uuid: str, out: list[Event]
    ) -> None:
        """A halt at a stop lets the turn end. Any other is a block too, unless that is counted already."""
        place = f"{event} {call}"
        if event == "PostToolBatch" and place not in self.refusers:
            hook, message = split_hook(message)
        hook = hook or self.refusers.get(place)
        if holds(event) in ("call", "result") and place not in self.refused and OWN_MARK not in message[:200]:
            out.append(self.note_refusal(hook_refusal(time, uuid, event, hook, message, call, effect="halt")))
        out.append(TurnEnded(time, "halted", message, event, hook))

    def goal(self, attachment: Record, time: float, uuid: str, out: list[Event]) -> None:
        """Setting a goal writes the same record, without a reason. A goal that has `failed` lets the turn end."""
        reason = text_field(attachment, "reason").strip()
        if attachment.get("met") is not False or not reason or attachment.get("sentinel") or attachment.get("failed"):
            return
        condition = text_field(attachment, "condition")
        texts = {_checksum(text) for text in (reason, _PROMPT_HOOK + reason, f"[{condition}]: {reason}")}
        if fed_back := next((block for block in self.blocks if block.text in texts), None):
            out.append(HookNamed(time, fed_back.refusal, GOAL))
        else:
            self.blocks += [_Block(uuid, text, GOAL, False, True) for text in sorted(texts)]
            out.append(Refused(time, uuid, "hook", reason, self.stop_event, GOAL))

    def summary(self, record: Record, time: float, out: list[Event]) -> None:
        """It lists the commands, which settles a split that brackets left in doubt."""
        infos, errors = record.get("hookInfos") or (), record.get("hookErrors") or ()
        commands = [text_field(hook, "command") for hook in infos]
        at_stop = record.get("hookLabel") in (None, *STOP_EVENTS)
        for error in errors:
            command = next((command for command in commands if error.startswith(f"[{command}]:")), None)
            blocks = [block for block in self.blocks if block.text == _checksum(error)]
            out += [HookNamed(time, b.refusal, command) for b in blocks if command and b.hook != mask(command)]
            # Older clients record a crash nowhere else.
            if at_stop and not (blocks or self.stop_crashed) and _CRASH.match(error):
                hook = commands[0] if len(commands) == 1 and record.get("hookCount") in (None, 1) else None
                out.append(HookCrashed(time, self.stop_event, hook or None, error.removeprefix(_FAILED).strip()))
        if at_stop and not self.blocks:
            untimed = [text_field(hook, "command") for hook in infos if "durationMs" not in hook]
            self.in_background = mask(untimed[0]) if len(untimed) == 1 else None
        if record.get("preventedContinuation") is True:
            event = self.stop_event if at_stop else text_field(record, "hookLabel")
            out.append(TurnEnded(time, "halted", text_field(record, "stopReason"), event))
        elif at_stop:
            out.append(StopChecked(time))

    def context(self, context: str, time: float, out: list[Event]) -> None:
        hook = self.context_hooks.get(_checksum(context))
        self.contexts += 1
        # A hook that blocks and adds context at once has blocked once.
        if hook is None or context.startswith(OWN_MARK) or all(block.hook != hook for block in self.blocks):
            refusal = f"{self.reply}:context:{self.contexts}"
            out.append(hook_refusal(time, refusal, self.stop_event, hook, context.strip(), noted=False))

    def _blocking_error(self, error: Record, time: float, uuid: str, event: str, call: str, out: list[Event]) -> None:
        text, command = text_field(error, "blockingError"), text_field(error, "command") or None
        checksum = _checksum(text)
        for block in self.blocks if not call else ():
            if block.text == checksum and not block.attached:
                block.attached = True
                if command and mask(command) != block.hook:
                    block.hook = mask(command)
                    out.append(HookNamed(time, block.refusal, command))
                return
        if event in STOP_EVENTS:
            self.blocks.append(_Block(uuid, checksum, command and mask(command), False, True))
        elif holds(event) in ("call", "prompt"):
            return  # The call's result, the feedback or the notice counts these.
        reason = text.removeprefix(f"[{command}]:").strip().removeprefix(_PROMPT_HOOK)
        out.append(self.note_refusal(hook_refusal(time, uuid, event, command, reason, call)))


def _missing(error: str, cwd: str) -> str:
    """The client blames the shell when it is the working folder that is gone."""
    found = _CANNOT_START.match(error)
    path = next(filter(None, found.groups())) if found else ""
    return cwd if found and not found[1] and path.endswith(("/sh", "/bash")) else path


def output_of(stdout: str) -> Record:
    try:
        output = orjson.loads(stdout) if "{" in stdout else None
    except orjson.JSONDecodeError:
        return {}
    return output if isinstance(output, dict) else {}
