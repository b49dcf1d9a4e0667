"""Writes transcripts in the shapes that the recordings have, for rules that no recording covers."""

import json
import subprocess
import time
import uuid
from datetime import UTC, datetime

import psutil

from gatewatch.system.processes import start_ticks


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Transcript:
    def __init__(self, config_dir, project="/home/dev/shop", version="2.1.358", parent=None, start=None):
        self.config_dir, self.project, self.version = config_dir, str(project), version
        self.id = parent.id if parent else str(uuid.uuid4())
        self.agent = uuid.uuid4().hex[:16] if parent else None
        self.now = start or (parent.now if parent else time.time() - 300)
        folder = config_dir / "projects/-home-dev-shop"
        self.path = folder / (f"{self.id}/subagents/agent-{self.agent}.jsonl" if parent else f"{self.id}.jsonl")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.last_call = ""

    def line(self, kind, **fields):
        self.now += 1
        record = {"type": kind, "uuid": str(uuid.uuid4()), "timestamp": stamp(self.now), "sessionId": self.id}
        record |= {"cwd": self.project, "version": self.version, "isSidechain": bool(self.agent)}
        return json.dumps(record | fields).encode() + b"\n"

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def add(self, kind, **fields):
        return self.raw(self.line(kind, **fields))

    def user(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def prompt(self, text="Finish the task."):
        return self.user(text, promptSource="typed")

    def reply(self, *blocks, reason="tool_use"):
        message = {"id": f"msg_{uuid.uuid4().hex}", "stop_reason": reason, "usage": {"input_tokens": 100}}
        for block in blocks:
            self.add("assistant", message=message | {"content": [block]})
        return self

    def say(self, text="Done."):
        return self.reply({"type": "text", "text": text}, reason="end_turn")

    def tool_use(self, tool="Bash", **given):
        self.last_call = f"toolu_{uuid.uuid4().hex}"
        return {"type": "tool_use", "id": self.last_call, "name": tool, "input": given or {"command": "true"}}

    def call(self, tool="Bash", **given):
        return self.reply(self.tool_use(tool, **given))

    def result(self, text="", error=False, call=None, **fields):
        block = {"type": "tool_result", "tool_use_id": call or self.last_call, "content": text, "is_error": error}
        return self.user([block], **fields)

    def run(self, tool="Bash", **given):
        return self.call(tool, **given).result()

    def deny(self, hook="guard.sh", reason="No", tool="Bash", **given):
        name = f"[{hook}]: " if hook else ""
        return self.call(tool, **given).result(f"PreToolUse:{tool} hook error: {name}{reason}", error=True)

    def feedback(self, hook="review.sh", reason="Review is missing"):
        return self.user(f"Stop hook feedback:\n[{hook}]: {reason}\n", isMeta=True)

    def blocked_stops(self, count, hook="review.sh", tool_between=False):
        for _ in range(count):
            self.say().feedback(hook)
            if tool_between:
                self.run()
        return self

    def attach(self, kind, **fields):
        return self.add("attachment", attachment={"type": kind, **fields})

    def crash(self, event="PreToolUse", hook="guard.sh"):
        return self.attach(
            "hook_non_blocking_error", hookEvent=event, command=hook, toolUseID=self.last_call, exitCode=1
        )

    def register(self, pid, status="busy", since=None, **fields):
        """Write the registry file that a client with this pid would."""
        entry = {"pid": pid, "sessionId": self.id, "cwd": self.project, "procStart": start_ticks(pid), "status": status}
        entry |= {"startedAt": psutil.Process(pid).create_time() * 1000, "statusUpdatedAt": (since or self.now) * 1000}
        (self.config_dir / "sessions").mkdir(exist_ok=True)
        (self.config_dir / f"sessions/{pid}.json").write_text(json.dumps(entry | fields))
        return self


def stand_in(*arguments, script="sleep 600; :", env=None):
    """A process to register as a client."""
    return subprocess.Popen(["/bin/sh", "-c", script, "claude", *arguments], env=env)
