"""The command lines that run a program on a host."""

import math
import os
import re
import shlex
from collections.abc import Sequence

from gatewatch.config.hosts import HostConfig
from gatewatch.errors import GatewatchError
from gatewatch.masking import safe

_WITH_INPUT = ("-i", "--interactive", "--stdin")


def uses_ssh(host: HostConfig) -> bool:
    return bool(host.ssh) or _is_ssh(host.command)


def _is_ssh(command: Sequence[str]) -> bool:
    return os.path.basename(command[0]) == "ssh"


def _ssh(host: HostConfig, *options: str) -> list[str]:
    """ssh keeps the first value that it is given for an option."""
    program, *rest = host.command or ("ssh", "--", host.ssh)
    return [os.path.expanduser(program), *options, "-o", "RemoteCommand=none", *rest]


def _for_shell(program: str) -> str:
    return "~/" + shlex.quote(program[2:]) if program.startswith("~/") else shlex.quote(program)


def serve_command(host: HostConfig) -> list[str]:
    if not uses_ssh(host):
        return [os.path.expanduser(host.command[0]), *host.command[1:], host.program, "serve"]
    # Nobody is there to answer a prompt, and the far end is lent no agent, display or port.
    settings = ("BatchMode=yes", "ClearAllForwardings=yes", f"ConnectTimeout={math.ceil(host.timeout)}")
    options = [word for setting in settings for word in ("-o", setting)]
    return [*_ssh(host, "-T", "-a", "-x", *options), f"{_for_shell(host.program)} serve"]


def terminal_command(host: HostConfig, far: Sequence[str]) -> tuple[str, ...]:
    """What runs `far` on the host, in this terminal. The host chose `far`, so none of it may act at this end."""
    if not re.fullmatch(r"[\w/][^=]*", far[0]) or any("\0" in word for word in far):
        raise GatewatchError(f"{host.name} named no program to run in the terminal")
    if host.terminal:
        return (*host.terminal, *([shlex.join(far)] if _is_ssh(host.terminal) else far))
    if uses_ssh(host):
        return (*_ssh(host, "-t"), shlex.join(far))
    command = [os.path.expanduser(host.command[0]), *host.command[1:]]
    start = command.index("exec") if "exec" in command else len(command)
    if place := next((index for index in range(start, len(command)) if command[index] in _WITH_INPUT), 0):
        command.insert(place + 1, "-t")  # As docker, podman and kubectl spell it.
    return (*command, *far)


def by_hand(host: HostConfig) -> str:
    """How the operator would reach it, for a message."""
    return safe(shlex.join(host.command or ("ssh", host.ssh)), 200)
