"""A stand-in for the client. It first writes its night so far, with past times, and then carries on live."""

import json
import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gatewatch.demo.hooks import Answer, HookRunner
from gatewatch.demo.transcript import VERSION, Json, Transcript, new_id, transcript_path

_CAP = 8
_LIVE_PAUSE = 3.0


class TurnHalted(Exception):
    """A hook ended the turn."""


class Agent:
    def __init__(self, claude_dir: Path, project: Path, name: str, began: float, on_live: Callable[[], None]) -> None:
        self.id = str(uuid.uuid5(uuid.NAMESPACE_URL, name))
        self.past: Callable[[str], tuple[int, str]] = lambda command: (0, "")
        """What each hook answered before the demo began: its exit status and its stderr."""
        self._claude_dir, self._project, self._name, self._on_live = claude_dir, project, name, on_live
        self._then: float | None = began
        self._dice = random.Random(name)
        self._turn, self._blocked_stops = str(uuid.uuid4()), 0
        self._subagent: Json = {}
        path = transcript_path(claude_dir, project, self.id)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.log = Transcript(path, self.id, project, self.now)
        self._hooks = HookRunner(claude_dir, project, self.id, path)

    def now(self) -> float:
        return self._then or time.time()

    def before(self, minutes_ago: float) -> bool:
        return self.now() < time.time() - minutes_ago * 60

    def pause(self, seconds: float) -> None:
        seconds *= self._dice.uniform(0.4, 1.6)
        if self._then and self._then + seconds < time.time() - 1:
            self._then += seconds
            return
        self._then = None
        self._on_live()
        time.sleep(min(seconds, _LIVE_PAUSE * self._dice.uniform(0.6, 1.2)))

    def prompt(self, text: str) -> None:
        self.set_status("busy")
        self.log.prompt(text, self._turn)

    def ask(self, tool: str, text: str = "", seconds: float = 25, **tool_input: str) -> str:
        """Reply with a tool call, and return its id."""
        self.pause(seconds)
        call = new_id("toolu_")
        self.log.reply(text, {"type": "tool_use", "name": tool, "input": tool_input, "id": call})
        self._blocked_stops = 0
        return call

    def use(self, tool: str, text: str = "", error: str = "", seconds: float = 25, **tool_input: str) -> bool:
        """Whether the hooks let the call through. The tool itself is never run."""
        call = self.ask(tool, text, seconds, **tool_input)
        answers = self._run("PreToolUse", tool, call, tool_input=tool_input, tool_use_id=call)
        if denied := next((answer for answer in answers if answer.status == 2), None):
            self.log.denial(call, f"PreToolUse:{tool} hook error: [{denied.command}]: {denied.stderr}", "hook")
        else:
            self.log.result(call, f"Exit code 1\n{error}" if error else "ok", failed=bool(error))
        if self._halted(answers, "PreToolUse", f"PreToolUse:{tool}", call) is not None:
            raise TurnHalted
        return denied is None

    def stop(self, text: str, seconds: float = 25) -> bool:
        """Try to end the turn; whether it ended."""
        self.pause(seconds)
        self.log.reply(text)
        event, call = "SubagentStop" if self._subagent else "Stop", str(uuid.uuid4())
        answers = self._run(event, "", call, stop_hook_active=bool(self._blocked_stops))
        blocks = [f"[{answer.command}]: {answer.stderr}" for answer in answers if answer.status == 2]
        for block in blocks:
            self.log.stop_feedback(block)
        halted = self._halted(answers, event, event, call)
        if answers and not self._subagent:
            self.log.stop_summary([answer.command for answer in answers], blocks, halted)
        self._blocked_stops += bool(blocks)
        if self._blocked_stops > _CAP:
            self.log.cap_notice(self._blocked_stops)
        return not blocks or halted is not None or self._blocked_stops > _CAP

    def _run(self, event: str, tool: str, call: str, **fields: object) -> list[Answer]:
        if self._then:
            answers = [Answer(command, *self.past(command)) for command in self._hooks.commands(event, tool)]
        else:
            answers = self._hooks.run(event, tool, prompt_id=self._turn, **self._subagent, **fields)
        name = f"{event}:{tool}" if tool else event
        for answer in answers:
            if answer.status not in (0, 2):
                stderr = f"Failed with non-blocking status code: {answer.stderr.strip()}"
                facts = {"stderr": stderr, "stdout": "", "exitCode": answer.status, "command": answer.command}
                self.log.attach("hook_non_blocking_error", event, name, call, **facts)
            if context := answer.output.get("hookSpecificOutput", {}).get("additionalContext"):
                self.log.attach("hook_additional_context", event, name, call, content=[context])
        return answers

    def _halted(self, answers: list[Answer], event: str, name: str, call: str) -> str | None:
        for answer in answers:
            if answer.output.get("continue") is False:
                reason = str(answer.output.get("stopReason", ""))
                self.log.attach("hook_stopped_continuation", event, name, call, message=reason)
                return reason
        return None

    def delegate(self, title: str, work: Callable[["Agent"], None]) -> None:
        call, parent, child = self.ask("Agent", description=title, prompt=title), self.log, new_id("a")[:17]
        path = parent.path.with_suffix("") / "subagents" / f"agent-{child}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        meta = {"agentType": "general-purpose", "description": title, "toolUseId": call}
        path.with_suffix(".meta.json").write_text(json.dumps(meta))
        self.log, self._subagent = Transcript(path, self.id, self._project, self.now, child), {"agent_id": child}
        self.log.prompt(title, self._turn)
        with suppress(TurnHalted):
            work(self)
        self.log, self._subagent = parent, {}
        self.log.result(call, "Done.", toolUseResult={"status": "completed", "agentId": child})

    def wait_for_child(self, *command: str) -> None:
        child = subprocess.Popen(command)
        self._on_live()
        child.wait()
        self._then = None

    def set_status(self, status: str, waiting_for: str = "") -> None:
        record = {"pid": os.getpid(), "sessionId": self.id, "cwd": str(self._project), "name": self._name}
        record |= {"startedAt": int(time.time() * 1000), "version": VERSION, "kind": "interactive", "entrypoint": "cli"}
        record |= {"status": status, "waitingFor": waiting_for, "statusUpdatedAt": int(self.now() * 1000)}
        if sys.platform == "linux":
            record["procStart"] = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
        self._registration.write_text(json.dumps(record))

    def unregister(self) -> None:
        self._registration.unlink(missing_ok=True)

    @property
    def _registration(self) -> Path:
        return self._claude_dir / "sessions" / f"{os.getpid()}.json"

    def stay(self) -> None:
        """Write nothing more, and live until the demo ends."""
        self._on_live()
        while True:
            time.sleep(3600)
