"""What `gatewatch install` adds for nudges: one script, and the hook entries that call it."""

import heapq
import os
import re
import shlex
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from gatewatch.agents.claude.shim.install import plan_install
from gatewatch.collectors.claude.formats import TranscriptFormat
from gatewatch.collectors.own_hooks import NUDGE_NAME, nudge_command
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.config import Config
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.events import Thread
from gatewatch.paths import Paths
from gatewatch.system.files import write_atomically

_TIMEOUT = 20
_KNOWS_BATCHES = (2, 1, 146)
_LATEST_SESSIONS = 50


def nudge_script(paths: Paths) -> Path:
    return paths.data_dir / NUDGE_NAME


def nudge_hooks(paths: Paths, config: Config) -> dict[str, Any]:
    """The `hooks` table for a settings file; empty when nudges are off."""
    nudges = config.nudges
    if not nudges.enabled:
        return {}
    batches = nudges.failures.batches and not _old_client_in_use(paths)
    limits = {
        "Stop": nudges.retry.limit,
        "PostToolUseFailure": nudges.failures.limit,
        "PostToolBatch": batches and nudges.failures.limit,
    }
    return {event: [{"hooks": [_hook(paths, event)]}] for event, limit in limits.items() if limit}


def _old_client_in_use(paths: Paths) -> bool:
    """An old client drops every hook of a settings file that names an event it does not know."""
    files = [path for folder in paths.claude_dirs for path in folder.glob("projects/*/*.jsonl") if path.is_file()]
    for path in heapq.nlargest(_LATEST_SESSIONS, files, key=os.path.getmtime):
        with suppress(GatewatchError, OSError):
            threads = (
                event
                for event in TranscriptEnd(str(path), TranscriptFormat.name, sys.maxsize).read()
                if isinstance(event, Thread)
            )
            version = next((thread.version for thread in threads if thread.version), "")
            if () < tuple(map(int, re.findall(r"[0-9]{1,9}", version))) < _KNOWS_BATCHES:
                return True
    return False


def _hook(paths: Paths, event: str) -> dict[str, Any]:
    return {"type": "command", "command": nudge_command(paths.data_dir, event), "timeout": _TIMEOUT}


def write_nudge_files(paths: Paths, config: Config) -> None:
    if not config.nudges.enabled:
        return
    values = {"PYTHON": sys.executable, "CONFIG": str(paths.config_file), "STATE": str(paths.state_dir)}
    template = Path(__file__).with_name("nudge.sh").read_text()
    text = re.sub("@([A-Z]+)@", lambda name: shlex.quote(values[name[1]]), template)
    script = nudge_script(paths)
    try:
        write_atomically(script, os.fsencode(text))
    except OSError as error:
        raise GatewatchError(f"{script}: cannot be written ({error.strerror})") from None


def plan_with_nudges(context: Context) -> Plan:
    plan = plan_install(context, nudge_hooks(context.paths, context.config))

    def apply(context: Context) -> Outcome:
        write_nudge_files(context.paths, context.config)
        return plan.apply(context)

    return replace(plan, apply=apply)
