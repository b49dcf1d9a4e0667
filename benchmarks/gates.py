"""One session that meets 1,000, 4,000 and 10,000 distinct gates, in several ways."""

import contextlib
import json
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import GATEWATCH, Figure, run, scratch_env
from tests.support.transcript import Transcript

SIZES = (1000, 4000, 10_000)
_MOST_GROWTH = 1.5
_STATUS, _RANKING = ("status", "--all", "--json"), ("refusals", "--by", "gate", "--json")


def _hook(name: str) -> str:
    return f"/home/dev/hooks/{name}.sh"


def _denial(chat: Any, name: str) -> None:
    chat.deny(_hook(name), "No", command=f"touch {name}")


def _unnamed_denial(chat: Any, name: str) -> None:
    chat.deny("", f"Rule {name} forbids this", command=f"touch {name}").run("Read", file_path="/home/dev/shop/a.py")


def _turn_with_a_success(chat: Any, name: str) -> None:
    _denial(chat, name)
    chat.run().say().prompt()


def _blocked_stop(chat: Any, name: str) -> None:
    chat.say().feedback(_hook(name))


def _crash(chat: Any, name: str) -> None:
    chat.call(f"mcp__{name}__get").crash(hook=_hook(name)).result()


class Shape(NamedTuple):
    meet: Callable[[Any, str], None]
    live: bool = False
    """Its client runs, and has every hook in its settings."""
    command: tuple[str, ...] = _STATUS


SHAPES = {
    "denials in a row": Shape(_denial),
    "unnamed denials": Shape(_unnamed_denial),
    "a turn each, with a success": Shape(_turn_with_a_success),
    "blocked stops, ranked by gate": Shape(_blocked_stop, command=_RANKING),
    "crashing hooks in a live session": Shape(_crash, live=True),
}


@contextlib.contextmanager
def session(config_dir: Path, shape: Shape, size: int) -> Iterator[None]:
    shutil.rmtree(config_dir, ignore_errors=True)
    chat: Any = Transcript(config_dir, start=time.time() - 8 * size - 10)  # type: ignore[no-untyped-call]
    chat.prompt()
    # Numbers are blanked in a message, so the names are spelled in letters.
    names = ["gate-" + "".join(chr(ord("a") + int(digit)) for digit in str(number)) for number in range(size)]
    for name in names:
        shape.meet(chat, name)
    if not shape.live:
        yield
        return
    hooks = [{"type": "command", "command": _hook(name)} for name in names]
    (config_dir / "settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [{"hooks": hooks}]}}))
    with subprocess.Popen(["sleep", "3600"]) as client:
        try:
            chat.register(client.pid)
            yield
        finally:
            client.kill()


def _seconds(folder: Path, shape: Shape, size: int, repeats: int) -> float:
    config_dir = folder / "gates"
    with session(config_dir, shape, size):
        command = [*GATEWATCH, *shape.command]
        return min(run(command, scratch_env(folder / "home", config_dir)).seconds for _ in range(repeats))


def gates(folder: Path) -> Iterator[Figure]:
    """The baseline is the same command on a session with one gate, which is taken off as start-up."""
    for what, shape in SHAPES.items():
        start_up = _seconds(folder, shape, 1, repeats=3)
        times = [_seconds(folder, shape, size, repeats=2 if size == SIZES[0] else 1) for size in SIZES]
        first, *_, last = ((seconds - start_up) / size for seconds, size in zip(times, SIZES, strict=True))
        measured = f"{', '.join(f'{seconds:.2f}' for seconds in times)} s, {last / first:.2f}x a gate"
        met = last <= _MOST_GROWTH * first
        yield Figure(f"1,000, 4,000 and 10,000 gates: {what}", measured, f"{start_up:.2f} s", f"{_MOST_GROWTH}x", met)
