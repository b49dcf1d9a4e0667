"""The hooks and environment that a session runs under."""

from typing import Literal

from msgspec import Struct

Scope = Literal["user", "project", "local", "managed", "plugin", "flag"]

SHIM_CHECK = "gatewatch shim check"
"""The name, in a client's records, of gatewatch's own hook that refuses calls where the shim cannot run."""


class HookDef(Struct, frozen=True):
    """One configured hook."""

    event: str
    command: str
    """As written in `source`; the URL or the prompt for those forms."""
    resolved: str
    """With the project and plugin folders filled in."""
    source: str
    """The defining file, or `--settings` for inline JSON."""
    scope: Scope
    form: str = "shell"
    """`shell`, `exec`, `http`, `prompt` or `agent`. The shim reaches only `shell`."""
    matcher: str = ""
    aliases: tuple[str, ...] = ()
    """Other names that the client's records give it."""
    plugin: str = ""
    plugin_root: str = ""
    timeout: float | None = None
    background: bool = False
    """It is declared async, so it cannot block."""
    position: tuple[int, int] = (0, 0)
    """Its group's index under the event, and its index in that group."""
    skipped: str = ""
    """Why the client does not run it, if so."""
    plugin_versions: str = ""
    """The folder that holds every version of its plugin, if there is one. A session keeps the one that it began on."""


class EnvValue(Struct, frozen=True):
    value: str
    source: str
    """The settings file that wins, or `environment`."""


class Setup(Struct, frozen=True):
    hooks: tuple[HookDef, ...] = ()
    env: dict[str, EnvValue] = {}
    """Only the variables that gatewatch has a use for: the cap, the shell prefix, supervisors' off switches."""
    cap: int | None = None
    """The cap that settings or the environment set; 0 removes it, None leaves the client's default."""
    files: tuple[str, ...] = ()
    """The settings files that apply, whether or not they exist, weakest first."""
    problems: tuple[str, ...] = ()
    """Files that could not be read, each with the cause."""
