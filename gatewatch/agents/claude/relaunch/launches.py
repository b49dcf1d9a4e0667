"""What is kept of how each session's latest headless run was started. It holds no secret and no prompt."""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from gatewatch.model.session import Session
from gatewatch.paths import Paths
from gatewatch.system.files import read_regular, write_atomically

_FOLDER = "runs"
_KEPT_SECONDS = 30 * 86400
"""As long as the client keeps a transcript."""


class Launch(Struct):
    pid: int
    started: float
    unfit: str = ""
    """Why it cannot be started again. The rest is then empty."""
    program: list[str] = []
    flags: list[list[str]] = []
    """Each with its values."""
    folder: str = ""
    config_dir: str = ""
    env: dict[str, str] = {}
    salt: str = ""
    secrets: dict[str, str] = {}
    """For each variable that may hold a secret, a digest that tells whether a value is the same."""
    confinement: dict[str, str] = {}
    umask: int = 0o077
    allowed: list[str] = []
    forbidden: list[str] = []
    """What its settings let it do, and what they held it to."""


def launch_folder(paths: Paths) -> Path:
    return paths.state_dir / _FOLDER


def _file(paths: Paths, session: str) -> str:
    return f"{paths.state_dir}/{_FOLDER}/{hashlib.sha256(ascii(session).encode()).hexdigest()[:32]}.json"


def read_launch(paths: Paths, session: str) -> Launch | None:
    """`json` is used for both ways, since a path or a variable need not be UTF-8."""
    with suppress(OSError, ValueError):
        return msgspec.convert(json.loads(read_regular(_file(paths, session))), Launch)
    return None


def write_launch(paths: Paths, session: str, launch: Launch) -> None:
    write_atomically(Path(_file(paths, session)), json.dumps(msgspec.structs.asdict(launch)).encode())
    with suppress(OSError), os.scandir(launch_folder(paths)) as files:
        for old in (file for file in files if file.stat().st_mtime < time.time() - _KEPT_SECONDS):
            os.unlink(old)


def why_not_relaunch(session: Session, launch: Launch | None) -> str:
    if session.alive:
        return f"{session.title} is still running, and a second client would write over its work"
    if launch is None:
        return (
            f"gatewatch did not see {session.title} start as a headless run, so it does not know what permissions "
            "it had; `resume` without --background gives the command for a terminal"
        )
    return launch.unfit and f"{session.title} is not started again, since {launch.unfit}"
