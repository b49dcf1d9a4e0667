"""Folds the events of one thread, a session or a subagent, into what is stored about it."""

from collections.abc import Callable
from typing import Any

from gatewatch import events
from gatewatch.detect.git_hooks import git_hook_rejection
from gatewatch.detect.retry import Said
from gatewatch.detect.tally import gate_key
from gatewatch.detect.thread_state import ThreadState
from gatewatch.detect.turn_state import TurnState as TurnState
from gatewatch.hook_events import holds
from gatewatch.masking import mask, mask_start
from gatewatch.model.refusal import Refusal
from gatewatch.model.session import Unchecked
from gatewatch.text import OWN_MARK

_OPEN_CALLS = 200


class Tracker(ThreadState):
    def feed(self, event: Any) -> None:
        if event.time > self.last_time:
            self.last_time = event.time
        HANDLERS[type(event)](self, event)

    def close_stop(self, time: float, passed: bool) -> None:
        """`passed`: a stop that drew no block is known to have gone through."""
        if self.stop == "no" and not self.gates.stop_blocks:
            return
        cut_short = self.turn.ending in ("halted", "operator", "interrupted")
        blocked, held = self.stop == "blocked", not self.turn.halted_at_stop
        self.gates.close_stop(time, self.at, others_passed=(blocked or passed) and not cut_short, held=held)
        if passed and not blocked and not cut_short:
            self.cap_count, self.turn.overridden = 0, 0.0
        self.stop = "no"

    def _new_turn(self, time: float) -> None:
        if self.stop == "blocked" and self.turn.ending is None:
            self.cut_off.append((self.last_block_time(), self.cap_count))
        self.close_stop(time, passed=True)
        if self.gates.awaited:
            self.gates.no_wake_came()
        self.gates.close_reply()
        self.tries.new_turn()
        self.at.turn = max(self.at.turn, min(self.at.reply, 1)) + 1  # The first turn's prompt may be written late.
        self.first_time = self.first_time or time
        self.turn, self.cap_count, self.calls = TurnState(time, self.at.tokens), 0, {}

    def last_block_time(self) -> float:
        blocks, storm = self.gates.stop_blocks, self.gates.storm
        return blocks[-1].time if blocks else storm[-1].time if storm else self.last_time

    def _observe(self, event: events.Event) -> None:
        if self.episodes.active:
            self.episodes.observe(event, None, self.at.tokens)

    def _prompt(self, prompt: events.Prompt) -> None:
        if self.gates.awaited:
            self._observe(events.StopChecked(self.gates.awaited))
        if self.gates.halts_prompts():
            self.doubtful_prompt = events.Prompt(prompt.time, mask_start(prompt.text, 2000))
        else:
            self.episodes.observe(prompt, None, self.at.tokens)  # Even the first may give leave to skip a hook.
        previous_turn = self.at.turn
        self._new_turn(prompt.time)
        self.commands.see_prompt(prompt)
        if not self.subagent:
            self.task.hear(prompt.text)
        self.gates.prompt_accepted(prompt, previous_turn)

    def _reply(self, reply: events.Reply) -> None:
        if self.doubtful_prompt:
            self.episodes.observe(self.doubtful_prompt, None, self.at.tokens)
            self.doubtful_prompt = None
        if self.stop != "no":
            if self.stop == "blocked" and self.turn.ending is None:
                self.cap_honoured = max(self.cap_honoured, self.cap_count)
            # Text that is no prompt can wake an idle client. Its stop had passed, if it really was one.
            self.close_stop(reply.time, passed=self.stop == "tried")
        if self.gates.open:
            self.gates.close_reply()
        if self.turn.ending is not None:
            self.turn.ending, self.turn.halted_at_stop, self.cap_count = None, False, 0
        # Other records may be stamped early, but a reply's time is the clock's, even if that was set back.
        self.last_time = self.last_reply = reply.time
        at = self.at
        at.reply += 1
        at.tokens += reply.tokens
        self.reply_calls_tool = False
        self.finished_calls.clear()
        if not self.first_time:
            self.first_time = self.turn.started = reply.time
        minute = int(reply.time) // 60
        self.activity[minute] = self.activity.get(minute, 0) + 1
        if self.episodes.active:
            self.episodes.observe(reply, None, at.tokens)

    def _usage(self, usage: events.Usage) -> None:
        self.at.tokens += usage.tokens

    def _prose(self, prose: events.Prose) -> None:
        window = self.turn.window
        if window and window[-1].reply == self.at.reply:
            window[-1].text += "\n" + prose.text
        elif prose.text:
            window.append(Said(self.at.reply, prose.text))
            del window[: -self.window_size]
        if prose.final is not False and not self.reply_calls_tool and self.stop != "blocked":
            self.stop = "tried" if prose.final else "maybe"
        if self.episodes.active:
            self.episodes.observe(prose, None, self.at.tokens)

    def _tool_call(self, call: events.ToolCall) -> None:
        if self.stop == "blocked":
            self.close_stop(call.time, passed=False)
        self.stop, self.reply_calls_tool, self.turn.wakes = "no", True, 0
        if not self.cap_outlasts_tools:
            self.cap_count = 0
        self.calls[call.id] = call
        if not (call.shell or call.path):
            self.commands.see_call(call)
        if len(self.calls) > _OPEN_CALLS:
            del self.calls[next(iter(self.calls))]
        if self.episodes.active:
            self.episodes.observe(call, call, self.at.tokens)

    def _tool_result(self, result: events.ToolResult) -> None:
        call = self.calls.pop(result.call, None)
        if call is not None:
            self.finished_calls[call.id] = call
            if result.ran:
                if not result.failed:
                    self.last_run[call.tool] = result.time
                if self.gates.open:
                    self.gates.tool_ran(result.time, call.tool, call.id, result.failed)
                self.tries.see_result(result, call, self.at)
                if call.shell and "git" in call.input and (rejection := git_hook_rejection(call, result)):
                    self.turn.fail(result.time, call, result.text or rejection.message)
                    return self._refused(rejection)
        if result.ends_turn:
            self.stop = "tried"
        if result.failed:
            self.turn.fail(result.time, call, result.text)
        if self.episodes.active:
            self.episodes.observe(result, call, self.at.tokens)

    def _refused(self, refused: events.Refused) -> None:
        call = self.calls.pop(refused.call, None)
        tool, gate = call.tool if call else "", ""
        self.has_inferred_blocks |= refused.inferred
        if call is None and refused.call in self.finished_calls:
            call = self.finished_calls[refused.call]
            tool = call.tool
            if refused.effect == "halt" and holds(refused.event) == "call":
                call, refused.call = None, ""  # It ran, and only what would have followed was refused.
        elif refused.call:
            self.turn.fail(refused.time, call, refused.message, by_a_person=refused.kind == "user")
        if self._holds_stop(refused):
            self._hold_stop()
            self.gates.stop_blocks.append(refused)
            gate = gate_key(refused.event or "", refused.hook, refused.message)
        elif refused.kind == "hook":
            if holds(refused.event) == "prompt":
                self._refuse_prompt(refused)
            gate = self.gates.block(refused, tool, self.at)
        elif refused.kind in ("approval", "user"):
            self.gates.went_on_to_approval(refused.time, tool)
            if refused.effect == "halt":
                self.turn.end(refused.time, "interrupted")
        minute = int(refused.time) // 60
        self.activity[minute] = self.activity.get(minute, 0) + 1
        refusal = self._refusal(refused, call, gate)
        episode = self.episodes.refused(refusal, call, self.at.reply, self.at.tokens)
        if call:
            self.tries.see_refusal(refusal, episode, call, self.at)

    def _holds_stop(self, refused: events.Refused) -> bool:
        """A background hook's objection does so only if it finds the agent at rest."""
        turn = self.turn
        if refused.effect != "wake":
            return refused.effect == "stop" or holds(refused.event) == "stop"
        if turn.ending == "done" or self.stop in ("maybe", "tried"):
            turn.slowest_wake = max(turn.slowest_wake, refused.time - turn.ended if turn.ending else 0.0)
            turn.wakes, turn.ending, self.gates.awaited = turn.wakes + 1, None, 0.0
            return True
        return self.stop == "blocked"

    def _refuse_prompt(self, refused: events.Refused) -> None:
        """A halted prompt is in the transcript, and has begun its turn."""
        if not (refused.effect == "halt" and refused.event == "UserPromptSubmit" and self.turn.ending is None):
            self._new_turn(refused.time)
        self.doubtful_prompt = None
        self.turn.end(refused.time, "refused", refused.message)

    def _refusal(self, refused: events.Refused, call: events.ToolCall | None, gate: str) -> Refusal:
        return Refusal(
            id=refused.id,
            time=refused.time,
            session=self.session,
            agent=self.agent,
            project=self.project,
            kind=refused.kind,
            message=refused.message,
            subagent=self.subagent,
            event=refused.event,
            hook=refused.hook,
            attribution="unknown" if not refused.hook else "inferred" if refused.hook_only_failed else "named",
            gate=gate,
            tool=call.tool if call else None,
            input=call.input if call else "",
            call=refused.call,
            born=self.born,
        )

    def _hold_stop(self) -> None:
        if self.stop != "blocked":
            self.stop, self.stop_answered = "blocked", False
            self.cap_count += 1

    def _named(self, named: events.HookNamed) -> None:
        for refused in self.gates.stop_blocks:
            if refused.id == named.refusal:
                refused.hook = named.hook
                self.episodes.named(refused.id, named.hook, gate_key(refused.event or "", named.hook, ""))

    def _reason_given(self, given: events.ReasonGiven) -> None:
        for refused in self.gates.stop_blocks:
            refused.message = given.message if refused.id == given.refusal else refused.message
        self.gates.explain(self.episodes.latest_gates.get(given.refusal, ""), given.message)
        self.episodes.explained(given.refusal, given.message)

    def _passed(self, passed: events.Passed) -> None:
        self.gates.passed(passed)
        self._observe(passed)

    def _crashed(self, crashed: events.HookCrashed) -> None:
        call = self.calls.get(crashed.call) or self.finished_calls.get(crashed.call)
        call = call or next(iter(self.calls.values()), None) or next(iter(self.finished_calls.values()), None)
        self.gates.crash(crashed, call.tool if call else "", self.at)

    def _own_words(self, words: events.OwnWords) -> None:
        if words.holds_stop:
            self._hold_stop()

    def _stop_checked(self, checked: events.StopChecked) -> None:
        self.stop_answered = True
        if self.stop != "blocked" and self.turn.ending is None:
            self.stop = "tried"
            self.close_stop(checked.time, passed=True)
            self.turn.end(checked.time, "done")
        if not self.gates.awaited:
            self._observe(checked)

    def _api_failed(self, failed: events.ApiFailed) -> None:
        self._observe(failed)
        self.close_stop(failed.time, passed=False)
        self.turn.end(failed.time, "api-error", failed.message)
        self.turn.error_code, self.turn.limit_resets = failed.code[:80], failed.resets
        self.turn.awaits_limit = False

    def _limit_awaited(self, notice: events.LimitAwaited) -> None:
        self.turn.awaits_limit = notice.awaited

    def _turn_ended(self, ended: events.TurnEnded) -> None:
        if not (self.gates.awaited and ended.cause == "done"):
            self._observe(ended)
        by_operator = ended.cause == "halted" and OWN_MARK in ended.message[:200]
        if by_operator and self.turn.ending != "operator":
            self.unchecked.append(Unchecked(ended.time, "operator"))
            self.turn.end(ended.time, "operator", ended.message)
        elif self.turn.ending not in (None, "done"):
            return
        elif ended.cause == "cap" or (ended.cause == "done" and self.stop == "blocked" and self.default_cap != 0):
            self.override(ended.time)
        else:
            self.turn.end(ended.time, ended.cause, ended.message)
            if holds(ended.event) == "stop":
                self.turn.halted_at_stop = True
            else:
                self.turn.halted_at, self.turn.halted_by = ended.event, ended.hook and mask(ended.hook)
            if ended.cause == "done":
                self.close_stop(ended.time, passed=True)

    def override(self, time: float) -> None:
        """The client ended the turn although its stop was blocked."""
        if any(refused.effect == "wake" for refused in self.gates.stop_blocks):
            self.cap_count = self.turn.wakes
        self.cap_announced = max(1, self.cap_count - 1)
        self.turn.overridden = time
        self.unchecked.append(Unchecked(time, "cap"))
        self.turn.end(time, "cap")

    def _subagent_ended(self, ended: events.SubagentEnded) -> None:
        self.ended_subagents[ended.subagent] = ended.time


HANDLERS: dict[type, Callable[[Tracker, Any], None]] = {
    events.Prompt: Tracker._prompt,
    events.Reply: Tracker._reply,
    events.Usage: Tracker._usage,
    events.Prose: Tracker._prose,
    events.ToolCall: Tracker._tool_call,
    events.ToolResult: Tracker._tool_result,
    events.Refused: Tracker._refused,
    events.Passed: Tracker._passed,
    events.ReasonGiven: Tracker._reason_given,
    events.HookNamed: Tracker._named,
    events.HookCrashed: Tracker._crashed,
    events.OwnWords: Tracker._own_words,
    events.StopChecked: Tracker._stop_checked,
    events.ApiFailed: Tracker._api_failed,
    events.LimitAwaited: Tracker._limit_awaited,
    events.TurnEnded: Tracker._turn_ended,
    events.SubagentEnded: Tracker._subagent_ended,
}
