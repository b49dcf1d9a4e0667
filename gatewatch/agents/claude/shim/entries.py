"""What gatewatch keeps in the user's settings: the shim as the shell prefix, its check, and its own scripts' hooks."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from gatewatch.agents.claude.settings_edit import Settings
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, Installation, is_a_shim
from gatewatch.collectors.claude.hook_table import read_hooks
from gatewatch.collectors.own_hooks import is_our_entry, is_shim_check, runs_script, shim_check_entry
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths

HookTable = dict[str, list[Any]]


class Addition(NamedTuple):
    """One of gatewatch's own scripts, with the hooks that run it. No hooks means that it is to be taken out."""

    script: str
    hooks: HookTable
    write: Callable[[], None] = lambda: None
    """Puts its files in place. It runs before any settings name them."""


def settings_file(config_dir: Path) -> Path:
    return config_dir / "settings.json"


def hooks_in(table: object) -> list[HookDef]:
    return list(read_hooks(table, "", "user", ""))


def events_to_check(hooks: Iterable[HookDef]) -> list[str]:
    """Refusing anything but a call is of use only to someone who has a gate there."""
    gated = {"PreToolUse"} | {hook.event for hook in hooks if hook.form == "shell" and not hook.background}
    return [name for name, event in HOOK_EVENTS.items() if event.checked and name in gated]


def has_check(settings: Settings, event: str) -> bool:
    return any(
        is_shim_check(hook.command) and hook.event == event and hook.matcher in ("", "*") and not hook.background
        for hook in hooks_in(settings.get("hooks"))
    )


def add_shim(settings: Settings, shim: str, inherited: str, checked: Iterable[str]) -> None:
    """`inherited` is a prefix from the environment, which the shim displaces."""
    previous = settings.get("env", PREFIX)
    if inherited:
        settings.put(("env",), INHERITED, inherited)
    settings.put(("env",), PREFIX, shim)
    if previous is not None and not is_a_shim(str(previous)):
        settings.put(("env",), CHAINED, previous)
    for event in checked:
        if not has_check(settings, event):
            settings.insert(("hooks", event), None, {"hooks": [shim_check_entry()]})


def set_hooks(paths: Paths, settings: Settings, known: Installation, addition: Addition) -> None:
    earlier = [command for command in known.commands if f"/{addition.script}" in command]
    _drop_hooks(settings, lambda command: command in earlier or runs_script(paths.data_dir, command, addition.script))
    for event, groups in addition.hooks.items():
        for group in groups:
            settings.insert(("hooks", event), None, group)
    _drop_emptied(settings, known.made)


def remove_shim(paths: Paths, settings: Settings, known: Installation) -> None:
    if is_a_shim(str(settings.get("env", PREFIX))):
        if (previous := settings.get("env", CHAINED)) is None:
            settings.delete(("env",), PREFIX)
        else:
            settings.put(("env",), PREFIX, previous)
    for key in (CHAINED, INHERITED):
        settings.delete(("env",), key)
    _drop_hooks(settings, lambda command: command in known.commands or is_our_entry(paths.data_dir, command))
    _drop_emptied(settings, known.made)


def remove_own_scripts(settings: Settings, known: Installation) -> None:
    """For a shim that stays, with its check."""
    _drop_hooks(settings, lambda command: command in known.commands)
    _drop_emptied(settings, known.made)


def _drop_hooks(settings: Settings, is_own: Callable[[str], bool]) -> None:
    for hook in reversed(hooks_in(settings.get("hooks"))):
        if is_own(hook.command):
            (group, index), event = hook.position, ("hooks", hook.event)
            if len(settings.get(*event, group, "hooks")) == 1:
                settings.delete(event, group)
            else:
                settings.delete((*event, group, "hooks"), index)


def _drop_emptied(settings: Settings, made: list[list[str]]) -> None:
    for place in sorted(filter(None, made), key=len, reverse=True):
        if settings.get(*place) in ({}, []):
            settings.delete(place[:-1], place[-1])
