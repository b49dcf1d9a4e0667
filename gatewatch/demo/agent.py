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
from typing import Any, NoReturn

from gatewatch.demo.hooks import Answer, Hook, HookRunner
from gatewatch.demo.transcript import VERSION, Json, Transcript, new_id, transcript_path
from gatewatch.system.files import stamp, write_atomically

_CAP = 8
_LIVE_PAUSE = 3.0
_WATCH_PAUSE = 0.5


class TurnHalted(Exception):
    """A hook ended the turn."""


class Agent:
    def __init__(
        self, claude_dir: Path, project: Path, branch: str, task: str, began: float, on_live: Callable[[], None]
    ) -> None:
        self.id = str(uuid.uuid5(uuid.NAMESPACE_URL, task))
        self.gates_object = False
        """Until this is set, every hook passed in the night's past. From then on, each gave the answer of today."""
        self._claude_dir, self._project, self._branch, self._on_live = claude_dir, project, branch, on_live
        self._then: float | None = began
        self._dice = random.Random(task)
        self._past_answers: dict[tuple[str, str], Answer] = {}
        self._turn, self._blocked_stops = str(uuid.uuid4()), 0
        self._subagent: Json = {}
        path = transcript_path(claude_dir, project, self.id)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.log = Transcript(path, self.id, project, branch, self.now)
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
        self._go_live()
        time.sleep(min(seconds, _LIVE_PAUSE * self._dice.uniform(0.6, 1.2)))

    def prompt(self, text: str, **fields: Any) -> None:
        self._turn, self._blocked_stops = str(uuid.uuid4()), 0
        self.set_status("busy")
        self.log.prompt(text, self._turn, **fields)

    def ask(self, tool: str, text: str = "", seconds: float = 25, **tool_input: Any) -> str:
        """Reply with a tool call, and return its id."""
        self.pause(seconds)
        call = new_id("toolu_")
        self.log.reply(text, {"type": "tool_use", "name": tool, "input": tool_input, "id": call})
        self._blocked_stops = 0
        return call

    def use(self, tool: str, text: str = "", error: str = "", seconds: float = 25, **tool_input: str) -> bool:
        """Whether the hooks let the call through. The tool itself is never run."""
        call = self.ask(tool, text, seconds, **tool_input)
        if "file_path" in tool_input:
            tool_input["file_path"] = str(self._project / tool_input["file_path"])
        answers = self._run("PreToolUse", tool, call, tool_input=tool_input, tool_use_id=call)
        if denied := next((answer for answer in answers if answer.refusal), None):
            self.log.denial(call, f"PreToolUse:{tool} hook error: {denied.refusal}", "hook")
        else:
            self.log.result(call, f"Exit code 1\n{error}" if error else "ok", failed=bool(error))
        if self._halted(answers, "PreToolUse", f"PreToolUse:{tool}", call) is not None:
            raise TurnHalted
        return denied is None

    def ask_person(self, tool: str, text: str, seconds: float = 25, **tool_input: Any) -> Json | None:
        """Waits at a dialog that only a hook can answer. Returns the call's input if it is allowed."""
        call = self.ask(tool, text, seconds, **tool_input)
        self.set_status("waiting", "permission prompt")
        self._go_live()
        answers = self._run("PermissionRequest", tool, call, tool_input=tool_input)
        if not (decision := next(filter(None, (answer.specific.get("decision") for answer in answers)), None)):
            self.stay()
        self.set_status("busy")
        facts = {"decision": decision["behavior"], "toolUseID": call, "hookEvent": "PermissionRequest"}
        self.log.write("attachment", attachment={"type": "hook_permission_decision", **facts})
        if decision["behavior"] != "allow":
            self.log.result(call, decision.get("message", ""), True, toolDenialKind="permission-rule")
            return None
        allowed: Json = decision.get("updatedInput", tool_input)
        said = ", ".join(f'"{asked}"="{answer}"' for asked, answer in allowed.get("answers", {}).items())
        self.log.result(call, f"User has answered your questions: {said}." if said else "ok")
        return allowed

    def stop(self, text: str, seconds: float = 25) -> bool:
        """Try to end the turn; whether it ended."""
        self.pause(seconds)
        self.log.reply(text)
        event, call = "SubagentStop" if self._subagent else "Stop", str(uuid.uuid4())
        answers = self._run(event, "", call, stop_hook_active=bool(self._blocked_stops))
        blocks = [answer.refusal for answer in answers if answer.refusal]
        for block in blocks:
            self.log.stop_feedback(block)
        halted = self._halted(answers, event, event, call)
        if answers and not self._subagent:
            self.log.stop_summary([answer.hook.command for answer in answers], blocks, halted)
        self._blocked_stops += bool(blocks)
        if self._blocked_stops > _CAP:
            self.log.cap_notice(self._blocked_stops)
        return not blocks or halted is not None or self._blocked_stops > _CAP

    def rest(self) -> None:
        """Ends the turn, and returns when a background hook on a changed file has begun the next."""
        named = (part for hook in self._hooks.on("FileChanged") for part in hook.matcher.split("|"))
        events = {str(self._project / part): "FileChanged" for part in named}
        events[str(self._hooks.settings[0])] = "ConfigChange"
        seen = {file: stamp(file) for file in events}
        self.log.turn_over()
        self.set_status("idle")
        self._go_live()
        while True:
            time.sleep(_WATCH_PAUSE)
            for file, event in events.items():
                before, seen[file] = seen[file], stamp(file)
                if before != seen[file] and self._is_woken(event, file):
                    return

    def _is_woken(self, event: str, file: str) -> bool:
        for hook in self._hooks.matching(event, Path(file).name):
            answer = self._hooks.call(hook, {"hook_event_name": event, "file_path": file})
            if answer.status == 2 and hook.entry.get("asyncRewake"):
                summary = hook.entry.get("rewakeSummary", "Stop hook feedback")
                lead = hook.entry.get("rewakeMessage", f'Stop hook blocking error from command "{event}":')
                notice = f"<task-notification>\n<summary>{summary}</summary>\n</task-notification>"
                reminder = f"<system-reminder>\n{lead} {answer.stderr}\n</system-reminder>"
                self.prompt(f"{notice}\n{reminder}", origin={"kind": "task-notification"})
                return True
        return False

    def _answer(self, hook: Hook, given: Json) -> Answer:
        if not self._then:
            return self._hooks.call(hook, given)
        if not self.gates_object:
            return Answer(hook)
        # Not through the shim, whose log would date the call today.
        if (key := (hook.command, str(given.get("tool_input")))) not in self._past_answers:
            self._past_answers[key] = self._hooks.call(hook, given, prefixed=False)
        return self._past_answers[key]

    def _run(self, event: str, tool: str, call: str, **fields: object) -> list[Answer]:
        given = {"prompt_id": self._turn, "permission_mode": "default", **self._subagent, "hook_event_name": event}
        given |= ({"tool_name": tool} if tool else {}) | fields
        answers = [self._answer(hook, given) for hook in self._hooks.matching(event, tool)]
        name = f"{event}:{tool}" if tool else event
        for answer in answers:
            if answer.status not in (0, 2):
                stderr = f"Failed with non-blocking status code: {answer.stderr.strip()}"
                facts = {"stderr": stderr, "stdout": "", "exitCode": answer.status, "command": answer.hook.command}
                self.log.attach("hook_non_blocking_error", event, name, call, **facts)
            if context := answer.specific.get("additionalContext"):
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
        self.log = Transcript(path, self.id, self._project, self._branch, self.now, child)
        self._subagent = {"agent_id": child}
        self.log.prompt(title, self._turn)
        with suppress(TurnHalted):
            work(self)
        self.log, self._subagent = parent, {}
        self.log.result(call, "Done.", toolUseResult={"status": "completed", "agentId": child})

    def wait_for_child(self, *command: str) -> None:
        child = subprocess.Popen(command)
        self._go_live()
        child.wait()

    def _go_live(self) -> None:
        self._then = None
        self._on_live()

    def set_status(self, status: str, waiting_for: str = "") -> None:
        record = {"pid": os.getpid(), "sessionId": self.id, "cwd": str(self._project)}
        record |= {"startedAt": int(time.time() * 1000), "version": VERSION, "kind": "interactive", "entrypoint": "cli"}
        record |= {"status": status, "waitingFor": waiting_for, "statusUpdatedAt": int(self.now() * 1000)}
        if sys.platform == "linux":
            record["procStart"] = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
        write_atomically(self._registration, json.dumps(record).encode())

    def unregister(self) -> None:
        self._registration.unlink(missing_ok=True)

    @property
    def _registration(self) -> Path:
        return self._claude_dir / "sessions" / f"{os.getpid()}.json"

    def stay(self) -> NoReturn:
        """Write nothing more, and live until the demo ends."""
        self._on_live()
        while True:
            time.sleep(3600)
