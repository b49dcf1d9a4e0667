"""The records that hooks leave: feedback, attachments, summaries and notices.

One block is written up to three times. The feedback counts it; the others may name its hook.
"""

import zlib

import orjson
from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.denials import is_crash, split_hook
from gatewatch.collectors.own_hooks import is_shim_check
from gatewatch.collectors.records import text_field
from gatewatch.events import STOP_EVENTS, Event, HookCrashed, HookNamed, OwnWords, Refused, StopChecked, TurnEnded
from gatewatch.masking import mask
from gatewatch.model.setup import GOAL, SHIM_CHECK
from gatewatch.text import OWN_MARK

_NOTE = f"{OWN_MARK} Note from the operator"
_PROMPT_HOOK = "Prompt hook condition was not met: "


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
    time: float, refusal: str, event: str, hook: str | None, reason: str, call: str = "", noted: bool = True
) -> Event:
    """`noted`: the hook exited 2, so an operator's note that stands alone was added to a gate that said nothing."""
    if hook and is_shim_check(hook):
        hook = SHIM_CHECK  # A refused call names it by its whole script.
    if hook and noted and reason.startswith(_NOTE):
        reason = "No stderr output\n" + reason
    if reason.startswith(OWN_MARK):
        return OwnWords(time, reason, event in STOP_EVENTS)
    return Refused(time, refusal, "hook", reason, event, hook, call, is_crash(event, hook, reason))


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

    def begin_reply(self, reply: str, tokens: int) -> None:
        self.reply, self.reply_tokens = reply, tokens
        if self.blocks or self.context_hooks or self.contexts:
            self.blocks, self.context_hooks, self.contexts = [], {}, 0

    def feedback(self, text: str, time: float, uuid: str, out: list[Event]) -> None:
        """`text` is what follows `Stop hook feedback:`."""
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
        out.append(hook_refusal(time, uuid, self.stop_event, hook, reason.removeprefix(_PROMPT_HOOK)))

    def attachment(self, attachment: Record, time: float, uuid: str, out: list[Event]) -> None:
        kind, event = attachment["type"], text_field(attachment, "hookEvent")
        at_stop = event in STOP_EVENTS
        event, call = (self.stop_event, "") if at_stop else (event, text_field(attachment, "toolUseID"))
        command = text_field(attachment, "command") or None
        if kind == "hook_blocking_error":
            self._blocking_error(attachment["blockingError"], time, uuid, event, call, out)
        elif kind in ("hook_non_blocking_error", "hook_error_during_execution"):
            error = text_field(attachment, "stderr") or text_field(attachment, "content")
            error = error.removeprefix("Failed with non-blocking status code: ").strip()
            status = attachment.get("exitCode")
            out.append(HookCrashed(time, event, command, f"exit {status}: {error}" if status else error, call))
        elif kind == "hook_cancelled" and attachment.get("timedOut", command is not None):
            out.append(HookCrashed(time, event, command, "timed out", call))
        elif kind == "hook_success" and at_stop and command:
            if context := _context_in(text_field(attachment, "stdout")):
                self.context_hooks[_checksum(context)] = mask(command)
        elif kind == "hook_additional_context":
            content = attachment["content"]
            for context in [content] if type(content) is str else content:
                if at_stop:
                    self._context(context, time, out)
                elif OWN_MARK in context:
                    out.append(OwnWords(time, context[context.index(OWN_MARK) :]))
        elif kind == "hook_stopped_continuation":
            out.append(TurnEnded(time, "halted", text_field(attachment, "message")))

    def goal(self, attachment: Record, time: float, uuid: str, out: list[Event]) -> None:
        """Setting a goal writes the same record, without a reason."""
        reason = text_field(attachment, "reason").strip()
        if attachment.get("met") is not False or not reason or attachment.get("sentinel"):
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
        commands = [text_field(hook, "command") for hook in record.get("hookInfos") or ()]
        for error in record.get("hookErrors") or ():
            command = next((command for command in commands if error.startswith(f"[{command}]:")), None)
            for block in self.blocks:
                if command and block.hook != mask(command) and block.text == _checksum(error):
                    out.append(HookNamed(time, block.refusal, command))
        if record.get("preventedContinuation") is True:
            out.append(TurnEnded(time, "halted", text_field(record, "stopReason")))
        elif record.get("hookLabel") in (None, *STOP_EVENTS):
            out.append(StopChecked(time))

    def response(self, record: Record, time: float, out: list[Event]) -> None:
        """A headless run's `hook_response`. It names no command; its blocks also come as feedback."""
        event = text_field(record, "hook_event")
        event = self.stop_event if event in STOP_EVENTS else event
        status = record.get("exit_code")
        if record.get("outcome") == "cancelled":
            out.append(HookCrashed(time, event, None, "timed out"))
        elif status not in (0, 2, None):
            out.append(HookCrashed(time, event, None, f"exit {status}: {text_field(record, 'stderr').strip()}"))
        elif event in STOP_EVENTS and status == 0:
            stdout = text_field(record, "stdout")
            if (output := _output(stdout)).get("continue") is False:
                out.append(TurnEnded(time, "halted", text_field(output, "stopReason")))
            elif context := _context_in(stdout):
                self._context(context, time, out)

    def _context(self, context: str, time: float, out: list[Event]) -> None:
        hook = self.context_hooks.get(_checksum(context))
        self.contexts += 1
        # A hook that blocks and adds context at once has blocked once.
        if hook is None or context.startswith(OWN_MARK) or all(block.hook != hook for block in self.blocks):
            refusal = f"{self.reply}:context:{self.contexts}"
            out.append(hook_refusal(time, refusal, self.stop_event, hook, context.strip(), noted=False))

    def _blocking_error(self, error: Record, time: float, uuid: str, event: str, call: str, out: list[Event]) -> None:
        text, command = text_field(error, "blockingError"), text_field(error, "command") or None
        if event in STOP_EVENTS:
            checksum = _checksum(text)
            for block in self.blocks:
                if block.text == checksum and not block.attached:
                    block.attached = True
                    if command and mask(command) != block.hook:
                        block.hook = mask(command)
                        out.append(HookNamed(time, block.refusal, command))
                    return
            self.blocks.append(_Block(uuid, checksum, command and mask(command), False, True))
        elif event in ("PreToolUse", "PermissionRequest", "UserPromptSubmit"):
            return  # The call's result, or the notice, counts these.
        reason = text.removeprefix(f"[{command}]:").strip().removeprefix(_PROMPT_HOOK)
        out.append(hook_refusal(time, uuid, event, command, reason, call))


def _output(stdout: str) -> Record:
    try:
        output = orjson.loads(stdout)
    except orjson.JSONDecodeError:
        return {}
    return output if isinstance(output, dict) else {}


def _context_in(stdout: str) -> str:
    specific = _output(stdout).get("hookSpecificOutput")
    return text_field(specific, "additionalContext") if isinstance(specific, dict) else ""
