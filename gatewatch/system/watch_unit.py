"""`watch` as a service."""

import os
import sys
from collections.abc import Sequence

from gatewatch.agents.registry import AGENTS
from gatewatch.paths import Paths
from gatewatch.system.service_units import Service

_KEPT = ("HOME", "PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "GATEWATCH_MANAGED_DIR")


def watch_service(paths: Paths, arguments: Sequence[str]) -> Service:
    """It gets the variables that decide where gatewatch looks, and no others, since they may hold secrets."""
    return Service(
        name="gatewatch-watch",
        description="gatewatch: alerts and policies for coding agents",
        command=(sys.executable, "-P", "-m", "gatewatch", *arguments),
        log=paths.state_dir / "watch.log",
        cwd=paths.home,
        env={name: os.environ[name] for name in (*_KEPT, *(agent.dir_env for agent in AGENTS)) if os.environ.get(name)},
        leaves_children=True,  # Supervisors that a policy restarted must outlive the watcher.
    )
