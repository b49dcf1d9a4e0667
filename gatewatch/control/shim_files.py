"""The shim's folder: its scripts, its list of hook commands, and the settings folders that name it."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.control.files import write_atomically
from gatewatch.errors import GatewatchError
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths, private_dir
from gatewatch.text import encodable

PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
CHAINED = "GATEWATCH_CHAINED_PREFIX"
"""The prefix that the settings file had. `uninstall` puts it back."""
INHERITED = "GATEWATCH_INHERITED_PREFIX"
"""The prefix that came from the environment."""
SHIM_NAME = "shim.sh"


def shim_path(paths: Paths) -> Path:
    return paths.data_dir / SHIM_NAME


def is_a_shim(prefix: str) -> bool:
    """Also true of one that gatewatch put in another data folder, or on another machine."""
    return prefix.endswith(f"/gatewatch/{SHIM_NAME}")


def _scripts() -> dict[str, bytes]:
    bash = "/bin/bash" if os.access("/bin/bash", os.X_OK) else shutil.which("bash")
    if not bash:
        raise GatewatchError("the shim needs bash, and none is on the PATH")
    source = Path(__file__).parent
    return {
        "grants.sh": (source / "grants.sh").read_bytes(),
        SHIM_NAME: (source / SHIM_NAME).read_bytes().replace(b"/bin/bash", os.fsencode(bash), 1),
    }


def scripts_are_current(paths: Paths) -> bool:
    try:
        same = all((paths.data_dir / name).read_bytes() == text for name, text in _scripts().items())
    except OSError:
        return False
    folders = (hook_list_folder(paths), log_folder(paths))
    return same and os.access(shim_path(paths), os.X_OK) and all(folder.is_dir() for folder in folders)


def write_scripts(paths: Paths) -> None:
    for name, text in _scripts().items():
        write_atomically(paths.data_dir / name, text, 0o700 if name == SHIM_NAME else 0o600)
    private_dir(hook_list_folder(paths))
    private_dir(log_folder(paths))


def hook_id(command: str) -> str:
    """Starts with the length, which the shim can work out without starting a process."""
    data = encodable(command).encode()
    return f"{len(data)}-{hashlib.sha256(data).hexdigest()[:16]}"


def spellings(hook: HookDef) -> list[str]:
    """The lines that the shim may be handed for a hook. Older clients fill in the plugin's folder first."""
    filled = hook.command.replace("${CLAUDE_PLUGIN_ROOT}", hook.plugin_root) if hook.plugin_root else hook.command
    return list(dict.fromkeys((hook.command, filled)))


def is_own(paths: Paths, hook: HookDef) -> bool:
    return str(paths.data_dir) in hook.command


def list_hooks(paths: Paths, hooks: Iterable[HookDef]) -> None:
    """Add to the commands that the shim treats as hooks."""
    commands = {line for hook in hooks if hook.form == "shell" and not is_own(paths, hook) for line in spellings(hook)}
    for command in commands:
        path, data = hook_list_folder(paths) / hook_id(command), encodable(command).encode() + b"\0"
        if not path.exists() or path.read_bytes() != data:
            write_atomically(path, data)


class Installation(Struct):
    config_dir: str
    made: list[list[str]] = []
    """The tables that `install` had to make, by their place in the settings; the empty place is the file."""


def _note_path(paths: Paths, config_dir: Path) -> Path:
    return paths.data_dir / "installed" / hashlib.sha256(os.fsencode(config_dir)).hexdigest()[:16]


def remember_installation(paths: Paths, installation: Installation) -> None:
    write_atomically(_note_path(paths, Path(installation.config_dir)), msgspec.json.encode(installation))


def forget_installation(paths: Paths, config_dir: Path) -> None:
    _note_path(paths, config_dir).unlink(missing_ok=True)


def installations(paths: Paths) -> dict[Path, Installation]:
    """By config folder, whether or not it is watched now."""
    found = []
    for note in (paths.data_dir / "installed").glob("[!.]*"):
        with suppress(OSError, msgspec.DecodeError):
            found.append(msgspec.json.decode(note.read_bytes(), type=Installation))
    return {Path(installation.config_dir): installation for installation in found}
