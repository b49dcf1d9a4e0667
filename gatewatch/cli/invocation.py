"""What every command shares: the paths, the config and the engine, each made on first use."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from gatewatch.cli.output import say
from gatewatch.config import Config
from gatewatch.config.load import load_config
from gatewatch.errors import ConfigError, UsageError
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store.database import connect

if TYPE_CHECKING:
    from gatewatch.control.plan import Context
    from gatewatch.engine.engine import Engine


def _absolute(*paths: Path | str, base: Path | str = "") -> tuple[Path, ...]:
    found = (p if str(p) == "-" else os.path.abspath(os.path.join(base, os.path.expanduser(p))) for p in paths)
    return tuple(dict.fromkeys(map(Path, found)))


class Invocation:
    def __init__(self, **flags: Any) -> None:
        self._bare_db: sqlite3.Connection | None = None
        self.use(**flags)

    def use(
        self,
        config_file: Path | None = None,
        claude_dirs: tuple[Path, ...] = (),
        codex_dirs: tuple[Path, ...] = (),
        stream_logs: tuple[Path, ...] = (),
        read_only: bool = False,
    ) -> None:
        """Take the shared flags, before anything has been made from them."""
        self.read_only = read_only
        self._defaults = Paths.from_env()
        self._config_file = _absolute(config_file)[0] if config_file else self._defaults.config_file
        self._claude_dirs, self._codex_dirs = _absolute(*claude_dirs), _absolute(*codex_dirs)
        self._stream_logs = _absolute(*stream_logs)
        self._given_config = config_file
        for log in self._stream_logs:
            if str(log) != "-" and not log.exists():
                raise UsageError(f"{log}: no such file or folder; check the path given to --stream-log")

    @cached_property
    def config(self) -> Config:
        """When it does not load, the grants that are due are still undone."""
        try:
            return self._load_config()
        except ConfigError:
            with suppress(OSError, sqlite3.Error):
                self._replay_journal()
            raise

    def _load_config(self) -> Config:
        if self._given_config and not self._config_file.exists():
            raise ConfigError(f"{self._given_config}: no such file; check the path given to --config")
        return load_config(self._config_file)

    def _replay_journal(self) -> None:
        from gatewatch.control.grants import journal

        if journal.ids(self._defaults):
            with closing(connect(self._defaults.database)) as db:
                for notice in self._grants_alone(self._defaults, db).snapshot.notices:
                    say(f"{notice.level}: {notice.text}", err=True)

    def _grants_alone(self, paths: Paths, db: sqlite3.Connection) -> "Context":
        from gatewatch.control.grants.reconcile import review_grants
        from gatewatch.control.plan import Context

        snapshot = Snapshot(time.time())
        review_grants(paths, db, snapshot, once=True)
        return Context(paths, Config(), db, snapshot, self.read_only)

    def manage_without_config(self) -> bool:
        """For the commands that shut gates. True if the config does not load; they then see grants and no sessions."""
        try:
            self.config = self._load_config()
        except ConfigError as error:
            say(f"warning: going on without the config. {error}", err=True)
            self.config = Config()
            self._bare_db = connect(self._defaults.database)
        return self._bare_db is not None

    @cached_property
    def paths(self) -> Paths:
        """A flag replaces the folders that the environment and the config name."""
        defaults, sources, base = self._defaults, self.config.sources, self._config_file.parent
        return replace(
            defaults,
            config_file=self._config_file,
            claude_dirs=self._claude_dirs or _absolute(*defaults.claude_dirs, *sources.claude_dirs, base=base),
            codex_dirs=self._codex_dirs or _absolute(*defaults.codex_dirs, *sources.codex_dirs, base=base),
            stream_logs=self._stream_logs or _absolute(*sources.stream_logs, base=base),
        )

    @cached_property
    def engine(self) -> "Engine":
        from gatewatch.runtime import open_engine

        return open_engine(self.paths, self.config, read_only=self.read_only)

    def context(self, everything: bool = False) -> "Context":
        """Read what is new, and return what an action needs."""
        from gatewatch.control.plan import Context

        if self._bare_db:
            return self._grants_alone(self.paths, self._bare_db)
        snapshot = self.engine.refresh(everything=everything)
        return Context(self.paths, self.config, self.engine.db, snapshot, self.read_only)

    def close(self) -> None:
        if "engine" in self.__dict__:
            self.engine.close()
        if self._bare_db:
            self._bare_db.close()


pass_invocation = click.make_pass_decorator(Invocation)
