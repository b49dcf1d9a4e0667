"""Where gatewatch reads and writes."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.agents.agent import Agent
from gatewatch.agents.registry import AGENTS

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
    """These two are released as fields. `folders` answers for every client."""
    stream_logs: tuple[Path, ...] = ()
    """Files or folders of headless runs' output. `-` is standard input."""
    other_dirs: tuple[tuple[str, tuple[Path, ...]], ...] = ()

    @classmethod
    def from_env(cls, env: Mapping[str, str] = os.environ) -> "Paths":
        home = Path(env.get("HOME") or Path.home())

        def folder(variable: str, default: Path) -> Path:
            return Path(os.path.abspath(os.path.expanduser(env.get(variable) or default)))

        config_dir = folder("XDG_CONFIG_HOME", home / ".config") / "gatewatch"
        paths = cls(
            home=home,
            config_file=config_dir / "config.toml",
            config_dir=config_dir,
            state_dir=folder("XDG_STATE_HOME", home / ".local/state") / "gatewatch",
            data_dir=folder("XDG_DATA_HOME", home / ".local/share") / "gatewatch",
            managed_dir=folder("GATEWATCH_MANAGED_DIR", Path(_MANAGED)),
            claude_dirs=(),
            codex_dirs=(),
        )

        def usual(agent: Agent) -> tuple[Path]:
            if agent.dir_env_is_home:
                return (folder(agent.dir_env, home) / agent.default_dir,)
            return (folder(agent.dir_env, home / agent.default_dir),)

        return paths.with_folders(usual)

    def folders(self, agent: Agent) -> tuple[Path, ...]:
        released = (("claude_dirs", self.claude_dirs), ("codex_dirs", self.codex_dirs))
        return dict(released + self.other_dirs).get(agent.dirs_key, ())

    def with_folders(self, folders: Callable[[Agent], tuple[Path, ...]]) -> "Paths":
        dirs = {agent.dirs_key: folders(agent) for agent in AGENTS}
        claude, codex = dirs.pop("claude_dirs"), dirs.pop("codex_dirs")
        return replace(self, claude_dirs=claude, codex_dirs=codex, other_dirs=tuple(dirs.items()))

    @property
    def database(self) -> Path:
        return self.state_dir / "gatewatch.db"

    @property
    def journal_dir(self) -> Path:
        return self.state_dir / "journal"
