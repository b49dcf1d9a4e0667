"""The command lines that run a program on a host."""

import math
import os
import re
import shlex
from collections.abc import Sequence

from gatewatch.config.hosts import HostConfig
from gatewatch.masking import safe
from gatewatch.text import without_controls

_WITH_INPUT = ("-i", "--interactive", "--stdin")
_OPTIONS_ANYWHERE = ("kubectl", "oc", "lxc", "incus")
"""Without `--`, these take the far program's options for their own."""


def uses_ssh(host: HostConfig) -> bool:
    return bool(host.ssh) or _is_ssh(host.command)


def _is_ssh(command: Sequence[str]) -> bool:
    return os.path.basename(command[0]) == "ssh"


def _ssh(host: HostConfig, *options: str) -> list[str]:
    """The far end is lent no agent, display or port. ssh keeps the first value that it is given for an option."""
    program, *rest = host.command or ("ssh", "--", host.ssh)
    # As a master it would take the user's other sessions with it when it ends. It still uses a master that is there.
    settings = _settings("RemoteCommand=none", "ClearAllForwardings=yes", "PermitLocalCommand=no", "ControlMaster=no")
    return [os.path.expanduser(program), *options, "-a", "-x", *settings, *rest]


def _settings(*settings: str) -> list[str]:
    return [word for setting in settings for word in ("-o", setting)]


def _before_program(command: Sequence[str]) -> list[str]:
    needs_end = os.path.basename(command[0]) in _OPTIONS_ANYWHERE and "--" not in command
    return [os.path.expanduser(command[0]), *command[1:], *["--"] * needs_end]


def _for_shell(program: str) -> str:
    return "~/" + shlex.quote(program[2:]) if program.startswith("~/") else shlex.quote(program)


def serve_command(host: HostConfig) -> list[str]:
    if not uses_ssh(host):
        return [*_before_program(host.command), host.program, "serve"]
    unattended = _settings("BatchMode=yes", f"ConnectTimeout={math.ceil(host.timeout)}")
    return [*_ssh(host, "-T", *unattended), f"{_for_shell(host.program)} serve"]


def terminal_command(host: HostConfig, far: Sequence[str]) -> tuple[str, ...]:
    """What runs `far` on the host, in this terminal. The host chose `far`, so none of it may act at this end.

    Raises ValueError.
    """
    if not re.fullmatch(r"[\w/][^=]*", far[0]) or any(without_controls(word) != word for word in far):
        raise ValueError("a command for the terminal that names no program, or is not text")
    if host.terminal:
        return (*_before_program(host.terminal), *([shlex.join(far)] if _is_ssh(host.terminal) else far))
    if uses_ssh(host):
        return (*_ssh(host, "-t"), shlex.join(far))
    command = _before_program(host.command)
    start = command.index("exec") if "exec" in command else len(command)
    if place := next((index for index in range(start, len(command)) if command[index] in _WITH_INPUT), 0):
        command.insert(place + 1, "-t")  # As docker, podman and kubectl spell it.
    return (*command, *far)


def by_hand(host: HostConfig) -> str:
    """How the operator would reach it, for a message."""
    return safe(shlex.join(host.command or ("ssh", host.ssh)), 200)
