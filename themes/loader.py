"""Reads theme files, and remembers the operator's choice."""

import os
import tomllib
from pathlib import Path

from gatewatch.errors import ConfigError
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, read_regular
from gatewatch.text import decode_saved
from gatewatch.themes.theme import Theme, make_theme

DEFAULT = "dark"


class Themes:
    """The built-in themes and the user's. A broken file is listed in `problems` and is never fatal."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._choice_file = paths.state_dir / "theme"
        self.by_name: dict[str, Theme] = {}
        self.problems: list[str] = []
        self._broken: set[str] = set()
        for folder in (Path(__file__).parent, paths.config_dir / "themes"):
            for file in sorted(folder.glob("*.toml")):
                self._load(file)

    def _load(self, file: Path) -> None:
        try:
            self.by_name[file.stem] = make_theme(file.stem, tomllib.loads(decode_saved(read_regular(file))))
        except (OSError, ValueError) as error:
            self._broken.add(file.stem)
            self.problems.append(f"Theme {file} was left out: {getattr(error, 'strerror', None) or error}")

    def starting(self, configured: str) -> Theme:
        """The last choice made in the dashboard, unless `ui.theme` has been changed since."""
        if configured and configured not in self.by_name and configured not in self._broken:
            raise ConfigError(
                f"{self._paths.config_file}: `ui.theme`: there is no theme {configured!r}; use one of "
                f"{', '.join(self.by_name)}, or add {self._paths.config_dir / 'themes' / configured}.toml"
            )
        try:
            chosen, _, configured_then = self._choice_file.read_text(errors="replace").partition("\n")
        except OSError:
            chosen = configured_then = ""
        wanted = [chosen if configured_then == configured else "", configured, DEFAULT]
        return next(self.by_name[name] for name in wanted if name in self.by_name)

    def remember(self, name: str, configured: str) -> None:
        private_dir(self._choice_file.parent)
        descriptor = os.open(self._choice_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        with open(descriptor, "w", errors="replace") as file:
            file.write(f"{name}\n{configured}")
