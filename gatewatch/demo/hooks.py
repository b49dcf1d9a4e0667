"""Runs a project's hooks as the client does: from its settings and plugins, through the shell prefix if one is set."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gatewatch.demo.transcript import Json

_TIMEOUT_SECONDS = 600


class Hook(NamedTuple):
    entry: Json
    matcher: str
    plugin_root: str

    @property
    def command(self) -> str:
        return str(self.entry["command"])


class Answer(NamedTuple):
    hook: Hook
    status: int = 0
    stderr: str = ""
    output: Json = {}

    @property
    def specific(self) -> Json:
        return dict(self.output.get("hookSpecificOutput", {}))

    @property
    def refusal(self) -> str:
        """In the client's words, which name the hook only after an exit status of 2."""
        if self.specific.get("permissionDecision") == "deny":
            return str(self.specific.get("permissionDecisionReason") or "Blocked by hook")
        if self.output.get("decision") == "block":
            return str(self.output.get("reason") or "Blocked by hook")
        return f"[{self.hook.command}]: {self.stderr}" if self.status == 2 else ""


class HookRunner:
    def __init__(self, claude_dir: Path, project: Path, session: str, transcript: Path) -> None:
        self._project, self._installs = project, claude_dir / "plugins/installed_plugins.json"
        own = project / ".claude"
        self.settings = [claude_dir / "settings.json", own / "settings.json", own / "settings.local.json"]
        self._common = {"session_id": session, "transcript_path": str(transcript), "cwd": str(project)}
        self._env = {**os.environ, "CLAUDE_PROJECT_DIR": str(project), "CLAUDE_CODE_SESSION_ID": session}
        self._env |= {"CLAUDE_PID": str(os.getpid()), "CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"}

    def _sources(self) -> Iterator[tuple[Json, str]]:
        for settings in map(_read, self.settings):
            self._env |= settings.get("env", {})  # As in the client, a key that is removed keeps its value.
            yield settings, ""
            for name in (name for name, on in settings.get("enabledPlugins", {}).items() if on):
                for install in _read(self._installs)["plugins"].get(name, ()):
                    yield _read(Path(install["installPath"], "hooks/hooks.json")), install["installPath"]

    def on(self, event: str) -> list[Hook]:
        return [
            Hook(entry, group.get("matcher", ""), plugin_root)
            for source, plugin_root in self._sources()
            for group in source.get("hooks", {}).get(event, [])
            for entry in group["hooks"]
            if "args" not in entry  # The one hook in exec form is the shim's check, and the demo never loses its shim.
        ]

    def matching(self, event: str, subject: str) -> list[Hook]:
        def fits(matcher: str) -> bool:
            return matcher in ("", "*") or subject in matcher.split("|") or bool(re.fullmatch(matcher, subject))

        return [hook for hook in self.on(event) if fits(hook.matcher)]

    def call(self, hook: Hook, fields: Json, prefixed: bool = True) -> Answer:
        prefix = prefixed and self._env.get("CLAUDE_CODE_SHELL_PREFIX")
        try:
            done = subprocess.run(
                [prefix, hook.command] if prefix else ["/bin/sh", "-c", hook.command],
                input=json.dumps(self._common | fields, separators=(",", ":"), ensure_ascii=False) + "\n",
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd=self._project,
                env=self._env | ({"CLAUDE_PLUGIN_ROOT": hook.plugin_root} if hook.plugin_root else {}),
                timeout=hook.entry.get("timeout", _TIMEOUT_SECONDS),
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            return Answer(hook, 127, str(error))
        return Answer(hook, done.returncode, done.stderr, _parse(done.stdout))


def _read(path: Path) -> Json:
    with suppress(OSError):
        return _parse(path.read_text())
    return {}


def _parse(text: str) -> Json:
    with suppress(ValueError):
        if isinstance(found := json.loads(text), dict):
            return found
    return {}
