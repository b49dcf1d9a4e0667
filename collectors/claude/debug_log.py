"""The hook calls in the client's debug log, `debug/<session>.txt`."""

import os
from pathlib import Path

from gatewatch.events import HookRun, Verdict
from gatewatch.hook_events import answers
from gatewatch.text import lazy_pattern
from gatewatch.times import parse_timestamp

_FINISHED = lazy_pattern(
    r"(\S+) \[\w+\] \"?Hooks: (\w+)(?::(\S+))? \[(.*)\] "
    r"(?:finished with status (\d+)|timed out after \d+ms) \((\d+)ms\)"
)
_DENIED = lazy_pattern(r"(\S+) \[\w+\] \"?Hook (\w+) \((.*?)\) returned permissionDecision: deny(?: \(reason: (.*)\))?")


class DebugLog:
    """Status 0 is written before the hook's JSON is read, so a deny follows the pass that it takes back."""

    name = "debug"

    def __init__(self, config_dir: Path) -> None:
        self._folder = f"{config_dir}/debug"

    def roots(self) -> list[str]:
        return [self._folder]

    def files(self) -> list[str]:
        try:
            return [f"{self._folder}/{name}" for name in os.listdir(self._folder) if name.endswith(".txt")]
        except OSError:
            return []

    def parse(self, path: str, line: bytes) -> HookRun | None:
        if b"Hook" not in line:
            return None
        text, session = line.decode("utf-8", "replace"), os.path.basename(path).removesuffix(".txt")
        if found := _FINISHED.match(text):
            stamp, event, tool, hook, status, milliseconds = found.groups()
            verdicts: dict[str | None, Verdict] = {"0": "pass", None: "timeout"}
            verdicts["2"] = "block" if "exit" in answers(event) else "crash"
            verdict = verdicts.get(status, "crash")
            message = f"exit {status}" if verdict == "crash" else ""
            seconds = int(milliseconds) / 1000
            return HookRun(
                parse_timestamp(stamp), session, event, hook, verdict, None, tool or "", "", message, seconds
            )
        if found := _DENIED.match(text):
            stamp, event, hook, reason = found.groups()
            return HookRun(parse_timestamp(stamp), session, event, hook, "block", message=reason or "", corrects=True)
        return None
