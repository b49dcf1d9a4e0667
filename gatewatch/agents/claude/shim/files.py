"""The shim's copies in config folders, and the notes of which folders name it."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from gatewatch.control.shim import scripts
from gatewatch.control.shim.scripts import shim_path
from gatewatch.control.shim.served import Script, read_script, serving
from gatewatch.model.setup import SHIM_NAME
from gatewatch.paths import Paths
from gatewatch.system.files import write_atomically

PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
CHAINED = "GATEWATCH_CHAINED_PREFIX"
"""The prefix that the settings file had. `uninstall` puts it back."""
INHERITED = "GATEWATCH_INHERITED_PREFIX"
"""The prefix that came from the environment."""


def shim_for(paths: Paths, config_dir: Path) -> Path:
    """The copy that a config folder's settings name. It lies in that folder, so a container that mounts it has both."""
    inside = config_dir / "gatewatch" / SHIM_NAME
    return shim_path(paths) if " -" in str(inside) else inside


def is_a_shim(prefix: str) -> bool:
    """Also true of one that gatewatch put in another data folder, or on another machine."""
    return prefix.endswith(f"/gatewatch/{SHIM_NAME}")


def _scripts(paths: Paths, config_dir: Path | None, served: Sequence[str]) -> scripts.Scripts:
    """`served` are the data folders of the config folder's copy, if ours is not the only one."""
    folders = served or [str(paths.data_dir)]
    return scripts.own_copy(paths) | (
        scripts.copy_in(shim_for(paths, config_dir).parent, folders) if config_dir else {}
    )


def is_this_version(shim: Path, script: Script) -> bool:
    return scripts.are_written(scripts.copy_in(shim.parent, script.folders))


def scripts_are_current(paths: Paths, config_dir: Path, served: Sequence[str] = ()) -> bool:
    return scripts.are_current(paths, _scripts(paths, config_dir, served))


def stop_serving(paths: Paths, config_dir: Path) -> None:
    """The rest of the config folder's copy stays as the other side has it."""
    script = read_script(shim := shim_for(paths, config_dir))
    others = [folder for folder in script.folders if os.path.realpath(folder) != os.path.realpath(paths.data_dir)]
    if 0 < len(others) < len(script.folders):
        write_atomically(shim, serving(script.text, others), 0o755)


def write_scripts(paths: Paths, config_dir: Path | None = None, served: Sequence[str] = ()) -> None:
    scripts.write(paths, _scripts(paths, config_dir, served))
    if config_dir and (folder := shim_for(paths, config_dir).parent) != paths.data_dir:
        folder.chmod(0o755)


class Installation(Struct):
    config_dir: str
    made: list[list[str]] = []
    """The tables that `install` had to make, by their place in the settings; the empty place is the file."""
    commands: list[str] = []
    """Those of the hooks that `install` was given."""
    data_dir: str = ""
    """Where this note was written. After a move, the shim still names that folder."""


def _note_path(paths: Paths, config_dir: Path) -> Path:
    return paths.data_dir / "installed" / hashlib.sha256(os.fsencode(config_dir)).hexdigest()[:16]


def remember_installation(paths: Paths, installation: Installation) -> None:
    write_atomically(_note_path(paths, Path(installation.config_dir)), msgspec.json.encode(installation))


def installed_at(paths: Paths, config_dir: Path) -> float:
    """When it was last installed or mended; 0 if never."""
    try:
        return _note_path(paths, config_dir).stat().st_mtime
    except OSError:
        return 0.0


def forget_installation(paths: Paths, config_dir: Path) -> None:
    _note_path(paths, config_dir).unlink(missing_ok=True)


def installations(paths: Paths) -> dict[Path, Installation]:
    """By config folder, whether or not it is watched now."""
    found = []
    for note in (paths.data_dir / "installed").glob("[!.]*"):
        with suppress(OSError, msgspec.DecodeError):
            found.append(msgspec.json.decode(note.read_bytes(), type=Installation))
    return {Path(installation.config_dir): installation for installation in found}


def installation_in(paths: Paths, config_dir: Path) -> Installation:
    return installations(paths).get(config_dir) or Installation(str(config_dir))
