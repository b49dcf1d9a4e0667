"""The files through which a waiting answer hook and gatewatch speak. Each is named by the id of one run of the hook.

`ID.ask` is the hook's, which holds a lock on it for as long as it waits. `ID.reply` is the operator's answer, and
belongs to whoever deletes it. `ID.sent` lets only one answer be given, and stays until its effect is known.
"""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gatewatch.collectors.own_hooks import ANSWER_NAME
from gatewatch.model.process import Presence
from gatewatch.system.files import is_locked

REPORTS_WITHIN = 5.0
"""A hook that has not seen its prompt open by then ends."""
LONGEST_WAIT = 7 * 86400
_LEFT_BEHIND = 60.0


class Asking(Struct, frozen=True):
    id: str
    session: str
    transcript: str
    """The subagent's own, in a subagent."""
    time: float
    pid: int
    digest: str
    """Of all that the client gave the hook."""
    tool: str
    input: dict[str, Any]
    """Masked. Only the hook's memory has the true one."""
    subagent: str = ""
    rivals: list[str] = []
    """The other PermissionRequest hooks that the settings had when it began."""
    hides_code: bool = False
    """What was masked in its command holds shell syntax, and so may be more than a secret."""


class Reply(Struct, frozen=True):
    digest: str
    behavior: Literal["allow", "deny"]
    words: list[str]
    """An answer to each question, or what the agent is told of a deny."""


def prompt_folder(data_dir: Path) -> Path:
    return data_dir / "prompts"


def has_files(data_dir: Path) -> bool:
    try:
        return bool(os.listdir(prompt_folder(data_dir)))
    except OSError:
        return False


def is_awaited(ask: Path) -> bool:
    return is_locked(ask)


def askings(data_dir: Path, session: str) -> list[Asking]:
    """Those whose hooks still wait, oldest first. That alone does not show a prompt to be open."""
    found = []
    for path in filter(is_awaited, prompt_folder(data_dir).glob("*.ask")):
        with suppress(OSError, msgspec.DecodeError):
            found.append(msgspec.json.decode(path.read_bytes(), type=Asking))
    return sorted((each for each in found if each.session == session), key=lambda each: each.time)


def with_prompts(presence: Presence, data_dir: Path) -> Presence:
    if presence.status != "waiting" or not presence.process or not os.path.exists(data_dir / ANSWER_NAME):
        return presence
    ids = tuple(each.id for each in askings(data_dir, presence.session))
    return replace(presence, prompts=ids) if ids or time.time() < presence.status_since + REPORTS_WITHIN else presence


def sweep(data_dir: Path) -> None:
    """Deletes what a killed hook or a killed gatewatch has left."""
    with suppress(OSError):
        for path in prompt_folder(data_dir).iterdir():
            if path.suffix == ".ask":
                if not is_awaited(path):
                    path.unlink(missing_ok=True)
            elif path.suffix != ".sent" and path.stat().st_mtime < time.time() - _LEFT_BEHIND:
                path.unlink(missing_ok=True)
