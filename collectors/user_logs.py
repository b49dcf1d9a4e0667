"""A hook log of the user's own, as declared by `[[hook_log]]`."""

import glob
import os
import re
from pathlib import Path
from typing import Any

from gatewatch.collectors.records import salvage
from gatewatch.config.sources import LOG_FIELDS, HookLogConfig
from gatewatch.events import HookRun, Verdict
from gatewatch.times import parse_timestamp

# A hook that logs its own input has these names already.
_USUAL_NAMES = {
    "time": "timestamp",
    "session": "session_id",
    "event": "hook_event_name",
    "verdict": "decision",
    "message": "reason",
    "tool": "tool_name",
    "call": "tool_use_id",
    "subagent": "agent_id",
}


class UserLog:
    def __init__(self, config: HookLogConfig, base: Path) -> None:
        self._config = config
        self._pattern = os.path.join(glob.escape(str(base)), os.path.expanduser(config.path))
        self.name = f"log {config.path}"
        self._regex = re.compile(config.regex) if config.format == "text" else None
        words: dict[Verdict, tuple[str, ...]] = {"pass": config.allow, "crash": config.crash, "block": config.block}
        self._verdicts = {word.lower(): verdict for verdict, listed in words.items() for word in listed}

    def roots(self) -> list[str]:
        """The files themselves, since their folder may be a large tree."""
        return self.files()

    def files(self) -> list[str]:
        return sorted(glob.glob(self._pattern, include_hidden=True), reverse=True)

    def parse(self, path: str, line: bytes) -> HookRun | None:
        fields = self._text_fields(self._regex, line) if self._regex else self._json_fields(line)
        verdict = self._verdicts.get(fields.get("verdict", "").lower())
        if verdict is None:
            return None
        time = parse_timestamp(fields.get("time"))
        event, hook = fields.get("event") or self._config.event, fields.get("hook") or self._config.hook
        if not (time and fields.get("session") and event and hook):
            raise ValueError("a verdict needs a time, a session, an event and a hook")
        return HookRun(
            time=time,
            session=fields["session"],
            event=event,
            hook=hook,
            verdict=verdict,
            subagent=fields.get("subagent") or None,
            tool=fields.get("tool", ""),
            # Codex gives a hook an id for a script's inner call that its rollout never records.
            call="" if fields.get("call", "").startswith("exec-") else fields.get("call", ""),
            message=fields.get("message", ""),
            seconds=float(fields["duration_ms"]) / 1000 if fields.get("duration_ms") else None,
        )

    def _text_fields(self, regex: re.Pattern[str], line: bytes) -> dict[str, str]:
        found = regex.search(line.decode("utf-8-sig", "replace").rstrip("\r\n"))
        return {name: value.strip() for name, value in found.groupdict("").items()} if found else {}

    def _json_fields(self, line: bytes) -> dict[str, str]:
        records, lost = salvage(line)
        if lost and not records:
            raise ValueError("not a JSON object")
        fields = {}
        for name in LOG_FIELDS if records else ():
            keys = [self._config.fields[name]] if name in self._config.fields else [name, _USUAL_NAMES.get(name, name)]
            value = next((found for key in keys if (found := _descend(records[0], key)) is not None), None)
            if value is not None:
                fields[name] = str(value)
        return fields


def _descend(record: Any, key: str) -> Any:
    if key in record:
        return record[key]
    for part in key.split("."):
        record = record.get(part) if isinstance(record, dict) else None
    return record
