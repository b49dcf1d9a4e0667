"""Runs a project's hooks as the client does: from its settings files, through the shell prefix if one is set."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gatewatch.demo.transcript import Json

_TIMEOUT_SECONDS = 60


class Answer(NamedTuple):
    command: str
    status: int
    stderr: str
    output: Json = {}


class HookRunner:
    def __init__(self, claude_dir: Path, project: Path, session: str, transcript: Path) -> None:
        self._project, self._session, self._transcript = project, session, transcript
        own = project / ".claude"
        self._files = [claude_dir / "settings.json", own / "settings.json", own / "settings.local.json"]
        self._env = {**os.environ, "CLAUDE_PROJECT_DIR": str(project), "CLAUDE_CODE_SESSION_ID": session}

    def commands(self, event: str, tool: str = "") -> list[str]:
        found = []
        for settings in map(_read, self._files):
            self._env |= settings.get("env", {})  # As in the client, a key that is removed keeps its value.
            for group in settings.get("hooks", {}).get(event, []):
                if re.fullmatch(group.get("matcher", "").replace("*", "") or ".*", tool):
                    # The one hook in exec form is the shim's check, and the demo never loses its shim.
                    found += [hook["command"] for hook in group["hooks"] if "args" not in hook]
        return found

    def run(self, event: str, tool: str = "", **fields: object) -> list[Answer]:
        request = {"session_id": self._session, "transcript_path": str(self._transcript), "cwd": str(self._project)}
        request |= {"hook_event_name": event, **({"tool_name": tool} if tool else {})}
        line = json.dumps({**request, **fields}, separators=(",", ":")) + "\n"
        return [self._call(command, line) for command in self.commands(event, tool)]

    def _call(self, command: str, request: str) -> Answer:
        prefix = self._env.get("CLAUDE_CODE_SHELL_PREFIX")
        try:
            done = subprocess.run(
                [prefix, command] if prefix else ["/bin/sh", "-c", command],
                input=request,
                capture_output=True,
                text=True,
                cwd=self._project,
                env=self._env,
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Answer(command, 127, str(error))
        return Answer(command, done.returncode, done.stderr, _parse(done.stdout))


def _read(path: Path) -> Json:
    with suppress(OSError):
        return _parse(path.read_text())
    return {}


def _parse(text: str) -> Json:
    with suppress(ValueError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}
