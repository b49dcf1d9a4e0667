"""The hook entries that gatewatch itself puts into settings. They are known by their exact text, and only here."""

import shlex
from pathlib import Path
from typing import Any

from gatewatch.model.setup import SHIM_CHECK, SHIM_NAME

NUDGE_NAME = "nudge.sh"
_NUDGE_EVENTS = ("Stop", "PostToolUseFailure", "PostToolBatch")

# A client takes a hook that cannot start for a pass, so without this a missing shim would switch every gate off.
# The shim is really run, since an empty file or a missing Bash does the same. No `${`, which the client may expand.
_CHECK_SCRIPT = (
    f"p=$CLAUDE_CODE_SHELL_PREFIX; case $p in */gatewatch/{SHIM_NAME}) ;; *) exit 0;; esac; "
    'GATEWATCH_CHAINED_PREFIX= GATEWATCH_INHERITED_PREFIX= "$p" "exit 42" </dev/null >/dev/null 2>&1; '
    "[ $? = 42 ] && exit 0; "
    'echo "The gatewatch shim $p is missing or cannot run here, so no hook can check this. Retrying will not help. '
    "Tell the operator: run 'gatewatch install' again, mount that folder at the same path if this is a container "
    "(it needs Bash), or run 'gatewatch uninstall'.\" >&2; exit 2"
)
# An old client ignores `args`. A bare `nice` does nothing, where a bare shell would run the hook's input.
_CHECK_PROGRAM, _CHECK_ARGUMENTS = "nice", ["-n", "0", "/bin/sh", "-c", _CHECK_SCRIPT]
_CHECK_COMMAND = " ".join([_CHECK_PROGRAM, *_CHECK_ARGUMENTS])


def shim_check_entry() -> dict[str, Any]:
    """It is in exec form, which the client runs without the shim."""
    return {"type": "command", "command": _CHECK_PROGRAM, "args": list(_CHECK_ARGUMENTS), "statusMessage": SHIM_CHECK}


def nudge_command(data_dir: Path | str, event: str) -> str:
    # dash exits 2 on a missing script, and that would block.
    return f"/bin/sh {shlex.quote(f'{data_dir}/{NUDGE_NAME}')} {event} 2>/dev/null || true"


def is_shim_check(command: str) -> bool:
    return command == _CHECK_COMMAND


def is_nudge(data_dir: Path | str, command: str) -> bool:
    return NUDGE_NAME in command and any(command == nudge_command(data_dir, event) for event in _NUDGE_EVENTS)


def is_own_hook(data_dir: Path | str, command: str) -> bool:
    """`command` is a `HookDef`'s, or the name that a hook log gives."""
    return command == SHIM_CHECK or is_shim_check(command) or is_nudge(data_dir, command)
