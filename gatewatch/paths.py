"""Where gatewatch reads and writes."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

_MANAGED = "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"


class Paths(Struct, frozen=True):
    home: Path
    config_file: Path
    config_dir: Path
    state_dir: Path
    data_dir: Path
    managed_dir: Path
    claude_dirs: tuple[Path, ...]
    codex_dirs: tuple[Path, ...]
    stream_logs: tuple[Path, ...] = ()
    """Files or folders of headless runs' output. `-` is standard input."""

    @classmethod
    def from_env(cls, env: Mapping[str, str] = os.environ) -> "Paths":
        home = Path(env.get("HOME") or Path.home())

        def folder(variable: str, default: Path) -> Path:
            return Path(os.path.abspath(os.path.expanduser(env.get(variable) or default)))

        config_dir = folder("XDG_CONFIG_HOME", home / ".config") / "gatewatch"
        return cls(
            home=home,
            config_file=config_dir / "config.toml",
            config_dir=config_dir,
            state_dir=folder("XDG_STATE_HOME", home / ".local/state") / "gatewatch",
            data_dir=folder("XDG_DATA_HOME", home / ".local/share") / "gatewatch",
            managed_dir=folder("GATEWATCH_MANAGED_DIR", Path(_MANAGED)),
            claude_dirs=(folder("CLAUDE_CONFIG_DIR", home / ".claude"),),
            codex_dirs=(folder("CODEX_HOME", home / ".codex"),),
        )

    @property
    def database(self) -> Path:
        return self.state_dir / "gatewatch.db"
