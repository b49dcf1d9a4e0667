"""Keeps every test, and every process that it starts, inside scratch folders."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.forks import forks

REPOSITORY = Path(__file__).resolve().parents[2]
RECORDINGS = REPOSITORY / "tests/recordings"
GATEWATCH = [sys.executable, "-m", "gatewatch"]


def scratch_folders(home, tmp):
    return {
        "HOME": str(home),
        "TMPDIR": str(tmp),
        "CLAUDE_CONFIG_DIR": f"{home}/.claude",
        "CODEX_HOME": f"{home}/.codex",
        "COPILOT_HOME": f"{home}/.copilot",
        "GEMINI_CLI_HOME": str(home),
        "XDG_CONFIG_HOME": f"{home}/.config",
        "XDG_STATE_HOME": f"{home}/.local/state",
        "XDG_DATA_HOME": f"{home}/.local/share",
        "XDG_CACHE_HOME": f"{home}/.cache",
        "XDG_RUNTIME_DIR": str(tmp),
        "GATEWATCH_MANAGED_DIR": f"{home}/managed",
    }


def run_gatewatch(*arguments, env=None, stdin=""):
    command = [*GATEWATCH, *map(str, arguments)]
    if forked := forks.run(command[len(GATEWATCH) :], env or os.environ, stdin, 120):
        return subprocess.CompletedProcess(command, *forked)
    return subprocess.run(command, env=env or os.environ, input=stdin, capture_output=True, text=True, timeout=120)


def kill_tree(pid):
    """Kill a process that the test started, with its descendants."""
    with contextlib.suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
