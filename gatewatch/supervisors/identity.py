"""Decides which processes are the daemon, since only those may be signalled."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

import psutil

from gatewatch.config.supervisors import SupervisorConfig, expand_path
from gatewatch.control.plan import Context
from gatewatch.masking import mask
from gatewatch.store import outages
from gatewatch.supervisors.commands import working_folder
from gatewatch.supervisors.probes import ProbeResult
from gatewatch.system.liveness import running, runs
from gatewatch.system.processes import UNREADABLE, command_line, program_name
from gatewatch.system.shell_words import is_interpreter, is_wrapper, split_commands
from gatewatch.text import one_line

_UTILITIES = {"sleep", "cat", "tail", "echo", "cd", "rm", "mkdir", "touch", "tee", "true", "wait", "test", "export"}
# These listen on a daemon's behalf.
_GO_BETWEENS = {"systemd", "launchd", "init", "inetd", "xinetd", "docker-proxy", "rootlessport", "ssh", "sshd"}
_SCRIPT_BYTES = 20_000


def describe(process: psutil.Process) -> str:
    command = one_line(mask(" ".join(command_line(process)) or program_name(process)), 70)
    return f"pid {process.pid} ({command})" if command else f"pid {process.pid}"


def instances(context: Context, config: SupervisorConfig, reading: ProbeResult) -> list[psutil.Process]:
    """What an earlier restart launched, and the process that the probe found if it is surely the daemon."""
    found = list(_launched(context, config))
    process = running(reading.pid, reading.pid_started)
    if process and process not in found and _is_daemon(context, config, process):
        found.append(process)
    if not found and reading.health == "hung" and config.probe_kind == "exec" and not config.pidfile:
        found = _sole_twin(config)
    own = psutil.Process()
    spared = {1, own.pid, *(parent.pid for parent in own.parents())}
    spared |= {session.process.pid for session in context.snapshot.sessions if session.process}
    return [process for process in found if process.pid not in spared]


def _launched(context: Context, config: SupervisorConfig) -> Iterator[psutil.Process]:
    for start in outages.starts(context.db, config.name, 10):
        if leader := running(start.pid, start.pid_started):
            yield leader
            with suppress(psutil.Error, OSError):
                yield from (child for child in leader.children(recursive=True) if os.getpgid(child.pid) == leader.pid)


def _sole_twin(config: SupervisorConfig) -> list[psutil.Process]:
    """The user's one process whose command line is `start`, word for word. A command probe names no pid."""
    wanted = [_from_program(command) for command in _commands(config.start) if _program(command) not in _UTILITIES]
    own = {process: command_line(process) for process in psutil.process_iter() if _is_users(process)}
    twins = [process for process, line in own.items() if (words := _from_program(line)) and words in wanted[-1:]]
    if len(twins) != 1:
        return []
    # A process of that name whose command line cannot be read may be a second one.
    unread = {program_name(process) for process, line in own.items() if not line and runs(process)}
    return [] if unread & {"", program_name(twins[0])} else twins


def _is_users(process: psutil.Process) -> bool:
    try:
        return process.uids().real == os.getuid()
    except UNREADABLE:
        return False


def _from_program(words: list[str]) -> list[str]:
    names, program = list(map(os.path.basename, words)), _program(words)
    return [program, *words[names.index(program) + 1 :]] if program else []


def _is_daemon(context: Context, config: SupervisorConfig, process: psutil.Process) -> bool:
    """A socket's path is the daemon's own. A port or a number in a file may be anybody's."""
    try:
        if program_name(process) in {"", *_GO_BETWEENS}:
            return False
        if _program(command_line(process)) in _programs_of(config):
            return True
        if config.probe_kind == "unix":
            path = expand_path(config.probe_target)
            return any(str(found.laddr) == path for found in process.net_connections("unix"))
        listens = config.probe_kind in ("tcp", "http") and any(
            found.status == "LISTEN" and found.laddr.port == config.address()[1] for found in process.net_connections()
        )
    except UNREADABLE:
        return False
    passed = (spell for spell in outages.spells(context.db, config.name, 10) if spell.health == "up")
    answers = config.probe_kind == "http" or bool(config.ping)
    return listens and answers and any(running(spell.pid, spell.pid_started) == process for spell in passed)


def _program(words: list[str]) -> str:
    """`daemon.py`, of `env A=1 python3 -u /opt/daemon.py serve`."""
    names = (os.path.basename(word) for word in words if not word.startswith("-") and not re.match(r"\w+=", word))
    return next((name for name in names if not (is_interpreter(name) or is_wrapper(name) or name == "run")), "")


def _programs_of(config: SupervisorConfig) -> set[str]:
    """The programs that `start` runs, itself or through a shell script."""
    commands = _commands(config.start)
    for word in [word for command in commands for word in command[:2]]:
        commands += _commands(_shell_script(os.path.join(working_folder(config), expand_path(word))))
    return {config.name, *map(_program, commands)} - _UTILITIES - {""}


def _commands(text: str) -> list[list[str]]:
    return [command.words for command in split_commands(text) if command.words]


def _shell_script(path: str) -> str:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, errors="replace") as file:
                text = file.read(_SCRIPT_BYTES)
            return text if path.endswith(".sh") or re.match(r"#!.*sh\b", text) else ""
    return ""


def outside_unit(process: psutil.Process, unit: str) -> bool:
    """Whether the service manager would leave it running. Only Linux tells."""
    if sys.platform == "linux":
        with suppress(OSError), open(f"/proc/{process.pid}/cgroup") as file:
            return f"/{unit.removesuffix('.service')}.service" not in file.read()
    return False
