"""What `gatewatch install` adds for nudges: one script, and the hook entries that call it."""

from pathlib import Path
from typing import Any

from gatewatch.agents.claude.own_scripts import older_client_in_use, write_script
from gatewatch.agents.claude.shim.entries import Addition
from gatewatch.collectors.own_hooks import NUDGE_NAME, nudge_command
from gatewatch.config import Config
from gatewatch.paths import Paths

_TIMEOUT = 20
_KNOWS_BATCHES = (2, 1, 146)


def nudge_script(paths: Paths) -> Path:
    return paths.data_dir / NUDGE_NAME


def nudge_hooks(paths: Paths, config: Config) -> dict[str, Any]:
    """The `hooks` table for a settings file; empty when nudges are off."""
    nudges = config.nudges
    if not nudges.enabled:
        return {}
    batches = nudges.failures.batches and not older_client_in_use(paths, _KNOWS_BATCHES)
    limits = {
        "Stop": nudges.retry.limit,
        "PostToolUseFailure": nudges.failures.limit,
        "PostToolBatch": batches and nudges.failures.limit,
    }
    return {event: [{"hooks": [_hook(paths, event)]}] for event, limit in limits.items() if limit}


def _hook(paths: Paths, event: str) -> dict[str, Any]:
    return {"type": "command", "command": nudge_command(paths.data_dir, event), "timeout": _TIMEOUT}


def write_nudge_files(paths: Paths, config: Config) -> None:
    if config.nudges.enabled:
        write_script(paths, Path(__file__).with_name(NUDGE_NAME))


def nudge_addition(paths: Paths, config: Config) -> Addition:
    return Addition(NUDGE_NAME, nudge_hooks(paths, config), lambda: write_nudge_files(paths, config))
