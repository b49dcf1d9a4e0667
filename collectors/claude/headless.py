"""The output of headless runs (`--output-format stream-json`), from files, folders or standard input."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from gatewatch.collectors.base import Format
from gatewatch.collectors.claude.collector import AGENT
from gatewatch.collectors.claude.formats import HeadlessFormat
from gatewatch.collectors.standard_input import StandardInput
from gatewatch.model.process import Presence
from gatewatch.model.setup import Setup

_LOG_ENDINGS = (".jsonl", ".ndjson", ".json", ".log", ".out", ".txt")


class HeadlessCollector:
    agent = AGENT
    config_dir = ""
    shim_reaches = True

    def __init__(self, sources: Sequence[Path], piped: StandardInput | None = None) -> None:
        self.format: Format = HeadlessFormat()
        self._sources = [str(source) for source in sources] + ([piped.path] if piped else [])
        self._piped = piped
        self._recognised: set[str] = set()

    def roots(self) -> list[str]:
        return self._sources

    def transcripts(self) -> Iterator[str]:
        for source in self._sources:
            if not os.path.isdir(source):
                yield source
            for folder, subfolders, names in os.walk(source):
                subfolders[:] = [name for name in subfolders if not name.startswith(".")]
                yield from (path for name in names if self._is_log(path := f"{folder}/{name}"))

    def owns(self, path: str) -> bool:
        return path in self._sources or (path.startswith(tuple(f"{s}/" for s in self._sources)) and self._is_log(path))

    def _is_log(self, path: str) -> bool:
        """A folder holds other things too, so a file counts once its start names a session."""
        name = os.path.basename(path)
        if path not in self._recognised and name.endswith(_LOG_ENDINGS) and not name.startswith("."):
            if name == "auth.json" or "credential" in name or not os.path.isfile(path):
                return False
            try:
                with open(path, "rb") as file:
                    if b'"session_id"' in file.read(1 << 16):
                        self._recognised.add(path)
            except OSError:
                return True  # Reading it again reports the cause.
        return path in self._recognised

    def presences(self) -> list[Presence]:
        """A run whose pipe is still open is alive, wherever its process is."""
        if self._piped and self._piped.open and self._piped.session:
            return [Presence(self._piped.session, self.config_dir, alive=True)]
        return []

    def setup(self, project: str, presence: Presence | None) -> Setup:
        return Setup()

    def resume_command(self, session: str) -> tuple[str, ...]:
        return ("claude", "--resume", session)
