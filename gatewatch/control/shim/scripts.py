"""The shim's scripts, as they are written to disk."""

import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.control.shim.hook_list import start_list
from gatewatch.control.shim.joining import joined
from gatewatch.control.shim.served import serving
from gatewatch.errors import GatewatchError
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.model.setup import SHIM_NAME
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, read_regular, write_atomically

Scripts = Mapping[Path, bytes]


def shim_path(paths: Paths) -> Path:
    """The copy beside the shim's data. Sessions may name it for as long as they run."""
    return paths.data_dir / SHIM_NAME


def can_run(shim: Path | str) -> bool:
    """An empty script would run, and pass every call."""
    return os.path.isfile(shim) and os.access(shim, os.X_OK) and os.path.getsize(shim) > 0


def find_bash() -> str:
    return "/bin/bash" if os.access("/bin/bash", os.X_OK) else shutil.which("bash") or ""


def copy_in(folder: Path, served: Sequence[str]) -> dict[Path, bytes]:
    """A copy that works with these data folders."""
    source = Path(__file__).parent
    table = "".join(f"|{name} {event.holds} {' '.join(event.answers)} " for name, event in HOOK_EVENTS.items())
    shim = joined(source / SHIM_NAME, table).encode().replace(b"/bin/bash", os.fsencode(find_bash()), 1)
    return {folder / "grants.sh": (source / "grants.sh").read_bytes(), folder / SHIM_NAME: serving(shim, served)}


def own_copy(paths: Paths) -> dict[Path, bytes]:
    if not find_bash():
        raise GatewatchError("the shim needs bash, and none is on the PATH")
    return copy_in(paths.data_dir, [str(paths.data_dir)])


def are_written(scripts: Scripts) -> bool:
    with suppress(OSError):
        return all(read_regular(path) == text for path, text in scripts.items())
    return False


def are_current(paths: Paths, scripts: Scripts) -> bool:
    runs = all(can_run(path) for path in scripts if path.name == SHIM_NAME)
    return runs and are_written(scripts) and hook_list_folder(paths).is_dir() and log_folder(paths).is_dir()


def write(paths: Paths, scripts: Scripts) -> None:
    for path, text in scripts.items():
        # A container's user may have another id, and the scripts hold no secret.
        write_atomically(path, text, 0o755 if path.name == SHIM_NAME else 0o644)
    start_list(paths)
    private_dir(log_folder(paths))
