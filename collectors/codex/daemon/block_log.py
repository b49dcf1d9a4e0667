"""The PreToolUse hooks that the daemon said had refused, as a hook log. A rollout does not name them.

It has no passes: it is written only while a gatewatch runs, so they would clear a hook that refused in a gap.

It keeps run ids and masked reasons in the state folder, and `purge` leaves them.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from gatewatch.detect.log_tally import BLOCKS_ONLY
from gatewatch.errors import GatewatchError
from gatewatch.events import HookRun
from gatewatch.masking import mask_start
from gatewatch.system.files import locked, read_regular

if TYPE_CHECKING:
    from gatewatch.collectors.codex.daemon.shapes import HookCompleted

_NAMES = ("blocks.log.1", "blocks.log")
_LARGEST = 256 << 10
_LONGEST_REASON = 2000
_FRESH = 60.0
"""A gatewatch that was suspended hears of blocks that another may have logged, and rotated away, long ago."""
_IN_A_SCRIPT = "exec-"
"""A rollout does not have the id of a call that a script made and that never ran."""


class _Line(Struct):
    time: float
    session: str
    thread: str
    hook: str
    call: str
    reason: str


class BlockLog:
    name = BLOCKS_ONLY

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def roots(self) -> list[str]:
        return [str(self._folder)]

    def files(self) -> list[str]:
        return [path for name in _NAMES if os.path.isfile(path := f"{self._folder}/{name}")]

    def parse(self, path: str, line: bytes) -> HookRun:
        read = msgspec.json.decode(line, type=_Line)
        if not 0 < read.time < 1e11:
            raise ValueError("not a time")
        subagent = None if read.thread == read.session else read.thread
        call = "" if read.call.startswith(_IN_A_SCRIPT) else read.call
        return HookRun(
            read.time, read.session, "PreToolUse", read.hook, "block", subagent, call=call, message=read.reason
        )

    def add(self, session: str, completed: "HookCompleted", at: float) -> None:
        """Each running gatewatch hears of a block, and the first writes it down."""
        run = completed.run
        hook = f"pre-tool-use:{run.display_order}:{run.source_path}"
        refused = (run.event_name, run.status) == ("preToolUse", "blocked") and run.id.startswith(f"{hook}:")
        if not refused or abs(time.time() - at) > _FRESH:
            return
        reason = mask_start("\n".join(each.text for each in run.entries if each.kind == "feedback"), _LONGEST_REASON)
        line = msgspec.json.encode(_Line(at, session, completed.thread_id, hook, run.id[len(hook) + 1 :], reason))
        but_for_its_time = line[line.index(b",") :]
        older, latest = (self._folder / name for name in _NAMES)
        with suppress(OSError, GatewatchError), locked(self._folder, patience=1.0):
            if any(but_for_its_time in read_regular(path) for path in self.files()):
                return
            if latest.exists() and latest.stat().st_size > _LARGEST:
                latest.replace(older)
            with open(os.open(latest, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
                file.write(line + b"\n")
