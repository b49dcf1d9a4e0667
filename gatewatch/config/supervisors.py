"""`[[supervisor]]`."""

import os
import re

from gatewatch.config.types import Duration, Section, Text
from gatewatch.model.setup import HookDef

_PROBES = "unix:PATH, tcp:HOST:PORT, http://HOST:PORT/PATH, pidfile:PATH or exec:COMMAND"


class SupervisorConfig(Section, frozen=True):
    name: Text
    """What the daemon is called."""
    match: Text
    """Part of the command of the hook that asks it."""
    probe: Text
    """`unix:PATH`, `tcp:HOST:PORT`, an HTTP URL, `pidfile:PATH` or `exec:COMMAND`."""
    start: str = ""
    """The shell command that starts it.

    It runs by /bin/sh, with no terminal, in the operator's environment less the off switch.
    """
    disable_env: str = ""
    """The gate's off switch: `NAME`, set to 1, or `NAME=VALUE`."""
    ping: str = ""
    """A line that a socket probe sends. Any answer counts.

    Without it the probe connects and sends nothing, which the daemon must tolerate.
    """
    stop: str = ""
    """A command that stops it, tried before any signal."""
    pidfile: str = ""
    """Where to find its pid if the probe cannot."""
    cwd: str = ""
    """The folder for its commands, if not your home."""
    unit: str = ""
    """A systemd user unit or launchd label that runs it."""
    forks: bool = False
    """`start` puts the daemon in the background and exits.

    Only `supervisor service` needs to know.
    """
    interval: Duration = Duration(2)
    """The time between probes.

    A new refusal by the gate brings the next one forward.
    """
    timeout: Duration = Duration(2)
    """How long a probe may take."""
    start_timeout: Duration = Duration(10)
    """How long a start may take.

    A process that is still starting then is left running, and the next restart stops it.
    """

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", self.name):
            raise ValueError("`name` also names files; use up to 64 ASCII letters, digits, dots, - and _")
        for key in ("probe", "start", "stop", "pidfile", "cwd", "disable_env"):
            if "\0" in getattr(self, key):
                raise ValueError(f"`{key}` holds a NUL character; remove it")
        self._check_probe()
        if self.disable_env and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*(=[^\n]+)?", self.disable_env):
            raise ValueError('`disable_env` is not a variable; write "NAME" or "NAME=VALUE"')
        if self.unit and not re.fullmatch(r"\w[\w.@:\\-]*", self.unit):
            raise ValueError('`unit` is not a service\'s name; write one such as "agent-supervisor.service"')
        for key in ("pidfile", "cwd"):
            if getattr(self, key):
                _check_path(key, getattr(self, key))
        for key in ("interval", "timeout", "start_timeout"):
            if not 0.05 <= getattr(self, key) <= 3600:
                raise ValueError(f'`{key}` is out of range; write a time from 0.05 seconds to 1h, such as "2s"')

    def _check_probe(self) -> None:
        kind, target = self.probe_kind, self.probe_target
        if kind not in ("unix", "tcp", "http", "pidfile", "exec") or not target.strip():
            raise ValueError(f"`probe` is not understood; write {_PROBES}")
        if kind in ("unix", "pidfile") and not (kind == "unix" and target.startswith("@")):
            _check_path("probe", target)
        if kind in ("tcp", "http"):
            self.address()
        if self.ping and kind not in ("unix", "tcp"):
            raise ValueError("`ping` is for unix: and tcp: probes; remove it")

    @property
    def probe_kind(self) -> str:
        kind = self.probe.partition(":")[0]
        return "http" if kind == "https" else kind

    @property
    def probe_target(self) -> str:
        return self.probe if self.probe_kind == "http" else self.probe.partition(":")[2]

    def address(self) -> tuple[str, int]:
        """The host and port of a TCP or HTTP probe."""
        from urllib.parse import urlsplit

        try:
            url = urlsplit(self.probe if self.probe_kind == "http" else "//" + self.probe_target.removeprefix("//"))
            host, port = url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme)
        except ValueError:
            host = port = None
        if not host or not port or re.search(r"\s", self.probe):
            raise ValueError(
                "`probe` needs a host and a port; write tcp:127.0.0.1:8377 or http://127.0.0.1:8377/health"
            )
        return host, port

    @property
    def off_switch(self) -> tuple[str, str] | None:
        """The variable and the value that turn the gate off."""
        name, _, value = self.disable_env.partition("=")
        return (name, value or "1") if name else None

    def owns(self, hook: HookDef) -> bool:
        return self.matches(hook.command, hook.resolved)

    def matches(self, *names: str | None) -> bool:
        return any(name and self.match in name for name in names)


def expand_path(path: str) -> str:
    return os.path.expanduser(os.path.expandvars(path))


def _check_path(key: str, path: str) -> None:
    if not path.startswith(("/", "~", "$")):
        raise ValueError(f"`{key}` holds a relative path; start it with /, ~ or a $VARIABLE")
