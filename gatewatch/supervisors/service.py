"""A supervisor's daemon as a service of the user's."""

import os
from pathlib import Path

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths
from gatewatch.supervisors.commands import working_folder
from gatewatch.system import service_units
from gatewatch.system.service_units import Service


def log_path(paths: Paths, config: SupervisorConfig) -> Path:
    return paths.state_dir / "supervisors" / f"{config.name}.log"


def service_name(config: SupervisorConfig) -> str:
    return config.unit.removesuffix(".service") or f"gatewatch-supervisor-{config.name}"


def unit_of(paths: Paths, config: SupervisorConfig) -> str:
    """The configured unit, or else the one that `supervisor service` installed."""
    name, manager = service_name(config), service_units.native_manager()
    installed = os.path.exists(service_units.unit_path(paths, name, manager))
    return config.unit or (service_units.unit_name(name, manager) if installed else "")


def service_for(paths: Paths, config: SupervisorConfig) -> Service:
    if not config.start:
        raise GatewatchError(f"{config.name} has no `start` command; {_how_to_add(config)}")
    return Service(
        name=service_name(config),
        description=f"{config.name}, the daemon behind a fail-closed gate",
        command=("/bin/sh", "-c", config.start),
        log=log_path(paths, config),
        cwd=Path(working_folder(config)),
        env={"PATH": os.environ.get("PATH", os.defpath)},  # A service manager's own is too short to find most tools.
        forks=config.forks,
    )


def _how_to_add(config: SupervisorConfig) -> str:
    return f"give it one with `c` in Supervisors, or `gatewatch supervisor add {config.name} --start COMMAND`"


def obstacle(paths: Paths, config: SupervisorConfig, unit: str) -> str:
    """Why the config allows no start, if so."""
    if not (unit or config.start):
        return f"it has no `start` command or `unit`; {_how_to_add(config)}"
    return (
        "" if unit or os.path.isdir(working_folder(config)) else f"its `cwd`, {working_folder(config)}, is not a folder"
    )
