"""A seeded history in Claude Code's record shapes, with the proportions and sizes of 722 public transcripts.

A gigabyte of those holds about 375,000 lines, 55,000 calls and 500 refusals.
"""

import random
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import orjson

Record = dict[str, Any]
Size = tuple[int, float]
"""The median length of a text, and the spread of its logarithm."""

_WORDS = (
    "the of a to in is return self def import for if not None test error file line path value result user order cart"
    " and with that this should when then add fix update check session config name type const func string key pass way"
)
_FAILING = 0.032
_REFUSING = 0.007
_HOOK = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/%s.sh'
_USAGE_DETAIL = {
    "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
    "service_tier": "standard",
    "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 0},
}


def _source_text() -> str:
    """Words grow rarer down the list. One line in ten has a sign beyond ASCII, which slows any JSON parser."""
    chooser, words = random.Random(0), _WORDS.split()
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    lines = (" ".join(chooser.choices(words, weights, k=chooser.randint(2, 12))) for _ in range(30_000))
    return "".join(f'{"   →" if number % 10 == 0 else "    "}{line} "x"\n' for number, line in enumerate(lines))


_TEXT = _source_text()


class _Tool(NamedTuple):
    """A tool's share of the calls, and the sizes of what it is given, prints and records beside that."""

    name: str
    share: int
    given: Size
    printed: Size
    detail: Size


_TOOLS = (
    _Tool("Bash", 30, (100, 1.1), (310, 1.6), (380, 1.6)),
    _Tool("Read", 24, (0, 0), (2800, 1.2), (2400, 1.2)),
    _Tool("Edit", 21, (700, 1.0), (120, 1.0), (11_500, 0.9)),
    _Tool("Grep", 10, (100, 0.3), (470, 1.5), (530, 1.8)),
    _Tool("Agent", 15, (220, 1.9), (110, 2.3), (180, 2.4)),
)
_COMMANDS = {"pytest -q {path} -k '{text}'": 63, "git diff {path} # {text}": 30, "git commit -m '{text}'": 7}


class Author:
    """Writes one session. `refusing` is the share of calls that a hook refuses, and of turns that meet a Stop gate."""

    def __init__(self, seed: int, start: float, refusing: float = 0.02) -> None:
        self._random = random.Random(seed)
        self.id = self._uuid()
        self.now = start
        self.project = f"/home/dev/project-{seed % 40}"
        self._version = "2.1.238" if seed % 2 else "2.1.358"
        self._refusing = refusing
        self._parent: str | None = None

    def turn(self) -> Iterator[bytes]:
        yield self._record("user", message={"role": "user", "content": self.text((65, 2.2))}, promptSource="typed")
        yield self._record("queue-operation", operation="enqueue", content=self.text((65, 1)))
        for _ in range(self._random.randint(2, 17)):
            yield from self.tool_call()
            yield from self._progress()
        for _ in range(self._random.randint(1, 4) if self._random.random() < self._refusing else 0):
            yield from self.blocked_stop("Review is not recorded for the edited files")
        yield from self._reply([{"type": "text", "text": self.text((400, 1.2))}], "end_turn")
        yield self._record("system", subtype="stop_hook_summary", hookInfos=[{"command": _HOOK % "review"}])
        yield self._record("system", subtype="turn_duration", durationMs=60_000)

    def blocked_stop(self, reason: str) -> Iterator[bytes]:
        yield from self._reply([{"type": "text", "text": self.text((200, 1.2))}], "end_turn")
        error = f"[{_HOOK % 'review'}]: {reason}\n"
        yield self._record("user", message={"role": "user", "content": f"Stop hook feedback:\n{error}"}, isMeta=True)
        yield self._record(
            "system", subtype="stop_hook_summary", hookInfos=[{"command": _HOOK % "review"}], hookErrors=[error]
        )

    def tool_call(self) -> Iterator[bytes]:
        (tool,) = self._random.choices(_TOOLS, [each.share for each in _TOOLS])
        call, path = f"toolu_{self._uuid()[-17:]}", f"{self.project}/src/module_{self._random.randrange(200)}.py"
        blocks: list[Record] = [{"type": "tool_use", "id": call, "name": tool.name, "input": self._input(tool, path)}]
        if self._random.random() < 0.37:
            blocks.insert(0, {"type": "text", "text": self.text((90, 1.0))})
        if self._random.random() < 0.4:
            blocks.insert(0, {"type": "thinking", "thinking": self.text((330, 1.8)), "signature": "s" * 400})
        yield from self._reply(blocks, "tool_use")
        luck, output = self._random.random(), self.text(tool.printed)
        if luck < self._refusing:
            output = f"PreToolUse:{tool.name} hook error: [{_HOOK % 'guard'}]: {path} is protected"
        elif luck < self._refusing + _FAILING:
            output = f"Exit code 1\n{output}"
        failed = luck < self._refusing + _FAILING
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        detail = {"stdout": self.text(tool.detail), "stderr": "", "interrupted": False}
        yield self._record("user", message={"role": "user", "content": [result]}, toolUseResult=detail)

    def _input(self, tool: _Tool, path: str) -> Record:
        text = self.text(tool.given)
        if tool.name == "Bash":
            (command,) = self._random.choices(list(_COMMANDS), list(_COMMANDS.values()))
            return {"command": command.format(path=path, text=" ".join(text.split())), "description": "Check it"}
        if tool.name in ("Read", "Edit"):
            return {"file_path": path} | ({"new_string": text} if text else {})
        return {"prompt": text}

    def _progress(self) -> Iterator[bytes]:
        """Nearly half of all lines only report that a hook, a command or a subagent is running."""
        for _ in range(self._random.randint(2, 3)):
            data = {"type": "hook_progress", "hookEvent": "PreToolUse", "command": _HOOK % "guard"}
            yield self._record("progress", data=data, toolUseID=self._uuid(), parentToolUseID=self._uuid())
        if self._random.random() < 0.67:
            message = {"role": "user", "content": [{"type": "text", "text": self.text((1500, 1.4))}]}
            yield self._record("progress", data={"type": "agent_progress", "message": message})

    def _reply(self, blocks: list[Record], reason: str) -> Iterator[bytes]:
        usage = {"input_tokens": 12, "cache_read_input_tokens": 60_000, "output_tokens": 300, **_USAGE_DETAIL}
        message = {"id": f"msg_{self._uuid()[-17:]}", "type": "message", "role": "assistant", "model": "scripted"}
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
        record |= {"cwd": self.project, "sessionId": self.id, "version": self._version}
        return orjson.dumps(record | {"gitBranch": "main"}, option=orjson.OPT_APPEND_NEWLINE)

    def text(self, size: Size) -> str:
        length = min(int(size[0] * self._random.lognormvariate(0, size[1])), 200_000)
        start = self._random.randrange(len(_TEXT) - length)
        return _TEXT[start : start + length]

    def _uuid(self) -> str:
        return str(uuid.UUID(int=self._random.getrandbits(128), version=4))

    def path(self, config_dir: Path) -> Path:
        folder = config_dir / "projects" / self.project.replace("/", "-")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{self.id}.jsonl"


def build(config_dir: Path, size: int, sessions: int, refusing: float = _REFUSING) -> Path:
    """About `size` bytes in all, in sessions that are 2 to 28 days old. A finished corpus is used again."""
    done = config_dir / "complete"
    if not done.exists():
        chooser = random.Random(sessions)
        weights = [chooser.lognormvariate(0, 1) for _ in range(sessions)]
        due, share = 0.0, size / sum(weights)
        for seed, weight in enumerate(weights):
            author = Author(seed, time.time() - chooser.uniform(2, 28) * 86400, refusing)
            due += weight * share
            with author.path(config_dir).open("wb") as file:
                while due > 0 or not file.tell():
                    due -= file.write(b"".join(author.turn()))
        done.touch()
    return config_dir
