"""The hooks and environment that a session runs under."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from gatewatch.text import lazy_pattern

Scope = Literal["user", "project", "local", "managed", "plugin", "flag", "skill", "agent"]
"""`skill` covers commands too. Whatever belongs to an organisation is `managed`, wherever it is defined."""

SHIM_NAME = "shim.sh"
SHIM_CHECK = "gatewatch shim check"
"""The name, in a client's records, of gatewatch's own hook that refuses calls where the shim cannot run."""

GOAL = "/goal"
"""The name of the gate that a session's own goal is."""
HOSTED = "hooks of the program that hosts the client"
"""An entry of `Setup.unseen`. An SDK or an editor registers callbacks that no file holds."""

PLUGIN_ROOT = "${CLAUDE_PLUGIN_ROOT}"
_FOLDER_VARIABLE = lazy_pattern(
    r"\$(?:\{(CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT)\}|(CLAUDE_PROJECT_DIR|CLAUDE_PLUGIN_ROOT)\b)"
)


def fill_folders(command: str, project: str, plugin_root: str) -> str:
    """A variable whose folder is not known stays as it is."""
    folders = {"CLAUDE_PROJECT_DIR": project, "CLAUDE_PLUGIN_ROOT": plugin_root}
    return _FOLDER_VARIABLE.sub(lambda found: folders[found[1] or found[2]] or found[0], command)


def names_a_lost_shim(crash: str) -> bool:
    return crash.startswith(("exit 126", "exit 127")) and f"/gatewatch/{SHIM_NAME}: " in crash


class HookDef(Struct, frozen=True):
    """One configured hook."""

    event: str
    command: str
    """As written in `source`; the URL or the prompt for those forms."""
    resolved: str
    """With the project and plugin folders filled in."""
    source: str
    """The defining file, or the flag, such as `--settings`, for inline JSON."""
    scope: Scope
    form: str = "shell"
    """`shell`, `exec`, `http`, `prompt` or `agent`. The shim reaches only `shell`."""
    matcher: str = ""
    aliases: tuple[str, ...] = ()
    """Other names that the client's records give it."""
    plugin: str = ""
    plugin_root: str = ""
    """Its `CLAUDE_PLUGIN_ROOT`. A skill outside any plugin gets its own folder."""
    timeout: float | None = None
    background: bool = False
    """It is declared async, so it cannot block."""
    position: tuple[int, int] = (0, 0)
    """Its group's index under the event, and its index in that group."""
    skipped: str = ""
    """Why the client does not run it, if so."""
    plugin_versions: str = ""
    """The folder that holds every version of its plugin, if there is one. A session keeps the one that it began on."""
    argv: tuple[str, ...] = ()
    """An `exec` hook's program and arguments, as written."""
    condition: str = ""
    """Its `if`, a permission rule that narrows the matcher."""
    only_while: str = ""
    """The skill, command or agent that has to be active for it to run, such as `skill tidy`."""
    rewakes: bool = False
    """It runs in the background, and its exit status 2 wakes the agent."""
    fails_shut: bool = False
    """It has `onFailure: block`, so a crash or a timeout refuses."""
    written_event: str = ""
    """The event as `source` spells it, if its client has names of its own."""
    wrapper: str = ""
    """The script that routes it through the shim, as its line spells it. `command` is what follows those words."""
    folders: tuple[tuple[str, str], ...] = ()
    """Its client's own variables that name a folder. `PWD` is one if the hook always runs in the same."""
    variant: str = ""
    """A checksum of what else in its entry makes the same command another hook, such as a folder or variables."""
    filled: str = ""
    """The line with the values that its client puts in, if not `resolved`. It is never shown or stored."""

    @property
    def line(self) -> str:
        return self.filled or self.resolved

    def fill(self, word: str, project: str) -> str:
        """A word of its command, with the folders that are known."""
        for name, folder in self.folders:
            word = word.replace(f"${{{name}}}", folder).replace(f"${name}/", f"{folder}/")
        return fill_folders(word, project, self.plugin_root)

    @property
    def identity(self) -> tuple[str, str]:
        """The same for all definitions that are one hook, in every version of a plugin."""
        return self.command, (self.plugin_versions or self.plugin_root) + self.variant

    def runs_in(self, project: str) -> str:
        """The folder that its relative paths start at."""
        return dict(self.folders).get("PWD") or project


class CachedPlugin(Struct, frozen=True):
    """A plugin that an update puts in a new folder, while running sessions keep the old one."""

    name: str
    scope: Scope
    root: str
    """The current version's folder."""
    versions: str
    updated: float = 0.0
    earlier_hooks: tuple[HookDef, ...] = ()
    """Those of the other versions that are still on disk."""
    earlier_lost: bool = False
    """The version before may have had hooks that can no longer be read."""


class Flaw(Struct, frozen=True):
    """A value that the client rejects, in a file that can be read."""

    source: str
    text: str
    """The value, masked, and what it must be."""
    dropped_by: tuple[str, ...] = ()
    """The measured versions that drop the whole file for it."""
    loses_a_hook: bool = False
    """A client that keeps the file still leaves a hook out."""
    managed: bool = False
    denials: int = 0
    plugins: tuple[str, ...] = ()
    """The file's deny rules, and the plugins that it enables."""


class EnvValue(Struct, frozen=True):
    value: str
    source: str
    """The settings file that wins, or `environment`."""


class Setup(Struct, frozen=True, dict=True):
    hooks: tuple[HookDef, ...] = ()
    env: dict[str, EnvValue] = {}
    """Only the variables that gatewatch has a use for: the cap, the shell prefix, the PATH, supervisors' switches."""
    cap: int | None = None
    """The cap that settings or the environment set; 0 removes it, None leaves the client's default."""
    files: tuple[str, ...] = ()
    """The settings files that apply, whether or not they exist, weakest first."""
    problems: tuple[str, ...] = ()
    """Files that could not be read, each with the cause."""
    unseen: tuple[str, ...] = ()
    """What may hold hooks that `hooks` lacks, each as a short phrase. With any, no hook is inferred."""
    plugins: tuple[CachedPlugin, ...] = ()
    flaws: tuple[Flaw, ...] = ()
    user_hooks_off: str = ""
    """Why the client would not run a hook that is added to the user's settings, if so."""
    joint_events: tuple[str, ...] = ()
    """Those on which the client records one refusal, however many hooks refuse."""

    def is_managed(self, hook: HookDef) -> bool:
        """The shim cannot tell a hook from a managed one that has the same command."""
        return hook.scope == "managed" or (hook.event, hook.command) in self._managed

    @cached_property
    def _managed(self) -> set[tuple[str, str]]:
        return {(hook.event, hook.command) for hook in self.hooks if hook.scope == "managed"}
