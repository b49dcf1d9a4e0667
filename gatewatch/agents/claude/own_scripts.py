"""What the scripts that gatewatch installs as hooks have in common."""

import heapq
import os
import re
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from gatewatch.agents.claude.versions import is_older
from gatewatch.collectors.claude.formats import TranscriptFormat
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.errors import GatewatchError
from gatewatch.events import Thread
from gatewatch.paths import Paths
from gatewatch.system.files import read_regular, write_atomically

_LATEST_SESSIONS = 50


def _filled(paths: Paths, template: Path) -> bytes:
    values = {"PYTHON": sys.executable, "CONFIG": paths.config_file, "STATE": paths.state_dir, "DATA": paths.data_dir}
    return os.fsencode(re.sub("@([A-Z]+)@", lambda name: shlex.quote(str(values[name[1]])), template.read_text()))


def script_is_current(paths: Paths, template: Path) -> bool:
    with suppress(OSError):
        return read_regular(paths.data_dir / template.name) == _filled(paths, template)
    return False


def write_script(paths: Paths, template: Path) -> None:
    """Into the data folder, with each `@NAME@` filled in."""
    script = paths.data_dir / template.name
    try:
        write_atomically(script, _filled(paths, template))
    except OSError as error:
        raise GatewatchError(f"{script}: cannot be written ({error.strerror})") from None


def older_client_in_use(paths: Paths, than: tuple[int, ...]) -> bool:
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
            if is_older(version, than):
                return True
    return False
