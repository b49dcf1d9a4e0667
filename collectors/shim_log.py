"""Reads the log that the shim keeps of each hook call.

The log names a hook by the id of its file in the shim's list, so it holds no command, input or output.
"""

import os
import re
from pathlib import Path
from typing import cast, get_args

from gatewatch.events import HookRun, Verdict
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.paths import Paths
from gatewatch.system.files import read_regular
from gatewatch.text import encodable

_VERDICTS = frozenset(get_args(Verdict))
_HOOK_ID = re.compile(r"\d+-[0-9a-f]+")


def hook_list_folder(paths: Paths) -> Path:
    return paths.data_dir / "hooks"


def log_folder(paths: Paths) -> Path:
    return paths.data_dir / "log"


def shell_time(text: str) -> float:
    """Bash writes the decimal sign of its locale."""
    seconds = float(text.replace(",", "."))
    if not 0 < seconds < 1e11:
        raise ValueError(f"{text!r} is not a time")
    return seconds


class ShimLog:
    name = "shim"

    def __init__(self, paths: Paths) -> None:
        self._folder, self._list = log_folder(paths), hook_list_folder(paths)
        self._commands: dict[str, str] = {}

    def roots(self) -> list[str]:
        return [str(self._folder)]

    def files(self) -> list[str]:
        return [path for name in ("hooks.log.1", "hooks.log") if os.path.isfile(path := f"{self._folder}/{name}")]

    def parse(self, path: str, line: bytes) -> HookRun | None:
        fields = line.decode(errors="replace").rstrip("\n").split("\t")
        time, began, verdict, pid, session, subagent, event, hook, tool, call, plugin_root = fields
        if verdict not in _VERDICTS or not _HOOK_ID.fullmatch(hook) or not 0 < int(pid) < 2**31:
            raise ValueError("not a line of the shim")
        command = self._command(hook)
        if command is None:
            return None
        if verdict == "block" and event not in HOOK_EVENTS:
            verdict = "crash"  # The client shows it as an error, and carries on.
        ran = verdict not in ("started", "bypassed", "ended")
        return HookRun(
            time=shell_time(time),
            session=session,
            event=event,
            hook=command,
            verdict=cast(Verdict, verdict),
            subagent=subagent or None,
            tool=tool,
            call=call,
            seconds=max(0.0, shell_time(time) - shell_time(began)) if ran else None,
            pid=int(pid),
            plugin_root=plugin_root,
        )

    def mentions(self, session: str) -> bool:
        """Whether the session has lately run a hook through the shim."""
        wanted = f"\t{encodable(session)}\t".encode()
        for path in reversed(self.files()):
            try:
                if wanted in read_regular(path):
                    return True
            except OSError:
                continue
        return False

    def _command(self, hook: str) -> str | None:
        if hook not in self._commands:
            try:
                self._commands[hook] = read_regular(self._list / hook).partition(b"\0")[0].decode(errors="replace")
            except OSError:
                return None
        return self._commands[hook]
