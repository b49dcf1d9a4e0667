"""A seeded history in the record shapes and proportions of Claude Code 2.1.238 and 2.1.358."""

import random
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

Record = dict[str, Any]

_WORDS = (
    "the of a to in is return self def import for if not None test error file line path value result user order cart"
)
_HOOK = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/%s.sh'
_USAGE_DETAIL = {
    "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
    "service_tier": "standard",
    "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 0},
}


def _source_text() -> str:
    chooser, words = random.Random(0), _WORDS.split()
    return "".join(f'    {" ".join(chooser.choices(words, k=chooser.randint(2, 12)))} "x"\n' for _ in range(30_000))


_TEXT = _source_text()


class Author:
    """Writes one session. One call in 50 is refused, one in 16 fails, and one turn in 10 meets a Stop gate."""

    def __init__(self, seed: int, start: float) -> None:
        self._random = random.Random(seed)
        self.id = self._uuid()
        self.now = start
        self.project = f"/home/dev/project-{seed % 40}"
        self._new = seed % 2 == 0
        self._parent: str | None = None

    def turn(self) -> Iterator[bytes]:
        yield self._record("user", message={"role": "user", "content": self._text(200)}, promptSource="typed")
        for _ in range(self._random.randint(2, 20)):
            yield from self.tool_call()
        for _ in range(self._random.randint(1, 4) if self._random.random() < 0.1 else 0):
            yield from self.blocked_stop("Review is not recorded for the edited files")
        yield from self._reply([{"type": "text", "text": self._text(600)}], "end_turn")
        yield self._record("system", subtype="turn_duration", durationMs=60_000)

    def blocked_stop(self, reason: str) -> Iterator[bytes]:
        yield from self._reply([{"type": "text", "text": self._text(200)}], "end_turn")
        error = f"[{_HOOK % 'review'}]: {reason}\n"
        yield self._record("user", message={"role": "user", "content": f"Stop hook feedback:\n{error}"}, isMeta=True)
        yield self._record(
            "system", subtype="stop_hook_summary", hookInfos=[{"command": _HOOK % "review"}], hookErrors=[error]
        )

    def tool_call(self) -> Iterator[bytes]:
        call, path = f"toolu_{self._uuid()[-17:]}", f"{self.project}/src/module_{self._random.randrange(200)}.py"
        tool, given = self._random.choice(
            [
                ("Bash", {"command": f"pytest -q {path}", "description": "Run the tests"}),
                ("Read", {"file_path": path}),
                ("Edit", {"file_path": path, "old_string": self._text(300), "new_string": self._text(400)}),
            ]
        )
        blocks: list[Record] = [{"type": "tool_use", "id": call, "name": tool, "input": given}]
        if self._random.random() < 0.4:
            blocks.insert(0, {"type": "text", "text": self._text(150)})
        if self._random.random() < 0.3:
            blocks.insert(0, {"type": "thinking", "thinking": self._text(500), "signature": "s" * 600})
        yield from self._reply(blocks, "tool_use")
        luck, output = self._random.random(), self._text(1200)
        if luck < 0.02:
            output = f"PreToolUse:{tool} hook error: [{_HOOK % 'guard'}]: {path} is protected"
        elif luck < 0.08:
            output = f"Exit code 1\n{output}"
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": luck < 0.08}
        detail = {"stdout": output, "stderr": "", "interrupted": False}
        yield self._record("user", message={"role": "user", "content": [result]}, toolUseResult=detail)
        if self._new:
            blob = {"type": "api-request-blob", "sessionId": self.id, "message": {"role": "user", "content": [result]}}
            yield orjson.dumps(blob, option=orjson.OPT_APPEND_NEWLINE)
        else:
            yield self._record("attachment", attachment={"type": "total_tokens_reminder", "text": "14978760 left"})

    def _reply(self, blocks: list[Record], reason: str) -> Iterator[bytes]:
        usage = {"input_tokens": 12, "cache_read_input_tokens": 60_000, "output_tokens": 300, **_USAGE_DETAIL}
        message = {"id": f"msg_{self._uuid()[-17:]}", "type": "message", "role": "assistant", "model": "scripted"}
        if self._new:
            request = {
                "type": "api-request",
                "sessionId": self.id,
                "params": {"betas": _WORDS.split()},
                "tail": "0" * 600,
            }
            yield orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE)
        for block in blocks:
            yield self._record(
                "assistant", message=message | {"content": [block], "stop_reason": reason, "usage": usage}
            )

    def _record(self, kind: str, **fields: Any) -> bytes:
        self.now += self._random.random()
        stamp = datetime.fromtimestamp(self.now, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
        record = {"parentUuid": self._parent, "isSidechain": False, "type": kind, **fields}
        self._parent = self._uuid()
        record |= {"uuid": self._parent, "timestamp": stamp, "userType": "external", "entrypoint": "cli"}
        record |= {"cwd": self.project, "sessionId": self.id, "version": "2.1.358" if self._new else "2.1.238"}
        return orjson.dumps(record | {"gitBranch": "main"}, option=orjson.OPT_APPEND_NEWLINE)

    def _text(self, median: int) -> str:
        length = min(int(median * self._random.lognormvariate(0, 1.2)), 200_000)
        start = self._random.randrange(len(_TEXT) - length)
        return _TEXT[start : start + length]

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def path(self, config_dir: Path) -> Path:
        folder = config_dir / "projects" / self.project.replace("/", "-")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{self.id}.jsonl"


def build(config_dir: Path, size: int, sessions: int) -> Path:
    """About `size` bytes in all, in sessions that are 2 to 28 days old. A finished corpus is used again."""
    done = config_dir / "complete"
    if not done.exists():
        chooser = random.Random(sessions)
        weights = [chooser.lognormvariate(0, 1) for _ in range(sessions)]
        due, share = 0.0, size / sum(weights)
        for seed, weight in enumerate(weights):
            author = Author(seed, time.time() - chooser.uniform(2, 28) * 86400)
            due += weight * share
            with author.path(config_dir).open("wb") as file:
                while due > 0 or not file.tell():
                    due -= file.write(b"".join(author.turn()))
        done.touch()
    return config_dir
