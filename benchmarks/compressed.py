"""Codex rollouts that the client has compressed. The time must grow no faster than their size."""

import uuid
from collections.abc import Iterator
from pathlib import Path

import orjson
import zstandard

from benchmarks.corpus import Author
from benchmarks.harness import Figure, run, scratch_env
from benchmarks.indexing import STATUS

_MEGABYTES = (100, 300, 600)
_SLACK = 1.25
_RAN = "Chunk ID: 1a2b3c\nWall time: 0.0100 seconds\nProcess exited with code 0\nOriginal token count: 700\nOutput:\n"


def rollouts(folder: Path) -> Iterator[Figure]:
    """The baseline is the smallest rollout's time, less start-up, scaled by size."""
    start_up, *times = (_seconds(folder, megabytes) for megabytes in (0, *_MEGABYTES))
    for megabytes, seconds in zip(_MEGABYTES, times, strict=True):
        linear = start_up + (times[0] - start_up) * megabytes / _MEGABYTES[0]
        what = f"A compressed rollout of {megabytes} MB"
        yield Figure(what, f"{seconds:.2f} s", f"{linear:.2f} s", "linear", seconds <= _SLACK * linear)


def _seconds(folder: Path, megabytes: int) -> float:
    codex_home = {"CODEX_HOME": str(_build(folder / f"codex-{megabytes}", megabytes * 10**6))}
    return min(run(STATUS, scratch_env(folder / "home", folder / "none") | codex_home).seconds for _ in range(3))


def _build(codex_home: Path, size: int) -> Path:
    thread, done = str(uuid.UUID(int=size, version=4)), codex_home / "complete"
    path = codex_home / f"sessions/2026/01/01/rollout-2026-01-01T00-00-00-{thread}.jsonl.zst"
    if not done.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        author = Author(0, 0)
        with zstandard.open(path, "wb") as file:
            size -= file.write(_line("session_meta", id=thread, cwd=author.project))
            while size > 0:
                call, given = f"call_{size}", orjson.dumps({"cmd": f"cat module_{size}.py"}).decode()
                asked = _line("response_item", type="function_call", name="exec_command", call_id=call, arguments=given)
                told = _line(
                    "response_item", type="function_call_output", call_id=call, output=_RAN + author.text((2800, 1.2))
                )
                size -= file.write(asked + told)
        done.touch()
    return codex_home


def _line(kind: str, **payload: str) -> bytes:
    record = {"timestamp": "2026-01-01T00:00:00.000Z", "type": kind, "payload": payload}
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
