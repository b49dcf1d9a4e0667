"""How a hook's command is routed through the shim where its client has no shell prefix, and how that is seen through.

The words go in front of the unchanged command. They run a script that hands the whole line to the shim. Where the
script or the shim is missing, they do nothing, and the command runs as it always did.
"""

import os
import shlex
from pathlib import Path
from zlib import crc32

from msgspec.structs import replace

from gatewatch.model.setup import HookDef
from gatewatch.system.shell_words import unwrapped


def wrapper_path(data_dir: Path, agent: str) -> Path:
    return data_dir / "wrap" / f"{agent}.sh"


def wrapped(command: str, wrapper: Path, home: Path) -> str:
    """With `~` for the home folder, so that a file which a team shares suits each member."""
    word = f"~/{shlex.quote(str(wrapper.relative_to(home)))}" if wrapper.is_relative_to(home) else ""
    word = word or shlex.quote(str(wrapper))
    return f"[ -r {word} ] && . {word}; {command}"


def wrapper_named(word: str, home: Path | str) -> str:
    """The file that a shell takes a `HookDef.wrapper` for. Empty if it is not one plain path."""
    try:
        (path,) = shlex.split(word)
    except ValueError:
        return ""
    return os.path.join(home, path[2:]) if word.startswith("~/") else path


def variant_of(*settings: object) -> str:
    """For `HookDef.variant`. The settings may hold secrets."""
    return f"#{crc32(ascii(settings).encode()):08x}" if any(settings) else ""


def see_through(hook: HookDef) -> HookDef:
    """The hook under its own command. A collector passes each definition through here last."""
    command, wrapper = unwrapped(hook.command) if hook.form == "shell" else ("", "")
    if not wrapper:
        return hook
    resolved, filled = unwrapped(hook.resolved)[0], unwrapped(hook.filled)[0]
    # The shim logs it under that line, if another hook is written so.
    aliases = hook.aliases if resolved == command else (*hook.aliases, resolved)
    return replace(hook, command=command, resolved=resolved, filled=filled, aliases=aliases, wrapper=wrapper)
