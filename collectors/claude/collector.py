"""One Claude Code config folder."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from gatewatch.collectors.base import Format
from gatewatch.collectors.claude.formats import TranscriptFormat
from gatewatch.collectors.claude.prompt_files import with_prompts
from gatewatch.collectors.claude.registry import Registry
from gatewatch.collectors.claude.settings import CLIENT_VARIABLES, SettingsReader
from gatewatch.collectors.foreign_setups import ForeignSetups
from gatewatch.model.process import Presence
from gatewatch.model.setup import Setup

AGENT = "claude-code"


class ClaudeCollector:
    agent = AGENT
    shim_reaches = True

    def __init__(
        self, config_dir: Path, managed_dir: Path, wanted_env: Collection[str] = (), data_dir: Path | None = None
    ) -> None:
        self._data_dir = data_dir
        self.config_dir = str(config_dir)
        self.format: Format = TranscriptFormat()
        self._projects = f"{config_dir}/projects"
        self._registry = Registry(self.config_dir, {*CLIENT_VARIABLES, *wanted_env})
        self.strays = self._registry.strays
        self._settings = SettingsReader(config_dir, managed_dir, wanted_env)
        self._foreign = ForeignSetups(
            self.config_dir, lambda folder, view: SettingsReader(folder, managed_dir, wanted_env, view)
        )

    def roots(self) -> list[str]:
        return [self._projects, f"{self.config_dir}/sessions"]

    def transcripts(self) -> Iterator[str]:
        """A folder that may not be listed is given too, so that it shows as unreadable."""
        refused: list[str] = []
        for project in _entries(self._projects, refused):
            for entry in _entries(project.path, refused):
                if entry.name.endswith(".jsonl"):
                    yield entry.path
                else:
                    yield from _subagent_files(f"{entry.path}/subagents", refused)
        yield from refused

    def owns(self, path: str) -> bool:
        if not path.endswith(".jsonl") or not path.startswith(self._projects + "/"):
            return False
        parts = path[len(self._projects) + 1 :].split("/")
        return len(parts) == 2 or (len(parts) > 3 and parts[2] == "subagents" and parts[-1].startswith("agent-"))

    def presences(self) -> list[Presence]:
        found = self._registry.presences()
        return [with_prompts(each, self._data_dir) for each in found] if self._data_dir else found

    def setup(self, project: str, presence: Presence | None) -> Setup:
        if presence and presence.elsewhere:
            return self._foreign.setup(presence.elsewhere, lambda reader: reader.setup(project, presence))
        return self._settings.setup(project, presence)

    def resume_command(self, session: str) -> tuple[str, ...]:
        return ("claude", "--resume", session)


def _entries(folder: str, refused: list[str]) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except PermissionError:
        refused.append(folder)
    except OSError:
        pass
    return []


def _subagent_files(folder: str, refused: list[str]) -> Iterator[str]:
    for entry in _entries(folder, refused):
        if entry.name.endswith(".jsonl") and entry.name.startswith("agent-"):
            yield entry.path
        elif entry.is_dir(follow_symlinks=False):
            yield from _subagent_files(entry.path, refused)
