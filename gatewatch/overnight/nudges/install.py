"""What `gatewatch install` adds for nudges: one script, and the hook entries that call it."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from gatewatch.config import Config
from gatewatch.errors import GatewatchError
from gatewatch.paths import Paths, private_dir

_TIMEOUT = 20


def nudge_script(paths: Paths) -> Path:
    return paths.data_dir / "nudge.sh"


def nudge_hooks(paths: Paths, config: Config) -> dict[str, Any]:
    """The `hooks` table for a settings file; empty when nudges are off."""
    nudges = config.nudges
    limits = {
        "Stop": nudges.retry.limit,
        "PostToolUseFailure": nudges.failures.limit,
        "PostToolBatch": nudges.failures.limit,
    }
    return {event: [{"hooks": [_hook(paths, event)]}] for event, limit in limits.items() if nudges.enabled and limit}


def _hook(paths: Paths, event: str) -> dict[str, Any]:
    # dash exits 2 on a missing script, and that would block.
    command = f"/bin/sh {shlex.quote(str(nudge_script(paths)))} {event} 2>/dev/null || true"
    return {"type": "command", "command": command, "timeout": _TIMEOUT}


def write_nudge_files(paths: Paths, config: Config) -> None:
    if not nudge_hooks(paths, config):
        return
    values = {"PYTHON": sys.executable, "CONFIG": str(paths.config_file), "STATE": str(paths.state_dir)}
    template = Path(__file__).with_name("nudge.sh").read_text()
    text = re.sub("@([A-Z]+)@", lambda name: shlex.quote(values[name[1]]), template)
    script = nudge_script(paths)
    draft = script.with_suffix(f".{os.getpid()}")
    try:
        private_dir(paths.data_dir)
        draft.touch(0o600)
        draft.write_bytes(os.fsencode(text))
        draft.replace(script)
    except OSError as error:
        raise GatewatchError(f"{script}: cannot be written ({error.strerror})") from None
