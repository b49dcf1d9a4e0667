"""Services of the user's own: systemd units and launchd agents, and the commands that drive them."""

import os
import re
import shlex
import sys
import time
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, write_atomically

Manager = Literal["systemd", "launchd"]
_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_MANAGER_SECONDS = 120  # systemd gives a hung service 90 seconds to stop
_UNLOAD_SECONDS = 30  # launchd gives one 20
_STILL_UNLOADING = re.compile(r"(?:exited|failed:) (?:5|37):")  # an input/output error, or an operation in progress


class Service(Struct, frozen=True):
    name: str
    """Such as `gatewatch-watch`: the unit without `.service`, or the launchd label."""
    description: str
    command: tuple[str, ...]
    """The program, by its absolute path, and its arguments."""
    log: Path
    cwd: Path
    env: dict[str, str] = {}
    forks: bool = False
    leaves_children: bool = False
    """What it has started outlives it."""


def native_manager() -> Manager:
    return "launchd" if sys.platform == "darwin" else "systemd"


def unit_name(name: str, manager: Manager) -> str:
    return f"{name}.service" if manager == "systemd" else name


def unit_path(paths: Paths, name: str, manager: Manager) -> Path:
    if manager == "systemd":
        return paths.config_dir.parent / "systemd/user" / unit_name(name, manager)
    return paths.home / "Library/LaunchAgents" / f"{name}.plist"


def render(service: Service, manager: Manager) -> str:
    return _systemd_unit(service) if manager == "systemd" else _launchd_plist(service)


def _systemd_unit(service: Service) -> str:
    program, *arguments = service.command
    command = [_quoted(program), *(_quoted(argument.replace("$", "$$")) for argument in arguments)]
    lines = [
        "[Unit]",
        f"Description={_bare(service.description)}",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        f"Type={'forking' if service.forks else 'simple'}",
        f"ExecStart={' '.join(command)}",
        f"WorkingDirectory={_bare(str(service.cwd))}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in service.env.items()),
        "Restart=always",
        "RestartSec=2",
        "TimeoutStopSec=10",
        *(["KillMode=process"] if service.leaves_children else []),
        f"StandardOutput=append:{_bare(str(service.log))}",
        "StandardError=inherit",
        "",
        "[Install]",
        "WantedBy=default.target",
    ]
    return "\n".join(lines) + "\n"


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%")
    return '"' + _CONTROLS.sub(lambda found: f"\\x{ord(found[0]):02x}", escaped) + '"'


def _bare(value: str) -> str:
    """For the settings that systemd does not unquote."""
    if _CONTROLS.search(value) or value.endswith(("\\", " ")):
        raise GatewatchError(f"a systemd unit cannot hold {value!r}; use a name without control characters")
    return value.replace("%", "%%")


def _launchd_plist(service: Service) -> str:
    import plistlib

    if service.forks:
        raise GatewatchError("launchd cannot watch a program that forks; start it in the foreground")
    agent = {
        "Label": service.name,
        "ProgramArguments": list(service.command),
        "WorkingDirectory": str(service.cwd),
        "EnvironmentVariables": service.env,
        "RunAtLoad": True,
        "KeepAlive": True,
        "AbandonProcessGroup": service.leaves_children,
        "ThrottleInterval": 2,
        "StandardOutPath": str(service.log),
        "StandardErrorPath": str(service.log),
    }
    try:
        return plistlib.dumps(agent, sort_keys=False).decode()
    except ValueError:
        raise GatewatchError("a launchd agent cannot hold control characters; remove them from the command") from None


def write_unit(paths: Paths, service: Service, manager: Manager) -> Path:
    """Write the unit and make its log. A different file that was there is kept as `.bak`."""
    path, text = unit_path(paths, service.name, manager), render(service, manager).encode()
    try:
        private_dir(service.log.parent)
        service.log.touch(mode=0o600)
        if path.exists() and path.read_bytes() != text:
            path.replace(path.with_name(path.name + ".bak"))
        if not path.exists():
            write_atomically(path, text)
    except OSError as error:
        raise GatewatchError(f"{error.filename or path}: cannot be written ({error.strerror})") from None
    return path


def unreachable(manager: Manager) -> str:
    """Why the manager cannot be used, if so."""
    try:
        if manager == "systemd":
            ask_manager("systemctl", "--user", "daemon-reload")
        else:
            ask_manager("launchctl", "print", f"gui/{os.getuid()}")
    except GatewatchError as error:
        return str(error)
    return ""


def activate(paths: Paths, name: str, manager: Manager) -> list[str]:
    """Load a written unit, start it, and have it start at boot. Returns warnings."""
    unit = unit_name(name, manager)
    if manager == "launchd":
        _reload_agent(unit, unit_path(paths, name, manager))
        return ["launchd stops an agent at logout, and starts it again at the next login."]
    ask_manager("systemctl", "--user", "daemon-reload")
    ask_manager("systemctl", "--user", "enable", unit)
    restart_unit(unit, manager)
    try:
        ask_manager("loginctl", "enable-linger")
    except GatewatchError as error:
        return [f"It will stop at logout until lingering is on: {error}"]
    return []


def _reload_agent(label: str, plist: Path) -> None:
    """`bootout` returns before the old agent has gone, and until then `bootstrap` fails."""
    ask_manager("launchctl", "bootout", _launchd_target(label), check=False)  # fails unless it was loaded
    deadline = time.monotonic() + _UNLOAD_SECONDS
    while True:
        try:
            ask_manager("launchctl", "bootstrap", f"gui/{os.getuid()}", str(plist))
            return
        except GatewatchError as error:
            if not _STILL_UNLOADING.search(str(error)) or time.monotonic() > deadline:
                raise GatewatchError(
                    f"{label} is not loaded: {error}. If it was disabled, run "
                    f"`launchctl enable {_launchd_target(label)}`; then install it again"
                ) from None
        time.sleep(0.5)


def restart_command(unit: str, manager: Manager) -> tuple[str, ...]:
    if manager == "launchd":
        return ("launchctl", "kickstart", "-k", _launchd_target(unit))
    return ("systemctl", "--user", "restart", unit)


def restart_unit(unit: str, manager: Manager) -> None:
    if manager == "systemd":  # A unit that hit its start limit refuses to restart.
        ask_manager("systemctl", "--user", "reset-failed", unit, check=False)
    ask_manager(*restart_command(unit, manager))


def unit_status(unit: str, manager: Manager) -> str:
    """The manager's own account of a unit."""
    if manager == "launchd":
        return ask_manager("launchctl", "print", _launchd_target(unit), check=False)
    return ask_manager("systemctl", "--user", "status", "--no-pager", "--full", "--lines=30", unit, check=False)


def _launchd_target(label: str) -> str:
    return f"gui/{os.getuid()}/{label}"


def ask_manager(*command: str, check: bool = True) -> str:
    import subprocess

    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MANAGER_SECONDS)
    except OSError as error:
        raise GatewatchError(f"{command[0]} cannot be run ({error.strerror})") from None
    except subprocess.TimeoutExpired:
        raise GatewatchError(f"`{shlex.join(command)}` gave no answer in {_MANAGER_SECONDS} s") from None
    output = (done.stdout + done.stderr).decode(errors="replace").strip()
    if check and done.returncode:
        raise GatewatchError(f"`{shlex.join(command)}` exited {done.returncode}: {output or 'no output'}")
    return output
