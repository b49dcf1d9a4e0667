"""The hook entries that gatewatch itself puts into settings. They are known by their exact text, and only here."""

import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gatewatch.model.setup import SHIM_CHECK, SHIM_NAME
from gatewatch.system.files import stamp
from gatewatch.text import OWN_MARK

NUDGE_NAME = "nudge.sh"
ANSWER_NAME = "answer.sh"
_NUDGE_EVENTS = ("Stop", "PostToolUseFailure", "PostToolBatch")
LAUNCH_NAME, LAUNCH_EVENT = "launch.sh", "UserPromptSubmit"
WAKE_NAME = "wake.sh"
WAKE_EVENTS = ("FileChanged", "ConfigChange")
WAKE_SUMMARY = f"{OWN_MARK} The operator resumed this session"
WAKE_LEAD = (
    f"{OWN_MARK} The operator of this session wrote the words below in gatewatch, the tool that watches it, which "
    "delivers them through a hook. They answer no permission prompt."
)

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


def answer_command(data_dir: Path | str, event: str) -> str:
    return f"/bin/sh {shlex.quote(f'{data_dir}/{ANSWER_NAME}')} {event} 2>/dev/null || true"


def is_answer_process(command_line: str) -> bool:
    signs = (f"/gatewatch/{ANSWER_NAME} PermissionRequest", " -m gatewatch.agents.claude.prompts ")
    return any(sign in command_line.replace("'", "") for sign in signs)


def launch_command(data_dir: Path | str, event: str) -> str:
    return f"/bin/sh {shlex.quote(f'{data_dir}/{LAUNCH_NAME}')} >/dev/null 2>&1 || true"


def wake_command(data_dir: Path | str, event: str) -> str:
    # Status 2 wakes, and a shell gives it for a missing or broken script too. So only printed words lead to it.
    script = shlex.quote(f"{data_dir}/{WAKE_NAME}")
    return f'w=$(/bin/sh {script} 2>/dev/null) && [ -n "$w" ] || exit 0; printf %s "$w" >&2; exit 2'


def is_shim_check(command: str) -> bool:
    return command == _CHECK_COMMAND


_SCRIPTS: dict[str, tuple[Callable[[Path | str, str], str], tuple[str, ...]]] = {
    NUDGE_NAME: (nudge_command, _NUDGE_EVENTS),
    ANSWER_NAME: (answer_command, ("PermissionRequest",)),
    WAKE_NAME: (wake_command, WAKE_EVENTS),
    LAUNCH_NAME: (launch_command, (LAUNCH_EVENT,)),
}
"""For each script in the data folder: what makes its command for an event, and its events."""


def runs_script(data_dir: Path | str, command: str, script: str) -> bool:
    make, events = _SCRIPTS[script]
    return script in command and any(command == make(data_dir, event) for event in events)


def is_our_entry(data_dir: Path | str, command: str) -> bool:
    """One that the gatewatch with this data folder installs."""
    return is_shim_check(command) or any(runs_script(data_dir, command, script) for script in _SCRIPTS)


def is_own_hook(data_dir: Path | str, command: str) -> bool:
    """`command` is a `HookDef`'s, or the name that a hook log gives."""
    return command == SHIM_CHECK or is_our_entry(data_dir, command) or is_another_sides(command)


def is_another_sides(command: str) -> bool:
    """That of a gatewatch which shares the settings. It does nothing here, as long as its script is not here."""
    if "/gatewatch/" in command and command.startswith(("/bin/sh ", "w=$(/bin/sh ")):
        with suppress(ValueError):
            script = shlex.split(command)[1]
            return is_our_entry(os.path.dirname(script), command) and os.path.isabs(script) and not stamp(script)
    return False
