"""Writes records in the shapes that Claude Code gives them."""

import json
import os
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]
VERSION = "2.1.358"


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def transcript_path(claude_dir: Path, project: Path, session: str) -> Path:
    return claude_dir / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(project)) / f"{session}.jsonl"


class Transcript:
    def __init__(
        self, path: Path, session: str, project: Path, branch: str, clock: Callable[[], float], subagent: str = ""
    ) -> None:
        self.path, self._clock = path, clock
        self._common: Json = {"isSidechain": bool(subagent), "cwd": str(project), "sessionId": session}
        self._common |= {"version": VERSION, "userType": "external", "entrypoint": "cli", "gitBranch": branch}
        self._common |= {"agentId": subagent} if subagent else {}
        self._last: str | None = None
        self._context = 18_000

    def write(self, kind: str, **fields: Any) -> None:
        now, own_id = self._clock(), str(uuid.uuid4())
        stamp = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record = {"parentUuid": self._last, "type": kind, **fields, "uuid": own_id, "timestamp": stamp, **self._common}
        self._last = own_id
        with self.path.open("a") as file:
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
        os.utime(self.path, (now, now))

    def prompt(self, text: str, turn: str, **fields: Any) -> None:
        self.write("user", promptId=turn, message={"role": "user", "content": text}, **fields)

    def reply(self, text: str, call: Json | None = None) -> None:
        self._context = min(self._context + 450, 90_000)
        usage = {"input_tokens": 900, "cache_read_input_tokens": self._context, "output_tokens": 180}
        message = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": "demo", "usage": usage}
        message["stop_reason"] = "tool_use" if call else "end_turn"
        for block in ([{"type": "text", "text": text}] if text else []) + ([call] if call else []):
            self.write("assistant", message={**message, "content": [block]})

    def result(self, call: str, text: str, failed: bool = False, **fields: Any) -> None:
        block = {"type": "tool_result", "content": text, "is_error": failed, "tool_use_id": call}
        self.write("user", message={"role": "user", "content": [block]}, **fields)

    def denial(self, call: str, text: str, source: str) -> None:
        decision = {"decision": "reject", "source": source, "reasonType": "hook" if source == "hook" else "rule"}
        self.result(call, text, True, toolDenialKind="permission-rule", permissionDecision=decision)

    def attach(self, kind: str, event: str, name: str, call: str, **fields: Any) -> None:
        attachment = {"type": kind, "hookName": name, "toolUseID": call, "hookEvent": event, **fields}
        self.write("attachment", attachment=attachment)

    def stop_feedback(self, text: str) -> None:
        message = {"role": "user", "content": f"Stop hook feedback:\n{text}"}
        self.write("user", message=message, isMeta=True, hookFeedback={"event": "Stop", "text_at": 20})

    def stop_summary(self, commands: list[str], errors: list[str], halted: str | None) -> None:
        self.write(
            "system",
            subtype="stop_hook_summary",
            hookCount=len(commands),
            hookInfos=[{"command": command} for command in commands],
            hookErrors=errors,
            preventedContinuation=halted is not None,
            stopReason=halted or "",
        )

    def cap_notice(self, count: int) -> None:
        text = f"A hook blocked the turn from ending {count} consecutive times—overriding and ending turn."
        self.write("system", subtype="informational", content=text, isMeta=False, level="warning")

    def turn_over(self) -> None:
        self.write("system", subtype="turn_duration", isMeta=False)

    def api_error(self, text: str) -> None:
        message = {"id": str(uuid.uuid4()), "model": "<synthetic>", "role": "assistant", "stop_reason": "stop_sequence"}
        content = [{"type": "text", "text": text}]
        self.write("assistant", message={**message, "content": content}, error="rate_limit", isApiErrorMessage=True)
