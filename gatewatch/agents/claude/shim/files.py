"""The shim's files: its scripts, its list of hook commands, and the settings folders that name it."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from gatewatch.agents.claude.shim.served import Script, read_script, serving
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.errors import GatewatchError
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import mask
from gatewatch.model.setup import SHIM_NAME, HookDef
from gatewatch.paths import Paths
from gatewatch.system.files import private_dir, read_regular, write_atomically
from gatewatch.text import encodable

PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
CHAINED = "GATEWATCH_CHAINED_PREFIX"
"""The prefix that the settings file had. `uninstall` puts it back."""
INHERITED = "GATEWATCH_INHERITED_PREFIX"
"""The prefix that came from the environment."""


def shim_path(paths: Paths) -> Path:
    """The copy beside the shim's data. Sessions may name it for as long as they run."""
    return paths.data_dir / SHIM_NAME


def shim_for(paths: Paths, config_dir: Path) -> Path:
    """The copy that a config folder's settings name. It lies in that folder, so a container that mounts it has both."""
    inside = config_dir / "gatewatch" / SHIM_NAME
    return shim_path(paths) if " -" in str(inside) else inside


def can_run(shim: Path | str) -> bool:
    """An empty script would run, and pass every call."""
    return os.path.isfile(shim) and os.access(shim, os.X_OK) and os.path.getsize(shim) > 0


def is_a_shim(prefix: str) -> bool:
    """Also true of one that gatewatch put in another data folder, or on another machine."""
    return prefix.endswith(f"/gatewatch/{SHIM_NAME}")


def find_bash() -> str:
    return "/bin/bash" if os.access("/bin/bash", os.X_OK) else shutil.which("bash") or ""


def _texts(folders: Sequence[str]) -> dict[str, bytes]:
    source = Path(__file__).parent
    shim = (source / SHIM_NAME).read_bytes().replace(b"/bin/bash", os.fsencode(find_bash()), 1)
    table = "".join(f"|{name} {event.holds} {' '.join(event.answers)} " for name, event in HOOK_EVENTS.items())
    shim = shim.replace(b"@EVENTS@", shlex.quote(table).encode(), 1)
    return {"grants.sh": (source / "grants.sh").read_bytes(), SHIM_NAME: serving(shim, folders)}


def _scripts(paths: Paths, config_dir: Path | None, served: Sequence[str]) -> dict[Path, bytes]:
    """`served` are the data folders of the config folder's copy, if ours is not the only one."""
    if not find_bash():
        raise GatewatchError("the shim needs bash, and none is on the PATH")
    ours = [str(paths.data_dir)]
    copies = {paths.data_dir: ours} | ({shim_for(paths, config_dir).parent: [*served] or ours} if config_dir else {})
    return {folder / name: text for folder, named in copies.items() for name, text in _texts(named).items()}


def _are_written(scripts: dict[Path, bytes]) -> bool:
    with suppress(OSError):
        return all(read_regular(path) == text for path, text in scripts.items())
    return False


def is_this_version(shim: Path, script: Script) -> bool:
    return _are_written({shim.with_name(name): text for name, text in _texts(script.folders).items()})


def scripts_are_current(paths: Paths, config_dir: Path, served: Sequence[str] = ()) -> bool:
    same = _are_written(_scripts(paths, config_dir, served))
    shims, folders = (shim_path(paths), shim_for(paths, config_dir)), (hook_list_folder(paths), log_folder(paths))
    return same and all(map(can_run, shims)) and all(folder.is_dir() for folder in folders)


def stop_serving(paths: Paths, config_dir: Path) -> None:
    """The rest of the config folder's copy stays as the other side has it."""
    script = read_script(shim := shim_for(paths, config_dir))
    others = [folder for folder in script.folders if os.path.realpath(folder) != os.path.realpath(paths.data_dir)]
    if 0 < len(others) < len(script.folders):
        write_atomically(shim, serving(script.text, others), 0o755)


def write_scripts(paths: Paths, config_dir: Path | None = None, served: Sequence[str] = ()) -> None:
    for path, text in _scripts(paths, config_dir, served).items():
        # A container's user may have another id, and the scripts hold no secret.
        write_atomically(path, text, 0o755 if path.name == SHIM_NAME else 0o644)
        if path.parent != paths.data_dir:
            path.parent.chmod(0o755)
    for listed in private_dir(hook_list_folder(paths)).glob("[!.]*"):
        # Version 0.1.0 listed secrets in clear.
        if listed.name == hook_id(command := read_regular(listed).removesuffix(b"\0").decode(errors="replace")):
            _list_command(paths, command)
    private_dir(log_folder(paths))


def hook_id(command: str) -> str:
    """Starts with the length, which the shim can work out without starting a process."""
    data = encodable(command).encode()
    return f"{len(data)}-{hashlib.sha256(data).hexdigest()[:16]}"


def spellings(hook: HookDef) -> list[str]:
    """The lines that the shim may be handed for a hook. Older clients fill in the plugin's folder first."""
    filled = hook.command.replace("${CLAUDE_PLUGIN_ROOT}", hook.plugin_root) if hook.plugin_root else hook.command
    return list(dict.fromkeys((hook.command, filled)))


def list_hooks(paths: Paths, hooks: Iterable[HookDef]) -> None:
    """Add to the commands that the shim treats as hooks."""
    wanted = (hook for hook in hooks if hook.form == "shell" and not is_own_hook(paths.data_dir, hook.command))
    commands = {line for hook in wanted for line in spellings(hook)}
    for command in commands:
        _list_command(paths, encodable(command))


def _list_command(paths: Paths, command: str) -> None:
    path, data = hook_list_folder(paths) / hook_id(command), mask(command).encode() + b"\0"
    if mask(command) != command:
        data += _checksum(command)
    if not path.exists() or read_regular(path) != data:
        write_atomically(path, data)


@cache
def _checksum(command: str) -> bytes:
    """By the program that the shim will use."""
    import subprocess

    env = {"PATH": f"/usr/bin:/bin:{os.environ.get('PATH', '')}"}
    return subprocess.run(["cksum"], input=command.encode(), capture_output=True, env=env).stdout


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
