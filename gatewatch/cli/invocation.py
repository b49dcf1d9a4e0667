"""What every command shares: the paths, the config and the host, each made on first use."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from gatewatch.agents.agent import Agent
from gatewatch.agents.registry import AGENTS
from gatewatch.cli.output import say
from gatewatch.config import Config
from gatewatch.config.load import load_config
from gatewatch.errors import ConfigError, Unreachable, UsageError
from gatewatch.hosts.queries import Look
from gatewatch.model.hosts import LOCAL, host_flag, usual_host
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths

if TYPE_CHECKING:
    from gatewatch.hosts.host import Host


def _absolute(*paths: Path | str, base: Path | str = "") -> tuple[Path, ...]:
    found = (p if str(p) == "-" else os.path.abspath(os.path.join(base, os.path.expanduser(p))) for p in paths)
    return tuple(dict.fromkeys(map(Path, found)))


class Invocation:
    def __init__(self, **flags: Any) -> None:
        self.use(**flags)
        self.about: list[str] = []
        """The sessions or grants that the command names."""
        self.one_host = False
        """The command is about this machine alone, or about the one that `--host` names."""
        self.acting = False
        """The command can change something."""
        self.all_hosts = False
        """It needs every host, even once it has found what it names."""
        self._missed: set[str] = set()

    def use(
        self,
        config_file: Path | None = None,
        stream_logs: tuple[Path, ...] = (),
        read_only: bool = False,
        named_hosts: tuple[str, ...] = (),
        **folders: tuple[Path, ...],
    ) -> None:
        """Take the shared flags, before anything has been made from them."""
        self.read_only, self._defaults, self._given_config = read_only, Paths.from_env(), config_file
        self.named_hosts = named_hosts
        self._config_file = _absolute(config_file)[0] if config_file else self._defaults.config_file
        self._folders = {key: _absolute(*given) for key, given in folders.items()}
        self._stream_logs = _absolute(*stream_logs)
        for log in self._stream_logs:
            if str(log) != "-" and not log.exists():
                raise UsageError(f"{log}: no such file or folder; check the path given to --stream-log")

    def flags(self) -> list[str]:
        """Those that were given, for another gatewatch that is to see the same."""
        folders = (f"{agent.dir_flag}={each}" for agent in AGENTS for each in self._folders.get(agent.dirs_key, ()))
        config = [f"--config={self._config_file}"] if self._given_config else []
        return [
            *config,
            *folders,
            *(f"--stream-log={log}" for log in self._stream_logs),
            *(f"--host={name}" for name in self.named_hosts),
            *["--read-only"] * self.read_only,
        ]

    @cached_property
    def config(self) -> Config:
        """When it does not load, the grants that are due are still undone."""
        try:
            return self._load_config()
        except ConfigError:
            with suppress(OSError):
                if any(self._defaults.journal_dir.glob("*.json")):
                    for notice in self._grants_alone(self._defaults).ask(Look()).notices:
                        say(f"{notice.level}: {notice.text}", err=True)
            raise

    def _load_config(self) -> Config:
        if self._given_config and not self._config_file.exists():
            raise ConfigError(f"{self._given_config}: no such file; check the path given to --config")
        return load_config(self._config_file)

    def _grants_alone(self, paths: Paths) -> "Host":
        from gatewatch.hosts.local import LocalHost

        return LocalHost(paths, Config(), self.read_only)

    def manage_without_config(self) -> bool:
        """For the commands that shut gates. True if the config does not load; they then see grants and no sessions."""
        try:
            self.config = self._load_config()
        except ConfigError as error:
            if set(self.named_hosts) - {LOCAL}:
                raise  # Which host a name means is then unknown.
            say(f"warning: going on without the config. {error}", err=True)
            self.config = Config()
            self.host = self._grants_alone(self.paths)
            return True
        return False

    @cached_property
    def paths(self) -> Paths:
        return self._paths_under(self.config)

    def load_again(self) -> tuple[Paths, Config]:
        config = self._load_config()
        return self._paths_under(config), config

    def _paths_under(self, config: Config) -> Paths:
        """A flag replaces the folders that the environment and the config name."""
        defaults, sources, base = self._defaults, config.sources, self._config_file.parent

        def folders(agent: Agent) -> tuple[Path, ...]:
            given = self._folders.get(agent.dirs_key)
            return given or _absolute(*defaults.folders(agent), *sources.folders(agent), base=base)

        stream_logs = self._stream_logs or _absolute(*sources.stream_logs, base=base)
        return replace(defaults.with_folders(folders), config_file=self._config_file, stream_logs=stream_logs)

    @cached_property
    def host(self) -> "Host":
        from gatewatch.hosts.local import open_host

        local = open_host(self.paths, self.config, self.read_only)
        if not (self.named_hosts or self.config.host):
            return local
        from gatewatch.hosts.fleet.fleet import Fleet

        return Fleet(local, self.named_hosts, self.one_host, self.acting)

    def look(self, everything: bool = False) -> Snapshot:
        """Says once which hosts it lacks, and fails if that is all of them."""
        snapshot = self.host.ask(Look(everything, [] if self.all_hosts else self.about))
        down = [host for host in snapshot.hosts if host.down]
        if down and len(down) == len(snapshot.hosts) and not (snapshot.has_local or snapshot.grants):
            raise Unreachable("\n".join(f"{host.name}: {host.error}" for host in down))
        for host in down:
            if host.name not in self._missed:
                self._missed.add(host.name)
                say(f"warning: host {host.name} is left out: {host.error}", err=True)
        return snapshot

    @property
    def usual_host(self) -> str | None:
        return usual_host(self.named_hosts)

    @property
    def folder(self) -> str:
        """The working folder. It means nothing on another host."""
        return "/" if self.usual_host else os.getcwd()

    def again(self, command: str) -> str:
        """A command line for the operator, with the hosts of this one."""
        return f"gatewatch {command}{''.join(map(host_flag, self.named_hosts))}"

    def close(self) -> None:
        if "host" in self.__dict__:
            self.host.close()


def _take_session(ctx: click.Context, _: click.Parameter, text: str) -> str:
    if not ctx.resilient_parsing:
        ctx.obj.about, ctx.obj.acting = [text], True
    return text


session_argument = click.argument("session", callback=_take_session)
pass_invocation = click.make_pass_decorator(Invocation)
